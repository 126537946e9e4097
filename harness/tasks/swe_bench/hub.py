"""`tasks=hf://OWNER/NAME[@REVISION][/SPLIT]`: a dataset's rows from the Hugging Face hub."""

import functools
import re
from pathlib import Path

from pydantic_core import to_json

from harness.errors import BadInput
from harness.files import replacing
from harness.locations import cache
from harness.tasks.swe_bench.instance import read_rows
from harness.tasks.swe_bench.package import INSTALL

SCHEME = "hf://"
ADDRESS = re.compile(
    rf"{SCHEME}(?:datasets/)?(?P<dataset>[\w.-]+/(?P<name>[\w.-]+))"
    r"(?:@(?P<revision>[\w.-]+))?(?:/(?P<split>\w+))?/?"
)
USUAL_SPLIT = "test"
KINDS = ("parquet", "jsonl", "json")


@functools.cache
def download(address: str) -> Path:
    """A file of rows that is named after the dataset, and that never changes."""
    if not (found := ADDRESS.fullmatch(address)):
        raise BadInput(f"{address}: write {SCHEME}OWNER/NAME, then @REVISION and /SPLIT if you need them")
    try:
        from huggingface_hub import snapshot_download
    except ImportError:
        raise BadInput(f"{address} needs the hub's client. {INSTALL}") from None
    split = found["split"] or USUAL_SPLIT
    wanted = [f"{at}{split}{shard}.{kind}" for at in ("", "data/") for shard in ("", "-*") for kind in KINDS]
    try:
        snapshot = Path(
            snapshot_download(
                found["dataset"], repo_type="dataset", revision=found["revision"], allow_patterns=wanted
            )
        )
    except Exception as error:  # The client's own, and those of whichever HTTP library it has.
        raise BadInput(f"cannot fetch {address}: {error}") from None
    if not (shards := sorted(path for pattern in wanted for path in snapshot.glob(pattern))):
        raise BadInput(f"{address} has no split '{split}'. Name one, as in {SCHEME}{found['dataset']}/dev")
    name = found["name"] if split == USUAL_SPLIT else f"{found['name']}-{split}"
    path = cache("datasets") / snapshot.name / f"{name}.jsonl"
    if not path.exists():
        with replacing(path) as file:
            file.writelines(to_json(row) + b"\n" for shard in shards for row in read_rows(shard).values())
    return path
