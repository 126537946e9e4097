import itertools

import pytest
from harbor_tasks import script, write_harbor_task
from support import write_files


@pytest.fixture
def attempt(harness, tmp_path):
    """Runs a bash script as the agent on one Harbor task: attempt(agent, check, *settings, **task)."""
    numbers = itertools.count(1)

    def sweep(agent, check="test -f done", *settings, **parts):
        suite = tmp_path / f"suite{next(numbers)}"
        parts["files"] = {"solution/solve.sh": None} | parts.get("files", {})  # unless the test brings one
        task = write_harbor_task(suite / "task", check, **parts)
        write_files(suite, {"agent.sh": script(agent)})
        return harness("run", f"tasks={task}", "agent=script", f"agent.script={suite}/agent.sh", *settings)

    return sweep
