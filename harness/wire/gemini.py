"""Google's Gemini API. It takes every field in camelCase and in snake_case, so both are looked at."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from harness.models import Model
from harness.wire import base
from harness.wire.base import Json, mapping, mappings, number, string
from harness.wire.conversation import Media, Message, Tokens, ToolCall
from harness.wire.sse import json_bytes

_FIELDS = base.words("""
    contents systemInstruction tools toolConfig generationConfig safetySettings generateContentRequest
""")
_CLIENT_TOOLS = base.words("functionDeclarations computerUse")
_WEB_TOOLS = base.words("googleSearch googleSearchRetrieval urlContext mcpServers")
_STATUS_NAMES = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}


class GeminiReply(base.Reply):
    def read(self, event: Json) -> None:
        usage = event.get("usageMetadata")
        self._note({"model": event.get("modelVersion"), "usage": usage, "error": event.get("error")})
        if tier := string(self.usage.get("serviceTier")):
            self.price_context["service_tier"] = tier.lower()
        blocked = string(mapping(event.get("promptFeedback")).get("blockReason"))
        self.finish_reason = blocked or self.finish_reason
        self.begun |= bool(blocked)
        for candidate in mappings(event.get("candidates"))[:1]:
            self.begun = True
            self.finish_reason = string(candidate.get("finishReason")) or self.finish_reason
            if queries := mapping(candidate.get("groundingMetadata")).get("webSearchQueries"):
                self.web_searches = len(queries)
            parts = mappings(mapping(candidate.get("content")).get("parts"))
            piece = _message("assistant", parts)
            self.message.text += piece.text
            self.message.reasoning += piece.reasoning
            self.message.tool_calls += piece.tool_calls
            self.message.native += [part for part in parts if any(part.values())]

    def tokens(self) -> Tokens | None:
        def count(kind: str) -> int:
            return number(self.usage.get(f"{kind}TokenCount")) or 0

        if not count("prompt"):
            return None
        return Tokens(
            input=max(0, count("prompt") + count("toolUsePrompt") - count("cachedContent")),
            output=count("candidates") + count("thoughts"),
            cache_read=count("cachedContent"),
            reasoning=number(self.usage.get("thoughtsTokenCount")),
        )


class Gemini(base.Format):
    name = "gemini"
    path = re.compile(
        r"/v1(beta|alpha)?/models/(?P<model>.+):"
        r"(generateContent|(?P<stream>streamGenerateContent)|(?P<count>countTokens))"
    )
    reply = GeminiReply

    def url(self, base_url: str, model: Model, *, stream: bool, count: bool) -> str:
        action = "countTokens" if count else "streamGenerateContent?alt=sse" if stream else "generateContent"
        return re.sub(r"/v1(beta)?$", "", base_url) + f"/v1beta/models/{quote(model.name)}:{action}"

    def headers(self, key: str, model: Model) -> dict[str, str]:
        return {"x-goog-api-key": key} if key else {}

    def restrict(self, body: Json, access: base.Access) -> None:
        access.check_stored(camel_case(body).get("cachedContent"))
        access.keep_fields(body, _FIELDS)
        for counted in mappings(body.get("generateContentRequest")):
            self.restrict(counted, access)
        for tool in (tools := mappings(body.pop("tools", None))):
            access.keep_fields(camel_case(tool), _CLIENT_TOOLS, on_web=_WEB_TOOLS)
        base.put(body, "tools", [tool for tool in tools if tool] or None)
        for part in base.objects([body.get("contents"), body.get("systemInstruction")], ("args", "response")):
            if not (uri := camel_case(part).get("fileUri")):
                continue
            if re.search(r"^(?!https?://)|googleapis\.com", str(uri)):
                access.check_stored(uri)
            access.check_url(uri)

    def address(self, body: Json, model: Model) -> None:
        for counted in mappings(body.get("generateContentRequest")):
            counted["model"] = f"models/{model.name}"

    def configure(self, body: Json, model: Model) -> None:
        config = camel_case(base.section(body, "generationConfig"))
        base.put(config, "temperature", model.temperature)
        base.put(config, "maxOutputTokens", model.max_output_tokens)
        if level := model.reasoning:
            thinking = camel_case(base.section(config, "thinkingConfig"))
            base.merge(thinking, {"thinkingBudget": None, "thinkingLevel": None})
            if level == "none" or model.name.startswith("gemini-2"):
                thinking["thinkingBudget"] = base.THINKING_BUDGETS.get(level, 0)
            else:
                thinking["thinkingLevel"] = "XHIGH" if level == "max" else level.upper()

    def control_request(self, model: Model, *, tools: bool) -> Json:
        tool = {"functionDeclarations": [base.CONTROL_TOOL | {"parameters": base.CONTROL_SCHEMA}]}
        return {
            "contents": [{"role": "user", "parts": [{"text": base.CONTROL_PROMPT}]}],
            "generationConfig": {"maxOutputTokens": base.CONTROL_OUTPUT_TOKENS},
        } | ({"tools": [tool]} if tools else {})

    def history(self, body: Json) -> Iterator[Message]:
        for instruction in mappings(body.get("systemInstruction")):
            yield _message("system", mappings(instruction.get("parts")))
        for content in mappings(body.get("contents")):
            parts = mappings(content.get("parts"))
            yield from (
                _result(result) for part in parts for result in mappings(part.get("functionResponse"))
            )
            message = _message("assistant" if content.get("role") == "model" else "user", parts)
            if message.text or message.tool_calls:
                yield message

    def tools(self, body: Json) -> list[Json]:
        groups = mappings(body.get("tools"))
        return [tool for group in groups for tool in mappings(group.get("functionDeclarations") or group)]

    def error(self, status: int, kind: str, message: str) -> Json:
        name = _STATUS_NAMES.get(status, "FAILED_PRECONDITION")
        return {"error": {"code": status, "message": message, "status": name}}


def _message(role: str, parts: list[Json]) -> Message:
    content: list[str | Media] = []
    calls, reasoning = [], ""
    for part in parts:
        if part.get("thought"):
            reasoning += string(part.get("text"))
        elif said := string(part.get("text")) or _media(part):
            content.append(said)
        if call := mapping(part.get("functionCall")):
            arguments = json_bytes(mapping(call.get("args"))).decode()
            calls.append(ToolCall(string(call.get("id")), string(call.get("name")), arguments))
    message = Message.of(role, content, "" if role == "assistant" else "\n")  # a stream cuts a reply anywhere
    message.tool_calls, message.reasoning = calls, reasoning
    return message


def _media(part: Json) -> Media | None:
    if not (file := mapping(part.get("inlineData") or part.get("fileData"))):
        return None
    data = string(file.get("data")).replace("-", "+").replace("_", "/")  # either alphabet may be used
    return Media(string(file.get("mimeType")), data, string(file.get("fileUri")))


def _result(result: Json) -> Message:
    response = mapping(result.get("response"))
    lone = response.get("output") or response.get("error") if len(response) == 1 else None
    media = filter(None, map(_media, mappings(result.get("parts"))))
    message = Message.of("tool", [string(lone) or json_bytes(response).decode(), *media])
    message.answers, message.failed = (
        string(result.get("id") or result.get("name")),
        bool(response.get("error")),
    )
    return message


def camel_case(fields: Json) -> Json:
    if "_" not in "".join(fields):
        return fields
    for key in [key for key in fields if "_" in key]:
        fields[re.sub(r"_(.)", lambda match: match[1].upper(), key)] = fields.pop(key)
    return fields
