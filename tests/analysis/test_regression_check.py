import json
import shutil

import pytest
from markdown_it import MarkdownIt
from synthetic_sweeps import run, runs

import harness
from harness.errors import BadInput


def verdicts(new, old):
    frame = harness.compare(new, baseline=old)
    return list(zip(frame.entry, frame.baseline, frame.verdict, strict=True))


def test_the_same_entry_is_kept_apart_and_a_real_drop_fails(sweep, command):
    old, new = sweep(runs("a", [1, 1, 1, 0.5]) * 3), sweep(runs("a", [1, 0, 0.5, 0.6]) * 3)
    [row] = harness.compare(new, baseline=old).itertuples()
    assert (row.verdict, row.baseline_score, row.score) == ("worse", 0.875, pytest.approx(0.525))
    assert row.suite_ci_low < row.difference < row.suite_ci_high < 0
    assert list(harness.compare(new, baseline=old, by_task=True).task) == ["t1", "t2"]
    markdown = command("compare", new, "--baseline", old, "--format", "markdown", code=1)
    assert markdown.startswith("### Worse than the baseline: a\n")
    assert MarkdownIt().enable("table").render(markdown).count("<table>") == 2
    assert "| a | s/t1 | 100.0% (3) | 0.0% (3) | -100.0 |" in markdown
    assert "better" in command("compare", old, "--baseline", new)


def test_noise_passes_and_still_lists_the_tasks_that_got_worse(sweep, command, tmp_path):
    old, new = sweep(runs("a", [1, 1, 0, 1, 0, 1])), sweep(runs("a", [1, 0, 0, 1, 1, 0]))
    output = command("compare", new, "--baseline", old)
    assert "no clear change" in output and "s/t5" in output and "s/t4" not in output
    assert "No drop" in command("compare", shutil.copytree(old, tmp_path / "copy"), "--baseline", old)


def test_losing_all_of_five_tasks_is_a_drop_and_fewer_runs_say_that_they_cannot_show_one(sweep, command):
    command("compare", sweep(runs("a", [0] * 5)), "--baseline", sweep(runs("a", [1] * 5)), code=1)
    few = command("compare", sweep(runs("a", [0] * 4)), "--baseline", sweep(runs("a", [1] * 4)))
    assert "could not show any drop" in few


def test_an_outage_is_neither_a_drop_nor_a_pass(sweep, command):
    old = sweep(runs("a", [1] * 10))
    assert "Undecided" in command("compare", sweep(runs("a", [None] * 10)), "--baseline", old, code=3)
    command("compare", sweep(runs("a", [0] * 9 + [None])), "--baseline", old, code=1)


def test_a_baselines_lost_runs_matter_only_if_they_could_hide_a_drop(sweep, command):
    new = sweep(runs("a", [1] * 5 + [0] * 5))
    command("compare", new, "--baseline", sweep(runs("a", [1] * 5 + [0] * 4 + [None])))
    command("compare", new, "--baseline", sweep(runs("a", [1] * 5 + [None] * 5)), code=3)


def test_entries_find_their_baselines(sweep):
    def of(*entries):
        return sweep([one for entry, columns in entries for one in runs(entry, [1] * 9, **columns)])

    renamed = {"entry_id": "id-b", "entry_settings": "{}"}
    old = of(("a", {}), ("b", {}), ("c", {}), ("old model", {}))
    new = of(("a", {"entry_id": "tuned"}), ("b2", renamed), ("c", {}), ("new model", {}))
    assert [row[:2] for row in verdicts(new, old)] == [
        ("a", "a"),
        ("b2", "b"),
        ("c", "c"),
    ]
    assert verdicts(of(("x", {})), of(("y", {}))) == [("x", "y", "no clear change")]
    with pytest.raises(BadInput, match="Nothing can be compared"):
        harness.compare(of(("x", {})), baseline=old)


def test_an_added_entry_is_not_held_to_an_unrelated_one(sweep, command):
    old = sweep(runs("oracle", [1] * 9) + runs("a", [0.5] * 9))
    new = sweep(runs("a", [0.5] * 9) + runs("b", [0] * 9))
    assert "for want of a match" in command("compare", new, "--baseline", old)


def test_a_sweep_cannot_be_its_own_baseline(sweep, command, tmp_path):
    one, other = sweep([run()]), sweep([run()])
    (tmp_path / "latest").symlink_to(one)
    for new in ([one], [other, tmp_path / "latest"]):
        with pytest.raises(BadInput, match="also the baseline"):
            command("compare", *new, "--baseline", one)


def test_tasks_that_changed_or_are_new_are_named_and_not_compared(sweep, command):
    old = sweep(runs("a", [1] * 6) * 3)
    new = sweep([*runs("a", [1] * 5), run("a", "t5", 0.0, task_digest="v2"), run("a", "added", 0.0)] * 3)
    check, _ = json.loads(command("compare", new, "--baseline", old, "--format", "json"))
    assert (check["rows"][0]["tasks"], check["rows"][0]["difference"]) == (5, 0)
    assert "2 tasks that one side lacks or ran in another version" in " ".join(check["notes"])


@pytest.mark.parametrize("name", ["compare", "leaderboard"])
@pytest.mark.parametrize(("floor", "code"), [("0.6", 0), ("60%", 0), ("0.7", 3), ("0.81", 1)])
def test_a_floor(sweep, command, name, floor, code):
    command(name, sweep(runs("a", [1, 1, 1, 0, None])), "--fail-under", floor, code=code)


def test_a_floor_is_for_the_new_runs_alone(sweep, command):
    good, poor = sweep(runs("a", [1, 1])), sweep(runs("a", [1, 0]))
    command("compare", good, "--baseline", poor, "--fail-under", "0.9")
    assert "Entries under 90.0%" in command(
        "compare", poor, "--baseline", good, "--fail-under", "0.9", code=1
    )


def test_a_later_baseline_does_not_outdate_the_runs_under_the_floor(sweep, command):
    new = sweep(runs("a", [1, 0]))
    old = sweep([run("a", "t0"), run("a", "t1", task_digest="v2"), run("oracle", "t0")])
    command("compare", new, "--baseline", old, "--exclude", "oracle", "--fail-under", "0.9", code=1)


def test_a_floor_counts_the_runs_that_are_reused_from_the_baseline(sweep, command):
    old, new = sweep(runs("a", [1] * 19)), sweep([run("a", "t0", 0.0)])
    (new / "plan.json").write_text(json.dumps({"format_version": 1, "reused": [str(old)]}))
    assert "No entry is under" in command("compare", new, "--baseline", old, "--fail-under", "0.9")


@pytest.mark.parametrize("floor", ["80", "nan", "high", "-0.1"])
def test_a_floor_that_is_no_score_is_refused(sweep, command, floor):
    with pytest.raises(BadInput, match="from 0 to 1"):
        command("compare", sweep([run()]), f"--fail-under={floor}")
