"""Runs a task's gates, or its grade, on the agent's work: in a fresh copy, or in place where it must."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

from harness.environment.sidecars import Sidecars
from harness.environment.snapshot import Snapshot
from harness.environment.startup import first_command, start_up
from harness.records.events import Check, Proof
from harness.sandbox.blame import BrokenFromInside
from harness.sandbox.container import Container
from harness.tasks.host_variables import redact
from harness.tasks.task import Task, Verifier
from harness.verification import blame
from harness.verification.containers import Copy, Unrestorable, VerifierContainers
from harness.verification.decoy import Touched
from harness.verification.execution import Execution
from harness.verification.verdict import NoVerdict, Verdict

LiveSystem = Callable[[], Awaitable[Container]]  # Lends the agent's container, which is spent afterwards.


@dataclass
class _Outcome:
    verifier: Verifier
    verdict: Verdict | NoVerdict
    duration_s: float
    replaced_programs: list[str]
    in_place: bool = False

    @property
    def passed(self) -> bool:
        return isinstance(self.verdict, Verdict) and self.verdict.passed


class VerifierRunner:
    def __init__(self, sidecars: Sidecars, task: Task, proof: Proof | None) -> None:
        self._sidecars, self._environment = sidecars, sidecars.environment
        self._task, self._proof = task, proof
        self._containers = VerifierContainers(self._environment, task)
        self._incidents: list[str] = []

    @property
    def may_verify_in_place(self) -> bool:
        """Not if the task's solution has passed in a copy. The agent has no say in that."""
        return self._task.allows_verifying_in_place and (self._proof is None or self._proof.in_place)

    @property
    def must_verify_in_place(self) -> bool:
        """Tests can change what sidecars hold, and what the next step finds, so there they run once."""
        return self.may_verify_in_place and bool(self._proof or self._task.sidecars or self._task.step)

    async def gates(self, snapshot: Snapshot, live: LiveSystem | None = None) -> list[Check]:
        """In order, up to the first that fails."""
        return await self._checks(self._task.gates, snapshot, live)

    async def grade(self, snapshot: Snapshot, live: LiveSystem | None = None) -> list[Check]:
        return await self._checks([self._task.grade] if self._task.grade else [], snapshot, live)

    async def _checks(
        self, verifiers: list[Verifier], snapshot: Snapshot, live: LiveSystem | None
    ) -> list[Check]:
        if not verifiers:
            return []
        await self._sidecars.start()  # They are up already, unless the run has just been taken up again.
        starts_services = first_command(self._environment.image, self._task.startup)
        if not (self.may_verify_in_place and (live or starts_services)) or snapshot.refusal:
            return await self._settled_in_copies(verifiers, snapshot)
        if self.must_verify_in_place:
            try:
                in_place = await self._in_place(verifiers, snapshot, live)
            except NoVerdict as problem:
                return await self._settled_in_copies(verifiers, snapshot, problem)
            return in_place or await self._settled_in_copies(verifiers, snapshot)
        try:
            in_copy = await self._settled_in_copies(verifiers, snapshot)
        except blame.BrokenVerifier:  # It may need the very service that a copy lacks.
            if in_place := await self._tried_in_place(verifiers, snapshot, live):
                return in_place
            raise
        if in_copy[-1].passed:
            return in_copy
        return max(in_copy, await self._tried_in_place(verifiers, snapshot, live) or in_copy, key=_merit)

    async def _tried_in_place(
        self, verifiers: list[Verifier], snapshot: Snapshot, live: LiveSystem | None
    ) -> list[Check] | None:
        """A verifier that dies beside the agent's processes is their doing only if that repeats."""
        for _ in range(blame.REPEATS):
            with suppress(NoVerdict):
                return await self._in_place(verifiers, snapshot, live)
        return None

    async def _settled_in_copies(
        self, verifiers: list[Verifier], snapshot: Snapshot, in_place: NoVerdict | None = None
    ) -> list[Check]:
        """`in_place` is what went wrong in the one place where the task is known to be passable."""
        outcomes: list[_Outcome] = []

        async def on_its_files() -> Verdict | NoVerdict:
            outcomes[:] = await self._in_copies(verifiers, snapshot)
            if in_place:
                blame.require_a_repeat(outcomes[-1].verifier, in_place, outcomes[-1].verdict)
            return outcomes[-1].verdict

        async def on_start() -> Verdict | NoVerdict:
            return (await self._in_copies([outcomes[-1].verifier], Snapshot()))[0].verdict

        if isinstance(problem := await on_its_files(), NoVerdict):
            is_proved, verifier = self._proof is not None, outcomes[-1].verifier
            verdict = await blame.settle(
                verifier, problem, is_proved=is_proved, again=on_its_files, on_start=on_start
            )
            outcomes[-1].verdict = verdict
        return self._as_checks(outcomes)

    async def _in_copies(self, verifiers: list[Verifier], snapshot: Snapshot) -> list[_Outcome]:
        """Plain gates share a container, so that one can build for the next."""
        outcomes: list[_Outcome] = []
        shared: Copy | None = None
        work = await self._containers.relevant(snapshot)
        async with AsyncExitStack() as stack:
            for verifier in verifiers:
                began, replaced = time.monotonic(), []
                network = self._task.network_of(verifier) if verifier.sees_services else "none"
                async with AsyncExitStack() as own:
                    try:
                        opening = self._containers.open(snapshot, network=network)
                        if verifier.private:
                            copy = await own.enter_async_context(opening)
                        else:
                            copy = shared = shared or await stack.enter_async_context(opening)
                        replaced = copy.replaced_programs
                        verdict = await self._execute(verifier, copy.container, work, in_place=False)
                    except Unrestorable as problem:
                        verdict = Verdict(output=str(problem))
                outcomes.append(_Outcome(verifier, verdict, time.monotonic() - began, replaced))
                if not outcomes[-1].passed:
                    break
        return outcomes

    async def _in_place(
        self, verifiers: list[Verifier], snapshot: Snapshot, live: LiveSystem | None
    ) -> list[Check] | None:
        """None if the agent has spoilt the place. Raises NoVerdict."""
        outcomes: list[_Outcome] = []
        try:
            async with self._live_system(snapshot, live) as system:
                for verifier in verifiers:
                    began = time.monotonic()
                    verdict = await self._execute(verifier, system, snapshot, in_place=True)
                    outcomes.append(_Outcome(verifier, verdict, time.monotonic() - began, [], in_place=True))
                    if not outcomes[-1].passed:
                        break
        except Touched:
            self._incidents.append("a process that the agent left running touched the verifier's files")
            return None
        except (Unrestorable, BrokenFromInside):
            return None
        if isinstance(outcomes[-1].verdict, NoVerdict):
            raise outcomes[-1].verdict
        replaced = await self._containers.replaced_programs(snapshot)
        return [
            check.model_copy(update={"replaced_programs": replaced}) for check in self._as_checks(outcomes)
        ]

    @asynccontextmanager
    async def _live_system(self, snapshot: Snapshot, live: LiveSystem | None) -> AsyncIterator[Container]:
        """If the agent's own is gone, a copy in which the image's services start as after a reboot."""
        if live:
            yield await live()
            return
        async with self._containers.open(snapshot, may_go_public=self._task.verifiers_go_online) as copy:
            with suppress(BrokenFromInside):  # The agent broke them, and the tests will say so.
                await start_up(copy.container, self._task.startup)
                await copy.container.freeze()
            yield copy.container

    async def _execute(
        self, verifier: Verifier, system: Container, work: Snapshot, *, in_place: bool
    ) -> Verdict | NoVerdict:
        execution = Execution(self._sidecars, self._task, verifier, system, work)
        try:
            return await execution.run(in_place=in_place, is_proved=self._proof is not None)
        except NoVerdict as problem:
            return problem
        finally:
            await self._sidecars.require_present()

    def _as_checks(self, outcomes: list[_Outcome]) -> list[Check]:
        checks = []
        for position, outcome in enumerate(outcomes):
            assert isinstance(outcome.verdict, Verdict)
            check = outcome.verdict.as_check(
                outcome.verifier.name,
                position=position,
                is_grade=outcome.verifier is self._task.grade,
                duration_s=outcome.duration_s,
                replaced_programs=outcome.replaced_programs,
                used_live_service=outcome.in_place,
            )
            checks.append(redact(check, self._task))
        return checks

    def take_incidents(self) -> list[str]:
        incidents, self._incidents = self._incidents, []
        return incidents

    async def aclose(self) -> None:
        await self._containers.aclose()


def _merit(checks: list[Check]) -> tuple[int, bool, float]:
    last = checks[-1]
    return len(checks), last.passed, (last.score or 0) if last.reward is None else last.reward
