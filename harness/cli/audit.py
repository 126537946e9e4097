"""What `harness audit` prints. A run's id is never wrapped or cut, so that it can be pasted."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harness.analysis.display.table import counted
from harness.cli.transcript import place
from harness.records.flags.rules import RULES
from harness.text import visible

if TYPE_CHECKING:
    from harness.inspection.audit import Audit, Group, Groups
    from harness.inspection.questions import Answers
    from harness.records.layout import SweepFolder

LISTED, EXAMPLES = 12, 3
MAX_QUOTED_CHARS = 200


def print_audit(sweep: Path, audit: Audit, *, everything: bool) -> None:
    flagged = len({run_id for run_id, _ in audit.flags})
    ended = [f"{count:,} {status}" for status, count in Counter(audit.statuses).most_common()]
    print(visible(f"{sweep}: {_runs(len(audit.statuses))}. {', '.join([*ended, f'{flagged:,} flagged'])}."))
    sections: list[tuple[str, Groups, Callable[..., str]]] = [
        ("Errors, which are not the agent's doing", audit.errors, str),
        ("Failures by stop reason", audit.stops, str),
        ("Incidents in the failed runs", audit.incidents, str),
        ("Failures by gate, in the last round", audit.gates, "{}: {} {}".format),
        (
            "Failures by case, in the last round",
            audit.cases if everything else _merged(audit.cases),
            "{}: {}: {}".format,
        ),
    ]
    for title, groups, describe in sections:
        if groups:
            print(f"\n{title}")
            ordered = sorted(groups.items(), key=lambda item: -len(item[1].runs))
            _print_some([_group(describe(*key), group, everything) for key, group in ordered], everything)
    for name in RULES:
        alike = defaultdict(list)
        for run_id, flag in audit.flags:
            if flag.name == name:
                more = f" (and {flag.times - 1:,} more)" * (flag.times > 1)
                alike[flag.evidence + more].append(f"  {run_id}, {place(flag.round, flag.turn)}")
        if alike:
            print(f"\nFlag {name}: {_runs(sum(map(len, alike.values())))}")
            items = [[evidence, *_some(runs, everything)] for evidence, runs in alike.items()]
            _print_some(sorted(items, key=len, reverse=True), everything)
    if audit.flags or audit.stops or audit.errors:
        print(f"\nTo read one: harness show {visible(str(sweep))}/RUN [--turn N]")


def print_answers(sweep: SweepFolder, question: str, result: Answers, *, everything: bool) -> None:
    print(visible(question))
    alike, unanswered = defaultdict(list), defaultdict(list)
    for answer in sorted(result.answers, key=lambda answer: answer.run_id):
        alike[answer.answer.rstrip(".").casefold()].append(answer)
    for answers in sorted(alike.values(), key=len, reverse=True):
        print(f"\n{_runs(len(answers))}: {visible(_quoted(answers[0].answer))}")
        items = [
            [
                ", ".join([one.run_id, *(f"turn {turn}" for turn in one.turns)]),
                *[f"  {_quoted(one.reason)}"] * bool(one.reason),
            ]
            for one in answers
        ]
        _print_some(items, everything)
    for run_id, why in result.unanswered.items():
        unanswered[why].append([run_id])
    for why, items in unanswered.items():
        print(f"\n{_runs(len(items))} without an answer: {visible(why)}")
        _print_some(items, everything)
    if cut := sum(answer.transcript_was_cut for answer in result.answers):
        print(f"\nThe transcript of {_runs(cut)} was too long, so the model read it with parts cut out.")
    print(f"\nThese answers are model-labelled, and are kept in {visible(str(sweep.answers))}.")
    print(f"Spent now: ${result.spent_usd:,.4f}")


def _merged(cases: Groups) -> Groups:
    """Cases that fail in the very same runs are likely to have one cause, so the first stands for all."""
    alike = defaultdict(list)
    for (task, gate, case), group in cases.items():
        alike[task, gate, tuple(group.runs)].append(case)
    return {
        (task, gate, first + f" and {len(others):,} more" * bool(others)): cases[task, gate, first]
        for (task, gate, _), (first, *others) in alike.items()
    }


def _group(title: str, group: Group, everything: bool) -> list[str]:
    examples = list(group.examples.items())[: None if everything else EXAMPLES] or [("", group.runs[0])]
    named = {run_id for _, run_id in examples}
    return [
        f"{_runs(len(group.runs))}: {_quoted(title)}",
        f"  by {_counts(group.entries, everything)}",
        *(f"  such as {run_id}" + f": {_quoted(words)}" * bool(words) for words, run_id in examples),
        *(f"  and {run_id}" for run_id in group.runs if everything and run_id not in named),
    ]


def _some(lines: list[str], everything: bool) -> list[str]:
    if everything or len(lines) <= LISTED:
        return lines
    return [*lines[:LISTED], f"  and {len(lines) - LISTED:,} more: --all lists them"]


def _print_some(items: Sequence[Sequence[str]], everything: bool) -> None:
    for lines in items if everything else items[:LISTED]:
        print(*(f"  {visible(line)}" for line in lines), sep="\n")
    if not everything and len(items) > LISTED:
        print(f"  and {len(items) - LISTED:,} more: --all lists them")


def _counts(entries: list[str], everything: bool) -> str:
    counts = Counter(entries).most_common()
    shown = counts if everything else counts[:4]
    more = [f"{len(counts) - len(shown):,} more entries"] * (len(shown) < len(counts))
    return ", ".join([*(f"{entry} ({count:,})" for entry, count in shown), *more])


def _runs(count: int) -> str:
    return counted(count, "run")


def _quoted(text: str) -> str:
    return text.replace("\n", " ")[:MAX_QUOTED_CHARS] + "..." * (len(text) > MAX_QUOTED_CHARS)
