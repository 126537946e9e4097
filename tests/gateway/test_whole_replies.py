"""An agent gets a whole, good reply or nothing, whatever the provider does."""

import asyncio
import signal
import subprocess
import sys
import time
from itertools import product, starmap

import aiohttp
import pytest
from gateway.faulty_provider import OUTAGES, REFUSALS, SILENCES, Fault, FaultyProvider, random_faults
from gateway.gateway_rig import PATHS, PROTOCOLS, plain_request, until

from harness.budget import Used
from harness.errors import InfrastructureError
from harness.gateway import delivery
from harness.gateway.blame import REFUSALS_AS_EVIDENCE
from harness.wire import FORMATS, sse

every_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)
streamed_or_not = pytest.mark.parametrize("stream", [False, True])
GOOD = {"turns": [{"text": "All of it."}]}


@pytest.fixture
async def faulty(rig):
    """faulty(faults, script, ...) opens a run whose model has a provider of its own."""
    async with FaultyProvider(rig.folder) as server:

        def open_run(faults=(), script=GOOD, provider=None, **settings):
            name = f"m{len(server.faults)}"
            server.faults[name].extend(faults)
            own = {"base_url": server.base_url, "headers": {"x-name": name}, "patience_s": 5}
            run = rig.open(script, id=f"local/{name}", provider=own | (provider or {}), **settings)
            run.asked, run.coming = server.asked[name], server.faults[name]
            return run

        yield open_run


async def hear(run, protocol, stream):
    """The reply's text, or else the status. Quicker than an official client, for many runs at once."""
    path = PATHS[protocol].replace(":generate", ":streamGenerate") if stream else PATHS[protocol]
    async with run.rig.http.post(run.url + path, json=plain_request(protocol) | {"stream": stream}) as answer:
        try:
            body, reply = await answer.read(), FORMATS[PROTOCOLS.index(protocol)].reply()
        except aiohttp.ClientPayloadError:  # After a keep-alive, this stands for any status.
            return 402
    for event in map(sse.payload, sse.EventSplitter().feed(body)) if stream else [sse.json_object(body)]:
        reply.read(event or {})
    return reply.message.text if answer.status == 200 else answer.status


async def carry_on(run):
    """What the loop does with a run that is parked."""
    await run.session.end_round()
    if not run.session.failure.retry:
        raise run.session.failure
    await run.session.wait_for_provider()
    run.session.begin_round(1, run.session.used)


async def test_each_fault_is_asked_again_and_costs_the_agent_nothing(faulty):
    async def one(kind, protocol, stream):
        fault = Fault(kind, 400 if kind == "refusal" else 503)
        run = faulty([fault], provider={"silence_s": 1} if kind in SILENCES else {})
        assert await hear(run, protocol, stream) == "All of it.", kind
        await run.session.end_round()
        assert (run.session.failure, run.session.used.turns, run.session.used.tokens) == (None, 1, 120), kind
        assert [(fault.passed_on, fault.empty) for fault in run.faults][:1] == [
            (False, kind in ("empty", "reasoning_only"))
        ], kind
        assert run.session.backoff_s >= (1 if kind in SILENCES else 0.1), kind

    await asyncio.gather(*starmap(one, product(OUTAGES + SILENCES + REFUSALS, PROTOCOLS, [False, True])))


@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 40), marks=pytest.mark.slow)])
async def test_no_random_mix_of_faults_reaches_the_agent(faulty, seeds):
    async def one(seed, protocol, stream):
        faults = random_faults(f"{protocol} {stream} {seed}", turns=3)
        patience = {"patience_s": 0.3, "outage_patience_s": 600}
        run = faulty(faults, provider=patience, limits={"max_turns": 3, "max_tokens": 360})
        while run.session.used.turns < 3:
            if (heard := await hear(run, protocol, stream)) == "All of it.":
                continue
            assert (heard, run.session.cut_by) == (402, None), faults
            try:
                await carry_on(run)
            except InfrastructureError:  # No score is given. Only a fault of every request may do that.
                assert any(fault and not fault.spares_control for fault in faults), faults
                return False
        assert run.session.used == Used(turns=3, tokens=360)
        assert not any(fault.passed_on for fault in run.faults)
        return True

    finished = await asyncio.gather(*starmap(one, product(seeds, PROTOCOLS, [False, True])))
    assert sum(finished) > 0.9 * len(finished)


@pytest.mark.parametrize("kind", ["empty", "filtered"])
async def test_an_unhelpful_reply_that_recurs_is_the_models_own(faulty, kind):
    run = faulty([Fault(kind)] * 50, provider={"patience_s": 0.5})
    assert (await run.post())[0] == 200
    assert [fault.passed_on for fault in run.faults] == [False] * (REFUSALS_AS_EVIDENCE - 1) + [True]
    assert (len(run.calls), len(run.discarded), run.session.used.tokens) == (1, REFUSALS_AS_EVIDENCE - 1, 120)
    assert run.session.backoff_s == 0, "or an agent could buy time with such replies"


@pytest.mark.parametrize("kind", ["empty", "refusal"])
async def test_it_is_not_while_the_runs_previous_request_fails_too(faulty, kind):
    run = faulty([None, *[Fault(kind, 400)] * 7])
    assert [await hear(run, "chat", stream=False) for _ in range(2)] == ["All of it."] * 2


async def test_nor_if_its_words_only_sound_like_an_overflow(faulty):
    run = faulty([None, *[Fault("refusal", 400, "too many tokens, please wait")] * 7])
    assert [await hear(run, "chat", stream=False) for _ in range(2)] == ["All of it."] * 2


async def test_a_count_that_fails_is_estimated(faulty):
    run = faulty([Fault("status", 503)])
    counted = await (await run.client("messages")).messages.count_tokens(
        **plain_request("messages", "x" * 400)
    )
    assert (counted.input_tokens, len(run.coming)) == (100, 0)


async def test_it_is_not_if_the_control_request_gets_one_too(faulty):
    run = faulty([Fault("empty", spares_control=False)] * 500, provider={"patience_s": 0.5})
    assert ((await run.post())[0], run.session.failure.retry) == (402, True)


@pytest.mark.parametrize("kind", ["status", "odd_ending"])
async def test_an_outage_that_spares_the_control_request_is_never_the_agents(faulty, kind):
    run = faulty([Fault(kind)] * 5000, provider={"patience_s": 0.1, "outage_patience_s": 1})
    with pytest.raises(InfrastructureError, match="outage_patience_s") as failure:
        while (await run.post())[0] == 402:
            await carry_on(run)
    assert not failure.value.retry


async def test_a_throttle_that_sounds_like_an_empty_account_is_waited_out(faulty):
    words = "insufficient_quota: You exceeded your current quota"
    run = faulty([Fault("status", 429, words, spares_control=False)] * 4)
    assert ((await run.post())[0], run.session.failure) == (200, None)
    assert run.faults[0].words == f"HTTP 429: {words}"


async def test_broken_replies_cannot_take_a_run_past_its_cost_cap_or_to_a_score(faulty):
    settings = {"price": {"input": 1000, "output": 0}, "limits": {"max_cost_usd": 0.35}}
    run = faulty([None, *[Fault("odd_ending")] * 50], **settings)
    assert [(await run.post())[0] for _ in range(2)] == [200, 402]
    assert sum(call.charged_usd for call in run.calls + run.discarded) == pytest.approx(0.4)
    assert (run.session.cut_by, run.session.failure.retry) == (None, False)


async def test_a_model_that_thinks_in_silence_is_waited_for_and_then_known_to(faulty):
    run = faulty(script=GOOD | {"delay_s": 1.5}, provider={"patience_s": 1})
    assert [(await run.post())[0] for _ in range(2)] == [200, 200]
    assert (run.asked, run.session.backoff_s) == ([False] * 3, 0)
    assert all(call.latency_s >= 1.5 for call in run.calls)


async def test_the_time_that_a_model_writes_for_is_not_patience(faulty):
    run = faulty(
        script={"turns": [{"text": "Slow but sure.", "chunk_delay_s": 0.2}]},
        provider={"patience_s": 0.1, "silence_s": 60},
    )
    assert await run.ask("chat", stream=True) == "Slow but sure."
    assert (run.asked, run.session.backoff_s) == ([False], 0)


@pytest.mark.parametrize(("faults", "is_parked"), [([Fault("stall")], True), ([], False)])
async def test_time_that_ran_out_during_a_stall_is_given_back(faulty, faults, is_parked):
    run = faulty(faults, GOOD | {"delay_s": 0.5}, provider={"silence_s": 1.5})
    posting = asyncio.create_task(run.post(stream=True))
    await until(lambda: run.asked)
    await asyncio.sleep(0.2)
    posting.cancel()
    await run.session.end_round()
    assert (bool(run.session.failure), run.session.backoff_s >= 0.2) == (is_parked, is_parked)


@pytest.mark.parametrize(("refusals", "is_parked"), [(2, True), (50, False)])
async def test_hanging_up_on_a_refusal_parks_the_run_only_if_it_passes(faulty, refusals, is_parked):
    run = faulty([Fault("refusal", 400)] * refusals, provider={"patience_s": 2})
    posting = asyncio.create_task(run.post())
    await until(lambda: run.faults)
    posting.cancel()
    await run.session.end_round()
    assert (bool(run.session.failure), run.session.backoff_s > 0) == (is_parked, is_parked)


@every_protocol
@streamed_or_not
async def test_the_official_clients_overlook_keep_alives(faulty, monkeypatch, protocol, stream):
    monkeypatch.setattr(delivery, "KEEP_ALIVE_S", 0.02)
    assert await faulty(script=GOOD | {"delay_s": 0.1}).ask(protocol, stream=stream) == "All of it."


async def test_a_client_that_cannot_bear_silence_hears_none(rig, faulty, monkeypatch):
    monkeypatch.setattr(delivery, "KEEP_ALIVE_S", 0.02)
    run, timeout = faulty(script=GOOD | {"delay_s": 2}), aiohttp.ClientTimeout(sock_read=1.5)
    async with rig.http.post(run.url + PATHS["chat"], json=plain_request("chat"), timeout=timeout) as answer:
        assert (await answer.json())["choices"][0]["message"]["content"] == "All of it."


async def test_a_client_that_timed_out_gets_the_same_reply_by_asking_again(faulty):
    run = faulty(script=GOOD | {"delay_s": 0.5})
    posting = asyncio.create_task(run.post())
    await until(lambda: run.asked)
    posting.cancel()
    await until(lambda: run.calls)
    assert (await run.post())[0] == 200
    assert (run.asked, run.session.used.turns) == ([False], 1)


@pytest.mark.parametrize("asks_again", [False, True])
async def test_a_refusal_that_comes_after_a_keep_alive(faulty, monkeypatch, asks_again):
    monkeypatch.setattr(delivery, "KEEP_ALIVE_S", 0.05)
    run = faulty([Fault("refusal", 400)] * REFUSALS_AS_EVIDENCE, provider={"patience_s": 1})
    with pytest.raises(aiohttp.ClientPayloadError):
        await run.post()
    if asks_again:
        assert (await run.post())[0] == 400
    await run.session.end_round()
    assert bool(run.session.failure) != asks_again


async def test_parked_runs_share_one_watcher_that_honours_retry_after(rig, faulty):
    first = faulty(
        [Fault("throttle", 503, retry_after_s=2, spares_control=False)] * 2, provider={"patience_s": 0.2}
    )
    model, began = first.session.model, time.monotonic()
    runs = [first, *(rig.open(id=model.id, provider=model.provider.model_dump()) for _ in range(9))]
    for run in runs:
        run.session._blame.has_worked = True
        assert (await run.post())[0] == 402
    await asyncio.gather(*map(carry_on, runs))
    assert time.monotonic() - began >= 4
    assert first.asked == [False, True, True]
    assert (await runs[-1].post())[0] == 200


async def test_a_wait_beyond_all_patience_ends_the_run_at_once(faulty):
    run = faulty([Fault("throttle", 429, "Daily quota", retry_after_s=86_400)])
    await run.post()
    with pytest.raises(InfrastructureError, match="Daily quota"):
        await carry_on(run)


def test_the_clock_stands_still_while_the_process_is_suspended():
    program = (
        "from harness import clock; clock._LONGEST_TICK_S = 1\n"
        "began = clock.now(); print(flush=True); input(); print(clock.now() - began)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGSTOP)
        time.sleep(1.5)
        child.send_signal(signal.SIGCONT)
        assert float(child.communicate(b"\n")[0]) < 1
