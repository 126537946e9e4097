"""Responses, to and from the neutral conversation."""

import time
from collections.abc import Iterator
from dataclasses import replace

from harness.models import Model
from harness.wire.base import Access, Json, mapping, mappings, number, string
from harness.wire.conversation import Answer, Conversation, Media, Message, Options, Tool, ToolCall
from harness.wire.responses import SEARCH_TOOL, has_reasoning
from harness.wire.translation import dialect
from harness.wire.translation.dialect import Splitter, Written, known

_Events = list[tuple[str, Json]]
_ENDINGS = {"length": "max_output_tokens", "refusal": "content_filter"}
_STORED_ITEMS = ("item_reference", "compaction", "compaction_trigger")


class ResponsesDialect(dialect.Dialect):
    def read_tools(self, body: Json, access: Access) -> list[Tool]:
        tools = list(_tools(body, access))
        for item in mappings(body.get("input")):
            if (kind := item.get("type")) in _STORED_ITEMS:
                raise dialect.Untranslatable(f"an item of type {kind} cannot be translated: send its content")
            if "tools" in item:
                tools += _tools(item, access, found=True)
        return tools

    def read_options(self, body: Json) -> Options:
        return Options(
            temperature=dialect.real(body.get("temperature")),
            top_p=dialect.real(body.get("top_p")),
            reasoning=dialect.effort(mapping(body.get("reasoning")).get("effort")),
            max_output_tokens=number(body.get("max_output_tokens")),
            tool_choice=dialect.read_openai_choice(body.get("tool_choice")),
            parallel_tool_calls=False if body.get("parallel_tool_calls") is False else None,
            output_schema=dialect.read_openai_schema(mapping(mapping(body.get("text")).get("format"))),
            cache_key=string(body.get("prompt_cache_key")) or None,
        )

    def write_request(self, conversation: Conversation, model: Model) -> Json:
        options, choice = conversation.options, conversation.options.tool_choice
        # Unless told otherwise, the provider would make every optional argument a required one.
        tools = [
            {"type": "function", "name": tool.name, "description": tool.description}
            | {"parameters": tool.schema, "strict": False}
            for tool in conversation.tools
        ]
        schema = options.output_schema
        output = {"type": "json_schema", "name": "output", "schema": schema, "strict": False}
        return known(
            instructions=conversation.system or None,
            input=[item for message in conversation.messages for item in _items(message)],
            tools=tools or None,
            tool_choice={"type": "function", "name": choice.name} if isinstance(choice, Tool) else choice,
            parallel_tool_calls=options.parallel_tool_calls,
            top_p=options.top_p,
            text=None if schema is None else {"format": output if schema else {"type": "json_object"}},
            prompt_cache_key=options.cache_key,
            store=False,
            include=["reasoning.encrypted_content"] if has_reasoning(model) else None,
        )

    def write_reply(self, answer: Answer, split: Splitter) -> Written:
        items: list[Json] = []
        events: _Events = []
        for item, empty, inner in _output(answer, split):
            place: Json = {"output_index": len(items)}
            has_status = item["type"] != "reasoning"
            items.append(item | ({"status": "completed"} if has_status else {}))
            begun = item | empty | ({"status": "in_progress"} if has_status else {})
            events.append(("output_item.added", place | {"item": begun}))
            events += [(kind, place | {"item_id": item["id"]} | fields) for kind, fields in inner]
            events.append(("output_item.done", place | {"item": items[-1]}))
        reason = _ENDINGS.get(answer.ending)
        ending = {"status": "incomplete", "incomplete_details": {"reason": reason}} if reason else {}
        usage = dialect.write_openai_usage(answer.tokens, "input_tokens", "output_tokens")
        outcome = {"status": "completed", "output": items, "usage": usage} | ending
        return _response(answer.id, answer.model, events, outcome)

    def write_overflow(self, message: str) -> Written:
        # Codex knows an overflow only inside a stream, which is where OpenAI reports it.
        body = dialect.openai_overflow(message, "input")
        error = {key: body["error"][key] for key in ("code", "message")}
        return Written(body, _response("overflow", "", [], {"status": "failed", "error": error}).events)


def _tools(holder: Json, access: Access, *, found: bool = False, namespace: str = "") -> Iterator[Tool]:
    """A deferred tool is hidden until a search has `found` it."""
    for tool in mappings(holder.get("tools")):
        kind = string(tool.get("type"))
        if kind == "namespace":
            yield from _tools(tool, access, found=found, namespace=string(tool.get("name")))
        elif kind in ("function", "custom"):
            if found or not tool.get("defer_loading"):
                yield dialect.read_openai_tool(tool, kind, namespace)
        elif kind == "tool_search":
            yield replace(dialect.read_openai_tool(tool, kind), name=SEARCH_TOOL, kind="search")
        elif kind == "mcp" or kind.startswith("web_search"):
            access.removed.add(f"tool {kind}")
        else:
            raise dialect.Untranslatable(f"only OpenAI's models know the tool {kind}: offer it as a function")


def _part(part: str | Media) -> Json:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if part.is_image:
        return {"type": "input_image", "image_url": part.as_url, "detail": "auto"}
    if part.url:
        return {"type": "input_file", "file_url": part.url}
    return {"type": "input_file", "filename": "document.pdf", "file_data": part.as_url}


def _call_fields(call: ToolCall) -> tuple[str, str]:
    return ("custom_tool_call", "input") if call.kind == "free_text" else ("function_call", "arguments")


def _call(call: ToolCall) -> Json:
    if call.kind == "search":
        search: Json = {"type": "tool_search_call", "call_id": call.id, "execution": "client"}
        return search | {"arguments": dialect.arguments_of(call)}
    kind, field = _call_fields(call)
    item = {"type": kind, "call_id": call.id, "name": call.name, field: call.arguments}
    return item | known(namespace=call.namespace or None)


def _output(answer: Answer, split: Splitter) -> Iterator[tuple[Json, Json, _Events]]:
    """Each item, with the fields that are empty when it begins, and the events that fill them."""
    said = answer.message

    def events(holder: str, text: str, part: Json, index: str, **more: object) -> _Events:
        place = {index: 0}
        return [
            (f"{holder}.added", place | {"part": part | {"text": ""}}),
            *((f"{text}.delta", place | {"delta": piece} | more) for piece in split(part["text"])),
            (f"{text}.done", place | {"text": part["text"]} | more),
            (f"{holder}.done", place | {"part": part}),
        ]

    if said.reasoning:
        part: Json = {"type": "summary_text", "text": said.reasoning}
        item: Json = {"id": f"rs_{answer.id}", "type": "reasoning", "summary": [part]}
        inner = events("reasoning_summary_part", "reasoning_summary_text", part, "summary_index")
        yield item | {"encrypted_content": answer.signature}, {"summary": []}, inner
    if said.text:
        part = {"type": "output_text", "text": said.text, "annotations": []}
        item = {"id": f"msg_{answer.id}", "type": "message", "role": "assistant", "content": [part]}
        yield item, {"content": []}, events("content_part", "output_text", part, "content_index", logprobs=[])
    for index, call in enumerate(said.tool_calls):
        item, (kind, field) = {"id": f"fc_{answer.id}_{index}"} | _call(call), _call_fields(call)
        inner = [(f"{kind}_{field}.delta", {"delta": piece}) for piece in split(call.arguments)]
        inner.append((f"{kind}_{field}.done", {field: call.arguments}))
        yield (item, {}, []) if call.kind == "search" else (item, {field: ""}, inner)


def _response(name: str, model: str, events: _Events, outcome: Json) -> Written:
    begun: Json = {"id": f"resp_{name}", "object": "response", "created_at": int(time.time()), "model": model}
    begun |= {"status": "in_progress", "output": [], "tools": [], "tool_choice": "auto"}
    begun |= {"parallel_tool_calls": True}
    ended = begun | outcome
    stream = [("created", {"response": begun}), *events, (ended["status"], {"response": ended})]
    return Written(
        ended,
        [
            {"type": f"response.{kind}", "sequence_number": index} | fields
            for index, (kind, fields) in enumerate(stream)
        ],
    )


def _items(message: Message) -> list[Json]:
    if message.role == "assistant":
        message.native = _sendable(message.native)
        text = {"type": "message", "role": "assistant", "content": message.text}
        calls = list(map(_call, message.tool_calls))
        return dialect.reply_items(message, text, calls, lambda item: item["type"] == "function_call")
    parts = [_part(part) for part in message.content] if message.parts else None
    if message.role == "tool":
        output = parts or dialect.flagged(message)
        return [{"type": "function_call_output", "call_id": message.answers, "output": output}]
    return [{"type": "message", "role": "user", "content": parts or message.text}]


def _sendable(native: list[Json]) -> list[Json]:
    """Nothing is stored at the provider, so it takes reasoning back only whole, and before another item."""
    items = []
    for item in native:
        if (kind := item.get("type")) == "reasoning":
            if item is native[-1] or not (item.get("encrypted_content") or item.get("content")):
                return []
            item = {key: value for key, value in item.items() if key != "status"}  # which OpenAI refuses here
        elif kind not in ("message", "function_call"):
            return []
        items.append(item)
    return items
