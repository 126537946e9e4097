"""The runs of one or many sweeps, as columns."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from harness.analysis.reading.parquet import Array, numbers, open_sweeps, read_table, texts
from harness.errors import BadInput
from harness.records.labels import distinctions
from harness.records.layout import SweepFolder
from harness.records.tables.columns import TOKEN_COUNTS

# What must be equal for two runs of a task to be comparable.
CONDITIONS = (
    *("task_digest", "image_id", "isolation", "network", "verifier_network", "harness_version"),
    *("max_continuations", "max_turns", "max_tokens", "timeout_s", "max_cost_usd", "cpus", "memory_mb"),
)
_TEXTS = ("suite", "task", "entry", "entry_id", "entry_settings", "status", "stop_reason", *CONDITIONS[:6])
_NUMBERS = (
    *("score", "first_round_score", "gate_score", "grade_score", "reward", "unscaled", "helped"),
    *("rounds", "turns", "budget_tokens", "cost_usd", "budget_cost_usd", "interrupted_cost_usd", "agent_s"),
    *TOKEN_COUNTS,
    *CONDITIONS[6:],
)


@dataclass(frozen=True)
class RankedEntry:
    id: str
    label: str  # unique among the entries loaded together
    settings: str


@dataclass(frozen=True)
class Task:
    suite: str
    name: str

    def __str__(self) -> str:
        return f"{self.suite}/{self.name}" if self.suite else self.name


@dataclass(frozen=True)
class Runs:
    """Columns of equal length, named as in outcomes.parquet.

    `entry` and `task` index `entries` and `tasks`, and other text indexes `words`. `row` is the run's place
    in the sweeps' tables put end to end. `graded`, `passed` and `estimated` (of the cost) are flags.
    """

    sweeps: list[SweepFolder]
    entries: list[RankedEntry]
    tasks: list[Task]
    words: dict[str, list[str]]
    columns: dict[str, Array]

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def __len__(self) -> int:
        return len(self["row"])

    def where(self, keep: Array) -> "Runs":
        if keep.all():
            return self
        rows = np.flatnonzero(keep)
        return replace(self, columns={name: values[rows] for name, values in self.columns.items()})

    def has(self, column: str, *words: str) -> Array:
        return np.isin(self[column], [code for code, word in enumerate(self.words[column]) if word in words])

    def on_unscaled_task(self) -> Array:
        return np.isin(self["task"], self["task"][self["unscaled"] == 1])

    def ranked(self) -> "Runs":
        """The runs that scores rest on: no person helped, and the task scores from 0 to 1."""
        return self.where((self["helped"] != 1) & ~self.on_unscaled_task())

    def by_suite(self) -> Iterable[tuple[str | None, "Runs"]]:
        """All the runs under None and, if there are several suites, each suite's under its name."""
        yield None, self
        suites = {self.words["suite"][code]: code for code in np.unique(self["suite"])}
        for suite in sorted(suites) if len(suites) > 1 else ():
            yield suite, self.where(self["suite"] == suites[suite])


def load_runs(paths: Iterable[str | Path]) -> Runs:
    sweeps = open_sweeps(paths)
    _refuse_shared_runs(sweeps)
    tables = [read_table(sweep, "outcomes", _TEXTS + _NUMBERS) for sweep in sweeps]
    columns = {name: numbers(tables, name) for name in _NUMBERS}
    # One broken stream among a million calls must not leave an entry without a cost.
    charged = columns.pop("budget_cost_usd")
    columns["estimated"] = np.isnan(columns["cost_usd"]) & ~np.isnan(charged)
    columns["cost_usd"] = np.where(columns["estimated"], charged, columns["cost_usd"])
    words = {}
    for name in _TEXTS:
        columns[name], words[name] = texts(tables, name)

    def word(name: str, row: int) -> str:
        return words[name][int(columns[name][row])]

    task_keys = columns["suite"] * len(words["task"]) + columns["task"]
    _, firsts, task = np.unique(task_keys, return_index=True, return_inverse=True)
    tasks = [Task(word("suite", row), word("task", row)) for row in firsts]
    _, firsts, entry = np.unique(columns["entry_id"], return_index=True, return_inverse=True)
    entries = [
        RankedEntry(word("entry_id", row), word("entry", row), word("entry_settings", row)) for row in firsts
    ]
    columns |= {"task": task, "entry": entry, "row": np.arange(len(task))}

    runs = Runs(sweeps, _told_apart(entries), tasks, words, columns)
    has_result = ~np.isnan(columns["score"]) | (columns["unscaled"] == 1)
    columns["graded"] = runs.has("status", "passed", "failed") & has_result
    columns["passed"] = runs.has("status", "passed") & has_result
    return runs


def _refuse_shared_runs(sweeps: list[SweepFolder]) -> None:
    if len(sweeps) == 1:
        return
    tables = [read_table(sweep, "outcomes", ["run_id", "started_at"]) for sweep in sweeps]
    (ids, names), started = texts(tables, "run_id"), numbers(tables, "started_at")
    source = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    order = np.lexsort((started, ids))
    # A run that never started has NaN there, which equals nothing.
    for repeat in np.flatnonzero((np.diff(ids[order]) == 0) & (np.diff(started[order]) == 0))[:1]:
        first, second = order[repeat : repeat + 2]
        raise BadInput(
            f"{sweeps[source[first]].path} and {sweeps[source[second]].path} hold the same runs "
            f"(such as {names[ids[first]]}): one is a regrade or a copy of the other, so they are not "
            "independent attempts. Give only one of them."
        )


def _told_apart(entries: list[RankedEntry]) -> list[RankedEntry]:
    """Where entries share a label, add the settings in which they differ."""
    labels = [entry.label for entry in entries]
    added = distinctions(labels, [json.loads(entry.settings or "{}") for entry in entries])
    return [
        replace(entry, label=f"{entry.label} ({more})") if more else entry
        for entry, more in zip(entries, added, strict=True)
    ]
