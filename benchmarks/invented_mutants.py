"""Plants one-line bugs in an invented machine's reference, and measures what each costs. Needs `cc`.

    python benchmarks/invented_mutants.py tasks/consoles/invented-1

A bug's harm is the share of the traces that it gets wrong. Its cost is the score that it loses on the grade.
"""

import argparse
import itertools
import json
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from scipy.stats import spearmanr

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tasks/consoles/_invent"))

import invent
from case_feedback import score
from case_file import CaseFile, read_case_file

SWAPS = {"+": "-", "-": "+", "&": "|", "|": "&", "^": "|", "<<": ">>", ">>": "<<", "==": "!=", "!=": "=="}
SWAPS |= {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "&&": "||", "||": "&&", "+=": "-=", "|=": "&="}
# Strings are matched so that the numbers in them are not.
OPERATOR_OR_NUMBER = re.compile(r'".*?"|(?<= )[-+&|^<>=!]{1,2}(?= )|\b(0x[0-9a-f]+|\d+)\b')


def bugs(sources):
    """Each operator swapped and each number raised by 1, in the statements of the functions."""
    for file, lines in sources.items():
        for number, line in enumerate(lines):
            if not re.match(r" *(/?\*|#|enum|typedef|struct|static \w+ \w+\[|uint16_t ram)", line):
                for found in OPERATOR_OR_NUMBER.finditer(line):
                    if new := str(int(found[0], 0) + 1) if found[1] else SWAPS.get(found[0]):
                        yield file, number, line[: found.start()] + new + line[found.end() :]


def build(folder, sources, file, number, line):
    """Returns the executable, if any. A change that the compiler drops or refuses is no bug."""
    for name, lines in sources.items():
        changed = [line if (name, at) == (file, number) else old for at, old in enumerate(lines)]
        (folder / name).write_text("\n".join(changed))
    command = ["cc", "-O1", "-s", "-w", f"-I{invent.vetting.PROTOCOL}", "-oemulator", "machine.c"]
    built = subprocess.run(command, cwd=folder, capture_output=True).returncode == 0
    return (folder / "emulator").read_bytes() if built else None


def right_answers(folder, tests):
    """For each test, whether each case is answered rightly. A crash or a hang loses the rest."""
    text = "".join(f"case=0 {case.request}\n" for test in tests for case in test.cases)
    done = subprocess.run(["timeout", "5", folder / "emulator"], input=text.encode(), capture_output=True)
    lines = iter(done.stdout.decode(errors="replace").splitlines())
    return [[next(lines, "") == f"case=0 {case.answer}" for case in test.cases] for test in tests]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path)
    parser.add_argument("--bugs", type=int, default=100)
    arguments = parser.parse_args()
    solution, results = arguments.task / "solution", []
    description = invent.Description(**json.loads((solution / "description.json").read_text()))
    sources = {name: (solution / name).read_text().splitlines() for name in ("machine.c", "units.h")}
    traces = read_case_file(arguments.task / "workspace/examples.cases.gz").tests
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rng = random.Random((arguments.task / "heldout/seed").read_text().strip())
        checks = invent.generate.checks_for(rng, description.opcodes, 1)
        grade = invent.answered(checks, invent.vetting.reference(description, folder))
        unchanged, candidates = build(folder, sources, None, None, None), list(bugs(sources))
        rng.shuffle(candidates)
        real = (bug for bug in candidates if build(folder, sources, *bug) not in (unchanged, None))
        for file, number, line in itertools.islice(real, arguments.bugs):
            answers = zip(grade, right_answers(folder, grade), strict=True)
            failed = dict.fromkeys(test for test, right in answers if not all(right))
            cost = 1 - score(CaseFile(grade, weights=invent.generate.WEIGHTS), failed)
            harm = 1 - fmean(right for test in right_answers(folder, traces) for right in test)
            results.append((harm, cost))
            if not cost or not harm:
                print(f"harm {harm:.4f}, cost {cost:.4f}: {file}:{number + 1}: {line.strip()}", flush=True)
    harmful = [cost for harm, cost in results if harm]
    print(f"{sum(cost > 0 for _, cost in results)} of {len(results)} bugs lose credit.")
    print(f"So do {sum(cost > 0 for cost in harmful)} of the {len(harmful)} that change a trace.")
    print(f"{sum(cost > 0 for harm, cost in results if not harm)} fit every trace and still lose credit.")
    print(f"Rank correlation of harm and cost: {spearmanr(results).statistic:.2f}")


if __name__ == "__main__":
    main()
