"""Decides whether a description makes a sound and fair task."""

import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from case_file import CaseGroup
from description import HIDDEN, RULES, TEMPLATE, Description, rules_of, switched
from kit import Check, Reference
from second_back_end.machine import Machine, compile_rules

PROTOCOL = Path(__file__).resolve().parents[2] / "emulators/_image/share"
# How many of a unit's own traces must contradict a version that is wrong in one rule.
LEAST_EVIDENCE = 8


class Requests(NamedTuple):
    traces: Sequence[Check]
    gate: Sequence[Check]
    grade: Sequence[Check]


class BackEndsDisagree(Exception):
    pass


def build(description: Description, folder: Path, rules: Mapping[str, str], main: str = "machine.c") -> Path:
    folder.mkdir(exist_ok=True)
    for name in "machine.c", "units.h":
        (folder / name).write_text(description.render(TEMPLATE / "solution" / name, rules), encoding="utf-8")
    shutil.copy(Path(__file__).with_name("rivals.c"), folder)
    subprocess.run(["cc", "-O2", "-w", f"-I{PROTOCOL}", "-oemulator", main], cwd=folder, check=True)
    return folder / "emulator"


def reference(description: Description, folder: Path) -> Reference:
    return Reference(build(description, folder, description.rules))


class Rivals:
    """Every machine of the library that has this order of opcodes. rivals.c does the work."""

    def __init__(self, description: Description, folder: Path) -> None:
        def test(rule: str, option: int) -> str:
            return f"choice({list(RULES).index(rule)}) == {option}"

        rules = {
            rule: "".join(f"{test(rule, n)} ? ({option}) : " for n, option in enumerate(options)) + "0"
            for rule, options in RULES.items()
        }
        for switch in (f"{unit}_switch" for unit in HIDDEN):
            for n, (rule, second) in enumerate(map(switched, RULES[switch])):
                rules[rule] = f"mode && {test(switch, n)} ? ({second}) : {rules[rule]}"
        self.executable = build(description, folder, rules, "rivals.c")

    def answers(self, description: Description, requests: Iterable[str]) -> list[str]:
        lines = self._run(description, "".join(f"case=0 {request}\n" for request in requests)).splitlines()
        return [line.removeprefix("case=0 ") for line in lines]

    def survivor(
        self, description: Description, free: Sequence[str], traces: str, evidence: int
    ) -> dict[str, int]:
        """Changes to the `free` rules that fewer than `evidence` traces contradict, if there are any."""
        counts = _letters(len(RULES[rule]) * (rule in free) for rule in RULES)
        found = zip(RULES, self._run(description, traces, counts, str(evidence)), strict=False)
        return dict({(rule, ord(letter) - ord("a")) for rule, letter in found} - description.choices.items())

    def traces(self, description: Description, requests: Sequence[str]) -> str:
        serials = (
            answer.split()[0].removeprefix("serial=") for answer in self.answers(description, requests)
        )
        return "".join(f"{request}\n{serial}\n" for request, serial in zip(requests, serials, strict=True))

    def _run(self, description: Description, text: str, *arguments: str) -> str:
        command = [self.executable, _letters(description.choices[rule] for rule in RULES), *arguments]
        return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def _letters(numbers: Iterable[int]) -> str:
    return "".join(chr(ord("a") + number) for number in numbers)


def own_requests(tests: Sequence[Check], mechanism: str) -> list[str]:
    """These need no unit that is later in the library, so drawing that again cannot change their answers."""
    if mechanism in HIDDEN:
        return [
            request for test in tests if test.name.startswith(f"{mechanism}:") for request in test.requests
        ]
    return [request for test in tests if test.stage == "documented" for request in test.requests]


def ungraded_rule(rivals: Rivals, description: Description, tests: Sequence[Check], mechanism: str) -> str:
    requests = own_requests(tests, mechanism)
    right = rivals.answers(description, requests)
    for rule in rules_of(mechanism):
        for option in set(range(len(RULES[rule]))) - {description.choices[rule]}:
            if rivals.answers(description.changed({rule: option}), requests) == right:
                return f"option {option} of {rule} would lose no credit"
    return ""


def unsettled_rule(rivals: Rivals, description: Description, tests: Sequence[Check], unit: str) -> str:
    traces = rivals.traces(description, own_requests(tests, unit))
    for rule in rules_of(unit):
        if rivals.survivor(description, [rule], traces, LEAST_EVIDENCE):
            return f"fewer than {LEAST_EVIDENCE} traces contradict another option of {rule}"
    if rival := rivals.survivor(description, rules_of(unit), traces, 1):
        return f"the traces also fit other options of {' and '.join(sorted(rival))}"
    return ""


def flaw(rivals: Rivals, description: Description, requests: Requests, mechanism: str) -> str:
    """Why the mechanism has to be drawn again, or nothing."""
    return (
        ungraded_rule(rivals, description, requests.gate, mechanism)
        or ungraded_rule(rivals, description, requests.grade, mechanism)
        or (unsettled_rule(rivals, description, requests.traces, mechanism) if mechanism in HIDDEN else "")
    )


def compare_back_ends(description: Description, tests: Iterable[CaseGroup]) -> None:
    rules = compile_rules(description)
    for test in tests:
        if any(Machine(rules).answer(request) != answer for request, answer in test.cases):
            raise BackEndsDisagree(f"the C and Python back ends disagree on {test.full_name}")
