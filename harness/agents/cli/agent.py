"""Plays any command-line agent from its settings."""

import asyncio
import json
import logging
from pathlib import PurePosixPath
from typing import Any

from harness.agents.cli.install import ensure_installed, install_values
from harness.agents.cli.placeholders import Values, as_environment, as_text, fill
from harness.agents.cli.settings import Files
from harness.agents.extensions.mcp import McpServers
from harness.agents.extensions.skills import bring_skills
from harness.agents.protocol import (
    MAX_LOG_BYTES,
    STAND_IN_KEY,
    Agent,
    Assignment,
    direct_env,
    run_logged,
    with_unheard_prompts,
)
from harness.agents.settings import AgentSettings
from harness.models import Model
from harness.records.history import read_history
from harness.sandbox.container import Container, Result
from harness.sandbox.docker.engine import Engine
from harness.snapshots.tree import FOLDER, Tree, text_file
from harness.tasks.build import BuildSettings
from harness.tasks.network import kind
from harness.tasks.task import Task
from harness.tasks.text_files import read_text

# Checkpointed like any file outside the workdir. $HOME would not do: it can be the workdir, or read-only.
STATE = "/.agent-state"
CHECK_S = 120
_COPY_SKILLS = 'mkdir -p "$0"; for folder; do cp -RLf "$folder"/* "$0"; chmod -R u+w "$0"; done'

log = logging.getLogger(__name__)


class CliAgent(Agent):
    def __init__(self, settings: AgentSettings, model: Model, task: Task, build: BuildSettings) -> None:
        assert settings.cli
        self._task, self._servers = task, McpServers(task, build)
        self._settings, self._cli, self._model, self._build = settings, settings.cli, model, build

    async def volumes(self, engine: Engine) -> dict[str, str]:
        return await ensure_installed(engine, self._settings, self._build)

    async def move_in(self, container: Container) -> None:
        self._skill_folders = await bring_skills(container, self._task, self._settings.extensions)
        await self._servers.move_in(container)

    async def lost_tool(self) -> str | None:
        return await self._servers.lost_remote()

    async def require_tools(self) -> None:
        await self._servers.require_answers()

    async def check(self, container: Container) -> Result:
        """Whether it starts in this container at all. No model is at the address."""
        values = self._values(container, "http://127.0.0.1:1", 1)
        await self._write_files(container, values, afresh=True)
        return await self._run(container, self._cli.check, values, timeout_s=CHECK_S)

    async def play(self, assignment: Assignment) -> int | None:
        container = assignment.container
        values = self._values(container, assignment.gateway_url or "", assignment.agents_round)
        resumes = assignment.continues and await self._has_conversation(container, values)
        # With no conversation, it was killed before it saved the task, or it deleted it.
        prompt = await with_unheard_prompts(assignment, all_of_them=not resumes)
        await self._write_files(container, values, afresh=not resumes)  # The address differs by container.
        if self._skill_folders and not resumes:
            place = f"{STATE}/{self._cli.extensions.skills}"
            await container.run(["sh", "-c", _COPY_SKILLS, place, *self._skill_folders])
        command = self._cli.resume if resumes else self._cli.first
        exit_code = await run_logged(assignment, self._run(container, command, values, stdin=prompt))
        if resumes and exit_code:
            await self._warn_if_silent(assignment)
        return exit_code

    async def _warn_if_silent(self, assignment: Assignment) -> None:
        """It is scored, since it may have broken its own state. But the fault may be in its file."""
        played = (await asyncio.to_thread(read_history, assignment.folder)).current
        if played and not played.calls:
            place = assignment.folder.agent_log(assignment.number)
            log.warning("%s failed to resume: its model never answered. See %s", self._settings.name, place)

    async def _has_conversation(self, container: Container, values: Values) -> bool:
        return (await self._run(container, self._cli.resumable, values)).exit_code == 0

    async def _run(
        self,
        container: Container,
        command: str,
        values: Values,
        stdin: str = "",
        timeout_s: float | None = None,
    ) -> Result:
        own = {name: as_text(value) for name, value in fill(self._cli.env, values).items()}
        return await container.run(
            ["sh", "-c", f"{self._cli.setup}\n{command}"],
            env=direct_env(container) | as_environment(values) | own,
            stdin=stdin,
            timeout_s=timeout_s,
            max_output_bytes=MAX_LOG_BYTES,
        )

    async def _write_files(self, container: Container, values: Values, *, afresh: bool) -> None:
        tree: Tree = {"": FOLDER._replace(content=[]) if afresh else FOLDER}  # No names: all else goes.
        for path, content in self._files(values).items():
            text = content if isinstance(content, str) else json.dumps(content)
            tree |= {str(parent): FOLDER for parent in PurePosixPath(path).parents[:-1]}
            tree[str(PurePosixPath(path))] = text_file(text.encode(), 0o755 if text[:2] == "#!" else 0o644)
        await container.put(STATE, tree, owner=container.owner)

    def _files(self, values: Values) -> Files:
        places, instructions = self._cli.extensions, self._settings.extensions.instructions
        files = {
            path: it if isinstance(it, str) else fill(it, values) for path, it in self._cli.files.items()
        }
        if self._servers.commands:
            files = _joined(fill(places.mcp_settings, values), files)
        for name, command in self._servers.commands.items():
            files = _joined(
                files, fill(places.mcp_servers, values | {"MCP_NAME": name, "MCP_COMMAND": command})
            )
        if instructions and places.instructions:
            files = _joined(files, {places.instructions: read_text(instructions)})
        return files

    def _values(self, container: Container, url: str, round_number: int) -> Values:
        from harness.gateway.prices import context_window

        cli, model = self._cli, self._model
        # With none in common, the gateway translates.
        protocol = next(name for name in [*model.provider.protocols, *cli.protocols] if name in cli.protocols)
        return {
            **install_values(container.engine, self._settings),
            "STATE": STATE,
            "ROUND": round_number,
            "NETWORK": kind(container.blueprint.network),
            "URL": url,
            "KEY": STAND_IN_KEY,
            "MODEL": model.name,
            "PROVIDER": cli.providers.get(f"{model.provider_name}/{protocol}"),
            "PROTOCOL": protocol,
            "REASONING": model.reasoning and cli.reasoning[model.reasoning],
            "THINKS": model.reasoning not in (None, "none"),
            "CONTEXT_WINDOW": context_window(model),
            "CONTEXT_CAP": model.context_window,
            "MAX_OUTPUT_TOKENS": model.max_output_tokens,
            **cli.protocols[protocol],
        }


def _joined(first: Any, second: Any) -> Any:
    """Mappings are merged, and text and lists follow each other."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {key: _joined(first.get(key), item) for key, item in second.items()}
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n{second}"
    return first + second if isinstance(first, list) and isinstance(second, list) else second
