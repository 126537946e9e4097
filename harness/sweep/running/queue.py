"""Which run is next: the plan's order, except that no run holds a place while it waits for a proof."""

import asyncio
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from harness.sweep.plan import Cell


class Queued(NamedTuple):
    run_id: str
    cell: Cell
    proof_key: str | None  # of the proof that it needs, or as the oracle's run gives
    is_oracle: bool


class RunQueue:
    """The first run of a task proves it, and the task's other runs are set aside until it has."""

    def __init__(self, runs: Iterable[Queued]) -> None:
        self._ready = deque(runs)
        self._oracles = {run.proof_key: run for run in reversed(self._ready) if run.is_oracle}
        self._provers: dict[str, str] = {}  # their proofs' keys, by run
        self._set_aside: dict[str, list[Queued]] = {}
        self._settled: set[str | None] = {None}
        self._taken_early: set[str] = set()
        self._released = asyncio.Event()

    async def take(self) -> Queued | None:
        while self._ready or any(self._set_aside.values()):
            if not self._ready:
                self._released.clear()
                await self._released.wait()
            elif run := self._admit(self._ready.popleft()):
                return run
        return None

    def _admit(self, run: Queued) -> Queued | None:
        key = run.proof_key
        if run.run_id in self._taken_early:
            return None
        if key is None or key in self._settled or (run.is_oracle and key in self._set_aside):
            return run
        if key in self._set_aside:
            self._set_aside[key].append(run)
            return None
        prover = self._oracles.get(key, run)  # An oracle's run is a proof, so it goes first.
        self._provers[prover.run_id] = key
        self._set_aside[key] = [] if prover is run else [run]
        self._taken_early.add(prover.run_id)
        return prover

    def settle(self, run_id: str) -> None:
        """This run is past its proof, or has ended."""
        if key := self._provers.pop(run_id, None):
            self._settled.add(key)
            self._ready.extendleft(reversed(self._set_aside.pop(key)))
            self._released.set()
