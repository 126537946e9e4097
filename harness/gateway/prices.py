"""What tokens cost: the user's own price, or else the published one from genai-prices.

Importing genai-prices takes half a second, so call these functions off the event loop.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING

from harness.budget import Limits
from harness.models import Model, Price
from harness.wire.base import Reply, mapping
from harness.wire.conversation import Tokens

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

LARGEST_CONTEXT_WINDOW = 2_000_000
_LISTED_AS = {"gemini": "google", "vertex": "google", "bedrock": "aws"}


@dataclass(frozen=True)
class Tariff:
    source: Price | ModelInfo
    trusts_reported_cost: bool = False  # a router's price depends on where it sent the call

    def cost(self, tokens: Tokens, reply: Reply | None = None) -> float:
        if isinstance(price := self.source, Price):
            return (
                tokens.input * price.input
                + tokens.output * price.output
                + tokens.cache_read * (price.input if price.cache_read is None else price.cache_read)
                + tokens.cache_write * (price.input if price.cache_write is None else price.cache_write)
            ) / 1e6
        if reply and self.trusts_reported_cost and isinstance(billed := reply.usage.get("cost"), int | float):
            elsewhere = mapping(reply.usage.get("cost_details")).get("upstream_inference_cost")
            return float(billed + ((elsewhere or 0) if reply.usage.get("is_byok") else 0))
        from genai_prices import Usage

        usage = Usage(
            input_tokens=tokens.input + tokens.cache_read + tokens.cache_write,
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
            cache_write_1h_tokens=min(tokens.cache_write_1h, tokens.cache_write),
            web_searches=reply.web_searches if reply else 0,
        )
        prices = price.get_prices(datetime.now(UTC), reply.price_context if reply else None)
        return float(prices.calc_price(usage)["total_price"])


def tariff_of(model: Model) -> Tariff | None:
    if model.price:
        return Tariff(model.price)
    listing = _listing_of(model)
    return Tariff(listing, trusts_reported_cost=model.provider_name == "openrouter") if listing else None


def has_price(model: Model) -> bool:
    return tariff_of(model) is not None


def context_window(model: Model) -> int | None:
    if model.context_window:
        return model.context_window
    listing = _listing_of(model)
    return listing.context_window if listing else None


def most_cost(model: Model, limits: Limits) -> float | None:
    """The most that a run's tokens can cost if it makes one call at a time. None: there is no bound.

    A limit is checked before each call, so the last call can pass it by one full context window.
    """
    if (tariff := tariff_of(model)) is None:
        return None
    window = context_window(model) or LARGEST_CONTEXT_WINDOW
    output = min(model.max_output_tokens or window, window)

    def at_most(kind: Tokens) -> float:
        """Per token, in a call large enough for any long-context rate."""
        prompt = Tokens(window, 0) if kind.output else Tokens(0, 0)
        both = Tokens(kind.input + prompt.input, kind.output, kind.cache_read, *[kind.cache_write] * 2)
        return (tariff.cost(both) - tariff.cost(prompt)) / window

    per_output, per_read = at_most(Tokens(0, window)), at_most(Tokens(0, 0, cache_read=window))
    per_input = max(at_most(Tokens(window, 0)), at_most(Tokens(0, 0, cache_write=window)), per_read)
    per_call = window * per_input + output * max(0.0, per_output - per_input)
    bounds = [math.inf]
    if limits.max_cost_usd:
        bounds.append(limits.max_cost_usd + per_call)
    if limits.max_turns:
        bounds.append(limits.max_turns * per_call)
    if limits.max_tokens:
        # Cache reads are outside the token budget, and every call can read a whole window.
        reads = (limits.max_turns or limits.max_tokens) * window * per_read
        bounds.append(limits.max_tokens * max(per_input, per_output) + reads + per_call)
    return min(bounds) if len(bounds) > 1 else None


def _listing_of(model: Model) -> ModelInfo | None:
    if model.provider.scripts or model.provider_name == "local":
        return None
    return _listing(model.provider.platform or model.provider_name, model.provider.base_url, model.name)


@cache
def _listing(provider_name: str, base_url: str | None, name: str) -> ModelInfo | None:
    from genai_prices.data_snapshot import get_snapshot

    # The library matches provider names loosely, and `my-openai` need not charge what OpenAI does.
    snapshot = get_snapshot()
    provider_id = _LISTED_AS.get(provider_name, provider_name)
    listed = any(provider.id == provider_id for provider in snapshot.providers)
    if not (listed or base_url):
        return None
    try:
        where = (provider_id, None) if listed else (None, base_url)
        return snapshot.find_provider_model(name, None, *where)[1]
    except LookupError:
        return None
