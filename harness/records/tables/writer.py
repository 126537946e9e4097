"""Writes the four Parquet tables from the journals, in bounded memory, never leaving one half written."""

import fcntl
import os
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq
from pydantic_core import to_json

from harness.files import replacing
from harness.records.layout import SweepFolder
from harness.records.planned_runs import in_turn, read_cells
from harness.records.tables.columns import SCHEMAS, TIME
from harness.records.tables.rows import Row, rows_of

BATCH_ROWS = {"outcomes": 20_000, "gates": 1_000, "usage": 20_000, "cases": 50_000}  # gates carry output


def write_tables(sweep: SweepFolder) -> None:
    pending: dict[str, list[Row]] = {name: [] for name in SCHEMAS}
    with ExitStack() as stack:
        # One writer at a time, or a slow one could replace newer tables with older.
        fcntl.flock(stack.enter_context(sweep.tables_lock.open("a")), fcntl.LOCK_EX)
        writers = {}
        for name, schema in SCHEMAS.items():  # Closed in reverse, so no outcome appears before its details.
            file = stack.enter_context(replacing(sweep.table(name)))
            writers[name] = stack.enter_context(pq.ParquetWriter(file, schema, compression="zstd"))

        def flush(name: str) -> None:
            writers[name].write_table(to_table(pending[name], SCHEMAS[name]))
            pending[name].clear()

        for cell, attempt in in_turn(read_cells(sweep)):
            for name, row in rows_of(sweep.run(cell.run_id(attempt)), cell, attempt):
                pending[name].append(row)
                if len(pending[name]) >= BATCH_ROWS[name]:
                    flush(name)
        for name in filter(pending.get, SCHEMAS):
            flush(name)


def to_table(rows: list[Row], schema: pa.Schema) -> pa.Table:
    """By way of JSON: handed Python objects, pyarrow imports pandas, which is slower than a short sweep."""
    lines = b"\n".join(to_json({name: row.get(name) for name in schema.names}) for row in rows)
    plain = pa.schema(field.with_type(pa.int64()) if field.type == TIME else field for field in schema)
    options = pyarrow.json.ReadOptions(block_size=len(lines) + 1, use_threads=False)
    return pyarrow.json.read_json(pa.BufferReader(lines), options, pyarrow.json.ParseOptions(plain)).cast(
        schema
    )


def refresh_if_stale(sweep: SweepFolder) -> None:
    """Brings the tables up to date while the sweep runs, or after its process was killed."""
    if sweep.stale_mark.exists() and os.access(sweep.path, os.W_OK):
        write_tables(sweep)
