"""What can be found wrong with a plan before anything is spent."""

import logging
from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit

from harness.agents.cli.settings import CliSettings
from harness.agents.extensions.settings import Extensions
from harness.errors import BadInput, refuse
from harness.models import Model
from harness.sweep.checks.task_support import missing_variables
from harness.sweep.plan import Cell, Plan
from harness.tasks.task import SOLVE, Task

log = logging.getLogger(__name__)


def check_plan(plan: Plan, cells: list[Cell], *, keys: bool = True) -> None:
    """Needs no engine. A dry run needs no API key either."""
    if not plan.regraded_from:  # No agent will play.
        refuse(_problems(plan, cells, keys))


def _problems(plan: Plan, cells: list[Cell], keys: bool) -> Iterator[str]:
    capped = {
        cell.entry
        for cell in cells
        if plan.settings.max_sweep_cost_usd or plan.task_of(cell).limits.max_cost_usd
    }
    for index in sorted({cell.entry for cell in cells}):
        entry = plan.entries[index]
        if model := entry.model:
            from harness.gateway.preflight import check_model

            try:
                check_model(model, needs_price=index in capped, needs_keys=keys)
            except BadInput as problem:
                yield str(problem)
            if cli := entry.agent.cli:
                yield from _settings_problems(entry.agent.name, cli, model)
    for cell in cells:
        task = plan.task_of(cell)
        yield from _out_of_reach(plan.entries[cell.entry].agent.extensions, task)
        yield from missing_variables(task, solution=plan.entries[cell.entry].agent.kind == "oracle")
        if plan.entries[cell.entry].agent.kind == "oracle" and not task.has_solution:
            yield f"{task.key} has no solution/{SOLVE} for the oracle. Add it, or set exclude={task.name}"


def _out_of_reach(extensions: Extensions, task: Task) -> Iterator[str]:
    for name, server in extensions.mcp_servers.items():
        host = urlsplit(server.url or "").hostname or ""
        if "." in host and not host.startswith("127.") and not task.may_reach(host):
            lack = "has no network" if task.network == "none" else "does not allow that host"
            yield (
                f"{task.key} {lack}, so its agent cannot reach the MCP server {name} at {host}. "
                f"Give the server a `command`, or set exclude={task.name}"
            )


def _settings_problems(agent: str, cli: CliSettings, model: Model) -> Iterator[str]:
    from harness.gateway.prices import context_window

    if model.reasoning and model.reasoning not in cli.reasoning:
        levels = ", ".join([*cli.reasoning, "null"])
        yield f"{agent} has no reasoning={model.reasoning}. Choose from: {levels}"
    if not cli.placeholders & {"CONTEXT_WINDOW", "CONTEXT_CAP"}:
        if model.context_window:
            log.warning("%s cannot be told a context window, so context_window= has no effect on it.", agent)
    elif not (model.provider.scripts or context_window(model)):
        log.warning(
            "No context window is listed for %s, so %s may compact at the wrong time. Set context_window=.",
            *(model.id, agent),
        )


def check_capacity(plan: Plan, cells: Iterable[Cell], cpus: float, memory_mb: int, gpus: int) -> None:
    """A task that gets less than it asks for would score lower in silence."""

    def problems() -> Iterator[str]:
        for cell in cells:
            task = plan.task_of(cell)
            for name, available in (("cpus", cpus), ("memory_mb", memory_mb), ("gpus", gpus)):
                if (wanted := max(getattr(each, name) or 0 for each in task.all_resources)) > available:
                    yield (
                        f"{task.key} asks for {name}={wanted:g}, and the engine has {available:g}. "
                        f"Set resources.{name}={available:g} to run it with less, or exclude={task.name}"
                    )

    refuse(problems())
