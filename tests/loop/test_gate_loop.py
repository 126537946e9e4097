"""The loop, with a script for an agent and real containers."""

import hashlib
import json

import pytest
from support import write_files, write_task

ONE_SHOT = "limits.max_continuations=0"
PASSED = ("passed", "gates_passed", 1)


def gate(command, **keys):
    return {"name": "check", "command": command, **keys}


def report(score):
    return f"""echo '{{"score": {score}}}' > $HARNESS_REPORT"""


@pytest.mark.smoke
def test_an_agent_that_exits_early_is_continued_with_the_failure(play):
    sweep = play(
        "[ $HARNESS_ROUND = 2 ] && grep -o 'make [a-z]*' | cut -c6- | xargs touch; echo All done; exit 0",
        gates=[gate("test -f done || { echo please make done; exit 7; }")],
    )
    assert (sweep.code, sweep.result) == (0, PASSED)
    assert (sweep.outcome["rounds"], sweep.outcome["first_round_score"]) == (2, 0)
    assert "'check' failed (attempt 1): exit code 7, score 0" in sweep.prompts[1]


def test_a_crashing_agent_passes_if_the_gates_do(play):
    assert play("touch done; kill -SEGV $$").result == PASSED


def test_an_agent_that_changes_nothing_stalls(play):
    sweep = play("touch README", "limits.max_continuations=unlimited", files={"workspace/README": "hello"})
    assert sweep.result == ("failed", "stalled", 0)
    checks = [(row["gate_attempt"], row["skipped"]) for row in sweep.table("gates")]
    assert checks == [(1, False), (2, True), (3, True), (4, True)]
    assert "No file has changed" in sweep.prompts[2]


@pytest.mark.parametrize(
    ("change", "counts"),
    [
        ("cp -p a /tmp/a; echo y > a; touch -r /tmp/a a", True),  # same size, same time
        ("chmod +x a", True),
        ("ln -sfn b link", True),
        ("rm a", True),
        ("mv folder moved", True),
        ("mkdir empty", True),
        ("touch a folder/b; echo z > a; echo x > a; mv folder f; mv f folder; touch new; rm new", False),
        ("mkdir target; date > target/out; touch ~/elsewhere", False),
    ],
)
def test_unchanged_is_decided_by_content(play, change, counts):
    sweep = play(
        f"if [ $HARNESS_ROUND = 1 ]; then ln -s a link; else {change}; fi",
        "limits.max_continuations=1",
        files={"workspace/a": "x\n", "workspace/folder/b": "b"},
        ignore=["target/"],
    )
    assert [row["skipped"] for row in sweep.table("gates")] == [False, not counts]


def test_a_fix_that_is_committed_is_seen(play):
    script = """
        git init -q; [ $HARNESS_ROUND = 2 ] && touch done
        git add -A; git -c user.name=a -c user.email=a commit -qm work --allow-empty
    """
    assert play(script).result == PASSED


def test_retries_count_per_gate_and_only_the_last_gate_scores(play):
    gates = [
        {"name": "build", "command": f"{report(0.9)}; test -f built", "max_retries": 1},
        {"name": "cases", "command": f"{report(0.25)}; false", "max_retries": 0},
    ]
    sweep = play("[ $HARNESS_ROUND = 2 ] && touch built", gates=gates)
    assert sweep.result == ("failed", "retries_exhausted", 0.25)
    assert sweep.outcome["first_round_score"] == 0
    rows = [(row["round"], row["gate"], row["gate_attempt"]) for row in sweep.table("gates")]
    assert rows == [(1, "build", 1), (2, "build", 0), (2, "cases", 1)]


@pytest.mark.smoke
def test_the_grade_sets_the_score_every_changed_round_and_stays_unheard(play):
    grade = 'echo SECRET-$((6*7)); echo "{\\"score\\": 0.$(cat n)}" > $HARNESS_REPORT; false'
    sweep = play("[ $HARNESS_ROUND = 3 ] || echo $((9 - HARNESS_ROUND)) > n", grade={"command": grade})
    assert sweep.result == ("failed", "max_continuations", 0.5)
    rows = [(row["score"], row["skipped"]) for row in sweep.table("gates")]
    assert rows == [(0.8, False), (0.7, False), (0.7, True), (0.5, False)]
    assert "budget left" in sweep.prompts[1] and "SECRET-42" not in "".join(sweep.prompts)


def test_passing_gates_do_not_pass_a_failing_grade(play):
    sweep = play("true", gates=[gate("true")], grade={"command": f"{report(0.3)}; false"})
    assert sweep.result == ("failed", "gates_passed", 0.3)
    assert (sweep.outcome["gate_score"], sweep.outcome["grade_score"], sweep.code) == (1, 0.3, 0)


def test_require_pass_sets_the_exit_code(play):
    assert [play(script, ONE_SHOT, "require_pass=true").code for script in ("true", "touch done")] == [1, 0]


def test_work_done_before_the_time_limit_counts(play):
    sweep = play("echo before; touch done; sleep 100", "limits.timeout_s=1")
    assert sweep.result == PASSED
    assert sweep.log() == "before\n"


def test_work_done_after_the_time_limit_does_not(play):
    script = "trap '' TERM; setsid bash -c 'sleep 3; touch done' & sleep 3; touch done"
    sweep = play(script, "limits.timeout_s=0.5", gates=[gate("sleep 4; test -f done")])
    assert sweep.result == ("failed", "timeout", 0)


def test_the_clock_leaves_out_the_gates(play):
    sweep = play(
        "date +%N > n", "limits.timeout_s=2.5", "limits.max_continuations=1", gates=[gate("sleep 3; false")]
    )
    assert sweep.result == ("failed", "max_continuations", 0)
    assert sweep.outcome["verify_s"] >= 6


def test_processes_and_home_last_between_rounds_but_are_frozen_for_the_gates(play):
    script = """
        if [ $HARNESS_ROUND = 1 ]; then
            setsid bash -c 'while :; do date +%s.%N >> ~/ticks; sleep 0.05; done' >/dev/null 2>&1 &
            until [ -s ~/ticks ]; do sleep 0.05; done
        else
            n=$(wc -l < ~/ticks); until [ $(wc -l < ~/ticks) -gt $((n + 1)) ]; do sleep 0.05; done
            awk 'NR > 1 && $1 - last >= 2 {print "gap"} {last = $1}' ~/ticks > done
        fi
    """
    sweep = play(script, "limits.max_continuations=1", gates=[gate("grep gap done || { sleep 2; false; }")])
    assert sweep.result == PASSED


def test_feedback_keeps_the_head_and_the_tail(play):
    sweep = play(
        "true", "limits.max_continuations=1", gates=[gate("echo FIRST; seq 50000; echo THE ERROR; false")]
    )
    feedback = sweep.prompts[1]
    assert "FIRST" in feedback and "cut ...]" in feedback and feedback.endswith("THE ERROR")
    assert 5900 < len(feedback) <= 6000


def test_feedback_is_short_for_a_repeat_and_has_no_output_under_status(play):
    loud = [gate("echo HIDDEN-$((6*7)); false")]
    sweep = play("date +%N > n", "limits.max_continuations=2", gates=loud)
    assert ["HIDDEN-42" in prompt for prompt in sweep.prompts] == [False, True, False]
    assert "just the same way (attempt 2)" in sweep.prompts[2]
    assert "HIDDEN" not in "".join(play("date +%N > n", "gates.feedback=status", gates=loud).prompts)


def test_a_gate_that_times_out_has_failed_and_is_run_again(play):
    stubborn = gate(f"{report(1)}; trap '' TERM; echo started; sleep 99 & sleep 99", timeout_s=1)
    sweep = play("true", "limits.max_continuations=1", gates=[stubborn])
    assert sweep.result == ("failed", "max_continuations", 0)
    assert [(row["timed_out"], row["skipped"]) for row in sweep.table("gates")] == [(True, False)] * 2
    assert "timed out after 1 s" in sweep.prompts[1] and "started" in sweep.prompts[1]


def test_a_verifier_may_stay_silent_for_longer_than_the_engine_clients_timeout(play, monkeypatch):
    monkeypatch.setattr("harness.sandbox.docker.engine.CALL_TIMEOUT_S", 6)
    assert play("true", gates=[gate("sleep 9")]).result == PASSED


def test_a_huge_prompt_of_shell_syntax_arrives_whole(play):
    instruction = "--help '\"$(touch x)` ${HOME} {notes} é\n" * 25_000 + "end"
    sweep = play("sha256sum", ONE_SHOT, "prompts.first='{instruction}'", instruction=instruction)
    assert sweep.log().split()[0] == hashlib.sha256(instruction.encode()).hexdigest()


def test_odd_bytes_and_names_reach_every_record(play):
    noise = r"printf 'caf\xc3'; sleep 0.1; printf '\xa9 \xff\xfe \0 end'"
    script = f"touch $'bad\\xffname' $'new\\nline'; {noise}"
    sweep = play(
        script, "limits.max_continuations=1", gates=[gate(f"test -f $'bad\\xffname' && ls && {noise}; false")]
    )
    text = "café \ufffd\ufffd \0 end"
    assert sweep.log() == text
    assert text in sweep.prompts[1] and "bad\ufffdname" in sweep.table("gates")[0]["output"]
    assert json.loads((sweep.run_folder / "trajectory.json").read_text())["steps"]


def test_a_gigabyte_of_output_changes_nothing(play):
    sweep = play("head -c 200M /dev/zero; touch done", gates=[gate("head -c 1G /dev/zero; test -f done")])
    [row] = sweep.table("gates")
    assert sweep.result == PASSED
    assert row["truncated"] and len(row["output"]) < 40_000 and len(sweep.log()) < 2**21


@pytest.mark.smoke
def test_an_agent_that_cannot_start_is_an_error_not_a_zero(harness, tmp_path):
    write_files(tmp_path, {"agent": "#!/usr/bin/env no-such-runtime\n"})
    sweep = harness("run", f"tasks={write_task(tmp_path / 'task')}", "agent=script", "agent.script=agent")
    assert (sweep.code, sweep.outcome["status"], sweep.outcome["score"]) == (3, "error", None)
    assert "cannot start no-such-runtime" in sweep.outcome["error"]
