"""Runs an image's entrypoint beside the supervisor, and waits until what it starts is ready."""

import asyncio
import re

from harness import clock
from harness.sandbox.container import Container, Result
from harness.sandbox.docker.images import Image
from harness.tasks.task import HealthCheck, Startup

IDLE = ["sh", "-c", "sleep infinity"]  # the command that the entrypoint is given
LOOK_EVERY_S = 0.05
# Without a health check, nothing says when a service is ready, or whether there will be one.
SETTLE_S, PATIENCE_S = 2, 10


def first_command(image: Image, startup: Startup | None) -> list[str]:
    """Empty if it would only keep the container alive."""
    command = [*image.entrypoint, *(IDLE if startup.command is None else startup.command)] if startup else []
    return [] if _is_idle(command) else command


def _is_idle(command: list[str]) -> bool:
    return bool(re.fullmatch(r"(\S*sh -c )?(sleep infinity|tail -f /dev/null)", " ".join(command)))


def has_work(image: Image, startup: Startup | None) -> bool:
    return bool(startup and (first_command(image, startup) or image.health or startup.health))


async def start_up(container: Container, startup: Startup | None) -> str | None:
    """Returns what went wrong, if anything did."""
    if startup is None:
        return None
    image = container.blueprint.image
    checks = list(filter(None, [image.health, startup.health]))
    if command := first_command(image, startup):
        running = asyncio.create_task(container.run(command, cwd=image.workdir, user="", role="entrypoint"))
        try:
            await _settle(container, running)
            if running.done() and (result := running.result()).exit_code:
                tail = result.output[-3000:]
                return f"the image's entrypoint ended with exit code {result.exit_code}:\n{tail}"
        finally:
            running.cancel()  # Only the waiting for it.
    for check in checks:
        if problem := await until_healthy(container, check):
            return problem
    return None


async def _settle(container: Container, running: asyncio.Task[Result]) -> None:
    began = clock.now()
    while (waited_s := clock.now() - began) < PATIENCE_S:
        await asyncio.sleep(LOOK_EVERY_S)
        commands, listens = await container.command_lines(), await container.listens()
        others = [command for command in commands if not _is_idle(command)]
        handed_over = running.done() or len(others) < len(commands)
        if (handed_over and (listens or not others)) or (waited_s > SETTLE_S and (handed_over or listens)):
            return


async def until_healthy(container: Container, check: HealthCheck) -> str | None:
    """Asks more often than the task says, and for as long."""
    if not check.command:
        return None
    waited_s, pause_s = 0.0, LOOK_EVERY_S
    deadline = clock.now() + check.patience_s + 3 * check.timeout_s
    while (result := await container.run(check.command, user="", timeout_s=check.timeout_s)).exit_code != 0:
        if waited_s >= check.patience_s or clock.now() > deadline:
            shown = check.command if isinstance(check.command, str) else " ".join(check.command)
            shown = shown.removeprefix("/bin/sh -c ")
            return f"the health check never passed: {shown}\n{result.output[-3000:]}".strip()
        await asyncio.sleep(pause_s)
        waited_s, pause_s = waited_s + pause_s, min(2 * pause_s, 1)
    return None
