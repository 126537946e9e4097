"""The budget and the window do not depend on what a server chooses to report."""

import json

import pytest
from aiohttp import web
from gateway.gateway_rig import serving

from harness.wire import FORMATS
from harness.wire.conversation import Tokens


def server(*, caches=False, counts=True, window=None, too_long=None):
    """Counts a token for each word. Past its window it refuses in the words `too_long`, or else cuts."""
    heard, cached = [], []

    async def answer(request):
        messages = (await request.json())["messages"]
        heard.append(messages)
        sizes = [len(message["content"].split()) for message in messages]
        if window and sum(sizes) > window and too_long:
            return web.json_response({"error": {"message": too_long}}, status=400)
        while window and sum(sizes) > window and len(sizes) > 2:
            del sizes[1]  # as Ollama does: the oldest messages go first
        usage = {"prompt_tokens": min(sum(sizes), window or 10**9), "completion_tokens": 10}
        if caches:
            usage["prompt_tokens_details"] = {"cached_tokens": sum(cached)}
            cached[:] = sizes
        choice = {"message": {"content": "Go on."}, "finish_reason": "stop"}
        return web.json_response({"choices": [choice], "usage": usage if counts else None})

    answer.heard = heard
    return answer


async def talk(run, turns, messages=None, words=200):
    """Returns the last answer, and the conversation."""
    messages = messages or [{"role": "user", "content": "the task"}]
    for _ in range(turns):
        answer = await run.post(messages=messages)
        if answer[0] != 200:
            break
        result = {"role": "tool", "tool_call_id": "c", "content": f"{len(messages):03} " * words}
        messages += [{"role": "assistant", "content": "Go on."}, result]
    return answer, messages


async def test_a_conversation_is_charged_the_same_whether_or_not_its_cache_is_reported(rig):
    charged = []
    for kind in ({"caches": True}, {}, {"counts": False}):
        async with serving(server(**kind)) as provider:
            run = rig.open(provider=provider)
            await talk(run, 50)
        charged.append(run.session.used.tokens)
    assert charged[0] == charged[1] == 2 + 49 * 202 + 50 * 10
    assert charged[2] == pytest.approx(charged[0], rel=0.05)


async def test_what_was_sent_before_is_remembered_after_a_resume(rig):
    async with serving(server()) as provider:
        _, messages = await talk(rig.open(provider=provider, run_id="a"), 5)
        resumed = rig.open(provider=provider, run_id="a", round=2)
        await talk(resumed, 1, messages)
    [call] = resumed.calls
    assert (call.input_tokens, call.charged_tokens) == (2 + 5 * 202, 202 + 10)


async def test_a_conversation_is_charged_again_from_where_it_was_changed(rig):
    async with serving(server()) as provider:
        run = rig.open(provider=provider)
        _, messages = await talk(run, 5)
        messages[5]["content"] = "Changed."
        await talk(run, 1, messages)
    assert run.calls[-1].charged_tokens == 3 * 202 - 1 + 10


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"cached_tokens": 60}, Tokens(40, 5, 60)),
        ({"cache_creation_input_tokens": 30, "cache_read_input_tokens": 60}, Tokens(10, 5, 60, 30)),
        ({"prompt_tokens_details": {"cached_tokens": 0, "cache_creation_tokens": 30}}, Tokens(70, 5, 0, 30)),
    ],
)
def test_moonshots_and_litellms_ways_of_counting(more, expected):
    usage = {"prompt_tokens": 100, "completion_tokens": 5} | more
    for event in ({"usage": usage}, {"choices": [{"usage": usage}]}):
        reply = FORMATS[0].reply()
        reply.read(event)
        assert reply.tokens() == expected


@pytest.mark.parametrize(("first_words", "words", "replies"), [(2, 200, 11), (2, 30, 68), (9000, 200, 0)])
async def test_a_server_that_truncates_in_silence_is_an_error(rig, first_words, words, replies):
    async with serving(server(window=2048)) as provider:
        run = rig.open(provider=provider)
        answer, messages = await talk(run, 100, [{"role": "user", "content": "the " * first_words}], words)
    assert (answer[0], len(messages) // 2) == (402, replies)
    assert "truncates prompts" in str(run.session.failure)
    assert not run.session.failure.retry


async def test_truncation_beyond_the_window_that_the_agent_was_told_is_an_overflow(rig):
    async with serving(server(window=2048)) as provider:
        run = rig.open(provider=provider, context_window=2048)
        (status, text), _ = await talk(run, 100)
    assert (status, json.loads(text)["error"]["code"], run.session.failure) == (
        400,
        "context_length_exceeded",
        None,
    )


async def test_a_count_that_is_made_up_is_not_taken_for_truncation(rig):
    run = rig.open({"usage": {"input": 1000}})
    answer, _ = await talk(run, 5, words=5000)
    assert (answer[0], run.session.failure, len(rig.provider.requests)) == (200, None, 6)


async def test_a_request_that_the_server_shortens_for_another_reason_is_no_error(rig):
    async def clearing(request):
        if "context" not in await request.text():
            return await plain(request)
        choice = {"message": {"content": "Go on."}, "finish_reason": "stop"}
        return web.json_response(
            {"choices": [choice], "usage": {"prompt_tokens": 900, "completion_tokens": 1}}
        )

    plain = server()
    async with serving(clearing) as provider:
        run = rig.open(provider=provider)
        answer, _ = await talk(run, 3, [{"role": "user", "content": "context " * 5000}])
    assert (answer[0], run.session.failure, len(plain.heard)) == (200, None, 3)


@pytest.mark.parametrize(
    "words",
    ["exceeded model token limit: 2048", "longer than the maximum model length", "Zu viel, Code 1261"],
)
async def test_an_overflow_in_any_words_reaches_the_agent_in_words_that_it_knows(rig, words):
    async with serving(server(window=2048, too_long=words)) as provider:
        run = rig.open(provider=provider)
        (status, text), _ = await talk(run, 100)
    assert (status, json.loads(text)["error"]["code"]) == (400, "context_length_exceeded")
    assert words in text
    assert (run.faults[-1].words, run.faults[-1].passed_on) == (f"HTTP 400: {words}", True)


async def test_a_refusal_for_another_reason_is_not_called_an_overflow(rig):
    async def picky(request):
        is_refused = "009 " in await request.text()
        return web.json_response({"error": "Nein"}, status=400) if is_refused else await plain(request)

    plain = server()
    async with serving(picky) as provider:
        answer, _ = await talk(rig.open(provider=provider), 100)
    assert answer == (400, '{"error": "Nein"}')
