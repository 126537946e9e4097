"""Answers the host's requests. Each public method of Supervisor is one."""

import os
import time

from . import changes, limits, link, restore, users
from .frames import HOST_IS_GONE, MESSAGE
from .light import loads, signal
from .processes import jobs, table
from .processes.lease import Lease

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .names import NameServer

LATER = object()  # The reply follows when the command ends.
FOREVER = float("inf")
CLOCK_REALTIME_COARSE = 5  # The clock that stamps inodes.


class Supervisor:
    def __init__(self) -> None:
        self.watches: dict[str, changes.Watch] = {}
        self.limits: limits.Limits | None = None
        self.name_server: NameServer | None = None
        self.number = 0
        self.lease = Lease()

    def setup(self, workdir: str, user: str, disk_bytes: int, since_ns: int | None) -> object:
        since_ns = since_ns or time.clock_gettime_ns(CLOCK_REALTIME_COARSE)
        self.limits = limits.Limits(since_ns, disk_bytes)
        if not os.path.exists("/etc/hosts") or not os.path.getsize("/etc/hosts"):
            os.makedirs("/etc", exist_ok=True)
            with open("/etc/hosts", "w") as hosts:  # The engine writes none for a container with no network.
                hosts.write(f"127.0.0.1 localhost {os.uname().nodename}\n::1 localhost\n")
        return {"user": users.resolve(user), "workdir": os.path.realpath(workdir), "since_ns": since_ns}

    def resolve_user(self, user: str) -> object:
        return users.resolve(user)

    def make_folder(self, path: str, mode: int, owner: tuple[int, int]) -> None:
        if not os.path.isdir(path):
            if os.path.lexists(path):
                os.unlink(path)
            os.makedirs(path)
            os.chown(path, *owner)
            os.chmod(path, mode)

    def run(self, **command: "Any") -> object:
        jobs.Job(self.number, command)
        return LATER

    def renew_lease(self, seconds: float) -> None:
        self.lease.renew(seconds)

    def freeze(self) -> bool:
        self.lease.renew(FOREVER)
        return jobs.freeze()

    def thaw(self) -> None:
        jobs.thaw()

    def kill_all(self) -> None:
        self.lease.renew(FOREVER)
        jobs.kill_all()

    def kill_commands(self) -> None:
        self.lease.renew(FOREVER)
        jobs.kill_commands()

    def limits_hit(self) -> list[str]:
        return self.limits.take_hits() if self.limits else []

    def watch(self, name: str, **scope: "Any") -> None:
        self.watches[name] = changes.Watch(**scope)

    def scan(self, name: str, **bounds: "Any") -> object:
        found = self.watches[name].scan(**bounds)
        link.send_rows(self.number, found.pop("entries", []))
        return found

    def send_files(self, name: str, files: list[tuple[str, list[tuple[int, int]]]]) -> None:
        changes.send_files(self.number, self.watches[name].root, files)

    def read_text(self, path: str, max_bytes: int) -> object:
        return changes.read_text(path, max_bytes)

    def put(self, entries: "list[Any]", owner: tuple[int, int] | None, **scope: "Any") -> list[str]:
        job = restore.Restore(**scope)
        job.apply(entries, owner)
        return job.replaced_programs

    def cut_links(self, links: list[str], private: list[str]) -> None:
        restore.cut_links([path for path in links if os.path.islink(path)], private)

    def locate(self, path: str) -> object:
        return os.path.realpath(path), os.path.isdir(path)

    def stamps(self, paths: list[str]) -> object:
        found = [os.lstat(path) if os.path.lexists(path) else None for path in paths]
        return [status and (status.st_ino, status.st_ctime_ns, status.st_atime_ns) for status in found]

    def listens(self) -> bool:
        return bool(table.listening_sockets())

    def activity(self) -> object:
        return table.tcp_ports(), table.runnable_threads(1) > 0

    def command_lines(self) -> object:
        return table.command_lines()

    def relay(self, port: int) -> None:
        from . import relay

        relay.listen(port)

    def serve_names(self, proxy_port: int, ports: list[int]) -> None:
        from .names import NameServer

        self.name_server = self.name_server or NameServer(proxy_port, ports)

    def leave(self) -> None:
        os._exit(HOST_IS_GONE)

    def _handle_frame(self) -> None:
        kind, self.number, payload = link.receive_frame()
        if kind != MESSAGE:
            from . import relay

            relay.deliver(kind, self.number, payload)
            return
        request = loads(payload)
        try:
            result = getattr(self, request.pop("op"))(**request)
        except (OSError, LookupError, ValueError, RecursionError) as error:
            result = {"error": str(error), "errno": getattr(error, "errno", None)}
        if result is not LATER:
            link.reply(self.number, result)


def main() -> None:
    # With group ids that differ, not even root can trace it, open its descriptors or lower its limits.
    os.setresgid(1, 0, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Process 1 only receives the signals that it handles.
    woken, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)

    def reap() -> None:
        os.read(woken, 4096)
        jobs.reap()

    supervisor = Supervisor()
    link.watch(woken, reap)
    link.watch(0, supervisor._handle_frame)
    while True:
        supervisor.lease.enforce()
        next_s = FOREVER if supervisor.lease.lapsed else jobs.enforce_deadlines()
        link.handle_next(min(next_s, limits.CHECK_EVERY_S))
        if supervisor.limits:
            supervisor.limits.guard_disk()
        if supervisor.name_server:
            supervisor.name_server.close_unused()
