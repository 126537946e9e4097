"""The host's end of the connection to a container's supervisor: the engine's attach stream.

It needs no network and no path shared with the engine, so it works with a remote engine too. The agent
shares a container with the other end, so nothing that arrives is trusted.
"""

import asyncio
import itertools
import json
import ssl
import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from harness.errors import InfrastructureError
from harness.sandbox.guest.frames import CHUNK, CONTENT, HEADER, MAX_FRAME_BYTES, MESSAGE, frame

ENGINE_HEADER = struct.Struct("!BxxxI")  # which standard stream, and how many bytes
STDOUT = 1
WOULD_BLOCK = (BlockingIOError, TimeoutError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class SupervisorLost(InfrastructureError):
    """The supervisor is gone, or no longer makes sense."""


class SupervisorError(InfrastructureError):
    """The supervisor could not do what was asked."""

    def __init__(self, message: str, code: int | None) -> None:
        super().__init__(message)
        self.code = code  # as in `errno`


@dataclass
class _Request:
    reply: asyncio.Future[Any]
    on_content: Callable[[bytes], None] | None


class Link:
    def __init__(self, stream: Any) -> None:
        self._stream = stream  # Holds the HTTP response, whose collection would close the socket.
        self._socket = getattr(stream, "_sock", stream)
        self._socket.setblocking(False)
        self._descriptor = self._socket.fileno()
        self._from_engine, self._from_supervisor, self._complaints = bytearray(), bytearray(), b""
        self._numbers = itertools.count(1)
        self._requests: dict[int, _Request] = {}
        self._sending = asyncio.Lock()
        self.lost: SupervisorLost | None = None
        self.on_relayed: Callable[[int, int, bytes], None] = lambda *_: None
        asyncio.get_running_loop().add_reader(self._descriptor, self._receive)

    async def ask(
        self,
        op: str,
        *,
        upload: Iterable[bytes] = (),
        on_content: Callable[[bytes], None] | None = None,
        **arguments: Any,
    ) -> Any:
        number = next(self._numbers)
        request = self._requests[number] = _Request(asyncio.get_running_loop().create_future(), on_content)
        try:
            message = frame(MESSAGE, number, json.dumps({"op": op, **arguments}).encode())
            await self.send(itertools.chain([message], upload))
            reply = await request.reply
        finally:
            del self._requests[number]
        if isinstance(reply, Exception):
            raise reply
        if isinstance(reply, dict) and "error" in reply:
            raise SupervisorError(str(reply["error"]), reply.get("errno"))
        return reply

    def tell(self, op: str, **arguments: Any) -> None:
        """A request whose reply, or failure, nobody waits for."""
        self._start_sending([frame(MESSAGE, 0, json.dumps({"op": op, **arguments}).encode())])

    async def send(self, pieces: Iterable[bytes]) -> None:
        # Shielded, since half a frame would put the two ends out of step for good.
        await asyncio.shield(self._start_sending(pieces))

    def _start_sending(self, pieces: Iterable[bytes]) -> asyncio.Task[None]:
        sending = asyncio.create_task(self._send(pieces))
        sending.add_done_callback(lambda done: done.cancelled() or done.exception())
        return sending

    async def _send(self, pieces: Iterable[bytes]) -> None:
        async with self._sending:
            batch = bytearray()
            try:
                for piece in pieces:
                    batch += piece
                    if len(batch) >= CHUNK:
                        await self._flush(batch)
                        await asyncio.sleep(0)
            except Exception:  # A file could not be read, so the other end would wait for its bytes for ever.
                self.close()
                raise
            await self._flush(batch)

    async def _flush(self, batch: bytearray) -> None:
        while batch and not self.lost:
            try:
                del batch[: self._socket.send(bytes(batch[:CHUNK]))]
            except WOULD_BLOCK:
                await asyncio.sleep(0.001)
            except OSError:
                self.close()
        if self.lost:
            raise self.lost

    def _receive(self) -> None:
        try:
            if not (data := self._socket.recv(CHUNK)):
                return self.close()
            self._from_engine += data
            for (stream,), payload in _frames(self._from_engine, ENGINE_HEADER):
                if stream == STDOUT:
                    self._from_supervisor += payload
                else:
                    self._complaints = (self._complaints + payload)[-2000:]
            for (kind, number), payload in _frames(self._from_supervisor, HEADER):
                self._dispatch(kind, number, payload)
        except WOULD_BLOCK:
            pass
        except (OSError, ValueError, RecursionError):
            self.close()
        return None

    def _dispatch(self, kind: int, number: int, payload: bytes) -> None:
        if kind not in (MESSAGE, CONTENT):
            self.on_relayed(kind, number, payload)
        elif (request := self._requests.get(number)) and not request.reply.done():
            if kind == MESSAGE:
                request.reply.set_result(json.loads(payload))
            elif request.on_content:
                try:
                    request.on_content(payload)
                except OSError as error:  # The host's own disk: the container is not at fault.
                    request.reply.set_result(error)

    def close(self) -> None:
        if self.lost:
            return
        self.lost = SupervisorLost(
            f"the container stopped. {self._complaints.decode(errors='replace')}".strip()
        )
        asyncio.get_running_loop().remove_reader(self._descriptor)
        getattr(self._stream, "_response", self._stream).close()  # The response closes its own stream.
        self._socket.close()
        for request in self._requests.values():
            if not request.reply.done():
                request.reply.set_result(self.lost)


def _frames(buffer: bytearray, header: struct.Struct) -> Iterable[tuple[list[int], bytes]]:
    """Takes the complete frames off the front of `buffer`. A header's last field is the size."""
    while len(buffer) >= header.size:
        *fields, size = header.unpack_from(buffer)
        if size > MAX_FRAME_BYTES:
            raise ValueError("oversized frame")
        if len(buffer) < header.size + size:
            return
        payload = bytes(buffer[header.size : header.size + size])
        del buffer[: header.size + size]
        yield fields, payload
