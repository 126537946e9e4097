"""What may be published: scores, costs and curves, and nothing that would spoil a task.

Text is left out unless it is named here, so a new column is private until someone decides otherwise.
"""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from harness.analysis.reading.parquet import read_table
from harness.analysis.reading.runs import Runs
from harness.errors import BadInput
from harness.files import replacing
from harness.records.labels import public_run_id
from harness.records.layout import SweepFolder
from harness.records.tables.columns import SCHEMAS, TIME

PUBLIC_TEXT = {
    "outcomes": {
        *("run_id", "suite", "task", "task_digest", "tags", "status", "stop_reason", "flags"),
        *("entry", "label", "entry_id", "entry_settings", "agent", "agent_version", "model"),
        *("harness_version", "image_id", "isolation", "network", "verifier_network"),
    },
    "gates": {"run_id", "gate"},
    # Not `requested_model`, which the agent writes, nor `served_model`, which can be a file's path.
    "usage": {"run_id", "model", "protocol", "finish_reason"},
}
# A task's free-form metadata can hold its answer, so of `key=value` tags only these go out unasked.
_PUBLIC_TAG_KEYS = ("category", "difficulty")
_MARK = b"harness_public"


def write_public_tables(runs: Runs, folder: Path, by: str | None = None) -> None:
    """One folder that stands for all the sweeps, and gives the same leaderboard."""
    target = SweepFolder(folder)
    _require_free(target)
    parts: dict[str, list[pa.Table]] = {name: [SCHEMAS[name].empty_table()] for name in SCHEMAS}
    for name, table in _tables(runs, by):
        columns = [
            pa.nulls(len(table), field.type)
            if field.type == pa.string() and field.name not in PUBLIC_TEXT[name]
            else table[field.name].cast(field.type)
            for field in SCHEMAS[name]
        ]
        parts[name].append(pa.Table.from_arrays(columns, schema=SCHEMAS[name]))
    for name, tables in parts.items():
        marked = pa.concat_tables(tables).replace_schema_metadata(SCHEMAS[name].metadata | {_MARK: b"1"})
        with replacing(target.table(name)) as file:
            pq.write_table(marked, file, compression="zstd")


def _require_free(target: SweepFolder) -> None:
    def is_public(path: Path) -> bool:
        try:
            return _MARK in (pq.read_schema(path).metadata or {})
        except (OSError, pa.ArrowException):
            return False

    tables = [path for path in map(target.table, SCHEMAS) if path.exists()]
    if target.path.is_file() or target.plan.exists() or not all(map(is_public, tables)):
        raise BadInput(f"--data would overwrite what is in {target.path}. Give a new folder.")


def _tables(runs: Runs, by: str | None) -> Iterator[tuple[str, pa.Table]]:
    seen: Counter[str] = Counter()
    keys = (*_PUBLIC_TAG_KEYS, (by or "").partition("=")[0])
    tags = [
        json.dumps([tag for tag in task.tags if "=" not in tag or tag.partition("=")[0] in keys])
        for task in runs.tasks
    ]
    for sweep, own, outcomes in runs.outcomes():
        ids = outcomes["run_id"].to_pylist()
        names = [public_run_id(run_id) for run_id in ids]
        seen.update(names)
        unique = pa.array([one if seen[one] == 1 else f"{one}~{seen[one]}" for one in names], pa.string())
        labels = [runs.entries[entry].label for entry in own["entry"]]
        settled = {
            "run_id": unique,
            "tags": [tags[task] for task in own["task"]],
            "entry": labels,
            "label": [label if given else None for label, given in zip(labels, own["label"], strict=True)],
            "entry_settings": [runs.entries[entry].settings for entry in own["entry"]],
            "planned_at": pa.array(own["planned_at"].astype("int64")).cast(TIME),
            "outdated": own["outdated"],  # The newer version may be in no row that goes out.
        }
        yield "outcomes", _with(outcomes, settled)
        for name in ("gates", "usage"):
            table = read_table(sweep, name)
            places = pc.index_in(table["run_id"].cast(pa.string()), pa.array(ids, pa.string()))
            yield name, _with(table, {"run_id": unique.take(places)}).filter(places.is_valid())


def _with(table: pa.Table, columns: dict[str, object]) -> pa.Table:
    return pa.table({name: columns.get(name, table[name]) for name in table.column_names})
