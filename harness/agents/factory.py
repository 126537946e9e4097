"""From an agent's settings to the object that plays it."""

from harness.agents.cli.agent import CliAgent
from harness.agents.oracle import Oracle
from harness.agents.protocol import Agent
from harness.agents.script import ScriptAgent
from harness.agents.settings import AgentSettings
from harness.models import Model
from harness.tasks.build import BuildSettings
from harness.tasks.task import Task


def make_agent(settings: AgentSettings, model: Model | None, task: Task, build: BuildSettings) -> Agent:
    if settings.script:
        return ScriptAgent(settings.script, model)
    if settings.cli and model:
        return CliAgent(settings, model, task, build)
    if settings.builtin and model:
        from harness.agents.builtin.agent import BuiltinAgent

        return BuiltinAgent(settings, model, task, build)
    return Oracle(task) if settings.kind == "oracle" else Agent()
