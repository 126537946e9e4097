"""What a container may reach: nothing, everything, or the hosts on a list."""

import ipaddress
import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
HOST_NAME = re.compile(r"(\*\.)?([a-z0-9_]([a-z0-9_-]*[a-z0-9])?\.)*[a-z]([a-z0-9-]*[a-z0-9])?")


def allow_list(typed: list[Any]) -> list[str]:
    """In one spelling and one order, so that equal lists compare equal."""
    return sorted({_entry(str(entry)) for entry in typed})


def _entry(typed: str) -> str:
    entry = typed.strip().lower().removesuffix(".")
    if HOST_NAME.fullmatch(entry):
        return entry
    try:
        return str(ipaddress.ip_network(entry) if "/" in entry else ipaddress.ip_address(entry))
    except ValueError:
        raise ValueError(
            f"'{typed}' is not a host. Write a name (pypi.org), a suffix (*.pypi.org), an address or a range "
            "(10.0.0.0/8), with no scheme, port or path"
        ) from None


def _network(typed: Any) -> Any:
    if typed in ("none", "public"):
        return typed
    if not isinstance(typed, list) or "none" in typed or "public" in typed:
        raise ValueError("write none, public, or a list of hosts such as [pypi.org, files.pythonhosted.org]")
    return allow_list(typed) or "none"


Network = Annotated[Literal["none", "public"] | list[str], BeforeValidator(_network)]


def has_name(hosts: list[str], name: str) -> bool:
    """`*.a.org` covers every name below a.org, but not a.org itself."""
    return any(name.endswith(entry[1:]) if entry[0] == "*" else name == entry for entry in hosts)


def ranges(hosts: list[str]) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    return [ipaddress.ip_network(entry) for entry in hosts if not HOST_NAME.fullmatch(entry)]


def kind(network: str | list[str]) -> str:
    """In one word."""
    return "allowlist" if isinstance(network, list) else network
