"""What a report holds, and how a run reads in it."""

import random

import pytest
from call_lines import call, result, turn, write_calls
from playwright.sync_api import expect
from report_contents import packed_pages, unpacked
from synthetic_sweeps import run, runs, step

from harness.analysis.report import packing
from harness.analysis.report import page as report_page
from harness.analysis.report.changes import by_file
from harness.errors import BadInput
from harness.records.layout import RunFolder

MARKUP = '</script><!--<img src=x onerror="window.ran=1"><a href="x">link</a> <b>&amp;</b> {{plotly}}'


def write_conversation(folder, run_id, lines):
    write_calls(RunFolder(folder / "runs" / run_id), lines)


@pytest.mark.parametrize("width", [1280, 390])
def test_a_report_from_the_tables_alone(sweep, open_report, width):
    steps = [step(1, 0.25, 0.5, output="1 of 4 right"), step(2, 1, 1)]
    cases = [{"round": 1, "gate": "tests", "name": "adc", "passed": False, "detail": "carry is wrong"}]
    folder = sweep(
        [
            *runs("strong", [1] * 8, steps=steps, cases=cases, rounds=2),
            *runs("weak/" + "long" * 20, [0.5] * 7 + [None], error="the engine went away"),
            run("strong", "other", suite="second"),
            run("strong", "t0", 0.0, helped=True),
        ]
    )
    page = open_report(folder, "--private", width=width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    expect(page.locator("#leaderboard tbody tr")).to_contain_text(["100.0%", "38.9-61.1%*"])
    expect(page.locator(".js-plotly-plot")).to_have_count(6)
    expect(page.locator("#stops .entry")).to_have_text(["gates passed", "max continuations"])
    drawn = (
        "document.querySelector('#cost_usd .plot').data.filter(line => line.name).map(line => line.y.at(-1))"
    )
    assert page.evaluate(drawn) == pytest.approx([1, 3.5 / 9])

    page.get_by_role("button", name="Suite second").click()
    page.get_by_label("All figures").check()
    expect(page.locator("#leaderboard tbody tr")).to_have_count(1)
    expect(page.locator("#leaderboard thead")).to_contain_text("Per solved")

    page.get_by_role("button", name="All suites").click()
    page.locator(".heat tr", has_text="t0").get_by_role("link").first.click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("h3")).to_have_text(["Round 125.0%", "Round 2100.0%"])
    expect(dialog.get_by_text("0 of 1 case passed")).to_be_visible()
    expect(dialog.get_by_text("carry is wrong")).to_be_visible()
    dialog.get_by_role("button", name="Run 2").click()
    expect(dialog).to_contain_text("A person helped")
    dialog.get_by_role("button", name="Close").click()
    page.get_by_role("link", name="ungraded").click()
    expect(dialog).to_contain_text("the engine went away")


def test_an_entry_without_a_price_is_named_where_its_cost_curve_would_be(sweep, open_report):
    page = open_report(sweep([run("priced"), run("scripted/demo", cost_usd=None)]))
    expect(page.locator("#budgets")).to_contain_text("their cost is unknown: scripted/demo.")


def test_text_stays_text_in_the_page(sweep, open_report):
    checks = [step(1, 0.5, 1, gate=MARKUP, output=MARKUP)]
    cases = [{"round": 1, "gate": MARKUP, "name": MARKUP, "passed": False, "detail": MARKUP}]
    folder = sweep(
        [run(MARKUP, MARKUP, 0.5, suite=MARKUP, steps=checks, cases=cases, error=MARKUP), run("b")]
    )
    lines = [turn(text=MARKUP, calls=[call("a", command=MARKUP)]), turn(result("a", MARKUP))]
    write_conversation(folder, "run-0", lines)
    page = open_report(folder, "--private")
    expect(page.locator("#leaderboard td.text").last).to_have_text(MARKUP)
    expect(page.locator("#stops .annotation-text").last).to_have_text(MARKUP)
    page.locator(".heat a", has_text="50%").click()
    expect(page.locator(".case")).to_contain_text(MARKUP)
    page.get_by_role("button", name="Conversation").click()
    expect(page.locator(".message pre")).to_have_text([MARKUP] * 3)
    assert page.evaluate("[window.ran, document.querySelectorAll('img, svg a').length]") == [None, 0]


def test_reports_with_little_to_plot(sweep, open_report):
    unscaled = run(score=None, status="passed", unscaled=True, reward=42.0)
    page = open_report(sweep([unscaled]))
    expect(page.locator("#raw-rewards")).to_contain_text("42")
    page = open_report(sweep([run(cost_usd=None), run("b", score=None)]))
    expect(page.locator("#spending")).to_contain_text("No entry has a known cost")


def test_a_cell_opens_its_worst_run_whose_last_failure_reads_plainly(sweep, open_report):
    failed = step(1, 0.5, 1, output="\x1b[1;31mFAILED\x1b[0m one\r\nbell \x07")
    case = {"round": 1, "gate": "tests", "name": "adc", "passed": False, "detail": "\x1b[31mcarry\x1b[m"}
    failure = run(score=0.5, steps=[failed, step(2, 0.5, 2, skipped=True)], cases=[case])
    page = open_report(sweep([run(), run(score=0.75), failure]), "--private")
    page.locator(".heat a").click()
    expect(page.get_by_role("button", name="Run 3")).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".last-failure pre:visible")).to_have_text(["FAILED one\nbell \\x07", "carry"])
    expect(page.locator(".round").last).to_contain_text("0 of 1 case passed, in round 1")


def test_a_patch_is_shown_file_by_file_without_caches():
    patch = (
        "diff --git a/.pytest_cache/v/x b/.pytest_cache/v/x\n"
        "--- /dev/null\n+++ b/.pytest_cache/v/x\n@@ -0,0 +1 @@\n+{}\n"
        "diff --git a/a b.sql b/a b.sql\n--- a/a b.sql\n+++ b/a b.sql\n@@ -1 +1 @@\n--- a comment\n+++ x\n"
        'diff --git "a/zo\\303\\253" "b/zo\\303\\253"\nnew file mode 100644\n'
        "GIT binary patch\nliteral 1\nIcmZPo000310RR91\n"
    )
    assert by_file(patch) == {
        "files": [
            {"path": "a b.sql", "summary": "+1 -1", "diff": "@@ -1 +1 @@\n--- a comment\n+++ x"},
            {"path": "zoë", "summary": "new, binary or large", "diff": ""},
        ],
        "caches": "Not shown: 1 file in .pytest_cache.",
    }


def test_the_last_failing_check_is_the_last_thing_to_go(sweep, command, monkeypatch):
    monkeypatch.setattr(packing, "ALL_PAGES_BYTES", 5 * 16_000_000 // 6000)
    noise = random.Random(0)
    outputs = [f"{noise.randbytes(8000).hex()} end of round {number}" for number in range(1, 13)]
    steps = [step(number, 0.5, number, output=output) for number, output in enumerate(outputs, 1)]
    folder = sweep([run(score=0.5, steps=steps) for _ in range(5)])
    for number in range(5):
        write_conversation(
            folder, f"run-{number}", [turn(text=noise.randbytes(500).hex()) for _ in range(50)]
        )
    command("report", folder, "--private")
    pages = packed_pages(folder / "report.html")
    assert sum(map(len, pages)) <= packing.ALL_PAGES_BYTES
    for page in map(unpacked, pages):
        last = page["rounds"][-1]["checks"][0]["output"]
        assert len(page["rounds"]) == 12 and len(last) > 1000 and last.endswith("end of round 12")


def test_long_runs_are_shortened_to_fit_and_say_so(sweep, command, monkeypatch):
    monkeypatch.setattr(packing, "ALL_PAGES_BYTES", 32_000)
    folder, noise = sweep([run(), run()]), random.Random(0)
    write_conversation(folder, "run-0", [turn(text=noise.randbytes(500).hex()) for _ in range(900)])
    write_conversation(folder, "run-1", [turn(text="short")])
    command("report", folder, "--private")
    long, short = packed_pages(folder / "report.html")
    kept = unpacked(long)["conversation"]
    assert 16_000 < len(long) <= 32_000 - len(short) and "characters left out" in kept[0]["text"]
    assert sum(message.get("cut", 1) for message in kept) == 900
    assert unpacked(short)["conversation"][0]["text"] == "short"


def test_the_turns_of_a_round_that_was_played_again_are_marked(sweep, command):
    folder = sweep([run()])
    write_conversation(folder, "run-0", [turn(text="First go."), {"round": 1}, turn(text="Second go.")])
    command("report", folder, "--private")
    shown = unpacked(packed_pages(folder / "report.html")[0])["conversation"]
    assert [(one["text"], "played again" in one["title"]) for one in shown] == [
        ("First go.", True),
        ("Second go.", False),
    ]


def test_a_damaged_run_folder_costs_only_its_own_detail(sweep, command):
    folder = sweep([run()])
    write_conversation(folder, "run-0", [turn() | {"called": {}}])
    command("report", folder, "--private")
    assert "could not be read" in unpacked(packed_pages(folder / "report.html")[0])["problems"][0]


def test_bad_outputs_and_too_many_runs_are_refused(sweep, command, monkeypatch):
    folder = sweep([run(), run()])
    for output in ("outcomes.parquet", "missing/report.html", "."):
        with pytest.raises(BadInput, match="Cannot write"):
            command("report", folder, "--output", folder / output)
    monkeypatch.setattr(report_page, "MOST_RUNS", 1)
    with pytest.raises(BadInput, match="up to 1 runs"):
        command("report", folder)
