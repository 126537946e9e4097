"""One admitted call: asked until there is a whole, good reply, or until it is clear why there is none."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from harness import clock
from harness.gateway.backoff import Span
from harness.gateway.blame import Blame, Failures
from harness.gateway.provider.attempt import Attempt
from harness.gateway.provider.upstream import Upstream
from harness.gateway.provider_error import ProviderError, Silence, Unhelpful
from harness.gateway.request import Request
from harness.wire.translation.translator import Translation

_SILENCES = 3  # each twice as long as the one before


class Call:
    def __init__(
        self,
        request: Request,
        upstream: Upstream,
        blame: Blame,
        *,
        on_fault: Callable[[Attempt, ProviderError, bool], None],
        check_wanted: Callable[["Call"], None],
    ) -> None:
        """`on_fault` hears of each failed attempt, and whether the agent is given its outcome.

        `check_wanted` is called after a fault and before an attempt, and raises if the call must end.
        """
        self.request = request
        self._sent = request  # or a translation of it that asks for less
        self.span = Span()
        self.held_by: ProviderError | None = None  # the latest reason why the agent has had to wait
        self.has_listener = True
        self.wake = asyncio.Event()  # ends a pause early
        self.in_flight: dict[asyncio.Task[Attempt], Attempt] = {}
        self._upstream, self._blame = upstream, blame
        self._on_fault, self._check_wanted = on_fault, check_wanted
        self._failures = Failures()

    @property
    def backoff_s(self) -> float:
        return (self.span.sent or clock.now()) - self.span.began

    async def run(self) -> Attempt:
        """Raises a ProviderError that is the agent's own, or InfrastructureError."""
        try:
            while True:
                await self._pause()
                attempt = await self._ask()
                if attempt.error is None:
                    return attempt
                if self._leaves_out_what_is_named(attempt.error):
                    self._on_fault(attempt, attempt.error, False)
                elif await self._is_agents(attempt, attempt.error):
                    self.span.disown()
                    if isinstance(attempt.error, Unhelpful):
                        return attempt
                    raise attempt.error
        finally:
            self.span.ended = clock.now()
            self.cut()

    def cut(self) -> list[Attempt]:
        """Ends the attempts that are in flight, and returns them, the eldest first."""
        in_flight, self.in_flight = self.in_flight, {}
        for task in in_flight:
            task.cancel()
        return list(in_flight.values())

    async def _pause(self) -> None:
        pause_s = self._blame.pause_s(self._failures)
        while pause_s > 0:
            self.held_by = self.held_by or self._upstream.pause_reason
            self._check_wanted(self)
            began = clock.now()
            with suppress(TimeoutError):
                await asyncio.wait_for(self.wake.wait(), pause_s)
            self.wake.clear()
            self._failures.waited_s += clock.now() - began
            self._check_wanted(self)
            # Another call may have been asked to wait meanwhile.
            pause_s = self._upstream.pause_s and self._blame.pause_s(
                Failures(waited_s=self._failures.waited_s)
            )

    async def _ask(self) -> Attempt:
        """A stall looks the same as deep thought. So silence starts a second attempt, and the first stays."""
        first = latest = self._start()
        self.span.sent = sent = first.began if self.held_by else self.span.began
        silences = 0
        while True:
            quiet_since = max(latest.began, *(attempt.heard_at for attempt in self.in_flight.values()))
            if (left_s := quiet_since + self._upstream.silence_s * 2**silences - clock.now()) <= 0:
                silences, self.span.sent = silences + 1, None
                if silences == _SILENCES:
                    return self._give_up(None)
                latest = self._start()
                continue
            done, _ = await asyncio.wait(self.in_flight, timeout=left_s, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                attempt = task.result()
                del self.in_flight[task]
                if attempt.error and self.in_flight:
                    self._on_fault(attempt, attempt.error, False)
                    continue
                if attempt is not first:
                    self.held_by, self.span.sent = first.error or _silence(first), attempt.began
                else:
                    self.span.sent = sent
                return self._give_up(attempt)

    def _start(self) -> Attempt:
        attempt = self._upstream.attempt(self._sent)
        self.in_flight[asyncio.create_task(self._upstream.send(attempt))] = attempt
        return attempt

    def _give_up(self, outcome: Attempt | None) -> Attempt:
        """Ends the attempts that are still silent. With no other outcome, the first of them is it."""
        for attempt in self.cut():
            attempt.error = _silence(attempt)
            if outcome:
                self._on_fault(attempt, attempt.error, False)
            outcome = outcome or attempt
        assert outcome
        return outcome

    async def _is_agents(self, attempt: Attempt, error: ProviderError) -> bool:
        self._failures.add(error, paid=attempt.reply.begun)
        self.held_by, self.span.sent = error, None
        began, is_agents = clock.now(), False
        try:
            is_agents = await self._blame.is_agents(self._sent, self._failures) and not self._goes_bare(error)
        finally:
            self._failures.waited_s += clock.now() - began
            self._on_fault(attempt, error, is_agents)
        return is_agents

    def _leaves_out_what_is_named(self, error: ProviderError) -> bool:
        """An agent cannot know what a model of another format refuses, so the gateway finds that out."""
        translation = self._sent.translation
        return self._send_instead(
            translation and translation.after_refusal(error.status, error.text, overflow=error.overflow)
        )

    def _goes_bare(self, error: ProviderError) -> bool:
        translation = None if error.overflow or isinstance(error, Unhelpful) else self._sent.translation
        return self._send_instead(translation and translation.bare())

    def _send_instead(self, translation: Translation | None) -> bool:
        if translation:
            self._sent = self.request.translated_as(translation)
        return translation is not None


def _silence(attempt: Attempt) -> Silence:
    return Silence(f"the model said nothing for {clock.now() - attempt.heard_at:.0f} s")
