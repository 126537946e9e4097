"""The base of everything that users write, and errors that say what to correct."""

import difflib
import functools
import hashlib
import json
import types
import typing
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from harness.errors import BadInput

LIKENESS = 0.75  # from which an unknown word is taken for a slip of the pen

LineFinder = Callable[[tuple[str | int, ...]], int | None]


class _UnknownKeys(ValueError):
    def __init__(self, keys: list[str], known: list[str]) -> None:
        super().__init__("; ".join(unknown_key(key, known) for key in keys))
        self.first = keys[0]


class Strict(BaseModel):
    """Immutable, and refuses unknown keys: a typo must never change a score in silence."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, populate_by_name=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            fields = cls.model_fields
            if strangers := [key for key in data if key not in fields]:
                known = [field.alias or name for name, field in fields.items()]
                if unknown := [str(key) for key in strangers if key not in known]:
                    raise _UnknownKeys(unknown, known)
        return data


Schema = TypeVar("Schema", bound=BaseModel)


@dataclass(frozen=True)
class Expected:
    """What an annotation allows, so that a reader can tell whether `1.10` is text or a number."""

    options: tuple[Any, ...]  # the members of its union
    converts: bool  # It has a validator that takes other forms too.

    @staticmethod
    def of(annotation: Any) -> "Expected":
        if isinstance(annotation, Expected):
            return annotation
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if origin is Annotated:
            inner = Expected.of(arguments[0])
            converts = any(isinstance(extra, BeforeValidator) for extra in arguments)
            return Expected(inner.options, inner.converts or converts)
        if origin in (typing.Union, types.UnionType):
            members = [Expected.of(member) for member in arguments]
            options = tuple(option for member in members for option in member.options)
            return Expected(options, any(member.converts for member in members))
        return Expected((annotation,), False)

    def at(self, *keys: str) -> "Expected":
        """Below these keys. `object` stands for what the schema does not know."""
        if not keys:
            return self
        values = self._arguments(dict)
        inner = self.keys.get(keys[0]) or Expected.of(
            values[1] if values else Any if self.is_free else object
        )
        return inner.at(*keys[1:])

    @functools.cached_property
    def keys(self) -> "dict[str, Expected]":
        models = [one for one in self.options if isinstance(one, type) and issubclass(one, BaseModel)]
        return {key: expected for model in models for key, expected in _fields(model).items()}

    @functools.cached_property
    def items(self) -> "Expected | None":
        return Expected.of(arguments[0]) if (arguments := self._arguments(list)) else None

    @property
    def wraps_one_item(self) -> bool:
        """Whether a lone value has to become a list of one."""
        return bool(self.items) and not (self.converts or self.is_mapping or str in self.options)

    @property
    def is_text(self) -> bool:
        takes_one = self.converts and self.items is not None and self.items.is_text
        return str in self.options or Path in self.options or self.is_choice or takes_one

    @property
    def is_choice(self) -> bool:
        return any(isinstance(choice, str) for choice in self._arguments(Literal))

    @property
    def is_number(self) -> bool:
        return int in self.options or float in self.options

    @property
    def is_boolean(self) -> bool:
        return bool in self.options

    @property
    def is_mapping(self) -> bool:
        return bool(self.keys or self._arguments(dict))

    @property
    def is_free(self) -> bool:
        return Any in self.options

    @property
    def may_be_null(self) -> bool:
        return types.NoneType in self.options

    def _arguments(self, origin: object) -> tuple[Any, ...]:
        return next((typing.get_args(one) for one in self.options if typing.get_origin(one) is origin), ())


@functools.cache
def _fields(model: type[BaseModel]) -> dict[str, Expected]:
    fields = model.model_fields.items()
    return {field.alias or name: Expected.of(field.rebuild_annotation()) for name, field in fields}


def parse(schema: type[Schema], data: object, source: object, line_of: LineFinder | None = None) -> Schema:
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        raise BadInput(f"{source}: " + "; ".join(_problems(error, line_of))) from None


def nearest(word: str, known: Iterable[str]) -> str:
    """Empty unless one is really close: misspelt, or cut short as `disk` is for `disk_mb`."""
    names = {name.lower(): name for name in known}
    alike = difflib.get_close_matches(word.lower(), names, 1, LIKENESS)
    cut_short = [name for name in names if name.startswith(f"{word.lower()}_")]
    return next((names[name] for name in alike + cut_short), "")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """To follow the word in a message."""
    return f" (did you mean '{meant}'?)" if (meant := nearest(word, known)) else ""


def unknown_key(key: str, known: Iterable[str]) -> str:
    known = list(known)
    return f"unknown key '{key}'" + (did_you_mean(key, known) or f" (the keys are {', '.join(known)})")


def digest(*values: object) -> str:
    """A short, stable name for JSON-like content."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def _problems(error: ValidationError, line_of: LineFinder | None) -> Iterator[str]:
    for problem in error.errors():
        place = ".".join(str(part) for part in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "model_type":
            message = "expected a mapping of keys to values"
        cause = problem.get("ctx", {}).get("error")
        keys = (*problem["loc"], *([cause.first] if isinstance(cause, _UnknownKeys) else []))
        lines = (line_of(keys[:depth]) for depth in range(len(keys), 0, -1) if line_of)
        if line := next(filter(None, lines), None):
            message += f", on line {line}"
        yield f"{place}: {message}" if place else message
