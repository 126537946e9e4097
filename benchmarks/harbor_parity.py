"""Plays Harbor tasks with the oracle and with nop, in Harbor and here, and prints each difference.

python benchmarks/harbor_parity.py [FOLDER] [--only NAME ...] [--table] [--keep DIR] [--set SETTING=VALUE ...]

With no folder, it plays the tasks of harbor_probes.py.

Settings go to `harness run`. Harbor is installed into the user's cache, unless HARBOR names its command. It
needs Python 3.12 (PEER_PYTHON names it) and `docker compose`. Its rewards are kept in the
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
from harbor_probes import write_probes
from measure import HARNESS, measure
from peers import PEERS, install

from harness.locations import cache
from harness.schema import digest
from harness.snapshots.host_files import read_folder
from harness.snapshots.tree import fingerprint

AGENTS = ["oracle", "nop"]
OFFLINE = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}


def copy_of(tasks, scratch, prefix):
    """A new folder with the tasks in it. Compose lets a run write in its task's own files."""
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=scratch))
    for task in tasks:
        shutil.copytree(task, folder / "tasks" / task.name, symlinks=True)
    return folder


def kept(task, agent):
    content = fingerprint(read_folder(task, verbatim=True))
    return cache("harbor-parity") / f"{task.name}-{agent}-{digest(PEERS['harbor'], content)}.json"


def in_harbor(tasks, agent, at_once, scratch):
    """By task: its rewards, or why it has none. A failure is not kept, since it may be this machine's."""
    results = {
        task.name: json.loads(path.read_text()) for task in tasks if (path := kept(task, agent)).exists()
    }
    if not (new := {task.name: task for task in tasks if task.name not in results}):
        return results
    folder = copy_of(new.values(), scratch, f"harbor-{agent}-")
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


def here(tasks, agent, at_once, scratch, settings):
    folder = copy_of(tasks, scratch, f"here-{agent}-")
    options = ["tasks=tasks", f"agent={agent}", f"concurrency={at_once}", "skip_unsupported=true"]
    measure(HARNESS, "run", *options, "output=out", *settings, cwd=folder, codes=(0, 1, 3))
    rows = pq.read_table(folder / "out/outcomes.parquet").to_pylist()
    skipped = json.loads((folder / "out/plan.json").read_text()).get("skipped", {})
    return {key.partition("/")[2]: reason for key, reason in skipped.items()} | {
        row["task"]: row["error"] or json.loads(row["rewards"] or "null") or {"reward": row["score"]}
        for row in rows
    }


def play(tasks, at_once, scratch, settings):
    """Harbor's result and ours, by task and agent."""
    pairs, failed = {}, []
    for agent in AGENTS:
        playable = [task for task in tasks if agent == "nop" or any(task.glob("**/solution/solve.sh"))]
        theirs, ours = in_harbor(playable, agent, at_once, scratch), {}
        # We spend nothing on a task whose solution fails, but its reward can still be compared.
        for some, more in ([task for task in playable if task not in failed], []), (failed, ["prove=false"]):
            ours |= here(some, agent, at_once, scratch, settings + more) if some else {}
        failed = [task for task in playable if not is_full(ours[task.name])]
        pairs |= {(name, agent): (theirs.get(name, "Harbor left it out"), ours[name]) for name in ours}
    return pairs


def is_full(result):
    return not isinstance(result, str) and set(result.values()) == {1}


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
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--set", nargs="+", default=[], metavar="SETTING=VALUE")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep both sides' logs in this folder")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME")
    parser.add_argument("--at-once", type=int, default=2)
    parser.add_argument("--table", action="store_true", help="print every task's rewards too")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.folder or write_probes(Path(scratch) / "probes")
        found = sorted(path.parent for path in folder.rglob("task.toml"))
        if not (tasks := [task for task in found if task.name in (args.only or [task.name])]):
            sys.exit(f"no such task in {folder}")
        if len({task.name for task in tasks}) < len(tasks):
            sys.exit(f"two tasks in {folder} have the same name")
        if args.keep:
            args.keep.mkdir(parents=True, exist_ok=True)
        pairs = play(tasks, args.at_once, args.keep or scratch, args.set)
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
