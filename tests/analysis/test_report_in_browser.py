"""The report as a reader uses it: narrowing, sorting, pointing, saving, by keyboard and in the dark."""

import json
import math
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect
from synthetic_sweeps import run, step, write_sweep

import harness

PRICES = {"cheap": 0.01, "middle": 0.4, "dear": 20}


def played(entry, task, first, last, cost, **columns):
    steps = [step(1, first, cost), step(2, last, 2 * cost)]
    spent = {"cost_usd": 2 * cost, "budget_tokens": int(2000 * cost), "agent_s": 20 * cost, "rounds": 2}
    return run(entry, task, last, steps=steps, **spent, **columns)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Three models at very different prices on two suites, and the oracle, which is free."""
    outcomes = []
    for number in range(6):
        where = {"suite": "cpus" if number < 4 else "video", "tags": json.dumps([f"level={number % 2}"])}
        outcomes.append(played("oracle", f"t{number}", 1, 1, 0, **where))
        for skill, (entry, price) in enumerate(PRICES.items(), 1):
            last = 1 if number < 2 else skill / 4
            outcomes.append(played(entry, f"t{number}", last / 2, last, price * (1 + number / 7), **where))
    return write_sweep(tmp_path_factory.mktemp("reports") / "spring run", outcomes)


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    outcomes = [run(f"model {e}", f"task {t}", (t * 7 % 10 + e) / 29) for e in range(20) for t in range(100)]
    return write_sweep(tmp_path_factory.mktemp("crowded"), outcomes)


def plotted(page, figure, expression):
    page.wait_for_selector("body[data-drawn]")
    return page.evaluate(
        f"() => {{ const plot = document.querySelector('{figure} .plot'); return {expression} }}"
    )


def lines(page, figure):
    return plotted(
        page, figure, "plot.data.filter(line => line.name).map(line => [line.name, line.y.at(-1)])"
    )


def test_every_plot_saves_as_a_named_svg_with_its_legend_and_titles(mixed, open_report):
    page = open_report(mixed, color_scheme="dark")
    saved = {}
    for button in page.get_by_role("button", name="Save SVG").all():
        with page.expect_download() as download:
            button.click()
        svg = Path(download.value.path()).read_text()
        assert "rgb(18, 22, 29)" not in svg
        saved[download.value.suggested_filename] = " ".join(ElementTree.fromstring(svg).itertext())
    assert len(saved) == 6 and all(entry in text for text in saved.values() for entry in PRICES)
    assert all(words in saved["spring-run-score-against-cost.svg"] for words in ("Score", "Cost per run"))
    assert "max continuations" in saved["spring-run-stop-reasons.svg"]


def test_a_suite_and_two_entries_narrow_the_whole_page(mixed, open_report):
    page = open_report(mixed)
    page.get_by_role("button", name="Suite video").click()
    for entry in ("cheap", "dear"):
        page.locator("#entries").get_by_role("button", name=entry).click()
    for _ in range(2):  # The address holds the choice.
        expect(page.locator("#leaderboard td.field-score")).to_have_text(["75.0%", "25.0%"])
        expect(page.locator("#pairs > .scroll tbody .field-difference")).to_have_text(["+50.0"])
        expect(page.locator("#tasks .heat a")).to_have_text(["75%", "25%"] * 2)
        expect(page.locator("#runs tbody tr")).to_have_count(4)
        assert lines(page, "#tokens") == [["dear", 0.75], ["cheap", 0.25]]
        assert lines(page, "#frontier") == [["2. dear", 0.75], ["4. cheap", 0.25]]
        expect(page.locator("#stops .annotation-text")).to_have_text(["dear", "cheap"])
        page.reload()


def test_a_report_by_tag_of_some_tasks(mixed, open_report):
    page = open_report(mixed, "--by", "level", "--exclude", "t0,oracle")
    page.get_by_role("button", name="Tasks with level=0").click()
    expect(page.locator("#tasks th[scope=row]")).to_have_text(["t2", "t4"])
    expect(page.locator("#leaderboard tbody tr")).to_have_count(3)


def test_a_heading_sorts_and_a_pair_shows_its_tasks(mixed, open_report):
    page = open_report(mixed)
    by_cost = ["oracle", "cheap", "middle", "dear"]
    for expected in (by_cost, by_cost[::-1]):
        page.get_by_role("button", name="Cost", exact=True).click()
        expect(page.locator("#leaderboard td.field-entry")).to_have_text(expected)
    page.get_by_role("button", name="dear against cheap").click()
    expect(page.locator("#differences h3")).to_have_text("dear and cheap differ on 4 tasks")
    expect(page.locator("#differences td.extra")).to_have_text(["+50.0"] * 4)
    page.get_by_label("Status").select_option("passed")
    expect(page.locator("#runs .notes")).to_contain_text("12 of 12 runs")


def test_the_cost_axis_is_logarithmic_and_pointing_gives_what_at_gives(mixed, open_report):
    page = open_report(mixed)
    for figure in ("#cost_usd", "#frontier"):
        assert plotted(page, figure, "plot.layout.xaxis.type") == "log"
    assert "$0" in page.locator("#frontier .xtick").all_text_contents()
    start, end = plotted(page, "#cost_usd", "plot.layout.xaxis.range")
    area = page.locator("#cost_usd .pointer")
    assert area.bounding_box() == pytest.approx(page.locator("#cost_usd .nsewdrag").bounding_box(), abs=1)
    for amount in (0.02, 0.5, 30):
        share = (math.log10(amount) - start) / (end - start)
        area.hover(position={"x": share * area.bounding_box()["width"], "y": 100})
        expect(area.locator("h4")).to_have_text(f"${amount} per run")
        board = harness.leaderboard(mixed, at={"cost_usd": amount})
        expected = {f"{row.entry}{row.score:.1%}" for row in board.itertuples()}
        assert set(area.locator("p").all_text_contents()) == expected


@pytest.mark.parametrize("width", [1280, 390])
def test_with_20_entries_and_100_tasks_headings_and_names_stay_in_view(crowded, open_report, width):
    page = open_report(crowded, width=width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for section, name in (("#tasks", "tbody th"), ("#leaderboard", "td.field-entry")):
        page.locator(f"{section} .scroll").evaluate("box => { box.scrollIntoView(); box.scrollTo(1e5, 1e5) }")
        expect(page.locator(f"{section} thead th").last).to_be_in_viewport(ratio=0.9)
        expect(page.locator(f"{section} {name}").last).to_be_in_viewport(ratio=0.9)
    colours = plotted(page, "#cost_usd", "plot.data.filter(line => line.name).map(line => line.line.color)")
    assert len(set(colours)) == 20
    page.locator("#legend").get_by_role("button", name="model 7").hover()
    expect(page.locator('#cost_usd .trace[style*="opacity: 1"]')).to_have_count(1)


def test_dark_mode(mixed, open_report):
    page = open_report(mixed, color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 29)")
    assert plotted(page, "#cost_usd", "plot.layout.paper_bgcolor") == "#12161d"
    page.get_by_role("button", name="Dark").click()
    assert plotted(page, "#cost_usd", "plot.layout.paper_bgcolor") == "#ffffff"


def test_by_keyboard_alone(mixed, open_report):
    page = open_report(mixed, "--private")
    focused = page.locator(":focus")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("Tab", "Tab", "Tab", "Enter")
    expect(focused).to_have_text("Suite cpus")
    expect(focused).to_have_attribute("aria-pressed", "true")
    page.locator("#rounds .pointer").press("ArrowRight")
    expect(page.locator("#rounds .readout")).to_contain_text("1 round")

    page.locator("#pairs > .scroll tbody button").last.focus()
    press("Tab", "ArrowDown", "ArrowDown", "ArrowRight")
    cell = re.compile("dear on t2")
    expect(focused).to_have_attribute("title", cell)
    press("Enter")
    page.get_by_role("button", name="Conversation").press("Enter")
    expect(focused).to_have_text("Conversation")
    press("Escape")
    expect(focused).to_have_attribute("title", cell)
    press("Tab")
    expect(focused).to_have_attribute("aria-label", "Task")


def test_a_link_finds_its_run_in_any_order_of_sweeps_or_says_that_it_cannot(sweep, open_report):
    first, second = sweep([run("a", score=0.25)]), sweep([run("b", score=0.75)])
    page = open_report(first, second)
    link = page.get_by_role("link", name="25%").get_attribute("href")
    expect(open_report(second, first, fragment=link).get_by_role("dialog")).to_contain_text("25.0%")
    for fragment in (link, "#run-0"):
        page = open_report(second, fragment=fragment)
        expect(page.get_by_role("alert")).to_contain_text("not in this report")
        expect(page.get_by_role("dialog")).to_be_hidden()


def test_two_runs_side_by_side_and_no_dead_steps_in_the_history(mixed, open_report):
    page = open_report(mixed)
    address, steps = page.url, page.evaluate("history.length")
    for leave in (page.get_by_role("button", name="Close").click, page.go_back) * 2:
        page.get_by_title("cheap on t3").click()
        page.get_by_label("Set beside").select_option(label="dear, attempt 1: failed, 75.0%")
        expect(page.locator("dialog .entry")).to_have_text(["cheap", "dear"])
        leave()
        expect(page).to_have_url(address)
        expect(page.get_by_role("dialog")).to_be_hidden()
    assert page.evaluate("history.length") == steps + 1
