"""The gateway holds a reply until it is whole. Each real agent must wait for it, however long that takes."""

import pytest
from agents.test_real_agents import OTHERS, choose
from support import Sweep, start_harness, write_task

from harness.gateway import delivery

# The built-in agent over `chat` and mini-swe-agent do not stream.
SPOKEN = {
    "chat": ["builtin", "mini_swe_agent", "opencode", "pi"],
    "responses": ["builtin", "codex", "opencode", "pi"],
    "messages": ["builtin", "claude_code", "mini_swe_agent", "opencode", "pi"],
    "gemini": ["gemini_cli", "opencode", "pi"],
}
PRIME_SOURCE = choose("prime_agent")[1:] if "prime_agent" in OTHERS else []
if PRIME_SOURCE:
    SPOKEN = {protocol: [*agents, "prime_agent"] for protocol, agents in SPOKEN.items()}
QUICK = ["builtin", "codex", "claude_code"]


def test_keep_alives_do_not_confuse_an_agent(harness, hosted, tmp_path, monkeypatch):
    monkeypatch.setattr(delivery, "KEEP_ALIVE_S", 0.05)
    model = hosted.model(turns=[{"shell": "touch done", "delay_s": 0.5}])
    task = write_task(tmp_path / "task")
    sweep = harness("run", "-m", f"tasks={task}", f"agent={','.join(QUICK)}", *model)
    assert [(row["status"], row["rounds"], row["turns"]) for row in sweep.outcomes] == [("passed", 1, 2)] * 3


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_reply_that_takes_ten_minutes_arrives_at_the_first_asking(hosted, tmp_path):
    task, sweeps = write_task(tmp_path / "task"), {}
    for protocol, agents in SPOKEN.items():
        model = hosted.model(protocol, protocols=protocol, turns=[{"shell": "touch done", "delay_s": 630}])
        settings = [f"tasks={task}", f"agent={','.join(agents)}", *model, *PRIME_SOURCE]
        sweeps[protocol] = start_harness(
            "run", "-m", *settings, "concurrency=6", f"output={tmp_path / protocol}"
        )
    for process in sweeps.values():
        process.communicate()
    for protocol, agents in SPOKEN.items():
        rows = Sweep(tmp_path / protocol).outcomes
        found = [(row["agent"], row["status"], row["rounds"], row["turns"]) for row in rows]
        assert sorted(found) == [(agent, "passed", 1, 2) for agent in sorted(agents)]
        # The silence starts a second attempt, but it is the first that answers, on the agent's own clock.
        assert all(row["retries"] <= 1 and row["agent_s"] > 630 for row in rows)
