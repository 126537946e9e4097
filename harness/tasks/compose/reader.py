"""Compose's services as Services. What would reach beyond the task, or cannot be honoured, is named."""

import graphlib
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from harness.errors import BadInput
from harness.schema import did_you_mean, parse
from harness.tasks.build import Dockerfile
from harness.tasks.compose.keys import FileKeys, Keys, ServiceKeys
from harness.tasks.compose.sharing import with_sharing
from harness.tasks.compose.variables import Variables
from harness.tasks.network import Network
from harness.tasks.task import (
    CAPABILITIES,
    MAIN,
    UNLIMITED,
    Condition,
    Env,
    HealthCheck,
    HostVariable,
    Mount,
    Resources,
    Service,
    Wiring,
)
from harness.tasks.text_files import read_text

# These make no difference to what a run can do.
IGNORED = {
    *("version", "name", "labels", "annotations", "logging", "pull_policy", "platform", "platforms", "init"),
    *("tty", "stdin_open", "stop_grace_period", "stop_signal", "start_interval", "restart", "develop"),
    *("reservations", "mem_reservation", "cpu_shares", "memswap_limit", "cache_from", "cache_to", "tags"),
    *("no_cache", "pull", "network", "bind", "consistency", "attachable"),
}
LAXER = {
    "cap_drop",
    "read_only",
    "security_opt",
}  # Without these a service can do more, or no less than ours.
CONDITIONS: dict[str, Condition] = {
    "service_started": "started",
    "service_healthy": "healthy",
    "service_completed_successfully": "completed",
}
MAX_PORTS = 64  # of one range


@dataclass
class Project:
    services: dict[str, Service] = field(default_factory=dict)
    unsupported: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Surroundings:
    origin: Path  # the file. Relative paths start from its folder.
    task_folder: Path  # No path may leave it.
    network: Network  # of the sidecars, while they start
    variables: Mapping[str, str | HostVariable] = field(default_factory=dict)
    build_timeout_s: float | None = None
    verbatim: bool = False


class _TextLoader(yaml.CSafeLoader):
    """Guesses no types: to Compose, `no` and `22:22` are text."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in found if tag.endswith((":null", ":merge"))]
        for first, found in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }


def read_compose_file(path: Path) -> Any:
    try:
        return yaml.load(read_text(path), _TextLoader)
    except yaml.YAMLError as error:
        raise BadInput(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None


def read_project(data: Any, around: Surroundings) -> Project:
    """`data` is a whole Compose file. The result always has a service `main`."""
    try:
        return _Reader(data, around).project
    except (ValueError, RecursionError) as problem:
        raise BadInput(f"{around.origin}: {problem}") from None


class _Reader:
    def __init__(self, data: Any, around: Surroundings) -> None:
        self._around, self._variables = around, Variables(around.variables)
        self.project = Project()
        self._file = file = parse(FileKeys, self._variables.everywhere(data or {}), around.origin)
        # Compose starts a service with a profile only when asked to.
        self._keys = {MAIN: ServiceKeys()} | {
            name: one for name, one in file.services.items() if not one.profiles
        }
        file.services = self._keys
        self._name_strangers(file, "")
        drivers = {one.driver for one in file.networks.values()} | {
            one.driver for one in file.volumes.values()
        }
        self.project.unsupported += (f"the driver '{one}'" for one in sorted(drivers - {"bridge", "local"}))
        services = {name: self._service(name, keys) for name, keys in self._keys.items()}
        try:
            graphlib.TopologicalSorter({name: one.depends_on for name, one in services.items()}).prepare()
        except graphlib.CycleError as cycle:
            raise ValueError(f"depends_on goes in a circle: {' -> '.join(cycle.args[1])}") from None
        self.project.services = with_sharing(services)

    def _lacks(self, need: str) -> None:
        self.project.unsupported.append(need)

    def _name_strangers(self, value: Any, place: str) -> None:
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                self._name_strangers(item, f"{place}{key}.")
        elif isinstance(value, Keys):
            known = type(value).model_fields
            for key, item in (value.model_extra or {}).items():
                if key in LAXER:
                    self.project.caveats.append(f"the Compose key '{key}' is ignored")
                elif not (key in IGNORED or key.startswith("x-") or item in (None, [], {})):
                    self._lacks(f"the Compose key '{place}{key}'{did_you_mean(key, known)}")
            self._name_strangers({name: getattr(value, name) for name in known}, place)

    def _service(self, name: str, keys: ServiceKeys) -> Service:
        if not re.fullmatch(r"[a-zA-Z0-9][\w.-]{0,62}", name, re.ASCII):
            raise ValueError(f"'{name}' cannot be a host's name, so no service can be called that")
        if name != MAIN and not (keys.image or keys.build or "extends" in (keys.model_extra or {})):
            raise ValueError(f"the service '{name}' needs `image` or `build`")
        for need in _needs(keys):
            self._lacks(f"{need} (service {name})")
        networks = self._networks(name, keys)
        is_cut_off = all(one in self._file.networks and self._file.networks[one].internal for one in networks)
        restart = (keys.restart or "no").partition(":")[0]
        health = keys.healthcheck
        return Service(
            image=self._image(name, keys),
            entrypoint=keys.entrypoint,
            command=keys.command,
            user=keys.user,
            workdir=keys.working_dir,
            env=self._env(name, keys),
            health=health
            and HealthCheck.as_in_docker(
                ["NONE"] if health.disable else health.test,
                *(health.interval, health.timeout, health.start_period, health.retries),
            ),
            depends_on=self._dependencies(name, keys),
            ports=sorted({port for typed in (*keys.ports, *keys.expose) for port in _tcp_ports(typed)}),
            restart="never"
            if restart in ("no", "false")
            else "on_failure"
            if "fail" in restart
            else "always",
            resources=_resources(keys),
            network="none" if is_cut_off else self._around.network,
            is_cut_off=is_cut_off,
            networks=networks,
            mounts=list(self._mounts(name, keys)),
            wiring=_wiring(keys),
        )

    def _path(self, typed: str, need: str) -> Path | None:
        """With links resolved, so that none of them leads out."""
        path = (self._around.origin.parent / typed).resolve()
        if re.match(r"~|\w+://|git@", typed) or not path.is_relative_to(self._around.task_folder.resolve()):
            self._lacks(need.format(f"{typed}, outside the task"))
            return None
        return path

    def _image(self, name: str, keys: ServiceKeys) -> str | Dockerfile | None:
        if not (build := keys.build):
            # One service may run what another builds.
            builder = next((it for it in self._keys.values() if it.build and it.image == keys.image), None)
            return self._image(name, builder) if builder and keys.image else keys.image
        need = f"a build from {{}} (service {name})"
        context = self._path(build.context, need)
        if not (context and (path := self._path(posixpath.join(build.context, build.dockerfile), need))):
            return None
        if not (path.is_file() or self.project.unsupported or name == MAIN):
            raise ValueError(f"the service '{name}' is built from {path}, which does not exist")
        return Dockerfile(
            path=path,
            context=context,
            arguments={key: value for key, value in build.args.items() if value is not None},
            target=build.target,
            timeout_s=self._around.build_timeout_s,
            verbatim=self._around.verbatim,
            keeps_modes_and_times=self._around.verbatim,
        )

    def _env(self, name: str, keys: ServiceKeys) -> Env:
        env: Env = {}
        for file in keys.env_file:
            path = self._path(file.path, f"the file {{}} (service {name})")
            if path and (file.required or path.exists()):
                env |= self._variables.in_file(path)
        return env | {
            key: self._variables.value(f"${{{key}}}" if value is None else value)
            for key, value in keys.environment.items()
        }

    def _dependencies(self, name: str, keys: ServiceKeys) -> dict[str, Condition]:
        found: dict[str, Condition] = {link.partition(":")[0]: "started" for link in keys.links}
        for other, how in keys.depends_on.items():
            if how.required or other in self._keys:
                found[other] = CONDITIONS[how.condition]
        for other in sorted(found.keys() - self._keys.keys()):
            raise ValueError(
                f"'{name}' depends on '{other}', which is no service{did_you_mean(other, self._keys)}"
            )
        return found

    def _networks(self, name: str, keys: ServiceKeys) -> dict[str, list[str]]:
        if keys.network_mode == "none":
            return {}
        links = (link.partition(":") for other in self._keys.values() for link in other.links)
        names = [name, keys.container_name, keys.hostname, *(alias for to, _, alias in links if to == name)]
        joined = {network: how.aliases for network, how in keys.networks.items()} or {"default": []}
        return {network: list(filter(None, dict.fromkeys(names + more))) for network, more in joined.items()}

    def _mounts(self, name: str, keys: ServiceKeys) -> Iterator[Mount]:
        for volume in keys.volumes:
            mount = Mount(target=posixpath.normpath(volume.target), read_only=volume.read_only)
            if volume.type == "volume":
                yield mount.model_copy(update={"volume": volume.source or None})
            elif volume.type == "bind" and (
                source := self._path(volume.source, f"a mount of the host's {{}} (service {name})")
            ):
                place = f"./{source.relative_to(self._around.task_folder.resolve())}"
                found = source if source.exists() else None  # Docker would make a folder there.
                yield mount.model_copy(update={"source": found, "volume": place})


def _needs(keys: ServiceKeys) -> Iterator[str]:
    if keys.privileged:
        yield "a privileged container"
    if keys.network_mode == "host" or any(host.endswith(":host-gateway") for host in keys.extra_hosts):
        yield "host networking"
    elif keys.network_mode not in (None, "none", "bridge", "default"):
        yield f"network_mode: {keys.network_mode}"
    for capability in keys.cap_add:
        if capability.upper().removeprefix("CAP_") not in CAPABILITIES.split():
            yield f"the capability {capability}"


def _tcp_ports(typed: str | dict[str, Any]) -> range:
    """In the container. None is ever published."""
    if isinstance(typed, dict):
        typed = f"{typed.get('target')}/{typed.get('protocol', 'tcp')}"
    if not (found := re.fullmatch(r"(?:.*:)?(\d+)(?:-(\d+))?(?:/tcp)?", typed)):
        return range(0)
    return range(int(found[1]), int(found[2] or found[1]) + 1)[:MAX_PORTS]


def _resources(keys: ServiceKeys) -> Resources:
    limits = keys.deploy.resources.limits
    memory = limits.memory or keys.mem_limit
    return Resources(
        cpus=limits.cpus or keys.cpus or None,
        memory_mb=memory and memory >> 20,
        pids=max(limits.pids or keys.pids_limit or 0, 0) or UNLIMITED.pids,
    )


def _wiring(keys: ServiceKeys) -> Wiring:
    tmpfs = dict(entry.partition(":")[::2] for entry in keys.tmpfs)
    for volume in keys.volumes:
        if volume.type == "tmpfs":
            tmpfs[volume.target] = f"size={size}" if (size := volume.tmpfs.get("size")) else ""
    return Wiring(
        hostname=keys.hostname,
        extra_hosts=keys.extra_hosts,
        dns=keys.dns,
        tmpfs=tmpfs,
        shm_bytes=keys.shm_size,
        ulimits={
            name: (limit, limit) if isinstance(limit, int) else (limit.soft, limit.hard)
            for name, limit in keys.ulimits.items()
        },
    )
