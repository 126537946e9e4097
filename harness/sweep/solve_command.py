"""`harness solve`: a user's own folder as a task, and the run's last workspace as a patch."""

import logging
import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.config.settings import Job
from harness.environment.checkpoints import MAX_WORKSPACE_FILES, MAX_WORKSPACE_MB
from harness.errors import BadInput
from harness.locations import cache
from harness.records.history import read_history
from harness.records.layout import SweepFolder
from harness.records.lookup import fresh_name, new_sweep
from harness.schema import parse
from harness.snapshots.host_files import LITTER
from harness.snapshots.patch import Changes
from harness.snapshots.views import changes_between
from harness.sweep.lifecycle import start
from harness.sweep.plan import PlannedTask, load_plan, save_config
from harness.sweep.planning import make_plan
from harness.sweep.result import Sweep
from harness.tasks.native import load_inline
from harness.tasks.task import Task

# Bytes in, bytes out, whatever .gitattributes the folder has or the agent writes.
VERBATIM = "* -text -filter -ident -working-tree-encoding !diff\n"
OWN_GIT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    # Every file straight into one uncompressed pack, which is many times faster than an object each.
    "GIT_CONFIG_PARAMETERS": "'core.bigFileThreshold=0' 'core.compression=0' 'gc.auto=0' 'core.fsync=none'",
    **{f"GIT_{role}_{part}": "harness" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")},
}

log = logging.getLogger(__name__)


def solve(folder: Path, keys: dict[str, Any], configs: list[dict[str, Any]]) -> Sweep:
    """`keys` are those of a task.yaml."""
    job = parse(Job, configs[0] | {"require_pass": True}, "settings")
    if len(configs) > 1 or job.attempts > 1 or job.suite or job.tasks or job.dry_run:
        raise BadInput("solve is one job on one folder: it takes no suite, tasks, attempts or dry_run")
    home = cache("solve") / fresh_name()  # Not under results/, which may be inside the folder.
    sweep = new_sweep(job.output or home / "sweep")
    try:
        task = _task_for(folder.expanduser().resolve(), home, keys)
        plan = make_plan([job], {task.key: PlannedTask(task=task, source=None)})
        return start(plan, sweep, lambda _: save_config(configs, sweep))
    finally:
        # The sweep has its own copy of the workspace.
        shutil.rmtree(home / "workspace" if any(home.glob("sweep")) else home, ignore_errors=True)


def save_patch(folder: Path) -> bytes:
    """Empty if no round was finished."""
    plan = load_plan(sweep := SweepFolder(folder))
    run = sweep.run(plan.cells[0].run_id(1))
    if not (rounds := len(read_history(run).rounds)):
        return b""
    task = plan.task_of(plan.cells[0])
    changes = _sparing(Path(task.origin), changes_between(run, 0, rounds, task.protect + task.ignore))
    for line in changes.omissions():
        log.warning("%s", line)
    patch = changes.patch()
    (folder / "solution.patch").write_bytes(patch)
    return patch


def _sparing(folder: Path, changes: Changes) -> Changes:
    """The agent never saw the folder's git-ignored files. One of the same name would stop `git apply`."""
    new = [path for path, (old, _) in changes.files.items() if not old]
    taken = {path for path in new if os.path.lexists(folder / path) and not os.path.isdir(folder / path)}
    return Changes(
        {path: change for path, change in changes.files.items() if path not in taken},
        changes.left_out | dict.fromkeys(sorted(taken), "the folder has git-ignored files of these names"),
    )


def _task_for(folder: Path, home: Path, keys: dict[str, Any]) -> Task:
    _copy_folder(folder, home / "workspace")
    name = folder.name or "root"
    task = load_inline(keys | {"name": name, "folder": "."}, "solve", home / "solve", 1)
    # Verbatim, because the patch has to apply to the user's own bytes.
    return task.model_copy(update={"verbatim": True, "is_played_once": True, "origin": str(folder)})


def _copy_folder(folder: Path, copy: Path) -> None:
    """Without its git-ignored files, as a repository of one commit."""
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    files = dict(_visible_files(folder))
    if (
        len(files) > MAX_WORKSPACE_FILES
        or sum(one.st_size for one in files.values()) > MAX_WORKSPACE_MB << 20
    ):
        limit = f"{MAX_WORKSPACE_FILES:,} files or {MAX_WORKSPACE_MB:,} MB"
        raise BadInput(f"{folder} holds more than {limit}. Add what the job does not need to .gitignore.")
    (copy / ".git" / "info").mkdir(parents=True)
    for parent in {os.path.dirname(name) for name in files}:
        os.makedirs(f"{copy}/{parent}", exist_ok=True)
    for name, status in files.items():
        _copy_file(f"{folder}/{name}", f"{copy}/{name}", status)
    (copy / ".git" / "info" / "attributes").write_text(VERBATIM)
    (copy / ".git" / "info" / "exclude").write_text("".join(f"{name}\n" for name in sorted(LITTER)))
    for command in (
        "init --template= --initial-branch=main",
        "add --all --force",
        "commit --allow-empty -m start",
    ):
        _git(copy, *command.split(), env=OWN_GIT)


def _copy_file(source: str, target: str, status: os.stat_result) -> None:
    """With fewer system calls than `shutil.copy2`, which tells on a folder of many small files."""
    if stat.S_ISLNK(status.st_mode):
        os.symlink(os.readlink(source), target)
        return
    with open(source, "rb", buffering=0) as original, open(target, "xb") as file:
        shutil.copyfileobj(original, file)
        os.fchmod(file.fileno(), stat.S_IMODE(status.st_mode) & 0o777 | 0o400)


def _visible_files(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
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
        if not LITTER.isdisjoint(name.split("/")):
            continue
        try:
            status = os.lstat(f"{folder}/{name}")
        except (FileNotFoundError, NotADirectoryError):  # Git still tracks what was deleted.
            continue
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            yield name, status
        elif (folder / name / ".git").exists():
            yield from ((os.path.join(name, inner), one) for inner, one in _visible_files(folder / name))


def _git(cwd: Path, *arguments: str, env: dict[str, str] | None = None) -> bytes:
    done = subprocess.run(
        ["git", *arguments], cwd=cwd, env=os.environ | (env or {}), input=b"", capture_output=True
    )
    if done.returncode:
        raise BadInput(f"git {arguments[0]} failed in {cwd}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout
