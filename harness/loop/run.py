"""A run: one function from a spec to its folder. Every executor calls this."""

import asyncio
import logging
import time
from contextlib import aclosing
from functools import partial

import tenacity

from harness.environment import agent_fit
from harness.errors import DISK_IS_FULL, BadInput, InfrastructureError
from harness.loop import proof
from harness.loop.agent_round import SweepCapReached
from harness.loop.driver import Driver
from harness.loop.regrade import regrade
from harness.loop.runtime import Runtime
from harness.loop.spec import RunSpec
from harness.records.events import Finished
from harness.records.layout import RunFolder
from harness.records.recorder import Recorder
from harness.records.trajectory import Trajectory
from harness.tasks.host_variables import redact
from harness.text import storable

TRIES = 3
MAX_ERROR_CHARS = 8000

log = logging.getLogger(__name__)


async def run(spec: RunSpec, folder: RunFolder, runtime: Runtime, queued_s: float = 0.0) -> None:
    """Always ends the journal with a Finished, unless it is the results' own disk that fails (OSError)."""
    recorder = Recorder(folder, runtime.on_event, runtime.keep)
    trajectory = Trajectory(
        folder,
        run_id=spec.run_id,
        agent=spec.agent.name,
        agent_version=spec.agent.version,
        model=spec.model.id if spec.model else None,
        instruction=spec.task.instruction,
    )
    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(
            lambda error: isinstance(error, InfrastructureError) and error.retry
        ),
        stop=tenacity.stop_after_attempt(TRIES),
        wait=tenacity.wait_exponential(0.25),
        reraise=True,
    )
    try:
        async for attempt in retrying:  # Each takes up the journal where the last one left it.
            with attempt, runtime.images.holding([spec.task], spec.build):
                waited_s, queued_s = queued_s, 0.0
                finished = await _try(spec, runtime, recorder, trajectory, waited_s)
        # A long one would stall other runs, so it is written here and `_finish` finds it up to date.
        await asyncio.to_thread(trajectory.save, recorder.history.rounds)
    except asyncio.CancelledError:
        _finish(recorder, trajectory, Finished(status="cancelled", error="interrupted"))
        raise
    except SweepCapReached as cap:
        finished = Finished(status="cancelled", error=str(cap))
    except (InfrastructureError, BadInput) as error:
        finished = Finished(status="error", error=storable(redact(str(error), spec.task))[:MAX_ERROR_CHARS])
    except OSError as error:
        if error.errno in DISK_IS_FULL:
            raise
        finished = Finished(status="error", error=storable(f"{type(error).__name__}: {error}"))
    except Exception as error:  # A fault of ours. One broken run never stops the others.
        log.exception("%s failed unexpectedly", spec.run_id)
        finished = Finished(status="error", error=storable(f"a fault in the harness: {error!r}"))
    _finish(recorder, trajectory, finished)


async def _try(
    spec: RunSpec, runtime: Runtime, recorder: Recorder, trajectory: Trajectory, queued_s: float
) -> Finished:
    make_ready = partial(proof.make_ready, spec, recorder.folder.sweep, runtime, run)
    began = time.monotonic()
    await runtime.images.wait_for(spec.task, spec.build)
    if spec.regrade:
        return await regrade(spec, recorder, make_ready)
    ready = await make_ready()
    if problem := await agent_fit.why_unfit(ready.environment, spec.agent, spec.model, spec.build):
        raise InfrastructureError(agent_fit.explain(spec.agent.name, problem, [spec.task.name]), retry=False)
    async with aclosing(Driver(spec, runtime, recorder, trajectory, ready)) as driver:
        finished = await driver.play(queued_s, began)
    await proof.learn_from_oracle(spec, ready.environment, recorder.history, recorder.folder)
    return finished


def _finish(recorder: Recorder, trajectory: Trajectory, finished: Finished) -> None:
    """With no await in it, so that Ctrl-C cannot part a run from its outcome."""
    trajectory.save(recorder.history.rounds)
    recorder.append(finished)
