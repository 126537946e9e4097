"""Scores taken mid-round, so that budget curves are fair to an agent that works in one long round."""

import asyncio
import shutil
from collections.abc import Callable
from contextlib import aclosing, suppress
from pathlib import Path

from harness.budget import Used
from harness.environment.agent_container import AgentContainer
from harness.environment.snapshot import Snapshot
from harness.environment.task_environment import Environment
from harness.errors import InfrastructureError
from harness.loop import judge
from harness.loop.spec import RunSpec
from harness.records.events import Probed
from harness.sandbox.watcher import TooLarge
from harness.verification.runner import VerifierRunner


class Prober:
    """One per round. A probe that fails is a missing point on a curve, and never the run's problem."""

    def __init__(
        self,
        spec: RunSpec,
        environment: Environment,
        workspace: AgentContainer,
        scratch: Path,
        number: int,
        used: Used,
        record: Callable[[Probed], None],
    ) -> None:
        self._spec, self._environment, self._workspace = spec, environment, workspace
        self._scratch, self._number, self._record = scratch, number, record
        self._last = used
        self._last_content: str | None = None
        self._scoring: list[asyncio.Task[None]] = []
        self._one_at_a_time = asyncio.Lock()

    def is_due(self, used: Used) -> bool:
        """Nobody knows how long a run will be, so the gaps grow with it, up to a share of its budget.

        With `probes=10`: after turns 4, 8, 12, 18, 27, 41, 62 and so on, and at least every fifth of a limit.
        """
        probes, limits, last = self._spec.probes, self._spec.task.limits, self._last
        by_turns = (used.turns - last.turns) * probes >= max(40, 5 * last.turns)
        by_budget = (limits.share_spent(used) - limits.share_spent(last)) * probes >= 2 - 1e-9
        return by_turns or (by_budget and used.turns > last.turns)

    async def take(self, used: Used) -> None:
        """The agent waits only for the snapshot. It is scored while the agent goes on."""
        self._last = used
        with suppress(InfrastructureError, TooLarge):
            snapshot = await self._workspace.peek(self._scratch / str(len(self._scoring)))
            content = self._workspace.content(snapshot)
            if content != self._last_content or snapshot.system:
                self._last_content = content
                self._scoring.append(asyncio.create_task(self._score(snapshot, used)))

    async def _score(self, snapshot: Snapshot, used: Used) -> None:
        task = self._spec.task
        async with self._one_at_a_time, aclosing(VerifierRunner(self._environment, task)) as verification:
            with suppress(InfrastructureError):
                checks = await (verification.grade if task.grade else verification.gates)(snapshot)
                brief = [
                    check.model_copy(update={"cases": [], "details": {}, "output": ""}) for check in checks
                ]
                self._record(
                    Probed(round=self._number, used=used, checks=brief, score=judge.score(task, checks))
                )

    async def finish(self) -> None:
        await asyncio.gather(*self._scoring)

    async def aclose(self) -> None:
        for scoring in self._scoring:
            scoring.cancel()
        await asyncio.gather(*self._scoring, return_exceptions=True)
        shutil.rmtree(self._scratch, ignore_errors=True)
