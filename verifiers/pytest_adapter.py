"""Runs pytest tests on the submission in the current folder. The score is the share that pass.

Exits 0 when every test passes, 1 when one does not, and 2 when the tests or the set-up are at fault.
"""

import argparse
import contextlib
import json
import os
import shutil
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

# `python3 -I` leaves the script's own folder off the path.
sys.path.insert(0, str(Path(__file__).resolve().parent))

import program

if __name__ == "__main__":
    program.begin()

from dataclasses import dataclass, field

from expected_tests import conclude, read_expected, read_kept
from program import OWN_PYTHON, BadSetUp, BadSubmission, fault_in, is_inside
from unprivileged import SameUser, UnprivilegedUser

SUPPORT = Path(__file__).resolve().with_name("pytest_support")
MAX_LOG_BYTES = 64 << 20


def parse_arguments() -> argparse.Namespace:
    parser = program.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("tests", type=Path, help="a test file, or a folder of test_*.py and *_test.py files")
    add("--black-box", action="store_true", help="the tests stay root and use the `submission` fixture")
    add("--expect", type=Path, help="a file of the test ids that count (default: every test)")
    add("--keep", type=Path, help="a file of test ids that earn nothing, and of which none may fail")
    add("--import-path", action="append", help="where tests import the submission from (default: .)")
    add("--plugin", action="append", default=[], help="an installed pytest plugin to load")
    add("--conftest", action="store_true", help="load the workdir's conftest.py files: protect them")
    add("--python", help="the Python whose pytest runs the tests (default: the image's)")
    add(
        "--timeout",
        type=program.seconds,
        default=240,
        help="seconds for all the tests (default: %(default)s)",
    )
    add("--same-user", action="store_true", help="keep your own rights: for trying your own code only")
    return parser.parse_args()


@dataclass
class Session:
    """What one run of pytest_support/session.py came to."""

    ending: str
    # Said before any submitted code ran, in a file that was then closed.
    started: bool = False
    fault: str = ""
    uncompilable: dict[str, str] = field(default_factory=dict)
    # Logged afterwards. Tests that import the submission let it write there too.
    collected: list[str] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    broken_files: dict[str, str] = field(default_factory=dict)

    def read(self, preamble: IO[bytes], log: IO[bytes]) -> None:
        for kind, name, problem in _entries(preamble):
            self.started |= kind == "started"
            if kind == "fault":
                self.fault = problem
            elif kind == "uncompilable":
                self.uncompilable[name] = problem
        for kind, name, problem in _entries(log):
            if kind == "collected":
                self.collected.append(name)
            elif kind == "finished":
                self.problems[name] = self.problems.get(name) or problem
            elif kind == "broken":
                self.broken_files[name] = problem


def _entries(file: IO[bytes]) -> Iterator[tuple[str, str, str]]:
    file.seek(0)
    for line in file.read(MAX_LOG_BYTES).splitlines():
        with contextlib.suppress(ValueError, TypeError, RecursionError):
            kind, name, problem = map(str, json.loads(line))
            yield kind, name, problem


def test_files(tests: Path) -> list[Path]:
    found = [tests] if tests.is_file() else sorted({*tests.rglob("test_*.py"), *tests.rglob("*_test.py")})
    if not found:
        raise fault_in(tests, f"there is no test file at {tests}")
    return found


def pythons(arguments: argparse.Namespace) -> list[str]:
    """Those to try, in order. Black-box tests need nothing of the image, so the harness's own will do."""
    named = arguments.python or program.image_python()
    found = [shutil.which(name) for name in ([named] if named else ["python3", "python"])]
    if arguments.python and not any(found):
        missing = f"--python: there is no {named}"
        raise fault_in(Path(arguments.python), missing) if "/" in arguments.python else BadSetUp(missing)
    usable = [os.path.abspath(python) for python in found if python]
    if arguments.black_box and not arguments.same_user:
        usable = [python for python in usable if not is_inside(python, Path.cwd())]  # Root would run it.
    return usable + [OWN_PYTHON] * (
        arguments.black_box and not arguments.python and os.path.exists(OWN_PYTHON)
    )


def run_session(
    python: str, plan: dict[str, Any], user: SameUser, scratch: Path, timeout_s: float
) -> Session:
    with tempfile.TemporaryFile() as preamble, tempfile.TemporaryFile() as log:
        descriptors = {"preamble": preamble.fileno(), "log": log.fileno()}
        (scratch / "plan.json").write_text(json.dumps(plan | descriptors))
        subprocess.run(["chmod", "a+rX", scratch, scratch / "plan.json"], check=True)
        try:
            ended = user.run(
                [python, "-sB", str(SUPPORT / "session.py"), str(scratch / "plan.json")],
                timeout_s,
                keep_bytes=1500,
                cwd=plan["root"] if plan["black_box"] else plan["workdir"],
                env={"PYTHONPATH": str(SUPPORT), "PYTHONPYCACHEPREFIX": ""},
                pass_fds=list(descriptors.values()),
            )
        except OSError as error:
            return Session(f"cannot be started: {error.strerror}")
        ending = "timed out" if ended.exit_code is None else f"exited with code {ended.exit_code}"
        session = Session(f"{ending}.\n{ended.output}")
        session.read(preamble, log)
        return session


def run_pytest(arguments: argparse.Namespace, plan: dict[str, Any], user: SameUser, scratch: Path) -> Session:
    fault: Exception = BadSetUp("the image has no Python, which tests that import the submission need")
    for python in pythons(arguments):
        session = run_session(python, plan, user, scratch, arguments.timeout)
        if session.started and not session.fault:
            return session
        problem = f"{python}: {session.fault or session.ending}"
        fault = fault_in(Path(python), problem)
    raise fault


def require_sound_tests(session: Session, black_box: bool, listed: list[str] | None) -> None:
    """For private tests. Only what no submission could have caused is put down to them."""
    if (
        black_box
        and not session.collected
        and not session.broken_files
        and "No module named" in session.ending
    ):
        raise BadSetUp(f"a conftest.py cannot be loaded: pytest {session.ending}")
    needed = {name.partition("::")[0] for name in listed or session.broken_files}
    for name, problem in session.broken_files.items():
        if name not in needed:
            continue
        if name in session.uncompilable:
            raise BadSetUp(f"cannot read the tests in {name}: {session.uncompilable[name]}")
        if black_box and "No module named" in problem:
            raise BadSetUp(f"{name} cannot be loaded: {problem}")


def verify(arguments: argparse.Namespace, scratch: Path) -> bool:
    workdir, tests = Path.cwd(), Path(os.path.abspath(arguments.tests))
    hidden, report = not is_inside(tests, workdir), program.report_path()
    if arguments.black_box and not hidden and not arguments.same_user:
        raise BadSetUp("--black-box runs the tests as root, so keep them in verifier/ or heldout/")
    root = workdir if not hidden else tests.parent if tests.is_file() else tests
    files = [str(file.relative_to(root)) for file in test_files(tests)]
    target = tests.relative_to(root)
    listed = read_expected(arguments.expect) if arguments.expect else None
    kept = read_kept(arguments.keep)
    private = [*[tests] * hidden, *([report.parent] if report else [])]
    user = SameUser() if arguments.black_box or arguments.same_user else UnprivilegedUser(workdir, private)
    if hidden and isinstance(user, UnprivilegedUser):
        root = shutil.copytree(root, scratch / "tests")
        subprocess.run(["chmod", "-R", "a+rX", scratch], check=True)
    plan = {
        "workdir": str(workdir),
        "root": str(root),
        "tests": str(root / target),
        "private_files": files if hidden else [],
        "private": list(map(str, private)),
        "conftest": hidden or arguments.conftest,
        "plugins": arguments.plugin,
        "import_paths": [str(workdir / path) for path in arguments.import_path or ["."]],
        "python_path": os.environ.get("PYTHONPATH"),
        "user_base": site.getuserbase(),
        "black_box": arguments.black_box,
        "same_user": arguments.same_user,
    }
    session = run_pytest(arguments, plan, user, scratch)
    if hidden:
        require_sound_tests(session, arguments.black_box, listed and listed + kept)
    expected = listed or [*session.collected, *session.broken_files]
    if not expected:
        raise BadSubmission(f"pytest collected no test, and {session.ending}")
    for name in [*expected, *kept]:
        problem = session.broken_files.get(name.partition("::")[0])
        if problem:
            session.problems[name] = f"its file could not be loaded: {problem}"
        elif session.broken_files and not listed:
            # Or breaking a file of many failing cases would shrink the denominator, and raise the score.
            file, problem = next(iter(session.broken_files.items()))
            session.problems[name] = f"not counted while {file} could not be loaded: {problem}"
    return conclude(expected, session.problems, f"pytest {session.ending}", kept)


def main() -> bool:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="pytest-adapter-", ignore_cleanup_errors=True) as scratch:
        return verify(arguments, Path(scratch))


if __name__ == "__main__":
    sys.exit(program.run(main))
