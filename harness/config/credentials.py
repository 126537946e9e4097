"""Keeps a credential that was written into a provider's headers or address out of all that a sweep saves."""

import os
import re
from typing import Any
from urllib.parse import unquote

from harness.models import VARIABLE

_CREDENTIAL = re.compile(
    r"auth|key|token|secret|passw|cookie|credential|signature|jwt|^(sig|code)$", re.IGNORECASE
)


def move_credentials_to_variables(config: dict[str, Any]) -> None:
    """Each becomes a variable of this process, which the settings then name. `resume` asks for it."""
    providers = config.get("providers")
    for name, provider in providers.items() if isinstance(providers, dict) else ():
        if isinstance(provider, dict):
            _move(str(name), provider)


def _move(name: str, provider: dict[str, Any]) -> None:
    def named(key: str, written: Any, value: str) -> Any:
        if not (_CREDENTIAL.search(key) and written and value.isprintable()) or VARIABLE.search(str(written)):
            return written
        variable = re.sub(r"\W", "_", f"HARNESS_{name}_{key}", flags=re.ASCII).upper()
        os.environ[variable] = value
        return f"${variable}"

    if isinstance(headers := provider.get("headers"), dict):
        provider["headers"] = {key: named(str(key), value, str(value)) for key, value in headers.items()}
    if isinstance(url := provider.get("base_url"), str):
        provider["base_url"] = re.sub(
            r"(?<=[?&])([^=&]+)=([^&]*)",
            lambda match: f"{match[1]}={named(match[1], match[2], unquote(match[2]))}",
            url,
        )
