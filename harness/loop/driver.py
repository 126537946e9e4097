"""Plays one run, from wherever its journal ends to a stop. The decisions are in `decision`."""

import os
import shutil
import socket
import time
from contextlib import AsyncExitStack, aclosing
from typing import TYPE_CHECKING

import psutil

from harness import __version__
from harness.agents.factory import make_agent
from harness.agents.protocol import Assignment
from harness.budget import StopReason
from harness.environment.agent_container import AgentContainer, open_agent_container
from harness.environment.snapshot import Snapshot, load_snapshot
from harness.environment.task_environment import Environment, ensure_environment
from harness.errors import InfrastructureError
from harness.loop import judge
from harness.loop.agent_round import AgentRound, SweepCapReached
from harness.loop.probes import Prober
from harness.loop.prompts import next_prompt
from harness.loop.runtime import Runtime
from harness.loop.spec import RunSpec
from harness.records.events import Finished, RoundStarted, Started, Worked
from harness.records.inbox import asked_to_stop, waiting_messages
from harness.records.recorder import Recorder
from harness.sandbox import relay
from harness.sandbox.live_service import Service
from harness.verification.runner import VerifierRunner

if TYPE_CHECKING:
    from harness.gateway.session import Session


class Driver:
    _environment: Environment
    _verification: VerifierRunner

    def __init__(self, spec: RunSpec, runtime: Runtime, recorder: Recorder, stack: AsyncExitStack) -> None:
        self._spec, self._task, self._runtime, self._stack = spec, spec.task, runtime, stack
        self._recorder, self._history, self._folder = recorder, recorder.history, recorder.folder
        self._agent = make_agent(spec.agent, spec.model, spec.task, spec.build)
        self._workspace: AgentContainer | None = None
        self._session: Session | None = None

    async def play(self, queued_s: float) -> Finished:
        await self._start(queued_s)
        last = self._history.rounds[-1] if self._history.rounds else None
        if last and last.worked and not last.judged:
            await self._judge(await load_snapshot(self._folder, last.number, last.worked.refusal))
        while not (reason := self._stop_reason()):
            await self._round(len(self._history.rounds) + 1)
        return Finished(status=judge.status_of(self._history), stop_reason=reason)

    def _stop_reason(self) -> StopReason | None:
        asked = self._history.rounds and asked_to_stop(self._folder)
        return judge.stop_reason(self._task, self._history) or (StopReason.STOPPED if asked else None)

    async def _start(self, queued_s: float) -> None:
        spec, began = self._spec, time.monotonic()
        self._environment = await ensure_environment(self._runtime.engine, self._task, spec.build, spec.sweep)
        self._verification = await self._stack.enter_async_context(
            aclosing(VerifierRunner(self._environment, self._task))
        )
        if not self._history.rounds:
            await self._open_workspace()
        self._recorder.append(
            Started(
                harness_version=__version__,
                limits=self._task.limits,
                image_id=self._environment.image.id,
                start=self._environment.start_key,
                priced=spec.priced,
                host=socket.gethostname(),
                host_load=psutil.getloadavg()[0] / (os.cpu_count() or 1),
                host_memory_used=psutil.virtual_memory().percent / 100,
                queued_s=queued_s,
                setup_s=time.monotonic() - began,
            )
        )

    async def _open_workspace(self) -> AgentContainer:
        """As the last saved round left it."""
        if self._workspace is None or self._workspace.is_wrecked:
            if self._spec.model and not self._session:
                await self._open_session()
            opening = open_agent_container(
                self._environment, self._task, self._agent, self._folder, len(self._history.rounds)
            )
            self._workspace = await self._stack.enter_async_context(opening)
        return self._workspace

    async def _open_session(self) -> None:
        assert self._spec.model
        self._session = session = (await self._runtime.gateway()).open(
            self._spec.model,
            self._task.limits,
            allow_web=self._task.network == "public",
            calls_file=self._folder.calls,
            record=self._recorder.append,
        )
        self._stack.callback(session.close)
        if session.failure:  # Another run has found that the key is refused.
            raise session.failure

    async def _gateway_url(self, workspace: AgentContainer) -> str | None:
        if self._session is None:
            return None
        port = (await self._runtime.gateway()).port
        if not self._agent.runs_on_host:
            await workspace.container.open_relay(port)
            port = relay.PORT
        return f"http://127.0.0.1:{port}{self._session.path}"

    async def _round(self, number: int) -> None:
        if self._spec.model and not self._runtime.may_spend():
            raise SweepCapReached
        workspace, folder, used = await self._open_workspace(), self._folder, self._history.used
        shutil.rmtree(folder.round(number), ignore_errors=True)  # What an interrupted try at it left.
        folder.round(number).mkdir(parents=True)
        await workspace.thaw()
        messages = waiting_messages(folder, self._history)
        prompt = next_prompt(
            self._spec.prompts,
            self._task,
            self._history,
            workdir=workspace.container.workdir,
            restarted=workspace.take_restarted(),
            messages=list(messages.values()),
        )
        assignment = Assignment(
            number, prompt, workspace.container, folder, await self._gateway_url(workspace)
        )
        self._recorder.append(RoundStarted(round=number, prompt=prompt, messages=list(messages)))
        scratch = folder.round(number) / "probes"
        prober = Prober(
            self._spec, self._environment, workspace, scratch, number, used, self._recorder.append
        )
        async with aclosing(prober):
            effort = await AgentRound(self._task.limits, used, workspace, self._session, prober).play(
                self._agent, assignment
            )
            self._require_a_start(number, effort.cut_by)
            snapshot, checkpointed = await workspace.snapshot(
                folder.workspace_layer(number), folder.system_layer(number)
            )
            await workspace.pause()
            service = workspace.service(snapshot)
            worked = Worked(
                round=number,
                **vars(effort),
                content=workspace.content(snapshot),
                refusal=snapshot.refusal,
                left_service=bool(service and any(map(service.matters_to, self._task.verifiers))),
                checkpointed=checkpointed,
                incidents=workspace.take_incidents(),
                refused_calls=self._session.incidents if self._session else [],
            )
            await self._recorder.commit_round(worked)
            await prober.finish()
        await self._judge(snapshot, service)

    def _require_a_start(self, number: int, cut_by: StopReason | None) -> None:
        """Before its model has said a word, an agent has done nothing that it could be scored on."""
        played = self._history.current
        if number == 1 and self._spec.model and played and not played.calls and not cut_by:
            log = self._folder.agent_log(1)
            clues = [
                *(self._session.incidents if self._session else []),
                log.read_text()[-1500:] if log.exists() else "",
            ]
            raise InfrastructureError(
                "the agent stopped before its model had answered once. " + "\n".join(clues)
            )

    async def _judge(self, snapshot: Snapshot, service: Service | None = None) -> None:
        judged = await judge.judge_round(self._task, self._history, self._verification, snapshot, service)
        worked = self._history.rounds[-1].worked
        if (
            worked
            and worked.left_service
            and not service
            and not all(check.passed for check in judged.checks)
        ):
            raise InfrastructureError(
                "interrupted before the tests could use the service that the agent had left running",
                retry=False,
            )
        await self._recorder.commit(judged)
