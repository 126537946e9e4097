"""The text in an engine's progress messages. BuildKit sends its own as protocol buffers."""

import base64
from collections.abc import Iterator
from typing import Any

# Field numbers in StatusResponse, Vertex and VertexLog of BuildKit's control.proto.
STEPS, LOGS, STEP_NAME, LOG_TEXT = 1, 3, 3, 4
BYTES = 2  # a wire type


class BuildLog:
    def __init__(self, max_chars: int) -> None:
        self.tail, self._max_chars = "", max_chars
        self._steps: set[bytes] = set()

    def add(self, message: dict[str, Any]) -> None:
        text = message.get("stream", "")
        if message.get("id") == "moby.buildkit.trace":
            text = b"".join(self._trace(base64.b64decode(message.get("aux") or ""))).decode(errors="replace")
        self.tail = (self.tail + text)[-self._max_chars :]

    def _trace(self, status: bytes) -> Iterator[bytes]:
        for number, part in _fields(status):
            if number == LOGS:
                yield dict(_fields(part)).get(LOG_TEXT, b"")
            elif number == STEPS and (name := dict(_fields(part)).get(STEP_NAME, b"")) not in self._steps:
                self._steps.add(name)
                yield name + b"\n"


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """Those that hold bytes. These messages have no fields of fixed width."""
    data = iter(message)

    def varint() -> int:
        value = 0
        for position, byte in enumerate(data):
            value |= (byte & 0x7F) << 7 * position
            if byte < 0x80:
                break
        return value

    while tag := varint():
        size = varint()
        if tag & 7 == BYTES:
            yield tag >> 3, bytes(byte for _, byte in zip(range(size), data, strict=False))
