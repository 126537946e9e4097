"""Reads YAML as its author meant it, or says which line to correct.

YAML alone guesses each value's type from its spelling, so that `1.10` becomes 1.1 and `off` false. Here the
schema decides: where text is wanted, the value is the text as typed. Validation is left to `schema.parse`.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import yaml

from harness.errors import BadInput
from harness.schema import Expected, Schema, parse, unknown_key
from harness.tasks.text_files import read_text

MAX_VALUES = 1_000_000  # Aliases can make a small file vast.
NULLS = ("", "~", "null", "Null", "NULL")
BOOLEANS = {"true": True, "false": False}
OLD_BOOLEANS = {"yes": True, "on": True, "no": False, "off": False}
NUMBER = re.compile(r"[-+]?(\d+(_\d+)*(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
LEADING_ZERO = re.compile(r"[-+]?0\d+")
PROSE = ("instruction", "description", "prompts")
QUOTE_IT = "Put the value in single quotes, or on a line of its own under `|`"

Place = tuple[str | int, ...]


def read_yaml(path: Path) -> Any:
    return YamlFile(path).read()


class YamlFile:
    def __init__(self, path: Path) -> None:
        self.path, self._text = path, read_text(path)
        self._lines: dict[Place, int] = {}
        self._known_keys_only = False

    def read(self, annotation: Any = Any, *, known_keys_only: bool = False) -> Any:
        """Plain data. `known_keys_only` is for a file that is merged with others before it is validated."""
        self._known_keys_only = known_keys_only
        try:
            root = yaml.compose(self._text, yaml.CSafeLoader)
            return root and self._value(root, Expected.of(annotation), ())
        except yaml.YAMLError as error:
            self._explain(error)
        except RecursionError:
            raise BadInput(f"{self.path}: nested too deeply, or an alias holds itself") from None

    def parse(self, schema: type[Schema], data: object, place: Place = (), label: str = "") -> Schema:
        """Validates what `read` gave at this place."""
        return parse(schema, data, f"{self.path}{label}", lambda inner: self._lines.get((*place, *inner)))

    def _value(self, node: yaml.Node, expected: Expected, place: Place) -> Any:
        if len(self._lines) > MAX_VALUES:
            raise BadInput(f"{self.path}: more than {MAX_VALUES:,} values")
        self._lines.setdefault(place, node.start_mark.line + 1)
        if re.match(r"!(?!!(str|int|float|bool|null|map|seq)\b)", self._source(node)):
            self._refuse(node, f"YAML drops a `!` at the start of a value. {QUOTE_IT}")
        if isinstance(node, yaml.SequenceNode):
            if expected.is_text and not expected.items:
                self._refuse(node, f"YAML reads this as a list, where text is wanted. {QUOTE_IT}")
            each = expected.items or Expected.of(Any if expected.is_free else object)
            return [self._value(item, each, (*place, at)) for at, item in enumerate(node.value)]
        if expected.wraps_one_item and expected.items and not self._stands_for_a_list(node):
            if isinstance(node, yaml.ScalarNode) and not node.style and ", " in node.value:
                self._refuse(node, f"for a list, write [{node.value}]. For one item, put it in quotes")
            return [self._value(node, expected.items, (*place, 0))]
        if isinstance(node, yaml.MappingNode):
            if expected.is_text and not expected.is_mapping:
                self._refuse(node, f"YAML reads this as keys and values, where text is wanted. {QUOTE_IT}")
            return self._mapping(node, expected, place)
        return self._scalar(node, expected, place)

    def _stands_for_a_list(self, node: yaml.Node) -> bool:
        """Null, or what Hydra will fill in."""
        return isinstance(node.value, str) and (node.value in NULLS or node.value.startswith(("${", "???")))

    def _mapping(self, node: yaml.Node, expected: Expected, place: Place) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        seen = set()
        for key, value in node.value:
            if not isinstance(name := key.value, str):
                self._refuse(key, f"a key must be text. {QUOTE_IT}")
            if name in seen:  # The last would win, which could drop a task's first `gates:` in silence.
                self._refuse(key, f"'{name}' appears twice. Keep one")
            seen.add(name)
            if key.tag.endswith(":merge"):
                for other in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(other, yaml.MappingNode):
                        self._refuse(key, "`<<` takes the alias of a mapping")
                    merged = self._mapping(other, expected, place) | merged
                continue
            inner = expected.at(name)
            hydras = not place and name in ("defaults", "hydra")
            if self._known_keys_only and expected.keys and name not in expected.keys and not hydras:
                self._refuse(key, unknown_key(name, expected.keys))
            self._lines[(*place, name)] = key.start_mark.line + 1
            if value.value == "" and not value.style and not inner.is_text:
                if inner.is_number or inner.is_boolean:
                    self._refuse(key, f"`{name}` has no value. Give it one, or remove the line")
                if expected.keys and (inner.items or inner.is_mapping) and not inner.may_be_null:
                    continue
            own[name] = self._value(value, inner, (*place, name))
        return merged | own

    def _scalar(self, node: yaml.Node, expected: Expected, place: Place) -> Any:
        text: str = node.value
        style = getattr(node, "style", None)
        if style == '"' and "\b" in text:
            self._refuse(node, "between double quotes, \\b is a backspace. Use single quotes")
        if style or self._source(node).startswith("!!str"):
            return text
        number, boolean = _number(text), (BOOLEANS | OLD_BOOLEANS).get(text.lower())
        if expected.is_free and (text.lower() in OLD_BOOLEANS or LEADING_ZERO.fullmatch(text)):
            other = "the number in decimal" if boolean is None else str(boolean).lower()
            self._refuse(node, f"{text} can be read in two ways. Write '{text}' for the text, or {other}")
        if number is not None and (expected.is_number or not expected.is_text):
            return number
        if boolean is not None and (expected.is_boolean or not (expected.is_text or expected.is_number)):
            return boolean
        nullable = expected.may_be_null or expected.converts or not expected.is_text
        if text and text in NULLS and nullable:
            return None
        if not expected.is_number and not expected.is_choice:
            self._require_whole(node, place)
        return text or (None if nullable else "")

    def _require_whole(self, node: yaml.Node, place: Place) -> None:
        """A ` #` ends an unquoted value, also where it was meant as a part of it."""
        rest = self._rows[node.end_mark.line][node.end_mark.column :]
        prose = bool(place) and (place[0] in PROSE or place[-1] in PROSE)
        if prose and not rest.strip():  # It may go on in the next line.
            first, below = self._rows[node.start_mark.line], self._rows[node.end_mark.line + 1]
            rest = " " + below.lstrip() if _indent(below) > _indent(first.replace("-", " ", 1)) else ""
        if not (found := re.fullmatch(r"(\s+)(#.*)", rest)):
            return
        gap, comment = found.groups()
        inside_quotes = any(node.value.count(mark) % 2 and comment.count(mark) % 2 for mark in "'\"")
        # The shell would drop the same words from a command.
        attached = re.match(r"#+[^\s#]", comment) and place[-1:] != ("command",)
        if inside_quotes or attached or (prose and node.value and gap == " "):
            self._refuse(
                node,
                f"YAML drops '{comment[:40]}' as a comment. {QUOTE_IT}. If it is a comment, move it above",
            )

    @cached_property
    def _rows(self) -> Sequence[str]:
        return [*re.split("[\n\x85\u2028\u2029]", self._text), "", ""]

    def _source(self, node: yaml.Node) -> str:
        return self._rows[node.start_mark.line][node.start_mark.column : node.start_mark.column + 8]

    def _refuse(self, node: yaml.Node, problem: str) -> NoReturn:
        raise BadInput(f"{self.path}, line {node.start_mark.line + 1}: {problem}")

    def _explain(self, error: yaml.YAMLError) -> NoReturn:
        if not (mark := getattr(error, "problem_mark", None)):
            raise BadInput(f"{self.path}: not valid YAML: {str(error).splitlines()[0]}") from None
        row, context = self._rows[mark.line], getattr(error, "context", None) or ""
        if "\t" in row[: _indent(row)]:
            fix = "Indent with spaces, not tabs"
        elif row.startswith("```"):
            fix = "Remove the ``` lines"
        elif (pasted := self._text.find("\xa0")) >= 0:
            fix = f"Line {self._text.count(chr(10), 0, pasted) + 1} has a no-break space: make it a plain one"
        elif "single document" in context:
            fix = "Remove the `---`"
        else:
            fix = "Check the indentation, and quote any value that has `: ` in it or starts with a symbol"
        problem = f"{getattr(error, 'problem', '')} {context}".strip()
        raise BadInput(f"{self.path}, line {mark.line + 1}: not valid YAML: {problem}. {fix}") from None


def _indent(row: str) -> int:
    return len(row) - len(row.lstrip())


def _number(text: str) -> int | float | None:
    """In decimal, whatever its first digit. `1e6` is a whole number."""
    if re.fullmatch(r"0x[0-9a-fA-F]+|0o[0-7]+", text):
        return int(text, 0)
    if len(text) > 100 or not NUMBER.fullmatch(text):
        return None
    if "." not in text and "e" not in text.lower():
        return int(text)
    return int(float(text)) if "." not in text and float(text).is_integer() else float(text)
