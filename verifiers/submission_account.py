"""Gives the submission's user an account, a home, and the tools in root's home. Keeps to Python 3.6."""

import contextlib
import os
import re
import stat
import sys
import tempfile
from pathlib import Path

from clock import SUBMISSION_UID

NAME = "submission"
ROOT_HOME = Path("/root")
# What tools look for under $HOME with no variable to say so.
TOOL_FOLDERS = {
    *(".asdf", ".bun", ".cabal", ".cargo", ".conda", ".deno", ".dotnet", ".elan", ".gem", ".ghcup", ".local"),
    *(".m2", ".nuget", ".nvm", ".opam", ".pyenv", ".rbenv", ".rustup", ".sdkman", ".tool-versions", "go"),
}


def make_account() -> str:
    """Returns its new home folder."""
    home = Path(tempfile.mkdtemp(prefix="submission-"))
    with contextlib.suppress(OSError):  # On a read-only system, only tools that need these will fail.
        _register(Path("/etc/passwd"), f"{NAME}:x:{SUBMISSION_UID}:{SUBMISSION_UID}::{home}:/bin/sh")
        _register(Path("/etc/group"), f"{NAME}:x:{SUBMISSION_UID}:")
    with contextlib.suppress(OSError):
        _share_tools(home)
    return str(home)


def _register(table: Path, entry: str) -> None:
    ours = f"{NAME}:x:{SUBMISSION_UID}:".encode()
    others = [line for line in table.read_bytes().splitlines() if not line.startswith(ours)]
    table.write_bytes(b"\n".join([*others, os.fsencode(entry), b""]))


def _share_tools(home: Path) -> None:
    """To read and run, never to change: root may run them too. The rest of root's home stays closed."""
    present = set(os.listdir(ROOT_HOME))
    tools = present and present & (TOOL_FOLDERS | _named_by_the_image())
    if not tools:
        return
    if not ROOT_HOME.stat().st_mode & stat.S_IXOTH:
        for name in present - tools:
            mode = (ROOT_HOME / name).lstat().st_mode
            if mode & stat.S_IRWXO and not stat.S_ISLNK(mode):
                (ROOT_HOME / name).chmod(mode & ~stat.S_IRWXO)
        ROOT_HOME.chmod(ROOT_HOME.stat().st_mode | stat.S_IXOTH)
    for name in tools & TOOL_FOLDERS:
        tool = ROOT_HOME / name
        if tool.is_dir():
            # pip makes these two for their owner alone.
            for folder in (tool, tool / "lib", tool / "share"):
                if folder.is_dir() and not folder.is_symlink():
                    folder.chmod(folder.stat().st_mode | stat.S_IROTH | stat.S_IXOTH)
            (home / name).mkdir()  # A folder of its own, for lock files.
            for child in tool.iterdir():
                (home / name / child.name).symlink_to(child)
        else:
            (home / name).symlink_to(tool)


def _named_by_the_image() -> "set[str]":
    """The entries of root's home that a variable, this Python, or a link on the PATH leads into."""
    places = [value for name, value in os.environ.items() if name not in ("PWD", "OLDPWD")]
    places += [sys.executable, sys.base_prefix]
    for folder in os.get_exec_path():
        if os.path.isabs(folder) and os.getcwd() not in (folder, *map(str, Path(folder).parents)):
            with contextlib.suppress(OSError):
                places += [os.readlink(entry.path) for entry in os.scandir(folder) if entry.is_symlink()]
    return set(re.findall(rf"(?<![\w/]){ROOT_HOME}/([^/:\s]+)", "\n".join(places)))
