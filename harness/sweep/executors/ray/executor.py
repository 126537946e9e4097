"""Gets each node ready once, gives it runs, and moves a run on when its node is lost."""

import asyncio
import logging
import textwrap
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, asynccontextmanager

from ray.exceptions import RayError, RayTaskError

from harness.errors import BadInput, InfrastructureError, refuse
from harness.loop.run import TRIES
from harness.loop.spec import RunSpec
from harness.once import Once
from harness.records.events import Called, Event, Finished, ImagePin
from harness.records.layout import RunFolder
from harness.records.recorder import Recorder
from harness.sweep.executors.protocol import MachineLost
from harness.sweep.executors.ray.cluster import Cluster, Machine, connect
from harness.sweep.executors.ray.remote import Remote
from harness.sweep.plan import Cell, Plan
from harness.sweep.running.packing import Room
from harness.sweep.running.tally import Tally
from harness.tasks.task import Demand

log = logging.getLogger(__name__)


class RayExecutor:
    _plan: Plan  # with only the cells that are left to play
    _pins: dict[str, ImagePin]

    def __init__(self, cluster: Cluster, on_event: Callable[[str, Event], None], tally: Tally) -> None:
        self._cluster, self._tell, self._tally = cluster, on_event, tally
        self._remotes: dict[str, Remote] = {}  # by node
        self._losses: Counter[str] = Counter()  # After each, a node is set up afresh.
        self._setbacks: Counter[tuple[str, int]] = Counter()  # the nodes lost, by run and round
        self._once = Once()

    async def prepare(self, plan: Plan, cells: list[Cell], pins: dict[str, ImagePin]) -> None:
        self._pins = pins
        self._plan = plan.model_copy(update={"cells": cells})
        machines = self._cluster.machines() if cells else []
        refuse(self._unfit(machines))
        await asyncio.gather(*map(self._ready, machines))
        refuse(self._unfit(machines))  # Now that each has shown what engine it has.

    def rooms(self) -> dict[str, Room]:
        return self._cluster.rooms()

    def ask_for(self, room: Demand | None) -> None:
        # With no `concurrency` to end its growth, a cluster would grow until every run had a place.
        self._cluster.ask_for_a_node(room if self._plan.settings.concurrency else None)

    def _unfit(self, machines: list[Machine]) -> Iterator[str]:
        sizes = sorted({machine.room.largest for machine in machines if not machine.problem}, reverse=True)
        if self._plan.cells and not sizes:
            yield "no node of the cluster can play runs. Each needs CPUs, a Docker engine and this harness."
            return
        offered = "; ".join(_size(*size) for size in sizes)
        for task in map(self._plan.task_of, self._plan.cells):
            wanted = task.demand
            if not any(machine.holds(wanted) for machine in machines):
                yield (
                    f"{task.key} asks for {_size(wanted.cpus, wanted.memory_mb, wanted.gpus)}, and no node "
                    f"has that ({offered}). Add a larger one, lower resources.*, or set exclude={task.name}"
                )

    async def run(self, spec: RunSpec, folder: RunFolder, queued_s: float, machine: str | None) -> None:
        recorder = Recorder(folder, self._on_event)
        unfinished = (None, recorder.history.finished)  # An earlier end is why it is being taken up again.
        try:
            lost = await self._play(spec, recorder, machine, time.monotonic() - queued_s)
            if recorder.history.finished in unfinished:
                in_round = spec.run_id, len(recorder.history.rounds)
                self._setbacks[in_round] += bool(lost)
                if self._setbacks[in_round] == TRIES:
                    raise InfrastructureError(f"its node was lost {TRIES} times in one round: {lost}")
                raise MachineLost
        except InfrastructureError as error:
            recorder.append(Finished(status="error", error=str(error)))
        except asyncio.CancelledError:
            if recorder.history.finished in unfinished:
                recorder.append(Finished(status="cancelled", error="interrupted"))
            raise

    async def aclose(self) -> None:
        self._cluster.ask_for_a_node(None)
        await self._once.cancel()
        await asyncio.gather(*(remote.close() for remote in self._remotes.values()))

    async def _play(self, spec: RunSpec, recorder: Recorder, chosen: str | None, since: float) -> str | None:
        """Returns what went wrong with the node, if it was lost."""
        async with self._cluster.reserve(spec.task.demand, chosen) as reservation:
            if reservation is None:
                return None
            machine, spec = reservation.machine, spec.model_copy(update={"gpu_ids": reservation.gpu_ids})
            try:
                remote = await self._ready(machine)
            except BadInput as refusal:  # It joined late, and the others had no such trouble.
                self._leave_out(machine, str(refusal))
                return None
            if not (remote and machine.holds(spec.task.demand)):
                return None
            try:
                await remote.play(spec, recorder, time.monotonic() - since)
            except RayError as error:
                if self._remotes.get(machine.id) is remote:
                    log.warning(
                        "Lost %s, whose runs go on from their last rounds: %s", machine.name, _reason(error)
                    )
                    self._losses[machine.id] += 1
                    self._remotes.pop(machine.id).kill()
                return _reason(error)
        return None

    async def _ready(self, machine: Machine) -> Remote | None:
        """Raises what the node finds wrong with the plan. What is wrong with the node only leaves it out."""

        async def set_up() -> Remote | None:
            remote = self._remotes[machine.id] = Remote(machine.id, lambda: self._tally.left_usd)
            try:
                machine.engine_cpus, machine.engine_memory_mb = await remote.open(self._pins)
                cells = [cell for cell in self._plan.cells if machine.holds(self._plan.task_of(cell).demand)]
                await remote.prepare(self._plan.model_copy(update={"cells": cells}))
            except (RayError, InfrastructureError) as error:
                self._leave_out(machine, _reason(error))
                self._remotes.pop(machine.id).kill()
                return None
            except BadInput as refusal:
                raise BadInput(f"on {machine.name}: {refusal}") from None
            return remote

        return await self._once((machine.id, self._losses[machine.id]), set_up)

    def _leave_out(self, machine: Machine, problem: str) -> None:
        if not machine.problem:
            log.warning("Leaving out %s: %s", machine.name, problem)
            machine.problem = problem

    def _on_event(self, run_id: str, event: Event) -> None:
        could_spend = self._tally.may_spend()
        self._tell(run_id, event)
        if isinstance(event, Called) and could_spend and not self._tally.may_spend():
            for remote in self._remotes.values():
                remote.actor.allow.remote(0.0)


def _size(cpus: float, memory_mb: float, gpus: float) -> str:
    return f"cpus={cpus:g}, memory_mb={memory_mb:.0f}" + (f", gpus={gpus:g}" if gpus else "")


def _reason(error: Exception) -> str:
    """Ray's own messages are pages long, and end with the cause."""
    if isinstance(error, RayTaskError):
        return str(error.cause) or repr(error.cause)
    if isinstance(error, RayError):
        return textwrap.shorten(str(error).strip().rpartition("\n")[2], 200)
    return str(error)


@asynccontextmanager
async def open_ray(
    address: str, on_event: Callable[[str, Event], None], tally: Tally
) -> AsyncIterator[RayExecutor]:
    async with connect(address) as cluster, aclosing(RayExecutor(cluster, on_event, tally)) as executor:
        yield executor
