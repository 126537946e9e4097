"""The connection to the container engine: every call goes through here, off the event loop and retried."""

import asyncio
import os
import re
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from datetime import datetime
from functools import partial
from typing import Any, ParamSpec, TypeVar

import docker.errors
import requests
import tenacity

from harness.errors import BadInput, InfrastructureError
from harness.once import Once
from harness.records.events import ImagePin
from harness.sandbox.docker import leftovers
from harness.sandbox.docker.connection.client import Client

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

THREADS = 32
CALL_TIMEOUT_S = 600  # Committing or removing a large container is one silent call.
RESTART_PATIENCE_S = 90
TRIES_AFTER_A_FAULT = 3
LARGE_RESULTS_KEPT = 32
ARCHITECTURE_ALIASES = {"x86_64": "amd64", "aarch64": "arm64", "i386": "386"}


class EngineRefused(InfrastructureError):
    """The engine answered, and the answer was no."""


class Engine:
    def __init__(self, api: Client, info: dict[str, Any]) -> None:
        self.api, self.info = api, info
        self.platform = _foreign_platform(api.own_platform)  # of tasks' images. None: the engine's own
        self.owner = leftovers.Owner(api)
        self.once = Once()
        self.lately = Once(at_most=LARGE_RESULTS_KEPT)  # for what is too large to keep for every task
        self.pins: dict[str, ImagePin] = {}  # of the sweep that it serves, by name or by a build's content
        self.cleared = 0  # what dead processes had left
        self.clock_offset_s = datetime.fromisoformat(info["SystemTime"]).timestamp() - time.time()
        self._threads = ThreadPoolExecutor(THREADS, thread_name_prefix="engine")
        self._patient, self._is_closing = True, False

    @property
    def is_on_this_machine(self) -> bool:
        return self.info.get("Name") == os.uname().nodename

    @property
    def cpus(self) -> int:
        return int(self.info["NCPU"])

    @property
    def memory_mb(self) -> int:
        return int(self.info["MemTotal"]) >> 20

    @property
    def architecture(self) -> str:
        """Of tasks' images, as Docker names it."""
        return architecture_of(self.platform or self.api.own_platform)

    @property
    def api_version(self) -> tuple[int, ...]:
        return tuple(map(int, self.api.api_version.split(".")))

    async def ping(self) -> None:
        await self.call(self.api.ping)

    async def remove_image(self, name: str, *, force: bool = True) -> None:
        await self.call(self.api.remove_image, name, force=force)

    async def image_ids(self, label: str | None = None) -> list[str]:
        filters = {"label": label} if label else None
        return [image["Id"] for image in await self.call(self.api.images, all=not label, filters=filters)]

    async def clear_caches(self) -> int:
        """Removes our cached images and volumes, and counts them."""
        if leftovers.others_are_live(self.api, self.owner):
            raise BadInput("a sweep is running and needs the caches. Use --all once it has ended.")
        return await self.call(leftovers.clear_caches, self.api)

    async def call(
        self, function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Waits out a restart of the engine, so `function` must be safe to repeat."""
        retrying = tenacity.Retrying(
            retry=self._should_retry, wait=tenacity.wait_exponential(0.1, max=2), reraise=True
        )
        return await self.call_once(partial(retrying, function, *args, **kwargs))

    async def call_once(self, function: Callable[[], Result]) -> Result:
        return await self._outcome(self._threads.submit(function))

    async def call_detached(self, function: Callable[[], Result]) -> Result:
        """For a pull or a build, which can be silent for minutes: Ctrl-C must not have to wait for it."""
        return await self._outcome(_detached(function))

    async def _outcome(self, future: Future[Result]) -> Result:
        try:
            return await asyncio.wrap_future(future)
        except docker.errors.APIError as error:
            raise EngineRefused(f"the engine refused: {error.explanation or error}") from error
        except (docker.errors.DockerException, requests.RequestException) as error:
            raise InfrastructureError(f"the engine does not answer: {error}") from error

    def _should_retry(self, state: tenacity.RetryCallState) -> bool:
        error = state.outcome and state.outcome.exception()
        if isinstance(error, docker.errors.APIError):
            return error.is_server_error() and state.attempt_number < TRIES_AFTER_A_FAULT
        if not isinstance(error, requests.ConnectionError):
            self._patient = not self._is_closing  # It is back, so its next restart is waited out too.
            return False
        # Once it has stayed away, further calls fail at once instead of each waiting as long again.
        self._patient &= (state.seconds_since_start or 0) < RESTART_PATIENCE_S
        return self._patient

    async def close(self) -> None:
        await self.once.cancel()
        await self.lately.cancel()
        self._patient, self._is_closing = False, True
        # A cancelled call still runs in its thread, and may yet create a container.
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)
        await asyncio.to_thread(self.owner.leave, self.api)


@asynccontextmanager
async def connect() -> AsyncIterator[Engine]:
    """Clears up after dead processes on the way in, and after this one on the way out."""
    with closing(Client(CALL_TIMEOUT_S, connections=4 * THREADS)) as api:
        info = await asyncio.wrap_future(_detached(api.greet))
        engine = Engine(api, info)
        try:
            engine.cleared = await engine.call(leftovers.clear, api)
            yield engine
        finally:
            await asyncio.shield(engine.close())


def architecture_of(platform: str) -> str:
    name = platform.lower().removeprefix("linux/").partition("/")[0]
    return ARCHITECTURE_ALIASES.get(name, name)


def _foreign_platform(own: str) -> str | None:
    chosen = os.environ.get("DOCKER_DEFAULT_PLATFORM", "").lower()
    if chosen and not re.fullmatch(r"linux/\w+(/[\w.]+)?", chosen):
        raise BadInput(f"DOCKER_DEFAULT_PLATFORM={chosen}: write a Linux platform, such as linux/amd64")
    return chosen if chosen and architecture_of(chosen) != architecture_of(own) else None


def _detached(function: Callable[[], Result]) -> Future[Result]:
    """In a thread that nothing waits for."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future
