# mini-swe-agent, with its own default prompts. docs/adding-agents.md explains the keys.
name: mini_swe_agent
version: "2.4.6"
kind: cli
cli:
  runtime: [python=3.12, pip]
  install: |
    python -m venv venv
    venv/bin/pip install --quiet "mini-swe-agent==$HARNESS_VERSION" litellm==1.115.1
  protocols:
    chat: {ROUTE: openai, API_PATH: /v1}
    messages: {ROUTE: anthropic, API_PATH: ""}
  # Set by the gateway alone.
  reasoning: {none: none, minimal: minimal, low: low, medium: medium, high: high, xhigh: xhigh, max: max}
  env:
    MSWEA_GLOBAL_CONFIG_DIR: ${HARNESS_STATE}
    MSWEA_COST_TRACKING: ignore_errors
    MSWEA_SILENT_STARTUP: "1"
    LITELLM_LOCAL_MODEL_COST_MAP: "True"
  files:
    model.json:
      model_name: ${HARNESS_ROUTE}/${HARNESS_MODEL}
      model_kwargs:
        api_base: ${HARNESS_URL}${HARNESS_API_PATH}
        api_key: ${HARNESS_KEY}
        max_tokens: ${HARNESS_MAX_OUTPUT_TOKENS}
    # Its own command takes the task as an argument, and cannot resume.
    play.py: |
      import json, os, pathlib, sys
      from minisweagent.agents.default import DefaultAgent
      from minisweagent.config import get_config_from_spec
      from minisweagent.environments.local import LocalEnvironment
      from minisweagent.models import get_model
      from minisweagent.utils.serialize import recursive_merge

      state, prompt = pathlib.Path(os.environ["HARNESS_STATE"]), sys.stdin.buffer.read().decode()
      saved, draft = state / "messages.json", state / "draft"
      history = [m for m in json.loads(saved.read_text()) if m["role"] != "exit"] if saved.exists() else []

      class Agent(DefaultAgent):
          def step(self):
              if history:
                  self.messages = history.copy()
                  if history[-1]["role"] == "assistant":  # It submitted or was killed, so the call has no result.
                      count = len(history[-1]["extra"]["actions"])
                      outputs = [{"output": "", "returncode": -1, "exception_info": "the round ended"}] * count
                      self.messages += self.model.format_observation_messages(history[-1], outputs, {})
                  history.clear()
                  self.add_messages(self.model.format_message(role="user", content=prompt))
              return super().step()

          def add_messages(self, *messages):
              added = super().add_messages(*messages)
              if not history:
                  draft.write_text(json.dumps(self.messages))
                  draft.replace(saved)
              return added

      config = get_config_from_spec("mini.yaml")
      model = get_model(config=recursive_merge(config["model"], json.loads((state / "model.json").read_text())))
      print(Agent(model, LocalEnvironment(**config["environment"]), **config["agent"] | {"cost_limit": 0}).run(prompt))
  check: |
    "$HARNESS_INSTALL/venv/bin/python" -I -c 'import minisweagent.models.litellm_model'
  first: &play exec "$HARNESS_INSTALL/venv/bin/python" -I "$HARNESS_STATE/play.py"
  resumable: test -f "$HARNESS_STATE/messages.json"
  resume: *play
