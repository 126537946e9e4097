"""The `submission` fixture of `pytest_adapter.py --black-box`: the only way that its tests reach the work.

The tests run as root and hold the answers. All that this fixture starts runs unprivileged.
"""

import os
import select
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pytest
from clock import SUBMISSION_UID, Clock
from unprivileged import Process, SameUser, UnprivilegedUser, wait_for_exit

MAX_OUTPUT_BYTES = 4 << 20


class Ran(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


class Submission:
    def __init__(self, workdir: Path, user: SameUser) -> None:
        self.workdir, self._user = workdir, user

    def run(self, command: str, stdin: str = "", cwd: "Path | None" = None, timeout_s: float = 10) -> Ran:
        """Runs a shell command, by default in the workdir. A hang or a flood of output fails the test."""
        with tempfile.TemporaryFile() as source:
            source.write(stdin.encode())
            source.seek(0)
            process = self._user.start(
                ["/bin/sh", "-c", command],
                cwd=cwd or self.workdir,
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        try:
            return _collect(process, timeout_s)
        finally:
            self._user.kill(process)

    def folder(self, files: "Mapping[str, str]") -> Path:
        """A new folder with these files, which the submission may change. Look into it with `run` only."""
        folder = Path(tempfile.mkdtemp(prefix="case-"))
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
        if isinstance(self._user, UnprivilegedUser):
            subprocess.run(["chown", "-R", f"{SUBMISSION_UID}:{SUBMISSION_UID}", folder], check=True)
        return folder


def _collect(process: Process, timeout_s: float) -> Ran:
    assert process.stdout and process.stderr
    outputs = {process.stdout.fileno(): bytearray(), process.stderr.fileno(): bytearray()}
    open_pipes, clock = list(outputs), Clock()
    while clock.read() < timeout_s:
        # Watch the process and not only its pipes, which a daemon may hold open for ever.
        exit_code = process.poll() if open_pipes else wait_for_exit(process, timeout_s - clock.read())
        ready = select.select(open_pipes, [], [], 0.02 if exit_code is None else 0)[0]
        if exit_code is not None and not ready:
            return Ran(exit_code, *(output.decode(errors="replace") for output in outputs.values()))
        for pipe in ready:
            chunk = os.read(pipe, 1 << 16)
            outputs[pipe] += chunk
            if not chunk:
                open_pipes.remove(pipe)
            if len(outputs[pipe]) > MAX_OUTPUT_BYTES:
                pytest.fail(f"the submission printed more than {MAX_OUTPUT_BYTES >> 20} MiB")
    pytest.fail(f"the submission timed out after {timeout_s:g} s")


class SubmissionPlugin:
    def __init__(self, submission: Submission) -> None:
        self._submission = submission

    @pytest.fixture(scope="session")
    def submission(self) -> Submission:
        return self._submission
