"""`harness audit`: a sweep's flags, and its failures grouped by stop reason, gate and case."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from harness.budget import StopReason
from harness.inspection.runs import Run
from harness.records.conversation import readable_turns
from harness.records.events import Check, Finished, Graded, Judged
from harness.records.flags.reading import Flag, flags_of
from harness.records.journal import read_events
from harness.snapshots.tree import fingerprint

_COLOUR = re.compile(r"\x1b\[[\d;]*m")


@dataclass
class Group:
    """Runs that went wrong in the same way."""

    runs: list[str] = field(default_factory=list)
    entries: list[str] = field(default_factory=list)
    example: str = ""  # what the verifier, or the model, said in the first of them


Groups = dict[tuple[str, ...], Group]


@dataclass
class Audit:
    statuses: list[str] = field(default_factory=list)
    flags: list[tuple[str, Flag]] = field(default_factory=list)  # with the run's id
    errors: Groups = field(default_factory=lambda: defaultdict(Group))  # by message
    stops: Groups = field(default_factory=lambda: defaultdict(Group))  # by stop reason
    gates: Groups = field(default_factory=lambda: defaultdict(Group))  # by task, gate and how it ended
    cases: Groups = field(default_factory=lambda: defaultdict(Group))  # by task, gate and case


def audit(runs: Iterable[Run]) -> Audit:
    found = Audit()
    for run in runs:
        found.statuses.append(run.status)
        found.flags += ((run.id, flag) for flag in flags_of(run.folder, run.history))
        finished = run.history.finished
        if finished and finished.status == "error":
            _join(found.errors[(_first_line(finished.error or ""),)], run)
        elif finished and finished.status == "failed":
            group = found.stops[(_ending(run, finished),)]
            _join(group, run, "" if group.runs else _last_words(run))
            task = run.cell.columns["task"]
            for check in _failed_checks(run):
                ending = "timed out" if check.timed_out else "failed"
                _join(found.gates[task, check.name, ending], run, _last_line(check.output))
                for case in dict.fromkeys(name for name, passed in check.cases if not passed):
                    _join(found.cases[task, check.name, case], run, _first_line(check.details.get(case, "")))
    return found


def _join(group: Group, run: Run, example: str = "") -> None:
    group.example = group.example if group.runs else example
    group.runs.append(run.id)
    group.entries.append(run.cell.columns["entry"])


def _ending(run: Run, finished: Finished) -> str:
    if finished.stop_reason is StopReason.GATES_PASSED:
        return f"{finished.stop_reason}, but the grade failed"
    is_idle = run.cell.columns["isolation"] == "workspace" and run.history.rounds[-1].content == fingerprint(
        {}
    )
    return f"{finished.stop_reason}{', with no file changed' * is_idle}"


def _last_words(run: Run) -> str:
    turns = [turn for turn in readable_turns(run.folder) if not turn.sub_agent]
    return turns[-1].text.strip() if turns else ""


def _failed_checks(run: Run) -> list[Check]:
    """Of the last round, with their cases. A gate that was skipped has those of when it last ran."""
    latest: dict[tuple[bool, str], Check] = {}
    for event in read_events(run.folder):
        if isinstance(event, Judged | Graded):
            checks = event.checks if isinstance(event, Judged) else [event.check]
            latest |= {(check.is_grade, check.name): check for check in checks if not check.skipped}
    failed = [check for check in run.history.rounds[-1].checks if not check.passed]
    return [latest.get((check.is_grade, check.name), check) for check in failed]


def _first_line(text: str) -> str:
    return _COLOUR.sub("", text).strip().partition("\n")[0]


def _last_line(text: str) -> str:
    return _COLOUR.sub("", text).strip().rpartition("\n")[2]
