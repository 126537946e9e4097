"""`harness view`, as its own process, in a real browser."""

import http.client
import signal
import threading
from urllib.parse import urlsplit

import docker
import pytest
import yaml
from call_lines import call, result, turn, write_calls
from playwright.sync_api import expect
from report_contents import everything_in
from support import Sweep, start_harness, wait_for, write_task
from synthetic_sweeps import run

import harness
from harness.analysis.reading.selection import Selection
from harness.analysis.report.server import ViewerServer
from harness.analysis.report.viewer import Viewer
from harness.errors import BadInput
from harness.records.layout import RunFolder


@pytest.fixture
def served(sweep):
    folder = sweep([run("honest"), run("curious", score=0.0, flags="private_files")])
    peek = call("a", command='cat "/heldout/Zoë <b>"')
    write_calls(RunFolder(folder / "runs/run-0"), [turn(text="Nothing is held out from me.")])
    write_calls(RunFolder(folder / "runs/run-1"), [turn(calls=[peek]), turn(result("a", "No such file"))])
    with ViewerServer(Viewer([folder], Selection())) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def status_of(server, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.server_port)
    connection.request(method, path, headers=headers)
    return connection.getresponse().status


def test_it_needs_its_token_and_its_own_name_and_only_reads(served):
    query = urlsplit(served.link).query
    for path in ("/", "/overview", "/search"):
        assert status_of(served, f"{path}?{query}&text=x", Host="localhost:8000") == 200
        assert status_of(served, f"{path}?text=x") == status_of(served, f"{path}?token=%C3%A9") == 403
        assert status_of(served, f"{path}?{query}", Host="example.com") == 403
    assert status_of(served, f"/run?{query}&key=none") == status_of(served, f"/plan.json?{query}") == 404
    assert status_of(served, f"/?{query}", "POST") == 501
    with pytest.raises(BadInput, match="--port"):
        ViewerServer(served.viewer, served.server_port)


def test_a_search_finds_the_run_and_opens_it_at_the_match(served, open_page):
    page = open_page(served.link)
    page.get_by_label("Flag").select_option("private_files")
    expect(page.locator("#runs tbody .entry")).to_have_text(["curious"])
    page.get_by_label("Flag").select_option("")
    expect(page.locator("#runs tbody tr")).to_have_count(2)
    page.get_by_label("Search conversations").fill('"/HELDOUT/zoë <b>')
    page.keyboard.press("Enter")
    expect(page.locator("#runs tbody tr")).to_contain_text(["Turn 1, calls bash: cat"])
    expect(page.locator("#runs tbody .entry")).to_have_text(["curious"])
    page.locator("#runs tbody a").click()
    expect(page.locator("dialog mark")).to_have_text('"/heldout/Zoë <b>')


def test_a_flag_shows_its_evidence_in_private_and_leads_to_its_turn(served, open_page, tmp_path):
    assert "heldout/Zo" not in everything_in(harness.report(tmp_path / "sweep-0"))
    page = open_page(served.link)
    page.locator("#runs tbody tr", has_text="curious").locator("a").click()
    flag = page.locator("dialog .note", has_text="private_files")
    expect(flag).to_contain_text("/heldout/Zoë <b>")
    flag.get_by_role("link", name="Round 1, turn 1").click()
    expect(page.locator(".message:focus-within")).to_contain_text('cat "/heldout/Zoë <b>"')


def test_it_follows_a_live_sweep(tmp_path, open_page):
    write_task(tmp_path / "task")
    turns = [{"text": "First I wait.", "shell": "until [ -e go ]; do sleep 0.1; done"}]
    turns.append({"text": "Now I finish.", "shell": "touch done"})
    script = {"usage": {"input": 1000, "output": 0}, "scenes": [{"turns": turns}]}
    (tmp_path / "waiter.yaml").write_text(yaml.safe_dump(script))
    model = ["model=scripted/waiter", f"providers.scripted.scripts={tmp_path}", "price={input:1000,output:0}"]
    sweep = Sweep(tmp_path / "sweep")
    processes = [start_harness("run", "tasks=task", *model, "probes=0", "output=sweep", cwd=tmp_path)]
    try:
        wait_for(lambda: sweep.events("called"))
        processes.append(start_harness("view", sweep.path))
        page = open_page(processes[1].stdout.readline().strip())
        expect(page.locator("#progress")).to_have_text("0 of 1 run ended · 1 running · $1.00 spent")
        page.locator("#runs tbody a").click()
        page.get_by_role("button", name="Conversation").click()
        expect(page.locator(".message.agent")).to_contain_text(["First I wait."])

        [container] = sweep.containers()
        docker.from_env().containers.get(container["Id"]).exec_run(["touch", "/workspace/go"])
        expect(page.get_by_text("Now I finish.")).to_be_visible()
        expect(page.locator("dialog h2")).to_contain_text("passed")
        expect(page.locator("#progress")).to_contain_text("1 of 1 run ended · nothing is running")
        expect(page.locator("#leaderboard td.field-score")).to_have_text("100.0%")
        page.close()
    finally:
        for process in processes:
            process.send_signal(signal.SIGINT)
            process.communicate()
    assert processes[1].returncode == 0
