"""Which model a run talks to, where, and with what settings. Holds the name of a key, never a key."""

from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from harness.schema import Strict

Protocol = Literal["chat", "responses", "messages", "gemini"]
Reasoning = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


class Provider(Strict):
    base_url: str | None = None
    api_key_env: str | None = None
    protocols: list[Protocol] = Field(min_length=1)  # best first
    scripts: str | None = None  # a folder of NAME.yaml files: the provider is then played locally
    patience_s: PositiveFloat = 240  # of waiting between the attempts at one call, before its run is parked
    outage_patience_s: PositiveFloat | None = None  # of a parked run; by default 30 times patience_s
    silence_s: PositiveFloat | None = None  # before a call is sent a second time; by default patience_s


class Price(Strict):
    """US dollars per million tokens. Cache prices default to the input price."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None


class Model(Strict):
    id: str  # provider/name
    provider: Provider
    reasoning: Reasoning | None = None
    temperature: NonNegativeFloat | None = None
    max_output_tokens: PositiveInt | None = None
    context_window: PositiveInt | None = None
    extra_request: dict[str, Any] = Field(default_factory=dict)
    price: Price | None = None  # the user's own, ahead of the published one

    @property
    def provider_name(self) -> str:
        return self.id.partition("/")[0]

    @property
    def name(self) -> str:
        return self.id.partition("/")[2]
