"""Compose's `${NAME:-default}` and its relatives, and its files of variables."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.tasks.task import HostVariable
from harness.tasks.text_files import read_text

# Defaults may hold references themselves, to a depth of two.
INSIDE = r"(?:\$\{(?:\$\{[^}]*\}|[^}])*\}|[^}])*"
REFERENCE = re.compile(rf"\$(?:(\$)|([A-Za-z_]\w*)|\{{([A-Za-z_]\w*)(?:(:?)([-?+])({INSIDE}))?\}}|(\{{))")
ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(.*))""", re.MULTILINE
)
MAX_VALUES = 100_000  # Aliases can make a small file vast.
ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\", "$": "$$"}


class Variables:
    """The host's own variables reach a container only as a whole value, and only if the user allows it."""

    def __init__(self, known: Mapping[str, str | HostVariable]) -> None:
        self.known, self._values_seen = known, 0

    def value(self, typed: str) -> str | HostVariable:
        """For a container's environment."""
        found = REFERENCE.fullmatch(typed)
        if found and (name := found[2] or found[3]) and found[5] != "+":
            if name not in self.known:
                return HostVariable(name=name, default=None if found[5] == "?" else self.text(typed))
            if isinstance(variable := self.known[name], HostVariable):
                return variable
        return self.text(typed)

    def text(self, typed: str) -> str:
        def replacement(found: re.Match[str]) -> str:
            dollar, bare, braced, colon, operator, operand, unclosed = found.groups()
            if unclosed:
                raise ValueError(f"'{typed}' has a broken ${{...}}. Write $$ for a plain dollar sign")
            value = dollar or self.known.get(bare or braced)
            value = value.default if isinstance(value, HostVariable) else value
            is_set = bool(value) if colon else value is not None
            if operator == "?" and not is_set:
                raise ValueError(f"'{typed}' needs the variable {braced}, which the task does not set")
            if operator == ("+" if is_set else "-"):
                return self.text(operand)
            return "" if operator == "+" else value or ""

        return REFERENCE.sub(replacement, typed)

    def everywhere(self, data: Any) -> Any:
        """Leaves each `environment` for `value`."""
        self._values_seen += 1
        if self._values_seen > MAX_VALUES:
            raise ValueError(f"more than {MAX_VALUES:,} values")
        if isinstance(data, dict):
            return {
                key: item if key == "environment" else self.everywhere(item) for key, item in data.items()
            }
        if isinstance(data, list):
            return [self.everywhere(item) for item in data]
        return self.text(data) if isinstance(data, str) else data

    def in_file(self, path: Path) -> dict[str, str]:
        values: dict[str, str] = {}
        for found in ASSIGNMENT.finditer(read_text(path)):
            name, double_quoted, single_quoted, plain = found.groups()
            if double_quoted is not None:
                typed = re.sub(r"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[0]), double_quoted)
            else:
                typed = (
                    single_quoted.replace("$", "$$") if plain is None else plain.partition(" #")[0].strip()
                )
            values[name] = Variables({**values, **self.known}).text(typed)
        return values
