"""What the wire formats have in common. Readers accept JSON of any shape: agents can send anything."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

from harness.models import Model, Protocol
from harness.wire.conversation import Ending, Media, Message, Tokens

Json = dict[str, Any]

CONTROL_PROMPT = "This is a connection check. Answer with the word OK."
CONTROL_TOOL: Json = {"name": "echo", "description": "Not needed for this check."}
CONTROL_SCHEMA: Json = {"type": "object", "properties": {"text": {"type": "string"}}}
CONTROL_OUTPUT_TOKENS = 256
# For models that take a number of thinking tokens rather than a level.
THINKING_BUDGETS = {"minimal": 1024, "low": 4096, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 24576}
# The words of all four formats, and of the servers that imitate them, in lower case.
_ENDINGS: dict[Ending, str] = {
    "stop": "stop end_turn completed tool_calls tool_use function_call stop_sequence eos eos_token end",
    "length": """length max_tokens max_output_tokens model_length model_context_window_exceeded pause_turn
        compaction""",
    "refusal": """content_filter refusal sensitive safety image_safety recitation blocklist prohibited_content
        spii language malformed_function_call unexpected_tool_call too_many_tool_calls""",
}
_ENDING_BY_WORD = {word: ending for ending, listed in _ENDINGS.items() for word in listed.split()}
_URL_FIELDS = ("url", "image_url", "file_url", "video_url", "audio_url")
_CHECKED_FIELDS = frozenset((*_URL_FIELDS, "file_id", "file_data", "prompt_cache_breakpoint"))


class Forbidden(Exception):
    """The request asks for something that no run may have. The agent is told why."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class Access:
    """What one run may reach through its provider."""

    web: bool
    own_ids: set[str]  # of the replies that the provider gave this run
    removed: set[str] = field(default_factory=set)

    def keep_fields(self, body: Json, allowed: frozenset[str], on_web: frozenset[str] = frozenset()) -> None:
        for key in body.keys() - allowed - (on_web if self.web else frozenset()):
            if body.pop(key) is not None:
                self.removed.add(f"field {key}")

    def keep_tools(self, holder: Json, allowed: Callable[[Json], bool]) -> None:
        """Hosted tools are removed rather than refused, since some agents offer one in every request."""
        if not holder.get("tools"):
            return
        if not isinstance(holder["tools"], list):
            raise Forbidden("tools must be a list")
        tools = mappings(holder["tools"])
        holder["tools"] = [tool for tool in tools if allowed(tool)]
        if gone := [tool for tool in tools if not allowed(tool)]:
            self.removed.update(f"tool {tool.get('type')}" for tool in gone)
            holder.pop("tool_choice", None)

    def check_url(self, url: object) -> None:
        if url and not self.web and not (isinstance(url, str) and url.startswith("data:")):
            raise Forbidden("this task has no network, so remote URLs are not fetched: send the data itself")

    def check_stored(self, stored_id: object) -> None:
        if stored_id and not (isinstance(stored_id, str) and stored_id in self.own_ids):
            raise Forbidden("the request names something stored at the provider that this run did not make")


class Reply(ABC):
    """One model response, put together from a whole body or from the events of a stream."""

    def __init__(self) -> None:
        self.message = Message("assistant")
        self.usage: Json = {}
        self.model: str | None = None
        self.finish_reason: str | None = None
        self.error: Json | None = None
        self.begun = False  # until then, nothing is lost by asking again
        self.ids: set[str] = set()  # under which the provider may have stored it
        self.price_context: dict[str, str] = {}
        self.web_searches = 0

    @property
    def ending(self) -> Ending | None:
        return _ENDING_BY_WORD.get((self.finish_reason or "").lower())

    @abstractmethod
    def read(self, event: Json) -> None: ...

    @abstractmethod
    def tokens(self) -> Tokens | None: ...

    def _note(self, body: Json) -> None:
        self.model = string(body.get("model")) or self.model
        usage = mapping(body.get("usage"))
        self.usage |= {key: value for key, value in usage.items() if value is not None}
        for key in ("service_tier", "speed"):
            if value := string(body.get(key) or usage.get(key)):
                self.price_context[key] = value
        if error := body.get("error"):
            self.error = mapping(error) or {"message": str(error)}


class Format(ABC):
    name: ClassVar[Protocol]
    path: ClassVar[re.Pattern[str]]  # may have the groups `count`, `stream` and `model`
    reply: ClassVar[type[Reply]]
    passed_headers: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def url(self, base_url: str, model: Model, *, stream: bool, count: bool) -> str: ...

    def headers(self, key: str, model: Model) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def restrict(self, body: Json, access: Access) -> None:
        """Leave only what is known to stay inside the run, at the listed price."""

    def address(self, body: Json, model: Model) -> None:
        body["model"] = model.name

    @abstractmethod
    def configure(self, body: Json, model: Model) -> None:
        """Put the user's settings in place of the agent's."""

    def unasked(self, body: Json) -> Callable[[Json], bool] | None:
        """Picks out the events that `configure` will cause and that the agent does not expect."""
        return None

    @abstractmethod
    def control_request(self, model: Model, *, tools: bool) -> Json:
        """A small request that is beyond reproach."""

    @abstractmethod
    def history(self, body: Json) -> Iterator[Message]: ...

    def tools(self, body: Json) -> list[Json]:
        return mappings(body.get("tools"))

    def error(self, status: int, kind: str, message: str) -> Json:
        return {"error": {"message": message, "type": kind, "param": None, "code": kind}}


def openai_tokens(usage: Json, input_name: str, output_name: str) -> Tokens | None:
    """Both of OpenAI's formats count cached tokens as part of the input."""
    prompt, output = number(usage.get(input_name)), number(usage.get(output_name))
    if not prompt or output is None:  # servers that do not count send zeros
        return None
    details = mapping(usage.get(f"{input_name}_details"))
    counts = usage | {key: value for key, value in details.items() if value}  # Moonshot's are at the top.

    def first(*names: str) -> int:
        return next(filter(None, (number(counts.get(name)) for name in names)), 0)

    read = first("cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens")
    written = first("cache_write_tokens", "cache_creation_tokens", "cache_creation_input_tokens")
    return Tokens(
        input=max(0, prompt - read - written),
        # Some compatible servers count reasoning in the total alone.
        output=max(output, (number(usage.get("total_tokens")) or 0) - prompt),
        cache_read=read,
        cache_write=written,
        reasoning=number(mapping(usage.get(f"{output_name}_details")).get("reasoning_tokens")),
    )


def restrict_openai_parts(body: Json, conversation: object, access: Access) -> None:
    # The mode decides what is written to the cache, and so what the budget is charged.
    access.keep_fields(mapping(body.get("prompt_cache_options")), words("mode"))
    for part in objects(conversation, skip=("tools", "arguments", "annotations")):
        if part.keys().isdisjoint(_CHECKED_FIELDS):
            continue
        access.check_stored(part.get("file_id"))
        for key in _URL_FIELDS:
            if not isinstance(part.get(key), dict):
                access.check_url(part.get(key))
        if re.match(r"\s*\w+://", data := string(part.get("file_data"))):
            access.check_url(data)
        mapping(part.get("prompt_cache_breakpoint")).pop("ttl", None)  # longer ones have no listed price


def merge(body: Json, extra: Json) -> None:
    """Mappings are merged, null removes a field, and anything else replaces it."""
    for key, value in extra.items():
        if value is None:
            body.pop(key, None)
        elif isinstance(value, dict):
            merge(section(body, key), value)
        else:
            body[key] = value


def put(body: Json, key: str, value: object) -> None:
    if value is not None:
        body[key] = value


def section(body: Json, key: str) -> Json:
    body[key] = inner = mapping(body.get(key))
    return inner


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Json]:
    if isinstance(value, list):
        return [item for item in value if isinstance(item, dict)]
    return [value] if isinstance(value, dict) else []


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def number(value: object) -> int | None:
    return value if type(value) is int and value >= 0 else None


def objects(value: object, skip: tuple[str, ...] = ()) -> Iterator[Json]:
    """Every object inside `value`, except under the keys in `skip`, which hold free-form data."""
    pending = [value]
    while pending:
        if isinstance(item := pending.pop(), list):
            pending += item
        elif isinstance(item, dict):
            yield item
            pending += [inner for key, inner in item.items() if type(inner) is not str and key not in skip]


def text_of(content: object) -> str:
    return message_of("", content).text


def message_of(role: str, content: object) -> Message:
    """From a string or a list of parts, as OpenAI's formats and Anthropic's have them."""
    if isinstance(content, str):
        return Message(role, content)
    return Message.of(role, [_part(part) for part in mappings(content)])


def _part(part: Json) -> str | Media:
    """A part that is neither text nor media leaves a mark."""
    if "text" in part:
        return string(part["text"])
    kind, source, file = (
        string(part.get("type")),
        mapping(part.get("source")),
        mapping(part.get("file")) or part,
    )
    media_type = "image/png" if "image" in kind else "application/pdf"
    if source.get("type") == "base64":
        return Media(string(source.get("media_type")), string(source.get("data")))
    image = mapping(part.get("image_url")).get("url") or part.get("image_url")
    if url := string(image or source.get("url") or file.get("file_url")):
        return Media.at(url, media_type)
    if data := string(file.get("file_data")):
        return Media.at(data, media_type) if ":" in data else Media(media_type, data)
    if kind == "tool_reference":
        return f"[the tool {part.get('tool_name')} can now be called]"
    inner = source.get("data") or source.get("content") or part.get("content") or part.get("refusal")
    return text_of(inner) or f"[{kind}]"
