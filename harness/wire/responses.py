"""OpenAI Responses."""

import json
import re
from collections.abc import Iterator

from harness.models import Model
from harness.wire import base
from harness.wire.base import Json, mapping, mappings, string, text_of
from harness.wire.conversation import Message, Tokens, ToolCall, ToolKind

SEARCH_TOOL = "tool_search"
_FIELDS = base.words("""
    input instructions stream stream_options tools tool_choice parallel_tool_calls max_tool_calls include
    max_output_tokens temperature top_p top_logprobs text reasoning truncation context_management
    previous_response_id prompt_cache_key prompt_cache_retention store metadata user safety_identifier model
    prompt_cache_options
""")
_CLIENT_TOOLS = ("function", "custom", "local_shell", "apply_patch", "computer", "computer_use_preview")
_TOOL_KINDS: dict[str, ToolKind] = {"custom_tool_call": "free_text", "tool_search_call": "search"}
_ENDINGS = ("completed", "incomplete")


class ResponsesReply(base.Reply):
    def read(self, event: Json) -> None:
        kind = string(event.get("type"))
        response = mapping(event.get("response")) if kind else event
        self._note(response)
        if kind == "error":
            self.error = mapping(event.get("error")) or event
        elif kind == "response.output_text.delta":
            self.message.text += string(event.get("delta"))
        elif kind == "response.output_item.done":
            self._read_item(mapping(event.get("item")), has_text_already=bool(self.message.text))
        if response.get("status") in _ENDINGS or kind.removeprefix("response.") in _ENDINGS:
            reason = mapping(response.get("incomplete_details")).get("reason")
            self.finish_reason = string(reason or response.get("status")) or "completed"
            if output := mappings(response.get("output")):
                self.message, self.web_searches = Message("assistant"), 0
                for item in output:
                    self._read_item(item, has_text_already=False)
        if response.get("id"):
            self.ids.add(string(response["id"]))
        self.begun |= bool(self.finish_reason) or "output_index" in event or "delta" in event

    def _read_item(self, item: Json, *, has_text_already: bool) -> None:
        self.ids.add(string(item.get("id")))
        self.message.native.append({key: value for key, value in item.items() if value is not None})
        self.web_searches += item.get("type") == "web_search_call"
        if part := _message(item):
            self.message.text += "" if has_text_already else part.text
            self.message.reasoning += part.reasoning
            self.message.tool_calls += part.tool_calls

    def tokens(self) -> Tokens | None:
        return base.openai_tokens(self.usage, "input_tokens", "output_tokens")


class Responses(base.Format):
    name = "responses"
    path = re.compile(r"(/v1)?/responses(?P<count>/input_tokens)?")
    reply = ResponsesReply

    def url(self, base_url: str, model: Model, *, stream: bool, count: bool) -> str:
        return f"{base_url}/responses" + ("/input_tokens" if count else "")

    def restrict(self, body: Json, access: base.Access) -> None:
        for key in ("background", "conversation", "prompt"):
            if body.get(key):
                raise base.Forbidden(f"`{key}` is not available: send the whole conversation as `input`")
        access.keep_fields(body, _FIELDS)
        access.check_stored(body.get("previous_response_id"))
        mapping(body.get("reasoning")).pop("mode", None)  # chooses a dearer kind of the model
        _restrict_tools(body, access)
        for item in mappings(body.get("input")):
            if "tools" in item:
                _restrict_tools(item, access)
            is_whole = any(map(item.get, ("call_id", "role", "encrypted_content", "tools")))
            if item.get("type") == "item_reference" or not is_whole:
                access.check_stored(item.get("id"))  # the provider would look it up
        base.restrict_openai_parts(body, body.get("input"), access)

    def configure(self, body: Json, model: Model) -> None:
        base.put(body, "temperature", model.temperature)
        base.put(body, "max_output_tokens", model.max_output_tokens)
        if model.reasoning:
            base.section(body, "reasoning")["effort"] = model.reasoning

    def control_request(self, model: Model, *, tools: bool) -> Json:
        tool = base.CONTROL_TOOL | {"type": "function", "parameters": base.CONTROL_SCHEMA, "strict": False}
        return {
            "input": [{"role": "user", "content": base.CONTROL_PROMPT}],
            "max_output_tokens": base.CONTROL_OUTPUT_TOKENS,
            "store": False,
        } | ({"tools": [tool]} if tools else {})

    def history(self, body: Json) -> Iterator[Message]:
        if instructions := string(body.get("instructions")):
            yield Message("system", instructions)
        if previous := string(body.get("previous_response_id")):
            yield Message("assistant", previous)
        if text := string(body.get("input")):
            yield Message("user", text)
        yield from filter(None, map(_message, mappings(body.get("input"))))

    def tools(self, body: Json) -> list[Json]:
        holders = [body, *mappings(body.get("input"))]
        return [tool for holder in holders for tool in mappings(holder.get("tools"))]


def has_reasoning(model: Model) -> bool:
    """Models without it refuse a request for it."""
    return not model.name.startswith(("gpt-3", "gpt-4"))


def _restrict_tools(holder: Json, access: base.Access) -> None:
    def allowed(tool: Json) -> bool:
        kind = string(tool.get("type"))
        if kind == "shell":
            return mapping(tool.get("environment")).get("type") == "local"
        if kind == "mcp":  # connectors and tunnels belong to the user's account
            return access.web and not (tool.get("connector_id") or tool.get("tunnel_id"))
        if kind in ("tool_search", "video_read"):
            return tool.get("execution") == "client"
        return kind in (*_CLIENT_TOOLS, "namespace") or (access.web and kind.startswith("web_search"))

    access.keep_tools(holder, allowed)
    for tool in mappings(holder.get("tools")):
        _restrict_tools(tool, access)


def _message(item: Json) -> Message | None:
    kind, call_id = string(item.get("type")), string(item.get("call_id"))
    if kind == "reasoning":
        return Message("assistant", reasoning=text_of(item.get("content") or item.get("summary")))
    if kind == "tool_search_output":
        found = (
            tool for group in mappings(item.get("tools")) for tool in mappings(group.get("tools") or group)
        )
        names = ", ".join(string(tool.get("name")) for tool in found)
        return Message("tool", f"Tools that can now be called: {names or 'none'}", answers=call_id)
    if kind.endswith("_output"):
        result = base.message_of("tool", item.get("output"))
        result.answers = call_id
        return result
    if kind.endswith("_call"):
        given = item.get("arguments") or item.get("input") or item.get("action") or item.get("operation")
        tool_kind = _TOOL_KINDS.get(kind, "function")
        name = SEARCH_TOOL if tool_kind == "search" else string(item.get("name")) or kind
        arguments = string(given) or json.dumps(given or {})
        call = ToolCall(call_id, name, arguments, string(item.get("namespace")), tool_kind)
        return Message("assistant", tool_calls=[call])
    if "content" in item:
        role = string(item.get("role")) or "user"
        return base.message_of("system" if role == "developer" else role, item["content"])
    return None
