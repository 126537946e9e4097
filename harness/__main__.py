"""The `harness` command as a process of its own."""

import gc
import io
import os
import sys

from harness.cli.main import main


def command() -> None:
    # Starting up makes many objects and no garbage, and ending needs no collection.
    # Younger generations stay small, because collecting a large one holds up every run.
    gc.set_threshold(50_000, 1, 50)
    # While a thread works on a large snapshot, the event loop soon gets its turn.
    sys.setswitchinterval(0.001)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin on cores that runs need.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name that the locale lacks is no failure.
    code = main()
    gc.freeze()
    sys.exit(code)


if __name__ == "__main__":
    command()
