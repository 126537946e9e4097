"""Large workspaces, wide sweeps and long sweeps.

python benchmarks/scale.py [workspace] [wide] [long]
"""

import statistics
from itertools import pairwise

from measure import (
    HARNESS,
    events,
    file_maker,
    make_files,
    measure,
    require_passes,
    run_parts,
    scripted,
    trivial_tasks,
    write,
)

ROUNDS = 8


def long(folder):
    for count in (100, 1000):
        trivial_tasks(folder / f"tasks{count}", count)
        settings = [f"tasks=tasks{count}", "agent=oracle", "concurrency=8", f"output=out{count}"]
        timed = measure(HARNESS, "run", *settings, cwd=folder)
        require_passes(folder / f"out{count}", count)
        print(f"{count:5} runs: {timed.seconds / count * 1000:.0f} ms a run, {timed.peak_mb:.0f} MB at most")


def wide(folder):
    write(
        folder / "task/task.yaml", {"instruction": "Create `done`.", "gates": [{"command": "test -f done"}]}
    )
    peaks = {}
    for count, delay_s in ((1, 0), (200, 45)):  # Long enough for all to be waiting at once.
        model = scripted(folder, "slow", turns=[{"shell": "touch done", "delay_s": delay_s}])
        settings = [f"attempts={count}", f"concurrency={count}", f"output=out{count}"]
        timed = measure(HARNESS, "run", "tasks=task", *model, *settings, cwd=folder)
        require_passes(folder / f"out{count}", count)
        peaks[count] = timed.peak_mb
    began, ended = (
        [event["at"] for event in events(folder / "out200", kind)] for kind in ("round_started", "worked")
    )
    at_once = sum(at < min(ended) for at in began)
    each_mb = (peaks[200] - peaks[1]) / 199
    print(
        f"{at_once} at once, all passed in {timed.seconds:.0f} s: {peaks[200]:.0f} MB, {each_mb:.2f} MB each"
    )


def workspace(folder):
    """20,000 files and 200 MB: once as the task's starting files, once made by the agent in round 1."""
    write(folder / "agent.sh", f"[ -e 0 ] || {file_maker(20_000, 10_000)}\necho $HARNESS_ROUND > 0/7\n")
    for name in ("given", "made"):
        write(
            folder / name / "task.yaml",
            {"instruction": "Edit.", "gates": [{"command": f"grep -x {ROUNDS} 0/7"}]},
        )
    make_files(folder / "given/workspace", 20_000, 10_000)
    for name in ("given", "made"):
        agent = ["agent=script", "agent.script=agent.sh", f"limits.max_continuations={ROUNDS}"]
        timed = measure(HARNESS, "run", f"tasks={name}", *agent, f"output={name}-out", cwd=folder)
        require_passes(sweep := folder / f"{name}-out", 1)
        judged = [event["at"] for event in events(sweep, "judged")]
        round_s = statistics.median(later - earlier for earlier, later in pairwise(judged))
        print(
            f"files {name}: {round_s:.2f} s a round after one edit; "
            f"the whole run {timed.seconds:.1f} s, {timed.peak_mb:.0f} MB"
        )


if __name__ == "__main__":
    run_parts(workspace, wide, long)
