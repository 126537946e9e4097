"""Whether a command-line agent starts in a task's image. One that cannot must not score a zero."""

from harness.agents.cli.agent import CliAgent
from harness.agents.settings import AgentSettings
from harness.environment.task_environment import Environment
from harness.locations import cache
from harness.models import Model
from harness.schema import digest
from harness.tasks.build import BuildSettings
from harness.tasks.task import Task

NO_TASK = Task(suite="", name="", origin="", instruction="")  # Installs and checks depend on none.


async def why_unfit(
    environment: Environment, settings: AgentSettings, model: Model | None, build: BuildSettings
) -> str | None:
    if not (settings.cli and model):
        return None
    agent = CliAgent(settings, model, NO_TASK, build)
    volumes, blueprint = await agent.volumes(environment.engine), environment.blueprint
    key = digest(
        environment.image.id, blueprint.user, blueprint.env, volumes, settings.model_dump(mode="json")
    )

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


def explain(agent: str, problem: str, tasks: list[str], named_at_most: int = 20) -> str:
    named = ",".join(tasks[:named_at_most])
    more = f" and {len(tasks) - named_at_most:,} more" if len(tasks) > named_at_most else ""
    return (
        f"{agent} cannot run in the image of {named}{more}: {problem}\n"
        f"Most agents need bash and glibc 2.28 or newer. Change the image, or set 'exclude=[{named}]'."
    )
