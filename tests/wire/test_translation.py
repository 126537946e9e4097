"""Translation without a server: what real providers and agents send, and what they might."""

import json
from contextlib import suppress
from types import SimpleNamespace

import pytest
from gateway.gateway_rig import PROTOCOLS, plain_request
from hypothesis import given, settings
from hypothesis import strategies as st
from wire.strict_provider import CHECKS, Misfit, check_types

from harness.gateway.request import prepare
from harness.models import Model, Provider
from harness.wire import FORMATS
from harness.wire.base import Access, Forbidden, words
from harness.wire.conversation import Media, Message, Options, Tokens, Tool, ToolCall
from harness.wire.translation.tools import as_function, as_function_call, as_offered
from harness.wire.translation.translator import Translation, Translator

WIRES = {wire.name: wire for wire in FORMATS}
every_provider = pytest.mark.parametrize("provider", PROTOCOLS)


def translator_to(provider, id="local/m"):
    return Translator(Model(id=id, provider=Provider(protocols=[provider])))


def translate(translator, agent, body):
    return prepare(WIRES[agent], {}, body, {}, translator.model, Access(False, set()), translator)


def sent(provider, agent, id="local/m", **fields):
    return json.loads(translate(translator_to(provider, id), agent, plain_request(agent) | fields).body)


def check(provider, body):
    check_types(provider, body)
    CHECKS[provider](SimpleNamespace(body=body, headers={"anthropic-version": ""}), {})


def exchange(provider, agent, events, **fields):
    """The agent's copy of the provider's reply, and a way to send more of the conversation."""
    translator, reply = translator_to(provider), WIRES[provider].reply()
    request = translate(translator, agent, plain_request(agent) | fields)
    for event in events:
        reply.read(event)
    whole = request.translation.answer(reply, Tokens(1, 1))[2].whole

    def go_on(*more):
        body = plain_request(agent)
        body["input" if agent == "responses" else "messages"] += more
        return json.loads(translate(translator, agent, body).body)

    return whole, go_on


def chat_reply(*deltas, ending="tool_calls"):
    return [*({"choices": [{"delta": delta}]} for delta in deltas), {"choices": [{"finish_reason": ending}]}]


def chat_call(id, arguments="{}", name="bash", **more):
    return {"tool_calls": [{"index": 0, "id": id, "function": {"name": name, "arguments": arguments}} | more]}


def answered(whole):
    results = [
        {"type": "tool_result", "tool_use_id": block["id"], "content": "ok"}
        for block in whole["content"]
        if block["type"] == "tool_use"
    ]
    return {"role": "assistant", "content": whole["content"]}, {"role": "user", "content": results}


texts = st.sampled_from(["", " \n"]) | st.uuids().map(str)
ids = st.sampled_from(["", "a", "b", "functions.bash:0", "x" * 80])
names = st.sampled_from(["bash", "mcp.files:read", "9" * 90])
contents = st.lists(
    texts | st.sampled_from([Media("image/png", "AAAA"), Media("audio/wav", "AAAA")]), max_size=2
)
calls = st.builds(ToolCall, ids, names, st.sampled_from(["", "{}", '{"a": 1}', '{"a', "[]"]))
messages = st.one_of(
    st.builds(Message, st.just("system"), texts),
    st.builds(Message.of, st.just("user"), contents),
    st.builds(Message, st.just("assistant"), texts, texts, st.lists(calls, max_size=3)),
    st.builds(Message, st.just("tool"), texts, answers=ids, failed=st.booleans()),
    st.builds(Message.of, st.just("tool"), contents),
)
schemas = st.sampled_from([{}, {"type": "object"}, {"anyOf": [{"properties": {"a": {"type": "string"}}}]}])
tools = st.builds(
    Tool, names, texts, schemas, st.sampled_from(["", "ns"]), st.sampled_from(["function", "free_text"])
)


@every_provider
@settings(max_examples=100)
@given(history=st.lists(messages, max_size=8), offered=st.lists(tools, max_size=3))
def test_any_history_becomes_a_request_that_the_provider_takes_and_loses_no_words(provider, history, offered):
    before = repr(history)
    translation = Translation(translator_to(provider), WIRES["chat"], history, offered, Options(), None)
    body = translation.request(stream=False)
    WIRES[provider].address(body, translation.translator.model)
    check(provider, body)
    arrived = list(WIRES[provider].history(body))
    for message in history:
        for part in message.content:
            assert isinstance(part, Media) or any(part in each.text for each in arrived)
    for count in (
        lambda each: len(each.tool_calls),
        lambda each: each.parts.count(Media("image/png", "AAAA")),
    ):
        assert sum(map(count, arrived)) == sum(map(count, history))
    assert repr(history) == before


@pytest.mark.parametrize("provider", ["chat", "responses", "messages"])
def test_the_strict_provider_refuses_a_field_that_the_sdk_lacks(provider):
    body = sent(provider, "gemini")
    check(provider, body)
    body["input" if provider == "responses" else "messages"][0]["colour"] = "red"
    with pytest.raises(Misfit, match="colour"):
        check(provider, body)


FIELDS = sorted(
    words("""
    messages input contents parts content role type text tools tool name function parameters properties items
    functionDeclarations functionCall functionResponse response inlineData source image_url file output format
    tool_choice tool_calls thinking generationConfig stop stop_sequences metadata instructions
    system definition
    """)
)
KINDS = "user assistant model tool tool_use tool_result tool_addition function custom namespace reasoning"
any_json = st.recursive(
    st.none() | st.integers(-1, 2) | st.sampled_from(["", "\ud800", "function_call", *KINDS.split()]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELDS), inner, max_size=5),
    max_leaves=15,
)


@settings(max_examples=150)
@given(st.dictionaries(st.sampled_from(FIELDS), any_json, max_size=6), st.permutations(PROTOCOLS))
def test_json_of_any_shape_is_translated_or_refused_and_never_crashes(body, order):
    for agent in order[1:]:
        with suppress(Forbidden):
            request = translate(translator_to(order[0]), agent, json.loads(json.dumps(body)))
            assert request.wire.name == order[0] and json.loads(request.body)


@given(st.text(), st.text(min_size=1), st.text())
def test_any_free_text_tool_survives_being_a_function(namespace, name, text):
    tool = Tool(name, namespace=namespace, kind="free_text")
    call = ToolCall("a", name, text, namespace, "free_text")
    assert as_function_call(call).name == as_function(tool).name
    assert as_offered(as_function_call(call), [Tool("_other"), tool]) == call


def test_each_servers_signatures_and_ids_go_back_as_they_came():
    signed = {"extra_content": {"google": {"thought_signature": "G"}}}
    detail = {"type": "reasoning.text", "index": 0}
    encrypted = {"type": "reasoning.encrypted", "index": 0, "data": "E"}
    events = chat_reply(
        {"reasoning": "Let ", "reasoning_details": [detail | {"text": "Let ", "signature": None}]},
        {"reasoning": "me.", "reasoning_details": [detail | {"text": "me."}]},
        {"reasoning_details": [detail | {"signature": "S"}, encrypted]},
        chat_call("functions.bash:0", {"command": "ls"}, **signed),
    )
    whole, go_on = exchange("chat", "messages", events)
    assert whole["content"][1]["id"].startswith("call_") and whole["content"][1]["input"] == {"command": "ls"}
    _, reply, result = go_on(*answered(whole))["messages"]
    assert reply["reasoning"] == "Let me." and "reasoning_content" not in reply
    assert reply["reasoning_details"] == [detail | {"text": "Let me.", "signature": "S"}, encrypted]
    assert reply["tool_calls"][0].items() >= (signed | {"id": "functions.bash:0"}).items()
    assert result["tool_call_id"] == "functions.bash:0"


def test_empty_reasoning_goes_back_to_a_server_that_sent_it():
    whole, go_on = exchange("chat", "messages", chat_reply({"reasoning_content": ""}, chat_call("a")))
    later = {"role": "assistant", "content": "Made up by the agent."}, {"role": "user", "content": "Go on."}
    replies = [each for each in go_on(*answered(whole), *later)["messages"] if each["role"] == "assistant"]
    assert [reply["reasoning_content"] for reply in replies] == ["", ""]


def test_claudes_blocks_go_back_in_their_order_with_the_agents_arguments():
    blocks = [
        {"type": "redacted_thinking", "data": "R"},
        {"type": "text", "text": "One."},
        {"type": "thinking", "thinking": "", "signature": "S"},
        {"type": "tool_use", "id": "toolu_1", "name": "bash", "input": {"command": "long"}},
    ]
    whole, go_on = exchange("messages", "chat", [{"content": blocks, "stop_reason": "tool_use"}])
    message = whole["choices"][0]["message"]
    message["tool_calls"][0]["function"]["arguments"] = '{"command": "pruned"}'
    assert go_on(message)["messages"][1]["content"] == [
        *blocks[:3],
        blocks[3] | {"input": {"command": "pruned"}},
    ]


def test_an_id_that_a_server_repeats_is_new_to_the_agent():
    translator, given_ids = translator_to("chat"), []
    for _ in range(3):
        reply = WIRES["chat"].reply()
        reply.read(chat_reply(chat_call("call_0"))[0])
        translation = translate(translator, "messages", plain_request("messages")).translation
        given_ids.append(translation.answer(reply, Tokens(1, 1))[0].tool_calls[0].id)
    assert len(set(given_ids)) == 3


def test_arguments_that_are_not_json_reach_the_agent_and_poison_no_history():
    whole, go_on = exchange("chat", "responses", chat_reply(chat_call("a", '{"command": "l')))
    assert whole["output"][0]["arguments"] == '{"command": "l'
    check("chat", go_on(*whole["output"]))
    whole, _ = exchange("chat", "messages", chat_reply(chat_call("a", '{"command": "l')))
    assert whole["content"][0]["input"] == {"invalid_json": '{"command": "l'}


@pytest.mark.parametrize(
    ("provider", "body", "expected"),
    [
        ("chat", {"choices": [{"message": {"content": "a"}, "finish_reason": "length"}]}, "cut"),
        ("chat", {"choices": [{"message": {"content": "a"}, "finish_reason": "content_filter"}]}, "declined"),
        ("responses", {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}, "cut"),
        ("messages", {"stop_reason": "model_context_window_exceeded"}, "cut"),
        ("messages", {"stop_reason": "refusal"}, "declined"),
        ("gemini", {"candidates": [{"finishReason": "MAX_TOKENS"}]}, "cut"),
    ],
)
def test_endings(provider, body, expected):
    endings = {
        "cut": ["length", "max_output_tokens", "max_tokens", "MAX_TOKENS"],
        "declined": ["content_filter", "content_filter", "refusal", "SAFETY"],
    }
    for agent, ending in zip(PROTOCOLS, endings[expected], strict=True):
        if agent != provider:
            read = WIRES[agent].reply()
            read.read(exchange(provider, agent, [body])[0])
            assert read.finish_reason == ending


def test_claude_codes_system_prompts():
    system = [{"type": "text", "text": text} for text in ("x-anthropic-billing-header: cch=1;", "Be good.")]
    history = [{"role": "user", "content": "Go."}, {"role": "system", "content": "It is Monday."}]
    assert sent("chat", "messages", system=system, messages=history)["messages"] == [
        {"role": "system", "content": "Be good."},
        {"role": "user", "content": "Go.\n\n<system-reminder>\nIt is Monday.\n</system-reminder>"},
    ]


def test_geminis_own_kind_of_schema():
    count = {"type": "ARRAY", "items": {"type": "INTEGER", "nullable": True}, "max_items": "3"}
    declaration = {"name": "f", "parameters": {"type": "OBJECT", "properties": {"line_numbers": count}}}
    [tool] = sent("messages", "gemini", tools=[{"function_declarations": [declaration]}])["tools"]
    assert tool["input_schema"]["properties"] == {
        "line_numbers": {"type": "array", "items": {"type": ["integer", "null"]}, "maxItems": 3}
    }


SCHEMA = {"type": "object", "properties": {"next": {"type": "string"}}}
CHAT_OPTIONS = {
    "tools": [{"type": "function", "function": {"name": "a.b"}}],
    "tool_choice": {"type": "function", "function": {"name": "a.b"}},
    "parallel_tool_calls": False,
    "stop": "END",
    "max_tokens": 500,
    "response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": SCHEMA}},
}


@pytest.mark.parametrize("provider", ["responses", "messages", "gemini"])
def test_options_survive_the_way_there_and_back(provider):
    there = sent(provider, "chat", **json.loads(json.dumps(CHAT_OPTIONS)))
    check(provider, there)
    back = json.loads(translate(translator_to("chat"), provider, there).body)
    check("chat", back)
    assert back["tool_choice"]["function"]["name"] == back["tools"][0]["function"]["name"]
    assert back["max_tokens"] == 500
    assert back.get("stop") == (None if provider == "responses" else ["END"])
    assert back.get("parallel_tool_calls") == (None if provider == "gemini" else False)
    asked = back["messages"][0]["content"] if provider == "messages" else json.dumps(back["response_format"])
    assert json.dumps(SCHEMA) in asked


def test_sampling_is_passed_on_only_in_mixes_that_providers_take():
    def sampling(provider, **config):
        body = sent(provider, "gemini", generationConfig=config)
        return {key: body[key] for key in body.keys() & {"temperature", "top_p"}}

    assert sampling("chat", temperature=0.2, topP=0.9) == {"temperature": 0.2}
    assert sampling("chat", topP=0.9) == {"top_p": 0.9}
    assert sampling("messages", temperature=1.5) == {}
    assert sampling("responses", temperature=0.2, thinkingConfig={"thinkingLevel": "HIGH"}) == {}


def test_an_agents_effort_reaches_each_kind_of_claude():
    asked = {"reasoning": {"effort": "medium"}}
    older = sent("messages", "responses", "anthropic/claude-sonnet-4-5", **asked)
    newer = sent("messages", "responses", "anthropic/claude-sonnet-4-6", **asked)
    assert older["thinking"] == {"type": "enabled", "budget_tokens": 8192}
    assert (newer["thinking"], newer["output_config"]) == ({"type": "adaptive"}, {"effort": "medium"})
