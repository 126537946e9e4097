"""Runs asynchronous work for a caller who may be in any thread, or inside an event loop of their own."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from harness import clock

Result = TypeVar("Result")


class _Loop(asyncio.SelectorEventLoop):
    """No timeout runs out while the process is suspended."""

    def time(self) -> float:
        return clock.now()


def run_interruptibly(work: Coroutine[Any, Any, Result]) -> Result:
    """Touches no signal handler. An interrupt cancels the work, and is raised once that has cleared up."""
    outcome: Future[Result] = Future()
    runner = asyncio.Runner(loop_factory=_Loop)
    loop = runner.get_loop()
    task = loop.create_task(work)
    # Not `join`, which takes the thread for ended once it has been interrupted.
    ended = threading.Event()

    def carry_out() -> None:
        try:
            with runner:
                outcome.set_result(loop.run_until_complete(task))
        except BaseException as error:
            outcome.set_exception(error)
        finally:
            ended.set()

    try:
        threading.Thread(target=carry_out, name="harness").start()
        while not ended.wait(0.2):  # A signal that lands on another thread does not end a wait.
            pass
    except BaseException:
        with suppress(RuntimeError):  # It has just ended by itself.
            loop.call_soon_threadsafe(task.cancel)
        while not ended.is_set():
            with suppress(KeyboardInterrupt):  # A second one must not cut the clean-up short.
                ended.wait()
        raise
    return outcome.result()
