"""The agent's container through a run: started, restored from a checkpoint, frozen and snapshotted."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TypeVar

from harness.agents.protocol import AGENT_FOLDER, Agent
from harness.environment.snapshot import Snapshot, apply, load_snapshot, mounted
from harness.environment.startup import start_up
from harness.environment.task_environment import Environment
from harness.errors import InfrastructureError
from harness.files import sync
from harness.locations import exclusively
from harness.records.layout import RunFolder
from harness.sandbox.blame import BrokenFromInside
from harness.sandbox.container import Container, Process
from harness.sandbox.docker.engine import EngineRefused
from harness.sandbox.live_service import Service
from harness.sandbox.watcher import FolderWatcher, TooLarge
from harness.snapshots import layer, patterns
from harness.snapshots.tree import Tree, fingerprint
from harness.tasks.host_variables import redact
from harness.tasks.task import Task

MAX_WORKSPACE_FILES, MAX_WORKSPACE_MB = 250_000, 4096
MAX_SYSTEM_FILES = 500_000
ANSWER_S = 5  # for a supervisor to act on a signal request, after which the engine stops the container
RESTART_S, SNAPSHOT_S = 120, 1800
INCIDENTS = {
    "memory": "a process was killed for passing the memory limit",
    "processes": "the limit on processes was reached",
    "disk": "all processes were killed for filling the disk",
}

Answer = TypeVar("Answer")


class AgentContainer:
    def __init__(self, container: Container, task: Task) -> None:
        self.container, self._task = container, task
        self._whole_system_counts = task.isolation == "filesystem"
        # Where the whole system is judged, the disk is the only limit, as it would be on a real machine.
        max_files = MAX_SYSTEM_FILES if self._whole_system_counts else MAX_WORKSPACE_FILES
        max_mb = task.resources.disk_mb if self._whole_system_counts else MAX_WORKSPACE_MB
        ignore, ours = patterns.to_regex(task.ignore), [AGENT_FOLDER, *mounted(container)]
        self._files = FolderWatcher(
            container, container.workdir, max_files=max_files, max_mb=max_mb, ignore=ignore, skip=ours
        )
        self._system = FolderWatcher(
            container,
            "/",
            max_files=MAX_SYSTEM_FILES,
            max_mb=task.resources.disk_mb,
            skip=[*ours, container.workdir],
        )
        self._start: Tree = {}
        self._paused = False
        self._is_up = False  # The image's own services have been started, and we have not killed them.
        self._listeners: list[str] = []
        self._processes: list[Process] = []
        self._own_listeners: list[str] = []  # of those services
        self.has_processes = False  # left running by the last round, and now frozen
        self.restarted = False  # The agent's processes are gone, and it has not been told.
        self.is_wrecked = False  # The agent has left its container unable to start again.
        self.incidents: list[str] = []

    @property
    def _has_system(self) -> bool:
        return self.container.workdir != "/"

    async def begin(self, start_layer: Path) -> None:
        await self._save_start(start_layer)
        since_ns = self.container.since_ns or 0
        await self._files.begin(baseline=True, since_ns=since_ns)
        await self._system.begin(baseline=self._whole_system_counts and self._has_system, since_ns=since_ns)

    async def _save_start(self, path: Path) -> None:
        """For diffs, and to tell a file that was touched from one that changed. Done without if too large."""
        max_files, max_mb = (
            (10_000, 100) if self._whole_system_counts else (MAX_WORKSPACE_FILES, MAX_WORKSPACE_MB)
        )
        if not path.exists() and self._has_system:
            async with exclusively(path.name):
                if not path.exists():
                    ignore = patterns.to_regex(self._task.ignore)
                    start = FolderWatcher(
                        self.container,
                        self.container.workdir,
                        max_files=max_files,
                        max_mb=max_mb,
                        ignore=ignore,
                    )
                    await start.begin()
                    with suppress(TooLarge):
                        await start.snapshot(path)
                        await asyncio.to_thread(sync, path, path.parent)
        self._start = await asyncio.to_thread(layer.load, [path])

    async def restore(self, folder: RunFolder, number: int) -> None:
        saved = await load_snapshot(folder, number)
        system = patterns.without(saved.system, [self.container.workdir.strip("/")])
        for part in (Snapshot(system=system), Snapshot(saved.workspace)):
            try:
                await apply(self.container, part, self._task.ignore)
            except BrokenFromInside as failure:
                self.incidents.append(f"some saved files could not be put back: {failure}")
        self._files.changes, self._system.changes = saved.workspace, saved.system
        self.restarted = True

    async def start_up(self) -> str | None:
        """Returns what went wrong, if anything did."""
        self._is_up = True
        problem = await start_up(self.container, self._task.startup)
        if self._task.startup and self.container.blueprint.image.entrypoint:
            self._own_listeners = await self.container.listeners()
        return problem

    async def thaw(self) -> None:
        await self.unpause()
        await self._insist(self.container.thaw())
        if not self._is_up:
            with suppress(BrokenFromInside):  # After the agent's own changes, a failure is its to mend.
                await self.start_up()
        with suppress(BrokenFromInside):  # If the agent has made that impossible, its commands will say so.
            await self.container.make_folder(self.container.workdir)

    async def freeze(self) -> None:
        self.has_processes = bool(await self._insist(self.container.freeze()))

    async def kill_processes(self) -> None:
        self._is_up = False
        await self._insist(self.container.kill_all())

    async def _insist(self, request: Awaitable[Answer]) -> Answer | None:
        """If the supervisor cannot do it, stopping the container does."""
        try:
            return await asyncio.wait_for(request, ANSWER_S)
        except (BrokenFromInside, TimeoutError):
            if not self.is_wrecked:
                await self._revive()
            return None

    async def _revive(self) -> None:
        await self.container.stop()
        try:
            await asyncio.wait_for(self.container.start(), RESTART_S)
            # What the supervisor knew died with it. Unchanged contents are still stored only once.
            since_ns = self.container.since_ns or 0
            await self._files.begin(since_ns=0 if self._has_system else since_ns)
            await self._system.begin(since_ns=since_ns)
        except (EngineRefused, BrokenFromInside, TimeoutError):
            self.is_wrecked = True
        self.restarted, self._is_up, self.has_processes = True, False, False
        self.incidents.append("the container stopped and was started again")

    async def pause(self) -> None:
        """A stopped process can arrange its own waking. A paused container cannot."""
        if self.has_processes and not self._paused:
            if self._whole_system_counts:
                self._listeners = await self._insist(self.container.listeners()) or []
                self._processes = await self._insist(self.container.processes()) or []
                new = set(self._listeners).difference(self._own_listeners)
                if new and self._task.limits.max_continuations != 0:
                    self.incidents.append("checks cannot reach a service that was left running")
            await self.container.pause()
            self._paused = True

    def service(self, snapshot: Snapshot) -> Service | None:
        """What the agent has left running, if that is what the verifiers are to find."""
        if self._task.keeps_services and self._is_up:
            logs = snapshot.logs(self.container.workdir)
            return Service(self.container, self._listeners, self._processes, logs, is_paused=self._paused)
        return None

    async def unpause(self) -> None:
        if self._paused:
            await self.container.unpause()
            self._paused = False

    async def snapshot(self, workspace_layer: Path, system_layer: Path) -> tuple[Snapshot, bool]:
        """Also says whether the files outside the workdir were saved."""
        before, problem = (self._files.changes, self._system.changes), "its container no longer starts"
        for _ in range(2):  # The second time no process is left, so a failure then is down to the files.
            if self.is_wrecked:
                break
            try:
                return await asyncio.wait_for(self._snapshot(workspace_layer, system_layer), SNAPSHOT_S)
            except (BrokenFromInside, TimeoutError) as error:
                problem = str(error) or "it took too long"
                self._files.changes, self._system.changes = before
                workspace_layer.unlink(missing_ok=True)
                await self._revive()
        self.incidents.append(f"this round's files were not saved: {problem}")
        return Snapshot(refusal=f"The workspace could not be read: {problem}"), False

    async def _snapshot(self, workspace_layer: Path, system_layer: Path) -> tuple[Snapshot, bool]:
        self.incidents += (INCIDENTS[limit] for limit in await self.container.limits_hit())
        refusal, checkpointed = None, True
        try:
            await self._files.snapshot(workspace_layer)
        except TooLarge as error:
            refusal = f"The workspace is too large to check: {error}. Delete what is not needed."
        try:
            if self._has_system:
                await self._system.snapshot(system_layer)
        except TooLarge as error:
            checkpointed = False
            self.incidents.append(f"files outside the workdir were not saved: {error}")
            if self._whole_system_counts:
                refusal = f"The system is too large to check: {error}. Delete what is not needed."
        return Snapshot(self._files.changes, self._system.changes, refusal), checkpointed

    async def peek(self, scratch: Path) -> Snapshot:
        """A snapshot in the middle of a round, which leaves the round's own as it would have been."""
        await self.container.freeze()
        try:
            files = await self._files.snapshot(scratch / "workspace.layer", remember=False)
            if not (self._whole_system_counts and self._has_system):
                return Snapshot(files)
            return Snapshot(files, await self._system.snapshot(scratch / "system.layer", remember=False))
        finally:
            await self.container.thaw()

    def take_restarted(self) -> bool:
        restarted, self.restarted = self.restarted, False
        return restarted

    def take_incidents(self) -> list[str]:
        incidents, self.incidents = self.incidents, []
        return incidents

    def content(self, snapshot: Snapshot) -> str | None:
        return None if snapshot.refusal else fingerprint(snapshot.workspace, self._start)


@asynccontextmanager
async def open_agent_container(
    environment: Environment, task: Task, agent: Agent, folder: RunFolder, rounds: int
) -> AsyncIterator[AgentContainer]:
    """As the agent left it after `rounds` rounds."""
    tests_go_online = any(verifier.network == "public" for verifier in task.verifiers)
    shape = {
        "volumes": await agent.volumes(environment.engine),
        "may_go_public": task.keeps_services and tests_go_online,  # They would share its network.
    }
    async with environment.container(**shape) as container:
        workspace = AgentContainer(container, task)
        await workspace.begin(folder.sweep.start_layer(environment.start_key))
        if rounds:
            await workspace.restore(folder, rounds)
        elif problem := await workspace.start_up():
            raise InfrastructureError(redact(problem, task))
        await agent.move_in(container)
        if not rounds:  # Later, the agent may itself have broken them.
            await agent.require_tools()
        yield workspace
