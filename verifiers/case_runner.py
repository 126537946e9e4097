"""Builds the submission in the current folder, then scores it as a black box against a file of cases.

Exits 0 when every test passes, 1 when one fails, and 2 when the cases or the set-up are at fault.
"""

import argparse
import shlex
import sys
from pathlib import Path

# `python3 -I` leaves the script's own folder off the path.
sys.path.insert(0, str(Path(__file__).resolve().parent))

import program

if __name__ == "__main__":
    program.begin()

from case_feedback import feedback, problems, score
from case_file import BadCaseFile, CaseFile, read_case_file
from case_session import run_tests
from report import ReportedCase, write_report
from unprivileged import SameUser, UnprivilegedUser


def parse_arguments() -> argparse.Namespace:
    parser = program.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", type=Path, help="a file of cases and their answers")
    add("--build", default="make", help="a shell command (default: %(default)s)")
    add(
        "--run",
        type=shlex.split,
        default="build/emulator",
        help="the submission and its arguments (default: %(default)s)",
    )
    add(
        "--build-timeout",
        type=program.seconds,
        default=120,
        help="seconds for the build (default: %(default)s)",
    )
    add(
        "--timeout",
        type=program.seconds,
        default=300,
        help="seconds for all the cases (default: %(default)s)",
    )
    add("--same-user", action="store_true", help="keep your own rights: for trying your own code only")
    return parser.parse_args()


def verify(file: CaseFile, user: SameUser, arguments: argparse.Namespace) -> bool:
    build = user.run(["/bin/sh", "-c", arguments.build], arguments.build_timeout)
    if build.exit_code != 0:
        ending = "timed out" if build.exit_code is None else f"exited with code {build.exit_code}"
        write_report(0, [ReportedCase(test.full_name, False, f"the build {ending}") for test in file.tests])
        print(f"Score 0: `{arguments.build}` {ending}.\n{build.output}")
        return False
    failures = run_tests(file.tests, arguments.run, user, arguments.timeout)
    details = {test: next(problems(failure, file.picture_widths)) for test, failure in failures.items()}
    write_report(
        score(file, failures),
        [ReportedCase(test.full_name, test not in failures, details.get(test, "")) for test in file.tests],
    )
    print(feedback(file, failures))
    return not failures


def main() -> bool:
    arguments, report = parse_arguments(), program.report_path()
    if not arguments.run:
        raise program.BadSetUp("--run names no program")
    try:
        file = read_case_file(arguments.cases)
    except BadCaseFile as error:
        # Only with --same-user can the cases be in the workdir at all.
        if arguments.same_user:
            raise program.fault_in(arguments.cases, str(error)) from None
        raise program.BadSetUp(str(error)) from None
    private = [arguments.cases, *([report.parent] if report else [])]
    return verify(
        file, SameUser() if arguments.same_user else UnprivilegedUser(Path.cwd(), private), arguments
    )


if __name__ == "__main__":
    sys.exit(program.run(main))
