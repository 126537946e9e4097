"""Gets one engine ready for a sweep's command-line agents, before anything is spent."""

import asyncio
from contextlib import suppress

from harness.agents.cli.agent import CliAgent
from harness.environment.agent_fit import NO_TASK, explain, why_unfit
from harness.environment.task_environment import ensure_environment
from harness.errors import BadInput, InfrastructureError, refuse
from harness.loop.runtime import Runtime
from harness.sandbox.docker.engine import Engine
from harness.sweep.plan import Cell, Plan
from harness.tasks.task import Task

IMAGES_AT_ONCE = 4
IMAGES_TRIED = 8  # Each of the others is tried when its first run begins, since there can be hundreds.


async def prepare_agents(runtime: Runtime, plan: Plan, cells: list[Cell]) -> None:
    """Installs each agent and starts it once in the first images. Raises BadInput for what cannot work."""
    if plan.regraded_from:  # No agent will play.
        return
    engine, build = runtime.engine, plan.settings.build
    entries = [(index, plan.entries[index]) for index in sorted({cell.entry for cell in cells})]
    agents = {
        index: CliAgent(entry.agent, entry.model, NO_TASK, build)
        for index, entry in entries
        if entry.agent.cli and entry.model
    }
    installs = await asyncio.gather(*(_install(engine, agent) for agent in agents.values()))
    refuse(filter(None, installs))
    slots = asyncio.Semaphore(IMAGES_AT_ONCE)
    unfit: dict[tuple[str, str], dict[str, None]] = {}

    async def try_out(cell: Cell) -> None:
        task, entry = plan.task_of(cell), plan.entries[cell.entry]
        async with slots:
            # A failure is this task's error, when its turn comes.
            with suppress(InfrastructureError, BadInput), runtime.images.holding([task], build):
                await runtime.images.wait_for(task, build)
                environment = await ensure_environment(engine, task, build, "")
                if problem := await why_unfit(environment, entry.agent, entry.model, build):
                    unfit.setdefault((entry.agent.name, problem), {})[task.name] = None

    played = [(cell, _start_of(plan.tasks[cell.task].task)) for cell in cells if cell.entry in agents]
    first_images = list(dict.fromkeys(image for _, image in played))[:IMAGES_TRIED]
    await asyncio.gather(*(try_out(cell) for cell, image in played if image in first_images))
    refuse(explain(name, problem, sorted(tasks)) for (name, problem), tasks in sorted(unfit.items()))


def _start_of(task: Task) -> str:
    """What makes the image that its runs start from."""
    return repr([task.image, task.repository, task.setup])


async def _install(engine: Engine, agent: CliAgent) -> str | None:
    try:
        await agent.volumes(engine)
    except InfrastructureError as error:
        return str(error)
    return None
