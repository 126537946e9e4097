"""One run's use of the gateway: its budget, its rounds and its calls in flight."""

import asyncio
import secrets
from collections import deque
from collections.abc import Awaitable, Callable
from pathlib import Path

from harness import clock
from harness.budget import Limits, StopReason, Used
from harness.errors import InfrastructureError
from harness.gateway.backoff import Span, held_up_s
from harness.gateway.blame import Blame
from harness.gateway.call import Call
from harness.gateway.meter import Meter, estimate
from harness.gateway.prices import Tariff
from harness.gateway.provider.attempt import Attempt
from harness.gateway.provider.prompt_sizes import Prompt
from harness.gateway.provider.upstream import Upstream
from harness.gateway.provider_error import ProviderError
from harness.gateway.request import Request
from harness.models import Model
from harness.records.events import Called, Faulted
from harness.wire.base import Access, Forbidden
from harness.wire.sse import json_bytes
from harness.wire.translation import DIALECTS
from harness.wire.translation.dialect import Untranslatable
from harness.wire.translation.translator import Translator

DRAIN_S = 120.0
MAX_PARALLEL_CALLS = 64
_BACKOFF_PER_TIME_LIMIT = 4
_MAX_INCIDENTS = 10
_MAX_UNHEARD = 8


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
        record: Callable[[Called | Faulted], None],
        upstream: Upstream,
        tariff: Awaitable[Tariff | None],
        may_spend: Callable[[], bool],
        on_close: Callable[["Session"], None],
    ) -> None:
        self.path = "/" + secrets.token_hex(16)
        self.model = model
        self.over = asyncio.Event()
        self.cut_by: StopReason | None = None
        self.cancelled = False
        self.failure = upstream.failure
        self.before_call: Callable[[], Awaitable[None]] | None = None
        self.incidents: list[str] = []  # this round's requests that were turned down, for the user to see
        self.doubt: str | None = None  # why the round's last call may have failed through no doing of its own
        self.slots = asyncio.Semaphore(MAX_PARALLEL_CALLS)
        self._meter = Meter(calls_file, record)
        self._upstream, self._blame = upstream, Blame(model, upstream, self._meter.discard)
        self.translator = Translator(model, self._meter.log.kept)
        self._allow_web = allow_web
        self._limits = limits
        self._tariff_lookup = tariff
        self._may_spend = may_spend
        self._on_close = on_close
        self._round_ended: float | None = 0.0
        self._calls: dict[Call, asyncio.Task[Attempt]] = {}
        self._spans: list[Span] = []
        self._unheard: deque[tuple[Call, asyncio.Task[Attempt]]] = deque(maxlen=_MAX_UNHEARD)
        self._owed: tuple[Request, ProviderError] | None = None  # a refusal that came too late to be sent
        self._is_closed = False

    @property
    def used(self) -> Used:
        return self._meter.used

    @property
    def backoff_s(self) -> float:
        """The time in this round that the provider's faults took. It is final only after `end_round`."""
        return held_up_s(self._spans, self._round_ended or clock.now())

    @property
    def has_had_only_faults(self) -> bool:
        return bool(self.doubt) and not self._blame.has_had_a_good_reply

    def begin_round(self, number: int, used: Used) -> None:
        self._meter.begin_round(number, used)
        self._round_ended = None
        self.cut_by, self.cancelled, self.failure, self._owed = None, False, None, None
        self._spans, self.incidents, self.doubt = [], [], None
        self._unheard.clear()
        self._blame.has_worked |= used.turns > 0
        self.over.clear()
        self._upstream.on_failure.add(self._fail)
        if self._upstream.failure:
            self._fail(self._upstream.failure)

    async def end_round(self) -> None:
        """Sets `failure` if the agent stopped, or was stopped, while the provider owed it a reply."""
        self._stop_admitting()
        if self._owed:
            self._let_down(self._owed[1])
        for call in self._calls:
            self._leave(call)
        if tasks := list(self._calls.values()):
            await asyncio.wait(tasks, timeout=DRAIN_S)
            while any(map(self._may_have_stalled, self._calls)):
                await asyncio.wait(self._calls.values(), timeout=1)
            self._cut_calls()
            await asyncio.wait(tasks)

    async def wait_for_provider(self) -> None:
        """For a parked run: returns once the provider answers. Raises InfrastructureError(retry=False)."""
        await self._blame.wait_for_provider()

    def close(self) -> None:
        self._stop_admitting()
        self._cut_calls()
        self._is_closed = True
        self._on_close(self)

    def access(self) -> Access:
        return Access(self._allow_web, self._meter.log.ids)

    def note(self, incident: str) -> None:
        if incident not in self.incidents and len(self.incidents) < _MAX_INCIDENTS:
            self.incidents.append(incident)

    def turn_down(self, forbidden: Forbidden) -> None:
        self.note(f"the gateway turned down a request ({forbidden})")
        if isinstance(forbidden, Untranslatable):
            self._doubt_translation(forbidden)

    def check_open(self) -> None:
        if self._round_ended is not None:
            raise Refused("the round is over")
        if self.failure:
            raise Refused("the model's provider is not available")

    async def answer(self, request: Request) -> Attempt:
        """A whole reply. Raises Refused, or a ProviderError that is the agent's own.

        Cancelling this means that the agent has hung up. The call goes on, since it is paid for either way,
        and a client that timed out gets its answer by asking again.
        """
        if request.count_only:
            return await self._count(request)
        owed, self._owed = self._owed, None
        if owed and _is_same(owed[0], request):
            raise owed[1]
        if unheard := next((pair for pair in self._unheard if _is_same(pair[0].request, request)), None):
            self._unheard.remove(unheard)
        call, task = unheard or await self._admit(request)
        call.has_listener = True
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            self._unheard.append((call, task))
            self._leave(call)
            raise
        if task.cancelled():
            raise Refused("the round is over")
        return task.result()

    def owe(self, request: Request, refusal: ProviderError) -> None:
        self._owed = request, refusal

    async def _count(self, request: Request) -> Attempt:
        """An agent asks only for a rough size, so an estimate serves where the provider gives none."""
        if not request.translation and not (attempt := await self._upstream.send_briefly(request)).error:
            return attempt
        attempt = self._upstream.attempt(request)
        attempt.parts = [json_bytes(DIALECTS[request.agent_wire.name].write_count(estimate(attempt).prompt))]
        return attempt

    async def _admit(self, request: Request) -> tuple[Call, asyncio.Task[Attempt]]:
        self._meter.tariff = await asyncio.shield(self._tariff_lookup)
        self._check_budget()
        while len(self._calls) >= self._room():
            await asyncio.wait(self._calls.values(), return_when=asyncio.FIRST_COMPLETED)
            self._check_budget()
        call = Call(
            request, self._upstream, self._blame, on_fault=self._note_fault, check_wanted=self._check_wanted
        )
        task = self._calls[call] = asyncio.create_task(self._play(call))

        def forget(_: object) -> None:
            self._calls.pop(call, None)
            if not task.cancelled():
                task.exception()  # marks it as seen, in case nobody is listening

        task.add_done_callback(forget)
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
        cap_usd, discarded_usd = self._limits.max_cost_usd, self._meter.discarded_usd
        if cap_usd and self.used.cost_usd + discarded_usd >= cap_usd:
            self._fail(self._blame.of_waste(discarded_usd))
            self.check_open()
        if not self._may_spend():
            self.cancelled = True
            self.over.set()
            raise Refused("the sweep's cost cap is spent")

    def _check_wanted(self, call: Call) -> None:
        """Between attempts."""
        assert call.held_by
        if not call.has_listener:
            self._leave(call)
            if not (self.failure or self.cut_by or self.cancelled):
                return  # It goes on until it is known whose fault the refusal is.
        self._check_budget()
        # The agent's other processes work on while it waits, so a round cannot wait without end.
        timeout_s = self._limits.timeout_s or float("inf")
        if self.backoff_s > max(self.model.provider.patience_s, _BACKOFF_PER_TIME_LIMIT * timeout_s):
            raise self._blame.outage(call.held_by)

    async def _play(self, call: Call) -> Attempt:
        try:
            if self.before_call:
                await self.before_call()
                self._check_budget()
            self._blame.note_request(call.request)
            call.span = Span()
            self._spans.append(call.span)
            attempt = await call.run()
            self._blame.note_reply(attempt)
            self.doubt = self._blame.doubt_about(attempt.error) if attempt.error else None
            prompt = self._meter.charge(attempt, call.backoff_s)
            if (tokens := attempt.reply.tokens()) and self._meter.sizes.seems_cut(prompt, tokens.prompt):
                await self._check_for_truncation(prompt, tokens.prompt)
            if call.held_by and not (call.has_listener or attempt.error):
                self._let_down(call.held_by)
            return attempt
        except Refused:
            raise
        except ProviderError as refusal:
            self.note(f"the provider turned down a request ({refusal})")
            self.doubt = self._blame.doubt_about(refusal) or self.doubt
            if call.request.translation and not refusal.overflow:
                self._doubt_translation(refusal)
            raise
        except InfrastructureError as failure:
            self._fail(failure)
            raise Refused("the model's provider is not available") from None
        except Exception as error:
            self._fail(InfrastructureError(f"the gateway could not handle a call: {error!r}", retry=False))
            raise Refused("the gateway has failed") from None
        finally:
            del self._calls[call]

    async def _check_for_truncation(self, prompt: Prompt, tokens: int) -> None:
        self._spans.append(span := Span())
        try:
            await self._blame.check_for_truncation(prompt.characters[-1], tokens)
        except ProviderError as overflow:
            self._meter.note_words(overflow, passed_on=True)
            raise
        finally:
            span.ended = clock.now()

    def _note_fault(self, attempt: Attempt, error: ProviderError, passed_on: bool) -> None:
        if not self._is_closed:
            self._meter.note_fault(attempt, error, passed_on)

    def _leave(self, call: Call) -> None:
        """The agent no longer waits for this call."""
        call.has_listener = False
        if call.held_by and call.held_by.may_pass:
            self._let_down(call.held_by)

    def _let_down(self, error: ProviderError) -> None:
        if not (self.cut_by or self.cancelled):
            self._fail(self._blame.outage(error))

    def _may_have_stalled(self, call: Call) -> bool:
        """Only the call's outcome can tell whether the round's last minutes were the agent's to spend."""
        ended = self._round_ended or 0.0
        is_writing = any(attempt.heard_at > max(ended, attempt.began) for attempt in call.in_flight.values())
        return not (is_writing or self.failure or self.cut_by or self.cancelled)

    def _doubt_translation(self, refusal: Exception) -> None:
        target = self.translator.target.name
        self.doubt = f"its last request was turned down in translation to {target} ({refusal})"
        self._fail(self._blame.of_translation(refusal, target))

    def _fail(self, failure: InfrastructureError | None) -> None:
        if failure is None:
            return
        if self.failure is None or (self.failure.retry and not failure.retry):
            self.failure = failure
        self.over.set()
        for call in self._calls:
            call.wake.set()

    def _stop_admitting(self) -> None:
        self._round_ended = self._round_ended or clock.now()
        self._upstream.on_failure.discard(self._fail)
        for call in self._calls:
            call.wake.set()

    def _cut_calls(self) -> None:
        """Records them now, while the caller's journal is still open."""
        for call, task in self._calls.items():
            task.cancel()
            for index, attempt in enumerate(call.cut()):
                if index or self.failure:
                    self._meter.discard(attempt)
                else:
                    self._meter.charge(attempt, call.backoff_s)


def _is_same(one: Request, other: Request) -> bool:
    return (one.agent_wire, one.stream, one.body) == (other.agent_wire, other.stream, other.body)
