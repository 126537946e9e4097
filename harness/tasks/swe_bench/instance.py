"""One instance, in the dataset's own columns, from a row or from a task folder."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from harness.errors import BadInput
from harness.schema import parse
from harness.tasks.text_files import read_text

ROW_SUFFIXES = (".json", ".jsonl", ".ndjson", ".parquet")
TESTS_FILE = "tests.json"
COLUMN_FILES = {
    "patch": "gold.patch",
    "test_patch": "test.patch",
    "eval_script": "eval.sh",
    "problem_statement": "problem_statement.md",
}

Row = dict[str, Any]
_FromJson = BeforeValidator(lambda value: json.loads(value or "null") if isinstance(value, str) else value)


class Instance(BaseModel):
    """Other columns, such as the hints, are not read."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    instance_id: str = Field(pattern=r"^[\w.-]+$")
    repo: str
    version: str | None = None
    base_commit: str = Field(pattern=r"^[0-9a-f]{7,64}$")
    problem_statement: str = Field(pattern=r"\S")
    patch: str | None = None
    test_patch: str
    FAIL_TO_PASS: Annotated[list[str], _FromJson]
    PASS_TO_PASS: Annotated[list[str], _FromJson]
    difficulty: str | None = None
    split: str | None = None
    image_assets: Annotated[dict[str, Any] | None, _FromJson] = None  # pictures, not container images
    # From version 5 on, an instance says for itself how it is run.
    image: str | None = None
    eval_script: str | None = None
    log_parser: str | None = None
    eval_type: Literal["pass_and_fail", "fail_only"] | None = None


def read_rows(path: Path) -> dict[str, Row]:
    """By instance id."""
    try:
        rows = _parquet_rows(path) if path.suffix.lower() == ".parquet" else _json_rows(path)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror or error}") from None
    except ValueError as error:
        raise BadInput(f"{path} cannot be read as SWE-bench's rows: {error}") from None
    by_id: dict[str, Row] = {}
    for number, row in enumerate(rows, 1):
        if not (isinstance(row, dict) and isinstance(name := row.get("instance_id"), str)):
            raise BadInput(f"{path}: row {number} has no instance_id, so it is not one of SWE-bench's")
        if by_id.setdefault(name, row) is not row:
            raise BadInput(f"{path}: two rows are called {name}")
    if not by_id:
        raise BadInput(f"{path} has no rows")
    return by_id


def holds_rows(path: Path) -> bool:
    """A suite can be written in JSON too."""
    if path.suffix.lower() != ".json" or not path.is_file():
        return path.suffix.lower() in ROW_SUFFIXES
    return b'"instance_id"' in path.read_bytes()


def _parquet_rows(path: Path) -> list[Any]:
    import pyarrow.parquet

    return list(pyarrow.parquet.ParquetFile(path).read().to_pylist())


def _json_rows(path: Path) -> list[Any]:
    """A list, a row a line, or a mapping from ids to rows, whatever the file is called."""
    text, decoder, at = path.read_text(encoding="utf-8-sig"), json.JSONDecoder(), 0
    rows: list[Any] = []
    while True:
        while text[at : at + 1].isspace():
            at += 1
        if at == len(text):
            return rows
        value, at = decoder.raw_decode(text, at)
        if isinstance(value, dict) and value and all(isinstance(row, dict) for row in value.values()):
            value = list(value.values())
        rows += value if isinstance(value, list) else [value]


def is_task_folder(folder: Path) -> bool:
    return all((folder / name).exists() for name in ("task.yaml", TESTS_FILE, COLUMN_FILES["eval_script"]))


def read_folder(folder: Path) -> Instance:
    try:
        row = yaml.load(read_text(folder / "task.yaml"), yaml.CBaseLoader)  # Version 1.10 is not 1.1.
        row |= json.loads(read_text(folder / TESTS_FILE))
        # As bytes, because a patch's line endings are part of it.
        files = {column: folder / name for column, name in COLUMN_FILES.items() if (folder / name).exists()}
        row |= {column: path.read_bytes().decode() for column, path in files.items()}
    except (OSError, ValueError, TypeError, yaml.YAMLError) as error:
        raise BadInput(f"{folder} cannot be read as a task of SWE-bench: {error}") from None
    return parse(Instance, row, folder)
