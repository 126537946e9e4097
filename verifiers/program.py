"""How each of these programs starts and ends. Keeps to Python 3.6, as does the syntax of their own files.

0   every test passes
1   one does not, or anything else that a submission could have brought about
2   the set-up is at fault, whatever was submitted. The report is {"error": WHY}
70  the program crashed. Its report is not JSON, so the harness tries it on the starting workspace
"""

import argparse
import contextlib
import io
import json
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from typing import NoReturn

OWN_PYTHON = "/harness/python"
OLDEST_PYTHON = (3, 11)
BAD_SET_UP, CRASHED = 2, 70
_STARTED_BY = "HARNESS_STARTED_BY"


class BadSetUp(Exception):
    """The task is at fault, whatever was submitted."""


class BadSubmission(Exception):
    """No test could be run, for a reason that lies in the workdir."""


class ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> "NoReturn":
        raise BadSetUp(f"{message}\n{self.format_usage()}")


def seconds(text: str) -> float:
    if not float(text) > 0:
        raise ValueError(text)
    return float(text)


def begin() -> None:
    """Call it before importing anything that needs a recent Python, or that could fail."""
    sys.excepthook = _crash
    if sys.version_info < OLDEST_PYTHON:
        if not os.path.exists(OWN_PYTHON):
            sys.exit(_refuse("outside a container of the harness, this needs Python 3.11 or later"))
        os.environ[_STARTED_BY] = sys.executable
        os.execv(OWN_PYTHON, [OWN_PYTHON, *sys.argv])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    # Whatever ends us from here on, no verdict is mistaken for one of ours.
    _write_report("the verifier did not finish")


def run(main: "Callable[[], bool]") -> int:
    """`main` says whether every test passed."""
    try:
        return 0 if main() else 1
    except BadSetUp as error:
        return _refuse(str(error))
    except BadSubmission as error:
        _write_report(json.dumps({"score": 0}))
        print(f"Score 0: {error}")
        return 1


def fault_in(path: Path, problem: str) -> Exception:
    """A file in the workdir is the submission's to delete or to break."""
    return BadSubmission(problem) if is_inside(path, Path.cwd()) else BadSetUp(problem)


def is_inside(path: "Path | str", folder: "Path | str") -> bool:
    """By name alone, since a submission can make links."""
    return Path(os.path.abspath(path)).parts[: len(Path(folder).parts)] == Path(folder).parts


def image_python() -> "str | None":
    """The Python that the command named, unless that was the harness's own."""
    python = os.environ.get(_STARTED_BY, sys.executable)
    return None if is_inside(python, os.path.dirname(OWN_PYTHON)) else python


def report_path() -> "Path | None":
    """Where the harness wants the report; None when the verifier is run by hand."""
    path = os.environ.get("HARNESS_REPORT")
    return Path(path) if path else None


def _write_report(text: str) -> None:
    path = report_path()
    if path:
        with contextlib.suppress(OSError):  # The exit code still tells.
            path.write_text(text)


def _refuse(problem: str) -> int:
    message = f"{Path(sys.argv[0]).stem}: {problem}".encode(errors="replace").decode()
    _write_report(json.dumps({"error": message}))
    print(message, file=sys.stderr)
    return BAD_SET_UP


def _crash(*error: Any) -> None:
    try:
        _write_report("the verifier crashed")
        traceback.print_exception(*error)
        sys.stderr.flush()
    finally:
        os._exit(CRASHED)
