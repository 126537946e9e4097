"""The list of runs, and what a click on one opens. A public page reads nothing that could spoil a task."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

import numpy as np

from harness.analysis.display import table
from harness.analysis.display.table import Row
from harness.analysis.reading.parquet import read_table, texts
from harness.analysis.reading.runs import Runs
from harness.analysis.report.changes import changed_files
from harness.errors import BadInput, InfrastructureError
from harness.records.conversation import passages, read_conversation
from harness.records.flags.reading import flags_of
from harness.records.history import read_history
from harness.records.layout import RunFolder, SweepFolder
from harness.records.lock import is_running
from harness.schema import digest
from harness.text import visible_lines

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
_LISTED_BY = ("entry", "task", "planned_at", "started_at", "helped", "outdated")
_PROBLEMS = ("error", "incidents")
_COLOUR_CODES = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([A-Z0-9])|\r+(?=\n)"
)


@dataclass(frozen=True)
class _Run:
    sweep: SweepFolder
    outcome: Row


class RunPages:
    """A run goes by a key that no order or choice of sweeps changes, so a link to it stays true."""

    def __init__(self, runs: Runs, *, private: bool) -> None:
        self.runs, self.private = runs, private
        self.listing: list[Row] = []
        self._by_key: dict[str, _Run] = {}
        self._rows_of = cache(_rows_by_run)
        for sweep, its_runs, outcomes in runs.outcomes():
            live = is_running(sweep)
            wanted = outcomes.select(
                ["run_id", "attempt", "status", "flags", *_FACTS, *_PROBLEMS]
            ).to_pylist()
            # Taken out of NumPy, where reading one value at a time is slow.
            own = {name: its_runs[name].tolist() for name in _LISTED_BY}
            for number, outcome in enumerate(wanted):
                entry, task = runs.entries[own["entry"][number]], runs.tasks[own["task"][number]]
                key = digest(entry.id, str(task), outcome["run_id"], own["planned_at"][number])[:12]
                self._by_key[key] = _Run(sweep, outcome)
                left_out = {"helped": own["helped"][number] == 1, "outdated": own["outdated"][number]}
                if live and outcome["status"] == "cancelled":
                    outcome["status"] = "queued" if np.isnan(own["started_at"][number]) else "running"
                self.listing.append(
                    {"key": key, "entry": entry.id, "task": str(task)}
                    | {name: outcome[name] for name in ("attempt", "status", "stop_reason", "score")}
                    | {"left_out": [why for why, is_so in left_out.items() if is_so]}
                    | {"flags": (outcome["flags"] or "").split()}
                )

    def __contains__(self, key: str) -> bool:
        return key in self._by_key

    def version(self, key: str) -> str:
        """It changes with all that the tables say of the run."""
        run = self._by_key[key]
        return digest(run.outcome, len(self._rows_of(run.sweep, "gates")(run.outcome["run_id"])))

    def folder(self, key: str) -> RunFolder:
        run = self._by_key[key]
        return run.sweep.run(run.outcome["run_id"])

    def page(self, key: str) -> Row:
        sweep, outcome = self._by_key[key].sweep, self._by_key[key].outcome
        checks = [check for check in self._rows_of(sweep, "gates")(outcome["run_id"]) if not check["probe"]]
        rounds: dict[int, Row] = defaultdict(lambda: {"checks": []})
        shown = [_check(check) for check in checks]
        for check, view in zip(checks, shown, strict=True):
            rounds[check["round"]]["checks"].append(view)
            rounds[check["round"]]["score"] = _percent(check["run_score"])
        facts = {title: show(outcome[n]) for n, (title, show) in _FACTS.items() if outcome[n] is not None}
        page: Row = {"facts": facts}
        if self.private:
            _add_output(shown, checks, self._rows_of(sweep, "cases")(outcome["run_id"]))
            page["record"] = f"{sweep.path.resolve().name}/runs/{outcome['run_id']}"
            page["problems"] = [_readable(outcome[name]) for name in _PROBLEMS if outcome[name]]
            try:
                page["conversation"] = _conversation(self.folder(key))
                _add_journal(rounds, self.folder(key))
                page["flags"] = _flags(self.folder(key)) if outcome["flags"] else []
            except (BadInput, InfrastructureError, OSError, ValueError, KeyError) as error:
                # The rest of the page, and the other runs, are still of use.
                page["problems"].append(
                    f"Part of this run's folder could not be read ({type(error).__name__})."
                )
        return page | {"rounds": [{"number": number} | rounds[number] for number in sorted(rounds)]}


def _rows_by_run(sweep: SweepFolder, name: str) -> Callable[[str], list[Row]]:
    rows = read_table(sweep, name)
    codes, ids = texts([rows], "run_id")
    rows = rows.take(np.argsort(codes, kind="stable"))
    counts = np.bincount(codes, minlength=len(ids))
    spans = dict(zip(ids, zip(counts.cumsum() - counts, counts, strict=True), strict=True))
    return lambda run_id: rows.slice(*spans.get(run_id, (0, 0))).to_pylist()


def _check(check: Row) -> Row:
    how = next((name for name in ("skipped", "timed_out", "passed") if check[name]), "failed")
    return {
        "title": "Held-out grade" if check["is_grade"] else f"Gate {check['gate']}",
        "result": how.replace("_", " "),
        "passed": bool(check["passed"]),
        "score": _percent(check["score"]),
    }


def _add_output(shown: list[Row], checks: list[Row], cases: list[Row]) -> None:
    """A check that was skipped because nothing had changed shows the cases of the last time that it ran."""
    cases_of = defaultdict(list)
    for case in sorted(cases, key=lambda case: bool(case["passed"])):
        cases_of[case["round"], case["gate"]].append(
            {"name": _readable(case["name"]), "passed": case["passed"], "detail": _readable(case["detail"])}
        )
    last_ran: dict[str, int] = {}
    last_failure: Row = {}
    for view, check in zip(shown, checks, strict=True):
        if not check["skipped"]:
            last_ran[check["gate"]] = check["round"]
        ran = last_ran.get(check["gate"], check["round"])
        own = cases_of[ran, check["gate"]]
        tally = f"{sum(bool(case['passed']) for case in own):,} of {table.counted(len(own), 'case')} passed"
        view["tally"] = tally if ran == check["round"] else f"{tally}, in round {ran}"
        view |= {"output": _readable(check["output"]), "cases": own}
        last_failure = last_failure if check["passed"] or check["skipped"] else view
    last_failure["last_failure"] = True


def _percent(score: float | None) -> str | None:
    return None if score is None else table.percent(score)


def _readable(text: str | None) -> str:
    return visible_lines(_COLOUR_CODES.sub("", text or "").replace("\r", "\n"))


def _add_journal(rounds: dict[int, Row], folder: RunFolder) -> None:
    history = read_history(folder)
    for played in filter(None, [*history.rounds, history.current]):
        rounds[played.number]["prompt"] = _readable(played.prompt)
        # The tables of a running sweep can lag behind its journals.
        for view, check in zip(rounds[played.number]["checks"], played.checks, strict=False):
            view["frames"] = [
                {"name": _readable(name), "pictures": pair} for name, pair in check.frames.items()
            ]
        if folder.workspace_layer(played.number).is_file():
            rounds[played.number]["changes"] = changed_files(folder, played.number)


def _flags(folder: RunFolder) -> list[Row]:
    return [asdict(flag) | {"evidence": _readable(flag.evidence)} for flag in flags_of(folder)]


def _conversation(folder: RunFolder) -> list[Row]:
    return [
        {
            "role": passage.kind,
            "title": passage.title + " (lost: this round was played again)" * turn.interrupted,
            "text": _readable(passage.text),
            "turn": turn.number,
            "round": turn.round,
        }
        for turn in read_conversation(folder)
        for passage in passages(turn)
    ]
