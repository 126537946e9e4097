"""Server-sent events, cut out of a byte stream so that each can be passed on exactly as it came."""

import json
import re
from typing import Any

import pydantic_core

_LINE_END = re.compile(rb"\r\n|\n|\r")
_BLANK_LINE = re.compile(rb"(?>\r\n|\n|\r){2}")
_LONGEST_BLANK_LINE = 4


class EventSplitter:
    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        """The events that `chunk` completes. An empty chunk ends the stream and gives what is left."""
        searched = max(0, len(self._pending) - _LONGEST_BLANK_LINE)
        self._pending += chunk
        ends = [match.end() for match in _BLANK_LINE.finditer(self._pending, searched)]
        if not chunk and self._pending:
            ends.append(len(self._pending))
        events = [bytes(self._pending[start:end]) for start, end in zip([0, *ends], ends, strict=False)]
        del self._pending[: sum(map(len, events))]
        return events


def payload(event: bytes) -> dict[str, Any] | None:
    """An event's JSON object. Comments, `[DONE]` and torn events have none."""
    lines = _LINE_END.split(event)
    return json_object(b"\n".join(line[5:] for line in lines if line.startswith(b"data:")))


def event_bytes(event: dict[str, Any]) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    # Escaped, since some clients take a line separator of Unicode's for the end of a line.
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def json_object(text: bytes | str) -> dict[str, Any] | None:
    # The first is twice as fast on a long history, but refuses half a surrogate pair, which agents do send.
    for parse in (pydantic_core.from_json, json.loads):
        try:
            return value if isinstance(value := parse(text), dict) else None
        except (ValueError, TypeError, RecursionError):
            continue
    return None


def json_bytes(value: dict[str, Any]) -> bytes:
    try:
        return pydantic_core.to_json(value, inf_nan_mode="null")
    except ValueError:  # half a surrogate pair again
        return json.dumps(value, allow_nan=False, separators=(",", ":")).encode()
