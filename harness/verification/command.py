"""Runs one verifier's command in a container that is ready for it, and reads its verdict."""

import posixpath
import uuid
from dataclasses import replace

from harness.errors import InfrastructureError
from harness.sandbox.container import Container, Result
from harness.tasks.host_variables import resolve
from harness.tasks.task import Verifier
from harness.verification import report, rewards
from harness.verification.verdict import NoVerdict, Verdict

KILLED = (None, 137)


async def run_verifier(container: Container, verifier: Verifier) -> Verdict:
    # A name that nobody could know beforehand, in a folder that only the verifier's user can enter.
    path = f"/.report-{uuid.uuid4().hex}/report.json"
    await container.make_folder(posixpath.dirname(path), 0o700, await container.owner_for(verifier.user))
    result = await container.run(
        verifier.command,
        cwd=posixpath.join(container.workdir, verifier.cwd),
        env=resolve(verifier.env) | {"HARNESS_REPORT": path},
        user=verifier.user,
        timeout_s=verifier.timeout_s,
        max_output_bytes=32 * 1024,
        role="verifier",
    )
    if result.starved:
        raise InfrastructureError(f"the host was too busy to run '{verifier.name}'. Lower concurrency=.")
    may_have_failed = result.exit_code != 0 or verifier.reward_folder
    if may_have_failed and "host_memory" in await container.limits_hit():
        raise InfrastructureError(f"the host ran out of memory under '{verifier.name}'. Lower concurrency=.")
    # If only its folder is missing, the verifier has failed: the agent may have been meant to make it.
    if not (result.started or await _can_start(container, verifier)):
        raise NoVerdict(f"The verifier {result.output}")
    try:
        verdict = await _read(container, verifier, result, path)
    except NoVerdict as problem:
        raise type(problem)(f"{problem}\n{result.output}") from None
    return replace(
        verdict,
        exit_code=result.exit_code,
        output=result.output,
        truncated=result.truncated,
        refused_hosts=container.take_refused_hosts(),
        ended_ns=result.ended_ns,
    )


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
