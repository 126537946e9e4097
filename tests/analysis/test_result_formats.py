import csv
import html
import io
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len
from synthetic_sweeps import run, runs

from harness.analysis.display import escaping, table
from harness.text import visible

AWKWARD = "=1+1 | <b>x</b> [red]y[/] *z* `c` \\input{a} $5 & 10% a_b #1 :smile: \x1b[2J\nnext"
SHOWN = AWKWARD.replace("\x1b", "\\x1b").replace("\n", "\\n")


@pytest.fixture
def awkward(sweep):
    return sweep([run(AWKWARD, suite=AWKWARD), run("plain", AWKWARD, 0.0), run("plain", suite=AWKWARD)])


@pytest.mark.parametrize("options", [["leaderboard"], ["leaderboard", "--columns", "all"], ["compare"]])
def test_the_terminal_fits_100_characters_and_cuts_no_number(sweep, command, options):
    long = runs("builtin 模型/" + "long-name-" * 9, [1, None] * 60, cost_usd=1234.5)
    output = command(*options, sweep(long + runs("b", [0.5] * 120)))
    assert max(map(cell_len, output.splitlines())) <= 100
    assert "…" not in output
    assert "compare" in options or all(text in output for text in ("50.0-100.0%*", "$1,234.50", "60/120"))


@pytest.mark.parametrize("name", ["leaderboard", "compare"])
def test_text_stays_text_in_the_terminal(awkward, command, name):
    output = command(name, awkward)
    assert "\x1b" not in output and "[red]y[/]" in output and ":smile:" in output


def test_text_stays_text_in_markdown(awkward, command):
    rendered = MarkdownIt().enable("table").render(command("leaderboard", awkward, "--format", "markdown"))
    assert set(re.findall(r"<(\w+)", rendered)) == {"h3", "table", "thead", "tbody", "tr", "th", "td", "p"}
    assert SHOWN in [html.unescape(cell) for cell in re.findall(r"<td[^>]*>(.*)</td>", rendered)]


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.text("\\`*_[]()<>|&~$#!-+.=1a \n"))
def test_any_text_survives_as_a_markdown_paragraph(text):
    text = f"{text.strip()} x".strip()
    rendered = MarkdownIt().enable("strikethrough").render(escaping.markdown(text))
    assert html.unescape(rendered) == f"<p>{visible(text)}</p>\n"


def test_text_stays_text_in_latex(awkward, command):
    output = command("leaderboard", awkward, "--format", "latex")
    assert r"\textbackslash{}input\{a\} \$5 \& 10\% a\_b \#1" in output
    assert "\\input" not in output
    assert {line.count(" & ") for line in output.splitlines() if line.endswith(r"\\")} == {9}


@pytest.mark.parametrize("start", ["=", "+", "-", "@", " =", "\t=", "\r="])
def test_no_csv_cell_is_a_formula_and_numbers_stay_numbers(sweep, command, start):
    folder = sweep(
        [run(f"{start}1+1", f"{start}2", 0.0, gate_score=0.0, grade_score=0.5), run("b", f"{start}2")]
    )
    for name in ("compare", "leaderboard"):
        rows = list(csv.DictReader(io.StringIO(command(name, folder, "--format", "csv"))))
        risky = [cell for row in rows for cell in row.values() if re.match(r"\s*[-=+@]", cell)]
        assert risky and all(re.fullmatch(r"-[\d.]+", cell) for cell in risky)
    assert rows[1]["gate_grade_gap"] == "-0.5"


def test_json_and_csv_hold_the_same_figures_and_the_notes(awkward, command):
    tables = json.loads(command("leaderboard", awkward, "--format", "json"))
    rows = list(csv.DictReader(io.StringIO(command("leaderboard", awkward, "--format", "csv"))))
    assert tables[0]["rows"][0]["entry"] == AWKWARD
    assert [float(row["ci_low"]) for row in rows] == [row["ci_low"] for one in tables for row in one["rows"]]
    assert "Task sets differ" in rows[0]["notes"]


def test_rounding_invents_no_perfect_score_and_no_free_run():
    assert [table.percent(share) for share in (0, 0.00001, 0.99999, 1)] == ["0.0%", "0.1%", "99.9%", "100.0%"]
    assert [table.dollars(cost) for cost in (0, 0.00042, 0.05, 12)] == [
        "$0.00",
        "$0.00042",
        "$0.050",
        "$12.00",
    ]
