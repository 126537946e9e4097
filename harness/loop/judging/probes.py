"""Scores taken mid-round, so that budget curves are fair to an agent that works in one long round."""

import asyncio
import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness.agents.cli.agent import STATE
from harness.budget import Used
from harness.environment.agent_container import AgentContainer
from harness.environment.snapshot import Snapshot
from harness.errors import InfrastructureError
from harness.loop.judging import outcome
from harness.loop.judging.background import Background
from harness.loop.spec import RunSpec
from harness.records.events import Check, Probed
from harness.records.history import Round
from harness.records.recorder import Recorder
from harness.sandbox.watcher import TooLarge
from harness.snapshots import patterns
from harness.snapshots.tree import fingerprint
from harness.verification.runner import VerifierRunner

AGENTS_OWN = [STATE.strip("/"), "logs/agent"]  # They change with every turn.


@dataclass(frozen=True)
class _Probe:
    snapshot: Snapshot
    content: object
    round: Round
    used: Used
    scratch: Path


class Prober:
    """A probe that fails is a missing point on a curve, and never the run's problem.

    The latest is held until the files change. If the round ends first, the round's own verdict is its score.
    """

    def __init__(
        self, spec: RunSpec, verifiers: VerifierRunner, background: Background, recorder: Recorder
    ) -> None:
        self._spec, self._verifiers, self._background, self._recorder = spec, verifiers, background, recorder
        self._last = Used()
        self._last_content: object = None
        self._held: _Probe | None = None
        self._taken = 0

    def begin_round(self, used: Used) -> None:
        self._last = used

    def is_due(self, used: Used) -> bool:
        """Nobody knows how long a run will be, so the gaps grow with it, up to a share of its budget.

        With `probes=10`: after turns 4, 8, 12, 18, 27, 41, 62 and so on, and at least every fifth of a limit.
        """
        probes, limits, last = self._spec.probes, self._spec.task.limits, self._last
        by_turns = (used.turns - last.turns) * probes >= max(40, 5 * last.turns)
        by_budget = (limits.share_spent(used) - limits.share_spent(last)) * probes >= 2 - 1e-9
        return by_turns or (by_budget and used.turns > last.turns)

    async def take(self, container: AgentContainer, used: Used) -> None:
        """The agent waits only for the snapshot. It is scored while the agent goes on."""
        self._last, round = used, self._recorder.history.current
        # Sidecars would keep what the verifiers did to them, and a GPU is the agent's alone.
        if self._spec.task.sidecars or self._spec.task.demand.gpus:
            return
        # A copy lacks the agent's services, so its score would be too low.
        if not round or (self._verifiers.may_verify_in_place and await self._has_services(container)):
            return
        self._taken += 1
        scratch = self._recorder.folder.probes / str(self._taken)
        with suppress(InfrastructureError, TooLarge):
            snapshot = await container.peek(scratch)
            content = await self._content(await container.checkpoints.content(snapshot), snapshot)
            if content != self._last_content:
                if self._held:
                    self._background.submit(partial(self._score, self._held))
                self._held, self._last_content = _Probe(snapshot, content, round, used, scratch), content
                return
        shutil.rmtree(scratch, ignore_errors=True)

    async def end_round(self, snapshot: Snapshot) -> None:
        """After its gates, so that they never share the machine with the last probe, and after its grade."""
        if not (self._spec.probes and self._spec.model):
            return
        round, held, self._held = self._recorder.history.rounds[-1], self._held, None
        content = await self._content(round.content, snapshot)
        if held:
            self._background.submit(partial(self._score, held, by_its_round=held.content == content))
        if round.judged:
            self._last_content = content

    async def _content(self, workspace: str | None, snapshot: Snapshot) -> object:
        system = snapshot.system if self._spec.task.isolation == "filesystem" else {}
        return workspace, await asyncio.to_thread(lambda: fingerprint(patterns.without(system, AGENTS_OWN)))

    async def _has_services(self, container: AgentContainer) -> bool:
        with suppress(InfrastructureError):
            return self._verifiers.must_verify_in_place or await container.container.listens()
        return True

    async def _score(self, probe: _Probe, *, by_its_round: bool = False) -> None:
        task = self._spec.task
        with suppress(InfrastructureError):
            checks = self._verdict_of(probe.round) if by_its_round else []
            checks = checks or await (self._verifiers.grade if task.grade else self._verifiers.gates)(
                probe.snapshot
            )
            bare = {"cases": [], "details": {}, "frames": {}, "output": ""}
            brief = [check.model_copy(update=bare) for check in checks]
            self._recorder.append(
                Probed(
                    round=probe.round.number, used=probe.used, checks=brief, score=outcome.score(task, checks)
                )
            )
        await asyncio.to_thread(shutil.rmtree, probe.scratch, ignore_errors=True)

    def _verdict_of(self, round: Round) -> list[Check]:
        """Not one that was earned in place, where processes count that the probe may have come before."""
        checks = [check for check in round.checks if check.is_grade == bool(self._spec.task.grade)]
        if any(check.used_live_service for check in checks):
            return []
        return [check.carried_over() for check in checks]
