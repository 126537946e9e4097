"""How each agent's shell tool takes a command."""

import json

from harness.wire.base import Json, mapping, mappings, string
from harness.wire.conversation import ToolCall

_SHELL_TOOLS = ("bash", "run_shell_command", "exec_command", "shell_command", "shell", "ipython", "exec")
_PLACEHOLDERS: Json = {"string": "Run the command", "boolean": False, "integer": 600000, "number": 600000}


def shell_call(tools: list[Json], command: str) -> ToolCall | None:
    offered = _by_name(tools)
    for name in filter(offered.__contains__, _SHELL_TOOLS):
        return tool_call(tools, name, _arguments(name, offered[name][0], command))
    return None


def tool_call(tools: list[Json], name: str, arguments: Json | str) -> ToolCall:
    """Text is sent as it is to a tool that takes free text, and as `input` to a function."""
    tool, namespace = _by_name(tools).get(name.lower(), ({"name": name}, ""))
    if tool.get("type") == "custom" and isinstance(arguments, str):
        return ToolCall("", tool["name"], arguments, namespace, "free_text")
    given = {"input": arguments} if isinstance(arguments, str) else arguments
    return ToolCall("", tool["name"], json.dumps(given), namespace)


def _by_name(tools: list[Json]) -> dict[str, tuple[Json, str]]:
    offered = {}
    for outer in tools:
        namespace = string(outer.get("name")) if outer.get("type") == "namespace" else ""
        for tool in mappings(outer.get("tools")) if namespace else [mapping(outer.get("function")) or outer]:
            offered[string(tool.get("name")).lower()] = tool, namespace
    return offered


def _arguments(name: str, tool: Json, command: str) -> Json | str:
    if name == "exec":
        return f"text(await tools.exec_command({json.dumps({'cmd': command})}))"
    if name == "ipython":
        return {"code": f"%%bash\n{command}"}
    schema = mapping(tool.get("parameters") or tool.get("input_schema") or tool.get("parametersJsonSchema"))
    types = {
        key: str(mapping(value).get("type")).lower()
        for key, value in mapping(schema.get("properties")).items()
    }
    field = "cmd" if "cmd" in types else "command"
    required = {key: _PLACEHOLDERS.get(types.get(key, "")) for key in schema.get("required", [])}
    return required | {field: ["bash", "-c", command] if types.get(field) == "array" else command}
