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
from harness.tasks.harbor.keys import EnvironmentKeys, HealthcheckKeys, StepKeys, TaskKeys, read_keys
from harness.tasks.harbor.services import COMPOSE_FILE, image_of_main, read_services, with_services
from harness.tasks.mcp_servers import NAME, mcp_server
from harness.tasks.network import Network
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
    Step,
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
MAX_SCRIPT_BYTES = 1 << 18


def load_folder(folder: Path, suite: str) -> Task:
    try:
        return _load(folder, suite)
    except OSError as error:
        raise BadInput(f"cannot read {error.filename}: {error.strerror}") from None


def _load(folder: Path, suite: str) -> Task:
    keys = read_keys(folder / TASK_FILE)
    if not keys.steps:
        return _task(keys, _Layout(folder), suite)
    first, *later = steps = [_step(keys, step, folder, suite) for step in keys.steps]
    if unsupported := [need for step in steps for need in step.unsupported]:
        return first.model_copy(update={"unsupported": list(dict.fromkeys(unsupported))})
    caveats = [caveat for step in steps for caveat in step.caveats]
    return first.model_copy(update={"later_steps": later, "caveats": list(dict.fromkeys(caveats))})


def _step(keys: TaskKeys, own: StepKeys, folder: Path, suite: str) -> Task:
    files, minimum = folder / "steps" / own.name / "workdir", own.min_reward
    step = Step(
        name=own.name,
        files=files if files.is_dir() else None,
        setup="bash ./setup.sh" if (files / "setup.sh").is_file() else None,
        health=_health(own.healthcheck),
        min_rewards=minimum if isinstance(minimum, dict) else {} if minimum is None else {"reward": minimum},
        is_only_last_scored=keys.multi_step_reward_strategy == "final",
    )
    return _task(keys.during(own), _Layout(folder, own.name), suite).model_copy(update={"step": step})


def _task(keys: TaskKeys, layout: "_Layout", suite: str) -> Task:
    folder, origin = layout.folder, layout.folder / TASK_FILE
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
    image, network = _image(environment, layout, project), keys.agent.network_or(environment.baseline)
    uploaded = (
        layout.context if layout.in_context and not (project or "Dockerfile" in layout.in_context) else None
    )
    task = named.model_copy(
        update={
            "instruction": _instruction(layout.own / "instruction.md"),
            "description": str(about.get("description", "")) or None,
            "tags": tags_from_metadata(keys.metadata or {}, about.get("keywords")),
            "image": image,
            "workdir": environment.workdir and posixpath.normpath(environment.workdir),
            "user": keys.agent.user,
            "env": _env(environment.env),
            "startup": _startup(environment, network),
            "skills_dir": environment.skills_dir or None,
            "mcp_servers": dict(_mcp_servers(environment, origin)),
            "workspace": uploaded,
            "verbatim": bool(uploaded) and not is_from_windows(origin),
            "solution": layout.nearest("solution"),
            "solution_env": {"DEBIAN_FRONTEND": "noninteractive"} | _env(keys.solution.env),
            "gates": [_tests(keys, layout, image)],
            "limits": Limits(max_continuations=0, max_turns=None, timeout_s=keys.agent.timeout_sec),
            "isolation": "filesystem",
            "network": network,
            "resources": _resources(environment),
            "caveats": list(_caveats(keys, layout, [key for key, _ in keys.strangers()])),
        }
    )
    return with_services(task, project) if project else task


class _Layout:
    """Of a task, or of one step: its own tests are then laid over the task's."""

    def __init__(self, folder: Path, step: str | None = None) -> None:
        self.folder, self.context, self.step = folder, folder / "environment", step
        self.own = folder / "steps" / step if step else folder
        self.tests = self.nearest("tests") or self.own / "tests"
        self.shared_tests = (
            folder / "tests" if self.tests.parent != folder and (folder / "tests").is_dir() else None
        )
        self._test_files = [
            tests / name for tests in (self.shared_tests, self.tests) if tests for name in _names(tests)
        ]
        self.in_folder, self.in_context = _names(folder) + _names(self.own) * bool(step), _names(self.context)
        self.in_tests = [path.name for path in self._test_files]

    def nearest(self, name: str) -> Path | None:
        return next((path for path in (self.own / name, self.folder / name) if path.is_dir()), None)

    @cached_property
    def test_scripts(self) -> bytes:
        """Their text, to be searched for what they expect of the place where they run."""
        paths = [path for path in self._test_files if path.suffix in (".sh", ".py") and path.is_file()]
        return b"\n".join(path.read_bytes() for path in paths if path.stat().st_size < MAX_SCRIPT_BYTES)


def _names(folder: Path) -> list[str]:
    return os.listdir(folder) if folder.is_dir() else []


def _unsupported(keys: TaskKeys, layout: _Layout) -> Iterator[str]:
    environments = list(filter(None, [keys.environment, keys.verifier.environment]))
    needs = {
        "Windows": any(environment.os == "windows" for environment in environments),
        "a TPU": any(environment.tpu for environment in environments),
        "Compose services for its separate verifier": keys.verifier.is_separate
        and COMPOSE_FILE in layout.in_tests,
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
        raise BadInput(f"{layout.own} has no tests/test.sh")
    if b"test-stdout.txt" in layout.test_scripts:
        log = f"{REWARDS}/test-stdout.txt"  # Harbor sends the output there, and these tests read it back.
        command = f"({command}) >{log} 2>&1; code=$?; cat {log}; exit $code"
    return Verifier(
        name=layout.step or "tests",
        command=command,
        timeout_s=verifier.timeout_sec,
        feedback="status",
        private=True,
        files={} if bundled else {TESTS: layout.tests},
        files_beneath={TESTS: layout.shared_tests} if layout.shared_tests and not bundled else {},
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
        context = tests if (tests / "Dockerfile").exists() else layout.folder / "tests"
        image = _dockerfile(context, environment, verbatim=False)
    artifacts = {(posixpath.normpath(one.source), one.service or MAIN): one.exclude for one in keys.artifacts}
    artifacts.setdefault((ARTIFACTS, MAIN), [])
    own_system = VerifierSystem(
        image=image or tasks_image,
        workdir=environment.workdir,
        env=_env(environment.env),
        startup=_startup(environment, environment.baseline),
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


def _startup(environment: EnvironmentKeys, later_network: Network) -> Startup:
    network = None if environment.baseline == later_network else environment.baseline
    return Startup(open_folders=LOG_FOLDERS, health=_health(environment.healthcheck), network=network)


def _health(check: HealthcheckKeys | None) -> HealthCheck | None:
    if check is None:
        return None
    patience_s = check.start_period_sec + check.retries * check.interval_sec
    return HealthCheck(command=check.command, timeout_s=check.timeout_sec, patience_s=patience_s)


def _resources(environment: EnvironmentKeys) -> Resources:
    return Resources(
        cpus=environment.cpus,
        memory_mb=environment.memory_mb,
        # On Docker, Harbor treats storage as a request and enforces no limit.
        disk_mb=max(environment.storage_mb or 0, UNLIMITED.disk_mb),
        pids=UNLIMITED.pids,
        gpus=environment.gpus or 0,
    )
