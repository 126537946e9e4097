"""What the runs in one process share."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from harness.environment.image_supply import ImageSupply
from harness.records.events import Event, ImagePin
from harness.sandbox.docker.engine import Engine, connect

if TYPE_CHECKING:
    from harness.gateway.server import Gateway


@dataclass
class Runtime:
    engine: Engine
    images: ImageSupply
    on_event: Callable[[str, Event], None]  # with the run's id, once the event is in its journal
    may_spend: Callable[[], bool]
    _cleanup: AsyncExitStack
    # Where a run's folder is only a copy: waits, given its id, until the sweep has all that it holds.
    keep: Callable[[str], Awaitable[None]] | None = None
    recorded_pins: set[str] = field(default_factory=set)

    def pin(self, recorded: dict[str, ImagePin]) -> None:
        self.engine.pins |= recorded
        self.recorded_pins.update(recorded)

    def unrecorded_pins(self) -> dict[str, ImagePin]:
        """Each image goes into one journal, from which a resumed sweep learns it."""
        pins = {key: self.engine.pins[key] for key in self.engine.pins.keys() - self.recorded_pins}
        self.recorded_pins.update(pins)
        return pins

    async def gateway(self) -> "Gateway":
        """Started on first use: a sweep with no model never pays for its imports."""

        async def start() -> "Gateway":
            from harness.gateway.server import Gateway

            return await self._cleanup.enter_async_context(Gateway(self.may_spend))

        return await self.engine.once("gateway", start)


@asynccontextmanager
async def open_runtime(
    on_event: Callable[[str, Event], None] = lambda *_: None, may_spend: Callable[[], bool] = lambda: True
) -> AsyncIterator[Runtime]:
    async with connect() as engine, AsyncExitStack() as cleanup:
        yield Runtime(engine, ImageSupply(engine), on_event, may_spend, cleanup)
