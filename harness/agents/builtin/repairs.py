"""Chat servers disagree on what a history must hold. Each gets its own replies back, until it objects."""

import re
from collections.abc import Callable
from itertools import pairwise

from harness.wire.base import Json

Repair = Callable[[list[Json]], list[Json]]


def _fill_reasoning(messages: list[Json]) -> list[Json]:
    """DeepSeek wants the field on every reply, and Moonshot takes an empty one for missing."""
    return [
        message | {"reasoning_content": message.get("reasoning_content") or message.get("reasoning") or " "}
        if message["role"] == "assistant"
        else message
        for message in messages
    ]


def _drop_reasoning(messages: list[Json]) -> list[Json]:
    """Groq, Cerebras and Mistral refuse fields that they do not know, which a router may have added."""
    return [{key: value for key, value in each.items() if "reasoning" not in key} for each in messages]


def _answer_tool_results(messages: list[Json]) -> list[Json]:
    """Mistral takes no prompt straight after a tool's result, which is where a round may have been cut."""
    repaired = messages[:1]
    for before, message in pairwise(messages):
        if (before["role"], message["role"]) == ("tool", "user"):
            repaired.append({"role": "assistant", "content": "(interrupted)"})
        repaired.append(message)
    return repaired


# In the order in which they are tried, and applied.
_REPAIRS: dict[Repair, str] = {
    _answer_tool_results: r"after role .?tool|roles must alternate",
    _fill_reasoning: r"reasoning_content",
    _drop_reasoning: r"reasoning",
}


class Repairs:
    def __init__(self) -> None:
        self._chosen: set[Repair] = set()

    def apply(self, messages: list[Json]) -> list[Json]:
        for repair in filter(self._chosen.__contains__, _REPAIRS):
            messages = repair(messages)
        return messages

    def learn(self, objection: str, refused: list[Json]) -> bool:
        """Whether there is now something else to try."""
        for repair, about in _REPAIRS.items():
            if repair not in self._chosen and re.search(about, objection) and repair(refused) != refused:
                self._chosen.add(repair)
                return True
        return False
