"""Reads a sweep's tables into NumPy without the pyarrow calls that import pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from harness.errors import BadInput
from harness.records.layout import FORMAT_VERSION, SweepFolder
from harness.records.tables.columns import SCHEMAS

Array = NDArray[Any]
# What makes a file one of our tables. Any other column may be younger than the file, and then reads as null.
_ESSENTIAL = {
    "outcomes": ("run_id", "suite", "task", "entry", "entry_id", "status", "score"),
    "gates": ("run_id", "round", "gate", "passed", "run_score"),
    "usage": ("run_id", "round", "input_tokens", "output_tokens"),
    "cases": ("run_id", "round", "gate", "name", "passed"),
}


def read_table(sweep: SweepFolder, name: str, columns: Sequence[str] | None = None) -> pa.Table:
    """With `columns`, text comes dictionary-encoded, so a million rows share a few strings."""
    path = sweep.table(name)
    wanted = columns or SCHEMAS[name].names
    try:
        schema = pq.read_schema(path)
        version = (schema.metadata or {}).get(b"harness_format", b"1").decode()
        if not version.isdecimal() or int(version) > FORMAT_VERSION:
            raise BadInput(
                f"{path} has format {version}, and this harness reads up to {FORMAT_VERSION}. Upgrade it."
            )
        if missing := [column for column in _ESSENTIAL[name] if column not in schema.names]:
            raise BadInput(f"{path} is not a table that `harness run` wrote: it lacks {', '.join(missing)}.")
        absent = [column for column in wanted if column not in schema.names]
        present = columns and [column for column in columns if column not in absent]
        with pq.ParquetFile(path, read_dictionary=present) as file:
            table = file.read(present)
        for field in map(SCHEMAS[name].field, absent):
            table = table.append_column(field, pa.nulls(len(table), field.type))
        return table
    except (OSError, pa.ArrowException) as error:
        raise BadInput(f"Cannot read {path}: {error}. Copy the sweep's folder again, whole.") from error


def numbers(tables: Sequence[pa.Table], column: str) -> Array:
    """One column of all the tables as floats: NaN for null, 1 for true, milliseconds for a time."""
    parts = [np.empty(0)]
    for table in tables:
        for chunk in table[column].chunks:
            if pa.types.is_timestamp(chunk.type):
                chunk = chunk.cast(SCHEMAS["outcomes"].field("started_at").type, safe=False).cast(pa.int64())
            parts.append(_floats(chunk))
    return np.concatenate(parts)


def texts(tables: Sequence[pa.Table], column: str) -> tuple[Array, list[str]]:
    """One column of all the tables as codes into a list of distinct strings. Null is ''."""
    known = {"": 0}
    parts = [np.empty(0, np.int64)]
    for table in tables:
        for chunk in table[column].chunks:
            if not pa.types.is_dictionary(chunk.type):  # all null, and saved again by another tool
                chunk = chunk.cast(pa.string()).dictionary_encode()
            codes = [known.setdefault(text, len(known)) for text in chunk.dictionary.to_pylist()]
            parts.append(
                np.array([*codes, 0])[np.nan_to_num(_floats(chunk.indices), nan=-1).astype(np.int64)]
            )
    return np.concatenate(parts), list(known)


def _floats(chunk: pa.Array) -> Array:
    if not len(chunk):
        return np.empty(0)
    values = chunk.cast(pa.float64(), safe=False)
    data = np.frombuffer(values.buffers()[1], np.float64, len(values), values.offset * 8)
    return np.where(np.from_dlpack(values.is_valid().cast(pa.uint8())), data, np.nan)
