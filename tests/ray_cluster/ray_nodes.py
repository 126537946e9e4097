"""A Ray cluster on loopback that calls nobody, and commands run against it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import psutil
from support import Sweep, start_harness


class _DiscardsReports(BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


@dataclass
class RayNode:
    id: str
    raylet: psutil.Process

    def kill(self):
        """All of its processes at once, with no chance to say anything."""
        for process in [*self.raylet.children(recursive=True), self.raylet]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


class RayCluster:
    def __init__(self, folder, report_url):
        self.folder = folder
        # Without this file Ray asks the clouds' metadata addresses where it is, even with statistics off.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        self.env = {
            "HOME": str(folder),
            "RAY_TMPDIR": str(folder),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": report_url,  # It reports once that they are off.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Keeps to loopback addresses.
            "RAY_AUTH_MODE": "token",  # The token is made in HOME.
            "no_proxy": "127.0.0.1,localhost",
        }
        self.starter = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("ray_node_starter.py")],
            env=os.environ | self.env,
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def add_node(self, env, cpus=1, memory_mb=2048, gpus=0):
        print(
            json.dumps({"env": env, "cpus": cpus, "memory_mb": memory_mb, "gpus": gpus}),
            file=self.starter.stdin,
            flush=True,
        )
        started = json.loads(self.starter.stdout.readline())
        self.address = started["address"]
        return RayNode(started["id"], psutil.Process(started["pid"]))

    def reservations(self):
        """The states of the placement groups that exist now."""
        script = f"""
            import ray
            ray.init({self.address!r}, log_to_driver=False)
            print(*(group["state"] for group in ray.util.placement_group_table().values()))
        """
        command = [sys.executable, "-c", textwrap.dedent(script)]
        states = subprocess.check_output(command, env=os.environ | self.env, cwd=self.folder, text=True)
        return sorted(state for state in states.split() if state != "REMOVED")

    def start(self, command, output, *arguments, env=None):
        """The driver has a cache of its own and no engine."""
        own = {"XDG_CACHE_HOME": str(self.folder / "cache"), "DOCKER_HOST": f"unix://{self.folder}/none.sock"}
        where = [output] if command == "resume" else [*arguments[:1], f"output={output}"]
        rest = arguments if command == "resume" else arguments[1:]
        return start_harness(
            *(command, *where, "executor=ray", f"executor.address={self.address}", *rest),
            cwd=self.folder,
            env=self.env | own | (env or {}),
        )

    def run(self, command, output, *arguments, env=None):
        return finish(self.start(command, output, *arguments, env=env), output)


def finish(process, output):
    try:
        out, err = process.communicate(timeout=300)
    finally:
        process.kill()
    return Sweep(output, process.returncode, out, err)


@contextmanager
def ray_cluster():
    # Not under pytest's folder, whose path is too long for a socket.
    folder = Path(tempfile.mkdtemp(prefix="r"))
    with HTTPServer(("127.0.0.1", 0), _DiscardsReports) as reports:
        threading.Thread(target=reports.serve_forever, daemon=True).start()
        cluster = RayCluster(folder, f"http://127.0.0.1:{reports.server_port}/")
        try:
            yield cluster
        finally:
            cluster.starter.communicate()
            reports.shutdown()
            shutil.rmtree(folder, ignore_errors=True)
