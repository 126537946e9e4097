"""Plans a new sweep that judges an old one's saved work with the verifiers as they are now."""

import logging
import shutil
from pathlib import Path
from typing import Any

from harness.errors import BadInput, refuse
from harness.records.layout import SweepFolder
from harness.sweep.inputs import link_or_copy
from harness.sweep.plan import Plan, PlannedTask
from harness.sweep.resume import reload_tasks, with_settings

log = logging.getLogger(__name__)


def regrading_plan(plan: Plan, old: SweepFolder, changes: dict[str, Any]) -> Plan:
    """`tasks` among the changes says where the corrected tasks are, if not where they were."""
    allowed = ["tasks", "output", "concurrency", "executor", "build", "allow_env", "prove", "require_pass"]
    refuse(f"regrade takes only {', '.join(allowed)}, not {name}" for name in changes if name not in allowed)
    source = str(Path(str(changes["tasks"])).expanduser().resolve()) if "tasks" in changes else None
    found, problems = reload_tasks(
        one.model_copy(update={"source": source or one.source}) for one in plan.tasks.values()
    )
    refuse(problems.values())
    if source and not found:
        raise BadInput(f"{source} holds none of this sweep's tasks")
    if gone := [key for key, one in plan.tasks.items() if key not in found and one.source]:
        log.warning(
            "Judged as before, from the sweep's own copies, since they were not found: %s", ", ".join(gone)
        )
    current = {key: found.get(key, one.task) for key, one in plan.tasks.items()}
    refuse(
        f"the instruction of {key} has changed, so its runs answered another question. Run it anew."
        for key, one in plan.tasks.items()
        if [step.instruction for step in current[key].steps] != [step.instruction for step in one.task.steps]
    )
    refuse(
        f"{key} now has {name}: {getattr(current[key], name)}, unlike its saved runs. Run it anew."
        for key, one in plan.tasks.items()
        for name in ("workdir", "isolation")
        if getattr(current[key], name) != getattr(one.task, name)
    )
    refuse(
        f"{key} no longer ignores {path}, which its saved runs lack. Run it anew."
        for key, one in plan.tasks.items()
        for path in one.task.ignore
        if path not in current[key].ignore
    )
    tasks = {
        # The limits are facts about runs that have happened.
        key: PlannedTask(
            task=current[key].model_copy(update={"limits": one.task.limits}),
            source=source if source and key in found else one.source,
        )
        for key, one in plan.tasks.items()
    }
    settings = with_settings(plan.settings, changes | {"max_sweep_cost_usd": None})
    regraded = {"tasks": tasks, "settings": settings, "regraded_from": str(old.path), "planned_at": None}
    return plan.model_copy(update=regraded)


def copy_work(old: SweepFolder, new: SweepFolder, plan: Plan) -> None:
    """The new sweep stands on its own: deleting the old one takes nothing from it."""
    shutil.copy2(old.config, new.config)
    for shared in (old.objects, old.start_layer("*").parent):
        if shared.exists():
            shutil.copytree(shared, new.path / shared.name, copy_function=link_or_copy, dirs_exist_ok=True)
    for run_id, _ in plan.runs():
        source, target = old.run(run_id), new.run(run_id)
        if source.journal.exists():
            shutil.copytree(source.path, target.path, copy_function=_share)
            if not target.original_journal.exists():  # In a regrade of a regrade, it is there already.
                target.journal.rename(target.original_journal)
            target.journal.unlink(missing_ok=True)


def _share(source: str, target: str) -> None:
    """Layers never change, so both sweeps can use one copy."""
    (link_or_copy if source.endswith(".layer") else shutil.copy2)(source, target)
