"""Each maker's own client, through the gateway, on a provider that speaks one other format."""

import json
from itertools import permutations

import pytest
from gateway.gateway_rig import API_ERRORS, PROTOCOLS
from wire.official_clients import PNG_BASE64, SCHEMA, SYSTEM, begin

from harness.records.conversation import read_conversation
from harness.scripted.server import Failure
from harness.wire import FORMATS
from harness.wire.conversation import Media

every_pair = pytest.mark.parametrize(("agent", "provider"), list(permutations(PROTOCOLS, 2)))
COMMANDS = ['echo "é\u2028"', "pwd"]
SCRIPT = {
    "usage": {"input": 100, "cache_read": 700, "output": 50, "reasoning": 30},
    "turns": [
        {"reasoning": "Two at once.", "text": "Looking.", "shell": COMMANDS},
        {"reasoning": "That is all.", "text": "Found it."},
    ],
}


def on(rig, protocol, script=SCRIPT, **settings):
    return rig.open(script, provider={"protocols": [protocol]}, **settings)


def refuse(rig, words, when, status=400):
    def quirk(seen):
        if not seen.is_control and when(seen):
            raise Failure(status, words)

    rig.provider.quirk = quirk


async def first_exchange(run, agent, **options):
    talk = await begin(run, agent, **options)
    talk.say("Look.", image=True)
    await talk.ask()
    talk.give(["one", ""])
    return talk


@every_pair
@pytest.mark.parametrize("stream", [False, True])
async def test_a_conversation_with_parallel_calls_reasoning_and_an_image(rig, agent, provider, stream):
    run = on(rig, provider)
    talk = await begin(run, agent, stream=stream)
    talk.say("Look.", image=True)
    first = await talk.ask()
    assert (first.text, first.reasoning, first.usage) == ("Looking.", "Two at once.", (800, 700, 50))
    assert first.commands == [{"command": command} for command in COMMANDS]
    assert first.ending in ("tool_calls", "completed", "tool_use", "STOP")
    talk.give(["one", "two"])
    assert (await talk.ask()).text == "Found it."
    talk.say("Again.")
    await talk.ask()

    assert rig.provider.refusals == []
    seen = rig.provider.requests[-1]
    assert [(each.role, each.text) for each in seen.history if each.text] == [
        ("system", SYSTEM),
        ("user", "Look.\n[image]"),
        ("assistant", "Looking."),
        ("tool", "one"),
        ("tool", "two"),
        ("assistant", "Found it."),
        ("user", "Again."),
    ]
    assert seen.history[1].parts == ["Look.", Media("image/png", PNG_BASE64)]
    assert [each.reasoning for each in seen.history if each.reasoning] == ["Two at once.", "That is all."]
    [tool] = next(wire for wire in FORMATS if wire.name == provider).tools(seen.body)
    assert SCHEMA in tool.get("function", tool).values()
    assert [
        (call.translated_from, call.protocol, call.input_tokens, call.cache_read_tokens, call.output_tokens)
        for call in run.calls
    ] == [(agent, provider, 100, 700, 50)] * 3
    assert [use.result.text for use in read_conversation(run.folder)[0].tool_calls] == ["one", "two"]
    assert PNG_BASE64 not in run.folder.calls.read_text()


async def test_a_shared_format_is_passed_through(rig):
    run = rig.open({}, provider={"protocols": ["chat", "messages"]})
    await run.post("messages", max_tokens=5, metadata={"user_id": "u"})
    assert (run.calls[0].protocol, run.calls[0].translated_from) == ("messages", None)
    assert rig.last_body["metadata"] == {"user_id": "u"}


@pytest.mark.parametrize("provider", ["responses", "messages", "gemini"])
async def test_signatures_outlive_the_gateways_process(rig, provider):
    run = on(rig, provider, run_id="same")
    talk = await first_exchange(run, "chat")
    run.session.close()
    talk.client = await on(rig, provider, run_id="same", round=2).client("chat")
    assert (await talk.ask()).text == "Found it."
    assert rig.provider.refusals == []


async def test_the_strict_provider_notices_lost_signatures(rig):
    run = on(rig, "messages")
    talk = await first_exchange(run, "chat")
    run.session.translator.kept.clear()
    with pytest.raises(API_ERRORS, match="must start with its thoughts"):
        await talk.ask()


async def test_claude_is_asked_to_cache_and_the_cached_part_does_not_change(rig):
    talk = await first_exchange(on(rig, "messages"), "responses")
    await talk.ask()
    earlier, later = (seen.body for seen in rig.provider.requests)
    assert "cache_control" in later["system"][-1]
    assert [
        i for i, message in enumerate(later["messages"]) if "cache_control" in message["content"][-1]
    ] == [
        0,
        2,
    ]
    assert earlier == later | {"messages": later["messages"][:1]}


async def test_a_response_can_be_continued_by_its_id(rig):
    talk = await first_exchange(on(rig, "messages"), "responses")
    talk.history, talk.options = talk.history[-2:], {"previous_response_id": talk.id}
    assert (await talk.ask()).text == "Found it."
    assert [each.role for each in rig.provider.requests[-1].history] == [
        "system",
        "user",
        "assistant",
        "tool",
        "tool",
    ]


@every_pair
async def test_an_overflow_arrives_in_the_words_of_the_agents_format(rig, agent, provider):
    talk = await first_exchange(on(rig, provider), agent)
    refuse(rig, "the request exceeds the available context size", lambda seen: True)
    words = {"messages": "prompt is too long", "gemini": "input token count exceeds"}
    with pytest.raises(API_ERRORS, match=words.get(agent, "maximum context length")) as caught:
        await talk.ask()
    assert "400" in str(caught.value) and "available context size" in str(caught.value)
    assert agent in words or caught.value.code == "context_length_exceeded"


@pytest.mark.parametrize("provider", ["chat", "responses"])
async def test_a_responses_stream_reports_an_overflow_inside_itself(rig, provider):
    run = on(rig, provider, {"context_window": 100})
    await run.post("responses")
    status, text = await run.post("responses", say="x" * 1000, stream=True)
    last = json.loads(text.rpartition("data: ")[2])
    assert (status, last["type"]) == (200, "response.failed")
    assert last["response"]["error"]["code"] == "context_length_exceeded"


@pytest.mark.parametrize("agent", ["responses", "messages", "gemini"])
async def test_the_users_settings_replace_the_agents(rig, agent):
    options = {"max_tokens" if agent == "messages" else "max_output_tokens": 77}
    run = on(rig, "chat", reasoning="low", max_output_tokens=999, extra_request={"seed": 1})
    await first_exchange(run, agent, **options)
    expected = {"model": "m", "reasoning_effort": "low", "max_tokens": 999, "seed": 1}
    assert {
        key: value for key, value in rig.last_body.items() if key not in ("messages", "tools")
    } == expected


async def test_an_option_that_the_model_refuses_twice_is_left_out_from_then_on(rig):
    run = on(rig, "chat")
    refuse(rig, "Unsupported parameter: 'reasoning_effort'", lambda seen: "reasoning_effort" in seen.body)
    talk = await first_exchange(run, "messages", output_config={"effort": "high"})
    await talk.ask()
    talk.say("Again.")
    await talk.ask()
    assert [seen.status for seen in rig.provider.requests] == [400, 200, 400, 200, 200]
    assert rig.last_body["max_tokens"] == 16000
    assert run.folder.calls.read_text().count("refused reasoning") == 3


async def test_a_passing_refusal_that_only_links_to_a_guide_costs_no_option(rig):
    words = "Your prompt was flagged. See the documentation at https://example.com/guides/reasoning#advice"
    refuse(rig, words, lambda seen: len(rig.provider.requests) == 1)
    await first_exchange(on(rig, "chat"), "messages", output_config={"effort": "high"})
    assert rig.last_body["reasoning_effort"] == "high" and PNG_BASE64 in json.dumps(rig.last_body)


async def test_a_setting_of_the_users_is_never_left_out(rig):
    run = on(rig, "chat", reasoning="high")
    refuse(rig, "Unsupported parameter: 'reasoning_effort'", lambda seen: "reasoning_effort" in seen.body)
    with pytest.raises(API_ERRORS):
        await first_exchange(run, "messages", output_config={"effort": "low"})
    assert {seen.body["reasoning_effort"] for seen in rig.provider.requests} == {"high"}
    assert "do not translate to chat" in str(run.session.failure) and not run.session.failure.retry


async def test_an_output_cap_is_halved_until_claude_takes_it(rig):
    refuse(rig, "max_tokens: too many for this model", lambda seen: seen.body["max_tokens"] > 8192)
    await (await first_exchange(on(rig, "messages"), "responses")).ask()
    assert [seen.body["max_tokens"] for seen in rig.provider.requests] == [32000, 16000, 8000] * 2


async def test_an_output_cap_that_does_not_fit_the_window_is_no_overflow(rig):
    words = "This model's maximum context length is 16384. You requested 17000 (16000 in the completion)"
    refuse(rig, words, lambda seen: "max_tokens" in seen.body)
    assert (await (await first_exchange(on(rig, "chat"), "messages")).ask()).text == "Found it."


@pytest.mark.parametrize(("words", "status"), [("image input is not supported", 500), ("Nope.", 400)])
async def test_a_model_without_eyes_is_told_what_it_missed(rig, words, status):
    refuse(rig, words, lambda seen: any(each.parts for each in seen.history), status)
    await first_exchange(on(rig, "chat"), "gemini")
    assert "image/png is left out" in rig.provider.requests[-1].history[1].text


async def test_reasoning_that_the_provider_no_longer_takes_is_left_out_once(rig):
    talk = await first_exchange(on(rig, "messages"), "gemini")
    rig.provider.reasoning_of.clear()
    words = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
    refuse(rig, words, lambda seen: "Two at once." in json.dumps(seen.body))
    await talk.ask()
    talk.say("Again.")
    await talk.ask()
    assert [seen.status for seen in rig.provider.requests] == [200, 400, 200, 200]
    assert "That is all." in json.dumps(rig.last_body)


async def test_what_cannot_be_translated_is_an_error_only_before_the_model_has_answered(rig):
    tools = [{"type": "bash_20250124", "name": "bash"}]
    first, later = on(rig, "chat"), on(rig, "chat")
    await later.post("messages")
    for run in (first, later):
        status, text = await run.post("messages", tools=tools)
        assert status == 400 and "bash_20250124" in text
    assert "do not translate" in str(first.session.failure)
    assert later.session.failure is None and "bash_20250124" in later.session.incidents[0]
    assert "bash_20250124" in later.session.doubt
    await later.post("messages")
    assert later.session.doubt is None


@pytest.mark.parametrize("web", [False, True])
async def test_a_translation_opens_no_way_to_the_web_or_to_stored_files(rig, web):
    run = on(rig, "gemini", web=web)
    for url, allowed in (("https://example.com/a.png", web), ("files/abc", False)):
        content = [{"type": "image", "source": {"type": "url", "url": url}}]
        status, _ = await run.post("messages", messages=[{"role": "user", "content": content}])
        assert status == (200 if allowed else 400)
    await run.post("messages", tools=[{"type": "web_search_20250305", "name": "web_search"}])
    assert "tools" not in rig.last_body and "tool web_search_20250305" in run.folder.calls.read_text()


async def test_tokens_are_counted_and_unreported_usage_is_guessed_for_the_agent(rig):
    run = on(rig, "chat", {"usage": None})
    messages, prompt = (await run.client("messages")).messages, [{"role": "user", "content": "word" * 1000}]
    assert 1000 <= (await messages.count_tokens(model="x", messages=prompt)).input_tokens < 1010
    counted = await (await run.client("gemini")).models.count_tokens(model="x", contents="word" * 1000)
    assert 1000 <= counted.total_tokens < 1010 and rig.provider.requests == []
    assert 1000 <= (await messages.create(model="x", messages=prompt, max_tokens=9)).usage.input_tokens < 1010
    assert run.calls[0].input_tokens is None
