"""`harness search`: where a pattern occurs in runs' conversations and in what their verifiers said."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from harness.errors import BadInput
from harness.inspection.runs import Run
from harness.records.conversation import passages, read_agent_log, readable_turns
from harness.records.events import Check, Graded, Judged
from harness.records.journal import read_events
from harness.text import excerpt

_PARTS = {"system": "prompts", "user": "prompts", "reasoning": "replies", "agent": "replies"}


@dataclass(frozen=True)
class Text:
    round: int
    turn: int | None
    part: str  # what `--in` calls it
    title: str
    text: str


def compile_pattern(pattern: str, *, is_fixed: bool, ignores_case: bool) -> re.Pattern[str]:
    try:
        return re.compile(re.escape(pattern) if is_fixed else pattern, re.M | (re.I if ignores_case else 0))
    except (re.error, OverflowError) as error:
        raise BadInput(f"'{pattern}' is no regular expression: {error}. For plain text, add -F.") from None


def search(run: Run, pattern: re.Pattern[str], parts: Collection[str] = ()) -> list[Text]:
    """Each text that matches, cut down to its first match, in the order of the rounds."""
    hits = [
        Text(one.round, one.turn, one.part, one.title, excerpt(found))
        for one in _texts(run)
        if (not parts or one.part in parts) and (found := pattern.search(one.text))
    ]
    return sorted(hits, key=lambda hit: hit.round)


def _texts(run: Run) -> Iterator[Text]:
    turns = readable_turns(run.folder)
    for turn in turns:
        for passage in passages(turn):
            part = _PARTS.get(passage.kind, f"{passage.kind}s")
            yield Text(turn.round, turn.number, part, passage.title, passage.text)
    heard, with_tools = {turn.round for turn in turns}, {turn.round for turn in turns if turn.tool_calls}
    for round in filter(None, [*run.history.rounds, run.history.current]):
        if round.number not in heard:
            yield Text(round.number, None, "prompts", "prompt", round.prompt)
        # Otherwise the log says again what the conversation has said.
        if round.number not in with_tools and (log := read_agent_log(run.folder, round.number)) is not None:
            yield Text(round.number, None, "results", "agent's output", log)
    for event in read_events(run.folder):  # A history leaves the cases out.
        if isinstance(event, Judged | Graded):
            for check in event.checks:
                if not check.skipped:
                    yield Text(event.round, None, "verifiers", check.name, _said_by(check))
    yield from (Text(number, None, "verifiers", "incident", words) for number, words in run.incidents)
    if (finished := run.history.finished) and finished.error:
        yield Text(len(run.history.rounds) + 1, None, "verifiers", "error", finished.error)


def _said_by(check: Check) -> str:
    failed = (f"FAILED {name}: {check.details.get(name, '')}" for name, passed in check.cases if not passed)
    return "\n".join([check.output, *failed])
