# Anthropic's Claude Code. docs/adding-agents.md explains the keys.
name: claude_code
version: "2.1.358"
kind: cli
cli:
  runtime: ["nodejs>=20,<23"] # only for npm: Claude Code is one binary
  install: |
    npm install "@anthropic-ai/claude-code-linux-$HARNESS_ARCH@$HARNESS_VERSION"
    ln -s node_modules/@anthropic-ai/claude-code-linux-"$HARNESS_ARCH"/claude claude
  protocols:
    messages: {}
  providers: {anthropic/messages: anthropic}
  reasoning: {none: none, low: low, medium: medium, high: high, xhigh: xhigh, max: max}
  env:
    CLAUDE_CONFIG_DIR: ${HARNESS_STATE}
    ANTHROPIC_BASE_URL: ${HARNESS_URL}
    ANTHROPIC_API_KEY: ${HARNESS_KEY}
    CLAUDE_CODE_MAX_OUTPUT_TOKENS: ${HARNESS_MAX_OUTPUT_TOKENS}
    CLAUDE_CODE_AUTO_COMPACT_WINDOW: ${HARNESS_CONTEXT_CAP}
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
    DISABLE_AUTOUPDATER: "1"
    IS_SANDBOX: "1" # or it refuses to work as root
  extensions:
    instructions: CLAUDE.md
    skills: skills
    mcp_settings: # Or its first calls go out without the tools.
      settings.json:
        env: {MCP_TIMEOUT: "120000", MCP_CONNECT_TIMEOUT_MS: "120000"}
    mcp_servers:
      .claude.json:
        mcpServers:
          ${HARNESS_MCP_NAME}: {command: "${HARNESS_MCP_COMMAND}", alwaysLoad: true} # not behind its tool search
  setup: |
    session=00000000-0000-4000-8000-000000000001
    if [ -z "$HARNESS_PROVIDER" ] && [ "$HARNESS_CONTEXT_WINDOW" ]; then
      export CLAUDE_CODE_MAX_CONTEXT_TOKENS="$HARNESS_CONTEXT_WINDOW"
    fi
    if [ "$HARNESS_REASONING" = none ]; then export MAX_THINKING_TOKENS=0; else effort=$HARNESS_REASONING; fi
    [ "$HARNESS_NETWORK" = public ] || offline=1
    claude() {
      exec "$HARNESS_INSTALL/claude" --print --dangerously-skip-permissions --model="$HARNESS_MODEL" "$@" \
        ${effort:+--effort "$effort"} ${offline:+--disallowedTools WebSearch WebFetch}
    }
  check: bash -c '"$HARNESS_INSTALL/claude" --version'
  first: claude --session-id $session
  resumable: grep -qs '"role":"user"' "$CLAUDE_CONFIG_DIR"/projects/*/$session.jsonl
  resume: claude --resume $session
