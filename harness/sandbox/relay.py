"""Joins connections that a supervisor accepted to the gateway or the proxy, and to nothing else."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from harness.sandbox.guest.frames import CHUNK, CLOSE, DATA, DRAINED, OPEN, frame
from harness.sandbox.link import Link, SupervisorLost

PORT, PROXY_PORT = 41_917, 41_918  # inside the container
MAX_CONNECTIONS = 256
MAX_UNSENT_BYTES = 128 << 20  # for the whole container: one that sends more is cut off, not buffered
WINDOW_BYTES = 4 * CHUNK  # that the supervisor may have to hold for one client, within the container's memory

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Route = Callable[[], Awaitable[Streams]]


@dataclass
class _Connection:
    uploads: asyncio.Queue[bytes] = field(default_factory=asyncio.Queue)  # The empty one ends them.
    unread: int = 0  # bytes sent that the client has not taken
    drained: asyncio.Event = field(default_factory=asyncio.Event)


class Relay:
    def __init__(self, link: Link, routes: Mapping[int, Route]) -> None:
        """`routes` go by the port in the container."""
        self._link, self._routes = link, routes
        self._connections: dict[int, _Connection] = {}
        self._carriers: dict[int, asyncio.Task[None]] = {}
        self._unsent = 0
        link.on_relayed = self._receive

    def _receive(self, kind: int, number: int, payload: bytes) -> None:
        if not (connection := self._connections.get(number)):
            route = self._routes.get(int(payload)) if kind == OPEN else None
            if route and len(self._connections) < 2 * MAX_CONNECTIONS:
                self._connections[number] = _Connection()
                self._carriers[number] = asyncio.create_task(self._carry(number, route))
        elif self._unsent > MAX_UNSENT_BYTES:
            self._carriers[number].cancel()
        elif kind == DRAINED:
            connection.unread -= int(payload)
            connection.drained.set()
        else:
            self._unsent += len(payload)
            connection.uploads.put_nowait(payload)

    async def _carry(self, number: int, route: Route) -> None:
        connection = self._connections[number]
        try:
            with suppress(OSError, SupervisorLost):
                reader, writer = await route()
                downloading = asyncio.create_task(self._download(number, reader))
                uploading = asyncio.create_task(self._upload(connection.uploads, writer))
                try:
                    await asyncio.wait([downloading, uploading], return_when=asyncio.FIRST_COMPLETED)
                finally:
                    downloading.cancel()
                    uploading.cancel()
                    writer.close()
        finally:
            del self._connections[number], self._carriers[number]
            uploads = connection.uploads
            self._unsent -= sum(len(uploads.get_nowait()) for _ in range(uploads.qsize()))
            with suppress(SupervisorLost):
                await self._link.send([frame(CLOSE, number)])

    async def _download(self, number: int, reader: asyncio.StreamReader) -> None:
        connection = self._connections[number]
        with suppress(OSError, SupervisorLost):
            while data := await reader.read(CHUNK):
                connection.unread += len(data)
                await self._link.send([frame(DATA, number, data)])
                while connection.unread >= WINDOW_BYTES:
                    connection.drained.clear()
                    await connection.drained.wait()

    async def _upload(self, uploads: asyncio.Queue[bytes], writer: asyncio.StreamWriter) -> None:
        """Until the client has gone. A server that stops reading may still have an answer to give."""
        while data := await uploads.get():
            self._unsent -= len(data)
            if not writer.is_closing():
                with suppress(OSError):
                    writer.write(data)
                    await writer.drain()

    def close(self) -> None:
        for carrier in self._carriers.values():
            carrier.cancel()
