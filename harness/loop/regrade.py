"""Regrading: judges a finished run's saved rounds again, and plays none."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace

from harness.budget import StopReason
from harness.environment.sidecars import Sidecars
from harness.environment.snapshot import load_snapshot
from harness.errors import InfrastructureError
from harness.loop.judging import outcome
from harness.loop.judging.judge import Judge
from harness.loop.proof import ReadyTask
from harness.loop.spec import RunSpec
from harness.records.events import Event, Finished, RoundStarted
from harness.records.history import History, gather
from harness.records.journal import read_journal
from harness.records.layout import SweepFolder
from harness.records.recorder import Recorder
from harness.snapshots import layer
from harness.snapshots.saved import starting_files
from harness.snapshots.tree import Tree, overlay
from harness.tasks.task import Task

PLAY_IT_ANEW = "To play it anew, delete its folder in the original sweep, resume that, and regrade again."


async def regrade(
    spec: RunSpec, recorder: Recorder, make_ready: Callable[[], Awaitable[ReadyTask]]
) -> Finished:
    """The run ends at the first round at which the new verdicts would have ended it."""
    folder, task = recorder.folder, spec.task
    original = gather(read_journal(folder.original_journal))
    recorder.start_over()
    reason, played = None, 0
    try:
        ready = await _begin(original, recorder, make_ready)
        if task.sidecars:
            raise InfrastructureError("cannot regrade: what the run's sidecars held is gone", retry=False)
        # If the task's starting files have changed, the agent's changes belong on top of the old ones.
        began_from, start = original.starts[0].start, {}
        if began_from != ready.environment.start_key:
            start = await asyncio.to_thread(_old_start, folder.sweep, began_from, task)
        judge = Judge(task, Sidecars(ready.environment, task), ready.proof, recorder)
        async with aclosing(judge):
            for round in original.rounds:
                assert round.worked
                begun = RoundStarted(
                    at=round.began_at,
                    round=round.number,
                    step=round.step,
                    prompt=round.prompt,
                    messages=round.messages,
                )
                events: list[Event] = [begun, *round.calls, round.worked]
                for event in events:
                    recorder.append(event)
                played += 1
                if round.worked.parked:
                    continue
                snapshot = await load_snapshot(folder, round.worked, ready.environment.blueprint.workdir)
                if start:
                    snapshot = replace(snapshot, workspace=overlay(start, snapshot.workspace))
                await judge.gates(snapshot)
                if task.grade:
                    await judge.grade(recorder.history.rounds[-1], snapshot)
                if reason := outcome.stop_reason(task, recorder.history):
                    break
    finally:  # Money that was spent stays on record, whatever becomes of the rounds that it bought.
        unused = [call for round in original.rounds[played:] for call in round.calls]
        events = [*original.faults, *original.interrupted_calls, *unused]
        for event in events:
            recorder.append(event)
    if reason is None and not original.graded:
        raise InfrastructureError(
            "cannot regrade: the run had not ended. Resume its sweep with the old task, or run it anew.",
            retry=False,
        )
    if reason is None:
        reason = StopReason.STOPPED if original.stopped else StopReason.NO_MORE_ROUNDS
    return outcome.conclude(task, recorder.history, reason, remedy=PLAY_IT_ANEW)


async def _begin(
    original: History, recorder: Recorder, make_ready: Callable[[], Awaitable[ReadyTask]]
) -> ReadyTask:
    proof = None
    try:
        if original.damage or not original.rounds:
            problem = original.damage or "the run has no finished round"
            raise InfrastructureError(f"cannot regrade: {problem}", retry=False)
        proof = (ready := await make_ready()).proof
        return ready
    finally:  # The old proof and images were those of the old task.
        for started in original.starts:
            recorder.append(started.model_copy(update={"proof": proof, "images": {}}))


def _old_start(sweep: SweepFolder, key: str, task: Task) -> Tree:
    """They may have been too large to keep only where the whole system counts."""
    if task.isolation == "filesystem" or task.workdir == "/":
        return starting_files(sweep, key)
    return layer.load([sweep.start_layer(key)], sweep.objects)
