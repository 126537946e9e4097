"""A node's scratch folder, and the janitor that clears up if the node's process is killed.

Ray kills that process without warning when the driver dies, so it cannot remove its own containers.
"""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from harness.locations import cache, exclusively, try_lock

LOCK = "lock"


@asynccontextmanager
async def open_scratch() -> AsyncIterator[Path]:
    async with exclusively("scratch"):  # Until it is locked, a new folder looks abandoned.
        await asyncio.to_thread(_remove_abandoned)
        folder = Path(tempfile.mkdtemp(dir=cache("scratch")))
        try_lock(lock := (folder / LOCK).open("w"))
    janitor = subprocess.Popen(
        [sys.executable, "-m", __name__], stdin=subprocess.PIPE, start_new_session=True
    )
    with lock:
        try:
            yield folder
        finally:
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
            await asyncio.to_thread(janitor.communicate, b"nothing is left")


def _remove_abandoned() -> None:
    for folder in cache("scratch").iterdir():
        with suppress(FileNotFoundError), (folder / LOCK).open("a") as lock:
            if try_lock(lock):
                shutil.rmtree(folder, ignore_errors=True)


async def _clear_up() -> None:
    from harness.sandbox.docker.engine import connect

    async with exclusively("scratch"):
        _remove_abandoned()
    async with connect():  # Connecting removes what dead processes left.
        pass


# The fork is because Ray ends a worker's own children with it. The pipe closes when the worker has gone.
if __name__ == "__main__" and os.fork() == 0 and not sys.stdin.buffer.read():
    asyncio.run(_clear_up())
