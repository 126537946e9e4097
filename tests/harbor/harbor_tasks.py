"""Small tasks in Harbor's format, and agents to play them."""

import textwrap

from support import write_files

DOCKERFILE = "FROM harness-base\nWORKDIR /app\n"
SEALED = '[environment]\nnetwork_mode = "no-network"\ncpus = 1\nmemory_mb = 512\n'
FETCH = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1], timeout=30).read().decode())"
GET = f"get() {{ python3 -c '{FETCH}' $1; }}"  # The base image has no curl.
FULL_MARKS, NO_MARKS = ("passed", "gates_passed", 1.0), ("failed", "max_continuations", 0.0)


def script(body):
    return "#!/bin/bash\n" + textwrap.dedent(body).strip() + "\n"


def rewarding(checks):
    """A test.sh that gives 1 if every line of `checks` succeeds."""
    checks = textwrap.dedent(checks).strip()
    return f"#!/bin/bash\n(\nset -ex\n{checks}\n)\necho $((! $?)) > /logs/verifier/reward.txt\n"


def write_harbor_task(folder, check="test -f done", *, toml=SEALED, dockerfile=DOCKERFILE, files=None):
    standard = {
        "task.toml": toml,
        "instruction.md": "Create the file `done`.\n",
        "environment/Dockerfile": dockerfile,
        "tests/test.sh": rewarding(check),
        "solution/solve.sh": script("touch done"),
    }
    chosen = {name: text for name, text in (standard | (files or {})).items() if text is not None}
    return write_files(folder, chosen)


def output_of(sweep):
    return "\n".join(row["output"] for row in sweep.table("gates"))


def assert_full_marks(sweep):
    assert sweep.result == FULL_MARKS, output_of(sweep)
