"""Patches, checked by git itself."""

import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.snapshots.host_files import read_folder
from harness.snapshots.patch import compare
from harness.snapshots.tree import FOLDER, FileInfo, text_file
from harness.snapshots.views import write_out

NAMES = ["a", "b c", "é", 'q"\\', "new\nline", "\udcff", "-x "]
LINES = [b"a\n", b"b\n", b"c\n" * 9, b"\n", b"d\r\n", b"\r", b"end", b"\xe9\n", b"-- a\n", b"\\ x\n"]
texts = st.lists(st.sampled_from(LINES), max_size=8).map(b"".join)
leaves = st.builds(text_file, texts | texts | st.binary(max_size=200), st.sampled_from([0o644, 0o755]))
links = st.sampled_from(["x", "y z"]).map(lambda target: FileInfo("link", 0o777, 0, 0, 0, 0, target))
names = st.sampled_from(NAMES)
folders = st.dictionaries(names, leaves | links | st.dictionaries(names, leaves, min_size=1, max_size=2))


def flat(folder, prefix=""):
    tree = {}
    for name, inner in folder.items():
        is_folder = isinstance(inner, dict)
        tree |= (
            {prefix + name: FOLDER, **flat(inner, f"{prefix}{name}/")}
            if is_folder
            else {prefix + name: inner}
        )
    return tree


def files_of(tree):
    return {path: entry.essence for path, entry in tree.items() if entry.kind != "dir"}


def applied(before, patch):
    with tempfile.TemporaryDirectory() as scratch:
        write_out(before, Path(scratch))
        done = subprocess.run(
            ["git", "apply", "--allow-empty"], input=patch, cwd=scratch, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return files_of(read_folder(Path(scratch), verbatim=True))


@settings(max_examples=120)
@given(folders.map(flat), folders.map(flat))
def test_git_turns_any_tree_into_any_other(before, after):
    assert applied(before, compare(before, after).patch()) == files_of(after)


@pytest.mark.parametrize("step", [1, 7, 29_999])
def test_a_large_file_is_whole_in_the_patch_and_not_shown_to_a_reader(step):
    old = [b"line %d\n" % number for number in range(40_000)]
    new = [b"new\n" if number % step == 5 % step else line for number, line in enumerate(old)]
    before, after = ({"big": text_file(b"".join(lines))} for lines in (old, new))
    changes = compare(before, after)
    assert applied(before, changes.patch()) == files_of(after)
    assert changes.for_reading() == "diff --git a/big b/big\nLarge file: not shown\n"


def test_new_caches_are_left_out_and_named():
    kept = ["node_modules/by-hand.js", "build/app", "old/CACHEDIR.TAG"]
    caches = ["env/pyvenv.cfg", "env/lib/x.py", "src/__pycache__/a.pyc", "target/CACHEDIR.TAG", ".git/HEAD"]
    changes = compare({"old": FOLDER}, dict.fromkeys(kept + caches, text_file(b"x")))
    assert sorted(changes.files) == sorted(kept)
    assert changes.omissions() == ["Left out of the patch, as caches: env, src/__pycache__, target"]
