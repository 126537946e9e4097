"""Chat Completions, to and from the neutral conversation."""

import time
from collections.abc import Iterator

from harness.models import Model
from harness.wire.base import Access, Json, mapping, mappings, number, string
from harness.wire.chat import is_openai
from harness.wire.conversation import Answer, Conversation, Media, Message, Options, Tool, ToolCall
from harness.wire.translation import dialect
from harness.wire.translation.dialect import Splitter, Written, known
from harness.wire.translation.gemini import NO_SIGNATURE

_ENDINGS = {"length": "length", "refusal": "content_filter"}


class ChatDialect(dialect.Dialect):
    def read_tools(self, body: Json, access: Access) -> list[Tool]:
        if body.get("functions") or (number(body.get("n")) or 1) > 1:
            raise dialect.Untranslatable("`functions` and `n` cannot be translated: use `tools`, and n=1")
        if body.get("web_search_options") is not None:
            access.removed.add("field web_search_options")
        kinds = ((tool, string(tool.get("type"))) for tool in mappings(body.get("tools")))
        return [dialect.read_openai_tool(mapping(tool.get(kind)), kind) for tool, kind in kinds]

    def read_options(self, body: Json) -> Options:
        level = body.get("reasoning_effort") or mapping(body.get("reasoning")).get("effort")
        return Options(
            temperature=dialect.real(body.get("temperature")),
            top_p=dialect.real(body.get("top_p")),
            reasoning=dialect.effort(level),
            max_output_tokens=number(body.get("max_completion_tokens") or body.get("max_tokens")),
            stop=dialect.strings(body.get("stop")),
            tool_choice=dialect.read_openai_choice(body.get("tool_choice")),
            parallel_tool_calls=False if body.get("parallel_tool_calls") is False else None,
            output_schema=dialect.read_openai_schema(mapping(body.get("response_format"))),
            cache_key=string(body.get("prompt_cache_key")) or None,
        )

    def write_request(self, conversation: Conversation, model: Model) -> Json:
        options, choice = conversation.options, conversation.options.tool_choice
        system = [{"role": "system", "content": conversation.system}] if conversation.system else []
        functions = (
            {"name": tool.name, "description": tool.description, "parameters": tool.schema}
            for tool in conversation.tools
        )
        schema = options.output_schema
        output = {"type": "json_schema", "json_schema": {"name": "output", "schema": schema}}
        return known(
            messages=[*system, *_messages(conversation.messages, model)],
            tools=[{"type": "function", "function": function} for function in functions] or None,
            tool_choice=(
                {"type": "function", "function": {"name": choice.name}}
                if isinstance(choice, Tool)
                else choice
            ),
            parallel_tool_calls=options.parallel_tool_calls,
            top_p=options.top_p,
            stop=options.stop,
            response_format=None if schema is None else output if schema else {"type": "json_object"},
            # Most servers cache unasked, and some refuse fields that they do not know.
            prompt_cache_key=options.cache_key if is_openai(model) else None,
            cache_control={"type": "ephemeral"} if model.id.startswith("openrouter/anthropic/") else None,
        )

    def write_reply(self, answer: Answer, split: Splitter) -> Written:
        said = answer.message
        calls = [_call(call) for call in said.tool_calls]
        message = {"role": "assistant", "content": said.text or None}
        message |= known(reasoning_content=said.reasoning or None, tool_calls=calls or None)
        deltas: list[Json] = [{"role": "assistant", "content": ""}]
        deltas += [{"reasoning_content": piece} for piece in split(said.reasoning)]
        deltas += [{"content": piece} for piece in split(said.text)]
        for index, (call, written) in enumerate(zip(said.tool_calls, calls, strict=True)):
            kind, field = _call_fields(call)
            pieces = [written | {kind: {"name": call.name, field: ""}}]
            pieces += [{kind: {field: piece}} for piece in split(call.arguments)]
            deltas += [{"tool_calls": [{"index": index} | piece]} for piece in pieces]
        head: Json = {"id": f"chatcmpl-{answer.id}", "created": int(time.time()), "model": answer.model}
        reason = _ENDINGS.get(answer.ending, "tool_calls" if calls else "stop")
        ending: Json = {"index": 0, "finish_reason": reason}
        usage = dialect.write_openai_usage(answer.tokens, "prompt_tokens", "completion_tokens")
        choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
        chunks: list[Json] = [{"choices": [choice]} for choice in [*choices, ending | {"delta": {}}]]
        chunks += [{"choices": [], "usage": usage}] if usage else []
        return Written(
            head | {"object": "chat.completion", "choices": [ending | {"message": message}], "usage": usage},
            [head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks],
            closing=b"data: [DONE]\n\n",
        )

    def write_overflow(self, message: str) -> Written:
        return Written(dialect.openai_overflow(message, "messages"), [])


def _messages(messages: list[Message], model: Model) -> Iterator[Json]:
    # A server that sends reasoning under this name may demand it back with every reply, if only as "".
    thinks = any("reasoning_content" in item for message in messages for item in message.native[:1])
    media: list[str | Media] = []  # A tool's message holds only text, so its media follow the last result.
    for message in messages:
        if media and message.role == "assistant":
            yield {"role": "user", "content": list(map(_part, media))}
            media = []
        if message.role == "assistant":
            yield ({"reasoning_content": ""} if thinks else {}) | _reply(message, model)
        elif message.role == "tool":
            yield {"role": "tool", "tool_call_id": message.answers, "content": dialect.flagged(message)}
            if shown := [part for part in message.parts if isinstance(part, Media)]:
                media += [f"From the result of tool call {message.answers}:", *shown]
        else:
            parts = [_part(part) for part in [*media, *message.content]] if media or message.parts else None
            yield {"role": "user", "content": parts or message.text}
            media = []
    if media:
        yield {"role": "user", "content": list(map(_part, media))}


def _reply(message: Message, model: Model) -> Json:
    if message.native:
        extras, *of_calls = message.native
    else:
        extras = known(reasoning_content=message.reasoning or None)
        unsigned = {"extra_content": {"google": {"thought_signature": NO_SIGNATURE}}}
        of_calls = [unsigned if "gemini" in model.provider.protocols else {}] * len(message.tool_calls)
    calls = [own | _call(call) for own, call in zip(of_calls, message.tool_calls, strict=True)]
    return extras | {"role": "assistant", "content": message.text or None} | known(tool_calls=calls or None)


def _call_fields(call: ToolCall) -> tuple[str, str]:
    return ("custom", "input") if call.kind == "free_text" else ("function", "arguments")


def _call(call: ToolCall) -> Json:
    kind, field = _call_fields(call)
    return {"id": call.id, "type": kind, kind: {"name": call.name, field: call.arguments}}


def _part(part: str | Media) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if part.is_image:
        return {"type": "image_url", "image_url": {"url": part.as_url}}
    return {"type": "file", "file": {"filename": "document.pdf", "file_data": part.as_url}}
