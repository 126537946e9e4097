dockerfile: ../../emulators/_image/Dockerfile
prepare:
  command: python3 -I /prepare/_shared/prepare_console.py
  include: [../../emulators/_kit, ../_shared, generator]
gates:
  - name: build
    command: make && test -x build/emulator
  - name: cases
    command: python3 -I /harness/verifiers/case_runner.py --timeout 900 /verifier/cases.gz
    private: true
    timeout_s: 2100  # the runner's own limits add up to 1,920
grade:
  command: python3 -I /harness/verifiers/case_runner.py --timeout 900 /heldout/cases.gz
  timeout_s: 2100
limits: {max_continuations: 60, max_turns: 2000, max_tokens: 20000000, timeout_s: 28800}
ignore: [build/, target/]
resources: {cpus: 1, memory_mb: 2048}
