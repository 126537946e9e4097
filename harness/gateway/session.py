"""One run's use of the gateway: its budget, its rounds and its calls in flight."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from harness.budget import Limits, StopReason, Used
from harness.errors import InfrastructureError
from harness.gateway.backoff import Span, held_up_s
from harness.gateway.call import Abandoned, AccountFailure, Call, failure_from
from harness.gateway.call_log import CallLog
from harness.gateway.meter import measure
from harness.gateway.prices import Tariff
from harness.gateway.provider_error import ProviderError
from harness.gateway.request import Request, control_request
from harness.gateway.upstream import Upstream
from harness.models import Model
from harness.records.events import Called
from harness.wire.base import Access, Format

DRAIN_S = 120.0
MAX_PARALLEL_CALLS = 64
_BACKOFF_PER_TIME_LIMIT = 4
_CLOSING_S = 1.0
_MAX_INCIDENTS = 10


class Refused(Exception):
    """The run may make no call now. Agents hear 402, the one status that none of them retries for long."""


class Session:
    def __init__(
        self,
        model: Model,
        limits: Limits,
        *,
        allow_web: bool,
        calls_file: Path,
        record: Callable[[Called], None],
        upstream: Upstream,
        tariff: Awaitable[Tariff | None],
        may_spend: Callable[[], bool],
        on_close: Callable[["Session"], None],
    ) -> None:
        self.path = "/" + secrets.token_hex(16)
        self.model = model
        self.upstream = upstream
        self.used = Used()
        self.over = asyncio.Event()
        self.cut_by: StopReason | None = None
        self.cancelled = False
        self.failure = upstream.failure
        self.before_call: Callable[[], Awaitable[None]] | None = None
        self.incidents: list[str] = []  # this round's requests that were turned down, for the user to see
        self.slots = asyncio.Semaphore(MAX_PARALLEL_CALLS)
        self._log = CallLog(calls_file)
        self._allow_web = allow_web
        self._limits = limits
        self._record = record
        self._tariff_lookup = tariff
        self._tariff: Tariff | None = None
        self._may_spend = may_spend
        self._on_close = on_close
        self._round = 0
        self._round_ended: float | None = 0.0
        self._calls: dict[Call, asyncio.Task[None]] = {}
        self._spans: list[Span] = []
        self._was_parallel = False  # in this round; only then can the agent have caused a rate limit
        self._proven: tuple[Format, bool] | None = None  # a format that has worked, and whether with tools
        self._left_in_doubt: Request | None = None  # the latest call, if it got no whole answer
        self._let_down: ProviderError | None = None  # why not, if that is beyond doubt the provider's doing

    @property
    def backoff_s(self) -> float:
        """Capped, since an agent's other processes work on while one of its calls waits."""
        waited_s = held_up_s(self._spans, self._round_ended or time.monotonic())
        if self._limits.timeout_s is None:
            return waited_s
        cap_s = max(self.model.provider.patience_s, _BACKOFF_PER_TIME_LIMIT * self._limits.timeout_s)
        return min(waited_s, cap_s)

    def begin_round(self, number: int, used: Used) -> None:
        self._log.begin_round(number)
        self._round, self._round_ended, self.used = number, None, used
        self.cut_by, self.cancelled, self.failure, self._left_in_doubt = None, False, None, None
        self._spans, self.incidents, self._was_parallel, self._let_down = [], [], False, None
        self.over.clear()
        self.upstream.on_failure.add(self._fail)
        if self.upstream.failure:
            self._fail(self.upstream.failure)

    async def end_round(self) -> None:
        self._stop_admitting()
        if tasks := list(self._calls.values()):
            await asyncio.wait(tasks, timeout=DRAIN_S)
            self._cut_calls()
            await asyncio.wait(tasks)
        # An agent that gave up on a provider that is down has not failed its task.
        request, self._left_in_doubt = self._left_in_doubt, None
        if request and not (self.failure or self.cut_by):
            certain = None if self._was_parallel else self._let_down
            trouble = certain or await self.upstream.control(self._control(request))
            if trouble and not (trouble.status == 429 and self._was_parallel):
                self._fail(failure_from(trouble, self.model))

    def close(self) -> None:
        self._stop_admitting()
        self._cut_calls()
        self._on_close(self)

    def access(self) -> Access:
        # An agent can name a reply before its stream has closed.
        return Access(self._allow_web, self._log.ids.union(*(call.reply.ids for call in self._calls)))

    def note(self, incident: str) -> None:
        if incident not in self.incidents and len(self.incidents) < _MAX_INCIDENTS:
            self.incidents.append(incident)

    def check_open(self) -> None:
        if self._round_ended is not None:
            raise Refused("the round is over")
        if self.failure:
            raise Refused("the model's provider is not available")

    async def admit(self, request: Request, emit: Callable[[bytes], None]) -> tuple[Call, asyncio.Task[None]]:
        """Start a call as a task of its own, which outlives the agent's connection."""
        self._tariff = await asyncio.shield(self._tariff_lookup)
        # An agent can act on a stream's last event before the stream closes and the call is charged.
        if closing := [task for call, task in self._calls.items() if call.reply.finish_reason]:
            await asyncio.wait(closing, timeout=_CLOSING_S)
        self._check_budget()
        while len(self._calls) >= self._room():
            await asyncio.wait(self._calls.values(), return_when=asyncio.FIRST_COMPLETED)
            self._check_budget()
        self._was_parallel |= bool(self._calls)
        call = Call(request, self.model, self.upstream, is_first=not self.used.turns)
        task = self._calls[call] = asyncio.create_task(self._play(call, emit))
        task.add_done_callback(lambda _: self._calls.pop(call, None))
        return call, task

    def _room(self) -> int:
        """A call in flight holds a turn, and gives it back if it fails."""
        turns = self._limits.max_turns
        return min(MAX_PARALLEL_CALLS, turns - self.used.turns) if turns else MAX_PARALLEL_CALLS

    def _check_budget(self) -> None:
        self.check_open()
        if reason := self._limits.reached(Used(self.used.turns, self.used.tokens, self.used.cost_usd)):
            self.cut_by = self.cut_by or reason
            self.over.set()
            raise Refused(f"this run's budget is spent ({reason})")
        if not self._may_spend():
            self.cancelled = True
            self.over.set()
            raise Refused("the sweep's cost cap is spent")

    async def _play(self, call: Call, emit: Callable[[bytes], None]) -> None:
        try:
            try:
                await self._forward(call, emit)
            finally:
                self._account(call)
        except (Refused, ProviderError):
            raise
        except InfrastructureError as failure:
            self._fail(failure)
            raise Refused("the model's provider is not available") from None
        except Exception as error:
            self._fail(InfrastructureError(f"the gateway could not handle a call: {error!r}"))
            raise Refused("the gateway has failed") from None
        finally:
            del self._calls[call]

    async def _forward(self, call: Call, emit: Callable[[bytes], None]) -> None:
        if self.before_call:
            await self.before_call()
            self._check_budget()
        call.span = Span()
        self._spans.append(call.span)
        turns_before, self._let_down = self.used.turns, None
        try:
            await call.run(emit, lambda: self._control(call.request))
            if self._round_ended is None:  # Later, it is not why the agent stopped.
                self._let_down = call.broken_off
        except Abandoned:
            self._left_in_doubt = call.request
            if call.trouble and call.trouble.busy:
                self._let_down = call.trouble
            elif call.trouble:
                call.span.disown()  # nothing has shown that the request was sound
            raise Refused("the round is over") from None
        except InfrastructureError as failure:
            if failure.retry and call.trouble and call.trouble.busy and self.used.turns > turns_before:
                raise call.trouble from None  # the run's other calls took what the provider had to give
            raise
        except ProviderError as trouble:
            # Until the model has spoken, a complaint about a value that the user set is the user's to hear.
            if not self.used.turns and self.model.temperature is not None and "temperature" in str(trouble):
                message = f"{self.model.id}: this agent's requests cannot take a temperature ({trouble})"
                raise InfrastructureError(message, retry=False) from None
            self.note(f"the provider turned down a request ({trouble})")
            raise

    def _account(self, call: Call) -> None:
        if not call.in_flight:
            return
        call.in_flight = False
        called = measure(call, self._round, self._tariff)
        self.used += called.charge
        self._left_in_doubt = None if called.finish_reason else call.request
        self._proven = self._proven or (call.request.wire, bool(call.request.tools))
        self._record(called)
        self._log.add(called, call.request, call.reply)

    def _control(self, failed: Request) -> Request:
        wire, tools = self._proven or (failed.wire, bool(failed.tools))
        return control_request(wire, self.model, tools=tools)

    def _fail(self, failure: InfrastructureError) -> None:
        self.failure = self.failure or failure
        self.over.set()
        for call in self._calls:
            call.abandon.set()
        if isinstance(failure, AccountFailure):
            self.upstream.fail(failure)

    def _stop_admitting(self) -> None:
        self._round_ended = self._round_ended or time.monotonic()
        self.upstream.on_failure.discard(self._fail)
        for call in self._calls:
            call.abandon.set()

    def _cut_calls(self) -> None:
        for task in self._calls.values():
            task.cancel()
        for call in self._calls:
            self._account(call)  # now, while the caller's journal is still open
