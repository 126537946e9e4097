import shutil

from support import write_files, write_task

COUNTS = "echo $HARNESS_ROUND > n"


def everything_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_corrected_verifiers_judge_the_saved_rounds_into_a_sweep_of_its_own(harness, play, tmp_path):
    old = play(COUNTS, gates=[{"command": "grep typo n"}])
    before = everything_in(old.path)
    write_task(tmp_path / "suite1/task", gates=[{"command": "grep 2 n"}])
    new = harness("regrade", old.path)
    assert (old.result, everything_in(old.path)) == (("failed", "max_continuations", 0), before)
    assert (new.code, new.result, new.outcome["rounds"]) == (0, ("passed", "gates_passed", 1), 2)
    assert new.outcome["task_digest"] != old.outcome["task_digest"]

    shutil.rmtree(old.path)
    moved = write_task(tmp_path / "elsewhere/task", gates=[{"command": "grep 4 n"}])
    assert harness("regrade", new.path, f"tasks={moved}").outcome["rounds"] == 4


def test_a_pass_that_was_wrong_becomes_a_failure(harness, play, tmp_path):
    old = play(COUNTS, gates=[{"command": "true"}])
    write_task(tmp_path / "suite1/task")
    assert harness("regrade", old.path).result == ("failed", "no_more_rounds", 0)


def test_the_work_stays_on_the_files_that_it_started_from(harness, play, tmp_path):
    keys = {"gates": [{"command": "bash check.sh"}], "protect": ["check.sh"]}
    old = play(
        COUNTS,
        "limits.max_continuations=0",
        files={"workspace/code": "buggy", "workspace/check.sh": "false"},
        **keys,
    )
    write_files(tmp_path / "suite1/task/workspace", {"code": "fixed", "check.sh": "cat code n"})
    assert harness("regrade", old.path).table("gates")[0]["output"] == "buggy1\n"


def test_needs_no_model_and_keeps_the_usage(harness, tmp_path):
    write_files(tmp_path, {"scripts/m.yaml": "turns: [{shell: touch done}]"})
    write_task(tmp_path / "task")
    old = harness("run", "tasks=task", "model=scripted/m", "providers.scripted.scripts=scripts")
    shutil.rmtree(tmp_path / "scripts")
    new = harness("regrade", old.path)
    assert new.code == 0 and new.table("usage") == old.table("usage") != []


def test_what_cannot_be_regraded_is_named(harness, play, tmp_path):
    old = play("sleep 600 &", "limits.max_continuations=0", isolation="filesystem")
    new = harness("regrade", old.path)
    assert (new.code, new.outcome["score"]) == (3, None)
    assert f"{old.outcome['run_id']}: error: its tests may need the processes" in new.err

    write_task(tmp_path / "suite1/task", instruction="Do something else.")
    assert "the instruction of suite1/task has changed" in harness("regrade", old.path).err


def test_files_that_were_never_saved_cannot_come_to_count(harness, play, tmp_path):
    old = play("touch done", "limits.max_continuations=0", ignore=["done"])
    write_task(tmp_path / "suite1/task")
    assert "no longer ignores done" in harness("regrade", old.path).err
