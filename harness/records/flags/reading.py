"""A run's flags, each with its evidence and its turn.

for flag in flags_of(folder):
    print(flag.name, flag.round, flag.turn, flag.evidence)

The evidence quotes the agent and names private paths, so it is never published. The names are.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass

from harness import __version__
from harness.files import replacing
from harness.records.conversation import readable_turns
from harness.records.flags.rules import RULES, Evidence
from harness.records.history import History, read_history
from harness.records.layout import RunFolder
from harness.text import storable

MAX_EVIDENCE_CHARS = 300


@dataclass(frozen=True)
class Flag:
    name: str
    round: int
    turn: int | None  # a `Turn.number`; None if no model was called in that round
    evidence: str  # one line, of the first time
    times: int


def flags_of(folder: RunFolder, history: History | None = None) -> list[Flag]:
    """Reading a conversation costs far more than the rest of a row, so a finished run's are kept."""
    history = history or read_history(folder)
    if not (history.finished and folder.calls.exists()):
        return _find(folder, history)
    stamp = [__version__, history.finished.at, folder.calls.stat().st_size]
    with suppress(OSError, ValueError, LookupError, TypeError):
        kept = json.loads(folder.kept_flags.read_bytes())
        if kept["stamp"] == stamp:
            return [Flag(**flag) for flag in kept["flags"]]
    flags = _find(folder, history)
    with suppress(OSError), replacing(folder.kept_flags, durable=False) as file:  # It may be read-only.
        file.write(json.dumps({"stamp": stamp, "flags": list(map(asdict, flags))}).encode())
    return flags


def _find(folder: RunFolder, history: History) -> list[Flag]:
    # Round 0 is a fork's parent's doing, and a regrade can end a run before its last rounds.
    turns = [turn for turn in readable_turns(folder) if 0 < turn.round <= len(history.rounds) + 1]
    if history.graded:
        turns = [turn for turn in turns if turn.round <= len(history.rounds)]
    evidence, flags = Evidence(folder, history, turns), []
    for name, rule in RULES.items():
        if found := list(rule(evidence)):
            first = min(found, key=lambda sign: sign.round)
            words = storable(first.words.replace("\n", " "))[:MAX_EVIDENCE_CHARS]
            flags.append(Flag(name, first.round, first.turn, words, len(found)))
    return flags
