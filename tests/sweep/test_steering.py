"""The commands that are typed in another terminal."""

import os
import pty
import subprocess

from support import COMMAND, Sweep, start_harness, wait_for, write_files, write_task


def test_status_say_show_and_stop_on_a_live_run(harness, tmp_path):
    write_task(
        tmp_path / "task",
        gates=[{"name": "done", "command": "test -f done", "max_retries": 4}],
        limits={"max_tokens": 5000},
    )
    write_files(
        tmp_path,
        {"agent.sh": "grep -q hint && touch done; date +%N > n; [ $HARNESS_ROUND = 1 ] || sleep 600"},
    )
    arguments = ["run", "tasks=task", "agent=script", "agent.script=agent.sh", "attempts=2", "concurrency=1"]
    process, sweep = start_harness(*arguments, "output=live", cwd=tmp_path), Sweep(tmp_path / "live")
    try:
        wait_for(lambda: len(sweep.events("round_started")) == 2)
        first = sweep.run_folder
        second = first.with_name(first.name[:-1] + "2")
        status = [line.split() for line in harness("status", sweep.path).out.splitlines()]
        assert status[-2][:8] == [first.name, "working", "2/4", "0", "done", "1/5", "0/250", "0/5,000"]
        assert status[-1][:2] == [second.name, "waiting"]
        assert str(sweep.path) in harness("status").out

        following = start_harness("show", first, "--follow")
        assert harness("say", second, "a hint: $(touch x) {message}").code == 0
        assert harness("stop", first).code == 0
        shown, _ = following.communicate(timeout=120)
        assert (
            "=== round 2 ===" in shown
            and "cut short by stopped" in shown
            and shown.endswith("failed: stopped\n")
        )
        assert process.wait(120) == 0
    finally:
        process.kill()
        process.communicate()
    rows = [(row["stop_reason"], row["rounds"], row["helped"]) for row in sweep.outcomes]
    assert rows == [("stopped", 2, True), ("gates_passed", 1, True)]
    assert [row["skipped"] for row in sweep.table("gates")] == [False] * 3
    assert sweep.prompts[-1].endswith("a hint: $(touch x) {message}")
    assert "already ended" in harness("say", first, "late").err
    assert harness("resume", sweep.path).code == 0 and len(sweep.prompts) == 3


def test_a_stopped_run_is_helped_whatever_its_gates_then_say(play, monkeypatch):
    monkeypatch.setattr("harness.loop.agent_round.asked_to_stop", lambda _: True)
    outcome = play("sleep 600", "gates.max_retries=0").outcome
    assert (outcome["stop_reason"], outcome["helped"]) == ("retries_exhausted", True)


def test_a_message_waits_for_the_next_continuation(harness, play):
    sweep = play("date +%N > n", "limits.max_continuations=0")
    write_files(sweep.run_folder, {"inbox/1.txt": "try harder"})
    harness("resume", sweep.path, "limits.max_continuations=2")
    assert ["try harder" in prompt for prompt in sweep.prompts] == [False, True, False]


def test_any_rounds_workspace_and_diff_can_be_written_out(harness, play, tmp_path):
    sweep = play(
        r"echo $HARNESS_ROUND >> log; rm -f old; printf '\e[2Jred'",
        "limits.max_continuations=1",
        files={"workspace/old": "old\n", "workspace/kept": "k"},
    )
    run = sweep.run_folder
    for number, expected in ((0, {"old": "old\n"}), (1, {"log": "1\n"}), (2, {"log": "1\n2\n"})):
        assert harness("export", run, f"out{number}", "--round", number).code == 0
        assert {path.name: path.read_text() for path in (tmp_path / f"out{number}").iterdir()} == expected | {
            "kept": "k"
        }
    assert harness("diff", run, "--round", 2).out.endswith("@@ -1 +1,2 @@\n 1\n+2\n")
    assert "-old\n" in harness("diff", run).out
    assert harness("export", run, "out3", "--round", 3).code == 2
    assert "\\x1b[2Jred" in harness("show", run).out


def test_a_terminal_gets_a_live_table(tmp_path):
    write_task(tmp_path / "[bold]task", {"solution/solve.sh": "sleep 1; touch done"})
    screen, terminal = pty.openpty()
    command = [*COMMAND, "run", "tasks=.", "agent=oracle"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdout=terminal,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "100"},
    ) as process:
        seen = b""
        while b"Results:" not in seen:
            seen += os.read(screen, 65536)
    assert process.returncode == 0
    assert all(text in seen for text in (b"time left", b"[bold]task", b"working", b"0/1 done", b"0:29:5"))


def test_doctor_says_what_is_wrong_and_how_to_fix_it(harness, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-value")
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    report = harness("doctor").out
    assert "starts and runs commands" in report and "OPENAI_API_KEY is set" in report
    assert "ANTHROPIC_API_KEY is not set. Export" in report and "made-up-value" not in report
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    broken = harness("doctor")
    assert broken.code == 1 and "PROBLEM no Docker engine answers" in broken.out
