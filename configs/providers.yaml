# @package _global_
# `model=PROVIDER/NAME` picks one of these. `protocols` are the wire formats that it speaks, best first.
# docs/models.md explains the other keys.
providers:
  openai:
    base_url: https://api.openai.com/v1
    api_key_env: OPENAI_API_KEY
    protocols: [responses, chat]
  anthropic:
    base_url: https://api.anthropic.com
    api_key_env: ANTHROPIC_API_KEY
    protocols: [messages]
  openrouter:
    base_url: https://openrouter.ai/api/v1
    api_key_env: OPENROUTER_API_KEY
    protocols: [chat, responses, messages]
  gemini:
    base_url: https://generativelanguage.googleapis.com
    api_key_env: GEMINI_API_KEY
    protocols: [gemini, chat]
  deepseek:
    platform: deepseek
    base_url: https://api.deepseek.com
    api_key_env: DEEPSEEK_API_KEY
    protocols: [chat, messages]
  azure: # Without the key, it signs in to Microsoft Entra ID.
    platform: azure
    base_url: null # default: AZURE_OPENAI_ENDPOINT
    api_key_env: AZURE_OPENAI_API_KEY
    protocols: [responses, chat, messages]
    protocols_by_model: {"*claude*": [messages], "*": [responses, chat]}
  bedrock: # Without the key, it signs requests with your AWS credentials.
    platform: bedrock
    region: null # default: AWS_REGION
    api_key_env: AWS_BEARER_TOKEN_BEDROCK
    protocols: [chat, responses, messages]
    protocols_by_model: {"*anthropic*": [messages], "*claude*": [messages], "*": [chat, responses]}
  vertex: # It signs in with Google's application default credentials.
    platform: vertex
    project: null # default: GOOGLE_CLOUD_PROJECT
    region: null # default: GOOGLE_CLOUD_LOCATION, or else global
    protocols: [gemini, messages, responses, chat]
    protocols_by_model: {"claude*": [messages], "gemini*": [gemini], "gpt-*": [responses], "*": [chat]}
  local: # llama.cpp, vLLM, Ollama and the like
    base_url: null
    api_key_env: null
    protocols: [chat, responses, messages]
  scripted: # plays NAME.yaml from this folder; not a model
    scripts: ${bundled:configs/scripted}
    protocols: [chat, responses, messages, gemini]
