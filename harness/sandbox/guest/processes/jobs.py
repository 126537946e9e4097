"""Starts commands, bounds their output and time, and stops or kills what they leave behind."""

import os
import time

from .. import link
from ..frames import CHUNK, MAX_STRETCH
from ..light import signal
from . import table
from .starvation import Starvation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

CANNOT_START = 127
SAMPLE_EVERY_S = 0.15
running: "dict[int, Job]" = {}


class Job:
    def __init__(self, number: int, command: "dict[str, Any]") -> None:
        self.number = number
        self.half = command["max_output_bytes"] // 2
        self.head, self.tail, self.size = b"", b"", 0
        self.role, self.began = command["role"], time.monotonic()
        self.allowed_s, self.lost_s = command["timeout_s"] or float("inf"), 0.0
        self.timed_out = self.starved = False
        self.elders = set(table.parents())
        self.starvation = Starvation(command["cpus"]) if self.role == "verifier" else None
        if self.role == "verifier":
            thaw()
        self.pipe, sink = os.pipe()
        # Only the child can write to this one, and only until it has become the command.
        self.alarm, trigger = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        os.set_blocking(self.pipe, False)
        # Read until the last writer closes it: a background process must not die of a broken pipe.
        link.watch(self.pipe, self.collect)
        try:
            pid = os.fork()
        except OSError as error:
            pid = -1
            os.write(sink, f"cannot start a process: {error}\n".encode())
        if pid == 0:
            _become(command, sink, trigger)
        os.close(sink)
        os.close(trigger)
        if pid > 0:
            running[pid] = self
        else:
            self.finish(CANNOT_START)

    def collect(self, limit: int = CHUNK) -> None:
        try:
            data = os.read(self.pipe, limit)
        except BlockingIOError:
            return
        if not data:
            link.forget(self.pipe)
            os.close(self.pipe)
            self.pipe = -1
        self.size += len(data)
        room = self.half - len(self.head)
        self.head += data[:room]
        self.tail = (self.tail + data[room:])[-self.half :]

    def finish(self, exit_code: int) -> None:
        if self.role == "verifier":  # From here on, nothing may touch its verdict, or the next verifier.
            _signal(-1, signal.SIGSTOP)
            _await_death(_kill(self._tree))
        if self.pipe >= 0:
            self.collect(1 << 20)  # The most that a pipe holds. What comes later is not this command's.
        cut = self.size - len(self.head) - len(self.tail)
        marker = f"\n[... {cut:,} bytes cut ...]\n".encode() if cut else b""
        output = (self.head + marker + self.tail).decode(errors="replace")
        with open(self.alarm, "rb", buffering=0) as alarm:
            flags = {"truncated": cut > 0, "timed_out": self.timed_out, "started": not alarm.read(1)}
        ending = {"exit_code": exit_code, "starved": self.starved, "ended_ns": time.time_ns()}
        link.reply(self.number, {"output": output, **ending, **flags})

    def enforce_deadline(self, now: float) -> float:
        """Returns the time that is left. A verifier's clock stands still while the host starves it."""
        if self.timed_out:
            return float("inf")
        if self.starvation and now - self.starvation.at > SAMPLE_EVERY_S:
            self.lost_s = self.starvation.sample()
        ran_s = now - self.began
        left_s: float = self.allowed_s + self.lost_s - ran_s
        if left_s <= 0 or (self.starvation and ran_s > MAX_STRETCH * self.allowed_s):
            self.timed_out, self.starved = True, left_s > 0
            _kill(self._tree)
        return max(left_s, 0)

    def _tree(self) -> set[int]:
        """All that it started, detached processes included, and nothing that other commands started."""
        others = self.elders | {pid for pid, job in running.items() if job is not self}
        return set(table.parents()) - table.descendants(others) - {1}


def _kill(select: "Callable[[], set[int]]") -> set[int]:
    doomed: set[int] = set()
    while found := select() - doomed:
        doomed |= found
        for pid in found:
            _signal(pid, signal.SIGSTOP)  # A dead one would make room for another fork.
    for pid in doomed:
        _signal(pid, signal.SIGKILL)
    return doomed


def _await_death(pids: set[int]) -> None:
    give_up_at = time.monotonic() + 2
    while any(_signal(pid, 0) for pid in pids) and time.monotonic() < give_up_at:
        time.sleep(0.001)
        reap()


def kill_commands() -> None:
    """The running commands and their children. Spares what has detached, what listens, and the entrypoint."""
    roots = {pid for pid, job in running.items() if job.role != "entrypoint"}
    freeze()
    services = table.descendants(table.listeners() - roots)
    _await_death(_kill(lambda: table.descendants(roots) - services))


def _become(command: "dict[str, Any]", sink: int, trigger: int) -> None:
    try:
        # A file, not a pipe: input of any size needs nobody to feed it.
        source = os.memfd_create("stdin")
        with open(source, "wb", closefd=False) as file:
            file.write(command["stdin"].encode(errors="replace"))
        os.lseek(source, 0, os.SEEK_SET)
        for descriptor, target in ((source, 0), (sink, 1), (sink, 2)):
            os.dup2(descriptor, target)
        os.setsid()
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and children inherit that.
            signal.signal(number, signal.SIG_DFL)
        with open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")  # When memory runs out, the supervisor goes last.
        user = command["user"]
        os.fchown(1, user["uid"], user["gid"])  # Lets it open /dev/stdout.
        os.setgroups(user["groups"])
        os.setgid(user["gid"])
        os.setuid(user["uid"])
        os.chdir(command["cwd"])
        os.execvpe(command["argv"][0], command["argv"], command["env"])
    except Exception as error:
        os.write(trigger, b"!")
        os.write(sink, f"cannot start {command['argv'][0]}: {error}\n".encode(errors="replace"))
    finally:
        os._exit(CANNOT_START)


def _signal(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except ProcessLookupError:
        return False
    return True


def reap() -> None:
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return
        if pid == 0:
            return
        if job := running.pop(pid, None):
            code = os.waitstatus_to_exitcode(status)
            job.finish(code if code >= 0 else 128 - code)


def freeze() -> bool:
    """Stop every other process. Says whether there was any."""
    reap()
    return _signal(-1, signal.SIGSTOP)


def thaw() -> None:
    _signal(-1, signal.SIGCONT)


def kill_all() -> None:
    while _signal(-1, signal.SIGKILL):
        time.sleep(0.001)
        reap()


def enforce_deadlines() -> float:
    """Returns the time until the next one."""
    now = time.monotonic()
    return min((job.enforce_deadline(now) for job in running.values()), default=float("inf"))
