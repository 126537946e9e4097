"""Joins connections that a supervisor accepted to the gateway's port on the host, and to nothing else."""

import asyncio
from contextlib import suppress

from harness.sandbox.guest.frames import CHUNK, CLOSE, DATA, OPEN, frame
from harness.sandbox.link import Link, SupervisorLost

PORT = 41_917  # inside the container
MAX_CONNECTIONS = 256
MAX_UNSENT_BYTES = 128 << 20  # for the whole container: one that sends more is cut off, not buffered


class Relay:
    def __init__(self, link: Link, host_port: int) -> None:
        self._link, self._host_port = link, host_port
        self._queues: dict[int, asyncio.Queue[bytes]] = {}
        self._carriers: dict[int, asyncio.Task[None]] = {}
        self._unsent = 0
        link.on_relayed = self._receive

    def _receive(self, kind: int, number: int, payload: bytes) -> None:
        if kind == OPEN and number not in self._queues and len(self._queues) < 2 * MAX_CONNECTIONS:
            self._queues[number] = asyncio.Queue()
            self._carriers[number] = asyncio.create_task(self._carry(number))
        elif queue := self._queues.get(number):
            if self._unsent > MAX_UNSENT_BYTES:
                self._carriers[number].cancel()
            else:
                self._unsent += len(payload)
                queue.put_nowait(payload)  # CLOSE has none, and the empty payload ends the upload.

    async def _carry(self, number: int) -> None:
        queue = self._queues[number]
        try:
            with suppress(OSError, SupervisorLost):
                reader, writer = await asyncio.open_connection("127.0.0.1", self._host_port)
                uploading = asyncio.create_task(self._upload(queue, writer))
                try:
                    while data := await reader.read(CHUNK):
                        await self._link.send([frame(DATA, number, data)])
                finally:
                    uploading.cancel()
                    writer.close()
        finally:
            del self._queues[number], self._carriers[number]
            self._unsent -= sum(len(queue.get_nowait()) for _ in range(queue.qsize()))
            with suppress(SupervisorLost):
                await self._link.send([frame(CLOSE, number)])

    async def _upload(self, queue: asyncio.Queue[bytes], writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while data := await queue.get():
                self._unsent -= len(data)
                writer.write(data)
                await writer.drain()
        writer.close()

    def close(self) -> None:
        for carrier in self._carriers.values():
            carrier.cancel()
