"""A run's append-only journal: one JSON event a line. A line counts once its newline is written."""

import functools
import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from harness.records.events import Damaged, Event
from harness.records.layout import RunFolder


@functools.cache
def _events() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


def parse_event(line: bytes, place: str = "a line of its journal") -> Event:
    try:
        return _events().validate_json(line)
    except ValidationError:
        return Damaged(problem=f"{place} is damaged")


def read_events(folder: RunFolder) -> Iterator[Event]:
    return read_journal(folder.journal)


def read_journal(path: Path) -> Iterator[Event]:
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                return
            yield parse_event(line, f"{path}: line {number}")


def append_event(folder: RunFolder, event: Event) -> None:
    """Outlasts the process at once, and a power cut after `files.sync`."""
    with folder.journal.open("a+b") as file:
        if (size := file.tell()) and os.pread(file.fileno(), 1, size - 1) != b"\n":
            file.seek(0)
            file.truncate(file.read().rfind(b"\n") + 1)  # A crash or a full disk tore the last line.
        file.write(event.model_dump_json().encode() + b"\n")
