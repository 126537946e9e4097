"""Entries are added, and tasks are added, fixed and dropped."""

import json
import shutil
from datetime import UTC, datetime

import pytest
from synthetic_sweeps import run, runs

import harness
from harness.errors import BadInput


def board(*sweeps, columns=("score", "graded", "planned"), **options):
    frame = harness.leaderboard(*sweeps, **options)
    return {row["entry"]: tuple(row[name] for name in columns) for row in frame.to_dict("records")}


def notes(*sweeps, **options):
    return " ".join(harness.leaderboard(*sweeps, **options).attrs["notes"])


def on(day):
    return datetime(2026, 3, day, tzinfo=UTC)


def reusing(folder, *sources, **more):
    plan = {"format_version": 1, "reused": [str(source) for source in sources], **more}
    (folder / "plan.json").write_text(json.dumps(plan))
    return folder


def test_tasks_that_an_entry_lacks_are_ungraded(sweep):
    folders = sweep(runs("old", [1] * 8) * 2), sweep(runs("twin", [1] * 8 + [0, 0]) * 2)
    assert board(*folders) == {"old": (0.8, 16, 20), "twin": (0.8, 20, 20)}
    assert board(*folders, columns=["rank", "complete", "score_best", "tied_places"]) == {
        "old": (1, False, 1, ["1b"]),
        "twin": (1, True, 0.8, ["1a"]),
    }
    assert board(*folders, common_tasks=True) == {"old": (1, 16, 16), "twin": (1, 16, 16)}
    assert "2 tasks that not every entry has (s/t8, s/t9)" in notes(*folders, common_tasks=True)


def test_a_lead_that_missing_tasks_could_undo_is_a_tie(sweep):
    folder = sweep(runs("partial", [1] * 8) + runs("whole", [0.5] * 20))
    assert board(folder, columns=["rank", "tied_with"]) == {"whole": (1, [2]), "partial": (2, [1])}


def test_curves_and_smaller_budgets_count_missing_tasks_too(sweep):
    folder = sweep(runs("a", [1]) + runs("b", [1, 1]))
    assert board(folder, at={"cost_usd": 5})["a"] == (0.5, 1, 2)
    assert set(harness.budget_curves(folder).query("entry == 'a'").score) == {0.5}


def test_only_a_fixed_tasks_newest_version_counts(sweep):
    old = sweep(runs("a", [1, 0]) + runs("b", [1, 0]))
    new = sweep([run("a", "t1", 1.0, task_digest="v2")])
    assert board(old, new) == board(new, old) == {"a": (1, 2, 2), "b": (0.5, 1, 2)}
    assert "b ran an older one of s/t1" in notes(old, new)
    assert board(old, new, common_tasks=True) == {"a": (1, 1, 1), "b": (1, 1, 1)}


def test_the_newest_version_is_the_one_planned_last_whenever_it_ran(sweep):
    resumed_late = sweep([run(score=0.0, planned_at=on(1), started_at=on(9))])
    fixed = sweep([run(score=0.5, task_digest="v2", planned_at=on(2), started_at=on(2))])
    assert board(fixed, resumed_late) == {"a": (0.5, 1, 1)}
    put_back = sweep([run(planned_at=on(3), started_at=on(3))])
    assert board(put_back, fixed, resumed_late) == {"a": (0.5, 2, 2)}


def test_an_old_versions_unscaled_reward_does_not_keep_the_fixed_task_out(sweep):
    old = sweep([run(score=None, status="passed", unscaled=True, reward=7.0)])
    assert board(old, sweep([run(task_digest="v2")])) == {"a": (1, 1, 1)}


def test_the_latest_label_names_an_entry_in_any_order(sweep):
    folders = [sweep([run(label=label)]) for label in ("first", "second", None)]
    assert list(board(*folders)) == list(board(*reversed(folders))) == ["second"]


@pytest.fixture
def tagged(sweep):
    tags = {"add": ["cpu", "difficulty=easy"], "mul": ["cpu", "difficulty=hard"], "draw": ["video"]}
    scores = {"a": [1, 0.5, 0], "b, tuned": [0, 0, 1]}
    return sweep(
        [
            run(entry, task, score, tags=json.dumps(tags[task]))
            for entry in scores
            for task, score in zip(tags, scores[entry], strict=True)
        ]
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"only": "add"}, {"a": 1, "b, tuned": 0}),
        ({"only": ["s/a*", "mul"]}, {"a": 0.75, "b, tuned": 0}),
        ({"only": "cpu", "exclude": "difficulty=easy"}, {"a": 0.5, "b, tuned": 0}),
        ({"only": "add,mul,entry:a"}, {"a": 0.75}),
        ({"exclude": ["tag:video", "b, tuned"]}, {"a": 0.75}),
    ],
)
def test_tasks_tags_and_entries_can_be_chosen(tagged, command, options, expected):
    assert {entry: figures[0] for entry, figures in board(tagged, **options).items()} == expected
    words = [
        f"--{name}={one}"
        for name, given in options.items()
        for one in (given if type(given) is list else [given])
    ]
    [table] = json.loads(command("leaderboard", tagged, "--format=json", *words))
    assert {row["entry"]: row["score"] for row in table["rows"]} == expected


def test_tables_by_tag(tagged, command):
    def of_a(by):
        return dict(harness.leaderboard(tagged, by=by).query("entry == 'a'")[["tag", "score"]].values)

    assert of_a("difficulty") == {"difficulty=easy": 1, "difficulty=hard": 0.5, "no difficulty": 0}
    assert of_a("cpu") == {"cpu": 0.75, "no cpu": 0}
    assert of_a("tags") == {"cpu": 0.75, "video": 0}
    assert list(harness.compare(tagged, by="tags")[["tag", "difference"]].values.flat) == [
        "cpu",
        0.75,
        "video",
        1,
    ]
    for name in ("leaderboard", "compare"):
        assert "Tasks with difficulty=hard" in command(name, tagged, "--by", "difficulty")
        assert "difficulty=hard" in command(name, tagged, "--by", "difficulty", "--format", "csv")


def test_the_latest_tags_apply_to_older_runs(sweep):
    folders = sweep(runs("a", [1, 0])), sweep([run("b", "t0", tags='["new"]')])
    assert board(*folders, only="new") == {"a": (1, 1, 1), "b": (1, 1, 1)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only": "drew"}, "did you mean 'draw'"),
        ({"exclude": "*"}, "leave no run"),
        ({"by": "level"}, "Choose from: cpu, difficulty, video"),
    ],
)
def test_a_choice_that_names_nothing_is_refused(tagged, options, message):
    with pytest.raises(BadInput, match=message):
        harness.leaderboard(tagged, **options)


def test_entries_with_no_task_in_common_cannot_be_ranked_on_common_tasks(sweep):
    with pytest.raises(BadInput, match="No task was run by every entry"):
        harness.leaderboard(sweep([run("a", "x"), run("b", "y")]), common_tasks=True)


def test_reused_sweeps_come_along_and_count_once(sweep, tmp_path):
    first = sweep(runs("a", [1, 0]))
    second = reusing(sweep(runs("b", [1, 1])), first)
    third = reusing(sweep(runs("c", [0, 0])), second)
    expected = {"b": (1, 2, 2), "a": (0.5, 2, 2), "c": (0, 2, 2)}
    assert board(third) == board(first, third) == board(third, second, first) == expected
    assert board(third, shutil.copytree(first, tmp_path / "copy")) == expected
    (tmp_path / "elsewhere").mkdir()
    moved = first.rename(tmp_path / "elsewhere" / first.name)
    assert list(board(third)) == ["b", "c"] and f"{first.name} is no longer where it was" in notes(third)
    assert board(third, moved) == expected and "no longer" not in notes(third, moved)


def test_a_run_played_again_takes_the_place_of_the_ungraded_one_but_never_of_a_failure(sweep):
    first = sweep([run(score=0.0), run(score=None), run(score=None)])
    second = reusing(sweep([run(), run(score=None)]), first)
    assert board(second)["a"][1:] == (2, 3)
    assert board(reusing(sweep([run()]), second))["a"] == pytest.approx((2 / 3, 3, 3))
    assert board(first, sweep([run()]))["a"][1:] == (2, 4)


def test_a_sweep_with_nothing_left_to_play_still_gives_the_version_tags_and_label(sweep, command, tmp_path):
    first = sweep([run(planned_at=on(1), label="old name")])
    mistake = sweep([run(score=0.0, task_digest="v2", planned_at=on(2))])
    put_back = {key: run()[key] for key in ("suite", "task", "task_digest", "entry", "entry_id")}
    put_back |= {"planned_at": int(on(3).timestamp() * 1000), "tags": '["cpu"]', "label": "new name"}
    cell = {"name": "t", "attempts": 1, "reused": 1, "columns": put_back}
    latest = reusing(sweep([]), first, mistake, cells=[cell])
    command("leaderboard", latest, "--data", tmp_path / "data")
    assert board(latest, only="cpu") == board(tmp_path / "data", only="cpu") == {"new name": (1, 1, 1)}
