"""Tables for a terminal. They are laid out here because rich's take seconds for thousands of rows."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

from harness.analysis.display.table import Table
from harness.analysis.leaderboard import leaderboards
from harness.analysis.reading.runs import load_runs
from harness.analysis.reading.sweeps import Folder
from harness.text import visible

WIDTH = 100  # where the output is not a terminal
_NARROWEST_TEXT = 16
_GAP = "  "


def print_leaderboard(sweeps: Sequence[Folder]) -> None:
    print_tables(leaderboards(load_runs(sweeps)))


def print_tables(tables: list[Table]) -> None:
    console = Console()
    width = console.width if console.is_terminal else WIDTH
    for number, table in enumerate(tables):
        if number:
            print()
        console.print(Text("\n".join(_wrapped(visible(table.title), width)), "bold"), soft_wrap=True)
        if table.rows:
            print("\n".join(_table_lines(table, width)))
        if table.notes:
            print("", *(line for note in table.notes for line in _wrapped(visible(note), width)), sep="\n")


def _table_lines(table: Table, width: int) -> Iterator[str]:
    rows = [[column.title for column in table.columns], *([*map(visible, row)] for row in table.cells())]
    natural = [max(map(cell_len, cells)) for cells in zip(*rows, strict=True)]
    for widths in _blocks(table, natural, width):
        yield ""
        if any(table.columns[index].group for index in widths):
            yield _GAP.join(
                (f" {group} " if group else "").center(
                    _span({i: widths[i] for i in own}), "-" if group else " "
                )
                for group, own in groupby(widths, lambda index: table.columns[index].group)
            ).rstrip()
        for number, row in enumerate(rows):
            for pieces in zip_longest(*(_wrapped(row[i], widths[i]) for i in widths), fillvalue=""):
                cells = []
                for index, piece in zip(widths, pieces, strict=True):
                    padding = " " * (widths[index] - cell_len(piece))
                    cells.append(piece + padding if table.columns[index].is_text else padding + piece)
                yield _GAP.join(cells).rstrip()
            if number == 0:
                yield "-" * _span(widths)


def _blocks(table: Table, natural: list[int], width: int) -> list[dict[int, int]]:
    """Each block's columns and widths. Text wraps, but a number is never cut: it moves to a new block."""
    least = [
        min(full, _NARROWEST_TEXT) if column.is_text else full
        for column, full in zip(table.columns, natural, strict=True)
    ]
    names = {0: least[0], 1: least[1]}  # the first two columns say whose row it is, in every block
    blocks = [dict(names)]
    for _, together in groupby(range(2, len(least)), lambda index: table.columns[index].group or index):
        more = {index: least[index] for index in together}
        if len(blocks[-1]) > 2 and _span(blocks[-1] | more) > width:
            blocks.append(dict(names))
        blocks[-1] |= more
    for block in blocks:
        while _span(block) < width and (cramped := [i for i in block if block[i] < natural[i]]):
            block[min(cramped, key=block.__getitem__)] += 1
    return blocks


def _span(widths: dict[int, int]) -> int:
    return sum(widths.values()) + len(_GAP) * (len(widths) - 1)


def _wrapped(text: str, width: int) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    return [piece for line in textwrap.wrap(text, width) for piece in chop_cells(line, width)]
