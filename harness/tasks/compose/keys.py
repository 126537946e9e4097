"""The keys of a Compose service that mean something here, in their short and long spellings."""

import re
import shlex
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeFloat, NonNegativeInt

SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
SPAN = r"(\d+\.?\d*|\.\d+)(ns|us|ms|s|m|h)"


def _text(value: Any) -> str | None:
    """Another YAML reader may have made a number or a boolean of it."""
    return str(value).lower() if isinstance(value, bool) else None if value is None else str(value)


def _seconds(typed: Any) -> float:
    if not re.fullmatch(f"({SPAN})+|0", str(typed)):
        raise ValueError(f"'{typed}' is not a duration such as 500ms, 10s or 1m30s")
    return sum(float(number) * SECONDS[unit] for number, unit in re.findall(SPAN, str(typed)))


def _bytes(typed: Any) -> int | None:
    if not (size := re.fullmatch(r"(?:(\d+\.?\d*) ?([kmgt]?)i?b?)?", str(typed or "").lower())):
        raise ValueError(f"'{typed}' is not a size such as 512m or 2g")
    return int(float(size[1]) * 1024 ** " kmgt".index(size[2] or " ")) if size[1] else None


def _assignments(typed: Any) -> Any:
    if isinstance(typed, list):
        pairs = (str(item).partition("=") for item in typed)
        return {name: value if equals else None for name, equals, value in pairs}
    return {str(name): _text(value) for name, value in typed.items()} if isinstance(typed, dict) else typed


def _hosts(typed: Any) -> Any:
    if isinstance(typed, dict):
        return [f"{name}:{address}" for name, address in typed.items()]
    return [str(item).replace("=", ":", 1) for item in typed] if isinstance(typed, list) else typed


def _by_name(typed: Any) -> Any:
    """A list of names is short for a mapping of each to its defaults."""
    if isinstance(typed, list):
        return {str(name): {} for name in typed}
    return {name: keys or {} for name, keys in typed.items()} if isinstance(typed, dict) else typed


def _volume(typed: str) -> dict[str, Any]:
    source, target, options = [*typed.split(":"), ""][:3] if ":" in typed else ("", typed, "")
    kind = "bind" if source.startswith((".", "/", "~")) else "volume"
    return {"type": kind, "source": source, "target": target, "read_only": "ro" in options.split(",")}


def _short(expand: Callable[[str], Any]) -> BeforeValidator:
    return BeforeValidator(lambda typed: expand(typed) if isinstance(typed, str) else typed)


Seconds = Annotated[float, BeforeValidator(_seconds)]
Bytes = Annotated[int | None, BeforeValidator(_bytes)]
Cores = Annotated[NonNegativeFloat | None, BeforeValidator(lambda typed: typed or None)]
Words = Annotated[list[str], _short(shlex.split)]
Texts = Annotated[list[str], _short(lambda typed: [typed])]
Assignments = Annotated[dict[str, str | None], BeforeValidator(_assignments)]


class Keys(BaseModel):
    """Keeps the keys that it does not know, so that each can be refused by name."""

    model_config = ConfigDict(
        extra="allow", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )


class BuildKeys(Keys):
    context: str = "."
    dockerfile: str = "Dockerfile"
    args: Assignments = Field(default_factory=dict)
    target: str | None = None


class HealthKeys(Keys):
    test: Annotated[list[str], _short(lambda typed: ["CMD-SHELL", typed])] = Field(default_factory=list)
    interval: Seconds = 0
    timeout: Seconds = 0
    start_period: Seconds = 0
    retries: NonNegativeInt = 0
    disable: bool = False


class DependencyKeys(Keys):
    condition: Literal["service_started", "service_healthy", "service_completed_successfully"] = (
        "service_started"
    )
    required: bool = True


class VolumeKeys(Keys):
    type: Literal["volume", "bind", "tmpfs"] = "volume"
    source: str = ""
    target: str = Field(pattern="^/[^:]+$")
    read_only: bool = False
    tmpfs: dict[str, Bytes] = Field(default_factory=dict)


class MembershipKeys(Keys):
    aliases: list[str] = Field(default_factory=list)


class LimitKeys(Keys):
    cpus: Cores = None
    memory: Bytes = None
    pids: int | None = None


class ResourceKeys(Keys):
    limits: LimitKeys = Field(default_factory=LimitKeys)


class DeployKeys(Keys):
    resources: ResourceKeys = Field(default_factory=ResourceKeys)


class UlimitKeys(Keys):
    soft: int
    hard: int


class EnvFileKeys(Keys):
    path: str
    required: bool = True


class ServiceKeys(Keys):
    image: str | None = None
    build: Annotated[BuildKeys, _short(lambda typed: {"context": typed})] | None = None
    entrypoint: Words | None = None
    command: Words | None = None
    user: str | None = None
    working_dir: str | None = None
    environment: Assignments = Field(default_factory=dict)
    env_file: Annotated[
        list[Annotated[EnvFileKeys, _short(lambda typed: {"path": typed})]], _short(lambda typed: [typed])
    ] = Field(default_factory=list)
    healthcheck: HealthKeys | None = None
    depends_on: Annotated[dict[str, DependencyKeys], BeforeValidator(_by_name)] = Field(default_factory=dict)
    restart: Annotated[str | None, BeforeValidator(_text)] = None
    profiles: list[str] = Field(default_factory=list)
    volumes: list[Annotated[VolumeKeys, _short(_volume)]] = Field(default_factory=list)
    tmpfs: Texts = Field(default_factory=list)
    networks: Annotated[dict[str, MembershipKeys], BeforeValidator(_by_name)] = Field(default_factory=dict)
    network_mode: str | None = None
    links: list[str] = Field(default_factory=list)
    container_name: str | None = None
    hostname: str | None = None
    ports: list[str | dict[str, Any]] = Field(default_factory=list)
    expose: list[str] = Field(default_factory=list)
    extra_hosts: Annotated[list[str], BeforeValidator(_hosts)] = Field(default_factory=list)
    dns: Texts = Field(default_factory=list)
    privileged: bool = False
    cap_add: list[str] = Field(default_factory=list)
    deploy: DeployKeys = Field(default_factory=DeployKeys)
    cpus: Cores = None
    mem_limit: Bytes = None
    pids_limit: int | None = None
    shm_size: Bytes = None
    ulimits: dict[str, int | UlimitKeys] = Field(default_factory=dict)


class NetworkKeys(Keys):
    internal: bool = False
    driver: str = "bridge"


class SharedVolumeKeys(Keys):
    driver: str = "local"


class FileKeys(Keys):
    services: Annotated[dict[str, ServiceKeys], BeforeValidator(_by_name)] = Field(default_factory=dict)
    networks: Annotated[dict[str, NetworkKeys], BeforeValidator(_by_name)] = Field(default_factory=dict)
    volumes: Annotated[dict[str, SharedVolumeKeys], BeforeValidator(_by_name)] = Field(default_factory=dict)
