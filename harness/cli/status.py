"""`harness status`: where each run of a sweep stands, from its journal."""

import time
from collections import Counter

from harness.analysis.display.table import dollars
from harness.budget import Used
from harness.records.history import History, read_history
from harness.records.layout import SweepFolder
from harness.records.lock import is_running
from harness.sweep.plan import load_plan
from harness.tasks.task import Task
from harness.text import visible

LISTED = 50
TITLES = ["run", "state", "round", "score", "failed gate", "turns", "tokens", "time (s)", "cost ($)"]
BY_INTEREST = ["working", "checking", "error", "cancelled", "waiting", "failed", "passed"]


def print_status(sweep: SweepFolder, *, everything: bool) -> None:
    plan, running = load_plan(sweep), is_running(sweep)
    rows, spent_usd = [], 0.0
    for run_id, cell in plan.runs():
        history = read_history(sweep.run(run_id))
        spent_usd += history.spent_usd
        state = _state(history, running)
        rows.append(
            [run_id, state, *_progress(plan.task_of(cell), history, state, plan.entries[cell.entry].priced)]
        )
    counts = Counter(row[1] for row in rows)
    cap = plan.settings.max_sweep_cost_usd
    print(
        f"{sweep.path}: {'running' if running else 'not running'}, {dollars(spent_usd)} spent"
        + (f" of {dollars(cap)}" if cap else "")
    )
    print(", ".join(f"{counts[state]:,} {state}" for state in BY_INTEREST if counts[state]), end="\n\n")
    rows.sort(key=lambda row: BY_INTEREST.index(row[1]))
    shown = rows if everything else rows[: max(LISTED, counts["working"] + counts["checking"])]
    lines = [TITLES, *([visible(cell) for cell in row] for row in shown)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
    if len(shown) < len(rows):
        print(f"and {len(rows) - len(shown):,} more: --all lists them")


def _state(history: History, running: bool) -> str:
    if history.finished:
        return history.finished.status
    if not running:
        return "cancelled"
    return "working" if history.current else "checking" if history.rounds else "waiting"


def _progress(task: Task, history: History, state: str, priced: bool) -> list[str]:
    limits, used, number = task.limits, history.used, len(history.rounds)
    if state == "working" and (current := history.current):
        backoff_s = sum(call.backoff_s for call in current.calls)
        used += current.used + Used(agent_s=max(time.time() - current.began_at - backoff_s, 0))
        number = current.number
    last = next((round for round in reversed(history.rounds) if round.judged), None)
    score, gate = "-", "-"
    if last and last.judged:
        score = "-" if last.judged.score is None else f"{last.judged.score:.3g}"
        if failure := last.failure:
            retries = task.steps[last.step].gates[failure.position].max_retries
            allowed = None if retries is None else retries + 1
            gate = f"{failure.name} {_of(last.judged.attempts[failure.position], allowed)}"
    return [
        _of(number, None if limits.max_continuations is None else limits.max_continuations + 1),
        score,
        gate,
        _of(used.turns, limits.max_turns),
        _of(used.tokens, limits.max_tokens),
        _of(used.agent_s, limits.timeout_s),
        _of(used.cost_usd, limits.max_cost_usd, digits=2) if priced else "no price",
    ]


def _of(used: float, allowed: float | None, digits: int = 0) -> str:
    return f"{used:,.{digits}f}/{'-' if allowed is None else f'{allowed:,.{digits}f}'}"
