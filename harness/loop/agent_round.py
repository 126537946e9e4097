"""The agent's part of one round, on the clock."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from harness.agents.protocol import Agent, Assignment
from harness.budget import Limits, StopReason, Used
from harness.environment.agent_container import AgentContainer
from harness.loop.probes import Prober
from harness.records.inbox import asked_to_stop
from harness.sandbox.blame import BrokenFromInside

if TYPE_CHECKING:
    from harness.gateway.session import Session

GRACE_S = 2.0  # after a refused call, for the agent to save its conversation
LOOK_EVERY_S = 0.5


class SweepCapReached(Exception):
    pass


@dataclass(frozen=True)
class Effort:
    agent_s: float
    backoff_s: float
    exit_code: int | None
    cut_by: StopReason | None


class AgentRound:
    def __init__(
        self, limits: Limits, used: Used, workspace: AgentContainer, session: "Session | None", prober: Prober
    ) -> None:
        self._limits, self._used_before = limits, used
        self._workspace, self._session, self._prober = workspace, session, prober
        self._began, self._frozen_s = 0.0, 0.0
        self._probing = asyncio.Lock()

    @property
    def _agent_s(self) -> float:
        backoff_s = self._session.backoff_s if self._session else 0.0
        return max(time.monotonic() - self._began - self._frozen_s - backoff_s, 0.0)

    async def play(self, agent: Agent, assignment: Assignment) -> Effort:
        """Ends with the agent's processes frozen or dead, and every model call recorded."""
        session = self._session
        if session:
            session.begin_round(assignment.number, self._used_before)
            session.before_call = self._probe_if_due
        self._began = time.monotonic()
        playing = asyncio.create_task(agent.play(assignment))
        try:
            cut_by = await self._watch(playing, assignment)
            agent_s, cut_short = self._agent_s, not playing.done()
        finally:
            playing.cancel()
            await asyncio.wait([playing])
            if session:
                session.before_call = None
        async with self._probing:
            await (self._workspace.kill_processes() if cut_short else self._workspace.freeze())
        if session:
            await session.end_round()
            if session.failure:
                raise session.failure
            if session.cancelled:
                raise SweepCapReached
            cut_by = session.cut_by or cut_by
        exit_code = None
        if not playing.cancelled():
            with suppress(BrokenFromInside):
                exit_code = playing.result()
        if cut_by is StopReason.TIMEOUT and self._limits.timeout_s:  # Spent, however back-off is settled.
            agent_s = max(agent_s, self._limits.timeout_s - self._used_before.agent_s + 1e-6)
        return Effort(agent_s, session.backoff_s if session else 0.0, exit_code, cut_by)

    async def _watch(self, playing: asyncio.Task[int | None], assignment: Assignment) -> StopReason | None:
        """Returns when the agent stops or has to."""
        allowed_s = (self._limits.timeout_s or float("inf")) - self._used_before.agent_s
        refused_at = float("inf")
        while not playing.done():
            async with self._probing:  # The clock stands still while the agent is frozen.
                left_s = allowed_s - self._agent_s
            if left_s <= 0:
                return StopReason.TIMEOUT
            if asked_to_stop(assignment.folder):
                return StopReason.STOPPED
            if self._session and self._session.over.is_set():
                refused_at = min(refused_at, time.monotonic())
                if time.monotonic() - refused_at >= GRACE_S:
                    return None
            await asyncio.wait([playing], timeout=min(left_s, LOOK_EVERY_S))
        return None

    async def _probe_if_due(self) -> None:
        async with self._probing:
            assert self._session
            used = replace(self._session.used, agent_s=self._used_before.agent_s + self._agent_s)
            if self._session.before_call and self._prober.is_due(used):
                began = time.monotonic()
                await self._prober.take(used)
                self._frozen_s += time.monotonic() - began
