"""On each node: one engine and one gateway, playing runs in a scratch copy of the sweep's folder."""

import asyncio
import math
import os
import shutil
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import BadInput
from harness.files import replacing
from harness.loop.run import run
from harness.loop.runtime import open_runtime
from harness.loop.spec import RunSpec
from harness.records.events import Called, Event, ImagePin, Started
from harness.records.layout import RunFolder, SweepFolder
from harness.sweep.checks.agents_start import prepare_agents
from harness.sweep.executors.ray import shipping
from harness.sweep.executors.ray.scratch import open_scratch
from harness.sweep.executors.ray.version import exact_version
from harness.sweep.inputs import relocated
from harness.sweep.plan import Plan

CHUNK_BYTES = 2 << 20
Listing = dict[str, tuple[int, int]]  # a run's files, by path in the sweep: size and time of last change


@dataclass
class News:
    events: list[Event | None]  # None where the journal was started over; empty once the run is over
    files: Listing


@dataclass
class _Run:
    folder: RunFolder
    playing: asyncio.Task[None]
    unsent: list[Event | None] = field(default_factory=list)
    start_key: str = ""
    has_news: asyncio.Event = field(default_factory=asyncio.Event)
    is_copied: asyncio.Event = field(default_factory=asyncio.Event)


class Node:
    """A Ray actor: each public method is a call that the driver makes."""

    def __init__(self) -> None:
        self._cleanup = AsyncExitStack()
        self._runs: dict[str, _Run] = {}
        self._spent_usd, self._allowed_usd = 0.0, math.inf

    async def version(self) -> str:
        return exact_version()

    async def open(self, pins: dict[str, ImagePin]) -> tuple[int, int]:
        """Returns the engine's cores and megabytes."""
        self._sweep = SweepFolder(await self._cleanup.enter_async_context(open_scratch()))
        self._runtime = await self._cleanup.enter_async_context(
            open_runtime(self._on_event, lambda: self._spent_usd < self._allowed_usd)
        )
        self._runtime.pin(pins)
        self._runtime.keep = self._until_copied
        return self._runtime.engine.cpus, self._runtime.engine.memory_mb

    async def set_variable(self, name: str, secret: str | None) -> None:
        """A call of its own, because Ray stores an actor's first arguments, and any that are large."""
        os.environ.pop(name, None)
        if secret is not None:
            os.environ[name] = secret

    async def prepare(self, plan: Plan) -> str | None:
        """Returns what is wrong with the plan, which is not this node's fault."""
        try:
            await prepare_agents(self._runtime, relocated(plan, self._here), plan.cells)
        except BadInput as problem:
            return str(problem)
        return None

    async def check_engine(self) -> None:
        await self._runtime.engine.ping()

    async def allow(self, usd: float) -> None:
        """In all, on this node: the cap less what was spent elsewhere. So it only falls."""
        self._allowed_usd = min(self._allowed_usd, usd)

    async def start(self, spec: RunSpec, queued_s: float, allowed_usd: float) -> Listing:
        await self.allow(allowed_usd)
        folder = self._sweep.run(spec.run_id)
        playing = asyncio.create_task(run(relocated(spec, self._here), folder, self._runtime, queued_s))
        self._runs[spec.run_id] = started = _Run(folder, playing)
        playing.add_done_callback(lambda _: started.has_news.set())
        return self._listing(started)

    async def news(self, run_id: str, allowed_usd: float) -> News:
        """Waits for some. Asking says that all the earlier news is safe with the driver."""
        await self.allow(allowed_usd)
        live = self._runs[run_id]
        if not live.unsent and not live.playing.done():
            live.is_copied.set()
            live.has_news.clear()
            await live.has_news.wait()
        events, live.unsent = live.unsent, []
        if not events and not live.playing.cancelled():
            live.playing.result()
        return News(events, self._listing(live))

    async def cancel(self, run_id: str) -> None:
        self._runs[run_id].playing.cancel()

    async def forget(self, run_id: str) -> None:
        await asyncio.to_thread(shutil.rmtree, self._runs.pop(run_id).folder.path, ignore_errors=True)

    async def read(self, name: str, offset: int) -> bytes:
        with suppress(FileNotFoundError), (self._sweep.path / name).open("rb") as file:
            return await asyncio.to_thread(os.pread, file.fileno(), CHUNK_BYTES, offset)
        return b""  # Its round is being played again, as the next listing will show.

    async def write(self, name: str, content: bytes) -> None:
        with replacing(self._sweep.path / name, durable=False) as file:
            file.write(content)

    async def append(self, name: str, chunk: bytes) -> None:
        with (self._sweep.path / name).open("ab") as file:
            await asyncio.to_thread(file.write, chunk)

    async def unpack(self, name: str) -> None:
        await asyncio.to_thread(shipping.unpack, self._sweep.path / name, self._sweep.path)

    async def adopt(self, name: str, copy: str) -> None:
        """In one step, because other runs may be reading the file."""
        (target := self._sweep.path / name).parent.mkdir(exist_ok=True)
        with suppress(FileExistsError):
            os.link(self._sweep.path / copy, target)
        (self._sweep.path / copy).unlink()

    async def close(self) -> None:
        playing = [live.playing for live in self._runs.values()]
        for task in playing:
            task.cancel()
        await asyncio.gather(*playing, return_exceptions=True)
        await self._cleanup.aclose()

    def _here(self, path: Path) -> Path:
        return self._sweep.path / shipping.slot(path)

    def _on_event(self, run_id: str, event: Event) -> None:
        live = self._runs[run_id]
        if isinstance(event, Called):
            self._spent_usd += event.charged_usd
        if isinstance(event, Started):
            live.start_key = event.start
        if live.folder.journal.stat().st_size == len(event.model_dump_json().encode()) + 1:
            live.unsent.append(None)
        live.unsent.append(event)
        live.is_copied.clear()
        live.has_news.set()

    async def _until_copied(self, run_id: str) -> None:
        await self._runs[run_id].is_copied.wait()

    def _listing(self, live: _Run) -> Listing:
        """The journal travels as events, the inbox the other way, and probes' snapshots not at all."""
        folder, listing = live.folder, {}
        paths = [self._sweep.start_layer(live.start_key)]
        for parent, folders, names in os.walk(folder.path):
            folders[:] = set(folders) - {folder.inbox.name, folder.probes.name}
            paths += (Path(parent, name) for name in names if not name.endswith(".draft"))
        for path in set(paths) - {folder.journal}:
            with suppress(FileNotFoundError):
                status = path.stat()
                listing[str(path.relative_to(self._sweep.path))] = (status.st_size, status.st_mtime_ns)
        return listing
