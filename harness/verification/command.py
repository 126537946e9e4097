"""Runs one verifier's command in a container that is ready for it, and reads its verdict."""

import posixpath
import uuid
from dataclasses import replace

from harness.sandbox.container import Container, Result
from harness.tasks.host_variables import resolve
from harness.tasks.task import Verifier
from harness.verification import report, rewards
from harness.verification.verdict import NoVerdict, Verdict

KILLED = (None, 137)


async def run_verifier(container: Container, verifier: Verifier, owner: tuple[int, int]) -> Verdict:
    # A name that nobody could know beforehand, in a folder that only the verifier's user can enter.
    path = f"/.report-{uuid.uuid4().hex}/report.json"
    await container.make_folder(posixpath.dirname(path), 0o700, owner)
    result = await container.run(
        verifier.command,
        cwd=posixpath.join(container.workdir, verifier.cwd),
        env=resolve(verifier.env) | {"HARNESS_REPORT": path},
        user=verifier.user,
        timeout_s=verifier.timeout_s,
        max_output_bytes=32 * 1024,
    )
    # If only its folder is missing, the verifier has failed: the agent may have been meant to make it.
    if not (result.started or await _can_start(container, verifier)):
        raise NoVerdict(f"The verifier {result.output}")
    if result.exit_code is not None:
        await container.kill_all()  # Nothing that it left running may touch the report, or the next gate.
    try:
        verdict = await _read(container, verifier, result, path)
    except NoVerdict as problem:
        raise NoVerdict(f"{problem}\n{result.output}") from None
    return replace(verdict, exit_code=result.exit_code, output=result.output, truncated=result.truncated)


async def _can_start(container: Container, verifier: Verifier) -> bool:
    return (await container.run("true", cwd="/", user=verifier.user, timeout_s=verifier.timeout_s)).started


async def _read(container: Container, verifier: Verifier, result: Result, report_path: str) -> Verdict:
    if result.timed_out:
        return Verdict(timed_out=True)
    if verifier.reward_folder and result.exit_code is not None:
        return await rewards.read_verdict(container, verifier)
    if result.exit_code in KILLED:
        raise NoVerdict("The verifier was killed, as happens when memory runs out.")
    return await report.read_verdict(container, report_path, passed=result.exit_code == 0)
