"""An entry: what a leaderboard ranks."""

import json
from collections.abc import Iterator
from typing import Any

from harness.agents.settings import AgentSettings
from harness.budget import Limits
from harness.config.prompts import Prompts
from harness.config.settings import Overrides
from harness.environment.fork import Fork
from harness.models import Model
from harness.records.labels import distinctions
from harness.schema import Strict, digest
from harness.tasks.build import Dockerfile
from harness.tasks.mcp_servers import told_in_words
from harness.tasks.task import Service, Task, Verifier, VerifierSystem

LONGEST_SHOWN = 60


class Entry(Strict):
    agent: AgentSettings
    agent_digest: str | None = None  # of the files that the agent's settings name
    model: Model | None
    priced: bool = True
    prompts: Prompts
    overrides: Overrides
    fork: Fork | None = None
    label: str | None = None  # the user's name for it, which is no part of its identity

    def applied_to(self, task: Task) -> Task:
        if (factor := self.overrides.timeout_multiplier) != 1:
            task = _with_more_time(task, factor)
        return self._applied_to_step(task)

    def _applied_to_step(self, task: Task) -> Task:
        overrides, notions = self.overrides, self.agent.notions
        task = told_in_words(task, skills="skills" not in notions, servers="mcp_servers" not in notions)
        limits = overrides.limits | ({"max_continuations": 0} if self.agent.is_baseline else {})
        return task.model_copy(
            update={
                "limits": task.limits.model_copy(update=limits),
                "gates": [self._adjusted(gate).model_copy(update=overrides.gates) for gate in task.gates],
                "mcp_servers": task.mcp_servers | self.agent.extensions.mcp_servers,
                "later_steps": list(map(self._applied_to_step, task.later_steps)),
                "isolation": overrides.isolation or task.isolation,
                "resources": task.resources.model_copy(update=overrides.resources),
            }
        )

    def _adjusted(self, gate: Verifier) -> Verifier:
        if own_system := gate.own_system:
            resources = own_system.resources.model_copy(update=self.overrides.resources)
            gate = gate.model_copy(
                update={"own_system": own_system.model_copy(update={"resources": resources})}
            )
        key = self.overrides.reward_key
        return gate.model_copy(update={"reward_key": key}) if key else gate

    @property
    def settings(self) -> dict[str, Any]:
        """All that defines it, flat. Where the model is served and what it costs do not."""
        agent = self.agent.model_dump(
            mode="json",
            exclude_defaults=True,
            exclude={"name", "version", "kind", "script", "source", "extensions"},
        )
        if not (given := self.agent.extensions.given):
            agent.get("cli", {}).pop("extensions", None)
        nested = {
            "agent": agent | ({"files": self.agent_digest} if self.agent_digest else {}),
            **(
                self.model.model_dump(exclude_defaults=True, exclude={"id", "provider", "price"})
                if self.model
                else {}
            ),
            **{
                setting: setting == "instructions" or names for setting, names in given.items()
            },  # No path counts.
            **self.overrides.model_dump(exclude_defaults=True),
        }
        named = {
            "agent": self.agent.name,
            "agent.version": self.agent.version,
            "model": self.model and self.model.id,
        }
        return (
            named
            | {"prompts": digest(self.prompts.model_dump(exclude_defaults=True))[:8]}
            | dict(_flat(nested))
            | (self.fork.settings if self.fork else {})
        )

    @property
    def id(self) -> str:
        return digest(self.settings)

    @property
    def short_label(self) -> str:
        if not self.fork:
            return self._name
        run_id, hint = self.fork.parent.rpartition("/")[2], " with a message" * bool(self.fork.message)
        return f"{self._name}, fork of {run_id} at round {self.fork.round}{hint}"

    @property
    def _name(self) -> str:
        if self.label:
            return self.label
        name = (
            self.agent.script.name if self.agent.script and self.agent.name == "script" else self.agent.name
        )
        if self.model is None:
            return name
        return f"{name} {self.model.id}" + (f" ({self.model.reasoning})" if self.model.reasoning else "")


def _with_more_time(value: Any, factor: float) -> Any:
    match value:
        case Limits() | Verifier() | Dockerfile() | Task() | VerifierSystem() | Service():
            changes = {name: _with_more_time(field, factor) for name, field in value}
            if changes.get("timeout_s"):
                changes["timeout_s"] *= factor
            return value.model_copy(update=changes)
        case dict():
            return {key: _with_more_time(item, factor) for key, item in value.items()}
        case list():
            return [_with_more_time(item, factor) for item in value]
    return value


def labels(entries: list[Entry]) -> list[str]:
    """Short, but with every setting that tells an entry from its namesakes."""
    short = [entry.short_label for entry in entries]
    added = distinctions(short, [entry.settings | entry.agent.extensions.given for entry in entries])
    return [f"{label} {more}".rstrip() for label, more in zip(short, added, strict=True)]


def _flat(nested: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value if len(json.dumps(value)) <= LONGEST_SHOWN else digest(value)[:8]
