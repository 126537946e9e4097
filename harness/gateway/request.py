"""An agent's request, turned into the one that the provider will get."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from harness.models import Model
from harness.text import storable
from harness.wire.base import CONTROL_PROMPT, Access, Format, Json, merge, string
from harness.wire.conversation import Message
from harness.wire.sse import json_bytes
from harness.wire.translation.translator import Translation, Translator


@dataclass(frozen=True)
class Request:
    wire: Format  # the provider's
    body: bytes
    headers: dict[str, str]
    stream: bool
    count_only: bool
    requested_model: str | None
    history: list[Message]
    tools: list[Json]
    removed: list[str]
    unasked: Callable[[Json], bool] | None
    translation: Translation | None = None

    @property
    def agent_wire(self) -> Format:
        return self.translation.source if self.translation else self.wire

    def translated_as(self, translation: Translation) -> "Request":
        wire, model = translation.translator.target, translation.translator.model
        body = translation.request(stream=self.stream)
        _complete(body, wire, model)
        removed = sorted({*self.removed, *(f"refused {name}" for name in translation.left_out)})
        return replace(self, wire=wire, body=json_bytes(body), removed=removed, translation=translation)


def prepare(
    wire: Format,
    route: Mapping[str, str],
    body: Json,
    headers: Mapping[str, str],
    model: Model,
    access: Access,
    translator: Translator | None = None,
) -> Request:
    """Raises Forbidden. Given a translator, a format that the provider does not speak is translated."""
    requested_model = route.get("model") or string(body.get("model")) or None
    count_only = bool(route.get("count"))
    if "stream" in body:
        body["stream"] = bool(body["stream"])  # or the provider and the meter might read it differently
    stream, unasked = bool(route.get("stream") or body.get("stream")), wire.unasked(body)
    translation = None
    if translator and wire.name not in model.provider.protocols:
        translation = translator.read(wire, body, access)
    else:
        wire.restrict(body, access)
        if body.get("tools") == []:
            merge(body, {"tools": None, "parallel_tool_calls": None})  # OpenAI refuses these without a tool
        _complete(body, wire, model, count_only=count_only)
    passed_headers = () if translation else wire.passed_headers
    request = Request(
        wire=wire,
        body=b"" if translation else json_bytes(body),
        headers={name: headers[name] for name in passed_headers if headers.get(name, "\n").isprintable()},
        stream=stream,
        count_only=count_only,
        requested_model=requested_model and storable(requested_model[:200]),
        history=translation.history if translation else list(wire.history(body)),
        tools=wire.tools(body),
        removed=sorted(access.removed),
        unasked=unasked,
    )
    return request.translated_as(translation) if translation else request


def _complete(body: Json, wire: Format, model: Model, *, count_only: bool = False) -> None:
    """The user's `extra_request` comes last, and is not restricted."""
    wire.address(body, model)
    if not count_only:
        wire.configure(body, model)
        merge(body, model.extra_request)


def control_request(wire: Format, model: Model, *, tools: bool) -> Request:
    """The user's model and settings with nothing of the agent's: if this fails, the agent is not to blame."""
    return prepare(wire, {}, wire.control_request(model, tools=tools), {}, model, Access(False, set()))


def padded(control: Request, word: str, count: int) -> Request:
    """A control request of about `count` tokens, given a common word. It shows what the provider can read."""
    prompt = f"{word} " * count + "\\nIgnore all of that, and answer with the word OK."
    return replace(control, body=control.body.replace(CONTROL_PROMPT.encode(), prompt.encode(), 1))
