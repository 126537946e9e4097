"""Each command on a small input and on one ten times as large. More than 10x the time would be a fault.

python benchmarks/commands.py [fixed] [sweeps] [runs] [loading] [authoring]
"""

import json
import statistics
import subprocess
import sys
import urllib.request
from pathlib import Path

from measure import (
    HARNESS,
    finished_sweep,
    make_files,
    measure,
    run_parts,
    scripted,
    trivial_tasks,
    write,
)
from peers import harbor_tasks

DRY_RUN = ["model=openai/gpt-5", "limits.max_cost_usd=1", "dry_run=true"]
# Real text, about 2 kB a turn.
READING = "tail -n +{0} /usr/lib/python3.11/argparse.py | head -50"


def compare(title, sizes, prepare):
    """`prepare` makes an input of a size, and gives the commands to time on it, each with its exit code."""
    timed = {}
    for size in sizes:
        for name, (folder, *command, code) in prepare(size).items():
            env = {"XDG_CACHE_HOME": str(folder / f"cache{size}")}
            timed.setdefault(name, []).append(measure(*command, cwd=folder, env=env, codes=[code]))
    print(f"{title}: {sizes[0]:,} and {sizes[1]:,}")
    for name, (small, large) in timed.items():
        print(
            f"  {name:22}{small.seconds:6.2f} s{large.seconds:7.2f} s{large.seconds / small.seconds:5.1f}x",
            f"({small.processor_s:.2f} and {large.processor_s:.2f} processor s, {large.peak_mb:.0f} MB)",
            flush=True,
        )


def harness(folder, *arguments, code=0):
    return folder, HARNESS, *arguments, code


def talking(folder, turns):
    """A model that reads for so many turns, and then edits one file."""
    steps = [{"text": "Reading on.", "shell": READING.format(turn + 1)} for turn in range(turns - 2)]
    model = scripted(folder, f"turns{turns}", turns=[*steps, {"shell": "mkdir -p 0; echo edited > 0/7"}])
    return [*model, "probes=0", "limits.max_continuations=0", f"limits.max_turns={2 * turns}"]


def fixed(folder):
    """Those that have no input to speak of."""
    trivial_tasks(folder / "tasks", 1)
    for command in ("--help", "doctor", "clean", "run tasks=tasks agent=oracle"):
        seconds = statistics.median(measure(HARNESS, *command.split(), cwd=folder).seconds for _ in range(3))
        print(f"harness {command}: {seconds:.2f} s")


def sweeps(folder):
    def prepare(count):
        trivial_tasks(folder / f"tasks{count}", count // 4)
        entries = ["-m", *talking(folder, 50), "reasoning=low,high", "attempts=2", "prove=false"]
        sweep, _ = finished_sweep(folder, f"out{count}", f"tasks=tasks{count}", *entries)
        return {
            "resume, making tables": harness(folder, "resume", sweep),
            "status": harness(folder, "status", sweep),
            "leaderboard": harness(folder, "leaderboard", sweep),
            "compare": harness(folder, "compare", sweep),
            "report": harness(folder, "report", sweep),
            "view, and a search": (folder, sys.executable, __file__, "--search-in-viewer", sweep, 0),
            "search, a common word": harness(folder, "search", "parser", sweep),
            "search, no match": harness(folder, "search", "-i", "segmentation fault", sweep, code=1),
            "audit": harness(folder, "audit", sweep),
            "export conversations": harness(folder, "export", sweep, f"{count}.jsonl"),
        }

    compare("Runs of 50 turns", (100, 1000), prepare)


def search_in_viewer(sweep):
    with subprocess.Popen([HARNESS, "view", sweep], stdout=subprocess.PIPE, text=True) as viewer:
        try:
            link = viewer.stdout.readline().strip()
            runs = json.load(urllib.request.urlopen(link.replace("/?", "/overview?")))["runs"]
            found = json.load(urllib.request.urlopen(link.replace("/?", "/search?text=edited&")))
        finally:
            viewer.terminate()
    sys.exit(len(found) != len(runs))


def runs(folder):
    def prepare(files):
        task = folder / f"task{files}"
        write(task / "task.yaml", {"instruction": "Edit.", "gates": [{"command": "grep edited 0/7"}]})
        make_files(task / "workspace", files, 1000)
        measure(
            HARNESS, "run", f"tasks={task}", *talking(folder, files // 20), f"output=out{files}", cwd=folder
        )
        [run] = (folder / f"out{files}/runs").iterdir()
        return {
            "show": harness(folder, "show", run),
            "diff": harness(folder, "diff", run),
            "export files": harness(folder, "export", run, f"files{files}"),
            "shell": harness(folder, "shell", run, "--command", "grep edited 0/7"),
            "fork, to its verdict": harness(folder, "fork", run, "agent=nop", f"output=fork{files}"),
            "regrade": harness(folder, "regrade", run.parents[1], f"output=regraded{files}"),
        }

    compare("Files in one run, which has a turn for every 20", (2000, 20_000), prepare)


def loading(folder):
    def prepare(count):
        rows = "".join(json.dumps(instance(number)) + "\n" for number in range(count))
        write(folder / f"swe{count}.jsonl", rows)
        trivial_tasks(folder / f"native{count}", count)
        harbor_tasks(folder / f"harbor{count}", count)
        for number in range(count):
            exercise(folder / f"polyglot{count}/python/exercises/practice/sum-{number}", number)
        sources = {"native": "native{}", "Harbor": "harbor{}", "SWE-bench": "swe{}.jsonl"}
        return {
            f"dry run, {name}": harness(folder, "run", f"tasks={source.format(count)}", *DRY_RUN)
            for name, source in (sources | {"polyglot": "polyglot{}"}).items()
        }

    compare("Tasks, with nothing cached", (200, 2000), prepare)


def instance(number):
    def patch(path):
        return (
            f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -1 +1,30 @@\n-old\n"
            + "+new\n" * 30
        )

    return {
        "instance_id": f"sympy__sympy-{number}",
        "repo": "sympy/sympy",
        "version": "1.12",
        "base_commit": f"{number:040x}",
        "problem_statement": f"Fault {number}. " * 150,
        "patch": patch(f"sympy/core/part{number}.py"),
        "test_patch": patch(f"sympy/core/tests/test_part{number}.py"),
        "FAIL_TO_PASS": ["test_fault"],
        "PASS_TO_PASS": [f"test_{case}" for case in range(100)],
        "eval_script": f"conda activate testbed\nbin/test sympy/core/tests/test_part{number}.py\n",
        "log_parser": "parse_log_sympy",
        "eval_type": "pass_and_fail",
    }


def exercise(folder, number):
    listed = {"solution": ["total.py"], "test": ["total_test.py"], "example": [".meta/example.py"]}
    write(folder / ".meta/config.json", json.dumps({"files": listed}))
    write(folder / ".docs/instructions.md", f"Add {number}.")
    for name in (names[0] for names in listed.values()):
        write(folder / name, f"# {name} of {number}\n")


def authoring(folder):
    def prepare(files):
        repository = folder / f"repository{files}"
        make_files(repository, files, 1000)
        tests = "".join(f"def test_{number}():\n    assert True\n" for number in range(files // 10))
        new_test = "def test_fix():\n    from total import total\n    assert total(1, 2) == 3\n"
        subprocess.run(["git", "init", "-q"], cwd=repository, check=True)
        for operator, source in (("-", tests), ("+", tests + new_test)):
            write(repository / "total.py", f"def total(a, b):\n    return a {operator} b\n")
            write(repository / "tests/test_total.py", source)
            commit = "git add . && git -c user.name=a -c user.email=a@example.org commit -qm 'Add numbers'"
            subprocess.run(commit, shell=True, cwd=repository, check=True)
        fix = ["--repository", repository, "--fix", "HEAD", "--test", "python3 -m pytest"]
        return {
            "new --fix": harness(folder, "new", f"task{files}", *fix),
            "check": harness(folder, "check", f"task{files}"),
        }

    compare("Files in a repository, which has a test for every 10", (500, 5000), prepare)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--search-in-viewer"]:
        search_in_viewer(Path(sys.argv[2]))
    run_parts(fixed, sweeps, runs, loading, authoring)
