"""What a click on a run opens: its rounds, feedback, diffs, cases and conversation."""

import base64
import json
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from harness.analysis.display import table
from harness.analysis.display.table import Row
from harness.analysis.reading.parquet import read_table, texts
from harness.analysis.reading.runs import Runs
from harness.errors import BadInput
from harness.records.conversation import passages, read_conversation
from harness.records.history import read_history
from harness.records.layout import RunFolder, SweepFolder
from harness.snapshots.views import round_diff

ALL_PAGES_BYTES = 16_000_000  # shared equally among the runs
_FACTS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "score": ("Score", table.percent),
    "reward": ("Raw reward", "{:.6g}".format),
    "stop_reason": ("Stopped by", str),
    "rounds": ("Rounds", str),
    "turns": ("Turns", str),
    "budget_tokens": ("Tokens", table.count),
    "cost_usd": ("Cost", table.dollars),
    "agent_s": ("Time", table.duration),
}


def run_pages(runs: Runs) -> Iterator[Row]:
    """One item per run, in order. Its page is compressed, and the browser opens it only when asked."""
    for sweep in runs.sweeps:
        checks_of, cases_of = _rows_by_run(sweep, "gates"), _rows_by_run(sweep, "cases")
        for outcome in read_table(sweep, "outcomes").to_pylist():
            run_id = outcome["run_id"]
            rounds = _rounds(checks_of(run_id), cases_of(run_id))
            page: Row = {
                "id": f"{sweep.path.resolve().name}/runs/{run_id}",
                "facts": {
                    title: show(outcome[key])
                    for key, (title, show) in _FACTS.items()
                    if outcome[key] is not None
                },
                "problems": [outcome[key] for key in ("error", "incidents") if outcome[key]],
                "conversation": [],
            }
            try:
                _add_journal(rounds, sweep.run(run_id))
                page["conversation"] = _conversation(sweep.run(run_id))
            except (BadInput, OSError, ValueError, KeyError) as error:  # The other runs are still of use.
                page["problems"].append(
                    f"Part of this run's folder could not be read ({type(error).__name__})."
                )
            page["rounds"] = [{"number": number} | rounds[number] for number in sorted(rounds)]
            brief = {key: outcome[key] for key in ("attempt", "status", "helped")}
            yield brief | {"page": _packed(page, ALL_PAGES_BYTES // len(runs))}


def _rows_by_run(sweep: SweepFolder, name: str) -> Callable[[str], list[Row]]:
    rows = read_table(sweep, name)
    codes, ids = texts([rows], "run_id")
    rows = rows.take(np.argsort(codes, kind="stable"))
    counts = np.bincount(codes, minlength=len(ids))
    spans = dict(zip(ids, zip(counts.cumsum() - counts, counts, strict=True), strict=True))
    return lambda run_id: rows.slice(*spans.get(run_id, (0, 0))).to_pylist()


def _rounds(checks: list[Row], cases: list[Row]) -> dict[int, Row]:
    cases_of = defaultdict(list)
    for case in sorted(cases, key=lambda case: bool(case["passed"])):
        cases_of[case["round"], case["gate"]].append({key: case[key] for key in ("name", "passed", "detail")})
    rounds: dict[int, Row] = defaultdict(lambda: {"checks": []})
    for check in checks:
        if check["probe"]:
            continue
        own = cases_of[check["round"], check["gate"]]
        shown = {key: check[key] for key in ("gate", "is_grade", "passed", "skipped", "timed_out", "output")}
        tally = f"{sum(bool(case['passed']) for case in own):,} of {table.counted(len(own), 'case')} passed"
        rounds[check["round"]]["checks"].append(
            shown | {"score": _percent(check["score"]), "cases": own, "tally": tally}
        )
        rounds[check["round"]]["score"] = _percent(check["run_score"])
    return rounds


def _percent(score: float | None) -> str | None:
    return None if score is None else table.percent(score)


def _add_journal(rounds: dict[int, Row], folder: RunFolder) -> None:
    for played in read_history(folder).rounds:
        rounds[played.number]["prompt"] = played.prompt
        if folder.workspace_layer(played.number).is_file():
            rounds[played.number]["diff"] = round_diff(folder, played.number)


def _conversation(folder: RunFolder) -> list[Row]:
    return [
        {"role": passage.kind, "title": passage.title, "text": passage.text}
        for turn in read_conversation(folder)
        for passage in passages(turn)
    ]


def _packed(page: Row, most_bytes: int) -> str:
    """Texts, and then lists, lose their middles until the page fits."""
    characters, items = 64_000, 2000
    while True:
        text = json.dumps(_shortened(page, characters, items), separators=(",", ":")).encode()
        if len(text) < 20 * most_bytes or items < 2:  # larger ones are not worth compressing to find out
            packed = base64.b64encode(zlib.compress(text)).decode()
            if len(packed) <= most_bytes or items < 2:
                return packed
        characters, items = (characters // 4, items) if characters > 250 else (characters, items // 3)


def _shortened(value: Any, characters: int, items: int) -> Any:
    if isinstance(value, dict):
        return {
            key: _shortened(inner, characters * (8 if key == "diff" else 1), items)
            for key, inner in value.items()
        }
    if isinstance(value, list):
        if (cut := len(value) - 2 * items) > 0:
            value = [*value[:items], {"cut": cut}, *value[len(value) - items :]]
        return [_shortened(inner, characters, items) for inner in value]
    if isinstance(value, str) and (cut := len(value) - characters) > 50:
        return (
            f"{value[: characters // 2]}\n[... {cut:,} characters left out ...]\n{value[-characters // 2 :]}"
        )
    return value
