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
_NAMES_AN_ERROR = re.compile(r"(?:Error|Exception|\berror(?:\[\w+\])?): (?!Traceback)")


@dataclass
class Group:
    """Runs that went wrong in the same way."""

    runs: list[str] = field(default_factory=list)
    entries: list[str] = field(default_factory=list)
    # What the verifier or the model said, with the first run in which it did.
    examples: dict[str, str] = field(default_factory=dict)


Groups = dict[tuple[str, ...], Group]


@dataclass
class Audit:
    statuses: list[str] = field(default_factory=list)
    flags: list[tuple[str, Flag]] = field(default_factory=list)  # with the run's id
    errors: Groups = field(default_factory=lambda: defaultdict(Group))  # by message
    stops: Groups = field(default_factory=lambda: defaultdict(Group))  # by stop reason
    incidents: Groups = field(default_factory=lambda: defaultdict(Group))  # of failed runs, by message
    gates: Groups = field(default_factory=lambda: defaultdict(Group))  # by task, gate and how it ended
    cases: Groups = field(default_factory=lambda: defaultdict(Group))  # by task, gate and case


def audit(runs: Iterable[Run]) -> Audit:
    found = Audit()
    for run in runs:
        found.statuses.append(run.status)
        found.flags += ((run.id, flag) for flag in flags_of(run.folder, run.history))
        finished = run.history.finished
        if finished and finished.status == "error":
            _join(found.errors[(_lines(finished.error or "")[0],)], run)
        elif finished and finished.status == "failed":
            _add_failure(found, run, finished)
    return found


def _add_failure(found: Audit, run: Run, finished: Finished) -> None:
    group, task = found.stops[(_ending(run, finished),)], run.cell.columns["task"]
    # Reading a conversation is slow, so each entry's first run stands for its others.
    _join(group, run, "" if run.cell.columns["entry"] in group.entries else _last_words(run))
    for incident in dict.fromkeys(_lines(words)[0] for _, words in run.incidents):
        _join(found.incidents[(incident,)], run)
    for check in _failed_checks(run):
        ending = "timed out" if check.timed_out else "failed"
        _join(found.gates[task, check.name, ending], run, _outcome(check))
        for case in dict.fromkeys(name for name, passed in check.cases if not passed):
            _join(found.cases[task, check.name, case], run, _gist(check.details.get(case, ""), otherwise=0))


def _join(group: Group, run: Run, example: str = "") -> None:
    if example:
        group.examples.setdefault(example, run.id)
    group.runs.append(run.id)
    group.entries.append(run.cell.columns["entry"])


def _ending(run: Run, finished: Finished) -> str:
    if finished.stop_reason is StopReason.GATES_PASSED:
        return f"{finished.stop_reason}, but the grade failed"
    is_unchanged = run.history.rounds[-1].content == fingerprint({})
    is_idle = is_unchanged and run.cell.columns["isolation"] == "workspace"
    return f"{finished.stop_reason}{', with no file changed' * is_idle}"


def _last_words(run: Run) -> str:
    turns = [turn for turn in readable_turns(run.folder) if not turn.sub_agent]
    return turns[-1].text.strip() if turns else ""


def _failed_checks(run: Run) -> list[Check]:
    """Of the last round, with their cases. A gate that was skipped has those of when it last ran."""
    latest: dict[tuple[bool, str], Check] = {}
    for event in read_events(run.folder):
        if isinstance(event, Judged | Graded):
            latest |= {(check.is_grade, check.name): check for check in event.checks if not check.skipped}
    failed = [check for check in run.history.rounds[-1].checks if not check.passed]
    return [latest.get((check.is_grade, check.name), check) for check in failed]


def _outcome(check: Check) -> str:
    """A test runner's last line is seldom about the whole, and its cases have a section of their own."""
    passed = sum(passed for _, passed in check.cases)
    if passed < len(check.cases):
        return f"{passed:,} of {len(check.cases):,} cases passed"
    return _gist(check.output, otherwise=-1)


def _gist(text: str, otherwise: int) -> str:
    """The first line that names an error, or else the line of that index."""
    lines = _lines(text)
    return next(filter(_NAMES_AN_ERROR.search, lines), lines[otherwise])


def _lines(text: str) -> list[str]:
    return [line.strip() for line in _COLOUR.sub("", text).strip().split("\n")]
