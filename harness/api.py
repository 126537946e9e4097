"""Starts, resumes, forks and regrades sweeps from Python. The command line calls these same functions.

Settings are Hydra overrides, such as "limits.max_turns=50", or keywords, such as `limits={"max_turns": 50}`.
Each function raises BadInput before anything is spent, and `Interrupted` after Ctrl-C.
"""

import os
import tempfile
import threading
from functools import partial
from pathlib import Path
from typing import Any

from harness.config.compose import compose_jobs
from harness.config.keywords import as_overrides
from harness.config.overrides import as_mapping
from harness.config.settings import Job
from harness.errors import BadInput
from harness.locations import cache
from harness.records.layout import SweepFolder
from harness.records.lock import is_running, writing_to
from harness.records.lookup import new_sweep
from harness.records.planned_runs import read_plan
from harness.schema import parse
from harness.sweep.plan import Plan, load_plan, save_config
from harness.sweep.planning import make_plan
from harness.sweep.result import Sweep

AnyPath = str | os.PathLike[str]
MULTIRUN = "-m"
_hydra = threading.Lock()  # Its parser and its registries belong to the whole process.


def run(
    *overrides: str, config_dir: AnyPath | None = None, config_name: str | None = None, **settings: object
) -> Sweep:
    """Plays a new sweep. A keyword that is a list sweeps, and so do "a,b" overrides after "-m"."""
    configs = _compose(overrides, settings, config_dir, config_name)
    jobs = [parse(Job, config, "settings") for config in configs]
    plan = make_plan(jobs)
    if jobs[0].reuse:
        from harness.sweep.reuse import without_reused

        plan = without_reused(plan, jobs[0].reuse)
    return _start(plan, jobs[0], configs)


def fork(
    run: AnyPath,
    /,
    *overrides: str,
    round: int | None = None,
    message: str | None = None,
    config_dir: AnyPath | None = None,
    **settings: object,
) -> Sweep:
    """Plays a new sweep from a round of a run, by default its last. Other settings are the run's own."""
    from harness.inspection.fork import forking_plan
    from harness.inspection.fork_settings import changed_keys, with_changes
    from harness.inspection.saved_round import find_round

    for given in (override for override in overrides if override.startswith("message=")):
        message = given.partition("=")[2]  # Free text, so it does not go through Hydra.
    overrides = tuple(override for override in overrides if not override.startswith("message="))
    keys = changed_keys([*(one for one in overrides if one != MULTIRUN), *dict(as_overrides(settings))])
    parent = find_round(os.fspath(run), round)
    configs = [with_changes(parent, config, keys) for config in _compose(overrides, settings, config_dir)]
    jobs = [parse(Job, config, "settings") for config in configs]
    with tempfile.TemporaryDirectory(dir=cache("forks")) as scratch:
        return _start(forking_plan(parent, jobs, keys, message, Path(scratch)), jobs[0], configs)


def _compose(
    overrides: tuple[str, ...],
    settings: dict[str, object],
    config_dir: AnyPath | None,
    config_name: str | None = None,
) -> list[dict[str, Any]]:
    keywords = dict(as_overrides(settings))
    with _hydra:
        return compose_jobs(
            [*(override for override in overrides if override != MULTIRUN), *keywords],
            multirun=MULTIRUN in overrides or any(keywords.values()),
            config_dir=Path(config_dir) if config_dir else None,
            config_name=config_name,
        )


def _start(plan: Plan, job: Job, configs: list[dict[str, Any]]) -> Sweep:
    if job.dry_run:
        from harness.sweep.dry_run import print_plan

        print_plan(plan)
        return Sweep(Path(os.devnull), planned=plan.run_count, was_dry_run=True)

    from harness.sweep.lifecycle import start

    sweep = new_sweep(job.output)
    return start(plan, sweep, lambda _: save_config(configs, sweep))


def resume(sweep: AnyPath, /, *overrides: str, **settings: object) -> Sweep:
    """Plays a sweep's unfinished runs. A raised limit or more attempts extend it."""
    from harness.sweep.lifecycle import carry_on
    from harness.sweep.resume import extend, with_sound_inputs

    read_plan(folder := _folder(sweep))  # So that no lock file is left in a folder that holds no sweep.
    with writing_to(folder):
        plan = extend(load_plan(folder), folder, _changes(overrides, settings))
        return carry_on(with_sound_inputs(plan, folder), folder)


def regrade(sweep: AnyPath, /, *overrides: str, **settings: object) -> Sweep:
    """Judges a sweep's saved work with its verifiers as they are now, into a new sweep."""
    from harness.sweep.lifecycle import start
    from harness.sweep.regrade import copy_work, regrading_plan

    old, changes = _folder(sweep), _changes(overrides, settings)
    if is_running(old):
        raise BadInput(f"{old.path} is still running. Wait for it, or stop it first.")
    new = new_sweep(Path(output) if (output := changes.pop("output", None)) else None)
    plan = regrading_plan(load_plan(old), old, changes)
    return start(plan, new, partial(copy_work, old, new))


def _folder(sweep: AnyPath) -> SweepFolder:
    return SweepFolder(Path(sweep).expanduser().resolve())


def _changes(overrides: tuple[str, ...], settings: dict[str, object]) -> dict[str, Any]:
    keywords = dict(as_overrides(settings))
    for override in filter(keywords.get, keywords):
        raise BadInput(f"{override}: only a new sweep can take several values")
    with _hydra:
        return as_mapping([*overrides, *keywords])
