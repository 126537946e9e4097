"""What a reader must know before comparing the rows of a table."""

from collections import Counter

import numpy as np

from harness.analysis.display.table import counted, listed
from harness.analysis.reading.parquet import Array
from harness.analysis.reading.runs import CONDITIONS, Runs
from harness.analysis.statistics.scores import Scores

_NAMES = {
    "task_digest": "The task version",
    "image_id": "The image",
    "harness_version": "The harness version",
}


def _by_entry(runs: Runs, entries: Array) -> str:
    return listed(f"{n} of {runs.entries[entry].label}" for entry, n in enumerate(np.bincount(entries)) if n)


def estimates(runs: Runs) -> list[str]:
    if not len(entries := runs["entry"][runs["estimated"]]):
        return []
    return [
        f"The cost of {counted(len(entries), 'run')} ({_by_entry(runs, entries)}) includes an estimate "
        "for calls whose usage the provider did not report."
    ]


def left_out(runs: Runs) -> list[str]:
    notes = []
    if len(helped := runs["entry"][runs["helped"] == 1]):
        each = _by_entry(runs, helped)
        notes.append(f"Left out: {counted(len(helped), 'run')} that a person helped ({each}).")
    if len(tasks := np.unique(runs["task"][runs["unscaled"] == 1])):
        names = listed(runs.tasks[task] for task in tasks)
        notes.append(f"Left out: {counted(len(tasks), 'task')} with rewards outside 0..1 ({names}).")
    return notes


def task_sets(scores: Scores) -> list[str]:
    lacking: dict[bytes, list[int]] = {}
    for entry in scores.order:
        if not scores.present[entry].all():
            lacking.setdefault(scores.present[entry].tobytes(), []).append(entry)
    notes = _repeated_tasks(scores.runs)
    for entries in lacking.values():
        missing = [scores.tasks[task] for task in np.flatnonzero(~scores.present[entries[0]])]
        notes.append(
            f"Task sets differ: {len(missing)} of {len(scores.tasks)} tasks ({listed(missing)}) "
            f"are missing from {listed(scores.entries[entry].label for entry in entries)}."
        )
    return notes


def _repeated_tasks(runs: Runs) -> list[str]:
    """One task under two suites' names passes for two, and makes the intervals too narrow."""
    digests = np.zeros(len(runs.tasks), int)
    digests[runs["task"]] = runs["task_digest"]
    names = {task: (runs.tasks[task].name, digests[task]) for task in np.flatnonzero(digests).tolist()}
    copies = Counter(names.values())
    repeated = [runs.tasks[task] for task, name in names.items() if copies[name] > 1]
    if not repeated:
        return []
    repeated.sort(key=lambda task: task.name)
    return [f"Identical tasks are in more than one suite, and count once in each: {listed(repeated)}."]


def conditions(runs: Runs) -> list[str]:
    """A note for each limit, resource or version that is not the same in all the graded runs of a task."""
    notes = []
    graded = np.flatnonzero(runs["graded"])
    task, entry = runs["task"][graded], runs["entry"][graded]
    for name in CONDITIONS:
        values = np.nan_to_num(runs[name][graded], nan=-1)
        some_value = np.zeros(len(runs.tasks))
        some_value[task] = values
        if not len(differing := np.unique(task[values != some_value[task]])):
            continue
        example = task == differing[0]
        sides = [
            f"{_value(runs, name, value)} for "
            + listed(runs.entries[e].label for e in np.unique(entry[example & (values == value)]))
            for value in np.unique(values[example])[:4]
        ]
        first = f"On {runs.tasks[differing[0]]} it" if len(differing) > 1 else "It"
        notes.append(
            f"{_NAMES.get(name, name)} differs on {counted(len(differing), 'task')} "
            f"({listed(runs.tasks[t] for t in differing)}). {first} is {'; '.join(sides)}."
        )
    return notes


def _value(runs: Runs, name: str, value: float) -> str:
    if name in runs.words:
        return runs.words[name][int(value)].removeprefix("sha256:")[:12] or "unset"
    return "unlimited" if value < 0 else f"{value:.12g}"
