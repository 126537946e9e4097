import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic_sweeps import run, runs, write_sweep

import harness
from harness.analysis.terminal import print_leaderboard
from harness.errors import BadInput


def only_row(*sweeps, **options):
    (row,) = harness.leaderboard(*sweeps, **options).to_dict("records")
    return row


def notes(*sweeps):
    return " ".join(harness.leaderboard(*sweeps).attrs["notes"])


def test_each_task_weighs_the_same_however_often_it_ran(sweep):
    row = only_row(sweep([run(task="easy")] * 9 + [run(task="hard", score=0.0, cost_usd=3.0)]))
    assert (row["score"], row["pass_rate"], row["cost_usd"]) == (0.5, 0.5, 2.0)
    assert (row["cost_per_solved_usd"], row["total_cost_usd"]) == (4.0, 12.0)
    assert (row["stop_max_continuations"], row["tasks"], row["graded"]) == (0.5, 2, 10)


def test_repeating_the_same_tasks_does_not_shrink_the_interval(sweep):
    once, often = (only_row(sweep(runs("a", [1, 1, 0]) * times)) for times in (1, 50))
    assert (once["ci_low"], once["ci_high"]) == (often["ci_low"], often["ci_high"])


@pytest.mark.parametrize("status", ["error", "cancelled"])
def test_one_pass_among_nine_ungraded_runs_is_never_a_plain_100_percent(sweep, command, status):
    ungraded = [run("lucky", f"t{index}", None, status=status) for index in range(1, 10)]
    folder = sweep([run("lucky", "t0"), *ungraded, *runs("steady", [0.2] * 10)])
    board = harness.leaderboard(folder)
    assert list(board.entry) == ["steady", "lucky"]
    lucky = board.iloc[1]
    assert (lucky.score, lucky.score_best, lucky.score_graded, lucky.pass_rate) == (0.1, 1, 1, 0.1)
    assert (lucky.graded, lucky.planned, lucky.complete, lucky.ci_high) == (1, 10, False, 1)
    for style in ("table", "markdown", "latex"):
        line = next(
            line for line in command("leaderboard", folder, "--format", style).splitlines() if "lucky" in line
        )
        assert "10.0-100.0" in line and "*" in line and "1/10" in line
        assert " 100.0%" not in line and " 100.0\\%" not in line


def test_an_entry_with_no_graded_run_could_be_anything(sweep):
    row = only_row(sweep(runs("a", [None, None])))
    assert (row["score"], row["score_best"], row["ci_low"], row["ci_high"]) == (0, 1, 0, 1)
    assert np.isnan(row["score_graded"]) and np.isnan(row["cost_usd"])


def test_pass_at_k_is_estimated_only_where_every_task_has_k_attempts(sweep, command):
    folder = sweep([run(score=score) for score in (1, 0, 0, 0)])
    row = only_row(folder, k=[1, 2, 4, 5])
    assert [row[f"pass@{k}"] for k in (1, 2, 4)] == pytest.approx([0.25, 0.5, 1])
    assert (row["pass^2"], np.isnan(row["pass@5"])) == (0, True)
    assert only_row(folder)["pass@4"] == 1
    assert "not estimable" in command("leaderboard", sweep([run(score=0.0)] * 2), "--k", "5")
    assert np.isnan(only_row(folder, sweep([run(task="once")]), k=[2])["pass@2"])


def test_the_gap_the_cache_and_the_first_round(sweep):
    tokens = {"input_tokens": 150, "cache_read_tokens": 800, "cache_write_tokens": 50}
    overfit = run(task="x", score=0.25, gate_score=1.0, grade_score=0.25, first_round_score=0.0, **tokens)
    row = only_row(sweep([overfit, run(task="no grade", gate_score=1.0)]))
    assert (row["gate_grade_gap"], row["cache_hit_share"], row["first_round_score"]) == (0.75, 0.8, 0.5)


def test_one_unknown_price_makes_the_cost_unknown_not_smaller(sweep):
    row = only_row(sweep([run(task="x"), run(task="y", cost_usd=None)]))
    assert np.isnan([row["cost_usd"], row["cost_per_solved_usd"], row["total_cost_usd"]]).all()
    assert not row["on_frontier"]


def test_a_call_without_usage_leaves_an_estimate_and_a_note(sweep):
    folder = sweep([run(task="x"), run(task="y", cost_usd=None, budget_cost_usd=3.0)])
    row = only_row(folder)
    assert (row["cost_usd"], row["total_cost_usd"], row["on_frontier"]) == (2, 4, True)
    assert "1 run (1 of a) includes an estimate" in notes(folder)


def test_total_cost_includes_what_earned_nothing(sweep):
    row = only_row(sweep([run(), run(score=None, cost_usd=2.0, interrupted_cost_usd=4.0)]))
    assert (row["cost_usd"], row["total_cost_usd"]) == (1, 7)


def test_the_frontier(sweep):
    points = {"cheap": (0.2, 1), "wasteful": (0.2, 2), "best": (0.9, 5), "twin": (0.9, 5), "worse": (0.5, 5)}
    board = harness.leaderboard(sweep([run(name, score=s, cost_usd=c) for name, (s, c) in points.items()]))
    assert set(board.entry[board.on_frontier]) == {"cheap", "best", "twin"}
    assert list(board["rank"]) == [1, 1, 3, 4, 4]


def test_suites_are_ranked_apart_and_share_no_task_by_name(sweep):
    folder = sweep(
        [run("a", suite="x"), run("b", score=0, suite="x"), run("a", score=0, suite="y"), run("b", suite="y")]
    )
    assert list(harness.leaderboard(folder).tasks) == [2, 2]
    board = harness.leaderboard(folder, by_suite=True)
    assert list(zip(board.suite, board.entry, strict=True)) == [
        ("x", "a"),
        ("x", "b"),
        ("y", "b"),
        ("y", "a"),
    ]


def test_an_entry_is_pooled_across_sweeps_by_its_id_and_never_by_its_label(sweep):
    def variant(name, temperature):
        return run(
            "same", entry_id=name, entry_settings=json.dumps({"agent": "x", "temperature": temperature})
        )

    board = harness.leaderboard(
        sweep([variant("cold", 0)]), sweep([variant("hot", 1)]), sweep([variant("hot", 1)])
    )
    assert dict(zip(board.entry, board.planned, strict=True)) == {
        "same (temperature=0)": 1,
        "same (temperature=1)": 2,
    }


def test_namesakes_that_differ_late_in_a_long_setting_still_get_different_labels(sweep):
    twins = [run("same", entry_id=end, entry_settings=json.dumps({"prompt": "x" * 99 + end})) for end in "ab"]
    assert harness.leaderboard(sweep(twins)).entry.nunique() == 2


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"task_digest": "v2"}, "newest version counts, and a ran an older one of s/t."),
        ({"max_turns": None}, "max_turns differs on 1 task (s/t). It is unlimited for b; 250 for a."),
        ({"memory_mb": 4096}, "memory_mb differs"),
        ({"network": "public"}, "public for b"),
        ({"suite": "copy"}, "count once in each: s/t, copy/t"),
        ({"task": "u"}, "1 of 2 tasks (s/t) are missing from b"),
    ],
)
def test_the_table_says_how_conditions_differ(sweep, change, expected):
    assert expected in notes(sweep([run("a"), run("b") | change]))


def test_limits_that_belong_to_tasks_are_no_difference(sweep):
    folder = sweep([run(entry, f"t{turns}", max_turns=turns) for entry in "ab" for turns in (5, 9)])
    assert "differ" not in notes(folder)


def test_the_limits_of_the_oracle_and_nop_are_no_difference(sweep):
    assert "differ" not in notes(
        sweep([run("a", max_continuations=3), run("b", agent="nop", max_continuations=0)])
    )


def test_an_entry_with_many_provider_faults_is_named(sweep):
    shaky, sound = run("shaky", turns=40, retries=9, refusals=3), run("sound", turns=400, retries=9)
    assert "shaky had 9 retries and 3 refusals in 40 turns." in notes(sweep([shaky, sound]))
    assert "sound had" not in notes(sweep([shaky, sound]))


def test_tasks_that_nothing_has_passed_are_named(sweep):
    tasks = {"sound": (0.0, True), "solved": (1.0, False), "doubtful": (0.0, False), "older": (0.0, None)}
    folder = sweep([run("a", task, score, proved=proved) for task, (score, proved) in tasks.items()])
    assert "no run has passed 1 task here (s/doubtful)" in notes(folder)


def test_helped_runs_are_left_out_and_named(sweep):
    folder = sweep([run(score=0.0), run(helped=True)])
    assert (only_row(folder)["score"], only_row(folder)["planned"]) == (0, 1)
    assert "1 run that a person helped (1 of a)" in notes(folder)


def test_a_task_with_one_unscaled_reward_is_averaged_for_nobody(sweep, command):
    unscaled = run("a", "speed", None, status="passed", unscaled=True, reward=40.0)
    folder = sweep([unscaled, run("b", "speed", 1.0, reward=1.0), run("a", score=0.5), run("b", score=0.25)])
    overall, raw = json.loads(command("leaderboard", folder, "--format", "json"))
    assert [(row["score"], row["complete"]) for row in overall["rows"]] == [(0.5, True), (0.25, True)]
    assert {row["entry"]: row["reward"] for row in raw["rows"]} == {"a": 40, "b": 1}


@pytest.mark.parametrize(
    "outcomes", [[], [run(helped=True)], [run(score=None, status="passed", unscaled=True)]]
)
@pytest.mark.parametrize("style", ["table", "markdown", "csv", "json", "latex"])
def test_nothing_to_rank_is_not_a_crash(sweep, command, outcomes, style):
    assert command("leaderboard", sweep(outcomes), "--format", style, "--at", "rounds=1")


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.sampled_from("wxyz"), st.none() | st.floats(0, 1)), min_size=1
    )
)
def test_scores_agree_with_a_pandas_group_by(tmp_path_factory, outcomes):
    folder = write_sweep(tmp_path_factory.mktemp("sweep"), [run(*outcome) for outcome in outcomes])
    table, board = harness.read_table("outcomes", folder), harness.leaderboard(folder).set_index("entry")
    for column, ungraded in (("score", 0), ("score_best", 1), ("score_graded", np.nan)):
        cells = table.score.fillna(ungraded).groupby([table.entry, table.task]).mean().unstack()
        expected = cells.fillna(ungraded).mean(axis=1)
        assert board[column].to_dict() == pytest.approx(expected.to_dict(), nan_ok=True, abs=1e-11)
    assert board.score.is_monotonic_decreasing


def test_tables_of_several_sweeps_say_where_each_row_is_from(sweep):
    folders = [sweep([run()]), sweep([run()])]
    table = harness.read_table("outcomes", *folders)
    assert list(table.run_id) == ["run-0"] * 2 and list(table.sweep) == [str(folder) for folder in folders]


def test_a_table_filtered_and_saved_again_by_pandas_still_reads(sweep):
    folder = sweep(runs("a", [1, 0, 1]) + runs("b", [1]))
    path = folder / "outcomes.parquet"
    pd.read_parquet(path).query("entry == 'a'").to_parquet(path, row_group_size=2)
    assert only_row(folder)["score"] == pytest.approx(2 / 3)


def test_a_column_that_is_younger_than_a_table_reads_as_null(sweep):
    folder = sweep(runs("a", [1, 0]))
    path = folder / "outcomes.parquet"
    pq.write_table(pq.read_table(path).drop_columns(["agent_s", "isolation", "host"]), path)
    assert only_row(folder)["score"] == 0.5 and np.isnan(only_row(folder)["agent_s"])
    assert harness.read_table("outcomes", folder).host.isna().all()


def test_what_would_count_runs_twice_is_refused(sweep, tmp_path):
    folder = sweep([run()])
    with pytest.raises(BadInput, match="given twice"):
        harness.leaderboard(folder, folder / ".." / folder.name)
    with pytest.raises(BadInput, match="regrade or a copy"):
        harness.leaderboard(folder, sweep([run()]), shutil.copytree(folder, tmp_path / "regraded"))
    never_started = [run(score=None, status="cancelled", started_at=None)]
    assert only_row(sweep(never_started), sweep(never_started))["planned"] == 2


def test_what_is_not_a_readable_sweep_is_refused(sweep, tmp_path):
    with pytest.raises(BadInput, match="not a sweep"):
        harness.leaderboard(tmp_path)
    path = sweep([run()]) / "outcomes.parquet"
    table = pq.read_table(path)
    for damage, message in (
        (lambda: pq.write_table(table.replace_schema_metadata({"harness_format": "99"}), path), "Upgrade"),
        (lambda: pq.write_table(table.drop_columns("score"), path), "lacks score"),
        (lambda: path.write_bytes(b"PAR1"), "Cannot read"),
    ):
        damage()
        with pytest.raises(BadInput, match=message):
            harness.leaderboard(path.parent)


@pytest.mark.parametrize(
    "option",
    [
        "--k=0",
        "--k=two",
        "--columns=nope",
        "--at=cost",
        "--at=joy=1",
        "--at=rounds=1.5",
        "--at=tokens=-1",
        "--at=cost_usd=nan",
    ],
)
def test_bad_options_are_refused(sweep, command, option):
    with pytest.raises(BadInput):
        command("leaderboard", sweep([run()]), option)


def test_a_sweep_ends_with_the_same_table_and_no_heavy_import(sweep, command, capsys):
    folder = sweep(runs("a", [1, 0.5] * 20) + runs("b", [0, None] * 20))
    print_leaderboard([folder])
    assert capsys.readouterr().out == command("leaderboard", folder)
    program = f"""
import sys, harness, harness.cli.commands.analysis
assert "numpy" not in sys.modules
from harness.analysis.terminal import print_leaderboard
print_leaderboard([{str(folder)!r}])
assert not {{"pandas", "scipy.stats", "pyarrow.dataset", "plotly"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
