"""Everything that one run needs, serialisable, so that any executor can play it."""

from pydantic import Field, NonNegativeInt

from harness.agents.settings import AgentSettings
from harness.config.prompts import Prompts
from harness.environment.fork import Fork
from harness.models import Model
from harness.schema import Strict
from harness.tasks.build import BuildSettings
from harness.tasks.task import Task


class RunSpec(Strict):
    run_id: str
    sweep: str  # a label for its containers
    task: Task  # with the sweep's overrides applied
    agent: AgentSettings
    model: Model | None
    priced: bool = True  # False if the model has no price
    prompts: Prompts
    build: BuildSettings = Field(default_factory=BuildSettings)
    probes: NonNegativeInt = 10
    proof_key: str | None = None  # names all that a proof of this task depends on; None without a solution
    prove: bool = False
    solution_timeout_s: float | None = None
    gpu_ids: list[str] = Field(default_factory=list)  # which its executor has set aside for it
    fork: Fork | None = None
    regrade: bool = False  # Judge the rounds that were played in another sweep, and play none.

    @property
    def earlier_prompts(self) -> list[str]:
        """Those of the conversation that a fork carries on."""
        return self.fork.earlier_prompts if self.fork else []
