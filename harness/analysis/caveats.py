"""What a reader must know before comparing the rows of a table."""

import json
from collections import Counter, defaultdict

import numpy as np

from harness.analysis.display.table import counted, listed
from harness.analysis.reading.parquet import Array
from harness.analysis.reading.runs import CONDITIONS, LIMITS, PROVIDER_TROUBLE, Runs, Task
from harness.analysis.statistics.scores import Scores

TOO_FEW_RUNS = "So few runs could not tell any two entries apart. Run more attempts, with attempts=3 or more."
_MANY, _MANY_SHARE = 3, 0.05  # of an entry's turns
_NAMES = {"image_id": "The image", "harness_version": "The harness version"}


def of_runs(runs: Runs) -> list[str]:
    ranked = runs.ranked()
    return [
        *_conditions(ranked),
        *_forks(ranked),
        *_unproved(ranked),
        *_provider_trouble(ranked),
        *_estimates(ranked),
        *left_out(runs),
    ]


def _forks(runs: Runs) -> list[str]:
    entries = [runs.entries[entry] for entry in np.unique(runs["entry"])]
    forks = [entry.label for entry in entries if "fork.parent" in json.loads(entry.settings)]
    if not 0 < len(forks) < len(entries):
        return []
    return [
        "A fork plays only its parent's task, from a round of that run and with a new budget, "
        f"so its rank among ordinary entries means little: {listed(forks)}."
    ]


def _by_entry(runs: Runs, entries: Array) -> str:
    return listed(f"{n} of {runs.entries[entry].label}" for entry, n in enumerate(np.bincount(entries)) if n)


def _unproved(runs: Runs) -> list[str]:
    """A failure is earned only on a task that can be passed, which its solution or any run can show."""
    runs = runs.where(runs["graded"])
    passable = runs["task"][(runs["proved"] == 1) | runs["passed"]]
    if not len(tasks := np.setdiff1d(runs["task"][runs["proved"] == 0], passable)):
        return []
    return [
        f"No solution and no run has passed {counted(len(tasks), 'task')} here "
        f"({listed(runs.tasks[task] for task in tasks)}), so a low score there may be the task's fault."
    ]


def _provider_trouble(runs: Runs) -> list[str]:
    runs = runs.where(~runs["outdated"])
    turns, *counts = (
        np.bincount(runs["entry"], np.nan_to_num(runs[name])).astype(int)
        for name in ("turns", *PROVIDER_TROUBLE)
    )
    notes = []
    for entry, own in enumerate(zip(*counts, strict=True)):
        least = max(_MANY, _MANY_SHARE * turns[entry])
        named = zip(own, PROVIDER_TROUBLE, strict=True)
        if many := [f"{count:,} {name.replace('_', ' ')}" for count, name in named if count >= least]:
            notes.append(
                f"{runs.entries[entry].label} had {' and '.join(many)} in {counted(turns[entry], 'turn')}. "
                "Check its provider before you rely on its score."
            )
    return notes


def _estimates(runs: Runs) -> list[str]:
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
    def lacking(cells: Array) -> list[tuple[list[Task], str]]:
        """Sets of tasks, each with the entries that lack just those."""
        alike = defaultdict(list)
        for entry in filter(lambda entry: cells[entry].any(), scores.order):
            alike[tuple(np.flatnonzero(cells[entry]).tolist())].append(scores.entries[entry].label)
        return [(sorted((scores.tasks[t] for t in own), key=str), listed(who)) for own, who in alike.items()]

    notes = [
        f"Task sets differ: {len(tasks)} of {len(scores.tasks)} tasks ({listed(tasks)}) "
        f"are missing from {who}."
        for tasks, who in lacking(~scores.present & (scores.outdated == 0))
    ] + [
        f"Only a task's newest version counts, and {who} ran an older one of {listed(tasks)}."
        for tasks, who in lacking(~scores.present & (scores.outdated > 0))
    ]
    advice = ["Play the missing runs with reuse=, or keep to the tasks that all have with --common-tasks."]
    return _repeated_tasks(scores.runs) + notes + (advice if notes else [])


def _repeated_tasks(runs: Runs) -> list[str]:
    """One task under two suites' names passes for two, and makes the intervals too narrow."""
    digests = np.zeros(len(runs.tasks), int)
    current = ~runs["outdated"]
    digests[runs["task"][current]] = runs["task_digest"][current]
    names = {task: (runs.tasks[task].name, digests[task]) for task in np.flatnonzero(digests).tolist()}
    copies = Counter(names.values())
    repeated = [runs.tasks[task] for task, name in names.items() if copies[name] > 1]
    if not repeated:
        return []
    repeated.sort(key=lambda task: task.name)
    return [f"Identical tasks are in more than one suite, and count once in each: {listed(repeated)}."]


def _conditions(runs: Runs) -> list[str]:
    """A note for each limit, resource or version that is not the same in all the graded runs of a task."""
    notes = []
    # The oracle and nop play one round and call no model, whatever the limits.
    limited = runs.where(runs["graded"] & ~runs.has("agent", "oracle", "nop"))
    graded = runs.where(runs["graded"])
    for name in CONDITIONS:
        among = limited if name in LIMITS else graded
        task, entry = among["task"], among["entry"]
        values = np.nan_to_num(among[name], nan=-1)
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
