"""`agent=oracle`: the task's own solution."""

import asyncio

from harness.agents.protocol import MAX_LOG_BYTES, Agent, Assignment, run_logged
from harness.agents.script import interpreter
from harness.snapshots.host_files import read_folder
from harness.tasks.host_variables import resolve
from harness.tasks.task import SOLVE, Task


class Oracle(Agent):
    def __init__(self, task: Task) -> None:
        self._task = task

    async def play(self, assignment: Assignment) -> int | None:
        solution, container = self._task.steps[assignment.step].solution, assignment.container
        assert solution, "the plan refuses a task without one"
        files = await asyncio.to_thread(read_folder, solution)
        await container.put("/solution", files, owner=container.owner)
        argv = [*interpreter(files[SOLVE]), f"/solution/{SOLVE}"]
        env = resolve(self._task.solution_env)
        return await run_logged(
            assignment, assignment.container.run(argv, env=env, max_output_bytes=MAX_LOG_BYTES)
        )
