import json
import subprocess
import sys

import pytest
from gateway.gateway_rig import PROTOCOLS

from harness.budget import Used
from harness.records.layout import RunFolder
from harness.records.trajectory import write_trajectory

BASH = {"name": "bash", "parameters": {"properties": {"command": {"type": "string"}}}}
TOOLS = {
    "chat": [{"type": "function", "function": BASH}],
    "responses": [{"type": "function"} | BASH],
    "messages": [BASH],
    "gemini": [{"functionDeclarations": [BASH]}],
}


def trajectory(folder, prompts):
    write_trajectory(folder, run_id="r", agent="a", agent_version="1", model="local/m", prompts=prompts)
    return json.loads(folder.trajectory.read_text())


def outline(document):
    assert [step["step_id"] for step in document["steps"]] == list(range(1, len(document["steps"]) + 1))
    return [(step["source"], step["message"]) for step in document["steps"]]


class Talker:
    """Keeps a conversation the way that an agent does: whole, in every request."""

    def __init__(self, run, protocol="chat"):
        self.run, self.protocol, self.history = run, protocol, []

    async def say(self, text):
        self.history.append(
            {"role": "user"}
            | ({"parts": [{"text": text}]} if self.protocol == "gemini" else {"content": text})
        )
        return await self._send()

    async def give_result(self, reply, text):
        if self.protocol == "chat":
            result = {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": text}
        elif self.protocol == "responses":
            result = {"type": "function_call_output", "call_id": reply["call_id"], "output": text}
        elif self.protocol == "messages":
            block = {"type": "tool_result", "tool_use_id": reply["content"][0]["id"], "content": text}
            result = {"role": "user", "content": [block]}
        else:
            result = {"parts": [{"functionResponse": {"name": "bash", "response": {"output": text}}}]}
        self.history.append(result)
        return await self._send()

    async def _send(self):
        field = {"responses": "input", "gemini": "contents"}.get(self.protocol, "messages")
        _, text = await self.run.post(self.protocol, **{field: self.history}, tools=TOOLS[self.protocol])
        body = json.loads(text)
        [choice] = body.get("choices") or body.get("candidates") or body.get("output") or [{"message": body}]
        self.history.append(choice.get("message") or (choice["content"] if "index" in choice else choice))
        return self.history[-1]


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_conversation_becomes_steps(rig, protocol):
    script = {"usage": {"input": 10, "cache_read": 90, "output": 5}, "turns": [{"shell": "ls"}]}
    run = rig.open(script, price={"input": 1, "output": 1})
    talker = Talker(run, protocol)
    for number in (1, 2):
        run.session.begin_round(number, run.session.used)
        await talker.give_result(await talker.say("Again"), "a.txt")
    document = trajectory(run.folder, ["Again", "Again"])
    assert outline(document) == [("user", "Again"), ("agent", ""), ("agent", "Done.")] * 2
    for step in document["steps"][1::3]:
        [call] = step["tool_calls"]
        assert (call["function_name"], call["arguments"]) == ("bash", {"command": "ls"})
        assert step["observation"] == {
            "results": [{"source_call_id": call["tool_call_id"], "content": "a.txt"}]
        }
    assert len(document["agent"]["tool_definitions"]) == 1
    assert document["final_metrics"] == {
        "total_steps": 6,
        "total_prompt_tokens": 400,
        "total_completion_tokens": 20,
        "total_cached_tokens": 360,
        "total_cost_usd": pytest.approx(420e-6),
    }


async def test_storage_grows_with_the_conversation_not_its_square(rig):
    run = rig.open({"turns": [{"shell": "cat", "repeat": True}]})
    talker = Talker(run)
    reply = await talker.say("Go")
    for turn in range(60):
        talker.history[0]["content"] = f"Go. The time is {turn}."
        reply = await talker.give_result(reply, "x" * 5000)
    trajectory(run.folder, ["Go"])
    for path in (run.folder.calls, run.folder.trajectory):
        assert 60 * 5000 < path.stat().st_size < 60 * 6500


async def test_a_crash_loses_nothing_that_was_paid_for(rig):
    run = rig.open({}, run_id="same")
    talker = Talker(run)
    await talker.say("one")
    checkpoint = list(talker.history)
    run.session.begin_round(2, run.session.used)
    await talker.say("two")
    run.session.close()
    with run.folder.calls.open("a") as file:
        file.write('{"called": {"round": 2, "inp')
    assert len(outline(trajectory(run.folder, ["one", "two"]))) == 4

    talker.run, talker.history = rig.open(run_id="same", round=2), checkpoint
    await talker.say("two")
    document = trajectory(run.folder, ["one", "two"])
    assert [message for source, message in outline(document) if source == "user"] == ["one", "two", "two"]
    assert [step["extra"].get("interrupted", False) for step in document["steps"][::2]] == [
        False,
        True,
        False,
    ]
    assert document["final_metrics"]["total_completion_tokens"] == 60


async def test_unknown_counts_stay_out_of_the_totals_and_odd_text_is_written(rig):
    run = rig.open({"usage": None})
    await run.post(say="\ud800 \0 é")
    run.session.begin_round(2, Used())
    document = trajectory(run.folder, ["first", "never sent"])
    assert outline(document) == [("user", "? \0 é"), ("agent", "Done."), ("user", "never sent")]
    assert document["final_metrics"] == {"total_steps": 3}


def test_without_calls_the_prompts_are_the_steps(tmp_path):
    assert outline(trajectory(RunFolder(tmp_path), ["one", "two"])) == [("user", "one"), ("user", "two")]
    assert len(outline(trajectory(RunFolder(tmp_path), []))) == 1


def test_the_light_modules_load_no_heavy_library():
    program = (
        "import sys, harness.records.trajectory, harness.gateway.preflight;"
        "import harness.agents.builtin.conversation;"
        "print({'aiohttp', 'genai_prices', 'openai', 'anthropic'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
