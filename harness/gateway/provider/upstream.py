"""One model at one provider, and what the runs that share it have learnt of it."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

import aiohttp
from yarl import URL

from harness import clock
from harness.errors import InfrastructureError
from harness.gateway.provider.attempt import Attempt
from harness.gateway.provider.endpoint import Endpoint
from harness.gateway.provider_error import NO_ANSWER, NoConnection, ProviderError
from harness.gateway.request import Request
from harness.models import Model

_CONTROL_TIMEOUT_S = (10.0, 120.0)  # the provider's patience, within these bounds
_CONTROL_SPACING_S = 0.1
_LONGEST_SHARED_PAUSE_S = 60.0
_LONGEST_LOOK_INTERVAL_S = 60.0


@dataclass
class Pace:
    """When a provider asks one run to slow down, every run that shares it does."""

    resume_at: float = 0.0


class Upstream:
    def __init__(self, http: aiohttp.ClientSession, model: Model, base_url: str | None, pace: Pace) -> None:
        self.failure: InfrastructureError | None = None  # the key was refused, or the credit is spent
        self.on_failure: set[Callable[[InfrastructureError], None]] = set()
        self.has_answered = False
        self.down_since: float | None = None  # from then on, not even a control request was answered
        self.counts_tokens: bool | None = None  # rather than giving a made-up number, or none
        self.reads_tokens = 0  # the size of the largest padded request that it has answered
        self.cuts_at: int | None = None  # its count for a padded request that it cut short
        self.silence_s = model.provider.silence_s or model.provider.patience_s
        self.pause_reason = ProviderError(429, "another run was asked to slow down")
        self._http = http
        self._endpoint = Endpoint(model, base_url)
        self._patience_s = model.provider.patience_s
        self._pace, self._resume_at = pace, 0.0
        self._controls: dict[bytes, asyncio.Task[ProviderError | None]] = {}
        self._next_control_at = self._next_look_at = 0.0

    def attempt(self, request: Request) -> Attempt:
        return Attempt(request, self._endpoint.redaction.of_reply)

    async def send(self, attempt: Attempt) -> Attempt:
        """Whatever the provider or the network does wrong ends up in the attempt's `error`."""
        try:
            post = await self._endpoint.post(attempt.request)
            async with self._http.post(
                URL(post.url, encoded=True),  # A signature covers the exact spelling.
                data=aiohttp.BytesPayload(post.body),
                headers=post.headers,
                proxy=self._endpoint.proxy,
                allow_redirects=False,  # the key would follow
            ) as response:
                await attempt.read(response, self._endpoint.platform.decoder(attempt.request))
        except ProviderError as error:
            attempt.error = error
        except (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError, aiohttp.InvalidURL) as error:
            attempt.error = NoConnection(f"{type(error).__name__}: {error}")
        except Exception as error:  # also an answer of a shape that no reader expects
            attempt.error = ProviderError(NO_ANSWER, f"{type(error).__name__}: {error}")
        if attempt.error:
            attempt.error.text = self._endpoint.redaction.of_error(attempt.error.text)
        elif not attempt.request.count_only:
            self.has_answered, self.down_since = True, None
            # This model may think for that long, so such a silence is no longer a reason to ask twice.
            self.silence_s = max(self.silence_s, 2 * attempt.longest_silence_s)
        return attempt

    async def send_briefly(self, request: Request, *, is_long: bool = False) -> Attempt:
        """For a request that takes no thought. A long one takes time to read."""
        attempt, (least_s, most_s) = self.attempt(request), _CONTROL_TIMEOUT_S
        patience_s = self.silence_s if is_long else min(self._patience_s, most_s)
        try:
            await asyncio.wait_for(self.send(attempt), max(patience_s, least_s))
        except TimeoutError:
            attempt.error = ProviderError(NO_ANSWER, "no answer to a short request")
        return attempt

    @property
    def pause_s(self) -> float:
        """For how much longer the provider has asked to be left alone."""
        return max(0.0, max(self._resume_at, self._pace.resume_at) - time.monotonic())

    def pause(self, seconds: float, reason: ProviderError) -> None:
        self._resume_at, self.pause_reason = max(self._resume_at, time.monotonic() + seconds), reason
        if reason.status == 429 and seconds <= _LONGEST_SHARED_PAUSE_S:  # A longer one is a model's quota.
            self._pace.resume_at = max(self._pace.resume_at, self._resume_at)

    async def control(self, request: Request) -> ProviderError | None:
        """What the provider says to a control request. Runs that ask at the same time share one."""
        task = self._controls.get(request.body)
        if task is None or task.done():
            self._controls = {body: task for body, task in self._controls.items() if not task.done()}
            task = self._controls[request.body] = asyncio.create_task(self._control(request))
        return await asyncio.shield(task)

    async def look_again(self, request: Request) -> ProviderError | None:
        """A control request, at a moment that all the runs that wait for this model have in common."""
        while (left_s := max(self.pause_s, self._next_look_at - time.monotonic())) > 0:
            await asyncio.sleep(left_s)
        return await self.control(request)

    async def _control(self, request: Request) -> ProviderError | None:
        await asyncio.sleep(self._next_control_at - time.monotonic())
        self._next_control_at = time.monotonic() + _CONTROL_SPACING_S
        if error := (await self.send_briefly(request)).error:
            self.down_since = self.down_since or clock.now()
            interval_s = min((clock.now() - self.down_since) / 4, _LONGEST_LOOK_INTERVAL_S)
            self._next_look_at = time.monotonic() + max(interval_s, 2 * _CONTROL_SPACING_S)
            if error.retry_after_s:
                self.pause(error.retry_after_s, error)
        return error

    def fail(self, failure: InfrastructureError) -> None:
        if self.failure is None:
            self.failure = failure
            for listener in list(self.on_failure):
                listener(failure)

    def close(self) -> None:
        for task in self._controls.values():
            task.cancel()
