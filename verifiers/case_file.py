"""The file that holds black-box cases and their answers. It is text, gzipped if its name ends in .gz.

# a comment
picture screen 160      the field `screen` is a picture, 160 pixels wide
colours screen 000000 ffffff
                        and these are its pixels' colours; with more than 16, a pixel has two digits
stage loads             the tests below belong to this stage
weight 5                which counts five times as much as one with no weight
timeout 3               seconds for each case of the tests below
ignore f=28             in the tests below, these bits of these fields may be anything
speed 4 2               each test below is two: within 4 and 2 times the reference's processor time
test 41 LD B,C          the cases below belong to this test
> c=5 @0=41 run=1 ?b    a case
< b=5                   its answer
"""

import gzip
import math
import re
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

DEFAULT_TIMEOUT_S = 3.0


class BadCaseFile(Exception):
    pass


class Case(NamedTuple):
    request: str
    answer: str


@dataclass(eq=False)
class CaseGroup:
    """What the file calls a test: cases that pass or fail together."""

    stage: str
    name: str
    timeout_s: float = DEFAULT_TIMEOUT_S
    cases: list[Case] = field(default_factory=list)
    ignored_bits: dict[str, int] = field(default_factory=dict)
    speed_factors: tuple[float, ...] = ()

    @property
    def full_name(self) -> str:
        return f"{self.stage}/{self.name}"

    def forgiven(self, answer: str, expected: str) -> str:
        """The answer, with the expected word in place of each that is wrong only in ignored bits."""
        words = answer.lower().split()
        for at, (word, right) in enumerate(zip(words, expected.lower().split(), strict=False)):
            name, _, value = right.partition("=")
            if name in self.ignored_bits and re.fullmatch(f"{re.escape(name)}=(0|[1-9a-f][0-9a-f]*)", word):
                wrong_bits = int(word[len(name) + 1 :], 16) ^ int(value, 16)
                words[at] = word if wrong_bits & ~self.ignored_bits[name] else right
        return " ".join(words)


@dataclass
class CaseFile:
    tests: list[CaseGroup] = field(default_factory=list)
    picture_widths: dict[str, int] = field(default_factory=dict)
    colours: dict[str, list[bytes]] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)


def read_case_file(path: Path) -> CaseFile:
    try:
        data = path.read_bytes()
        return parse_case_file((gzip.decompress(data) if path.suffix == ".gz" else data).decode("utf-8-sig"))
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise BadCaseFile(f"cannot read cases from {path}: {error}") from error


def parse_case_file(text: str) -> CaseFile:
    file = CaseFile()
    stage, timeout_s, request = "cases", DEFAULT_TIMEOUT_S, None
    ignored: dict[str, int] = {}
    factors: tuple[float, ...] = ()
    for number, line in enumerate(text.splitlines(), 1):
        keyword, _, rest = line.strip().partition(" ")
        try:
            if not keyword or keyword.startswith("#"):
                continue
            if (keyword == "<") != (request is not None):
                raise ValueError("each `>` line must be followed by one `<` line")
            if request is not None:
                if not rest:
                    raise ValueError("an empty answer checks nothing")
                file.tests[-1].cases.append(Case(request, rest))
                request = None
            elif keyword == ">" and file.tests:
                request = rest
            elif keyword == "test":
                file.tests.append(
                    CaseGroup(stage, rest, timeout_s, ignored_bits=ignored, speed_factors=factors)
                )
            elif keyword == "stage":
                stage = rest
            elif keyword == "timeout":
                timeout_s = float(rest)
            elif keyword == "ignore":
                ignored = {name: int(bits, 16) for name, bits in (word.split("=") for word in rest.split())}
            elif keyword == "weight":
                file.weights[stage] = _positive(rest)
            elif keyword == "speed":
                factors = tuple(map(_positive, rest.split()))
            elif keyword == "colours":
                name, *colours = rest.split()
                if (
                    not all(re.fullmatch("[0-9a-fA-F]{6}", colour) for colour in colours)
                    or len(colours) > 256
                ):
                    raise ValueError("expected at most 256 colours, each of six hexadecimal digits")
                file.colours[name] = [bytes.fromhex(colour) for colour in colours]
            elif keyword == "picture":
                name, width = rest.split()
                file.picture_widths[name] = int(width)
            else:
                raise ValueError(
                    "expected `picture`, `colours`, `stage`, `weight`, `timeout`, `ignore`, `speed`, `test`"
                    " or, in a test, `>`"
                )
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from error
    if request is not None or not file.tests or not all(test.cases for test in file.tests):
        raise ValueError("it needs a test, every test needs a case, and every case needs an answer")
    return file


def _positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(f"expected a number above 0, not {text}")
    return float(text)


def format_case_file(file: CaseFile) -> str:
    lines = [f"picture {name} {width}" for name, width in file.picture_widths.items()]
    lines += [" ".join(["colours", name, *map(bytes.hex, colours)]) for name, colours in file.colours.items()]
    stage, timeout_s, ignored = None, DEFAULT_TIMEOUT_S, dict[str, int]()
    factors: tuple[float, ...] = ()
    for test in file.tests:
        if test.stage != stage:
            lines.append(f"stage {test.stage}")
            if test.stage in file.weights:
                lines.append(f"weight {file.weights[test.stage]}")
        if test.speed_factors != factors:
            factors = test.speed_factors
            lines.append(" ".join(["speed", *map(str, factors)]))
        if test.timeout_s != timeout_s:
            lines.append(f"timeout {test.timeout_s}")
        if test.ignored_bits != ignored:
            masks = [f"{name}={bits:x}" for name, bits in test.ignored_bits.items()]
            lines.append(" ".join(["ignore", *masks]))
        stage, timeout_s, ignored = test.stage, test.timeout_s, test.ignored_bits
        lines.append(f"test {test.name}")
        lines += [f"> {case.request}\n< {case.answer}" for case in test.cases]
    return "\n".join(lines) + "\n"
