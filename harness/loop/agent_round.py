"""The agent's part of one round, on the clock."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from harness import clock
from harness.agents.protocol import Agent, Assignment
from harness.budget import Limits, StopReason, Used
from harness.environment.agent_container import AgentContainer
from harness.errors import InfrastructureError
from harness.loop.judging.probes import Prober
from harness.records.inbox import asked_to_stop
from harness.sandbox.blame import BrokenFromInside

if TYPE_CHECKING:
    from harness.gateway.session import Session

GRACE_S = 2.0  # after a refused call, for the agent to save its conversation
LOOK_EVERY_S = 0.5
LEASE_S = 3.0  # without a look from us, after which the agent is frozen


class SweepCapReached(Exception):
    def __str__(self) -> str:
        return "the sweep's cost cap was reached"


@dataclass(frozen=True)
class Effort:
    agent_s: float
    backoff_s: float
    exit_code: int | None
    cut_by: StopReason | None
    parked_by: InfrastructureError | SweepCapReached | None = None  # through no doing of the agent's


class AgentRound:
    def __init__(
        self,
        limits: Limits,
        used: Used,
        container: AgentContainer,
        session: "Session | None",
        prober: Prober,
        kill: Callable[[], Awaitable[None]],
    ) -> None:
        """`kill` ends an agent that does not stop by itself."""
        self._limits, self._used_before, self._kill = limits, used, kill
        self._container, self._session, self._prober = container, session, prober
        self._began, self._frozen_s, self._ended = 0.0, 0.0, float("inf")
        self._probing = asyncio.Lock()

    @property
    def _agent_s(self) -> float:
        backoff_s = self._session.backoff_s if self._session else 0.0
        return max(min(clock.now(), self._ended) - self._began - self._frozen_s - backoff_s, 0.0)

    async def play(self, agent: Agent, assignment: Assignment) -> Effort:
        """Ends with the agent's processes frozen or dead, and every model call recorded."""
        session = self._session
        if session:
            session.begin_round(assignment.number, self._used_before)
            session.before_call = self._probe_if_due
        self._prober.begin_round(self._used_before)
        self._began = clock.now()
        playing = asyncio.create_task(agent.play(assignment))
        try:
            cut_by = await self._watch(playing, assignment)
            self._ended, cut_short = clock.now(), not playing.done()
        finally:
            playing.cancel()
            await asyncio.wait([playing])
            if session:
                session.before_call = None
        async with self._probing:
            await (self._kill() if cut_short else self._container.freeze())
        backoff_s = 0.0
        if session:
            if cut_by is StopReason.STOPPED:  # Nothing then hangs on whether a silent call had stalled.
                session.cut_by = cut_by
            async with self._container.paused():  # It may wait for minutes, off the agent's clock.
                await session.end_round()
            backoff_s, cut_by = session.backoff_s, session.cut_by or cut_by
            if cut_by is not StopReason.STOPPED and (session.failure or session.cancelled):
                return Effort(self._agent_s, backoff_s, None, None, session.failure or SweepCapReached())
        exit_code, agent_s = None, self._agent_s
        if not playing.cancelled():
            try:
                exit_code = playing.result()
            except BrokenFromInside:
                pass
            except InfrastructureError as error:
                if not (session and session.used.turns > self._used_before.turns):
                    raise
                # Its container still answers, so the round is kept with all that it has spent.
                return Effort(agent_s, backoff_s, None, None, error)
        if cut_by is StopReason.TIMEOUT and self._limits.timeout_s:  # Spent, however back-off is settled.
            agent_s = max(agent_s, self._limits.timeout_s - self._used_before.agent_s + 1e-6)
        return Effort(agent_s, backoff_s, exit_code, cut_by)

    async def _watch(self, playing: asyncio.Task[int | None], assignment: Assignment) -> StopReason | None:
        """Returns when the agent stops or has to."""
        allowed_s = (self._limits.timeout_s or float("inf")) - self._used_before.agent_s
        refused_at = float("inf")
        while not playing.done():
            async with self._probing:  # The clock stands still while the agent is frozen.
                left_s = allowed_s - self._agent_s
                self._container.container.renew_lease(LEASE_S)
            if left_s <= 0:
                return StopReason.TIMEOUT
            if asked_to_stop(assignment.folder):
                return StopReason.STOPPED
            if self._session and self._session.over.is_set():
                refused_at = min(refused_at, clock.now())
                if clock.now() - refused_at >= GRACE_S:
                    return None
            looked_at = clock.now()
            await asyncio.wait([playing], timeout=min(left_s, LOOK_EVERY_S))
            self._frozen_s += max(clock.now() - looked_at - LEASE_S, 0)  # We were held up, and so was it.
        return None

    async def _probe_if_due(self) -> None:
        async with self._probing:
            assert self._session
            used = replace(self._session.used, agent_s=self._used_before.agent_s + self._agent_s)
            if self._session.before_call and self._prober.is_due(used):
                began = clock.now()
                await self._prober.take(self._container, used)
                self._frozen_s += clock.now() - began
