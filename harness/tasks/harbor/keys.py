"""The tables of a task.toml, as of Harbor 0.26, with the older spellings."""

import datetime
import re
import tomllib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    model_validator,
)

from harness.errors import BadInput
from harness.schema import nearest, parse
from harness.tasks.network import Network, allow_list
from harness.tasks.text_files import read_text

MEGABYTES = {"T": 1024**2, "G": 1024, "M": 1, "K": 1 / 1024}
OWN_ADDRESSES = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
SIZE = re.compile(r"(\d+\.?\d*|\.\d+)\s*([TGMK])I?B?")


class _SpeltFloat(float):
    """Where text is wanted, `1.10` stays "1.10"."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


def _as_typed(value: object) -> object:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value).lower() if isinstance(value, bool) else value


Variables = dict[str, Annotated[str, BeforeValidator(_as_typed)]]
NetworkMode = Literal["public", "no-network", "allowlist"]


class Table(BaseModel):
    """Keeps the keys that it does not know, for `strangers`."""

    model_config = ConfigDict(
        extra="allow", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    def strangers(self, place: str = "") -> Iterator[tuple[str, str | None]]:
        """Each unknown key, and the known one that it resembles."""
        for key in self.model_extra or ():
            yield place + key, nearest(key, type(self).model_fields) or None
        for name in sorted(self.model_fields_set):
            value = self.__dict__.get(name)
            for table in value if isinstance(value, list) else [value]:
                if isinstance(table, Table):
                    yield from table.strangers(f"{place}{name}.")


class Networked(Table):
    network_mode: NetworkMode | None = None
    allowed_hosts: Annotated[list[str], AfterValidator(allow_list)] | None = None

    @model_validator(mode="after")
    def _hosts_need_an_allowlist(self) -> Self:
        if self.allowed_hosts and self.network_mode != "allowlist":
            raise ValueError('allowed_hosts needs network_mode = "allowlist"')
        return self

    def network_or(self, baseline: Network) -> Network:
        if self.network_mode == "allowlist":  # To Harbor, these are the container itself and not its host.
            return [host for host in self.allowed_hosts or [] if host not in OWN_ADDRESSES] or "none"
        return baseline if not self.network_mode else "public" if self.network_mode == "public" else "none"


class HealthcheckKeys(Table):
    command: str
    interval_sec: NonNegativeFloat = 5
    timeout_sec: PositiveFloat = 30
    start_period_sec: NonNegativeFloat = 0
    start_interval_sec: NonNegativeFloat = 5
    retries: NonNegativeInt = 3


class McpServerKeys(Table):
    name: str
    transport: str = "sse"
    url: str | None = None
    command: str | None = None
    args: list[str] = Field(default_factory=list)
    headers: dict[str, str] = Field(default_factory=dict)


class EnvironmentKeys(Networked):
    docker_image: str | None = None
    build_timeout_sec: PositiveFloat = 600
    os: Annotated[Literal["linux", "windows"], BeforeValidator(lambda name: str(name).lower())] = "linux"
    cpus: float | None = Field(None, ge=0.01)
    memory_mb: int | None = Field(None, ge=32)
    storage_mb: NonNegativeInt | None = None
    gpus: NonNegativeInt | None = None
    gpu_types: list[str] | None = None
    tpu: dict[str, Any] | None = None
    env: Variables = Field(default_factory=dict)
    workdir: str | None = Field(None, pattern="^/")
    skills_dir: str | None = None
    mcp_servers: list[McpServerKeys] = Field(default_factory=list)
    healthcheck: HealthcheckKeys | None = None
    allow_internet: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _older_sizes(cls, data: Any) -> Any:
        for old in ("memory", "storage"):
            if isinstance(data, dict) and old in data:
                typed = data.pop(old)
                if not (size := SIZE.fullmatch(str(typed).strip().upper())):
                    raise ValueError(f'{old} = {typed!r} needs a unit, as in "2G" or "512M"')
                megabytes = int(float(size[1]) * MEGABYTES[size[2]])
                if data.setdefault(f"{old}_mb", megabytes) != megabytes:
                    raise ValueError(f"{old} and {old}_mb disagree. Keep one")
        return data

    @property
    def baseline(self) -> Network:
        return self.network_or("none" if self.allow_internet is False else "public")


class AgentKeys(Networked):
    timeout_sec: PositiveFloat | None = None
    user: str | None = None


class CollectKeys(Table):
    command: str
    service: str = "main"
    timeout_sec: PositiveFloat = 60
    user: str | None = None


class VerifierKeys(Networked):
    timeout_sec: PositiveFloat = 600
    user: str | None = None
    env: Variables = Field(default_factory=dict)
    environment_mode: Literal["shared", "separate"] | None = None
    environment: EnvironmentKeys | None = None
    collect: list[CollectKeys] = Field(default_factory=list)

    @model_validator(mode="after")
    def _one_mode(self) -> Self:
        if self.environment and self.environment_mode == "shared":
            raise ValueError('environment_mode = "shared" rules out [verifier.environment]')
        return self

    @property
    def is_separate(self) -> bool:
        return self.environment is not None or self.environment_mode == "separate"


class SolutionKeys(Table):
    env: Variables = Field(default_factory=dict)


class ArtifactKeys(Table):
    source: str
    destination: str | None = None
    exclude: list[str] = Field(default_factory=list)
    service: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_a_path(cls, data: Any) -> Any:
        return {"source": data} if isinstance(data, str) else data


class StepKeys(Table):
    name: str = Field(pattern=r"^[^/\\]*[^/\\.][^/\\]*$")  # of its folder in steps/
    agent: AgentKeys = Field(default_factory=AgentKeys)
    verifier: VerifierKeys = Field(default_factory=VerifierKeys)
    min_reward: float | dict[str, float] | None = None
    healthcheck: HealthcheckKeys | None = None
    artifacts: list[ArtifactKeys] = Field(default_factory=list)


class TaskKeys(Table):
    schema_version: str | None = None
    version: str | None = None
    source: str | None = None
    task: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None
    agent: AgentKeys = Field(default_factory=AgentKeys)
    verifier: VerifierKeys = Field(default_factory=VerifierKeys)
    environment: EnvironmentKeys = Field(default_factory=EnvironmentKeys)
    solution: SolutionKeys = Field(default_factory=SolutionKeys)
    artifacts: list[ArtifactKeys] = Field(default_factory=list)
    steps: list[StepKeys] | None = None
    multi_step_reward_strategy: Literal["mean", "final"] | None = None

    @model_validator(mode="after")
    def _steps_have_their_own_names(self) -> Self:
        if self.steps and len({step.name for step in self.steps}) < len(self.steps):
            raise ValueError("two steps have the same name")
        return self

    def during(self, step: StepKeys) -> "TaskKeys":
        """With what the step sets in place of the task's own. As in Harbor, no test timeout is inherited."""
        own, verifier = step.verifier, self.verifier
        changes = _given(own) | {
            "timeout_sec": own.timeout_sec,
            "env": verifier.env | own.env,
            "collect": verifier.collect + own.collect,
        }
        if own.environment_mode == "shared":
            changes["environment"] = None
        elif own.environment:
            changes["environment_mode"] = "separate"
        return self.model_copy(
            update={
                "agent": self.agent.model_copy(update=_given(step.agent)),
                "verifier": verifier.model_copy(update=changes),
                "artifacts": self.artifacts + step.artifacts,
            }
        )


def _given(table: Networked) -> dict[str, Any]:
    hosts = {"allowed_hosts": table.allowed_hosts} if table.network_mode else {}
    return {name: value for name, value in table if value is not None} | hosts


def read_keys(path: Path) -> TaskKeys:
    """A key that is unknown may be from a later Harbor, so only one that looks like a slip is refused."""
    text = read_text(path)
    try:
        keys = parse(TaskKeys, tomllib.loads(text, parse_float=_SpeltFloat), path, partial(_line_of, text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{path}: not valid TOML: {error}") from None
    slips = []
    for key, meant in keys.strangers():
        if meant:
            line = _line_of(text, tuple(key.split(".")))
            slips.append(
                f"unknown key '{key}' (did you mean '{meant}'?)" + (f", on line {line}" if line else "")
            )
    if slips:
        raise BadInput(f"{path}: {'; '.join(slips)}")
    return keys


def _line_of(text: str, place: tuple[str | int, ...]) -> int | None:
    """Of a key or a table that has a line of its own. tomllib keeps no positions."""
    table = ""
    for number, line in enumerate(text.split("\n"), 1):
        name, equals, _ = line.partition("#")[0].partition("=")
        if name.lstrip().startswith("[") and not equals:
            table, name = name.strip("[] \t"), ""
        if f"{table}.{name.strip()}".strip(".") == ".".join(map(str, place)):
            return number
    return None
