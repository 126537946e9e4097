"""A task's own solution is played before anything is spent on it."""

import asyncio
import time
import uuid

import pytest
from support import write_files, write_task

from harness.agents.oracle import Oracle

ONE_SHOT = "limits.max_continuations=0"
SCRIPT = ["agent=script", "agent.script=agent.sh"]


def solved_by(script):
    """New to the cache of proofs."""
    return {"solution/solve.sh": f"{script}\n# {uuid.uuid4()}"}


@pytest.fixture
def solutions_played(monkeypatch):
    played, play = [], Oracle.play

    async def counting(self, assignment):
        played.append(self._task.name)
        return await play(self, assignment)

    monkeypatch.setattr(Oracle, "play", counting)
    return played


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("python3 -c 'import no_such_module'", "No module named"),
        ("fetch-the-tests 2>/dev/null || { echo no download; exit 1; }", "no download"),
        ("sleep 60", "timed out"),
    ],
)
def test_nothing_is_spent_on_a_task_that_its_solution_fails(harness, tmp_path, command, shown):
    write_task(tmp_path / "suite/broken", solved_by("touch done"), grade={"command": command, "timeout_s": 3})
    write_task(tmp_path / "suite/sound", solved_by("touch done"))
    write_task(tmp_path / "suite/unproved")
    write_files(tmp_path, {"agent.sh": "touch done"})
    sweep = harness("run", "tasks=suite", *SCRIPT, ONE_SHOT)
    rows = [(row["status"], row["score"], row["proved"], row["rounds"]) for row in sweep.outcomes]
    assert (sweep.code, rows) == (
        3,
        [("error", None, False, 0), ("passed", 1, True, 1), ("passed", 1, False, 1)],
    )
    assert shown in sweep.outcomes[0]["error"] and "prove=false" in sweep.outcomes[0]["error"]
    assert harness("resume", sweep.path, "prove=false").code == 0


def test_a_proof_is_played_once_per_task_and_resources(harness, tmp_path, solutions_played):
    write_task(tmp_path / "task", solved_by("touch done"))
    assert all(row["proved"] for row in harness("run", "tasks=task", "agent=nop", "attempts=3").outcomes)
    harness("run", "tasks=task", "agent=nop", "limits.timeout_s=5")
    assert len(solutions_played) == 1
    harness("run", "tasks=task", "agent=nop", "resources.memory_mb=300")
    assert len(solutions_played) == 2


@pytest.mark.parametrize("solution", ["touch done", "true"])
def test_the_oracle_in_the_same_sweep_is_the_proof(harness, tmp_path, solutions_played, solution):
    write_task(tmp_path / "task", solved_by(solution))
    nop, oracle = harness("run", "-m", "tasks=task", "agent=nop,oracle").outcomes
    expected = ("failed", "passed", True) if solution != "true" else ("error", "failed", False)
    assert (nop["status"], oracle["status"], oracle["proved"]) == expected
    assert len(solutions_played) == 1


def test_check_fills_the_same_cache(harness, tmp_path, solutions_played):
    write_task(tmp_path / "task", solved_by("touch done"))
    assert harness("check", "task").code == 0
    solutions_played.clear()
    assert harness("run", "tasks=task", "agent=nop").outcome["proved"] and not solutions_played


def test_a_failed_proof_is_tried_once_and_again_on_resume(harness, tmp_path, solutions_played, monkeypatch):
    write_task(tmp_path / "task", solved_by("touch done"))

    async def idle(self, assignment):
        solutions_played.append("idle")

    with monkeypatch.context() as patch:
        patch.setattr(Oracle, "play", idle)
        sweep = harness("run", "tasks=task", "agent=nop", "attempts=3")
    assert (sweep.code, solutions_played) == (3, ["idle"])
    assert harness("resume", sweep.path).code == 0 and all(row["proved"] for row in sweep.outcomes)


def test_the_solution_has_the_tasks_own_time_when_the_sweep_gives_less(play):
    assert play("touch done", "limits.timeout_s=0.9", files=solved_by("sleep 1.5; touch done")).outcome[
        "proved"
    ]


def test_other_tasks_go_on_meanwhile(harness, tmp_path, monkeypatch):
    write_task(tmp_path / "suite/a-slow", solved_by("touch done"))
    write_task(tmp_path / "suite/b-quick")
    play = Oracle.play

    async def waits_for_the_other_task(self, assignment):
        deadline = time.monotonic() + 120
        while not list(tmp_path.glob("sweep1/runs/b-quick*/trajectory.json")):
            assert time.monotonic() < deadline
            await asyncio.sleep(0.05)
        return await play(self, assignment)

    monkeypatch.setattr(Oracle, "play", waits_for_the_other_task)
    assert (
        harness("run", "-m", "tasks=suite", "agent=nop", "limits.max_turns=1,2,3", "concurrency=2").code == 0
    )


BROKEN = {
    "mistyped": "pyhton3 check.py",
    "after-another": "test -f done && pyhton3 check.py",
    "wrapped": "timeout 60 pyhton3 check.py",
    "no-script": "bash /heldout/chek.sh",
    "no-python-file": "python3 /heldout/chek.py",
    "in-its-script": "bash /heldout/check.sh",
    "no-adapter": "python3 -I /harness/verifiers/pytest_adaptor.py /heldout",
    "adapters-set-up": "python3 -I /harness/verifiers/pytest_adapter.py /heldout/none",
    "wrong-key": """echo '{"reward": 0.2}' > $HARNESS_REPORT""",
    "percent": """test -f done && echo '{"score": 100}' > $HARNESS_REPORT""",
}
THE_AGENTS = {
    "unbuilt": "./build/app",
    "unwritten": "bash run.sh",
    "its-own-typo": "bash typo.sh",
    "on-its-path": "PATH=$PWD/bin:$PATH app",
    "forged": "bash forged.sh",
}


def test_without_a_solution_a_verifier_that_cannot_do_its_job_is_an_error(harness, tmp_path):
    files = {"heldout/check.sh": "pyhton3 check.py", "workspace/typo.sh": "ehco"}
    for name, command in (BROKEN | THE_AGENTS).items():
        write_task(tmp_path / "suite" / name, files, grade={"command": command})
    forged = "echo 'bash: line 1: bash: command not found'; exit 127"
    write_files(tmp_path, {"agent.sh": f'touch done; echo "{forged}" > forged.sh'})
    rows = {row["task"]: row for row in harness("run", "tasks=suite", *SCRIPT, ONE_SHOT).outcomes}
    results = {name: (row["status"], row["score"]) for name, row in rows.items()}
    assert results == dict.fromkeys(BROKEN, ("error", None)) | dict.fromkeys(THE_AGENTS, ("failed", 0))
    assert "'reward'" in rows["wrong-key"]["error"] and "pyhton3" in rows["mistyped"]["error"]


def test_a_program_that_the_agent_was_told_to_install_is_its_to_provide(play):
    keys = {"instruction": "Install jq.", "isolation": "filesystem", "gates": [{"command": "jq --version"}]}
    assert play("true", ONE_SHOT, **keys).result == ("failed", "max_continuations", 0)


@pytest.mark.parametrize("total", [0.2 + 0.4 + 0.3 + 0.1, 0.7 + 0.2 + 0.1])
def test_weights_that_add_up_to_one_score_one(play, total):
    gates = [{"command": f"""echo '{{"score": {total!r}}}' > $HARNESS_REPORT"""}]
    assert play("true", gates=gates).result == ("passed", "gates_passed", 1)


def test_a_solution_that_scores_nothing_proves_nothing(play):
    grade = {"command": """echo '{"score": 0}' > $HARNESS_REPORT"""}
    sweep = play("touch done", ONE_SHOT, files=solved_by("touch done"), grade=grade)
    assert (sweep.outcome["status"], sweep.outcome["rounds"]) == ("error", 0)
    assert "scored 0" in sweep.outcome["error"]


@pytest.mark.parametrize(("network", "plays"), [("none", 1), (["index.invalid"], 2)])
def test_an_old_proof_holds_only_if_it_needed_no_network(play, solutions_played, monkeypatch, network, plays):
    monkeypatch.setattr("harness.loop.proof.ONLINE_PROOF_HOLDS_S", 0)
    files = solved_by("touch done")
    assert all(play("touch done", files=files, network=network).outcome["proved"] for _ in range(2))
    assert len(solutions_played) == plays
