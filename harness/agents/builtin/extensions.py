"""How the built-in agent shows its model instructions, skills and the tools of MCP servers."""

import logging
import re
from typing import Any

from harness.agents.builtin.settings import BuiltinSettings
from harness.agents.builtin.tools import Tool
from harness.agents.extensions.mcp import McpServers
from harness.errors import InfrastructureError
from harness.sandbox.container import Container
from harness.schema import digest
from harness.wire.base import Json, mapping, string

_SKILLS = "You have these skills. When one fits the work, read its file first and follow it."
# Each file's path and front matter.
_LIST_SKILLS = r"""
for folder; do
    for file in "$folder"/*/SKILL.md; do
        [ -f "$file" ] && printf '\n%s\n' "$file" && sed -n '1{/---/!q;d;};/^---/q;p' "$file"
    done
done 2> /dev/null
"""

log = logging.getLogger(__name__)


async def describe_skills(container: Container, folders: list[str]) -> str:
    if not folders:
        return ""
    found = await container.run(
        ["sh", "-c", _LIST_SKILLS, "sh", *folders], timeout_s=60, max_output_bytes=1 << 20
    )
    return f"{_SKILLS}\n{found.output}" if found.output else ""


class McpTools:
    def __init__(self, servers: McpServers, settings: BuiltinSettings) -> None:
        self._servers, self._settings = servers, settings
        self._listed: dict[str, list[Tool]] = {}
        self._called: set[str] = set()

    async def require_answers(self) -> None:
        for server in self._servers.commands:
            await self._list(server)

    async def available(self) -> list[Tool]:
        for server in self._servers.commands:
            try:
                await self._list(server)
            except InfrastructureError as error:  # It worked before round 1, so the agent may have broken it.
                log.warning("%s", error)
        return [tool for server in self._servers.commands for tool in self._listed.get(server, [])]

    async def end_sessions(self) -> None:
        while self._called:
            await self._servers.end_session(self._called.pop())

    async def _list(self, server: str) -> None:
        if server not in self._listed:
            self._listed[server] = [
                self._tool(server, listed) for listed in await self._servers.tools(server)
            ]

    def _tool(self, server: str, listed: dict[str, Any]) -> Tool:
        own_name, settings = string(listed.get("name")), self._settings

        async def run(arguments: Json) -> str:
            self._called.add(server)
            bounds = settings.max_command_timeout_s, settings.max_output_bytes
            return await self._servers.call(server, own_name, arguments, *bounds)

        name = f"mcp__{server}__{own_name}"
        if not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):  # Providers take no other.
            name = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:57] + "_" + digest(name)[:6]
        schema = {"type": "object", "properties": {}} | mapping(listed.get("inputSchema"))
        return Tool(name, string(listed.get("description")) or own_name, schema, run)
