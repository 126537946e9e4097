"""A task, ready to run. Every `Path` in it is on the host; paths in containers are strings."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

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
from harness.tasks.network import Network, has_name, ranges

SOLVE = "solve.sh"  # in a solution's folder
MAIN = "main"  # the agent's container, among a task's services
AGENT_LOGS = "/logs/agent"  # Where this is an open folder, the verifiers find the agent's output in it.
# Enough for root to manage its own container's files, users and packages. Notably no NET_RAW or MKNOD.
CAPABILITIES = (
    "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL NET_BIND_SERVICE SETFCAP SETGID SETUID SYS_CHROOT"
)
USUAL_CPUS, USUAL_MEMORY_MB, SIDECAR_MEMORY_MB = 1, 2048, 256

Feedback = Literal["output", "status"]
Isolation = Literal["workspace", "filesystem"]
Condition = Literal["started", "healthy", "completed"]


def _inside_workdir(path: str) -> str:
    if path.startswith("/") or ".." in path.split("/") or not path.strip("./"):
        raise ValueError(f"'{path}' must name something inside the workdir, relative to it")
    return path


Pattern = Annotated[str, AfterValidator(_inside_workdir)]


class Resources(Strict):
    cpus: float | None = Field(USUAL_CPUS, ge=0.01)  # None: no limit
    memory_mb: int | None = Field(USUAL_MEMORY_MB, ge=32)
    disk_mb: PositiveInt = 10_240
    pids: int = Field(1024, ge=8)
    gpus: NonNegativeInt = 0


# What Docker gives when nothing is asked of it. A build or a JVM can want thousands of threads.
UNLIMITED = Resources(cpus=None, memory_mb=None, pids=8192)


class Demand(NamedTuple):
    """What a run is expected to use, for scheduling. Where it has no limit, that is an estimate."""

    cpus: float
    memory_mb: int
    gpus: int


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
    command: str | list[str]  # Text runs in bash. An empty list stands for no check.
    timeout_s: PositiveFloat  # for one try
    patience_s: NonNegativeFloat  # for the pauses between all tries

    @classmethod
    def as_in_docker(
        cls, test: list[str], interval_s: float, timeout_s: float, start_s: float, retries: int
    ) -> Self | None:
        """None if there is no test. Each 0 stands for Docker's default."""
        if not test:
            return None
        commands = {"NONE": [], "CMD": test[1:], "CMD-SHELL": ["/bin/sh", "-c", *test[1:]]}
        if test[0] not in commands:
            raise ValueError(f"a health check's test begins with CMD, CMD-SHELL or NONE, not '{test[0]}'")
        patience_s = start_s + (retries or 3) * (interval_s or 30)
        return cls(command=commands[test[0]], timeout_s=timeout_s or 30, patience_s=patience_s)


class Startup(Strict):
    """With one, the image's entrypoint and its own health check run before anything else does."""

    open_folders: list[str] = Field(default_factory=list)  # made for every user to write in
    health: HealthCheck | None = None
    command: list[str] | None = None  # for the entrypoint. None: one that only sleeps
    network: Network | None = None  # for the first start, and for a step's set-up. None: the agent's


class Mount(Strict):
    target: str
    source: Path | None = None  # It starts as a copy of this. The host's own files are never mounted.
    volume: str | None = None  # by which a run's containers share it. None: each has its own files.
    read_only: bool = False


class Wiring(Strict):
    """Settings of a container that go to the engine as they are."""

    hostname: str | None = None
    extra_hosts: list[str] = Field(default_factory=list)  # each NAME:ADDRESS
    dns: list[str] = Field(default_factory=list)
    tmpfs: dict[str, str] = Field(default_factory=dict)  # mount options, by folder
    shm_bytes: int | None = None
    ulimits: dict[str, tuple[int, int]] = Field(default_factory=dict)


class Service(Strict):
    """One of a run's containers. The task itself gives `main` its image, env, resources and network."""

    image: str | Dockerfile | None = None
    entrypoint: list[str] | None = None  # None, here and in the next four: the image's
    command: list[str] | None = None
    user: str | None = None
    workdir: str | None = None
    health: HealthCheck | None = None
    env: Env = Field(default_factory=dict)
    resources: Resources = UNLIMITED
    network: Network = "none"  # until all have started. Then it has the agent's.
    is_cut_off: bool = False  # It never has any network but `networks`.
    networks: dict[str, list[str]] = Field(default_factory=dict)  # its names on each that the run has
    ports: list[int] = Field(default_factory=list)  # on which it is expected to listen
    mounts: list[Mount] = Field(default_factory=list)
    depends_on: dict[str, Condition] = Field(default_factory=dict)
    restart: Literal["never", "on_failure", "always"] = "never"
    wiring: Wiring = Field(default_factory=Wiring)


class Collector(Strict):
    """Runs on the agent's system before a verifier's files arrive, for instance to dump a database."""

    command: str
    user: str | None = None
    timeout_s: PositiveFloat
    service: str = MAIN


class Artifact(Strict):
    path: str
    service: str = MAIN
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
    files_beneath: dict[str, Path] = Field(default_factory=dict)  # which `files` are laid over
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


class Step(Strict):
    """What makes a task one step of a longer one."""

    name: str
    files: Path | None = None  # laid over the workdir before the agent begins
    setup: str | None = None  # a command that is run then
    health: HealthCheck | None = None
    min_rewards: dict[str, float] = Field(default_factory=dict)  # below any of these, the run ends here
    is_only_last_scored: bool = False  # Otherwise the run's reward is the mean of its steps'.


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
    services: dict[str, Service] = Field(default_factory=dict)  # If there are any, `main` is one.
    skills_dir: str | None = None  # a folder of skills in its image
    mcp_servers: dict[str, McpServer] = Field(default_factory=dict)
    repository: Repository | None = None
    workspace: Path | None = None
    verbatim: bool = False  # The workspace's files keep their bytes, modes and times.
    is_played_once: bool = False  # Then its workspace is not worth an image.
    solution: Path | None = None
    solution_env: Env = Field(default_factory=dict)
    setup: Setup | None = None
    prepare: Preparation | None = None
    gates: list[Verifier] = Field(default_factory=list)
    grade: Verifier | None = None
    step: Step | None = None
    # These are played in its container, each with a new conversation.
    later_steps: list["Task"] = Field(default_factory=list)
    unsupported: list[str] = Field(default_factory=list)  # what it needs that we lack. It cannot be run.
    mistake: str | None = None  # why its files cannot be read. It cannot be run.
    caveats: list[str] = Field(default_factory=list)  # where running it here departs from its own files

    @property
    def key(self) -> str:
        return f"{self.suite}/{self.name}"

    @property
    def steps(self) -> list["Task"]:
        """Most tasks are their own only step."""
        return [self, *self.later_steps]

    @property
    def verifiers(self) -> list[Verifier]:
        return [*self.gates, self.grade] if self.grade else self.gates

    @property
    def sidecars(self) -> dict[str, Service]:
        return {name: service for name, service in self.services.items() if name != MAIN}

    @property
    def demand(self) -> Demand:
        """The agent and a verifier with a system of its own take turns, so the larger of them counts."""
        systems = self.all_resources
        beside = sum(sidecar.resources.memory_mb or SIDECAR_MEMORY_MB for sidecar in self.sidecars.values())
        return Demand(
            max(one.cpus or USUAL_CPUS for one in systems),
            max(one.memory_mb or USUAL_MEMORY_MB for one in systems) + beside,
            max(one.gpus for one in systems),
        )

    @property
    def all_resources(self) -> list[Resources]:
        return [
            self.resources,
            *(
                verifier.own_system.resources
                for step in self.steps
                for verifier in step.verifiers
                if verifier.own_system
            ),
        ]

    @property
    def reserved(self) -> list[str]:
        """The folders that belong to the verifiers."""
        return sorted({at for verifier in self.verifiers for at in [*verifier.files, *verifier.reserved]})

    @property
    def has_solution(self) -> bool:
        return all(step.solution and (step.solution / SOLVE).is_file() for step in self.steps)

    def is_sidecar(self, host: str) -> bool:
        return any(host in names for sidecar in self.sidecars.values() for names in sidecar.networks.values())

    def may_reach(self, host: str) -> bool:
        """Whether the agent might, as far as can be told without looking the name up."""
        if self.is_sidecar(host):
            return True
        hosts = self.network
        return has_name(hosts, host) or bool(ranges(hosts)) if isinstance(hosts, list) else hosts == "public"

    def network_of(self, verifier: Verifier) -> Network:
        return verifier.network or self.network

    @property
    def verifiers_go_online(self) -> bool:
        return any(verifier.network == "public" for step in self.steps for verifier in step.verifiers)

    @property
    def steps_go_online(self) -> bool:
        """Whether an agent or a set-up does, in this step or a later one."""
        set_ups = [one.startup.network for one in self.steps if one.startup and one.step and one.step.setup]
        return "public" in [*set_ups, *(one.network for one in self.steps)]

    @property
    def allows_verifying_in_place(self) -> bool:
        """In the agent's own container, where its `ignore`d files could not be left out."""
        whole_system_counts = self.isolation == "filesystem" and not self.ignore
        return whole_system_counts and any(verifier.sees_services for verifier in self.verifiers)
