"""Messages, to and from the neutral conversation."""

import json
from collections.abc import Iterator

from harness.models import Model, Reasoning
from harness.schema import digest
from harness.wire.base import Access, Json, mapping, mappings, number, string
from harness.wire.conversation import Answer, Conversation, Media, Message, Options, Tokens, Tool, ToolCall
from harness.wire.messages import WEB_TOOL
from harness.wire.translation import dialect
from harness.wire.translation.dialect import Splitter, Written, known

_CACHE = {"cache_control": {"type": "ephemeral"}}
_ENDINGS = {"length": "max_tokens", "refusal": "refusal"}


class MessagesDialect(dialect.Dialect):
    default_output_tokens = 32_000

    def read_tools(self, body: Json, access: Access) -> list[Tool]:
        if body.get("thread") or body.get("compaction"):
            raise dialect.Untranslatable("`thread` and `compaction` cannot be translated")
        defined = {string(tool.get("name")): tool for tool in mappings(body.get("tools"))}
        offered = {name: tool for name, tool in defined.items() if not tool.get("defer_loading")}
        for change, reference in _tool_changes(body):
            tool = mapping(reference.get("definition"))
            name = string(tool.get("name") or reference.get("name") or reference.get("tool_name"))
            if change == "tool_removal":
                offered.pop(name, None)
            elif tool or name in defined:
                offered[name] = defined[name] = tool or defined[name]
        tools = []
        for name, tool in offered.items():
            if (kind := string(tool.get("type")) or "custom") == "custom":
                tools.append(Tool(name, string(tool.get("description")), mapping(tool.get("input_schema"))))
            elif WEB_TOOL.fullmatch(kind):
                access.removed.add(f"tool {kind}")
            else:
                raise dialect.Untranslatable(f"only Claude knows the tool {kind}: give it an input_schema")
        return tools

    def read_options(self, body: Json) -> Options:
        choice, config = mapping(body.get("tool_choice")), mapping(body.get("output_config"))
        choices: dict[str, str | Tool] = {"none": "none", "any": "required"}
        choices["tool"] = Tool(string(choice.get("name")))
        output_format = mapping(config.get("format") or body.get("output_format"))
        user = mapping(body.get("metadata")).get("user_id")
        return Options(
            temperature=dialect.real(body.get("temperature")),
            top_p=dialect.real(body.get("top_p")),
            reasoning=_effort(mapping(body.get("thinking")), config),
            max_output_tokens=number(body.get("max_tokens")),
            stop=dialect.strings(body.get("stop_sequences")),
            tool_choice=choices.get(string(choice.get("type"))),
            parallel_tool_calls=False if choice.get("disable_parallel_tool_use") else None,
            output_schema=mapping(output_format.get("schema")) if output_format else None,
            cache_key=digest(user) if user else None,
        )

    def write_request(self, conversation: Conversation, model: Model) -> Json:
        options, system = conversation.options, conversation.system
        if options.output_schema is not None:  # `output_config.format` takes only a narrow kind of schema
            schema = json.dumps(options.output_schema or {"type": "object"})
            system += (
                f"\n\nAnswer with JSON that fits this schema, with no other text or code fence:\n{schema}"
            )
        messages: list[Json] = []
        for message in conversation.messages:
            role = "assistant" if message.role == "assistant" else "user"
            if not messages or messages[-1]["role"] != role:
                messages.append({"role": role, "content": []})
            messages[-1]["content"] += _blocks(message)
        # The last mark writes the cache. The one before it is where the previous call wrote.
        for written in messages[-3::2] if len(messages) > 2 else messages:
            written["content"][-1] |= _CACHE
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
            for tool in conversation.tools
        ]
        return known(
            system=[{"type": "text", "text": system} | _CACHE] if system.strip() else None,
            messages=messages,
            tools=tools or None,
            tool_choice=_choice(options),
            max_tokens=self.default_output_tokens,
            top_p=options.top_p,
            stop_sequences=[stop for stop in options.stop or () if stop.strip()] or None,
        )

    def write_reply(self, answer: Answer, split: Splitter) -> Written:
        said = answer.message
        blocks: list[Json] = []
        events: list[Json] = []

        def add(block: Json, empty: Json, kind: str, field: str, text: str, *last: Json) -> None:
            place: Json = {"index": len(blocks)}
            blocks.append(block)
            deltas = [*({"type": f"{kind}_delta", field: piece} for piece in split(text)), *last]
            events.append(place | {"type": "content_block_start", "content_block": block | empty})
            events.extend(place | {"type": "content_block_delta", "delta": delta} for delta in deltas)
            events.append(place | {"type": "content_block_stop"})

        if said.reasoning:
            thinking = {"type": "thinking", "thinking": said.reasoning, "signature": answer.signature}
            signed = {"type": "signature_delta", "signature": answer.signature}
            add(thinking, {"thinking": "", "signature": ""}, "thinking", "thinking", said.reasoning, signed)
        if said.text:
            add({"type": "text", "text": said.text}, {"text": ""}, "text", "text", said.text)
        for block in map(_call, said.tool_calls):
            add(block, {"input": {}}, "input_json", "partial_json", json.dumps(block["input"]))
        tokens = answer.tokens or Tokens(0, 0)  # the format has no way to leave usage out
        usage = {
            "input_tokens": tokens.input,
            "output_tokens": tokens.output,
            "cache_read_input_tokens": tokens.cache_read,
            "cache_creation_input_tokens": tokens.cache_write,
        }
        final: Json = {"output_tokens": tokens.output}
        final["output_tokens_details"] = {"thinking_tokens": tokens.reasoning or 0}
        head: Json = {"id": f"msg_{answer.id}", "type": "message", "role": "assistant", "model": answer.model}
        reason = _ENDINGS.get(answer.ending, "tool_use" if said.tool_calls else "end_turn")
        ending: Json = {"stop_reason": reason, "stop_sequence": None}
        begun = head | dict.fromkeys(ending) | {"content": [], "usage": usage | {"output_tokens": 1}}
        return Written(
            head | ending | {"content": blocks, "usage": usage | final},
            [
                {"type": "message_start", "message": begun},
                *events,
                {"type": "message_delta", "delta": ending, "usage": final},
                {"type": "message_stop"},
            ],
        )

    def write_overflow(self, message: str) -> Written:
        error = {"type": "invalid_request_error", "message": f"prompt is too long ({message})"}
        return Written({"type": "error", "error": error}, [])


def _tool_changes(body: Json) -> Iterator[tuple[str, Json]]:
    """A conversation can bring in a deferred tool, define a new one, or withdraw one."""
    for message in mappings(body.get("messages")):
        for block in mappings(message.get("content")):
            if (kind := block.get("type")) in ("tool_addition", "tool_removal"):
                yield kind, mapping(block.get("tool"))
            elif kind == "tool_result" and isinstance(found := block.get("content"), list):
                yield from (
                    ("found", each) for each in mappings(found) if each.get("type") == "tool_reference"
                )


def _effort(thinking: Json, config: Json) -> Reasoning | None:
    if thinking.get("type") == "disabled":
        return "none"
    budget = number(thinking.get("budget_tokens"))
    return dialect.effort(config.get("effort")) or (dialect.effort_for(budget) if budget else None)


def _choice(options: Options) -> Json | None:
    choice = options.tool_choice
    if choice == "none":
        return {"type": "none"}
    serial = known(disable_parallel_tool_use=options.parallel_tool_calls is False or None)
    if isinstance(choice, Tool):
        return {"type": "tool", "name": choice.name} | serial
    return {"type": "any" if choice else "auto"} | serial if choice or serial else None


def _call(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": dialect.arguments_of(call)}


def _block(part: str | Media) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source = {"type": "base64", "media_type": part.type, "data": part.data}
    kind = "image" if part.is_image else "document"
    return {"type": kind, "source": {"type": "url", "url": part.url} if part.url else source}


def _blocks(message: Message) -> list[Json]:
    if message.role == "assistant":
        text, calls = {"type": "text", "text": message.text}, list(map(_call, message.tool_calls))
        blocks = dialect.reply_items(message, text, calls, lambda block: block.get("type") == "tool_use")
        return [block for block in blocks if "text" not in block or string(block["text"]).strip()]
    if message.role != "tool":
        return [_block(part) for part in message.content]
    content = [_block(part) for part in message.content] if message.parts else message.text
    result = {"type": "tool_result", "tool_use_id": message.answers, "content": content}
    return [result | {"is_error": True} if message.failed else result]
