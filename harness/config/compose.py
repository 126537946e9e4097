"""Composes the jobs of one command with Hydra: one, or under -m one per combination."""

import itertools
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.override_parser.types import Override, OverrideType
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from harness.agents.settings import with_own_keys
from harness.config.credentials import move_credentials_to_variables
from harness.config.overrides import parse_override
from harness.config.source import OPENING, STAND_IN, LiteralSource, swap
from harness.errors import BadInput
from harness.locations import BUNDLED
from harness.schema import did_you_mean

MAX_JOBS = 1000


def compose_jobs(
    arguments: list[str],
    *,
    multirun: bool = False,
    config_dir: Path | None = None,
    config_name: str | None = None,
) -> list[dict[str, Any]]:
    """Each job's resolved config, as plain data."""
    loader = _loader(config_dir)

    def compose(overrides: list[str]) -> Any:
        return loader.load_configuration(config_name or "harness", overrides, RunMode.RUN)

    try:
        given = [_checked(parse_override(argument, multirun=multirun), loader) for argument in arguments]
        jobs = _combinations(given)
        first = compose(jobs[0])
        if swept := first.hydra.sweeper.params:  # A config of the user's can hold its own sweep.
            own = [
                _checked(parse_override(f"{key}={value}", multirun=True), loader)
                for key, value in swept.items()
            ]
            return with_own_keys([_resolved(compose(job)) for job in _combinations(own + given)])
        return with_own_keys([_resolved(first), *(_resolved(compose(job)) for job in jobs[1:])])
    except (HydraException, OmegaConfBaseException) as error:
        reason = str(error).partition("Config search path:")[0].strip()
        raise BadInput(f"{reason}\n{error.__cause__ or ''}".strip()) from None


def _loader(config_dir: Path | None) -> ConfigLoaderImpl:
    SourcesRegistry.instance().register(LiteralSource)
    OmegaConf.register_new_resolver("bundled", lambda path: str(BUNDLED / path), replace=True)
    search_path = create_config_search_path(f"{LiteralSource.scheme()}://{BUNDLED / 'configs'}")
    if config_dir:
        if not config_dir.is_dir():
            raise BadInput(f"--config-dir: {config_dir} is not a folder")
        search_path.prepend("command-line", f"{LiteralSource.scheme()}://{config_dir.resolve()}")
    return ConfigLoaderImpl(search_path)


def _checked(override: Override, loader: ConfigLoaderImpl) -> Override:
    key = override.key_or_group
    if key.startswith(("hydra.", "hydra/")):
        raise BadInput(
            f"{key} has no effect here. Use output= for the folder and executor= for where runs go."
        )
    if options := loader.get_group_options(key):
        for choice in (
            override.sweep_string_iterator() if override.is_sweep_override() else [override.value()]
        ):
            if isinstance(choice, str) and choice not in options:
                raise BadInput(
                    f"no {key} is called '{choice}'{did_you_mean(choice, options)}. "
                    f"There are: {', '.join(options)}"
                )
    elif override.type is OverrideType.CHANGE:
        override.type = OverrideType.FORCE_ADD  # The schema names an unknown key better than Hydra does.
    return override


def _combinations(overrides: list[Override]) -> list[list[str]]:
    count = 1
    for override in overrides:
        if override.is_sweep_override() and override.is_discrete_sweep():
            count *= sum(1 for _ in itertools.islice(override.sweep_string_iterator(), MAX_JOBS + 1))
    if count > MAX_JOBS:
        raise BadInput(f"this sweep has more than {MAX_JOBS} combinations of settings, which is the limit")
    return BasicSweeper.split_arguments(overrides, None)[0]


def _resolved(config: Any) -> dict[str, Any]:
    job = OmegaConf.masked_copy(config, [key for key in config if key != "hydra"])
    resolved: dict[str, Any] = swap(
        OmegaConf.to_container(job, resolve=True, throw_on_missing=True), STAND_IN, OPENING
    )
    move_credentials_to_variables(resolved)
    return resolved
