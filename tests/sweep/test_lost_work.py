"""What was saved comes back, and what was damaged is an error of one run and never a score."""

import pytest
from support import write_files, write_task

ONE_SHOT = "limits.max_continuations=0"
PASSED = ("passed", "gates_passed", 1)


def test_a_workspace_too_large_to_check_is_still_saved(harness, play):
    script = """
        if [ $HARNESS_ROUND = 1 ]; then touch kept; mkdir target; truncate -s 4097M target/x
        else test $(stat -c %s target/x) = $((4097 << 20)) && rm -r target && mv kept done; fi
    """
    sweep = play(script, ONE_SHOT)
    assert "too large to check" in sweep.table("gates")[0]["output"]
    harness("resume", sweep.path, "limits.max_continuations=1")
    assert sweep.result == PASSED


def test_past_what_can_be_saved_the_rest_is_and_the_agent_is_told(harness, play, monkeypatch):
    monkeypatch.setattr("harness.environment.checkpoints.MAX_SAVED_FILES", 100)
    script = """
        if [ $HARNESS_ROUND = 1 ]; then mkdir -p src/cache; touch src/kept src/cache/{1..200}
        else test ! -e src/cache && mv src/kept done; fi
    """
    sweep = play(script, ONE_SHOT)
    harness("resume", sweep.path, "limits.max_continuations=1")
    assert sweep.result == PASSED
    assert "/workspace/src/cache grew too large" in sweep.prompts[1] and "were kept" not in sweep.prompts[1]


def test_a_sparse_file_counts_by_its_data_and_keeps_its_holes(harness, play, tmp_path):
    script = "echo head > disk; truncate -s 10G disk; echo middle >> disk; truncate -s 20G disk"
    check = "[ $(stat -c %s disk) = $((20 << 30)) ] && dd if=disk bs=1M skip=10240 count=1 | grep -a middle"
    sweep = play(script, ONE_SHOT, isolation="filesystem", gates=[{"command": check}])
    assert sweep.result == PASSED and harness("export", sweep.run_folder, "out").code == 0
    with (tmp_path / "out/disk").open("rb") as file:
        assert (file.read(5), file.seek(10 << 30), file.read(7), file.seek(0, 2)) == (
            b"head\n",
            10 << 30,
            b"middle\n",
            20 << 30,
        )


@pytest.mark.parametrize("name", ["workspace.layer", "system.layer"])
@pytest.mark.parametrize(
    "damage",
    [None, lambda data: data[:-9], lambda data: data.replace(b"precious", b"worthles")],
    ids=["gone", "cut", "flipped"],
)
def test_a_damaged_layer_is_an_error(harness, play, name, damage):
    gates = [{"command": "grep precious here && grep precious /there"}]
    sweep = play("echo precious | tee here /there", ONE_SHOT, isolation="filesystem", gates=gates)
    layer = sweep.run_folder / "rounds/1" / name
    layer.write_bytes(damage(layer.read_bytes())) if damage else layer.unlink()
    status, error, score = harness("regrade", sweep.path).result
    assert (sweep.result, status, score) == (PASSED, "error", None) and name in error


@pytest.mark.parametrize("replacement", [b"{garbage\n", b""], ids=["garbled", "deleted"])
def test_a_damaged_journal_costs_only_its_own_run(harness, tmp_path, replacement):
    write_task(tmp_path / "task")
    write_files(tmp_path, {"agent.sh": "[ $HARNESS_ROUND = 2 ] && touch done"})
    sweep = harness("run", "tasks=task", "agent=script", "agent.script=agent.sh", "attempts=2", ONE_SHOT)
    journal = min(sweep.path.glob("runs/*/journal.jsonl"))
    lines = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(damaged := b"".join([*lines[:2], replacement, *lines[3:]]))
    assert "1 error" in harness("status", sweep.path).out and harness("show", journal.parent).code == 0
    assert harness("resume", sweep.path, "limits.max_continuations=1").code == 3
    assert [(row["status"], row["score"]) for row in sweep.outcomes] == [("error", None), ("passed", 1)]
    assert journal.read_bytes() == damaged
