"""Reads back the files that a run saved. A layer that its journal promises must be there."""

from collections.abc import Callable
from pathlib import Path

from harness.records.events import Worked
from harness.records.journal import read_events
from harness.records.layout import RunFolder, SweepFolder
from harness.snapshots import layer
from harness.snapshots.tree import Tree


def starting_files(sweep: SweepFolder, key: str) -> Tree:
    """Empty if they were too large to keep."""
    path = sweep.start_layer(key)
    return layer.load([path], sweep.objects) if path.exists() else {}


def workspace_changes(folder: RunFolder, number: int) -> Tree:
    return _changes(folder, number, folder.workspace_layer, lambda worked: worked.content is not None)


def system_changes(folder: RunFolder, number: int) -> Tree:
    """There are none where the workdir is the whole system, so do not ask then."""
    return _changes(folder, number, folder.system_layer, lambda worked: worked.checkpointed)


def _changes(
    folder: RunFolder, number: int, path_of: Callable[[int], Path], is_promised: Callable[[Worked], bool]
) -> Tree:
    rounds = [event for event in read_events(folder) if isinstance(event, Worked) and event.round <= number]
    paths = [path_of(0)] if path_of(0).exists() else []  # what a fork inherited
    for worked in rounds:
        path = path_of(worked.round)
        if (path.exists() or is_promised(worked)) if worked.layers is None else path.name in worked.layers:
            paths.append(path)
    return layer.load(paths)
