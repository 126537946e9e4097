import base64
import json
import random
import zlib

import pytest
from call_lines import call, result, turn, write_calls
from playwright.sync_api import expect
from synthetic_sweeps import run, runs, step

from harness.analysis.report import page as report_page
from harness.analysis.report import run_pages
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
    page = open_report(folder, width=width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    expect(page.locator("#leaderboard tbody tr")).to_contain_text(["100.0%", "43.8-56.2%*"])
    expect(page.locator(".js-plotly-plot")).to_have_count(6)
    expect(page.locator("#stop-legend .entry")).to_have_text(["gates passed", "max continuations"])
    drawn = (
        "document.getElementById('cost_usd').data.filter(trace => trace.text).map(trace => trace.y.at(-1))"
    )
    assert page.evaluate(drawn) == [1, 0.4375]
    page.locator("#legend button").first.click()
    page.wait_for_function("() => document.getElementById('cost_usd').data.length === 3")

    page.get_by_role("button", name="Suite second").click()
    page.get_by_label("All figures").check()
    expect(page.locator("#leaderboard tbody tr")).to_have_count(1)
    expect(page.locator("#leaderboard thead")).to_contain_text("Per solved")

    page.locator(".heat tr", has_text="t0").get_by_role("link").first.click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("h3")).to_have_text(["Round 125.0%", "Round 2100.0%"])
    dialog.get_by_text("0 of 1 case passed").click()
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
    page = open_report(folder)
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
    page.get_by_role("button", name="Raw rewards").click()
    expect(page.locator("#leaderboard")).to_contain_text("42")
    page = open_report(sweep([run(cost_usd=None), run("b", score=None)]))
    expect(page.locator("#spending")).to_contain_text("No entry has a known cost")


def embedded_pages(report):
    data = report.read_text().split('id="data">')[1].split("</script>")[0]
    return [one["page"] for one in json.loads(data)["runs"]]


def unpacked(page):
    return json.loads(zlib.decompress(base64.b64decode(page)))


def test_long_runs_are_shortened_to_fit_and_say_so(sweep, command, monkeypatch):
    monkeypatch.setattr(run_pages, "ALL_PAGES_BYTES", 32_000)
    folder, noise = sweep([run(), run()]), random.Random(0)
    write_conversation(folder, "run-0", [turn(text=noise.randbytes(500).hex()) for _ in range(900)])
    write_conversation(folder, "run-1", [turn(text="short")])
    command("report", folder)
    long, short = embedded_pages(folder / "report.html")
    kept = unpacked(long)["conversation"]
    assert len(long) <= 16_000 and "characters left out" in kept[0]["text"]
    assert sum(message.get("cut", 1) for message in kept) == 900
    assert unpacked(short)["conversation"][0]["text"] == "short"


def test_a_damaged_run_folder_costs_only_its_own_detail(sweep, command):
    folder = sweep([run()])
    write_conversation(folder, "run-0", [turn() | {"called": {}}])
    command("report", folder)
    assert "could not be read" in unpacked(embedded_pages(folder / "report.html")[0])["problems"][0]


def test_bad_outputs_and_too_many_runs_are_refused(sweep, command, monkeypatch):
    folder = sweep([run(), run()])
    for output in ("outcomes.parquet", "missing/report.html", "."):
        with pytest.raises(BadInput, match="Cannot write"):
            command("report", folder, "--output", folder / output)
    monkeypatch.setattr(report_page, "MOST_RUNS", 1)
    with pytest.raises(BadInput, match="up to 1 runs"):
        command("report", folder)
