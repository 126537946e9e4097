"""Sweeps started from Python: from a script, a thread, a running event loop and a notebook."""

import asyncio
import logging
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jupyter_client.manager import start_new_kernel
from support import Sweep, wait_for, write_files, write_task

import harness as api
from harness.config.keywords import as_overrides
from harness.config.overrides import as_mapping

SLOW_AGENT = {"agent.sh": "grep -q quick && exec touch done; sleep 600"}
INTERRUPTED = """
import harness
try:
    harness.run("agent=script", "agent.script=agent.sh", tasks="suite", output="out", concurrency=2)
except KeyboardInterrupt as interrupt:
    print("kept", interrupt.sweep.passed, "of", interrupt.sweep.planned)
"""


@pytest.fixture(autouse=True)
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("quick", "slow"):
        write_task(tmp_path / "suite" / name, {"solution/solve.sh": "touch done"}, instruction=f"Be {name}.")
    write_files(tmp_path, SLOW_AGENT)


def test_a_list_sweeps_and_the_result_stands_for_its_folder(tmp_path, capsys):
    before = [*map(signal.getsignal, signal.Signals), *logging.root.handlers, logging.root.level]
    sweep = api.run("tasks=suite", agent=["oracle", "nop"], only=["quick"], output=tmp_path / "my sweep")
    assert before == [*map(signal.getsignal, signal.Signals), *logging.root.handlers, logging.root.level]
    assert (sweep.folder, sweep.passed, sweep.failed, sweep.ungraded) == (tmp_path / "my sweep", 1, 1, 0)
    assert dict(zip(sweep.outcomes.agent, sweep.outcomes.score, strict=True)) == {"oracle": 1, "nop": 0}
    assert list(api.leaderboard(sweep).entry) == ["oracle", "nop"]
    assert "[2/2]" in capsys.readouterr().err
    assert len(api.resume(sweep, "limits.max_turns=500", attempts=2).outcomes) == 4
    assert api.regrade(sweep, output="again").passed == 2


async def test_inside_an_event_loop_and_from_two_threads_at_once():
    def play(number):
        return api.run("suite=basics", only="ledger", model="scripted/demo", output=f"out{number}").passed

    asyncio.get_running_loop()
    assert play(0) == 1
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(play, [1, 2])) == [1, 1]


@pytest.mark.parametrize(
    ("overrides", "settings", "message"),
    [
        (["tasks=nowhere"], {"agent": "nop"}, "nowhere"),
        (["agent=oracle,nop"], {"tasks": "suite"}, "several values"),
        ([], {"tasks": "suite", "agent": "nop", "atempts": 2}, "did you mean 'attempts'"),
        ([], {"tasks": "suite", "agent": []}, "nothing to sweep over"),
        ([], {"tasks": "suite", "agent": object()}, "agent cannot be"),
    ],
)
def test_bad_input_raises(overrides, settings, message):
    with pytest.raises(api.BadInput, match=message):
        api.run(*overrides, **settings)


def test_a_dry_run_counts_the_runs():
    assert api.run(tasks="suite", agent="nop", limits={"max_turns": [1, 2, 3]}, dry_run=True).planned == 6


TEXT = st.text(st.characters(codec="utf-8", exclude_categories=["Cc", "Co"]), max_size=8).filter(
    lambda text: "${" not in text
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=2).map(lambda items: [0, *items])
        | st.dictionaries(st.sampled_from(["a", "vendor/m-4.1:free"]), inner)
    ),
    max_leaves=4,
)


@given(VALUES)
def test_a_keyword_arrives_as_it_was_given(value):
    settings = {"extra_request": {"field": value}}
    assert as_mapping([override for override, _ in as_overrides(settings)]) == settings


def half_done(folder):
    return len(Sweep(folder).events("round_started")) == 2 and Sweep(folder).events("finished")


def test_an_interrupt_keeps_finished_runs(tmp_path):
    # A shell starts its background jobs with SIGINT ignored.
    program = f"import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n{INTERRUPTED}"
    process = subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True)
    wait_for(lambda: half_done(tmp_path / "out"))
    process.send_signal(signal.SIGINT)
    assert process.communicate()[0] == "kept 1 of 2\n"
    sweep = Sweep(tmp_path / "out")
    assert [row["status"] for row in sweep.outcomes] == ["passed", "cancelled"] and not sweep.containers()


def test_in_a_jupyter_kernel(tmp_path):
    manager, client = start_new_kernel(cwd=str(tmp_path))
    shown = []
    try:
        with ThreadPoolExecutor(1) as threads:
            cell = threads.submit(client.execute_interactive, INTERRUPTED, output_hook=shown.append)
            wait_for(lambda: cell.done() or half_done(tmp_path / "out"))
            manager.interrupt_kernel()
            assert cell.result()["content"]["status"] == "ok"
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    text = "".join(message["content"].get("text", "") for message in shown)
    assert "[1/2] quick" in text and "kept 1 of 2" in text
