"""Where a fork's runs begin. What they inherit is their round 0, and the rest is as in any other run."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from harness.files import replacing
from harness.records.events import ImagePin, Worked
from harness.records.layout import RunFolder
from harness.schema import Strict, digest


class Fork(Strict):
    parent: str  # SWEEP/RUN_ID, by their names
    round: int
    moment: str  # tells this round from that of any namesake
    message: str | None
    files: Path  # what each run's folder starts with: rounds/0, and the calls that led there
    images: dict[str, ImagePin]  # to which those files are changes
    prompt: str  # the first, which follows the task's own if the conversation is new
    earlier_prompts: list[str] = Field(default_factory=list)  # none if the conversation is new

    @property
    def settings(self) -> dict[str, object]:
        """Its part of an entry's identity. That is published, and a hint could spoil the task."""
        named = {"fork.parent": self.parent, "fork.round": self.round, "fork.moment": self.moment}
        return named | ({"fork.message": digest(self.message)[:8]} if self.message else {})

    @property
    def worked(self) -> Worked | None:
        """Stands for the parent's round, where a container is restored."""
        return Worked(round=0, agent_s=0, content=None) if self.round else None

    def begin(self, folder: RunFolder) -> None:
        for source in (path for path in self.files.rglob("*") if path.is_file()):
            target = folder.path / source.relative_to(self.files)
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.suffix == ".layer":  # It never changes, so all attempts can share it.
                with suppress(OSError):
                    os.link(source, target)
            if not target.exists():
                with source.open("rb") as original, replacing(target) as copy:
                    shutil.copyfileobj(original, copy)
