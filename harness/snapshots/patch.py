"""The difference between two trees, as a patch that `git apply` takes."""

import base64
import difflib
import hashlib
import os
import posixpath
import re
import string
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from harness.snapshots import patterns
from harness.snapshots.host_files import LITTER
from harness.snapshots.tree import FileInfo, Tree, read

MAX_SHOWN_BYTES = 256 * 1024
MAX_MATCHED_LINES = 10_000  # difflib is quadratic. Past this, the changed part is replaced whole.
CONTEXT = 3
CACHES = LITTER | {".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".gradle", ".coverage"}
# What a tool leaves in a folder that it can make again: a tagged cache, a virtualenv, node_modules.
CACHE_MARKS = {"CACHEDIR.TAG", "pyvenv.cfg", ".package-lock.json", ".modules.yaml", ".yarn-integrity"}
_GITS_OWN = re.compile(r"(?:^|[/\\])(?:\.git|git~1)[. ]*(?:[/\\:]|\Z)", re.IGNORECASE)  # It refuses these.
_LINE_LENGTHS = (string.ascii_uppercase + string.ascii_lowercase).encode()


@dataclass(frozen=True)
class Changes:
    """The files and links that differ. Git has no notion of an empty folder."""

    files: dict[str, tuple[FileInfo | None, FileInfo | None]]
    left_out: dict[str, str]  # why, by path

    def patch(self) -> bytes:
        return b"".join(self._pieces(whole=True))

    def for_reading(self) -> str:
        """The patch without the contents of binary and large files."""
        return b"".join(self._pieces(whole=False)).decode(errors="replace")

    def omissions(self) -> list[str]:
        """A line for each reason."""
        by_reason: dict[str, list[str]] = {}
        for path, reason in self.left_out.items():
            by_reason.setdefault(reason, []).append(_quoted(path))
        return [
            f"Left out of the patch, as {reason}: {', '.join(paths[:5])}"
            + f" and {len(paths) - 5} more" * (len(paths) > 5)
            for reason, paths in by_reason.items()
        ]

    def _pieces(self, *, whole: bool) -> Iterator[bytes]:
        for path, (old, new) in self.files.items():
            steps = [(old, None), (None, new)] if old and new and old.kind != new.kind else [(old, new)]
            for step in steps:
                yield from _file_patch(path, *step, whole=whole)


def compare(before: Tree, after: Tree, pinned: list[str] | None = None) -> Changes:
    """Without new caches, nor the changes to `pinned` paths, which no verifier saw."""
    differing = {}
    for path in sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path)):
        old, new = (one if one and _mode(one) else None for one in (before.get(path), after.get(path)))
        if _identity(old) != _identity(new) and not _GITS_OWN.search(path):
            differing[path] = old, new
    seen = patterns.without({path: after.get(path) or before[path] for path in differing}, pinned or [])
    files, left_out = {}, {}
    for path, (old, new) in differing.items():
        if path not in seen:
            left_out[path] = "protected or ignored"
        elif any(one and one.sparse for one in (old, new)):
            left_out[path] = "sparse files"
        elif not old and (cache := _new_cache(path, before, after)):
            left_out[cache] = "caches"
        else:
            files[path] = old, new
    return Changes(files, left_out)


def _new_cache(path: str, before: Tree, after: Tree) -> str | None:
    """The outermost one that holds this path."""
    place = ""
    for name in path.split("/"):
        place = posixpath.join(place, name)
        if name in CACHES or (
            place not in before and any(f"{place}/{mark}" in after for mark in CACHE_MARKS)
        ):
            return place
    return None


def _mode(entry: FileInfo) -> str | None:
    """All that git keeps of it."""
    return {"link": "120000", "file": "100755" if entry.mode & 0o100 else "100644"}.get(entry.kind)


def _identity(entry: FileInfo | None) -> object:
    return entry and (_mode(entry), entry.content)


def _file_patch(path: str, old: FileInfo | None, new: FileInfo | None, *, whole: bool) -> Iterator[bytes]:
    old_name, new_name = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    yield f"diff --git {old_name} {new_name}\n".encode()
    if old and new:
        if _mode(old) != _mode(new):
            yield f"old mode {_mode(old)}\nnew mode {_mode(new)}\n".encode()
        if old.content == new.content:
            return
    elif only := old or new:
        yield f"{'new' if new else 'deleted'} file mode {_mode(only)}\n".encode()
    if not whole and any(one and one.size > MAX_SHOWN_BYTES for one in (old, new)):
        yield b"Large file: not shown\n"
        return
    before, after = _bytes(old), _bytes(new)
    if whole:
        same_mode = f" {_mode(old)}" if old and new and _mode(old) == _mode(new) else ""
        yield f"index {_blob_id(old, before)}..{_blob_id(new, after)}{same_mode}\n".encode()
    if b"\0" in before or b"\0" in after:
        yield (
            b"GIT binary patch\n" + _literal(after) + _literal(before)
            if whole
            else b"Binary file: not shown\n"
        )
    elif before != after:
        end = "\t" * (" " in path)  # It tells where such a name stops.
        yield f"--- {old_name + end if old else '/dev/null'}\n".encode()
        yield f"+++ {new_name + end if new else '/dev/null'}\n".encode()
        yield from _hunks(_lines(before), _lines(after))


def _quoted(name: str) -> str:
    """As in C, where the name is more than printable ASCII."""
    escaped = re.sub(rb'[^ -~]|["\\]', lambda found: b"\\%03o" % found[0][0], os.fsencode(name)).decode()
    return name if escaped == name else f'"{escaped}"'


def unquoted(name: str) -> str:
    """The reverse, for a name in any patch of git's."""
    if not name.startswith('"'):
        return name
    return name[1:-1].encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")


def _bytes(entry: FileInfo | None) -> bytes:
    if entry is None:
        return b""
    return os.fsencode(entry.content) if entry.kind == "link" else b"".join(read(entry))


def _blob_id(entry: FileInfo | None, data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest() if entry else "0" * 40


def _literal(data: bytes) -> bytes:
    """Deflated, then in lines of base 85 that each start with their length as a letter."""
    packed = zlib.compress(data)
    rows = (packed[start : start + 52] for start in range(0, len(packed), 52))
    body = b"".join(
        b"%c%b\n" % (_LINE_LENGTHS[len(row) - 1], base64.b85encode(row, pad=True)) for row in rows
    )
    return b"literal %d\n%b\n" % (len(data), body)


def _lines(data: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", data)  # To git, a carriage return ends no line.


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    for group in _Matcher(old, new).get_grouped_opcodes(CONTEXT):
        first, last = group[0], group[-1]
        yield b"@@ -%b +%b @@\n" % (_span(first[1], last[2]), _span(first[3], last[4]))
        for kind, old_start, old_end, new_start, new_end in group:
            marked = [(b" " if kind == "equal" else b"-") + line for line in old[old_start:old_end]]
            marked += [b"+" + line for line in new[new_start:new_end] if kind != "equal"]
            for line in marked:
                yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _span(start: int, end: int) -> bytes:
    return b"%d" % end if end - start == 1 else b"%d,%d" % (start + (end > start), end - start)


class _Matcher(difflib.SequenceMatcher[bytes]):
    """Searches only between the lines that both start and end with."""

    def __init__(self, old: list[bytes], new: list[bytes]) -> None:
        super().__init__(None, [], [])
        self.a, self.b = self._old, self._new = old, new

    def get_matching_blocks(self) -> list[difflib.Match]:
        old, new = self._old, self._new
        head = _shared(old, new)
        tail = _shared(old[head:][::-1], new[head:][::-1])
        middles = old[head : len(old) - tail], new[head : len(new) - tail]
        found = []
        if 0 < min(map(len, middles)) <= MAX_MATCHED_LINES:
            found = difflib.SequenceMatcher(None, *middles).get_matching_blocks()[:-1]
        blocks = [(0, 0, head), *((a + head, b + head, size) for a, b, size in found)]
        return [*map(difflib.Match._make, blocks), difflib.Match(len(old) - tail, len(new) - tail, tail)]


def _shared(old: list[bytes], new: list[bytes]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(old), len(new)))
