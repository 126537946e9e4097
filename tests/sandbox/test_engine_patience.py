"""A restart of the engine is waited out, whatever happened at the last one."""

import pytest
import requests

from harness.errors import InfrastructureError
from harness.sandbox.docker.engine import connect


async def test_a_long_outage_does_not_use_up_the_patience_for_the_next(monkeypatch):
    monkeypatch.setattr("harness.sandbox.docker.engine.RESTART_PATIENCE_S", 1)
    async with connect() as engine:

        async def ping_after(failures):
            left = iter(range(failures))

            def ping():
                if next(left, None) is not None:
                    raise requests.ConnectionError("the engine is away")
                return engine.api.ping()

            return await engine.call(ping)

        for failures in (1000, 1):  # While it stays away, a call is not kept waiting again.
            with pytest.raises(InfrastructureError, match="the engine is away"):
                await ping_after(failures)
        assert await ping_after(0)
        assert await ping_after(1)
