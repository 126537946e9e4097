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
from harness.tasks.compose.reader import Project
from harness.tasks.harbor.keys import EnvironmentKeys, TaskKeys, read_keys
from harness.tasks.harbor.services import COMPOSE_FILE, image_of_main, read_services, with_services
from harness.tasks.mcp_servers import NAME, mcp_server
from harness.tasks.tags import tags_from_metadata
from harness.tasks.task import (
    AGENT_LOGS,
    MAIN,
    UNLIMITED,
    Artifact,
    Collector,
    Env,
    HealthCheck,
    HostVariable,
    McpServer,
    Resources,
    Startup,
    Task,
    Verifier,
    VerifierSystem,
)
from harness.tasks.text_files import is_from_windows, read_text

TASK_FILE = "task.toml"
TESTS, REWARDS, ARTIFACTS = "/tests", "/logs/verifier", "/logs/artifacts"
LOG_FOLDERS = [AGENT_LOGS, REWARDS, ARTIFACTS]
CANARY = re.compile(r"(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*(?:\n|\Z))*", re.IGNORECASE)
HOST_VARIABLE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")
LOOKS_FOR_PROCESSES = re.compile(
    rb"pgrep|pidof|process_iter|systemctl|service \S+ status|ps(?: |\", \")(?:aux|-ef)"
)
MAX_SCRIPT_BYTES = 1 << 18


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
    environment, about = keys.environment, keys.task or {}
    project = (
        read_services(folder, environment, _env(environment.env))
        if COMPOSE_FILE in layout.in_context
        else None
    )
    if unsupported := [*_unsupported(keys, layout), *(project.unsupported if project else [])]:
        return named.model_copy(update={"unsupported": unsupported})
    _require_named_services(keys, project, origin)
    image = _image(environment, layout, project)
    uploaded = (
        layout.context if layout.in_context and not (project or "Dockerfile" in layout.in_context) else None
    )
    task = named.model_copy(
        update={
            "instruction": _instruction(folder / "instruction.md"),
            "description": str(about.get("description", "")) or None,
            "tags": tags_from_metadata(keys.metadata or {}, about.get("keywords")),
            "image": image,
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
            "gates": [
                _tests(keys, layout, image).model_copy(update={"lists_processes": layout.lists_processes})
            ],
            "limits": Limits(max_continuations=0, max_turns=None, timeout_s=keys.agent.timeout_sec),
            "isolation": "filesystem",
            "network": keys.agent.network_or(environment.baseline),
            "resources": _resources(environment),
            "caveats": list(_caveats(keys, layout, [key for key, _ in keys.strangers()])),
        }
    )
    return with_services(task, project) if project else task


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
    needs = {
        "Windows": any(environment.os == "windows" for environment in environments),
        "a TPU": any(environment.tpu for environment in environments),
        "Compose services for its separate verifier": keys.verifier.is_separate
        and COMPOSE_FILE in layout.in_tests,
        "several steps": keys.steps,
        "a conversation to start from (trajectory.json)": "trajectory.json" in layout.in_folder,
    }
    return (need for need, present in needs.items() if present)


def _require_named_services(keys: TaskKeys, project: Project | None, origin: Path) -> None:
    named = {hook.service for hook in keys.verifier.collect} | {one.service or MAIN for one in keys.artifacts}
    if missing := sorted(named.difference(project.services if project else [MAIN])):
        raise BadInput(f"{origin}: it names the service '{missing[0]}', which is not in {COMPOSE_FILE}")


def _caveats(keys: TaskKeys, layout: _Layout, strangers: list[str]) -> Iterator[str]:
    environment = keys.environment
    yield from (f"the unknown key '{key}' is ignored, as it is by Harbor" for key in strangers)
    if environment.gpus and environment.gpu_types:
        yield "gpu_types is ignored: any GPU of the host will do"
    if layout.lists_processes and not keys.verifier.is_separate:
        yield "the tests seem to look for processes, and see only their names. Try it with `harness check`"
    if ".harborignore" in layout.in_folder + layout.in_tests:
        yield ".harborignore is not applied: all of tests/ and solution/ is copied"
    if COMPOSE_FILE in layout.in_context and keys.agent.network_or(environment.baseline) != "public":
        yield "services reach each other by name, and not at localhost as under Harbor's network limits"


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


def _image(environment: EnvironmentKeys, layout: _Layout, project: Project | None) -> str | Dockerfile:
    if environment.docker_image:
        return environment.docker_image
    if project and (image := image_of_main(project, "Dockerfile" in layout.in_context)):
        return image
    if "Dockerfile" not in layout.in_context:
        raise BadInput(f"{layout.folder} needs environment/Dockerfile, or docker_image in its {TASK_FILE}")
    return _dockerfile(layout.context, environment, verbatim=True)


def _dockerfile(context: Path, environment: EnvironmentKeys, *, verbatim: bool) -> Dockerfile:
    return Dockerfile(
        path=context / "Dockerfile",
        context=context,
        timeout_s=environment.build_timeout_sec,
        verbatim=verbatim,
        keeps_modes_and_times=True,
    )


def _tests(keys: TaskKeys, layout: _Layout, tasks_image: str | Dockerfile) -> Verifier:
    verifier = keys.verifier
    own_system, bundled = _own_system(keys, layout, tasks_image) if verifier.is_separate else (None, False)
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
        network=verifier.network_or((verifier.environment or keys.environment).baseline),
        reward_folder=REWARDS,
        collectors=[
            Collector(command=hook.command, user=hook.user, timeout_s=hook.timeout_sec, service=hook.service)
            for hook in verifier.collect
        ],
        own_system=own_system,
    )


def _own_system(
    keys: TaskKeys, layout: _Layout, tasks_image: str | Dockerfile
) -> tuple[VerifierSystem, bool]:
    """Also says whether its image brings the tests along."""
    own = keys.verifier.environment
    environment, tests = own or keys.environment, layout.tests
    image: str | Dockerfile | None = own.docker_image if own else None
    if not image and "Dockerfile" in layout.in_tests:
        image = _dockerfile(tests, environment, verbatim=False)
    artifacts = {(posixpath.normpath(one.source), one.service or MAIN): one.exclude for one in keys.artifacts}
    artifacts.setdefault((ARTIFACTS, MAIN), [])
    own_system = VerifierSystem(
        image=image or tasks_image,
        workdir=environment.workdir,
        env=_env(environment.env),
        startup=_startup(environment),
        resources=_resources(environment),
        artifacts=[
            Artifact(path=path, service=service, exclude=exclude)
            for (path, service), exclude in artifacts.items()
        ],
    )
    return own_system, bool(image)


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
    return Resources(
        cpus=environment.cpus,
        memory_mb=environment.memory_mb,
        # On Docker, Harbor treats storage as a request and enforces no limit.
        disk_mb=max(environment.storage_mb or 0, UNLIMITED.disk_mb),
        pids=UNLIMITED.pids,
        gpus=environment.gpus or 0,
    )
