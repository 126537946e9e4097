"""How many Harbor tasks load in a second, beside the cost of only parsing their task.toml files.

python benchmarks/harbor_loading.py [FOLDER]    # a folder of tasks; default: 2,000 generated ones

It also counts the tasks that are refused, by reason, and names those that cannot be read.
"""

import sys
import tempfile
import time
import tomllib
from collections import Counter
from pathlib import Path

from harness.tasks.discovery import load_tasks

GENERATED, REPEATS = 2000, 3
FILES = {
    "task.toml": """version = "1.0"
[metadata]
difficulty = "easy"
tags = ["generated", "shell"]
[agent]
timeout_sec = 900.0
[verifier]
timeout_sec = 120.0
[environment]
build_timeout_sec = 600.0
cpus = 1
memory = "2G"
storage = "10G"
allow_internet = true
""",
    "instruction.md": "Create the file `done`.\n" * 40,
    "environment/Dockerfile": "FROM harness-base\n",
    "tests/test.sh": "#!/bin/bash\necho 0 > /logs/verifier/reward.txt\n",
    "solution/solve.sh": "#!/bin/bash\ntouch done\n",
}


def generate(folder):
    for number in range(GENERATED):
        for name, text in FILES.items():
            path = folder / f"task-{number}" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
    return folder


def fastest(work):
    """Wall and processor seconds. Where they differ much, the machine was busy."""
    timings = []
    for _ in range(REPEATS):
        wall, processor = time.perf_counter(), time.process_time()
        work()
        timings.append((time.perf_counter() - wall, time.process_time() - processor))
    return min(timings)


def measure(folder):
    found = [task for _, task in load_tasks([folder], keep_broken=True)]
    for mistake in dict.fromkeys(task.mistake for task in found if task.mistake):
        print(mistake)
    tasks = [task for task in found if not task.mistake]
    refused = dict(Counter(need for task in tasks for need in task.unsupported))
    print(f"{len(found):,} tasks, {len(found) - len(tasks)} malformed, unsupported: {refused}")
    if not tasks:
        return
    wall_s, processor_s = fastest(lambda: load_tasks([folder], keep_broken=True))
    _, parsing_s = fastest(
        lambda: [tomllib.loads(Path(task.origin).read_text("utf-8-sig")) for task in tasks]
    )
    print(f"{len(tasks) / wall_s:,.0f} a second ({len(tasks) / processor_s:,.0f} a processor second)")
    print(f"{processor_s / parsing_s:.1f} times the cost of parsing task.toml alone")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(sys.argv[1]) if sys.argv[1:] else generate(Path(scratch)))
