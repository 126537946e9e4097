"""One node, as the driver sees it: sends it a run, and copies what the run does into the sweep's folder."""

import asyncio
import os
import tempfile
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from harness.errors import BadInput, InfrastructureError
from harness.files import replacing, sync
from harness.locations import cache
from harness.loop.agent_round import LOOK_EVERY_S
from harness.loop.spec import RunSpec
from harness.once import Once
from harness.records.events import Called, Event, Finished, Graded, ImagePin, Judged, Worked
from harness.records.history import gather
from harness.records.journal import read_journal
from harness.records.layout import RunFolder, SweepFolder
from harness.records.recorder import Recorder
from harness.snapshots import layer
from harness.snapshots.saved import starting_files
from harness.sweep.executors.ray import shipping
from harness.sweep.executors.ray.node import CHUNK_BYTES, Listing, News, Node
from harness.sweep.executors.ray.version import exact_version
from harness.sweep.plan import Plan
from harness.tasks.host_variables import wanted_by

MAX_CALLS = 100_000  # Each run keeps one waiting.
CLOSE_S = 60  # After that the node's janitor does the clearing up.


class Remote:
    """Every method raises RayError if the node is lost."""

    def __init__(self, node_id: str, left_usd: Callable[[], float]) -> None:
        here = NodeAffinitySchedulingStrategy(node_id, soft=False)
        actor: Any = ray.remote(Node)
        self.actor = actor.options(num_cpus=0, max_concurrency=MAX_CALLS, scheduling_strategy=here).remote()
        self.spent_usd, self._left_usd = 0.0, left_usd
        self._once = Once()

    @property
    def allowed_usd(self) -> float:
        return self.spent_usd + self._left_usd()

    async def open(self, pins: dict[str, ImagePin]) -> tuple[int, int]:
        """Returns the engine's cores and megabytes."""
        if (version := await self.actor.version.remote()) != exact_version():
            raise InfrastructureError(
                f"it has harness {version}, not {exact_version()}. Install the same code."
            )
        cpus, memory_mb = await self.actor.open.remote(pins)
        return cpus, memory_mb

    async def prepare(self, plan: Plan) -> None:
        await self._send_all(shipping.inputs_of(plan))
        for name in _secrets(plan):
            await self.actor.set_variable.remote(name, os.environ.get(name))
        if not plan.regraded_from and (problem := await self.actor.prepare.remote(plan)):
            raise BadInput(problem)

    async def play(self, spec: RunSpec, recorder: Recorder, queued_s: float) -> None:
        folder = recorder.folder
        await self._send_work(folder)
        mirror = _Mirror(self, recorder, await self.actor.start.remote(spec, queued_s, self.allowed_usd))
        following = asyncio.create_task(mirror.follow())
        try:
            await asyncio.shield(following)
        except asyncio.CancelledError:  # What the run has spent and saved still belongs in the journal.
            with suppress(RayError):
                await asyncio.gather(self.actor.cancel.remote(spec.run_id), following)
            raise

    async def close(self) -> None:
        await self._once.cancel()
        with suppress(RayError, TimeoutError):
            await asyncio.wait_for(self.actor.close.remote(), CLOSE_S)
        self.kill()

    def kill(self) -> None:
        ray.kill(self.actor)

    async def _send_work(self, folder: RunFolder) -> None:
        """All that an earlier try, here or anywhere, left for this one to go on from."""
        sweep = folder.sweep
        if any(folder.path.iterdir()):
            await self._send_all({str(folder.path.relative_to(sweep.path)): folder.path})
        journal = folder.original_journal if folder.original_journal.exists() else folder.journal
        for started in gather(read_journal(journal)).starts:
            if (path := sweep.start_layer(started.start)).exists():
                await self._once(path, partial(self._send_start, sweep, started.start))

    async def _send_start(self, sweep: SweepFolder, key: str) -> None:
        with tempfile.TemporaryFile(dir=cache("outgoing")) as file:
            await asyncio.to_thread(lambda: layer.save_whole(starting_files(sweep, key), file))
            file.seek(0)
            await self.actor.adopt.remote(
                str(sweep.start_layer(key).relative_to(sweep.path)), await self._send(file)
            )

    async def _send_all(self, files: dict[str, Path]) -> None:
        with tempfile.TemporaryFile(dir=cache("outgoing")) as archive:
            await asyncio.to_thread(shipping.pack, files, archive)
            await self.actor.unpack.remote(await self._send(archive))

    async def _send(self, file: IO[bytes]) -> str:
        name = uuid.uuid4().hex
        while chunk := file.read(CHUNK_BYTES):
            await self.actor.append.remote(name, chunk)
        return name


def _secrets(plan: Plan) -> set[str]:
    """The variables that runs read: providers' keys, and what tasks have been allowed."""
    models = [plan.entries[cell.entry].model for cell in plan.cells if not plan.regraded_from]
    wanted = [variable for cell in plan.cells for variable in wanted_by(plan.task_of(cell))]
    keys = {name for model in models if model for name in model.provider.variables}
    return keys | {variable.name for variable in wanted if variable.allowed}


class _Mirror:
    """Keeps one run's folder in step with the node's copy of it."""

    def __init__(self, remote: Remote, recorder: Recorder, files: Listing) -> None:
        self._remote, self._actor, self._recorder = remote, remote.actor, recorder
        self._folder, self._root = recorder.folder, recorder.folder.sweep.path
        self._files = files
        self._delivered: set[Path] = set()

    async def follow(self) -> None:
        ended = False
        while not ended and (news := await self._next_news()).events:
            await self._copy_calls(news.files)
            for event in news.events:
                await self._record(event, news.files)
            ended = isinstance(news.events[-1], Finished)
        with suppress(RayError):  # The run is safe here, whatever becomes of the node.
            await self._actor.forget.remote(self._folder.path.name)

    async def _next_news(self) -> News:
        await self._deliver_inbox()  # First, because asking lets the run go on to its next prompt.
        asking = asyncio.wrap_future(
            self._actor.news.remote(self._folder.path.name, self._remote.allowed_usd).future()
        )
        try:
            while not (await asyncio.wait([asking], timeout=LOOK_EVERY_S))[0]:
                await self._deliver_inbox()
            news: News = asking.result()
            return news
        finally:
            asking.cancel()

    async def _deliver_inbox(self) -> None:
        for path in sorted(set(self._folder.inbox.glob("[!.]*")) - self._delivered):
            await self._actor.write.remote(str(path.relative_to(self._root)), path.read_bytes())
            self._delivered.add(path)

    async def _record(self, event: Event | None, files: Listing) -> None:
        if event is None:
            self._recorder.start_over()
            return
        if isinstance(event, Called):
            self._remote.spent_usd += event.charged_usd
        else:
            await self._copy_files(files)
        if isinstance(event, Finished) and event.status == "error":
            await self._actor.check_engine.remote()  # Or a node with no engine would fail run after run.
        if isinstance(event, Worked):
            self._folder.round(event.round).mkdir(parents=True, exist_ok=True)
            await self._recorder.commit_round(event)
        elif isinstance(event, Judged | Graded):
            await self._recorder.commit(event)
        else:
            self._recorder.append(event)

    async def _copy_calls(self, files: Listing) -> None:
        if (name := str(self._folder.calls.relative_to(self._root))) in files:
            with self._folder.calls.open("ab") as file:
                await self._fetch(name, files[name][0], file)
            self._files[name] = files[name]

    async def _copy_files(self, files: Listing) -> None:
        for name in self._files.keys() - files.keys():
            if (path := self._root / name).is_relative_to(self._folder.path):  # An interrupted round's.
                path.unlink(missing_ok=True)
        for name, stamp in files.items():
            path = self._root / name
            shared = not path.is_relative_to(self._folder.path)  # A start layer, which never changes.
            if not path.exists() if shared else stamp != self._files.get(name):
                with replacing(path, durable=False) as file:
                    await self._fetch(name, stamp[0], file)
                if shared:
                    await asyncio.to_thread(layer.share_contents, path, self._folder.sweep.objects)
                    await asyncio.to_thread(sync, path, path.parent)
        self._files = files

    async def _fetch(self, name: str, size: int, file: IO[bytes]) -> None:
        while file.tell() < size and (chunk := await self._actor.read.remote(name, file.tell())):
            file.write(chunk)
