"""Puts the page together as one file, and writes the report."""

import base64
import json
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from harness.analysis.display.table import Row
from harness.analysis.public import write_public_tables
from harness.analysis.reading.selection import Selection
from harness.analysis.reading.sweeps import Folder
from harness.analysis.report.overview import overview
from harness.analysis.report.packing import packed_pages
from harness.analysis.report.run_pages import RunPages
from harness.errors import BadInput

MOST_RUNS = 10_000


def write_report(
    sweeps: Sequence[Folder],
    selection: Selection,
    *,
    output: Folder | None = None,
    private: bool = False,
    data: Folder | None = None,
    by: str | None = None,
) -> Path:
    runs = selection.load(sweeps)
    path = Path(output or Path(sweeps[0], "report.html"))
    in_data = data is not None and path.parent.resolve() == Path(data).resolve()
    if path.suffix.lower() not in (".html", ".htm") or not (path.parent.is_dir() or in_data):
        raise BadInput(f"Cannot write {path}: give --output a name ending in .html, in a folder that exists.")
    if len(runs) > MOST_RUNS:
        raise BadInput(
            f"A report holds up to {MOST_RUNS:,} runs, and these are {len(runs):,}. "
            "Choose some with --only, or use `harness view`."
        )
    pages = RunPages(runs, private=private)
    page = html({"overview": overview(pages, by), "pages": packed_pages(pages)})
    if data is not None:
        write_public_tables(runs, Path(data), by)
    try:
        path.write_text(page, "utf-8")
    except OSError as error:
        raise BadInput(
            f"Cannot write {path}: {error.strerror}. Choose another file with --output."
        ) from error
    return path


def html(data: Row | None) -> str:
    """Without data, the page asks the server that it came from."""
    web = files(__package__) / "web"
    # An import map lets the modules import each other by name from inside one file.
    modules = {
        f"web/{file.name}": f"data:text/javascript;base64,{base64.b64encode(file.read_bytes()).decode()}"
        for file in sorted(web.iterdir(), key=lambda file: file.name)
        if file.name.endswith(".js")
    }
    parts = {
        "connect": "'none'" if data else "'self'",
        "style": (web / "style.css").read_text("utf-8"),
        # Without "<", nothing in the data can end its script element.
        "data": to_json(data).replace("<", "\\u003c"),
        "modules": to_json({"imports": modules}),
        "plotly": (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
    }
    return re.sub(r"\{\{(\w+)\}\}", lambda match: parts[match[1]], (web / "page.html").read_text("utf-8"))


def to_json(value: object) -> str:
    return json.dumps(value, allow_nan=False, separators=(",", ":"))
