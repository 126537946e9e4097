"""The runs of one or many sweeps, as columns."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from harness.analysis.reading.parquet import Array, numbers, read_table, texts
from harness.analysis.reading.sweeps import Folder, Sweeps, with_reused
from harness.errors import BadInput
from harness.records.labels import distinctions, public_label, public_settings
from harness.records.layout import SweepFolder
from harness.records.tables.columns import SCHEMAS, TOKEN_COUNTS

LIMITS = ("max_continuations", "max_turns", "max_tokens", "timeout_s", "max_cost_usd")
_SYSTEM = ("image_id", "isolation", "network", "verifier_network", "harness_version")
# What must be equal for two runs of one version of a task to be comparable.
CONDITIONS = (*_SYSTEM, *LIMITS, "cpus", "memory_mb")
PROVIDER_TROUBLE = ("retries", "empty_replies", "refusals")
_TEXTS = (
    *("suite", "task", "task_digest", "tags", "status", "stop_reason", "flags", *_SYSTEM),
    *("entry", "entry_id", "entry_settings", "label", "agent"),
)
_NUMBERS = (
    *("score", "first_round_score", "gate_score", "grade_score", "reward", "unscaled", "helped", "proved"),
    *("rounds", "turns", "budget_tokens", "cost_usd", "budget_cost_usd", "interrupted_cost_usd", "agent_s"),
    *("planned_at", "started_at", "outdated", "cpus", "memory_mb"),
    *(*TOKEN_COUNTS, *LIMITS, *PROVIDER_TROUBLE),
)


@dataclass(frozen=True)
class RankedEntry:
    """Its label and settings are safe to publish."""

    id: str
    label: str  # unique among the entries loaded together
    settings: str
    in_baseline: bool = False


@dataclass(frozen=True)
class Task:
    suite: str
    name: str
    tags: tuple[str, ...] = field(default=(), compare=False)

    def __str__(self) -> str:
        return f"{self.suite}/{self.name}" if self.suite else self.name


@dataclass(frozen=True)
class Runs:
    """Columns of equal length, named as in outcomes.parquet.

    `entry` and `task` index `entries` and `tasks`, and other text indexes `words`. `row` is the run's place
    in the sweeps' tables put end to end, and `sweep` indexes `sweeps`. `graded`, `passed`, `estimated`
    (of the cost) and `outdated` (on an older version of its task, and so not graded) are flags.
    """

    sweeps: list[SweepFolder]
    entries: list[RankedEntry]
    tasks: list[Task]
    words: dict[str, list[str]]
    columns: dict[str, Array]
    notes: tuple[str, ...] = ()  # on how they were found, chosen or cut

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def __len__(self) -> int:
        return len(self["row"])

    def where(self, keep: Array) -> "Runs":
        if keep.all():
            return self
        rows = np.flatnonzero(keep)
        return replace(self, columns={name: values[rows] for name, values in self.columns.items()})

    def noting(self, *notes: str) -> "Runs":
        return replace(self, notes=(*self.notes, *notes))

    def outcomes(self) -> Iterator[tuple[SweepFolder, "Runs", pa.Table]]:
        """Each sweep, with those of these runs that are its own, and their rows of its outcomes.parquet."""
        first_row = 0
        for number, sweep in enumerate(self.sweeps):
            table, own = read_table(sweep, "outcomes"), self.where(self["sweep"] == number)
            yield sweep, own, table if len(own) == len(table) else table.take(own["row"] - first_row)
            first_row += len(table)

    def has(self, column: str, *words: str) -> Array:
        return np.isin(self[column], [code for code, word in enumerate(self.words[column]) if word in words])

    def on_unscaled_task(self) -> Array:
        return np.isin(self["task"], self["task"][self["unscaled"] == 1])

    def ranked(self) -> "Runs":
        """The runs that scores rest on: no person helped, and the task scores from 0 to 1."""
        return self.where((self["helped"] != 1) & ~self.on_unscaled_task())


def load_runs(paths: Sequence[Folder], baseline: Sequence[Folder] = ()) -> Runs:
    """Runs of one entry are pooled, except that those of the `baseline` sweeps are kept apart."""
    for path in paths:
        if Path(path).resolve() in {Path(old).resolve() for old in baseline}:
            raise BadInput(
                f"{path} is also the baseline, so no drop could be found. Give two different sweeps."
            )
    own = with_reused(paths, never=baseline)
    other = with_reused(baseline, never=paths) if baseline else Sweeps()
    sweeps = own.folders + other.folders
    columns, words = _read_outcomes(sweeps, own.not_played)
    is_run = columns["sweep"] < len(sweeps)
    in_baseline = is_run & (columns["sweep"] >= len(own.folders))
    oldest_first = np.argsort(columns["planned_at"], kind="stable")

    def numbered(keys: Array) -> tuple[Array, Array]:
        """Codes from 0 for the keys, and a row of each."""
        _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
        return codes, firsts

    def newest(name: str, codes: Array) -> list[str]:
        """For each code, the text that the latest sweep to give one gave."""
        rows, found = oldest_first[columns[name][oldest_first] > 0], np.zeros(codes.max(initial=-1) + 1, int)
        found[codes[rows]] = columns[name][rows]
        return [words[name][word] for word in found]

    task, _ = numbered(columns["suite"] * len(words["task"]) + columns["task"])
    tasks = [
        Task(suite, name, tuple(json.loads(tags)) if tags else ())
        for suite, name, tags in zip(*(newest(name, task) for name in ("suite", "task", "tags")), strict=True)
    ]
    entry, firsts = numbered(2 * columns["entry_id"] + in_baseline)
    described = (newest(name, entry) for name in ("entry_id", "label", "entry", "entry_settings"))
    entries = [
        _entry(entry_id, label, default_label, json.loads(settings or "{}"), bool(apart))
        for entry_id, label, default_label, settings, apart in zip(
            *described, in_baseline[firsts], strict=True
        )
    ]
    columns |= {"task": task, "entry": entry}
    runs = Runs(sweeps, _told_apart(entries), tasks, words, columns, (*own.notes, *other.notes))

    columns["outdated"] = _outdated(runs)
    columns["unscaled"][columns["outdated"]] = 0
    has_result = (~np.isnan(columns["score"]) | (columns["unscaled"] == 1)) & ~columns["outdated"]
    columns["graded"] = runs.has("status", "passed", "failed") & has_result
    columns["passed"] = runs.has("status", "passed") & has_result
    return runs.where(is_run & ~_played_again(runs, own, 0) & ~_played_again(runs, other, len(own.folders)))


def _entry(entry_id: str, label: str, default: str, settings: dict[str, object], apart: bool) -> RankedEntry:
    label = label or public_label(default, settings)
    return RankedEntry(entry_id, label, json.dumps(public_settings(settings)), apart)


def _read_outcomes(
    sweeps: list[SweepFolder], not_played: list[dict[str, Any]]
) -> tuple[dict[str, Array], dict[str, list[str]]]:
    """What was planned and not played comes last. It still gives the latest versions, tags and labels."""
    tables = [read_table(sweep, "outcomes", _TEXTS + _NUMBERS) for sweep in sweeps]
    if not_played:
        tables.append(pa.Table.from_pylist(not_played, SCHEMAS["outcomes"]))
    columns, words = {name: numbers(tables, name) for name in _NUMBERS}, {}
    for name in _TEXTS:
        columns[name], words[name] = texts(tables, name)
    columns["sweep"] = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    columns["row"] = np.arange(len(columns["sweep"]))
    # One broken stream among a million calls must not leave an entry without a cost.
    charged = columns.pop("budget_cost_usd")
    columns["estimated"] = np.isnan(columns["cost_usd"]) & ~np.isnan(charged)
    columns["cost_usd"] = np.where(columns["estimated"], charged, columns["cost_usd"])
    # A sweep that does not say when it was planned was planned just before its first run.
    began = np.full(len(tables), np.nan)
    np.fmin.at(began, columns["sweep"], columns["started_at"])
    planned = columns["planned_at"]
    columns["planned_at"] = np.where(np.isnan(planned), np.nan_to_num(began)[columns["sweep"]], planned)
    return columns, words


def _outdated(runs: Runs) -> Array:
    """A task's newest version is the one that a sweep read last, even if an older sweep was resumed since.

    A published row that says it is outdated cannot name the newest version, even where no other row does.
    """
    newest, task, version = np.full(len(runs.tasks), -1), runs["task"], runs["task_digest"]
    may_be_newest = runs["outdated"] != 1
    newest[task[may_be_newest]] = version[may_be_newest]
    rows = np.flatnonzero(may_be_newest & np.isin(task, task[version != newest[task]]))
    rows = rows[np.lexsort((np.nan_to_num(runs["started_at"][rows]), runs["planned_at"][rows]))]
    newest[task[rows]] = version[rows]
    return np.asarray(version != newest[task])


def _played_again(runs: Runs, sweeps: Sweeps, offset: int) -> Array:
    """The ungraded runs of reused sweeps whose place a run of the reusing sweep has taken."""
    replaced, cell = np.zeros(len(runs), bool), runs["entry"] * len(runs.tasks) + runs["task"]
    place = {sweep: offset + number for number, sweep in enumerate(sweeps.folders)}

    def current(*folders: SweepFolder) -> Array:
        return np.asarray(np.isin(runs["sweep"], [place[one] for one in folders]) & ~runs["outdated"])

    for sweep in sorted(sweeps.sources, key=lambda one: runs["planned_at"][current(one)].max(initial=0)):
        room = np.bincount(cell[current(sweep)], minlength=cell.max(initial=0) + 1)
        for row in np.flatnonzero(current(*sweeps.all_sources(sweep)) & ~runs["graded"] & ~replaced):
            replaced[row] = room[cell[row]] > 0
            room[cell[row]] -= 1
    return replaced


def _told_apart(entries: list[RankedEntry]) -> list[RankedEntry]:
    """Where entries share a label, add the settings in which they differ."""
    namesakes = [f"{entry.in_baseline} {entry.label}" for entry in entries]
    added = distinctions(namesakes, [json.loads(entry.settings) for entry in entries])
    return [
        replace(entry, label=f"{entry.label} ({more})") if more else entry
        for entry, more in zip(entries, added, strict=True)
    ]
