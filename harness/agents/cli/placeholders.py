"""The values that an agent's file can use, as `${HARNESS_NAME}`.

Commands get them as environment variables. In `env` and JSON files they are filled in here, after parsing and
before encoding. So no value is ever read as shell or as JSON.
"""

import json
import re
from typing import Any

PREFIX = "HARNESS_"
NAMES = (
    *("VERSION", "ARCH", "RUNTIME", "INSTALL", "FROM"),
    *("STATE", "ROUND", "NETWORK", "URL", "KEY", "MODEL", "PROVIDER", "PROTOCOL", "REASONING", "THINKS"),
    *("CONTEXT_WINDOW", "CONTEXT_CAP", "MAX_OUTPUT_TOKENS"),
    *("MCP_NAME", "MCP_COMMAND"),
)
_USE = re.compile(rf"\$\{{?{PREFIX}(\w+)")
_PLACEHOLDER = re.compile(rf"\$\{{{PREFIX}(\w+)(?::-([^}}]*))?\}}")

Values = dict[str, str | int | bool | None]


def names_in(text: str) -> set[str]:
    return set(_USE.findall(text))


def as_environment(values: Values) -> dict[str, str]:
    return {PREFIX + name: as_text(value) for name, value in values.items()}


def as_text(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def fill(template: Any, values: Values) -> Any:
    """A placeholder that is a whole value keeps its type. If it is unset, its key is left out."""
    if isinstance(template, dict):
        filled = {as_text(fill(key, values)): fill(item, values) for key, item in template.items()}
        return {key: item for key, item in filled.items() if item is not None}
    if isinstance(template, list):
        return [fill(item, values) for item in template]
    if not isinstance(template, str):
        return template

    def value_of(match: re.Match[str]) -> object:
        name, default = match.groups()
        if (value := values.get(name)) is not None:
            return value
        return int(default) if default and default.isdecimal() else default

    if whole := _PLACEHOLDER.fullmatch(template):
        return value_of(whole)
    return _PLACEHOLDER.sub(lambda match: as_text(value_of(match)), template)
