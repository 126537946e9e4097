"""Makes each MCP server a program in the container that speaks stdio, and calls its tools."""

import asyncio
import json
import posixpath
import shlex
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from harness.agents.cli import registries
from harness.agents.protocol import AGENT_FOLDER, direct_env
from harness.errors import InfrastructureError
from harness.sandbox.blame import BrokenFromInside
from harness.sandbox.container import Container, Result
from harness.sandbox.toolkit import PYTHON
from harness.snapshots.host_files import read_file, read_folder
from harness.snapshots.tree import FOLDER, Tree, text_file
from harness.tasks.build import BuildSettings
from harness.tasks.host_variables import redact
from harness.tasks.mcp_servers import filled
from harness.tasks.task import McpServer, Task

ROOT = f"{AGENT_FOLDER}/mcp"  # Never in a snapshot, so the secrets in it are not saved.
PATIENCE_S, START_S = 30, 120  # for a server to listen; for it to answer
LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "main")
MAX_LIST_BYTES = 16 << 20
PRELOADS = ("LD_PRELOAD", "LD_AUDIT")  # The image's are not for the toolkit's Python.


class McpServers:
    def __init__(self, task: Task, build: BuildSettings) -> None:
        self._task, self._build = task, build
        self.commands = {name: f"{ROOT}/{name}/start" for name in task.mcp_servers}

    async def move_in(self, container: Container) -> None:
        self._container = container
        if self.commands:
            await container.put(ROOT, await asyncio.to_thread(self._files), owner=container.owner)

    async def require_answers(self) -> None:
        """Agents carry on without a server that fails, and the run would be scored as if they had had it."""
        await asyncio.gather(*map(self.tools, self.commands))

    async def lost_remote(self) -> str | None:
        """The agent could itself have stopped a server in its container or in a sidecar."""
        for name, server in self._task.mcp_servers.items():
            host = urlsplit(filled(server).url or "").hostname
            if host and host not in LOCAL_HOSTS and not self._task.is_sidecar(host):
                try:
                    await self.tools(name)
                except BrokenFromInside:
                    return None
                except InfrastructureError as error:
                    return str(error)
        return None

    async def tools(self, name: str) -> list[dict[str, Any]]:
        result = await self._ask("list", name, START_S, MAX_LIST_BYTES)
        if result.exit_code != 0 or result.truncated:
            is_local = bool(self._task.mcp_servers[name].command)
            hint = "\nIt runs in the container. Its `files` key copies in a file or folder." * is_local
            reason = redact(result.output.strip()[-2000:], self._task)
            raise InfrastructureError(
                f"the MCP server {name} does not work: {reason}{hint}", retry=not is_local
            )
        tools: list[dict[str, Any]] = json.loads(result.output)
        return tools

    async def call(self, name: str, tool: str, arguments: object, timeout_s: float, max_bytes: int) -> str:
        call = json.dumps({"name": tool, "arguments": arguments})
        return (await self._ask("call", name, timeout_s, max_bytes, call)).output or "[no output]"

    async def end_session(self, name: str) -> None:
        await self._ask("stop", name, 5, 1000)

    async def _ask(self, action: str, name: str, timeout_s: float, max_bytes: int, stdin: str = "") -> Result:
        return await self._container.run(
            [*PYTHON, f"{ROOT}/client.py", action, self.commands[name], str(timeout_s)],
            env=dict.fromkeys(PRELOADS, ""),
            stdin=stdin,
            timeout_s=2 * timeout_s + 5,
            max_output_bytes=max_bytes,
        )

    def _files(self) -> Tree:
        tree = read_folder(Path(__file__).with_name("guest"))
        for name, server in self._task.mcp_servers.items():
            own = _own_files(server)
            connect = shlex.join([*PYTHON, f"{ROOT}/connect.py", f"{ROOT}/{name}/server.json"])
            tree |= {name: FOLDER, **{f"{name}/files/{path}".rstrip("/"): it for path, it in own.items()}}
            tree[f"{name}/start"] = text_file(
                f"#!/bin/sh\nunset {' '.join(PRELOADS)}\nexec {connect}\n".encode(), 0o755
            )
            tree[f"{name}/server.json"] = text_file(
                json.dumps(self._describe(name, filled(server), own)).encode()
            )
            if server.url:
                tree["authorities.pem"] = text_file(
                    registries.certificates(self._build.ca_certificates).encode()
                )
        return tree

    def _describe(self, name: str, server: McpServer, own: Tree) -> dict[str, Any]:
        def located(word: str) -> str:
            path = posixpath.normpath(word)
            return f"{ROOT}/{name}/files/{path}" if path in own else word

        container = self._container
        env = container.blueprint.declared_env | direct_env(container)
        return server.model_dump(include={"transport", "url", "headers"}) | {
            "argv": [located(word) for word in (server.command, *server.args)] if server.command else None,
            "env": env | ({"SSL_CERT_FILE": f"{ROOT}/authorities.pem"} if server.url else server.env),
            "cwd": container.workdir,
            "patience_s": PATIENCE_S,
        }


def _own_files(server: McpServer) -> Tree:
    if server.files and server.files.is_file():
        return {"": FOLDER, server.files.name: read_file(server.files)}
    return read_folder(server.files) if server.files else {}
