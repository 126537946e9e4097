"""Runs a commit's tests without its fix and with it, to learn which of them tell the two apart."""

import re
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass
from datetime import UTC, datetime

from harness.environment.sidecars import Sidecars
from harness.environment.snapshot import Snapshot
from harness.environment.task_environment import Environment, ensure_environment
from harness.errors import BadInput
from harness.sandbox.docker.engine import connect
from harness.tasks.build import BuildSettings
from harness.tasks.task import SOLVE, Task, Verifier
from harness.text import head_and_tail
from harness.verification.runner import VerifierRunner

REPEATS = 3
SHOWN_CHARS = 3000


@dataclass(frozen=True)
class Trial:
    passed: dict[str, bool]  # by test
    output: str = ""
    seconds: float = 0.0


@dataclass(frozen=True)
class Sorted:
    turn_green: list[str]
    stay_green: list[str]
    flaky: list[str]
    slowest_s: float


def sort_tests(before: Sequence[Trial], after: Sequence[Trial], as_it_was: Trial | None = None) -> Sorted:
    """`as_it_was` is a trial of the tests that the repository had, without the held-out files."""

    def outcomes(trials: Sequence[Trial], name: str) -> set[bool]:
        return {trial.passed.get(name, False) for trial in trials}

    names = sorted({name for trial in after for name, passed in trial.passed.items() if passed})
    flaky = [
        name
        for name in names
        if len(outcomes(before, name)) > 1 or len(outcomes(after, name)) > 1 or _has_todays_date(name)
    ]
    steady = sorted(set(names) - set(flaky))
    red = {name for name in steady if outcomes(before, name) == {False}}
    # A new test that does not compile takes its neighbours down with it. They earn no credit for that.
    reported = {name for trial in before for name in trial.passed}
    neighbours = {name for name in red - reported if as_it_was and as_it_was.passed.get(name)}
    red = red - neighbours or red
    stay_green = [name for name in steady if name not in red]
    return Sorted(sorted(red), stay_green, flaky, max(trial.seconds for trial in [*before, *after]))


def _has_todays_date(name: str) -> bool:
    """Such a test passes every trial, and has another name tomorrow. Containers keep UTC."""
    today, numbers = datetime.now(UTC), {number.lstrip("0") for number in re.findall(r"\d+", name)}
    return f"{today:%Y%m%d}" in name or numbers >= {str(today.year), str(today.month), str(today.day)}


async def try_tests(task: Task, without_heldout: str, build: BuildSettings) -> Sorted:
    """The task's grade lists every test. So does the command `without_heldout`."""
    assert task.grade and task.solution
    fixing = {
        "command": f"bash /solution/{SOLVE} || exit 1\n{task.grade.command}",
        "files": task.grade.files | {"/solution": task.solution},
    }
    async with connect() as engine:
        environment = await ensure_environment(engine, task, build, "")
        before, after = list[Trial](), list[Trial]()
        for _ in range(REPEATS):
            after.append(await _trial(environment, task, task.grade.model_copy(update=fixing)))
            if not any(after[0].passed.values()):
                raise BadInput(
                    f"no test passes with the fix.\n\n{after[0].output}\n\n"
                    "The tests have no network, so install what they need with "
                    "--image or --setup. A runner other than pytest has to write JUnit XML."
                )
            before.append(await _trial(environment, task, task.grade))
        as_it_was = None
        if after[0].passed.keys() - before[0].passed.keys():
            old_tests = task.grade.model_copy(update={"command": without_heldout, "overlay": None})
            as_it_was = await _trial(environment, task, old_tests)
    tests = sort_tests(before, after, as_it_was)
    if not tests.turn_green:
        red = [name for name, passed in after[0].passed.items() if not passed]
        raise BadInput(
            f"no test fails without the fix and passes with it: {len(tests.stay_green):,} pass either way, "
            f"{len(tests.flaky):,} are flaky, and {len(red):,} do not pass with it"
            f"{f', such as {red[0]}' if red else ''}. Does --test run the commit's tests, on the code in the "
            "workdir and not on an installed copy? If so, its tests do not show what it fixed."
        )
    return tests


async def _trial(environment: Environment, task: Task, grade: Verifier) -> Trial:
    task = task.model_copy(update={"grade": grade})
    async with aclosing(VerifierRunner(Sidecars(environment, task), task, None)) as runner:
        [check] = await runner.grade(Snapshot())
    return Trial(dict(check.cases), head_and_tail(check.output.strip(), SHOWN_CHARS), check.duration_s)
