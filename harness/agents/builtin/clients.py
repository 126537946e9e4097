"""One model call in each wire format, through the providers' official clients."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from harness.agents.builtin.history import HistoryItem, Turn, sendable
from harness.agents.builtin.settings import BuiltinSettings
from harness.errors import InfrastructureError
from harness.gateway.provider_error import ProviderError
from harness.models import Model, Protocol
from harness.wire.base import Json, ToolCall
from harness.wire.chat import ChatReply
from harness.wire.sse import json_object

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic
    from openai import AsyncOpenAI

PROTOCOLS: tuple[Protocol, ...] = ("chat", "responses", "messages")
TOOL_NAME = "bash"
_CACHE = {"cache_control": {"type": "ephemeral"}}


class Broken(Exception):
    """The reply stopped half-way."""


class Client:
    """Long fields go as `extra_body`, which spares the libraries a slow walk over the whole history."""

    def __init__(self, settings: BuiltinSettings, model: Model, base_url: str) -> None:
        protocol = next((name for name in model.provider.protocols if name in PROTOCOLS), None)
        if protocol is None:
            message = f"{model.id}: the built-in agent speaks only {', '.join(PROTOCOLS)}"
            raise InfrastructureError(message, retry=False)
        self._protocol = protocol
        self._settings = settings
        self._model = model
        self._base_url = base_url.removesuffix("/v1")
        self._tool = {"name": TOOL_NAME, "description": settings.tool_description}
        timeout = (
            f"Seconds; {settings.command_timeout_s:g} by default, {settings.max_command_timeout_s:g} at most."
        )
        self._schema = {
            "type": "object",
            "properties": {
                "command": {"type": "string"},
                "timeout_s": {"type": "number", "description": timeout},
            },
            "required": ["command"],
        }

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

    async def _ask_chat(self, client: AsyncOpenAI, history: list[HistoryItem], tools: bool) -> Turn:
        messages: list[Json] = [{"role": "system", "content": self._settings.system_prompt}]
        for entry in history:
            answers = {"tool_call_id": entry["id"]} if entry["role"] == "tool" else {}
            messages += entry.get("native") or [{"role": entry["role"], "content": entry["text"]} | answers]
        body: Json = {"messages": messages}
        if tools:
            body["tools"] = [{"type": "function", "function": self._tool | {"parameters": self._schema}}]
        if self._model.id.startswith("openrouter/anthropic/"):
            body |= _CACHE
        reply = await client.chat.completions.create(model=self._model.name, messages=[], extra_body=body)
        whole, read = reply.to_dict(warnings=False), ChatReply()
        read.read(whole)
        message = reply.choices[0].message.to_dict(warnings=False) if reply.choices[0].message else {}
        native: Json = {key: value for key, value in message.items() if value and key != "annotations"}
        native |= {"role": "assistant", "content": read.message.text}
        for index, (call, sent) in enumerate(
            zip(read.message.tool_calls, native.get("tool_calls", []), strict=True)
        ):
            call.id = sent["id"] = call.id or f"call_{len(history)}_{index}"
            # Servers parse the history, and would refuse it for ever after one broken call.
            arguments = call.arguments if json_object(call.arguments) else "{}"
            sent["function"] = {"name": call.name, "arguments": arguments}
        used = (reply.usage.total_tokens or 0) if reply.usage else 0
        return Turn(
            read.message.text, read.message.tool_calls, [native], used, read.finish_reason == "length"
        )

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
            body["tools"] = [self._tool | {"type": "function", "parameters": self._schema, "strict": False}]
        if not self._model.name.startswith(("gpt-3", "gpt-4")):  # these have no reasoning, and refuse this
            body["include"] = ["reasoning.encrypted_content"]
        reply = None
        async with await client.responses.create(
            model=self._model.name, stream=True, extra_body=body
        ) as events:
            async for event in events:
                if event.type == "response.completed" or event.type == "response.incomplete":
                    reply = event.response
        if reply is None:
            raise Broken
        calls = [
            ToolCall(it.call_id, it.name, it.arguments) for it in reply.output if it.type == "function_call"
        ]
        native: list[Json] = [item.to_dict(exclude_none=True, warnings=False) for item in reply.output]
        while native and native[-1]["type"] == "reasoning":  # refused without the item that it led to
            native.pop()
        for item in native:
            if item["type"] == "reasoning":
                item.pop("status", None)  # OpenAI's types allow it, but its servers refuse it
        used = (reply.usage.total_tokens or 0) if reply.usage else 0
        return Turn(reply.output_text, calls, native, used, reply.status == "incomplete")

    async def _ask_messages(self, client: AsyncAnthropic, history: list[HistoryItem], tools: bool) -> Turn:
        body: Json = {
            "system": [{"type": "text", "text": self._settings.system_prompt} | _CACHE],
            "messages": _anthropic_messages(history),
        }
        if tools:
            body["tools"] = [self._tool | {"input_schema": self._schema}]
        cap = self._settings.default_max_output_tokens
        async with client.messages.stream(
            model=self._model.name, max_tokens=cap, messages=[], extra_body=body
        ) as events:
            reply = await events.get_final_message()
        if reply.stop_reason is None:
            raise Broken
        blocks = [block for block in reply.content if block.type != "text" or block.text.strip()]
        calls = [ToolCall(it.id, it.name, json.dumps(it.input)) for it in blocks if it.type == "tool_use"]
        text = "".join(block.text for block in blocks if block.type == "text")
        native: list[Json] = [block.to_dict(exclude_none=True, warnings=False) for block in blocks]
        usage = reply.usage
        cached = (usage.cache_read_input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
        cut_off = reply.stop_reason in ("max_tokens", "model_context_window_exceeded")
        return Turn(text, calls, native, usage.input_tokens + usage.output_tokens + cached, cut_off)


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
