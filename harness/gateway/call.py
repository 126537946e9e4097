"""One admitted call: tried until the provider answers, or until it is clear whose fault it is.

A status alone cannot tell an agent's bad request from a wrong model name, an empty account or an outage.
So a control request follows a failure. If that is answered, the failure is the agent's and goes back to it.
If not, the run ends as an error.
"""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress

import tenacity

from harness.errors import InfrastructureError
from harness.gateway.backoff import Span
from harness.gateway.prices import context_window
from harness.gateway.provider_error import UNREACHABLE, ProviderError
from harness.gateway.request import Request
from harness.gateway.upstream import Upstream
from harness.models import Model

_BACKOFF = tenacity.wait_exponential(multiplier=0.1, max=20) + tenacity.wait_random(0, 0.1)
_FAILURES_BEFORE_CONTROL = 4
_STRIKES = 3  # times in a row that a control request is answered and the agent's then is not
# A provider that has never answered is more likely set up wrongly than down.
_FIRST_PATIENCE_S = {UNREACHABLE: 3.0, 500: 20.0, 502: 20.0}


class Abandoned(Exception):
    """The round ended or the agent hung up while the call was waiting."""


class Call:
    def __init__(self, request: Request, model: Model, upstream: Upstream, *, is_first: bool) -> None:
        """`is_first`: nothing has shown yet that the model works with the user's settings."""
        self.request = request
        self.reply = request.wire.reply()
        self.span = Span()
        self.abandon = asyncio.Event()
        self.in_flight = False  # the provider has the request, and may bill it
        self.trouble: ProviderError | None = None  # the latest
        self._model = model
        self._upstream = upstream
        self._is_first = is_first
        self._strikes = 0

    @property
    def broken_off(self) -> ProviderError | None:
        """Why a reply that had begun did not end, unless the model's own words may be the cause."""
        if self.reply.finish_reason:
            return None
        if not (error := self.reply.error):
            return ProviderError(502, "its reply broke off")
        trouble = ProviderError(ProviderError.status_of(error), json.dumps({"error": error}))
        return trouble if trouble.busy and trouble.transient else None

    async def run(self, emit: Callable[[bytes], None], control: Callable[[], Request]) -> None:
        """Raises ProviderError that is the agent's own, InfrastructureError, or Abandoned."""
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(
                lambda error: isinstance(error, ProviderError) and error.transient
            ),
            wait=self._wait_s,
            stop=self._should_stop,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            async for attempt in retrying:
                with attempt:
                    if attempt.retry_state.attempt_number > _FAILURES_BEFORE_CONTROL:
                        await self._compare_with(control)
                    await self._attempt(emit, first=attempt.retry_state.attempt_number == 1)
        except ProviderError as trouble:
            if failure := await self._blame(trouble, control):
                raise failure from None
            self.span.disown()
            raise
        finally:
            self.span.ended = time.monotonic()

    async def _attempt(self, emit: Callable[[bytes], None], *, first: bool) -> None:
        pace = self._upstream.pace
        while (pause := pace.resume_at - time.monotonic()) > 0:
            first = False
            await self._sleep(pause)
        self.reply = self.request.wire.reply()
        self.span.sent = self.span.began if first else time.monotonic()
        self.in_flight = True
        try:
            await self._upstream.send(self.request, self.reply, emit)
        except ProviderError as trouble:
            self.in_flight, self.trouble = False, trouble
            if trouble.transient:
                self.span.sent = None
            raise

    async def _compare_with(self, control: Callable[[], Request]) -> None:
        doubtful = self.trouble and not self.trouble.busy
        self._strikes = self._strikes + 1 if doubtful and not await self._upstream.control(control()) else 0

    def _wait_s(self, state: tenacity.RetryCallState) -> float:
        assert self.trouble
        wait_s = self.trouble.retry_after_s or _BACKOFF(state)
        if self.trouble.status == 429:
            pace, pause_s = self._upstream.pace, min(wait_s, self._model.provider.patience_s)
            pace.resume_at = max(pace.resume_at, time.monotonic() + pause_s)
        return wait_s

    def _should_stop(self, state: tenacity.RetryCallState) -> bool:
        assert self.trouble
        patience_s = self._model.provider.patience_s
        if not self._upstream.has_answered:
            patience_s = min(patience_s, _FIRST_PATIENCE_S.get(self.trouble.status, patience_s))
        waited_s = time.monotonic() - self.span.began
        return self._strikes >= _STRIKES or waited_s + state.upcoming_sleep > patience_s

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.abandon.wait(), seconds)
        if self.abandon.is_set():
            raise Abandoned

    async def _blame(
        self, trouble: ProviderError, control: Callable[[], Request]
    ) -> InfrastructureError | None:
        if (size := trouble.beyond_quota) and size <= (
            await asyncio.to_thread(context_window, self._model) or 0
        ):
            return InfrastructureError(
                f"{self._model.id}: the account's rate limit is below the model's window ({trouble}). "
                "Raise it, or set context_window= below it",
                retry=False,
            )
        # An output cap beyond the model's window is reported as an overflow too.
        if (trouble.overflow and not self._is_first) or self._strikes >= _STRIKES:
            return None
        if trouble.status == 402 or (trouble.busy and trouble.transient):
            return failure_from(trouble, self._model)
        verdict = await self._upstream.control(control())
        # A provider that is too busy for the control request has still read and refused the agent's.
        if verdict and verdict.transient and not trouble.transient:
            if trouble.out_of_credit or trouble.status == 401 or not self._upstream.has_answered:
                return failure_from(verdict, self._model)
            return None
        return failure_from(verdict, self._model) if verdict else None


class AccountFailure(InfrastructureError):
    """No call to this model can succeed until the user acts."""


def failure_from(trouble: ProviderError, model: Model) -> InfrastructureError:
    settings = f"providers.{model.provider_name}"
    if trouble.out_of_credit:
        return AccountFailure(f"{model.id}: the account is out of credit ({trouble})", retry=False)
    if trouble.bad_key:
        source = model.provider.api_key_env or f"the variable that {settings}.api_key_env names"
        message = f"{model.id}: the provider refused the key ({trouble}). Check {source}"
        return AccountFailure(message, retry=False)
    if trouble.transient:
        where = f". Check {settings}.base_url" if trouble.status == UNREACHABLE else ""
        return InfrastructureError(f"{model.id}: the provider stayed unavailable ({trouble}){where}")
    return InfrastructureError(
        f"{model.id}: the provider refuses even a one-line request ({trouble}). "
        f"Check the model's name, its settings and {settings}.base_url",
        retry=False,
    )
