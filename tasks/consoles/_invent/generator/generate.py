"""Cases for an invented machine: what is documented, each hidden unit alone, then more and more at once."""

import itertools
import json
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

from case_builder import Program
from experiments import DOCUMENTED, UNITS, Part
from kit import Check, Reference

PICTURES = {"bus": 100, "screen": 32}
TIMEOUT_S = 10
FIRST_STEPS = 2

# How many cases a test has, by stage. The traces spend their room on units alone.
CASES = {"documented": 4, "first steps": 3, "alone": 4, "pairs": 2, "threes": 2, "fives": 2, "everything": 2}
TRACES = dict.fromkeys(CASES, 1) | {"documented": 3, "first steps": 24, "alone": 16}


def checks(rng: random.Random, reference: Reference) -> list[Check]:
    return checks_for(rng, json.loads(Path("/solution/description.json").read_text())["opcodes"], CASES)


def checks_for(rng: random.Random, opcodes: Sequence[str], counts: dict[str, int]) -> list[Check]:
    def case(units: Sequence[str], cycles: int, parts: Sequence[Part]) -> str:
        program = Program(rng, opcodes)
        program.cycles = cycles
        for add_to in parts:
            add_to(program)
        return program.request(sum(1 << list(UNITS).index(unit) for unit in units))

    return [
        Check(stage, name, [case(*plan) for _ in range(counts[stage])], TIMEOUT_S)
        for stage, name, *plan in _tests()
    ]


def _tests() -> Iterator[tuple[str, str, Sequence[str], int, Sequence[Part]]]:
    for name, experiment in DOCUMENTED.items():
        yield "documented", name, [], *experiment
    for stage, which in ("first steps", slice(FIRST_STEPS)), ("alone", slice(FIRST_STEPS, None)):
        for unit, experiments in UNITS.items():
            for name, experiment in list(experiments.items())[which]:
                yield stage, f"{unit}: {name}", [unit], *experiment
    groups = {
        "pairs": itertools.combinations(UNITS, 2),
        "threes": _rotations((0, 1, 3), (0, 2, 6)),
        "fives": _rotations((0, 1, 2, 4, 7)),
    }
    for stage, members in groups.items():
        for units in members:
            yield stage, " + ".join(units), units, *_together(units)
    for number in range(1, 5):
        yield "everything", f"program {number}", list(UNITS), 20_000, _together(list(UNITS))[1]


def _rotations(*patterns: Sequence[int]) -> list[list[str]]:
    """Groups in which every unit comes equally often."""
    names = list(UNITS)
    return [
        [names[(first + i) % len(names)] for i in each] for each in patterns for first in range(len(names))
    ]


def _together(units: Sequence[str]) -> tuple[int, list[Part]]:
    experiments = [list(UNITS[unit].values())[-1] for unit in units]
    parts = dict.fromkeys(part for _, parts in experiments for part in parts)
    return sum(cycles for cycles, _ in experiments), list(parts)
