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
from case_picture import pictures_of, wrong_frames
from case_session import run_tests
from case_speed import run_speed_tests, with_a_test_for_each_factor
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
    timed = [test for test in file.tests if test.speed_factors]
    failures = run_tests(
        [test for test in file.tests if not test.speed_factors], arguments.run, user, arguments.timeout
    )
    failures |= run_speed_tests(timed, arguments.run, user, arguments.cases.with_name("reference"))
    pictures = pictures_of(file)
    details = {test: next(problems(failure, pictures)) for test, failure in failures.items()}
    frames = wrong_frames(file, failures)
    rows = [
        ReportedCase(test.full_name, test not in failures, details.get(test, ""), frames.get(test))
        for test in file.tests
    ]
    write_report(score(file, failures), rows)
    print(feedback(file, failures))
    return not failures


def main() -> bool:
    arguments, report = parse_arguments(), program.report_path()
    if not arguments.run:
        raise program.BadSetUp("--run names no program")
    try:
        file = with_a_test_for_each_factor(read_case_file(arguments.cases))
    except BadCaseFile as error:
        # Only with --same-user can the cases be in the workdir at all.
        if arguments.same_user:
            raise program.fault_in(arguments.cases, str(error)) from None
        raise program.BadSetUp(str(error)) from None
    private = [arguments.cases, *([report.parent] if report else [])]
    if any(test.speed_factors for test in file.tests):
        private.append(arguments.cases.with_name("reference"))
    return verify(
        file, SameUser() if arguments.same_user else UnprivilegedUser(Path.cwd(), private), arguments
    )


if __name__ == "__main__":
    sys.exit(program.run(main))
