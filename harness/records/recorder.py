"""A live run's journal: appends to it, keeps its history current, and tells whoever is watching."""

import asyncio
from collections.abc import Awaitable, Callable

from harness.files import sync
from harness.records.events import Event, Worked
from harness.records.history import History, read_history
from harness.records.journal import append_event
from harness.records.layout import RunFolder


class Recorder:
    def __init__(
        self,
        folder: RunFolder,
        on_event: Callable[[str, Event], None],
        keep: Callable[[str], Awaitable[None]] | None = None,
    ) -> None:
        folder.path.mkdir(parents=True, exist_ok=True)
        self.folder, self.history, self._on_event = folder, read_history(folder), on_event
        self._keep = keep
        self._unwritable: OSError | None = None

    def append(self, event: Event) -> None:
        if self._unwritable:  # A journal with a gap in it would give wrong totals.
            raise self._unwritable
        try:
            append_event(self.folder, event)
        except OSError as error:
            self._unwritable = error
            raise
        self.history.add(event)
        self._on_event(self.folder.path.name, event)

    def start_over(self) -> None:
        self.folder.journal.unlink(missing_ok=True)
        self.history = History()

    async def commit(self, event: Event) -> None:
        self.append(event)
        await asyncio.to_thread(sync, self.folder.journal)
        if self._keep:
            await self._keep(self.folder.path.name)

    async def commit_round(self, worked: Worked) -> None:
        """The round's files reach the disk before the line that says they have."""
        files = self.folder.round(worked.round)
        saved = [*files.glob("*.layer"), *files.glob("*.json")]
        await asyncio.to_thread(sync, *saved, files, files.parent, self.folder.path, self.folder.path.parent)
        await self.commit(worked)
