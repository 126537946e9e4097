"""Each bundled agent, as its real binary, on a strict provider that speaks one format."""

import base64
import json

import pytest
import yaml
from agents.conftest import Hosted
from agents.test_real_agents import GATES, OTHERS, QUICK, choose, said
from support import REPOSITORY, write_task
from wire.strict_provider import StrictProvider

from harness.records.conversation import read_conversation
from harness.records.layout import RunFolder
from harness.scripted.server import Failure
from harness.wire.conversation import Media

USAGE = {"input": 100, "output": 20, "cache_read": 700, "cache_write": 30}
ALWAYS = [("claude_code", "chat"), ("codex", "messages"), ("builtin", "gemini")]
MATRIX = [
    pair if pair in ALWAYS else pytest.param(*pair, marks=pytest.mark.all_agents)
    for agent in [*QUICK, *OTHERS]
    for pair in ((agent, protocol) for protocol in ("chat", "responses", "messages"))
] + [ALWAYS[-1], *(pytest.param(agent, "gemini", marks=pytest.mark.all_agents) for agent in QUICK)]
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"


@pytest.fixture
def hosted(tmp_path, monkeypatch):
    (folder := tmp_path / "scripts").mkdir()
    monkeypatch.setenv("MADE_UP_KEY", key := "made-up-0123456789")
    with StrictProvider(folder, key=key).in_thread() as server:
        yield Hosted(server, folder, key)


@pytest.fixture
def run(harness, hosted, tmp_path):
    def play(agent, protocol, *settings, name="m", **script):
        hosted.server.checks_types = protocol not in formats_of(agent)
        model = hosted.model(name, protocols=protocol, **script)
        sweep = harness(
            "run", f"tasks={write_task(tmp_path / 'task', gates=GATES)}", *choose(agent), *model, *settings
        )
        assert hosted.server.refusals == []
        assert sweep.result == ("passed", "gates_passed", 1), sweep.log()
        return sweep

    return play


def formats_of(agent):
    settings = yaml.safe_load((REPOSITORY / f"configs/agent/{agent}.yaml").read_text())
    return list(settings["cli"]["protocols"]) if "cli" in settings else ["chat", "responses", "messages"]


@pytest.mark.parametrize(("agent", "protocol"), MATRIX)
def test_it_fails_a_gate_repairs_and_passes_with_exact_counts(agent, protocol, run, hosted):
    look = {
        "reasoning": "Two at once.",
        "text": "Looking.",
        "shell": ["echo a-$((6 * 7))", "echo b-$((6 * 8))"],
    }
    repair = {"prompt": "NOT-DONE-YET", "turns": [{"reasoning": "It is missing.", "shell": "touch done"}]}
    usage = USAGE | ({"cache_write": 0} if protocol == "gemini" else {})
    sweep = run(agent, protocol, scenes=[repair], turns=[look, {"reasoning": "Enough."}], usage=usage)

    outcome, served, last = sweep.outcome, hosted.server.served, hosted.calls[-1]
    assert (outcome["rounds"], outcome["turns"], outcome["retries"]) == (2, served["calls"], 0)
    assert {kind: outcome[f"{kind}_tokens"] for kind in USAGE} == {kind: served[kind] for kind in USAGE}
    own = formats_of(agent)
    assert outcome["translation"] == (None if protocol in own else f"{own[0]} to {protocol}")
    assert {call.protocol for call in hosted.calls} == {protocol}
    assert "a-42" in said(last, "tool") and "b-48" in said(last, "tool")
    if protocol not in own:
        assert [each.reasoning for each in last.history if each.reasoning][:2] == ["Two at once.", "Enough."]
    first = read_conversation(RunFolder(sweep.run_folder))[0]
    assert ["a-42" in use.result.text for use in first.tool_calls] == [True, False]


@pytest.mark.all_agents
@pytest.mark.parametrize(
    ("agent", "protocol"), [("claude_code", "chat"), ("codex", "messages"), ("codex", "responses")]
)
def test_an_overflow_makes_it_compact(agent, protocol, run, hosted):
    def overflow(seen):
        results = sum(each.role == "tool" for each in seen.history)
        if results >= 6 and "summar" not in seen.history[-1].text.lower():
            raise Failure(400, "the request exceeds the available context size")

    hosted.server.quirk = overflow
    turns = [{"shell": f"yes line-$(({number} * 1)) | head -c 3000"} for number in range(6)]
    scenes = [
        {"prompt": "THE-NOTES", "turns": [{"shell": "touch done"}] * 2},
        {"prompt": "summar", "turns": [{"text": "<summary>THE-NOTES</summary>"}]},
    ]
    run(agent, protocol, "limits.max_continuations=2", scenes=scenes, turns=turns)
    assert "THE-NOTES" in said(hosted.calls[-1], "user")


@pytest.mark.all_agents
@pytest.mark.parametrize(
    ("agent", "protocol", "call"),
    [
        ("claude_code", "chat", {"name": "Read", "arguments": {"file_path": "/workspace/a.png"}}),
        ("codex", "messages", {"name": "view_image", "arguments": {"path": "/workspace/a.png"}}),
        ("gemini_cli", "responses", {"name": "read_file", "arguments": {"file_path": "/workspace/a.png"}}),
    ],
)
def test_the_model_sees_an_image_that_a_tool_read(agent, protocol, call, run, hosted):
    turns = [{"shell": f"touch done; echo {PIXEL} | base64 -d > a.png"}, {"calls": [call]}]
    sweep = run(agent, protocol, scenes=[{"round": 1, "turns": turns}])
    [image] = [part for each in hosted.calls[-1].history for part in each.parts if isinstance(part, Media)]
    assert image.type == "image/png" and base64.b64decode(image.data).startswith(b"\x89PNG")
    assert sum(each.images for each in read_conversation(RunFolder(sweep.run_folder))[-1].heard) == 1


@pytest.mark.all_agents
def test_codex_patches_in_free_text_and_finds_deferred_tools(run, hosted):
    patch = '*** Begin Patch\n*** Add File: done\n+"é"\n*** End Patch\n'
    calls = [
        {"name": "apply_patch", "arguments": patch},
        {"name": "tool_search", "arguments": {"query": "get_goal"}},
        {"name": "goals__get_goal"},
    ]
    run("codex", "chat", name="gpt-5.5", turns=[{"calls": [call]} for call in calls])
    offered = ["goals__get_goal" in json.dumps(call.body["tools"]) for call in hosted.calls]
    assert offered == [False, False, True, True]
    assert '"goal"' in hosted.calls[-1].history[-1].text


@pytest.mark.all_agents
def test_claude_code_finds_deferred_tools(run, hosted):
    calls = [{"name": "ToolSearch", "arguments": {"query": "select:NotebookEdit"}}]
    run("claude_code", "responses", turns=[{"calls": calls}, {"shell": "touch done"}])
    offered = ["NotebookEdit" in [tool["name"] for tool in call.body["tools"]] for call in hosted.calls]
    assert offered == [False, True, True]


BRIEF = "CHILD-JOB: create the file."


@pytest.mark.all_agents
@pytest.mark.parametrize(
    ("agent", "call"),
    [
        ("claude_code", {"name": "Agent", "arguments": {"description": "Help", "prompt": BRIEF}}),
        ("codex", {"name": "multi_agent_v1__spawn_agent", "arguments": {"message": BRIEF}}),
        ("gemini_cli", {"name": "invoke_agent", "arguments": {"agent_name": "generalist", "prompt": BRIEF}}),
    ],
)
def test_a_sub_agent_works_and_is_told_apart(agent, call, run):
    child = {"task": "CHILD-JOB", "round": 1, "turns": [{"reasoning": "Easy.", "shell": "touch done"}]}
    wait = {"shell": "for i in $(seq 80); do test -f done && break; sleep 0.1; done"}
    sweep = run(agent, "chat", scenes=[child, {"round": 1, "turns": [{"calls": [call]}, wait]}])
    turns = read_conversation(RunFolder(sweep.run_folder))
    speakers = {
        word: {turn.sub_agent for turn in turns for use in turn.tool_calls if word in use.summary}
        for word in ("touch", "seq 80")
    }
    assert speakers == {"touch": {1}, "seq 80": {0}}
