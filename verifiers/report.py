"""The verifier's side of the verifier protocol: a score and its cases, as JSON at $HARNESS_REPORT."""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from program import report_path

# The harness keeps the details of the first failures. The rest are short, so that a report of tens of
# thousands of failures stays under its size limit.
LONG_DETAILS, LONG_DETAIL_CHARS, SHORT_DETAIL_CHARS = 50, 2000, 200
CUT_MARK = " [... cut]"


class ReportedCase(NamedTuple):
    name: str
    passed: bool
    detail: str = ""
    frames: "tuple[str, str] | None" = None  # the right picture and the wrong one, as data URLs


def write_report(score: float, cases: Iterable[ReportedCase]) -> None:
    if path := report_path():
        rows = [case._asdict() for case in _shortened(cases)]
        rows = [{key: value for key, value in row.items() if value is not None} for row in rows]
        # A test's message can hold half a surrogate pair, which would make the whole report malformed.
        text = json.dumps({"score": score, "cases": rows}, ensure_ascii=False)
        path.write_text(text, encoding="utf-8", errors="replace")


def _shortened(cases: Iterable[ReportedCase]) -> Iterator[ReportedCase]:
    explained = 0
    for case in cases:
        explained += bool(case.detail) and not case.passed
        room = LONG_DETAIL_CHARS if explained <= LONG_DETAILS and not case.passed else SHORT_DETAIL_CHARS
        fits = len(case.detail) <= room
        yield case if fits else case._replace(detail=case.detail[: room - len(CUT_MARK)] + CUT_MARK)
