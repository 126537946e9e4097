"""Interrupting a sweep, taking it up again and extending it."""

import signal
import subprocess

import pytest
import yaml
from engines import AS_ROOT
from support import Sweep, start_harness, wait_for, write_files, write_task

from harness.errors import InfrastructureError
from harness.verification.runner import VerifierRunner

PASSED = ("passed", "gates_passed", 1)
# Round 2 waits for a message, which only a resumed run is given.
WAITS_IN_ROUND_TWO = """
    prompt=$(cat); echo $HARNESS_ROUND | tee -a ~/rounds /etc/rounds >> rounds
    [ $HARNESS_ROUND = 1 ] && exec rm /usr/bin/yes
    [[ $prompt = *"container was restarted"* ]] || sleep 600
    [ "$(cat ~/rounds /etc/rounds rounds | xargs)" = "1 2 1 2 1 2" -a ! -e /usr/bin/yes ] && touch done
"""


def start(tmp_path, name):
    write_task(tmp_path / "suite/slow")
    write_task(tmp_path / "suite/quick", gates=[{"command": "true"}])
    write_files(tmp_path, {"agent.sh": WAITS_IN_ROUND_TWO})
    process = start_harness(
        "run", "tasks=suite", "agent=script", "agent.script=agent.sh", f"output={name}", cwd=tmp_path
    )
    sweep = Sweep(tmp_path / name)
    wait_for(lambda: len(sweep.events("round_started")) == 3 and sweep.events("finished"))
    return process, sweep


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_killed_sweep_leaves_nothing_and_goes_on_from_its_last_round(harness, tmp_path, number):
    process, sweep = start(tmp_path, "killed")
    process.send_signal(number)
    _, complaints = process.communicate()
    assert process.returncode == (-9 if number == signal.SIGKILL else 130) and "Traceback" not in complaints
    if number == signal.SIGKILL:
        assert harness("clean").code == 0
        assert "1/2" in harness("leaderboard", sweep.path).out
    wait_for(lambda: not sweep.containers(), timeout_s=10 if number == signal.SIGKILL else 0)
    assert [(row["status"], row["score"]) for row in sweep.outcomes] == [("passed", 1), ("cancelled", None)]

    assert harness("resume", sweep.path).code == 0
    assert [(row["status"], row["rounds"]) for row in sweep.outcomes] == [("passed", 1), ("passed", 2)]
    assert [event["round"] for event in sweep.events("worked")] == [1, 1, 2]


def test_a_live_sweep_is_safe_from_clean_and_from_a_second_process(harness, tmp_path):
    process, sweep = start(tmp_path, "live")
    try:
        assert harness("clean").code == 0 and [c["State"] for c in sweep.containers()] == ["running"]
        assert "a sweep is running" in harness("clean", "--all").err
        for command in ("resume", "regrade"):
            refused = harness(command, sweep.path)
            assert refused.code == 2 and "running" in refused.err
        assert "1/2" in harness("leaderboard", sweep.path).out
    finally:
        process.terminate()
        process.communicate()


def test_resume_redoes_only_the_error_and_by_grading_again(harness, tmp_path, monkeypatch):
    for name, solution in (("pass", "touch done"), ("fail", "true"), ("outage", "touch done")):
        write_task(
            tmp_path / "suite" / name,
            {"solution/solve.sh": solution},
            gates=[{"name": name, "command": "test -f done"}],
        )

    gates = VerifierRunner.gates

    async def down_for_one(self, *arguments, **keys):
        if self._task.name == "outage":
            raise InfrastructureError("the engine does not answer")
        return await gates(self, *arguments, **keys)

    with monkeypatch.context() as patch:
        patch.setattr(VerifierRunner, "gates", down_for_one)
        sweep = harness("run", "tasks=suite", "agent=oracle")
    before = sweep.outcomes
    assert (sweep.code, [row["status"] for row in before]) == (3, ["failed", "error", "passed"])
    assert harness("resume", sweep.path).code == 0
    assert [row["status"] for row in sweep.outcomes] == ["failed", "passed", "passed"]
    assert sweep.outcomes[::2] == before[::2] and len(sweep.events("round_started")) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["model=openai/other"], "model cannot change"),
        (["gates.feedback=status"], "gates.feedback cannot change"),
        (["limits.max_turns=5"], "limits.max_turns can only be raised"),
        (["limits.max_tokens=5"], "has no cap"),
        (["providers.locl.base_url=http://127.0.0.1:1"], "no model of this sweep"),
        (["attempts=0"], "can only gain"),
    ],
)
def test_a_change_that_would_blend_two_experiments_is_refused(harness, play, arguments, message):
    sweep = play("true", "limits.max_continuations=0", files={"workspace/a": ""})
    plan = (sweep.path / "plan.json").read_bytes()
    refused = harness("resume", sweep.path, *arguments)
    assert refused.code == 2 and message in refused.err
    assert (sweep.path / "plan.json").read_bytes() == plan


def test_more_retries_and_attempts_add_only_what_is_missing(harness, play):
    script = "date +%N > n; [ $HARNESS_ROUND = 3 ] && touch done"
    sweep = play(script, "gates.max_retries=1")
    assert sweep.result == ("failed", "retries_exhausted", 0)
    assert harness("resume", sweep.path, "gates.max_retries=2", "attempts=2").code == 0
    assert [(row["status"], row["rounds"]) for row in sweep.outcomes] == [("passed", 3)] * 2
    assert len(sweep.events("round_started")) == 6
    assert sweep.outcomes[0]["entry_id"] == play(script, "gates.max_retries=2").outcome["entry_id"]


@pytest.fixture
def model(tmp_path):
    scenes = [
        {"round": 1, "turns": [{"shell": "echo >> n", "repeat": True}]},
        {"round": 2, "prompt": "interrupted", "turns": [{"shell": "test $(wc -l < n) = 3 && touch done"}]},
    ]
    write_files(
        tmp_path, {"scripts/m.yaml": yaml.safe_dump({"usage": {"input": 80, "output": 20}, "scenes": scenes})}
    )
    write_task(tmp_path / "task")
    return [
        "tasks=task",
        "model=scripted/m",
        "providers.scripted.scripts=scripts",
        "price={input:1000,output:1000}",
    ]


@pytest.mark.smoke
def test_a_raised_limit_carries_on_the_same_conversation_even_in_a_one_shot_run(harness, model):
    sweep = harness("run", *model, "limits.max_tokens=300", "limits.max_continuations=0")
    assert sweep.result == ("failed", "max_tokens", 0)
    assert harness("resume", sweep.path, "limits.max_tokens=1000").code == 0
    assert sweep.result == PASSED
    assert (sweep.outcome["turns"], sweep.outcome["max_tokens"]) == (5, 1000)
    assert "gate" not in sweep.prompts[1]


@pytest.mark.parametrize("retries", [0, 1])
def test_a_round_that_is_carried_on_costs_no_retry(harness, play, retries):
    script = f"""
        [ -e slept ] || {{ touch slept; sleep 600; }}
        echo >> finished; [ $(wc -l < finished) = {retries + 1} ] && touch done
    """
    sweep = play(script, "limits.timeout_s=3", f"gates.max_retries={retries}")
    assert sweep.result == ("failed", "timeout" if retries else "retries_exhausted", 0)
    harness("resume", sweep.path, "limits.timeout_s=900")
    assert sweep.result == PASSED


def test_the_sweeps_cap_parks_a_run_with_all_that_it_spent(harness, model):
    sweep = harness(
        "run", *model, "limits.max_turns=3", "max_sweep_cost_usd=0.15", "attempts=2", "concurrency=1"
    )
    assert (sweep.code, [row["status"] for row in sweep.outcomes]) == (3, ["cancelled"] * 2)
    assert harness("resume", sweep.path).code == 3 and len(sweep.table("usage")) == 2
    assert harness("resume", sweep.path, "max_sweep_cost_usd=5").code == 0
    assert [row["interrupted"] for row in sweep.table("usage")] == [False] * 6
    first = sweep.outcomes[0]
    assert (first["turns"], first["rounds"], first["parked"], first["cost_usd"]) == pytest.approx(
        (3, 1, 1, 0.3)
    )


def test_a_full_results_disk_stops_the_sweep_ready_to_resume(harness, tmp_path):
    write_task(tmp_path / "task")
    write_files(
        tmp_path, {"agent.sh": "[ $HARNESS_ROUND = 1 ] || { head -c 3M /dev/urandom > big; touch done; }"}
    )
    (disk := tmp_path / "disk").mkdir()
    subprocess.run([*AS_ROOT, "mount", "-t", "tmpfs", "-o", "size=1M", "tmpfs", disk], check=True)
    try:
        sweep = harness("run", "tasks=task", "agent=script", "agent.script=agent.sh", "output=disk/sweep")
        assert sweep.code == 3 and "disk is full" in sweep.err and not sweep.containers()
        subprocess.run([*AS_ROOT, "mount", "-o", "remount,size=20M", disk], check=True)
        assert harness("resume", sweep.path).code == 0
        assert (sweep.result, [event["round"] for event in sweep.events("worked")]) == (PASSED, [1, 2])
    finally:
        subprocess.run([*AS_ROOT, "umount", "--lazy", disk], check=True)
