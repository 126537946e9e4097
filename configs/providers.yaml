# @package _global_
# `model=PROVIDER/NAME` picks one of these. `protocols` are the wire formats that it speaks, best first.
# `patience_s` is how long one call is retried before its run is parked.
providers:
  openai:
    base_url: https://api.openai.com/v1
    api_key_env: OPENAI_API_KEY
    protocols: [responses, chat]
    patience_s: 240
  anthropic:
    base_url: https://api.anthropic.com
    api_key_env: ANTHROPIC_API_KEY
    protocols: [messages]
    patience_s: 240
  openrouter:
    base_url: https://openrouter.ai/api/v1
    api_key_env: OPENROUTER_API_KEY
    protocols: [chat, responses, messages]
    patience_s: 240
  gemini:
    base_url: https://generativelanguage.googleapis.com
    api_key_env: GEMINI_API_KEY
    protocols: [gemini, chat]
    patience_s: 240
  local: # llama.cpp, vLLM, Ollama and the like
    base_url: null
    api_key_env: null
    protocols: [chat, responses, messages]
    patience_s: 240
  scripted: # plays NAME.yaml from this folder; not a model
    scripts: ${bundled:configs/scripted}
    protocols: [chat, responses, messages, gemini]
    patience_s: 240
