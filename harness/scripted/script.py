"""The script of a scripted model. docs/scripted-models.md says what each key means."""

import re
from itertools import groupby
from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from harness.errors import BadInput
from harness.schema import Strict
from harness.tasks.typed_yaml import YamlFile
from harness.wire.conversation import Message

# Some agents add notes of their own to tool results. Those are not prompts.
_AGENT_NOTE = re.compile(r"<system-reminder>.*?</system-reminder>", re.DOTALL)


class Usage(Strict):
    input: NonNegativeInt = 100  # fresh input only
    output: NonNegativeInt = 20  # reasoning included
    cache_read: NonNegativeInt = 0
    cache_write: NonNegativeInt = 0
    reasoning: NonNegativeInt = 0


class Call(Strict):
    name: str
    arguments: dict[str, Any] | str = Field(default_factory=dict)


class Turn(Strict):
    text: str = ""
    reasoning: str = ""
    shell: str | list[str] | None = None
    calls: list[Call] = Field(default_factory=list)
    repeat: bool = False
    usage: Usage | None = None
    delay_s: NonNegativeFloat | None = None
    chunk_delay_s: NonNegativeFloat = 0
    errors: list[int] = Field(default_factory=list)
    status: int | None = None
    retry_after_s: NonNegativeFloat | None = None
    drop: bool = False


class Scene(Strict):
    task: str = ""
    prompt: str = ""
    round: PositiveInt | None = None
    turns: list[Turn]


class Faults(Strict):
    share: float = Field(ge=0, le=1)
    status: int = 429
    retry_after_s: NonNegativeFloat | None = None
    seed: int = 0


class Outage(Strict):
    after: NonNegativeInt = 0
    status: int = 503
    retry_after_s: NonNegativeFloat | None = None


class Script(Strict):
    scenes: list[Scene] = Field(default_factory=list)
    turns: list[Turn] = Field(default_factory=list)
    usage: Usage | None = Usage()
    delay_s: NonNegativeFloat = 0
    context_window: PositiveInt | None = None
    faults: Faults | None = None
    outage: Outage | None = None

    def next_turn(self, history: list[Message]) -> Turn:
        prompts, replies = _position(history)
        matching = (
            scene.turns
            for scene in self.scenes
            if scene.task in prompts[0]
            and scene.prompt in prompts[-1]
            and scene.round in (None, len(prompts))
        )
        turns = enumerate(next(matching, self.turns))
        turn = next((turn for index, turn in turns if index == replies or turn.repeat), Turn(text="Done."))
        unset = {"usage", "delay_s"} - turn.model_fields_set
        return turn.model_copy(update={name: getattr(self, name) for name in unset})


def _position(history: list[Message]) -> tuple[list[str], int]:
    """The prompts so far, and the number of replies since the last."""
    prompts, replies = [], 0
    for is_reply, messages in groupby(history, lambda message: message.role == "assistant"):
        text = "\n".join(message.text for message in messages if message.role == "user")
        if is_reply:
            replies += 1
        elif _AGENT_NOTE.sub("", text).strip():
            prompts.append(text)
            replies = 0
    return prompts or [""], replies


def load_script(folder: Path, name: str) -> Script:
    scripts = {path.stem: path for path in folder.glob("*.yaml")}
    if name not in scripts:
        there = ", ".join(sorted(scripts)) or "none"
        raise BadInput(f"there is no script {name}.yaml in {folder} (scripts there: {there})")
    file = YamlFile(scripts[name])
    return file.parse(Script, file.read(Script) or {})
