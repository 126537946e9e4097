"""An exercise as a task: two tries, with the output of tests that the agent cannot read between them."""

import posixpath
import re
import shlex
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from harness.budget import Limits
from harness.errors import BadInput
from harness.locations import BUNDLED
from harness.tasks.build import Dockerfile
from harness.tasks.conversion.folders import cached_folder, files_in
from harness.tasks.polyglot.languages import LANGUAGES, TESTS, Language
from harness.tasks.task import SOLVE, Task, Verifier
from harness.tasks.text_files import read_text

SUITE = "polyglot"
CONFIG = ".meta/config.json"
DOCS = [".docs/introduction.md", ".docs/instructions.md", ".docs/instructions.append.md"]
NOT_GIVEN = (".meta/", ".docs/", ".approaches/", ".articles/")
BUILD_FILES = ("CMakeLists.txt", "Cargo.toml")  # The benchmark never lets a model edit them.
TEST_TIMEOUT_S = 180  # the benchmark's
IMAGES = BUNDLED / "tasks" / "_polyglot"
REQUEST = (
    "Do this by editing {files}. Keep the names of the functions and classes that are there, since tests "
    "that you cannot see use them. Use only the standard library, and install nothing."
)


class _Files(BaseModel):
    model_config = ConfigDict(defer_build=True)

    solution: list[str] = Field(min_length=1)
    test: list[str] = Field(min_length=1)
    example: list[str] = Field(default_factory=list)


class _Config(BaseModel):
    model_config = ConfigDict(defer_build=True)

    files: _Files
    blurb: str | None = None


def is_exercise(folder: Path) -> bool:
    return (folder / CONFIG).is_file() and (folder / DOCS[1]).is_file()


def candidate(folder: Path, suite: str | None) -> tuple[str, Callable[[], Task]]:
    """It has the same name whichever folder above it was given."""
    return _name_of(folder), partial(load_folder, folder, suite or SUITE)


def _name_of(folder: Path) -> str:
    """Most exercises exist in several languages. Each is at LANGUAGE/exercises/practice/NAME."""
    is_in_place = folder.parent.parent.name == "exercises"
    return f"{folder.parents[2].name}/{folder.name}" if is_in_place else folder.name


def load_folder(folder: Path, suite: str) -> Task:
    try:
        config = _Config.model_validate_json(read_text(folder / CONFIG))
    except ValidationError as error:
        raise BadInput(f"{folder / CONFIG} does not list the exercise's files: {error}") from None
    files, listed = files_in(folder), config.files
    if missing := [path for path in listed.test + listed.example if path not in files]:
        raise BadInput(f"{folder} lacks {missing[0]}, which its {CONFIG} names")
    if not (language := LANGUAGES.get(Path(listed.test[0]).suffix)):
        raise BadInput(f"{folder}: its tests are in none of the benchmark's languages")
    editable = [path for path in listed.solution if path not in BUILD_FILES]
    unlisted = [
        path for path in files if path.endswith("_test.go") or path.startswith(("tests/", "src/test/"))
    ]
    tests = {path: files[path] for path in files if path in listed.test or path in unlisted}
    given = {path: files[path] for path in files if path not in tests and not path.startswith(NOT_GIVEN)}
    documents = [read_text(folder / path).strip() for path in DOCS if path in files]
    recipe = IMAGES / language.name / "Dockerfile"
    return Task(
        suite=suite,
        name=_name_of(folder),
        origin=str(folder / CONFIG),
        instruction="\n\n".join([*documents, REQUEST.format(files=", ".join(editable))]),
        description=config.blurb,
        tags=[f"language={language.name}"],
        image=Dockerfile(path=recipe, context=recipe.parent) if recipe.exists() else None,
        workdir=f"/workspace/{folder.name}",  # CMakeLists.txt takes the files' names from the folder's.
        workspace=cached_folder(given),
        solution=_solution(files, listed.example, editable),
        gates=[_tests(language, tests)],
        limits=Limits(max_continuations=1),
        protect=[*(path for path in given if path not in editable), *language.hooks],
        ignore=language.built,
    )


def _tests(language: Language, tests: dict[str, bytes]) -> Verifier:
    if language.skips:
        off, on = (text.encode() for text in language.skips)
        tests = {path: re.sub(off, on, data) for path, data in tests.items()}
    command = language.command.replace(TESTS, shlex.join(tests))
    options = ["--run", command, "--shows", language.success, "--timeout", str(TEST_TIMEOUT_S)]
    return Verifier(
        name="tests",
        command=f"/harness/python /harness/verifiers/command_adapter.py {shlex.join(options)}",
        timeout_s=2 * TEST_TIMEOUT_S,
        private=True,
        user="root",
        files={"/verifier": cached_folder(tests)},
        overlay="/verifier",
    )


def _solution(files: dict[str, bytes], examples: list[str], editable: list[str]) -> Path | None:
    """None where the reference needs crates that the exercise does not offer."""
    if not examples or _crates(files.get(".meta/Cargo-example.toml")) - _crates(files.get("Cargo.toml")):
        return None
    placed = {f"files/{_place_of(example, editable)}": files[example] for example in examples}
    return cached_folder({SOLVE: b"cp -R /solution/files/. .\n", **placed})


def _crates(manifest: bytes | None) -> set[str]:
    return set(tomllib.loads((manifest or b"").decode()).get("dependencies", {}))


def _place_of(example: str, editable: list[str]) -> str:
    if example.endswith(".java"):  # A class's file has its name.
        return posixpath.join(posixpath.dirname(editable[0]), posixpath.basename(example))
    return next((path for path in editable if Path(path).suffix == Path(example).suffix), editable[0])
