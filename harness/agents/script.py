"""`agent=script`: the user's own executable, run once a round."""

import shlex
from pathlib import Path

from harness.agents.protocol import (
    AGENT_FOLDER,
    MAX_LOG_BYTES,
    STAND_IN_KEY,
    Agent,
    Assignment,
    direct_env,
    run_logged,
    with_unheard_prompts,
)
from harness.models import Model
from harness.sandbox.container import Container
from harness.snapshots.host_files import read_file
from harness.snapshots.tree import FileInfo, read


class ScriptAgent(Agent):
    def __init__(self, path: Path, model: Model | None) -> None:
        self._name, self._program, self._model = path.name, read_file(path)._replace(mode=0o755), model

    async def move_in(self, container: Container) -> None:
        await container.put(AGENT_FOLDER, {self._name: self._program})

    async def play(self, assignment: Assignment) -> int | None:
        env = {"HARNESS_ROUND": str(assignment.agents_round)}
        if self._model and (url := assignment.gateway_url):
            env |= {"OPENAI_BASE_URL": f"{url}/v1", "ANTHROPIC_BASE_URL": url, "GOOGLE_GEMINI_BASE_URL": url}
            env |= dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"], STAND_IN_KEY)
            env |= {"HARNESS_MODEL": self._model.name} | direct_env(assignment.container)
        prompt = await with_unheard_prompts(assignment) if self._model else assignment.prompt
        argv = [*interpreter(self._program), f"{AGENT_FOLDER}/{self._name}"]
        command = assignment.container.run(argv, env=env, stdin=prompt, max_output_bytes=MAX_LOG_BYTES)
        return await run_logged(assignment, command)


def interpreter(program: FileInfo) -> list[str]:
    """What to put before a program's path. We stand in for `env`, so that a missing one shows as such."""
    first_line = next(read(program), b"").partition(b"\n")[0]
    if first_line.startswith(b"\x7fELF"):
        return []
    if not first_line.startswith(b"#!"):
        return ["bash"]
    words = shlex.split(first_line[2:].decode(errors="replace"))
    return words[1:] if len(words) == 2 and words[0].endswith("/env") else []
