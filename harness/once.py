"""Work that many runs need and only one should do."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, TypeVar

Result = TypeVar("Result")


class Once:
    """Remembers results and lasting failures by key. A waiter that is cancelled leaves the work running."""

    def __init__(self, at_most: int | None = None) -> None:
        """With `at_most`, older results are forgotten, and made again if they are asked for."""
        self._at_most = at_most
        self._work: dict[Hashable, asyncio.Task[Any]] = {}

    async def __call__(self, key: Hashable, make: Callable[[], Coroutine[Any, Any, Result]]) -> Result:
        return await asyncio.shield(self.begin(key, make))

    def begin(self, key: Hashable, make: Callable[[], Coroutine[Any, Any, Result]]) -> asyncio.Task[Result]:
        work = self._work.get(key)
        if work is None or (work.done() and getattr(work.exception(), "retry", False)):
            work = self._work[key] = asyncio.create_task(make())
        if self._at_most:
            self._work[key] = self._work.pop(key)
            for older in list(self._work)[: -self._at_most]:
                if self._work[older].done():
                    del self._work[older]
        return work

    def forget(self, *parts: Hashable) -> None:
        """The finished work whose key is a tuple with one of these in it."""
        for key, work in list(self._work.items()):
            if work.done() and isinstance(key, tuple) and any(part in key for part in parts):
                del self._work[key]

    async def cancel(self) -> None:
        for work in self._work.values():
            work.cancel()
        await asyncio.gather(*self._work.values(), return_exceptions=True)
