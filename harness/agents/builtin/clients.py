"""One model call in each wire format, through the providers' official clients."""

from __future__ import annotations

import asyncio
import json
import secrets
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from harness.agents.builtin.history import HistoryItem, Turn, sendable
from harness.agents.builtin.repairs import Repairs
from harness.agents.builtin.settings import BuiltinSettings
from harness.agents.builtin.tools import Tool, read_arguments, read_name
from harness.gateway.provider_error import ProviderError
from harness.models import Model, Protocol
from harness.wire.base import Json, mapping, mappings, string, text_of
from harness.wire.conversation import ToolCall
from harness.wire.responses import has_reasoning
from harness.wire.sse import json_object

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic
    from openai import AsyncOpenAI

PROTOCOLS: tuple[Protocol, ...] = ("chat", "responses", "messages")
_CACHE = {"cache_control": {"type": "ephemeral"}}


class Broken(Exception):
    """The reply stopped half-way."""


def protocol_for(model: Model) -> Protocol:
    return next((name for name in model.provider.protocols if name in PROTOCOLS), PROTOCOLS[0])


class Client:
    """Long fields go as `extra_body`, which spares the libraries a slow walk over the whole history."""

    def __init__(self, settings: BuiltinSettings, model: Model, base_url: str, tools: Sequence[Tool]) -> None:
        self._protocol = protocol_for(model)
        self._settings = settings
        self._model = model
        self._base_url = base_url.removesuffix("/v1")
        self._tools = [({"name": tool.name, "description": tool.description}, tool.schema) for tool in tools]
        self._repairs = Repairs()

    async def ask(self, history: list[HistoryItem], *, tools: bool = True) -> Turn:
        """Raises ProviderError if the gateway says no, or Broken."""
        ask: Callable[[Any, list[HistoryItem], bool], Awaitable[Turn]] = getattr(
            self, f"_ask_{self._protocol}"
        )
        is_anthropic = self._protocol == "messages"
        shared, errors = await _load(_anthropic if is_anthropic else _openai)
        client = shared.with_options(base_url=self._base_url + ("" if is_anthropic else "/v1"))
        try:
            return await ask(client, sendable(history), tools)
        except errors as error:
            if (status := getattr(error, "status_code", 200)) == 200:
                raise Broken from error
            raise ProviderError(status, json.dumps({"error": getattr(error, "body", None)})) from None

    def adapt(self, history: list[HistoryItem], refusal: ProviderError) -> bool:
        """Whether the same history will now be sent in a shape that may meet the provider's objection."""
        return self._protocol == "chat" and self._repairs.learn(refusal.text, self._chat(sendable(history)))

    def _chat(self, history: list[HistoryItem]) -> list[Json]:
        messages: list[Json] = [{"role": "system", "content": self._settings.system_prompt}]
        for entry in history:
            answers = {"tool_call_id": entry["id"]} if entry["role"] == "tool" else {}
            messages += entry.get("native") or [{"role": entry["role"], "content": entry["text"]} | answers]
        return self._repairs.apply(messages)

    async def _ask_chat(self, client: AsyncOpenAI, history: list[HistoryItem], tools: bool) -> Turn:
        body: Json = {"messages": self._chat(history)}
        if tools:
            body["tools"] = [
                {"type": "function", "function": tool | {"parameters": schema}}
                for tool, schema in self._tools
            ]
        if self._model.id.startswith("openrouter/anthropic/"):
            body |= _CACHE
        reply = await client.chat.completions.create(model=self._model.name, messages=[], extra_body=body)
        if not (reply.choices and (choice := reply.choices[0]).message):
            raise Broken
        message: Json = choice.message.to_dict(warnings=False)
        text = text_of(message.get("content")) or string(message.get("refusal"))
        # Nulls and empty lists are refused, but DeepSeek wants even empty reasoning back.
        native = {key: it for key, it in message.items() if it or (it == "" and "reasoning" in key)}
        native.pop("annotations", None)
        native |= {"role": "assistant", "content": message.get("content") or text}
        calls: list[ToolCall] = []
        for sent in mappings(native.get("tool_calls")):
            function = mapping(sent.get("function"))
            calls.append(call := _settle(function, sent.get("id"), calls))
            sent |= {"id": call.id, "type": "function", "function": function}
        used = (reply.usage.total_tokens or 0) if reply.usage else 0
        return Turn(text, calls, [native], used, choice.finish_reason in ("length", "model_length"))

    async def _ask_responses(self, client: AsyncOpenAI, history: list[HistoryItem], tools: bool) -> Turn:
        items: list[Json] = []
        for entry in history:
            if entry["role"] == "tool":
                items.append(
                    {"type": "function_call_output", "call_id": entry["id"], "output": entry["text"]}
                )
            else:
                items += entry.get("native") or [{"role": entry["role"], "content": entry["text"]}]
        body: Json = {"input": items, "instructions": self._settings.system_prompt, "store": False}
        if tools:
            body["tools"] = [
                tool | {"type": "function", "parameters": schema, "strict": False}
                for tool, schema in self._tools
            ]
        if has_reasoning(self._model):
            body["include"] = ["reasoning.encrypted_content"]
        reply, streamed = None, []
        async with await client.responses.create(
            model=self._model.name, stream=True, extra_body=body
        ) as events:
            async for event in events:
                if event.type == "response.completed" or event.type == "response.incomplete":
                    reply = event.response
                elif event.type == "response.output_item.done":
                    streamed.append(event.item)
                elif event.type == "response.failed":  # how this format reports an overflow
                    raise ProviderError(400, event.response.to_json(warnings=False))
        if reply is None:
            raise Broken
        reply.output = reply.output or streamed  # Some servers do not repeat it in their last event.
        calls: list[ToolCall] = []
        native: list[Json] = [item.to_dict(exclude_none=True, warnings=False) for item in reply.output]
        while native and native[-1]["type"] == "reasoning":  # refused without the item that it led to
            native.pop()
        for item in native:
            if item["type"] == "reasoning":
                item.pop("status", None)  # OpenAI's types allow it, but its servers refuse it
            elif item["type"] == "function_call":
                calls.append(call := _settle(item, item.get("call_id"), calls))
                item["call_id"] = call.id
        used = (reply.usage.total_tokens or 0) if reply.usage else 0
        return Turn(reply.output_text, calls, native, used, reply.status == "incomplete")

    async def _ask_messages(self, client: AsyncAnthropic, history: list[HistoryItem], tools: bool) -> Turn:
        body: Json = {
            "system": [{"type": "text", "text": self._settings.system_prompt} | _CACHE],
            "messages": _anthropic_messages(history),
        }
        if tools:
            body["tools"] = [tool | {"input_schema": schema} for tool, schema in self._tools]
        cap = self._settings.default_max_output_tokens
        async with client.messages.stream(
            model=self._model.name, max_tokens=cap, messages=[], extra_body=body
        ) as events:
            reply = await events.get_final_message()
        if reply.stop_reason is None:
            raise Broken
        blocks = [block for block in reply.content if block.type != "text" or block.text.strip()]
        text = "".join(block.text for block in blocks if block.type == "text")
        native: list[Json] = [block.to_dict(exclude_none=True, warnings=False) for block in blocks]
        calls: list[ToolCall] = []
        for block in native:
            if block["type"] == "tool_use":
                function = {"name": block.get("name"), "arguments": block.get("input")}
                calls.append(call := _settle(function, block.get("id"), calls))
                block |= {"id": call.id, "name": call.name, "input": read_arguments(function["arguments"])}
        usage = reply.usage
        cached = (usage.cache_read_input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
        cut_off = reply.stop_reason in ("max_tokens", "model_context_window_exceeded")
        return Turn(text, calls, native, usage.input_tokens + usage.output_tokens + cached, cut_off)


def _settle(function: Json, given_id: object, earlier: list[ToolCall]) -> ToolCall:
    """Reads a call, and mends it in place: one broken call would spoil the history for ever."""
    given = function.get("arguments", {})
    arguments = read_arguments(given)
    text = json.dumps(arguments or {}, ensure_ascii=False)
    if isinstance(given, str) and arguments is not None and json_object(given) == arguments:
        text = given  # The same bytes keep the prompt cached.
    function |= {"name": read_name(function.get("name")), "arguments": text}
    call_id = string(given_id)
    if not call_id or any(call.id == call_id for call in earlier):
        call_id = secrets.token_hex(5)[:9]  # Mistral takes no other length.
    return ToolCall(call_id, function["name"], str(given) if arguments is None else text)


def _anthropic_messages(history: list[HistoryItem]) -> list[Json]:
    messages: list[Json] = []
    for entry in history:
        role = "assistant" if entry["role"] == "assistant" else "user"
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": []})
        result = {"type": "tool_result", "tool_use_id": entry.get("id"), "content": entry["text"]}
        block = result if entry["role"] == "tool" else {"type": "text", "text": entry["text"]}
        messages[-1]["content"] += entry.get("native") or [block]
    # The last mark writes the cache. The one before it is where the previous call wrote.
    for message in [message for message in messages if message["role"] == "user"][-2:]:
        message["content"][-1] |= _CACHE
    return messages


_Library = tuple[Any, tuple[type[Exception], ...]]
_loaded: dict[Callable[[], _Library], _Library] = {}


async def _load(library: Callable[[], _Library]) -> _Library:
    """The import takes a second, which must not hold up the other runs."""
    if library not in _loaded:
        _loaded.setdefault(library, await asyncio.to_thread(library))
    return _loaded[library]


@cache
def _openai() -> _Library:
    import httpx2
    import openai

    client = openai.AsyncOpenAI(**_options())
    _ = client.chat.completions, client.responses  # imported on first use
    return client, (openai.APIError, httpx2.HTTPError)


@cache
def _anthropic() -> _Library:
    import anthropic
    import httpx2

    client = anthropic.AsyncAnthropic(**_options())
    _ = client.messages
    return client, (anthropic.APIError, httpx2.HTTPError, ValueError)  # the last: a tool call is not JSON


def _options() -> dict[str, Any]:
    """The gateway retries, and the run has its own time limit. No connection outlives its call."""
    import httpx2

    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=0)
    http = httpx2.AsyncClient(limits=limits, trust_env=False)
    return {"api_key": "stand-in", "max_retries": 0, "timeout": None, "http_client": http}
