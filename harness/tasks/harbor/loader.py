"""A Harbor task's folder as a Task. Nothing past this file knows which format a task came in."""

import os
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from harness.budget import Limits
from harness.errors import BadInput
from harness.tasks.build import Dockerfile
from harness.tasks.harbor.keys import EnvironmentKeys, NetworkMode, TaskKeys, read_keys
from harness.tasks.mcp_servers import NAME, mcp_server
from harness.tasks.tags import tags_from_metadata
from harness.tasks.task import (
    Artifact,
    Collector,
    Env,
    HealthCheck,
    HostVariable,
    McpServer,
    Network,
    Resources,
    Startup,
    Task,
    Verifier,
    VerifierSystem,
)
from harness.tasks.text_files import is_from_windows, read_text

TASK_FILE = "task.toml"
COMPOSE_FILE = "docker-compose.yaml"
TESTS, REWARDS, ARTIFACTS = "/tests", "/logs/verifier", "/logs/artifacts"
LOG_FOLDERS = ["/logs/agent", REWARDS, ARTIFACTS]
CANARY = re.compile(r"(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*(?:\n|\Z))*", re.IGNORECASE)
HOST_VARIABLE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")
LOOKS_FOR_PROCESSES = re.compile(
    rb"pgrep|pidof|process_iter|systemctl|service \S+ status|ps(?: |\", \")(?:aux|-ef)"
)
MAX_SCRIPT_BYTES = 1 << 18
MAX_PROCESSES = 8192  # The format has no limit, and a build or a JVM can want thousands of threads.


def load_folder(folder: Path, suite: str) -> Task:
    try:
        return _load(folder, suite)
    except OSError as error:
        raise BadInput(f"cannot read {error.filename}: {error.strerror}") from None


def _load(folder: Path, suite: str) -> Task:
    origin = folder / TASK_FILE
    keys = read_keys(origin)
    layout = _Layout(folder)
    named = Task(suite=suite, name=folder.name, origin=str(origin), instruction="")
    if unsupported := list(_unsupported(keys, layout)):
        return named.model_copy(update={"unsupported": unsupported})
    environment, about = keys.environment, keys.task or {}
    uploaded = layout.context if layout.in_context and "Dockerfile" not in layout.in_context else None
    return named.model_copy(
        update={
            "instruction": _instruction(folder / "instruction.md"),
            "description": str(about.get("description", "")) or None,
            "tags": tags_from_metadata(keys.metadata or {}, about.get("keywords")),
            "image": _image(environment, layout),
            "workdir": environment.workdir and posixpath.normpath(environment.workdir),
            "user": keys.agent.user,
            "env": _env(environment.env),
            "startup": _startup(environment),
            "skills_dir": environment.skills_dir or None,
            "mcp_servers": dict(_mcp_servers(environment, origin)),
            "workspace": uploaded,
            "verbatim": bool(uploaded) and not is_from_windows(origin),
            "solution": folder / "solution" if "solution" in layout.in_folder else None,
            "solution_env": {"DEBIAN_FRONTEND": "noninteractive"} | _env(keys.solution.env),
            "gates": [_tests(keys, layout).model_copy(update={"lists_processes": layout.lists_processes})],
            "limits": Limits(max_continuations=0, max_turns=None, timeout_s=keys.agent.timeout_sec),
            "isolation": "filesystem",
            "network": _network(keys.agent.network_mode or environment.baseline),
            "resources": _resources(environment),
            "caveats": list(_caveats(keys, layout, [key for key, _ in keys.strangers()])),
        }
    )


class _Layout:
    def __init__(self, folder: Path) -> None:
        self.folder, self.context, self.tests = folder, folder / "environment", folder / "tests"
        self.in_folder, self.in_context, self.in_tests = map(_names, (folder, self.context, self.tests))

    @cached_property
    def test_scripts(self) -> bytes:
        """Their text, to be searched for what they expect of the place where they run."""
        paths = [self.tests / name for name in self.in_tests if name.endswith((".sh", ".py"))]
        return b"\n".join(
            path.read_bytes() for path in paths if path.is_file() and path.stat().st_size < MAX_SCRIPT_BYTES
        )

    @cached_property
    def lists_processes(self) -> bool:
        return bool(LOOKS_FOR_PROCESSES.search(self.test_scripts))


def _names(folder: Path) -> list[str]:
    return os.listdir(folder) if folder.is_dir() else []


def _unsupported(keys: TaskKeys, layout: _Layout) -> Iterator[str]:
    environments = list(filter(None, [keys.environment, keys.verifier.environment]))
    services = {hook.service for hook in keys.verifier.collect} | {one.service for one in keys.artifacts}
    composed = layout.in_context + layout.in_tests * keys.verifier.is_separate
    needs = {
        "Windows": any(environment.os == "windows" for environment in environments),
        "a TPU": any(environment.tpu for environment in environments),
        "Compose services": COMPOSE_FILE in composed or services - {None, "main"},
        "several steps": keys.steps,
        "a host allow-list": "allowlist"
        in (keys.agent.network_mode or keys.environment.baseline, _verifier_mode(keys)),
        "a conversation to start from (trajectory.json)": "trajectory.json" in layout.in_folder,
    }
    return (need for need, present in needs.items() if present)


def _caveats(keys: TaskKeys, layout: _Layout, strangers: list[str]) -> Iterator[str]:
    environment, usual = keys.environment, Resources()
    yield from (f"the unknown key '{key}' is ignored, as it is by Harbor" for key in strangers)
    for name in ("cpus", "memory_mb"):
        if getattr(environment, name) is None:
            yield f"no {name} is set, so the limit is {getattr(usual, name):g} unless resources.{name} is set"
    if environment.gpus and environment.gpu_types:
        yield "gpu_types is ignored: any GPU of the host will do"
    if layout.lists_processes and not keys.verifier.is_separate:
        yield "the tests seem to look for processes, and see only their names. Try it with `harness check`"
    if ".harborignore" in layout.in_folder + layout.in_tests:
        yield ".harborignore is not applied: all of tests/ and solution/ is copied"
    if environment.baseline == "allowlist":
        yield "the entrypoint gets the agent's network, not the environment's allow-list"


def _instruction(path: Path) -> str:
    text = read_text(path)
    if not (instruction := CANARY.sub("", text, count=1).strip()):
        raise BadInput(f"{path}: the instruction is empty")
    return instruction


def _mcp_servers(environment: EnvironmentKeys, origin: Path) -> Iterator[tuple[str, McpServer]]:
    for server in environment.mcp_servers:
        used = {"command", "args"} if server.transport == "stdio" else {"url", "headers"}
        keys = server.model_dump(include={"transport", *used})
        name = "_".join(NAME.findall(server.name)) or "server"
        yield name, mcp_server(keys, f"{origin}: the MCP server {server.name}", expand=["headers"])


def _image(environment: EnvironmentKeys, layout: _Layout) -> str | Dockerfile:
    if environment.docker_image:
        return environment.docker_image
    if "Dockerfile" not in layout.in_context:
        raise BadInput(f"{layout.folder} needs environment/Dockerfile, or docker_image in its {TASK_FILE}")
    context, timeout_s = layout.context, environment.build_timeout_sec
    return Dockerfile(path=context / "Dockerfile", context=context, timeout_s=timeout_s, verbatim=True)


def _tests(keys: TaskKeys, layout: _Layout) -> Verifier:
    verifier = keys.verifier
    own_system, bundled = _own_system(keys, layout) if verifier.is_separate else (None, False)
    command = f"{TESTS}/test.sh"
    if bundled:
        command = f"chmod +x {command} 2>/dev/null; {command}"
    elif "test.sh" not in layout.in_tests:
        raise BadInput(f"{layout.folder} has no tests/test.sh")
    if b"test-stdout.txt" in layout.test_scripts:
        log = f"{REWARDS}/test-stdout.txt"  # Harbor sends the output there, and these tests read it back.
        command = f"({command}) >{log} 2>&1; code=$?; cat {log}; exit $code"
    return Verifier(
        name="tests",
        command=command,
        timeout_s=verifier.timeout_sec,
        feedback="status",
        private=True,
        files={} if bundled else {TESTS: layout.tests},
        files_mode=0o755,  # Tests switch to other users and go on reading their own files.
        reserved=[TESTS, REWARDS],
        user=verifier.user or "",
        env=_env(verifier.env),
        network=_network(_verifier_mode(keys)),
        reward_folder=REWARDS,
        collectors=[
            Collector(command=hook.command, user=hook.user, timeout_s=hook.timeout_sec)
            for hook in verifier.collect
        ],
        own_system=own_system,
    )


def _own_system(keys: TaskKeys, layout: _Layout) -> tuple[VerifierSystem, bool]:
    """Also says whether its image brings the tests along."""
    own = keys.verifier.environment
    environment, tests = own or keys.environment, layout.tests
    image: str | Dockerfile | None = own.docker_image if own else None
    if not image and "Dockerfile" in layout.in_tests:
        image = Dockerfile(path=tests / "Dockerfile", context=tests, timeout_s=environment.build_timeout_sec)
    artifacts = {posixpath.normpath(one.source): one.exclude for one in keys.artifacts}
    artifacts.setdefault(ARTIFACTS, [])
    own_system = VerifierSystem(
        image=image or _image(keys.environment, layout),
        workdir=environment.workdir,
        env=_env(environment.env),
        startup=_startup(environment),
        resources=_resources(environment),
        artifacts=[Artifact(path=path, exclude=exclude) for path, exclude in artifacts.items()],
    )
    return own_system, bool(image)


def _verifier_mode(keys: TaskKeys) -> NetworkMode:
    return keys.verifier.network_mode or (keys.verifier.environment or keys.environment).baseline


def _network(mode: NetworkMode) -> Network:
    return "public" if mode == "public" else "none"


def _env(table: dict[str, str]) -> Env:
    return {
        name: HostVariable(name=found[1], default=found[2])
        if (found := HOST_VARIABLE.fullmatch(value))
        else value
        for name, value in table.items()
    }


def _startup(environment: EnvironmentKeys) -> Startup:
    check = environment.healthcheck
    health = check and HealthCheck(
        command=check.command,
        timeout_s=check.timeout_sec,
        patience_s=check.start_period_sec + check.retries * check.interval_sec,
    )
    return Startup(open_folders=LOG_FOLDERS, health=health)


def _resources(environment: EnvironmentKeys) -> Resources:
    usual = Resources()
    return Resources(
        cpus=environment.cpus or usual.cpus,
        memory_mb=environment.memory_mb or usual.memory_mb,
        # On Docker, Harbor treats storage as a request and enforces no limit.
        disk_mb=max(environment.storage_mb or 0, usual.disk_mb),
        pids=MAX_PROCESSES,
        gpus=environment.gpus or 0,
    )
