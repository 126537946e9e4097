"""An agent's request, turned into the one that the provider will get."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from harness.models import Model
from harness.text import storable
from harness.wire.base import Access, Format, Json, Message, merge, string
from harness.wire.sse import json_bytes


@dataclass(frozen=True)
class Request:
    wire: Format
    body: bytes
    headers: dict[str, str]
    stream: bool
    count_only: bool
    requested_model: str | None
    history: list[Message]
    tools: list[Json]
    removed: list[str]
    unasked: Callable[[Json], bool] | None


def prepare(
    wire: Format,
    route: Mapping[str, str],
    body: Json,
    headers: Mapping[str, str],
    model: Model,
    access: Access,
) -> Request:
    """Raises Forbidden. The user's `extra_request` comes last, and is not restricted."""
    requested_model = route.get("model") or string(body.get("model")) or None
    count_only = bool(route.get("count"))
    wire.restrict(body, access)
    if body.get("tools") == []:
        merge(body, {"tools": None, "parallel_tool_calls": None})  # OpenAI refuses these without a tool
    if "stream" in body:
        body["stream"] = bool(body["stream"])  # or the provider and the meter might read it differently
    unasked = wire.unasked(body)
    wire.address(body, model)
    if not count_only:
        wire.configure(body, model)
        merge(body, model.extra_request)
    return Request(
        wire=wire,
        body=json_bytes(body),
        headers={
            name: headers[name] for name in wire.passed_headers if headers.get(name, "\n").isprintable()
        },
        stream=bool(route.get("stream") or body.get("stream")),
        count_only=count_only,
        requested_model=requested_model and storable(requested_model[:200]),
        history=list(wire.history(body)),
        tools=wire.tools(body),
        removed=sorted(access.removed),
        unasked=unasked,
    )


def control_request(wire: Format, model: Model, *, tools: bool) -> Request:
    """The user's model and settings with nothing of the agent's: if this fails, the agent is not to blame."""
    return prepare(wire, {}, wire.control_request(model, tools=tools), {}, model, Access(False, set()))
