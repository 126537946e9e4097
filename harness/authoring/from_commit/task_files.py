"""Writes the task's folder."""

import re
import shlex
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from harness.authoring.from_commit.commit import Fix, read_fix
from harness.authoring.from_commit.trials import Sorted, try_tests
from harness.authoring.scaffold import require_empty
from harness.interruptible import run_interruptibly
from harness.tasks.build import BuildSettings
from harness.tasks.conversion.folders import write_files
from harness.tasks.native import TASK_FILE, load_folder
from harness.tasks.task import SOLVE

ADAPTER = "/harness/python /harness/verifiers/junit_adapter.py"
TURN_GREEN, STAY_GREEN = "heldout/turn-green.txt", "heldout/stay-green.txt"
OVERLAY = "heldout/files"
LONGEST_TRIAL_S, SHORTEST_LIMIT_S, TIMES_THE_SLOWEST = 3600, 240, 5
# Without the second option, one file that cannot be imported keeps every test from running.
PYTEST_OPTIONS = (
    'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS --junitxml=junit.xml --continue-on-collection-errors"'
)
APPLY = b"git -c safe.directory='*' apply /solution/fix.patch || patch -p1 -i /solution/fix.patch\n"
INSTRUCTION = """Make the change that is described below. It will be checked with tests that you cannot see.

{message}

The tests that pass now must still pass. Run them with: {test}
"""


@dataclass(frozen=True)
class Request:
    url: str
    revision: str
    test: str  # a shell command
    test_paths: list[str]
    xml: str
    image: str | None
    setup: str | None


def write_task(folder: Path, request: Request, build: BuildSettings) -> Sorted:
    """Leaves nothing behind if it fails."""
    require_empty(folder)
    fix = read_fix(request.url, request.revision, request.test_paths)
    with tempfile.TemporaryDirectory(prefix="harness-new-") as scratch:
        draft = Path(scratch, "task")
        files = {
            "instruction.md": INSTRUCTION.format(message=fix.message, test=request.test).encode(),
            f"solution/{SOLVE}": APPLY,
            "solution/fix.patch": fix.solution,
            TASK_FILE: _task_file(fix, request, "--list", LONGEST_TRIAL_S),
        }
        write_files(draft, files | {f"{OVERLAY}/{path}": data for path, data in fix.tests.items()})
        for path in fix.executable:
            (draft / OVERLAY / path).chmod(0o755)
        old_tests = _command(fix, request, "--list", LONGEST_TRIAL_S, [])
        tests = run_interruptibly(try_tests(load_folder(draft, "new"), old_tests, build))
        lists = f"--expect /{TURN_GREEN} --keep /{STAY_GREEN}"
        timeout_s = max(SHORTEST_LIMIT_S, round(TIMES_THE_SLOWEST * tests.slowest_s))
        final = {
            TASK_FILE: _task_file(fix, request, lists, timeout_s),
            TURN_GREEN: _listing("These fail at the start, and earn the score.", tests.turn_green),
            STAY_GREEN: _listing("If one of these does not pass, the score is 0.", tests.stay_green),
        }
        write_files(draft, final)
        shutil.copytree(draft, folder, dirs_exist_ok=True)
    return tests


def _command(fix: Fix, request: Request, lists: str, timeout_s: int, deleted: list[str]) -> str:
    steps = [
        *[f"rm -f -- {shlex.join(deleted)}"] * bool(deleted),
        *[PYTEST_OPTIONS] * (fix.has_python_tests or "pytest" in request.test),
        request.test,
    ]
    run, xml = shlex.quote("; ".join(steps)), shlex.quote(request.xml)
    return f"{ADAPTER} \\\n  --run {run} \\\n  --xml {xml} --timeout {timeout_s} \\\n  {lists}\n"


def _task_file(fix: Fix, request: Request, lists: str, timeout_s: int) -> bytes:
    subject = fix.message.partition("\n")[0]
    keys = {
        "description": f"{subject} ({fix.commit[:12]})",
        "repository": {"url": fix.url, "commit": fix.parent},
        "image": request.image,
        "setup": request.setup,
        "grade": {
            "command": _command(fix, request, lists, timeout_s, fix.deleted_tests),
            "overlay": f"/{OVERLAY}",
            "timeout_s": 2 * timeout_s,
        },
        "limits": {"max_continuations": 0},
        "protect": fix.protect,
        "ignore": fix.ignore,
    }
    given = {key: value for key, value in keys.items() if value}
    return yaml.dump(given, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000).encode()


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _listing(comment: str, names: list[str]) -> bytes:
    return "\n".join([f"# {comment}", *(re.sub("^#", r"\\#", name) for name in names), ""]).encode()
