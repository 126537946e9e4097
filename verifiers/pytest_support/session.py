"""Runs pytest with nothing that the workspace could configure, and logs each test as a line of JSON.

Started by pytest_adapter.py. Until the preamble is closed no submitted code can be imported, so what is
written there, a fault of the set-up above all, can be believed.
"""

import contextlib
import importlib
import importlib.util
import json
import os
import site
import sys
import sysconfig
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from program import BadSetUp, is_inside
from unprivileged import SameUser, UnprivilegedUser

VERIFIERS = Path(__file__).resolve().parents[1]
OWN_PYTEST = "/harness/runtime/pytest"


class Log:
    """Written as it happens, so that a crash costs only the tests that had not finished."""

    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self.file = os.fdopen(descriptor, "w", buffering=1)

    def write(self, kind: str, name: str = "", problem: str = "") -> None:
        print(json.dumps([kind, name, problem]), file=self.file)


class Recorder:
    """A pytest plugin."""

    def __init__(self, log: Log, root: str, import_paths: "list[str]") -> None:
        self._log, self._root, self._import_paths = log, root, import_paths
        self._problems: dict[str, str] = {}
        self._collectors: dict[str, Any] = {}

    def pytest_load_initial_conftests(self, early_config: Any) -> None:
        # Once pytest and its plugins are loaded. Behind the standard library, ahead of installed packages.
        installed = (at for at, path in enumerate(sys.path) if path.endswith("-packages"))
        place = next(installed, len(sys.path))
        sys.path[place:place] = self._import_paths
        self._pytest_root = str(getattr(early_config, "rootpath", None) or early_config.rootdir)

    def pytest_collectstart(self, collector: Any) -> None:
        self._collectors[collector.nodeid] = collector

    def pytest_collectreport(self, report: Any) -> None:
        name = self._name(report.nodeid)
        if not report.passed:
            self._log.write("broken", name, _problem(report))
        elif name.endswith(".py") and not report.result and self._was_switched_off(report.nodeid):
            self._log.write("broken", name, "something that it imports sets its __test__")

    def _was_switched_off(self, nodeid: str) -> bool:
        """`from submission import *` could hide a whole file of tests that way."""
        module = getattr(self._collectors.get(nodeid), "obj", None)
        if module is None or getattr(module, "__test__", True):
            return False
        return b"__test__" not in Path(module.__file__).read_bytes()

    def pytest_collection_finish(self, session: Any) -> None:
        for item in session.items:
            self._log.write("collected", self._name(item.nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        # A skip is a failure: submitted code can raise one.
        if not report.passed:
            self._problems.setdefault(report.nodeid, _problem(report))
        if report.when == "teardown":
            self._log.write("finished", self._name(report.nodeid), self._problems.pop(report.nodeid, ""))

    def pytest_sessionfinish(self, session: Any) -> None:
        session.config.option.tbstyle = "no"  # The summary would show the source of hidden tests.

    def _name(self, nodeid: str) -> str:
        """The same under every pytest. Old ones choose their own root, and put `()` after a class."""
        file, colons, rest = nodeid.replace("::()::", "::").partition("::")
        return os.path.relpath(os.path.join(self._pytest_root, file), self._root) + colons + rest


def _problem(report: Any) -> str:
    """The exception's message. A traceback would show the agent the source of a hidden test."""
    if report.skipped:
        return "skipped, which counts as failed"
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        return str(crash.message)[:2000] or "failed"
    marked = [line[1:].strip() for line in report.longreprtext.splitlines() if line.startswith("E ")]
    return str((marked or ["failed"])[-1][:2000])


def arrange_path(plan: "dict[str, Any]") -> "list[str]":
    """Makes the path what the image's plain pytest has, less the workdir's part of it, which is returned."""
    os.environ.pop("PYTHONPATH")
    given = []
    if plan["python_path"]:
        os.environ["PYTHONPATH"] = plan["python_path"]
        given = [os.path.join(plan["workdir"], path) for path in plan["python_path"].split(os.pathsep)]
    if is_inside(OWN_PYTEST, sys.prefix):
        sys.path.append(OWN_PYTEST)
        return []
    sys.path[:] = given + [path for path in sys.path if not is_inside(path, VERIFIERS)]
    if sys.prefix == sys.base_prefix and not is_inside(plan["user_base"], plan["workdir"]):
        site.addsitedir(sysconfig.get_path("purelib", "posix_user", {"userbase": plan["user_base"]}))
    submitted = [path for path in sys.path if is_inside(path, plan["workdir"])]
    sys.path[:] = [path for path in sys.path if path not in submitted]
    sys.modules.pop("sitecustomize", None)
    with contextlib.suppress(ImportError):
        importlib.import_module("sitecustomize")  # The image's own.
    return submitted


def check_set_up(plan: "dict[str, Any]", preamble: Log, submitted: "list[str]") -> None:
    for name in ["pytest", *plan["plugins"]]:
        # The project that is worked on may be this very package.
        if not importlib.util.find_spec(name.partition(".")[0]) and not submitted:
            raise BadSetUp(f"{name} is not installed. Install it in the image, or name another --python")
    for name in plan["private_files"]:
        try:
            compile(Path(plan["root"], name).read_bytes(), name, "exec")
        except (OSError, SyntaxError, ValueError) as error:
            preamble.write("uncompilable", name, str(error))


def black_box_plugin(plan: "dict[str, Any]") -> object:
    sys.path.append(str(VERIFIERS))
    from pytest_support.submission import Submission, SubmissionPlugin

    sys.path.pop()
    workdir, private = Path(plan["workdir"]), map(Path, plan["private"])
    user = SameUser() if plan["same_user"] else UnprivilegedUser(workdir, private)
    return SubmissionPlugin(Submission(workdir, user))


def options(plan: "dict[str, Any]", version: str) -> "list[str]":
    chosen = ["-c", os.devnull, "-p", "no:cacheprovider", "-q", "--tb=short", "--disable-warnings"]
    chosen += ["--continue-on-collection-errors", "--collect-in-virtualenv", f"--confcutdir={plan['root']}"]
    chosen += [word for name in plan["plugins"] for word in ("-p", name)]
    if not plan["conftest"]:
        chosen.append("--noconftest")
    if not version.startswith(("3.3.", "3.4.")):
        chosen.append(f"--rootdir={plan['root']}")
    return [*chosen, plan["tests"]]


def main(plan: "dict[str, Any]") -> int:
    preamble, log = Log(plan["preamble"]), Log(plan["log"])
    submitted = arrange_path(plan)
    if plan["black_box"]:
        submitted = plan["import_paths"] = []
    plugins: list[object] = [Recorder(log, plan["root"], plan["import_paths"] + submitted)]
    with preamble.file:
        try:
            check_set_up(plan, preamble, submitted)
            if plan["black_box"]:
                plugins.append(black_box_plugin(plan))
        except BadSetUp as error:
            preamble.write("fault", problem=str(error))
            return 2
        preamble.write("started")
    # A submission's own `report` or `clock` must not find ours.
    for name, module in list(sys.modules.items()):
        if name != "__main__" and is_inside(getattr(module, "__file__", None) or "/", VERIFIERS):
            del sys.modules[name]
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(name, None)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    try:
        import pytest
    except ImportError:
        sys.path += submitted
        import pytest
    return pytest.main(options(plan, pytest.__version__), plugins)


if __name__ == "__main__":
    sys.exit(main(json.loads(Path(sys.argv[1]).read_text())))
