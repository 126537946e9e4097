"""Command-line overrides in Hydra's grammar, with the quoting done for the user where it is unambiguous."""

import functools
import re
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from harness.config.credentials import move_credentials_to_variables
from harness.config.settings import Job
from harness.config.source import LITERAL_KEYS, OPENING, STAND_IN
from harness.errors import BadInput
from harness.schema import Expected

# In `{key: value}`. Quoted text is matched only to be passed over.
_PLAIN_VALUE = re.compile(r"""'[^']*'|"[^"]*"|:\s*([\w.+-]+)\s*(?=[,}])""")


@functools.cache
def _parser() -> OverridesParser:
    return OverridesParser.create()


def key_of(argument: str) -> str:
    """Without the marks with which Hydra adds or removes a key."""
    return argument.partition("=")[0].lstrip("+~")


def parse_override(argument: str, *, multirun: bool) -> Override:
    key, equals, value = argument.partition("=")
    name = key_of(argument)
    if not equals and not key.startswith("~"):
        raise BadInput(f"'{argument}' is not a setting. Write KEY=VALUE, as in tasks={argument}")
    if name.partition(".")[0] in LITERAL_KEYS:
        value = value.replace(OPENING, STAND_IN)
    # Where text is wanted, Hydra must not read 1.10 as the number 1.1.
    expected = Expected.of(Job).at(*name.split("."))
    if value.startswith("{") and expected.at("*").is_text:
        value = _PLAIN_VALUE.sub(lambda found: f":{_quoted(found[1])}" if found[1] else found[0], value)
    wants_text = (expected.items or expected).is_text and not expected.is_number
    override = _try(key + equals + value)
    if override is None or (wants_text and _has_number(override)):
        if value.startswith(("[", "{", "'", '"')) and override is None:
            raise BadInput(f"cannot read '{argument}'. Quote each text in it, as in \"{key}=['a b','c']\"")
        is_list = value.startswith("[")
        quoted = ",".join(_quoted(item) for item in (value[1:-1] if is_list else value).split(","))
        override = _try(f"{key}=[{quoted}]" if is_list else f"{key}={quoted}")
    if override is None:
        raise BadInput(f"cannot read '{argument}': '{key}' is not the name of a setting")
    if override.is_sweep_override() and not multirun:
        raise BadInput(
            f"'{argument}' holds several values. Add -m to sweep over them, "
            f"write {key}=[{value}] for a list, or \"{key}='{value}'\" for one text."
        )
    return override


def as_mapping(arguments: list[str]) -> dict[str, Any]:
    """Overrides on their own, for the commands that start from a sweep's saved settings."""
    mapping: dict[str, Any] = {}
    for argument in arguments:
        override = parse_override(argument, multirun=False)
        key = override.key_or_group
        *groups, name = ("executor.name" if key == "executor" else key).split(".")
        place = mapping
        for group in groups:
            if not isinstance(place := place.setdefault(group, {}), dict):
                raise BadInput(f"{group} is given both a value and keys")
        place[name] = override.value()
    move_credentials_to_variables(mapping)
    return mapping


def _try(text: str) -> Override | None:
    try:
        return _parser().parse_overrides([text])[0]
    except HydraException:
        return None


def _has_number(override: Override) -> bool:
    value = override.value()
    values = value if isinstance(value, list) else getattr(value, "list", [value])
    return any(isinstance(item, int | float) for item in values)


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()
