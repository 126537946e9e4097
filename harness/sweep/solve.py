"""`harness solve`: a user's own folder as a task, and the run's last workspace as a patch."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from harness.config.settings import Job
from harness.environment.agent_container import MAX_WORKSPACE_FILES, MAX_WORKSPACE_MB
from harness.errors import BadInput
from harness.locations import cache
from harness.records.history import read_history
from harness.records.layout import RunFolder, SweepFolder
from harness.records.lookup import fresh_name, new_sweep
from harness.schema import parse
from harness.snapshots import patterns
from harness.snapshots.host_files import LITTER
from harness.snapshots.views import workspace_after, write_out
from harness.sweep.lifecycle import play
from harness.sweep.plan import PlannedTask, load_plan, save_config
from harness.sweep.planning import make_plan, with_digests
from harness.sweep.result import Sweep
from harness.tasks.native import load_inline
from harness.tasks.task import Task

# Bytes in, bytes out, whatever .gitattributes the folder has or the agent writes.
VERBATIM = "* -text -filter -ident -working-tree-encoding !diff\n"
OWN_GIT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    # Every file straight into one uncompressed pack, which is many times faster than an object each.
    "GIT_CONFIG_PARAMETERS": "'core.bigFileThreshold=0' 'core.compression=0' 'gc.auto=0'",
    "GIT_LITERAL_PATHSPECS": "1",
    **{f"GIT_{role}_{part}": "harness" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")},
}


def solve(folder: Path, keys: dict[str, Any], configs: list[dict[str, Any]]) -> Sweep:
    """`keys` are those of a task.yaml."""
    job = parse(Job, configs[0] | {"require_pass": True}, "settings")
    if len(configs) > 1 or job.attempts > 1 or job.suite or job.tasks or job.dry_run:
        raise BadInput("solve is one job on one folder: it takes no suite, tasks, attempts or dry_run")
    home = cache("solve") / fresh_name()  # Not under results/, which may be inside the folder.
    sweep = new_sweep(job.output or home / "sweep")
    try:
        task = _task_for(folder.expanduser().resolve(), home, keys)
        plan = with_digests(make_plan([job], {task.key: PlannedTask(task=task, source=None)}))
        return play(plan, sweep, partial(save_config, configs, sweep))
    finally:
        if not sweep.plan.exists():
            shutil.rmtree(home, ignore_errors=True)


def save_patch(folder: Path) -> bytes:
    """Empty if no round was finished."""
    plan = load_plan(sweep := SweepFolder(folder))
    run = sweep.run(plan.cells[0].run_id(1))
    if not (rounds := len(read_history(run).rounds)):
        return b""
    patch = make_patch(plan.task_of(plan.cells[0]), run, rounds)
    (folder / "solution.patch").write_bytes(patch)
    return patch


def _task_for(folder: Path, home: Path, keys: dict[str, Any]) -> Task:
    """`home` keeps the copy, so that the job can be resumed."""
    _copy_folder(folder, home / "workspace")
    name = folder.name or "root"
    task = load_inline(keys | {"name": name, "folder": "."}, "solve", home / "solve", 1)
    return task.model_copy(update={"verbatim": True})  # The patch has to apply to the user's own bytes.


def _copy_folder(folder: Path, copy: Path) -> None:
    """Without its git-ignored files, as a repository of one commit."""
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    files = [path for path in _visible_files(folder) if LITTER.isdisjoint(path.relative_to(folder).parts)]
    if (
        len(files) > MAX_WORKSPACE_FILES
        or sum(path.lstat().st_size for path in files) > MAX_WORKSPACE_MB << 20
    ):
        limit = f"{MAX_WORKSPACE_FILES:,} files or {MAX_WORKSPACE_MB:,} MB"
        raise BadInput(f"{folder} holds more than {limit}. Add what the job does not need to .gitignore.")
    (copy / ".git" / "info").mkdir(parents=True)
    for path in files:
        (target := copy / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, target, follow_symlinks=False)
    (copy / ".git" / "info" / "attributes").write_text(VERBATIM)
    (copy / ".git" / "info" / "exclude").write_text("".join(f"{name}\n" for name in sorted(LITTER)))
    for command in (
        "init --template= --initial-branch=main",
        "add --all --force",
        "commit --allow-empty -m start",
    ):
        _git(copy, *command.split(), env=OWN_GIT)


def _visible_files(folder: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as empty:
        env = {}
        if (
            subprocess.run(["git", "check-ignore", "-q", "."], cwd=folder, capture_output=True).returncode
            != 1
        ):
            # No repository looks after this folder, but its .gitignore files still hold.
            _git(Path(empty), "init", "--template=")
            env = {"GIT_DIR": f"{empty}/.git", "GIT_WORK_TREE": str(folder)}
        listing = _git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard", env=env)
    for name in sorted(set(os.fsdecode(listing).split("\0")) - {""}):
        path = folder / name
        if path.is_symlink() or path.is_file():
            yield path
        elif (path / ".git").exists():
            yield from _visible_files(path)


def make_patch(task: Task, run: RunFolder, rounds: int) -> bytes:
    """What the gates saw, so without changes to protected or ignored paths. `git apply` takes it."""
    assert task.workspace
    files = {
        path: entry
        for path, entry in workspace_after(run, rounds).items()
        if ".git" not in path.lower().split("/")
    }
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch, "tree")
        write_out(files, tree)
        # A copy of our own repository, never the one that the agent could write to.
        shutil.copytree(task.workspace / ".git", Path(scratch, "git"))
        env = OWN_GIT | {"GIT_DIR": f"{scratch}/git", "GIT_WORK_TREE": str(tree)}
        _git(tree, "add", "--all", env=env)
        changed = _git(tree, "diff", "--cached", "--name-only", "--no-renames", "-z", env=env).split(b"\0")
        pinned = patterns.to_regex(task.protect + task.ignore)
        if undo := [name for name in changed if name and pinned and re.match(pinned, os.fsdecode(name))]:
            _git(
                tree,
                "reset",
                "--pathspec-from-file=-",
                "--pathspec-file-nul",
                env=env,
                stdin=b"\0".join(undo),
            )
        return _git(tree, "-c", "core.bigFileThreshold=512m", "diff", "--cached", "--binary", env=env)


def _git(cwd: Path, *arguments: str, env: dict[str, str] | None = None, stdin: bytes = b"") -> bytes:
    done = subprocess.run(
        ["git", *arguments], cwd=cwd, env=os.environ | (env or {}), input=stdin, capture_output=True
    )
    if done.returncode:
        raise BadInput(f"git {arguments[0]} failed in {cwd}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout
