"""Which bundled tasks are played through the whole harness, by `make test` and by `make test-all`.

Emulator tasks share one image and one runner, so `make test` plays a single one, and the rest are slow.
"""

import pytest
from support import REPOSITORY

from harness.tasks.discovery import load_tasks

SUITES = {path.stem: path for path in sorted(REPOSITORY.glob("configs/suite/*.yaml"))}


def tasks_of(suite, only=()):
    return [task for _, task in load_tasks([SUITES[suite]], only=list(only))]


def _samples():
    for suite in SUITES:
        names = [task.name for task in tasks_of(suite)]
        quick = [name for name in names if suite == "basics" or name == "i8080"]
        if quick:
            yield pytest.param(suite, quick, id=suite)
        if rest := [name for name in names if name not in quick]:
            yield pytest.param(suite, rest, id=f"the rest of {suite}", marks=pytest.mark.slow)


SUITE_SAMPLES = list(_samples())
