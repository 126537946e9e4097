"""Turns failures into a score, and into feedback short enough to reach the agent whole."""

import itertools
import math
import operator
from collections.abc import Iterator, Mapping, Sequence

from case_file import CaseFile, CaseGroup
from case_picture import Picture, pictures_of
from case_session import Failure

Failures = Mapping[CaseGroup, Failure]

MAX_FEEDBACK_CHARS = 5500
MAX_FAILURES_SHOWN = 6
MAX_FIELDS_SHOWN = 6
MAX_REQUEST_CHARS = 1200  # enough to replay most whole programs
_EXCERPT_DIGITS = 32


def score(file: CaseFile, failures: Failures) -> float:
    """The weighted mean, over the stages, of the share of tests that passed."""
    stages = _by_stage(file.tests)
    shares = [sum(test not in failures for test in tests) / len(tests) for tests in stages.values()]
    weights = [file.weights.get(stage, 1) for stage in stages]
    return math.fsum(map(operator.mul, shares, weights)) / math.fsum(weights)


def feedback(file: CaseFile, failures: Failures) -> str:
    passed = len(file.tests) - len(failures)
    lines = [f"Score {score(file, failures):.4f}: {passed} of {len(file.tests)} tests pass."]
    failed_by_stage = []
    for stage, tests in _by_stage(file.tests).items():
        failed = [test for test in tests if test in failures]
        names = f"  failing: {_shorten('; '.join(test.name for test in failed), 130)}" if failed else ""
        lines.append(f"  {stage}: {len(tests) - len(failed)}/{len(tests)}{names}")
        failed_by_stage.append(failed)
    # One from each stage in turn, with the tests that were never run last.
    in_turn = [test for tests in itertools.zip_longest(*failed_by_stage) for test in tests if test]
    in_turn.sort(key=lambda test: failures[test].fault.startswith("not run"))
    text = "\n".join(lines)
    for test in in_turn[:MAX_FAILURES_SHOWN]:
        account = _describe(test, failures[test], pictures_of(file))
        if len(text) + len(account) <= MAX_FEEDBACK_CHARS:
            text += account
    return text


def problems(failure: Failure, pictures: Mapping[str, Picture]) -> Iterator[str]:
    """What went wrong with one case, field by field."""
    if failure.fault:
        yield failure.fault
        return
    expected_words, words = failure.case.answer.lower().split(), failure.answer.split()
    for expected_word, word, moment in zip(
        expected_words, itertools.chain(words, itertools.repeat("")), _moments(failure), strict=False
    ):
        if word != expected_word:
            name, _, expected = expected_word.partition("=")
            if word.startswith(f"{name}="):
                difference = _difference(name, expected, word[len(name) + 1 :], pictures.get(name))
            else:
                got = _shorten(word, 30) or "nothing"
                difference = f"expected {_shorten(expected_word, 30)}, got {got}"
            yield f"{name}{moment}: {difference}"
    if len(words) > len(expected_words):
        yield f"the answer goes on after its last field: {_shorten(words[len(expected_words)], 30)}"


def _describe(test: CaseGroup, failure: Failure, pictures: Mapping[str, Picture]) -> str:
    share = "" if failure.fault else f" ({failure.count} of {len(test.cases)} cases; the first is shown)"
    found = list(problems(failure, pictures))
    lines = [f"FAILED {test.full_name}{share}", f"> {_shorten(failure.case.request, MAX_REQUEST_CHARS)}"]
    lines += found[:MAX_FIELDS_SHOWN]
    if len(found) > MAX_FIELDS_SHOWN:
        lines.append(f"and {len(found) - MAX_FIELDS_SHOWN} more fields")
    for name, bits in test.ignored_bits.items():
        if any(problem.startswith((f"{name}:", f"{name} ")) for problem in found):
            lines.append(f"(this test ignores the bits {bits:x} of {name})")
    if failure.stderr.strip():
        lines.append(f"stderr: {failure.stderr.strip()}")
    return "\n\n" + "\n  ".join(lines)


def _moments(failure: Failure) -> Iterator[str]:
    """When each question is asked, for cases that run more than once."""
    words = failure.case.request.split()
    total, runs = sum(word.startswith("run=") for word in words), 0
    for word in words:
        runs += word.startswith("run=")
        if word.startswith("?"):
            yield f" after run {runs} of {total}" if total > 1 else ""
    yield from itertools.repeat("")


def _difference(name: str, expected: str, got: str, picture: Picture | None) -> str:
    if max(len(expected), len(got)) <= _EXCERPT_DIGITS and not picture:
        return f"expected {expected or 'nothing'}, got {got or 'nothing'}"
    sizes = f"expected {len(expected)} digits, got {len(got)}; " if len(expected) != len(got) else ""
    wrong = [at for at, (a, b) in enumerate(itertools.zip_longest(expected, got)) if a != b]
    if picture:
        return sizes + _picture_difference(expected, got, wrong, picture)
    offset = wrong[0] // 2
    excerpt = slice(2 * offset, 2 * offset + _EXCERPT_DIGITS)
    where = f"address {int(name[1:], 16) + offset:x}" if name.startswith("@") else f"byte 0x{offset:x}"
    return f"{sizes}from {where}, expected {expected[excerpt] or 'nothing'}, got {got[excerpt] or 'nothing'}"


def _picture_difference(expected: str, got: str, wrong_digits: Sequence[int], picture: Picture) -> str:
    width, digits = picture.width, picture.digits
    wrong = list(dict.fromkeys(at // digits for at in wrong_digits))
    columns = [at % width for at in wrong]
    y, x = divmod(wrong[0], width)
    excerpt = slice(digits * wrong[0], digits * wrong[0] + min(_EXCERPT_DIGITS, digits * (width - x)))
    return (
        f"{len(wrong)} pixels differ, within x={min(columns)}..{max(columns)} y={y}..{wrong[-1] // width}"
        f" (decimal); from x={x} y={y} rightwards, expected {expected[excerpt]}, got {got[excerpt]}"
    )


def _by_stage(tests: Sequence[CaseGroup]) -> dict[str, list[CaseGroup]]:
    stages: dict[str, list[CaseGroup]] = {}
    for test in tests:
        stages.setdefault(test.stage, []).append(test)
    return stages


def _shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}..."
