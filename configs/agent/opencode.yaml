# opencode. docs/adding-agents.md explains the keys.
name: opencode
version: "1.19.5"
kind: cli
cli:
  runtime: ["nodejs>=20,<23", ripgrep] # Its search tools would otherwise download ripgrep.
  install: |
    package=opencode-linux-$HARNESS_ARCH
    if [ "$HARNESS_ARCH" = x64 ] && ! grep -qw avx2 /proc/cpuinfo; then package=$package-baseline; fi
    npm install "$package@$HARNESS_VERSION"
    ln -s "node_modules/$package/bin/opencode" opencode
  protocols:
    chat: {SDK: "@ai-sdk/openai-compatible", API_PATH: /v1}
    responses: {SDK: "@ai-sdk/openai", API_PATH: /v1}
    messages: {SDK: "@ai-sdk/anthropic", API_PATH: /v1}
    gemini: {SDK: "@ai-sdk/google", API_PATH: /v1beta}
  providers: {openai/responses: openai, anthropic/messages: anthropic, gemini/gemini: google}
  # Set by the gateway alone.
  reasoning: {none: none, minimal: minimal, low: low, medium: medium, high: high, xhigh: xhigh, max: max}
  env:
    OPENCODE_CONFIG: ${HARNESS_STATE}/opencode.json
    OPENCODE_DISABLE_AUTOUPDATE: "1"
    OPENCODE_DISABLE_DEFAULT_PLUGINS: "1"
    OPENCODE_DISABLE_LSP_DOWNLOAD: "1"
    OPENCODE_DISABLE_MODELS_FETCH: "1"
    XDG_CACHE_HOME: ${HARNESS_STATE}/cache
    XDG_CONFIG_HOME: ${HARNESS_STATE}/config
    XDG_DATA_HOME: ${HARNESS_STATE}/data
    XDG_STATE_HOME: ${HARNESS_STATE}/state
  files:
    # Those four folders are for opencode, not for the task's own tools.
    bin/bash: |
      #!/bin/sh
      unset XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME
      exec bash "$@"
    cache/opencode/bin/rg: |
      #!/bin/sh
      exec "$HARNESS_RUNTIME/bin/rg" "$@"
    opencode.json:
      permission: allow
      share: disabled
      snapshot: false # Its undo history would copy the workspace into every checkpoint.
      shell: ${HARNESS_STATE}/bin/bash
      model: ${HARNESS_PROVIDER:-gateway}/${HARNESS_MODEL}
      provider:
        ${HARNESS_PROVIDER:-gateway}:
          npm: ${HARNESS_SDK}
          options:
            baseURL: ${HARNESS_URL}${HARNESS_API_PATH}
            apiKey: ${HARNESS_KEY}
          models:
            ${HARNESS_MODEL}:
              limit: # 0 is its word for unknown
                context: ${HARNESS_CONTEXT_WINDOW:-0}
                input: ${HARNESS_CONTEXT_CAP}
                output: ${HARNESS_MAX_OUTPUT_TOKENS:-0}
  extensions:
    instructions: config/opencode/AGENTS.md
    skills: config/opencode/skills
    mcp_servers:
      opencode.json:
        mcp:
          ${HARNESS_MCP_NAME}: {type: local, command: ["${HARNESS_MCP_COMMAND}"], timeout: 120000}
  check: bash -c '"$HARNESS_INSTALL/opencode" --version'
  first: exec "$HARNESS_INSTALL/opencode" run --title task # With a title it spends no call on one.
  resumable: |
    "$HARNESS_INSTALL/opencode" db 'select id from message limit 1' | grep -q msg_
  resume: exec "$HARNESS_INSTALL/opencode" run --continue
