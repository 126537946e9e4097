"""What a format must know in order to be translated to and from."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, cast, get_args

from harness.models import Model, Reasoning
from harness.wire.base import THINKING_BUDGETS, Access, Forbidden, Json, mapping, string
from harness.wire.conversation import Answer, Conversation, Message, Options, Tokens, Tool, ToolCall
from harness.wire.sse import event_bytes, json_bytes, json_object

Splitter = Callable[[str], list[str]]  # cuts a text into the pieces of a stream


class Untranslatable(Forbidden):
    """The agent's own provider would take this request, but other formats have no words for it."""


@dataclass(frozen=True)
class Written:
    """A reply as one body, and as the events of a stream."""

    whole: Json
    events: list[Json]
    closing: bytes = b""

    def chunks(self, *, stream: bool, unasked: Callable[[Json], bool] | None = None) -> list[bytes]:
        if not stream:
            return [json_bytes(self.whole)]
        events = [event_bytes(event) for event in self.events if not (unasked and unasked(event))]
        return [*events, self.closing] if self.closing else events


class Dialect(ABC):
    default_output_tokens: ClassVar[int | None] = None  # where the format demands a cap

    @abstractmethod
    def read_tools(self, body: Json, access: Access) -> list[Tool]:
        """Those that the model may call now. Hosted ones are noted as removed. Raises Untranslatable."""

    @abstractmethod
    def read_options(self, body: Json) -> Options: ...

    @abstractmethod
    def write_request(self, conversation: Conversation, model: Model) -> Json:
        """Of a tidy conversation. `Format.configure` writes the options that users can set too."""

    @abstractmethod
    def write_reply(self, answer: Answer, split: Splitter) -> Written: ...

    @abstractmethod
    def write_overflow(self, message: str) -> Written:
        """The error that this format's agents take as the sign to compact. With no events, it is a 400."""

    def write_count(self, tokens: int) -> Json:
        return {"input_tokens": tokens}


def reply_items(
    message: Message, text: Json, calls: list[Json], is_call: Callable[[Json], bool]
) -> list[Json]:
    """An earlier reply as its provider sent it, if that is known, with the agent's copy of its calls."""
    if not message.native:
        return [text, *calls] if message.text.strip() else calls
    written = iter(calls)
    return [item | next(written) if is_call(item) else item for item in message.native]


def whole(text: str) -> list[str]:
    return [text] if text else []


def known(**fields: object) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def arguments_of(call: ToolCall) -> Json:
    """Text that is no JSON object is kept under a name that no tool takes, so the model hears of it."""
    parsed = json_object(call.arguments.strip() or "{}")
    return {"invalid_json": call.arguments} if parsed is None else parsed


def flagged(result: Message) -> str:
    """A tool's result, for a format that cannot mark it as failed."""
    return f"Error: {result.text}" if result.failed else result.text


def real(value: object) -> float | None:
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def strings(value: object) -> list[str] | None:
    return list(filter(None, map(string, value if isinstance(value, list) else [value]))) or None


def effort(value: object) -> Reasoning | None:
    return cast(Reasoning, level) if (level := string(value).lower()) in get_args(Reasoning) else None


def effort_for(budget: int) -> Reasoning | None:
    """The least level that allows this many thinking tokens, among those that all providers know."""
    levels = (level for level in ("low", "medium") if budget <= THINKING_BUDGETS[level])
    return effort(next(levels, "high") if budget else "none")


def read_openai_tool(tool: Json, kind: str, namespace: str = "") -> Tool:
    name, description = string(tool.get("name")), string(tool.get("description"))
    if kind != "custom":
        return Tool(name, description, mapping(tool.get("parameters")), namespace)
    grammar = mapping(mapping(tool.get("format")).get("grammar") or tool.get("format"))
    if definition := string(grammar.get("definition")):
        description += f"\n\nThe text must follow this {grammar.get('syntax')} grammar:\n{definition}"
    return Tool(name, description, {}, namespace, "free_text")


def read_openai_choice(choice: object) -> str | Tool | None:
    named = mapping(mapping(choice).get("function") or mapping(choice).get("custom") or choice)
    if name := string(named.get("name")):
        return Tool(name, namespace=string(named.get("namespace")))
    return string(choice) if choice in ("none", "required") else None


def read_openai_schema(output_format: Json) -> Json | None:
    if output_format.get("type") not in ("json_schema", "json_object"):
        return None
    return mapping(mapping(output_format.get("json_schema") or output_format).get("schema"))


def write_openai_usage(tokens: Tokens | None, input_name: str, output_name: str) -> Json | None:
    if tokens is None:
        return None
    cached = {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write}
    return {
        input_name: tokens.prompt,
        output_name: tokens.output,
        "total_tokens": tokens.prompt + tokens.output,
        f"{input_name}_details": cached,
        f"{output_name}_details": {"reasoning_tokens": tokens.reasoning or 0},
    }


def openai_overflow(message: str, param: str) -> Json:
    words = "This model's maximum context length is used up: your input exceeds the context window"
    error = {"message": f"{words} ({message})", "type": "invalid_request_error", "param": param}
    return {"error": error | {"code": "context_length_exceeded"}}
