"""How a leaderboard's figures read, and which of them are shown."""

from collections.abc import Sequence
from itertools import groupby

from harness.analysis.display import table
from harness.analysis.display.table import Column, Row, number_column, percent, points
from harness.budget import StopReason
from harness.errors import BadInput

DEFAULT = ("rank", "entry", "score", "ci", "tied", "pass", "first", "cost", "graded")
STOPS = [reason.value for reason in StopReason if reason != StopReason.STOPPED]  # those runs are left out


def _score(row: Row) -> str:
    return (
        percent(row["score"]) if row["complete"] else f"{points(row['score'])}-{percent(row['score_best'])}*"
    )


def _ties(row: Row, places: Sequence[str]) -> str:
    """Places as ranges, such as 1a-3,5. A range may pass over the entry's own place."""
    if not row["tied_places"]:
        return "-"
    own, tied = places.index(row["place"]), {places.index(place) for place in row["tied_places"]}
    if {own - 1, own + 1} <= tied:
        tied.add(own)
    spans = [
        [places[n] for _, n in span] for _, span in groupby(enumerate(sorted(tied)), lambda p: p[1] - p[0])
    ]
    return ",".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else span[0] for span in spans)


def _interval(title: str, prefix: str) -> Column:
    low, high = f"{prefix}ci_low", f"{prefix}ci_high"
    return Column(title, lambda row: f"{points(row[low])}-{points(row[high])}", group="95% CI", field=low)


def _worst_case(title: str, key: str, unknown: str = "-") -> Column:
    def show(row: Row) -> str:
        return unknown if row[key] is None else percent(row[key]) + ("" if row["complete"] else "*")

    return Column(title, show, field=key)


def choose_columns(
    names: Sequence[str], k: Sequence[int], places: Sequence[str], also: Sequence[str]
) -> list[Column]:
    groups = {
        "rank": [Column("#", lambda row: row["place"], field="rank")],
        "entry": [table.text_column("Entry", "entry")],
        "score": [Column("Score", _score, field="score")],
        "ci": [_interval("this suite", "suite_"), _interval("similar tasks", "")],
        "tied": [Column("Tied", lambda row: _ties(row, places))],
        "pass": [_worst_case("Pass", "pass_rate")],
        "first": [_worst_case("Round 1", "first_round_score")],
        "k": [
            _worst_case(f"pass{of}{size}", f"pass{of}{size}", "not estimable") for size in k for of in "@^"
        ],
        "gap": [number_column("Gate-grade", "gate_grade_gap", table.signed_points)],
        "rounds": [number_column("Rounds", "rounds", "{:.1f}".format)],
        "turns": [number_column("Turns", "turns", "{:.1f}".format)],
        "tokens": [number_column("Tokens", "tokens", table.count)],
        "cache": [number_column("Cache hits", "cache_hit_share", percent)],
        "cost": [number_column("Cost", "cost_usd", table.dollars)],
        "solved": [number_column("Per solved", "cost_per_solved_usd", table.dollars)],
        "total": [number_column("Total cost", "total_cost_usd", table.dollars)],
        "frontier": [number_column("Frontier", "on_frontier", lambda on: "yes" if on else "no")],
        "time": [number_column("Time", "agent_s", table.duration)],
        "stops": [number_column(reason, f"stop_{reason}", percent) for reason in STOPS],
        "tasks": [number_column("Tasks", "tasks")],
        "graded": [Column("Graded", lambda row: f"{row['graded']}/{row['planned']}", field="graded")],
        "flagged": [number_column("Flags", "flagged")],
    }
    if unknown := [name for name in names if name != "all" and name not in groups]:
        raise BadInput(f"There is no column {unknown[0]!r}. Choose from: all, {', '.join(groups)}.")
    # A score never stands without its interval and the number of runs behind it.
    chosen = {"rank", "entry", "score", "ci", "graded", *(names or DEFAULT), *also}
    return [column for name, group in groups.items() if chosen & {name, "all"} for column in group]
