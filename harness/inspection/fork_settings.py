"""A fork's settings: those of its parent run, with the user's changes."""

import copy
from collections.abc import Iterable
from typing import Any

import yaml

from harness.agents.extensions.settings import Extensions
from harness.agents.settings import AgentSettings
from harness.config.overrides import key_of
from harness.errors import refuse
from harness.inspection.saved_round import SavedRound

Config = dict[str, Any]
FIXED = ("suite", "tasks", "only", "exclude", "sample", "sample_seed", "reuse", "isolation")


def changed_keys(overrides: Iterable[str]) -> list[str]:
    keys = [key_of(override) for override in overrides]
    refuse(
        f"a fork works on its parent's task as it was, so it takes no {key}=" for key in keys if key in FIXED
    )
    return keys


def with_changes(parent: SavedRound, composed: Config, keys: list[str]) -> Config:
    """`composed` has the defaults and the user's changes, which are at `keys`."""
    config = copy.deepcopy(composed) | _inherited(parent, composed, keys)
    for key in sorted(keys, key=len):
        *groups, name = key.split(".")
        source, target = composed, config
        for group in groups:
            target[group] = dict(target.get(group) or {})
            source, target = source.get(group) or {}, target[group]
        if name in source:
            target[name] = source[name]
        else:
            target.pop(name, None)
    return config


def _inherited(parent: SavedRound, composed: Config, keys: list[str]) -> Config:
    entry, plan, saved = parent.entry, parent.plan, parent.folder.sweep.config
    original: Config = next(yaml.load_all(saved.read_bytes(), yaml.CSafeLoader), {}) if saved.exists() else {}
    overrides = entry.overrides.model_dump()
    for group in ("limits", "gates"):
        overrides[group] = {
            key: "unlimited" if value is None else value for key, value in overrides[group].items()
        }
    config = {
        **plan.settings.model_dump(mode="json"),
        **overrides,
        "agent": entry.agent.model_dump(mode="json", by_alias=True, exclude={"extensions"}),
        "prompts": entry.prompts.model_dump(),
        "providers": composed["providers"] | original.get("providers", {}),
        "prices": original.get("prices", {}),
    }
    becomes_a_script = "agent" in keys and composed["agent"].get("kind") == "script"
    if not (model := entry.model) or (
        becomes_a_script and entry.agent.kind != "script" and "model" not in keys
    ):
        return config
    own, providers = model.model_dump(mode="json"), config["providers"]
    provider = own.pop("provider")
    if "model" not in keys or composed["model"] == model.id:
        providers[model.provider_name] = provider
        return config | {"model": own.pop("id")} | own
    # Its price, its window and the formats that it speaks were that model's alone.
    scripts = plan.origins.get(provider["scripts"], provider["scripts"])
    protocols = providers.get(model.provider_name, provider)["protocols"]
    providers[model.provider_name] = provider | {"scripts": scripts, "protocols": protocols}
    return config | {name: own[name] for name in ("reasoning", "temperature")}


def with_extensions(parent: SavedRound, agent: AgentSettings, keys: list[str]) -> AgentSettings:
    """The parent's instructions, skills and servers, where the user names none."""
    changed = {key.partition(".")[0] for key in keys}
    kept = {name: value for name, value in parent.entry.agent.extensions if name not in changed}
    bare = agent.model_copy(update={"extensions": Extensions()})
    return bare.extended(agent.extensions.model_copy(update=kept))
