"""What an install borrows from this machine to reach the registries: proxies, mirrors and certificates."""

import os
import re
import ssl
from pathlib import Path

from harness.sandbox.docker.certificates import VARIABLES, trusting
from harness.text import split_proxy

_PASSED = re.compile(
    r"(https?|all|no)_proxy|pip_(index_url|extra_index_url|trusted_host)|conda_channel_alias"
    r"|npm_config_(.*:)?(registry|_auth|_authtoken|_password|username)",
    re.IGNORECASE,
)
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"  # in the container


def variables() -> dict[str, str]:
    passed = {name: value for name, value in os.environ.items() if _PASSED.fullmatch(name)}
    lower_case = {name.lower(): value for name, value in passed.items() if name.endswith("_PROXY")}  # for apt
    return lower_case | passed | trusting(CERTIFICATES)


def secrets(passed: dict[str, str]) -> list[str]:
    """Tokens, and the `user:password@` of each URL."""
    tokens = [value for name, value in passed.items() if re.search("_auth|_password", name, re.IGNORECASE)]
    logins = [login for value in passed.values() for login in re.findall(r"://([^/\s]+@)", value)]
    proxies = [split_proxy(value) for name, value in passed.items() if name.lower().endswith("_proxy")]
    logins += [f"{login}@" for _, login, _ in proxies if login]  # whose passwords may be unescaped
    return sorted(filter(None, {*tokens, *logins}))


def certificates(extra: Path | None) -> str:
    named = [ssl.get_default_verify_paths().cafile, *map(os.environ.get, VARIABLES), extra]
    files = [Path(name) for name in dict.fromkeys(named) if name and os.path.isfile(name)]
    text = "".join(file.read_text(encoding="ascii", errors="ignore") for file in files)
    # Such a file can hold a private key too.
    return "\n".join(re.findall(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", text))
