"""Fits the runs' pages into a report. Each is compressed, and the browser opens it only when asked."""

import base64
import json
import zlib
from collections.abc import Iterator
from typing import Any

from harness.analysis.display.table import Row
from harness.analysis.report.run_pages import RunPages

ALL_PAGES_BYTES = 16_000_000
# The most characters of a text, and items at each end of a list.
_SIZES = (
    (64_000, 2000),
    (16_000, 2000),
    (4000, 2000),
    (1000, 500),
    (500, 150),
    (300, 60),
    (250, 20),
    (250, 4),
)
_FAILURE_CHARACTERS = 2000
_LEAST_FOR_FRAMES = 500
_BEST_COMPRESSION = 8


def packed_pages(pages: RunPages) -> dict[str, str]:
    """Short runs go first, and what they leave of their share goes to the longer ones."""

    def length(run: Row) -> tuple[int, bool]:
        calls = pages.folder(run["key"]).calls
        return calls.stat().st_size if pages.private and calls.is_file() else 0, run["status"] != "passed"

    room, packed = ALL_PAGES_BYTES, {}
    for done, run in enumerate(sorted(pages.listing, key=length)):
        packed[run["key"]] = _packed(pages.page(run["key"]), room // (len(pages.listing) - done))
        room -= len(packed[run["key"]])
    return packed


def _packed(page: Row, most_bytes: int) -> str:
    for version in _ever_shorter(page):
        text = json.dumps(version, separators=(",", ":")).encode()
        if len(text) < _BEST_COMPRESSION * most_bytes and len(packed := _compressed(text)) <= most_bytes:
            return packed
    return _compressed(text)


def _compressed(text: bytes) -> str:
    return base64.b64encode(zlib.compress(text)).decode()


def _ever_shorter(page: Row) -> Iterator[Row]:
    """Texts and lists lose their middles. Then all goes but the scores and the last failing check."""
    for characters, items in _SIZES:
        yield _shortened(page, characters, items)

    def bare(check: Row) -> Row:
        kept = check.keys() if "last_failure" in check else ("title", "result", "passed", "score")
        return {name: check[name] for name in kept}

    rounds = [
        {"number": one["number"], "score": one.get("score"), "checks": [*map(bare, one["checks"])]}
        for one in page["rounds"]
    ]
    least = page | {"rounds": rounds, "conversation": [], "abridged": True}
    for characters in (_FAILURE_CHARACTERS, 1000, 400):
        yield _shortened(least, 250, 2, characters)


def _shortened(value: Any, characters: int, items: int, failure: int = _FAILURE_CHARACTERS) -> Any:
    if isinstance(value, dict):
        # Half a picture is no picture, so they go whole: first those of earlier checks, and then all.
        if value.get("frames") and characters < (
            _LEAST_FOR_FRAMES if "last_failure" in value else _SIZES[0][0]
        ):
            value = value | {"frames": [{"cut": len(value["frames"])}]}
        if "pictures" in value:
            return value
        room = {"diff": 8 * characters, "output": max(characters, failure * ("last_failure" in value))}
        return {
            key: [_shortened(one, characters, items, failure) for one in inner]
            if key in ("rounds", "checks", "flags")
            else _shortened(inner, room.get(key, characters), items, failure)
            for key, inner in value.items()
        }
    if isinstance(value, list):
        if (cut := len(value) - 2 * items) > 0:
            value = [*value[:items], {"cut": cut}, *value[len(value) - items :]]
        return [_shortened(inner, characters, items, failure) for inner in value]
    if isinstance(value, str) and (cut := len(value) - characters) > 50:
        return (
            f"{value[: characters // 2]}\n[... {cut:,} characters left out ...]\n{value[-characters // 2 :]}"
        )
    return value
