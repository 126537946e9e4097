import itertools

import pytest
import yaml
from support import write_task


@pytest.fixture
def scripted(tmp_path):
    """Writes a scripted model, and returns the settings that choose it."""
    (folder := tmp_path / "scripts").mkdir()

    def model(name, **script):
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(script))
        return [f"model=scripted/{name}", f"providers.scripted.scripts={folder}"]

    return model


@pytest.fixture
def converse(harness, scripted, tmp_path):
    """Runs the built-in agent on one task, with a model that gives these commands in round 1."""
    numbers = itertools.count(1)

    def sweep(commands, *settings, files=None, **keys):
        task = write_task(tmp_path / f"tasks{next(numbers)}" / "task", files, **keys)
        turns = [one if isinstance(one, dict) else {"shell": one} for one in commands]
        model = scripted("m", scenes=[{"round": 1, "turns": turns}])
        return harness("run", f"tasks={task}", *model, "limits.max_continuations=0", "probes=0", *settings)

    return sweep
