"""A Ray cluster that is already running: which nodes it has, and reserving room on one."""

import asyncio
import logging
import math
import os
import socket
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError
from ray.util.placement_group import (
    PlacementGroup,
    placement_group,
    placement_group_table,
    remove_placement_group,
)
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from harness.errors import BadInput, InfrastructureError
from harness.sweep.running.packing import Room
from harness.tasks.task import Demand

CONNECT_S = 10
LOOK_EVERY_S = 2
CHOSEN_NODE_S = 10  # After that another job must have its room, and any node will do.
GPU_IDS_S = 120
PATIENCE_S = 300  # for a replacement, once no node is left that a run fits


@dataclass
class Machine:
    id: str
    name: str
    cpus: float  # as offered to Ray, which may be more than there are
    memory_mb: int
    gpus: float = 0
    engine_cpus: float = math.inf
    engine_memory_mb: float = math.inf
    alive: bool = True
    problem: str | None = None  # why it is left out

    @property
    def room(self) -> Room:
        largest = min(self.cpus, self.engine_cpus), min(self.memory_mb, self.engine_memory_mb), self.gpus
        return Room((self.cpus, self.memory_mb, self.gpus), largest)

    def holds(self, wanted: Demand) -> bool:
        return self.alive and not self.problem and self.room.holds(wanted)


class Reservation(NamedTuple):
    machine: Machine
    gpu_ids: list[str]


class Cluster:
    def __init__(self) -> None:
        self._machines: dict[str, Machine] = {}
        self._fitted_at: dict[Demand, float] = {}
        self._looked_at = -math.inf
        self._request: tuple[Demand, str | None] | None = None
        self._asking = ExitStack()

    def machines(self) -> list[Machine]:
        """Those that offer CPUs and are up now."""
        self._looked_at = time.monotonic()
        for node in ray.nodes():  # type: ignore[no-untyped-call]
            key, offered = node["NodeID"], node["Resources"]
            if key in self._machines:
                self._machines[key].alive = node["Alive"]
            elif node["Alive"] and offered.get("CPU"):
                name = f"{node['NodeManagerHostname']} ({node['NodeName']}, Ray node {key[:8]})"
                memory_mb = int(offered.get("memory", 0)) >> 20
                self._machines[key] = Machine(key, name, offered["CPU"], memory_mb, offered.get("GPU", 0))
        return [machine for machine in self._machines.values() if machine.alive]

    def rooms(self) -> dict[str, Room]:
        if time.monotonic() - self._looked_at > LOOK_EVERY_S:
            self.machines()
        return {key: one.room for key, one in self._machines.items() if one.alive and not one.problem}

    def ask_for_a_node(self, wanted: Demand | None) -> None:
        """An autoscaler sees only reservations, so this keeps one waiting that no present node may take."""
        request = wanted and (wanted, _none_of(self._machines.values()))
        if request != self._request:
            self._request = request
            self._asking.close()
            if request:
                self._asking.enter_context(_reserving(*request))

    @asynccontextmanager
    async def reserve(self, wanted: Demand, chosen: str | None) -> AsyncIterator[Reservation | None]:
        """So that other jobs count it. None if the node has gone again already."""
        if chosen:
            with _reserving(wanted, f"in({chosen})") as (group, placed):
                if (await asyncio.wait([placed], timeout=CHOSEN_NODE_S))[0]:
                    yield await self._reservation(group, wanted)
                    return
        self._require_hope(wanted)
        unfit = _none_of(one for one in self._machines.values() if not one.holds(wanted))
        with _reserving(wanted, unfit) as (group, placed):
            while not (await asyncio.wait([placed], timeout=LOOK_EVERY_S))[0]:
                self._require_hope(wanted)
            yield await self._reservation(group, wanted)

    async def _reservation(self, group: PlacementGroup, wanted: Demand) -> Reservation | None:
        self._fitted_at.pop(wanted, None)
        key, gpu_ids = placement_group_table(group)["bundles_to_node_id"][0], []
        if wanted.gpus:
            # Only a task inside it is told which GPUs it holds. A lambda needs no harness on the node.
            ask: Any = ray.remote(lambda: (ray.get_runtime_context().get_node_id(), ray.get_gpu_ids()))
            inside = PlacementGroupSchedulingStrategy(group)
            asking = ask.options(num_cpus=0, num_gpus=wanted.gpus, scheduling_strategy=inside).remote()
            try:
                key, gpu_ids = await asyncio.wait_for(asking, GPU_IDS_S)
            except (RayError, TimeoutError) as error:
                if any(one.id == key for one in self.machines()):
                    raise InfrastructureError(f"Ray did not say which GPUs it reserved: {error!r}") from None
                return None
        if key not in self._machines:
            self.machines()
        return Reservation(self._machines[key], list(map(str, gpu_ids))) if key in self._machines else None

    def _require_hope(self, wanted: Demand) -> None:
        now = time.monotonic()
        if now - self._fitted_at.get(wanted, -math.inf) < LOOK_EVERY_S:  # Another run has just asked.
            return
        if any(machine.holds(wanted) for machine in self.machines()):
            self._fitted_at[wanted] = now
        elif now - self._fitted_at.setdefault(wanted, now) > PATIENCE_S:
            raise InfrastructureError("no node that this task fits is left in the cluster")


def _none_of(machines: Iterable[Machine]) -> str | None:
    keys = ",".join(one.id for one in machines if one.alive)
    return f"!in({keys})" if keys else None


@contextmanager
def _reserving(wanted: Demand, nodes: str | None) -> Iterator[tuple[PlacementGroup, asyncio.Future[Any]]]:
    """The future ends once Ray has found room on one of the `nodes`."""
    group = placement_group(
        [{"CPU": wanted.cpus, "memory": wanted.memory_mb << 20, "GPU": wanted.gpus}],
        bundle_label_selector=[{"ray.io/node-id": nodes} if nodes else {}],
    )
    ready: Any = group.ready()
    placed = asyncio.wrap_future(ready.future())
    try:
        yield group, placed
    finally:
        placed.cancel()
        remove_placement_group(group)


@asynccontextmanager
async def connect(address: str) -> AsyncIterator[Cluster]:
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    try:
        if address != "auto":  # Given `local`, Ray would start a cluster. Given a dead one, it waits minutes.
            host, _, port = address.rpartition(":")
            if "/" in host or not host or not port.isdecimal() or int(port) > 65535:
                raise BadInput(f"executor.address={address}: write auto, or the head node's HOST:PORT")
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_S).close()
        # In another thread, or Ray would take over SIGTERM.
        await asyncio.to_thread(ray.init, address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError) as error:
        raise BadInput(
            f"cannot join a Ray cluster at {address}: {error}\n"
            "Run this on one of its nodes: `ray start --address=HOST:PORT --num-cpus=0` makes one."
        ) from None
    try:
        yield Cluster()
    finally:
        ray.shutdown()
