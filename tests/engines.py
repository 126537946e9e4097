"""An engine of a test's own, which it may restart or empty without disturbing anything else.

It has two GPUs, as far as Docker can tell: NVIDIA's hook is played by `nvidia_hook.py`.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import docker
from support import COMMAND, free_port, wait_for, write_files

AS_ROOT = [] if os.geteuid() == 0 else ["sudo", "-n"]
# Hands the engine a socket of this network namespace, as systemd would.
LISTENING = """
import os, socket, sys
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
assert server.fileno() == 3
server.set_inheritable(True)
os.execvpe(sys.argv[2], sys.argv[2:], os.environ | {"LISTEN_FDS": "1", "LISTEN_PID": str(os.getpid())})
"""


class PrivateEngine:
    def __init__(self, folder, certificates=None):
        """With `certificates`, it also answers over TLS on `port`, to clients that have one."""
        self.folder, self.certificates, self.port = folder, certificates, free_port()
        self.host = f"unix://{folder}/docker.sock"
        self.env = {"DOCKER_HOST": self.host, "XDG_CACHE_HOME": str(folder / "cache")}

    def client(self):
        return docker.APIClient(self.host, timeout=120)

    def start(self):
        folder = self.folder
        namespace = folder.name.replace("_", "x")  # containerd refuses two separators in a row.
        (folder / "daemon.json").write_text("{}")
        options = {
            "host": self.host,
            "config-file": folder / "daemon.json",
            "data-root": folder / "data",
            "exec-root": folder / "run",
            "pidfile": folder / "pid",
            "group": os.getegid(),
            # Where the system's containerd is shared, these keep the two engines' containers apart.
            "containerd-namespace": namespace,
            "containerd-plugins-namespace": f"{namespace}-plugins",
            "bridge": "none",
            **dict.fromkeys(["iptables", "ip-forward", "ip-masq"], "false"),
        }
        hook = f"#!/bin/sh\nexec {sys.executable} -IS {Path(__file__).with_name('nvidia_hook.py')}\n"
        write_files(folder, {"bin/nvidia-container-runtime-hook": hook})
        (folder / "bin/nvidia-container-runtime-hook").chmod(0o755)
        # In a network namespace of its own, or it would delete the system engine's bridge.
        command = ["env", f"PATH={folder}/bin:{os.environ['PATH']}:/usr/sbin:/sbin", "unshare", "--net"]
        command += ["dockerd", *(f"--{name}={value}" for name, value in options.items())]
        if keys := self.certificates:
            command = [
                sys.executable,
                "-c",
                LISTENING,
                str(self.port),
                *command,
                "--host=fd://",
                "--tlsverify",
            ]
            command += [
                f"--tlscacert={keys}/ca.pem",
                f"--tlscert={keys}/cert.pem",
                f"--tlskey={keys}/key.pem",
            ]
        with (folder / "log").open("a") as log:
            self.process = subprocess.Popen([*AS_ROOT, *command], stdout=log, stderr=log)
        wait_for(self._answers)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()[-3000:]
        with suppress(docker.errors.DockerException, OSError):
            return self.client().ping()

    def stop(self):
        self.process.terminate()
        self.process.wait(120)


@contextmanager
def private_engine(certificates=None):
    """With the base image in it."""
    subprocess.run([*COMMAND, "setup"], check=True)
    # Not under pytest's folder, whose path is too long for a socket.
    engine = PrivateEngine(Path(tempfile.mkdtemp(prefix="engine-")), certificates)
    engine.start()
    try:
        list(engine.client().load_image(docker.from_env().api.get_image("harness-base:latest")))
        yield engine
    finally:
        engine.stop()
        subprocess.run([*AS_ROOT, "rm", "-rf", "--one-file-system", engine.folder], check=False)
