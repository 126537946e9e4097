"""Scoring that the agent never waits for, and so cannot time: the grade, and probes."""

import asyncio
from collections.abc import Awaitable, Callable


class Background:
    """Does one job at a time, in order. After one has failed, it does no more."""

    def __init__(self) -> None:
        self._jobs: list[asyncio.Task[None]] = []

    def submit(self, job: Callable[[], Awaitable[None]]) -> None:
        earlier = self._jobs[-1:]

        async def in_turn() -> None:
            await asyncio.gather(*earlier)
            await job()

        self._jobs.append(asyncio.create_task(in_turn()))

    def raise_any_failure(self) -> None:
        while self._jobs and self._jobs[0].done():
            self._jobs[0].result()
            del self._jobs[0]

    async def finish(self) -> None:
        await asyncio.gather(*self._jobs[-1:])

    async def aclose(self) -> None:
        for job in self._jobs[-1:]:  # That cancels all that it waits for.
            job.cancel()
        await asyncio.gather(*self._jobs, return_exceptions=True)
