"""Measures the time that a container loses because its host is busy."""

import os
import time

from . import table

LONGEST_TICK_S = 3.0  # Past this, the whole container or its machine was suspended.
USAGE = [("cpu.stat", 1, 1e6), ("cpuacct/cpuacct.usage", 0, 1e9)]  # under cgroups v2, then v1


class Starvation:
    """Compares the processor time that its runnable threads were entitled to with what they got."""

    def __init__(self, cpus: float) -> None:
        self.cpus, self.total_s = cpus, 0.0
        self.at, self.used_s, self.idle_s = time.monotonic(), _used_s(), _idle_s()

    def sample(self) -> float:
        """The seconds lost so far. One sample is noisy, but their errors cancel."""
        at, used_s, idle_s = time.monotonic(), _used_s(), _idle_s()
        passed_s, one = at - self.at, min(self.cpus, 1)
        if used_s is not None and self.used_s is not None:
            # Threads that crowd one core while others idle have themselves to blame.
            most = one if idle_s - self.idle_s > passed_s / 10 else self.cpus
            wanted = one if passed_s > LONGEST_TICK_S else table.runnable_threads(most)
            self.total_s += (wanted * passed_s - (used_s - self.used_s)) / max(wanted, one)
            self.total_s = max(self.total_s, -1)  # Earlier luck does not pay for later hunger.
        self.at, self.used_s, self.idle_s = at, used_s, idle_s
        return max(self.total_s, 0)


def _used_s() -> float | None:
    for name, field, per_second in USAGE:
        if os.path.exists(path := f"/sys/fs/cgroup/{name}"):
            with open(path) as file:
                return int(file.read().split()[field]) / per_second
    return None


def _idle_s() -> float:
    """Of all the host's cores together."""
    with open("/proc/uptime") as file:
        return float(file.read().split()[1])
