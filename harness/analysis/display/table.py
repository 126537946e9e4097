"""A result ready to be shown: rows of plain values, the columns that people read, and notes."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

Row = dict[str, Any]


@dataclass(frozen=True)
class Column:
    title: str
    show: Callable[[Row], str]
    is_text: bool = False  # aligned left, and may wrap
    group: str = ""  # a heading that it shares with its neighbours
    field: str | None = None  # of a row, to sort by

    @property
    def heading(self) -> str:
        return f"{self.group}: {self.title}" if self.group else self.title


@dataclass(frozen=True)
class Table:
    kind: str
    title: str
    columns: list[Column]
    rows: list[Row]  # all the figures, whichever columns are shown; None is unknown
    notes: list[str] = field(default_factory=list)

    def cells(self) -> list[list[str]]:
        return [[column.show(row) for column in self.columns] for row in self.rows]


def plain(value: Any) -> Any:
    """A NumPy scalar as Python's own, and NaN as None."""
    value = value.item() if hasattr(value, "item") else value  # Importing NumPy would slow `harness status`.
    return None if isinstance(value, float) and not math.isfinite(value) else value


def text_column(title: str, key: str) -> Column:
    return Column(title, lambda row: str(row[key]), is_text=True, field=key)


def number_column(title: str, key: str, show: Callable[[float], str] = str, group: str = "") -> Column:
    return Column(title, lambda row: "-" if row[key] is None else show(row[key]), group=group, field=key)


def points(share: float) -> str:
    """Per cent, never rounded to a perfect or a zero score."""
    return f"{min(max(share, 0.001), 0.999) if 1e-9 < share < 1 - 1e-9 else abs(share):.1%}"[:-1]


def percent(share: float) -> str:
    return f"{points(share)}%"


def signed_points(share: float) -> str:
    return f"{100 * share:+z.1f}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def dollars(amount: float) -> str:
    return (
        f"${amount:,.2f}"
        if amount >= 0.1 or amount == 0
        else f"${amount:.{1 - int(math.log10(amount) // 1)}f}"
    )


def count(amount: float) -> str:
    for unit, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if amount >= size:
            return f"{amount / size:.1f}{unit}"
    return f"{amount:.0f}"


def duration(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 100 else f"{seconds / 60:.1f}m"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object], most: int = 4) -> str:
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
