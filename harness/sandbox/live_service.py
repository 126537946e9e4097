"""Lets tests reach what listens in another container, whose processes never see the tests' files."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from harness.sandbox.container import Container
from harness.sandbox.docker.engine import EngineRefused
from harness.sandbox.link import SupervisorError, SupervisorLost
from harness.tasks.task import Verifier

MAX_SOCKETS, MAX_LOGS = 32, 500
FOLLOW_EVERY_S = 0.05
ANSWER_S = 30


@dataclass
class Service:
    """Whatever it does to itself, the tests just find it gone: that is never an error."""

    container: Container
    listeners: list[str]  # ports, and the names of Unix sockets
    processes: list[Any]  # as the supervisor describes them
    logs: list[str]  # files outside /var/log that the tests should see grow
    is_paused: bool = False
    _log_sizes: dict[str, int] | None = None

    def matters_to(self, verifier: Verifier) -> bool:
        """Whether the saved files alone might get another verdict."""
        seen = self.listeners or (self.processes and verifier.lists_processes)
        return verifier.sees_services and bool(seen)

    @property
    def _is_reachable(self) -> bool:
        return bool(self.listeners) and not self.container.link.lost

    async def join(self, start: Callable[[str], Awaitable[Container]], network: str) -> Container:
        """Starts a client in the service's network, which gets the way out that the client is to have."""
        server = self.container
        if not self._is_reachable:
            return await start(network)
        try:
            if self.is_paused:
                await server.unpause()
                self.is_paused = False
            await server.set_network(network)
            return await start(f"container:{server.id}")
        except EngineRefused:
            if await server.is_alive():
                raise
            return await start(network)

    @asynccontextmanager
    async def serving(self, client: Container, reserved: list[str]) -> AsyncIterator[None]:
        if self.processes:
            await client.ask("pose", processes=self.processes)
        if not self._is_reachable:
            yield
            return
        link = self.container.link
        with suppress(SupervisorLost, SupervisorError, TimeoutError):
            async with asyncio.timeout(ANSWER_S):
                if self._log_sizes is None:
                    self._log_sizes = await link.ask("log_sizes", paths=self.logs[:MAX_LOGS])
                for path in [name for name in self.listeners if name.startswith("/")][:MAX_SOCKETS]:
                    await self._share_socket(client, path, reserved)
        with suppress(SupervisorLost, SupervisorError, TimeoutError):
            await asyncio.wait_for(link.ask("thaw"), ANSWER_S)
        following = asyncio.create_task(self._follow_logs(client, dict(self._log_sizes or {}), reserved))
        try:
            yield
        finally:
            following.cancel()

    async def _share_socket(self, client: Container, path: str, reserved: list[str]) -> None:
        name = uuid.uuid4().hex
        with suppress(SupervisorError):  # Its file has been deleted, or another is in its place.
            access = await self.container.link.ask("export_socket", path=path, name=name)
            await client.link.ask("import_socket", path=path, name=name, access=access, reserved=reserved)

    async def _follow_logs(self, client: Container, sizes: dict[str, int], reserved: list[str]) -> None:
        """Tests make a request, and then look for it in the server's log."""
        with suppress(SupervisorLost, SupervisorError):
            while sizes:
                await asyncio.sleep(FOLLOW_EVERY_S)
                if additions := await self.container.link.ask("read_additions", sizes=sizes):
                    sizes |= {path: sizes[path] + len(text) for path, text in additions}
                    await client.link.ask("append", additions=additions, reserved=reserved)
