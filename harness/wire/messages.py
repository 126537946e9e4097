"""Anthropic Messages."""

import re
from collections.abc import Iterator

from harness.models import Model
from harness.wire import base
from harness.wire.base import Json, mapping, mappings, number, string, text_of
from harness.wire.conversation import Message, Tokens, ToolCall
from harness.wire.sse import json_bytes

_FIELDS = base.words("""
    messages system stream tools tool_choice max_tokens stop_sequences temperature top_p top_k thinking
    output_config output_format cache_control context_management compaction thread metadata model
""")
_CLIENT_TOOL = re.compile(r"custom|(bash|text_editor|memory|computer|computer_toolset)_\d+")
WEB_TOOL = re.compile(r"web_(search|fetch)_\d+|mcp_toolset")
_TAKES_A_BUDGET = re.compile(r"claude-3|claude-[a-z]+-4([-.][015])?(-\d{8}|-latest)?$")
_LEAST_BUDGET = base.THINKING_BUDGETS["minimal"]


class MessagesReply(base.Reply):
    def __init__(self) -> None:
        super().__init__()
        self._open_call = ToolCall()

    def read(self, event: Json) -> None:
        delta = mapping(event.get("delta"))
        whole = mapping(event.get("message")) or event
        self._note(whole)
        self.finish_reason = string((delta or whole).get("stop_reason")) or self.finish_reason
        if whole.get("id"):
            self.ids.add(string(whole["id"]))
        for block in mappings(whole.get("content") or event.get("content_block")):
            self._read_block(block)
        if delta.get("partial_json"):
            begun_with = "" if self._open_call.arguments == "{}" else self._open_call.arguments
            self._open_call.arguments = begun_with + string(delta["partial_json"])
        self._read_text(delta)
        for block in self.message.native[-1:]:  # blocks come one after another
            for key in delta.keys() & {"text", "thinking", "signature"}:
                block[key] = string(block.get(key)) + string(delta[key])
        self.begun |= bool(self.finish_reason) or "content_block" in event
        self.web_searches = number(mapping(self.usage.get("server_tool_use")).get("web_search_requests")) or 0

    def _read_block(self, block: Json) -> None:
        self._read_text(block)
        self.message.native.append({key: value for key, value in block.items() if value is not None})
        if string(block.get("type")).endswith("tool_use"):
            self._open_call = _tool_call(block)
            self.message.tool_calls.append(self._open_call)

    def _read_text(self, piece: Json) -> None:
        self.message.text += string(piece.get("text"))
        self.message.reasoning += string(piece.get("thinking"))

    def tokens(self) -> Tokens | None:
        # Compaction at the provider is billed, but left out of the top-level counts.
        iterations = mappings(self.usage.get("iterations"))
        parts = [self.usage, *(part for part in iterations if part.get("type") == "compaction")]

        def total(key: str, among: list[Json] = parts) -> int:
            return sum(number(part.get(key)) or 0 for part in among)

        tokens = Tokens(
            input=total("input_tokens"),
            output=total("output_tokens"),
            cache_read=total("cache_read_input_tokens"),
            cache_write=total("cache_creation_input_tokens"),
            cache_write_1h=total(
                "ephemeral_1h_input_tokens", [mapping(part.get("cache_creation")) for part in parts]
            ),
            reasoning=number(mapping(self.usage.get("output_tokens_details")).get("thinking_tokens")),
        )
        return tokens if tokens.input or tokens.cache_read or tokens.cache_write else None


class Messages(base.Format):
    name = "messages"
    path = re.compile(r"(/v1)?/messages(?P<count>/count_tokens)?")
    reply = MessagesReply
    passed_headers = ("anthropic-beta",)

    def url(self, base_url: str, model: Model, *, stream: bool, count: bool) -> str:
        return base_url.removesuffix("/v1") + "/v1/messages" + ("/count_tokens" if count else "")

    def headers(self, key: str, model: Model) -> dict[str, str]:
        # Servers that speak this as a second format take the key as they do for their first.
        bearer = super().headers(key, model) if model.provider.protocols[0] != self.name else {}
        return bearer | {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})

    def restrict(self, body: Json, access: base.Access) -> None:
        def allowed(tool: Json) -> bool:
            kind = str(tool.get("type") or "custom")
            return bool(_CLIENT_TOOL.fullmatch(kind) or (access.web and WEB_TOOL.fullmatch(kind)))

        access.keep_fields(body, _FIELDS, on_web=base.words("mcp_servers"))
        access.keep_tools(body, allowed)
        access.check_stored(mapping(body.get("thread")).get("previous_message_id"))
        conversation = [body.get("messages"), body.get("system")]
        for block in base.objects(conversation, skip=("input", "input_schema", "input_examples")):
            access.check_stored(block.get("file_id"))
            access.check_url(mapping(block.get("source")).get("url"))
            if not all(map(allowed, mappings(block.get("definition")))):
                raise base.Forbidden("only tools that the agent runs itself can be added to a conversation")

    def configure(self, body: Json, model: Model) -> None:
        base.put(body, "max_tokens", model.max_output_tokens)
        if model.reasoning:
            _set_thinking(body, model, model.reasoning)
        thinking, cap = mapping(body.get("thinking")), model.max_output_tokens
        if cap and (number(thinking.get("budget_tokens")) or 0) >= cap:
            thinking["budget_tokens"] = max(_LEAST_BUDGET, cap // 2)
        if model.temperature is not None:
            base.merge(body, {"temperature": model.temperature, "top_p": None})  # only one may be given

    def control_request(self, model: Model, *, tools: bool) -> Json:
        return {
            "messages": [{"role": "user", "content": base.CONTROL_PROMPT}],
            "max_tokens": base.CONTROL_OUTPUT_TOKENS,
        } | ({"tools": [base.CONTROL_TOOL | {"input_schema": base.CONTROL_SCHEMA}]} if tools else {})

    def history(self, body: Json) -> Iterator[Message]:
        if system := text_of(body.get("system")):
            yield Message("system", system)
        for message in mappings(body.get("messages")):
            role, content = string(message.get("role")), message.get("content")
            calls, reasoning, rest = [], "", []
            for block in mappings(content):
                if (kind := block.get("type")) == "tool_result":
                    result = base.message_of("tool", block.get("content"))
                    result.answers, result.failed = (
                        string(block.get("tool_use_id")),
                        bool(block.get("is_error")),
                    )
                    yield result
                elif kind == "tool_use":
                    calls.append(_tool_call(block))
                elif kind in ("thinking", "redacted_thinking"):
                    reasoning += string(block.get("thinking"))
                elif kind not in ("tool_addition", "tool_removal"):
                    rest.append(block)
            read = base.message_of(role, string(content) or rest)
            read.tool_calls, read.reasoning = calls, reasoning
            if read.text or calls:
                yield read

    def error(self, status: int, kind: str, message: str) -> Json:
        return {"type": "error", "error": {"type": kind, "message": message}}


def _set_thinking(body: Json, model: Model, level: str) -> None:
    mapping(body.get("output_config")).pop("effort", None)
    if level == "none":
        body["thinking"] = {"type": "disabled"}
        if edits := mappings(mapping(body.get("context_management")).get("edits")):
            kept = [edit for edit in edits if not string(edit.get("type")).startswith("clear_thinking")]
            body["context_management"]["edits"] = kept
        return
    if mapping(body.get("tool_choice")).get("type") in ("any", "tool"):
        return  # a forced tool call cannot be combined with thinking
    base.merge(body, {"temperature": None, "top_k": None, "top_p": None})  # nor can these
    if _TAKES_A_BUDGET.search(model.name):
        budget = base.THINKING_BUDGETS[level]
        body["thinking"] = {"type": "enabled", "budget_tokens": budget}
        if not model.max_output_tokens and (cap := number(body.get("max_tokens")) or 0) <= budget:
            body["max_tokens"] = budget + cap
    else:
        base.merge(body, {"thinking": {"type": "adaptive", "budget_tokens": None}})
        base.section(body, "output_config")["effort"] = "low" if level == "minimal" else level


def _tool_call(block: Json) -> ToolCall:
    arguments = json_bytes(mapping(block.get("input"))).decode()
    return ToolCall(string(block.get("id")), string(block.get("name")), arguments)
