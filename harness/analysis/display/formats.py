"""Tables as Markdown, CSV, JSON and LaTeX."""

import csv
import io
import json
from collections.abc import Callable

from harness.analysis.display import escaping
from harness.analysis.display.table import Table


def as_markdown(tables: list[Table]) -> str:
    def line(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    blocks = []
    for table in tables:
        header = [escaping.markdown(column.heading) for column in table.columns]
        alignment = [":--" if column.is_text else "--:" for column in table.columns]
        body = [[*map(escaping.markdown, cells)] for cells in table.cells()]
        blocks.append(f"### {escaping.markdown(table.title)}")
        blocks += ["\n".join(map(line, [header, alignment, *body]))] if body else []
        blocks += map(escaping.markdown, table.notes)
    return "\n\n".join(blocks) + "\n"


def as_latex(tables: list[Table]) -> str:
    def line(cells: list[str]) -> str:
        return "    " + " & ".join(map(escaping.latex, cells)) + r" \\"

    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for table in tables:
        lines += [
            r"\begin{table*}",
            r"  \centering\small",
            rf"  \caption{{{escaping.latex(table.title)}}}",
            r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"  \begin{{tabular}}{{{''.join('l' if column.is_text else 'r' for column in table.columns)}}}",
            r"    \toprule",
            line([column.heading for column in table.columns]),
            r"    \midrule",
            *map(line, table.cells()),
            r"    \bottomrule",
            r"  \end{tabular}}",
            *(
                rf"  \par\smallskip\parbox{{\linewidth}}{{\footnotesize {escaping.latex(note)}}}"
                for note in table.notes
            ),
            r"\end{table*}",
        ]
    return "\n".join(lines) + "\n"


def as_csv(tables: list[Table]) -> str:
    """One sheet: `table` says which table a row is from, and `notes` travel with every row."""

    def cell(value: object) -> object:
        if isinstance(value, list):
            return " ".join(map(str, value))
        return escaping.spreadsheet(value) if isinstance(value, str) else value

    names = {name: None for table in tables for row in table.rows[:1] for name in row}
    output = io.StringIO()
    writer = csv.DictWriter(output, ["table", *names, "notes"], lineterminator="\n")
    writer.writeheader()
    for table in tables:
        shared = {"table": table.kind, "notes": cell(" ".join(table.notes))}
        writer.writerows(shared | {name: cell(value) for name, value in row.items()} for row in table.rows)
    return output.getvalue()


def as_json(tables: list[Table]) -> str:
    listed = [{"table": t.kind, "title": t.title, "rows": t.rows, "notes": t.notes} for t in tables]
    return json.dumps(listed, indent=2, allow_nan=False) + "\n"


FORMATS: dict[str, Callable[[list[Table]], str]] = {
    "markdown": as_markdown,
    "csv": as_csv,
    "json": as_json,
    "latex": as_latex,
}
