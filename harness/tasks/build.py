"""How a task's image is built."""

import posixpath
import re
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from harness.locations import BUNDLED
from harness.schema import Strict
from harness.snapshots.host_files import as_on_disk, read_file, read_folder
from harness.snapshots.tree import Tree
from harness.tasks.text_files import is_from_windows

# The word in command position: first in an instruction or after a separator, perhaps given to a shell.
EXECUTED = re.compile(
    r"""(?:\b(?:RUN|ENTRYPOINT|CMD)\b(?:\s+--\S+)*|[;&|])[\s\\\["]*"""
    r"""(?:(?:\S*/)?(?:bash|sh|source|\.)[\s",]+(?:-\w+[\s",]+)?)?([\w./-]+)"""
)


class BuildSettings(Strict):
    """The user's own, for every build."""

    network: Literal["host"] | None = None
    base_images: dict[str, str] = Field(default_factory=dict)
    ca_certificates: Path | None = None
    keep_free_gb: float = Field(30, ge=0)

    @field_validator("base_images", mode="before")
    @classmethod
    def _from_pairs(cls, value: Any) -> Any:
        """Image names make awkward keys on a command line, so OLD=NEW will do."""
        pairs = [value] if isinstance(value, str) else value or []
        if not isinstance(pairs, list):
            return value
        if not all(re.fullmatch(r"[^=\s]+=[^=\s]+", str(pair)) for pair in pairs):
            raise ValueError(
                "write OLD=NEW, as in build.base_images='[\"ubuntu:24.04=mirror/ubuntu:24.04\"]'"
            )
        return dict(pair.split("=") for pair in pairs)

    @field_validator("ca_certificates")
    @classmethod
    def _holds_certificates(cls, path: Path | None) -> Path | None:
        path = path and path.expanduser().resolve()
        if path and not (path.is_file() and b"-----BEGIN CERTIFICATE-----" in path.read_bytes()):
            raise ValueError(f"{path} is not a file of PEM certificates")
        return path

    def image_for(self, name: str) -> str:
        """The first override that fits. A `*` in the new name stands for what `*` matched in the old."""
        for old, new in self.base_images.items():
            if found := re.fullmatch(re.escape(old).replace(r"\*", "(.*)"), name):
                return new.replace("*", found[1]) if found.groups() else new
        return name


class Dockerfile(Strict):
    path: Path
    context: Path
    exclude: list[str] = Field(default_factory=list)
    timeout_s: float | None = None
    arguments: dict[str, str] = Field(default_factory=dict)
    target: str | None = None  # the stage to build. None: the last
    keeps_modes_and_times: bool = False  # COPY gives each file its own, and not the same on every machine.
    verbatim: bool = False  # A script with the wrong mode or line endings may be the very puzzle.
    is_bundled: bool = False  # It came with the harness, so it may be built on the host's network.

    @model_validator(mode="before")
    @classmethod
    def _knows_where_it_came_from(cls, keys: dict[str, Any]) -> dict[str, Any]:
        return {"is_bundled": Path(keys["path"]).is_relative_to(BUNDLED)} | keys

    @property
    def copies_files(self) -> bool:
        return bool(re.search(r"^\s*(COPY|ADD)\s|--mount", self.text(), re.IGNORECASE | re.MULTILINE))

    def text(self) -> str:
        return self.path.read_text(encoding="utf-8-sig", errors="replace")

    def read_context(self) -> Tree:
        """Empty for a recipe that copies nothing, so that tasks with the same recipe share one image."""
        if not self.copies_files:
            return {}
        verbatim = self.verbatim and not is_from_windows(self.path)
        tree = read_folder(self.context, exclude=frozenset(self.exclude), verbatim=verbatim)
        if verbatim:
            # What the recipe itself runs is no puzzle: unmended, there would be no image to work in.
            executed = {posixpath.basename(word) for word in EXECUTED.findall(self.text())}
            for path, entry in tree.items():
                if entry.kind == "file" and posixpath.basename(path) in executed:
                    tree[path] = read_file(self.context / path)
        return tree

    def files_to_build_from(self) -> Tree:
        """`read_context` names a task, so it holds nothing that differs from one checkout to the next."""
        tree = self.read_context()
        return as_on_disk(self.context, tree) if self.keeps_modes_and_times else tree
