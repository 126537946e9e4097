"""What the agent is told. The words are config values; this chooses and fills them."""

import itertools
from collections.abc import Sequence

from harness.config.prompts import Prompts, fill
from harness.loop.spec import RunSpec
from harness.records.events import Check
from harness.records.history import History, Round
from harness.tasks.task import Task
from harness.text import head_and_tail

MAX_FEEDBACK_CHARS = 6000
CASES_SHOWN = 10


def next_prompt(
    spec: RunSpec,
    history: History,
    step: int,
    *,
    workdir: str,
    restarted: bool,
    messages: list[str],
    news: Sequence[str] = (),
) -> str:
    prompts, task = spec.prompts, spec.task.steps[step]
    if not (history.rounds and (worked := history.rounds[-1].worked)):
        parts = [] if spec.earlier_prompts else [_first(prompts, task, workdir)]
        parts += [spec.fork.prompt] if spec.fork else []
    else:
        parts = [fill(prompts.incident, incident=incident) for incident in (*worked.incidents, *news)]
        if restarted:
            parts.append(fill(prompts.restarted if worked.checkpointed else prompts.restarted_without_files))
            parts += [fill(prompts.services_stopped)] * worked.left_service
        if step != history.rounds[-1].step:
            parts = [_first(prompts, task, workdir), *parts]
        elif worked.parked:
            parts.append(_after_parking(spec, history.step_rounds))
        else:
            parts.append(_feedback(prompts, task, history.step_rounds))
    parts += (fill(prompts.message, message=message) for message in messages)
    return "\n\n".join(filter(None, parts))


def _after_parking(spec: RunSpec, rounds: list[Round]) -> str:
    """A script keeps no conversation, so it is told again what it was working on."""
    *_, first = itertools.takewhile(lambda round: round.worked and round.worked.parked, reversed(rounds))
    return "\n\n".join([fill(spec.prompts.carry_on), *[first.prompt] * (spec.agent.kind == "script")])


def _first(prompts: Prompts, task: Task, workdir: str) -> str:
    notes = [
        task.isolation == "workspace" and fill(prompts.workspace_only, workdir=workdir),
        task.protect and fill(prompts.protected, paths=", ".join(task.protect)),
        task.ignore and fill(prompts.ignored, paths=", ".join(task.ignore)),
    ]
    return fill(prompts.first, instruction=task.instruction, notes="\n".join(str(n) for n in notes if n))


def _feedback(prompts: Prompts, task: Task, rounds: list[Round]) -> str:
    last = rounds[-1]
    if last.worked and last.worked.cut_by:  # The run was extended: the agent had not finished, so no verdict.
        return fill(prompts.carry_on)
    if not (last.judged and (failure := last.failure)):
        return fill(prompts.keep_working)
    facts = _facts(task, failure)
    output = facts.pop("output")
    attempt = last.judged.attempts[failure.position]
    told = [round.failure for round in rounds[:-1] if not round.was_cut]
    if failure.skipped and told:
        return fill(prompts.unchanged, attempt=attempt, **facts)
    if output and told and told[-1] and _facts(task, told[-1]) == facts | {"output": output}:
        return fill(prompts.repeated, attempt=attempt, **facts)
    text = fill(prompts.failure, attempt=attempt, **facts)
    if output:
        room = MAX_FEEDBACK_CHARS - len(text) - len(prompts.output) - 2
        text += "\n\n" + fill(prompts.output, output=head_and_tail(output, max(room, 200)))
    return text


def _facts(task: Task, failure: Check) -> dict[str, str]:
    gate = task.gates[failure.position]
    if failure.timed_out:
        ending = f"timed out after {gate.timeout_s:g} s"
    else:
        ending = f"exit code {failure.exit_code}" if failure.exit_code else "did not pass"
    unsaid = [(name, detail) for name, detail in failure.details.items() if name not in failure.output]
    cases = [f"FAILED {name}: {detail}" for name, detail in unsaid[:CASES_SHOWN]]
    return {
        "gate": gate.name,
        "ending": ending,
        "score": f"{failure.reward if failure.score is None else failure.score:.4g}",
        "output": "\n".join([failure.output.strip(), *cases]).strip() if gate.feedback == "output" else "",
    }
