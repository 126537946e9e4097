"""One verifier on one system, which is a copy of the agent's or its very own: from set-up to verdict."""

import asyncio
import posixpath
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path

from harness import clock
from harness.environment.sidecars import Sidecars
from harness.environment.snapshot import Snapshot
from harness.environment.startup import start_up
from harness.environment.task_environment import open_up
from harness.errors import InfrastructureError
from harness.sandbox.blame import BrokenFromInside
from harness.sandbox.container import Container
from harness.sandbox.watcher import TooLarge
from harness.snapshots.tree import Tree, dated
from harness.tasks.task import MAIN, Task, Verifier, VerifierSystem
from harness.verification import artifacts, blame, decoy
from harness.verification.command import run_verifier
from harness.verification.verdict import NoVerdict, Verdict


class Execution:
    """`work` is what the agent changed in `system`. Raises NoVerdict, and in place `decoy.Touched`."""

    def __init__(
        self,
        sidecars: Sidecars,
        task: Task,
        verifier: Verifier,
        system: Container,
        work: Snapshot,
        act: Callable[[Container, Verifier], Awaitable[Verdict]] = run_verifier,
    ) -> None:
        self._act = act  # once its container is ready
        self._environment, self._task, self._verifier = sidecars.environment, task, verifier
        self._system, self._work, self._containers = system, work, sidecars.containers | {MAIN: system}

    async def run(self, *, in_place: bool, is_proved: bool) -> Verdict:
        try:
            await self._collect(in_place)
            if own_system := self._verifier.own_system:
                return await self._on_its_own_system(own_system)
            verdict = await (self._behind_decoys() if in_place else self._on(self._system, self._links))
            if not is_proved:
                await blame.require_its_programs(self._system, self._task, self._verifier, verdict)
            return verdict
        except TooLarge as error:
            return Verdict(output=f"The artifacts are too large to check: {error}")
        except BrokenFromInside as failure:
            raise NoVerdict(f"The verifier's container was broken from inside: {failure}") from None

    @property
    def _links(self) -> list[str]:
        return self._work.paths(self._system.workdir, "link")

    async def _collect(self, in_place: bool) -> None:
        if self._verifier.collectors:
            await self._system.thaw()
            for one in self._verifier.collectors:
                command = ["bash" if one.service == MAIN else "sh", "-c", one.command]  # as Harbor does
                await self._containers[one.service].run(command, user=one.user or "", timeout_s=one.timeout_s)
            # They ran on the agent's system, so they may have run its code.
            await (self._system.freeze() if in_place else self._system.kill_all())
            await open_up(self._system, list(self._verifier.files), emptied=True)

    async def _on_its_own_system(self, own_system: VerifierSystem) -> Verdict:
        verifier, task = self._verifier, self._task
        async with AsyncExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            gathered = await artifacts.gather(self._containers, own_system.artifacts, scratch)
            opening = self._environment.own_systems[verifier.name].container(
                network=task.network_of(verifier)
            )
            container = await stack.enter_async_context(opening)
            if problem := await start_up(container, own_system.startup):
                raise InfrastructureError(f"in the verifier's own container, {problem}")
            owner = await container.owner_for(verifier.user)
            return await self._on(
                container, await artifacts.deliver(container, gathered, owner, task.reserved)
            )

    async def _behind_decoys(self) -> Verdict:
        """The agent's processes run on beside the tests, so they are tried before and after."""
        system, verifier = self._system, self._verifier
        await open_up(system, await asyncio.to_thread(self._planted), emptied=True)
        files = await self._environment.private_files(verifier)
        await decoy.show(system, verifier, files, decoy.BEFORE_S, reward=False)
        await system.set_network(self._task.network_of(verifier))
        began = clock.now()
        verdict = await self._on(system, self._links)
        if verdict.passed or verdict.score != 0:
            seconds = await decoy.seconds_after(system, verifier, verdict.ended_ns, clock.now() - began)
            await decoy.show(system, verifier, files, seconds, reward=True)
        return verdict

    def _planted(self) -> list[str]:
        """The verifier's folders in which the agent has left something."""
        changed = [f"{path}/" for path in self._work.paths(self._system.workdir)]
        return [at for at in self._task.reserved if any(path.startswith(f"{at}/") for path in changed)]

    async def _on(self, container: Container, links: list[str]) -> Verdict:
        verifier = self._verifier
        rewards = [verifier.reward_folder] if verifier.reward_folder else []
        await open_up(container, rewards, emptied=True)
        if files := await self._environment.private_files(verifier):
            owner = await container.owner_for(verifier.user)
            for folder, tree in files.items():
                await container.put(folder, tree, owner=owner)
        if verifier.overlay:
            await container.put(container.workdir, _overlay(files, verifier.overlay), owner=container.owner)
        if private := [*verifier.files, *rewards, *verifier.reserved]:
            await container.cut_links(links, private)
        return await self._act(container, verifier)


def _overlay(files: dict[str, Tree], folder: str) -> Tree:
    """Newer than anything that the agent built from files of the same names."""
    prefix = posixpath.normpath(folder) + "/"
    paths = {f"{root}/{path}": entry for root, tree in files.items() for path, entry in tree.items() if path}
    inside = {path.removeprefix(prefix): entry for path, entry in paths.items() if path.startswith(prefix)}
    if not inside:
        raise InfrastructureError(f"the overlay {folder} holds no file", retry=False)
    return dated(inside, time.time_ns())
