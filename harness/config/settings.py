"""One job's settings, typed. configs/harness.yaml has their defaults and says what each means."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from harness.agents.settings import AgentSettings
from harness.budget import Limits
from harness.config.prompts import Prompts
from harness.errors import BadInput
from harness.models import Model, Price, Provider
from harness.schema import Strict, did_you_mean, parse
from harness.tasks.build import BuildSettings
from harness.tasks.swe_bench import hub
from harness.tasks.task import Feedback, Isolation, Resources

Texts = Annotated[
    list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value or [])
]


class GateSettings(Strict):
    max_retries: NonNegativeInt | Literal["unlimited"] | None = None
    timeout_s: PositiveFloat | None = None
    feedback: Feedback | None = None
    network: Literal["none", "public"] | None = None


class Overrides(Strict):
    """What a sweep sets for every task. Only the keys that are present apply."""

    limits: dict[str, Any] = Field(default_factory=dict)
    gates: dict[str, Any] = Field(default_factory=dict)
    resources: dict[str, Any] = Field(default_factory=dict)
    isolation: Isolation | None = None
    reward_key: str | None = None
    timeout_multiplier: PositiveFloat = 1

    @classmethod
    def given(cls, values: dict[str, Any]) -> "Overrides":
        checked = {}
        for group, schema in (("limits", Limits), ("gates", GateSettings), ("resources", Resources)):
            if not isinstance(settings := values.get(group) or {}, dict):
                raise BadInput(f"{group} takes keys, as in {group}.{next(iter(schema.model_fields))}=...")
            present = {
                key: value
                for key, value in settings.items()
                if value is not None or key not in schema.model_fields
            }
            typed = parse(schema, present, group).model_dump(exclude_unset=True)
            checked[group] = {key: None if value == "unlimited" else value for key, value in typed.items()}
        single = {name: values.get(name) for name in ("isolation", "reward_key")}
        if (multiplier := values.get("timeout_multiplier")) is not None:
            single["timeout_multiplier"] = multiplier
        return parse(cls, single | checked, "settings")


class ExecutorSettings(Strict):
    name: Literal["local", "ray"] = "local"
    address: str = "auto"  # of a Ray cluster


class SweepSettings(Strict):
    """Those that belong to the sweep as a whole, and so cannot be swept."""

    executor: ExecutorSettings = Field(default_factory=ExecutorSettings)
    concurrency: PositiveInt | None = None
    max_sweep_cost_usd: PositiveFloat | None = None
    probes: int = Field(10, ge=0, le=1000)
    prove: bool = True
    require_pass: bool = False
    skip_unsupported: bool = False
    allow_env: Texts = Field(default_factory=list)
    build: BuildSettings = Field(default_factory=BuildSettings)


class Suite(Strict):
    file: Path


class Job(SweepSettings):
    suite: Suite | None = None
    tasks: Texts
    only: Texts
    exclude: Texts
    sample: PositiveInt | None = None
    sample_seed: int = 0
    reuse: Texts = Field(default_factory=list)
    attempts: int = Field(ge=1, le=100_000)
    label: str | None = Field(None, pattern=r"\S", coerce_numbers_to_str=True)
    agent: AgentSettings
    instructions: Path | None = None
    skills: Texts = Field(default_factory=list)
    mcp_servers: Any = None
    prompts: Prompts
    providers: dict[str, Provider]
    model: str | None
    reasoning: Any
    temperature: Any
    max_output_tokens: Any
    context_window: Any
    extra_request: Any
    price: Price | None
    prices: dict[str, Price]
    limits: Any
    gates: Any
    resources: Any
    isolation: Any
    reward_key: Any
    timeout_multiplier: float | None
    output: Path | None
    dry_run: bool

    @property
    def sources(self) -> list[Path]:
        named = [hub.download(one) if one.startswith(hub.SCHEME) else Path(one) for one in self.tasks]
        if not (sources := [*([self.suite.file] if self.suite else []), *named]):
            raise BadInput("nothing to run. Give suite=basics, suite=emulators or tasks=PATH.")
        return [source.expanduser().resolve() for source in sources]

    @property
    def sweep_settings(self) -> SweepSettings:
        return SweepSettings(**{name: getattr(self, name) for name in SweepSettings.model_fields})

    def resolve_model(self) -> Model | None:
        if self.agent.is_baseline or (self.model is None and not self.agent.needs_model):
            return None
        if self.model is None:
            raise BadInput(
                f"agent={self.agent.name} needs model=PROVIDER/NAME. model=scripted/demo needs no key."
            )
        name = self.model.partition("/")[0]
        if name not in self.providers:
            raise BadInput(
                f"model={self.model}: no provider is called '{name}'{did_you_mean(name, self.providers)}. "
                f"Write PROVIDER/NAME with one of: {', '.join(self.providers)}"
            )
        provider = self.providers[name]
        if provider.scripts:
            provider = provider.model_copy(
                update={"scripts": str(Path(provider.scripts).expanduser().resolve())}
            )
        tuning = self.model_dump(
            include={"reasoning", "temperature", "max_output_tokens", "context_window", "extra_request"}
        )
        price = self.price or self.prices.get(self.model)
        return parse(Model, {"id": self.model, "provider": provider, "price": price, **tuning}, "settings")
