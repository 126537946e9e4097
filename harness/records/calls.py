"""Reads the lines of a run's calls.jsonl, which the gateway writes. `conversation.py` gives them meaning."""

from collections.abc import Iterator
from pathlib import Path

from harness.wire.base import Json
from harness.wire.sse import json_object


class Tail:
    """The whole lines that a file has gained since the last look."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0

    def __iter__(self) -> Iterator[bytes]:
        if self._path.exists():
            with self._path.open("rb") as file:
                file.seek(self._offset)
                for line in file:
                    if not line.endswith(b"\n"):
                        return
                    self._offset += len(line)
                    yield line


def read_calls(path: Path) -> Iterator[Json]:
    """Skips a line that a crash has torn."""
    return filter(None, map(json_object, Tail(path)))
