"""What a call is recorded as, and what it takes from the budget."""

import json
import math
from dataclasses import replace

from harness import clock
from harness.gateway.prices import Tariff
from harness.gateway.provider.attempt import Attempt
from harness.records.events import Called
from harness.wire.base import Message, Tokens

_CHARACTERS_PER_TOKEN = 4


def measure(attempt: Attempt, round_number: int, tariff: Tariff | None, backoff_s: float = 0.0) -> Called:
    request, reply = attempt.request, attempt.reply
    reported = reply.tokens()
    final = reported if reply.finish_reason else None  # a broken stream has at most counted its input
    charged = final or estimate(attempt, reported)
    cost = tariff.cost(charged, reply) if tariff else None
    return Called(
        round=round_number,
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
        charged_tokens=charged.input + charged.output + charged.cache_write,
        charged_usd=cost or 0.0,
        latency_s=clock.now() - attempt.began,
        backoff_s=backoff_s,
        finish_reason=reply.finish_reason,
    )


def estimate(attempt: Attempt, reported: Tokens | None) -> Tokens:
    output = _guess([attempt.reply.message])
    if reported:
        return replace(reported, output=max(output, reported.output))
    return Tokens(
        _guess([*attempt.request.history, Message("system", json.dumps(attempt.request.tools))]), output
    )


def _guess(messages: list[Message]) -> int:
    characters = sum(
        len(message.text) + len(message.reasoning) + sum(len(call.arguments) for call in message.tool_calls)
        for message in messages
    )
    return math.ceil(characters / _CHARACTERS_PER_TOKEN)
