"""`harness check`: plays the runs that prove each task, as one sweep in a temporary folder."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from harness.authoring import findings, variants
from harness.authoring.findings import Finding, Played
from harness.config.settings import Job
from harness.errors import BadInput
from harness.interruptible import run_interruptibly
from harness.records.events import Event, Finished
from harness.records.layout import SweepFolder
from harness.sweep.checks.settings import check_plan
from harness.sweep.plan import Cell, Plan, PlannedTask, cell_name
from harness.sweep.planning import make_plan
from harness.sweep.running.runner import SweepRunner
from harness.sweep.running.tally import Tally
from harness.tasks.discovery import select_candidates
from harness.tasks.identity import content_digest
from harness.tasks.task import SOLVE, Task

ORACLE, NOP = 0, 1  # entries of the plan
MIN_ATTEMPTS = 2

OnVerdict = Callable[[str, list[Finding]], None]


@dataclass
class Trial:
    """The runs that one task needs, by what they are for."""

    task: Task
    known: list[Finding] = field(default_factory=list)
    cells: dict[str, list[Cell]] = field(default_factory=dict)

    def run_ids(self, *purposes: str) -> list[str]:
        cells = [cell for purpose in purposes for cell in self.cells.get(purpose, [])]
        return [cell.run_id(attempt) for cell in cells for attempt in range(1, cell.attempts + 1)]

    def conclude(self, sweep: SweepFolder) -> Iterator[Finding]:
        oracle, nop, search, tripwires, plain = runs = [
            [Played.read(sweep.run(run_id)) for run_id in self.run_ids(purpose)]
            for purpose in ("oracle", "nop", "search", "tripwires", "plain score")
        ]
        yield from self.known
        yield from (Finding("error", run.error) for group in runs for run in group if run.error)
        yield from findings.of_oracle(oracle)
        yield from findings.of_nop(nop)
        yield from findings.of_repeats("the oracle", oracle)
        yield from findings.of_repeats("nop", nop)
        yield from findings.of_search(*search)
        for run in tripwires:
            yield from findings.of_tripwires(run)
        for run in plain:
            yield from findings.of_plain_score(run)


def check(oracle: Job, nop: Job, on_verdict: OnVerdict) -> None:
    """Calls `on_verdict` with each task's name and findings, as they come."""
    tasks = {planned.task.key: planned for planned in _sound_tasks(oracle, on_verdict)}
    if not tasks:
        return
    plan = make_plan(
        [job.model_copy(update={"skip_unsupported": True, "prove": False}) for job in (oracle, nop)], tasks
    )
    if not oracle.skip_unsupported:
        for key, reason in plan.skipped.items():
            on_verdict(key, [Finding("error", f"it {reason}")])
    with tempfile.TemporaryDirectory(prefix="harness-check-") as scratch:
        trials = [Trial(plan.entries[ORACLE].applied_to(planned.task)) for planned in plan.tasks.values()]
        plan = _with_trials(plan, trials, max(oracle.attempts, MIN_ATTEMPTS), Path(scratch))
        sweep = SweepFolder(Path(scratch, "sweep"))
        sweep.path.mkdir()
        check_plan(plan, plan.cells)
        runner = SweepRunner(plan, sweep, _Verdicts(trials, sweep, on_verdict))
        run_interruptibly(runner.play(lambda: plan.save(sweep)))


def _sound_tasks(job: Job, on_verdict: OnVerdict) -> Iterator[PlannedTask]:
    """A task that cannot be loaded falls short, and does not keep the others from being checked."""
    seen: Counter[str] = Counter()
    for _, name, load in select_candidates(job.sources, job.only, job.exclude):
        try:
            task = load()
            digest = content_digest(task)  # Reads every file.
            seen[task.key] += 1
            if seen[task.key] > 1:
                raise BadInput(f"two tasks are called {task.key}")
        except BadInput as problem:
            on_verdict(name, [Finding("schema", str(problem))])
        else:
            yield PlannedTask(task=task, source=None, digest=digest)


def _with_trials(plan: Plan, trials: list[Trial], attempts: int, scratch: Path) -> Plan:
    tasks, cells = dict(plan.tasks), []
    for number, trial in enumerate(trials):
        for purpose, task, entry in _needs(trial, scratch / f"solution-{number}"):
            tasks.setdefault(task.key, PlannedTask(task=task, source=None))
            name, times = cell_name(task, purpose, purpose), attempts if task is trial.task else 1
            cells.append(Cell(name=name, attempts=times, columns={}, task=task.key, entry=entry))
            trial.cells.setdefault(purpose, []).append(cells[-1])
    return plan.model_copy(update={"tasks": tasks, "cells": cells}).described()


def _needs(trial: Trial, scratch: Path) -> Iterator[tuple[str, Task, int]]:
    task = trial.task
    yield "nop", task, NOP
    yield "search", variants.searching(task), NOP
    if not (task.solution and task.has_solution):
        trial.known.append(Finding("oracle", f"there is no solution/{SOLVE} to show that it can be solved"))
        return
    yield "oracle", task, ORACLE
    # Those with something to lose: private files, or the score.
    guarded = [verifier for verifier in task.verifiers if verifier.private or verifier is task.verifiers[-1]]
    if task.isolation == "filesystem" and not all(verifier.own_system for verifier in guarded):
        text = "under `filesystem` isolation the agent owns the system that the verifiers run on"
        trial.known.append(Finding("exposure", text, is_fault=False))
        return
    solution = variants.plant_in_solution(task.solution, scratch)
    for verifier in guarded:
        purpose = "tripwires" if verifier.private else "plain score"
        yield purpose, variants.with_tripwires(task, verifier, solution), ORACLE


class _Verdicts:
    """Gives each task's verdict as soon as its runs have ended."""

    def __init__(self, trials: list[Trial], sweep: SweepFolder, on_verdict: OnVerdict) -> None:
        self._sweep, self._on_verdict = sweep, on_verdict
        self._awaited = {run_id: trial for trial in trials for run_id in trial.run_ids(*trial.cells)}

    def showing(self, tally: Tally) -> AbstractContextManager[object]:
        return nullcontext()

    def on_event(self, run_id: str, event: Event) -> None:
        if isinstance(event, Finished) and event.status != "cancelled":
            trial = self._awaited.pop(run_id)
            if not any(other in self._awaited for other in trial.run_ids(*trial.cells)):
                self._on_verdict(trial.task.key, list(dict.fromkeys(trial.conclude(self._sweep))))
