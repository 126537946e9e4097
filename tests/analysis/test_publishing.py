"""What is made to be published holds nothing that would spoil a task."""

import json
import re
from types import SimpleNamespace

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from report_contents import everything_in
from synthetic_sweeps import run, runs, step

import harness
from harness.analysis.public import PUBLIC_TEXT
from harness.errors import BadInput
from harness.inspection.predictions import _name_of
from harness.records.labels import distinctions
from harness.records.tables.columns import SCHEMAS
from harness.sweep.plan import cell_name

SECRET_SETTINGS = (
    *("agent.cli.env.TOKEN", "agent.cli.files.auth.json.key", "agent.cli.install"),
    *("extra_request.api_key", "extra_request.extra_headers.x", "a.setting.yet.to.come"),
)


@pytest.fixture
def marked(sweep):
    """Every column of text that is not named as public holds a marker, columns yet to come included."""

    def markers(table):
        text = [field.name for field in SCHEMAS[table] if field.type == pa.string()]
        return {name: f"SECRET-{name}" for name in text if name not in PUBLIC_TEXT.get(table, ["run_id"])}

    grade = step(1, 0.5, 1, gate="grade", is_grade=True, **markers("gates"))
    case = markers("cases") | {"round": 1, "gate": "grade", "passed": False}
    shared = markers("outcomes") | {"tags": '["cpu", "difficulty=hard", "answer=SECRET-tag"]'}

    def namesake(number, label="a", **columns):
        settings = {"agent": "a", "extra_request.stop": ["SECRET"]}
        settings |= dict.fromkeys(SECRET_SETTINGS, f"SECRET{number}")
        columns |= shared | {"entry_id": f"id-{number}", "entry_settings": json.dumps(settings)}
        return run(label, score=0.5, steps=[grade], cases=[case], **columns)

    stored = "a agent.cli.env.TOKEN=SECRET3 extra_request.stop=['SECRET']"
    parent = f"{cell_name(SimpleNamespace(name='t', key='s/t'), stored, 'id-3')}_1"
    fork = {"entry_id": "fork", "entry_settings": json.dumps({"fork.parent": f"sweep/{parent}"})} | shared
    folder = sweep(
        [
            *(namesake(1), namesake(2), namesake(3, stored, run_id=parent)),
            run(f"a, fork of {parent} at round 1", **fork),
        ]
    )
    call = {"run_id": parent, "served_model": "/SECRET/model.gguf", "requested_model": "SECRET"}
    pq.write_table(pa.Table.from_pylist([call], SCHEMAS["usage"]), folder / "usage.parquet")
    return folder


def test_the_report_holds_no_marker_unless_it_is_private(marked, command):
    command("report", marked)
    assert "SECRET" not in everything_in(marked / "report.html")
    assert "Held-out grade" in everything_in(marked / "report.html")
    private = everything_in(harness.report(marked, private=True))
    assert all(f"SECRET-{name}" in private for name in ("output", "name", "detail", "error"))


@pytest.mark.parametrize("options", [["report"], ["report", "--private"], ["leaderboard"]])
def test_the_data_holds_no_marker(marked, command, tmp_path, options):
    command(*options, marked, "--data", tmp_path / "data")
    files = sorted((tmp_path / "data").iterdir())
    assert [path.stem for path in files] == sorted(SCHEMAS)
    assert "SECRET" not in str([pq.read_table(path).to_pylist() for path in files])
    assert json.loads(harness.read_table("outcomes", tmp_path / "data").tags[0]) == ["cpu", "difficulty=hard"]


def test_digests_keep_namesakes_apart_and_their_runs_known(marked, command, tmp_path):
    data = tmp_path / "data"
    command("leaderboard", marked, "--data", data)
    assert harness.leaderboard(data).entry.nunique() == 4
    pd.testing.assert_frame_equal(harness.leaderboard(data), harness.leaderboard(marked))
    command("leaderboard", marked, "--only", "entry:id-3", "--data", data)
    with pytest.raises(BadInput, match="hold the same runs"):
        harness.leaderboard(marked, data)


def test_a_new_label_shows_only_what_is_known_to_be_no_secret():
    plain = {"reasoning": "high", "limits.max_tokens": 9, "extra_request.top_p": 0.5}
    secret = {"extra_request.api_key": 123456789, "extra_request.user": "SECRET"}
    added, _ = distinctions(["a", "a"], [plain | secret, {}])
    assert added.startswith("reasoning=high limits.max_tokens=9 extra_request.top_p=0.5 ")
    assert added.count("=#") == 2 and "SECRET" not in added and "123456789" not in added


def test_runs_stay_outdated_in_data_that_holds_no_newer_version(sweep, command, tmp_path):
    old = sweep(runs("a", [1, 0.2]) + runs("b", [0, 0.6]))
    new, data = sweep(runs("c", [1, 1], task_digest="v2")[:1]), tmp_path / "data"
    command("leaderboard", old, new, "--exclude", "entry:c", "--data", data)
    assert list(harness.leaderboard(data).entry) == ["b", "a"]
    pd.testing.assert_frame_equal(harness.leaderboard(data), harness.leaderboard(old, new, exclude="entry:c"))
    undone = sweep(runs("d", [0, 0]))
    assert list(harness.leaderboard(data, undone).entry) == ["a", "b", "d"]


def test_the_data_gives_the_same_results_as_its_sweeps(sweep, command, tmp_path):
    def played(entry, first, scores, **columns):
        return runs(entry, scores, steps=[step(1, first, 0.5)], rounds=2, **columns)

    old = sweep(played("a", 0.1, [1, 0, None, 1]) + played("b", 0.2, [1, 1, 0.5]) + [run("a", helped=True)])
    new = sweep([*played("c", 0.3, [1, 0.5]), run("a", "t2", 0.25), run("b", "t1", 0.0, task_digest="v2")])
    (new / "plan.json").write_text(json.dumps({"format_version": 1, "reused": [str(old)]}))
    data = tmp_path / "site/data"
    for _ in range(2):  # Publishing again replaces the last copy.
        command("report", new, "--exclude", "t3", "--data", data, "--output", data / "index.html")
    for function, options in (
        (harness.leaderboard, {}),
        (harness.leaderboard, {"at": {"cost_usd": 0.6}}),
        (harness.compare, {}),
        (harness.budget_curves, {}),
    ):
        pd.testing.assert_frame_equal(function(data, **options), function(new, exclude="t3", **options))
    assert command("report", data)


def test_the_data_never_overwrites_a_sweep(sweep, command):
    folder = sweep([run(error="kept")])
    for target in (folder, folder / "outcomes.parquet"):
        with pytest.raises(BadInput, match="would overwrite"):
            command("report", folder, "--data", target)
    assert harness.read_table("outcomes", folder).error[0] == "kept"


def test_predictions_go_by_a_name_without_secrets():
    columns = {"entry": "a agent.cli.env.T=SECRET", "entry_settings": '{"agent.cli.env.T": "SECRET"}'}
    assert re.fullmatch(r"a-agent\.cli\.env\.T-[0-9a-f]{8}", _name_of(SimpleNamespace(columns=columns)))
