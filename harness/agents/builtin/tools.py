"""The tools that the model is offered, and its calls of them as servers really deliver them."""

import json
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from harness.agents.builtin.settings import BuiltinSettings
from harness.text import storable
from harness.wire.base import Json

BASH = "bash"
USAGE = f'Nothing was run. Call a tool with a JSON object, as in `{BASH}` with {{"command": "ls"}}.'
# How models spell a call. In a reply's text it is one that the server failed to parse.
_CALL_MARKUP = re.compile(
    r"<(\w+:)?tool_call>|<function=|<invoke name=|\[TOOL_CALLS\]|<[|\uff5c](tool.call|DSML)"
)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: Json
    run: Callable[[Json], Awaitable[str]]


class ShellResult(Protocol):
    @property
    def output(self) -> str: ...
    @property
    def exit_code(self) -> int | None: ...
    @property
    def timed_out(self) -> bool: ...


Shell = Callable[[str, float], Awaitable[ShellResult]]


def bash_tool(settings: BuiltinSettings, shell: Shell) -> Tool:
    usual_s, most_s = settings.command_timeout_s, settings.max_command_timeout_s

    async def run(arguments: Json) -> str:
        if not isinstance(command := arguments.get("command"), str) or "\0" in command:
            return USAGE
        timeout_s = usual_s
        with suppress(TypeError, ValueError, OverflowError):  # Parsers of XML calls leave numbers as text.
            if (wanted_s := float(arguments.get("timeout_s", 0))) > 0:
                timeout_s = min(wanted_s, most_s)
        result = await shell(storable(command), timeout_s)
        if result.timed_out:
            ending = f"killed after {timeout_s:g} s"
        else:
            ending = "killed" if result.exit_code is None else f"exit code {result.exit_code}"
        return f"{result.output.rstrip()}\n[{ending}]".lstrip("\n")

    timeout = {"type": "number", "description": f"Seconds; {usual_s:g} by default, {most_s:g} at most."}
    properties = {"command": {"type": "string"}, "timeout_s": timeout}
    schema = {"type": "object", "properties": properties, "required": ["command"]}
    return Tool(BASH, settings.tool_description, schema, run)


def read_arguments(given: object) -> Json | None:
    """Servers deliver JSON text, an object (llama.cpp), or text that they have encoded twice."""
    with suppress(ValueError, RecursionError):
        for _ in range(2):
            given = json.loads(given or "{}", strict=False) if isinstance(given, str) else given
        json.dumps(given, allow_nan=False)  # Python takes NaN for JSON, and no server does.
        return given if isinstance(given, dict) else None
    return None


def read_name(given: object) -> str:
    """Without the markup that servers leave on it, as in `functions.bash<|channel|>commentary`."""
    found = re.match(r"\s*(?:functions\.)?([\w-]{1,64})", given if isinstance(given, str) else "", re.ASCII)
    return found[1] if found else "unnamed"


def holds_a_call(text: str) -> bool:
    return bool(_CALL_MARKUP.search(text))
