"""Judges a saved round. What the verdicts mean for the run is in `outcome`."""

import time
from collections.abc import Awaitable, Callable
from functools import partial

from harness.environment.sidecars import Sidecars
from harness.environment.snapshot import Snapshot, load_snapshot
from harness.errors import InfrastructureError
from harness.loop import decision
from harness.loop.judging import outcome, steps
from harness.loop.judging.background import Background
from harness.records.events import Check, Graded, Judged, Proof
from harness.records.history import Round
from harness.records.recorder import Recorder
from harness.tasks.task import Task
from harness.verification.runner import LiveSystem, VerifierRunner


class Judge:
    """Runs a saved round's verifiers, and records their verdicts."""

    def __init__(self, task: Task, sidecars: Sidecars, proof: Proof | None, recorder: Recorder) -> None:
        self._task, self._recorder, self._rules = task, recorder, outcome.rules_of(task)
        self._workdir = sidecars.environment.blueprint.workdir
        self.verifiers = [VerifierRunner(sidecars, step, proof) for step in task.steps]
        self.background = Background()
        self._put_off: list[Callable[[], Awaitable[None]]] = []  # grades, until the run has stopped

    async def judge(self, snapshot: Snapshot, live: LiveSystem | None) -> None:
        """The last round's gates now, and its grade where the agent cannot watch it."""
        await self.gates(snapshot, live)
        if not self._task.grade:
            return
        grading = partial(self.grade, self._recorder.history.rounds[-1], snapshot, live)
        if self._task.sidecars:  # They would keep what it sent them, for the agent to read.
            self._put_off = [grading]
        elif self._task.demand.gpus and not live:  # It would take the GPU's memory from the agent.
            self._put_off.append(grading)
        else:
            self.background.submit(grading)
            if live:  # The container cannot serve both the grade and the next round.
                await self.background.finish()

    async def catch_up(self) -> None:
        """With what an interruption left: the last round's gates, and any grades."""
        history, task = self._recorder.history, self._task
        for round in history.rounds[-1:] if task.sidecars else history.rounds:
            lacks_grade = task.grade and not round.grade
            if round.worked and not round.worked.parked and (lacks_grade or not round.judged):
                snapshot = await load_snapshot(self._recorder.folder, round.worked, self._workdir)
                if not round.judged:
                    await self.gates(snapshot)
                if lacks_grade and task.sidecars:
                    self._put_off = [partial(self.grade, round, snapshot)]
                elif lacks_grade:
                    await self.grade(round, snapshot)

    async def finish(self) -> None:
        """Once the run has stopped."""
        for grading in self._put_off:
            self.background.submit(grading)
        await self.background.finish()

    async def aclose(self) -> None:
        await self.background.aclose()
        for verifiers in self.verifiers:
            await verifiers.aclose()

    async def gates(self, snapshot: Snapshot, live: LiveSystem | None = None) -> None:
        """Of the last round."""
        history, began = self._recorder.history, time.monotonic()
        latest = history.rounds[-1]
        task, verifiers = self._task.steps[latest.step], self.verifiers[latest.step]
        state, content, previous = outcome.state_of(task, history), latest.content, self._before(latest)
        if previous and previous.failure and decision.should_skip(self._rules, state, content):
            checks = [previous.failure.carried_over()]
        else:
            checks = await verifiers.gates(snapshot, live)
            self._require_its_services(latest, checks, live)
        if task.step:
            score, totals = steps.totals(self._task, history, checks[-1])
        else:
            score, totals = outcome.gate_score(task, checks), None
        judged = Judged(
            round=latest.number,
            used=history.used,
            checks=checks,
            attempts=list(outcome.advance(state, content, checks).attempts),
            score=None if task.grade else score,
            gate_score=score,
            steps=totals,
            grade_follows=task.grade is not None,
            verify_s=time.monotonic() - began,
            incidents=verifiers.take_incidents(),
        )
        await self._recorder.commit(judged)

    async def grade(self, round: Round, snapshot: Snapshot, live: LiveSystem | None = None) -> None:
        """Of any round whose gates have run, once the rounds before it are graded."""
        previous = self._before(round)
        same = previous and round.content and previous.content == round.content and self._rules.may_skip
        if same and previous and previous.grade and not previous.grade.timed_out:
            check = previous.grade.carried_over()
        else:
            [check] = await self.verifiers[round.step].grade(snapshot, live)
            self._require_its_services(round, [check], live)
        incidents = self.verifiers[round.step].take_incidents()
        await self._recorder.commit(Graded(round=round.number, check=check, incidents=incidents))

    def _before(self, round: Round) -> Round | None:
        earlier = self._recorder.history.rounds[: round.number - 1]
        return next((one for one in reversed(earlier) if not one.was_cut), None)

    def _require_its_services(self, round: Round, checks: list[Check], live: LiveSystem | None) -> None:
        """No checkpoint holds a process, so a failure without them proves nothing."""
        lost = (
            round.worked
            and round.worked.left_service
            and not live
            and self.verifiers[round.step].may_verify_in_place
        )
        if lost and not all(check.passed for check in checks):
            raise InfrastructureError(
                "its tests may need the processes that the agent had left running, which are gone",
                retry=False,
            )
