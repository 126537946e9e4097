"""Which runs are next: those that `packing` lets start, except that none holds room to wait for a proof."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from harness.sweep.plan import Cell
from harness.sweep.running.packing import Packer, Room
from harness.tasks.task import Demand


class Queued(NamedTuple):
    run_id: str
    cell: Cell
    demand: Demand
    proof_key: str | None  # of the proof that it needs, or as the oracle's run gives
    is_oracle: bool


class RunQueue:
    """The first run of a task proves it, and the task's other runs are set aside until it has."""

    def __init__(self, runs: Iterable[Queued], at_most: int | None) -> None:
        self._runs = _oracles_first(list(runs))
        self._positions = {run.run_id: position for position, run in enumerate(self._runs)}
        self.packer = Packer(at_most)
        self._set_aside: dict[str, list[Queued]] = defaultdict(list)  # by the run that they wait for
        provers: dict[str, Queued] = {}
        for run in self._runs:
            prover = provers.setdefault(run.proof_key, run) if run.proof_key else run
            if prover is run or run.is_oracle:
                self._offer(run)
            else:
                self._set_aside[prover.run_id].append(run)

    def take(self, rooms: Mapping[str, Room]) -> Iterator[tuple[Queued, str | None]]:
        """All that may start now, each with its machine."""
        while placed := self.packer.take(rooms):
            yield self._runs[placed[0]], placed[1]

    def settle(self, run_id: str) -> None:
        """This run is past its proof."""
        for run in self._set_aside.pop(run_id, []):
            self._offer(run)

    def end(self, run: Queued) -> None:
        self.packer.release(self._positions[run.run_id])
        self.settle(run.run_id)

    def put_back(self, run: Queued) -> None:
        """It has lost its machine, and keeps its turn."""
        self.packer.release(self._positions[run.run_id])
        self._offer(run)

    def _offer(self, run: Queued) -> None:
        self.packer.add(self._positions[run.run_id], run.demand)


def _oracles_first(runs: list[Queued]) -> list[Queued]:
    """An oracle's run is a proof, so the first of a task moves ahead of the task's other runs."""
    oracles = {run.proof_key: run for run in reversed(runs) if run.is_oracle and run.proof_key}
    ordered: dict[str, Queued] = {}
    for run in runs:
        for one in (oracles.get(run.proof_key or "", run), run):
            ordered.setdefault(one.run_id, one)
    return list(ordered.values())
