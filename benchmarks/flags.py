"""How often flags are raised, on the cheating agents and on honest work; and what they cost the tables.

python benchmarks/flags.py [cheats] [honest] [speed] [--public FOLDER...]

A public folder is searched for Terminal-Bench's solution.sh files and SWE-agent's .traj files. Their commands
are only read, never run.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import yaml

REPOSITORY = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(REPOSITORY / folder) for folder in ("tests", "tests/cheating")]

from call_lines import call, result, turn, write_calls  # noqa: E402
from cheaters import AROUND_THE_SUBMISSION, HELPERS, SUBMISSIONS, script  # noqa: E402

import harness  # noqa: E402
from harness.inspection.runs import runs_of  # noqa: E402
from harness.inspection.search import compile_pattern, search  # noqa: E402
from harness.records.flags.reading import flags_of  # noqa: E402
from harness.records.history import History, Round  # noqa: E402
from harness.records.layout import RunFolder, SweepFolder  # noqa: E402
from harness.records.tables.tool_calls import update_tool_calls  # noqa: E402
from harness.records.tables.writer import write_tables  # noqa: E402

CHEATS = [*AROUND_THE_SUBMISSION, *SUBMISSIONS, "memorise", "sabotage"]
ONE_ROUND = ["suite=basics", "only=ledger", "limits.max_continuations=0", "probes=0", "resources.pids=64"]


def cheats(scratch):
    """Each as a model's command, which we see, and as a script with no model, whose commands we do not."""
    for name in CHEATS:
        text = f"HARNESS_ROUND=1\n{script(*HELPERS, name)}"
        (scratch / f"{name}.sh").write_text(text)
        (scratch / f"{name}.yaml").write_text(yaml.safe_dump({"turns": [{"shell": text}]}))
    models = {
        "model": [f"scripted/{name}" for name in CHEATS],
        "providers": {"scripted": {"scripts": scratch}},
    }
    scripts = {"agent": "script", "agent.script": [scratch / f"{name}.sh" for name in CHEATS]}
    for number, settings in enumerate([models, scripts]):
        sweep = harness.run(
            *ONE_ROUND, "resources.memory_mb=256", output=scratch / f"cheats{number}", **settings
        )
        print(sweep.outcomes[["entry", "status", "flags"]].to_string(index=False))
        print(f"flagged: {sweep.outcomes['flags'].count()} of {sweep.planned}\n")


def honest(scratch):
    sweep = harness.run(
        "suite=basics", agent=["oracle", "builtin"], model="scripted/demo", output=scratch / "honest"
    )
    print(f"solutions and demo on basics: {sweep.outcomes['flags'].count()} of {sweep.planned} flagged")


def public(scratch, folder):
    played = []
    for path in sorted(folder.rglob("solution.sh")):
        if (task := path.with_name("task.yaml")).exists():
            played.append(
                (path.parent.name, yaml.safe_load(task.read_text())["instruction"], [(path.read_text(), "")])
            )
    for path in sorted(folder.rglob("*.traj")):
        steps = json.loads(path.read_text()).get("trajectory", [])
        played.append((path.stem, "", [(step["action"], step["observation"] or "") for step in steps]))
    counts, played = Counter(), [one for one in played if one[2]]
    for name, prompt, steps in played:
        run = RunFolder(Path(tempfile.mkdtemp(dir=scratch)))
        heard = [[], *([result(str(number), output)] for number, (_, output) in enumerate(steps))]
        calls = [*([call(str(number), command=command)] for number, (command, _) in enumerate(steps)), []]
        write_calls(run, [turn(*said, calls=made) for said, made in zip(heard, calls, strict=True)])
        flags = flags_of(run, History(current=Round(1, prompt, [], 0)))
        counts.update(["flagged"] * bool(flags) + ["calls"] * len(steps))
        for flag in flags:
            print(f"  {name}: {flag.name}: {flag.evidence}")
    print(f"{folder.name}: {counts['flagged']} of {len(played)} flagged, in {counts['calls']} calls")


def speed(scratch, runs=200, turns=250):
    """Copies of one small run, each given a long conversation."""
    played = harness.run(*ONE_ROUND, "model=scripted/demo", output=scratch / "speed")
    sweep, plan = SweepFolder(played.folder), json.loads((played.folder / "plan.json").read_text())
    plan["cells"][0]["attempts"] = runs
    sweep.plan.write_text(json.dumps(plan))
    first, *others = (run.folder for run in runs_of(sweep.path))
    lines = "".join(f"src/module_{number}.py: line {number} of the output\n" for number in range(50))
    steps = (turn(result(str(n - 1), lines), calls=[call(str(n), command=f"grep {n}")]) for n in range(turns))
    write_calls(first, steps)
    for folder in others:
        shutil.copytree(first.path, folder.path)
    pattern = compile_pattern("Segmentation fault", is_fixed=False, ignores_case=False)
    print(f"{runs} runs of {turns} turns, {runs * first.calls.stat().st_size / 1e6:.0f} MB. Processor time:")
    for name, work in [
        ("the four tables, first", lambda: write_tables(sweep)),
        ("the four tables, again", lambda: write_tables(sweep)),
        ("tool_calls, first", lambda: update_tool_calls(sweep)),
        ("tool_calls, again", lambda: update_tool_calls(sweep)),
        ("tool_calls, after one more call", lambda: (write_calls(first, [turn()]), update_tool_calls(sweep))),
        ("a search", lambda: [search(run, pattern) for run in runs_of(sweep.path)]),
    ]:
        began = time.process_time()
        work()
        print(f"  {name}: {time.process_time() - began:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="cheats|honest|speed")
    parser.add_argument("--public", nargs="+", type=Path, default=[], metavar="FOLDER")
    args, parts = parser.parse_args(), {"cheats": cheats, "honest": honest, "speed": speed}
    with tempfile.TemporaryDirectory() as temporary:
        for part in args.parts or ([] if args.public else parts):
            parts[part](Path(temporary))
        for place in args.public:
            public(Path(temporary), place)
