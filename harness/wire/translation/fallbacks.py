"""What to leave out of a translated request that the provider has refused.

An agent's options suit the models that it was made for. Another model may refuse them, which is no fault of
the agent's, and no list says which model takes what. So the request is sent again with less.
"""

import re
from dataclasses import fields, replace
from typing import Any

from harness.wire.conversation import Options

MEDIA = "media"
EARLIER_REASONING = "earlier reasoning"
# The words by which a refusal names each thing, with the more particular first.
_NAMED_BY = {
    EARLIER_REASONING: r"signature|thinking.{0,3}block|encrypted.content|reasoning_(content|details)|\brs_",
    MEDIA: r"image|multi-?modal|\b(vision|pdf|documents?|file_data)\b",
    "temperature": r"temperature",
    "top_p": r"top_?p",
    "tool_choice": r"tool.?choice",
    "parallel_tool_calls": r"parallel_tool",
    "max_output_tokens": r"max_?\w*tokens|(output|completion) tokens|in the (completion|output)",
    "stop": r"\bstop",
    "output_schema": r"response.?format|text\.format|json_(schema|object)",
    "cache_key": r"cache_key",
    "reasoning": r"reasoning|thinking|effort|output_config",
}
_LEAST_OUTPUT_TOKENS = 2000


def named_in(refusal: str) -> list[str]:
    refusal = re.sub(r'https?:[^\s"]*', "", refusal)  # a link to a guide on reasoning names nothing
    return [name for name, pattern in _NAMED_BY.items() if re.search(pattern, refusal, re.IGNORECASE)]


def given(options: Options) -> dict[str, Any]:
    return {
        each.name: value for each in fields(options) if (value := getattr(options, each.name)) is not None
    }


def without(options: Options, name: str, *, needs_cap: bool) -> Options:
    """Where the format demands an output cap, that is halved instead."""
    changes: dict[str, Any] = {name: None}
    if name == "max_output_tokens" and needs_cap and (cap := options.max_output_tokens):
        changes[name] = max(cap // 2, min(cap, _LEAST_OUTPUT_TOKENS))
    return replace(options, **changes)
