"""A suite with one large task among small ones: packed, and with as many at once as the largest allows.

python benchmarks/packing.py
"""

import tempfile
from pathlib import Path

import docker
from measure import HARNESS, measure, require_passes, write

TASKS, ATTEMPTS, AGENT_S = 8, 2, 5
LARGE_SHARE = 2 / 3  # of the engine's memory, so that two do not fit: 16 GB of 24


def main(folder):
    large_mb = int(LARGE_SHARE * (docker.from_env().info()["MemTotal"] >> 20))
    for number in range(TASKS):
        task = {"instruction": "Create `done`.", "gates": [{"command": "test -f done"}]}
        size = {"resources": {"memory_mb": large_mb}} if number == TASKS // 2 else {}
        write(folder / f"tasks/{number}/task.yaml", task | size)
    write(folder / "agent.sh", f"sleep {AGENT_S}; touch done\n")  # It waits, as for a model.
    sweep = ["run", "tasks=tasks", "agent=script", "agent.script=agent.sh", f"attempts={ATTEMPTS}"]
    seconds = {}
    for name, settings in {"by-largest": ["concurrency=1"], "packed": []}.items():
        seconds[name] = measure(HARNESS, *sweep, *settings, f"output={name}", cwd=folder).seconds
        require_passes(folder / name, TASKS * ATTEMPTS)
        print(f"{name}: {seconds[name]:.1f} s")
    ratio = seconds["by-largest"] / seconds["packed"]
    print(f"With one task of {large_mb:,} MB, packing is {ratio:.1f}x as fast")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
