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
from collections.abc import Iterator
from pathlib import Path

from harness.gateway.provider.prompt_sizes import Size
from harness.gateway.request import Request
from harness.records.conversation import read_calls
from harness.records.events import Called
from harness.schema import digest
from harness.wire.base import Json, Reply
from harness.wire.conversation import Message
from harness.wire.translation.replies import KeptReply


class CallLog:
    def __init__(self, path: Path) -> None:
        self.ids: set[str] = set()  # of everything that the provider may have stored for this run
        self._path = path
        self._stored_in: dict[str, int] = {}  # the round in which each key was written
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
        self, called: Called, request: Request, reply: Reply, kept: KeptReply | None, sizes: dict[str, Size]
    ) -> None:
        tools = {digest(tool): tool for tool in request.tools}
        self._append(
            {
                "called": called.model_dump(),
                "new": {
                    key: sent.stored() for key, sent in _keyed(request.history) if key not in self._stored_in
                },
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


def _keyed(history: list[Message]) -> Iterator[tuple[str, Message]]:
    """The same words are a new message if they follow another reply. Replies are stored as they arrive."""
    repeats: Counter[str] = Counter()
    reply = Message("assistant")
    for message in history:
        if message.role == "assistant":
            reply = message
            continue
        place = [reply.text, *(call.id for call in reply.tool_calls)] if message.role == "user" else []
        # Every call hashes the whole history, and going through JSON would take several times as long.
        content = "\0".join([message.role, message.answers, message.text, *place])
        key = hashlib.sha256(content.encode(errors="replace")).hexdigest()[:16]
        repeats[key] += 1
        yield f"{key}.{repeats[key]}", message
