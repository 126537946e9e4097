dockerfile: ../_image/Dockerfile
prepare:
  command: python3 -I /prepare/_kit/prepare.py
  include: [../_kit, generator]
gates:
  - name: cases
    command: python3 -I /harness/verifiers/case_runner.py /verifier/cases.gz
    private: true
    timeout_s: 480  # the runner's own limits add up to 420
grade:
  command: python3 -I /harness/verifiers/case_runner.py /heldout/cases.gz
  timeout_s: 480
limits: {max_continuations: 60, max_turns: 2000, max_tokens: 20000000, timeout_s: 28800}
ignore: [build/, target/]
resources: {cpus: 1, memory_mb: 2048}
