"""A console's reference and cases outside a container, for tests and benchmarks. Needs `cc`.

Run with a task's name, it rewrites that task's worked cases.
"""

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
CONSOLES, EMULATORS = ROOT / "tasks/consoles", ROOT / "tasks/emulators"
NAMES = sorted(path.stem for path in Path(__file__).with_name("planted_bugs").glob("*.yaml"))

sys.path.extend(map(str, [ROOT / "verifiers", EMULATORS / "_kit", CONSOLES / "_shared"]))

from case_session import run_tests  # noqa: E402
from console_cases import case_file, worked_cases, write  # noqa: E402
from kit import Reference  # noqa: E402
from unprivileged import SameUser  # noqa: E402


class Console:
    def __init__(self, name, scratch):
        self.folder, self.scratch = CONSOLES / name, Path(scratch)
        self.bugs = yaml.safe_load((Path(__file__).parent / f"planted_bugs/{name}.yaml").read_text())
        shutil.copytree(self.folder / "solution", self.scratch / "reference")
        self.reference = Reference(_make(self.scratch / "reference"))
        # Every task's generator is called generate.py, so it is loaded under the task's name.
        sys.path.append(str(self.folder / "generator"))
        spec = importlib.util.spec_from_file_location(name, self.folder / "generator/generate.py")
        self.generator = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self.generator)

    def seed(self, folder):
        return (self.folder / folder / "seed").read_text().strip()

    def cases(self, seed, stages=None):
        return case_file(self.generator, stages or self.generator.STAGES, seed, self.reference)

    def with_bug(self, name):
        return self.with_change(*self.bugs[name])

    def with_change(self, file, old, new):
        """The executable of the reference with one line changed."""
        folder = self.scratch / "bug"
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(self.scratch / "reference", folder)
        source = (folder / file).read_text()
        assert source.count(old) == 1, old
        (folder / file).write_text(source.replace(old, new))
        return _make(folder)


def sampled_grade(console, cases=None, frames=None):
    """The grade, or a quicker part of it: the first cases of each test, each up to a question."""
    stages = [
        stage._replace(
            cases=min(stage.cases, cases or stage.cases),
            tests={
                name: lambda rng, make=make: _cut(make(rng), frames) for name, make in stage.tests.items()
            },
        )
        for stage in console.generator.STAGES
    ]
    return console.cases(console.seed("heldout"), stages)


def _cut(request, frames):
    words, played = request.split(), 0
    for at, word in enumerate(words):
        if word.startswith("run="):
            played += int(word[4:], 16)
        elif frames and played >= frames and word.startswith("pad") and words[at - 1].startswith("?"):
            return " ".join(words[:at])
    return request


def failures_of(command, tests):
    """Judges the answers alone, and not their speed."""
    return run_tests(tests, list(map(str, command)), SameUser(), 36000)


def _make(folder):
    environment = {**os.environ, "CPATH": str(EMULATORS / "_image/share")}
    subprocess.run(["make", "-s"], cwd=folder, env=environment, check=True, capture_output=True)
    return folder / "build/emulator"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        console = Console(sys.argv[1], scratch)
        write(
            console.folder / "workspace/examples.cases.gz", worked_cases(console.generator, console.reference)
        )
