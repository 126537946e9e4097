"""Plays a task's own solution before anything is spent on it, to show that it can be passed here."""

import asyncio
import shutil
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from harness import __version__
from harness.agents.settings import AgentSettings
from harness.budget import Limits
from harness.environment.task_environment import Environment, ensure_environment
from harness.errors import InfrastructureError
from harness.files import replacing
from harness.locations import cache
from harness.loop.runtime import Runtime
from harness.loop.spec import RunSpec
from harness.records.conversation import read_agent_log
from harness.records.events import Check, Proof
from harness.records.history import History, read_history
from harness.records.layout import RunFolder, SweepFolder
from harness.sandbox.toolkit import ensure_toolkit
from harness.schema import digest
from harness.tasks.task import Task
from harness.text import head_and_tail

ORACLE = AgentSettings(name="oracle", kind="oracle")
SHOWN_CHARS = 3000
ONLINE_PROOF_HOLDS_S = 3600

Run = Callable[[RunSpec, RunFolder, Runtime], Awaitable[None]]


@dataclass(frozen=True)
class ReadyTask:
    environment: Environment
    proof: Proof | None


async def make_ready(spec: RunSpec, sweep: SweepFolder, runtime: Runtime, run: Run) -> ReadyTask:
    """Raises if the task's solution does not pass. That is remembered until the sweep is resumed."""
    environment = await ensure_environment(runtime.engine, spec.task, spec.build, spec.sweep, spec.gpu_ids)
    if not (spec.prove and spec.proof_key) or spec.agent.kind == "oracle":
        return ReadyTask(environment, None)
    key = await _key(spec, environment)

    async def prove() -> Proof:
        with suppress(FileNotFoundError, ValueError):
            return _cached(key, spec.task)
        folder = sweep.proof(key)
        shutil.rmtree(folder.path, ignore_errors=True)  # What an interrupted try left.
        try:
            await run(
                _for_the_oracle(spec),
                folder,
                replace(runtime, on_event=lambda *_: None, keep=None, recorded_pins=set()),
            )
            return _conclusion(read_history(folder), folder)
        finally:
            await asyncio.to_thread(shutil.rmtree, folder.path, ignore_errors=True)
            with suppress(OSError):
                folder.path.parent.rmdir()

    return ReadyTask(environment, await runtime.engine.once(("proof", key), prove))


async def learn_from_oracle(
    spec: RunSpec, environment: Environment, history: History, folder: RunFolder
) -> None:
    """Any run of the oracle is a proof, or the failure of one."""
    if spec.agent.kind != "oracle" or not spec.proof_key:
        return
    key = await _key(spec, environment)
    if proof := history.own_proof:
        with replacing(cache("proofs") / key, durable=False) as file:
            file.write(proof.model_dump_json().encode())
    elif not history.rounds[-1].was_cut:  # It may have had less time than a proof gets.

        async def fail() -> Proof:
            raise _failure(history, folder)

        environment.engine.once.begin(("proof", key), fail)


def _cached(key: str, task: Task) -> Proof:
    path = cache("proofs") / key
    is_online = any(step.network_of(verifier) != "none" for step in task.steps for verifier in step.verifiers)
    if is_online and time.time() - path.stat().st_mtime > ONLINE_PROOF_HOLDS_S:
        raise ValueError("what its verifiers download may be gone")
    return Proof.model_validate_json(path.read_bytes())


async def _key(spec: RunSpec, environment: Environment) -> str:
    engine = environment.engine
    return digest(
        spec.proof_key,
        environment.image_ids,
        engine.info.get("ID"),
        await ensure_toolkit(engine),
        __version__,
    )


def _for_the_oracle(spec: RunSpec) -> RunSpec:
    limits = Limits(max_continuations=0, timeout_s=spec.solution_timeout_s)
    first, *later = (step.model_copy(update={"limits": limits}) for step in spec.task.steps)
    task = first.model_copy(update={"later_steps": later})
    return spec.model_copy(
        update={"task": task, "agent": ORACLE, "model": None, "fork": None, "regrade": False}
    )


def _conclusion(history: History, folder: RunFolder) -> Proof:
    if history.graded and (proof := history.own_proof):
        return proof
    raise _failure(history, folder)


def _failure(history: History, folder: RunFolder) -> InfrastructureError:
    if history.finished and history.finished.error:
        reason = history.finished.error
    else:
        assert history.unearned_check
        last, check = history.unearned_check
        reason = _described(check)
        if last.worked and (last.worked.exit_code or last.worked.cut_by):
            ending = "ran out of time" if last.worked.cut_by else f"exited with code {last.worked.exit_code}"
            output = read_agent_log(folder, last.number) or ""
            reason += f"\nThe solution {ending}:\n{head_and_tail(output, SHOWN_CHARS // 2)}"
    return InfrastructureError(
        "the task's own solution does not pass here, so nothing was spent on it. If this machine is why, "
        "mend that and resume. If the task is, mend it and use a new output=: a sweep keeps its own copy. "
        f"prove=false runs it anyway.\n{reason.strip()}",
        retry=False,
    )


def _described(check: Check) -> str:
    ending = "timed out" if check.timed_out else "scored 0" if check.passed else "failed"
    return f"'{check.name}' {ending}:\n{head_and_tail(check.output.strip(), SHOWN_CHARS)}"
