"""Guards the disk, for which the engine has no quota, and tells which limits the container ran into."""

import os
import stat

from .changes import NETWORK_FILES, walk
from .light import matcher
from .processes import jobs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

CHECK_EVERY_S = 0.2
MEASURE_EVERY_BYTES = 128 << 20
RESERVE_BYTES = 1 << 30  # of the engine's disk, which all runs share
COUNTERS = [  # under cgroups v2, then v1
    ("memory", "memory.events", "oom_kill"),
    ("memory", "memory/memory.oom_control", "oom_kill"),
    ("processes", "pids.events", "max"),
    ("processes", "pids/pids.events", "max"),
]


class Limits:
    def __init__(self, since_ns: int, disk_bytes: int) -> None:
        self.since_ns, self.disk_bytes = since_ns, disk_bytes
        self.free, self.written = _free_bytes(), 0
        self.counts: dict[str, int] = {}
        self.hit: set[str] = set()

    def guard_disk(self) -> None:
        free = _free_bytes()
        self.free = max(self.free, free)
        if self.free - free < MEASURE_EVERY_BYTES:  # Asking for free space is cheap; measuring is not.
            return
        before, self.free = self.written, free
        files = [status for _, status in walk("/", NETWORK_FILES, matcher(""), self.since_ns)] + list(
            _deleted_but_open()
        )
        self.written = sum({status.st_ino: status.st_blocks * 512 for status in files}.values())
        too_much = self.written > self.disk_bytes or (free < RESERVE_BYTES < self.written)
        if too_much and self.written > before:
            self.hit.add("disk")
            jobs.kill_all()

    def take_hits(self) -> list[str]:
        """Those since the last call."""
        for limit, name, counter in COUNTERS:
            count = _counters(name).get(counter, 0)
            if count > self.counts.get(name, 0):
                self.hit.add("host_memory" if limit == "memory" and not _has_filled_its_memory() else limit)
            self.counts[name] = count
        hits, self.hit = sorted(self.hit), set()
        return hits


def _words_of(name: str) -> list[str]:
    try:
        with open(f"/sys/fs/cgroup/{name}") as file:
            return file.read().split()
    except FileNotFoundError:
        return []


def _counters(name: str) -> dict[str, int]:
    words = _words_of(name)
    return dict(zip(words[::2], map(int, words[1::2]), strict=True))


def _has_filled_its_memory() -> bool:
    """If not, whatever was killed for memory was killed because the host had none left."""
    if peak := _words_of("memory/memory.max_usage_in_bytes"):
        return int(peak[0]) >= 0.9 * int(_words_of("memory/memory.limit_in_bytes")[0])
    return _counters("memory.events").get("oom", 0) > 0


def _free_bytes() -> int:
    disk = os.statvfs("/")
    return disk.f_bavail * disk.f_frsize


def _deleted_but_open() -> "Iterator[os.stat_result]":
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        try:
            held = [entry.stat() for entry in os.scandir(f"/proc/{pid}/fd")]
        except OSError:
            continue
        yield from (status for status in held if stat.S_ISREG(status.st_mode) and status.st_nlink == 0)
