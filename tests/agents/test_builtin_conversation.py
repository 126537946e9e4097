import asyncio
import json
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from aiohttp import web
from gateway.gateway_rig import KEY, KEY_VARIABLE, Rig

from harness.agents.builtin.conversation import play_round
from harness.agents.builtin.settings import BuiltinSettings
from harness.budget import StopReason
from harness.wire.listener import Listener

CONFIG = Path(__file__).parents[2] / "configs" / "agent" / "builtin.yaml"
SETTINGS = BuiltinSettings(**yaml.safe_load(CONFIG.read_text())["builtin"])
every_protocol = pytest.mark.parametrize("protocol", ["chat", "responses", "messages"])


@pytest.fixture
async def rig(tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    async with Rig(tmp_path) as rig:
        yield rig


class Agent:
    def __init__(self, rig, protocol, script, provider=None, **settings):
        self.run = rig.open(script, provider={"protocols": [protocol]} | (provider or {}), **settings)
        self.history, self.commands, self.timeouts = [], [], []
        self.hanging = asyncio.Event()

    async def play(self, prompt):
        self.history = json.loads(json.dumps(self.history))
        await play_round(SETTINGS, self.run.session.model, self.run.url, prompt, self.history, self.shell)

    async def shell(self, command, timeout_s):
        self.commands.append(command)
        self.timeouts.append(timeout_s)
        if command == "hang":
            self.hanging.set()
            await asyncio.Event().wait()
        output = {"flood": "x" * 3000, "binary": "\0 \udcff"}.get(command, f"ran {command}\n")
        return SimpleNamespace(output=output, exit_code=3, timed_out=command == "slow")


def conversation(seen):
    return [(message.role, message.text) for message in seen.history if message.role != "system"]


def assert_every_call_is_answered(seen):
    calls = [call.id for message in seen.history for call in message.tool_calls]
    assert [message.answers for message in seen.history if message.role == "tool"] == calls


@every_protocol
async def test_one_conversation_runs_through_the_rounds(rig, protocol):
    scenes = [
        {"round": 1, "turns": [{"shell": "make"}, {"text": "Built."}]},
        {"prompt": "failed", "turns": [{"shell": "slow"}, {"shell": "binary"}, {"text": "Fixed."}]},
    ]
    agent = Agent(rig, protocol, {"scenes": scenes})
    await agent.play("Build it")
    await agent.play("The gate failed")
    assert agent.commands == ["make", "slow", "binary"]
    assert conversation(rig.provider.requests[-1]) == [
        ("user", "Build it"),
        ("assistant", ""),
        ("tool", "ran make\n[exit code 3]"),
        ("assistant", "Built."),
        ("user", "The gate failed"),
        ("assistant", ""),
        ("tool", "ran slow\n[killed after 120 s]"),
        ("assistant", ""),
        ("tool", "\0 ?\n[exit code 3]"),
    ]
    assert_every_call_is_answered(rig.provider.requests[-1])
    assert agent.run.session.used.turns == 5


@every_protocol
async def test_a_cancelled_round_leaves_a_valid_conversation(rig, protocol):
    agent = Agent(rig, protocol, {"scenes": [{"round": 1, "turns": [{"shell": "hang"}]}]})
    playing = asyncio.create_task(agent.play("first"))
    await agent.hanging.wait()
    playing.cancel()
    await asyncio.wait([playing])
    await agent.play("second")
    assert_every_call_is_answered(rig.provider.requests[-1])
    *_, result, prompt = conversation(rig.provider.requests[-1])
    assert "was killed" in result[1]
    assert prompt == ("user", "second")


@every_protocol
async def test_it_returns_when_the_gateway_refuses(rig, protocol):
    agent = Agent(rig, protocol, {"turns": [{"shell": "ls", "repeat": True}]}, limits={"max_turns": 4})
    await agent.play("Go on for ever")
    assert (len(agent.commands), agent.run.session.cut_by) == (4, StopReason.MAX_TURNS)
    assert len(agent.history) == 9


@every_protocol
@pytest.mark.parametrize("window_is_known", [False, True])
async def test_a_full_context_is_compacted_and_the_work_goes_on(rig, protocol, window_is_known):
    scenes = [
        {"prompt": "replaced by your notes", "turns": [{"text": "I was flooding."}]},
        {"prompt": "I was flooding.", "turns": [{"shell": "finish"}]},
        {"turns": [{"shell": "flood", "repeat": True}]},
    ]
    script = {"scenes": scenes, "context_window": 4000, "usage": None}
    agent = Agent(rig, protocol, script, context_window=4000 if window_is_known else None)
    await agent.play("The task")
    assert agent.commands[-2:] == ["flood", "finish"]
    assert conversation(rig.provider.requests[-1])[0][1].startswith("The task")
    assert any(seen.status == 400 for seen in rig.provider.requests) != window_is_known
    assert agent.run.session.failure is None


async def test_a_prompt_that_can_never_fit_ends_the_round(rig):
    agent = Agent(rig, "chat", {"context_window": 10})
    await agent.play("The task")
    assert [fault.words[:8] for fault in agent.run.faults if fault.passed_on] == ["HTTP 400"]
    assert agent.run.session.failure is None


@pytest.mark.parametrize("protocol", ["responses", "messages"])
async def test_half_a_reply_is_never_acted_on(rig, protocol):
    script = {"turns": [{"shell": "half a command", "drop": True}]}
    agent = Agent(rig, protocol, script, provider={"patience_s": 0.2})
    await agent.play("The task")
    assert (agent.run.calls, agent.commands, agent.run.session.failure.retry) == ([], [], True)


async def test_anthropic_is_asked_to_cache_the_conversation(rig):
    agent = Agent(rig, "messages", {"turns": [{"shell": "ls"}] * 5})
    await agent.play("The task")
    assert json.dumps(rig.last_body).count("cache_control") == 3
    assert "cache_control" in rig.last_body["messages"][-1]["content"][-1]
    assert "cache_control" not in json.dumps(agent.history)


async def test_odd_replies_are_answered_and_reasoning_goes_back(rig):
    def call(name, arguments, id="c"):
        return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}

    odd = [
        call("bash", '{"command": "unterminated', "a"),
        call("python", '{"command": "ls"}', "b"),
        call("bash", '{"command": "long", "timeout_s": 1e9}', id=""),
    ]
    replies = [
        ({"tool_calls": odd, "reasoning_details": [{"signature": "s"}]}, "tool_calls"),
        ({"tool_calls": [call("bash", '{"command": "rm -r /tmp/cut"}')]}, "length"),
        ({"content": "I was saying"}, "length"),
        ({"content": ""}, "stop"),
    ]
    bodies = []

    async def provider(request):
        if "connection check" in await request.text():
            return web.json_response({"choices": [{"message": {"content": "OK"}}]})
        bodies.append(await request.json())
        message, reason = replies[sum(sent["role"] == "assistant" for sent in bodies[-1]["messages"])]
        return web.json_response({"choices": [{"message": message, "finish_reason": reason}]})

    async with Listener(provider, 2**20) as server:
        agent = Agent(rig, "chat", None, provider={"base_url": f"http://127.0.0.1:{server.port}/v1"})
        await agent.play("The task")
    assert (agent.commands, agent.timeouts) == (["long"], [SETTINGS.max_command_timeout_s])
    _, _, reply, first, second, third, _, cut, _, nudge = bodies[-1]["messages"]
    assert reply["reasoning_details"] == [{"signature": "s"}]
    assert reply["tool_calls"][0]["function"]["arguments"] == "{}"
    assert third["tool_call_id"] == reply["tool_calls"][2]["id"] != ""
    assert all(result["content"].startswith("Nothing was run") for result in (first, second, cut))
    assert nudge["content"] == agent.history[-1]["text"] == SETTINGS.cut_off_prompt


async def test_reasoning_items_go_back_in_the_shape_that_openai_takes(rig):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    call = {"type": "function_call", "call_id": "c", "name": "bash", "arguments": '{"command": "ls"}'}
    done = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    outputs, bodies = [[thought | {"status": "completed"}, call, thought], [done]], []

    async def provider(request):
        bodies.append(await request.json())
        event = {"type": "response.completed", "response": {"status": "completed", "output": outputs.pop(0)}}
        return web.Response(text=f"data: {json.dumps(event)}\n\n", content_type="text/event-stream")

    async with Listener(provider, 2**20) as server:
        agent = Agent(rig, "responses", None, provider={"base_url": f"http://127.0.0.1:{server.port}/v1"})
        await agent.play("The task")
    assert bodies[-1]["input"][1:-1] == [thought, call]


async def test_items_that_the_last_event_does_not_repeat_are_acted_on(rig):
    call = {"type": "function_call", "call_id": "c", "name": "bash", "arguments": '{"command": "ls"}'}
    done = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    items = [call, done]

    async def provider(request):
        events = [
            {"type": "response.output_item.done", "output_index": 0, "item": items.pop(0)},
            {"type": "response.completed", "response": {"status": "completed", "output": []}},
        ]
        stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        return web.Response(text=stream, content_type="text/event-stream")

    async with Listener(provider, 2**20) as server:
        agent = Agent(rig, "responses", None, provider={"base_url": f"http://127.0.0.1:{server.port}/v1"})
        await agent.play("The task")
    assert [entry["role"] for entry in agent.history] == ["user", "assistant", "tool", "assistant"]
    assert agent.history[-1]["text"] == "Done."
