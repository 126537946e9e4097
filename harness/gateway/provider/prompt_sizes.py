"""How many tokens the provider counted for each beginning of a conversation that a run has sent.

That tells how much of a request is repeated, and whether the provider has read all of it.
"""

import hashlib
import itertools
import operator
from dataclasses import dataclass
from typing import NamedTuple, Self

from harness.gateway.request import Request
from harness.wire.conversation import Message
from harness.wire.sse import json_bytes

_FEWEST_TOKENS_IN_A_WINDOW = 500
_MOST_CHARACTERS_PER_TOKEN = 5  # in ordinary text; above it, words are counted
_WORDS_IN_DOUBT = 100


class Size(NamedTuple):
    tokens: int
    is_exact: bool  # A request ended here. Between those places, tokens are shared out by length.


@dataclass(frozen=True)
class Prompt:
    """A request, cut after its tools and after each message."""

    request: Request
    keys: list[str]  # each stands for all that comes before its cut
    characters: list[int]  # before each cut
    unchanged: int  # how many messages it begins with that the previous request began with too

    @classmethod
    def of(cls, request: Request, previous: "Prompt | None") -> Self:
        """Comparing with the previous request is several times quicker than hashing a history again."""
        tools = json_bytes({"": request.tools}) if request.tools else b""
        keys, characters, unchanged = [_hashed(tools)], [len(tools)], 0
        if previous and previous.keys[0] == keys[0]:
            differences = map(operator.ne, request.history, previous.request.history)
            shortest = min(len(request.history), len(previous.request.history))
            unchanged = next(itertools.compress(itertools.count(), differences), shortest)
            keys, characters = previous.keys[: unchanged + 1], previous.characters[: unchanged + 1]
        for message in request.history[unchanged:]:
            content = [keys[-1], message.role, message.text, *(call.arguments for call in message.tool_calls)]
            keys.append(_hashed("\0".join(content).encode(errors="replace")))
            characters.append(characters[-1] + characters_of(message))
        return cls(request, keys, characters, unchanged)


def _hashed(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def characters_of(message: Message) -> int:
    return len(message.text) + sum(len(call.arguments) for call in message.tool_calls)


class PromptSizes:
    def __init__(self, stored: dict[str, Size]) -> None:
        self._sizes = stored
        self._totals = {size.tokens for size in stored.values() if size.is_exact}

    def repeated(self, prompt: Prompt, tokens: int, *, is_guess: bool) -> int:
        """Of the request's `tokens`, those that an earlier request began with too."""
        if not (is_guess or self._totals - {tokens}):
            return 0  # A server that gives every request the same count is not counting.
        known = self._known(prompt)
        before = self._sizes[prompt.keys[known - 1]].tokens if known else 0
        return before if before < tokens or (before == tokens and known == len(prompt.keys)) else 0

    def add(self, prompt: Prompt, tokens: int) -> dict[str, Size]:
        """Returns what is new."""
        known = self._known(prompt)
        start = prompt.characters[known - 1] if known else 0
        before = min(self._sizes[prompt.keys[known - 1]].tokens, tokens) if known else 0
        per_character = (tokens - before) / max(prompt.characters[-1] - start, 1)
        # Only those at either end, or an agent that keeps changing its first message would fill the disk.
        cuts = range(known, len(prompt.keys))
        new = {
            prompt.keys[cut]: Size(before + int((prompt.characters[cut] - start) * per_character), False)
            for cut in (*cuts[:2], *cuts[-4:])
        }
        new[prompt.keys[-1]] = Size(tokens, is_exact=True)
        self._sizes |= new
        self._totals.add(tokens)
        return new

    def seems_cut(self, prompt: Prompt, tokens: int) -> bool:
        """The count is too low for the request's words, or has not grown with them since an earlier one."""
        if tokens < _FEWEST_TOKENS_IN_A_WINDOW:
            return False
        history = prompt.request.history
        # The earlier request that fits worst. At a user's message, servers may drop earlier reasoning.
        cut, before, worst = 0, 0, prompt.characters[-1] - _MOST_CHARACTERS_PER_TOKEN * tokens
        for index in range(len(history) - 1, 0, -1):
            if history[index].role == "user":
                break
            if (size := self._sizes.get(prompt.keys[index])) and size.is_exact:
                added = prompt.characters[-1] - prompt.characters[index]
                if (misfit := added - _MOST_CHARACTERS_PER_TOKEN * (tokens - size.tokens)) > worst:
                    cut, before, worst = index, size.tokens, misfit
        if worst <= 0:
            return False
        texts = [message.text for message in history[cut:] if message.role != "assistant"]
        texts += [] if cut else [str(prompt.request.tools)]
        return sum(len(text.split()) for text in texts) > tokens - before + _WORDS_IN_DOUBT

    def _known(self, prompt: Prompt) -> int:
        """The number of its cuts up to the last one that was seen before."""
        known = len(prompt.keys)
        while known and prompt.keys[known - 1] not in self._sizes:
            known -= 1
        return known
