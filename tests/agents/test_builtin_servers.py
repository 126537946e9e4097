"""The built-in agent against servers that reply, and object, as real ones are reported to."""

import json

import pytest
from aiohttp import web
from gateway.gateway_rig import KEY, KEY_VARIABLE, Rig
from hypothesis import given
from hypothesis import strategies as st
from test_builtin_conversation import Agent

from harness.agents.builtin.tools import read_arguments, read_name
from harness.wire.listener import Listener

DONE = {"content": "Done."}


def calling(arguments='{"command": "ls"}', name="bash", **fields):
    call = {"id": "c", "type": "function", "function": {"name": name, "arguments": arguments}}
    return {"content": None, "tool_calls": [call], **fields}


def replies_in(messages):
    return [message for message in messages if message["role"] == "assistant"]


@pytest.fixture
async def play(tmp_path, monkeypatch):
    """Plays one round against a chat server. Returns the agent, and the histories that were accepted."""
    monkeypatch.setenv(KEY_VARIABLE, KEY)

    async def one_round(replies, objection=lambda messages: None, history=()):
        accepted, refused = [], []

        async def provider(request):
            messages = (await request.json())["messages"]
            if complaint := objection(messages):
                refused.append(messages)
                return web.json_response({"error": {"message": complaint}}, status=400)
            message = dict(DONE)
            # The gateway's own requests have no system prompt, or are ones that were answered before.
            if messages[0]["role"] == "system" and not (refused and messages in accepted[-1:]):
                accepted.append(messages)
                message = dict(replies.pop(0))
            reason = message.pop("finish_reason", "tool_calls" if "tool_calls" in message else "stop")
            return web.json_response({"choices": [{"message": message, "finish_reason": reason}]})

        async with Listener(provider, 2**20) as server:
            agent = Agent(rig, "chat", None, provider={"base_url": f"http://127.0.0.1:{server.port}/v1"})
            agent.history = list(history)
            await agent.play("The task")
        assert not replies
        return agent, accepted

    async with Rig(tmp_path) as rig:
        yield one_round


def deepseek(messages):
    wrong = any("reasoning_content" not in reply for reply in replies_in(messages))
    return wrong and "Missing `reasoning_content` field in the assistant message at message index 2"


def moonshot(messages):
    wrong = any(not reply.get("reasoning_content") for reply in replies_in(messages))
    return wrong and "thinking is enabled but reasoning_content is missing in assistant tool call message"


def groq(messages):
    wrong = any("reasoning_content" in reply for reply in replies_in(messages))
    return wrong and "property 'reasoning_content' is unsupported"


@pytest.mark.parametrize(
    ("objection", "fields", "sent_back"),
    [
        (deepseek, {"reasoning_content": ""}, ""),
        (deepseek, {"reasoning_content": None}, " "),
        (deepseek, {"reasoning": "Through a router."}, "Through a router."),
        (moonshot, {"reasoning_content": ""}, " "),
        (groq, {"reasoning_content": "Hm."}, None),
        (groq, {"reasoning_content": ""}, None),
    ],
)
async def test_reasoning_goes_back_as_the_server_wants_it(play, objection, fields, sent_back):
    _, accepted = await play([calling(**fields), calling(**fields), DONE], objection)
    assert [reply.get("reasoning_content") for reply in replies_in(accepted[-1])] == [sent_back] * 2


async def test_mistral_gets_its_own_content_back_and_no_prompt_straight_after_a_result(play):
    def mistral(messages):
        wrong = "tool user" in " ".join(message["role"] for message in messages)
        return wrong and "Unexpected role 'user' after role 'tool'"

    content = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]
    agent, _ = await play([calling(content=content), DONE])
    _, accepted = await play([DONE], mistral, history=agent.history[:-1])
    assert replies_in(accepted[-1])[0]["content"] == content


@pytest.mark.parametrize(
    "reply",
    [
        calling({"command": "a\nb", "timeout_s": 7}),
        calling(json.dumps(json.dumps({"command": "a\nb", "timeout_s": 7}))),
        calling('{"command": "a\nb", "timeout_s": "7"}'),
        calling('{"command":"a\\nb","timeout_s":7}', name="functions.bash<|channel|>commentary"),
    ],
)
async def test_a_call_is_run_however_the_server_delivers_it(play, reply):
    agent, accepted = await play([reply, DONE])
    assert (agent.commands, agent.timeouts) == (["a\nb"], [7])
    function = replies_in(accepted[-1])[0]["tool_calls"][0]["function"]
    assert (function["name"], json.loads(function["arguments"])["command"]) == ("bash", "a\nb")


async def test_calls_that_share_an_id_are_told_apart(play):
    _, accepted = await play([{"tool_calls": calling()["tool_calls"] * 2}, DONE])
    *_, reply, first, second = accepted[-1]
    assert [call["id"] for call in reply["tool_calls"]] == [first["tool_call_id"], second["tool_call_id"]]
    assert first["tool_call_id"] != second["tool_call_id"]


async def test_a_call_that_the_server_left_as_text_does_not_end_the_work(play):
    unparsed = {"content": '<tool_call>{"name": "bash", "arguments": {"command": "ls"}}</tool_call>'}
    agent, _ = await play([unparsed, calling(), DONE])
    assert agent.commands == ["ls"]
    await play([unparsed] * 3)  # but not for ever


async def test_replies_that_are_cut_at_the_end_of_the_window_lead_to_one_compaction(play):
    cut, notes = {"content": "I was " * 200, "finish_reason": "length"}, {"content": "My notes."}
    agent, accepted = await play([calling(), cut, cut, cut, notes, calling(), DONE])
    assert (len(agent.commands), "My notes." in accepted[-1][1]["content"]) == (2, True)
    await play([cut, cut, cut, notes, cut, cut, cut])


async def test_each_history_that_goes_bad_gets_a_fresh_start(play):
    def objection(messages):
        return "Bad signature" if any("poison" in reply for reply in replies_in(messages)) else None

    bad, notes = calling(poison=1, content="Long. " * 200), {"content": "My notes."}
    agent, _ = await play([bad, notes, calling(), bad, notes, calling(), DONE], objection)
    assert len(agent.commands) == 4


async def test_arguments_that_are_not_json_do_not_spoil_a_responses_history(tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    call = {"type": "function_call", "call_id": "a", "name": "bash", "arguments": '{"command": "l'}
    done = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    outputs, bodies = [[call, call | {"call_id": "b", "arguments": {"command": "ls"}}], [done]], []

    async def provider(request):
        bodies.append(await request.json())
        event = {"type": "response.completed", "response": {"status": "completed", "output": outputs.pop(0)}}
        return web.Response(text=f"data: {json.dumps(event)}\n\n", content_type="text/event-stream")

    async with Rig(tmp_path) as rig, Listener(provider, 2**20) as server:
        agent = Agent(rig, "responses", None, provider={"base_url": f"http://127.0.0.1:{server.port}/v1"})
        await agent.play("The task")
    assert agent.commands == ["ls"]
    assert [item["arguments"] for item in bodies[-1]["input"][1:3]] == ["{}", '{"command": "ls"}']


@given(st.dictionaries(st.text(), st.text() | st.integers()), st.text())
def test_any_arguments_are_read_in_each_shape_and_any_name_can_go_back(arguments, noise):
    for shape in (arguments, json.dumps(arguments), json.dumps(json.dumps(arguments))):
        assert read_arguments(shape) == arguments
    assert isinstance(read_arguments(noise), dict | None)
    assert read_name(noise).isascii() and read_name(noise).replace("-", "a").replace("_", "a").isalnum()


async def test_a_reply_that_announces_a_call_and_has_none_is_asked_for_again(play):
    agent, accepted = await play(
        [{"content": "I will look.", "finish_reason": "tool_calls"}, calling(), DONE]
    )
    assert accepted[0] == accepted[1]
    assert [entry["role"] for entry in agent.history] == ["user", "assistant", "tool", "assistant"]
