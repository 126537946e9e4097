"""A conversation in no format's terms. Each format is read into these types, and written from them."""

from dataclasses import dataclass, field
from typing import Any, Literal

from harness.models import Reasoning

# Besides functions, a tool may take free text, or be the agent's search for more tools.
ToolKind = Literal["function", "free_text", "search"]
Ending = Literal["stop", "length", "refusal"]


@dataclass(frozen=True)
class Media:
    """An image or a document: its `data` in base64, or else its `url`."""

    type: str
    data: str = ""
    url: str = ""

    @classmethod
    def at(cls, url: str, assumed_type: str) -> "Media":
        head, comma, data = url.partition(";base64,")
        return cls(head[5:], data) if comma and head.startswith("data:") else cls(assumed_type, url=url)

    @property
    def is_image(self) -> bool:
        return self.type.startswith("image/")

    @property
    def as_url(self) -> str:
        return self.url or f"data:{self.type};base64,{self.data}"

    def __str__(self) -> str:
        return "[image]" if self.is_image else "[file]"


@dataclass
class ToolCall:
    id: str = ""
    name: str = ""
    arguments: str = ""  # JSON, unless the tool takes free text or the model made a mistake
    namespace: str = ""
    kind: ToolKind = "function"


@dataclass
class Message:
    role: str  # system, user, assistant or tool
    text: str = ""  # with a mark such as [image] in place of each of the media
    reasoning: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    answers: str = ""  # the id of the call that a tool message answers, or else the tool's name
    failed: bool = False  # the tool did
    parts: list[str | Media] = field(default_factory=list)  # the text and media in order, if there are media
    # A reply in its provider's own terms, which hold what only that provider can read, such as signatures.
    native: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(cls, role: str, parts: list[str | Media], separator: str = "\n") -> "Message":
        if len(parts) == 1 and isinstance(parts[0], str):
            return cls(role, parts[0])
        has_media = any(isinstance(part, Media) for part in parts)
        return cls(role, separator.join(map(str, parts)), parts=parts if has_media else [])

    @property
    def content(self) -> list[str | Media]:
        """Without blank text, which some providers refuse."""
        return [part for part in self.parts or [self.text] if isinstance(part, Media) or part.strip()]

    def stored(self) -> dict[str, Any]:
        """As calls.jsonl holds it: the words, without the media."""
        calls = [{"id": call.id, "name": call.name, "arguments": call.arguments} for call in self.tool_calls]
        words = {"role": self.role, "text": self.text, "reasoning": self.reasoning}
        return words | {"tool_calls": calls, "answers": self.answers}


@dataclass(frozen=True)
class Tool:
    name: str
    description: str = ""
    schema: dict[str, Any] = field(default_factory=dict)
    namespace: str = ""
    kind: ToolKind = "function"


@dataclass(frozen=True)
class Options:
    """What an agent asks for beside its conversation. None leaves it to the provider."""

    temperature: float | None = None
    top_p: float | None = None
    reasoning: Reasoning | None = None
    max_output_tokens: int | None = None
    stop: list[str] | None = None
    tool_choice: str | Tool | None = None  # none, required, or the one to call
    parallel_tool_calls: Literal[False] | None = None
    output_schema: dict[str, Any] | None = None  # empty for any JSON
    cache_key: str | None = None


@dataclass(frozen=True)
class Conversation:
    messages: list[Message]
    tools: list[Tool]
    options: Options
    system: str = ""


@dataclass(frozen=True)
class Tokens:
    input: int  # fresh input only
    output: int  # reasoning included
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # the part of cache_write that is kept longer, at a higher price
    reasoning: int | None = None

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write


@dataclass(frozen=True)
class Answer:
    """One model response, ready to be written in any format."""

    id: str
    model: str
    message: Message
    tokens: Tokens | None
    ending: Ending = "stop"
    signature: str = ""  # of its reasoning
