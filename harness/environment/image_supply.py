"""Pulls tasks' images as they are needed, and makes room for them by removing those that it pulled before.

A benchmark can have hundreds of images of some gigabytes each. One that is needed again is pulled again, by
its digest.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from harness.errors import InfrastructureError
from harness.sandbox.container import Blueprint, started
from harness.sandbox.docker.base_image import BASE_IMAGE
from harness.sandbox.docker.engine import Engine, EngineRefused
from harness.sandbox.docker.images import ensure_image
from harness.sandbox.docker.leftovers import PARENT_LABEL
from harness.sandbox.docker.registry import has_image
from harness.tasks.build import BuildSettings
from harness.tasks.task import Task

log = logging.getLogger(__name__)


class ImageSupply:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._holders: Counter[str] = Counter()
        self._last_held: dict[str, int] = {}
        self._releases = 0
        self._removed: set[str] = set()
        self._removing = asyncio.Lock()

    @contextmanager
    def holding(self, tasks: Sequence[Task], build: BuildSettings) -> Iterator[None]:
        """Begins to fetch their images, and keeps them from being removed."""
        sources = [source for task in tasks for source in _pulled_for(task, build)]
        names = [build.image_for(source) for source in sources]
        self._holders.update(names)
        try:
            for source in sources:  # A failure is the task's own error, when its turn comes.
                self._fetching(source, build).add_done_callback(
                    lambda one: one.cancelled() or one.exception()
                )
            yield
        finally:
            self._holders.subtract(names)
            self._releases += 1
            self._last_held |= dict.fromkeys(names, self._releases)

    async def wait_for(self, task: Task, build: BuildSettings) -> None:
        for source in _pulled_for(task, build):
            await asyncio.shield(self._fetching(source, build))

    def _fetching(self, source: str, build: BuildSettings) -> asyncio.Task[None]:
        return self._engine.once.begin(
            ("fetch", build.image_for(source)), partial(self._fetch, source, build)
        )

    async def _fetch(self, source: str, build: BuildSettings) -> None:
        engine, name = self._engine, build.image_for(source)
        async with self._removing:
            self._removed.discard(name)
            if await has_image(engine, engine.pins[name].id if name in engine.pins else name):
                return
            await self._make_room(build)
        engine.once.forget(repr(source))  # It may have been here before.
        had = await engine.image_ids()  # The user may have this very image under another name.
        if (await ensure_image(engine, source, build)).id not in had:
            engine.pins[name] = engine.pins[name].model_copy(update={"pulled_by": engine.info["ID"]})

    async def _make_room(self, build: BuildSettings) -> None:
        engine = self._engine
        ours = {name for name, pin in engine.pins.items() if pin.pulled_by == engine.info["ID"]}
        for name in sorted(ours - self._removed, key=lambda name: self._last_held.get(name, 0)):
            if not self._holders[name]:
                if await self._free_gb(build) >= build.keep_free_gb:
                    return
                if not self._holders[name]:  # A run may have begun meanwhile.
                    await self._remove(name)

    async def _remove(self, name: str) -> None:
        engine, image_id = self._engine, self._engine.pins[name].id
        self._removed.add(name)
        engine.once.forget(name, image_id)
        # Never by force: the engine refuses if a container uses it, or if someone has given it another name.
        with suppress(EngineRefused):
            for one in [*await engine.image_ids(f"{PARENT_LABEL}={image_id}"), image_id]:
                await engine.remove_image(one, force=False)
            log.info("Removed %s, which this sweep had pulled, to make room.", name)

    async def _free_gb(self, build: BuildSettings) -> float:
        """Asked of a container, since the engine's disk may be another machine's."""
        blueprint = Blueprint(await ensure_image(self._engine, None, build), workdir="/")
        async with started(self._engine, blueprint) as container:
            result = await container.run("df --output=avail --block-size=1 / | tail -n 1")
        if not result.output.strip().isdigit():
            raise InfrastructureError(f"cannot tell how much of the engine's disk is free: {result.output}")
        return int(result.output) / 2**30


def _pulled_for(task: Task, build: BuildSettings) -> list[str]:
    own_systems = [one.own_system.image for one in task.verifiers if one.own_system]
    images = [task.image, *(one.image for one in task.sidecars.values()), *own_systems]
    return [one for one in images if isinstance(one, str) and build.image_for(one) != BASE_IMAGE]
