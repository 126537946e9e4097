"""Plants each one-line bug of tests/consoles/planted_bugs in a console's reference, and grades the result.

    python benchmarks/console_bugs.py nes

Speed tests are judged by their answers alone. A bug that loses credit and passes every worked case would be
unfair to an agent, which could not have known, so each of those is named.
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
from console_cases import worked_cases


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
        worked, unfair = worked_cases(console.generator, console.reference).tests, []
        for name in (name for name in console.bugs if arguments.only in name):
            executable = console.with_bug(name)
            failures = {test: None for test in file.tests if not passes(executable, test)}
            scores.append(score(file, failures))
            stages = [stage for stage in file.weights if any(test.stage == stage for test in failures)]
            print(f"{scores[-1]:.3f}  {name}: {', '.join(stages)}", flush=True)
            # The tests that it failed in the grade are the likeliest to show it.
            failed = {test.full_name for test in failures}
            likeliest_first = sorted(worked, key=lambda test: test.full_name not in failed)
            if failures and all(passes(executable, test) for test in likeliest_first):
                unfair.append(name)
    print(f"{sum(each < 1 for each in scores)} of {len(scores)} bugs lose credit.")
    print(f"The lowest score is {min(scores):.3f}, and the median {statistics.median(scores):.3f}.")
    print(f"Bugs that lose credit and that no worked case shows: {'; '.join(unfair) or 'none'}.")


if __name__ == "__main__":
    main()
