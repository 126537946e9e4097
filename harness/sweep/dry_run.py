"""`dry_run=true`: what would run, and the most that it can cost."""

import functools
import textwrap

from harness.budget import Limits
from harness.models import Model
from harness.sweep.checks.settings import check_plan
from harness.sweep.entry import labels
from harness.sweep.plan import Plan
from harness.text import visible

WIDTH = 100


def print_plan(plan: Plan) -> None:
    check_plan(plan, plan.cells, keys=False)

    @functools.cache
    def most_per_run(entry: int, limits: Limits) -> float | None:
        if (model := plan.entries[entry].model) is None:
            return 0.0
        from harness.gateway.prices import most_cost

        return most_cost(model, limits) if limits.max_cost_usd or limits.max_tokens else None

    runs = [0] * len(plan.entries)
    costs: list[float | None] = [0.0] * len(plan.entries)
    all_limits: list[set[Limits]] = [set() for _ in plan.entries]
    for cell in plan.cells:
        if not cell.run_count:
            continue
        all_limits[cell.entry].add(limits := plan.task_of(cell).limits)
        most, so_far = most_per_run(cell.entry, limits), costs[cell.entry]
        runs[cell.entry] += cell.run_count
        costs[cell.entry] = None if most is None or so_far is None else so_far + most * cell.run_count

    print(f"Tasks ({len(plan.tasks):,}):")
    for key in plan.tasks:
        print(f"  {visible(key)}")
    print(f"Entries ({len(plan.entries)}):")
    explained: set[str] = set()
    for entry, label, count, cost, limits_of_tasks in zip(
        plan.entries, labels(plan.entries), runs, costs, all_limits, strict=True
    ):
        print(
            f"  {visible(label)}: {count:,} runs, {'uncapped' if cost is None else f'at most ${cost:,.2f}'}"
        )
        if cost and entry.model and (why := _why_so_much(entry.model, limits_of_tasks)) not in explained:
            explained.add(why)
            print(textwrap.fill(why, WIDTH, initial_indent="    ", subsequent_indent="    "))
    if plan.reused:
        _print_missing(plan)
    print(f"{sum(runs):,} runs. {_ceiling(costs, plan.settings.max_sweep_cost_usd)} Nothing was run.")


def _why_so_much(model: Model, all_limits: set[Limits]) -> str:
    from harness.gateway.prices import LARGEST_CONTEXT_WINDOW, context_window, most_cost

    caps = {limits.max_cost_usd for limits in all_limits}
    limit = f"its limit of ${cap:,.2f}" if len(caps) == 1 and (cap := min(caps, key=bool)) else "a limit"
    window, output = context_window(model), model.max_output_tokens
    size = f"{window:,} tokens" if window else f"{LARGEST_CONTEXT_WINDOW:,} tokens (a guess: none is listed)"
    sentences = [
        f"A run stops once it has reached {limit}, so its last call can pass that.",
        f"At worst that call costs ${most_cost(model, Limits(max_turns=1)):,.2f}:",
        f"it fills a context window of {size},",
        f"and {output:,} of them are output." if output else "and any of them may be output.",
    ]
    if None in caps:
        sentences.append(
            "limits.max_tokens leaves out cached input, so each turn may also read such a window."
        )
    settings = {
        "limits.max_cost_usd": None not in caps,
        "context_window": window,
        "max_output_tokens": output,
    }
    if unset := [f"{name}=" for name, is_set in settings.items() if not is_set]:
        sentences.append(f"For a closer bound, set {' and '.join(unset)}.")
    return " ".join(sentences)


def _print_missing(plan: Plan) -> None:
    held = sum(cell.attempts for cell in plan.cells) - plan.run_count
    print(
        f"The reused sweeps hold {held:,} of the runs. "
        + ("Missing:" if plan.run_count else "None is missing.")
    )
    for cell in plan.cells:
        if cell.run_count:
            print(visible(f"  {cell.task}, {cell.columns['entry']}: {cell.run_count:,} of {cell.attempts:,}"))


def _ceiling(costs: list[float | None], cap_usd: float | None) -> str:
    total = None if None in costs else sum(filter(None, costs))
    if cap_usd and (total is None or total > cap_usd):
        return (
            f"The most that they can cost is ${cap_usd:,.2f}, plus the calls in flight when that is reached."
        )
    if total is None:
        return "The cost is uncapped: set limits.max_cost_usd or max_sweep_cost_usd."
    return f"The most that they can cost is ${total:,.2f}."
