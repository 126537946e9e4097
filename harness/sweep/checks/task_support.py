"""Which tasks cannot be run here as their authors meant, said before the sweep starts."""

import functools
import logging
import os
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator

from harness.analysis.display.table import listed
from harness.config.settings import SweepSettings
from harness.errors import BadInput, refuse
from harness.sandbox.docker.connection.client import is_at_a_local_socket
from harness.sweep.plan import Plan
from harness.tasks import host_variables
from harness.tasks.task import Task

NAMES_SHOWN = 5

log = logging.getLogger(__name__)


def suitable(plan: Plan) -> Plan:
    """Refuses it, or with `skip_unsupported` leaves those tasks out and records why."""
    tasks = [plan.task_of(cell) for cell in plan.cells]
    reasons = {task.key: reason for task in tasks if (reason := _why_unsupported(task, plan.settings))}
    problems = [f"{key} {reason}" for key, reason in reasons.items()]
    if len(reasons) == len(plan.tasks):
        refuse(problems)
    if reasons and not plan.settings.skip_unsupported:
        rest = f"{len(plan.tasks) - len(reasons):,} of {len(plan.tasks):,} tasks"
        refuse([f"to run the {rest} that can run here, set skip_unsupported=true", *problems])
    for problem in problems:
        log.warning("Skipped: %s.", problem)
    _warn_of_caveats(task for task in tasks if task.key not in reasons)
    kept = {
        "tasks": {key: planned for key, planned in plan.tasks.items() if key not in reasons},
        "cells": [cell for cell in plan.cells if cell.task not in reasons],
    }
    return plan.model_copy(update={**kept, "skipped": reasons})


def _why_unsupported(task: Task, settings: SweepSettings) -> str | None:
    if task.mistake:
        return f"cannot be read: {task.mistake.removesuffix('.')}"
    if task.unsupported:
        return f"needs {' and '.join(task.unsupported)}, which the harness does not support"
    wanted = max(resources.gpus for resources in task.all_resources)
    # Another machine's GPUs are counted when the sweep reaches it.
    if wanted and settings.executor.name == "local" and is_at_a_local_socket() and wanted > host_gpus():
        return f"needs {wanted} GPU{'s' * (wanted > 1)}, and this machine has {host_gpus()}"
    return None


@functools.cache
def host_gpus() -> int:
    if not shutil.which("nvidia-smi"):
        return 0
    listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    return sum(line.startswith("GPU ") for line in listed.splitlines())


def missing_variables(task: Task, *, solution: bool) -> Iterator[str]:
    for variable in host_variables.wanted_by(task, solution=solution):
        try:
            host_variables.value_of(variable)
        except BadInput as problem:
            yield f"{task.key} {problem}, or leave the task out with exclude={task.name}"


def _warn_of_caveats(tasks: Iterable[Task]) -> None:
    """A line per kind, since a collection's tasks tend to share theirs."""
    affected: dict[str, dict[str, None]] = defaultdict(dict)
    for task in tasks:
        withheld = [
            f"${variable.name} gets the task's default, not this machine's value, "
            f"unless allow_env=[{variable.name}] is set"
            for variable in host_variables.wanted_by(task)
            if not variable.allowed and variable.default is not None and variable.name in os.environ
        ]
        for caveat in task.caveats + withheld:
            affected[caveat][task.name] = None
    for caveat, names in affected.items():
        log.warning("%s: %s.", listed(names, NAMES_SHOWN), caveat)
