"""`harness doctor`: what would stop a sweep on this machine, and how to fix each."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from harness.errors import BadInput, InfrastructureError
from harness.locations import BUNDLED
from harness.sandbox.container import Blueprint, started
from harness.sandbox.docker.base_image import base_image_for
from harness.sandbox.docker.engine import Engine, connect
from harness.sandbox.docker.images import inspect
from harness.sandbox.docker.registry import has_image
from harness.tasks.typed_yaml import read_yaml

Finding = tuple[Literal["ok", "note", "PROBLEM"], str]
ROOM_GB = 5
OLDEST_API = (1, 41)


async def examine() -> list[Finding]:
    findings: list[Finding] = []
    try:
        async with connect() as engine:
            findings += _engine(engine)
            findings.append(await _container(engine))
            if engine.is_on_this_machine and Path(engine.info["DockerRootDir"]).exists():
                findings.append(
                    _disk("the engine", Path(engine.info["DockerRootDir"]), "Run `harness clean --all`")
                )
    except BadInput as error:
        findings.append(("PROBLEM", str(error)))
    findings.append(_disk("results", Path.cwd(), "Make room, or give output= a folder on another disk"))
    if not shutil.which("git"):
        findings.append(
            ("note", "git is missing. Install it for `harness solve` and tasks that start from a repository.")
        )
    return [*findings, *_keys()]


def _engine(engine: Engine) -> Iterator[Finding]:
    info = engine.info
    size = f"{engine.cpus} cores, {engine.memory_mb / 1024:.0f} GB"
    yield "ok", f"engine {info['ServerVersion']} answers: {size}"
    if engine.platform:
        yield (
            "note",
            f"DOCKER_DEFAULT_PLATFORM has tasks run as {engine.platform}, which is not the engine's own. "
            "Emulation is slower, so time limits are harder to meet.",
        )
    if engine.api_version < OLDEST_API:
        yield "PROBLEM", "the engine is too old. Upgrade to Docker 20.10 or newer."
    if info["OSType"] != "linux":
        yield "PROBLEM", "the engine runs Windows containers. Switch it to Linux containers."
    if lacking := [name for name in ("MemoryLimit", "CpuCfsQuota", "PidsLimit") if info.get(name) is False]:
        yield (
            "PROBLEM",
            f"the engine cannot enforce {', '.join(lacking)}. Use cgroups v2, and delegate them.",
        )
    if not info.get("IPv4Forwarding", True):
        yield (
            "note",
            "the engine forwards no packets: `network: public` reaches nothing, "
            "and builds need build.network=host.",
        )


async def _container(engine: Engine) -> Finding:
    base = base_image_for(engine.platform)
    if not await has_image(engine, base):
        return "note", f"the image {base} is made on first use. `harness setup` makes it now."
    try:
        async with started(engine, Blueprint(await inspect(engine, base), "/workspace")) as container:
            result = await container.run("python3 --version && git --version && make --version", timeout_s=60)
    except InfrastructureError as error:
        return (
            "PROBLEM",
            f"a container does not start: {error}. Try `harness clean --all`, then `harness setup`.",
        )
    if result.exit_code != 0:
        return "PROBLEM", f"the image {base} is incomplete. Remove it, then run `harness setup`."
    return "ok", f"a container of {base} starts and runs commands"


def _disk(purpose: str, path: Path, fix: str) -> Finding:
    free_gb = shutil.disk_usage(path).free / 2**30
    text = f"{free_gb:.1f} GB free for {purpose}, in {path}"
    return ("ok", text) if free_gb >= ROOM_GB else ("PROBLEM", f"only {text}. {fix}.")


def _keys() -> Iterator[Finding]:
    for name, provider in read_yaml(BUNDLED / "configs" / "providers.yaml")["providers"].items():
        if variable := provider.get("api_key_env"):
            if os.environ.get(variable, "").strip():
                yield "ok", f"{variable} is set"
            else:
                yield "note", f"{variable} is not set. Export it to use model={name}/NAME."
