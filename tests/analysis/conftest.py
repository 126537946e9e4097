import argparse
import itertools
import shutil

import pytest
from playwright.sync_api import sync_playwright
from synthetic_sweeps import write_sweep

from harness.cli.commands.analysis import register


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

    def run(*arguments):
        args = parser.parse_args([str(argument) for argument in arguments])
        assert args.handler(args) == 0
        return capsys.readouterr().out

    return run


@pytest.fixture
def open_report(command):
    """Opens a sweep's report in Chromium. Any request or script error fails the test."""
    problems = []
    with sync_playwright() as playwright:
        executable = shutil.which("chromium")
        assert executable, "These tests need chromium on PATH."
        browser = playwright.chromium.launch(executable_path=executable)

        def open_page(*sweeps, width=1280):
            command("report", *sweeps)
            page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
            page.on("pageerror", lambda error: problems.append(error))
            page.on("console", lambda message: message.type == "error" and problems.append(message.text))
            page.on("request", lambda sent: sent.url.startswith("http") and problems.append(sent.url))
            page.goto((sweeps[0] / "report.html").as_uri())
            page.wait_for_selector("body[data-drawn]")
            return page

        yield open_page
    assert not problems
