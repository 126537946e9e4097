"""Parses the report that a verifier writes to $HARNESS_REPORT."""

from pydantic import Field, ValidationError

from harness.sandbox.container import Container
from harness.verification.verdict import MAX_REPORT_BYTES, Case, NoVerdict, Reported, Verdict


class Report(Reported):
    score: float | None = Field(None, ge=0, le=1)
    cases: list[Case] = Field(default_factory=list)


async def read_verdict(container: Container, path: str, *, passed: bool) -> Verdict:
    try:
        text = await container.read_text(path, MAX_REPORT_BYTES)
        report = Report() if text is None else Report.model_validate_json(text)
    except ValueError as error:
        raise NoVerdict(f"The verifier's report is malformed: {_explain(error)}") from None
    return Verdict(passed, float(passed) if report.score is None else report.score, report.cases)


def _explain(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return " ".join([".".join(map(str, first["loc"])), first["msg"]]).strip()
