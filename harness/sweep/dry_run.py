"""`dry_run=true`: what would run, and the most that it can cost."""

import functools

from harness.budget import Limits
from harness.sweep.checks.settings import check_plan
from harness.sweep.entry import labels
from harness.sweep.plan import Plan
from harness.text import visible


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
    for cell in plan.cells:
        if not cell.run_count:
            continue
        most, so_far = most_per_run(cell.entry, plan.task_of(cell).limits), costs[cell.entry]
        runs[cell.entry] += cell.run_count
        costs[cell.entry] = None if most is None or so_far is None else so_far + most * cell.run_count

    print(f"Tasks ({len(plan.tasks):,}):")
    for key in plan.tasks:
        print(f"  {visible(key)}")
    print(f"Entries ({len(plan.entries)}):")
    for label, count, cost in zip(labels(plan.entries), runs, costs, strict=True):
        print(
            f"  {visible(label)}: {count:,} runs, {'uncapped' if cost is None else f'at most ${cost:,.2f}'}"
        )
    if plan.reused:
        _print_missing(plan)
    print(f"{sum(runs):,} runs. {_ceiling(costs, plan.settings.max_sweep_cost_usd)} Nothing was run.")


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
