"""The single tests that a verifier reports."""

from typing import Any

from pydantic import BaseModel, ConfigDict

MAX_REPORT_BYTES = 16 << 20
DETAILS_KEPT, MAX_DETAIL_CHARS = 50, 2000


class Reported(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)


class Case(Reported):
    name: str
    passed: bool
    detail: str | None = None


def case_fields(cases: list[Case]) -> dict[str, Any]:
    explained = [case for case in cases if not case.passed and case.detail][:DETAILS_KEPT]
    return {
        "cases": [(case.name, case.passed) for case in cases],
        "details": {case.name: (case.detail or "")[:MAX_DETAIL_CHARS] for case in explained},
    }
