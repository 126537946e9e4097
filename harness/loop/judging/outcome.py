"""What the verdicts so far mean for a run: its score, whether it goes on, and how it ends.

All of it is worked out from the task and the journal, so playing, resuming and regrading agree.
"""

from harness.budget import StopReason
from harness.errors import InfrastructureError
from harness.loop import decision
from harness.loop.judging import steps
from harness.records.events import Check, Finished, Status
from harness.records.history import History, failed_gate
from harness.tasks.task import Task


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


def conclude(task: Task, history: History, reason: StopReason, *, remedy: str) -> Finished:
    """A pass stands whatever went wrong on the way. A failure stands only if nothing else can explain it."""
    status = _status_of(history)
    doubts = [round.worked.doubt for round in history.last_of_each_step if round.worked]
    if task.sidecars and history.was_judged_after_a_break:  # No checkpoint holds their state.
        doubts.append("what its sidecars held was lost when it was interrupted")
    if (doubt := next(filter(None, doubts), None)) and status != "passed":
        raise InfrastructureError(f"it did not pass, but {doubt}. {remedy}", retry=False)
    return Finished(status=status, stop_reason=reason)


def _status_of(history: History) -> Status:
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
