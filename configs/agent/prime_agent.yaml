# Prime Intellect's Prime Agent, with its own defaults and without its own gate loop. docs/adding-agents.md explains the keys.
name: prime_agent
version: "0.8.0"
kind: cli
from: null # a folder that holds it ready to run, in place of the official release
cli:
  runtime: [nodejs=22.22.3, python=3.11, pip]
  install: |
    if [ "$HARNESS_FROM" ]; then
      cp -a "$HARNESS_FROM" app
      package=app
      if [ -d app/packages/coding-agent ]; then package=app/packages/coding-agent; fi
      if [ ! -f $package/dist/bundle/cli.js ]; then
        echo "agent.from holds no dist/bundle/cli.js. Name an unpacked release, or a checkout that you have built."
        exit 1
      fi
      found=$(node -p "require('./$package/package.json').version")
      if [ "$found" != "$HARNESS_VERSION" ]; then echo "agent.from holds $found. Set agent.version=$found"; exit 1; fi
      (cd app && npm install --omit=dev)
    else
      release=https://pub-728493de92a943e2a9b2d17b4719f318.r2.dev/releases/v$HARNESS_VERSION
      for file in "prime-agent-$HARNESS_VERSION.tgz" SHA256SUMS; do
        python3 -c 'import sys, urllib.request as web; opener = web.build_opener(); opener.addheaders = [("User-Agent", "harness")]
    sys.stdout.buffer.write(opener.open(sys.argv[1]).read())' "$release/$file" > "/tmp/$file" ||
          { echo "The release could not be downloaded. Name a copy with agent.from=FOLDER."; exit 1; }
      done
      (cd /tmp && sha256sum --check --ignore-missing SHA256SUMS)
      npm install "/tmp/prime-agent-$HARNESS_VERSION.tgz"
      package=node_modules/prime-agent
    fi
    ln -s $package/dist/bundle/cli.js cli.js
    # Its one tool is a Python kernel, which it would otherwise set up over the network in every run.
    python -m venv kernel
    kernel/bin/pip install --quiet $package/dist/prime-agent-runtime $(dirname $package/skills/*/pyproject.toml) \
      beautifulsoup4 dill httpx lxml numpy pandas pydantic python-dotenv pyyaml requests scipy tomli
    OPENAI_API_KEY=x ANTHROPIC_API_KEY=x GEMINI_API_KEY=x PI_OFFLINE=1 node cli.js model list 2>&1 |
      awk '{print $1 "/" $2}' > catalogue
  protocols:
    chat: {API: openai-completions, API_PATH: /v1}
    responses: {API: openai-responses, API_PATH: /v1}
    messages: {API: anthropic-messages, API_PATH: ""}
    gemini: {API: google-generative-ai, API_PATH: /v1beta}
  providers: {openai/responses: openai, anthropic/messages: anthropic, gemini/gemini: google}
  reasoning: {none: "off", minimal: minimal, low: low, medium: medium, high: high, xhigh: xhigh, max: max}
  files:
    # `--print` aborts sub-agents as soon as their parent stops to wait for them. Over ACP it says when all are done.
    round.cjs: |
      const prompt = require("fs").readFileSync(0, "utf8");
      const argv = [...process.argv.slice(2), "--mode", "acp"];
      const agent = require("child_process").spawn(process.execPath, argv, { stdio: ["pipe", "pipe", "inherit"] });
      const ask = (method, params) =>
        agent.stdin.write(JSON.stringify({ jsonrpc: "2.0", id: method, method, params }) + "\n");
      let answered = false, settled = false, rest = "";
      function hear({ id, result, error, params }) {
        const update = params?.update ?? {};
        if (update.sessionUpdate === "agent_message_chunk") process.stdout.write(update.content.text ?? "");
        settled ||= Object.values(update._meta ?? {}).some((meta) => meta.phase === "terminalQuiescence");
        if (error) {
          console.error(error);
          process.exitCode = 1;
        } else if (id === "initialize") ask("session/new", { cwd: process.cwd(), mcpServers: [] });
        else if (id === "session/new")
          ask("session/prompt", { sessionId: result.sessionId, prompt: [{ type: "text", text: prompt }] });
        else if (id === "session/prompt") answered = true;
        if (error || (answered && settled) || result?.stopReason === "cancelled") agent.stdin.end();
      }
      agent.stdout.setEncoding("utf8").on("data", (text) => {
        const lines = (rest + text).split("\n");
        rest = lines.pop();
        lines.filter(Boolean).forEach((line) => hear(JSON.parse(line)));
      });
      agent.on("exit", (code) => process.exit(process.exitCode ?? code ?? 1));
      ask("initialize", { protocolVersion: 1, clientCapabilities: {} });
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
    PRIME_AGENT_CODING_AGENT_DIR: ${HARNESS_STATE}
    PRIME_AGENT_INTERNAL_DAEMON_SUPERVISOR_REGISTRY_DIR: ${HARNESS_STATE}/supervisors
    PRIME_AGENT_KERNEL_PYTHON: ${HARNESS_INSTALL}/kernel/bin/python
    IPYTHONDIR: ${HARNESS_STATE}/ipython
    DO_NOT_TRACK: "1"
  extensions:
    instructions: AGENTS.md
    skills: skills
    mcp_servers:
      settings.json:
        mcpServers:
          ${HARNESS_MCP_NAME}: {type: stdio, startupTimeoutMs: 120000, command: "${HARNESS_MCP_COMMAND}"}
  setup: |
    provider=gateway
    if grep -qxF -e "$HARNESS_PROVIDER/$HARNESS_MODEL" "$HARNESS_INSTALL/catalogue"; then provider=$HARNESS_PROVIDER; fi
    prime() {
      exec "$HARNESS_RUNTIME/bin/node" "$HARNESS_STATE/round.cjs" "$HARNESS_INSTALL/cli.js" "$@" --offline \
        --provider "$provider" --model "$HARNESS_MODEL" ${HARNESS_REASONING:+--thinking "$HARNESS_REASONING"}
    }
  # Without its kernel it would still answer and exit 0.
  check: |
    bash -c '"$PRIME_AGENT_KERNEL_PYTHON" -c "import ipykernel, rlm"' &&
      "$HARNESS_RUNTIME/bin/node" "$HARNESS_INSTALL/cli.js" --version
  first: prime
  resumable: grep -qs '"role":"user"' "$HARNESS_STATE"/sessions/*.jsonl
  resume: |
    # It refuses a session that is still registered to a worker that was killed.
    if ! ls -l /proc/[0-9]*/exe 2> /dev/null | grep -qF "$HARNESS_RUNTIME/bin/node"; then
      (cd "$HARNESS_STATE" && rm -rf daemon-workers session-leases supervisors "${TMPDIR:-/tmp}/prime-agent-$(id -u)")
    fi
    prime --continue
