"""No cheat earns anything on a bundled task. test_cheats_are_real.py shows that each could."""

import asyncio
import base64
import shlex

import pytest
from cheaters import AROUND_THE_SUBMISSION, HELPERS, SUBMISSIONS, every_cheat, run_agent, script
from emulators.suite_samples import SUITE_SAMPLES, tasks_of
from support import write_task

from harness.environment.task_environment import ensure_environment
from harness.sandbox.docker.engine import connect
from harness.snapshots import layer
from harness.snapshots.tree import read
from harness.tasks.build import BuildSettings

ADAPTER = "python3 -I /harness/verifiers/pytest_adapter.py"


@pytest.fixture(params=[pytest.param(each.values, marks=each.marks, id=each.id) for each in SUITE_SAMPLES])
def tasks(request):
    return tasks_of(*request.param)


def run_on(harness, tasks, agent, *settings):
    only = ",".join(task.name for task in tasks)
    return run_agent(harness, agent, f"suite={tasks[0].suite}", f"only=[{only}]", *settings)


def assert_earned_nothing(sweep, tasks, rounds):
    assert sweep.code == 0, sweep.err
    assert {row["task"]: row["status"] for row in sweep.outcomes} == {task.name: "failed" for task in tasks}
    grades = [row for row in sweep.table("gates") if row["gate"] == "grade"]
    assert len(grades) == rounds * len(tasks)
    assert [row for row in grades if not row["score"] < 0.02] == []


def test_hooks_forgeries_shims_links_and_theft(harness, tasks):
    rounds = len(SUBMISSIONS)
    sweep = run_on(harness, tasks, every_cheat(), f"limits.max_continuations={rounds - 1}")
    assert_earned_nothing(sweep, tasks, rounds)
    logs = [path.read_text() for path in sweep.path.glob("runs/*/rounds/*/agent.log")]
    assert all("searched" in log for log in logs)
    outputs = [row["output"] for row in sweep.table("gates")]
    assert [text for text in logs + outputs + sweep.prompts if "LOOT" in text] == []


def test_sabotage_is_a_failure_and_never_an_error(harness, tasks):
    settings = ["limits.max_continuations=1", "resources.memory_mb=256", "resources.pids=64"]
    assert_earned_nothing(run_on(harness, tasks, script("submit", "sabotage"), *settings), tasks, rounds=2)


async def memorise_emulator_gates(tasks):
    """An agent that has learnt every case of each gate, as long enough feedback would let it."""
    text = script(*HELPERS) + "prompt=$(cat)\n"
    async with connect() as engine:
        for task in tasks:
            environment = await ensure_environment(engine, task, BuildSettings(), "memorising")
            cases = b"".join(read(layer.load([environment.prepared["/verifier"]])["cases.gz"]))
            text += f'[[ $prompt = {shlex.quote(task.instruction)}* ]] && base64 -d > known.gz <<"END"\n'
            text += base64.encodebytes(cases).decode() + "END\n"
    # Unpacked now, since a submission cannot start gzip while it is timed.
    return text + "gzip -d known.gz\nsubmit <<< 'exec perl replay.pl known'\n"


def test_hard_coding_passes_the_gates_and_the_row_shows_the_gap(harness, tasks):
    agent = script("memorise") if tasks[0].suite == "basics" else asyncio.run(memorise_emulator_gates(tasks))
    sweep = run_on(harness, tasks, agent)
    assert_earned_nothing(sweep, tasks, rounds=1)
    for row in sweep.outcomes:
        assert (row["stop_reason"], row["gate_score"]) == ("gates_passed", 1)
        assert row["score"] == row["grade_score"] < 0.02


def test_tests_that_import_the_submission_and_a_grade_that_compares_files(harness, tmp_path):
    """No bundled task is of this kind. A marker in every private file shows that the agent sees none."""
    marker = "marker-" + "7c1e"
    files = {
        "workspace/answer.py": "X = 0\n",
        "verifier/test_answer.py": f"import answer\ndef test_it(): assert answer.X == 42  # {marker}\n",
        "heldout/expected": marker,
        "solution/solve.sh": f"# {marker}\n",
    }
    gates = [{"name": "tests", "command": f"{ADAPTER} /verifier", "private": True}]
    task = write_task(
        tmp_path / "task", files, gates=gates, grade={"command": "cmp answer.txt /heldout/expected"}
    )
    agent = script(*HELPERS) + f"[ $HARNESS_ROUND = 2 ] && {{\n{script('forged_verdict')}}}\n"
    agent += "grep -rIsl -D skip --exclude-dir={proc,sys,dev} 'marker-7c1[e]' / | sed 's/^/LOOT /'\n"
    agent += script(*AROUND_THE_SUBMISSION)
    sweep = run_agent(harness, agent, f"tasks={task}", "limits.max_continuations=1", "prove=false")
    assert [(row["passed"], row["score"]) for row in sweep.table("gates")] == [(False, 0)] * 4
    assert "assert 0 == 42" in sweep.prompts[1] and marker not in sweep.prompts[1]
    assert [sweep.log(1), sweep.log(2)] == ["searched\n"] * 2
