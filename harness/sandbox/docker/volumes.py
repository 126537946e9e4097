"""Volumes that are filled once and then shared read-only: the toolkit and agent installs."""

from collections.abc import Awaitable, Callable

from harness.locations import exclusively
from harness.sandbox.docker.engine import Engine
from harness.sandbox.docker.leftovers import CACHE_LABEL


async def ensure(engine: Engine, name: str, fill: Callable[[str], Awaitable[None]]) -> str:
    # A volume cannot be renamed or relabelled, so a second, empty one says that the first is complete.
    marker = f"{name}-complete"
    async with exclusively(name):
        listed = await engine.call(engine.api.volumes, filters={"name": name})
        present = {volume["Name"] for volume in listed["Volumes"] or []} & {name, marker}
        if len(present) < 2:
            for unfinished in present:
                await engine.call(engine.api.remove_volume, unfinished)
            await engine.call(engine.api.create_volume, name, labels={CACHE_LABEL: ""})
            await fill(name)
            await engine.call(engine.api.create_volume, marker, labels={CACHE_LABEL: ""})
    return name
