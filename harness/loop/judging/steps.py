"""A task of several steps: whether a run goes on to the next, and what the steps' rewards come to."""

import math
from statistics import fmean

from harness.records.events import Check, StepTotals
from harness.records.history import History
from harness.tasks.task import Task
from harness.verification.verdict import rounded


def leads_on(task: Task, number: int, check: Check) -> bool:
    """Whether another step follows one that has ended with this verdict."""
    step, rewards = task.steps[number].step, check.rewards or {}
    minimums = step.min_rewards.items() if step else ()
    return number < len(task.later_steps) and all(
        rewards.get(key, -math.inf) >= least for key, least in minimums
    )


def totals(task: Task, history: History, check: Check) -> tuple[float | None, StepTotals]:
    """The run's score and the rest, once `check` is the last round's verdict."""
    number = history.rounds[-1].step
    judged = [(round.step, round.checks[-1]) for round in history.rounds_with_a_verdict] + [(number, check)]
    lasts, firsts = list(dict(judged).values()), list(dict(reversed(judged)).values())[::-1]
    # Steps still to come count as 0, or a run would score more at a smaller budget than at the end.
    unplayed = (
        [Check(name="", passed=False, score=0)]
        * (len(task.later_steps) - number)
        * leads_on(task, number, check)
    )
    counted = slice(-1 if task.step and task.step.is_only_last_scored else 0, None)
    lasts, firsts = (lasts + unplayed)[counted], (firsts + unplayed)[counted]
    names = sorted({name for one in lasts for name in one.rewards or ()})
    return _score(lasts), StepTotals(
        passed=all(one.passed for one in lasts),
        first_round_score=_score(firsts),
        reward=fmean(one.reward or 0 for one in lasts),
        rewards={name: fmean((one.rewards or {}).get(name, 0) for one in lasts) for name in names},
    )


def _score(checks: list[Check]) -> float | None:
    scores = [check.score for check in checks if check.score is not None]
    return rounded(fmean(scores)) if len(scores) == len(checks) else None
