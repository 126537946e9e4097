"""A task made ready to start containers from: its image, its starting files and its private files."""

import asyncio
import logging
import math
import posixpath
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from harness.environment.snapshot import mounted
from harness.errors import InfrastructureError
from harness.files import sync
from harness.locations import cache, exclusively
from harness.sandbox.container import Blueprint, Container, Result, started
from harness.sandbox.docker import certificates
from harness.sandbox.docker.base_image import ensure_base_image
from harness.sandbox.docker.engine import Engine
from harness.sandbox.docker.images import Image, ensure_image, inspect
from harness.sandbox.docker.leftovers import CACHE_LABEL, PARENT_LABEL, SWEEP_LABEL
from harness.sandbox.docker.registry import has_image
from harness.sandbox.toolkit import ensure_toolkit
from harness.sandbox.watcher import FolderWatcher, TooLarge
from harness.schema import digest
from harness.snapshots import layer
from harness.snapshots.host_files import MTIME_NS, as_on_disk, read_file, read_folder
from harness.snapshots.tree import FileInfo, Tree, dated, fingerprint, is_large, survives_a_commit, text_file
from harness.tasks.build import BuildSettings
from harness.tasks.host_variables import resolve
from harness.tasks.identity import content_digest
from harness.tasks.repository import checkout
from harness.tasks.task import MAIN, Mount, Preparation, Service, Setup, Task, Verifier, VerifierSystem

PREPARED_FOLDERS = ["/verifier", "/heldout"]

SeedReader = Callable[[], Awaitable[tuple[str, Tree]]]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Environment:
    engine: Engine
    image: Image
    blueprint: Blueprint
    start_key: str  # names the starting workspace
    seed: Tree  # the starting files, unless they are in the blueprint's image
    prepared: dict[str, Path]  # layers of generated private files, by their folder in the container
    open_folders: list[str] = field(default_factory=list)
    own_systems: dict[str, "Environment"] = field(default_factory=dict)  # by their verifier's name
    sidecars: dict[str, "Environment"] = field(default_factory=dict)
    mounted_files: list[tuple[Mount, Tree]] = field(default_factory=list)  # which no other container shares
    own_volumes: list[str] = field(default_factory=list)  # paths under those that keep the image's files
    read_untouched_seed: SeedReader | None = None  # unless `setup` or a mount may have changed those files

    @asynccontextmanager
    async def container(self, **changes: Any) -> AsyncIterator[Container]:
        """A fresh one, with the starting workspace in place."""
        async with started(self.engine, replace(self.blueprint, **changes)) as container:
            if "image" not in changes:
                await container.put(
                    container.workdir, self.seed, owner=container.owner, skip=mounted(container)
                )
                await open_up(container, self.open_folders)
                for mount, tree in self.mounted_files:
                    await _put_mount(container, mount, tree, self.own_volumes)
            yield container

    @property
    def image_ids(self) -> list[str]:
        return [one.image.id for one in (self, *self.own_systems.values(), *self.sidecars.values())]

    async def untouched_seed(self) -> Tree:
        """Starting files that a fresh container is known to hold, so that they need not be read back."""
        return (await self.read_untouched_seed())[1] if self.read_untouched_seed else {}

    async def private_files(self, verifier: Verifier) -> dict[str, Tree]:
        """By their folder in the container."""
        generated = [folder for folder in self.prepared if folder in [*verifier.files, *verifier.reserved]]
        files = {
            at: await self.read_private(path) for at, path in verifier.files.items() if at not in generated
        }
        files |= {
            at: await self.read_private(path) | files[at] for at, path in verifier.files_beneath.items()
        }
        files |= {at: await asyncio.to_thread(layer.load, [self.prepared[at]]) for at in generated}
        return {at: tree | {"": tree[""]._replace(mode=verifier.files_mode)} for at, tree in files.items()}

    async def read_private(self, folder: Path) -> Tree:
        tree = await self.engine.lately(("private", folder), lambda: asyncio.to_thread(read_folder, folder))
        return dated(tree, _newer_than(self.image))


def _newer_than(image: Image) -> int:
    """A date for a task's files: the same in every container, and one at which `make` rebuilds."""
    return max(math.ceil(image.created_s) * 10**9, MTIME_NS)


async def read_mount(engine: Engine, source: Path) -> Tree:
    return await engine.lately(("mount", source), lambda: asyncio.to_thread(_as_it_is, source))


def _as_it_is(source: Path) -> Tree:
    """A single file is the tree's root."""
    if source.is_dir():
        return as_on_disk(source, read_folder(source, verbatim=True))
    return as_on_disk(source, {"": read_file(source, mend_scripts=False)})


async def _put_mount(container: Container, mount: Mount, tree: Tree, own_volumes: list[str]) -> None:
    owner, target = (0, 0) if mount.read_only else container.owner, mount.target
    if target.startswith(tuple(f"{volume}/" for volume in mounted(container))):
        # The others that share the volume must not get these files, so it holds only a link to them.
        target = f"/.mounted{target}"
        await _put_at(
            container, mount.target, FileInfo("link", 0o777, 0, 0, time.time_ns(), 0, target), owner
        )
    if tree[""].kind == "dir":  # A mount hides what the image has there, but not the mounts inside it.
        others = [*mounted(container), *container.blueprint.wiring.tmpfs, *own_volumes]
        inside = [path for path in others if path.startswith(f"{target}/")]
        hidden = tuple(f"{posixpath.relpath(path, target)}/" for path in inside)
        await container.put(target, {"": tree[""]._replace(content=[])}, skip=inside)
        shown = {path: entry for path, entry in tree.items() if not f"{path}/".startswith(hidden)}
        await container.put(target, shown, owner=owner)
    else:
        await _put_at(container, target, tree[""], owner)


async def _put_at(container: Container, path: str, entry: FileInfo, owner: tuple[int, int]) -> None:
    folder, name = posixpath.split(path)
    await container.make_folder(folder, owner=(0, 0))
    await container.put(folder, {name: entry}, owner=owner)


async def open_up(container: Container, folders: list[str], *, emptied: bool = False) -> None:
    """Makes each a real folder that every user can write in, whatever was there."""
    tree: Tree = {}
    for folder in folders:
        path = folder.strip("/")
        tree[path] = FileInfo("dir", 0o777, 0, 0, time.time_ns(), 0, [] if emptied else None)
        while path := posixpath.dirname(path):
            tree.setdefault(path, FileInfo("dir", 0o755, 0, 0, time.time_ns(), 0, None))
    await container.put("/", tree)


async def ensure_environment(
    engine: Engine, task: Task, build: BuildSettings, sweep: str, gpu_ids: Sequence[str] = ()
) -> Environment:
    await ensure_base_image(engine, build)  # The toolkit is made from it, and knows no settings.
    service = task.services.get(MAIN, Service())
    image = (await ensure_image(engine, task.image, build, task.key)).for_service(service)
    blueprint = Blueprint(
        image=image,
        workdir=task.workdir or image.workdir,
        user=task.user or "",
        env=resolve(task.env),
        resources=task.resources,
        gpu_ids=gpu_ids,
        network=task.network,
        allow_setuid=task.isolation == "filesystem",  # `sudo` is part of such a system.
        labels={SWEEP_LABEL: sweep},
        wiring=service.wiring,
    )
    date_ns = _newer_than(image)
    seed_key = ("seed", task.repository, task.workspace, task.verbatim, date_ns)
    read_seed = partial(engine.lately, seed_key, partial(_read_seed, task, date_ns))
    seed_id, is_worth_an_image = await engine.once(seed_key, partial(_describe, read_seed))
    is_baked = bool(task.setup) or (is_worth_an_image and not (image.has_volumes or task.is_played_once))
    seed = {} if is_baked else (await read_seed())[1]
    own_mounts = sorted((one for one in service.mounts if not one.volume), key=lambda one: one.target)
    mounted_files = [(one, await read_mount(engine, one.source)) for one in own_mounts if one.source]
    mounted_ids = [[mount.target, fingerprint(tree)] for mount, tree in mounted_files]
    key = digest(image.id, blueprint.workdir, blueprint.user, seed_id, *mounted_ids)
    sidecars = {
        name: await ensure_environment(engine, _beside(name, sidecar, task), build, sweep)
        for name, sidecar in task.sidecars.items()
    }
    open_folders = task.startup.open_folders if task.startup else []
    own_systems = {
        verifier.name: await ensure_environment(engine, _at(verifier.own_system, task), build, sweep, gpu_ids)
        for step in task.steps
        for verifier in step.verifiers
        if verifier.own_system
    }
    may_differ_from_seed = task.setup or service.mounts or service.wiring.tmpfs or image.has_volumes
    environment = Environment(
        engine,
        image,
        blueprint,
        start_key=digest(key, task.ignore),
        seed=seed,
        prepared={},
        open_folders=open_folders,
        own_systems=own_systems,
        sidecars=sidecars,
        mounted_files=mounted_files,
        own_volumes=[one.target for one in own_mounts if not one.source],
        read_untouched_seed=None if may_differ_from_seed else read_seed,
    )
    if is_baked:
        key = digest(key, task.setup.command, blueprint.env) if task.setup else key
        tag = f"harness-task:{digest(key, date_ns)}"
        baked = await engine.once(
            ("bake", key, image.id), partial(_bake, environment, read_seed, task.setup, build, tag)
        )
        if task.setup and task.setup.online:  # Made again, it may hold other packages, like a rebuilt image.
            key, image = digest(key, baked), replace(image, id=baked)
        environment = replace(
            environment,
            image=image,
            blueprint=replace(blueprint, image=replace(image, id=baked)),
            start_key=digest(key, task.ignore),
        )
    if preparation := task.prepare:
        prepared = await engine.once(
            ("prepare", key, repr(preparation)), lambda: _prepare(environment, preparation)
        )
        environment = replace(environment, prepared=prepared)
    return environment


def _at(own_system: VerifierSystem, task: Task) -> Task:
    named = task.model_dump(include={"suite", "name", "origin", "instruction", "isolation"})
    return Task(**named, **{name: value for name, value in own_system if name != "artifacts"})


def _beside(name: str, sidecar: Service, task: Task) -> Task:
    wiring = sidecar.wiring.model_copy(update={"hostname": sidecar.wiring.hostname or name})
    return Task(
        **task.model_dump(include={"suite", "name", "origin", "instruction"}),
        **{key: value for key, value in sidecar if key in ("image", "env", "resources", "network")},
        isolation="filesystem",
        services={MAIN: sidecar.model_copy(update={"wiring": wiring})},
    )


async def _read_seed(task: Task, date_ns: int) -> tuple[str, Tree]:
    if task.verbatim and task.workspace:  # The workdir itself stays as the image has it.
        files = await asyncio.to_thread(_as_it_is, task.workspace)
        del files[""]
        return await asyncio.to_thread(fingerprint, files), files
    seed: Tree = {}
    if task.repository:
        async with exclusively(task.repository.commit):
            folder = await asyncio.to_thread(checkout, task.repository)
        seed = await asyncio.to_thread(read_folder, folder, mend_scripts=False)
    if task.workspace:
        seed |= await asyncio.to_thread(read_folder, task.workspace)
    if seed:  # After a build that has only just ended, that date lies ahead.
        await asyncio.sleep(min(date_ns / 1e9 - time.time(), 1))
    return await asyncio.to_thread(lambda: (fingerprint(seed), dated(seed, date_ns)))


async def _describe(read_seed: SeedReader) -> tuple[str, bool]:
    seed_id, seed = await read_seed()
    return seed_id, is_large(seed.values()) and await asyncio.to_thread(survives_a_commit, seed)


async def _bake(
    environment: Environment, read_seed: SeedReader, setup: Setup | None, build: BuildSettings, tag: str
) -> str:
    """Returns the id of an image that holds the starting workspace, as `setup` leaves it."""
    engine, image = environment.engine, environment.image
    async with exclusively(tag):
        if not await has_image(engine, tag):
            _, seed = await read_seed()
            if image.has_volumes or not survives_a_commit(seed):
                raise InfrastructureError(
                    "what `setup` leaves cannot be kept in an image that declares a VOLUME, or with a file "
                    "whose name begins with .wh.",
                    retry=False,
                )
            network = (build.network or "public") if setup and setup.online else "none"
            async with replace(environment, seed=seed).container(network=network) as container:
                if setup:
                    await _set_up(container, setup, build)
                await container.commit(tag, {CACHE_LABEL: "workspace", PARENT_LABEL: image.id})
    return (await inspect(engine, tag)).id


async def _set_up(container: Container, setup: Setup, build: BuildSettings) -> None:
    env = {}
    if setup.online:
        log.info("Running `setup`. This happens once: %s", setup.command.strip().partition("\n")[0])
        if build.ca_certificates:
            bundle = certificates.bundle(build.ca_certificates)
            await container.put("/dev/shm", {"authorities.pem": text_file(bundle)})  # No commit holds it.
            env = certificates.trusting("/dev/shm/authorities.pem")
    _require_success("setup", await container.run(setup.command, env=env, timeout_s=setup.timeout_s))
    await container.kill_all()


def _require_success(key: str, result: Result) -> None:
    if result.exit_code != 0:
        ending = "timed out" if result.timed_out else f"failed with exit code {result.exit_code}"
        raise InfrastructureError(f"`{key}` {ending}:\n{result.output[-3000:]}", retry=False)


async def _prepare(environment: Environment, preparation: Preparation) -> dict[str, Path]:
    verifiers = await ensure_toolkit(environment.engine)  # The command may use them.
    key = digest(environment.start_key, verifiers, await asyncio.to_thread(content_digest, preparation))
    layers = {folder: cache("prepared") / f"{key}-{folder.strip('/')}.layer" for folder in PREPARED_FOLDERS}
    async with exclusively(key):
        if all(path.exists() for path in layers.values()):
            return layers
        async with environment.container() as container:
            for folder, source in preparation.files.items():
                tree = await environment.read_private(source)
                await container.put(folder, tree | {"": tree[""]._replace(mode=0o700)}, owner=(0, 0))
            result = await container.run(preparation.command, user="root", timeout_s=preparation.timeout_s)
            _require_success("prepare", result)
            for folder, path in layers.items():
                watcher = FolderWatcher(container, folder, max_files=100_000, max_mb=1024)
                await watcher.begin()
                try:
                    await watcher.snapshot(path)
                except TooLarge as error:
                    raise InfrastructureError(f"`prepare` left {error}", retry=False) from None
                await asyncio.to_thread(sync, path)
    return layers
