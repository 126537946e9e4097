import pytest
from gateway import gateway_rig
from wire.strict_provider import StrictProvider


@pytest.fixture
async def rig(tmp_path, monkeypatch):
    """The gateway, before a provider that refuses what the real ones refuse."""
    monkeypatch.setenv(gateway_rig.KEY_VARIABLE, gateway_rig.KEY)
    monkeypatch.setattr(gateway_rig, "ScriptedProvider", StrictProvider)
    async with gateway_rig.Rig(tmp_path) as rig:
        yield rig
