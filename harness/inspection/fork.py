"""`harness fork`: plans a new sweep whose runs begin where one round of another run ended."""

import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.agents.builtin.agent import conversation_after
from harness.agents.builtin.clients import protocol_for
from harness.agents.builtin.handover import handed_over
from harness.config.prompts import fill
from harness.config.settings import Job
from harness.environment.fork import Fork
from harness.errors import BadInput
from harness.files import replacing
from harness.inspection.fork_settings import with_extensions
from harness.inspection.saved_round import SavedRound
from harness.loop.prompts import next_prompt
from harness.loop.spec import RunSpec
from harness.records.conversation import read_calls, read_conversation
from harness.records.events import Worked
from harness.records.history import History
from harness.records.layout import RunFolder
from harness.schema import digest
from harness.snapshots import layer
from harness.snapshots.saved import system_changes
from harness.sweep.entry import Entry
from harness.sweep.inputs import link_or_copy
from harness.sweep.plan import Plan
from harness.sweep.planning import agent_digest, make_plan

log = logging.getLogger(__name__)


def forking_plan(
    parent: SavedRound, jobs: list[Job], keys: list[str], message: str | None, scratch: Path
) -> Plan:
    """It names files in `scratch`, until the new sweep has its own copies."""
    _require_forkable(parent)
    if message is not None and not message.strip():
        raise BadInput("message= is empty")
    layers, images = _save_layers(parent, RunFolder(scratch / "layers")), parent.images()
    name = f"{parent.folder.sweep.path.name}/{parent.folder.path.name}"

    def forked(entry: Entry) -> Entry:
        if entry.agent.kind == "oracle":
            raise BadInput("a solution expects the task's own start, so the oracle cannot fork. Give agent=.")
        agent = with_extensions(parent, entry.agent, keys)
        entry = entry.model_copy(update={"agent": agent, "agent_digest": agent_digest(agent)})
        files, carries_on = RunFolder(scratch / entry.id / "fork"), _can_carry_on(parent, entry)
        files.round(0).mkdir(parents=True, exist_ok=True)
        for path in layers:
            link_or_copy(path, files.round(0) / path.name)
        if carries_on:
            _save_conversation(parent, entry, files)
        elif parent.number:
            log.info("%s cannot take the conversation over, so it begins a new one.", entry.short_label)
        fork = Fork(
            parent=name,
            round=parent.number,
            moment=digest(parent.history.starts[0].at, [round.began_at for round in parent.history.rounds])[
                :8
            ],
            message=message,
            files=files.path,
            images=images,
            prompt=_prompt(parent, entry, message, carries_on=carries_on),
            earlier_prompts=_prompts_so_far(parent) if carries_on else [],
        )
        return entry.model_copy(update={"fork": fork})

    plan = make_plan(jobs, {parent.cell.task: parent.plan.tasks[parent.cell.task]}, forked)
    # Its task is as old as its parent's, and must not pass for the newest version.
    planned_at = parent.plan.planned_at or parent.history.starts[0].at
    return plan.model_copy(update={"planned_at": planned_at, "origins": parent.plan.origins})


def _require_forkable(parent: SavedRound) -> None:
    if parent.entry.fork and not parent.number:
        raise BadInput(
            f"round 0 of a fork is round {parent.entry.fork.round} of {parent.entry.fork.parent}. Fork that."
        )
    if parent.number and parent.plan.task_of(parent.cell).sidecars:
        raise BadInput(
            f"no round saves what the sidecars of {parent.cell.task} hold, so only --round 0 can be forked"
        )
    if parent.number and parent.plan.task_of(parent.cell).later_steps:
        raise BadInput(f"{parent.cell.task} has several steps, so only --round 0 can be forked")
    if (worked := parent.worked) and not worked.checkpointed:
        raise BadInput(
            f"round {parent.number} was not saved whole, so a fork would not start where it ended. "
            + "; ".join(worked.incidents)
        )


def _can_carry_on(parent: SavedRound, entry: Entry) -> bool:
    old, new = parent.entry, entry
    if not parent.number or old.agent.kind != new.agent.kind:
        return False
    if new.agent.kind == "builtin":
        return True
    # Any other keeps its conversation in files of its own, with reasoning that only the same model accepts.
    identities = [(one.agent.name, one.agent.version, one.model and one.model.id) for one in (old, new)]
    return identities[0] == identities[1] and (
        new.agent.kind != "script" or old.agent_digest == new.agent_digest
    )


def _prompts_so_far(parent: SavedRound) -> list[str]:
    before = parent.entry.fork.earlier_prompts if parent.entry.fork else []
    return [*before, *(round.prompt for round in parent.history.rounds)]


def _prompt(parent: SavedRound, entry: Entry, message: str | None, *, carries_on: bool) -> str:
    """What the run would have been told next. A newcomer gets the verdict whole, since it heard no other."""
    prompts, history, messages = entry.prompts, parent.history, [message] if message else []
    if not history.rounds:
        return fill(prompts.message, message=message) if message else ""
    notes = []
    if not carries_on:
        last = history.rounds[-1]
        history = History(rounds=[replace(last, worked=Worked(round=last.number, agent_s=0, content=None))])
        notes = [fill(prompts.taken_over)]
        notes += [fill(prompts.services_stopped)] * bool(last.worked and last.worked.left_service)
    task = entry.applied_to(parent.plan.tasks[parent.cell.task].task)
    spec = RunSpec(run_id="", sweep="", task=task, agent=entry.agent, model=entry.model, prompts=prompts)
    return "\n\n".join(
        [*notes, next_prompt(spec, history, 0, workdir="", restarted=carries_on, messages=messages)]
    )


def _save_layers(parent: SavedRound, folder: RunFolder) -> list[Path]:
    """All the rounds so far as one, so that the fork stands without its parent."""
    if not parent.number:
        return []
    trees = {folder.workspace_layer(0): parent.workspace()}
    if any(parent.folder.system_layer(number).exists() for number in range(parent.number + 1)):
        trees[folder.system_layer(0)] = system_changes(parent.folder, parent.number)
    for path, tree in trees.items():
        with replacing(path, durable=False) as file:
            layer.save_whole(tree, file)
    return list(trees)


def _save_conversation(parent: SavedRound, entry: Entry, files: RunFolder) -> None:
    old, new = parent.entry.model, entry.model
    if not (old and new):
        return
    is_same_model = (old.id, old.provider.protocols) == (new.id, new.provider.protocols)
    if entry.agent.kind == "builtin":
        history = conversation_after(parent.folder, parent.number)
        history = history if is_same_model else handed_over(history, protocol_for(new))
        files.conversation(0).write_text(json.dumps(history))
    lines = (line for line in read_calls(parent.folder.calls) if "called" in line)
    with files.calls.open("w") as file:
        for turn, line in zip(read_conversation(parent.folder), lines, strict=False):  # It may still run.
            if turn.round <= parent.number and not turn.interrupted:
                file.write(json.dumps(_as_inherited(line, is_same_model=is_same_model)) + "\n")


def _as_inherited(line: dict[str, Any], *, is_same_model: bool) -> dict[str, Any]:
    """A call of round 0, which the parent has paid for."""
    free = {name: 0 for name in line["called"] if name.endswith(("_tokens", "_usd"))}
    line = line | {"called": line["called"] | free | {"round": 0}}
    if is_same_model:
        return line
    return {key: value for key, value in line.items() if key not in ("kept", "sizes")} | {"ids": []}
