"""A run's page, for what real command-line agents say and what a real emulator draws."""

import re

import pytest
import yaml
from playwright.sync_api import expect
from support import REPOSITORY, write_task

EMULATORS = REPOSITORY / "tasks/emulators"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
BRIEF = "CHILD-JOB: create the file."
MARKUP = "<img src=x onerror=alert(1)>"
# How each agent looks at a picture, and how it starts a sub-agent.
CALLS = {
    "claude_code": [
        {"name": "Read", "arguments": {"file_path": "/workspace/a.png"}},
        {"name": "Agent", "arguments": {"description": "Help", "prompt": BRIEF}},
    ],
    "codex": [
        {"name": "view_image", "arguments": {"path": "/workspace/a.png"}},
        {"name": "multi_agent_v1__spawn_agent", "arguments": {"message": BRIEF}},
    ],
}
DARK_PIXELS = """image => {
    const pen = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext("2d");
    pen.drawImage(image, 0, 0);
    const { data } = pen.getImageData(0, 0, image.naturalWidth, image.naturalHeight);
    return [...data.filter((_, at) => at % 4 === 0)].map((red) => (red ? 0 : 1)).join("");
}"""


def messages(page, title):
    heading = page.locator("summary", has_text=re.compile(f"^{title}"))
    return page.locator(".message", has=heading).locator("pre")


@pytest.mark.parametrize("agent", CALLS)
def test_a_conversation_with_a_picture_and_a_sub_agent(agent, harness, open_report, tmp_path):
    look, delegate = CALLS[agent]
    draw = rf"echo {PIXEL} | base64 -d > a.png; printf '\033[31mred-%s\033[0m\n' 42"
    wait = "for i in $(seq 600); do test -f done && break; sleep 0.1; done"
    turns = [{"text": MARKUP, "shell": draw}, {"calls": [look]}, {"calls": [delegate]}, {"shell": wait}]
    child = {"task": "CHILD-JOB", "round": 1, "turns": [{"text": "I am the child.", "shell": "touch done"}]}
    (tmp_path / "m.yaml").write_text(yaml.safe_dump({"scenes": [child, {"round": 1, "turns": turns}]}))
    model = ["model=scripted/m", f"providers.scripted.scripts={tmp_path}"]
    if agent == "codex":  # A script can name a tool in a namespace only by its translated name.
        model.append("providers.scripted.protocols=[messages]")
    sweep = harness("run", f"tasks={write_task(tmp_path / 'task')}", f"agent={agent}", *model)
    assert sweep.result == ("passed", "gates_passed", 1), sweep.log()

    page = open_report(sweep.path, "--private")
    page.locator(".heat a").click()
    expect(page.locator(".changes code")).to_have_text(["a.png", "done"])
    page.get_by_role("button", name="Conversation").click()
    expect(messages(page, "model").first).to_have_text(MARKUP)
    expect(messages(page, "result")).to_contain_text([re.compile(r"^red-42$", re.MULTILINE), "[image]"])
    expect(messages(page, "calls (Agent|spawn_agent)")).to_contain_text(BRIEF)
    expect(messages(page, "sub-agent 1: user").last).to_contain_text(BRIEF)
    expect(messages(page, "sub-agent 1: model").first).to_have_text("I am the child.")
    expect(messages(page, "sub-agent 1: calls")).to_contain_text(["touch done"])
    expect(messages(page, "calls").last).to_contain_text("seq 600")
    expect(messages(page, "system").first).to_be_hidden()
    assert PIXEL not in "".join(messages(page, "result").all_text_contents())


def test_an_emulators_wrong_frame_stands_beside_the_right_one(play, open_report):
    cases = (EMULATORS / "chip8/workspace/examples.cases").read_bytes()
    files = {f"workspace/{path.name}": path.read_bytes() for path in (EMULATORS / "chip8/solution").iterdir()}
    sweep = play(
        "sed -i 's/bits << column & 0x80/bits >> column \\& 1/' machine.rs",  # It mirrors every sprite.
        "limits.max_continuations=0",
        files=files | {"verifier/cases": cases},
        dockerfile=str(EMULATORS / "_image/Dockerfile"),
        gates=[{"command": "python3 -I /harness/verifiers/case_runner.py /verifier/cases", "private": True}],
    )
    assert sweep.outcome["status"] == "failed", sweep.result

    page = open_report(sweep.path, "--private")
    page.locator(".heat a").click()
    frames = page.locator(".frames", has_text="DXYN over the right edge")
    right, wrong = (frames.get_by_alt_text(f"{title} picture") for title in ("Expected", "Got"))
    for picture in (right, wrong):
        expect(picture).to_have_js_property("naturalWidth", 64)
    [screen] = re.findall(r"test DXYN over the right edge\n.*\n.*?screen=(\d+)", cases.decode())
    assert right.evaluate(DARK_PIXELS) == screen != wrong.evaluate(DARK_PIXELS)
    left, beside = right.bounding_box(), wrong.bounding_box()
    assert left["y"] == beside["y"] and left["x"] + left["width"] <= beside["x"]
