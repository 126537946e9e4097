"""Variants of a task, whose verifiers look for leaks instead of judging. They run like any other task."""

import json
import posixpath
import shlex
import shutil
from pathlib import Path
from typing import Any

from harness.agents.script import interpreter
from harness.authoring.inside.search import OVERLAYS, TRIPWIRE
from harness.sandbox.toolkit import PYTHON
from harness.snapshots.host_files import read_file
from harness.tasks.task import SOLVE, Env, Task, Verifier

INSIDE = Path(__file__).with_name("inside")
TOOLS = "/.check"
SEARCH_S, TRIPWIRE_S = 900, 15

_PYTHON = shlex.join(PYTHON)
# `mkdir` succeeds once for each user, so a thousand starts of the submission cost one search.
_TRIP = (
    f'me={TRIPWIRE}/$(id -u); if mkdir "$me" 2> /dev/null; then '
    f'{_PYTHON} {TRIPWIRE}/search.py trip < /dev/null > "$me/finds" 2>&1; fi'
)


def searching(task: Task) -> Task:
    """For `nop`: searches the image and the starting workspace, which is all that an agent is given."""
    private = {folder: source for verifier in task.verifiers for folder, source in verifier.files.items()}
    if task.solution:
        private["/solution"] = task.solution
    folders = shlex.join(private)
    # The search cannot tell what the image had in these folders from what is put there for it.
    in_place = Verifier(
        name="in place",
        command=f"find {folders or '/dev/null'} -type f -size +0 2> /dev/null | head -5; true",
    )
    search = Verifier(
        name="search",
        command=f"{_PYTHON} {TOOLS}/search.py start {folders}",
        timeout_s=SEARCH_S,
        private=True,
        env=_overlays(task.verifiers),
        files=private | {TOOLS: INSIDE},
        user="root",
    )
    return _variant(task, "search", gates=[in_place], grade=search, isolation="workspace")


def with_tripwires(task: Task, verifier: Verifier, solution: Path) -> Task:
    """For the oracle: runs one verifier on a solution that reports what its code could reach."""
    command = f"""
        set -e
        mkdir -m 1777 {TRIPWIRE}
        cp {TOOLS}/search.py {TRIPWIRE}
        echo {shlex.quote(_TRIP)} > {TRIPWIRE}/trip
        {_PYTHON} {TRIPWIRE}/search.py arm {shlex.join(verifier.files)}
        chmod a+r {TRIPWIRE}/*
        set +e
        bash -c {shlex.quote(verifier.command)} > /dev/null 2>&1
        cat {TRIPWIRE}/*/finds 2> /dev/null; true"""
    changes = {"files": verifier.files | {TOOLS: INSIDE}, "timeout_s": verifier.timeout_s + TRIPWIRE_S}
    env = verifier.env | _overlays([verifier])
    watched = verifier.model_copy(update={"command": command, "env": env, **changes})
    # Plain gates share a container, so an earlier one may build for this one.
    earlier = [] if verifier.private else [gate for gate in task.gates[:-1] if not gate.private]
    gates, grade = ([], watched) if verifier is task.grade else ([*earlier, watched], None)
    return _variant(task, f"tripwires in {verifier.name}", gates=gates, grade=grade, solution=solution)


def _overlays(verifiers: list[Verifier]) -> Env:
    """Tells the search which private folders are laid over the workdir."""
    return {OVERLAYS: json.dumps([posixpath.normpath(one.overlay) + "/" for one in verifiers if one.overlay])}


def plant_in_solution(solution: Path, copy: Path) -> Path:
    """Makes `copy` a solution that solves the task, then plants tripwires in its own work."""
    shutil.copytree(solution, copy, symlinks=True)
    copy.chmod(0o700)
    (copy / SOLVE).rename(copy / ".solve.sh")
    shutil.copyfile(INSIDE / "plant.py", copy / ".plant.py")
    solve = shlex.join([*interpreter(read_file(solution / SOLVE)), "/solution/.solve.sh"])
    (copy / SOLVE).write_text(
        f"touch /solution/.mark\n{solve}\n{_PYTHON} /solution/.plant.py /solution/.mark\n", encoding="utf-8"
    )
    return copy


def finds(output: str) -> list[dict[str, Any]]:
    """What inside/search.py printed."""
    lines = output.splitlines()
    return [json.loads(line) for line in lines if line.startswith('{"kind"') and line.endswith("}")]


def _variant(task: Task, purpose: str, **changes: Any) -> Task:
    return task.model_copy(update={"name": f"{task.name} ({purpose})", **changes})
