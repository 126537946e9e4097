# The pi coding agent. docs/adding-agents.md explains the keys.
name: pi
version: "1.11.0"
kind: cli
cli:
  runtime: [nodejs=22.22.3]
  install: |
    npm install "@earendil-works/pi-coding-agent@$HARNESS_VERSION"
    OPENAI_API_KEY=x ANTHROPIC_API_KEY=x GEMINI_API_KEY=x node_modules/.bin/pi --offline --list-models |
      awk '{print $1 "/" $2}' > catalogue
  protocols:
    chat: {API: openai-completions, API_PATH: /v1}
    responses: {API: openai-responses, API_PATH: /v1}
    messages: {API: anthropic-messages, API_PATH: ""}
    gemini: {API: google-generative-ai, API_PATH: /v1beta}
  providers: {openai/responses: openai, anthropic/messages: anthropic, gemini/gemini: google}
  reasoning: {none: "off", minimal: minimal, low: low, medium: medium, high: high, xhigh: xhigh, max: max}
  files:
    models.json:
      providers:
        # For a model in its own catalogue, which then keeps its own limits and defaults.
        ${HARNESS_PROVIDER:-openai}:
          baseUrl: ${HARNESS_URL}${HARNESS_API_PATH}
          apiKey: ${HARNESS_KEY}
          modelOverrides:
            ${HARNESS_MODEL}:
              contextWindow: ${HARNESS_CONTEXT_CAP}
              maxTokens: ${HARNESS_MAX_OUTPUT_TOKENS}
        gateway:
          baseUrl: ${HARNESS_URL}${HARNESS_API_PATH}
          apiKey: ${HARNESS_KEY}
          api: ${HARNESS_API}
          compat: {supportsDeveloperRole: false, supportsStore: false} # which local servers refuse
          models:
            - id: ${HARNESS_MODEL}
              reasoning: ${HARNESS_THINKS}
              contextWindow: ${HARNESS_CONTEXT_WINDOW}
              maxTokens: ${HARNESS_MAX_OUTPUT_TOKENS}
  env:
    PI_CODING_AGENT_DIR: ${HARNESS_STATE}
    PI_OFFLINE: "1"
    PI_TELEMETRY: "0"
  extensions:
    instructions: AGENTS.md
    skills: skills
    mcp_servers:
      mcp.json:
        mcpServers:
          ${HARNESS_MCP_NAME}: {command: "${HARNESS_MCP_COMMAND}", exposure: direct} # not behind its script tool
  setup: |
    provider=gateway
    if grep -qxF -e "$HARNESS_PROVIDER/$HARNESS_MODEL" "$HARNESS_INSTALL/catalogue"; then provider=$HARNESS_PROVIDER; fi
    pi() {
      exec "$HARNESS_RUNTIME/bin/node" "$HARNESS_INSTALL/node_modules/.bin/pi" "$@" \
        --provider "$provider" --model "$HARNESS_MODEL" ${HARNESS_REASONING:+--thinking "$HARNESS_REASONING"}
    }
  check: pi --version
  first: pi --print
  resumable: grep -rqs '"role":"user"' "$HARNESS_STATE/sessions"
  resume: pi --print --continue
