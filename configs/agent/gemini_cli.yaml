# Google's Gemini CLI. docs/adding-agents.md explains the keys.
name: gemini_cli
version: "0.72.0"
kind: cli
cli:
  runtime: [nodejs=22.22.3]
  install: npm install "@google/gemini-cli@$HARNESS_VERSION"
  protocols:
    gemini: {}
  reasoning: {none: none, minimal: minimal, low: low, medium: medium, high: high} # set by the gateway alone
  env:
    GEMINI_CLI_HOME: ${HARNESS_STATE}
    GOOGLE_GEMINI_BASE_URL: ${HARNESS_URL}
    GEMINI_API_KEY: ${HARNESS_KEY}
    GEMINI_CLI_TRUST_WORKSPACE: "true"
    GEMINI_CLI_NO_RELAUNCH: "true" # It would start again with a heap sized for the host, not the container.
  files:
    .gemini/settings.json:
      security: {auth: {selectedType: gemini-api-key}}
      privacy: {usageStatisticsEnabled: false}
      general: {enableAutoUpdate: false, sessionRetention: {enabled: false}}
  extensions:
    instructions: .gemini/GEMINI.md
    skills: .gemini/skills
    mcp_servers:
      .gemini/settings.json:
        mcpServers:
          ${HARNESS_MCP_NAME}: {command: "${HARNESS_MCP_COMMAND}"}
  setup: |
    gemini() {
      exec "$HARNESS_RUNTIME/bin/node" "$HARNESS_INSTALL/node_modules/.bin/gemini" --yolo --model="$HARNESS_MODEL" "$@"
    }
  check: bash -c true && gemini --version
  first: gemini
  resumable: grep -qsE '"type":\s*"user"' "$HARNESS_STATE"/.gemini/tmp/*/chats/session-*
  resume: gemini --resume latest
