"""Whose fault it is when a container fails: that of what is inside it, or the machinery's.

This is the only place that decides. It needs evidence to blame the inside, and all else is an error.
"""

import errno
import time

from harness.errors import InfrastructureError
from harness.sandbox.docker.engine import Engine
from harness.sandbox.guest.frames import HOST_IS_GONE
from harness.sandbox.link import SupervisorError, SupervisorLost

DEATH_S = 15  # from the end of its link until the engine reports a container's exit
# What a container's own files and limits can make a system call say. None is an error with no number.
CAUSED_INSIDE = {
    *(None, errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.ENOTEMPTY, errno.ELOOP),
    *(errno.ENAMETOOLONG, errno.EPERM, errno.EACCES, errno.EBUSY, errno.EINVAL, errno.EXDEV, errno.EROFS),
    *(errno.ETXTBSY, errno.EMLINK, errno.ENXIO, errno.EOPNOTSUPP, errno.E2BIG, errno.ERANGE, errno.EFBIG),
    *(errno.ENOMEM, errno.EAGAIN, errno.EADDRINUSE, errno.EOVERFLOW),
}


class BrokenFromInside(InfrastructureError):
    """Its own files or processes did it. Catch this only where the agent has had a hand in them."""


def for_error(error: SupervisorError) -> InfrastructureError:
    if error.code in CAUSED_INSIDE:
        return BrokenFromInside(str(error))
    return InfrastructureError(f"the engine's machine failed a container: {error}")


async def for_loss(
    engine: Engine, container: str, started_at: float, lost: SupervisorLost
) -> InfrastructureError:
    """`started_at` is by the monotonic clock."""
    api = engine.api

    def died_within() -> bool:
        if api.wait(container, timeout=DEATH_S)["StatusCode"] == HOST_IS_GONE:
            return False
        # The engine logs the death just after it reports it. Its log does not survive its own restart.
        now = time.time() + engine.clock_offset_s
        since = now - (time.monotonic() - started_at) - 5
        events = api.events(int(since), int(now) + 2, {"container": container}, decode=True)
        this_life = set(" ".join(event.get("Action", "") for event in events).split("start")[-1].split())
        return "kill" not in this_life and bool(this_life & {"die", "died"})

    try:
        if await engine.call_once(died_within):
            return BrokenFromInside(str(lost))
    except InfrastructureError as error:
        return error
    return InfrastructureError(f"the engine lost a container while it was in use: {lost}")
