"""Finds the tasks that a path or a suite config names. None is ever left out in silence."""

import fnmatch
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from pydantic import Field, SkipValidation

from harness.errors import BadInput, refuse
from harness.schema import Strict, did_you_mean
from harness.tasks import native
from harness.tasks.harbor import loader as harbor
from harness.tasks.task import Task
from harness.tasks.typed_yaml import YamlFile

LOADERS: dict[str, Callable[[Path, str], Task]] = {
    native.TASK_FILE: native.load_folder,
    harbor.TASK_FILE: harbor.load_folder,
}
SIGNS_OF_A_TASK = ["instruction.md", "task.yml", "workspace", "verifier", "solution", "tests", "environment"]

Candidate = tuple[str, Callable[[], Task]]  # A name to filter by, so that an excluded task may be broken.


class SuiteKeys(Strict):
    name: str | None = None
    # Each is a folder, relative to this file, or a task inline, which is validated once it is chosen.
    tasks: list[SkipValidation[str | native.InlineKeys]] = Field(min_length=1)


def load_tasks(
    sources: list[Path], only: Sequence[str] = (), exclude: Sequence[str] = ()
) -> list[tuple[Path, Task]]:
    """A source is a task's folder, a folder of them, or a suite config. Names every broken task at once."""
    tasks, problems = [], []
    for source, _, load in select_candidates(sources, only, exclude):
        try:
            tasks.append((source, load()))
        except BadInput as problem:
            problems.append(str(problem))
    counts = Counter(task.key for _, task in tasks)
    refuse(problems + [f"two tasks are called {key}" for key, count in counts.items() if count > 1])
    return tasks


def select_candidates(
    sources: list[Path], only: Sequence[str], exclude: Sequence[str]
) -> list[tuple[Path, str, Callable[[], Task]]]:
    found = [(source, name, load) for source in dict.fromkeys(sources) for name, load in candidates(source)]
    wanted = _selected([name for _, name, _ in found], only, exclude)
    return [(source, name, load) for source, name, load in found if name in wanted]


def candidates(source: Path) -> Iterator[Candidate]:
    source = source.expanduser().resolve()
    if source.is_dir() or source.name in LOADERS:
        return _in_folder(source if source.is_dir() else source.parent, suite=None)
    return _in_suite(source)


def _in_suite(origin: Path) -> Iterator[Candidate]:
    file = YamlFile(origin)
    keys = file.parse(SuiteKeys, file.read(SuiteKeys))
    suite = keys.name or origin.stem
    for position, item in enumerate(keys.tasks, 1):
        if isinstance(item, str):
            yield from _in_folder((origin.parent / item).resolve(), suite)
        else:
            given: dict[str, object] = item if isinstance(item, dict) else {}
            named = given.get("name") or Path(str(given.get("folder"))).name
            yield str(named), partial(native.load_inline, item, suite, origin, position, file)


def _in_folder(folder: Path, suite: str | None) -> Iterator[Candidate]:
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    if found := _as_task(folder, suite or folder.parent.name):
        yield found
        return
    children = [child for child in sorted(folder.iterdir()) if child.is_dir() and child.name[0] not in "._"]
    tasks = [_as_task(child, suite or folder.name) for child in children]
    if not any(tasks):
        raise BadInput(f"no task in {folder}: neither it nor a folder in it has a {' or '.join(LOADERS)}")
    for child, task in zip(children, tasks, strict=True):
        if task:
            yield task
        elif any((child / sign).exists() for sign in SIGNS_OF_A_TASK):
            yield child.name, partial(_refuse, child)


def _as_task(folder: Path, suite: str) -> Candidate | None:
    for file, load in LOADERS.items():
        if (folder / file).exists():
            return folder.name, partial(load, folder, suite)
    return None


def _refuse(folder: Path) -> Task:
    raise BadInput(f"{folder} looks like a task but has no {' or '.join(LOADERS)}. Add one, or exclude it.")


def _selected(names: list[str], only: Sequence[str], exclude: Sequence[str]) -> set[str]:
    def matching(patterns: Iterable[str]) -> Iterator[str]:
        for pattern in patterns:
            if not (matches := [pattern] if pattern in names else fnmatch.filter(names, pattern)):
                raise BadInput(f"no task is called '{pattern}'{did_you_mean(pattern, names)}")
            yield from matches

    wanted = set(matching(only) if only else names).difference(matching(exclude))
    if not wanted:
        raise BadInput("`only` and `exclude` leave no task")
    return wanted
