"""The verifier's side of the verifier protocol: a score and its cases, as JSON at $HARNESS_REPORT."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from program import report_path

# Keeps a report of tens of thousands of failures under the harness's size limit.
MAX_DETAIL_CHARS = 200


class ReportedCase(NamedTuple):
    name: str
    passed: bool
    detail: str = ""
    frames: "tuple[str, str] | None" = None  # the right picture and the wrong one, as data URLs


def write_report(score: float, cases: Iterable[ReportedCase]) -> None:
    if path := report_path():
        rows = [case._replace(detail=case.detail[:MAX_DETAIL_CHARS])._asdict() for case in cases]
        rows = [{key: value for key, value in row.items() if value is not None} for row in rows]
        # A test's message can hold half a surrogate pair, which would make the whole report malformed.
        text = json.dumps({"score": score, "cases": rows}, ensure_ascii=False)
        path.write_text(text, encoding="utf-8", errors="replace")
