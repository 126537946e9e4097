"""The supervisor's scan and restore, and the host's layers between them, on real folders."""

import hashlib
import json
import os
import shutil
import stat
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import BadInput, InfrastructureError
from harness.sandbox.blame import BrokenFromInside
from harness.sandbox.guest import changes, restore
from harness.sandbox.watcher import _checked
from harness.snapshots import layer, patterns
from harness.snapshots.tree import FileInfo, fingerprint, overlay, read, text_file
from harness.snapshots.views import write_out

paths = st.lists(st.sampled_from(["a", "b", "c\udcff"]), min_size=1, max_size=3).map("/".join)
edits = st.lists(
    st.tuples(st.sampled_from(["write", "link", "mkdir", "remove", "chmod", "move"]), paths, paths),
    max_size=6,
)


def remove(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def make_room(root, name):
    for parent in reversed(Path(name).parents[:-1]):
        if (root / parent).is_symlink() or not (root / parent).is_dir():
            remove(root / parent)
            (root / parent).mkdir()
    return root / name


def edit(root, steps):
    for action, name, other in steps:
        path = make_room(root, name)
        if action == "chmod":
            if path.is_file() and not path.is_symlink():
                path.chmod(0o700)
        elif action == "move":
            if os.path.lexists(path):
                path.rename(root / "moving")
                remove(target := make_room(root, other))
                (root / "moving").rename(target)
        else:
            remove(path)
            if action == "write":
                path.write_bytes(os.fsencode(other))
            elif action == "link":
                path.symlink_to(f"/nowhere/{other}")
            elif action == "mkdir":
                path.mkdir()


def contents(root):
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            data = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
            found[str(path.relative_to(root))] = (path.lstat().st_mode, data)
    return found


def snapshot(watch, previous, path):
    scan = watch.scan(max_files=1000, max_bytes=10**6, remember=True)
    entries = _checked([scan["entries"]], 10**6)
    with path.open("w+b") as file:
        file.writelines(Path(watch.root, name).read_bytes() for name, entry in entries.items() if entry.size)
        return layer.complete(file, path, previous, entries, scan["dropped"])


@pytest.fixture(scope="module", autouse=True)
def small_pieces():
    """So that a few short files cross every boundary between batches and between chunks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("harness.snapshots.tree.BATCH", 2)
        patch.setattr("harness.snapshots.layer.CHUNK", 2)
        yield


@given(edits, st.lists(edits, min_size=1, max_size=3))
def test_any_edits_are_saved_restored_and_written_out_exactly(tmp_path_factory, setup, rounds):
    home = tmp_path_factory.mktemp("case")
    (live := home / "live").mkdir()
    edit(live, setup)
    for folder, _, files in os.walk(live):  # As a task's files are: older than any edit.
        for name in [".", *files]:
            os.utime(Path(folder, name), (1, 1), follow_symlinks=False)
    shutil.copytree(live, home / "pristine", symlinks=True)
    start = snapshot(changes.Watch(str(live), [], "", 0, baseline=False), {}, home / "start")
    watch, tree, states = changes.Watch(str(live), [], "", 0, baseline=True), {}, {}
    for number, steps in enumerate(rounds):
        edit(live, steps)
        tree = snapshot(watch, tree, home / f"{number}.layer")
        assert layer.load(home / f"{earlier}.layer" for earlier in range(number + 1)) == tree
        states[number] = (fingerprint(tree, start), contents(live))

    write_out(overlay(start, tree), home / "out")
    assert contents(home / "out") == contents(live)
    assert all((a[0] == b[0]) == (a[1] == b[1]) for a in states.values() for b in states.values())

    ordered = sorted(tree.items())
    upload = bytearray(b"".join(piece for _, entry in ordered if entry.size for piece in read(entry)))

    def receive(size):
        taken, upload[:size] = bytes(upload[:size]), b""
        return taken

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(restore.link, "receive", receive)
        restore.Restore(str(home / "pristine"), "", []).apply(
            [[name, *entry[:7], entry.extras] for name, entry in ordered], None
        )
    assert contents(home / "pristine") == contents(live)


def folder(*names):
    return FileInfo("dir", 0o755, 0, 0, 0, 0, list(names))


def test_nothing_in_a_snapshot_leads_outside_the_target(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    hostile = {
        "": folder("link", "..", "../escaped", str(outside / "absolute"), "setuid"),
        "link": FileInfo("link", 0o777, 0, 0, 0, 0, str(outside)),
        **dict.fromkeys(["link/through", "../escaped", str(outside / "absolute")], text_file(b"x")),
        "setuid": text_file(b"x", 0o4777),
    }
    write_out(overlay({}, hostile), tmp_path / "target")
    assert sorted(contents(tmp_path)) == ["outside", "target", "target/link", "target/setuid"]
    assert stat.S_IMODE((tmp_path / "target/setuid").stat().st_mode) == 0o755
    with pytest.raises(BadInput, match="already holds files"):
        write_out({}, tmp_path / "target")


@pytest.mark.parametrize("name", ["../x", "/etc/x", "a//b", "link/x"])
def test_a_scan_with_an_impossible_path_is_refused(name):
    with pytest.raises(BrokenFromInside, match="impossible"):
        _checked(
            [[["link", "link", 0, 0, 0, 0, 0, "/", None]], [[name, "file", 0, 0, 0, 0, 0, "", None]]], 100
        )


def test_a_scan_cannot_name_a_content_of_its_own_choosing():
    known = {"same": text_file(b"ours"), "longer": text_file(b"ours")}
    sizes = {"same": 4, "longer": 5, "new": 4}
    rows = [[name, "file", 0, 0, 0, 0, size, known["same"].content, None] for name, size in sizes.items()]
    assert [entry.content for entry in _checked([rows], 100, known).values()] == [
        known["same"].content,
        "",
        "",
    ]


@given(st.dictionaries(paths, st.binary(max_size=2).map(text_file), max_size=7))
def test_a_fingerprint_is_that_of_earlier_releases(tree):
    listed = json.dumps([(path, entry.essence) for path, entry in sorted(tree.items())])
    assert fingerprint(tree) == hashlib.sha256(listed.encode()).hexdigest()[:32]


@pytest.mark.parametrize("data", [b"", bytes(8), bytes(100)])
def test_zeros_are_no_layer(tmp_path, data):
    (tmp_path / "layer").write_bytes(data)
    with pytest.raises(InfrastructureError, match="damaged"):
        layer.load([tmp_path / "layer"])


@pytest.mark.parametrize(
    ("pattern", "pinned"),
    [
        ("tests/", {"tests", "tests/a.py"}),
        ("./tests/*.py", {"tests", "tests/a.py"}),
        ("*.py", {"a.py"}),
        ("**/a.py", {"a.py", "tests/a.py", "src/tests/a.py"}),
        ("a?py", {"a.py", "a+py"}),
        ("a+py", {"a+py"}),
    ],
)
def test_patterns_are_anchored_at_the_workdir(pattern, pinned):
    tree = dict.fromkeys(["tests", "tests/a.py", "tests2", "src/tests/a.py", "a.py", "a+py"], text_file(b""))
    assert tree.keys() - patterns.without(tree, [pattern]).keys() == pinned
