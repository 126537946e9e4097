"""Judges a round, and works out from the journal alone what the verdicts so far mean for the run."""

import time

from harness.budget import StopReason
from harness.environment.snapshot import Snapshot
from harness.errors import InfrastructureError
from harness.loop import decision
from harness.records.events import Check, Graded, Judged, Status
from harness.records.history import History, Round, failed_gate
from harness.records.recorder import Recorder
from harness.tasks.task import Task
from harness.verification.runner import LiveSystem, VerifierRunner


class Judge:
    """Runs a saved round's verifiers, and records their verdicts."""

    def __init__(self, task: Task, verifiers: VerifierRunner, recorder: Recorder) -> None:
        self._task, self._verifiers, self._recorder = task, verifiers, recorder
        self._rules = rules_of(task)

    async def gates(self, snapshot: Snapshot, live: LiveSystem | None = None) -> None:
        """Of the last round."""
        task, history, began = self._task, self._recorder.history, time.monotonic()
        latest, state = history.rounds[-1], state_of(task, history)
        content, previous = latest.content, self._before(latest)
        if previous and previous.failure and decision.should_skip(self._rules, state, content):
            checks = [_carried_over(previous.failure)]
        else:
            checks = await self._verifiers.gates(snapshot, live)
            self._require_its_services(latest, checks, live)
        judged = Judged(
            round=latest.number,
            used=history.used,
            checks=checks,
            attempts=list(advance(state, content, checks).attempts),
            score=None if task.grade else gate_score(task, checks),
            gate_score=gate_score(task, checks),
            grade_follows=task.grade is not None,
            verify_s=time.monotonic() - began,
            incidents=self._verifiers.take_incidents(),
        )
        await self._recorder.commit(judged)

    async def grade(self, round: Round, snapshot: Snapshot, live: LiveSystem | None = None) -> None:
        """Of any round whose gates have run, once the rounds before it are graded."""
        previous = self._before(round)
        same = previous and round.content and previous.content == round.content and self._rules.may_skip
        if same and previous and previous.grade and not previous.grade.timed_out:
            check = _carried_over(previous.grade)
        else:
            [check] = await self._verifiers.grade(snapshot, live)
            self._require_its_services(round, [check], live)
        incidents = self._verifiers.take_incidents()
        await self._recorder.commit(Graded(round=round.number, check=check, incidents=incidents))

    def _before(self, round: Round) -> Round | None:
        earlier = self._recorder.history.rounds[: round.number - 1]
        return next((one for one in reversed(earlier) if not one.was_cut), None)

    def _require_its_services(self, round: Round, checks: list[Check], live: LiveSystem | None) -> None:
        """No checkpoint holds a process, so a failure without them proves nothing."""
        lost = round.worked and round.worked.left_service and not live and self._verifiers.may_verify_in_place
        if lost and not all(check.passed for check in checks):
            raise InfrastructureError(
                "its tests may need the processes that the agent had left running, which are gone",
                retry=False,
            )


def require_unbroken_sidecars(task: Task, history: History) -> None:
    """No checkpoint holds their state, so a failure after they were started afresh proves nothing."""
    if task.sidecars and history.was_judged_after_a_break and status_of(history) != "passed":
        raise InfrastructureError(
            "it did not pass, but what its sidecars held was lost when it was interrupted. "
            "To play it anew, delete its folder and resume.",
            retry=False,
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
    if not history.rounds or not history.rounds[-1].judged:
        return None
    *earlier, last = (round.worked.cut_by for round in history.counted_rounds if round.worked)
    return decision.stop_reason(rules_of(task), state_of(task, history), history.used, len(earlier), last)


def status_of(history: History) -> Status:
    return "passed" if all(check.passed for check in history.rounds[-1].checks) else "failed"


def gate_score(task: Task, checks: list[Check]) -> float | None:
    """The last gate's. Earlier gates are preconditions and earn nothing."""
    if not task.gates:
        return None
    last = [check for check in checks if not check.is_grade and check.position == len(task.gates) - 1]
    return last[0].score if last else 0.0


def score(task: Task, checks: list[Check]) -> float | None:
    return checks[-1].score if task.grade else gate_score(task, checks)
