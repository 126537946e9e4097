"""A clock that stands still while the harness is suspended, by Ctrl-Z or by the machine's sleep."""

import asyncio
import threading
import time
from collections.abc import Awaitable
from functools import cache
from typing import TypeVar

Result = TypeVar("Result")

_TICK_S = 0.5
_LONGEST_TICK_S = 3.0  # A busy machine can delay a tick, but not for this long.


class _Clock:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._read_at, self._suspended_s = time.monotonic(), 0.0
        # A thread, so that a blocked event loop does not pass for a suspension.
        threading.Thread(target=self._tick, name="clock", daemon=True).start()

    def read(self) -> float:
        with self._lock:
            earlier, self._read_at = self._read_at, time.monotonic()
            if (gap_s := self._read_at - earlier) > _LONGEST_TICK_S:
                self._suspended_s += gap_s
            return self._read_at - self._suspended_s

    def _tick(self) -> None:
        while True:
            time.sleep(_TICK_S)
            self.read()


_clock = cache(_Clock)


def now() -> float:
    """Like `time.monotonic`, without the time for which this process was suspended."""
    return _clock().read()


async def wait_for(work: Awaitable[Result], timeout_s: float | None) -> Result:
    """Like `asyncio.wait_for`, by this clock."""
    if timeout_s is None:
        return await work
    deadline, task = now() + timeout_s, asyncio.ensure_future(work)
    try:
        while not task.done():
            if (left_s := deadline - now()) <= 0:
                raise TimeoutError
            await asyncio.wait([task], timeout=left_s)
        return task.result()
    finally:
        if task.cancel():
            await asyncio.wait([task])
