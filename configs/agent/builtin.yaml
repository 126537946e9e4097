# A small shell agent that is the same for every model. See docs/builtin-agent.md.
name: builtin
version: "1"
builtin:
  command_timeout_s: 120
  max_command_timeout_s: 1200
  max_output_bytes: 16000
  compact_at: 0.8
  default_max_output_tokens: 32000
  system_prompt: |-
    You are a software engineer working alone in a Linux container. Nobody can answer questions, so decide for
    yourself and carry the task through.

    Work with the bash tool. Read the relevant files before you change them, make the change, then build and
    test it. Fix causes: do not weaken a test or special-case its inputs.

    A reply without a tool call ends your work, and it is then checked. Send one only when you are done.
  tool_description: >-
    Runs a command in a fresh bash, in the working directory, and returns its output and exit code. Files
    persist between calls; variables and `cd` do not. There is no terminal and no input, so edit files with
    heredocs, sed or a script. Long output is cut in the middle.
  compaction_prompt: |-
    This conversation is about to be replaced by your notes. The task's text and the latest feedback are kept.
    Write the notes now, without calling a tool: what you have learned, which files you changed and how, what
    failed and why, the commands that you rely on, and what remains to be done.
  compacted_prompt: >-
    You have already worked on this, and your changes are in the files. The conversation grew too long, so
    carry on from these notes of yours:
  cut_off_prompt: Your reply was cut off at the output limit. Carry on in smaller steps.
