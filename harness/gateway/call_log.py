"""calls.jsonl: what crossed the gateway.

Agents resend their whole history with every call, so a line holds only the messages that are new.

    {"round": 2}        a round began, or began again after a crash
    {"called": {...}, "new": {KEY: MESSAGE}, "reply": MESSAGE, "tools": {KEY: TOOL},
     "removed": [fields and tools kept from the provider], "ids": [the provider's names for the reply],
     "sizes": {KEY: [tokens, whether exact] for each new beginning of a conversation},
     "kept": after a translation, the reply in the provider's own terms}
"""

import hashlib
import json
from collections import Counter
from pathlib import Path

from harness.gateway.provider.prompt_sizes import Prompt, Size
from harness.records.conversation import read_calls
from harness.records.events import Called
from harness.schema import digest
from harness.wire.base import Json, Reply
from harness.wire.conversation import Message
from harness.wire.translation.replies import KeptReply

_KEY_LENGTH = 16


class CallLog:
    def __init__(self, path: Path) -> None:
        self.ids: set[str] = set()  # of everything that the provider may have stored for this run
        self._path = path
        self._stored_in: dict[str, int] = {}  # the round in which each key was written
        self._keys: list[str] = []  # of the latest request's messages
        self.kept: list[KeptReply] = []  # before this process took the run up
        self.sizes: dict[str, Size] = {}  # the same
        for line in read_calls(path):
            self.sizes |= {key: Size(*size) for key, size in line.get("sizes", {}).items()}
            self._remember(line)
            self.kept += [KeptReply(**line["kept"])] if "kept" in line else []

    def begin_round(self, number: int) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._append({"round": number}, after_crash=self._ends_mid_line())

    def add(
        self, called: Called, prompt: Prompt, reply: Reply, kept: KeptReply | None, sizes: dict[str, Size]
    ) -> None:
        request = prompt.request
        self._keys = _keys_of(request.history, self._keys[: prompt.unchanged])
        keyed = zip(self._keys, request.history, strict=True)
        tools = {digest(tool): tool for tool in request.tools}
        self._append(
            {
                "called": called.model_dump(),
                "new": {key: sent.stored() for key, sent in keyed if key and key not in self._stored_in},
                "reply": reply.message.stored(),
                "tools": {key: tool for key, tool in tools.items() if key not in self._stored_in},
                "removed": request.removed,
                "ids": sorted(reply.ids),
                "sizes": sizes,
            }
            | ({"kept": vars(kept)} if kept else {})
        )

    def _append(self, line: Json, *, after_crash: bool = False) -> None:
        with self._path.open("a") as file:
            file.write("\n" * after_crash + json.dumps(line) + "\n")
        self._remember(line)

    def _remember(self, line: Json) -> None:
        if "called" in line:
            self._stored_in |= dict.fromkeys([*line["new"], *line["tools"]], line["called"]["round"])
            self.ids.update(line["ids"])
        else:
            self._stored_in = {key: was for key, was in self._stored_in.items() if was < line["round"]}

    def _ends_mid_line(self) -> bool:
        with self._path.open("ab+") as file:
            file.seek(max(0, file.tell() - 1))
            return file.read() not in (b"", b"\n")


def _keys_of(history: list[Message], known: list[str]) -> list[str]:
    """The same words are a new message if they follow another reply. Replies are stored as they arrive."""
    keys, repeats = list(known), Counter(key[:_KEY_LENGTH] for key in known)
    replies = (message for message in reversed(history[: len(known)]) if message.role == "assistant")
    reply = next(replies, Message("assistant"))
    for message in history[len(known) :]:
        if message.role == "assistant":
            reply = message
            keys.append("")
            continue
        place = [reply.text, *(call.id for call in reply.tool_calls)] if message.role == "user" else []
        content = "\0".join([message.role, message.answers, message.text, *place])
        key = hashlib.sha256(content.encode(errors="replace")).hexdigest()[:_KEY_LENGTH]
        repeats[key] += 1
        keys.append(f"{key}.{repeats[key]}")
    return keys
