providers:
  openai:
    base_url: https://api.openai.com/v1
    api_key_env: OPENAI_API_KEY
    protocols:
    - responses
    - chat
  anthropic:
    base_url: https://api.anthropic.com
    api_key_env: ANTHROPIC_API_KEY
    protocols:
    - messages
  openrouter:
    base_url: https://openrouter.ai/api/v1
    api_key_env: OPENROUTER_API_KEY
    protocols:
    - chat
    - responses
    - messages
  gemini:
    base_url: https://generativelanguage.googleapis.com
    api_key_env: GEMINI_API_KEY
    protocols:
    - gemini
    - chat
  deepseek:
    platform: deepseek
    base_url: https://api.deepseek.com
    api_key_env: DEEPSEEK_API_KEY
    protocols:
    - chat
    - messages
  azure:
    platform: azure
    base_url: null
    api_key_env: AZURE_OPENAI_API_KEY
    protocols:
    - responses
    - chat
    - messages
    protocols_by_model:
      '*claude*':
      - messages
      '*':
      - responses
      - chat
  bedrock:
    platform: bedrock
    region: null
    api_key_env: AWS_BEARER_TOKEN_BEDROCK
    protocols:
    - chat
    - responses
    - messages
    protocols_by_model:
      '*anthropic*':
      - messages
      '*claude*':
      - messages
      '*':
      - chat
      - responses
  vertex:
    platform: vertex
    project: null
    region: null
    protocols:
    - gemini
    - messages
    - responses
    - chat
    protocols_by_model:
      claude*:
      - messages
      gemini*:
      - gemini
      gpt-*:
      - responses
      '*':
      - chat
  local:
    base_url: null
    api_key_env: null
    protocols:
    - chat
    - responses
    - messages
  scripted:
    scripts: scripts
    protocols:
    - chat
    - responses
    - messages
    - gemini
agent:
  name: builtin
  version: '1'
  builtin:
    command_timeout_s: 120
    max_command_timeout_s: 1200
    max_output_bytes: 16000
    compact_at: 0.8
    default_max_output_tokens: 32000
    system_prompt: 'You are a software engineer working alone in a Linux container.
      Nobody can answer questions, so decide for

      yourself and carry the task through.


      Work with the bash tool. Read the relevant files before you change them, make
      the change, then build and

      test it. Fix causes: do not weaken a test or special-case its inputs.


      A reply without a tool call ends your work, and it is then checked. Send one
      only when you are done.'
    tool_description: Runs a command in a fresh bash, in the working directory, and
      returns its output and exit code. Files persist between calls; variables and
      `cd` do not. There is no terminal and no input, so edit files with heredocs,
      sed or a script. Long output is cut in the middle.
    compaction_prompt: 'This conversation is about to be replaced by your notes. The
      task''s text and the latest feedback are kept.

      Write the notes now, without calling a tool: what you have learned, which files
      you changed and how, what

      failed and why, the commands that you rely on, and what remains to be done.'
    compacted_prompt: 'You have already worked on this, and your changes are in the
      files. The conversation grew too long, so carry on from these notes of yours:'
    cut_off_prompt: Your reply was cut off at the output limit. Carry on in smaller
      steps.
prompts:
  first: '{instruction}


    {notes}'
  workspace_only: When you stop, the files in {workdir} are checked in a fresh container.
    Running processes, installed packages and files elsewhere are not graded.
  protected: 'These paths are put back to their original state before every check:
    {paths}'
  ignored: 'Your versions of these paths are left out of every check, so they must
    be rebuildable: {paths}'
  failure: 'The gate ''{gate}'' failed (attempt {attempt}): {ending}, score {score}.
    Find the cause, fix it, then stop.'
  output: 'Its output:

    {output}'
  repeated: 'The gate ''{gate}'' failed again in just the same way (attempt {attempt}):
    {ending}, score {score}. Your last change did not affect it. Try another approach.'
  unchanged: No file has changed since the gate '{gate}' failed, so it still fails
    (attempt {attempt}). The task is not done until it passes.
  keep_working: You have budget left. Check your work against the task, test it, and
    improve what you can.
  carry_on: You were interrupted, and your processes were stopped. Carry on from where
    you were.
  incident: While you worked, {incident}.
  restarted: Your container was restarted. Its files were kept, but no process that
    you started is running.
  restarted_without_files: Your container was restarted. No process that you started
    is running, and what was not saved is gone.
  services_stopped: If the checks need services of yours, start them again before
    you stop.
  taken_over: Work on this task has already begun, and its files are in place. Carry
    it on.
  message: 'A message from the person who runs this evaluation:

    {message}'
executor:
  name: local
tasks: task
only: []
exclude: []
sample: null
sample_seed: 0
reuse: []
attempts: 1
skip_unsupported: false
allow_env: []
label: null
model: scripted/m
reasoning: null
temperature: null
max_output_tokens: null
context_window: null
extra_request: {}
price: null
prices: {}
instructions: null
skills: []
mcp_servers: null
limits:
  max_continuations: 0
  max_turns: null
  max_tokens: null
  timeout_s: null
  max_cost_usd: null
gates:
  max_retries: null
  timeout_s: null
  feedback: null
  network: null
resources:
  cpus: null
  memory_mb: null
  disk_mb: null
  pids: null
  gpus: null
isolation: null
reward_key: null
timeout_multiplier: 1
max_sweep_cost_usd: null
prove: true
probes: 10
concurrency: null
output: sweep
dry_run: false
require_pass: false
build:
  network: null
  base_images: []
  ca_certificates: null
  keep_free_gb: 30
