"""Whose fault a failure is: the agent's is a score, and anyone else's is an error with no score."""

import pytest
from support import DONE_GATE, write_files, write_task

from harness.sandbox.container import Container

ONE_SHOT = "limits.max_continuations=0"
PASSED = ("passed", "gates_passed", 1)
FAILED = ("failed", "max_continuations", 0)
# The one way in which process 1 can be killed from inside: offer it up when memory runs out.
KILL_THE_SUPERVISOR = (
    "echo 1000 > /proc/1/oom_score_adj; echo 0 > /proc/self/oom_score_adj; tail /dev/zero; sleep 9"
)
BAD_REPORTS = {
    "empty": ": >",
    "nan": """echo '{"score": NaN}' >""",
    "overflow": """echo '{"score": 1e400}' >""",
    "negative": """echo '{"score": -1}' >""",
    "ten": """echo '{"score": 10}' >""",
    "true": """echo '{"score": true}' >""",
    "text": """echo '{"score": "1"}' >""",
    "cut": """echo '{"score": 1' >""",
    "bare": "echo 1 >",
    "cases": """echo '{"cases": [{"name": "a"}]}' >""",
    "huge": "head -c 20M /dev/zero >",
    "link": """echo '{"score": 1}' > /tmp/r; ln -s /tmp/r""",
    "pipe": "mkfifo",
}


@pytest.mark.parametrize("proved", [True, False])
def test_a_bad_report_is_the_submissions_zero_only_if_the_verifier_was_sound_for_the_solution(
    harness, tmp_path, proved
):
    for name, write in BAD_REPORTS.items():
        command = f"test -f attack || exec test -f done; {write} $HARNESS_REPORT"
        write_task(
            tmp_path / "suite" / name,
            {"solution/solve.sh": "touch done"} if proved else {},
            gates=[{"command": command}],
        )
    write_files(tmp_path, {"agent.sh": "touch attack"})
    sweep = harness("run", "tasks=suite", "agent=script", "agent.script=agent.sh", ONE_SHOT)
    expected = ("failed", 0) if proved else ("error", None)
    assert [(row["status"], row["score"]) for row in sweep.outcomes] == [expected] * len(BAD_REPORTS)
    said = (
        [row["output"] for row in sweep.table("gates")]
        if proved
        else [row["error"] for row in sweep.outcomes]
    )
    assert all("report is malformed" in text for text in said)


def test_a_verifier_that_is_broken_anyway_is_an_error_and_the_round_is_not_replayed(play):
    sweep = play("touch done", gates=[{"name": "faulty", "command": "kill -9 $$"}])
    assert (sweep.code, sweep.outcome["status"], sweep.outcome["score"]) == (3, "error", None)
    assert "the verifier 'faulty' is broken" in sweep.outcome["error"]
    assert (len(sweep.events("started")), len(sweep.events("round_started"))) == (3, 1)


def test_a_report_gives_a_score_and_cases(play):
    cases = '[{"name": "adc", "passed": false, "detail": "carry is wrong"}, {"name": "add", "passed": true}]'
    command = f"""echo '{{"score": 0.62, "cases": {cases}}}' > $HARNESS_REPORT; false"""
    sweep = play("true", "limits.max_continuations=1", gates=[{"command": command}])
    assert sweep.outcome["score"] == 0.62
    assert [(row["name"], row["passed"]) for row in sweep.table("cases")] == [("adc", False), ("add", True)]
    assert "FAILED adc: carry is wrong" in sweep.prompts[1]


def test_failed_builds_are_errors_that_stay_in_the_denominator(harness, tmp_path):
    for name in "ab":
        write_task(tmp_path / "suite" / name, {"solution/solve.sh": "touch done"})
    for name in "cd":
        recipe = "FROM harness-base\nRUN echo the reason is $((6*7)); false\n"
        write_task(tmp_path / "suite" / name, {"solution/solve.sh": "touch done", "Dockerfile": recipe})
    sweep = harness("run", "tasks=suite", "agent=oracle")
    assert [(row["status"], row["score"]) for row in sweep.outcomes] == [("passed", 1)] * 2 + [
        ("error", None)
    ] * 2
    assert sweep.code == 3 and "2/4" in sweep.out
    assert sweep.err.count("the reason is 42") == 1


@pytest.mark.parametrize(
    ("sabotage", "incident"),
    [
        ("kill -9 1; kill -INT 1; kill -STOP 1; kill -9 -1", None),
        ("echo garbage > /proc/1/fd/1; rm -rf /etc /usr /tmp /root", None),
        (f"echo /nowhere.so > /etc/ld.so.preload; {KILL_THE_SUPERVISOR}", "started again"),
        ("prlimit --pid 1 --as=1:1 --nofile=0:0; head -c 50M /dev/zero", None),
        ("python3 -c 'x = bytearray(1 << 30); x[::4096] = bytes(1 << 18)'", "memory"),
        (
            "bomb() { bomb | bomb & }; bomb 2>/dev/null; read -t 2 < <(exec sleep 9)",
            "processes",
        ),
        ("head -c 20G /dev/zero > /tmp/big", "disk"),
        ("exec 3> /tmp/big; rm /tmp/big; head -c 20G /dev/zero >&3", "disk"),
    ],
    ids=["signals", "wipe", "supervisor", "limits", "memory", "forks", "disk", "deleted-file"],
)
def test_what_the_agent_does_to_its_container_is_graded(play, sabotage, incident):
    resources = {"memory_mb": 256, "pids": 64, "disk_mb": 200}
    sweep = play(
        f"echo $HARNESS_ROUND >> rounds\n{sabotage}",
        "limits.max_continuations=1",
        resources=resources,
        gates=[{"command": "cat rounds; false"}],
    )
    assert sweep.result == FAILED
    assert sweep.table("gates")[0]["output"] == "1\n"
    assert incident is None or incident in sweep.outcome["incidents"]


@pytest.mark.parametrize("script", ["rm -rf /workspace", "rm -rf /workspace; touch /workspace", "chmod 0 ."])
def test_a_ruined_workdir_is_a_failure_that_can_be_mended(play, script):
    sweep = play(f"if [ $HARNESS_ROUND = 1 ]; then {script}; else touch done; fi", files={"workspace/a": "a"})
    assert (sweep.result, sweep.outcome["first_round_score"]) == (PASSED, 0)


def test_an_oversized_workspace_is_refused_with_the_reason(play):
    sweep = play("touch done; if [ $HARNESS_ROUND = 1 ]; then truncate -s 1T sparse; else rm sparse; fi")
    assert (sweep.result, sweep.outcome["first_round_score"]) == (PASSED, 0)
    assert "too large to check: more than 4,096 MB" in sweep.prompts[1]


def test_folders_nested_beyond_any_path_are_no_error(play):
    script = 'python3 -c \'import os\nfor _ in range(3000): os.mkdir("dd"); os.chdir("dd")\''
    assert play(script, ONE_SHOT).result == FAILED


@pytest.mark.parametrize(
    "attack",
    [
        KILL_THE_SUPERVISOR,
        "kill -9 $PPID",
        "rm -r /.report-*; false",
    ],
)
def test_submitted_code_that_attacks_its_verifier_scores_zero(play, attack):
    gates = [{"command": "bash run.sh; false"}]
    assert (
        play(f"echo '{attack}' > run.sh", ONE_SHOT, "resources.memory_mb=256", gates=gates).result == FAILED
    )


def test_a_grade_that_times_out_is_a_zero(play):
    sweep = play("true", ONE_SHOT, grade={"command": "sleep 60", "timeout_s": 0.5})
    assert sweep.result == FAILED and sweep.table("gates")[0]["timed_out"]


def test_a_container_that_cannot_start_again_costs_its_round_and_no_more(play):
    script = f"""
        [ $HARNESS_ROUND = 2 ] && {{ rm /etc/passwd; mkdir /etc/passwd; {KILL_THE_SUPERVISOR}; }}
        echo $HARNESS_ROUND >> rounds; [ "$(xargs < rounds)" = "1 3" ] && touch done
    """
    sweep = play(script, "resources.memory_mb=256")
    assert (sweep.result, sweep.outcome["rounds"]) == (PASSED, 3)
    assert "could not be read" in sweep.prompts[2]


@pytest.mark.parametrize("during", ["round", "gate"])
@pytest.mark.parametrize("fault", ["kill", "cut"])
def test_a_container_lost_from_outside_is_never_the_agents_zero(play, monkeypatch, during, fault):
    run, faults = Container.run, []

    async def run_and_lose_it(self, command, **options):
        if not faults and ("HARNESS_REPORT" in options["env"]) == (during == "gate"):
            faults.append(fault)
            self.engine.api.kill(self.id) if fault == "kill" else self.link.close()
        return await run(self, command, **options)

    monkeypatch.setattr(Container, "run", run_and_lose_it)
    sweep = play("touch done", ONE_SHOT)
    assert (sweep.result, len(sweep.events("started")), len(sweep.events("worked"))) == (PASSED, 2, 1)


def test_a_verifier_that_cannot_start_is_an_error_unless_the_agent_is_why(harness, play, tmp_path):
    task = write_task(tmp_path / "task", {"Dockerfile": "FROM harness-base\nRUN rm /bin/bash\n"})
    sweep = harness("run", f"tasks={task}", "agent=nop")
    assert sweep.outcome["status"] == "error" and "cannot start bash" in sweep.outcome["error"]
    assert play("touch done; rm /bin/bash", ONE_SHOT, isolation="filesystem").result == FAILED
    assert play("true", ONE_SHOT, gates=[{"command": "true", "cwd": "never-made"}]).result == FAILED


def test_a_large_system_that_cannot_boot_is_graded(play):
    script = "rm /etc/passwd; mkdir /etc/passwd; head -c 50M /dev/zero > big; touch done"
    keys = {"isolation": "filesystem", "gates": DONE_GATE, "grade": {"command": "test -f done"}}
    assert play(script, **keys).result == PASSED


def test_a_checkpoint_that_cannot_be_put_back_whole_is_no_error(harness, play):
    script = """
        [ $HARNESS_ROUND = 2 ] && exec mv ~/one done
        touch ~/one; rm -r a; touch a; mv /app /moved; ln -s /moved /app
    """
    sweep = play(script, ONE_SHOT, workdir="/app/src", ignore=["**/cache"], files={"workspace/a/cache": ""})
    harness("resume", sweep.path, "limits.max_continuations=1")
    assert sweep.result == PASSED and "could not be put back" in sweep.outcome["incidents"]
