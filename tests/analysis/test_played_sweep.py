"""Analysis of what `harness run` really writes, from containers and a scripted model."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect
from report_contents import everything_in

import harness

TASK = {
    "instruction": "Write the numbers 1 to 4 into answer.txt, one a line.",
    "gates": [{"name": "four-lines", "command": "wc -l answer.txt; test $(wc -l < answer.txt) = 4"}],
    "grade": {"command": "python3 /heldout/grade.py"},
    "limits": {"max_turns": 10},
}
GRADE = """
import json, os, pathlib
answer = pathlib.Path("answer.txt").read_text().split()
cases = [{"name": f"has-{n}", "passed": n in answer} for n in "1234"]
dot = "data:image/png;base64,"
dot += "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
cases[2]["frames"], cases[3]["frames"] = [dot, dot], ["https://example.com/a.png", 60]
score = sum(case["passed"] for case in cases) / 4
pathlib.Path(os.environ["HARNESS_REPORT"]).write_text(json.dumps({"score": score, "cases": cases}))
raise SystemExit(score < 1)
"""
# Every call costs a dollar. Round 1 takes three calls and round 2 takes two.
SCRIPT = {
    "usage": {"input": 1000, "output": 0},
    "scenes": [
        {"round": 1, "turns": [{"shell": "seq 1 > answer.txt"}, {"shell": "seq 2 > answer.txt"}]},
        {"round": 2, "turns": [{"text": "Two were missing.", "shell": "seq 4 > answer.txt"}]},
    ],
}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("played")
    (folder / "count/heldout").mkdir(parents=True)
    (folder / "count/heldout/grade.py").write_text(GRADE)
    (folder / "count/task.yaml").write_text(yaml.safe_dump(TASK))
    (folder / "counter.yaml").write_text(yaml.safe_dump(SCRIPT))
    settings = ["tasks=count", "model=scripted/counter", f"providers.scripted.scripts={folder}"]
    settings += ["price={input:1000,output:0}", "probes=20", "output=sweep"]
    command = [Path(sys.executable).with_name("harness"), "run", *settings]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "95% CI" in result.stdout
    return folder / "sweep"


def test_rounds_and_probes_become_the_budget_curve(played):
    row = harness.leaderboard(played).iloc[0]
    assert (row.score, row.first_round_score, row.rounds, row.cost_usd) == pytest.approx((1, 0.5, 2, 5))
    scores = [harness.leaderboard(played, at={"cost_usd": cost}).score[0] for cost in (0.5, 1, 3, 5)]
    assert scores == [0, 0.25, 0.5, 1]


def test_the_default_report_holds_nothing_of_the_work_or_the_verifiers(played, command):
    markers = ["has-3", "answer.txt", "Two were missing", "ABSK+kcQ"]
    for options, expected in ((["--private"], markers), ([], [])):
        command("report", played, *options)
        assert [marker for marker in markers if marker in everything_in(played / "report.html")] == expected


def test_a_run_page_has_feedback_diffs_cases_and_conversation(played, open_report):
    page = open_report(played, "--private")
    page.locator(".heat a").click()
    first, second = page.locator(".round").nth(0), page.locator(".round").nth(1)
    expect(first).to_contain_text("2 of 4 cases passed")
    expect(first.locator(".frames p")).to_have_text(["has-3"])
    for title in ("Expected picture", "Got picture"):
        expect(first.get_by_alt_text(title)).to_have_js_property("naturalWidth", 1)
    expect(second.locator("details", has_text="Feedback")).to_contain_text("2 answer.txt")
    expect(second.locator(".diff .added")).to_have_text(["+3", "+4"])
    page.get_by_role("button", name="Conversation").click()
    expect(page.get_by_text("Two were missing.")).to_be_visible()
    expect(page.locator(".message.call").last).to_contain_text("seq 4 > answer.txt")
