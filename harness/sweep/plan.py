"""A sweep's plan: its tasks, its entries, and which is run on which. Saved as plan.json."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import yaml
from pydantic import Field
from pydantic_core import to_json

from harness.config.settings import SweepSettings
from harness.files import replacing
from harness.loop.spec import RunSpec
from harness.records import planned_runs
from harness.records.layout import FORMAT_VERSION, SweepFolder
from harness.schema import Strict, digest, parse
from harness.sweep.entry import Entry, labels
from harness.tasks.host_variables import allowing
from harness.tasks.network import kind
from harness.tasks.task import Task

STORED_INPUTS = b'"$SWEEP/inputs/'  # so that the folder can be moved


class PlannedTask(Strict):
    task: Task
    source: str | None  # where to load it from again; None for `harness solve`
    digest: str = ""


class Cell(planned_runs.Cell):
    task: str  # a key of Plan.tasks
    entry: int


class Plan(Strict):
    format_version: int = FORMAT_VERSION
    settings: SweepSettings
    tasks: dict[str, PlannedTask]
    entries: list[Entry]
    cells: list[Cell]
    skipped: dict[str, str] = Field(default_factory=dict)  # why, by task
    regraded_from: str | None = None
    reused: list[str] = Field(default_factory=list)  # the sweeps that hold the runs which this one leaves out
    origins: dict[str, str] = Field(default_factory=dict)  # of the agents' stored files, by their copies
    planned_at: float | None = None  # when its tasks were read

    @property
    def run_count(self) -> int:
        return sum(cell.run_count for cell in self.cells)

    def runs(self) -> Iterator[tuple[str, Cell]]:
        return ((cell.run_id(attempt), cell) for cell, attempt in planned_runs.in_turn(self.cells))

    def cell_of(self, run_id: str) -> Cell:
        return next(cell for one, cell in self.runs() if one == run_id)

    def task_of(self, cell: Cell) -> Task:
        task = self.entries[cell.entry].applied_to(self.tasks[cell.task].task)
        return allowing(task, self.settings.allow_env)

    def spec(self, run_id: str, cell: Cell, sweep: SweepFolder) -> RunSpec:
        entry, task = self.entries[cell.entry], self.task_of(cell)
        timeouts = [
            one.limits.timeout_s or math.inf for one in (*task.steps, *self.tasks[cell.task].task.steps)
        ]
        return RunSpec(
            run_id=run_id,
            sweep=str(sweep.path),
            task=task,
            agent=entry.agent,
            model=entry.model,
            priced=entry.priced,
            prompts=entry.prompts,
            build=self.settings.build,
            probes=0 if task.step else self.settings.probes,  # One step's score is not the run's.
            proof_key=self.proof_key(cell),
            prove=self.settings.prove,
            solution_timeout_s=max(timeouts) if max(timeouts) < math.inf else None,
            fork=entry.fork,
            regrade=self.regraded_from is not None,
        )

    def proof_key(self, cell: Cell) -> str | None:
        """The task, and those of the sweep's settings that could change its solution's verdict."""
        planned, task = self.tasks[cell.task], self.task_of(cell)
        if not (planned.digest and task.has_solution):
            return None
        verifiers = [(one.timeout_s, one.reward_key, one.network) for one in task.verifiers]
        resources = [one.model_dump() for one in task.all_resources]
        return digest(planned.digest, task.isolation, resources, verifiers, self.settings.allow_env)

    def described(self) -> "Plan":
        """With each cell's columns brought up to date."""
        entries = [
            _entry_columns(entry, label)
            for entry, label in zip(self.entries, labels(self.entries), strict=True)
        ]
        cells = [
            cell.model_copy(
                update={
                    "columns": entries[cell.entry]
                    | _task_columns(self.task_of(cell), self.tasks[cell.task].digest)
                    | {"planned_at": self.planned_at and int(self.planned_at * 1000)}
                }
            )
            for cell in self.cells
        ]
        return self.model_copy(update={"cells": cells})

    def save(self, sweep: SweepFolder) -> None:
        with replacing(sweep.plan) as file:
            file.write(self.model_dump_json(by_alias=True).encode().replace(_inputs(sweep), STORED_INPUTS))


def load_plan(sweep: SweepFolder) -> Plan:
    text = to_json(planned_runs.read_plan(sweep)).replace(STORED_INPUTS, _inputs(sweep))
    return parse(Plan, json.loads(text), sweep.plan)


def _inputs(sweep: SweepFolder) -> bytes:
    """How the JSON for a path among them begins."""
    return to_json(f"{sweep.inputs.resolve()}/")[:-1]


def config_text(configs: list[dict[str, Any]]) -> str:
    return yaml.dump_all(configs, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True)


def save_config(configs: list[dict[str, Any]], sweep: SweepFolder) -> None:
    sweep.config.write_text(config_text(configs), encoding="utf-8")


def cell_name(task: Task, entry_label: str, entry_id: str) -> str:
    """Flat and short for any names, and distinct even where they look alike."""
    readable = [
        re.sub(r"[^A-Za-z0-9.]+", "-", name).strip("-.")[:40] or "x" for name in (task.name, entry_label)
    ]
    return "_".join([*readable, digest(task.key, entry_id)[:8]])


def _entry_columns(entry: Entry, label: str) -> dict[str, Any]:
    return {
        "entry": label,
        "label": entry.label,
        "entry_id": entry.id,
        "entry_settings": json.dumps(entry.settings),
        "agent": entry.agent.name,
        "agent_version": entry.agent.version,
        "model": entry.model and entry.model.id,
    }


def _task_columns(task: Task, task_digest: str) -> dict[str, Any]:
    networks = {kind(task.network_of(verifier)) for verifier in task.verifiers}
    return {
        "suite": task.suite,
        "task": task.name,
        "task_digest": task_digest,
        "tags": json.dumps(task.tags),
        **task.limits.model_dump(),
        **task.resources.model_dump(include={"cpus", "memory_mb"}),
        "isolation": task.isolation,
        "network": kind(task.network),
        "verifier_network": next((one for one in ("public", "allowlist") if one in networks), "none"),
    }
