"""Finding, pulling and building images, by name."""

import asyncio
import json
import logging
import re
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import IO, Any, Literal, NamedTuple

import docker.errors

from harness.errors import InfrastructureError
from harness.sandbox.docker.build_log import BuildLog
from harness.sandbox.docker.engine import Engine, EngineRefused, architecture_of
from harness.sandbox.docker.leftovers import CACHE_LABEL

LOG_TAIL_CHARS = 3000
RECAP = re.compile(r"^------\n > .*?^------\n", re.MULTILINE | re.DOTALL)  # buildx repeats its last lines
PULL_PAUSES_S = (1, 2, 4, 8)
LASTING = re.compile(
    r"not found|denied|unauthorized|(manifest|name) unknown|no matching manifest|invalid reference|x509"
    r"|no match for platform|no basic auth|no space left",
    re.IGNORECASE,
)

log = logging.getLogger(__name__)


class BuildOptions(NamedTuple):
    dockerfile: str  # its path in the context
    network: str | None
    arguments: Mapping[str, str]
    target: str | None
    buildkit: bool
    platform: str | None


async def has_image(engine: Engine, name: str, platform: str | None = None) -> bool:
    def look() -> bool:
        try:
            found = engine.api.inspect_image(name)  # type: ignore[no-untyped-call]
        except docker.errors.NotFound:
            return False
        return not platform or architecture_of(found["Architecture"]) == architecture_of(platform)

    return await engine.call(look)


async def pull(engine: Engine, name: str, platform: str | None = None) -> None:
    """Tries again, unless the registry has said that it will not give the image."""
    if await has_image(engine, name, platform):
        return
    log.info("Pulling %s", name)
    start = partial(engine.api.pull, name, platform=platform, stream=True, decode=True)
    for pause_s in [*PULL_PAUSES_S, None]:
        try:
            await _follow(engine, f"cannot pull {name}", start)
            return
        except EngineRefused as refusal:
            reason = str(refusal).replace(name, "")
            if LASTING.search(reason):
                raise EngineRefused(f"{refusal}{_advice(reason)}", retry=False) from None
            if pause_s is None:
                refusal.retry = "no such host" not in reason  # A later run may find the registry well.
                raise
            await asyncio.sleep(pause_s)


def _advice(reason: str) -> str:
    if re.search(r"no match(ing manifest| for platform)", reason):
        return "\nSet DOCKER_DEFAULT_PLATFORM to a platform that the image has, such as linux/amd64."
    if re.search(r"unauthorized|no basic auth", reason, re.IGNORECASE):
        return "\nIf the registry wants a password, run `docker login` on this machine."
    return ""


async def build(
    engine: Engine, tag: str, context: IO[bytes], options: BuildOptions, timeout_s: float | None
) -> None:
    """`context` is a tar archive. The images that it starts from must be there already."""

    def start() -> Iterable[dict[str, Any]]:
        api: Any = engine.api
        query = {
            "t": tag,
            "dockerfile": options.dockerfile,
            "labels": json.dumps({CACHE_LABEL: "image"}),
            "buildargs": json.dumps({**api._proxy_configs.get_environment(), **options.arguments}),
            "target": options.target,
            "networkmode": options.network,
            "platform": options.platform,
            "forcerm": 1,
            "version": 2 if options.buildkit else 1,  # The client library's `build` cannot ask for this.
        }
        headers = {"Content-Type": "application/x-tar"}
        response = api.post(api._url("/build"), context, params=query, headers=headers, stream=True)
        api._raise_for_status(response)
        with response:
            yield from api._stream_helper(response, decode=True)

    # With containerd's image store, BuildKit takes a context only from a client that it has a session with.
    if options.buildkit and "io.containerd.snapshotter" in str(engine.info.get("DriverStatus")):
        building = _build_with_buildx(tag, context, options)
    else:
        building = _follow(engine, "the build failed", start)
    try:
        await asyncio.wait_for(building, timeout_s)
    except TimeoutError:
        raise InfrastructureError(f"the build took more than {timeout_s:g} s", retry=False) from None


async def _build_with_buildx(tag: str, context: IO[bytes], options: BuildOptions) -> None:
    probe = await asyncio.create_subprocess_shell("docker buildx version >/dev/null 2>&1")
    if await probe.wait():
        raise EngineRefused("builds need `docker buildx` on this engine. Install it.", retry=False)
    process = await asyncio.create_subprocess_exec(
        *("docker", "buildx", "build", "--load", "--progress=plain", f"--tag={tag}"),
        *(f"--file={options.dockerfile}", f"--target={options.target or ''}"),
        *([f"--platform={options.platform}"] if options.platform else []),
        *(f"--build-arg={name}={value}" for name, value in options.arguments.items()),
        *(f"--label={CACHE_LABEL}=image", f"--network={options.network or 'default'}", "-"),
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


def own_build_network(engine: Engine) -> Literal["host"] | None:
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
