"""MCP servers as tasks and users write them."""

import json
import re
import shlex
from collections.abc import Collection
from typing import Any

from harness.schema import parse
from harness.tasks.host_variables import resolve
from harness.tasks.task import HostVariable, McpServer, Task

NAME = re.compile(r"[A-Za-z0-9_-]{1,40}")  # Agents make it a part of each tool's name.
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}\"\\]*))?\}")


def mcp_server(keys: dict[str, Any], source: object, *, expand: Collection[str]) -> McpServer:
    """Under the keys in `expand`, `${NAME}` and `${NAME:-default}` stand for variables of the host."""
    uses = _VARIABLE.finditer(json.dumps([keys.get(key) for key in expand], ensure_ascii=False))
    variables = {use[0]: HostVariable(name=use[1], default=use[2]) for use in uses}
    transport = "http" if keys["transport"] == "streamable-http" else keys["transport"]
    return parse(McpServer, keys | {"transport": transport, "variables": variables}, source)


def filled(server: McpServer) -> McpServer:
    """With the host's values, which must never be saved."""
    values = resolve(server.variables)

    def fill(value: Any) -> Any:
        match value:
            case str():
                return _VARIABLE.sub(lambda use: values.get(use[0], use[0]), value)
            case list():
                return [fill(item) for item in value]
            case dict():
                return {key: fill(item) for key, item in value.items()}
        return value

    return server.model_copy(update={name: fill(value) for name, value in server})


def told_in_words(task: Task, *, skills: bool, servers: bool) -> Task:
    """For an agent that has no notion of them, they move to the end of the instruction."""
    notes, update = [], dict[str, Any]()
    if skills and task.skills_dir:
        notes.append(f"Skills for this task are in {task.skills_dir}.")
        update["skills_dir"] = None
    for name, server in task.mcp_servers.items() if servers else []:
        place = server.url or shlex.join([server.command or "", *server.args])
        transport = "streamable-http" if server.transport == "http" else server.transport
        notes.append(f"The MCP server '{name}' is available ({transport}): {place}")
        update["mcp_servers"] = {}
    return task.model_copy(update=update | {"instruction": "\n\n".join([task.instruction, *notes])})
