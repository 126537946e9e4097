"""What a task's generator/generate.py imports.

That module defines `checks(rng, reference)`, which yields a `Check` for each test, in the order of the
stages. It draws all its randomness from `rng`. `reference` answers requests, for generators that must look
before they choose: to drop a program that strays into undefined behaviour, say. It may also define:

    PICTURES = {"screen": 160}      fields that are pictures, and their widths
    WEIGHTS = {"games": 3}          stages that count more than the others, which count 1
    EXAMPLES_PER_STAGE = 6          how many tests of each stage lend their first case to the worked cases
"""

import itertools
import random
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple


class Check(NamedTuple):
    """A test whose answers the reference has yet to give. Its name is what the feedback shows."""

    stage: str
    name: str
    requests: Sequence[str]
    timeout_s: float = 3.0
    ignored_bits: Mapping[str, int] | None = None


class Reference:
    """The built reference emulator."""

    def __init__(self, executable: Path) -> None:
        self.executable = executable

    def answers(self, requests: Sequence[str]) -> list[str]:
        """One answer for each request, both without `case=ID`."""
        text = "".join(f"case=0 {request}\n" for request in requests)
        done = subprocess.run([self.executable], input=text, stdout=subprocess.PIPE, text=True, check=True)
        return [line.removeprefix("case=0 ") for line in done.stdout.splitlines()]

    def fields(self, requests: Sequence[str]) -> list[dict[str, str]]:
        """The same, by field name. Of a field that was asked for twice, the last value."""
        return [dict(word.split("=") for word in answer.split()) for answer in self.answers(requests)]


def set_fields(fields: Mapping[str, int]) -> str:
    return " ".join(f"{name}={value:x}" for name, value in fields.items())


def store(address: int, data: Iterable[int]) -> str:
    return f"@{address:x}={bytes(data).hex()}"


def store_sparse(memory: Mapping[int, int]) -> str:
    """Words that store these bytes, neighbours together."""
    return " ".join(
        store(start, [memory[start + i] for i in range(count)]) for start, count in _ranges(memory)
    )


def run(steps: int) -> str:
    return f"run={steps:x}"


def ask(names: Iterable[str]) -> str:
    return " ".join(f"?{name}" for name in names)


def ask_memory(address: int, count: int) -> str:
    return f"?@{address:x}:{count:x}"


def ask_sparse(addresses: Iterable[int]) -> str:
    """Words that read these bytes, neighbours together."""
    return " ".join(ask_memory(start, count) for start, count in _ranges(addresses))


def edgy(rng: random.Random, bits: int) -> int:
    """A random number that is, one time in three, next to a carry, a sign change or a wrap."""
    if rng.random() < 2 / 3:
        return rng.getrandbits(bits)
    edge = rng.choice((0, 0, 1 << bits - 1, 1 << bits - 4, 1 << bits // 2))
    return (edge + rng.choice((-1, 0, 0, 1))) % (1 << bits)


def without_questions(check: Check, *fields: str) -> Check:
    dropped = {f"?{name}" for name in fields}
    words = map(str.split, check.requests)
    return check._replace(requests=[" ".join(w for w in each if w not in dropped) for each in words])


def tests_of_field(checks: Iterable[Check], field: str, stage: str, most_cases: int) -> Iterator[Check]:
    """A copy of each test that asks for the field, with only cases that do.

    The copies keep their other questions: a count alone could be guessed without emulating anything.
    """
    for check in checks:
        if asking := [request for request in check.requests if f"?{field}" in request.split()]:
            yield check._replace(
                stage=stage, name=f"{check.name} ({check.stage})", requests=asking[:most_cases]
            )


def with_own_stage(checks: Iterable[Check], field: str, most_cases: int) -> list[Check]:
    """Moves a field that every step changes to a stage of its name, so that it cannot fail all the others."""
    checks = list(checks)
    own = tests_of_field(checks, field, field, most_cases)
    return [*(without_questions(check, field) for check in checks), *own]


def every_input(
    rng: random.Random, code: bytes, flags: str, read: int, free: int, fixed: int = 0
) -> list[str]:
    """One step on every value of A, with every setting of the flags in `read`. Those in `free` are random."""
    settings = [bits for bits in range(256) if not bits & ~read]
    states = (
        {"a": a, flags: bits | rng.getrandbits(8) & free & ~read | fixed}
        for a, bits in itertools.product(range(256), settings)
    )
    return [f"{set_fields(state)} {store(0, code)} {run(1)} ?a ?{flags}" for state in states]


def _ranges(addresses: Iterable[int]) -> list[list[int]]:
    ranges: list[list[int]] = []
    for address in sorted(set(addresses)):
        if ranges and sum(ranges[-1]) == address:
            ranges[-1][1] += 1
        else:
            ranges.append([address, 1])
    return ranges
