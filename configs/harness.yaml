# Every setting of `harness run`. Override any on the command line, or in a config of your own.
defaults:
  - providers
  - suite: null
  - agent: builtin
  - prompts: default
  - executor: local
  - _self_

# What to run: suite=NAME, or tasks=PATH (a task's folder, a folder of them, a suite file or a dataset; or a list of these).
tasks: null
only: [] # task names or globs
exclude: []
sample: null # play only this many of the tasks, chosen by sample_seed
sample_seed: 0
reuse: [] # sweeps whose graded runs are not played again
attempts: 1
skip_unsupported: false # true: leave out, and record, the tasks that need what is not supported here
allow_env: [] # names of this machine's environment variables that tasks may have if they ask

label: null # the entry's name in results; by default its agent and model
model: null # provider/name
reasoning: null # none, minimal, low, medium, high, xhigh or max
temperature: null
max_output_tokens: null
context_window: null
extra_request: {} # fields added to every request
price: null # this model's, in dollars per million tokens: {input, output, cache_read, cache_write}
prices: {} # the same for several, by provider/name

# What the agent is given beside its task. docs/agents.md has the details.
instructions: null # a file such as AGENTS.md
skills: [] # folders: each a skill with its SKILL.md, or a folder of skills
mcp_servers: null # a file such as .mcp.json, or the servers by name

# When set, these override every task. `unlimited` lifts a limit.
limits:
  max_continuations: null
  max_turns: null
  max_tokens: null
  timeout_s: null
  max_cost_usd: null
gates:
  max_retries: null
  timeout_s: null
  feedback: null # output or status
  network: null # none or public
resources:
  cpus: null
  memory_mb: null
  disk_mb: null
  pids: null
  gpus: null
isolation: null # workspace or filesystem
reward_key: null # which reward counts, where a verifier gives several
timeout_multiplier: 1 # scales each task's own time limits: the agent's, the verifiers' and the builds'

max_sweep_cost_usd: null # for all runs together
prove: true # false: spend on a task without first seeing its own solution pass here
probes: 10 # mid-round scores per budget, for budget curves; 0 takes none
concurrency: null # default: what the engine's cores and memory hold
output: null # default: a new folder under results/
dry_run: false
require_pass: false

build:
  network: null # host: for a proxy or mirror that builds cannot otherwise reach
  base_images: [] # each "OLD=NEW", where * matches anything: "*=mirror.example.com/*"
  ca_certificates: null # a PEM file of extra authorities to trust
  keep_free_gb: 30 # with less disk than this, a sweep removes images that it pulled before it pulls another
