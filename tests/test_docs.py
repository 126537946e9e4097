"""The manual's commands run, and its links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support import REPOSITORY

from harness.cli.main import build_parser
from harness.config.compose import compose_jobs
from harness.config.settings import Job
from harness.records.tables import columns
from harness.schema import parse

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [text for tag, text in found if tag == language]


# The commands of the other pages have tests of their own, so playing those is a cross-check.
FIRST_READ = ["README.md", "tutorial.md"]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[] if page.name in FIRST_READ else pytest.mark.slow)
        for page in PAGES
        if blocks(page, "sh")
    ],
)
def test_sh_blocks_run_from_an_empty_folder_and_print_what_the_page_shows(page, tmp_path):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    script = "".join(blocks(page, "sh"))
    done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    printed = (done.stdout + done.stderr).splitlines()
    assert [
        line for text in blocks(page, "output") for line in text.splitlines() if line not in printed
    ] == []


def test_commands_that_need_a_key_or_a_cluster_have_valid_settings():

    lines = [
        line
        for page in PAGES
        for text in blocks(page, "text")
        for line in text.replace("\\\n", "").splitlines()
    ]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("harness ")]
    assert len(commands) > 10
    for words in commands:
        args, rest = build_parser().parse_known_args(words)
        assert not [word for word in rest if word.startswith("-")], words
        for job in compose_jobs(args.settings + rest, multirun=args.multirun) if words[0] == "run" else []:
            parse(Job, job, words)


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_every_column_is_described():
    page = (REPOSITORY / "docs/tables.md").read_text()
    sections = dict(re.findall(r"^## (\w+)\.parquet\n(.*?)(?=^## |\Z)", page, re.DOTALL | re.MULTILINE))
    for table, section in sections.items():
        names = getattr(columns, table.upper()).names
        assert [name for name in names if f"`{name}`" not in section] == [], table
    assert len(sections) == 5


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
