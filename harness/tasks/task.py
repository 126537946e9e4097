"""A task, ready to run. Every `Path` in it is on the host; paths in containers are strings."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from harness.budget import Limits
from harness.schema import Strict
from harness.tasks.build import Dockerfile

SOLVE = "solve.sh"  # in a solution's folder

Feedback = Literal["output", "status"]
Isolation = Literal["workspace", "filesystem"]
Network = Literal["none", "public"]


def _inside_workdir(path: str) -> str:
    if path.startswith("/") or ".." in path.split("/") or not path.strip("./"):
        raise ValueError(f"'{path}' must name something inside the workdir, relative to it")
    return path


Pattern = Annotated[str, AfterValidator(_inside_workdir)]


class Resources(Strict):
    cpus: float = Field(1, ge=0.01)
    memory_mb: int = Field(2048, ge=32)
    disk_mb: PositiveInt = 10_240
    pids: int = Field(1024, ge=8)
    gpus: NonNegativeInt = 0


class HostVariable(Strict):
    """Stands for the value of one of the host's environment variables."""

    name: str
    default: str | None = None
    allowed: bool = False  # by the user. Otherwise only the default is used.


Env = dict[str, str | HostVariable]


class McpServer(Strict):
    """Started, or reached, from inside the agent's container."""

    transport: Literal["stdio", "http", "sse"]
    command: str | None = None
    args: list[str] = Field(default_factory=list)
    env: dict[str, str] = Field(default_factory=dict)
    files: Path | None = None  # copied in, for `command` and `args` to name
    url: str | None = Field(None, pattern=r"^(https?://|\$\{)")
    headers: dict[str, str] = Field(default_factory=dict)
    variables: Env = Field(default_factory=dict)  # by the `${NAME}` that stands for each in the text above

    @model_validator(mode="after")
    def _fits_its_transport(self) -> Self:
        local, remote = ["command", "args", "env", "files"], ["url", "headers"]
        own, others = (local, remote) if self.transport == "stdio" else (remote, local)
        if not getattr(self, own[0]):
            raise ValueError(f"a server that speaks {self.transport} needs a `{own[0]}`")
        if stray := [key for key in others if getattr(self, key)]:
            raise ValueError(f"a server that speaks {self.transport} takes no `{stray[0]}`")
        return self


class HealthCheck(Strict):
    command: str
    timeout_s: PositiveFloat  # for one try
    patience_s: NonNegativeFloat  # for the pauses between all tries


class Startup(Strict):
    """With one, the image's entrypoint and its own health check run before anything else does."""

    open_folders: list[str] = Field(default_factory=list)  # made for every user to write in
    health: HealthCheck | None = None


class Collector(Strict):
    """Runs on the agent's system before a verifier's files arrive, for instance to dump a database."""

    command: str
    user: str | None = None
    timeout_s: PositiveFloat


class Artifact(Strict):
    path: str
    exclude: list[str] = Field(default_factory=list)


class VerifierSystem(Strict):
    """A verifier's own system. Of the agent's, only the artifacts reach it, at the same paths."""

    image: str | Dockerfile
    workdir: str | None = None
    env: Env = Field(default_factory=dict)
    startup: Startup | None = None
    resources: Resources
    artifacts: list[Artifact]


class Verifier(Strict):
    name: str
    command: str
    cwd: str = "."
    timeout_s: PositiveFloat = 300
    max_retries: NonNegativeInt | None = None
    feedback: Feedback = "output"
    private: bool = False  # It runs in a container of its own.
    files: dict[str, Path] = Field(default_factory=dict)  # by folder in the container
    files_mode: int = 0o700  # of those folders, which belong to its user
    reserved: list[str] = Field(default_factory=list)  # more folders in which nothing of the agent's arrives
    overlay: str | None = None  # a folder among its files, which is laid over the workdir
    user: str | None = None  # None: the task's. "": the image's.
    env: Env = Field(default_factory=dict)
    network: Network | None = None  # None: the task's
    reward_folder: str | None = None  # If set, the reward left there is its verdict, not its exit code.
    reward_key: str | None = None  # which of several rewards counts
    collectors: list[Collector] = Field(default_factory=list)
    own_system: VerifierSystem | None = Field(None, alias="station")
    lists_processes: bool = False  # Only plans of format 1 have this, and their digests count it.

    @property
    def sees_services(self) -> bool:
        """With a system of its own, it meets the agent's only through its collectors."""
        return bool(self.collectors) or not self.own_system


class Preparation(Strict):
    """Generates private files, once per content."""

    command: str
    files: dict[str, Path]
    timeout_s: PositiveFloat


class Setup(Strict):
    """Runs once on the starting workspace. Every container then starts from what it left."""

    command: str
    timeout_s: PositiveFloat = 1800
    online: bool = True  # with the network that builds have


class Repository(Strict):
    url: str
    commit: str = Field(pattern="^([0-9a-f]{40}|[0-9a-f]{64})$")
    stored: Path | None = None  # a sweep's own copy, which stands in for `url`


class Conditions(Strict):
    """The part of a task that is written in a task file just as it is used."""

    limits: Limits = Field(default_factory=Limits)
    protect: list[Pattern] = Field(default_factory=list)
    ignore: list[Pattern] = Field(default_factory=list)
    isolation: Isolation = "workspace"
    network: Network = "none"
    resources: Resources = Field(default_factory=Resources)


class Task(Conditions):
    suite: str
    name: str
    origin: str  # the file that defines it
    instruction: str
    description: str | None = None  # for people; the agent never sees it
    tags: list[str] = Field(default_factory=list)
    image: str | Dockerfile | None = None  # None: the bundled base image
    workdir: str | None = None  # None: the image's
    user: str | None = None  # None: the image's
    env: Env = Field(default_factory=dict)
    startup: Startup | None = None
    skills_dir: str | None = None  # a folder of skills in its image
    mcp_servers: dict[str, McpServer] = Field(default_factory=dict)
    repository: Repository | None = None
    workspace: Path | None = None
    verbatim: bool = False  # The workspace's scripts are not mended.
    solution: Path | None = None
    solution_env: Env = Field(default_factory=dict)
    setup: Setup | None = None
    prepare: Preparation | None = None
    gates: list[Verifier] = Field(default_factory=list)
    grade: Verifier | None = None
    unsupported: list[str] = Field(default_factory=list)  # what it needs that we lack. It cannot be run.
    caveats: list[str] = Field(default_factory=list)  # where running it here departs from its own files

    @property
    def key(self) -> str:
        return f"{self.suite}/{self.name}"

    @property
    def verifiers(self) -> list[Verifier]:
        return [*self.gates, self.grade] if self.grade else self.gates

    @property
    def all_resources(self) -> list[Resources]:
        return [
            self.resources,
            *(verifier.own_system.resources for verifier in self.verifiers if verifier.own_system),
        ]

    @property
    def reserved(self) -> list[str]:
        """The folders that belong to the verifiers."""
        return sorted({at for verifier in self.verifiers for at in [*verifier.files, *verifier.reserved]})

    @property
    def has_solution(self) -> bool:
        return self.solution is not None and (self.solution / SOLVE).is_file()

    def network_of(self, verifier: Verifier) -> Network:
        return verifier.network or self.network

    @property
    def verifiers_go_online(self) -> bool:
        return any(verifier.network == "public" for verifier in self.verifiers)

    @property
    def allows_verifying_in_place(self) -> bool:
        """In the agent's own container, where its `ignore`d files could not be left out."""
        whole_system_counts = self.isolation == "filesystem" and not self.ignore
        return whole_system_counts and any(verifier.sees_services for verifier in self.verifiers)
