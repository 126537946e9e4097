"""One model's conversation, made fit for another to carry on."""

import json
import re

from harness.agents.builtin.history import HistoryItem
from harness.agents.builtin.tools import read_arguments
from harness.models import Protocol
from harness.wire.base import Json


def handed_over(history: list[HistoryItem], protocol: Protocol) -> list[HistoryItem]:
    """Replies keep their words and calls. They lose their reasoning, which only its own model accepts."""
    return [
        entry | {"native": _native(entry, protocol)}
        if entry["role"] == "assistant"
        else entry | ({"id": _plain(entry["id"])} if entry["role"] == "tool" else {})
        for entry in history
    ]


def _plain(call_id: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id)


def _native(reply: HistoryItem, protocol: Protocol) -> list[Json]:
    texts = [reply["text"]] if reply["text"].strip() else []
    calls = [
        (_plain(call["id"]), call["name"], read_arguments(call["arguments"]) or {}) for call in reply["calls"]
    ]
    if protocol == "messages":
        return [
            *({"type": "text", "text": text} for text in texts),
            *({"type": "tool_use", "id": key, "name": name, "input": given} for key, name, given in calls),
        ]
    functions = {key: {"name": name, "arguments": json.dumps(given)} for key, name, given in calls}
    if protocol == "responses":
        return [
            *({"role": "assistant", "content": text} for text in texts),
            *({"type": "function_call", "call_id": key, **function} for key, function in functions.items()),
        ]
    tool_calls = [
        {"id": key, "type": "function", "function": function} for key, function in functions.items()
    ]
    return [{"role": "assistant", "content": reply["text"]} | ({"tool_calls": tool_calls} if calls else {})]
