"""What is made to be published holds nothing that would spoil a task."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from report_contents import everything_in
from synthetic_sweeps import run, runs, step

import harness
from harness.analysis.public import PUBLIC_TEXT
from harness.errors import BadInput
from harness.records.tables.columns import SCHEMAS


@pytest.fixture
def marked(sweep):
    """Every column of text that is not named as public holds a marker, columns yet to come included."""

    def markers(table):
        text = [field.name for field in SCHEMAS[table] if field.type == pa.string()]
        return {name: f"SECRET-{name}" for name in text if name not in PUBLIC_TEXT.get(table, ["run_id"])}

    grade = step(1, 0.5, 1, gate="grade", is_grade=True, **markers("gates"))
    case = markers("cases") | {"round": 1, "gate": "grade", "passed": False}
    metadata = {
        "tags": '["cpu", "difficulty=hard", "answer=SECRET-tag"]',
        "entry_settings": '{"agent": "a", "agent.env.TOKEN": "SECRET-token"}',
    }
    return sweep([run(score=0.5, steps=[grade], cases=[case], **markers("outcomes"), **metadata)])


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
