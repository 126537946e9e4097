"""`agent=builtin`: its conversation runs on the host, and only its commands run in the container."""

import asyncio
import json
from contextlib import suppress

from harness.agents.builtin.bash import Bash
from harness.agents.builtin.conversation import play_round
from harness.agents.builtin.extensions import McpTools, describe_skills
from harness.agents.builtin.history import HistoryItem, user
from harness.agents.extensions.mcp import McpServers
from harness.agents.extensions.skills import bring_skills
from harness.agents.protocol import Agent, Assignment
from harness.agents.settings import AgentSettings
from harness.files import replacing
from harness.models import Model
from harness.records.history import read_history
from harness.records.layout import RunFolder
from harness.sandbox.blame import BrokenFromInside
from harness.sandbox.container import Container
from harness.tasks.build import BuildSettings
from harness.tasks.task import Task
from harness.tasks.text_files import read_text


class BuiltinAgent(Agent):
    runs_on_host = True

    def __init__(self, settings: AgentSettings, model: Model, task: Task, build: BuildSettings) -> None:
        assert settings.builtin
        self._settings, self._extensions = settings.builtin, settings.extensions
        self._model, self._task = model, task
        self._servers = McpServers(task, build)
        self._mcp_tools = McpTools(self._servers, self._settings)

    async def move_in(self, container: Container) -> None:
        await self._servers.move_in(container)
        self._skill_folders = await bring_skills(container, self._task, self._extensions)
        self._bash = Bash(container, self._settings.max_output_bytes)
        with suppress(BrokenFromInside):  # It may have broken its own .bashrc in an earlier round.
            await self._bash.move_in()

    async def lost_tool(self) -> str | None:
        return await self._servers.lost_remote()

    async def require_tools(self) -> None:
        await self._mcp_tools.require_answers()

    async def play(self, assignment: Assignment) -> int | None:
        folder, url = assignment.folder, assignment.gateway_url or ""
        settings = self._settings.model_copy(update={"system_prompt": await self._system_prompt(assignment)})
        tools = await self._mcp_tools.available()
        earlier = 0 if assignment.begins_step else assignment.number - 1
        history = await asyncio.to_thread(conversation_after, folder, earlier)
        try:
            await play_round(settings, self._model, url, assignment.prompt, history, self._bash.run, tools)
        finally:
            with replacing(folder.conversation(assignment.number), durable=False) as file:
                file.write(json.dumps(history).encode())
        await self._mcp_tools.end_sessions()
        return None

    async def _system_prompt(self, assignment: Assignment) -> str:
        instructions = read_text(path) if (path := self._extensions.instructions) else ""
        skills = await describe_skills(assignment.container, self._skill_folders)
        return "\n\n".join(filter(None, [self._settings.system_prompt, instructions, skills]))


def conversation_after(folder: RunFolder, number: int) -> list[HistoryItem]:
    """A round that was cut before it saved anything still adds its prompt."""
    if number == 0 and not folder.conversation(0).exists():  # Only a fork has one.
        return []
    try:
        saved: list[HistoryItem] = json.loads(folder.conversation(number).read_bytes())
    except (FileNotFoundError, ValueError):
        history = read_history(folder)
        earlier = number - 1 if number > history.step_rounds[0].number else 0
        return [*conversation_after(folder, earlier), user(history.rounds[number - 1].prompt, is_prompt=True)]
    return saved
