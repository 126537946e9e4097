"""Times a submission so that a busy or suspended host costs it nothing. Keeps to Python 3.6.

It is charged for the processor time that it uses, and for the time in which all of it is asleep. It is not
charged for waiting for a core or the disk.
"""

import contextlib
import glob
import os
import time
from typing import NamedTuple

# No image has an account with this id, so it owns no file and no process.
SUBMISSION_UID = 61111

# However little was charged, this many seconds on the wall count as one, after the grace.
BACKSTOP_FACTOR = 20
BACKSTOP_GRACE_S = 30
_SAMPLE_S = 0.04
_TICKS_PER_S = os.sysconf("SC_CLK_TCK")


class _Process(NamedTuple):
    parent: int
    uid: int
    threads: int
    wants_to_run: bool
    ticks: int  # its own, and those of the children that it has waited for


class Clock:
    """Covers this process's descendants and the submission's user. Read it often: it works by sampling."""

    def __init__(self) -> None:
        self._sampled_at = time.monotonic()
        self._processor_s = _reaped_s()
        self._charged_s = self._wall_s = self._watched_s = 0.0

    def read(self) -> float:
        """Seconds so far. Never more than on the wall, so using several cores is no loss."""
        gap_s = time.monotonic() - self._sampled_at
        if gap_s >= _SAMPLE_S:
            self._sampled_at += gap_s
            processes = _submission_processes()
            processor_s = _reaped_s() + sum(one.ticks for one in processes.values()) / _TICKS_PER_S
            # The sum falls when an orphan ends.
            self._charged_s += max(0, processor_s - self._processor_s)
            self._processor_s = processor_s
            if not any(_wants_to_run(pid, one) for pid, one in processes.items()):
                # In a long gap we were held up ourselves, and it may have been waiting for us.
                self._charged_s += min(gap_s, 2 * _SAMPLE_S)
            self._wall_s += gap_s
            self._watched_s += min(gap_s, 1)  # A suspension does not bring the backstop nearer.
        backstop_s = (self._watched_s - BACKSTOP_GRACE_S) / BACKSTOP_FACTOR
        return max(min(self._charged_s, self._wall_s), backstop_s)


def _reaped_s() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _submission_processes() -> "dict[int, _Process]":
    everyone = {int(folder[6:]): _describe(folder) for folder in glob.glob("/proc/[0-9]*")}
    found: dict[int, _Process] = {}
    parents = {os.getpid()}
    while parents:
        children = {
            pid: one
            for pid, one in everyone.items()
            if one and pid not in found and (one.parent in parents or one.uid == SUBMISSION_UID)
        }
        found.update(children)
        parents = set(children)
    return found


def _wants_to_run(pid: int, process: _Process) -> bool:
    if process.wants_to_run or process.threads == 1:
        return process.wants_to_run
    return any(thread and thread.wants_to_run for thread in map(_describe, glob.glob(f"/proc/{pid}/task/*")))


def _describe(folder: str) -> "_Process | None":
    """None once it has ended. The fields are those of proc_pid_stat(5), from the state onwards."""
    with contextlib.suppress(OSError, IndexError), open(f"{folder}/stat", "rb", buffering=0) as file:
        fields, uid = file.read().rpartition(b")")[2].split(), os.fstat(file.fileno()).st_uid
        return _Process(
            int(fields[1]), uid, int(fields[17]), fields[0] in b"RD", sum(map(int, fields[11:15]))
        )
    return None
