"""Judges a round, and works out from the journal alone what the verdicts so far mean for the run."""

import time
from collections.abc import Awaitable, Callable
from functools import partial

from harness.budget import StopReason
from harness.environment.sidecars import Sidecars
from harness.environment.snapshot import Snapshot, load_snapshot
from harness.errors import InfrastructureError
from harness.loop import decision
from harness.loop.judging import steps
from harness.loop.judging.background import Background
from harness.records.events import Check, Graded, Judged, Proof, Status
from harness.records.history import History, Round, failed_gate
from harness.records.recorder import Recorder
from harness.tasks.task import Task
from harness.verification.runner import LiveSystem, VerifierRunner


class Judge:
    """Runs a saved round's verifiers, and records their verdicts."""

    def __init__(self, task: Task, sidecars: Sidecars, proof: Proof | None, recorder: Recorder) -> None:
        self._task, self._recorder, self._rules = task, recorder, rules_of(task)
        self._workdir = sidecars.environment.blueprint.workdir
        self.verifiers = [VerifierRunner(sidecars, step, proof) for step in task.steps]
        self.background = Background()
        self._put_off: list[Callable[[], Awaitable[None]]] = []  # grades, until the run has stopped

    async def judge(self, snapshot: Snapshot, live: LiveSystem | None) -> None:
        """The last round's gates now, and its grade where the agent cannot watch it."""
        await self.gates(snapshot, live)
        grading = partial(self.grade, self._recorder.history.rounds[-1], snapshot, live)
        if not self._task.grade:
            return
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
        state, content, previous = state_of(task, history), latest.content, self._before(latest)
        if previous and previous.failure and decision.should_skip(self._rules, state, content):
            checks = [_carried_over(previous.failure)]
        else:
            checks = await verifiers.gates(snapshot, live)
            self._require_its_services(latest, checks, live)
        score, totals = (
            steps.totals(self._task, history, checks[-1]) if task.step else (gate_score(task, checks), None)
        )
        judged = Judged(
            round=latest.number,
            used=history.used,
            checks=checks,
            attempts=list(advance(state, content, checks).attempts),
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
            check = _carried_over(previous.grade)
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


def require_an_earned_failure(task: Task, history: History) -> None:
    """A pass stands whatever went wrong on the way. A failure stands only if nothing else can explain it."""
    doubts = [round.worked.doubt for round in history.last_of_each_step if round.worked]
    if task.sidecars and history.was_judged_after_a_break:  # No checkpoint holds their state.
        doubts.append("what its sidecars held was lost when it was interrupted")
    if (doubt := next(filter(None, doubts), None)) and status_of(history) != "passed":
        raise InfrastructureError(
            f"it did not pass, but {doubt}. To play it anew, delete its folder and resume.", retry=False
        )


def _carried_over(check: Check) -> Check:
    return check.model_copy(update={"skipped": True, "duration_s": 0.0})


def rules_of(task: Task) -> decision.Rules:
    retries = tuple(gate.max_retries for gate in task.gates)
    only_files_count = task.isolation == "workspace" and not task.sidecars
    return decision.Rules(retries, task.limits, may_skip=only_files_count)


def advance(state: decision.State, content: str | None, checks: list[Check]) -> decision.State:
    failure = failed_gate(checks)
    if failure is None:
        return decision.after_gates(state, content, None)
    if failure.skipped:
        return decision.after_skip(state)
    return decision.after_gates(state, content, failure.position, timed_out=failure.timed_out)


def state_of(task: Task, history: History) -> decision.State:
    state = decision.State.initial(rules_of(task))
    for round in history.counted_rounds:
        if round.worked and round.judged:
            state = advance(state, round.worked.content, round.checks)
    return state


def stop_reason(task: Task, history: History) -> StopReason | None:
    """None while a round is still to be played or judged."""
    return None if begins_a_step(task, history) else _why_the_step_ends(task, history)


def begins_a_step(task: Task, history: History) -> bool:
    """Whether the next round does. Even a spent budget leads on, or it would drop steps from the mean."""
    if not history.rounds:
        return True
    last = history.rounds[-1]
    has_ended = task.later_steps and _why_the_step_ends(task, history) not in (None, StopReason.STOPPED)
    return bool(has_ended) and steps.leads_on(task, last.step, last.checks[-1])


def next_step(task: Task, history: History) -> int:
    return history.rounds[-1].step + begins_a_step(task, history) if history.rounds else 0


def _why_the_step_ends(task: Task, history: History) -> StopReason | None:
    if not history.rounds or not history.rounds[-1].judged:
        return None
    step = task.steps[number := history.rounds[-1].step]
    *earlier, last = (round.worked.cut_by for round in history.counted_rounds if round.worked)
    return decision.stop_reason(
        rules_of(step), state_of(step, history), history.used_in(number), len(earlier), last
    )


def status_of(history: History) -> Status:
    last = history.rounds[-1]
    totals = last.judged.steps if last.judged else None
    return "passed" if (totals.passed if totals else all(check.passed for check in last.checks)) else "failed"


def gate_score(task: Task, checks: list[Check]) -> float | None:
    """The last gate's. Earlier gates are preconditions and earn nothing."""
    if not task.gates:
        return None
    last = [check for check in checks if not check.is_grade and check.position == len(task.gates) - 1]
    return last[0].score if last else 0.0


def score(task: Task, checks: list[Check]) -> float | None:
    return checks[-1].score if task.grade else gate_score(task, checks)
