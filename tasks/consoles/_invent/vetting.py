"""Decides whether a description makes a sound and fair task."""

import itertools
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from case_file import Case, CaseGroup
from description import HIDDEN, RULES, TEMPLATE, Description, mechanism_of
from kit import Reference
from second_back_end.machine import Machine, compile_rules

PROTOCOL = Path(__file__).resolve().parents[2] / "emulators/_image/share"
# A wrong option must be contradicted by this many traces that have no other unit on.
LEAST_EVIDENCE = 5

# Makes the reference read a label and a digit for each rule, the option to follow, before each case.
READS_CHOICES = """
#include <stdio.h>
static char choices[256];
#define fgets(line, size, file) (fscanf(file, "%*s %255s ", choices) == 1 ? fgets(line, size, file) : 0)
"""

Choices = Mapping[str, int]


class Cases(NamedTuple):
    traces: Sequence[CaseGroup]
    gate: Sequence[CaseGroup]
    grade: Sequence[CaseGroup]


class Flaw(NamedTuple):
    mechanism: str
    reason: str


class BackEndsDisagree(Exception):
    pass


def build(description: Description, folder: Path, rules: Mapping[str, str], preamble: str = "") -> Reference:
    folder.mkdir(exist_ok=True)
    for name, start in ("machine.c", preamble), ("units.h", ""):
        text = start + description.render(TEMPLATE / "solution" / name, rules)
        (folder / name).write_text(text, encoding="utf-8")
    subprocess.run(["cc", "-O1", "-w", f"-I{PROTOCOL}", "-oemulator", "machine.c"], cwd=folder, check=True)
    return Reference(folder / "emulator")


class Rivals:
    """One build of the reference that can follow any option of any rule, so that none needs compiling."""

    def __init__(self, description: Description, folder: Path) -> None:
        rules = {
            rule: "".join(f"choices[{i}] == '{n}' ? ({option}) : " for n, option in enumerate(options)) + "0"
            for i, (rule, options) in enumerate(RULES.items())
        }
        self.description, self.reference = description, build(description, folder, rules, READS_CHOICES)

    def right(self, trials: Sequence[tuple[Choices, Case]]) -> list[bool]:
        """For each trial, whether the machine with those choices changed gives the case's answer."""
        requests = [f"{self._digits(changes)} case=0 {case.request}" for changes, case in trials]
        answers = self.reference.answers(requests)
        return [answer == case.answer for answer, (_, case) in zip(answers, trials, strict=True)]

    def fitting(self, rivals: Sequence[Choices], cases: Sequence[Case]) -> list[Choices]:
        """Those that answer every case. As they dwindle, each pass tries more cases."""
        while cases and rivals:
            count = max(1, 100 // len(rivals))
            batch, cases = cases[:count], cases[count:]
            right = iter(self.right(list(itertools.product(rivals, batch))))
            rivals = [rival for rival in rivals if all(list(itertools.islice(right, len(batch))))]
        return list(rivals)

    def _digits(self, changes: Choices) -> str:
        return "".join(str(changes.get(rule, self.description.choices[rule])) for rule in RULES)


def mutants(description: Description, mechanism: str) -> list[Choices]:
    """The machine with one rule changed."""
    rules = [rule for rule in RULES if mechanism_of(rule) == mechanism]
    return [{rule: n} for rule in rules for n in range(len(RULES[rule])) if n != description.choices[rule]]


def versions(mechanism: str) -> list[Choices]:
    """Every way that the library can make a mechanism."""
    rules = [rule for rule in RULES if mechanism_of(rule) == mechanism]
    every = itertools.product(*(range(len(RULES[rule])) for rule in rules))
    return [dict(zip(rules, choices, strict=True)) for choices in every]


def _cases(tests: Sequence[CaseGroup], prefix: str = "") -> list[Case]:
    """One from each test in turn, from the last: the longer experiments rule out the most."""
    chosen = [test.cases for test in reversed(tests) if test.name.startswith(prefix)]
    return [case for row in itertools.zip_longest(*chosen) for case in row if case]


def _telling_first(tests: Sequence[CaseGroup], mechanism: str) -> list[Case]:
    if mechanism in HIDDEN:
        return _cases(tests, f"{mechanism}:") + _cases([test for test in tests if ":" not in test.name])
    return _cases([test for test in tests if test.stage == "documented"])


def ungraded_rules(rivals: Rivals, cases: Cases, mechanism: str) -> Iterator[Flaw]:
    for tests in cases.gate, cases.grade:
        for mutant in rivals.fitting(
            mutants(rivals.description, mechanism), _telling_first(tests, mechanism)
        ):
            yield Flaw(mechanism, f"the mutant {mutant} loses no credit")


def faint_rules(rivals: Rivals, cases: Cases, mechanism: str) -> Iterator[Flaw]:
    alone = _cases(cases.traces, f"{mechanism}:")
    for mutant in mutants(rivals.description, mechanism):
        if (evidence := rivals.right([(mutant, case) for case in alone]).count(False)) < LEAST_EVIDENCE:
            yield Flaw(mechanism, f"only {evidence} traces contradict the mutant {mutant}")


def misleading_rivals(rivals: Rivals, cases: Cases, mechanism: str) -> Iterator[Flaw]:
    fitting = rivals.fitting(versions(mechanism), _cases(cases.traces, f"{mechanism}:"))
    others = [rival for rival in fitting if not rival.items() <= rivals.description.choices.items()]
    sound = rivals.fitting(others, _cases([*cases.gate, *cases.grade]))
    for rival in others:
        if rival not in sound:
            yield Flaw(mechanism, f"the rival {rival} fits the traces but not the hidden cases")


def flaws(rivals: Rivals, cases: Cases) -> list[Flaw]:
    """The first flaw of each mechanism. The long search for rivals waits until there is no other."""
    found = [
        ungraded_rules(rivals, cases, mechanism) for mechanism in dict.fromkeys(map(mechanism_of, RULES))
    ]
    found += [faint_rules(rivals, cases, mechanism) for mechanism in HIDDEN]
    quick = [flaw for each in found for flaw in itertools.islice(each, 1)]
    return quick or [flaw for unit in HIDDEN for flaw in misleading_rivals(rivals, cases, unit)]


def compare_back_ends(description: Description, tests: Sequence[CaseGroup]) -> None:
    rules = compile_rules(description)
    for test in tests:
        if any(Machine(rules).answer(request) != answer for request, answer in test.cases):
            raise BackEndsDisagree(f"the C and Python back ends disagree on {test.full_name}")
