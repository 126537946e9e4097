import itertools
import textwrap

import pytest
from hypothesis import HealthCheck, settings
from support import Sweep, write_files, write_task

from harness.cli.main import main

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture
def harness(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, from an empty folder. `run` gets a new output folder each time."""
    monkeypatch.chdir(tmp_path)
    numbers = itertools.count(1)

    def command(name, *arguments):
        arguments = [str(argument) for argument in arguments]
        if name in ("run", "solve", "regrade", "fork") and not any(
            word.startswith("output=") for word in arguments
        ):
            arguments.append(f"output=sweep{next(numbers)}")
        outputs = [word.removeprefix("output=") for word in arguments if word.startswith("output=")]
        capsys.readouterr()
        code = main([name, *arguments])
        return Sweep(tmp_path / next(iter(outputs + arguments), ""), code, *capsys.readouterr())

    return command


@pytest.fixture
def play(harness, tmp_path):
    """Runs a bash script as the agent on one task: play(script, *settings, files={...}, **task_keys)."""
    numbers = itertools.count(1)

    def sweep(script, *arguments, files=None, **keys):
        number = next(numbers)
        task = write_task(tmp_path / f"suite{number}" / "task", files, **keys)
        write_files(task.parent, {"agent.sh": "#!/bin/bash\n" + textwrap.dedent(script)})
        return harness(
            "run", f"tasks={task}", "agent=script", f"agent.script={task.parent}/agent.sh", *arguments
        )

    return sweep
