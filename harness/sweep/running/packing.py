"""When each run starts, and on which machine. The rule is the same here and on Ray, and has no I/O.

Runs start in the plan's order, each as soon as a machine has room for it. The first that finds no room is
promised a machine. Later runs may pass it, but on that machine they may only hold, together, what it does
not need. So it waits at most for the runs that were there when it became the first.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from harness.tasks.task import Demand

Amounts = tuple[float, float, float]  # CPUs, megabytes and GPUs, as in a Demand
NOTHING: Amounts = (0, 0, 0)
ROUNDING = 1e-6  # Ten tenths of a core fit into one.


class Room(NamedTuple):
    """What a machine has for runs."""

    size: Amounts  # for all of them together
    largest: Amounts  # for one. A run that wants more than `size`, but no more than this, gets all of it.

    def holds(self, demand: Demand) -> bool:
        return _within([demand], self.largest)

    def taken_by(self, demand: Demand) -> Amounts:
        cpus, memory_mb, gpus = map(min, demand, self.size)
        return cpus, memory_mb, gpus


class Packer:
    """It knows a run by its position in the plan's order."""

    def __init__(self, at_most: int | None = None) -> None:
        self._at_most = at_most or math.inf
        self._waiting: dict[Demand, list[int]] = {}  # heaps, so that no step looks at every run
        self._machines: dict[int, str | None] = {}  # of the runs that are playing
        self._held: dict[str | None, dict[int, Amounts]] = defaultdict(dict)  # by machine and run
        self._promise: tuple[int, str] | None = None

    @property
    def is_done(self) -> bool:
        return not (self._waiting or self._machines)

    @property
    def short_of(self) -> Demand | None:
        """What the first waiting run needs, unless it is only `at_most` that keeps it waiting."""
        if len(self._machines) >= self._at_most:
            return None
        return min(self._waiting, key=lambda demand: self._waiting[demand][0], default=None)

    def add(self, run: int, demand: Demand) -> None:
        heapq.heappush(self._waiting.setdefault(demand, []), run)

    def release(self, run: int) -> None:
        del self._held[self._machines.pop(run)][run]

    def take(self, rooms: Mapping[str, Room]) -> tuple[int, str | None] | None:
        """A run that may start now, and its machine.

        Runs that none of the machines could hold come one at a time, with None, to wait for another.
        """
        if len(self._machines) >= self._at_most:
            return None
        in_use = {name: _total(self._held[name].values()) for name in rooms}
        spoken_for: dict[str, Amounts] = {}
        for run, demand in sorted((runs[0], demand) for demand, runs in self._waiting.items()):
            homes = [name for name, room in rooms.items() if room.holds(demand)]
            homes.sort(key=lambda name: _share(in_use[name], rooms[name].size))
            for name in homes:
                size, wanted = rooms[name].size, rooms[name].taken_by(demand)
                if all(
                    _within([wanted, busy], size) for busy in (in_use[name], spoken_for.get(name, NOTHING))
                ):
                    return self._start(demand, name, wanted)
            if not homes and not self._held[None]:
                return self._start(demand, None, NOTHING)
            if homes and not spoken_for:
                name = self._promised_to(run, homes)
                passers = [held for other, held in self._held[name].items() if other > run]
                spoken_for[name] = _total([rooms[name].taken_by(demand), *passers])
        return None

    def _promised_to(self, run: int, homes: list[str]) -> str:
        """Always the same one, or no machine might ever empty."""
        if not (self._promise and self._promise[0] == run and self._promise[1] in homes):
            self._promise = run, homes[0]
        return self._promise[1]

    def _start(self, demand: Demand, machine: str | None, held: Amounts) -> tuple[int, str | None]:
        run = heapq.heappop(self._waiting[demand])
        if not self._waiting[demand]:
            del self._waiting[demand]
        self._machines[run], self._held[machine][run] = machine, held
        return run, machine


def _total(amounts: Iterable[Amounts]) -> Amounts:
    cpus, memory_mb, gpus = map(sum, zip(NOTHING, *amounts, strict=True))
    return cpus, memory_mb, gpus


def _within(amounts: Iterable[Amounts], size: Amounts) -> bool:
    return all(used <= there + ROUNDING for used, there in zip(_total(amounts), size, strict=True))


def _share(used: Amounts, size: Amounts) -> float:
    """Of whatever is nearest to its end."""
    return max((part / whole for part, whole in zip(used, size, strict=True) if whole), default=0)
