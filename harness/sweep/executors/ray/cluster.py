"""A Ray cluster that is already running: which nodes it has, and reserving room on one."""

import asyncio
import logging
import math
import os
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.placement_group import placement_group, placement_group_table, remove_placement_group

from harness.errors import BadInput, InfrastructureError
from harness.tasks.task import Demand

CONNECT_S = 10
LOOK_EVERY_S = 2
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
    def largest(self) -> tuple[float, float, float]:
        """The most that one run can have."""
        return min(self.cpus, self.engine_cpus), min(self.memory_mb, self.engine_memory_mb), self.gpus

    def holds(self, wanted: Demand) -> int:
        """How many such runs at once."""
        cpus, memory_mb, _ = self.largest
        if self.problem or not self.alive or wanted.cpus > cpus or wanted.memory_mb > memory_mb:
            return 0
        by_gpu = self.gpus / wanted.gpus if wanted.gpus else math.inf
        return int(min(round(self.cpus / wanted.cpus, 6), self.memory_mb / wanted.memory_mb, by_gpu))


class Cluster:
    def __init__(self) -> None:
        self._machines: dict[str, Machine] = {}
        self._fitted_at: dict[Demand, float] = {}

    def machines(self) -> list[Machine]:
        """Those that offer CPUs and are up now."""
        for node in ray.nodes():  # type: ignore[no-untyped-call]
            key, offered = node["NodeID"], node["Resources"]
            if key in self._machines:
                self._machines[key].alive = node["Alive"]
            elif node["Alive"] and offered.get("CPU"):
                name = f"{node['NodeManagerHostname']} ({node['NodeName']}, Ray node {key[:8]})"
                memory_mb = int(offered.get("memory", 0)) >> 20
                self._machines[key] = Machine(key, name, offered["CPU"], memory_mb, offered.get("GPU", 0))
        return [machine for machine in self._machines.values() if machine.alive]

    @asynccontextmanager
    async def room_for(self, wanted: Demand) -> AsyncIterator[Machine | None]:
        """Other jobs count it and an autoscaler sees it. None if the node has gone again already."""
        unfit = ",".join(one.id for one in self._machines.values() if one.alive and not one.holds(wanted))
        group = placement_group(
            [{"CPU": wanted.cpus, "memory": wanted.memory_mb << 20, "GPU": wanted.gpus}],
            bundle_label_selector=[{"ray.io/node-id": f"!in({unfit})"} if unfit else {}],
        )
        ready: Any = group.ready()
        placed = asyncio.wrap_future(ready.future())
        try:
            while not (await asyncio.wait([placed], timeout=LOOK_EVERY_S))[0]:
                self._require_hope(wanted)
            self._fitted_at.pop(wanted, None)
            key = placement_group_table(group)["bundles_to_node_id"][0]
            if key not in self._machines:
                self.machines()
            yield self._machines.get(key)
        finally:
            placed.cancel()
            remove_placement_group(group)

    def _require_hope(self, wanted: Demand) -> None:
        now = time.monotonic()
        if now - self._fitted_at.get(wanted, -math.inf) < LOOK_EVERY_S:  # Another run has just asked.
            return
        if any(machine.holds(wanted) for machine in self.machines()):
            self._fitted_at[wanted] = now
        elif now - self._fitted_at.setdefault(wanted, now) > PATIENCE_S:
            raise InfrastructureError("no node that this task fits is left in the cluster")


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
