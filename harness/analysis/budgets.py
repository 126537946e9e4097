"""What the same runs would have scored on a smaller budget."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from harness.analysis.display.table import Row, counted
from harness.analysis.reading.parquet import Array, numbers, read_table, texts
from harness.analysis.reading.runs import RankedEntry, Runs
from harness.analysis.statistics.across_tasks import interval
from harness.analysis.statistics.scores import Scores, ratio
from harness.budget import StopReason
from harness.errors import BadInput


@dataclass(frozen=True)
class Budget:
    outcome: str  # its column in outcomes.parquet
    check: str  # and in gates.parquet
    stop: StopReason


BUDGETS = {
    "cost_usd": Budget("cost_usd", "used_cost_usd", StopReason.MAX_COST),
    "tokens": Budget("budget_tokens", "used_tokens", StopReason.MAX_TOKENS),
    "agent_s": Budget("agent_s", "used_agent_s", StopReason.TIMEOUT),
    "turns": Budget("turns", "used_turns", StopReason.MAX_TURNS),
    "rounds": Budget("rounds", "used_rounds", StopReason.MAX_CONTINUATIONS),
}
_SLACK = 1 + 1e-9  # 0.1 + 0.2 dollars fit a budget of 0.3
_CURVE_POINTS = 200


def read_steps(runs: Runs) -> dict[str, Array]:
    """Every moment at which a graded run was scored, by run and then by time.

    The columns are `run` (a position in `runs`), `score`, `passed` and what was used of each budget.
    A run's last step is its outcome, so every curve ends at the leaderboard's score.
    """
    checks = _read_checks(runs)
    position = np.full(int(max(checks["row"].max(initial=0), runs["row"].max(initial=0))) + 2, -1)
    graded = np.flatnonzero(runs["graded"])
    position[runs["row"][graded]] = graded
    checks["run"] = position[checks["row"]]
    usable = (checks["run"] >= 0) & ~np.isnan(checks["run_score"])
    order = np.flatnonzero(usable)[np.argsort(checks["run"][usable], kind="stable")]
    checks = {name: values[order] for name, values in checks.items()}

    # The checks of one round or probe are adjacent, and agree in all of these.
    moment = np.stack([checks[name] for name in ("run", "round", "probe", "used_turns", "used_agent_s")])
    starts = np.flatnonzero((np.diff(np.nan_to_num(moment), axis=1, prepend=-1) != 0).any(axis=0))
    # A probe that took only the grade has not shown that the task's gates pass.
    has_gates = ~np.isnan(runs["gate_score"][checks["run"]])
    checks["passed"][has_gates & (checks["probe"] == 1) & (checks["is_grade"] == 1)] = 0
    during = {
        "run": checks["run"][starts],
        "score": checks["run_score"][starts],
        "passed": np.logical_and.reduceat(checks["passed"] == 1, starts),
    } | {name: checks[budget.check][starts] for name, budget in BUDGETS.items()}
    final = {"run": graded, "score": runs["score"][graded], "passed": runs["passed"][graded]}
    final |= {name: runs[budget.outcome][graded] for name, budget in BUDGETS.items()}
    during["cost_usd"][runs["cost_usd"][during["run"]] == 0] = 0  # no model, so no price and no cost
    order = np.argsort(np.concatenate([during["run"], graded]), kind="stable")
    return {name: np.concatenate([during[name], final[name]])[order] for name in final}


def _read_checks(runs: Runs) -> dict[str, Array]:
    """gates.parquet of every sweep, with each check's `row` in the outcomes, or -1."""
    names = [
        "round",
        "probe",
        "is_grade",
        "passed",
        "run_score",
        *(budget.check for budget in BUDGETS.values()),
    ]
    tables, rows, offset = [], [], 0
    for sweep in runs.sweeps:
        outcomes, gates = (
            read_table(sweep, "outcomes", ["run_id"]),
            read_table(sweep, "gates", ["run_id", *names]),
        )
        codes, ids = texts([outcomes, gates], "run_id")
        row_of_id = np.full(len(ids), -1)
        row_of_id[codes[: len(outcomes)]] = offset + np.arange(len(outcomes))
        rows.append(row_of_id[codes[len(outcomes) :]])
        tables.append(gates)
        offset += len(outcomes)
    checks = {name: numbers(tables, name) for name in names} | {"row": np.concatenate(rows)}
    checks["used_rounds"] = np.fmin(checks["used_rounds"], checks["round"])  # Format 1 parked no round.
    return checks


def at_budget(runs: Runs, limits: Mapping[str, float]) -> Runs:
    """The runs as they stood when the first of `limits` ran out."""
    for name, amount in limits.items():
        if name not in BUDGETS:
            raise BadInput(f"There is no budget {name!r}. Choose from: {', '.join(BUDGETS)}.")
        if not 0 <= amount < np.inf or (name == "rounds" and (amount < 1 or amount % 1)):
            least = "a whole number from 1" if name == "rounds" else "a number from 0"
            raise BadInput(f"The budget {name} must be {least}, not {amount:g}.")
    if not limits:
        return runs
    notes = [
        f"At a budget of {', '.join(f'{name}={amount:.12g}' for name, amount in limits.items())} per run: "
        "each run has the last score that it earned within the budget, or 0 before its first."
    ]
    if runs.on_unscaled_task().any():
        notes.append("Raw rewards are those of whole runs.")
    steps, unpriced = read_steps(runs), np.zeros(len(runs), bool)
    if "cost_usd" in limits:
        unpriced = runs["graded"] & np.isnan(runs["cost_usd"]) & ~runs.on_unscaled_task()
    for name, amount in limits.items():
        runs = _cut(runs, steps, name, amount)
        steps = {column: values[~(steps[name] > amount * _SLACK)] for column, values in steps.items()}
    if unpriced.any():
        notes.append(f"The cost of {counted(unpriced.sum(), 'run')} is unknown, so they count as ungraded.")
    return replace(runs, columns=runs.columns | {"graded": runs["graded"] & ~unpriced}).noting(*notes)


def _cut(runs: Runs, steps: dict[str, Array], name: str, amount: float) -> Runs:
    budget = BUDGETS[name]
    cut = np.flatnonzero(runs["graded"] & ~runs.on_unscaled_task() & (runs[budget.outcome] > amount * _SLACK))
    last = np.full(len(runs), -1)
    within = np.flatnonzero(steps[name] <= amount * _SLACK)
    np.maximum.at(last, steps["run"][within], within)

    def reached(column: str) -> Array:
        return np.append(steps[column], 0).take(last[cut])  # -1, no step in reach, finds that 0

    # A cut run goes on spending after its last score, so its totals are interpolated up to the budget.
    share = ratio(amount - reached(name), runs[budget.outcome][cut] - reached(name))
    changes = {
        other.outcome: reached(key) + share * (runs[other.outcome][cut] - reached(key))
        for key, other in BUDGETS.items()
    }
    changes["rounds"] = np.maximum(np.ceil(changes["rounds"] / _SLACK), 1)
    past_first_round = reached("rounds") > 1
    changes |= {
        "score": reached("score"),
        "passed": reached("passed"),
        "first_round_score": np.where(past_first_round, runs["first_round_score"][cut], reached("score")),
        "stop_reason": np.full(len(cut), len(runs.words["stop_reason"])),
        "gate_score": np.full(len(cut), np.nan),  # the gap between gate and grade is known only at the end
    }
    columns = dict(runs.columns)
    for column, values in changes.items():
        columns[column] = runs[column].copy()
        columns[column][cut] = values
    words = runs.words | {"stop_reason": [*runs.words["stop_reason"], budget.stop]}
    return replace(runs, columns=columns, words=words)


def curves(runs: Runs) -> list[Row]:
    """Each entry's score, with its interval, at the budgets where it changes."""

    def thinned(used: Array) -> Array:
        amounts = np.unique(used)
        if len(amounts) <= _CURVE_POINTS:
            return amounts
        return np.asarray(np.quantile(amounts, np.linspace(0, 1, _CURVE_POINTS), method="nearest"))

    return [
        {"entry": entry.label, "entry_id": entry.id, "budget": name}
        | dict(zip(("amount", "score", "ci_low", "ci_high"), point, strict=True))
        for entry, name, points in curve_points(Scores(runs.ranked()), thinned)
        for point in points.tolist()
    ]


def next_among(amounts: Array, used: Array) -> Array:
    """For each thing spent, the place of the first of these rising budgets that allows it."""
    return np.asarray(np.searchsorted(amounts * _SLACK, used))


def curve_points(
    scores: Scores, choose_amounts: Callable[[Array], Array]
) -> Iterator[tuple[RankedEntry, str, Array]]:
    """For each entry and budget, rows of an amount, `at_budget`'s score there, and its interval."""
    steps = read_steps(scores.runs)
    first = np.diff(steps["run"], prepend=-1) != 0
    gain = steps["score"] - np.where(first, 0, np.roll(steps["score"], 1))
    entry_of_step, task_of_step = scores.entry_of_run[steps["run"]], scores.task_of_run[steps["run"]]
    for entry in scores.order:
        own = np.flatnonzero(entry_of_step == entry)
        for name in BUDGETS:
            used = steps[name][own]
            if not len(own) or np.isnan(used).any():
                continue
            amounts = choose_amounts(used)
            gains = np.zeros((len(amounts), len(scores.tasks)))
            np.add.at(gains, (next_among(amounts, used), task_of_step[own]), gain[own])
            worst = ratio(gains.cumsum(axis=0), scores.planned[entry]).clip(0, 1)
            low, high = interval(worst, (worst + scores.best[entry] - scores.worst[entry]).clip(0, 1))
            yield scores.entries[entry], name, np.stack([amounts, worst.mean(axis=1).round(12), low, high], 1)
