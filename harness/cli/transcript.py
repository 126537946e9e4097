"""`harness show`: a run's journal and conversation, in the order in which they happened."""

import textwrap
import time
from collections.abc import Iterator

from harness.errors import BadInput
from harness.records.conversation import (
    ConversationReader,
    Tail,
    Turn,
    passages,
    read_agent_log,
    read_conversation,
)
from harness.records.events import (
    Check,
    Damaged,
    Event,
    Finished,
    Graded,
    Judged,
    Probed,
    RoundStarted,
    Started,
    Worked,
)
from harness.records.flags.reading import flags_of
from harness.records.journal import parse_event
from harness.records.layout import RunFolder
from harness.records.lock import is_running
from harness.text import head_and_tail, visible, visible_lines

MAX_CHARS = 2000  # of one tool result or log; --turn and the files have the rest
POLL_S = 0.3


def print_transcript(folder: RunFolder, *, follow: bool) -> None:
    print(folder.path)
    journal, conversation, ended = Tail(folder.journal), ConversationReader(folder), False
    while True:
        running = is_running(folder.sweep)
        moments = []
        for event in map(parse_event, journal):
            ended = isinstance(event, Finished)
            moments.append((event.at, list(_describe(event, folder))))
        moments += [(turn.called.at, list(_exchange(turn))) for turn in conversation.read()]
        for _, texts in sorted(moments, key=lambda moment: moment[0]):
            for text in texts:
                print(visible_lines(text), flush=True)
        if not (follow and running) or ended:
            break
        time.sleep(POLL_S)
    for flag in flags_of(folder):
        print(visible(f"flag {flag.name}, {place(flag.round, flag.turn)}: {flag.evidence}"))


def print_turn(folder: RunFolder, number: int) -> None:
    """Whole: what the model had just been told, what it said, and what its calls gave."""
    turns = read_conversation(folder)
    if not 0 < number <= len(turns):
        raise BadInput(f"--turn {number}: {folder.path.name} has {len(turns)} turns")
    turn = turns[number - 1]
    blocks = [_block(passage.title, passage.text) for passage in passages(turn)]
    blocks += (_block(f"{use.name} gave", use.result.text) for use in turn.tool_calls if use.result)
    print(folder.path, place(turn.round, number), *map(visible_lines, blocks), sep="\n")


def place(round: int, turn: int | None) -> str:
    return f"round {round}" + (f", turn {turn}" if turn else "")


def _describe(event: Event, folder: RunFolder) -> Iterator[str]:
    match event:
        case Started():
            yield f"started {time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(event.at))} on {event.host}"
        case RoundStarted():
            yield f"\n=== round {event.round} ==="
            yield _block("prompt", event.prompt)
        case Probed():
            yield f"probe after {event.used.turns} turns: score {event.score}"
        case Worked():
            if text := (read_agent_log(folder, event.round) or "").strip():
                yield _block("agent's output", head_and_tail(text, MAX_CHARS))
            yield f"worked for {event.agent_s:.1f} s" + (
                f", cut short by {event.cut_by}" if event.cut_by else ""
            )
            yield from event.incidents + event.refused_calls
            if event.parked:
                yield f"parked, since {event.parked}"
        case Judged():
            yield from [*map(_verdict, event.checks), *event.incidents]
        case Graded():
            yield from [f"round {event.round}'s {_verdict(event.check)}", *event.incidents]
        case Damaged():
            yield event.problem
        case Finished():
            yield f"\n{event.status}: {event.error or event.stop_reason}"


def _verdict(check: Check) -> str:
    verdict = "passed" if check.passed else "timed out" if check.timed_out else "failed"
    title = f"{check.name}: {verdict}, score {check.score}" + " (unchanged, so not run)" * check.skipped
    if check.passed or check.skipped:
        return title
    unsaid = [
        f"FAILED {name}: {detail}" for name, detail in check.details.items() if name not in check.output
    ]
    parts = (check.output.strip(), "\n".join(unsaid))
    return _block(title, "\n".join(head_and_tail(part, MAX_CHARS) for part in parts))


def _exchange(turn: Turn) -> Iterator[str]:
    """Without the agent's own prompts, which mostly repeat the round's."""
    if (turn.round, turn.number) == (0, 1):
        yield "=== before the fork ==="
    for passage in passages(turn):
        if passage.kind == "result":
            yield _block(passage.title, head_and_tail(passage.text, MAX_CHARS))
        elif passage.kind in ("agent", "call"):
            text = passage.text if passage.kind == "agent" else head_and_tail(passage.text, MAX_CHARS)
            yield _block(f"turn {turn.number}, {passage.title}", text)


def _block(title: str, text: str) -> str:
    return f"{title}:\n{textwrap.indent(text.strip(), '    ')}" if text.strip() else title
