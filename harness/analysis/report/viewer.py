"""What `harness view` serves: the page's data, kept up to date while sweeps run."""

import math
import re
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from harness.analysis.display.table import Row, counted, dollars
from harness.analysis.reading.selection import Selection, groups
from harness.analysis.reading.sweeps import Folder
from harness.analysis.report.overview import overview
from harness.analysis.report.page import to_json
from harness.analysis.report.run_pages import RunPages
from harness.records.conversation import passages, read_conversation
from harness.records.layout import RunFolder
from harness.records.lock import is_running
from harness.schema import digest

_SHARE_OF_A_CORE = 0.2  # that following a large sweep may take from the sweep itself
_AROUND_A_MATCH = 60


class _Reading:
    """Of the tables, at one moment. Its statistics take most of the time, so they wait to be asked for."""

    def __init__(self, sweeps: Sequence[Folder], selection: Selection, by: str | None) -> None:
        self._began, self._by = time.monotonic(), by
        self.pages = RunPages(selection.load(sweeps), private=True)
        self._stamp, self._was_live = _tables_stamp(self.pages), _is_live(self.pages)
        self._good_until = math.inf
        groups(self.pages.runs.ranked(), by)  # Refuses a tag that no task has.

    @cached_property
    def overview(self) -> bytes:
        data = overview(self.pages, self._by) | {"progress": _progress(self.pages, self._was_live)}
        self._good_until = self._began + (time.monotonic() - self._began) / _SHARE_OF_A_CORE
        return to_json(data).encode()

    def is_due_again(self) -> bool:
        may_differ = self._was_live or _is_live(self.pages) or _tables_stamp(self.pages) != self._stamp
        return may_differ and time.monotonic() >= self._good_until


class Viewer:
    def __init__(self, sweeps: Sequence[Folder], selection: Selection, by: str | None = None) -> None:
        self._read = partial(_Reading, sweeps, selection, by)
        self._lock = threading.Lock()
        self._reading = self._read()
        threading.Thread(target=self.overview, daemon=True).start()  # While the browser opens the page.

    def overview(self) -> bytes:
        with self._lock:
            if self._reading.is_due_again():
                self._reading = self._read()
            return self._reading.overview

    def run_version(self, key: str) -> str | None:
        """It changes whenever the run's page may have. None if there is no such run."""
        pages = self._reading.pages
        if key not in pages:
            return None
        folder = pages.folder(key)
        return digest(_stamp([folder.journal, folder.calls]), pages.version(key))

    def run(self, key: str) -> bytes:
        return to_json(self._reading.pages.page(key)).encode()

    def search(self, text: str) -> bytes:
        """The runs whose conversations hold the text, in any case, each with its first match."""
        pages = self._reading.pages
        found = ((run["key"], _first_match(pages.folder(run["key"]), text)) for run in pages.listing)
        return to_json({key: match for key, match in found if match}).encode()


def _is_live(pages: RunPages) -> bool:
    return any(map(is_running, pages.runs.sweeps))


def _tables_stamp(pages: RunPages) -> str:
    return _stamp(sweep.table("outcomes") for sweep in pages.runs.sweeps)


def _stamp(paths: Iterable[Path]) -> str:
    return digest([(path.stat().st_mtime_ns, path.stat().st_size) for path in paths if path.exists()])


def _progress(pages: RunPages, is_live: bool) -> Row:
    runs, statuses = pages.runs, [run["status"] for run in pages.listing]
    ended = sum(status in ("passed", "failed", "error") for status in statuses)
    unpriced = (np.isnan(runs["cost_usd"]) & (runs["turns"] > 0)).any()
    spent = dollars(np.nansum(runs["cost_usd"]) + np.nansum(runs["interrupted_cost_usd"]))
    parts = [
        f"{ended:,} of {counted(len(statuses), 'run')} ended",
        f"{statuses.count('running'):,} running" if is_live else "nothing is running",
        f"{spent} spent{', apart from models with no price' if unpriced else ''}",
    ]
    return {"ended": ended, "planned": len(statuses), "text": " · ".join(parts)}


def _first_match(folder: RunFolder, text: str) -> str | None:
    # Parsing is slow, and most logs lack even the text's longest word, which JSON never escapes.
    word = max(re.findall(r"[a-z0-9_]*", text.lower()), key=len)
    with suppress(OSError, ValueError, KeyError):
        if word.encode() not in folder.calls.read_bytes().lower():
            return None
        pattern = re.compile(re.escape(text), re.IGNORECASE)
        for turn in read_conversation(folder):
            for passage in passages(turn):
                if match := pattern.search(passage.text):
                    near = passage.text[
                        max(0, match.start() - _AROUND_A_MATCH) : match.end() + _AROUND_A_MATCH
                    ]
                    return f"Turn {turn.number}, {passage.title}: {' '.join(near.split())}"
    return None
