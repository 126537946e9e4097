"""A task's image, built or pulled once per content."""

import asyncio
import shlex
from dataclasses import dataclass
from typing import Any

from harness.locations import BUNDLED
from harness.sandbox.docker.base_image import BASE_IMAGE, ensure_base_image
from harness.sandbox.docker.builds import build_if_missing, recipe_for, whole_context
from harness.sandbox.docker.engine import Engine
from harness.sandbox.docker.registry import own_build_network, pull
from harness.schema import digest
from harness.snapshots.tree import fingerprint
from harness.tasks.build import BuildSettings, Dockerfile
from harness.tasks.task import HealthCheck


@dataclass(frozen=True)
class Image:
    id: str
    env: dict[str, str]
    user: str
    workdir: str
    entrypoint: list[str]
    has_volumes: bool  # A commit leaves out what is in them.
    health: HealthCheck | None = None


async def ensure_image(engine: Engine, source: str | Dockerfile | None, settings: BuildSettings) -> Image:
    async def ensure() -> Image:
        if isinstance(source, Dockerfile):
            name = await _build(engine, source, settings)
        elif (name := settings.image_for(source) if source else BASE_IMAGE) == BASE_IMAGE:
            await ensure_base_image(engine, settings)
        else:
            await pull(engine, name)
        return await inspect(engine, name)

    return await engine.once(("image", repr(source)), ensure)


async def inspect(engine: Engine, name: str) -> Image:
    found = await engine.call(engine.api.inspect_image, name)
    config = found["Config"] or {}
    return Image(
        id=found["Id"],
        env=dict(setting.partition("=")[::2] for setting in config.get("Env") or []),
        user=config.get("User") or "",
        workdir=config.get("WorkingDir") or "/",
        entrypoint=config.get("Entrypoint") or [],
        has_volumes=bool(config.get("Volumes")),
        health=_health(config.get("Healthcheck") or {}),
    )


def _health(declared: dict[str, Any]) -> HealthCheck | None:
    kind, *words = declared.get("Test") or ["NONE"]
    if kind == "NONE":
        return None
    start_s, interval_s, timeout_s = (
        declared.get(key, 0) / 1e9 for key in ("StartPeriod", "Interval", "Timeout")
    )
    return HealthCheck(
        command=words[0] if kind == "CMD-SHELL" else shlex.join(words),
        timeout_s=timeout_s or 30,
        patience_s=start_s + (declared.get("Retries") or 3) * (interval_s or 30),
    )


async def _build(engine: Engine, source: Dockerfile, settings: BuildSettings) -> str:
    recipe = recipe_for(engine, source.text(), settings)
    context = await asyncio.to_thread(lambda: whole_context(recipe, source.read_context()))
    on_base = any(name.removesuffix(":latest") == BASE_IMAGE for name in recipe.images)
    base = (await ensure_image(engine, None, settings)).id if on_base else None
    tag = f"harness-task:{digest(fingerprint(context), base)}"
    network = settings.network or (own_build_network(engine) if source.path.is_relative_to(BUNDLED) else None)
    await engine.once(
        tag,
        lambda: build_if_missing(
            engine, tag, recipe, context, name=source.path, network=network, timeout_s=source.timeout_s
        ),
    )
    return tag
