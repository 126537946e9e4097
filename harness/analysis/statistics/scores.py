"""Runs gathered into a grid of entries by tasks, so that every task weighs the same."""

import numpy as np

from harness.analysis.reading.parquet import Array
from harness.analysis.reading.runs import Runs


def ratio(numerator: Array, denominator: Array) -> Array:
    """NaN where there is nothing to divide by."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))


def over_tasks(values: Array, present: Array) -> Array:
    """Each entry's mean over its present tasks. One unknown value makes it unknown."""
    return ratio(np.where(present, values, 0).sum(axis=1), present.sum(axis=1))


class Scores:
    """Every grid has a row per entry and a column per task, and is NaN where an entry lacks the task."""

    def __init__(self, runs: Runs) -> None:
        self.runs = runs
        entries, self.entry_of_run = _renumber(runs["entry"])
        tasks, self.task_of_run = _renumber(runs["task"])
        self.entries = [runs.entries[index] for index in entries]
        self.tasks = [runs.tasks[index] for index in tasks]
        self._cell = self.entry_of_run * len(tasks) + self.task_of_run

        self.planned = self.total(np.ones(len(runs)))
        self.graded = self.total(runs["graded"])
        self.present = self.planned > 0
        earned = self.total(np.where(runs["graded"], runs["score"], 0))
        self.observed = ratio(earned, self.graded)
        self.worst = ratio(earned, self.planned)  # had every ungraded run scored 0
        self.best = ratio(earned + (self.planned - self.graded), self.planned)  # had each scored 1
        # Rounded, so that the order in which floats were added cannot break a tie.
        self.score = over_tasks(self.worst, self.present).round(12)
        self.order = sorted(range(len(entries)), key=lambda e: (-self.score[e], self.entries[e].label))

    def total(self, values: Array) -> Array:
        shape = len(self.entries), len(self.tasks)
        return np.bincount(self._cell, values, shape[0] * shape[1]).reshape(shape)

    def mean(self, values: Array, among: Array | bool = True) -> Array:
        """Each entry's mean over its graded runs, task by task and then over tasks."""
        among = self.runs["graded"] & among
        counts = self.total(among)
        return over_tasks(ratio(self.total(np.where(among, values, 0)), counts), counts > 0)

    def worst_mean(self, values: Array) -> Array:
        """The same over all planned runs, an ungraded one counting as 0."""
        totals = self.total(np.where(self.runs["graded"], values, 0))
        return over_tasks(ratio(totals, self.planned), self.present)


def _renumber(codes: Array) -> tuple[Array, Array]:
    used = np.bincount(codes) > 0
    return np.flatnonzero(used), (np.cumsum(used) - 1)[codes]
