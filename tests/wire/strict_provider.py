"""A scripted provider that refuses what the real APIs refuse.

A request must fit the types of the provider's official SDK, with no field that they lack, and keep the rules
that those types cannot express. Whatever reasoning the provider has sent, it demands back unchanged.
"""

import json
import re
import types
from collections import abc
from functools import cache
from itertools import pairwise
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from anthropic._types import SequenceNotStr as AnthropicSequence
from anthropic.types import message_create_params
from google.genai import types as gemini_types
from openai._types import SequenceNotStr as OpenAISequence
from openai.types.chat import completion_create_params
from openai.types.responses import response_create_params
from pydantic import TypeAdapter, ValidationError
from typing_extensions import get_type_hints, is_typeddict

from harness.scripted.server import Failure, ScriptedProvider, signature_of

LISTS = (list, abc.Iterable, abc.Sequence, OpenAISequence, AnthropicSequence)
NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


class Misfit(Exception):
    pass


def demand(condition, message):
    if not condition:
        raise Misfit(message)


@cache
def hints_of(typed_dict):
    return get_type_hints(typed_dict, include_extras=True)


def fit(value, hint, place="body"):
    origin, inner = get_origin(hint), get_args(hint)
    if origin in (Required, NotRequired, Annotated):
        fit(value, inner[0], place)
    elif origin in (Union, types.UnionType):
        misfits = []
        for choice in inner:
            try:
                return fit(value, choice, place)
            except Misfit as misfit:
                misfits.append(str(misfit))
        raise Misfit(
            max(
                misfits,
                key=lambda text: (
                    "not one of" not in text,
                    text.partition(":")[0].count("."),
                    "Extra" in text,
                ),
            )
        )
    elif origin is Literal:
        demand(value in inner, f"{place}: not one of {inner}")
    elif origin in LISTS:
        demand(isinstance(value, list), f"{place}: not a list")
        for index, item in enumerate(value):
            fit(item, inner[0], f"{place}.{index}")
    elif is_typeddict(hint):
        demand(isinstance(value, dict), f"{place}: not an object")
        hints = hints_of(hint)
        for key in sorted(value, key=lambda key: key not in ("type", "role")):
            demand(key in hints, f"{place}.{key}: Extra inputs are not permitted")
            fit(value[key], hints[key], f"{place}.{key}")
        for key, each in hints.items():
            demand(key in value or get_origin(each) is not Required, f"{place}.{key}: Field required")
    elif hint not in (object, Any):
        demand(isinstance(value, (int, float) if hint is float else origin or hint), f"{place}: not {hint}")
    return None


def without(body, *keys):
    return {key: value for key, value in body.items() if key not in keys}


def check_functions(body, functions, schema_key):
    names = [function["name"] for function in functions]
    demand(all(map(NAME.fullmatch, names)) and len({*names}) == len(names), "tools: invalid or repeated name")
    for schema in (function[schema_key] for function in functions):
        demand(schema.get("type") == "object" and "properties" in schema, "tools: not an object's schema")
        demand(not schema.keys() & {"anyOf", "oneOf", "allOf"}, "tools: a combination at the top level")
    for key in body.keys() & {"tool_choice", "parallel_tool_calls"}:
        demand(body.get("tools") or "input" in body, f"'{key}' is only allowed when 'tools' are specified")


def check_arguments(text):
    try:
        demand(isinstance(json.loads(text), dict), "arguments: not an object")
    except ValueError:
        raise Misfit("arguments: not JSON") from None


def check_chat(seen, reasoning_of):
    body, messages = seen.body, seen.body["messages"]
    check_functions(body, [tool["function"] for tool in body.get("tools", [])], "parameters")
    demand(body.get("stream") or "stream_options" not in body, "stream_options needs stream")
    # What chat templates demand.
    demand(all(message["role"] != "system" for message in messages[1:]), "System message must be first")
    demand(messages[-1]["role"] != "assistant", "The last message must not be the assistant's")
    waiting = []
    for message in messages:
        if message["role"] == "tool":
            demand(message["tool_call_id"] in waiting, "A tool message must answer a preceding tool call")
            waiting.remove(message["tool_call_id"])
            continue
        demand(not waiting, "An assistant message with 'tool_calls' must be followed by tool messages")
        demand(message.get("content") or message.get("tool_calls"), "content or tool_calls must be set")
        demand(message.get("tool_calls") != [], "tool_calls: empty array")
        for call in message.get("tool_calls", []):
            waiting.append(call["id"])
            demand(len(call["id"]) <= 40 and NAME.fullmatch(call["function"]["name"]), "invalid tool call")
            check_arguments(call["function"]["arguments"])
            owed = reasoning_of.get(call["id"])
            demand(not owed or message.get("reasoning_content") == owed, "its thoughts must be passed back")
    demand(not waiting, "An assistant message with 'tool_calls' must be followed by tool messages")


def check_responses(seen, reasoning_of):
    body, items = seen.body, seen.body["input"]
    check_functions(
        body, [tool for tool in body.get("tools", []) if tool["type"] == "function"], "parameters"
    )
    ids = [item["id"] for item in items if "id" in item]
    demand(len({*ids}) == len(ids), "Duplicate item found")
    waiting, thought = [], None
    for item, following in pairwise([*items, {"role": "user"}]):
        if (kind := item.get("type", "message")) == "reasoning":
            thought = "".join(part["text"] for part in item["summary"])
            demand("status" not in item, "Unknown parameter: status")
            demand(item.get("encrypted_content") == signature_of(thought), "The item could not be verified")
            demand(following.get("role") != "user", "Provided without its required following item")
        elif kind.endswith("_call"):
            waiting.append(item["call_id"])
            demand(len(item["call_id"]) <= 64 and NAME.fullmatch(item.get("name", kind)), "invalid tool call")
            demand(reasoning_of.get(item["call_id"]) in (None, thought), "Provided without its required item")
        elif kind.endswith("_output"):
            demand(item["call_id"] in waiting, "No tool call found for function call output")
            waiting.remove(item["call_id"])
    demand(not waiting, "No tool output found for function call")


def check_messages(seen, reasoning_of):
    body = seen.body
    demand("anthropic-version" in seen.headers, "anthropic-version: header is required")
    check_functions(body, [tool for tool in body.get("tools", []) if "input_schema" in tool], "input_schema")
    demand(json.dumps(body).count('"cache_control": {') <= 4, "A maximum of 4 blocks with cache_control")
    thinking = body.get("thinking", {})
    demand(1024 <= thinking.get("budget_tokens", 1024) < max(body["max_tokens"], 1025), "invalid budget")
    if thinking.get("type") in ("enabled", "adaptive"):
        demand(body.get("tool_choice", {}).get("type") not in ("any", "tool"), "A forced tool cannot think")
    messages = [message for message in body["messages"] if message["role"] != "system"]
    demand(messages[0]["role"] == messages[-1]["role"] == "user", "A user must begin and end")
    waiting, ids = [], set()
    for message in messages:
        content, thought = message["content"], None
        demand(content, "all messages must have non-empty content")
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"] == "tool_result":
                demand(block["tool_use_id"] in waiting, "unexpected `tool_use_id` in `tool_result` blocks")
                demand(block.get("content") or not block.get("is_error"), "content cannot be empty")
                waiting.remove(block["tool_use_id"])
            elif message["role"] == "user":
                demand(not waiting, "`tool_use` ids without `tool_result` blocks immediately after")
            if block["type"] == "text":
                demand(block["text"].strip(), "text content blocks must contain non-whitespace text")
            elif block["type"] == "thinking":
                thought = block["thinking"]
                demand(block["signature"] == signature_of(thought), "Invalid `signature` in `thinking` block")
            elif block["type"] == "tool_use":
                demand(
                    re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]), "tool_use.id: does not match the pattern"
                )
                demand(block["id"] not in ids, "`tool_use` ids must be unique")
                demand(
                    reasoning_of.get(block["id"]) in (None, thought), "A reply must start with its thoughts"
                )
                waiting.append(block["id"])
                ids.add(block["id"])
        demand(message["role"] == "assistant" or not waiting, "`tool_use` ids without `tool_result` blocks")


GEMINI_FIELDS = {
    "contents": list[gemini_types.Content],
    "systemInstruction": gemini_types.Content,
    "tools": list[gemini_types.Tool],
    "toolConfig": gemini_types.ToolConfig,
    "generationConfig": gemini_types.GenerationConfig,
}


def check_types(protocol, body):
    body = without(body, "stream")
    if protocol == "chat":  # DeepSeek has this field too, and demands it back.
        messages = [without(message, "reasoning_content") for message in body["messages"]]
        fit(body | {"messages": messages}, completion_create_params.CompletionCreateParamsBase)
    elif protocol == "responses":
        fit(body, response_create_params.ResponseCreateParamsBase)
    elif protocol == "messages":
        fit(body, message_create_params.MessageCreateParamsBase)
    else:
        for key, value in body.items():
            demand(key in GEMINI_FIELDS, f"Unknown name {key}")
            try:
                TypeAdapter(GEMINI_FIELDS[key]).validate_json(json.dumps(value))
            except ValidationError as error:
                raise Misfit(str(error)) from None


def check_gemini(seen, reasoning_of):
    calls = []
    for content in [*seen.body["contents"], {"parts": [{}]}]:
        demand(parts := content["parts"], "contents.parts must not be empty")
        answered = [part["functionResponse"]["name"] for part in parts if "functionResponse" in part]
        demand(answered == [part["functionCall"]["name"] for part in calls], "one response for each call")
        calls = [part for part in parts if "functionCall" in part]
        for first in calls[:1]:
            owed = reasoning_of.get(first["functionCall"].get("id"))
            demand(given := first.get("thoughtSignature"), "Function call is missing a thought_signature")
            demand(not owed or given == signature_of(owed), "Corrupted thought")


CHECKS = {
    "chat": check_chat,
    "responses": check_responses,
    "messages": check_messages,
    "gemini": check_gemini,
}


class StrictProvider(ScriptedProvider):
    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        self.refusals = []
        self.checks_types = (
            True  # which are narrower than the services, so agents' own requests can miss them
        )
        self.quirk = lambda seen: None  # may raise Failure, as one model among many would
        self.reasoning_of = {}  # by the id of the call that it led to

    def choose(self, name, seen):
        try:
            if self.checks_types:
                check_types(seen.protocol, seen.body)
            CHECKS[seen.protocol](seen, self.reasoning_of)
        except Misfit as misfit:
            self.refusals.append(str(misfit))
            raise Failure(400, str(misfit)) from None
        self.quirk(seen)
        return super().choose(name, seen)

    def compose(self, *arguments):
        answer = super().compose(*arguments)
        if reasoning := answer.message.reasoning:
            self.reasoning_of |= {call.id: reasoning for call in answer.message.tool_calls}
        return answer
