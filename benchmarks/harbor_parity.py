"""Plays Harbor tasks with the oracle and with nop, in Harbor and here, and prints each difference.

python benchmarks/harbor_parity.py FOLDER [--only NAME ...] [--table] [SETTING=VALUE ...]

Settings go to `harness run`. Harbor is installed into the user's cache, unless HARBOR names its command. It
needs Python 3.12 (PEER_PYTHON names it), `docker compose` and `docker buildx`. Its rewards are kept in the
cache by each task's content, so it plays a task once. The exit code is 1 if anything differs.
"""

import argparse
import json
import math
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq
from measure import HARNESS, measure
from peers import PEERS, install

from harness.locations import cache
from harness.schema import digest
from harness.snapshots.host_files import read_folder
from harness.snapshots.tree import fingerprint

AGENTS = ["oracle", "nop"]
OFFLINE = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}


def copy_of(tasks, folder):
    for task in tasks:
        shutil.copytree(task, folder / "tasks" / task.name, symlinks=True)


def kept(task, agent):
    content = fingerprint(read_folder(task, verbatim=True))
    return cache("harbor-parity") / f"{task.name}-{agent}-{digest(PEERS['harbor'], content)}.json"


def in_harbor(tasks, agent, at_once):
    """By task: its rewards, or why it has none. A failure is not kept, since it may be this machine's."""
    results = {
        task.name: json.loads(path.read_text()) for task in tasks if (path := kept(task, agent)).exists()
    }
    if not (new := {task.name: task for task in tasks if task.name not in results}):
        return results
    with tempfile.TemporaryDirectory() as scratch:
        copy_of(new.values(), folder := Path(scratch))
        options = f"run -p tasks -a {agent} -n {at_once} -o out --job-name job --quiet --yes".split()
        command = os.environ.get("HARBOR") or install("harbor") / "harbor"
        measure(command, *options, cwd=folder, env=OFFLINE, codes=(0, 1))
        for path in folder.glob("out/job/*/result.json"):
            trial = json.loads(path.read_text())
            name = Path(trial["task_id"]["path"]).name
            if rewards := (trial["verifier_result"] or {}).get("rewards"):
                kept(new[name], agent).write_text(json.dumps(rewards))
            results[name] = rewards or (trial["exception_info"] or {}).get("exception_message", "no reward")
    return results


def here(tasks, agent, at_once, settings):
    with tempfile.TemporaryDirectory() as scratch:
        copy_of(tasks, folder := Path(scratch))
        options = ["tasks=tasks", f"agent={agent}", f"concurrency={at_once}", "skip_unsupported=true"]
        measure(HARNESS, "run", *options, "output=out", *settings, cwd=folder, codes=(0, 1, 3))
        rows = pq.read_table(folder / "out/outcomes.parquet").to_pylist()
        skipped = json.loads((folder / "out/plan.json").read_text()).get("skipped", {})
    return {key.partition("/")[2]: reason for key, reason in skipped.items()} | {
        row["task"]: row["error"] or json.loads(row["rewards"] or "null") or {"reward": row["score"]}
        for row in rows
    }


def agree(theirs, ours):
    """Where neither gives a reward, neither gives a wrong one."""
    if isinstance(theirs, str) or isinstance(ours, str):
        return isinstance(theirs, str) and isinstance(ours, str)
    return theirs.keys() == ours.keys() and all(math.isclose(theirs[key], ours[key]) for key in ours)


def short(result):
    if isinstance(result, str):
        return "none"
    return ", ".join(f"{value:g}" if key == "reward" else f"{key} {value:g}" for key, value in result.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME")
    parser.add_argument("--at-once", type=int, default=2)
    parser.add_argument("--table", action="store_true", help="print every task's rewards too")
    args = parser.parse_intermixed_args()
    found = sorted(path.parent for path in args.folder.rglob("task.toml"))
    if not (tasks := [task for task in found if task.name in (args.only or [task.name])]):
        sys.exit(f"no such task in {args.folder}")
    pairs = {}
    for agent in AGENTS:
        playable = [task for task in tasks if agent == "nop" or any(task.glob("**/solution/solve.sh"))]
        if playable:
            theirs = in_harbor(playable, agent, args.at_once)
            # We spend nothing on a task whose solution fails, but its reward can still be compared.
            prove = ["prove=false"] * any(pair[1] == {"reward": 0} for pair in pairs.values())
            ours = here(playable, agent, args.at_once, args.settings + prove)
            pairs |= {
                (task.name, agent): (theirs.get(task.name, "Harbor left it out"), ours[task.name])
                for task in playable
            }
    if args.table:
        print("| Task | Oracle, Harbor | Oracle, here | Nop, Harbor | Nop, here |\n|---|--:|--:|--:|--:|")
        for task in tasks:
            cells = [short(one) for agent in AGENTS for one in pairs.get((task.name, agent), ("", ""))]
            print(f"| {' | '.join([task.name, *cells])} |")
    differences = {key: pair for key, pair in pairs.items() if not agree(*pair)}
    for (name, agent), (theirs, ours) in differences.items():
        print(f"{name}, {agent}:\n  Harbor: {str(theirs)[-600:]}\n  here:   {str(ours)[-600:]}")
    unscored = sum(isinstance(theirs, str) and isinstance(ours, str) for theirs, ours in pairs.values())
    print(
        f"{len(tasks)} tasks, {len(pairs)} pairs of runs, {len(differences)} differ, {unscored} got no reward"
    )
    sys.exit(bool(differences or unscored))


if __name__ == "__main__":
    main()
