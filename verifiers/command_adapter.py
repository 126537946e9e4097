"""Runs a test command on the submission in the current folder, and passes if the command does.

Exits 0 when it passes, 1 when it does not, and 2 when the set-up is at fault.
"""

import argparse
import re
import sys
from pathlib import Path

# `python3 -I` leaves the script's own folder off the path.
sys.path.insert(0, str(Path(__file__).resolve().parent))

import program

if __name__ == "__main__":
    program.begin()

from report import write_report
from unprivileged import SameUser, UnprivilegedUser

MAX_OUTPUT_BYTES = 1 << 20


def parse_arguments() -> argparse.Namespace:
    parser = program.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--run", required=True, help="a shell command that runs the tests")
    add("--shows", default="", help="a regular expression that the output of a whole, passing run matches")
    add("--timeout", type=program.seconds, default=240, help="seconds for the command (default: %(default)s)")
    add("--same-user", action="store_true", help="keep your own rights: for trying your own code only")
    return parser.parse_args()


def main() -> bool:
    arguments, report = parse_arguments(), program.report_path()
    try:
        shows = re.compile(arguments.shows, re.MULTILINE)
    except re.error as error:
        raise program.BadSetUp(f"--shows is not a regular expression: {error}") from None
    user = (
        SameUser() if arguments.same_user else UnprivilegedUser(Path.cwd(), [report.parent] if report else [])
    )
    ended = user.run(["/bin/sh", "-c", arguments.run], arguments.timeout, keep_bytes=MAX_OUTPUT_BYTES)
    print(ended.output)
    passed = ended.exit_code == 0 and bool(shows.search(ended.output))
    if ended.exit_code is None:
        print("The tests timed out.")
    elif ended.exit_code == 0 and not passed:
        print("The tests stopped before their end.")
    write_report(float(passed), [])
    return passed


if __name__ == "__main__":
    sys.exit(program.run(main))
