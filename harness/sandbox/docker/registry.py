"""Finding, pulling and building images, by name."""

import asyncio
import json
import logging
import re
import threading
from collections.abc import Callable, Iterable
from typing import IO, Any

import docker.errors

from harness.errors import InfrastructureError
from harness.sandbox.docker.build_log import BuildLog
from harness.sandbox.docker.engine import Engine, EngineRefused
from harness.sandbox.docker.leftovers import CACHE_LABEL

LOG_TAIL_CHARS = 3000
RECAP = re.compile(r"^------\n > .*?^------\n", re.MULTILINE | re.DOTALL)  # buildx repeats its last lines

log = logging.getLogger(__name__)


async def has_image(engine: Engine, name: str) -> bool:
    def look() -> bool:
        try:
            return bool(engine.api.inspect_image(name))
        except docker.errors.NotFound:
            return False

    return await engine.call(look)


async def pull(engine: Engine, name: str, platform: str | None = None) -> None:
    if not await has_image(engine, name):
        log.info("Pulling %s", name)
        await _follow(
            engine,
            f"cannot pull {name}",
            lambda: engine.api.pull(name, platform=platform, stream=True, decode=True),
        )


async def build(
    engine: Engine,
    tag: str,
    context: IO[bytes],
    dockerfile: str,
    *,
    network: str | None,
    buildkit: bool = False,
    timeout_s: float | None = None,
) -> None:
    """`context` is a tar archive. The images that it starts from must be there already."""

    def start() -> Iterable[dict[str, Any]]:
        api: Any = engine.api
        query = {
            "t": tag,
            "dockerfile": dockerfile,
            "labels": json.dumps({CACHE_LABEL: "image"}),
            "buildargs": json.dumps(api._proxy_configs.get_environment()),
            "networkmode": network,
            "forcerm": 1,
            "version": 2 if buildkit else 1,  # The client library's own `build` cannot ask for this.
        }
        headers = {"Content-Type": "application/x-tar"}
        response = api.post(api._url("/build"), context, params=query, headers=headers, stream=True)
        api._raise_for_status(response)
        with response:
            yield from api._stream_helper(response, decode=True)

    # With containerd's image store, BuildKit takes a context only from a client that it has a session with.
    if buildkit and "io.containerd.snapshotter" in str(engine.info.get("DriverStatus")):
        building = _build_with_buildx(tag, context, dockerfile, network)
    else:
        building = _follow(engine, "the build failed", start)
    try:
        await asyncio.wait_for(building, timeout_s)
    except TimeoutError:
        raise InfrastructureError(f"the build took more than {timeout_s:g} s", retry=False) from None


async def _build_with_buildx(tag: str, context: IO[bytes], dockerfile: str, network: str | None) -> None:
    probe = await asyncio.create_subprocess_shell("docker buildx version >/dev/null 2>&1")
    if await probe.wait():
        raise EngineRefused("this Dockerfile needs `docker buildx` on this engine. Install it.", retry=False)
    process = await asyncio.create_subprocess_exec(
        *("docker", "buildx", "build", "--load", "--progress=plain", f"--tag={tag}", f"--file={dockerfile}"),
        *(f"--label={CACHE_LABEL}=image", f"--network={network or 'default'}", "-"),
        stdin=context,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.terminate()
    if process.returncode:
        tail = RECAP.sub("", output.decode(errors="replace"))[-LOG_TAIL_CHARS:]
        raise EngineRefused(f"the build, with `docker buildx`, failed:\n{tail}".strip(), retry=False)


def own_build_network(engine: Engine) -> str | None:
    """For our own recipes only: where the engine forwards no packets, the host's network is the way out."""
    return None if engine.info.get("IPv4Forwarding", True) else "host"


async def _follow(engine: Engine, failure: str, start: Callable[[], Iterable[dict[str, Any]]]) -> None:
    abandoned = threading.Event()

    def follow() -> None:
        output = BuildLog(LOG_TAIL_CHARS)
        try:
            for message in start():
                output.add(message)
                if abandoned.is_set():
                    return
                if "error" in message:
                    reason = message["error"].strip()[-LOG_TAIL_CHARS:]
                    raise EngineRefused(f"{failure}: {reason}\n{output.tail}".strip(), retry=False)
        except docker.errors.APIError as error:
            raise EngineRefused(f"{failure}: {error.explanation}", retry=False) from error

    try:
        await engine.call_detached(follow)
    finally:
        abandoned.set()
