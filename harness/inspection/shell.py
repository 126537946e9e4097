"""`harness shell`: a throw-away container as a round left it, or as a task starts."""

import logging
import posixpath
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness.agents.protocol import Agent
from harness.config.compose import compose_jobs
from harness.config.settings import Job
from harness.environment.agent_container import open_agent_container
from harness.environment.sidecars import Sidecars
from harness.environment.snapshot import Snapshot
from harness.environment.task_environment import ensure_environment
from harness.errors import BadInput, InfrastructureError, refuse
from harness.inspection.saved_round import SavedRound, find_round
from harness.locations import BUNDLED
from harness.records.layout import SweepFolder
from harness.sandbox.container import Container
from harness.sandbox.docker.engine import connect
from harness.sandbox.terminal import run_attached
from harness.schema import parse
from harness.sweep.planning import make_plan
from harness.tasks.build import BuildSettings
from harness.tasks.host_variables import resolve
from harness.tasks.task import Task, Verifier
from harness.text import visible
from harness.verification.execution import Execution
from harness.verification.verdict import NoVerdict, Verdict

REPORT = "/.report/report.json"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Start:
    task: Task
    build: BuildSettings
    saved: SavedRound | None = None  # None: the task's own start


def find_start(name: str, number: int | None, overrides: list[str]) -> Start:
    """`name` is a run, a task's folder, or a bundled SUITE/TASK."""
    path = Path(name).expanduser()
    suite, _, task_name = name.partition("/")
    is_bundled = task_name and not Path(suite).exists() and (BUNDLED / f"configs/suite/{suite}.yaml").exists()
    is_in_sweep = any(SweepFolder(folder).plan.exists() for folder in [path, *path.resolve().parents][:3])
    if is_in_sweep or not (path.exists() or is_bundled):
        if SweepFolder(path).plan.exists():
            raise BadInput(f"{path} is a sweep. Give one of its runs: `harness status {path}` lists them.")
        refuse(f"a run's container is as it was, so it takes no {override}" for override in overrides)
        saved = find_round(name, number)
        return Start(saved.plan.task_of(saved.cell), saved.plan.settings.build, saved)
    if number:
        raise BadInput(f"--round {number}: {name} is a task, and only a run has rounds")
    chosen = [f"suite={suite}", f"only={task_name}"] if is_bundled else []
    config = compose_jobs([*chosen, *overrides, "agent=nop"])[0] | ({} if is_bundled else {"tasks": [name]})
    plan = make_plan([parse(Job, config, "settings")])
    if len(plan.cells) > 1:
        raise BadInput(
            f"{name} holds {len(plan.cells)} tasks. Choose one, as in only={plan.task_of(plan.cells[0]).name}"
        )
    return Start(plan.task_of(plan.cells[0]), plan.settings.build)


async def open_shell(start: Start, verifier_name: str | None, command: str | None) -> int:
    """Returns the exit code of the shell, or of the command."""
    task, saved = start.task, start.saved
    verifier = _verifier(task, verifier_name) if verifier_name else None
    argv = ["bash"] if command is None else ["bash", "-c", command]
    async with connect() as engine, AsyncExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        engine.pins |= saved.images() if saved else {}
        environment = await ensure_environment(
            engine, task, start.build, str(saved.folder.path if saved else task.origin)
        )
        sidecars = await stack.enter_async_context(aclosing(Sidecars(environment, task)))
        container = await stack.enter_async_context(_restored(sidecars, task, saved, scratch))
        if verifier is None:
            return await run_attached(container, argv, cwd=container.workdir)
        await container.set_network(task.network_of(verifier))
        execution = Execution(sidecars, task, verifier, container, Snapshot(), partial(_as_verifier, argv))
        try:
            verdict = await execution.run(in_place=False, is_proved=True)
        except NoVerdict as problem:
            raise InfrastructureError(str(problem)) from None
        if verdict.exit_code is None:
            raise InfrastructureError(verdict.output)
        return verdict.exit_code


async def _as_verifier(argv: list[str], container: Container, verifier: Verifier) -> Verdict:
    """Takes the place of the verifier's command, once all is ready for that."""
    await container.make_folder(posixpath.dirname(REPORT), 0o700, await container.owner_for(verifier.user))
    log.info(
        "'%s' runs this, which is also in $HARNESS_VERIFIER: %s", verifier.name, visible(verifier.command)
    )
    env = resolve(verifier.env) | {"HARNESS_REPORT": REPORT, "HARNESS_VERIFIER": verifier.command}
    cwd, is_folder = await container.locate(posixpath.join(container.workdir, verifier.cwd))
    cwd = cwd if is_folder else container.workdir
    return Verdict(exit_code=await run_attached(container, argv, cwd=cwd, user=verifier.user, env=env))


def _verifier(task: Task, name: str) -> Verifier:
    by_name = {verifier.name: verifier for verifier in task.verifiers}
    if name not in by_name:
        raise BadInput(f"--verifier {name}: {task.key} has {', '.join(by_name)}")
    return by_name[name]


@asynccontextmanager
async def _restored(
    sidecars: Sidecars, task: Task, saved: SavedRound | None, scratch: Path
) -> AsyncIterator[Container]:
    worked = saved.worked if saved else None
    folder = saved.folder if saved and worked else SweepFolder(scratch).run("shell")
    online = task.verifiers_go_online
    async with open_agent_container(sidecars, task, Agent(), folder, worked, may_go_public=online) as own:
        if saved and worked and saved.plan.regraded_from:
            await own.container.put(own.container.workdir, saved.workspace())
        await own.thaw()  # The image's own services start.
        if worked and not worked.checkpointed:
            own.incidents += ["not all of this round's files were saved", *worked.incidents]
        if worked and task.sidecars:
            own.incidents.append("its sidecars have started afresh, without what they held")
        for incident in own.take_incidents():
            log.warning("Note: %s.", visible(incident))
        yield own.container
