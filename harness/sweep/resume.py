"""Takes a sweep up again: with the same tasks and entries, and with any budget raised."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from harness.analysis.display.table import listed
from harness.config.settings import Overrides, SweepSettings
from harness.errors import BadInput, refuse
from harness.models import Provider
from harness.records.history import read_history
from harness.records.layout import SweepFolder
from harness.schema import parse
from harness.sweep.entry import Entry
from harness.sweep.inputs import relocated, with_own_copies
from harness.sweep.plan import Plan, PlannedTask
from harness.sweep.planning import agent_digest
from harness.tasks.discovery import candidates
from harness.tasks.identity import content_digest
from harness.tasks.task import Task

BUDGETS = ["limits", "gates", "attempts"]
HOW_TO_REACH_A_PROVIDER = {
    "base_url",
    "api_key_env",
    "headers",
    "patience_s",
    "outage_patience_s",
    "silence_s",
}
NAMES_SHOWN = 5

log = logging.getLogger(__name__)


def extend(plan: Plan, sweep: SweepFolder, changes: dict[str, Any]) -> Plan:
    refuse(_unchangeable(plan, changes))
    raised = Overrides.given(changes)
    entries = [_extended(entry, raised, changes.get("providers", {})) for entry in plan.entries]
    if len({entry.id for entry in entries}) < len(entries):
        raise BadInput("that would make two of this sweep's entries the same. Start a new sweep for it.")
    attempts = changes.get("attempts")
    most = max(cell.attempts for cell in plan.cells)
    if attempts is not None and (type(attempts) is not int or attempts < most):
        raise BadInput(f"attempts={attempts}: the sweep has {most} already, and can only gain more")
    extended = plan.model_copy(
        update={
            "settings": with_settings(plan.settings, changes),
            "entries": entries,
            "cells": [cell.model_copy(update={"attempts": attempts or cell.attempts}) for cell in plan.cells],
        }
    )
    refuse(_lowered(plan, extended, sweep))
    return extended.described()


def with_settings(settings: SweepSettings, changes: dict[str, Any]) -> SweepSettings:
    merged = settings.model_dump()
    for name in merged.keys() & changes.keys():
        value = changes[name]
        merged[name] = (
            merged[name] | value if isinstance(merged[name], dict) and isinstance(value, dict) else value
        )
    return parse(SweepSettings, merged, "settings")


def _unchangeable(plan: Plan, changes: dict[str, Any]) -> Iterator[str]:
    free = [*SweepSettings.model_fields, *([] if plan.regraded_from else BUDGETS), "providers"]
    for name, value in changes.items():
        present = {str(used) for entry in plan.entries if (used := entry.settings.get(name)) is not None}
        if name not in free and present != {str(value)}:
            uses = f", which uses {', '.join(sorted(present))}" if present else ""
            yield (
                f"{name} cannot change in this sweep{uses}: "
                f"its runs would not be comparable. Start a new one. What can change: {', '.join(free)}."
            )
    if isinstance(providers := changes.get("providers"), dict):
        for name in providers.keys() - {entry.model.provider_name for entry in plan.entries if entry.model}:
            yield f"providers.{name}: no model of this sweep is served by a provider of that name"
    if isinstance(gates := changes.get("gates"), dict):
        for name in gates.keys() & {"timeout_s", "feedback"}:
            yield f"gates.{name} cannot change in a sweep: its runs would not be comparable. Start a new one."


def _extended(entry: Entry, raised: Overrides, providers: Any) -> Entry:
    old = entry.overrides
    overrides = old.model_copy(
        update={"limits": old.limits | raised.limits, "gates": old.gates | raised.gates}
    )
    model = entry.model
    if model and isinstance(providers, dict) and (moved := providers.get(model.provider_name)):
        if not isinstance(moved, dict) or moved.keys() - HOW_TO_REACH_A_PROVIDER:
            raise BadInput(f"of a provider, only {', '.join(sorted(HOW_TO_REACH_A_PROVIDER))} can change")
        provider = parse(Provider, model.provider.model_dump() | moved, f"providers.{model.provider_name}")
        model = model.model_copy(update={"provider": provider})
    return entry.model_copy(update={"overrides": overrides, "model": model})


def _lowered(before: Plan, after: Plan, sweep: SweepFolder) -> Iterator[str]:
    """Under a raised budget the runs so far would have gone just the same way. Under a lowered one, not."""
    for cell in before.cells:
        old, new = before.task_of(cell), after.task_of(cell)
        if old.later_steps and (old.limits, old.gates) != (new.limits, new.gates):
            yield f"{old.key} has steps, and a raised limit would have changed its earlier ones. Run it anew."
        for (name, was), (_, now) in zip(old.limits, new.limits, strict=True):
            if now is not None and (was is None or now < was):
                has = "no cap" if was is None else was
                yield f"limits.{name} can only be raised, and {old.key} has {has}"
        for position, (gate, changed) in enumerate(zip(old.gates, new.gates, strict=True)):
            if changed.max_retries is None or changed.max_retries == gate.max_retries:
                continue
            retried = gate.max_retries
            if retried is None:  # There was no cap, so what matters is how many retries the runs have had.
                histories = (read_history(sweep.run(cell.run_id(n + 1))) for n in range(cell.attempts))
                earlier = (round.judged for history in histories for round in history.rounds[:-1])
                retried = max((judged.attempts[position] for judged in earlier if judged), default=0)
            if changed.max_retries < retried:
                yield f"gates.max_retries can only be raised, and {old.key} has had {retried}"


def with_sound_inputs(plan: Plan, sweep: SweepFolder) -> Plan:
    """Refuses stored files that are not the planned ones. An edit to the originals only earns a notice."""
    if plan.format_version == 1:  # Those kept no copies, so the originals must be as they were.
        refuse(f"{what} has changed since the sweep began. Put it back as it was." for what in _changed(plan))
        return with_own_copies(plan, sweep)
    refuse(
        f"the sweep's own copy of {what} is damaged. Copy its folder again, whole." for what in _changed(plan)
    )
    current, unreadable = reload_tasks(plan.tasks.values())
    originals = plan.model_copy(
        update={
            "tasks": {
                key: plan.tasks[key].model_copy(update={"task": task}) for key, task in current.items()
            },
            "entries": relocated(plan.entries, lambda path: Path(plan.origins.get(str(path), path))),
        }
    )
    edited = [*(f"the task {key}" for key in unreadable), *_changed(originals)]
    if edited and not plan.regraded_from:  # Its tasks are a blend of old and new.
        log.warning(
            "Changed since the sweep began: %s. It goes on with its own copies. "
            "`harness regrade` takes up corrected verifiers.",
            listed(edited, NAMES_SHOWN),
        )
    return plan


def _changed(plan: Plan) -> Iterator[str]:
    def differs(digest_of: Callable[[Any], str | None], value: object, planned: str | None) -> bool:
        try:
            return digest_of(value) != planned
        except (BadInput, OSError):
            return True

    for key, planned in plan.tasks.items():
        if differs(content_digest, planned.task, planned.digest):
            yield f"the task {key}"
    for entry in plan.entries:
        if differs(agent_digest, entry.agent, entry.agent_digest):
            yield f"the agent {entry.short_label}"


def reload_tasks(planned: Iterable[PlannedTask]) -> tuple[dict[str, Task], dict[str, str]]:
    """As their files are now, and what is wrong with those that do not load. Gone ones are in neither."""
    by_source = defaultdict(list)
    for one in planned:
        by_source[one.source].append(one.task)
    tasks: dict[str, Task] = {}
    problems: dict[str, str] = {}
    for source, known in by_source.items():
        loaders = {}
        try:
            for name, load in candidates(Path(source)) if source and Path(source).exists() else []:
                loaders[name] = load
        except BadInput as problem:
            if Path(str(source)).is_file() and not loaders:
                problems |= {task.key: str(problem) for task in known}
        for task in known:
            try:
                if task.name in loaders:
                    tasks[task.key] = loaders[task.name]().model_copy(update={"suite": task.suite})
            except BadInput as problem:
                problems[task.key] = str(problem)
    return tasks, problems
