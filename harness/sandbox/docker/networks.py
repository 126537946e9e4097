"""The networks and volumes that one run's containers share."""

import random
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

from docker.types import IPAMConfig, IPAMPool

from harness.errors import InfrastructureError
from harness.sandbox.docker.engine import Engine, EngineRefused

# The engine's own pools hold about 30 networks. This range holds 2,048, of 29 containers each.
SUBNETS = [f"10.251.{high}.{low}/27" for high in range(256) for low in range(0, 256, 32)]
TRIES = 40
# A bridge with no address of its own leads neither to the host nor beyond, and adds no route to the host.
NO_GATEWAY = {"com.docker.network.bridge.inhibit_ipv4": "true"}


@asynccontextmanager
async def private_network(engine: Engine, name: str, labels: Mapping[str, str]) -> AsyncIterator[None]:
    for subnet in random.SystemRandom().sample(SUBNETS, TRIES):
        try:
            await engine.call(
                engine.api.create_network,
                name,
                driver="bridge",
                options=NO_GATEWAY,
                ipam=IPAMConfig(pool_configs=[IPAMPool(subnet)]),
                internal=True,
                labels={**labels, **engine.owner.labels},
            )
            break
        except EngineRefused as refusal:
            if "overlap" not in str(refusal):
                raise InfrastructureError(
                    f"cannot make a network for the task's services: {refusal}"
                ) from None
    else:
        raise InfrastructureError("no subnet of 10.251.0.0/16 is free for the task's services")
    try:
        yield
    finally:
        with suppress(InfrastructureError):  # It bears the owner's label, so it is cleared up later.
            await engine.call(engine.api.remove_network, name)


@asynccontextmanager
async def shared_volume(engine: Engine, name: str, labels: Mapping[str, str]) -> AsyncIterator[None]:
    await engine.call(engine.api.create_volume, name, labels={**labels, **engine.owner.labels})
    try:
        yield
    finally:
        with suppress(InfrastructureError):
            await engine.call(engine.api.remove_volume, name)
