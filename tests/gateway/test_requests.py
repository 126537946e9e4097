"""What reaches the provider, and what does not."""

import json

import pytest
from gateway.gateway_rig import KEY, PATHS, PROTOCOLS, plain_request
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.gateway import server
from harness.gateway.request import prepare
from harness.models import Model, Provider
from harness.wire import FORMATS
from harness.wire.base import Access, Forbidden, words

URL = "https://solutions.invalid/answer"
FUNCTION = {"type": "function", "name": "mine", "parameters": {"properties": {"url": {"type": "string"}}}}


def user(*parts):
    return [{"role": "user", "content": list(parts)}]


def gemini_user(part):
    return {"contents": [{"role": "user", "parts": [part]}]}


WEB_TOOLS = [
    ("chat", {"web_search_options": {"search_context_size": "low"}}, "web_search"),
    ("responses", {"tools": [FUNCTION, {"type": "web_search"}]}, "web_search"),
    ("responses", {"tools": [{"type": "mcp", "server_url": URL}], "tool_choice": {"type": "mcp"}}, "mcp"),
    ("responses", {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]}, "web_search"),
    ("responses", {"tools": [{"type": "namespace", "tools": [{"type": "web_search"}]}]}, "web_search"),
    ("messages", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "web_search"),
    ("messages", {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]}, "web_fetch"),
    ("messages", {"mcp_servers": [{"type": "url", "url": URL}]}, URL),
    ("gemini", {"tools": [{"googleSearch": {}, "functionDeclarations": [{"name": "mine"}]}]}, "Search"),
    ("gemini", {"tools": {"url_context": {}}}, "Context"),
]
REMOTE_CONTENT = [
    ("chat", {"messages": user({"type": "image_url", "image_url": {"url": URL}})}),
    ("chat", {"messages": user({"type": "image_url", "image_url": URL})}),
    ("chat", {"messages": user({"type": "file", "file": {"file_data": URL}})}),
    ("responses", {"input": user({"type": "input_file", "file_url": URL})}),
    (
        "responses",
        {"input": [{"type": "function_call_output", "call_id": "c", "output": [{"image_url": URL}]}]},
    ),
    ("messages", {"messages": user({"type": "document", "source": {"type": "url", "url": URL}})}),
    ("messages", {"messages": user({"type": "tool_result", "content": [{"source": {"url": URL}}]})}),
    (
        "messages",
        {"messages": user({"type": "tool_addition", "tool": {"definition": {"type": "web_fetch_1"}}})},
    ),
    ("gemini", gemini_user({"fileData": {"fileUri": URL}})),
    ("gemini", gemini_user({"file_data": {"file_uri": URL}})),
]


@pytest.mark.parametrize(("protocol", "fields", "mark"), WEB_TOOLS)
@pytest.mark.parametrize("web", [False, True])
async def test_hosted_web_tools_reach_the_provider_only_with_a_network(rig, protocol, fields, mark, web):
    run = rig.open({}, web=web)
    assert (await run.post(protocol, **fields))[0] == 200
    sent = json.dumps(rig.last_body)
    assert (mark in sent) == web
    assert ("mine" in sent) == ("mine" in json.dumps(fields))
    assert bool(json.loads(run.folder.calls.read_text().splitlines()[-1])["removed"]) != web


async def test_a_hosted_search_from_the_official_clients_never_arrives(rig):
    run = rig.open({})
    responses, messages, gemini = [await run.client(name) for name in PROTOCOLS[1:]]
    await responses.responses.create(model="m", input="hi", tools=[{"type": "web_search"}])
    search = {"type": "web_search_20250305", "name": "web_search"}
    await messages.beta.messages.create(
        **plain_request("messages"), max_tokens=9, tools=[search], betas=["b"]
    )
    await gemini.models.generate_content(model="m", contents="hi", config={"tools": [{"google_search": {}}]})
    assert ["tools" in seen.body for seen in rig.provider.requests] == [False] * 3
    assert rig.provider.requests[1].headers["anthropic-beta"] == "b"


@pytest.mark.parametrize(("protocol", "fields"), REMOTE_CONTENT)
async def test_remote_content_is_fetched_only_with_a_network(rig, protocol, fields):
    sealed = rig.open({})
    assert (await sealed.post(protocol, **fields))[0] == 400
    assert (rig.provider.requests, sealed.session.failure) == ([], None)
    assert (await rig.open(web=True).post(protocol, **fields))[0] == 200


@pytest.mark.parametrize(
    ("protocol", "fields"),
    [
        ("chat", {"messages": user({"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}})}),
        (
            "messages",
            {"messages": user({"type": "tool_use", "input": {"source": {"url": URL}, "file_id": "7"}})},
        ),
        ("gemini", gemini_user({"functionCall": {"name": "f", "args": {"file_uri": URL}}})),
        ("responses", {"tools": [FUNCTION, {"type": "shell", "environment": {"type": "local"}}]}),
    ],
)
async def test_inline_data_and_a_tools_own_arguments_pass_untouched(rig, protocol, fields):
    assert (await rig.open({}).post(protocol, **fields))[0] == 200
    assert {key: rig.last_body[key] for key in fields} == fields


@pytest.mark.parametrize(
    ("protocol", "fields"),
    [
        ("chat", {"service_tier": "priority", "models": ["dearer"], "plugins": [{"id": "web"}]}),
        ("chat", {"tools": [{"type": "openrouter:web_search"}], "search_parameters": {"mode": "on"}}),
        ("responses", {"service_tier": "flex", "tools": [{"type": "file_search"}, {"type": "shell"}]}),
        (
            "messages",
            {"speed": "fast", "inference_geo": "us", "fallbacks": [{"model": "x"}], "container": "c"},
        ),
        ("messages", {"tools": [{"type": "advisor_20260301"}, {"type": "code_execution_20250825"}]}),
        ("gemini", {"serviceTier": "priority", "tools": [{"codeExecution": {}}, {"fileSearch": {}}]}),
    ],
)
async def test_what_would_change_the_price_or_the_model_is_removed(rig, protocol, fields):
    assert (await rig.open({}, web=True).post(protocol, **fields))[0] == 200
    assert not fields.keys() & rig.last_body.keys()


async def test_a_run_reaches_only_its_own_stored_responses(rig):
    mine, other = rig.open({}, run_id="mine"), rig.open()
    first = await (await mine.client("responses")).responses.create(model="m", input="secret")
    attempts = [
        {"previous_response_id": first.id},
        {"input": [{"type": "item_reference", "id": first.output[0].id, "role": "user"}]},
        {"input": [{"type": "reasoning", "id": first.output[0].id, "summary": []}]},
    ]
    mine.session.close()
    reopened = rig.open(run_id="mine")
    for fields in attempts:
        assert (await other.post("responses", **fields))[0] == 400
        assert (await reopened.post("responses", **fields))[0] == 200


@pytest.mark.parametrize(
    ("protocol", "fields"),
    [
        ("responses", {"conversation": "conv_1"}),
        ("responses", {"background": True}),
        ("responses", {"prompt": {"id": "pmpt_1"}}),
        ("chat", {"messages": user({"type": "file", "file": {"file_id": "file-1"}})}),
        ("messages", {"thread": {"type": "continue", "previous_message_id": "msg_1"}}),
        ("messages", {"messages": user({"type": "document", "source": {"type": "file", "file_id": "f"}})}),
        ("gemini", {"cached_content": "cachedContents/1"}),
        ("gemini", gemini_user({"fileData": {"fileUri": "files/1"}})),
    ],
)
async def test_nothing_else_in_the_users_account_is_reachable(rig, protocol, fields):
    assert (await rig.open({}, web=True).post(protocol, **fields))[0] == 400
    assert not rig.provider.requests


BUDGET = {"type": "enabled", "budget_tokens": 31999}


@pytest.mark.parametrize(
    ("model", "protocol", "agents", "expected"),
    [
        ("local/m", "chat", {"max_completion_tokens": 5, "reasoning": {"effort": "low"}},
         {"max_tokens": 9000, "max_completion_tokens": None, "reasoning_effort": "high", "reasoning": None}),
        ("openai/m", "chat", {"max_tokens": 5, "temperature": 1},
         {"max_completion_tokens": 9000, "max_tokens": None, "temperature": 0}),
        ("openai/m", "responses", {"reasoning": {"effort": "low", "summary": "auto"}},
         {"max_output_tokens": 9000, "temperature": 0, "reasoning": {"effort": "high", "summary": "auto"}}),
        ("local/claude-opus-5", "messages", {"thinking": BUDGET, "top_p": 0.9},
         {"thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}, "top_p": None,
          "max_tokens": 9000, "temperature": 0}),
        ("local/claude-haiku-4-5", "messages", {"thinking": {"type": "adaptive"}},
         {"thinking": {"type": "enabled", "budget_tokens": 4500}, "output_config": None}),
        ("local/gemini-3-pro", "gemini", {"generation_config": {"thinking_config": {"thinking_budget": 1}}},
         {"generationConfig": {"temperature": 0, "maxOutputTokens": 9000,
                               "thinkingConfig": {"thinkingLevel": "HIGH"}}}),
        ("local/gemini-2.5-pro", "gemini", {"generationConfig": {"max_output_tokens": 1}},
         {"generationConfig": {"temperature": 0, "maxOutputTokens": 9000,
                               "thinkingConfig": {"thinkingBudget": 16384}}}),
    ],
)  # fmt: skip
async def test_the_users_settings_replace_the_agents(rig, model, protocol, agents, expected):
    chosen = {"reasoning": "high", "temperature": 0, "max_output_tokens": 9000}
    price, extra = {"input": 1, "output": 1}, {"service_tier": "flex"}
    run = rig.open({}, id=model, extra_request=extra, price=price, **chosen)
    assert (await run.post(protocol, **agents))[0] == 200
    assert {key: rig.last_body.get(key) for key in expected | extra} == expected | extra


async def test_extra_request_merges_and_null_removes(rig):
    run = rig.open({}, extra_request={"text": {"verbosity": "low"}, "store": None})
    await run.post("responses", text={"format": {"type": "text"}}, store=True, temperature=0.7)
    assert rig.last_body == plain_request("responses") | {
        "model": "m",
        "temperature": 0.7,
        "text": {"format": {"type": "text"}, "verbosity": "low"},
    }


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_the_provider_gets_the_real_key_and_none_of_the_agents_headers(rig, protocol):
    await rig.open({}).ask(protocol)
    headers = json.dumps(rig.provider.requests[0].headers)
    assert KEY in headers
    assert "stand-in" not in headers
    assert "stainless" not in headers


@pytest.mark.parametrize(
    ("base_url", "protocols", "protocol", "expected"),
    [
        ("https://a.invalid", ["messages"], "messages", "https://a.invalid/v1/messages"),
        ("https://a.invalid/api/v1", ["chat", "messages"], "messages", "https://a.invalid/api/v1/messages"),
        ("https://a.invalid/v4", ["chat"], "chat", "https://a.invalid/v4/chat/completions"),
        ("https://a.invalid", ["gemini", "chat"], "chat", "https://a.invalid/v1beta/openai/chat/completions"),
        (
            "https://a.invalid/v1beta",
            ["gemini"],
            "gemini",
            "https://a.invalid/v1beta/models/m:generateContent",
        ),
    ],
)
def test_base_urls_are_those_that_the_providers_clients_take(base_url, protocols, protocol, expected):
    model = Model(id="p/m", provider=Provider(base_url=base_url, protocols=protocols))
    assert FORMATS[PROTOCOLS.index(protocol)].url(base_url, model, stream=False, count=False) == expected


async def test_only_known_paths_are_served(rig):
    run = rig.open({}, provider={"protocols": ["chat", "responses"]})
    for path in ("/v1/files", "/v1/alpha/search", "/v1/responses/resp_1", "/v1/chat/completions/x", ""):
        async with rig.http.post(run.url + path, json={}) as response:
            assert response.status == 404
    async with rig.http.post(run.url + "0" + PATHS["chat"], json={}) as response:
        assert response.status == 404
    async with rig.http.get(run.url + "/v1/responses", headers={"upgrade": "websocket"}) as response:
        assert response.status == 426
    assert (rig.provider.requests, run.session.failure) == ([], None)


@pytest.mark.parametrize("body", [b"", b"[]", b"\xff", b"[" * 100_000])
async def test_a_body_that_is_not_a_request_gets_400(rig, body):
    run = rig.open({})
    async with rig.http.post(run.url + PATHS["chat"], data=body) as response:
        assert response.status == 400
    assert (rig.provider.requests, run.session.failure) == ([], None)


@pytest.mark.parametrize("sent_as", ["plain", "chunked", "compressed"])
async def test_a_request_past_the_size_limit_gets_413(rig, sent_as):
    run, megabyte = rig.open({}), b" " * 2**20

    async def body():
        for _ in range(server.MAX_REQUEST_BYTES // len(megabyte) + 1):
            yield megabyte

    options = {"compress": "deflate"} if sent_as == "compressed" else {}
    if sent_as == "plain":
        options["headers"] = {"content-length": str(server.MAX_REQUEST_BYTES + len(megabyte))}
    async with rig.http.post(run.url + PATHS["chat"], data=body(), **options) as response:
        assert response.status == 413
        assert "32 MiB" in await response.text()
    assert (await run.post(say="x" * 2**21))[0] == 200


FIELD_NAMES = sorted(
    words("""
    messages input contents system tools type role content parts text source url id call_id stream thinking
    reasoning generationConfig tool_calls function context_management edits definition usage choices delta
    message response output item candidates error index tool_choice stream_options generateContentRequest
    """)
)
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "user", "tool_use", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELD_NAMES), inner, max_size=4)
    ),
    max_leaves=12,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.dictionaries(st.sampled_from(FIELD_NAMES), any_json, max_size=6), st.sampled_from(["none", "high"]))
def test_json_of_any_shape_is_forwarded_or_refused_and_never_crashes(body, reasoning):
    model = Model(id="p/m", provider=Provider(protocols=PROTOCOLS), reasoning=reasoning, max_output_tokens=9)
    for wire in FORMATS:
        reply = wire.reply()
        reply.read(body)
        assert reply.tokens() is None
        try:
            request = prepare(wire, {}, json.loads(json.dumps(body)), {}, model, Access(False, set()))
        except Forbidden:
            continue
        assert json.loads(request.body).get("model", "m") == "m"


async def test_a_reply_can_be_named_before_its_stream_has_closed(rig):
    run = rig.open({"turns": [{"text": "a", "chunk_delay_s": 0.05}]})
    responses = (await run.client("responses")).responses
    statuses = [
        (await run.post("responses", previous_response_id=event.response.id))[0]
        async for event in await responses.create(model="m", input="hi", stream=True)
        if event.type == "response.completed"
    ]
    assert statuses == [200]


@pytest.mark.parametrize("value", ["é😀\0", "half \ud83d", 2**70, 0.1, json.loads("[" * 300 + "]" * 300)])
async def test_values_reach_the_provider_as_they_were_sent(rig, value):
    assert (await rig.open({}).post(metadata={"value": value}))[0] == 200
    assert rig.last_body["metadata"] == {"value": value}


@pytest.mark.parametrize(("level", "sent"), [("high", "HIGH"), ("xhigh", "XHIGH"), ("max", "XHIGH")])
async def test_gemini_is_asked_for_the_level_that_the_entry_names(rig, level, sent):
    await rig.open({}, reasoning=level).post("gemini")
    assert rig.last_body["generationConfig"]["thinkingConfig"] == {"thinkingLevel": sent}


@pytest.mark.parametrize("protocol", ["chat", "responses"])
async def test_an_agent_chooses_what_is_cached_but_not_for_how_long(rig, protocol):
    await rig.open({}).post(protocol, prompt_cache_options={"mode": "explicit", "ttl": "12h"})
    assert rig.last_body["prompt_cache_options"] == {"mode": "explicit"}
