"""Plays one run, from wherever its journal ends to a stop. `judging.outcome` says when that is."""

import asyncio
import os
import shutil
import socket
import time
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING

import psutil

from harness import __version__
from harness.agents.factory import make_agent
from harness.agents.protocol import Assignment
from harness.budget import StopReason
from harness.environment import off_limits
from harness.environment.agent_container import AgentContainer, open_agent_container
from harness.environment.sidecars import Sidecars
from harness.environment.snapshot import Snapshot
from harness.errors import InfrastructureError
from harness.loop.agent_round import AgentRound, Effort, SweepCapReached
from harness.loop.judging import outcome
from harness.loop.judging.judge import Judge
from harness.loop.judging.probes import Prober
from harness.loop.prompts import next_prompt
from harness.loop.proof import ReadyTask
from harness.loop.runtime import Runtime
from harness.loop.spec import RunSpec
from harness.records.conversation import read_agent_log
from harness.records.events import Finished, RoundStarted, Started, Worked
from harness.records.inbox import asked_to_stop, waiting_messages
from harness.records.recorder import Recorder
from harness.records.trajectory import Trajectory
from harness.sandbox import relay
from harness.tasks.task import AGENT_LOGS, Task
from harness.text import storable
from harness.verification.runner import VerifierRunner

if TYPE_CHECKING:
    from harness.gateway.session import Session

FRUITLESS_PARKINGS = 10  # in a row, with no call answered, after which the run waits for `harness resume`
PLAY_IT_ANEW = "To play it anew, delete its folder and resume."
SIDECARS_LOST = "the task's other services were started afresh, and lost what they held"


class Driver:
    def __init__(
        self, spec: RunSpec, runtime: Runtime, recorder: Recorder, trajectory: Trajectory, ready: ReadyTask
    ) -> None:
        self._spec, self._task, self._runtime, self._ready = spec, spec.task, runtime, ready
        self._recorder, self._history, self._folder = recorder, recorder.history, recorder.folder
        self._trajectory = trajectory
        self._agent = make_agent(spec.agent, spec.model, spec.task, spec.build)
        self._sidecars = Sidecars(ready.environment, spec.task)
        self._judge = Judge(spec.task, self._sidecars, ready.proof, recorder)
        self._prober = Prober(spec, self._judge.verifiers[0], self._judge.background, recorder)
        self._step = 0
        self._container: AgentContainer | None = None
        self._container_life = AsyncExitStack()
        self._session: Session | None = None
        self._fruitless_parkings = 0
        self._news = [SIDECARS_LOST] if spec.task.sidecars and self._history.rounds else []  # for the agent

    @property
    def _step_task(self) -> Task:
        return self._task.steps[self._step]

    @property
    def _verifiers(self) -> VerifierRunner:
        return self._judge.verifiers[self._step]

    async def play(self, queued_s: float, began: float) -> Finished:
        """`began` is when its set-up did."""
        if self._spec.fork:
            await asyncio.to_thread(self._spec.fork.begin, self._folder)
        if not self._history.rounds:
            await self._open_container()
        self._record_start(queued_s, time.monotonic() - began)
        await self._judge.catch_up()
        while not (reason := self._stop_reason()):
            self._judge.background.raise_any_failure()
            await self._round(len(self._history.rounds) + 1)
        await self._judge.finish()
        return outcome.conclude(self._task, self._history, reason, remedy=PLAY_IT_ANEW)

    async def aclose(self) -> None:
        async with AsyncExitStack() as closing:  # In reverse, and all of them whatever fails.
            closing.callback(shutil.rmtree, self._folder.probes, ignore_errors=True)
            closing.push_async_callback(self._sidecars.aclose)
            closing.push_async_callback(self._close_container)
            closing.push_async_callback(self._judge.aclose)
            if self._session:
                closing.callback(self._session.close)

    def _stop_reason(self) -> StopReason | None:
        asked = self._history.rounds and self._history.rounds[-1].judged and asked_to_stop(self._folder)
        return outcome.stop_reason(self._task, self._history) or (StopReason.STOPPED if asked else None)

    def _record_start(self, queued_s: float, setup_s: float) -> None:
        started = Started(
            harness_version=__version__,
            limits=self._task.limits,
            image_id=self._ready.environment.image.id,
            images=self._runtime.unrecorded_pins(),
            proof=self._ready.proof,
            start=self._ready.environment.start_key,
            priced=self._spec.priced,
            host=socket.gethostname(),
            host_load=psutil.getloadavg()[0] / (os.cpu_count() or 1),
            host_memory_used=psutil.virtual_memory().percent / 100,
            queued_s=queued_s,
            setup_s=setup_s,
        )
        self._recorder.append(started)

    async def _round(self, number: int) -> None:
        if self._spec.model and not self._runtime.may_spend():
            raise SweepCapReached
        container = await self._container_for_next_round()
        assignment = await self._begin_round(number, container)
        kill = container.kill_processes
        if self._verifiers.may_verify_in_place:
            kill = partial(
                container.kill_agent, spare_only_if_listening=not self._verifiers.must_verify_in_place
            )
        playing = AgentRound(
            self._step_task.limits,
            self._history.used_in(self._step),
            container,
            self._session,
            self._prober,
            kill,
        )
        effort = await playing.play(self._agent, assignment)
        self._require_a_start(number, effort)
        snapshot = await self._save_round(number, container, effort)
        if not effort.parked_by:
            await self._judge_round(snapshot, container)
        await self._prober.end_round(snapshot)
        if effort.parked_by:
            await self._park(effort.parked_by)

    async def _container_for_next_round(self) -> AgentContainer:
        before, self._step = self._step, outcome.next_step(self._task, self._history)
        task, begins_step = self._step_task, outcome.begins_a_step(self._task, self._history)
        if self._container and self._step != before:
            await self._container.pass_on(task, self._agent)
        container = await self._open_container()
        await container.thaw()
        if begins_step and task.step and (problem := await container.set_up(task.step)):
            if not (self._step and self._ready.proof):
                raise InfrastructureError(problem)
            container.incidents.append(problem)  # It worked on the solution's files, so the agent's are why.
        return container

    async def _begin_round(self, number: int, container: AgentContainer) -> Assignment:
        folder = self._folder
        shutil.rmtree(folder.round(number), ignore_errors=True)  # What an interrupted try at it left.
        folder.round(number).mkdir(parents=True)
        messages = waiting_messages(folder, self._history)
        prompt = next_prompt(
            self._spec,
            self._history,
            self._step,
            workdir=container.container.workdir,
            restarted=container.take_restarted(),
            messages=list(messages.values()),
            news=self._news,
        )
        self._news = []
        url, rounds = await self._gateway_url(container), self._history.rounds
        is_new_conversation = bool(rounds) and rounds[-1].step != self._step
        self._recorder.append(
            RoundStarted(round=number, step=self._step, prompt=prompt, messages=list(messages))
        )
        inherited = self._spec.earlier_prompts
        return Assignment(
            number, prompt, container.container, folder, url, inherited, self._step, is_new_conversation
        )

    def _require_a_start(self, number: int, effort: Effort) -> None:
        """Before its model has said a word, an agent has done nothing that it could be scored on."""
        session, current = self._session, self._history.current
        if not (session and current) or any(round.calls or round.judged for round in self._history.rounds):
            return
        was_answered = current.calls and not session.has_had_only_faults
        was_stopped = effort.parked_by or effort.cut_by not in (None, StopReason.TIMEOUT)
        if not (was_answered or was_stopped):
            printed = read_agent_log(self._folder, number) or ""
            clues = [*session.incidents, session.doubt or "", printed[-1500:]]
            raise InfrastructureError(
                "the agent stopped before its model had answered once. " + "\n".join(filter(None, clues))
            )

    def _doubt_of_the_model(self, effort: Effort) -> str | None:
        rounds, current = self._history.rounds, self._history.current
        was_parked = rounds and rounds[-1].worked and rounds[-1].worked.parked
        if was_parked and current and not (current.calls or effort.cut_by or effort.parked_by):
            return "it never called its model again after it was parked"
        return self._session.doubt if self._session else None

    async def _save_round(self, number: int, container: AgentContainer, effort: Effort) -> Snapshot:
        doubt = self._doubt_of_the_model(effort) or await self._agent.lost_tool()
        if self._task.startup and AGENT_LOGS in self._task.startup.open_folders:
            try:
                await container.leave_logs(await self._agent_logs(number, effort))
            except InfrastructureError as error:  # To lose the round for this would refund what it spent.
                doubt = f"its logs could not be left for its tests ({error})"
        snapshot, is_whole = await container.save(self._folder, number)
        await container.pause()
        doubt = container.take_doubt(needs_its_processes=self._verifiers.may_verify_in_place) or doubt
        workdir, start = container.container.workdir, container.checkpoints.start
        worked = Worked(
            round=number,
            agent_s=effort.agent_s,
            backoff_s=effort.backoff_s,
            exit_code=effort.exit_code,
            cut_by=effort.cut_by,
            parked=effort.parked_by and storable(effort.parked_by),
            doubt=doubt and storable(doubt),
            content=await container.checkpoints.content(snapshot),
            refusal=snapshot.refusal,
            left_service=self._verifiers.may_verify_in_place and container.has_processes,
            checkpointed=is_whole,
            layers=sorted(path.name for path in self._folder.round(number).glob("*.layer")),
            incidents=container.take_incidents() + self._sidecars.take_incidents(),
            refused_hosts=container.container.take_refused_hosts() + self._sidecars.take_refused_hosts(),
            refused_calls=self._session.incidents if self._session else [],
            protected_edits=await asyncio.to_thread(
                off_limits.protected_edits, self._task, workdir, start, snapshot
            ),
            private_links=await asyncio.to_thread(off_limits.private_links, self._task, workdir, snapshot),
            replaced_programs=await off_limits.replaced_programs(
                self._ready.environment, self._task, snapshot
            ),
        )
        await self._recorder.commit_round(worked)
        return snapshot

    async def _agent_logs(self, number: int, effort: Effort) -> dict[str, bytes]:
        """For verifiers that look at how the work was done, under the names that Harbor gives them."""
        agent, logs = self._spec.agent, {}
        with suppress(FileNotFoundError):
            logs[f"{agent.name.replace('_', '-')}.txt"] = self._folder.agent_log(number).read_bytes()
        if agent.kind == "oracle" and effort.exit_code:
            logs["exit-code.txt"] = b"%d" % effort.exit_code
        if self._spec.model and (current := self._history.current):
            await asyncio.to_thread(self._trajectory.save, [*self._history.rounds, current])
            logs["trajectory.json"] = self._folder.trajectory.read_bytes()
        return logs

    async def _judge_round(self, snapshot: Snapshot, container: AgentContainer) -> None:
        # The oracle is always tried in place, since that decides how everyone else is verified.
        wanted = (
            container.has_processes
            or self._verifiers.must_verify_in_place
            or self._spec.agent.kind == "oracle"
        )
        is_live = self._verifiers.may_verify_in_place and wanted and not container.is_spent
        await self._judge.judge(snapshot, container.lend_to_verifiers if is_live else None)

    async def _park(self, cause: InfrastructureError | SweepCapReached) -> None:
        """The round is saved with all that it spent. The next carries it on, once the provider is back."""
        await self._close_container()
        self._fruitless_parkings = 0 if self._history.rounds[-1].calls else self._fruitless_parkings + 1
        if isinstance(cause, SweepCapReached):
            raise cause
        if not (cause.retry and self._session) or self._fruitless_parkings >= FRUITLESS_PARKINGS:
            raise InfrastructureError(str(cause), retry=False)
        await self._session.wait_for_provider()

    async def _open_container(self) -> AgentContainer:
        """As the last saved round left it."""
        if self._container is None or self._container.is_spent:
            await self._close_container()
            if self._spec.model and not self._session:
                await self._open_session()
            inherited = self._spec.fork.worked if self._spec.fork else None
            last = self._history.rounds[-1].worked if self._history.rounds else inherited
            tests_go_online = self._verifiers.may_verify_in_place and self._task.verifiers_go_online
            self._container = await self._container_life.enter_async_context(
                open_agent_container(
                    self._sidecars,
                    self._step_task,
                    self._agent,
                    self._folder,
                    last,
                    may_go_public=tests_go_online or self._task.steps_go_online,
                )
            )
        return self._container

    async def _close_container(self) -> None:
        self._container = None
        await self._container_life.aclose()

    async def _open_session(self) -> None:
        assert self._spec.model
        self._session = session = (await self._runtime.gateway()).open(
            self._spec.model,
            self._task.limits,
            allow_web=self._task.network == "public",
            calls_file=self._folder.calls,
            record=self._recorder.append,
        )
        if session.failure:  # Another run has found that the key is refused.
            raise session.failure

    async def _gateway_url(self, container: AgentContainer) -> str | None:
        if self._session is None:
            return None
        port = (await self._runtime.gateway()).port
        if not self._agent.runs_on_host:
            await container.container.open_relay(port)
            port = relay.PORT
        return f"http://127.0.0.1:{port}{self._session.path}"
