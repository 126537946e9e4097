"""One run's sidecars: containers beside the agent's, which live for as long as the run is being played."""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import Any

from harness import clock
from harness.environment.startup import LOOK_EVERY_S, until_healthy
from harness.environment.task_environment import Environment, read_mount
from harness.errors import InfrastructureError
from harness.sandbox.blame import BrokenFromInside
from harness.sandbox.container import Container, Result, started
from harness.sandbox.docker.engine import Engine
from harness.sandbox.docker.networks import private_network, shared_volume
from harness.schema import digest
from harness.tasks.task import MAIN, Condition, Mount, Task

# Without a health check, a service is ready once it listens, or has had nothing to do for a while.
IDLE_S, IDLE_WITH_PORTS_S, PATIENCE_S = 1, 15, 120
COMPLETION_S = 600  # for a service that others wait to end
MAX_RESTART_PAUSE_S = 5
ONLY_FILE = "file"  # in the volume of a single file that is shared


class Sidecars:
    """A task that has none gets nothing made for it."""

    def __init__(self, environment: Environment, task: Task) -> None:
        self._task, self._services = task, task.services
        self._prefix = f"harness-{uuid.uuid4().hex[:12]}"
        self._environments = {
            name: self._joined(name, one)
            for name, one in (environment.sidecars | {MAIN: environment}).items()
        }
        self._stack = AsyncExitStack()
        self._lives: list[asyncio.Task[None]] = []
        self._reached: dict[tuple[str, Condition], asyncio.Event] = defaultdict(asyncio.Event)
        self._failure: asyncio.Future[Exception] = asyncio.Future()
        self._incidents: list[str] = []
        self._is_open = self.are_up = False
        self.containers: dict[str, Container] = {}

    @property
    def environment(self) -> Environment:
        """For copies of the agent's container. They share its networks and volumes, but not its names."""
        main = self._environments[MAIN]
        return replace(main, blueprint=replace(main.blueprint, networks=dict.fromkeys(self.mains_names, ())))

    @property
    def mains_names(self) -> Mapping[str, Sequence[str]]:
        """By network."""
        return self._environments[MAIN].blueprint.networks

    def _named(self, name: str) -> str:
        return f"{self._prefix}-{digest(name)[:8]}"

    def _joined(self, name: str, environment: Environment) -> Environment:
        if not (service := self._services.get(name)):
            return environment
        networks = service.networks if self._task.sidecars else {}
        shared = [
            self._bind(mount.volume, mount, environment.engine) for mount in service.mounts if mount.volume
        ]
        neighbours = [
            one.networks.get(network, []) for one in self._services.values() for network in networks
        ]
        blueprint = replace(
            environment.blueprint,
            networks={self._named(network): names for network, names in networks.items()},
            neighbours=sorted({alias for names in neighbours for alias in names}),
            shared_volumes=shared,
        )
        return replace(environment, blueprint=blueprint)

    def _bind(self, volume: str, mount: Mount, engine: Engine) -> str:
        place = f"{mount.target}:{'ro' if mount.read_only else 'rw'}"
        if mount.source and mount.source.is_file():  # No container has its folder, so none can replace it.
            return f"{engine.info['DockerRootDir']}/volumes/{self._named(volume)}/_data/{ONLY_FILE}:{place}"
        return f"{self._named(volume)}:{place}" + ",nocopy" * bool(mount.source)

    async def open(self) -> None:
        """Makes the networks and volumes, unless they are there."""
        if self._is_open:
            return
        self._is_open, engine, labels = True, self.environment.engine, self.environment.blueprint.labels
        for network in {name for one in self._environments.values() for name in one.blueprint.networks}:
            await self._stack.enter_async_context(private_network(engine, network, labels))
        mounts = {mount.volume: (name, mount) for name, one in self._services.items() for mount in one.mounts}
        for volume, (name, mount) in mounts.items():
            if volume:
                await self._stack.enter_async_context(shared_volume(engine, self._named(volume), labels))
            if volume and mount.source:  # Those that mount it may be unable to write in it.
                own, bind = self._environments[name].blueprint, f"{self._named(volume)}:/incoming:nocopy"
                blueprint = replace(own, network="none", networks={}, shared_volumes=[bind])
                async with started(engine, blueprint) as filler:
                    tree = await read_mount(engine, mount.source)
                    tree = tree if tree[""].kind == "dir" else {ONLY_FILE: tree[""]}
                    await filler.put("/incoming", tree, owner=filler.owner)

    async def start(self, start_main: Callable[[], Awaitable[None]] = lambda: asyncio.sleep(0)) -> None:
        """Each in its turn, with the agent's container among them. Returns when all are ready."""
        await self.open()
        if self.are_up or not self._task.sidecars:
            return await start_main()

        async def main() -> None:
            await self._await_dependencies(MAIN)
            self._reached[MAIN, "started"].set()
            await start_main()
            self._reached[MAIN, "healthy"].set()
            for name in self._task.sidecars:
                await self._reached[name, "healthy"].wait()

        self._lives = [asyncio.create_task(self._live(name)) for name in self._task.sidecars]
        starting = asyncio.create_task(main())
        try:
            either: list[asyncio.Future[Any]] = [starting, self._failure]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if self._failure.done():
                raise self._failure.result()
            starting.result()
        finally:
            starting.cancel()
        self.are_up = True
        return await self._take_the_agents_network()

    async def _await_dependencies(self, name: str) -> None:
        for other, condition in self._services[name].depends_on.items():
            try:
                patience_s = COMPLETION_S if condition == "completed" else None
                await clock.wait_for(self._reached[other, condition].wait(), patience_s)
            except TimeoutError:
                raise InfrastructureError(f"the service '{other}' did not end in {COMPLETION_S} s") from None

    async def _live(self, name: str) -> None:
        """Holds one container until it is cancelled."""
        try:
            await self._await_dependencies(name)
            async with self._environments[name].container() as container:
                self.containers[name] = container
                running = asyncio.create_task(self._serve(name, container))
                try:
                    await self._until_ready(name, container, running)
                    self._note_ending(name, await running)
                    await asyncio.Future()  # Its files may yet be collected.
                finally:
                    running.cancel()
        except Exception as error:
            if not self._failure.done():
                self._failure.set_result(error)

    async def _serve(self, name: str, container: Container) -> Result:
        image, restart, pause_s = container.blueprint.image, self._services[name].restart, 0.1
        if not (command := [*image.entrypoint, *image.command]):
            raise InfrastructureError(f"the service '{name}' has no command", retry=False)
        try:
            while True:
                result = await container.run(command, role="entrypoint", max_output_bytes=3000)
                await container.kill_all()  # A container ends with its command.
                if (
                    restart == "never"
                    or (restart == "on_failure" and result.exit_code == 0)
                    or not result.started
                ):
                    return result
                await asyncio.sleep(pause_s := min(2 * pause_s, MAX_RESTART_PAUSE_S))
        except BrokenFromInside as failure:
            return Result(None, str(failure))

    async def _until_ready(self, name: str, container: Container, running: asyncio.Task[Result]) -> None:
        if check := container.blueprint.image.health:
            self._reached[name, "started"].set()
            waiting = asyncio.create_task(until_healthy(container, check))
        else:
            waiting = asyncio.create_task(_settle(container, self._services[name].ports))
        try:
            await asyncio.wait([waiting, running], return_when=asyncio.FIRST_COMPLETED)
            if running.done():
                self._note_ending(name, running.result())
            elif problem := waiting.result():
                raise InfrastructureError(f"in the service '{name}', {problem}")
        finally:
            waiting.cancel()
        self._reached[name, "started"].set()
        self._reached[name, "healthy"].set()

    def _note_ending(self, name: str, result: Result) -> None:
        ending = f"the service '{name}' ended with exit code {result.exit_code}"
        if result.exit_code == 0:
            self._reached[name, "completed"].set()
        elif not self.are_up:
            raise InfrastructureError(f"{ending}:\n{result.output}".strip())
        else:
            self._incidents.append(ending)

    async def _take_the_agents_network(self) -> None:
        for name, container in self.containers.items():
            if not self._services[name].is_cut_off:
                with suppress(BrokenFromInside):
                    await container.set_network(self._task.network)

    async def require_present(self) -> None:
        """Raises if the engine has lost one. One that ended by itself is part of the run, as in Compose."""
        for container in self.containers.values():
            await container.is_alive()

    def take_refused_hosts(self) -> list[str]:
        return [host for container in self.containers.values() for host in container.take_refused_hosts()]

    def take_incidents(self) -> list[str]:
        incidents, self._incidents = self._incidents, []
        return incidents

    async def aclose(self) -> None:
        for life in self._lives:
            life.cancel()
        await asyncio.gather(*self._lives, return_exceptions=True)
        await self._stack.aclose()


async def _settle(container: Container, ports: list[int]) -> str | None:
    """Compose would not wait at all, but the time that its commands take gives a service a head start."""
    began = busy_at = clock.now()
    idle_s = IDLE_WITH_PORTS_S if ports or container.blueprint.image.has_ports else IDLE_S
    while clock.now() - began < PATIENCE_S and clock.now() - busy_at < idle_s:
        await asyncio.sleep(LOOK_EVERY_S)
        activity = await container.activity()
        if activity.ports and set(activity.ports) >= set(ports):
            break
        busy_at = clock.now() if activity.is_busy else busy_at
    return None
