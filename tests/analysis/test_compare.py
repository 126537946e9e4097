import pytest
from synthetic_sweeps import run, runs

import harness
from harness.errors import BadInput


def only_pair(folder):
    (pair,) = harness.compare(folder).itertuples()
    return pair


def test_pairing_finds_a_difference_that_overlapping_intervals_hide(sweep):
    folder = sweep(runs("a", [1] * 18 + [0] * 12) + runs("b", [1] * 10 + [0] * 20))
    a, b = harness.leaderboard(folder).itertuples()
    assert a.ci_low < b.ci_high and a.tied_with == b.tied_with == []
    pair = only_pair(folder)
    assert (pair.verdict, pair.a_ahead, pair.b_ahead) == ("A better", 8, 0)
    assert (pair.difference, pair.p_value) == pytest.approx((8 / 30, 2 / 2**8))
    assert 0 < pair.ci_low < pair.difference < pair.ci_high


def test_many_attempts_on_few_tasks_settle_this_suite_but_not_tasks_like_these(sweep):
    folder = sweep((runs("a", [1] * 3) + runs("b", [0] * 3)) * 30)
    pair = only_pair(folder)
    assert (pair.verdict, pair.p_value, pair.suite_verdict) == ("tied", 0.25, "A better")
    assert pair.ci_low < 0 < 0.9 < pair.suite_ci_low
    assert list(harness.leaderboard(folder).tied_with) == [[], []]
    assert "takes at least 6." in harness.compare(folder).attrs["notes"][-1]


def test_a_tie_that_no_result_could_break_says_so(sweep):
    folder = sweep(runs("a", [1] * 3) + runs("b", [0] * 3))
    assert list(harness.leaderboard(folder).tied_with) == [[2], [1]]
    assert "Run more attempts" in harness.leaderboard(folder).attrs["notes"][-1]


def test_tied_names_exactly_one_entry_where_ranks_are_shared(sweep, command):
    steady, erratic = [0.5] * 20, [1] * 10 + [0] * 10
    folder = sweep(runs("steady", steady) + runs("erratic", erratic) + runs("low", [0.4] * 20))
    board = harness.leaderboard(folder)
    assert list(zip(board.entry, board["rank"], board.place, board.tied_places, strict=True)) == [
        ("erratic", 1, "1a", ["1b", "3"]),
        ("steady", 1, "1b", ["1a"]),
        ("low", 3, "3", ["1a"]),
    ]
    lines = [line.split() for line in command("leaderboard", folder).splitlines() if "20/20" in line]
    assert [(words[0], words[5]) for words in lines] == [("1a", "1b-3"), ("1b", "1a"), ("3", "1a")]


def test_more_comparisons_need_more_evidence(sweep):
    two = runs("a", [1] * 6) + runs("b", [0] * 6)
    assert only_pair(sweep(two)).verdict == "A better"
    pairs = harness.compare(sweep(two + runs("c", [1, 0] * 3)))
    assert set(pairs.verdict) == {"tied"}
    assert "takes at least 7." in pairs.attrs["notes"][-1]
    assert pairs.p_adjusted.min() == pytest.approx(3 * 2 / 2**6)


def test_only_shared_tasks_count_even_against_the_ranking(sweep):
    easy = [run("a", f"easy{index}") for index in range(30)]
    pair = only_pair(sweep(easy + runs("a", [0] * 8) + runs("b", [0.5] * 8)))
    assert (pair.a, pair.verdict, pair.tasks, pair.difference) == ("a", "B better", 8, -0.5)


def test_entries_without_a_shared_task_are_untested(sweep, command):
    folder = sweep([run("a", "x"), run("b", "y", 0.0)])
    assert "untested" in command("compare", folder)
    assert list(harness.leaderboard(folder).tied_with) == [[2], [1]]


def test_an_outage_wins_nothing_for_either_side(sweep):
    assert only_pair(sweep(runs("a", [1] * 12) + runs("b", [1] + [None] * 11))).verdict == "tied"
    lucky = only_pair(sweep(runs("a", [1] * 8 + [None] * 12) + runs("b", [0] * 8 + [1] * 12)))
    assert (lucky.verdict, lucky.complete) == ("tied", False)
    assert only_pair(sweep(runs("a", [1] * 12) + runs("b", [0] * 11 + [None]))).verdict == "A better"


def test_the_tasks_that_differ_come_largest_first(sweep, command):
    folder = sweep(runs("a", [1, 0.6, 0, *[1] * 12]) + runs("b", [1, 0.5, 0.9, *[0.5] * 12]))
    tasks = harness.compare(folder, by_task=True)
    assert (tasks.task.iloc[0], tasks.task.iloc[-1], len(tasks)) == ("t2", "t1", 14)
    assert "4 smaller differences not shown" in command("compare", folder)
    assert "s/t1 " in command("compare", folder, "--all-tasks")


def test_one_entry_is_refused(sweep):
    with pytest.raises(BadInput, match="two entries"):
        harness.compare(sweep([run()]))
