"""The wire format between host and supervisor: a header, then a payload."""

import struct

HEADER = struct.Struct("!BII")  # kind, request or connection number, payload size

MESSAGE = 0  # JSON: a request, or the reply that ends it
CONTENT = 1  # files' bytes or a scan's rows, sent by the supervisor ahead of a reply
OPEN = 2  # with the port. It and those that follow carry relayed connections.
DATA = 3
CLOSE = 4
DRAINED = 5  # with the number of bytes that the client has taken

CHUNK = 256 * 1024
MAX_FRAME_BYTES = 128 << 20
MAX_STRETCH = 10  # times its timeout for which a starved verifier may run
HOST_IS_GONE = 86  # the supervisor's exit code when the connection ends


def frame(kind: int, number: int, payload: bytes = b"") -> bytes:
    return HEADER.pack(kind, number, len(payload)) + payload
