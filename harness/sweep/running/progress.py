"""What a sweep shows while it runs: a live table on a terminal, and a line per event in a pipe."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from harness.analysis.display.table import dollars
from harness.records.events import Event, Finished, Judged, Worked
from harness.sweep.running.tally import LiveRun, Tally
from harness.text import visible

if TYPE_CHECKING:
    from rich.console import RenderableType

ROWS_SHOWN = 16


class Progress:
    _tally: Tally

    def __init__(self) -> None:
        self._is_live = sys.stderr.isatty()
        self._errors_seen: set[str] = set()

    @contextmanager
    def showing(self, tally: Tally) -> Iterator[None]:
        self._tally, self._began, self._ended_before = tally, time.monotonic(), tally.ended.total()
        if not self._is_live:
            yield
            return
        from rich.console import Console
        from rich.live import Live

        with Live(
            console=Console(stderr=True), get_renderable=self._render, transient=True, redirect_stdout=False
        ):
            yield

    def on_event(self, run_id: str, event: Event) -> None:
        run = self._tally.live[run_id]
        if (
            isinstance(event, Judged)
            and not self._is_live
            and not all(check.passed for check in event.checks)
        ):
            failed = next(check.name for check in event.checks if not check.passed)
            self._say(
                f"{run_id}: round {event.round}, {failed} failed, gate score {_score(event.gate_score)}"
            )
        elif isinstance(event, Worked) and event.parked:
            self._say(f"{run_id}: parked, since {event.parked.splitlines()[0]}")
        elif isinstance(event, Finished):
            count = f"[{self._tally.ended.total()}/{self._tally.planned}]"
            if event.error:
                # Many runs can fail on one broken build, whose log is worth showing once.
                lines = event.error.splitlines()[: 1 if event.error in self._errors_seen else None]
                self._errors_seen.add(event.error)
                self._say(
                    f"{count} {run_id}: {event.status}: {lines[0]}", *(f"    {line}" for line in lines[1:])
                )
            else:
                grade_failed = (event.status, event.stop_reason) == ("failed", "gates_passed")
                reason = f"{event.stop_reason}{' but not the grade' * grade_failed}"
                spent = f"{reason}, {run.used.tokens:,} tokens, {_cost(run)}"
                self._say(f"{count} {run_id}: {event.status}, score {_score(run.score)}, {spent}")

    def _say(self, *lines: str) -> None:
        with suppress(OSError):  # A sweep outlives the terminal that it was started from.
            print("\n".join(map(visible, lines)), file=sys.stderr, flush=True)

    def _render(self) -> "RenderableType":
        from rich.console import Group
        from rich.table import Column, Table
        from rich.text import Text

        tally, runs = self._tally, list(self._tally.live.values())
        numbers = (
            Column(title, justify="right", no_wrap=True)
            for title in ("round", "score", "tokens", "cost", "time left")
        )
        table = Table(
            Column("task", no_wrap=True), Column("entry", no_wrap=True), "doing", *numbers, box=None
        )
        for run in runs[:ROWS_SHOWN]:
            doing = "working" if run.working_since else "checking" if run.round else "setting up"
            tokens = f"{(run.used + run.in_round).tokens:,}"
            cells = (
                run.task,
                run.entry,
                doing,
                str(run.round),
                _score(run.score),
                tokens,
                _cost(run),
                _time_left(run),
            )
            table.add_row(*(Text(visible(cell)) for cell in cells))
        done = tally.ended.total()
        parts = [
            f"{done}/{tally.planned} done",
            f"{len(runs)} running",
            *(f"{n} {status}" for status, n in tally.ended.items()),
        ]
        parts += [f"{tally.tokens:,} tokens", *[dollars(tally.spent_usd)] * bool(tally.spent_usd)]
        if new := done - self._ended_before:
            parts.append(
                f"about {_clock((time.monotonic() - self._began) / new * (tally.planned - done))} left"
            )
        return Group(table, Text(", ".join(parts), style="bold"))


def _score(score: float | None) -> str:
    return "-" if score is None else f"{score:.3g}"


def _cost(run: LiveRun) -> str:
    return dollars((run.used + run.in_round).cost_usd) if run.priced else "no price"


def _time_left(run: LiveRun) -> str:
    if run.limits.timeout_s is None:
        return "-"
    working_s = time.monotonic() - run.working_since if run.working_since else 0
    return _clock(max(run.limits.timeout_s - run.used.agent_s - working_s, 0))


def _clock(seconds: float) -> str:
    return f"{seconds // 3600:.0f}:{seconds % 3600 // 60:02.0f}:{int(seconds % 60):02}"
