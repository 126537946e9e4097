import asyncio
import socket
import time
from email.utils import formatdate

import pytest
from aiohttp import web
from gateway.gateway_rig import API_ERRORS, KEY, KEY_VARIABLE, PROTOCOLS, serving, until
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.budget import Used
from harness.gateway import blame
from harness.gateway.backoff import Span, held_up_s
from harness.gateway.provider_error import ProviderError

every_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)
ANSWER = {"choices": [{"message": {"content": "hi"}, "finish_reason": "stop"}]}
SOON = 0.02


@every_protocol
async def test_rate_limits_are_waited_out_and_the_wait_is_recorded(rig, protocol):
    run = rig.open({"turns": [{"errors": [429, 429, 429], "retry_after_s": 0.05, "text": "At last"}]})
    assert await run.ask(protocol, stream=True) == "At last"
    await run.session.end_round()
    [call] = run.calls
    assert call.backoff_s >= 0.15
    assert run.session.backoff_s == pytest.approx(call.backoff_s)
    assert (run.session.failure, run.session.used.turns) == (None, 1)


async def test_a_flaky_provider_costs_the_agent_nothing(rig):
    script = {"faults": {"share": 0.3, "status": 500, "retry_after_s": 0.001, "seed": 1}}
    run = rig.open(script)
    assert [(await run.post())[0] for _ in range(40)] == [200] * 40
    assert len(rig.provider.requests) > 45
    assert run.session.used.tokens == 40 * 120


async def test_runs_that_share_a_provider_slow_down_together(rig):
    limited = rig.open({"turns": [{"errors": [429], "retry_after_s": 0.3}]})
    other = rig.open({}, id="local/other")
    first = asyncio.create_task(limited.post())
    await until(lambda: limited.session.backoff_s > 0)
    await asyncio.gather(first, other.post())
    refused, *later = rig.provider.requests
    assert all(seen.at - refused.at >= 0.3 for seen in later)
    assert other.session.backoff_s > 0


async def test_running_out_of_credit_stops_every_run_of_that_model(rig):
    run, idle = rig.open({"outage": {"after": 4, "status": 402}}), rig.open()
    other_model = rig.open({}, id="local/other")
    assert [(await run.post())[0] for _ in range(5)] == [200] * 4 + [402]
    for session in (run.session, idle.session, rig.open().session):
        assert "out of credit" in str(session.failure)
        assert (session.failure.retry, session.over.is_set(), session.cut_by) == (False, True, None)
    assert (await idle.post())[0] == 402
    assert sum(not seen.is_control for seen in rig.provider.requests) == 5
    assert (await other_model.post())[0] == 200


@every_protocol
async def test_a_refused_key_is_an_error_that_does_not_show_the_key(rig, protocol, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "wrong-key-0123456789")
    run = rig.open({})
    with pytest.raises(API_ERRORS, match="402") as refusal:
        await run.ask(protocol)
    assert KEY_VARIABLE in str(run.session.failure)
    assert "wrong-key" not in f"{refusal.value} {run.session.failure}"
    assert not run.session.failure.retry
    assert rig.open().session.failure


@every_protocol
@pytest.mark.parametrize("status", [400, 401, 403, 404, 413, 422])
async def test_what_the_agents_request_provokes_goes_back_to_it_without_the_key(rig, protocol, status):
    run = rig.open(
        {"turns": [{"status": status, "text": "I do not like this request"}]}, provider={"patience_s": 0.05}
    )
    answer = await run.post(protocol)
    await run.session.end_round()
    assert answer[0] == status
    assert "I do not like this request" in answer[1]
    assert "[key]" in answer[1]
    assert KEY not in f"{answer} {run.session.incidents} {run.folder.calls.read_text()}"
    assert f"HTTP {status}" in run.session.incidents[0]
    assert (run.session.failure, run.session.used, run.session.backoff_s) == (None, Used(), 0)


@every_protocol
@pytest.mark.parametrize("stream", [False, True])
async def test_a_key_in_a_reply_is_hidden(rig, protocol, stream):
    run = rig.open({"turns": [{"text": f"{KEY} and then some more text, longer than the key"}]})
    assert (await run.ask(protocol, stream=stream)).startswith("[key] and")
    await run.session.end_round()
    assert KEY not in run.folder.calls.read_text()


async def test_a_request_that_crashes_the_provider_is_the_agents_only_after_a_parking(rig):
    script = {"scenes": [{"prompt": "odd", "turns": [{"status": 500}]}]}
    run = rig.open(script, provider={"patience_s": 0.6})
    assert [(await run.post(say=say))[0] for say in ("plain", "odd")] == [200, 402]
    await run.session.end_round()
    await run.session.wait_for_provider()
    run.session.begin_round(2, run.session.used)
    assert (await run.post(say="odd"))[0] == 500
    await run.session.end_round()
    assert (run.session.failure, run.session.backoff_s) == (None, 0)
    run.session.begin_round(3, run.session.used)  # An earlier parking is no evidence about a new fault.
    assert [(await run.post(say=say))[0] for say in ("plain", "odd")] == [200, 402]


@pytest.mark.parametrize("status", [429, 500])
async def test_hanging_up_on_a_call_that_is_held_up_parks_the_run_at_once(rig, status):
    run = rig.open({"turns": [{"status": status, "retry_after_s": 100}]})
    posting = asyncio.create_task(run.post())
    await until(lambda: run.faults)
    posting.cancel()
    await run.session.over.wait()
    await run.session.end_round()
    assert f"HTTP {status}" in str(run.session.failure)
    assert run.session.failure.retry


@pytest.mark.parametrize("status", [400, 429, 500])
async def test_an_overflow_goes_back_as_the_agents_format_words_one(rig, status):
    overflow = {"status": status, "text": "the request exceeds the available context size"}
    run = rig.open({"scenes": [{"prompt": "long", "turns": [overflow]}]})
    answers = [await run.post(say=text) for text in ("long", "short", "long")]
    assert [status for status, _ in answers] == [400, 200, 400]
    assert "context_length_exceeded" in answers[2][1]
    assert (run.session.failure, run.discarded) == (None, [])


async def test_an_output_cap_beyond_the_window_is_an_error(rig):
    async def small(request):
        if (await request.json())["max_tokens"] > 8192:
            return web.json_response({"error": "This model's maximum context length is 8192"}, status=400)
        return web.json_response(ANSWER)

    async with serving(small) as provider:
        by_user, by_agent = rig.open(provider=provider, max_output_tokens=9000), rig.open(provider=provider)
        assert [(await run.post(max_tokens=9000))[0] for run in (by_user, by_agent)] == [402, 400]
    assert "its settings" in str(by_user.session.failure)


@pytest.mark.parametrize("status", [429, 500, 503])
async def test_a_provider_that_stays_down_is_an_error_worth_retrying(rig, status):
    script = {"outage": {"after": 1, "status": status, "retry_after_s": SOON}}
    run = rig.open(script, provider={"patience_s": 0.3})
    assert [(await run.post())[0] for _ in range(2)] == [200, 402]
    assert f"HTTP {status}" in str(run.session.failure)
    assert run.session.failure.retry
    assert run.session.over.is_set()
    assert rig.open(provider={"patience_s": 0.3}).session.failure is None


async def test_an_agent_that_gives_up_during_an_outage_is_not_scored(rig):
    run = rig.open({"outage": {"status": 503, "retry_after_s": 100}})
    posting = asyncio.create_task(run.post())
    await until(lambda: run.session.backoff_s > 0)
    await asyncio.wait_for(run.session.end_round(), 20)
    assert (await posting)[0] == 402
    assert "stayed unavailable" in str(run.session.failure)


@every_protocol
async def test_a_wrong_model_name_is_an_error(rig, protocol):
    run = rig.open(id="local/misspelt")
    assert (await run.post(protocol))[0] == 402
    assert "Check the model's name" in str(run.session.failure)
    assert not run.session.failure.retry


async def test_a_base_url_where_nothing_listens_is_an_error(rig):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
        run = rig.open(provider={"base_url": url, "patience_s": 0.3})
        await run.post()
    assert "providers.local.base_url" in str(run.session.failure)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("status", [200, 302, 404])
async def test_a_base_url_that_serves_a_web_page_is_an_error(rig, status, stream):
    async def page(_):
        return web.Response(status=status, text="<html>Welcome</html>", headers={"location": "/login"})

    async with serving(page) as provider:
        run = rig.open(provider=provider)
        await run.post(stream=stream)
    assert "Welcome" in str(run.session.failure)
    assert not run.calls


@pytest.mark.parametrize(
    ("objects_to", "model_settings", "is_error"),
    [
        ("temperature", {"temperature": 0.3}, True),
        ("top_a", {"extra_request": {"top_a": 1}}, True),
        ("tools", {}, True),
        ("seed", {}, False),
    ],
)
async def test_a_setting_that_the_model_cannot_take_is_an_error(rig, objects_to, model_settings, is_error):
    async def picky(request):
        refuses = objects_to in await request.json()
        return web.json_response(
            {"error": "Unsupported"} if refuses else ANSWER, status=400 if refuses else 200
        )

    async with serving(picky) as provider:
        run = rig.open(provider=provider, **model_settings)
        await run.post(seed=1, tools=[{"type": "function", "function": {"name": "bash"}}])
    assert (run.session.failure is not None) == is_error


async def test_an_agent_cannot_make_an_error_by_trying_a_format_that_the_model_lacks(rig):
    async def chat_only(request):
        return web.json_response(ANSWER, status=200 if "chat" in request.path else 404)

    async with serving(chat_only) as provider:
        run = rig.open(provider=provider)
        assert [(await run.post(protocol))[0] for protocol in ("chat", "responses")] == [200, 404]
    assert run.session.failure is None


@pytest.mark.parametrize(
    "words", ["Your credit balance is too low", "Request too large on tokens per min: Requested 5"]
)
async def test_an_agent_cannot_make_an_error_by_having_its_words_echoed(rig, words):
    run = rig.open({"turns": [{"status": 400, "text": f"Unknown tool '{words}'"}]}, context_window=1000)
    assert ((await run.post())[0], run.session.failure) == (400, None)


@pytest.mark.parametrize(
    ("status", "error", "named"),
    [
        (400, {"message": "Your credit balance is too low to access the API."}, "out of credit"),
        (429, {"message": "You exceeded your quota.", "code": "insufficient_quota"}, "out of credit"),
        (400, {"message": "API key not valid. Please pass a valid API key."}, "refused the key"),
        (401, {"message": "Incorrect API key provided: q7Zr*********6789."}, "refused the key"),
    ],
)
async def test_each_providers_way_of_closing_an_account(rig, monkeypatch, status, error, named):
    monkeypatch.setattr(blame, "THROTTLE_S", 0.2)

    async def closed(_):
        return web.json_response({"error": error}, status=status)

    async with serving(closed) as provider:
        provider["patience_s"] = 30
        run = rig.open(provider=provider)
        await run.post()
        assert named in str(rig.open(provider=provider).session.failure)
    assert "6789" not in str(run.session.failure)


@pytest.mark.parametrize(
    ("protocol", "events"),
    [
        ("chat", [": working", 'data: {"error": {"code": 502, "message": "Upstream"}}']),
        (
            "messages",
            ['data: {"type": "ping"}', 'data: {"type": "error", "error": {"type": "overloaded_error"}}'],
        ),
        ("responses", ['data: {"type": "response.failed", "response": {"error": {"code": "server_error"}}}']),
    ],
)
async def test_an_error_at_the_head_of_a_stream_is_retried(rig, protocol, events):
    rig.open({"turns": [{"text": "Second time"}]})
    failures = ["\n\n".join([*events, ""])]

    async def stumbling(request):
        if failures:
            return web.Response(text=failures.pop(), content_type="text/event-stream")
        url, headers = rig.provider.base_url.removesuffix("/v1") + request.path, {"x-api-key": KEY}
        async with rig.http.post(url, json=await request.json(), headers=headers) as answer:
            return web.Response(body=await answer.read(), content_type="text/event-stream")

    async with serving(stumbling) as provider:
        run = rig.open(provider=provider | {"patience_s": 30})
        assert await run.ask(protocol, stream=True) == "Second time"
        await run.session.end_round()
    assert [call.charged_tokens for call in run.calls] == [120]


async def test_a_round_that_has_waited_for_too_long_in_all_is_parked(rig):
    script = {"turns": [{"errors": [503] * 3, "retry_after_s": 0.1}]}
    run = rig.open(script, limits={"timeout_s": 0.01}, provider={"patience_s": 1})
    statuses = [(await run.post(say=prompt))[0] for prompt in "abcde"]
    assert (statuses[0], statuses[-1], run.session.failure.retry) == (200, 402, True)
    assert run.session.backoff_s > 1


def test_retry_after_is_read_in_each_form():
    assert ProviderError(429, "", {"retry-after": "2"}).retry_after_s == 2
    assert ProviderError(429, "", {"retry-after": "2", "retry-after-ms": "1500"}).retry_after_s == 1.5
    assert ProviderError(429, '{"details": [{"retryDelay": "7s"}]}').retry_after_s == 7
    assert (
        50
        < ProviderError(429, "", {"retry-after": formatdate(time.time() + 60, usegmt=True)}).retry_after_s
        <= 60
    )
    assert [ProviderError(429, "", {"retry-after": bad}).retry_after_s for bad in ("nan", "-1", "1.2.3")] == [
        0
    ] * 3


@settings(derandomize=True, max_examples=200)
@given(
    st.lists(st.lists(st.integers(1, 30), min_size=3, max_size=3).map(sorted), max_size=5), st.integers(1, 30)
)
def test_back_off_is_the_time_when_calls_wait_and_none_is_answered(calls, now):
    expected = sum(
        any(began <= tick < sent for began, sent, _ in calls)
        and not any(sent <= tick < ended for _, sent, ended in calls)
        for tick in range(now)
    )
    assert held_up_s([Span(*call) for call in calls], now) == expected


@pytest.mark.parametrize("status", [413, 429])
@pytest.mark.parametrize(("window", "is_error"), [(128_000, True), (30_000, False), (None, False)])
async def test_an_accounts_quota_is_not_the_models_window(rig, status, window, is_error):
    text = "Request too large for m in organization o on tokens per min (TPM): Limit 30000, Requested 31000."
    script = {"scenes": [{"prompt": "long", "turns": [{"status": status, "text": text}]}]}
    run = rig.open(script, context_window=window)
    assert [(await run.post(say=say))[0] for say in ("short", "long")] == [
        200,
        402 if is_error else 413 if status == 413 else 400,
    ]
    assert ("rate limit" in str(run.session.failure)) == is_error
