import asyncio

import pytest
from aiohttp import web
from gateway.gateway_rig import API_ERRORS, PATHS, PROTOCOLS, plain_request, serving, until

from harness.budget import Limits, StopReason, Used
from harness.gateway import session as session_module
from harness.models import Model, Provider

every_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)
streamed_or_not = pytest.mark.parametrize("stream", [False, True])
PRICE = {"input": 2, "output": 10, "cache_read": 0.5}


def stream_request(run, protocol):
    if protocol == "gemini":
        url, fields = run.url + "/v1beta/models/asked:streamGenerateContent?alt=sse", {}
    else:
        url, fields = run.url + PATHS[protocol], {"stream": True}
    return run.rig.http.post(url, json=plain_request(protocol) | fields)


@every_protocol
@streamed_or_not
async def test_every_format_gives_the_same_counts(rig, protocol, stream):
    usage = {"input": 200, "cache_read": 800, "output": 50, "reasoning": 30}
    run = rig.open({"usage": usage, "turns": [{"text": "Grüße"}]}, price=PRICE)
    assert await run.ask(protocol, stream=stream) == "Grüße"
    await run.session.end_round()
    [call] = run.calls
    assert (call.input_tokens, call.cache_read_tokens, call.cache_write_tokens) == (200, 800, 0)
    assert (call.output_tokens, call.reasoning_tokens) == (50, 30)
    assert (call.protocol, call.requested_model, call.served_model) == (protocol, "asked", "m")
    assert call.finish_reason
    assert call.cost_usd == pytest.approx((200 * 2 + 800 * 0.5 + 50 * 10) / 1e6)
    assert run.session.used == Used(turns=1, tokens=250, cost_usd=call.cost_usd)


@pytest.mark.parametrize("protocol", ["chat", "responses", "messages"])
async def test_cache_writes_count_against_the_budget(rig, protocol):
    run = rig.open({"usage": {"input": 10, "cache_write": 90, "cache_read": 900, "output": 5}})
    await run.post(protocol)
    assert (run.calls[0].input_tokens, run.calls[0].cache_write_tokens) == (10, 90)
    assert run.session.used.tokens == 105
    assert run.calls[0].cost_usd is None


async def test_usage_is_asked_for_but_shown_only_to_a_client_that_asked(rig):
    run = rig.open({})
    assert "usage" not in (await run.post(stream=True))[1]
    assert "usage" in (await run.post(stream=True, stream_options={"include_usage": True}))[1]
    assert [call.charged_tokens for call in run.calls] == [120, 120]


@every_protocol
@streamed_or_not
async def test_missing_usage_is_null_and_an_estimate_is_charged(rig, protocol, stream):
    run = rig.open({"usage": None, "turns": [{"text": "x" * 400}]}, price=PRICE)
    await run.ask(protocol, stream=stream, prompt="y" * 4000)
    await run.session.end_round()
    [call] = run.calls
    assert (call.input_tokens, call.output_tokens, call.cost_usd) == (None, None, None)
    assert call.charged_tokens == pytest.approx(1100, abs=2)
    assert call.charged_usd == pytest.approx(0.003, rel=0.01)


@every_protocol
async def test_a_reply_that_the_provider_drops_is_spend_but_not_against_the_limits(rig, protocol):
    script = {"turns": [{"text": "half of this", "drop": True}]}
    run = rig.open(script, price=PRICE, provider={"patience_s": 0.1})
    async with stream_request(run, protocol) as response:
        assert (response.status, "half" in await response.text()) == (402, False)
    await run.session.end_round()
    call = run.discarded[0]
    assert (call.output_tokens, call.cost_usd, call.finish_reason) == (None, None, None)
    assert call.charged_usd > 0
    assert (run.session.used, run.session.failure.retry) == (Used(), True)


async def asked(run, protocol="chat"):
    """A streamed call that has reached the provider."""

    async def ask():
        async with stream_request(run, protocol) as response:
            return await response.read()

    asking = asyncio.create_task(ask())
    await until(lambda: run.rig.provider.requests)
    return asking


@every_protocol
async def test_a_stream_is_counted_after_the_agent_hangs_up(rig, protocol):
    run = rig.open({"turns": [{"text": "slowly", "chunk_delay_s": 0.1}]})
    (await asked(run, protocol)).cancel()
    await run.session.end_round()
    assert [(call.input_tokens, call.output_tokens) for call in run.calls] == [(100, 20)]
    assert run.session.failure is None


async def test_closing_records_what_is_in_flight_at_once(rig):
    run = rig.open({"turns": [{"text": "never ends", "chunk_delay_s": 60}]})
    asking = await asked(run)
    run.session.close()
    assert len(run.calls) == 1
    await asking
    assert len(run.events) == 1


async def test_the_wait_for_calls_in_flight_is_bounded(rig, monkeypatch):
    async def endless(request):
        response = web.StreamResponse()
        await response.prepare(request)
        rig.provider.requests.append(request)
        while True:
            await response.write(b'data: {"choices": [{"delta": {"content": "and on"}}]}\n\n')
            await asyncio.sleep(0.01)

    monkeypatch.setattr(session_module, "DRAIN_S", 0.05)
    async with serving(endless) as provider:
        run = rig.open(provider=provider | {"patience_s": 60})
        asking = await asked(run)
        await run.session.end_round()
        await asking
    assert [call.output_tokens for call in run.calls] == [None]
    assert run.session.used.tokens > 0
    assert run.session.failure is None


@every_protocol
async def test_sub_agents_share_one_budget(rig, protocol):
    run = rig.open({"usage": {"input": 80, "output": 20}}, limits={"max_tokens": 250})
    await run.ask(protocol, prompt="parent")
    await asyncio.gather(run.ask(protocol, prompt="child 1"), run.ask(protocol, prompt="child 2"))
    assert (run.session.used.tokens, run.session.over.is_set()) == (300, False)
    with pytest.raises(API_ERRORS, match="402"):
        await run.ask(protocol)
    assert (run.session.cut_by, run.session.over.is_set()) == (StopReason.MAX_TOKENS, True)
    assert rig.provider.served["calls"] == 3


async def test_a_call_is_charged_before_the_one_that_follows_its_last_event(rig):
    run = rig.open({"turns": [{"text": "a", "chunk_delay_s": 0.1}]}, limits={"max_tokens": 100})
    async with stream_request(run, "gemini") as response:
        assert b"STOP" in await response.content.readline()
        assert (await run.post())[0] == 402


async def test_parallel_calls_do_not_overshoot_the_turns(rig):
    run = rig.open({"delay_s": 0.05}, limits={"max_turns": 3})
    answers = await asyncio.gather(*(run.post() for _ in range(20)))
    assert sorted(status for status, _ in answers) == [200] * 3 + [402] * 17
    assert (rig.provider.served["calls"], run.session.cut_by) == (3, StopReason.MAX_TURNS)


async def test_a_failed_call_gives_its_turn_back(rig):
    run = rig.open({"scenes": [{"prompt": "bad", "turns": [{"status": 400}]}]}, limits={"max_turns": 1})
    answers = await asyncio.gather(run.post(say="bad"), run.post())
    assert [status for status, _ in answers] == [400, 200]


async def test_the_budget_carries_over_and_calls_outside_a_round_are_refused(rig):
    run = rig.open({}, limits={"max_cost_usd": 1}, price=PRICE)
    await run.session.end_round()
    assert (await run.post())[0] == 402
    assert not run.session.over.is_set()
    run.session.begin_round(2, Used(turns=4, cost_usd=0.9999, agent_s=1e9))
    assert [(await run.post())[0] for _ in range(2)] == [200, 402]
    assert (run.session.cut_by, run.session.used.turns, run.calls[0].round) == (StopReason.MAX_COST, 5, 2)
    run.session.begin_round(3, Used())
    assert (run.session.cut_by, run.session.over.is_set()) == (None, False)
    run.session.close()
    assert (await run.post())[0] == 404


async def test_the_sweeps_cap_cancels(rig):
    run = rig.open({})
    rig.may_spend = False
    assert (await run.post())[0] == 402
    assert (run.session.cancelled, run.session.over.is_set(), run.session.cut_by) == (True, True, None)


async def test_counting_tokens_is_free(rig):
    run, text = rig.open({}, temperature=0.5), "x" * 40
    messages, responses, gemini = [await run.client(name) for name in ("messages", "responses", "gemini")]
    assert (await messages.messages.count_tokens(**plain_request("messages", text))).input_tokens == 10
    assert (await responses.responses.input_tokens.count(model="asked", input=text)).input_tokens == 10
    assert (await gemini.models.count_tokens(model="asked", contents=text)).total_tokens == 10
    assert run.session.used == Used()
    assert not any("temperature" in str(seen.body) for seen in rig.provider.requests)


async def test_before_call_runs_ahead_of_each_admitted_call(rig):
    run, served_then = rig.open({}, limits={"max_turns": 2}), []

    async def before_call():
        await asyncio.sleep(0.01)
        served_then.append(rig.provider.served["calls"])

    run.session.before_call = before_call
    for _ in range(3):
        await run.post()
    assert (served_then, run.session.backoff_s) == ([0, 1], 0)


async def test_a_call_that_cannot_be_recorded_fails_the_run(rig, tmp_path):
    def record(_):
        raise OSError("No space left on device")

    run = rig.open({})
    run.session = rig.gateway.open(
        run.session.model, Limits(), allow_web=False, calls_file=tmp_path / "calls", record=record
    )
    run.session.begin_round(1, Used())
    await run.post()
    assert "No space left" in str(run.session.failure)


async def test_the_gateway_plays_a_scripted_provider_itself(rig, tmp_path):
    run = rig.open({"turns": [{"text": "from the file"}]})
    model = Model(id="scripted/m", provider=Provider(scripts=str(tmp_path), protocols=PROTOCOLS))
    run.session = rig.gateway.open(model, Limits(), allow_web=False, calls_file=tmp_path / "c", record=print)
    run.session.begin_round(1, Used())
    assert [await run.ask(protocol) for protocol in PROTOCOLS] == ["from the file"] * 4
    assert not rig.provider.requests
