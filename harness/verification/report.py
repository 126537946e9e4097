"""What a verifier's exit code and report amount to."""

import posixpath
import uuid
from typing import Any

from pydantic import Field, ValidationError

from harness.sandbox.container import Container, Result
from harness.tasks.host_variables import resolve
from harness.tasks.task import Verifier
from harness.verification import rewards
from harness.verification.verdict import MAX_REPORT_BYTES, Case, Reported, case_fields

KILLED = (None, 137)


class Unsound(Exception):
    """The verifier gave no usable verdict. Whose fault that is has yet to be settled."""


class Report(Reported):
    score: float | None = Field(None, ge=0, le=1)
    cases: list[Case] = Field(default_factory=list)


async def run_verifier(container: Container, verifier: Verifier, owner: tuple[int, int]) -> dict[str, Any]:
    """The fields of a Check that the verifier decides."""
    # A name that nobody could know beforehand, in a folder that only the verifier's user can enter.
    path = f"/.report-{uuid.uuid4().hex}/report.json"
    await container.make_folder(path.rpartition("/")[0], 0o700, owner)
    result = await container.run(
        verifier.command,
        cwd=posixpath.join(container.workdir, verifier.cwd),
        env=resolve(verifier.env) | {"HARNESS_REPORT": path},
        user=verifier.user,
        timeout_s=verifier.timeout_s,
        max_output_bytes=32 * 1024,
    )
    # If only its folder is missing, the verifier has failed: the agent may have been meant to make it.
    if (
        not result.started
        and not (
            await container.run("true", cwd="/", user=verifier.user, timeout_s=verifier.timeout_s)
        ).started
    ):
        raise Unsound(f"The verifier {result.output}")
    seen = {"exit_code": result.exit_code, "output": result.output, "truncated": result.truncated}
    if result.exit_code is not None:
        await container.kill_all()  # Nothing that it left running may touch the report, or the next gate.
    if result.timed_out:
        return seen | {"passed": False, "score": 0.0, "timed_out": True}
    if verifier.reward_folder and result.exit_code is not None:
        try:
            return seen | await rewards.read_verdict(container, verifier)
        except ValueError as error:
            raise Unsound(f"The verifier left no reward that can be used: {error}\n{result.output}") from None
    if result.exit_code in KILLED:
        raise Unsound(f"The verifier was killed, as happens when memory runs out.\n{result.output}")
    return seen | await _read_report(container, path, result)


async def _read_report(container: Container, path: str, result: Result) -> dict[str, Any]:
    try:
        text = await container.read_text(path, MAX_REPORT_BYTES)
        report = Report() if text is None else Report.model_validate_json(text)
    except ValueError as error:
        raise Unsound(f"The verifier's report is malformed: {_explain(error)}\n{result.output}") from None
    passed = result.exit_code == 0
    return {"passed": passed, "score": float(passed) if report.score is None else report.score} | case_fields(
        report.cases
    )


def _explain(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return " ".join([".".join(map(str, first["loc"])), first["msg"]]).strip()
