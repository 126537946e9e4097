"""Tasks, agents and sweeps for tests, made and run the way a user would."""

import json
import os
import socket
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import docker
import pyarrow.parquet as pq
import yaml

REPOSITORY = Path(__file__).resolve().parent.parent
SHARED = REPOSITORY.parent / "shared"
COMMAND = [sys.executable, "-m", "harness"]
DONE_GATE = [{"name": "done", "command": "test -f done"}]


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
    return folder


def write_task(folder, files=None, **keys):
    """Without keys: a task that passes once the file `done` exists."""
    defaults = {"instruction": "Create the file `done`.", **({} if "grade" in keys else {"gates": DONE_GATE})}
    return write_files(folder, {"task.yaml": yaml.safe_dump(defaults | keys).encode(), **(files or {})})


def wait_for(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@dataclass
class Sweep:
    """A finished command, and the folder that it wrote."""

    path: Path
    code: int | None = None
    out: str = ""
    err: str = ""

    def table(self, name):
        return pq.ParquetFile(self.path / f"{name}.parquet").read().to_pylist()

    @property
    def outcomes(self):
        return self.table("outcomes")

    @property
    def outcome(self):
        assert (self.path / "outcomes.parquet").exists(), self.err
        [only] = self.outcomes
        return only

    @property
    def result(self):
        outcome = self.outcome
        return outcome["status"], outcome["error"] or outcome["stop_reason"], outcome["score"]

    @property
    def run_folder(self):
        [only] = (self.path / "runs").iterdir()
        return only

    def events(self, kind):
        """Of all runs, as far as they have been written."""
        lines = [
            line
            for path in sorted(self.path.glob("runs/*/journal.jsonl"))
            for line in path.read_bytes().split(b"\n")[:-1]
        ]
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    @property
    def prompts(self):
        return [event["prompt"] for event in self.events("round_started")]

    def log(self, round=1):
        return (self.run_folder / "rounds" / str(round) / "agent.log").read_text()

    def containers(self):
        return docker.from_env().api.containers(all=True, filters={"label": f"harness.sweep={self.path}"})


def start_harness(*arguments, cwd=None, env=None):
    """As a process of its own, for tests that signal it."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], cwd=cwd, env=os.environ | (env or {}), **pipes)
