"""The `cli` section of an agent's file. docs/adding-agents.md says what each key means."""

from pathlib import PurePosixPath
from typing import Any, Self

from pydantic import Field, PositiveFloat, model_validator

from harness.agents.cli.placeholders import NAMES, PREFIX, names_in
from harness.models import Protocol, Reasoning
from harness.schema import Strict, nearest

Files = dict[str, str | dict[str, Any]]


class ExtensionPlaces(Strict):
    """Where in its state folder the agent looks for each. None: it has no such notion."""

    instructions: str | None = None
    skills: str | None = None
    mcp_servers: Files | None = None  # added to its files once for each server
    mcp_settings: Files = Field(default_factory=dict)  # put ahead of its files if there is any server


class CliSettings(Strict):
    runtime: list[str] = Field(default_factory=list)  # conda-forge packages
    install: str
    install_timeout_s: PositiveFloat = 1200
    protocols: dict[Protocol, dict[str, str]] = Field(min_length=1)  # each with variables of its own
    providers: dict[str, str] = Field(default_factory=dict)  # its own name for each PROVIDER/PROTOCOL
    reasoning: dict[Reasoning, str] = Field(default_factory=dict)
    env: dict[str, str] = Field(default_factory=dict)
    files: Files = Field(default_factory=dict)
    extensions: ExtensionPlaces = Field(default_factory=ExtensionPlaces)
    setup: str = ""
    check: str
    first: str
    resumable: str
    resume: str

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        places, additions = (
            self.extensions,
            self.extensions.mcp_settings | (self.extensions.mcp_servers or {}),
        )
        for path, addition in additions.items():
            if not isinstance(self.files.get(path, addition), type(addition)):
                raise ValueError(
                    f"'{path}' must be text both in files and in extensions, or a mapping in both"
                )
        for path in [*self.files, *additions, *filter(None, [places.instructions, places.skills])]:
            if (parsed := PurePosixPath(path)).is_absolute() or ".." in parsed.parts or not parsed.parts:
                raise ValueError(f"files: '{path}' must be a path inside the agent's state folder")
        known = {*NAMES, *(name for variables in self.protocols.values() for name in variables)}
        if unknown := sorted(self.placeholders - known):
            meant = nearest(unknown[0], known)
            hint = f" (did you mean {PREFIX}{meant}?)" if meant else ""
            raise ValueError(f"no variable is called {PREFIX}{unknown[0]}{hint}")
        return self

    @property
    def placeholders(self) -> set[str]:
        """The variables that it uses anywhere."""
        return names_in(self.model_dump_json())
