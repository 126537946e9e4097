"""Regrading: judges a finished run's saved rounds again, and plays none."""

import asyncio
from contextlib import aclosing
from dataclasses import replace

from harness.budget import StopReason
from harness.environment.snapshot import load_snapshot
from harness.environment.task_environment import ensure_environment
from harness.errors import InfrastructureError
from harness.loop import judge
from harness.loop.runtime import Runtime
from harness.loop.spec import RunSpec
from harness.records.events import Event, Finished, RoundStarted
from harness.records.history import History, gather
from harness.records.journal import read_journal
from harness.records.recorder import Recorder
from harness.snapshots import layer
from harness.snapshots.tree import overlay
from harness.verification.runner import VerifierRunner


async def regrade(spec: RunSpec, runtime: Runtime, recorder: Recorder) -> Finished:
    """The run ends at the first round at which the new verdicts would have ended it."""
    folder, task = recorder.folder, spec.task
    original = gather(read_journal(folder.original_journal))
    recorder.start_over()
    for started in original.starts:
        recorder.append(started)
    reason, played = None, 0
    try:
        _require_saved_work(original)
        environment = await ensure_environment(runtime.engine, task, spec.build, spec.sweep)
        # If the task's starting files have changed, the agent's changes belong on top of the old ones.
        began_from = original.starts[0].start
        start = await asyncio.to_thread(
            layer.load, [folder.sweep.start_layer(began_from)] * (began_from != environment.start_key)
        )
        async with aclosing(VerifierRunner(environment, task)) as verification:
            for round in original.rounds:
                assert round.worked
                begun = RoundStarted(
                    at=round.began_at, round=round.number, prompt=round.prompt, messages=round.messages
                )
                events: list[Event] = [begun, *round.calls, round.worked]
                for event in events:
                    recorder.append(event)
                played += 1
                snapshot = await load_snapshot(folder, round.number, round.worked.refusal)
                if start:
                    snapshot = replace(snapshot, workspace=overlay(start, snapshot.workspace))
                await recorder.commit(await judge.judge_round(task, recorder.history, verification, snapshot))
                if reason := judge.stop_reason(task, recorder.history):
                    break
    finally:  # Money that was spent stays on record, whatever becomes of the rounds that it bought.
        for call in [
            *original.interrupted_calls,
            *(call for round in original.rounds[played:] for call in round.calls),
        ]:
            recorder.append(call)
    if reason is None and not original.graded:
        raise InfrastructureError(
            "cannot regrade: the run had not ended. Resume its sweep with the old task, or run it anew.",
            retry=False,
        )
    if reason is None:
        reason = StopReason.STOPPED if original.stopped else StopReason.NO_MORE_ROUNDS
    return Finished(status=judge.status_of(recorder.history), stop_reason=reason)


def _require_saved_work(original: History) -> None:
    if not original.rounds:
        raise InfrastructureError("cannot regrade: the run has no finished round", retry=False)
    if any(check.used_live_service for round in original.rounds for check in round.checks):
        raise InfrastructureError(
            "cannot regrade: its tests used a service that the agent had left running", retry=False
        )
