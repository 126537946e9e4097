import argparse
import itertools
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from synthetic_sweeps import write_sweep

from harness.cli.commands.analysis import register

PATIENCE_MS = 120_000  # A busy machine is slow, not wrong.
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture
def sweep(tmp_path):
    """Writes outcomes as a new sweep, and gives its folder."""
    numbers = itertools.count()
    return lambda outcomes: write_sweep(tmp_path / f"sweep-{next(numbers)}", outcomes)


@pytest.fixture
def command(capsys):
    """Runs an analysis command in this process, and gives what it printed."""
    parser = argparse.ArgumentParser()
    register(parser.add_subparsers())

    def run(*arguments, code=0):
        args = parser.parse_args([str(argument) for argument in arguments])
        assert args.handler(args) == code
        return capsys.readouterr().out

    return run


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        executable = shutil.which("chromium")
        assert executable, "These tests need chromium on PATH."
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def open_page(browser):
    """Opens an address in Chromium. A script error, or a request to anywhere else, fails the test."""
    problems, pages = [], []

    def opened(address, width=1280, **options):
        page = browser.new_page(viewport={"width": width, "height": 800}, **options)
        pages.append(page)
        page.set_default_timeout(PATIENCE_MS)
        own = ("file:", "data:", "blob:", address.partition("?")[0])
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("request", lambda sent: sent.url.startswith(own) or problems.append(sent.url))
        page.goto(address)
        page.wait_for_selector("body[data-drawn]")
        return page

    yield opened
    for page in pages:
        page.close()
    assert not problems


@pytest.fixture
def open_report(command, open_page):
    def opened(*arguments, fragment="", **options):
        report = Path(command("report", *arguments).strip())
        return open_page(report.as_uri() + fragment, offline=True, **options)

    return opened
