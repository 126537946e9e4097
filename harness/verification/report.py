"""Parses the report that a verifier writes to $HARNESS_REPORT."""

from typing import Annotated, Self

from pydantic import AfterValidator, ConfigDict, Field, ValidationError, model_validator

from harness.sandbox.container import Container
from harness.verification.verdict import (
    MAX_REPORT_BYTES,
    Case,
    MalformedReport,
    NoVerdict,
    Reported,
    Verdict,
    rounded,
)


class Report(Reported):
    model_config = ConfigDict(extra="allow")

    score: Annotated[float, AfterValidator(rounded), Field(ge=0, le=1)] | None = None
    cases: list[Case] = Field(default_factory=list)
    error: str | None = None  # why the verifier could not do its job

    @model_validator(mode="after")
    def _no_score_by_another_name(self) -> Self:
        if self.score is None and not self.error and self.model_extra:
            names = ", ".join(f"'{name[:80]}'" for name in list(self.model_extra)[:5])
            raise ValueError(f"it has the unknown key {names}, and no 'score'")
        return self


async def read_verdict(container: Container, path: str, *, passed: bool) -> Verdict:
    try:
        text = await container.read_text(path, MAX_REPORT_BYTES)
        report = Report() if text is None else Report.model_validate_json(text)
    except ValueError as error:
        raise MalformedReport(f"The verifier's report is malformed: {_explain(error)}") from None
    if report.error:
        raise NoVerdict(f"The verifier could not do its job: {report.error[:2000]}")
    return Verdict(passed, float(passed) if report.score is None else report.score, report.cases)


def _explain(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return " ".join([".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")]).strip()
