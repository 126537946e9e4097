# OpenAI's Codex CLI. docs/adding-agents.md explains the keys.
name: codex
version: "0.177.4"
kind: cli
cli:
  runtime: ["nodejs>=20,<23"] # only for npm: Codex is a static binary
  install: |
    npm install "@openai/codex@$HARNESS_VERSION"
    ln -s node_modules/@openai/codex-linux-"$HARNESS_ARCH"/vendor/*/bin/codex codex
  protocols:
    responses: {}
  providers: {openai/responses: openai}
  reasoning: {none: none, minimal: minimal, low: low, medium: medium, high: high, xhigh: xhigh, max: max}
  env:
    CODEX_HOME: ${HARNESS_STATE}
  files:
    # A provider of our own, since the built-in one tries a WebSocket first.
    config.toml: |
      model_provider = "gateway"
      check_for_update_on_startup = false
      analytics.enabled = false
      allow_login_shell = false # /etc/profile would replace the image's PATH
      [model_providers.gateway]
      name = "gateway"
      env_key = "HARNESS_KEY"
      wire_api = "responses"
      stream_idle_timeout_ms = 86400000 # It overlooks keep-alives, and the gateway watches for stalls.
  extensions:
    instructions: AGENTS.md
    skills: skills
    mcp_settings: # Or its first calls go out without the tools.
      config.toml: mcp_optional_startup_grace_ms = 120000
    mcp_servers:
      config.toml: |
        [mcp_servers.${HARNESS_MCP_NAME}]
        command = "${HARNESS_MCP_COMMAND}"
        startup_timeout_sec = 120
  setup: |
    # For OpenAI's models it knows better than the price list how much of the window it can fill.
    if [ "$HARNESS_PROVIDER" ]; then window=$HARNESS_CONTEXT_CAP; else window=$HARNESS_CONTEXT_WINDOW; fi
    [ "$HARNESS_NETWORK" = public ] || offline=1
    codex() {
      exec "$HARNESS_INSTALL/codex" exec "$@" --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox \
        --model="$HARNESS_MODEL" -c "model_providers.gateway.base_url=$HARNESS_URL/v1" \
        ${window:+-c "model_context_window=$window"} ${offline:+-c web_search=disabled} \
        ${HARNESS_REASONING:+-c "model_reasoning_effort=$HARNESS_REASONING"} -
    }
  check: $HARNESS_INSTALL/codex --version
  first: codex
  resumable: grep -rqs '"role":"user"' "$CODEX_HOME/sessions"
  resume: codex resume --last
