"""An engine on another machine, as a Unix socket on this one.

Docker's own client logs in once for each connection, and a sweep holds several for each run. sshd turns
away that many logins at once, and that many sessions in one login. So here the user's own `ssh` logs in
once and forwards the engine's socket, which has no such limit.
"""

import shlex
import shutil
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from harness.errors import BadInput

USUAL_SOCKET = "unix:///var/run/docker.sock"
ANSWER = "the engine is at "
# `cat` ends when our end of its input closes, so the login cannot outlive this process.
ON_THE_SERVER = (
    'host=$(docker context inspect --format "{{.Endpoints.docker.Host}}" 2>/dev/null); '
    f'echo; echo "{ANSWER}${{DOCKER_HOST:-$host}}"; exec cat >/dev/null'
)
# Ctrl-C reaches every process at the terminal, and the clean-up still needs the engine. A session of its
# own would also keep `ssh` from asking for a passphrase.
DEAF_TO_SIGNALS = ["sh", "-c", 'trap "" HUP INT TERM; exec "$@"', "sh"]
OPTIONS = [
    *("ControlMaster=yes", "ControlPersist=no", "StreamLocalBindUnlink=yes", "ConnectTimeout=30"),
    *("RequestTTY=no", "RemoteCommand=none", "ClearAllForwardings=yes", "ForwardAgent=no", "LogLevel=INFO"),
    # A silent line is given up after 12 s. After a container's GRACE_S it would pass for a timeout.
    *("ServerAliveInterval=3", "ServerAliveCountMax=3"),
]
PAUSE_S = 2  # between tries to log in again
COMPLAINT_CHARS = 500


class Tunnel:
    """Logs in again whenever the line drops. Until then its socket refuses, like a restarting engine's."""

    def __init__(self, address: str) -> None:
        url = urlsplit(address)
        try:
            port = ["-p", str(url.port)] if url.port else []
            if not url.hostname or url.password or url.query or url.fragment:
                raise ValueError
        except ValueError:
            raise BadInput("write an engine's SSH address as ssh://[USER@]HOST[:PORT][/SOCKET]") from None
        if not shutil.which("ssh"):
            raise BadInput(f"the engine at {address} needs the `ssh` command. Install OpenSSH's client.")
        user = ["-l", unquote(url.username)] if url.username else []
        typed = url.netloc.rpartition("@")[2].removeprefix("[")  # `hostname` has lost its capitals.
        self._destination = [*user, *port, "--", typed[: len(url.hostname)]]
        self._named_socket = unquote(url.path).rstrip("/")
        self._folder = Path(tempfile.mkdtemp(prefix="ssh-"))  # Only this user may enter it.
        self.socket, self._control, self._log = (self._folder / name for name in ("engine", "control", "log"))
        self._ssh: subprocess.Popen[bytes] | None = None
        self._closed, self._starting = threading.Event(), threading.Lock()

    def open(self) -> None:
        """Blocks, since `ssh` may ask the user something. Raises ConnectionError."""
        ssh = self._log_in()
        threading.Thread(target=self._keep_open, args=[ssh], daemon=True).start()

    def close(self) -> None:
        """Also ends an `open` that is waiting in another thread."""
        with self._starting:
            self._closed.set()
        if self._ssh:
            self._ssh.kill()
            self._ssh.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    @property
    def complaint(self) -> str:
        """The last that `ssh` had to say."""
        with suppress(FileNotFoundError):
            return " ".join(self._log.read_text(errors="replace").split())[-COMPLAINT_CHARS:]
        return ""

    def _keep_open(self, ssh: subprocess.Popen[bytes]) -> None:
        with ssh:  # Only leaving this closes its input.
            ssh.wait()
        while not self._closed.wait(PAUSE_S):
            with suppress(OSError), self._log_in("BatchMode=yes") as ssh:  # Nobody is there to be asked.
                ssh.wait()

    def _log_in(self, *options: str) -> subprocess.Popen[bytes]:
        command = ["ssh", "-S", str(self._control), *(f"-o{one}" for one in [*OPTIONS, *options])]
        command += [*self._destination, f"sh -c {shlex.quote(ON_THE_SERVER)}"]
        with self._starting:
            if self._closed.is_set():
                raise ConnectionError("it was closed")
            self._control.unlink(missing_ok=True)
            with self._log.open("wb") as log:
                self._ssh = ssh = subprocess.Popen(
                    [*DEAF_TO_SIGNALS, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
                )
        try:
            self._forward(self._engines_socket(ssh))
        except OSError:
            with ssh:
                ssh.kill()
            raise
        return ssh

    def _engines_socket(self, ssh: subprocess.Popen[bytes]) -> str:
        assert ssh.stdout
        for line in (one.decode(errors="replace") for one in ssh.stdout):  # A login script may talk first.
            if line.startswith(ANSWER):
                host = line.removeprefix(ANSWER).strip() or USUAL_SOCKET
                if not (self._named_socket or host.startswith("unix://")):
                    raise ConnectionError(
                        f"Docker there uses {host}. Add its Unix socket's path to the address"
                    )
                return self._named_socket or host.removeprefix("unix://")
        raise ConnectionError("ssh could not log in and run a command")

    def _forward(self, remote: str) -> None:
        request = ["-S", str(self._control), "-O", "forward", "-L", f"{self.socket}:{remote}"]
        done = subprocess.run(
            ["ssh", "-F", "/dev/null", *request, *self._destination],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise ConnectionError(f"ssh could not forward {remote}: {done.stderr.strip()}")
