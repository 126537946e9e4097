"""Replays a console's held-out cases on an outside emulator that has been made to speak the protocol.

    python benchmarks/console_agreement.py nes -- path/to/emulator

The emulator may answer `?` for a field that it does not have.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/consoles"))

from native_console import NAMES, Console, sampled_grade


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=NAMES)
    parser.add_argument("command", nargs="+")
    parser.add_argument("--only", default="", help="a pattern for the tests' names, as stage/test")
    parser.add_argument("--cases", type=int, help="only so many cases of each test")
    parser.add_argument("--frames", type=int, help="end a case at its first question after so many frames")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        file = sampled_grade(Console(arguments.task, scratch), arguments.cases, arguments.frames)
    compared, agreed = Counter(), Counter()
    with subprocess.Popen(
        arguments.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as outside:
        for test in (test for test in file.tests if re.search(arguments.only, test.full_name)):
            for request, answer in test.cases:
                print("case=0", request, file=outside.stdin, flush=True)
                words = zip(answer.split(), outside.stdout.readline().split()[1:], strict=True)
                if same := [ours == theirs for ours, theirs in words if not theirs.endswith("=?")]:
                    compared[test.stage] += 1
                    agreed[test.stage] += all(same)
                    print("agrees " if all(same) else "DIFFERS", test.full_name, flush=True)
    for stage, count in compared.items():
        print(f"{stage}: {agreed[stage]} of {count}")
    print(f"In all: {agreed.total()} of {compared.total()}")


if __name__ == "__main__":
    main()
