"""A run's conversation, read from its calls.jsonl.

for turn in read_conversation(folder):
    for use in turn.tool_calls:
        print(turn.round, turn.number, use.name, use.summary, use.result and use.result.text)

`ConversationReader` follows a run that is still going, and `passages` lays a turn out for people.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from harness.records.events import Called
from harness.records.layout import RunFolder
from harness.wire.base import Json
from harness.wire.sse import json_object

_IMAGE_MARK = re.compile(r"^\[(?:input_)?image(?:_url)?\]$", re.MULTILINE)
_DEEPEST_ARGUMENT = 100
_SHORTEST_BRIEF = 8  # characters; shorter text turns up in a tool call by chance


@dataclass(frozen=True)
class Said:
    """What the agent told the model: a system prompt, a user's message or a tool's result."""

    role: Literal["system", "user", "tool"]
    text: str

    @property
    def images(self) -> int:
        """Images are not stored. Each is a line such as `[image]` in the text."""
        return len(_IMAGE_MARK.findall(self.text))


@dataclass
class ToolUse:
    id: str
    name: str
    raw_arguments: str
    result: Said | None = None  # until the agent has sent it to the model

    @cached_property
    def arguments(self) -> Json:
        """Text that is no JSON object, as free-form tools take it, is under `input`."""
        parsed = json_object(self.raw_arguments or "{}")
        return {"input": self.raw_arguments} if parsed is None or _is_too_deep(parsed) else parsed

    @property
    def summary(self) -> str:
        """A lone argument such as a command as it is, and several as lines of `name: value`."""
        shown = {
            name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for name, value in self.arguments.items()
        }
        return "\n".join(value if len(shown) == 1 else f"{name}: {value}" for name, value in shown.items())


@dataclass
class Turn:
    """One model response, with what was new in the request for it."""

    number: int  # from 1, over the whole run
    called: Called  # its round, time, tokens and cost
    heard: list[Said]  # results of earlier turns' tool calls too
    reasoning: str
    text: str
    tool_calls: list[ToolUse]
    unpaired: list[Said] = field(default_factory=list)  # those of `heard` that are no tool call's result
    sub_agent: int = 0  # 0 is the agent itself; its sub-agents are numbered as they start
    interrupted: bool = False  # paid for, but its round was then played again
    offered: list[Json] = field(default_factory=list)  # the tools that no earlier request had offered
    removed: list[str] = field(default_factory=list)  # what the gateway kept from the provider

    @property
    def round(self) -> int:
        return self.called.round


@dataclass(frozen=True)
class Passage:
    kind: Literal["system", "user", "result", "reasoning", "agent", "call"]
    title: str
    text: str


class Tail:
    """The whole lines that a file has gained since the last look."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0

    def __iter__(self) -> Iterator[bytes]:
        if self._path.exists():
            with self._path.open("rb") as file:
                file.seek(self._offset)
                for line in file:
                    if not line.endswith(b"\n"):
                        return
                    self._offset += len(line)
                    yield line


def read_calls(path: Path) -> Iterator[Json]:
    """Skips a line that a crash has torn."""
    return filter(None, map(json_object, Tail(path)))


class ConversationReader:
    def __init__(self, folder: RunFolder) -> None:
        self.turns: list[Turn] = []
        self.tools: dict[str, Json] = {}  # the definitions that the agent offered, by digest
        self._lines = Tail(folder.calls)
        self._round: list[Turn] = []  # since a round last began
        self._unanswered: list[tuple[ToolUse, Turn]] = []  # the latest turn's first
        self._sub_agents = 0

    def read(self) -> list[Turn]:
        """The turns since the last look. Earlier ones may gain their results, or become `interrupted`."""
        known = len(self.turns)
        for line in filter(None, map(json_object, self._lines)):  # a crash can tear a line
            if "called" in line:
                self._add(line)
            elif "round" in line:
                self._round = []
                for turn in self.turns:
                    turn.interrupted |= turn.round == line["round"]
        return self.turns[known:]

    def _add(self, line: Json) -> None:
        reply, number = line["reply"], len(self.turns) + 1
        uses = [
            ToolUse(call["id"] or f"call_{number}_{index}", call["name"], call["arguments"])
            for index, call in enumerate(reply["tool_calls"])
        ]
        turn = Turn(number, Called(**line["called"]), [], reply["reasoning"], reply["text"], uses)
        turn.offered, turn.removed = list(line["tools"].values()), line.get("removed", [])
        answered = None
        for message in line["new"].values():
            said = Said(message["role"] if message["role"] in ("system", "tool") else "user", message["text"])
            turn.heard.append(said)
            if said.role == "tool" and (asker := self._pair(said, message["answers"])):
                answered = asker
            else:
                turn.unpaired.append(said)
        turn.sub_agent = answered.sub_agent if answered else self._speaker(turn)
        self._unanswered[:0] = [(use, turn) for use in uses]
        self.tools |= line["tools"]
        self.turns.append(turn)
        self._round.append(turn)

    def _pair(self, result: Said, answers: str) -> Turn | None:
        # Where Gemini gives a call no id, clients use its name, or an id that begins with it.
        for by_name in (False, True):
            for index, (use, turn) in enumerate(self._unanswered):
                if answers.startswith(use.name) if by_name else answers == use.id:
                    use.result = result
                    del self._unanswered[index]
                    return turn
        return None

    def _speaker(self, turn: Turn) -> int:
        """Whose turn it is, when it brings no tool's result.

        No format names sub-agents. One shows as a prompt that a tool call of this round spelled out, or as a
        new system prompt while a tool call is still running.
        """
        if self._round and not turn.heard:
            return self._round[-1].sub_agent  # the same request again
        uses = [use for earlier in self._round for use in earlier.tool_calls]
        prompts = [said.text.strip() for said in turn.heard if said.role == "user"]
        is_briefed = any(_is_brief(prompt, use) for prompt in prompts[-1:] for use in uses)
        has_own_system = any(said.role == "system" for said in turn.heard)
        if is_briefed or (has_own_system and any(use.result is None for use in uses)):
            self._sub_agents += 1
            return self._sub_agents
        return 0


def _is_too_deep(arguments: Json) -> bool:
    """Python can read JSON that it then fails to write out."""
    level: list[object] = [arguments]
    for _ in range(_DEEPEST_ARGUMENT):
        groups = (
            one.values() if isinstance(one, dict) else one for one in level if isinstance(one, dict | list)
        )
        if not (level := [item for group in groups for item in group]):
            return False
    return True


def _is_brief(prompt: str, use: ToolUse) -> bool:
    """Agents put notes of their own before a brief, and some write it inside a program."""
    return any(
        min(len(prompt), len(text)) >= _SHORTEST_BRIEF and (prompt in text or prompt.endswith(f"\n{text}"))
        for text in (value.strip() for value in use.arguments.values() if isinstance(value, str))
    )


def read_conversation(folder: RunFolder) -> list[Turn]:
    return ConversationReader(folder).read()


def readable_turns(folder: RunFolder) -> list[Turn]:
    """Passes over damaged lines, for work on a whole sweep, which one run must not stop."""
    reader = ConversationReader(folder)
    while True:
        with suppress(ValueError, LookupError, TypeError):  # The next look begins after that line.
            reader.read()
            return reader.turns


def read_agent_log(folder: RunFolder, number: int) -> str | None:
    """What the agent printed in this round. None if it left no log: the built-in agent leaves none."""
    log = folder.agent_log(number)
    return log.read_text(encoding="utf-8", errors="replace") if log.exists() else None


def passages(turn: Turn) -> Iterator[Passage]:
    """In the order in which they happened, so a tool's result comes with the turn that heard it."""
    who = f"sub-agent {turn.sub_agent}: " if turn.sub_agent else ""
    for said in turn.heard:
        kind: Literal["system", "user", "result"] = "result" if said.role == "tool" else said.role
        yield Passage(kind, who + kind, said.text or "(empty)")
    if turn.reasoning.strip():
        yield Passage("reasoning", f"{who}reasoning", turn.reasoning)
    if turn.text.strip():
        yield Passage("agent", f"{who}model", turn.text)
    for use in turn.tool_calls:
        yield Passage("call", f"{who}calls {use.name}", use.summary or "(no arguments)")
