"""Work that many runs need and only one should do."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, TypeVar

Result = TypeVar("Result")


class Once:
    """Remembers results and lasting failures by key. A waiter that is cancelled leaves the work running."""

    def __init__(self) -> None:
        self._work: dict[Hashable, asyncio.Task[Any]] = {}

    async def __call__(self, key: Hashable, make: Callable[[], Coroutine[Any, Any, Result]]) -> Result:
        return await asyncio.shield(self.begin(key, make))

    def begin(self, key: Hashable, make: Callable[[], Coroutine[Any, Any, Result]]) -> asyncio.Task[Result]:
        work = self._work.get(key)
        if work is None or (work.done() and getattr(work.exception(), "retry", False)):
            work = self._work[key] = asyncio.create_task(make())
        return work

    async def cancel(self) -> None:
        for work in self._work.values():
            work.cancel()
        await asyncio.gather(*self._work.values(), return_exceptions=True)
