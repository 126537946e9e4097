"""From a command's jobs to one plan, refusing whatever would waste money or mislead."""

import functools
import time
from collections.abc import Callable
from pathlib import Path

from harness.agents.cli.install import read_source
from harness.agents.extensions.settings import load_extensions
from harness.agents.settings import AgentSettings
from harness.config.settings import Job, Overrides, SweepSettings
from harness.errors import BadInput
from harness.records.layout import SweepFolder
from harness.schema import digest
from harness.snapshots.tree import fingerprint
from harness.sweep.checks.task_support import suitable
from harness.sweep.entry import Entry
from harness.sweep.inputs import with_own_copies
from harness.sweep.plan import Cell, Plan, PlannedTask, cell_name
from harness.tasks.discovery import load_tasks
from harness.tasks.identity import content_digest

MAX_RUNS = 1_000_000
Selection = dict[str, PlannedTask]


def make_plan(
    jobs: list[Job], given: Selection | None = None, adjust: Callable[[Entry], Entry] = lambda entry: entry
) -> Plan:
    """`given` stands in for the tasks that the jobs name, and `adjust` has the last word on each entry."""
    for name in [*SweepSettings.model_fields, "output", "dry_run", "reuse"]:
        if any(getattr(job, name) != getattr(jobs[0], name) for job in jobs):
            raise BadInput(f"{name} belongs to the whole sweep, so it takes one value")
    select = functools.cache(_select)
    tasks: Selection = {}
    entries: dict[str, Entry] = {}
    cells: dict[tuple[str, int], Cell] = {}
    for job in jobs:
        entry = adjust(_entry(job))
        entry_id = entry.id
        if entries.setdefault(entry_id, entry).label != entry.label:
            raise BadInput(
                f"two jobs differ only in their label, so they are one entry: {entry.short_label}. "
                "To name each entry of a sweep, use a setting in the label, as in 'label=new ${model}'."
            )
        if entries[entry_id].model != entry.model:
            raise BadInput(
                f"two jobs differ only in where {entry.short_label} is served or in its price. "
                "Give each provider a name of its own."
            )
        index = list(entries).index(entry_id)
        for key, planned in (
            given
            or _sampled(
                select(tuple(job.sources), tuple(job.only), tuple(job.exclude), job.skip_unsupported), job
            )
        ).items():
            if tasks.setdefault(key, planned).task != planned.task:
                raise BadInput(
                    f"two tasks are called {key}: {planned.task.origin} and {tasks[key].task.origin}"
                )
            attempts = max(job.attempts, cells[key, index].attempts if (key, index) in cells else 0)
            name = cell_name(planned.task, entry.short_label, entry_id)
            cells[key, index] = Cell(name=name, attempts=attempts, columns={}, task=key, entry=index)
    if sum(cell.attempts for cell in cells.values()) > MAX_RUNS:
        raise BadInput(f"a sweep holds at most {MAX_RUNS:,} runs. Split this one.")
    order = {key: position for position, key in enumerate(tasks)}
    interleaved = sorted(cells.values(), key=lambda cell: (order[cell.task], cell.entry))
    return suitable(
        Plan(settings=jobs[0].sweep_settings, tasks=tasks, entries=list(entries.values()), cells=interleaved)
    )


def frozen(plan: Plan, sweep: SweepFolder) -> Plan:
    """With its own copy of every file that it names, and the digests of those copies."""
    copied = with_own_copies(plan, sweep)
    try:
        for entry in copied.entries:
            if agent_digest(entry.agent) != entry.agent_digest:
                raise BadInput(f"the files of {entry.short_label} changed while they were being read")
        return with_digests(copied)
    except BadInput:
        with_digests(plan)  # It fails in the same way, and names the user's own file.
        raise


def with_digests(plan: Plan) -> Plan:
    """Reads every task's files, which a dry run has no need to."""
    tasks = {
        key: planned.model_copy(update={"digest": content_digest(planned.task)})
        for key, planned in plan.tasks.items()
    }
    return plan.model_copy(update={"tasks": tasks, "planned_at": plan.planned_at or time.time()}).described()


def _select(
    sources: tuple[Path, ...], only: tuple[str, ...], exclude: tuple[str, ...], keep_broken: bool
) -> Selection:
    loaded = load_tasks(list(sources), list(only), list(exclude), keep_broken=keep_broken)
    return {task.key: PlannedTask(task=task, source=str(source)) for source, task in loaded}


def _sampled(tasks: Selection, job: Job) -> Selection:
    """By a hash of each name: a larger sample holds a smaller one, and a new task displaces at most one."""
    if job.sample is None:
        return tasks
    chosen = set(sorted(tasks, key=lambda key: digest(job.sample_seed, key))[: job.sample])
    return {key: planned for key, planned in tasks.items() if key in chosen}


def _entry(job: Job) -> Entry:
    agent = job.agent.extended(load_extensions(job.instructions, job.skills, job.mcp_servers))
    model = job.resolve_model()
    if agent.script:
        if not (script := agent.script.expanduser().resolve()).is_file():
            raise BadInput(f"agent.script: {script} is not a file")
        agent = agent.model_copy(update={"script": script})
    if agent.source:
        if not (source := agent.source.expanduser().resolve()).is_dir():
            raise BadInput(f"agent.from: {source} is not a folder")
        agent = agent.model_copy(update={"source": source})
    priced = True
    if model:
        from harness.gateway.prices import has_price

        priced = has_price(model)
    overrides = Overrides.given(dict(job))
    return Entry(
        agent=agent,
        agent_digest=agent_digest(agent),
        model=model,
        priced=priced,
        prompts=job.prompts,
        overrides=overrides,
        label=job.label,
    )


def agent_digest(agent: AgentSettings) -> str | None:
    own = content_digest(agent.script)[:8] if agent.script else None
    if agent.source:
        own = fingerprint(read_source(agent.source))[:8]
    return content_digest(own, agent.extensions)[:8] if agent.extensions.given else own
