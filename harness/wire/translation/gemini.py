"""Gemini's format, to and from the neutral conversation."""

from harness.models import Model
from harness.wire.base import Access, Json, mapping, mappings, number, string
from harness.wire.conversation import Answer, Conversation, Media, Message, Options, Tool, ToolCall
from harness.wire.gemini import camel_case
from harness.wire.translation import dialect
from harness.wire.translation.dialect import Splitter, Written, known

# Gemini demands a signature with each earlier call. This stands for one that it never gave.
NO_SIGNATURE = "skip_thought_signature_validator"
_ENDINGS = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}
_MODES = {"none": "NONE", "required": "ANY"}


class GeminiDialect(dialect.Dialect):
    def read_tools(self, body: Json, access: Access) -> list[Tool]:
        tools = []
        for group in mappings(body.get("tools")):
            if "computerUse" in group:
                raise dialect.Untranslatable("only Gemini knows the tool computerUse")
            access.removed.update(f"field {hosted}" for hosted in group.keys() - {"functionDeclarations"})
            for tool in map(camel_case, mappings(group.get("functionDeclarations"))):
                schema = mapping(tool.get("parametersJsonSchema")) or _json_schema(tool.get("parameters"))
                tools.append(Tool(string(tool.get("name")), string(tool.get("description")), schema))
        return tools

    def read_options(self, body: Json) -> Options:
        config = _section(body, "generationConfig")
        thinking = _section(config, "thinkingConfig")
        budget = number(thinking.get("thinkingBudget"))
        calling = _section(_section(body, "toolConfig"), "functionCallingConfig")
        names = dialect.strings(calling.get("allowedFunctionNames")) or []
        choice = {mode: name for name, mode in _MODES.items()}.get(string(calling.get("mode")).upper())
        schema = mapping(config.get("responseJsonSchema")) or _json_schema(config.get("responseSchema"))
        level = dialect.effort(thinking.get("thinkingLevel"))
        return Options(
            temperature=dialect.real(config.get("temperature")),
            top_p=dialect.real(config.get("topP")),
            reasoning=level or (None if budget is None else dialect.effort_for(budget)),
            max_output_tokens=number(config.get("maxOutputTokens")),
            stop=dialect.strings(config.get("stopSequences")),
            tool_choice=Tool(names[0]) if choice == "required" and len(names) == 1 else choice,
            output_schema=schema if config.get("responseMimeType") == "application/json" else None,
        )

    def write_request(self, conversation: Conversation, model: Model) -> Json:
        options, choice = conversation.options, conversation.options.tool_choice
        names = {call.id: call.name for message in conversation.messages for call in message.tool_calls}
        contents: list[Json] = []
        for message in conversation.messages:
            role = "model" if message.role == "assistant" else "user"
            if not contents or contents[-1]["role"] != role:
                contents.append({"role": role, "parts": []})
            contents[-1]["parts"] += _parts(message, names)
        tools = [
            {"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.schema}
            for tool in conversation.tools
        ]
        if isinstance(choice, Tool):
            calling: Json = {"mode": "ANY", "allowedFunctionNames": [choice.name]}
        else:
            calling = known(mode=_MODES.get(choice or ""))
        return known(
            systemInstruction={"parts": [{"text": conversation.system}]} if conversation.system else None,
            contents=contents,
            tools=[{"functionDeclarations": tools}] if tools else None,
            toolConfig={"functionCallingConfig": calling} if calling else None,
            generationConfig=known(
                topP=options.top_p,
                stopSequences=options.stop,
                responseMimeType=None if options.output_schema is None else "application/json",
                responseJsonSchema=options.output_schema or None,
            ),
        )

    def write_reply(self, answer: Answer, split: Splitter) -> Written:
        def chunk(parts: list[Json], last: bool) -> Json:
            candidate: Json = {"index": 0, "content": {"role": "model", "parts": parts}}
            body: Json = {"candidates": [candidate], "modelVersion": answer.model, "responseId": answer.id}
            if last:
                candidate["finishReason"] = _ENDINGS[answer.ending]
            if last and (tokens := answer.tokens):
                body["usageMetadata"] = {
                    "promptTokenCount": tokens.prompt,
                    "cachedContentTokenCount": tokens.cache_read,
                    "candidatesTokenCount": max(0, tokens.output - (tokens.reasoning or 0)),
                    "thoughtsTokenCount": tokens.reasoning or 0,
                    "totalTokenCount": tokens.prompt + tokens.output,
                }
            return body

        said = answer.message
        thoughts: list[Json] = [{"text": piece, "thought": True} for piece in split(said.reasoning)]
        texts: list[Json] = [{"text": piece} for piece in split(said.text)]
        calls = [_call(call) for call in said.tool_calls]
        if calls and said.reasoning:
            calls[0]["thoughtSignature"] = answer.signature
        pieces = [[part] for part in thoughts + texts] + ([calls] if calls else []) or [[]]
        events = [chunk(parts, index == len(pieces)) for index, parts in enumerate(pieces, 1)]
        return Written(chunk(thoughts + texts + calls, True), events)

    def write_overflow(self, message: str) -> Written:
        words = f"The input token count exceeds the maximum number of tokens allowed ({message})"
        return Written({"error": {"code": 400, "message": words, "status": "INVALID_ARGUMENT"}}, [])

    def write_count(self, tokens: int) -> Json:
        return {"totalTokens": tokens}


def _section(fields: Json, name: str) -> Json:
    return camel_case(mapping(fields.get(name)))


def _json_schema(value: object) -> Json:
    """Gemini's own schemas have types in capitals, `nullable`, and counts that may be strings."""
    schema = {key: inner for key, inner in camel_case(mapping(value)).items() if key != "propertyOrdering"}
    if kind := string(schema.get("type")).lower():
        schema["type"] = [kind, "null"] if schema.pop("nullable", None) else kind
    for key, inner in schema.items():
        if key == "properties":
            schema[key] = {name: _json_schema(each) for name, each in mapping(inner).items()}
        elif key == "anyOf":
            schema[key] = [_json_schema(each) for each in mappings(inner)]
        elif key == "items":
            schema[key] = _json_schema(inner)
        elif key.startswith(("min", "max")) and string(inner).isdecimal():
            schema[key] = int(inner)
    return schema


def _call(call: ToolCall) -> Json:
    return {"functionCall": {"id": call.id, "name": call.name, "args": dialect.arguments_of(call)}}


def _part(part: str | Media) -> Json:
    if isinstance(part, str):
        return {"text": part}
    if part.url:
        return {"fileData": {"mimeType": part.type, "fileUri": part.url}}
    return {"inlineData": {"mimeType": part.type, "data": part.data}}


def _parts(message: Message, names: dict[str, str]) -> list[Json]:
    if message.role == "assistant":
        calls = list(map(_call, message.tool_calls))
        parts = dialect.reply_items(
            message, {"text": message.text}, calls, lambda part: "functionCall" in part
        )
        for first in [part for part in parts if "functionCall" in part][:1]:
            first.setdefault("thoughtSignature", NO_SIGNATURE)
        return parts
    if message.role != "tool":
        return [_part(part) for part in message.content]
    response = {"error" if message.failed else "output": message.text}
    result = {"id": message.answers, "name": names[message.answers], "response": response}
    return [{"functionResponse": result}, *(_part(part) for part in message.parts if isinstance(part, Media))]
