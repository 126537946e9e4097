"""Plants each one-line bug of tests/consoles/planted_bugs in a console's reference, and grades the result.

    python benchmarks/console_bugs.py nes

Speed tests are judged by their answers alone.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/consoles"))

from native_console import NAMES, Console, sampled_grade  # isort: skip

from case_feedback import score


def passes(executable, test):
    requests, answers = (
        "".join(f"case=0 {line}\n" for line in side) for side in zip(*test.cases, strict=True)
    )
    command = ["prlimit", "--cpu=20", executable]
    return subprocess.run(command, input=requests.encode(), capture_output=True).stdout == answers.encode()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=NAMES)
    parser.add_argument("--only", default="", help="only the bugs whose names contain this")
    parser.add_argument("--cases", type=int, help="only so many cases of each test")
    parser.add_argument("--frames", type=int, help="end a case at its first question after so many frames")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        console, scores = Console(arguments.task, scratch), []
        file = sampled_grade(console, arguments.cases, arguments.frames)
        for name in (name for name in console.bugs if arguments.only in name):
            executable = console.with_bug(name)
            failures = {test: None for test in file.tests if not passes(executable, test)}
            scores.append(score(file, failures))
            stages = [stage for stage in file.weights if any(test.stage == stage for test in failures)]
            print(f"{scores[-1]:.3f}  {name}: {', '.join(stages)}", flush=True)
    print(f"{sum(each < 1 for each in scores)} of {len(scores)} bugs lose credit.")
    print(f"The lowest score is {min(scores):.3f}, and the median {statistics.median(scores):.3f}.")


if __name__ == "__main__":
    main()
