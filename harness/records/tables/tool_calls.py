"""Writes tool_calls.parquet. It can be far larger than the other tables, so it is written apart from them."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq

from harness.errors import BadInput
from harness.files import replacing
from harness.records.conversation import readable_turns
from harness.records.layout import RunFolder, SweepFolder
from harness.records.planned_runs import in_turn, read_cells
from harness.records.tables.columns import TOOL_CALLS
from harness.records.tables.rows import Row
from harness.records.tables.writer import to_table
from harness.text import head_and_tail, storable

NAME = "tool_calls"
MAX_RESULT_CHARS = 2000
BATCH_ROWS = 5000
_SIZES = b"harness_calls_read"  # by run: how long its calls.jsonl was, which only ever grows


def update_tool_calls(sweep: SweepFolder) -> None:
    """Reads the calls of only those runs that have made more since the table was written."""
    path = sweep.table(NAME)
    with sweep.tables_lock.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        runs = (sweep.run(cell.run_id(attempt)) for cell, attempt in in_turn(read_cells(sweep)))
        sizes = {run.path.name: run.calls.stat().st_size for run in runs if run.calls.exists()}
        before = _sizes_read(sweep)
        changed = [run_id for run_id, size in sizes.items() if (before or {}).get(run_id) != size]
        if before is not None and not changed:
            return
        metadata = TOOL_CALLS.metadata | {_SIZES: json.dumps((before or {}) | sizes)}
        schema = TOOL_CALLS.with_metadata(metadata)
        with replacing(path) as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
            for table in _rows_without(sweep, set(changed)) if before else []:
                writer.write_table(table)
            rows: list[Row] = []
            for run_id in changed:
                rows += _rows_of(sweep.run(run_id))
                if rows and (len(rows) >= BATCH_ROWS or run_id == changed[-1]):
                    writer.write_table(to_table(rows, TOOL_CALLS))
                    rows = []


def update_if_possible(sweep: SweepFolder) -> None:
    """For a sweep that is running, was killed, or is older than this table."""
    if sweep.plan.exists() and os.access(sweep.path, os.W_OK):
        update_tool_calls(sweep)


def read_tool_calls(sweep: SweepFolder) -> pa.Table:
    update_if_possible(sweep)
    if _sizes_read(sweep) is None:
        raise BadInput(
            f"{sweep.path} has no {NAME}.parquet. Published data never does, "
            "and an older sweep gets one only if its folder can be written to."
        )
    return pq.read_table(sweep.table(NAME))


def _sizes_read(sweep: SweepFolder) -> dict[str, int] | None:
    with suppress(OSError, KeyError, ValueError, pa.ArrowException):
        if (schema := pq.read_schema(sweep.table(NAME))).equals(TOOL_CALLS):
            return dict(json.loads((schema.metadata or {})[_SIZES]))
    return None


def _rows_without(sweep: SweepFolder, run_ids: set[str]) -> Iterator[pa.Table]:
    import pyarrow.compute as pc

    unwanted = to_table([{"run_id": run_id} for run_id in run_ids], TOOL_CALLS)["run_id"]
    with pq.ParquetFile(sweep.table(NAME)) as file:
        for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
            yield pa.Table.from_batches([batch.filter(pc.invert(pc.is_in(batch["run_id"], unwanted)))])


def _rows_of(folder: RunFolder) -> Iterator[Row]:
    for turn in readable_turns(folder):
        for use in turn.tool_calls:
            yield {
                "run_id": folder.path.name,
                "round": turn.round,
                "turn": turn.number,
                "sub_agent": turn.sub_agent,
                "tool": storable(use.name),
                "arguments": storable(json.dumps(use.arguments, ensure_ascii=False)),
                "result": use.result and storable(head_and_tail(use.result.text, MAX_RESULT_CHARS)),
                "result_chars": use.result and len(use.result.text),
                "interrupted": turn.interrupted,
                "at": int(turn.called.at * 1000),
            }
