from pathlib import Path

import genai_prices
import pytest
import yaml

from harness.budget import Limits
from harness.errors import BadInput
from harness.gateway.preflight import check_model
from harness.gateway.prices import has_price, most_cost, tariff_of
from harness.models import Model, Provider
from harness.wire.chat import ChatReply
from harness.wire.conversation import Tokens
from harness.wire.messages import MessagesReply

PROVIDERS = yaml.safe_load((Path(__file__).parents[2] / "configs/providers.yaml").read_text())["providers"]
HAIKU = "anthropic/claude-haiku-4-5"  # $1 in, $5 out, $0.10 to read the cache, $1.25 or $2 to write it


def model(id, provider=None, **settings):
    return Model(id=id, provider=Provider(**PROVIDERS[id.partition("/")[0]] | (provider or {})), **settings)


def test_every_kind_of_token_has_its_published_price():
    tokens = Tokens(input=1000, output=100, cache_read=10_000, cache_write=3000, cache_write_1h=1000)
    reply = MessagesReply()
    reply.read({"usage": {"server_tool_use": {"web_search_requests": 2}}})
    assert tariff_of(model(HAIKU)).cost(tokens) == pytest.approx((1000 + 500 + 1000 + 2500 + 2000) / 1e6)
    assert tariff_of(model(HAIKU)).cost(tokens, reply) == pytest.approx(0.007 + 0.02)


def test_the_tier_that_was_served_sets_the_price():
    tariff, reply = tariff_of(model("openai/gpt-5")), ChatReply()
    reply.read({"service_tier": "flex"})
    assert tariff.cost(Tokens(1000, 1000), reply) == pytest.approx(tariff.cost(Tokens(1000, 1000)) / 2)


def test_a_routers_own_bill_is_believed_and_the_users_price_comes_first():
    name, reply = "openrouter/anthropic/claude-sonnet-4.5", ChatReply()
    reply.read({"usage": {"cost": 0.25}})
    assert tariff_of(model(name)).cost(Tokens(10, 10), reply) == 0.25
    own = model(name, price={"input": 1, "output": 2})
    assert tariff_of(own).cost(Tokens(10, 10, 100, 1000), reply) == pytest.approx(1130 / 1e6)


def test_a_price_is_never_borrowed_from_another_provider():
    assert has_price(model("gemini/gemini-2.5-pro"))
    assert not any(has_price(model(id)) for id in ("local/gpt-5", "scripted/gpt-5", "openai/unheard-of"))
    for base_url, listed in (("http://127.0.0.1:1/v1", False), (PROVIDERS["openai"]["base_url"], True)):
        provider = Provider(base_url=base_url, protocols=["chat"])
        assert has_price(Model(id="my-openai/gpt-5", provider=provider)) == listed


def test_every_listed_model_of_the_bundled_providers_can_be_priced():
    listed = {each.id: each.models for each in genai_prices.data_snapshot.get_snapshot().providers}
    for ours, theirs in (("openai", "openai"), ("anthropic", "anthropic"), ("gemini", "google")):
        tariffs = [tariff_of(model(f"{ours}/{each.id}")) for each in listed[theirs]]
        costs = [tariff.cost(Tokens(10, 10, 10, 10, 5)) for tariff in tariffs if tariff]
        assert sum(cost > 0 for cost in costs) > 10


def test_the_most_that_a_run_can_cost():
    price = {"input": 1, "output": 5, "cache_read": 0.1}
    priced = model("local/m", price=price, context_window=100_000, max_output_tokens=10_000)
    one_call = 0.09 + 0.05
    assert most_cost(priced, Limits(max_turns=10)) == pytest.approx(10 * one_call)
    assert most_cost(priced, Limits(max_cost_usd=1)) == pytest.approx(1 + one_call)
    by_tokens = 0.5 + 100 * 0.01 + one_call
    assert most_cost(priced, Limits(max_turns=100, max_tokens=100_000)) == pytest.approx(by_tokens)
    assert most_cost(priced, Limits(max_turns=None)) is None
    assert most_cost(model("local/m"), Limits()) is None
    assert most_cost(model(HAIKU, max_output_tokens=1), Limits(max_turns=1)) == pytest.approx(0.4, rel=0.001)


@pytest.mark.parametrize(
    ("id", "provider", "settings", "named"),
    [
        ("openai/m", {}, {}, "export OPENAI_API_KEY"),
        ("openai/m", {"api_key_env": "sk-made-up"}, {}, "name of an environment variable"),
        ("openai/m", {"api_key_env": "PASTED_KEY"}, {}, "line break"),
        ("openai/", {}, {}, "model=openai/NAME"),
        ("local/m", {}, {}, "providers.local.base_url is not set"),
        ("local/m", {"base_url": "127.0.0.1:8080/v1"}, {}, "not a plain"),
        ("local/m", {"base_url": "http://me:sk-made-up@127.0.0.1/v1"}, {}, "not a plain"),
        ("local/m", {"base_url": "http://127.0.0.1/v1"}, {"extra_request": {"model": "x"}}, "'model'"),
        ("local/m", {"base_url": "http://127.0.0.1/v1"}, {}, "a cost cap needs a price"),
    ],
)
def test_what_is_wrong_is_named_before_anything_is_spent(monkeypatch, id, provider, settings, named):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("PASTED_KEY", "sk-made-up\nmore")
    with pytest.raises(BadInput, match=named) as refusal:
        check_model(model(id, provider, **settings), needs_price=True)
    assert "sk-made-up" not in str(refusal.value)


def test_scripts_are_checked(tmp_path):
    (tmp_path / "good.yaml").write_bytes(b"\xef\xbb\xbfturns:\r\n  - text: hi\r\n")
    (tmp_path / "typo.yaml").write_text("turns: [{shel: ls}]")
    (tmp_path / "torn.yaml").write_text("turns: [")
    provider = {"scripts": str(tmp_path)}
    check_model(model("scripted/good", provider), needs_price=False)
    for name, named in (
        ("typo", "did you mean 'shell'"),
        ("torn", "torn.yaml"),
        ("absent", "good, torn, typo"),
    ):
        with pytest.raises(BadInput, match=named):
            check_model(model(f"scripted/{name}", provider), needs_price=False)
