"""What real sweeps wait for, each beside the work that it is measured against.

python benchmarks/waits.py [rounds] [probes] [solve] [stall] [resume] [starts]

BUILD holds any settings that image builds need here, such as "build.network=host".
"""

import asyncio
import os
import shutil
import statistics
import subprocess
import time
from itertools import pairwise

import docker
import psutil
import pyarrow.parquet as pq
import yaml
from measure import (
    HARNESS,
    events,
    file_maker,
    finished_sweep,
    make_files,
    measure,
    require_passes,
    run_parts,
    scripted,
    trivial_tasks,
    write,
)

from harness.environment.task_environment import ensure_environment
from harness.locations import BUNDLED
from harness.sandbox.docker.engine import connect
from harness.sandbox.docker.leftovers import SWEEP_LABEL
from harness.tasks.build import BuildSettings
from harness.tasks.discovery import load_tasks

TIME_COLUMNS = ["setup_s", "agent_s", "backoff_s", "snapshot_s", "verify_s"]


def rounds(folder):
    """From the end of the agent's work on the `gameboy` reference to the verdict that it hears.

    It is measured against a gate that only builds, the private gate and the grade, one after another.
    """
    shutil.copytree(BUNDLED / "tasks/emulators", folder / "tasks")
    task = yaml.safe_load((folder / "tasks/gameboy/task.yaml").read_text())
    task["gates"].insert(0, {"name": "build", "command": "make"})
    write(folder / "tasks/gameboy/task.yaml", task)
    settings = [
        "only=gameboy",
        "agent=oracle",
        "attempts=3",
        "concurrency=1",
        *os.environ.get("BUILD", "").split(),
    ]
    for source, sweep in (("suite=emulators", "ours"), ("tasks=tasks", "in-turn")):
        measure(HARNESS, "run", source, *settings, f"output={sweep}", cwd=folder)
        require_passes(folder / sweep, 3)

    def seconds_until(kind, sweep):
        lines = (events(folder / sweep, one) for one in ("round_started", "worked", kind))
        return statistics.median(
            end["at"] - start["at"] - work["agent_s"] for start, work, end in zip(*lines, strict=True)
        )

    wait_s, in_turn_s = seconds_until("judged", "ours"), seconds_until("graded", "in-turn")
    print(
        f"rounds: the agent waits {wait_s:.1f} s,",
        f"{wait_s / in_turn_s:.2f}x the three in turn ({in_turn_s:.1f} s)",
    )


def probes(folder):
    """One `touch` and 29 idle commands on a Harbor task whose tests take 3 s."""
    write(folder / "task/task.toml", '[environment]\ndocker_image = "harness-base"\nworkdir = "/tmp"\n')
    write(folder / "task/instruction.md", "Create `done`.")
    tests = "#!/bin/bash\nsleep 3\nls | grep -cx done > /logs/verifier/reward.txt\n"
    write(folder / "task/tests/test.sh", tests)
    model = scripted(folder, "idle", turns=[{"shell": command} for command in ["touch done", *["true"] * 29]])
    since = time.time()
    measure(HARNESS, "run", "tasks=task", *model, "output=out", cwd=folder)
    require_passes(sweep := folder / "out", 1)
    own = {"event": "create", "label": f"{SWEEP_LABEL}={sweep}"}
    made = list(docker.from_env().events(since=since, until=time.time(), filters=own, decode=True))
    [row], [worked], [judged] = (
        pq.read_table(sweep / "outcomes.parquet").to_pylist(),
        events(sweep, "worked"),
        events(sweep, "judged"),
    )
    gate_s = judged["checks"][0]["duration_s"]
    length_s = (row["finished_at"] - row["started_at"]).total_seconds()
    print(
        f"probes: the verifier ran {len(made) - 1} times;",
        f"the verdict took {(judged['at'] - worked['at']) / gate_s:.2f}x its gate;",
        f"the time columns hold {sum(row[name] for name in TIME_COLUMNS) / length_s:.1%} of the run",
    )


def solve(folder):
    """One edit among 20,000 files of 10 kB."""
    make_files(folder / "project", 20_000, 10_000)
    write(folder / "agent.sh", "echo 1 > 0/7\n")
    api = docker.from_env().api
    container = api.create_container("harness-base", "true")
    try:
        began = time.perf_counter()
        with subprocess.Popen(["tar", "c", "project"], cwd=folder, stdout=subprocess.PIPE) as tar:
            api.put_archive(container, "/", iter(lambda: tar.stdout.read(1 << 20), b""))
        copy_s = time.perf_counter() - began
    finally:
        api.remove_container(container)
    command = [
        "solve",
        "project",
        "Edit.",
        "--gate",
        "grep -x 1 0/7",
        "agent=script",
        "agent.script=agent.sh",
    ]
    since = time.time()
    timed = measure(HARNESS, *command, "output=out", cwd=folder)
    require_passes(sweep := folder / "out", 1)
    [row] = pq.read_table(sweep / "outcomes.parquet").to_pylist()
    [judged], began = events(sweep, "judged"), row["started_at"].timestamp()
    stages = {
        "the sweep's own copy, with a git repository": began - since,
        "the agent's container": row["setup_s"],
        "the gate's container, and its removal": judged["verify_s"],
    }
    stages["the rest"] = timed.seconds - sum(stages.values())
    print(
        f"solve: {timed.seconds:.1f} s ({timed.processor_s:.1f} processor s in the harness),",
        f"{timed.seconds / copy_s:.1f}x one copy into a container ({copy_s:.1f} s)",
    )
    for stage, seconds in stages.items():
        print(f"  {stage}: {seconds / copy_s:.1f}x")


def stall(folder):
    """The longest pause in one run's steady model calls, while another saves and checks 200,000 files."""
    write(folder / "tasks/large/task.yaml", {"instruction": "Make.", "gates": [{"command": "test -d 0"}]})
    write(folder / "tasks/steady/task.yaml", {"instruction": "Talk.", "gates": [{"command": "true"}]})
    scenes = [
        {"task": "Make.", "turns": [{"shell": file_maker(200_000, 100), "delay_s": 2}]},
        {"task": "Talk.", "turns": [{"shell": "true", "delay_s": 0.02, "repeat": True}]},
    ]
    settings = [*scripted(folder, "two", scenes=scenes), "probes=0", "limits.max_turns=100000"]
    command = [HARNESS, "run", "tasks=tasks", *settings, "concurrency=2", "output=out"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as playing:
        ending = next(line.decode() for line in playing.stderr if line.startswith(b"[1/"))
        playing.terminate()
        playing.communicate()
    if "large" not in ending or "passed" not in ending:
        raise SystemExit(f"the large run was to pass first: {ending}")
    large, steady = sorted((folder / "out/runs").iterdir())
    begins, ends = events(large, "called")[-1]["at"], events(large, "finished")[0]["at"]
    calls = [call["at"] for call in events(steady, "called")]
    gaps = [later - earlier for earlier, later in pairwise(calls) if later > begins and earlier < ends]
    # Against its neighbours, since every call takes longer as the conversation grows.
    delays = [gap - statistics.median(gaps[max(at - 20, 0) : at + 20]) for at, gap in enumerate(gaps)]
    print(
        f"stall: of {len(gaps)} calls in {ends - begins:.0f} s, the slowest came",
        f"{max(delays) * 1000:.0f} ms late; one comes every {statistics.median(gaps) * 1000:.0f} ms",
    )


def resume(folder):
    """With nothing left to play."""
    timed = []
    for count in (2000, 20_000):
        trivial_tasks(folder / f"tasks{count}", count)
        sweep, _ = finished_sweep(folder, f"out{count}", f"tasks=tasks{count}", "agent=oracle")
        timed.append(measure(HARNESS, "resume", sweep, cwd=folder))
        require_passes(sweep, count)
    small, large = timed
    print(
        f"resume: 2,000 tasks in {small.seconds:.1f} s, 20,000 in {large.seconds:.1f} s and",
        f"{large.peak_mb:.0f} MB: {large.processor_s / small.processor_s:.1f}x the processor time",
    )


def starts(folder):
    """Memory, once the starting and the private files of 50 and of 500 tasks have each been used."""
    make_files(folder / "files", 500, 10)
    for number in range(500):
        task = folder / f"tasks/task-{number}"
        write(task / "task.yaml", {"instruction": "Edit.", "gates": [{"command": "true", "private": True}]})
        for name in ("workspace", "verifier"):
            shutil.copytree(folder / "files", task / name, copy_function=os.link)

    async def use_each():
        async with connect() as engine:
            for _, task in load_tasks([folder / "tasks"], [], []):
                environment = await ensure_environment(engine, task, BuildSettings(), "")
                await environment.private_files(task.gates[0])
                yield psutil.Process().memory_info().rss / 2**20

    async def memory():
        return [used async for used in use_each()]

    used = asyncio.run(memory())
    print(
        f"starts: {used[49]:.0f} MB after 50 tasks, {used[499]:.0f} MB after 500: {used[499] / used[49]:.2f}x"
    )


if __name__ == "__main__":
    run_parts(rounds, probes, solve, stall, resume, starts)
