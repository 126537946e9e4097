"""Any agent's tools as plain functions, which every provider takes, and the model's calls back again."""

import json
import re
from dataclasses import replace

from harness.schema import digest
from harness.wire.base import Json, mapping, mappings
from harness.wire.conversation import Tool, ToolCall
from harness.wire.sse import json_object
from harness.wire.translation.dialect import arguments_of

_NAME = re.compile(r"[A-Za-z_][\w-]{0,63}", re.ASCII)
_DEFAULT_NAMESPACE = "functions"
_FREE_TEXT_NOTE = "\n\nHere this tool is called with a JSON object. Give its whole raw text as `input`."
_FREE_TEXT_SCHEMA = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
_COMBINATIONS = ("anyOf", "oneOf", "allOf")


def function_name(tool: Tool | ToolCall) -> str:
    name = tool.name if tool.namespace in ("", _DEFAULT_NAMESPACE) else f"{tool.namespace}__{tool.name}"
    if _NAME.fullmatch(name):
        return name
    return "_" + re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[-54:] + "_" + digest(name)[:8]


def as_function(tool: Tool) -> Tool:
    if tool.kind == "free_text":
        return Tool(function_name(tool), tool.description + _FREE_TEXT_NOTE, _FREE_TEXT_SCHEMA)
    return Tool(function_name(tool), tool.description, _plain_object(tool.schema))


def _plain_object(schema: Json) -> Json:
    """Providers demand `properties`, and refuse a choice between schemas at the top."""
    properties = mapping(schema.get("properties"))
    for choice in (choice for key in _COMBINATIONS for choice in mappings(schema.get(key))):
        properties = mapping(choice.get("properties")) | properties
    kept = {key: value for key, value in schema.items() if key not in (*_COMBINATIONS, "$schema")}
    return kept | {"type": "object", "properties": properties}


def as_function_call(call: ToolCall) -> ToolCall:
    """Servers parse the history, and would refuse it for ever after one call that is not JSON."""
    if call.kind == "free_text":
        arguments = json.dumps({"input": call.arguments}, ensure_ascii=False)
    elif json_object(call.arguments) is None:
        arguments = json.dumps(arguments_of(call), ensure_ascii=False)
    else:
        arguments = call.arguments
    return ToolCall(call.id, function_name(call), arguments)


def as_offered(call: ToolCall, tools: list[Tool]) -> ToolCall:
    """A call to a function, as a call to the agent's tool. One to no known tool is the agent's to answer."""
    named = [tool for tool in tools if function_name(tool) == call.name]
    # The agent's prompt may name a tool without its namespace.
    tool = next(iter(named or [tool for tool in tools if tool.name == call.name]), Tool(call.name))
    arguments = call.arguments.strip() or "{}"
    if tool.kind == "free_text":
        given = json_object(arguments) or {}
        text = given.get("input", next(iter(given.values())) if len(given) == 1 else None)
        arguments = text if isinstance(text, str) else call.arguments
    return replace(call, name=tool.name, arguments=arguments, namespace=tool.namespace, kind=tool.kind)
