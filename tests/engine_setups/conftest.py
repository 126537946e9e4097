import pytest
from engines import private_engine
from registries import make_certificates


@pytest.fixture(scope="session")
def tls_server(tmp_path_factory):
    with private_engine(make_certificates(tmp_path_factory.mktemp("keys"))) as engine:
        yield engine


@pytest.fixture
def tls_engine(tls_server, monkeypatch):
    """Commands use an engine that has two GPUs, over TLS. Its tests share the group `tls`."""
    monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{tls_server.port}")
    monkeypatch.setenv("DOCKER_TLS_VERIFY", "1")
    monkeypatch.setenv("DOCKER_CERT_PATH", str(tls_server.certificates))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return tls_server
