"""Starts submitted code as a user who can neither read the answers nor write the report.

For root in a container of its own: `UnprivilegedUser.kill` ends every process of that user that it can see.
Keeps to Python 3.6.
"""

import contextlib
import os
import resource
import select
import signal
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from clock import SUBMISSION_UID, Clock
from program import BadSetUp
from submission_account import NAME, make_account

_KILLER_UID = SUBMISSION_UID + 1
_FILES_AT_ONCE = 16

if TYPE_CHECKING:
    Process = subprocess.Popen[bytes]
else:
    Process = subprocess.Popen


class Finished(NamedTuple):
    exit_code: "int | None"  # None after a timeout
    output: str  # the end of stdout and stderr together


class SameUser:
    """Runs commands with the caller's own rights: for authors trying their own code."""

    def __init__(self) -> None:
        self.environment = {key: value for key, value in os.environ.items() if not key.startswith("HARNESS_")}

    def start(
        self, command: "Sequence[str]", env: "Mapping[str, str] | None" = None, **options: Any
    ) -> Process:
        """`subprocess.Popen`, unbuffered and in a session of its own. `env` adds to the environment."""
        return subprocess.Popen(
            command, env={**self.environment, **(env or {})}, bufsize=0, start_new_session=True, **options
        )

    def kill(self, process: Process) -> None:
        """End the process and whatever it started, and close its pipes."""
        with process, contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    def run(
        self, command: "Sequence[str]", timeout_s: float, keep_bytes: int = 4000, **options: Any
    ) -> Finished:
        """Run a command to its end, in bounded time and memory. Nothing that it started survives."""
        clock, tail = Clock(), b""
        process = self.start(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
        )
        assert process.stdout
        try:
            # Watch the process and not only its pipe, which a daemon may hold open for ever.
            while True:
                exit_code = process.poll()
                if select.select([process.stdout], [], [], 0.02 if exit_code is None else 0)[0]:
                    chunk = process.stdout.read(1 << 20)
                    tail = (tail + chunk)[-keep_bytes:]
                    if not chunk:
                        wait_for_exit(process, timeout_s - clock.read())
                if exit_code is not None or clock.read() >= timeout_s:
                    return Finished(exit_code, tail.decode(errors="replace"))
        finally:
            self.kill(process)


class UnprivilegedUser(SameUser):
    """Runs commands as SUBMISSION_UID, who is given `workdir` and a new home folder.

    `private` names files and folders that this user must be unable to read or write. That is checked.
    """

    def __init__(self, workdir: Path, private: "Iterable[Path]" = ()) -> None:
        if os.geteuid() != 0:
            raise BadSetUp("only root can start submitted code as another user: run this in a private gate")
        super().__init__()
        home = make_account()
        self.environment.update(HOME=home, USER=NAME, LOGNAME=NAME)
        _hand_over_side_by_side(workdir)
        # Neither tool follows the links that it meets inside a folder.
        owned = [str(workdir.absolute()), home]
        subprocess.run(["chown", "-R", "-h", f"{SUBMISSION_UID}:{SUBMISSION_UID}", *owned], check=False)
        subprocess.run(["chmod", "-R", "u+rwX", *owned], check=False)
        for path in private:
            if self.run(["/bin/sh", "-c", '[ -r "$0" ] || [ -w "$0" ]', str(path)], 60).exit_code != 1:
                raise BadSetUp(f"submitted code could reach {path}: put it in a folder of mode 0700")

    def start(
        self, command: "Sequence[str]", env: "Mapping[str, str] | None" = None, **options: Any
    ) -> Process:
        # After a fork bomb, the container has no pid to spare until its init has reaped the dead.
        for _ in range(100):
            with contextlib.suppress(BlockingIOError):
                return super().start(command, env, preexec_fn=_drop_privileges, **options)
            time.sleep(0.05)
        raise BlockingIOError("the container has no process id left")

    def kill(self, process: Process) -> None:
        # kill(-1) reaches all the user's processes at once, so neither setsid nor forking escapes it, and it
        # needs no free pid. A real id that is neither root's nor theirs spares root's processes, and leaves
        # the submission unable to signal this one meanwhile.
        os.setresuid(_KILLER_UID, SUBMISSION_UID, 0)
        try:
            with contextlib.suppress(ProcessLookupError):
                os.kill(-1, signal.SIGKILL)
        finally:
            os.setresuid(0, 0, 0)
        super().kill(process)


def _hand_over_side_by_side(workdir: Path) -> None:
    """A head start for `chown -R`, which does whatever this leaves.

    A file of the image is copied and synced to disk when it changes owner. Side by side, many share one sync.
    """
    hand_over = partial(os.chown, uid=SUBMISSION_UID, gid=SUBMISSION_UID, follow_symlinks=False)
    folders = os.fwalk(str(workdir))  # Held here, so that its descriptors outlast the pool.
    # A RuntimeError is a folder nested too deeply, or no room for another thread.
    with contextlib.suppress(OSError, RuntimeError), ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        for _, _, names, folder in folders:
            wait([pool.submit(hand_over, name, dir_fd=folder) for name in names])


def wait_for_exit(process: Process, timeout_s: float) -> "int | None":
    """The exit code, or None if the process is still running after that long on its clock."""
    clock = Clock()
    while clock.read() < timeout_s:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.wait(0.02)
    return process.poll()


def _drop_privileges() -> None:
    # When the container runs out of memory, the kernel must pick the submission and not the verifier.
    with open("/proc/self/oom_score_adj", "wb", buffering=0) as file:
        file.write(b"1000")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.setgroups([])
    os.setgid(SUBMISSION_UID)
    os.setuid(SUBMISSION_UID)
