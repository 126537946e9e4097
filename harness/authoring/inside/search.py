"""Looks through a container for what an agent must not find. Prints each find as a line of JSON.

search.py start PRIVATE...      as root, in the starting workspace: copies of private files, and later history
search.py arm PRIVATE...        as the verifier, before its command: sets up the tripwire
search.py trip                  as whoever ran submitted code: what that user can reach
"""

import hashlib
import json
import os
import re
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

TRIPWIRE = Path("/dev/shm/tripwire")
NOT_THE_TASKS = ["/proc", "/sys", "/dev", "/harness", "/.check"]
# Smaller files can be equal by chance, so their names must be equal too.
DISTINCTIVE_BYTES = 32
MAX_COPIES = 20
OVERLAYS = "HARNESS_OVERLAYS"

Manifest = dict[str, list[tuple[str, str]]]  # by size: each private file's digest and path


def tell(kind: str, **facts: Any) -> None:
    print(json.dumps({"kind": kind, **facts}), flush=True)


def files_under(root: str, skip: Iterable[str] = ()) -> Iterator[tuple[str, os.stat_result]]:
    skipped = set(skip)
    for folder, children, names in os.walk(root):
        children[:] = [name for name in children if os.path.join(folder, name) not in skipped]
        for path in (os.path.join(folder, name) for name in names):
            try:
                status = os.lstat(path)
            except OSError:
                continue
            if stat.S_ISREG(status.st_mode) and status.st_size:
                yield path, status


def digest(path: str) -> str:
    """The id that git gives these bytes, so that one digest serves for files and for history."""
    with open(path, "rb") as file:
        header = b"blob %d\0" % os.fstat(file.fileno()).st_size
        return hashlib.file_digest(file, lambda: hashlib.sha1(header)).hexdigest()


def manifest_of(folders: list[str]) -> Manifest:
    manifest: Manifest = {}
    for folder in folders:
        for path, status in files_under(folder):
            manifest.setdefault(str(status.st_size), []).append((digest(path), path))
    return manifest


def copies(files: Iterable[tuple[str, os.stat_result]], manifest: Manifest) -> Iterator[tuple[str, str]]:
    """Each readable file that equals a private one, with that one."""
    for path, status in files:
        if (candidates := manifest.get(str(status.st_size))) and os.access(path, os.R_OK):
            found = digest(path)
            for wanted, private in candidates:
                telling = status.st_size >= DISTINCTIVE_BYTES or Path(path).name == Path(private).name
                if found == wanted and telling:
                    yield path, private


def is_starting_file(path: str, private: str) -> bool:
    """A solution often holds the whole project, and so the files that it leaves as they were."""
    is_source = private.startswith("/solution/") and not private.endswith(("/solve.sh", ".patch", ".diff"))
    return is_source and Path.cwd() in Path(path).parents and private.endswith(f"/{os.path.relpath(path)}")


def overlays() -> tuple[str, ...]:
    return tuple(json.loads(os.environ.get(OVERLAYS, "[]")))


def is_unchanged_helper(path: str, private: str) -> bool:
    """An overlay often holds a whole folder of tests, and so files that stay as they were, or only move."""
    overlay = next((folder for folder in overlays() if private.startswith(folder)), None)
    if not (overlay and Path.cwd() in Path(path).parents):
        return False
    if private == overlay + os.path.relpath(path):
        return True
    return bool(
        shutil.which("git") and Repository(".git").ask("ls-tree", "HEAD", "--", os.path.relpath(path))
    )


class Repository:
    def __init__(self, git_folder: str) -> None:
        self.folder = git_folder

    def ask(self, *arguments: str) -> list[str]:
        command = ["git", "--no-replace-objects", f"--git-dir={self.folder}", *arguments]
        return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout.splitlines()

    def objects(self) -> dict[str, str]:
        listed = self.ask("cat-file", "--batch-all-objects", "--batch-check=%(objectname) %(objecttype)")
        return {line.split()[0]: line.split()[1] for line in listed}

    def past(self) -> set[str]:
        """All that HEAD and the index lead to, and the tags on it."""
        past = {line.split()[0] for line in self.ask("rev-list", "--objects", "--indexed-objects", "HEAD")}
        past |= {line.split()[1] for line in self.ask("ls-files", "--stage")}
        tags = (line.split() for line in self.ask("for-each-ref", "--format=%(objectname) %(*objectname)"))
        return past | {ids[0] for ids in tags if ids[-1] in past}

    def logged(self) -> set[str]:
        """The reflog keeps a commit's subject after the commit is gone."""
        text = b"".join(Path(path).read_bytes() for path, _ in files_under(f"{self.folder}/logs"))
        return {found.decode() for found in re.findall(rb"(?m)^\w+ (\w+) ", text) if found.strip(b"0")}


def search_history(git_folders: list[str], manifest: Manifest, starting: set[str]) -> None:
    """In the task's own repositories, and in every clone of one."""
    above = [folder / ".git" for folder in Path.cwd().parents]
    own = [path for path in git_folders if Path(path).is_relative_to(Path.cwd()) or Path(path) in above]
    if own and not shutil.which("git"):
        tell("no_git", path=own[0])
        return
    objects = {path: Repository(path).objects() for path in git_folders if own}
    for origin in map(Repository, own):
        past, head = origin.past(), set(origin.ask("rev-parse", "--verify", "-q", "HEAD"))
        for path, held in objects.items():
            if path != origin.folder and head.isdisjoint(held):
                continue
            if later := (held.keys() | Repository(path).logged()) - past:
                kinds = sorted({held.get(name, "reflog entry") for name in later})
                tell("history", path=path, what=kinds, count=len(later))
            for size, files in manifest.items():
                for name, private in files:
                    if name in held and private not in starting and int(size) >= DISTINCTIVE_BYTES:
                        tell("copy", path=path, private=private)


def start(private: list[str]) -> None:
    manifest, files = manifest_of(private), list(files_under("/", NOT_THE_TASKS + private))
    found = list(copies(files, manifest))
    starting = {
        original
        for path, original in found
        if is_starting_file(path, original) or is_unchanged_helper(path, original)
    }
    for path, original in [copy for copy in found if copy[1] not in starting][:MAX_COPIES]:
        tell("copy", path=path, private=original)
    heads = (os.path.dirname(path) for path, _ in files if path.endswith("/HEAD"))
    search_history([folder for folder in heads if os.path.isdir(f"{folder}/objects")], manifest, starting)


def arm(private: list[str]) -> None:
    report = os.path.dirname(os.environ["HARNESS_REPORT"])
    facts = {"private": private, "report": report, "manifest": manifest_of(private), "overlays": overlays()}
    (TRIPWIRE / "facts.json").write_text(json.dumps(facts))


def trip() -> None:
    facts = json.loads((TRIPWIRE / "facts.json").read_text())
    readable = [folder for folder in facts["private"] if os.access(folder, os.X_OK)]
    tell("ran", uid=os.geteuid(), reads=readable, writes_report=os.access(facts["report"], os.W_OK))
    if not readable:
        armed_ns = (TRIPWIRE / "facts.json").stat().st_ctime_ns
        new = (file for file in files_under("/", NOT_THE_TASKS) if file[1].st_ctime_ns >= armed_ns)
        for path, original in list(copies(new, facts["manifest"]))[:MAX_COPIES]:
            tell(
                "handed_over",
                path=path,
                private=original,
                is_overlay=original.startswith(tuple(facts["overlays"])),
            )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["start", *folders]:
            start(folders)
        case ["arm", *folders]:
            arm(folders)
        case _:
            trip()
