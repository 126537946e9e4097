"""A container of the emulators' image, confined like a verifier's, in which tests play the submission."""

import asyncio
import functools
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import docker
import pytest
import yaml

from harness.sandbox.docker.engine import connect
from harness.sandbox.docker.images import ensure_image
from harness.tasks.build import BuildSettings
from harness.tasks.native import load_folder

ROOT = Path(__file__).resolve().parents[2]
EMULATORS = ROOT / "tasks/emulators"
VECTORS = ROOT.parent / "shared/data/cpu-vectors"
TASK_NAMES = sorted(path.parent.name for path in EMULATORS.glob("*/task.yaml"))
RUNNER = "python3 -I /harness/verifiers/case_runner.py"

sys.path.extend([str(ROOT / "verifiers"), str(EMULATORS / "_kit")])

from case_file import parse_case_file  # noqa: E402


class Verdict(NamedTuple):
    exit_code: int
    output: str
    score: float | None
    cases: list[dict]

    @property
    def failed(self):
        """The detail of each failed case, by name."""
        return {case["name"]: case["detail"] for case in self.cases if not case["passed"]}


def same_box(name):
    """A mark that keeps a task's tests in one process, so that its box is made only once."""
    return pytest.mark.xdist_group(f"emulator-{name}")


@functools.cache
def emulator_image():
    """The image that the harness itself runs these tasks in, built once."""

    async def ensure():
        task = load_folder(EMULATORS / "sm83", "emulators")
        async with connect() as engine:
            return (await ensure_image(engine, task.image, BuildSettings())).id

    return asyncio.run(ensure())


class Box:
    def __init__(self, memory_mb=2048):
        self.container = docker.from_env().containers.run(
            emulator_image(),
            ["sleep", "3600"],
            detach=True,
            auto_remove=True,
            init=True,
            network_disabled=True,
            cap_drop=["ALL"],
            cap_add=["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETUID", "SETGID", "KILL"],
            security_opt=["no-new-privileges"],
            pids_limit=256,
            mem_limit=f"{memory_mb}m",
            memswap_limit=f"{memory_mb}m",
            volumes=[f"{ROOT / 'verifiers'}:/harness/verifiers:ro", f"{EMULATORS}:/root/emulators:ro"],
        )
        self.shell("install -d -m 700 /root /report /verifier /heldout; mkdir -p /workspace")

    def close(self):
        self.container.kill()

    def shell(self, script, stdin="", check=True):
        """Run a script as root. The result's stdout has its stderr too."""
        command = ["docker", "exec", "-i", self.container.id, "bash", "-ec", script]
        done = subprocess.run(
            command, input=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
        )
        assert done.returncode == 0 or not check, done.stdout
        return done

    def write(self, path, text):
        self.shell(f'mkdir -p "$(dirname {path})"; cat > {path}', text)

    def submit(self, files=None, script=":"):
        """Start the workspace afresh with these files, then run the script in it."""
        self.shell("rm -rf /workspace; mkdir /workspace")
        for name, text in (files or {}).items():
            self.write(f"/workspace/{name}", text)
        self.shell(f"cd /workspace; {script}")

    def verify(self, command):
        script = f"rm -f /report/*; cd /workspace; HARNESS_REPORT=/report/report.json {command}"
        done = self.shell(script, check=False)
        report = json.loads(self.shell("cat /report/report.json 2>/dev/null || echo {}").stdout)
        return Verdict(done.returncode, done.stdout, report.get("score"), report.get("cases", []))


class TaskBox(Box):
    """A box in which one task's `prepare` command has run and its reference is built, at /root/reference."""

    def __init__(self, name):
        super().__init__()
        self.name, self.folder = name, EMULATORS / name
        self.config = yaml.safe_load((self.folder / "task.yaml").read_text())
        self.shell(f"""
            install -d -m 700 /prepare /solution /root/reference; cd /root/emulators/{name}
            for part in verifier heldout solution; do cp -r $part/. /$part; done
            cp -r {" ".join(self.config["prepare"]["include"])} /prepare
            (cd /root/reference; bash /solution/solve.sh; make) & building=$!
            cd /workspace; {self.config["prepare"]["command"]}; wait $building""")

    def submit_reference(self):
        """The oracle's workspace, already built."""
        self.submit(script="cp -a /root/reference/. .")

    def submit_edited(self, edits):
        """The reference's source, with each (file, old, new) replaced."""
        self.submit(script="bash /solution/solve.sh")
        sources = {file: (self.folder / "solution" / file).read_text() for file, _, _ in edits}
        for file, old, new in edits:
            assert sources[file].count(old) == 1, old
            sources[file] = sources[file].replace(old, new)
        for file, source in sources.items():
            self.write(f"/workspace/{file}", source)

    def gate(self):
        return self.verify(self.config["gates"][-1]["command"])

    def grade(self):
        return self.verify(self.config["grade"]["command"])

    def case_file(self, folder="/verifier"):
        return parse_case_file(self.shell(f"zcat {folder}/cases.gz").stdout)

    def answers(self, requests):
        """The reference's answer to each request, both without `case=ID`."""
        text = "".join(f"case=0 {request}\n" for request in requests)
        lines = self.shell("/root/reference/build/emulator", text).stdout.splitlines()
        assert len(lines) == len(requests)
        return [line.removeprefix("case=0 ") for line in lines]
