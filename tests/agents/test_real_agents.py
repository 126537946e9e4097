"""Each bundled agent, as its real binary. Prime Agent joins in when PRIME_AGENT_FROM names a copy of it."""

import json
import os

import pytest
from support import write_task

QUICK = ["codex", "claude_code"]
OTHERS = ["pi", "opencode", "gemini_cli", "mini_swe_agent"] + ["prime_agent"] * (
    "PRIME_AGENT_FROM" in os.environ
)
every_agent = pytest.mark.parametrize(
    "agent", [*QUICK, *(pytest.param(name, marks=pytest.mark.all_agents) for name in OTHERS)]
)
GATES = [{"name": "done", "command": "test -f done || { echo NOT-DONE-YET; exit 1; }"}]
REPAIR = {"prompt": "NOT-DONE-YET", "turns": [{"shell": "touch done"}]}
USAGE = {"input": 100, "output": 20, "cache_read": 700}
# Too long for one argument, and harmful as one.
AWKWARD = (
    "--help `touch oops` $(touch oops) ${HOME} 'a' \"b\" \\n é\n" + "Create the file `done`.\n" * 6000 + "END"
)
# A user with no account, whose home is the workdir; a PATH of the task's own; a proxy that is not there.
AWKWARD_IMAGE = """
    FROM harness-base
    ENV HOME=/workspace PATH=/task/bin:/usr/bin:/bin HTTP_PROXY=http://127.0.0.1:9
    USER 4321
"""


def choose(agent):
    source = [f"agent.from={os.environ['PRIME_AGENT_FROM']}"] if agent == "prime_agent" else []
    return [f"agent={agent}", *source]


def said(call, role):
    return "\n".join(message.text for message in call.history if message.role == role)


def assert_well_formed(call):
    """Providers refuse a conversation in which a tool call has no result."""
    asked = sum(len(message.tool_calls) for message in call.history)
    assert asked == sum(message.role == "tool" for message in call.history)


@every_agent
def test_it_hears_of_a_failed_gate_with_its_history_and_repairs(agent, harness, hosted, tmp_path):
    task = write_task(tmp_path / "task", {"Dockerfile": AWKWARD_IMAGE}, instruction=AWKWARD, gates=GATES)
    look = """
        echo "answer=$((6 * 7)) uid=$(id -u) python=$(command -v python3) node=$(command -v node)."
        echo "path=$PATH"; echo "xdg=$XDG_CACHE_HOME."; echo "files=$(ls -A)."
        touch "$HARNESS_INSTALL/x" 2>&1
    """
    model = hosted.model(scenes=[REPAIR], turns=[{"shell": look}], usage=USAGE)
    sweep = harness("run", f"tasks={task}", *choose(agent), *model)

    assert sweep.result == ("passed", "gates_passed", 1), sweep.log()
    outcome, served, last = sweep.outcome, hosted.server.served, hosted.calls[-1]
    assert (outcome["rounds"], outcome["turns"]) == (2, served["calls"])
    assert {kind: outcome[f"{kind}_tokens"] for kind in USAGE} == {kind: served[kind] for kind in USAGE}
    assert said(last, "user").count(AWKWARD) == 1
    assert "NOT-DONE-YET" in said(last, "user")
    seen = said(last, "tool")
    for expected in ("answer=42 uid=4321 python=/usr/bin/python3 node=.", "/task/bin:", "xdg=.", "files=."):
        assert expected in seen
    assert "Read-only file system" in seen
    assert_well_formed(last)
    steps = json.loads((sweep.run_folder / "trajectory.json").read_text())["steps"]
    assert sum(step["source"] == "agent" for step in steps) == served["calls"]


@every_agent
def test_under_an_allow_list_it_reaches_its_model_and_its_commands_get_the_proxy(
    agent, harness, hosted, tmp_path
):
    task = write_task(tmp_path / "task", network=["listed.invalid"])
    fetch = "import urllib.request as r; r.urlopen('http://unlisted.invalid')"
    model = hosted.model(turns=[{"shell": f'python3 -c "{fetch}"; touch done'}])
    sweep = harness("run", f"tasks={task}", *choose(agent), *model)
    assert sweep.result == ("passed", "gates_passed", 1), sweep.log()
    assert "unlisted.invalid" in sweep.outcome["refused_hosts"]  # Some agents also try their makers.


@every_agent
def test_a_token_limit_stops_it_inside_a_round_and_a_higher_one_resumes_it(agent, harness, hosted, tmp_path):
    task = write_task(tmp_path / "task", gates=GATES)
    turns = [{"shell": f"echo step-$(({number} * 11))"} for number in range(1, 9)]
    model = hosted.model(scenes=[REPAIR], turns=turns)
    sweep = harness("run", f"tasks={task}", *choose(agent), *model, "limits.max_tokens=300")
    assert sweep.result == ("failed", "max_tokens", 0)
    assert (sweep.outcome["rounds"], sweep.outcome["turns"], hosted.server.served["calls"]) == (1, 3, 3)

    sweep = harness("resume", sweep.path, "limits.max_tokens=5000")  # a new container, and a new address
    assert sweep.result == ("passed", "gates_passed", 1), sweep.log(2)
    assert all(f"step-{number}" in said(hosted.calls[-1], "tool") for number in (11, 22, 33))
    assert_well_formed(hosted.calls[-1])


@every_agent
def test_killed_during_a_command_it_resumes_the_same_conversation(agent, harness, hosted, tmp_path):
    task = write_task(tmp_path / "task", gates=GATES)
    turns = [{"shell": "echo step-$((1 * 11))"}, {"shell": "sleep 1; kill -KILL -1"}]
    model = hosted.model(scenes=[REPAIR], turns=turns)
    sweep = harness("run", f"tasks={task}", *choose(agent), *model, "limits.max_continuations=0")
    assert sweep.result == ("failed", "max_continuations", 0)
    assert sweep.events("worked")[0]["exit_code"] == 137

    sweep = harness("resume", sweep.path, "limits.max_continuations=1")
    assert sweep.result == ("passed", "gates_passed", 1), sweep.log(2)
    assert "step-11" in said(hosted.calls[-1], "tool")
    assert said(hosted.calls[-1], "user").count("Create the file `done`.") == 1
    assert_well_formed(hosted.calls[-1])


@pytest.mark.all_agents
@pytest.mark.parametrize("agent", ["builtin", *QUICK, *OTHERS])
@pytest.mark.parametrize("timeout_s", [0.05, 8])
def test_cut_before_its_first_answer_it_still_hears_its_task(agent, timeout_s, harness, hosted, tmp_path):
    task = write_task(tmp_path / "task", gates=GATES)
    carry_on = {"prompt": "Carry on", "turns": [{"shell": "touch done"}]}
    model = hosted.model(scenes=[carry_on, REPAIR], turns=[{"delay_s": 10}])
    sweep = harness("run", f"tasks={task}", *choose(agent), *model, f"limits.timeout_s={timeout_s}")
    # An agent that had not even asked has done nothing that it could be scored on.
    expected = ("failed", "timeout") if sweep.table("usage") else ("error", None)
    assert (sweep.outcome["status"], sweep.outcome["stop_reason"]) == expected

    sweep = harness("resume", sweep.path, "limits.timeout_s=600")
    assert sweep.result == ("passed", "gates_passed", 1), sweep.log(2)
    assert "Create the file `done`." in said(hosted.calls[-1], "user")


SPOKEN = {
    "codex": ["responses"],
    "claude_code": ["messages"],
    "gemini_cli": ["gemini"],
    "mini_swe_agent": ["chat", "messages"],
}
VENDORS = {
    "chat": ("openrouter", "vendor.model-1"),
    "responses": ("openai", "gpt-5.5"),
    "messages": ("anthropic", "claude-sonnet-4-6"),
    "gemini": ("gemini", "gemini-3.1-pro-preview"),
}


@pytest.mark.all_agents
@pytest.mark.parametrize(
    ("agent", "protocol"),
    [(agent, protocol) for agent in QUICK + OTHERS for protocol in SPOKEN.get(agent, VENDORS)],
)
def test_it_speaks_each_protocol_with_a_known_model_and_settings(agent, protocol, harness, hosted, tmp_path):
    provider, name = VENDORS[protocol]
    model = hosted.model(
        name, provider, protocol, scenes=[REPAIR], turns=[{"shell": "echo step-$((1 * 11))"}]
    )
    settings = ["reasoning=high", "context_window=150000", "max_output_tokens=20000"]
    task = write_task(tmp_path / "task", gates=GATES)
    sweep = harness("run", f"tasks={task}", *choose(agent), *model, *settings)
    assert sweep.result == ("passed", "gates_passed", 1), sweep.log()
    assert {call.protocol for call in hosted.calls} == {protocol}
    assert "step-11" in said(hosted.calls[-1], "tool")
    assert not any(event["refused_calls"] for event in sweep.events("worked"))


@pytest.mark.all_agents
@pytest.mark.parametrize("agent", sorted({*QUICK, *OTHERS} - {"gemini_cli", "mini_swe_agent"}))
@pytest.mark.parametrize("window", [120_000, 260_000])
def test_it_compacts_by_the_context_window_that_it_is_given(agent, window, harness, hosted, tmp_path):
    turns = [{"shell": f"yes line-{number} | head -c 9000"} for number in range(12)]
    turns[-1]["usage"] = {"input": 118_000 if window == 120_000 else 180_000}
    model = hosted.model(
        scenes=[REPAIR], turns=[*turns, {"text": "Done.", "usage": turns[-1]["usage"].copy()}]
    )
    task = write_task(tmp_path / "task", gates=GATES)
    limits = ["limits.max_continuations=1", "limits.max_turns=15"]
    harness("run", f"tasks={task}", *choose(agent), *model, f"context_window={window}", *limits)
    assert len(hosted.calls) > 13
    asked_for_a_summary = any("summar" in said(call, "user").lower() for call in hosted.calls[12:])
    assert asked_for_a_summary == (window == 120_000)


if "prime_agent" in OTHERS:

    @pytest.mark.all_agents
    def test_prime_agents_round_lasts_until_its_sub_agents_are_done(harness, hosted, tmp_path, monkeypatch):
        monkeypatch.setattr(
            "harness.scripted.shell_tools._arguments", lambda name, tool, code: {"code": code}
        )
        child = {"task": "CHILD-JOB", "turns": [{"shell": "!sleep 3; touch done"}]}
        parent = {"round": 1, "turns": [{"shell": "await rlm('CHILD-JOB')"}]}
        task, model = write_task(tmp_path / "task"), hosted.model(scenes=[child, parent])
        sweep = harness("run", f"tasks={task}", *choose("prime_agent"), *model, "limits.max_continuations=0")
        assert sweep.result == ("passed", "gates_passed", 1), sweep.log()
        assert sweep.outcome["turns"] == hosted.server.served["calls"] >= 4
