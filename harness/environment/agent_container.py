"""The agent's container through a run: started or restored, frozen between rounds, and revived if it dies."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from harness import clock
from harness.agents.protocol import AGENT_FOLDER, Agent
from harness.environment.checkpoints import Checkpoints
from harness.environment.sidecars import Sidecars
from harness.environment.snapshot import Snapshot, load_snapshot, mounted
from harness.environment.startup import has_work, start_up, until_healthy
from harness.environment.task_environment import Environment, open_up
from harness.errors import InfrastructureError
from harness.records.events import Worked
from harness.records.layout import RunFolder
from harness.sandbox.blame import BrokenFromInside
from harness.sandbox.container import Container
from harness.sandbox.docker.engine import EngineRefused
from harness.snapshots.host_files import read_folder
from harness.snapshots.tree import FOLDER, dated, text_file
from harness.tasks.task import AGENT_LOGS, Step, Task

ANSWER_S = 15  # for a supervisor to act on a signal request, after which the engine stops the container
RESTART_S, SNAPSHOT_S, SET_UP_S = 120, 1800, 3600
INCIDENTS = {
    "memory": "a process was killed for passing the memory limit",
    "host_memory": "a process was killed because the host ran out of memory",
    "processes": "the limit on processes was reached",
    "disk": "all processes were killed for filling the disk",
}
Answer = TypeVar("Answer")


class AgentContainer:
    def __init__(self, environment: Environment, container: Container, task: Task) -> None:
        self._environment, self.container, self._task = environment, container, task
        self.checkpoints = Checkpoints(container, task)
        self._paused = False
        self._is_up = False  # The image's own services have been started, and we have not killed them.
        self.has_processes = False  # left running by the last round, and now frozen
        self.restarted = False  # The agent's processes are gone, and it has not been told.
        self.is_spent = False  # It cannot start again, or verifiers have run in it.
        self.incidents: list[str] = []
        self._has_stalled = False  # in this round, so that it had to be stopped

    async def restore(self, saved: Snapshot) -> None:
        problems = await self.checkpoints.restore(saved)
        self.incidents += (f"some saved files could not be put back: {problem}" for problem in problems)
        self.restarted = True

    async def start_up(self) -> str | None:
        """Returns what went wrong, if anything did."""
        self._is_up = True
        return await start_up(self.container, self._task.startup)

    async def require_start_up(self) -> None:
        """The first. A later one runs what the agent may have changed, so it has the agent's network."""
        async with self._network_for_setting_up(has_work(self._environment.image, self._task.startup)):
            if problem := await self.start_up():
                raise InfrastructureError(problem)

    @asynccontextmanager
    async def _network_for_setting_up(self, is_needed: bool) -> AsyncIterator[None]:
        container, startup = self.container, self._task.startup
        if not (is_needed and startup and startup.network):
            yield
            return
        await container.set_network(startup.network)
        try:
            yield
        finally:
            await container.set_network(container.blueprint.network)

    async def leave_logs(self, logs: dict[str, bytes]) -> None:
        files = {name: text_file(data, mtime_ns=time.time_ns()) for name, data in logs.items()}
        with suppress(BrokenFromInside):  # The agent has made that impossible.
            await self.container.put(AGENT_LOGS, files, owner=self.container.owner)

    async def set_up(self, step: Step) -> str | None:
        """Returns what went wrong, if anything did."""
        container = self.container
        try:
            await open_up(container, [AGENT_LOGS], emptied=True)
            if step.files:
                files = dated(await asyncio.to_thread(read_folder, step.files), time.time_ns())
                await container.put(
                    container.workdir,
                    {path: one for path, one in files.items() if path},
                    owner=container.owner,
                )
            if step.setup:
                async with self._network_for_setting_up(True):
                    result = await container.run(step.setup, timeout_s=SET_UP_S)
                if result.exit_code != 0:
                    return f"the set-up of the step '{step.name}' failed:\n{result.output[-3000:]}"
            return await until_healthy(container, step.health) if step.health else None
        except BrokenFromInside as failure:
            return f"the step '{step.name}' could not be set up: {failure}"

    async def pass_on(self, step: Task, agent: Agent) -> None:
        """To the next step, which needs the services of this one. If that fails, it is spent."""
        container, was_lent, self.is_spent = self.container, self.is_spent, True
        with suppress(BrokenFromInside):
            await self._unpause()
            await container.hand_over(step.user or "", step.network)
            await open_up(container, self._task.reserved * was_lent, emptied=True)
            if step.user != self._task.user:
                await container.put(AGENT_FOLDER, {"": FOLDER._replace(content=[])}, skip=mounted(container))
                await agent.move_in(container)
            self._task, self.is_spent = step, False

    async def thaw(self) -> None:
        await self._unpause()
        await self._insist(self.container.thaw())
        if not self._is_up:
            with suppress(BrokenFromInside):  # After the agent's own changes, a failure is its to mend.
                await self.start_up()
        with suppress(BrokenFromInside):  # If the agent has made that impossible, its commands will say so.
            await self.container.make_folder(self.container.workdir)

    async def freeze(self) -> None:
        self.has_processes = bool(await self._insist(self.container.freeze()))

    async def kill_processes(self) -> None:
        self._is_up = self.has_processes = False
        await self._insist(self.container.kill_all())

    async def kill_agent(self, *, spare_only_if_listening: bool) -> None:
        """The services that it has left stay, frozen."""
        await self._insist(self.container.kill_commands())
        await self.freeze()
        if spare_only_if_listening and not await self._insist(self.container.listens()):
            await self.kill_processes()

    async def _insist(self, request: Awaitable[Answer]) -> Answer | None:
        """If the supervisor cannot do it, stopping the container does."""
        try:
            return await clock.wait_for(request, ANSWER_S)
        except (BrokenFromInside, TimeoutError) as failure:
            self._has_stalled |= isinstance(failure, TimeoutError)
            if not self.is_spent:
                await self._revive()
            return None

    async def _revive(self) -> None:
        await self.container.stop()
        try:
            await clock.wait_for(self.container.start(), RESTART_S)
            await self.checkpoints.begin_again()
        except (EngineRefused, BrokenFromInside, TimeoutError):
            async with self._environment.container():  # Only if a fresh one starts are the agent's files why.
                self.is_spent = True
        self.restarted, self._is_up, self.has_processes = True, False, False
        self.incidents.append("the container stopped and was started again")

    async def pause(self) -> None:
        """A stopped process can arrange its own waking. A paused container cannot."""
        if self.has_processes and not self._paused:
            await self.container.pause()
            self._paused = True

    @asynccontextmanager
    async def paused(self) -> AsyncIterator[None]:
        await self.pause()
        yield
        await self._unpause()

    async def _unpause(self) -> None:
        if self._paused:
            await self.container.unpause()
            self._paused = False

    async def lend_to_verifiers(self) -> Container:
        """With its processes still frozen. The agent must not work on the same step in it again."""
        self.is_spent = True
        await self._unpause()
        await self.checkpoints.undo_protected_changes()
        return self.container

    async def save(self, folder: RunFolder, number: int) -> tuple[Snapshot, bool]:
        """Also says whether everything was saved."""
        problem = "its container no longer starts"
        for _ in range(2):  # The second time no process is left, so a failure then is down to the files.
            if self.is_spent:
                break
            try:
                return await clock.wait_for(self._save(folder, number), SNAPSHOT_S)
            except (BrokenFromInside, TimeoutError) as error:
                problem = str(error) or "it took too long"
                await self._revive()
        self.incidents.append(f"this round's files were not saved: {problem}")
        return Snapshot(refusal=f"The workspace could not be read: {problem}"), False

    async def _save(self, folder: RunFolder, number: int) -> tuple[Snapshot, bool]:
        self.incidents += (INCIDENTS[limit] for limit in await self.container.limits_hit())
        snapshot, unsaved = await self.checkpoints.save(
            folder.workspace_layer(number), folder.system_layer(number)
        )
        self.incidents += (f"the changes in {path} grew too large, and were not saved" for path in unsaved)
        return replace(snapshot, round=number), not unsaved

    async def peek(self, scratch: Path) -> Snapshot:
        await self.container.freeze()
        try:
            return await self.checkpoints.peek(scratch)
        finally:
            await self.container.thaw()

    def take_doubt(self, *, needs_its_processes: bool) -> str | None:
        """What happened to it in this round that is not known to be the agent's doing."""
        has_stalled, self._has_stalled = self._has_stalled, False
        if has_stalled and needs_its_processes:
            return "its container did not answer, and its processes were lost in restarting it"
        return INCIDENTS["host_memory"] if INCIDENTS["host_memory"] in self.incidents else None

    def take_restarted(self) -> bool:
        restarted, self.restarted = self.restarted, False
        return restarted

    def take_incidents(self) -> list[str]:
        incidents, self.incidents = self.incidents, []
        return incidents


@asynccontextmanager
async def open_agent_container(
    sidecars: Sidecars,
    task: Task,
    agent: Agent,
    folder: RunFolder,
    last: Worked | None,
    *,
    may_go_public: bool,
) -> AsyncIterator[AgentContainer]:
    """As the `last` saved round left it."""
    environment = sidecars.environment
    volumes = await agent.volumes(environment.engine)
    await sidecars.open()
    if not last and task.startup and has_work(environment.image, task.startup):
        may_go_public |= task.startup.network == "public"
    async with environment.container(
        volumes=volumes,
        user=task.user or "",
        network=task.network,
        networks=sidecars.mains_names,
        may_go_public=may_go_public,
    ) as container:
        own = AgentContainer(environment, container, task)
        await own.checkpoints.begin(folder.sweep, environment)
        if last:
            await own.restore(await load_snapshot(folder, last, container.workdir))
            await sidecars.start()
        elif problems := await own.checkpoints.protect_problems():
            raise InfrastructureError("\n".join(problems), retry=False)
        else:
            await sidecars.start(own.require_start_up)
        await agent.move_in(container)
        if not last:  # Later, the agent may itself have broken them.
            await agent.require_tools()
        yield own
