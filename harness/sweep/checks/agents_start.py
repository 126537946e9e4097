"""Gets one engine ready for a sweep's command-line agents, before anything is spent."""

import asyncio
from contextlib import suppress

from harness.agents.cli.agent import CliAgent
from harness.environment.task_environment import Environment, ensure_environment
from harness.errors import BadInput, InfrastructureError, refuse
from harness.locations import cache
from harness.sandbox.docker.engine import Engine
from harness.schema import digest
from harness.sweep.entry import Entry
from harness.sweep.plan import Cell, Plan
from harness.tasks.task import Task

IMAGES_AT_ONCE = 4
TASKS_NAMED = 20
NO_TASK = Task(suite="", name="", origin="", instruction="")  # Installs and checks depend on none.


async def prepare_agents(engine: Engine, plan: Plan, cells: list[Cell]) -> None:
    """Installs each agent and starts it once in each image. Raises BadInput for what cannot work."""
    if plan.regraded_from:  # No agent will play.
        return
    entries = [(index, plan.entries[index]) for index in sorted({cell.entry for cell in cells})]
    agents = {
        index: CliAgent(entry.agent, entry.model, NO_TASK, plan.settings.build)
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
            with suppress(InfrastructureError, BadInput):  # That is this task's error, when its turn comes.
                environment = await ensure_environment(engine, task, plan.settings.build, "")
                if problem := await _problem(environment, agents[cell.entry], entry):
                    unfit.setdefault((entry.agent.name, problem), {})[task.name] = None

    await asyncio.gather(*(try_out(cell) for cell in cells if cell.entry in agents))
    refuse(_describe(name, problem, sorted(tasks)) for (name, problem), tasks in sorted(unfit.items()))


async def _install(engine: Engine, agent: CliAgent) -> str | None:
    try:
        await agent.volumes(engine)
    except InfrastructureError as error:
        return str(error)
    return None


async def _problem(environment: Environment, agent: CliAgent, entry: Entry) -> str | None:
    volumes, blueprint = await agent.volumes(environment.engine), environment.blueprint
    settings = entry.agent.model_dump(mode="json")
    key = digest(environment.image.id, blueprint.user, blueprint.env, volumes, settings)

    async def check() -> str | None:
        passed = cache("agent-checks") / key
        if not passed.exists():
            async with environment.container(volumes=volumes, network="none") as container:
                result = await agent.check(container)
            if result.exit_code != 0:
                ending = "timed out" if result.timed_out else f"exited {result.exit_code}"
                return f"its check {ending}: {result.output.strip()[-1000:]}"
            passed.touch()
        return None

    return await environment.engine.once(("agent check", key), check)


def _describe(agent: str, problem: str, tasks: list[str]) -> str:
    named = ",".join(tasks[:TASKS_NAMED])
    more = f" and {len(tasks) - TASKS_NAMED:,} more" if len(tasks) > TASKS_NAMED else ""
    return (
        f"{agent} cannot run in the image of {named}{more}: {problem}\n"
        f"Most agents need bash and glibc 2.28 or newer. Change the image, or set 'exclude=[{named}]'."
    )
