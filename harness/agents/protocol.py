"""What the loop asks of an agent. The base class itself is `nop`."""

import asyncio
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from harness.errors import InfrastructureError
from harness.records.history import read_history
from harness.records.layout import RunFolder
from harness.sandbox.container import Container, Result
from harness.sandbox.docker.engine import Engine

AGENT_FOLDER = "/.agent"  # for an agent's own program; never part of a snapshot
STAND_IN_KEY = "not-a-key"
MAX_LOG_BYTES = 1 << 20


@dataclass(frozen=True)
class Assignment:
    number: int  # of the round, from 1
    prompt: str
    container: Container
    folder: RunFolder
    gateway_url: str | None  # as the agent reaches it; None without a model
    earlier_prompts: Sequence[str] = ()  # of the conversation that a fork carries on
    step: int = 0  # of the task, from 0
    begins_step: bool = False  # A later step's first round begins a new conversation, as round 1 does.

    @property
    def agents_round(self) -> int:
        """As the agent counts them, with those of the run that was forked."""
        return len(self.earlier_prompts) + self.number

    @property
    def continues(self) -> bool:
        return self.agents_round > 1 and not self.begins_step


class Agent:
    runs_on_host = False  # Then its model calls need no relay.

    async def volumes(self, engine: Engine) -> dict[str, str]:
        """Installs whatever it needs, once, and returns the volumes to mount."""
        return {}

    async def move_in(self, container: Container) -> None:
        """Once per container, before its first round there."""

    async def require_tools(self) -> None:
        """Before round 1, off the clock. Raises InfrastructureError if a tool that it is promised fails."""

    async def lost_tool(self) -> str | None:
        """After a round: says which tool that lies beyond the agent's reach has stopped working."""
        return None

    async def play(self, assignment: Assignment) -> int | None:
        """One round, which is cancelled at a limit. Returns an exit code, for the record only."""
        return 0


async def with_unheard_prompts(assignment: Assignment, *, all_of_them: bool = False) -> str:
    """An agent may not have saved the prompt of a round that was cut before the model had answered."""
    rounds = (
        (await asyncio.to_thread(read_history, assignment.folder)).step_rounds if assignment.continues else []
    )
    unheard = takewhile(lambda it: all_of_them or (it.was_cut and not it.calls), rounds[::-1])
    inherited = assignment.earlier_prompts if all_of_them else []
    return "\n\n".join([*inherited, *reversed([earlier.prompt for earlier in unheard]), assignment.prompt])


def direct_env(container: Container) -> dict[str, str]:
    """Keeps calls to the gateway away from a proxy that the image or the task names."""
    env = container.blueprint.declared_env
    if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in env):
        return {}
    hosts = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1"]))
    return {"no_proxy": hosts, "NO_PROXY": hosts}


async def run_logged(assignment: Assignment, command: Coroutine[Any, Any, Result]) -> int | None:
    """Keeps the command's output as the round's log, also when the round is cut short."""

    def save(done: asyncio.Task[Result]) -> None:
        if not done.cancelled() and not done.exception():
            with suppress(OSError):  # A full disk is reported by the journal.
                assignment.folder.agent_log(assignment.number).write_text(
                    done.result().output, encoding="utf-8"
                )

    running = asyncio.create_task(command)
    running.add_done_callback(save)
    result = await asyncio.shield(running)
    if not result.started and assignment.number == 1:  # Later, it is the agent that removed its own program.
        raise InfrastructureError(f"the agent {result.output.strip()}", retry=False)
    return result.exit_code
