"""Judges a round, and works out from the journal alone what the verdicts so far mean for the run."""

import time

from harness.budget import StopReason
from harness.environment.snapshot import Snapshot
from harness.loop import decision
from harness.records.events import Check, Judged, Status
from harness.records.history import History, failed_gate
from harness.sandbox.live_service import Service
from harness.tasks.task import Task
from harness.verification.runner import VerifierRunner


async def judge_round(
    task: Task,
    history: History,
    verification: VerifierRunner,
    snapshot: Snapshot,
    service: Service | None = None,
) -> Judged:
    """Judges the last round in `history`, whose work is `snapshot`."""
    began = time.monotonic()
    *earlier, latest = history.counted_rounds
    assert latest.worked
    content, previous = latest.worked.content, earlier[-1] if earlier else None
    rules, state = rules_of(task), state_of(task, history)

    if previous and previous.failure and decision.should_skip(rules, state, content):
        checks = [_carried_over(previous.failure)]
    else:
        checks = await verification.gates(snapshot, service)

    same = previous and previous.worked and content and previous.worked.content == content and rules.may_skip
    if same and previous and previous.grade and not previous.grade.timed_out:
        checks.append(_carried_over(previous.grade))
    else:
        checks += await verification.grade(snapshot, service)

    return Judged(
        round=latest.number,
        used=history.used,
        checks=checks,
        attempts=list(advance(state, content, checks).attempts),
        score=score(task, checks),
        gate_score=gate_score(task, checks),
        verify_s=time.monotonic() - began,
    )


def _carried_over(check: Check) -> Check:
    return check.model_copy(update={"skipped": True, "duration_s": 0.0})


def rules_of(task: Task) -> decision.Rules:
    retries = tuple(gate.max_retries for gate in task.gates)
    return decision.Rules(retries, task.limits, may_skip=task.isolation == "workspace")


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
