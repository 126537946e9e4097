"""Reads a run's calls.jsonl, which the gateway writes."""

from collections.abc import Iterator
from pathlib import Path

from harness.wire.base import Json
from harness.wire.sse import json_object


def read_calls(path: Path) -> Iterator[Json]:
    """Skips a line that a crash has torn."""
    if path.exists():
        with path.open("rb") as file:
            yield from filter(None, map(json_object, file))
