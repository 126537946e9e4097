"""One model at one provider, shared by the runs that use it. The only code that touches a key."""

import asyncio
import json
import os
import re
import time
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

import aiohttp

from harness.errors import InfrastructureError
from harness.gateway.provider_error import UNREACHABLE, ProviderError
from harness.gateway.request import Request
from harness.models import Model
from harness.wire import sse
from harness.wire.base import Reply

MAX_REPLY_BYTES = 256 * 2**20
_MAX_ERROR_BYTES = 2**20
_CONTROL_TIMEOUT_S = 60
_CONTROL_SPACING_S = 0.2
# A shorter key is a placeholder such as "EMPTY", and hiding it would corrupt what the model wrote.
_SHORTEST_REAL_KEY = 12


@dataclass
class Pace:
    """When a provider asks one run to wait, every run that shares it waits."""

    resume_at: float = 0.0


class Upstream:
    def __init__(self, http: aiohttp.ClientSession, model: Model, base_url: str, pace: Pace) -> None:
        self.pace = pace
        self.failure: InfrastructureError | None = None  # the key was refused, or the credit is spent
        self.on_failure: set[Callable[[InfrastructureError], None]] = set()
        self.has_answered = False
        self._http = http
        self._model = model
        self._base_url = base_url.rstrip("/")
        self._key = os.environ.get(model.provider.api_key_env or "", "").strip()
        escaped = json.dumps(self._key)[1:-1]
        spellings = {self._key, escaped, escaped.replace("/", r"\/"), quote(self._key, safe="")}
        self._key_spellings = [spelling.encode() for spelling in spellings if spelling]
        self._proxy = _proxy_for(base_url)
        self._controls: dict[bytes, asyncio.Task[ProviderError | None]] = {}
        self._next_control_at = 0.0

    async def send(self, request: Request, reply: Reply, emit: Callable[[bytes], None]) -> None:
        """One attempt. Raises ProviderError as long as nothing was emitted; later faults show in `reply`."""
        wire = request.wire
        headers = {"content-type": "application/json", "accept-encoding": "identity"}
        try:
            async with self._http.post(
                wire.url(self._base_url, self._model, stream=request.stream, count=request.count_only),
                data=aiohttp.BytesPayload(request.body),
                headers=request.headers | headers | wire.headers(self._key, self._model),
                proxy=self._proxy,
                allow_redirects=False,  # the key would follow
            ) as response:
                if response.status != 200:
                    body = await _read(response, _MAX_ERROR_BYTES)
                    raise self._trouble(response.status, body, response)
                if request.stream and response.content_type != "application/json":
                    await self._read_stream(response, request, reply, emit)
                else:
                    await self._read_whole(response, request, reply, emit)
        except (aiohttp.ClientError, TimeoutError) as error:
            if not (request.stream and reply.begun):
                raise self._trouble(UNREACHABLE, f"{type(error).__name__}: {error}".encode()) from None
        self.has_answered = True

    async def _read_whole(
        self, response: aiohttp.ClientResponse, request: Request, reply: Reply, emit: Callable[[bytes], None]
    ) -> None:
        body = self._without_key(await _read(response, MAX_REPLY_BYTES))
        reply.read(sse.json_object(body) or {})
        if reply.error:
            raise self._trouble(ProviderError.status_of(reply.error), body)
        if not (reply.begun or request.count_only):
            raise self._trouble(502, b"not a model's reply: " + body[:200])
        emit(body)

    async def _read_stream(
        self, response: aiohttp.ClientResponse, request: Request, reply: Reply, emit: Callable[[bytes], None]
    ) -> None:
        # What comes before the model's first word is held back, so that an error there can be retried.
        splitter, held, more = sse.EventSplitter(), [], True
        while more and response.content.total_bytes < MAX_REPLY_BYTES:
            more = bool(chunk := await response.content.readany())
            for event in map(self._without_key, splitter.feed(chunk)):
                if data := sse.payload(event):
                    reply.read(data)
                if reply.error and not reply.begun:
                    body = json.dumps({"error": reply.error}).encode()
                    raise self._trouble(ProviderError.status_of(reply.error), body)
                if not (data and request.unasked and request.unasked(data)):
                    held.append(event)
            if reply.begun and held:
                emit(b"".join(held))
                held.clear()
        if not reply.begun:
            raise self._trouble(502, b"not a model's reply: " + b"".join(held)[:200])

    async def control(self, request: Request) -> ProviderError | None:
        """What the provider says to a control request. Runs that ask at the same time share one."""
        task = self._controls.get(request.body)
        if task is None or task.done():
            task = self._controls[request.body] = asyncio.create_task(self._control(request))
        return await asyncio.shield(task)

    async def _control(self, request: Request) -> ProviderError | None:
        await asyncio.sleep(self._next_control_at - time.monotonic())
        self._next_control_at = time.monotonic() + _CONTROL_SPACING_S
        try:
            async with asyncio.timeout(min(_CONTROL_TIMEOUT_S, self._model.provider.patience_s)):
                await self.send(request, request.wire.reply(), lambda _: None)
        except ProviderError as trouble:
            return trouble
        except TimeoutError:
            return ProviderError(UNREACHABLE, "no answer to a one-line request")
        return None

    def fail(self, failure: InfrastructureError) -> None:
        if self.failure is None:
            self.failure = failure
            for listener in list(self.on_failure):
                listener(failure)

    def close(self) -> None:
        for task in self._controls.values():
            task.cancel()

    def _trouble(
        self, status: int, body: bytes, response: aiohttp.ClientResponse | None = None
    ) -> ProviderError:
        text = self._without_key(body, shortest=4).decode(errors="replace")
        text = re.sub(r"(?<![\w*-])[\w-]+\*{3,}[\w-]*", "[key]", text)  # a masked key still shows its ends
        return ProviderError(status if status >= 400 else 404, text, response.headers if response else None)

    def _without_key(self, data: bytes, shortest: int = _SHORTEST_REAL_KEY) -> bytes:
        if len(self._key) >= shortest:
            for spelling in self._key_spellings:
                data = data.replace(spelling, b"[key]")
        return data


async def _read(response: aiohttp.ClientResponse, limit: int) -> bytes:
    body = bytearray()
    while len(body) < limit and (chunk := await response.content.readany()):
        body += chunk
    return bytes(body)


def _proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    if parts.hostname in ("127.0.0.1", "localhost", "::1") or urllib.request.proxy_bypass(parts.netloc):
        return None
    return urllib.request.getproxies().get(parts.scheme)
