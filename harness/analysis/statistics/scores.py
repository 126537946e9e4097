"""Runs gathered into a grid of entries by tasks, so that every task weighs the same."""

from functools import cached_property

import numpy as np

from harness.analysis.reading.parquet import Array
from harness.analysis.reading.runs import Runs
from harness.analysis.statistics.within_tasks import Attempts


def ratio(numerator: Array, denominator: Array) -> Array:
    """NaN where there is nothing to divide by."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))


def over_tasks(values: Array, among: Array | bool = True) -> Array:
    """Each entry's mean over tasks. One unknown value makes it unknown."""
    among = np.broadcast_to(among, values.shape)
    return ratio(np.where(among, values, 0).sum(axis=1), among.sum(axis=1))


class Scores:
    """Every grid has a row per entry and a column per task.

    All entries answer for all the tasks. Where one has no run on a task's newest version, `present` is
    false, and `planned` holds the runs that are missing.
    """

    def __init__(self, runs: Runs) -> None:
        self.runs = runs
        entries, self.entry_of_run = _renumber(runs["entry"])
        tasks, self.task_of_run = _renumber(runs["task"])
        self.entries = [runs.entries[index] for index in entries]
        self.tasks = [runs.tasks[index] for index in tasks]
        self._cell = self.entry_of_run * len(tasks) + self.task_of_run

        current, self.outdated = self.total(~runs["outdated"]), self.total(runs["outdated"])
        self.present = current > 0
        known = np.where(self.present, current, self.outdated)
        usual = known.min(axis=1, where=known > 0, initial=np.inf, keepdims=True)
        self.planned = np.where(known > 0, known, usual)
        self.graded = self.total(runs["graded"])
        earned = self.total(np.where(runs["graded"], runs["score"], 0))
        self.observed = ratio(earned, self.graded)
        self.worst = ratio(earned, self.planned)  # had every ungraded run scored 0
        self.best = ratio(earned + (self.planned - self.graded), self.planned)  # had each scored 1
        # Rounded, so that the order in which floats were added cannot break a tie.
        self.score = over_tasks(self.worst).round(12)
        self.order = sorted(range(len(entries)), key=lambda e: (-self.score[e], self.entries[e].label))
        # A report's ties and its pairs rest on the same slow tests.
        self.leads_tested: dict[tuple[int, int, bytes], float] = {}

    def total(self, values: Array) -> Array:
        shape = len(self.entries), len(self.tasks)
        return np.bincount(self._cell, values, shape[0] * shape[1]).astype(float, copy=False).reshape(shape)

    def mean(self, values: Array, among: Array | bool = True) -> Array:
        """Each entry's mean over its graded runs, task by task and then over tasks."""
        among = self.runs["graded"] & among
        counts = self.total(among)
        return over_tasks(ratio(self.total(np.where(among, values, 0)), counts), counts > 0)

    def worst_mean(self, values: Array) -> Array:
        """The same over all planned runs, an ungraded one counting as 0."""
        return over_tasks(ratio(self.total(np.where(self.runs["graded"], values, 0)), self.planned))

    @cached_property
    def attempts(self) -> list[tuple[Attempts, Attempts]]:
        """Each entry's scores run by run, in the worst case and in the best."""
        counts, graded = self.planned.astype(int), np.flatnonzero(self.runs["graded"])
        ungraded = (counts - self.graded.astype(int)).ravel()
        order = graded[np.argsort(self._cell[graded], kind="stable")]
        scores = np.full(counts.sum(), np.nan)
        scores[np.arange(len(order)) + ungraded.cumsum()[self._cell[order]]] = self.runs["score"][order]
        found = []
        for own_counts, own in zip(counts, np.split(scores, counts.sum(axis=1).cumsum()), strict=False):
            unknown = np.isnan(own)
            worst = Attempts(own_counts, np.where(unknown, 0, own))
            found.append((worst, Attempts(own_counts, np.where(unknown, 1, own)) if unknown.any() else worst))
        return found


def _renumber(codes: Array) -> tuple[Array, Array]:
    used = np.bincount(codes) > 0
    return np.flatnonzero(used), (np.cumsum(used) - 1)[codes]
