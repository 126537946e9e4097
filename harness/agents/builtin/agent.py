"""`agent=builtin`: its conversation runs on the host, and only its commands run in the container."""

import asyncio
import json
from contextlib import suppress

from harness.agents.builtin.bash import Bash
from harness.agents.builtin.conversation import play_round
from harness.agents.builtin.history import HistoryItem, user
from harness.agents.builtin.settings import BuiltinSettings
from harness.agents.protocol import Agent, Assignment
from harness.files import replacing
from harness.models import Model
from harness.records.history import read_history
from harness.records.layout import RunFolder
from harness.sandbox.container import Container
from harness.sandbox.link import SupervisorError, SupervisorLost


class BuiltinAgent(Agent):
    runs_on_host = True

    def __init__(self, settings: BuiltinSettings, model: Model) -> None:
        self._settings, self._model = settings, model

    async def move_in(self, container: Container) -> None:
        self._bash = Bash(container, self._settings.max_output_bytes)
        with suppress(
            SupervisorLost, SupervisorError
        ):  # It may have broken its own .bashrc in an earlier round.
            await self._bash.move_in()

    async def play(self, assignment: Assignment) -> int | None:
        folder, url = assignment.folder, assignment.gateway_url or ""
        history = await asyncio.to_thread(_conversation_after, folder, assignment.number - 1)
        try:
            await play_round(self._settings, self._model, url, assignment.prompt, history, self._bash.run)
        finally:
            with replacing(folder.conversation(assignment.number), durable=False) as file:
                file.write(json.dumps(history).encode())
        return None


def _conversation_after(folder: RunFolder, number: int) -> list[HistoryItem]:
    """A round that was cut before it saved anything still adds its prompt."""
    if number == 0:
        return []
    try:
        saved: list[HistoryItem] = json.loads(folder.conversation(number).read_bytes())
    except (FileNotFoundError, ValueError):
        prompt = read_history(folder).rounds[number - 1].prompt
        return [*_conversation_after(folder, number - 1), user(prompt, is_prompt=True)]
    return saved
