"""A task's image, built or pulled once per content."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from harness.errors import InfrastructureError
from harness.records.events import ImagePin
from harness.sandbox.docker.base_image import BASE_IMAGE, base_image_for, ensure_base_image
from harness.sandbox.docker.builds import build_if_missing, recipe_for, whole_context
from harness.sandbox.docker.engine import Engine
from harness.sandbox.docker.registry import has_image, own_build_network, pull
from harness.schema import digest
from harness.snapshots.tree import fingerprint
from harness.tasks.build import BuildSettings, Dockerfile
from harness.tasks.task import HealthCheck, Service

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Image:
    id: str
    env: dict[str, str]
    user: str
    workdir: str
    entrypoint: list[str]
    has_volumes: bool  # A commit leaves out what is in them.
    health: HealthCheck | None = None
    command: list[str] = field(default_factory=list)
    has_ports: bool = False  # It says that it listens on some.
    created_s: float = 0.0
    reference: str | None = None  # by which a registry gives this very image

    def for_service(self, service: Service) -> "Image":
        """With what the service sets in place of the image's own."""
        own = {"entrypoint", "command", "user", "workdir", "health"}
        changes = {name: value for name, value in service if name in own and value is not None}
        if service.entrypoint is not None:  # The image's command was meant for its own entrypoint.
            changes.setdefault("command", [])
        return replace(self, **changes, has_volumes=self.has_volumes or bool(service.wiring.tmpfs))


async def ensure_image(
    engine: Engine, source: str | Dockerfile | None, settings: BuildSettings, purpose: str = "a task"
) -> Image:
    """If it has to be built, the log says that it is for `purpose`."""

    async def ensure() -> Image:
        if isinstance(source, Dockerfile):
            return await _built(engine, source, settings, purpose)
        if (name := settings.image_for(source) if source else BASE_IMAGE) == BASE_IMAGE:
            return await _pinned(engine, name, lambda: ensure_base_image(engine, settings, engine.platform))
        return await _pinned(engine, name, lambda: _pull_again(engine, name))

    return await engine.once(("image", repr(source)), ensure)


async def pin_if_present(engine: Engine, name: str, settings: BuildSettings) -> None:
    """So that a tag which moves before its first use changes nothing."""
    wanted = settings.image_for(name)
    if await has_image(engine, wanted, engine.platform) and wanted not in engine.pins:
        await ensure_image(engine, name, settings)


async def _pinned(engine: Engine, key: str, make: Callable[[], Awaitable[str]]) -> Image:
    """The image that `key` has meant so far in this sweep. `make` gives a name for it, if it is not here."""
    pin = engine.pins.get(key)
    image = await inspect(engine, pin.id if pin and await has_image(engine, pin.id) else await make())
    if pin and pin.id != image.id:
        log.warning(
            "This engine lacks the image %s that the sweep began with, so it was made again.", pin.id[:19]
        )
    engine.pins.setdefault(key, ImagePin(id=image.id, reference=image.reference))
    return image


async def _pull_again(engine: Engine, name: str) -> str:
    pin = engine.pins.get(name)
    await pull(engine, wanted := (pin and pin.reference) or name, engine.platform)
    if pin and not pin.reference and (await inspect(engine, name)).id != pin.id:
        raise InfrastructureError(
            f"{name} is no longer the image that this sweep began with ({pin.id[:19]}). "
            "Load that with `docker load`, or name another on purpose, with build.base_images.",
            retry=False,
        )
    return wanted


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
        command=config.get("Cmd") or [],
        has_ports=bool(config.get("ExposedPorts")),
        created_s=datetime.fromisoformat(found["Created"]).timestamp() if found.get("Created") else 0.0,
        reference=next(iter(found.get("RepoDigests") or []), None),
    )


def _health(declared: dict[str, Any]) -> HealthCheck | None:
    interval_s, timeout_s, start_s = (
        declared.get(key, 0) / 1e9 for key in ("Interval", "Timeout", "StartPeriod")
    )
    test, retries = declared.get("Test") or [], declared.get("Retries", 0)
    return HealthCheck.as_in_docker(test, interval_s, timeout_s, start_s, retries)


async def _built(engine: Engine, source: Dockerfile, settings: BuildSettings, purpose: str) -> Image:
    base_name = base_image_for(engine.platform)
    if engine.platform:
        ours = dict.fromkeys([BASE_IMAGE, f"{BASE_IMAGE}:latest"], base_name)
        settings = settings.model_copy(update={"base_images": ours | settings.base_images})
    recipe = recipe_for(engine, source.text(), settings, arguments=source.arguments, target=source.target)
    context = await asyncio.to_thread(
        lambda: whole_context(recipe, source.files_to_build_from(), source.path.name)
    )
    content = digest(fingerprint(context), source.arguments, source.target)

    async def build() -> str:
        base = engine.platform
        if any(name.removesuffix(":latest") == base_name for name in recipe.images):
            base = (await inspect(engine, await ensure_base_image(engine, settings, engine.platform))).id
        tag = f"harness-task:{digest(content, base)}"
        network = settings.network or (own_build_network(engine) if source.is_bundled else None)
        await build_if_missing(
            engine,
            tag,
            recipe,
            context,
            name=f"an image for {purpose}",
            platform=engine.platform,
            network=network,
            timeout_s=source.timeout_s,
        )
        return tag

    return await engine.once(("built", content), lambda: _pinned(engine, content, build))
