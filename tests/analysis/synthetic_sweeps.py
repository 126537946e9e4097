"""Writes sweeps that hold only Parquet tables, with made-up runs."""

import itertools
import json
from collections import Counter
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq

from harness.records.tables.columns import SCHEMAS

_clock = itertools.count()


def run(entry="a", task="t", score=1.0, **columns):
    """An outcome. A score of None is an error; `steps` become its rows in gates.parquet."""
    status = "error" if score is None else "passed" if score == 1 else "failed"
    return {
        "suite": "s",
        "task": task,
        "entry": entry,
        "entry_id": f"id-{entry}",
        "entry_settings": json.dumps({"agent": entry}),
        "status": status,
        "stop_reason": {"passed": "gates_passed", "failed": "max_continuations"}.get(status),
        "score": score,
        "first_round_score": score,
        "rounds": 1,
        "turns": 2,
        "budget_tokens": 1000,
        "cost_usd": 1.0,
        "agent_s": 10.0,
        "helped": False,
        "unscaled": False,
        "task_digest": "v1",
        "max_turns": 250,
        "started_at": datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=next(_clock)),
    } | columns


def runs(entry, scores, **columns):
    """One run on each of the tasks t0, t1 and so on."""
    return [run(entry, f"t{index}", score, **columns) for index, score in enumerate(scores)]


def step(round, score, cost, **columns):
    """A check after `cost` dollars, with 1,000 tokens, 10 seconds and 2 turns to the dollar."""
    return {
        "round": round,
        "gate": "tests",
        "is_grade": False,
        "probe": False,
        "passed": score == 1,
        "score": score,
        "run_score": score,
        "used_cost_usd": cost,
        "used_tokens": int(cost * 1000),
        "used_agent_s": cost * 10,
        "used_turns": int(cost * 2),
    } | columns


def write_sweep(folder, outcomes):
    rows = {name: [] for name in SCHEMAS}
    attempts = Counter()
    for number, outcome in enumerate(outcomes):
        key = outcome["entry_id"], outcome["suite"], outcome["task"]
        attempts[key] += 1
        outcome = {"run_id": f"run-{number}", "attempt": attempts[key]} | outcome
        rows["outcomes"].append(outcome)
        for name, source in (("gates", "steps"), ("cases", "cases")):
            rows[name] += [row | {"run_id": outcome["run_id"]} for row in outcome.get(source, [])]
    folder.mkdir(parents=True, exist_ok=True)
    for name, schema in SCHEMAS.items():
        pq.write_table(pa.Table.from_pylist(rows[name], schema), folder / f"{name}.parquet")
    return folder
