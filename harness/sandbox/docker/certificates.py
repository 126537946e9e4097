"""Extra certificate authorities, for builds and installs behind a proxy that opens TLS."""

import codecs
from pathlib import Path

import certifi

# Tools bring their own trust stores, and each has its own variable for another.
VARIABLES = [
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"),
    *("GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "CONDA_SSL_VERIFY"),
]


def bundle(extra: Path) -> bytes:
    """The usual public roots come too, since most of those variables replace the store."""
    return Path(certifi.where()).read_bytes() + b"\n" + extra.read_bytes().removeprefix(codecs.BOM_UTF8)


def trusting(path: str) -> dict[str, str]:
    """The environment that makes tools use the bundle at `path` in a container."""
    return dict.fromkeys(VARIABLES, path)
