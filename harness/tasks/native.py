"""The native format: a task.yaml in a folder, or the same keys inline in a suite config."""

import os
import posixpath
import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, SkipValidation, field_validator, model_validator

from harness.errors import BadInput, refuse
from harness.schema import Strict, parse
from harness.snapshots.patterns import protect_problems
from harness.tasks.build import Dockerfile
from harness.tasks.compose.keys import ServiceKeys
from harness.tasks.compose.reader import Surroundings, read_project
from harness.tasks.tags import Tags
from harness.tasks.task import (
    MAIN,
    Conditions,
    Feedback,
    Preparation,
    Repository,
    Service,
    Setup,
    Task,
    Verifier,
)
from harness.tasks.text_files import read_text
from harness.tasks.typed_yaml import YamlFile

TASK_FILE = "task.yaml"
PRIVATE_FOLDERS = ["verifier", "heldout", "solution"]
GRADE = "grade"
WORKDIR = "/workspace"
SETTINGS_OF_MAIN = {"volumes", "tmpfs", "networks", "hostname", "extra_hosts", "shm_size", "ulimits"}
CONFTESTS = "**/conftest.py"


Command = Annotated[str, Field(pattern=r"\S")]


class GradeKeys(Strict):
    command: Command
    timeout_s: PositiveFloat = 300
    cwd: str = "."
    overlay: str | None = Field(None, pattern=r"^/(verifier|heldout)(/|$)")

    @property
    def folders_named(self) -> set[str]:
        named = f"{self.command} {self.cwd} {self.overlay}"
        return set(re.findall(r"(?<![\w./}-])/(verifier|heldout)(?![\w.-])", named))


class GateKeys(GradeKeys):
    name: str | None = None
    private: bool = False
    max_retries: NonNegativeInt | None = None
    feedback: Feedback = "output"

    @model_validator(mode="after")
    def _only_names_what_it_can_read(self) -> Self:
        if "heldout" in self.folders_named:
            raise ValueError(
                "a gate cannot read /heldout. Move the file to verifier/, or the command to `grade`"
            )
        if self.folders_named and not self.private:
            raise ValueError("only a private gate can read /verifier. Add `private: true`")
        return self


class PrepareKeys(Strict):
    command: Command
    include: list[str] = Field(default_factory=list)
    timeout_s: PositiveFloat = 1800


class TaskKeys(Conditions):
    instruction: str | None = None
    description: str | None = None
    tags: Tags = Field(default_factory=list)
    image: str | None = None
    dockerfile: str | None = None
    workdir: str = Field(WORKDIR, pattern="^/")
    repository: Repository | None = None
    env: dict[str, str] = Field(default_factory=dict)
    setup: Command | None = None
    prepare: PrepareKeys | None = None
    # These are validated later, once their variables are filled in.
    services: SkipValidation[dict[str, ServiceKeys]] = Field(default_factory=dict)
    gates: list[GateKeys] = Field(default_factory=list)
    grade: GradeKeys | None = None

    @property
    def gate_names(self) -> list[str]:
        return [gate.name or f"gate-{number}" for number, gate in enumerate(self.gates, 1)]

    @field_validator("protect", "ignore")
    @classmethod
    def _has_no_exceptions(cls, patterns: list[str]) -> list[str]:
        if negated := next((pattern for pattern in patterns if re.match(r"!(?!\()", pattern)), None):
            raise ValueError(f"'{negated}' cannot take a path back out. Name only the paths that are meant")
        return patterns

    @field_validator("workdir")
    @classmethod
    def _can_hold_work(cls, workdir: str) -> str:
        workdir = posixpath.normpath("/" + workdir.lstrip("/"))
        if (top := workdir.split("/")[1]) in (*PRIVATE_FOLDERS, "harness", "proc", "sys", "dev"):
            raise ValueError(f"the workdir cannot be in /{top}, whose files never reach a verifier")
        return workdir

    @model_validator(mode="after")
    def _can_be_scored(self) -> Self:
        if not self.gates and not self.grade:
            raise ValueError("a task needs `gates` or `grade`: nothing else can say that it is done")
        names = self.gate_names + [GRADE] * bool(self.grade)
        if len(set(names)) < len(names):
            raise ValueError(f"each gate needs a name of its own, other than '{GRADE}'")
        return self


class InlineKeys(TaskKeys):
    name: str | None = None
    folder: str | None = None  # where its workspace/, verifier/ and the rest are


def load_folder(folder: Path, suite: str) -> Task:
    file = YamlFile(folder / TASK_FILE)
    return _resolve(file.parse(TaskKeys, file.read(TaskKeys)), suite, folder.name, folder, folder, file.path)


def load_inline(data: object, suite: str, origin: Path, position: int, file: YamlFile | None = None) -> Task:
    if file:
        keys = file.parse(InlineKeys, data, ("tasks", position - 1), f": task {position}")
    else:
        keys = parse(InlineKeys, data, f"{origin}: task {position}")
    folder = (origin.parent / keys.folder).resolve() if keys.folder else None
    if not (name := keys.name or (folder and folder.name)):
        raise BadInput(f"{origin}: task {position} needs a `name`")
    return _resolve(keys, suite, name, folder, origin.parent, origin)


def _resolve(keys: TaskKeys, suite: str, name: str, folder: Path | None, base: Path, origin: Path) -> Task:
    def existing(path: Path) -> Path:
        if not path.exists():
            raise BadInput(f"{origin}: {path} does not exist")
        return path.resolve()

    present = {child.name: child for child in existing(folder).iterdir()} if folder else {}
    for part in present.keys() & {"workspace", *PRIVATE_FOLDERS}:
        if not present[part].is_dir():
            raise BadInput(f"{origin}: {present[part]} must be a folder")
    if (keys.instruction is None) == ("instruction.md" not in present):
        raise BadInput(f"{origin}: {name} needs either instruction.md or `instruction:`, and not both")
    if not (instruction := (keys.instruction or "").strip() or _instruction(present)):
        raise BadInput(f"{origin}: the instruction of {name} is empty")
    recipe = existing(base / keys.dockerfile) if keys.dockerfile else present.get("Dockerfile")
    if recipe and keys.image:
        raise BadInput(f"{origin}: {name} has both a Dockerfile and `image:`. Keep one.")

    starts_bare = keys.workdir == WORKDIR and not (recipe or keys.image or keys.repository or keys.setup)
    checked = keys.protect if starts_bare else []  # Otherwise workspace/ is not all that will be there.
    if checked and (problems := list(protect_problems(checked, _paths_in(present.get("workspace"))))):
        raise BadInput(f"{origin}: {'; '.join(problems)}")
    if CONFTESTS not in keys.protect and _loads_conftests(keys, present):
        keys = keys.model_copy(update={"protect": [*keys.protect, CONFTESTS]})

    def private(*names: str) -> dict[str, Path]:
        return {f"/{name}": present[name] for name in names if name in present}

    def verifier(given: GradeKeys, name: str, *folders: str) -> Verifier:
        user = "root" if folders else None
        absent = [one for one in folders if one not in present]
        if not keys.prepare and (each := min(given.folders_named.intersection(absent), default=None)):
            raise BadInput(f"{origin}: '{name}' names /{each}, but the task has no {each}/ folder")
        if given.overlay and folder and not keys.prepare and not (folder / given.overlay[1:]).is_dir():
            raise BadInput(f"{origin}: the overlay of '{name}', {given.overlay}, is not a folder of the task")
        generated = [f"/{one}" for one in absent if keys.prepare]
        resolved = {"name": name, "private": bool(folders), "files": private(*folders), "user": user}
        return Verifier(**dict(given) | resolved, reserved=generated)

    repository = keys.repository
    if repository and (base / repository.url).exists():
        repository = repository.model_copy(update={"url": str((base / repository.url).resolve())})
    included = [existing(base / path) for path in keys.prepare.include] if keys.prepare else []
    return Task(
        suite=suite,
        name=name,
        origin=str(origin),
        instruction=instruction,
        description=keys.description,
        tags=[str(tag) for tag in keys.tags],
        image=_dockerfile(recipe, folder, origin) if recipe else keys.image,
        workdir=keys.workdir,
        services=_services(keys, folder, origin) if keys.services else {},
        repository=repository,
        env=dict(keys.env),
        setup=Setup(command=keys.setup) if keys.setup else None,
        workspace=present.get("workspace"),
        solution=present.get("solution"),
        prepare=keys.prepare
        and Preparation(
            command=keys.prepare.command,
            files=private(*PRIVATE_FOLDERS) | {f"/prepare/{path.name}": path for path in included},
            timeout_s=keys.prepare.timeout_s,
        ),
        gates=[
            verifier(gate, gate_name, *["verifier"] * gate.private)
            for gate, gate_name in zip(keys.gates, keys.gate_names, strict=True)
        ],
        grade=keys.grade and verifier(keys.grade, GRADE, "verifier", "heldout"),
        **{name: getattr(keys, name) for name in Conditions.model_fields},
    )


def _services(keys: TaskKeys, folder: Path | None, origin: Path) -> dict[str, Service]:
    project = read_project({"services": keys.services}, Surroundings(origin, origin.parent, keys.network))
    refuse(f"{origin}: `services` cannot have {need}" for need in project.unsupported)
    refuse(f"{origin}: {caveat}. Remove it" for caveat in project.caveats)
    if own := sorted(set(dict(keys.services.get(MAIN) or {})) - SETTINGS_OF_MAIN):
        allowed = ", ".join(sorted(SETTINGS_OF_MAIN))
        raise BadInput(
            f"{origin}: `{MAIN}` is the agent's container, so it takes no `{own[0]}`, only {allowed}"
        )
    private = (
        [folder.resolve() / name for name in PRIVATE_FOLDERS if (folder / name).exists()] if folder else []
    )
    for mount in project.services[MAIN].mounts:
        if mount.volume and f"{keys.workdir}/".startswith(f"{mount.target}/"):
            raise BadInput(f"{origin}: a shared volume cannot hold the workdir. Mount it inside or beside it")
    services = {}
    for name, service in project.services.items():
        for source in filter(None, (mount.source for mount in service.mounts)):
            if shown := [
                one.name for one in private if one.is_relative_to(source) or source.is_relative_to(one)
            ]:
                raise BadInput(f"{origin}: the service '{name}' would be given files of {shown[0]}/")
        if isinstance(image := service.image, Dockerfile):
            safe = _dockerfile(image.context / image.path.name, folder, origin)
            service = service.model_copy(update={"image": image.model_copy(update={"exclude": safe.exclude})})
        services[name] = service
    return services


def _paths_in(folder: Path | None) -> set[str]:
    walk = os.walk(folder) if folder else ()
    return {
        os.path.relpath(f"{at}/{name}", folder) for at, folders, files in walk for name in folders + files
    }


def _loads_conftests(keys: TaskKeys, present: dict[str, Path]) -> bool:
    """With the pytest adapter's `--conftest`, one that the agent wrote could pass every test."""
    scripts = [
        path for name in ("verifier", "heldout") if name in present for path in present[name].glob("*.sh")
    ]
    commands = [one.command.encode() for one in [*keys.gates, keys.grade] if one]
    texts = commands + [path.read_bytes() for path in scripts if path.is_file()]
    return any(b"pytest_adapter" in text and b"--conftest" in text for text in texts)


def _instruction(present: dict[str, Path]) -> str:
    return read_text(present["instruction.md"]).strip() if "instruction.md" in present else ""


def _dockerfile(path: Path, folder: Path | None, origin: Path) -> Dockerfile:
    """The context is the Dockerfile's folder, less whatever would give the answers away."""
    context = path.parent
    folder = folder and folder.resolve()
    if folder and folder != context and folder.is_relative_to(context):
        raise BadInput(
            f"{origin}: {path} could copy private files into the image. Give it a folder of its own."
        )
    return Dockerfile(path=path, context=context, exclude=[*PRIVATE_FOLDERS, TASK_FILE, ".git"])
