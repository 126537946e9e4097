"""The conversation, as plain JSON that is the same for every wire format.

    {"role": "user", "text": ..., "is_prompt": true}
    {"role": "assistant", "text": ..., "calls": [...], "native": [...], "context_tokens": ...}
    {"role": "tool", "id": ..., "text": ...}

`native` is the reply in the provider's own shape, since signed reasoning must go back untouched.
"""

import json
from dataclasses import asdict, dataclass
from typing import Any

from harness.wire.conversation import ToolCall

HistoryItem = dict[str, Any]
CHARACTERS_PER_TOKEN = 3  # on the safe side for code


@dataclass(frozen=True)
class Turn:
    text: str
    calls: list[ToolCall]
    native: list[dict[str, Any]]
    context_tokens: int  # 0 if the provider does not say
    cut_off: bool

    def entry(self) -> HistoryItem:
        return {
            "role": "assistant",
            "text": self.text,
            "calls": [asdict(call) for call in self.calls],
            "native": self.native,
            "context_tokens": self.context_tokens,
        }


def user(text: str, *, is_prompt: bool = False) -> HistoryItem:
    return {"role": "user", "text": text, "is_prompt": is_prompt}


def has_replies(history: list[HistoryItem]) -> bool:
    return any(entry["role"] == "assistant" for entry in history)


def context_tokens(history: list[HistoryItem]) -> int:
    """The provider's latest count, and an estimate of what came after it."""
    characters = 0
    for entry in reversed(history):
        if entry.get("context_tokens"):
            return int(entry["context_tokens"]) + characters // CHARACTERS_PER_TOKEN
        characters += len(_plain(entry))
    return characters // CHARACTERS_PER_TOKEN


def transcript(history: list[HistoryItem]) -> str:
    return "\n\n".join(f"[{entry['role']}]\n{_plain(entry)}" for entry in history)


def kept_prompts(history: list[HistoryItem]) -> list[HistoryItem]:
    """The task and the latest feedback, which no summary is trusted with."""
    prompts = [entry for entry in history if entry.get("is_prompt")]
    return prompts[:1] + prompts[1:][-1:]


def sendable(history: list[HistoryItem]) -> list[HistoryItem]:
    """Some chat templates refuse two user messages in a row, and the clients refuse half a surrogate pair."""
    merged: list[HistoryItem] = []
    for entry in json.loads(json.dumps(history, ensure_ascii=False).encode(errors="replace")):
        if merged and entry["role"] == merged[-1]["role"] == "user":
            merged[-1]["text"] += "\n\n" + entry["text"]
        else:
            merged.append(entry)
    return merged


def _plain(entry: HistoryItem) -> str:
    return "\n".join([entry["text"], *(call["arguments"] for call in entry.get("calls", []))])
