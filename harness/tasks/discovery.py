"""Finds the tasks that a path or a suite config names. None is ever left out in silence."""

import fnmatch
import os
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from pydantic import Field, SkipValidation

from harness.errors import BadInput, refuse
from harness.schema import Strict, did_you_mean
from harness.tasks import native
from harness.tasks.harbor import loader as harbor
from harness.tasks.polyglot import loader as polyglot
from harness.tasks.swe_bench import hub, instance
from harness.tasks.swe_bench import loader as swe_bench
from harness.tasks.task import Task
from harness.tasks.text_files import read_text
from harness.tasks.typed_yaml import YamlFile

Loader = Callable[[Path, str], Task]  # given the folder and the suite
LOADERS: dict[str, Loader] = {
    native.TASK_FILE: native.load_folder,
    harbor.TASK_FILE: harbor.load_folder,
}
SIGNS_OF_A_TASK = ["instruction.md", "task.yml", "workspace", "verifier", "solution", "tests", "environment"]
TERMINAL_BENCH_1 = re.compile(r"^(parser_name|max_(agent|test)_timeout_sec|author_email):", re.MULTILINE)

Candidate = tuple[str, Callable[[], Task]]  # A name to filter by, so that an excluded task may be broken.


class SuiteKeys(Strict):
    name: str | None = None
    # Each is a folder or a dataset, relative to this file, or a task, which is validated once it is chosen.
    tasks: list[SkipValidation[str | native.InlineKeys]] = Field(min_length=1)


def load_tasks(
    sources: list[Path], only: Sequence[str] = (), exclude: Sequence[str] = (), *, keep_broken: bool = False
) -> list[tuple[Path, Task]]:
    """A source is a task's folder, a folder of them, or a suite config. Names every broken task at once.

    With `keep_broken`, a broken one is returned with its `mistake`, for the sweep to skip.
    """
    tasks, problems = [], []
    for source, name, load in select_candidates(sources, only, exclude):
        try:
            tasks.append((source, load()))
        except BadInput as problem:
            if not keep_broken:
                problems.append(str(problem))
                continue
            broken = Task(
                suite=source.name if source.is_dir() else source.stem,
                name=name,
                origin=str(source),
                instruction="",
                mistake=str(problem),
            )
            tasks.append((source, broken))
    if problems and tasks:
        problems.append("to run the other tasks, set skip_unsupported=true")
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
    return _in_rows(source, source.stem) if instance.holds_rows(source) else _in_suite(source)


def _in_rows(path: Path, suite: str) -> Iterator[Candidate]:
    for name, row in instance.read_rows(path).items():
        yield name, partial(swe_bench.load_row, row, path, suite)


def _in_suite(origin: Path) -> Iterator[Candidate]:
    file = YamlFile(origin)
    keys = file.parse(SuiteKeys, file.read(SuiteKeys))
    suite = keys.name or origin.stem
    for position, item in enumerate(keys.tasks, 1):
        if isinstance(item, str):
            path = hub.download(item) if item.startswith(hub.SCHEME) else (origin.parent / item).resolve()
            yield from (_in_rows if instance.holds_rows(path) else _in_folder)(path, suite)
        else:
            given: dict[str, object] = item if isinstance(item, dict) else {}
            named = given.get("name") or Path(str(given.get("folder"))).name
            yield str(named), partial(native.load_inline, item, suite, origin, position, file)


def _in_folder(folder: Path, suite: str | None) -> Iterator[Candidate]:
    """A task is named after its folder, or after its path from `folder` if another has that name too."""
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    if (load := _loader(folder, folder)) is polyglot.load_folder:
        yield polyglot.candidate(folder, suite)
        return
    if load:
        yield folder.name, partial(load, folder, suite or folder.parent.name)
        return
    if not (found := dict(_below(folder, folder, {folder}))):
        raise BadInput(f"no task in {folder}: neither it nor a folder below it has a {' or '.join(LOADERS)}")
    namesakes = Counter(path.name for path in found)
    for path, load in found.items():
        if load is polyglot.load_folder:
            yield polyglot.candidate(path, suite)
        elif namesakes[path.name] == 1:
            yield path.name, partial(load, path, suite or folder.name)
        else:
            name = path.relative_to(folder).as_posix()
            yield name, partial(_renamed, partial(load, path, suite or folder.name), name)


def _below(folder: Path, root: Path, above: set[Path]) -> Iterator[tuple[Path, Loader]]:
    """At any depth, but not inside a task. `above` keeps a link from leading in a circle."""
    try:
        names = sorted(one.name for one in os.scandir(folder) if one.is_dir() and one.name[0] not in "._")
    except OSError as error:
        raise BadInput(f"cannot look for tasks in {folder}: {error.strerror}") from None
    loaders = {folder / name: _loader(folder / name, root) for name in names if name != "node_modules"}
    has_tasks = any(loaders.values())
    for child, load in loaders.items():
        if load:
            yield child, load
        elif (real := child.resolve()) in above:
            continue
        elif deeper := list(_below(child, root, above | {real})):
            yield from deeper
        elif has_tasks and any((child / sign).exists() for sign in SIGNS_OF_A_TASK):
            yield child, _refuse


def _loader(folder: Path, root: Path) -> Loader | None:
    files = [file for file in LOADERS if os.path.exists(folder / file)]
    if native.TASK_FILE in files and instance.is_task_folder(folder):
        return swe_bench.load_folder
    if not files and polyglot.is_exercise(folder):
        return polyglot.load_folder
    if native.TASK_FILE in files and _is_from_terminal_bench_1(folder):
        return harbor.load_folder if harbor.TASK_FILE in files else partial(_refuse_to_convert, root)
    return LOADERS[files[0]] if files else None


def _is_from_terminal_bench_1(folder: Path) -> bool:
    """Its file has the same name as ours."""
    with suppress(BadInput):
        return bool(TERMINAL_BENCH_1.search(read_text(folder / native.TASK_FILE)))
    return False


def _renamed(load: Callable[[], Task], name: str) -> Task:
    return load().model_copy(update={"name": name})


def _refuse_to_convert(root: Path, *_: object) -> Task:
    raise BadInput(
        f"{root} is in the format of Terminal-Bench 1. Convert it with `harbor task migrate`, as in: "
        f"harbor task migrate --input {shlex.quote(str(root))} --output converted"
    )


def _refuse(folder: Path, _: str) -> Task:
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
