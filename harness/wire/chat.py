"""OpenAI Chat Completions, which most other servers speak too."""

import json
import re
from collections.abc import Callable, Iterator

from harness.models import Model
from harness.wire import base
from harness.wire.base import Json, mapping, mappings, string, text_of
from harness.wire.conversation import Message, Tokens, ToolCall, ToolKind

_FIELDS = base.words("""
    messages stream stream_options tools tool_choice parallel_tool_calls functions function_call
    max_tokens max_completion_tokens n stop seed response_format verbosity logprobs top_logprobs logit_bias
    temperature top_p top_k min_p frequency_penalty presence_penalty repetition_penalty
    reasoning_effort reasoning thinking enable_thinking chat_template_kwargs
    cache_control prompt_cache_key prompt_cache_retention store metadata user safety_identifier model
    prompt_cache_options
""")


class ChatReply(base.Reply):
    def __init__(self) -> None:
        super().__init__()
        self._calls: dict[int, tuple[ToolCall, Json]] = {}
        self.message.native = [{}]  # what must be sent back beside the text, and then beside each call

    def read(self, event: Json) -> None:
        self._note(event)
        for choice in mappings(event.get("choices")):
            self._note({"error": choice.get("error"), "usage": choice.get("usage")})
            if self.error or choice.get("index"):
                continue
            self.begun = True
            self.finish_reason = string(choice.get("finish_reason")) or self.finish_reason
            if "message" in choice:
                self.finish_reason = self.finish_reason or "stop"
            part = mapping(choice.get("delta") or choice.get("message"))
            self.message.text += text_of(part.get("content")) or string(part.get("refusal"))
            self.message.reasoning += _reasoning(part)
            _read_reasoning(part, self.message.native[0])
            for piece in mappings(part.get("tool_calls")):
                self._read_call(piece, is_whole="message" in choice)

    def _read_call(self, piece: Json, *, is_whole: bool) -> None:
        index, more = base.number(piece.get("index")) or 0, _tool_call(piece)
        call, own = self._calls.get(index, (None, {}))
        # Some servers give every call the same index, or none.
        if call is None or is_whole or (more.id and call.id and more.id != call.id):
            call, own = self._calls[index] = ToolCall(), {}
            self.message.tool_calls.append(call)
            self.message.native.append(own)
        base.put(own, "extra_content", piece.get("extra_content"))  # Gemini's signature
        call.id, call.name = more.id or call.id, more.name or call.name
        call.arguments += more.arguments

    def tokens(self) -> Tokens | None:
        return base.openai_tokens(self.usage, "prompt_tokens", "completion_tokens")


class Chat(base.Format):
    name = "chat"
    path = re.compile(r"(/v1)?/chat/completions")
    reply = ChatReply

    def url(self, base_url: str, model: Model, *, stream: bool, count: bool) -> str:
        if "gemini" in model.provider.protocols and not base_url.endswith("/v1"):
            base_url = base_url.removesuffix("/v1beta") + "/v1beta/openai"
        return f"{base_url}/chat/completions"

    def restrict(self, body: Json, access: base.Access) -> None:
        access.keep_fields(body, _FIELDS, on_web=base.words("web_search_options"))
        access.keep_tools(body, lambda tool: tool.get("type") in ("function", "custom"))
        base.restrict_openai_parts(body, body.get("messages"), access)

    def configure(self, body: Json, model: Model) -> None:
        if body.get("stream"):
            base.section(body, "stream_options")["include_usage"] = True
        base.put(body, "temperature", model.temperature)
        if model.reasoning:
            body.pop("reasoning", None)
            body["reasoning_effort"] = model.reasoning
        if model.max_output_tokens:
            base.merge(body, {"max_tokens": None, "max_completion_tokens": None})
            body[_output_cap_field(model)] = model.max_output_tokens

    def unasked(self, body: Json) -> Callable[[Json], bool] | None:
        if mapping(body.get("stream_options")).get("include_usage"):
            return None
        return lambda event: event.get("choices") == [] and "usage" in event

    def control_request(self, model: Model, *, tools: bool) -> Json:
        tool = {"type": "function", "function": base.CONTROL_TOOL | {"parameters": base.CONTROL_SCHEMA}}
        return {
            "messages": [{"role": "user", "content": base.CONTROL_PROMPT}],
            _output_cap_field(model): base.CONTROL_OUTPUT_TOKENS,
        } | ({"tools": [tool]} if tools else {})

    def history(self, body: Json) -> Iterator[Message]:
        for message in mappings(body.get("messages")):
            role = string(message.get("role"))
            role = {"developer": "system", "function": "tool"}.get(role, role)
            read = base.message_of(role, message.get("content"))
            if role == "assistant":
                read.reasoning = _reasoning(message)
                read.tool_calls = [_tool_call(call) for call in mappings(message.get("tool_calls"))]
            read.answers = string(message.get("tool_call_id"))
            yield read


def is_openai(model: Model) -> bool:
    by_address = re.search(r"openai\.|azure", model.provider.base_url or "")
    return model.provider_name == "openai" or model.provider.platform == "azure" or bool(by_address)


def _output_cap_field(model: Model) -> str:
    # OpenAI's reasoning models refuse the older name, and several other servers ignore the newer one.
    return "max_completion_tokens" if is_openai(model) else "max_tokens"


def _reasoning(message: Json) -> str:
    return string(message.get("reasoning_content") or message.get("reasoning"))


def _read_reasoning(delta: Json, whole: Json) -> None:
    """The format has no field for reasoning, so each server has its own."""
    for name in ("reasoning_content", "reasoning"):
        if isinstance(text := delta.get(name), str):
            whole[name] = whole.get(name, "") + text
    base.put(whole, "extra_content", delta.get("extra_content"))
    for name in ("reasoning_details", "thinking_blocks"):  # OpenRouter's, and LiteLLM's
        for piece in mappings(delta.get(name)):
            blocks = whole.setdefault(name, [])
            last = blocks[-1] if blocks else {}
            is_same = last and all(last.get(key) == piece.get(key) for key in ("type", "index"))
            if not is_same or last.get("signature") or "data" in piece:
                blocks.append(dict(piece))
                continue
            for key, value in piece.items():
                is_text = key in ("text", "summary", "thinking")
                last[key] = (
                    string(last.get(key)) + string(value) if is_text else value or last.get(key, value)
                )


def _tool_call(call: Json) -> ToolCall:
    function = mapping(call.get("function") or call.get("custom"))
    given = function.get("arguments") or function.get("input")
    arguments = json.dumps(given) if isinstance(given, dict) else string(given)  # llama.cpp sends objects
    kind: ToolKind = "free_text" if call.get("custom") else "function"
    return ToolCall(string(call.get("id")), string(function.get("name")), arguments, kind=kind)
