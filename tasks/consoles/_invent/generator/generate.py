"""Cases for an invented machine: what is documented, each hidden unit alone, then more and more at once."""

import itertools
import json
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

from case_builder import Program
from experiments import DOCUMENTED, UNITS, Part
from kit import Check, Reference

PICTURES = {"screen": 32}
WEIGHTS = {"documented": 8, "first steps": 12, "alone": 25, "pairs": 25, "fours": 15, "everything": 15}
# How many cases a hidden test has.
CASES = {"documented": 4, "first steps": 3, "alone": 3, "pairs": 2, "fours": 2, "everything": 1}
# The traces are drawn as the hidden cases are, but there are this many times more. So a wrong rule that
# fits them all, whether or not the library has it, is unlikely to get a hidden case wrong.
TRACES_PER_CASE = 10
TIMEOUT_S = 10
FIRST_STEPS = 2


def checks(rng: random.Random, reference: Reference) -> list[Check]:
    return checks_for(rng, json.loads(Path("/solution/description.json").read_text())["opcodes"], 1)


def checks_for(rng: random.Random, opcodes: Sequence[str], times: int) -> list[Check]:
    def case(cycles: int, parts: Sequence[Part]) -> str:
        program = Program(rng, opcodes)
        for add_to in parts:
            add_to(program)
        return program.request(cycles)

    def count(stage: str) -> int:
        return CASES[stage] * (1 if stage == "documented" else times)

    return [
        Check(stage, name, [case(*plan) for _ in range(count(stage))], TIMEOUT_S)
        for stage, name, *plan in _tests()
    ]


def _tests() -> Iterator[tuple[str, str, int, Sequence[Part]]]:
    for name, experiment in DOCUMENTED.items():
        yield "documented", name, *experiment
    for stage, which in ("first steps", slice(FIRST_STEPS)), ("alone", slice(FIRST_STEPS, None)):
        for unit, experiments in UNITS.items():
            for name, experiment in list(experiments.items())[which]:
                yield stage, f"{unit}: {name}", *experiment
    names = list(UNITS)
    # Each unit is in four of the fours.
    fours = [sorted((first + i) % len(names) for i in (0, 1, 3, 7)) for first in range(len(names))]
    for stage, groups in ("pairs", itertools.combinations(range(len(names)), 2)), ("fours", fours):
        for units in ([names[i] for i in group] for group in groups):
            yield stage, " + ".join(units), *_together(units)
    for number in range(1, 4):
        yield "everything", f"program {number}", 20_000, _together(names)[1]


def _together(units: Sequence[str]) -> tuple[int, list[Part]]:
    """The last unit's parts come first, since the arbiter's move every device to the slow bus."""
    experiments = [list(UNITS[unit].values())[-1] for unit in reversed(units)]
    parts = dict.fromkeys(part for _, parts in experiments for part in parts)
    return sum(cycles for cycles, _ in experiments), list(parts)
