"""Runs gates and the grade on a snapshot, in fresh containers that the agent never enters."""

import tempfile
import time
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.environment.live_service import Service
from harness.environment.snapshot import Snapshot
from harness.environment.startup import start_up
from harness.environment.task_environment import Environment, open_up
from harness.errors import InfrastructureError
from harness.records.events import Check
from harness.sandbox import relay
from harness.sandbox.container import Container
from harness.sandbox.link import SupervisorError, SupervisorLost
from harness.sandbox.watcher import TooLarge
from harness.tasks.host_variables import redact
from harness.tasks.task import Task, Verifier, VerifierSystem
from harness.verification import artifacts
from harness.verification.containers import Unrestorable, VerifierContainers
from harness.verification.report import Unsound, run_verifier


@dataclass
class _Bench:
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
            bench = _Bench(shared, service)
            for position, gate in enumerate(self._task.gates):
                checks.append(await self._check(gate, snapshot, bench, position=position))
                if not checks[-1].passed:
                    break
        return checks

    async def grade(self, snapshot: Snapshot, service: Service | None = None) -> list[Check]:
        if not self._task.grade:
            return []
        async with AsyncExitStack() as stack:
            return [await self._check(self._task.grade, snapshot, _Bench(stack, service), is_grade=True)]

    async def _check(self, verifier: Verifier, snapshot: Snapshot, bench: _Bench, **place: Any) -> Check:
        began = time.monotonic()
        meets = bool(bench.service and bench.service.matters_to(verifier))
        try:
            verdict = await self._verdict(verifier, snapshot, bench)
        except Unrestorable as problem:
            verdict = {"passed": False, "score": 0.0, "output": str(problem)}
        except Unsound as problem:
            await self._require_sound_at_start(verifier, problem)
            verdict = {"passed": False, "score": 0.0, "output": str(problem)}
        return Check(
            name=verifier.name,
            duration_s=time.monotonic() - began,
            replaced_programs=self._copies.replaced_programs,
            used_live_service=meets,
            **place,
            **redact(verdict, self._task),
        )

    async def _require_sound_at_start(self, verifier: Verifier, problem: Unsound) -> None:
        """If it can judge the starting workspace, it was the submission that broke it."""
        try:
            async with AsyncExitStack() as stack:
                await VerifierRunner(self._environment, self._task)._verdict(
                    verifier, Snapshot(), _Bench(stack, None)
                )
        except Unsound:
            message = f"the verifier '{verifier.name}' is broken, on the starting workspace too. {problem}"
            raise InfrastructureError(redact(message, self._task)[:4000]) from None

    async def _verdict(self, verifier: Verifier, snapshot: Snapshot, bench: _Bench) -> dict[str, Any]:
        if snapshot.refusal:
            raise Unrestorable(snapshot.refusal)
        async with AsyncExitStack() as own:
            if verifier.private:
                bench = _Bench(own, bench.service)
            container = bench.container or await self._set_up(bench, verifier, snapshot)
            try:
                await self._collect(container, bench, verifier)
                if own_system := verifier.own_system:
                    scratch = Path(own.enter_context(tempfile.TemporaryDirectory()))
                    gathered = await artifacts.gather(container, own_system.artifacts, scratch)
                    container, bench = (
                        await self._open_own_system(own, verifier, own_system),
                        _Bench(own, None),
                    )
                    owner = await container.owner_for(verifier.user)
                    links = await artifacts.deliver(container, gathered, owner, self._task.reserved)
                else:
                    owner = await container.owner_for(verifier.user)
                    links = self._copies.relevant(snapshot).paths(container.workdir, "link")
                await self._hand_over_private_files(container, verifier, links, owner)
                async with self._serving(container, bench):
                    return await run_verifier(container, verifier, owner)
            except TooLarge as error:
                raise Unrestorable(f"The artifacts are too large to check: {error}") from None
            except SupervisorLost as lost:
                await container.blame_engine_unless_it_died_within(lost)
                raise Unsound("The verifier's container was brought down from inside.") from None
            except SupervisorError as failure:
                if failure.disk_is_full:
                    raise
                raise Unsound(f"The verifier could not be run: {failure}") from None

    async def _set_up(self, bench: _Bench, verifier: Verifier, snapshot: Snapshot) -> Container:
        network: str = self._network(verifier)
        if not verifier.sees_services:
            bench.service, network = None, "none"
        elif bench.service is None and self._task.startup and self._environment.image.entrypoint:
            bench.service = await self._stand_in(bench.stack, snapshot, network)

        async def start(network: str) -> Container:
            return await bench.stack.enter_async_context(self._copies.open(snapshot, network=network))

        bench.container = await (bench.service.join(start, network) if bench.service else start(network))
        return bench.container

    async def _stand_in(self, stack: AsyncExitStack, snapshot: Snapshot, network: str) -> Service | None:
        """The image's own services, on the agent's files. They may be the agent's code, so they run apart."""
        container = await stack.enter_async_context(self._copies.open(snapshot, network=network))
        with suppress(SupervisorLost, SupervisorError):  # The agent broke them, and the tests will say so.
            await start_up(container, self._task.startup)
            listeners = await container.link.ask("listeners", ours=relay.PORT)
            processes = await container.link.ask("describe_processes")
            return Service(container, listeners, processes, snapshot.logs(container.workdir))
        return None

    def _network(self, verifier: Verifier) -> str:
        return verifier.network or self._task.network

    def _serving(self, client: Container, bench: _Bench) -> AbstractAsyncContextManager[None]:
        return bench.service.serving(client, self._task.reserved) if bench.service else nullcontext()

    async def _collect(self, copy: Container, bench: _Bench, verifier: Verifier) -> None:
        if verifier.collectors:
            async with self._serving(copy, bench):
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
            await container.link.ask("cut_links", links=links, private=private)

    async def aclose(self) -> None:
        await self._copies.aclose()
