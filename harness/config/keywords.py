"""Turns Python keywords into Hydra overrides, so that both are read by the same code."""

import numbers
import os
import re
from collections.abc import Iterable, Iterator, Mapping

from hydra.core.override_parser.types import Quote, QuotedString

from harness.errors import BadInput

# A list is the value of these. For any other setting, and as a list of lists for these, it is a sweep.
TAKES_A_LIST = re.compile(
    r"tasks|only|exclude|allow_env|reuse|skills|mcp_servers\..*|build\.base_images|providers\..*\.protocols"
    r"|extra_request\..*|agent\.cli\..*"
)
_KEY = re.compile(r"[A-Za-z_][\w-]*")


def as_overrides(settings: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, bool]]:
    """Each override, and whether it sweeps."""
    for name, value in settings.items():
        key = prefix + name
        if isinstance(value, Mapping) and value and all(_KEY.fullmatch(str(inner)) for inner in value):
            yield from as_overrides(value, f"{key}.")
        elif (items := _items(value)) is None or (TAKES_A_LIST.fullmatch(key) and not _are_lists(items)):
            yield f"{key}={_spelt(key, value if items is None else items)}", False
        elif not items:
            raise BadInput(f"{key} is an empty list, so there is nothing to sweep over")
        else:
            yield f"{key}={','.join(_spelt(key, item) for item in items)}", len(items) > 1


def _items(value: object) -> list[object] | None:
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        return list(value)
    return None


def _are_lists(items: list[object]) -> bool:
    return bool(items) and all(isinstance(item, list | tuple) for item in items)


def _spelt(key: str, value: object) -> str:
    match value:
        case None:
            return "null"
        case bool() | numbers.Real():
            return str(value).lower()
        case os.PathLike():
            return _spelt(key, os.fspath(value))
        case str():
            return value if _is_plain_word(value) else QuotedString(value, Quote.single).with_quotes()
        case Mapping():
            pairs = (f"{_escaped(str(name))}:{_spelt(key, item)}" for name, item in value.items())
            return "{" + ",".join(pairs) + "}"
        case list() | tuple():
            return "[" + ",".join(_spelt(key, item) for item in value) + "]"
    raise BadInput(
        f"{key} cannot be a {type(value).__name__}. Give text, a number, a path, a list or a dict."
    )


def _is_plain_word(text: str) -> bool:
    """Hydra takes the name of a config only without quotes."""
    return (
        bool(_KEY.fullmatch(text))
        and text.isascii()
        and text.lower() not in ("null", "true", "false", "inf", "nan")
    )


def _escaped(name: str) -> str:
    return re.sub(r"[\\()\[\]{}:=, \t]", r"\\\g<0>", name)
