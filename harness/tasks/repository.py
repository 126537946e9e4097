"""A git repository as it was at one commit."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

from harness.errors import InfrastructureError
from harness.locations import cache
from harness.tasks.task import Repository

# The user's own settings stay, for credentials and proxies, but none may shape what the agent gets.
SETTINGS = {
    "core.autocrlf": "false",
    "core.eol": "lf",
    "core.hooksPath": os.devnull,
    "core.logAllRefUpdates": "false",
    "maintenance.auto": "false",
    "protocol.version": "2",  # Earlier ones cannot ask for a commit that no branch ends at.
    "fetch.unpackLimit": "1",  # A pack is a fraction of the size of its objects.
}
FETCH = ["fetch", "--no-tags", "--no-write-fetch-head", "--update-shallow", "--"]


def checkout(repository: Repository) -> Path:
    """Fetches the commit into an empty repository: only its ancestors come too, and no tag or remote."""
    commit = repository.commit
    folder = cache("repositories") / commit
    if folder.exists():
        return folder
    draft = folder.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    try:
        _init(draft, commit, "--initial-branch=main")
        git(draft, *FETCH, str(repository.stored or repository.url), commit)
        git(draft, "reset", "--hard", commit)
        # A bundle or a plain web server sends whole packs, later commits and all.
        git(draft, "repack", "-a", "-d", "-n")
        git(draft, "prune", "--expire=now")
    except InfrastructureError as error:
        shutil.rmtree(draft)
        raise InfrastructureError(f"cannot fetch the commit {commit}: {error}", retry=False) from None
    return draft.rename(folder)


def keep_commit(repository: Repository, folder: Path) -> None:
    """Adds it to the bare repository in `folder`, where commits share their history."""
    commit, cached = repository.commit, cache("repositories") / repository.commit
    if not folder.exists():
        _init(folder, commit, "--bare")
    source = repository.stored or (cached if cached.exists() else repository.url)
    git(folder, "--git-dir=.", *FETCH, str(source), f"{commit}:refs/commits/{commit}")


def _init(folder: Path, commit: str, *options: str) -> None:
    folder.mkdir(parents=True)
    git(
        folder,
        "init",
        "--template=",
        f"--object-format={'sha1' if len(commit) == 40 else 'sha256'}",
        *options,
    )


def git(folder: Path, *arguments: str) -> bytes:
    if not shutil.which("git"):
        raise InfrastructureError("`repository:` needs git on this machine. Install it.", retry=False)
    inherited = _repository_variables()
    environment = {name: value for name, value in os.environ.items() if name not in inherited}
    environment["GIT_TERMINAL_PROMPT"] = "0"
    start = ["git", *(word for name, value in SETTINGS.items() for word in ("-c", f"{name}={value}"))]
    done = subprocess.run([*start, *arguments], cwd=folder, env=environment, capture_output=True)
    if done.returncode:
        raise InfrastructureError(done.stderr.decode(errors="replace").strip(), retry=False)
    return done.stdout


@functools.cache
def _repository_variables() -> list[str]:
    """Inside a git hook, these would point our commands at the user's own repository."""
    return subprocess.check_output(["git", "rev-parse", "--local-env-vars"], text=True).split()
