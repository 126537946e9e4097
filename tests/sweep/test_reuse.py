"""Adding a model or fixing a task plays only what is missing."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write_task

import harness as api
from harness.config.settings import Job
from harness.sweep.planning import _sampled

SOLVED = {"solution/solve.sh": "touch done"}


def played(sweep):
    return sorted((row["task"], row["agent"], row["attempt"]) for row in sweep.outcomes)


def test_only_missing_runs_are_played_and_the_leaderboard_has_all(harness, tmp_path):
    for name in "ab":
        write_task(tmp_path / "suite" / name, SOLVED)
    first = harness("run", "tasks=suite", "agent=oracle")
    both = ["-m", "tasks=suite", "agent=oracle,nop"]
    second = harness("run", *both, f"reuse={first.path}")
    assert played(second) == [("a", "nop", 1), ("b", "nop", 1)] and "oracle" in second.out

    write_task(tmp_path / "suite/b", SOLVED, instruction="Corrected.")
    listed = harness("run", *both, f"reuse={second.path}", "dry_run=true").out
    assert "hold 2 of the runs" in listed and "suite/b, nop: 1 of 1" in listed and "suite/a, " not in listed
    third = harness("run", *both, f"reuse=[{first.path},{second.path}]")
    assert played(third) == [("b", "nop", 1), ("b", "oracle", 1)]
    assert list(api.leaderboard(third.path).graded) == [2, 2]

    nothing = harness("run", *both, f"reuse={third.path}")
    assert (nothing.code, played(nothing)) == (0, []) and "2/2" in nothing.out
    assert harness("resume", nothing.path, "attempts=2").code == 0
    assert {attempt for *_, attempt in played(nothing)} == {2}


def test_a_folder_that_is_no_sweep_is_refused(harness, tmp_path):
    write_task(tmp_path / "task")
    refused = harness("run", "tasks=task", "agent=nop", "reuse=task")
    assert refused.code == 2 and "is not a sweep" in refused.err


def test_a_sample_is_the_same_for_every_entry(harness):
    listed = harness("run", "-m", "suite=basics", "agent=oracle,nop", "sample=2", "dry_run=true").out
    assert "Tasks (2)" in listed and "4 runs." in listed


@given(st.sets(st.text(max_size=4), max_size=20), st.integers(1, 20), st.integers())
def test_a_larger_sample_holds_a_smaller_one(names, size, seed):
    tasks = dict.fromkeys(sorted(names))
    small, large = (
        _sampled(tasks, Job.model_construct(sample=n, sample_seed=seed)) for n in (size, size + 1)
    )
    assert small.keys() <= large.keys() and len(small) == min(size, len(names))


def test_it_says_why_runs_that_look_alike_are_not_reused(harness, tmp_path, caplog):
    write_task(tmp_path / "task")
    first = harness("run", "tasks=task", "agent=nop", "limits.timeout_s=50")
    again = ["run", "tasks=task", "agent=nop", f"reuse={first.path}", "dry_run=true"]
    harness(*again, "limits.timeout_s=50")
    assert "reuse:" not in caplog.text
    harness(*again)
    assert "differ in limits.timeout_s" in caplog.text
    write_task(tmp_path / "task", instruction="Corrected.")
    harness(*again, "limits.timeout_s=50")
    assert "task are on another version" in caplog.text


def test_a_sweep_cannot_stand_in_for_its_own_regrade(harness, tmp_path):
    write_task(tmp_path / "task")
    original = harness("run", "tasks=task", "agent=nop")
    write_task(tmp_path / "task", gates=[{"command": "true"}])
    regraded = harness("regrade", original.path)
    later = harness("run", "tasks=task", "agent=nop", "attempts=2", f"reuse={regraded.path}")
    assert list(api.leaderboard(later.path).score) == [1]
    with pytest.raises(api.BadInput, match="is a regrade of"):
        api.leaderboard(original.path, later.path)
