"""The supervisor's end of the connection to the host, and the one loop that waits on everything.

There are no threads: after a fork bomb none could be started.
"""

import os
import select

from .frames import CHUNK, CONTENT, HEADER, HOST_IS_GONE, MAX_FRAME_BYTES, MESSAGE, frame
from .light import dumps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

ROWS_AT_ONCE = 500
_poll = select.poll()
_handlers: "dict[int, Callable[[], None]]" = {}
_to_host = open(1, "wb")  # noqa: SIM115


def watch(descriptor: int, handler: "Callable[[], None]", *, writing: bool = False) -> None:
    _handlers[descriptor] = handler
    _poll.register(descriptor, select.POLLIN | (select.POLLOUT if writing else 0))


def forget(descriptor: int) -> None:
    del _handlers[descriptor]
    _poll.unregister(descriptor)


def handle_next(timeout_s: float | None) -> None:
    for descriptor, _ in _poll.poll(None if timeout_s is None else timeout_s * 1000):
        if handler := _handlers.get(descriptor):
            handler()


def send(kind: int, number: int, payload: bytes = b"") -> None:
    try:
        _to_host.write(frame(kind, number, payload))
        _to_host.flush()
    except BrokenPipeError:
        os._exit(HOST_IS_GONE)


def reply(number: int, result: object) -> None:
    payload = dumps(result)
    send(MESSAGE, number, payload if len(payload) <= MAX_FRAME_BYTES else b'{"error": "too much to report"}')


def send_rows(number: int, rows: "list[object]") -> None:
    """Ahead of the reply, a few at a time, so that the host is never long busy with one frame."""
    payloads = [dumps(rows[start : start + ROWS_AT_ONCE]) for start in range(0, len(rows), ROWS_AT_ONCE)]
    if sum(map(len, payloads)) > MAX_FRAME_BYTES:
        raise ValueError("too much to report")
    for payload in payloads:
        send(CONTENT, number, payload)


def receive(size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        piece = os.read(0, min(size - len(data), CHUNK))
        if not piece:
            os._exit(HOST_IS_GONE)  # Nothing may outlive the host.
        data += piece
    return bytes(data)


def receive_frame() -> tuple[int, int, bytes]:
    kind, number, size = HEADER.unpack(receive(HEADER.size))
    return kind, number, receive(size)
