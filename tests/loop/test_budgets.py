"""Limits that hold inside a round, with the built-in agent on a scripted model."""

import pytest
import yaml
from support import write_files, write_task

import harness as api


@pytest.fixture
def run(harness, tmp_path):
    def sweep(turns, *settings, **keys):
        write_files(
            tmp_path,
            {"scripts/m.yaml": yaml.safe_dump({"usage": {"input": 80, "output": 20}, "turns": turns})},
        )
        task = write_task(tmp_path / "task", **keys)
        model = ["model=scripted/m", "providers.scripted.scripts=scripts", "price={input:1000,output:1000}"]
        return harness("run", f"tasks={task}", *model, *settings)

    return sweep


@pytest.mark.parametrize(
    ("limit", "reason"),
    [("max_turns=3", "max_turns"), ("max_tokens=250", "max_tokens"), ("max_cost_usd=0.25", "max_cost")],
)
def test_a_limit_cuts_the_round_and_the_gates_still_run(run, limit, reason):
    failed = run([{"shell": "true", "repeat": True}], f"limits.{limit}", "probes=0")
    assert failed.result == ("failed", reason, 0)
    assert (failed.outcome["turns"], failed.outcome["rounds"], failed.outcome["input_tokens"]) == (3, 1, 240)
    assert failed.outcome["cost_usd"] == pytest.approx(0.3)
    passed = run([{"shell": "touch done", "repeat": True}], f"limits.{limit}", "probes=0")
    assert passed.result == ("passed", "gates_passed", 1)


def test_a_call_in_flight_at_the_time_limit_counts_but_its_command_never_runs(run):
    sweep = run([{"shell": "touch done", "delay_s": 6}], "limits.timeout_s=4")
    assert (sweep.result, sweep.outcome["output_tokens"]) == (("failed", "timeout", 0), 20)


def test_a_long_round_is_scored_on_the_way_without_changing_it(run):
    grade = {"command": """echo "{\\"score\\": $(wc -l < n)e-2}" > $HARNESS_REPORT"""}
    sweep = run([{"shell": "echo >> n", "repeat": True}], "limits.max_turns=100", grade=grade)
    probes = [(row["used_turns"], row["run_score"]) for row in sweep.table("gates") if row["probe"]]
    assert 8 <= len(probes) <= 12
    assert all(score == turns / 100 for turns, score in probes)
    assert (sweep.outcome["score"], sweep.outcome["rounds"]) == (1, 1)
    assert not (sweep.run_folder / "rounds/1/probes").exists()


@pytest.mark.parametrize("verifier", ["gates", "grade"])
def test_each_content_is_verified_once_and_the_times_add_up(run, verifier):
    check = {"command": "test -f done"}
    commands = ["touch draft", *["true"] * 8, "touch done", *["true"] * 20]
    keys = {verifier: [check] if verifier == "gates" else check}
    sweep = run([{"shell": command} for command in commands], "limits.max_continuations=0", **keys)
    checks = [(row["used_turns"], row["run_score"], row["skipped"]) for row in sweep.table("gates")]
    assert checks == [(4, 0, False), (12, 1, True), (31, 1, False)]
    row = sweep.outcome
    spent = [row[name] for name in ("setup_s", "agent_s", "backoff_s", "snapshot_s", "verify_s")]
    assert sum(spent) == pytest.approx((row["finished_at"] - row["started_at"]).total_seconds(), abs=0.01)


def test_a_probe_keeps_its_own_score_when_the_files_change_after_it(run):
    sweep = run(
        [{"shell": command} for command in ["touch done", *["true"] * 4, "rm done"]],
        "limits.max_continuations=0",
    )
    assert [(row["probe"], row["run_score"]) for row in sweep.table("gates")] == [(True, 1), (False, 0)]


def test_a_round_that_a_raised_limit_lets_finish_counts_once(run, harness):
    gates = [{"command": """echo "{\\"score\\": 0.$(cat marks | wc -l)}" > $HARNESS_REPORT; false"""}]
    turns = [{"shell": "grep -c . marks | grep -q 2 || echo mark >> marks"}] * 2
    fresh = run(turns, "limits.max_continuations=0", "limits.max_turns=9", "probes=0", gates=gates)
    extended = run(turns, "limits.max_continuations=0", "limits.max_turns=1", "probes=0", gates=gates)
    assert extended.outcome["first_round_score"] == 0.1
    harness("resume", extended.path, "limits.max_turns=9")
    for sweep in fresh, extended:
        assert (sweep.outcome["rounds"], sweep.outcome["first_round_score"]) == (1, 0.2)
        assert list(api.leaderboard(sweep.path, at={"rounds": 1}).score) == [0.2]
