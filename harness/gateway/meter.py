"""What a call is recorded as, and what it takes from the budget."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from harness import clock
from harness.budget import Used
from harness.gateway.call_log import CallLog
from harness.gateway.prices import Tariff
from harness.gateway.provider.attempt import Attempt
from harness.gateway.provider.prompt_sizes import Prompt, PromptSizes, characters_of
from harness.gateway.provider_error import ProviderError, Unhelpful
from harness.records.events import Called, Faulted
from harness.wire.conversation import Tokens
from harness.wire.sse import json_bytes

_CHARACTERS_PER_TOKEN = 4


class Meter:
    """One run's account."""

    def __init__(self, calls_file: Path, record: Callable[[Called | Faulted], None]) -> None:
        self.log = CallLog(calls_file)
        self.sizes = PromptSizes(self.log.sizes)
        self.tariff: Tariff | None = None
        self.used = Used()
        self.discarded_usd = 0.0
        self._record = record
        self._round = 0
        self._latest: Prompt | None = None

    def begin_round(self, number: int, used: Used) -> None:
        self.log.begin_round(number)
        self._round, self.used = number, used

    def charge(self, attempt: Attempt, backoff_s: float) -> Prompt:
        """For the reply that the agent gets. A translated one is put into the agent's format here."""
        request, reply, kept = attempt.request, attempt.reply, None
        self._latest = prompt = Prompt.of(request, self._latest)
        tokens = _counted(attempt)
        # Whether the server had it in a cache, or says so, is no merit or fault of the agent's.
        repeated = self.sizes.repeated(prompt, tokens.prompt, is_guess=reply.tokens() is None)
        fresh = tokens.prompt - max(tokens.cache_read, repeated)
        called = self._measure(attempt, charged_tokens=fresh + tokens.output, backoff_s=backoff_s)
        self.used += called.charge
        self._record(called)
        if request.translation:
            # Agents compact by the usage that they are told of, so a guess is better than none.
            reply.message, kept, written = request.translation.answer(reply, tokens)
            attempt.parts = written.chunks(stream=request.stream, unasked=request.unasked)
        self.log.add(called, prompt, reply, kept, self.sizes.add(prompt, tokens.prompt))
        return prompt

    def note_fault(self, attempt: Attempt, error: ProviderError, passed_on: bool) -> None:
        self.note_words(error, passed_on)
        if not (passed_on and isinstance(error, Unhelpful)):
            self.discard(attempt)

    def note_words(self, error: ProviderError, passed_on: bool) -> None:
        empty = isinstance(error, Unhelpful) and error.empty
        self._record(Faulted(round=self._round, words=str(error), empty=empty, passed_on=passed_on))

    def discard(self, attempt: Attempt) -> None:
        """The provider may bill a reply that the agent never saw."""
        if attempt.reply.begun or attempt.reply.tokens():
            tokens = _counted(attempt)
            called = self._measure(attempt, tokens.prompt - tokens.cache_read + tokens.output, discarded=True)
            self.discarded_usd += called.charged_usd
            self._record(called)

    def _measure(
        self, attempt: Attempt, charged_tokens: int, *, backoff_s: float = 0.0, discarded: bool = False
    ) -> Called:
        request, reply = attempt.request, attempt.reply
        reported = reply.tokens()
        final = reported if reply.finish_reason else None  # a broken stream has at most counted its input
        cost = self.tariff.cost(_counted(attempt), reply) if self.tariff else None
        return Called(
            round=self._round,
            protocol=request.wire.name,
            translated_from=request.translation.source.name if request.translation else None,
            requested_model=request.requested_model,
            served_model=reply.model,
            input_tokens=reported.input if reported else None,
            cache_read_tokens=reported.cache_read if reported else None,
            cache_write_tokens=reported.cache_write if reported else None,
            output_tokens=final.output if final else None,
            reasoning_tokens=final.reasoning if final else None,
            cost_usd=cost if final else None,
            charged_tokens=charged_tokens,
            charged_usd=cost or 0.0,
            latency_s=clock.now() - attempt.began,
            backoff_s=backoff_s,
            finish_reason=reply.finish_reason,
            discarded=discarded,
        )


def estimate(attempt: Attempt) -> Tokens:
    request, message = attempt.request, attempt.reply.message
    prompt = sum(map(characters_of, request.history)) + len(json_bytes({"": request.tools})) * bool(
        request.tools
    )
    output = characters_of(message) + len(message.reasoning)
    return Tokens(math.ceil(prompt / _CHARACTERS_PER_TOKEN), math.ceil(output / _CHARACTERS_PER_TOKEN))


def _counted(attempt: Attempt) -> Tokens:
    """By the provider where it did, or else by estimate."""
    if (reported := attempt.reply.tokens()) is None:
        return estimate(attempt)
    if attempt.reply.finish_reason:
        return reported
    return replace(reported, output=max(estimate(attempt).output, reported.output))
