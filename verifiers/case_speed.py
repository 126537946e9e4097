"""Tests of speed: a submission's processor time against a reference's, on the same case and the same core.

Each case has a process of its own and is shown to the submission once, so no answer can be kept for later.
That process cannot start another, whose time might escape the count.
"""

import dataclasses
import resource
import statistics
from collections.abc import Sequence
from pathlib import Path

from case_file import Case, CaseFile, CaseGroup
from case_session import Failure, run_tests
from program import BadSetUp
from unprivileged import SameUser

_ALONE = ["prlimit", "--nproc=0", "--"]
_GRACE_S = 2


def with_a_test_for_each_factor(file: CaseFile) -> CaseFile:
    tests = []
    for test in file.tests:
        tests += [
            dataclasses.replace(test, name=f"{test.name}, within {factor:g}x", speed_factors=(factor,))
            for factor in test.speed_factors
        ] or [test]
    return dataclasses.replace(file, tests=tests)


def run_speed_tests(
    tests: Sequence[CaseGroup], command: Sequence[str], user: SameUser, reference: Path
) -> dict[CaseGroup, Failure]:
    """The failure of every test that did not pass. Tests with the same cases share one measurement."""
    sharing: dict[tuple[Case, ...], list[CaseGroup]] = {}
    for test in tests:
        sharing.setdefault(tuple(test.cases), []).append(test)
    failures = {}
    for cases, group in sharing.items():
        loosest = max(group, key=lambda test: test.speed_factors)
        ratio = _median_ratio(loosest, command, user, reference)
        for test in group:
            if isinstance(ratio, Failure):
                failures[test] = ratio
            elif ratio > test.speed_factors[0]:
                fault = f"right, but took {ratio:.2f} times the reference's processor time"
                failures[test] = Failure(cases[0], fault=fault)
    return failures


def _median_ratio(
    test: CaseGroup, command: Sequence[str], user: SameUser, reference: Path
) -> float | Failure:
    ratios = []
    for case in test.cases:
        alone = dataclasses.replace(test, cases=[case])
        reference_s, failure = _time(alone, [str(reference.absolute())], SameUser())
        if failure:
            why = f"{failure.fault or 'its answer is wrong'} {failure.stderr}".strip()
            raise BadSetUp(f"the reference, {reference}, fails {test.full_name}: {why}")
        alone.timeout_s = min(test.timeout_s, round(2 * test.speed_factors[0] * reference_s) + _GRACE_S)
        spent_s, failure = _time(alone, command, user)
        if failure:
            return failure
        ratios.append(spent_s / reference_s)
    return statistics.median(ratios)


def _time(test: CaseGroup, command: Sequence[str], user: SameUser) -> tuple[float, Failure | None]:
    before = _children_s()
    failures = run_tests([test], [*_ALONE, *command], user, 2 * test.timeout_s)
    return _children_s() - before, failures.get(test)


def _children_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
