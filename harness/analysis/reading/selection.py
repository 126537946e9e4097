"""Which of the runs a result is about, and how they are split into tables."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import chain

import numpy as np

from harness.analysis.display.table import counted, listed
from harness.analysis.reading.parquet import Array
from harness.analysis.reading.runs import Runs, load_runs
from harness.analysis.reading.sweeps import Folder
from harness.errors import BadInput
from harness.schema import nearest

Patterns = str | Sequence[str]


@dataclass(frozen=True)
class Group:
    """The runs of one table."""

    kind: str  # overall, suite or tag
    name: str | None  # of the suite or the tag
    runs: Runs

    @property
    def fields(self) -> dict[str, str | None]:
        """What says, in each of its rows, which table this is."""
        return {"suite": None, "tag": self.name} if self.kind == "tag" else {"suite": self.name}

    @property
    def title(self) -> str:
        if self.kind != "overall":
            return f"Suite {self.name}" if self.kind == "suite" else f"Tasks with {self.name}"
        suites = np.unique(self.runs["suite"])
        return f"Suite {self.runs.words['suite'][suites[0]]}" if len(suites) == 1 else "All suites"


@dataclass(frozen=True)
class Selection:
    """`only` chooses tasks and entries apart: a run needs one of the tasks, and one of the entries."""

    only: Patterns = ()
    exclude: Patterns = ()
    common_tasks: bool = False

    def load(self, sweeps: Sequence[Folder], baseline: Sequence[Folder] = (), *, strict: bool = True) -> Runs:
        """Unless `strict`, a pattern may name nothing here."""
        runs = load_runs(sweeps, baseline)
        for word, given, wanted in (("Only", self.only, True), ("Without", self.exclude, False)):
            patterns = [given] if isinstance(given, str) else list(given)
            for column, codes in _matches(runs, patterns, strict).items():
                runs = runs.where(np.isin(runs[column], codes) == wanted)
                if not len(runs):
                    raise BadInput("--only and --exclude leave no run.")
            runs = runs.noting(f"{word}: {', '.join(patterns)}.") if patterns else runs
        return _on_common_tasks(runs) if self.common_tasks else runs


def _matches(runs: Runs, patterns: Sequence[str], strict: bool) -> dict[str, list[int]]:
    """A pattern names tasks if it can, and else a suite, a tag or entries. `tag:` and the like say which."""
    if not patterns:
        return {}
    names: dict[str, list[Sequence[str]]] = {
        "task": [(task.name, str(task)) for task in runs.tasks],
        "suite": [(task.suite,) for task in runs.tasks],
        "tag": [task.tags for task in runs.tasks],
        "entry": [(entry.label, entry.id) for entry in runs.entries],
    }
    found: dict[str, list[int]] = defaultdict(list)
    # A name can hold a comma, as a label may.
    whole = {name for own in chain(*names.values()) for name in own}
    for given in [
        part.strip()
        for one in patterns
        for part in ([one] if re.sub(f"^({'|'.join(names)}):", "", one) in whole else one.split(","))
    ]:
        prefix, _, rest = given.partition(":")
        kinds, pattern = ([prefix], rest) if prefix in names and rest else (list(names), given)
        for kind in kinds:
            if codes := [code for code, own in enumerate(names[kind]) if _any_is(own, pattern)]:
                found["entry" if kind == "entry" else "task"] += codes
                break
        else:
            if not strict:
                continue
            close = nearest(pattern, {name for kind in kinds for own in names[kind] for name in own})
            hint = f" (did you mean '{close}'?)" if close else ""
            what = prefix if len(kinds) == 1 else "task, suite, tag or entry"
            raise BadInput(f"No {what} is called '{pattern}'{hint}.")
    return found


def _any_is(names: Sequence[str], pattern: str) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in names)


def _on_common_tasks(runs: Runs) -> Runs:
    counts = (runs["helped"] != 1) & ~runs["outdated"]
    has = np.zeros((len(runs.entries), len(runs.tasks)), bool)
    has[runs["entry"][counts], runs["task"][counts]] = True
    keep = has[np.unique(runs["entry"][runs["helped"] != 1])].all(axis=0)[runs["task"]]
    if keep.all():
        return runs
    if not keep.any():
        raise BadInput("No task was run by every entry. Leave some entries out, with --exclude entry:NAME.")
    dropped = [runs.tasks[task] for task in np.unique(runs["task"][~keep])]
    return runs.where(keep).noting(
        f"Left out: {counted(len(dropped), 'task')} that not every entry has ({listed(dropped)})."
    )


def groups(runs: Runs, by: str | None = None) -> list[Group]:
    """All the runs, and then each suite's if there are several; or, with `by`, those of each tag."""
    kind = "suite" if by in (None, "suite") else "tag"
    tasks = np.unique(runs["task"])
    members = defaultdict(list)
    for name, task in _suites(runs, tasks) if kind == "suite" else _tagged(runs, tasks, str(by)):
        members[name].append(task)
    parts = [Group(kind, name, runs.where(np.isin(runs["task"], members[name]))) for name in sorted(members)]
    return [Group("overall", None, runs), *(parts if by or len(parts) > 1 else [])]


def _suites(runs: Runs, tasks: Array) -> Iterator[tuple[str, int]]:
    return ((runs.tasks[task].suite, task) for task in tasks)


def _tagged(runs: Runs, tasks: Array, by: str) -> Iterator[tuple[str, int]]:
    """`by` is a tag, the key of `key=value` tags, or `tags` for all the plain ones."""

    def chosen(tag: str) -> bool:
        return by in (tag, tag.partition("=")[0]) or (by in ("tag", "tags") and "=" not in tag)

    known = {tag for task in tasks for tag in runs.tasks[task].tags}
    if not any(map(chosen, known)):
        keys = sorted({tag.partition("=")[0] for tag in known})
        hint = f"Choose from: {listed(keys, 20)}." if keys else "Give tasks `tags:` and run them again."
        raise BadInput(f"No task has the tag '{by}'. {hint}")
    for task in tasks:
        yield from ((tag, task) for tag in list(filter(chosen, runs.tasks[task].tags)) or [f"no {by}"])
