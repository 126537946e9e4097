"""One sealed container, and what the harness can do in it."""

import asyncio
import itertools
import math
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple

from harness import clock
from harness.errors import InfrastructureError
from harness.sandbox import blame, relay
from harness.sandbox.docker.engine import Engine, EngineRefused
from harness.sandbox.docker.images import Image
from harness.sandbox.guest.frames import MAX_STRETCH
from harness.sandbox.link import Link, SupervisorError, SupervisorLost
from harness.sandbox.proxy import DIRECT_PORTS, Proxy, proxy_env
from harness.sandbox.toolkit import MOUNT, SUPERVISOR, ensure_toolkit
from harness.snapshots.tree import BATCH, FileInfo, Tree, batches, read
from harness.tasks.network import Network
from harness.tasks.task import CAPABILITIES, Resources, Wiring

ROOT = "0:0"
HOSTNAME = "sandbox"  # The same in all of a run's containers, since services record it in their files.
DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
GRACE_S = 15  # for a supervisor that is starved of CPU to report a timeout
# Tools size themselves by the host's cores, and then run out of memory. `nproc` obeys the first of these.
CORE_COUNTS = [
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS", "MAX_JOBS"),
    *(
        "PYTHON_CPU_COUNT",
        "PYTEST_XDIST_AUTO_NUM_WORKERS",
        "LOKY_MAX_CPU_COUNT",
        "CMAKE_BUILD_PARALLEL_LEVEL",
    ),
    *("CARGO_BUILD_JOBS", "RAYON_NUM_THREADS", "RUST_TEST_THREADS", "GOMAXPROCS", "VITEST_MAX_WORKERS"),
]
# An entrypoint outlasts the agent's time limit. A verifier's clock stops while the host starves it, frozen
# processes run while it does, and at its end all that it started is killed and the rest is frozen.
Role = Literal["command", "entrypoint", "verifier"]


@dataclass(frozen=True)
class Blueprint:
    image: Image
    workdir: str
    user: str = ""  # "" is the image's own
    env: Mapping[str, str] = field(default_factory=dict)
    resources: Resources = field(default_factory=Resources)
    gpu_ids: Sequence[str] = ()  # its run's own. Outside a run it has none, and gets the engine's first.
    network: Network | Literal["host"] = "none"
    may_go_public: bool = False  # with `set_network`, from another
    allow_setuid: bool = False
    volumes: Mapping[str, str] = field(default_factory=dict)  # name -> "/path:ro" or "/path:rw"
    labels: Mapping[str, str] = field(default_factory=dict)
    wiring: Wiring = field(default_factory=Wiring)
    networks: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of its run, and its names on each
    neighbours: Sequence[str] = ()  # the names of all on those networks
    shared_volumes: Sequence[str] = ()  # of its run, each NAME:/path:OPTIONS

    @property
    def hostname(self) -> str:
        return self.wiring.hostname or HOSTNAME

    @property
    def declared_env(self) -> dict[str, str]:
        """The image's variables, with the task's laid over them."""
        return {**self.image.env, **self.env}

    @property
    def is_ever_public(self) -> bool:
        return self.network == "public" or self.may_go_public

    @property
    def binds(self) -> list[str]:
        return [*(f"{name}:{target},nocopy" for name, target in self.volumes.items()), *self.shared_volumes]


@dataclass(frozen=True)
class Result:
    exit_code: int | None  # 128 + N after signal N; None if the container died first
    output: str  # stdout and stderr together, head and tail
    truncated: bool = False
    timed_out: bool = False
    started: bool = True  # False if the program, its interpreter or its folder is missing
    starved: bool = False  # It timed out only because the host was too busy to run it.
    ended_ns: int = 0  # by the container's clock


class Activity(NamedTuple):
    ports: list[int]  # on which it listens for TCP
    is_busy: bool


class Stamp(NamedTuple):
    """Tells whether a file has been replaced, changed or read."""

    inode: int
    changed_ns: int
    read_ns: int


class Container:
    """Each method raises `BrokenFromInside`, or another InfrastructureError where the machinery failed."""

    id: str
    link: Link
    workdir: str  # with links resolved
    user: dict[str, Any]  # uid, gid, groups, home

    def __init__(self, engine: Engine, blueprint: Blueprint) -> None:
        self.engine, self.blueprint = engine, blueprint
        self.since_ns: int | None = None  # when it first started, by its own clock
        self._started_at, self._stopped_by_us = 0.0, False
        self._network, self._is_paused = blueprint.network, False
        self._is_public = blueprint.is_ever_public and not blueprint.networks
        self._routes: dict[int, relay.Route] = {}
        self._proxy: Proxy | None = None
        self._relay: relay.Relay | None = None
        self._loss: asyncio.Task[InfrastructureError] | None = None

    @property
    def owner(self) -> tuple[int, int]:
        return self.user["uid"], self.user["gid"]

    async def create(self) -> None:
        config = _config(self.blueprint, await ensure_toolkit(self.engine), self.engine.owner.labels)
        create = self.engine.api.create_container_from_config
        self.id = (await self.engine.call(create, config, platform=self.engine.platform))["Id"]
        for name, aliases in list(self.blueprint.networks.items())[1:]:  # It is created with the first.
            await self.engine.call(
                self.engine.api.connect_container_to_network, self.id, name, aliases=aliases
            )

    async def start(self) -> None:
        """Also starts a stopped container again, with its files and none of its processes."""
        api, blueprint = self.engine.api, self.blueprint
        streams: dict[str, Any] = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1, "detachKeys": ""}
        self.link = Link(await self.engine.call(api.attach_socket, self.id, streams))
        self._started_at, self._stopped_by_us, self._loss = time.monotonic(), False, None
        await self.engine.call(api.start, self.id)
        await self.set_network(blueprint.network)  # Before anything but the supervisor has run.
        facts = await self.ask(
            "setup",
            workdir=blueprint.workdir,
            user=ROOT if self.since_ns else blueprint.user or blueprint.image.user,
            disk_bytes=blueprint.resources.disk_mb << 20,
            since_ns=self.since_ns,
        )
        if self.since_ns is None:
            self.user, self.workdir, self.since_ns = facts["user"], facts["workdir"], facts["since_ns"]
            await self.make_folder(self.workdir)

    async def ask(self, op: str, **arguments: Any) -> Any:
        """A request to the supervisor. Other packages use the typed methods below."""
        try:
            return await self.link.ask(op, **arguments)
        except SupervisorError as error:
            raise blame.for_error(error) from None
        except SupervisorLost as lost:
            raise await self._blame_for(lost) from None

    async def _blame_for(self, lost: SupervisorLost) -> InfrastructureError:
        if self._stopped_by_us:  # It had stopped answering.
            return blame.BrokenFromInside(str(lost))
        self._loss = self._loss or asyncio.create_task(
            blame.for_loss(self.engine, self.id, self._started_at, lost)
        )
        return await asyncio.shield(self._loss)

    async def is_alive(self) -> bool:
        """False if it was brought down from inside. Raises if the engine lost it."""
        if self.link.lost and not isinstance(
            fault := await self._blame_for(self.link.lost), blame.BrokenFromInside
        ):
            raise fault
        return not self.link.lost

    async def run(
        self,
        command: str | Sequence[str],
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        user: str | None = None,
        stdin: str = "",
        timeout_s: float | None = None,
        max_output_bytes: int = 64 * 1024,
        role: Role = "command",
    ) -> Result:
        """A string runs in bash. At the timeout, everything that the command started is killed."""
        account = await self._account(user)
        running = self.ask(
            "run",
            argv=["bash", "-c", command] if isinstance(command, str) else list(command),
            cwd=cwd or self.workdir,
            env=self._env(account) | dict(env or {}),
            user=account,
            stdin=stdin,
            timeout_s=timeout_s,
            max_output_bytes=max_output_bytes,
            role=role,
            cpus=self._cpus,
        )
        patience_s = timeout_s and timeout_s * (MAX_STRETCH if role == "verifier" else 1) + GRACE_S
        try:
            return Result(**await clock.wait_for(running, patience_s))
        except TimeoutError:
            await self.stop()
            return Result(None, "", timed_out=True)

    @property
    def _cpus(self) -> float:
        return min(self.blueprint.resources.cpus or math.inf, self.engine.cpus)

    def _env(self, account: Any) -> dict[str, str]:
        blueprint = self.blueprint
        defaults = {"PATH": DEFAULT_PATH, "HOME": account["home"], "HOSTNAME": blueprint.hostname}
        proxy = (
            proxy_env([blueprint.hostname, *blueprint.neighbours]) if isinstance(self._network, list) else {}
        )
        if (cores := math.ceil(self._cpus)) < self.engine.cpus:
            defaults |= dict.fromkeys(CORE_COUNTS, str(cores))
        return defaults | blueprint.declared_env | proxy

    async def env_for(self, user: str | None) -> dict[str, str]:
        """The variables that each of that user's commands gets."""
        return self._env(await self._account(user))

    async def owner_for(self, user: str | None) -> tuple[int, int]:
        account = await self._account(user)
        return account["uid"], account["gid"]

    async def _account(self, user: str | None) -> Any:
        """None is the container's user, and "" the image's."""
        if user is None:
            return self.user
        return await self.ask("resolve_user", user=user or self.blueprint.image.user)

    async def make_folder(self, path: str, mode: int = 0o755, owner: tuple[int, int] | None = None) -> None:
        await self.ask("make_folder", path=path, mode=mode, owner=owner or self.owner)

    async def put(
        self,
        root: str,
        tree: Tree,
        *,
        owner: tuple[int, int] | None = None,
        keep: str = "",
        skip: Sequence[str] = (),
    ) -> list[str]:
        """Writes `tree` under `root`. Returns the installed programs that it replaced or deleted."""
        replaced: list[str] = []
        for batch in batches(_in_order_of_writing(tree)):
            rows = [[path, *entry[:7], entry.extras] for path, entry in batch]
            upload = itertools.chain.from_iterable(read(entry) for _, entry in batch if entry.kind == "file")
            replaced += await self.ask(
                "put", root=root, entries=rows, owner=owner, keep=keep, skip=skip, upload=upload
            )
        return replaced

    async def read_text(self, path: str, max_bytes: int) -> str | None:
        """None if there is no such file. Raises ValueError for a link, a folder or an oversized file."""
        found = await self.ask("read_text", path=path, max_bytes=max_bytes)
        if "problem" in found:
            raise ValueError(f"it {found['problem']}")
        return str(found["text"]) if "text" in found else None

    async def locate(self, path: str) -> tuple[str, bool]:
        """Where `path` leads, and whether that is a folder."""
        real, is_folder = await self.ask("locate", path=path)
        return str(real), bool(is_folder)

    async def cut_links(self, links: list[str], private: list[str]) -> None:
        """Removes those of `links` that lead to the `private` folders."""
        await self.ask("cut_links", links=links, private=private)

    async def stamps(self, paths: list[str]) -> list[Stamp | None]:
        return [row and Stamp(*row) for row in await self.ask("stamps", paths=paths)]

    async def listens(self) -> bool:
        """Whether any of its processes has a port or a Unix socket open for clients."""
        return bool(await self.ask("listens"))

    async def activity(self) -> Activity:
        return Activity(*await self.ask("activity"))

    async def command_lines(self) -> list[list[str]]:
        return list(await self.ask("command_lines"))

    def renew_lease(self, seconds: float) -> None:
        """Its processes freeze whenever the next call is late, until they are frozen or killed."""
        self.link.tell("renew_lease", seconds=seconds)

    async def limits_hit(self) -> list[str]:
        """Which of memory, host_memory, processes and disk it has run out of since the last call."""
        return list(await self.ask("limits_hit"))

    async def freeze(self) -> bool:
        """Stops every process but the supervisor. Says whether there was any."""
        return bool(await self.ask("freeze"))

    async def thaw(self) -> None:
        await self.ask("thaw")

    async def open_relay(self, host_port: int) -> None:
        """From now on `relay.PORT` on the container's loopback leads to `host_port` on the host's."""
        await self._route(relay.PORT, partial(asyncio.open_connection, "127.0.0.1", host_port))

    async def _route(self, port: int, route: relay.Route) -> None:
        self._relay = self._relay or relay.Relay(self.link, self._routes)
        if port not in self._routes:
            self._routes[port] = route
            await self.ask("relay", port=port)

    def take_refused_hosts(self) -> list[str]:
        """Those that it asked for against its allow-list, since the last call."""
        return self._proxy.take_refused() if self._proxy else []

    async def set_network(self, network: Network | Literal["host"]) -> None:
        self._network = network
        if isinstance(network, list):
            self._proxy = self._proxy or Proxy(self._routes)
            await self._route(relay.PROXY_PORT, self._proxy.connect)
            await self.ask("serve_names", proxy_port=relay.PROXY_PORT, ports=DIRECT_PORTS)
        if self._proxy and network != "host":  # Processes that began under a list go on using it.
            self._proxy.allow(network)
        if (network == "public") != self._is_public:
            api = self.engine.api
            change = (
                api.disconnect_container_from_network if self._is_public else api.connect_container_to_network
            )
            await self.engine.call(change, self.id, "bridge")
            self._is_public = not self._is_public

    async def hand_over(self, user: str, network: Network) -> None:
        """Its commands have this user and network from now on. What is running goes on."""
        self.user = await self._account(user)
        self.blueprint = replace(self.blueprint, user=user, network=network)
        await self.set_network(network)

    async def kill_all(self) -> None:
        """Every process but the supervisor."""
        await self.ask("kill_all")

    async def kill_commands(self) -> None:
        """Kills the running commands, and freezes the services that they and earlier ones have left."""
        await self.ask("kill_commands")

    async def pause(self) -> None:
        await self.engine.call(self.engine.api.pause, self.id)
        self._is_paused = True

    async def unpause(self) -> None:
        await self.engine.call(self.engine.api.unpause, self.id)
        self._is_paused = False

    async def stop(self) -> None:
        """Through the engine, so it works whatever has happened inside. The files stay."""
        await self.is_alive()  # Afterwards nobody could tell whether the engine had lost it first.
        self._stopped_by_us = True
        self._disconnect()
        with suppress(EngineRefused):  # It had stopped already.
            await self.engine.call(self.engine.api.kill, self.id)
        await self.engine.call(self.engine.api.wait, self.id)

    async def commit(self, tag: str | None, labels: Mapping[str, str]) -> str:
        repository, _, version = (tag or "").partition(":")
        # A commit inherits the container's labels unless it overrides them.
        config = {
            "Labels": dict.fromkeys([*self.blueprint.labels, *self.engine.owner.labels], "") | dict(labels)
        }
        made = await self.engine.call(self.engine.api.commit, self.id, repository, version, conf=config)
        return str(made["Id"])

    async def remove(self) -> None:
        if hasattr(self, "link"):
            # Ending by itself, it spares the engine a process to kill it.
            with suppress(SupervisorLost, TimeoutError):
                await asyncio.wait_for(self.link.ask("leave"), 0 if self._is_paused else 1)
            self._disconnect()
        with suppress(InfrastructureError):  # It bears the owner's label, so it is cleared up later.
            await self.engine.call(self.engine.api.remove_container, self.id, v=True, force=True)

    def _disconnect(self) -> None:
        if self._relay:
            self._relay.close()
            self._relay = None
            self._routes.clear()
        self.link.close()


@asynccontextmanager
async def started(engine: Engine, blueprint: Blueprint) -> AsyncIterator[Container]:
    container = Container(engine, blueprint)
    await container.create()
    try:
        await container.start()
        yield container
    finally:
        await container.remove()


def _in_order_of_writing(tree: Tree) -> Iterator[tuple[str, FileInfo]]:
    """Parents first. The folders come again at the end, since later batches have changed their times."""
    folders = []
    for path in sorted(tree):
        yield path, (entry := tree[path])
        if entry.kind == "dir" and len(tree) > BATCH:
            folders.append((path, entry._replace(content=None)))
    yield from folders


def _config(blueprint: Blueprint, toolkit: str, owner_labels: dict[str, str]) -> dict[str, Any]:
    resources, wiring = blueprint.resources, blueprint.wiring
    alone = "bridge" if blueprint.is_ever_public else "host" if blueprint.network == "host" else "none"
    network = next(iter(blueprint.networks), alone)
    endpoints = {network: {"Aliases": blueprint.networks[network]}} if blueprint.networks else {}
    # Otherwise some engines would pass a sealed container's look-ups on to the outside.
    name_servers = wiring.dns if blueprint.is_ever_public else ["127.0.0.1"] * bool(blueprint.networks)
    which = (
        {"DeviceIDs": blueprint.gpu_ids[: resources.gpus]} if blueprint.gpu_ids else {"Count": resources.gpus}
    )
    gpus = [{**which, "Capabilities": [["gpu"]]}] if resources.gpus else None
    memory_bytes = (resources.memory_mb or 0) << 20
    return {
        "Image": blueprint.image.id,
        "Entrypoint": SUPERVISOR,
        "Cmd": [],
        "User": ROOT,
        "WorkingDir": "/",
        "Env": ["LD_PRELOAD=", "LD_AUDIT="],  # Commands get the image's own values back.
        "Labels": {**blueprint.labels, **owner_labels},
        "Healthcheck": {"Test": ["NONE"]},
        "AttachStdin": True,
        "OpenStdin": True,
        "StdinOnce": True,
        "Hostname": blueprint.hostname,
        # Skips the engine's network set-up, a third of a start.
        "NetworkDisabled": network == "none" and not wiring.extra_hosts,
        "NetworkingConfig": {"EndpointsConfig": endpoints},
        "HostConfig": {
            "NetworkMode": network,
            "Binds": [f"{toolkit}:{MOUNT}:ro,nocopy", *blueprint.binds],
            "Dns": name_servers,
            "ExtraHosts": wiring.extra_hosts,
            "Tmpfs": wiring.tmpfs,
            "ShmSize": wiring.shm_bytes,
            "Ulimits": [
                {"Name": name, "Soft": soft, "Hard": hard} for name, (soft, hard) in wiring.ulimits.items()
            ],
            "CapDrop": ["ALL"],
            "CapAdd": CAPABILITIES.split(),
            "SecurityOpt": [] if blueprint.allow_setuid else ["no-new-privileges"],
            "NanoCpus": int((resources.cpus or 0) * 1e9),
            "Memory": memory_bytes,
            "MemorySwap": memory_bytes,
            "PidsLimit": resources.pids,
            "DeviceRequests": gpus,
            "Init": False,
            "LogConfig": {"Type": "none"},
        },
    }
