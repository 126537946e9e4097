"""An agent's config: one file in configs/agent/."""

from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import Field, model_validator

from harness.agents.builtin.settings import BuiltinSettings
from harness.agents.cli.placeholders import names_in
from harness.agents.cli.settings import CliSettings
from harness.agents.extensions.settings import Extensions, Notion
from harness.errors import BadInput
from harness.schema import Strict

SECTIONS = ("builtin", "cli", "script")  # each for the kind of that name


class AgentSettings(Strict):
    name: str
    version: str = "1"
    kind: Literal["builtin", "cli", "script", "oracle", "nop"] = "builtin"
    builtin: BuiltinSettings | None = None
    cli: CliSettings | None = None
    script: Path | None = None
    source: Path | None = Field(None, alias="from")  # a folder to install it from
    extensions: Extensions = Field(default_factory=Extensions)  # from the sweep's settings

    @model_validator(mode="before")
    @classmethod
    def _has_no_other_kinds_section(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("builtin") and not _takes(data, "builtin"):
            raise ValueError(
                f"agent.builtin needs agent=builtin, and {data.get('name')} has no such settings"
            )
        if isinstance(data, dict) and data.get("cli") and not _takes(data, "cli"):
            raise ValueError("`kind: cli` and a `cli` section need each other")
        return data

    @model_validator(mode="after")
    def _has_what_its_kind_needs(self) -> Self:
        if self.kind == "script" and not self.script:
            raise ValueError("agent=script needs agent.script=PATH")
        if self.kind != "script" and self.script:
            raise ValueError("agent.script needs agent=script")
        if self.kind == "cli" and not self.cli:
            raise ValueError("`kind: cli` and a `cli` section need each other")
        if self.source and not (self.cli and "FROM" in names_in(self.cli.install)):
            raise ValueError(f"{self.name} cannot be installed from a folder: remove agent.from")
        if self.kind == "builtin" and not self.builtin:
            raise ValueError("say what `kind` of agent this is")
        return self

    @property
    def is_baseline(self) -> bool:
        """It plays one round and takes no model."""
        return self.kind in ("oracle", "nop")

    @property
    def needs_model(self) -> bool:
        return not self.is_baseline and self.kind != "script"

    @property
    def notions(self) -> set[str]:
        """Which of `instructions`, `skills` and `mcp_servers` it can be given."""
        if self.cli:
            return {notion for notion in get_args(Notion) if getattr(self.cli.extensions, notion)}
        return set(get_args(Notion)) if self.builtin else set()

    def extended(self, extensions: Extensions) -> Self:
        if self.extensions.given:
            raise BadInput("agent.extensions is not a setting. Use instructions=, skills= and mcp_servers=.")
        if self.is_baseline:  # It has no model to tell.
            return self
        if lacking := " or ".join(f"{name}=" for name in extensions.given if name not in self.notions):
            raise BadInput(
                f"agent={self.name} cannot be given {lacking}: it has no such notion. Run it apart."
            )
        return self.model_copy(update={"extensions": extensions})


def with_own_keys(jobs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A key that only some of a sweep's agents have is for those. If none has it, it is refused later."""
    agents = [job["agent"] for job in jobs if isinstance(job.get("agent"), dict)]
    for key in (*SECTIONS, "from"):
        if any(_takes(agent, key) for agent in agents):
            for agent in agents:
                if not _takes(agent, key):
                    agent.pop(key, None)
    return jobs


def _takes(agent: dict[str, Any], key: str) -> bool:
    if key == "from":
        return isinstance(cli := agent.get("cli"), dict) and "FROM" in names_in(str(cli.get("install")))
    return bool(agent.get("kind", "builtin") == key)
