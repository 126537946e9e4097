"""Which model a run talks to, where, and with what settings. Holds the name of a key, never a key."""

import os
import re
from fnmatch import fnmatchcase
from typing import Any, Literal

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
)

from harness.schema import Strict

Protocol = Literal["chat", "responses", "messages", "gemini"]
Reasoning = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]

VARIABLE = re.compile(r"\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)\}", re.ASCII)  # in a header or a query
_CLOUD_VARIABLES = {
    "azure": "AZURE_OPENAI_ENDPOINT AZURE_TENANT_ID AZURE_CLIENT_ID AZURE_CLIENT_SECRET AZURE_AUTHORITY_HOST",
    "bedrock": "AWS_REGION AWS_DEFAULT_REGION AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN",
    "vertex": "GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION ANTHROPIC_VERTEX_PROJECT_ID CLOUD_ML_REGION",
}


class Provider(Strict):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # A project or a header can be a number.

    base_url: str | None = None
    api_key_env: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    protocols: list[Protocol] = Field(min_length=1)  # best first
    # Those of them that a model speaks, by the first pattern that its name matches.
    protocols_by_model: dict[str, list[Protocol]] = Field(default_factory=dict)
    platform: Literal["azure", "bedrock", "deepseek", "vertex"] | None = None
    region: str | None = None
    project: str | None = None
    scripts: str | None = None  # a folder of NAME.yaml files: the provider is then played locally
    patience_s: PositiveFloat = 240  # of waiting between the attempts at one call, before its run is parked
    outage_patience_s: PositiveFloat | None = None  # of a parked run; by default 30 times patience_s
    silence_s: PositiveFloat | None = None  # before a call is sent a second time; by default patience_s

    @property
    def named_variables(self) -> list[str]:
        """Those that its headers and its query name."""
        texts = [*self.headers.values(), (self.base_url or "").partition("?")[2]]
        return [plain or braced for text in texts for plain, braced in VARIABLE.findall(text)]

    @property
    def variables(self) -> set[str]:
        """All that another machine needs of this one's environment to call it."""
        cloud = [name for name in _CLOUD_VARIABLES.get(self.platform or "", "").split() if name in os.environ]
        return {*self.named_variables, *cloud, *filter(None, [self.api_key_env])}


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

    @field_validator("provider")
    @classmethod
    def _keep_own_protocols(cls, provider: Provider, info: ValidationInfo) -> Provider:
        name = info.data.get("id", "").partition("/")[2].lower()
        matching = (own for pattern, own in provider.protocols_by_model.items() if fnmatchcase(name, pattern))
        own = next(matching, provider.protocols)
        protocols = [protocol for protocol in provider.protocols if protocol in own] or provider.protocols
        return provider.model_copy(update={"protocols": protocols})

    @property
    def provider_name(self) -> str:
        return self.id.partition("/")[0]

    @property
    def name(self) -> str:
        return self.id.partition("/")[2]
