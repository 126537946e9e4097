"""Whose fault it is when a verifier cannot do its job: the submission's, or the task's.

This is the only place that decides. The submission is blamed only if the failure repeats on its files,
and does not happen on the starting workspace.
"""

import posixpath
import re
from collections.abc import Awaitable, Callable

from harness.errors import InfrastructureError
from harness.sandbox.container import Container
from harness.sandbox.toolkit import MOUNT
from harness.snapshots import patterns
from harness.tasks.task import Task, Verifier
from harness.verification.verdict import MalformedReport, NoVerdict, Verdict

CANNOT_RUN = (126, 127)
# How shells, interpreters and wrappers such as `env` say that they cannot find or start something.
COMPLAINT = re.compile(
    r"^(?P<speaker>[^\s:]+): (?:.* )?['\u2018]?(?P<name>[^\s:'\u2018\u2019]+)['\u2019]?: (?:\[Errno 2\] )?"
    r"(?P<reason>(?:command )?not found|No such file|Permission denied|cannot execute|.*bad interpreter)",
    re.MULTILINE,
)
WRAPPERS = ("env", "timeout", "nice", "xargs", "setpriv")
REPEATS = 3  # in turn with the starting workspace, which a host that fails at random would fail too

Try = Callable[[], Awaitable[Verdict | NoVerdict]]


class BrokenVerifier(InfrastructureError):
    pass


class MissingProgram(NoVerdict):
    """It failed for want of a program or file that is not the agent's to provide."""

    def __init__(self, name: str, verdict: Verdict, *, is_certain: bool) -> None:
        super().__init__(f"The verifier cannot find or run `{name}`.\n{verdict.output}")
        self.verdict, self.is_certain = verdict, is_certain


async def require_its_programs(
    container: Container, task: Task, verifier: Verifier, verdict: Verdict
) -> None:
    """For a task that no solution has proved, where a mistyped command would look like a failing one."""
    complaints = list(COMPLAINT.finditer(verdict.output))
    if verdict.passed or verdict.timed_out or verifier.reward_folder or not complaints:
        return
    speaker, name, reason = complaints[-1].groups()
    folder = posixpath.join(container.workdir, verifier.cwd)

    def is_agents(path: str) -> bool:
        path = posixpath.normpath(posixpath.join(folder, path))
        if _is_under(path, [*task.reserved, MOUNT]):
            return False
        if _is_under(path, [container.workdir]):
            relative = posixpath.relpath(path, container.workdir)
            return not (task.protect and re.match(patterns.to_regex(task.protect), relative))
        return task.isolation == "filesystem"

    if re.search(r"[./]", speaker) and not speaker.startswith(("/bin/", "/usr/")) and is_agents(speaker):
        return  # The agent's own script asked for it.
    if "/" not in name and (reason.endswith("not found") or posixpath.basename(speaker) in WRAPPERS):
        to_be_installed = task.isolation == "filesystem" and re.search(
            rf"\b{re.escape(name)}\b", task.instruction
        )
        if to_be_installed or "PATH=" in verifier.command or verdict.exit_code not in CANNOT_RUN:
            return
        test = 'type -P -- "$0"'
    elif is_agents(name) or (verdict.exit_code not in CANNOT_RUN and name not in verifier.command):
        return
    else:
        test = 'test -x "$0"' if verdict.exit_code == CANNOT_RUN[0] else 'test -e "$0"'
    # The submission can print anything, so look.
    if (
        await container.run(["bash", "-c", test, name], cwd=folder, user=verifier.user, timeout_s=60)
    ).exit_code:
        as_a_command = rf"(^|[;&|(\n])\s*(\w+=\S*\s+)*{re.escape(name)}(\s|$)"
        is_certain = "/" not in name and bool(re.search(as_a_command, verifier.command))
        raise MissingProgram(name, verdict, is_certain=is_certain)


def _is_under(path: str, folders: list[str]) -> bool:
    return f"{path}/".startswith(tuple(folder.rstrip("/") + "/" for folder in folders))


def require_a_repeat(verifier: Verifier, in_place: NoVerdict, in_copy: Verdict | NoVerdict) -> None:
    """A copy lacks the agent's services, so a plain failure there says nothing of its work."""
    if isinstance(in_copy, Verdict) and not in_copy.passed:
        raise BrokenVerifier(
            f"the verifier '{verifier.name}' gave no verdict beside the agent's services. {in_place}",
            retry=False,
        )


async def settle(
    verifier: Verifier, problem: NoVerdict, *, is_proved: bool, again: Try, on_start: Try
) -> Verdict:
    """Returns a verdict after all, or the submission's zero. Raises BrokenVerifier."""
    for number in range(REPEATS):
        # A report in percent, say, is sound at 0. Only a proof shows that it is sound for good work too.
        is_mistyped = isinstance(problem, MissingProgram) and problem.is_certain
        if is_mistyped or (isinstance(problem, MalformedReport) and not is_proved):
            raise BrokenVerifier(f"the verifier '{verifier.name}' is broken. {problem}", retry=False)
        if number and isinstance(await on_start(), NoVerdict):
            raise BrokenVerifier(
                f"the verifier '{verifier.name}' is broken, on the starting workspace too. {problem}"
            )
        if isinstance(outcome := await again(), Verdict):
            return outcome
        problem = outcome
    return problem.verdict if isinstance(problem, MissingProgram) else Verdict(output=str(problem))
