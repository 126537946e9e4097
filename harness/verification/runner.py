"""Runs gates and the grade on a snapshot, in fresh containers that the agent never enters."""

import tempfile
import time
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.environment.snapshot import Snapshot
from harness.environment.startup import start_up
from harness.environment.task_environment import Environment, open_up
from harness.errors import InfrastructureError
from harness.records.events import Check
from harness.sandbox.blame import BrokenFromInside
from harness.sandbox.container import Container
from harness.sandbox.live_service import Service
from harness.sandbox.watcher import TooLarge
from harness.tasks.host_variables import redact
from harness.tasks.task import Task, Verifier, VerifierSystem
from harness.verification import artifacts
from harness.verification.command import run_verifier
from harness.verification.containers import Unrestorable, VerifierContainers
from harness.verification.verdict import NoVerdict, Verdict


@dataclass
class _Slot:
    """A container that is started when first needed, and the service that it can reach."""

    stack: AsyncExitStack
    service: Service | None
    container: Container | None = None


class VerifierRunner:
    def __init__(self, environment: Environment, task: Task) -> None:
        self._environment, self._task = environment, task
        self._copies = VerifierContainers(environment, task)

    async def gates(self, snapshot: Snapshot, service: Service | None = None) -> list[Check]:
        """In order, up to the first that fails. Plain gates share a container: one can build for the next."""
        checks: list[Check] = []
        async with AsyncExitStack() as shared:
            slot = _Slot(shared, service)
            for position, gate in enumerate(self._task.gates):
                checks.append(await self._check(gate, snapshot, slot, position=position))
                if not checks[-1].passed:
                    break
        return checks

    async def grade(self, snapshot: Snapshot, service: Service | None = None) -> list[Check]:
        if not self._task.grade:
            return []
        async with AsyncExitStack() as stack:
            return [await self._check(self._task.grade, snapshot, _Slot(stack, service), is_grade=True)]

    async def _check(self, verifier: Verifier, snapshot: Snapshot, slot: _Slot, **place: Any) -> Check:
        began = time.monotonic()
        meets = bool(slot.service and slot.service.matters_to(verifier))
        try:
            verdict = await self._verdict(verifier, snapshot, slot)
        except Unrestorable as problem:
            verdict = Verdict(output=str(problem))
        except NoVerdict as problem:
            await self._require_sound_at_start(verifier, problem)
            verdict = Verdict(output=str(problem))
        circumstances = {
            "duration_s": time.monotonic() - began,
            "replaced_programs": self._copies.replaced_programs,
            "used_live_service": meets,
        }
        check: Check = redact(verdict.as_check(verifier.name), self._task)
        return check.model_copy(update=circumstances | place)

    async def _require_sound_at_start(self, verifier: Verifier, problem: NoVerdict) -> None:
        """If it can judge the starting workspace, it was the submission that broke it."""
        try:
            async with AsyncExitStack() as stack:
                await VerifierRunner(self._environment, self._task)._verdict(
                    verifier, Snapshot(), _Slot(stack, None)
                )
        except NoVerdict:
            message = f"the verifier '{verifier.name}' is broken, on the starting workspace too. {problem}"
            raise InfrastructureError(redact(message, self._task)[:4000]) from None

    async def _verdict(self, verifier: Verifier, snapshot: Snapshot, slot: _Slot) -> Verdict:
        if snapshot.refusal:
            raise Unrestorable(snapshot.refusal)
        async with AsyncExitStack() as own:
            if verifier.private:
                slot = _Slot(own, slot.service)
            container = slot.container or await self._set_up(slot, verifier, snapshot)
            try:
                await self._collect(container, slot, verifier)
                if own_system := verifier.own_system:
                    scratch = Path(own.enter_context(tempfile.TemporaryDirectory()))
                    gathered = await artifacts.gather(container, own_system.artifacts, scratch)
                    container, slot = (
                        await self._open_own_system(own, verifier, own_system),
                        _Slot(own, None),
                    )
                    owner = await container.owner_for(verifier.user)
                    links = await artifacts.deliver(container, gathered, owner, self._task.reserved)
                else:
                    owner = await container.owner_for(verifier.user)
                    links = self._copies.relevant(snapshot).paths(container.workdir, "link")
                await self._hand_over_private_files(container, verifier, links, owner)
                async with self._serving(container, slot):
                    return await run_verifier(container, verifier, owner)
            except TooLarge as error:
                raise Unrestorable(f"The artifacts are too large to check: {error}") from None
            except BrokenFromInside as failure:
                raise NoVerdict(f"The verifier could not be run: {failure}") from None

    async def _set_up(self, slot: _Slot, verifier: Verifier, snapshot: Snapshot) -> Container:
        network: str = self._network(verifier)
        if not verifier.sees_services:
            slot.service, network = None, "none"
        elif slot.service is None and self._task.startup and self._environment.image.entrypoint:
            slot.service = await self._stand_in(slot.stack, snapshot, network)

        async def start(network: str) -> Container:
            return await slot.stack.enter_async_context(self._copies.open(snapshot, network=network))

        slot.container = await (slot.service.join(start, network) if slot.service else start(network))
        return slot.container

    async def _stand_in(self, stack: AsyncExitStack, snapshot: Snapshot, network: str) -> Service | None:
        """The image's own services, on the agent's files. They may be the agent's code, so they run apart."""
        container = await stack.enter_async_context(self._copies.open(snapshot, network=network))
        with suppress(BrokenFromInside):  # The agent broke them, and the tests will say so.
            await start_up(container, self._task.startup)
            listeners = await container.listeners()
            processes = await container.processes()
            return Service(container, listeners, processes, snapshot.logs(container.workdir))
        return None

    def _network(self, verifier: Verifier) -> str:
        return verifier.network or self._task.network

    def _serving(self, client: Container, slot: _Slot) -> AbstractAsyncContextManager[None]:
        return slot.service.serving(client, self._task.reserved) if slot.service else nullcontext()

    async def _collect(self, copy: Container, slot: _Slot, verifier: Verifier) -> None:
        if verifier.collectors:
            async with self._serving(copy, slot):
                for one in verifier.collectors:
                    await copy.run(one.command, user=one.user or "", timeout_s=one.timeout_s)
            # They ran on the agent's system, so they may have run its code.
            await copy.kill_all()
            await open_up(copy, list(verifier.files), emptied=True)

    async def _open_own_system(
        self, stack: AsyncExitStack, verifier: Verifier, own_system: VerifierSystem
    ) -> Container:
        opening = self._environment.own_systems[verifier.name].container(network=self._network(verifier))
        container = await stack.enter_async_context(opening)
        if problem := await start_up(container, own_system.startup):
            raise InfrastructureError(redact(f"in the verifier's own container, {problem}", self._task))
        return container

    async def _hand_over_private_files(
        self, container: Container, verifier: Verifier, links: list[str], owner: tuple[int, int]
    ) -> None:
        rewards = [verifier.reward_folder] if verifier.reward_folder else []
        await open_up(container, rewards, emptied=True)
        generated = {at: layer for at, layer in self._environment.prepared.items() if at in verifier.reserved}
        await self._environment.put_private(container, verifier.files | generated, owner, verifier.files_mode)
        if private := [*verifier.files, *rewards, *verifier.reserved]:
            await container.cut_links(links, private)

    async def aclose(self) -> None:
        await self._copies.aclose()
