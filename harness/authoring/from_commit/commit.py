"""A fixing commit, taken apart into its tests and its solution."""

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness.errors import BadInput, InfrastructureError
from harness.tasks.conversion import paths
from harness.tasks.repository import git

TEST_PATHS = [
    *(f"**/{folder}" for folder in ("test", "tests", "testing", "spec", "testdata", "__tests__")),
    *("**/__snapshots__", "**/__mocks__", "**/conftest.py", "**/test_*.py", "**/tests.py", "**/*_test.*"),
    *("**/*.test.*", "**/*.spec.*", "**/*_spec.rb"),
]
RUNNER_SETTINGS = [*paths.JAVASCRIPT_HOOKS, "**/package.json"]
TRAILER = re.compile(r"^([\w-]+-by|Change-Id|Reviewed-on|Cc): .*\n?", re.IGNORECASE | re.MULTILINE)
SUBMODULE, LINK, ABSENT = "160000", "120000", "000000"


@dataclass(frozen=True)
class Fix:
    url: str
    commit: str
    parent: str
    message: str
    tests: dict[str, bytes]  # as the commit left them
    executable: list[str]  # of those
    deleted_tests: list[str]
    solution: bytes  # a patch
    protect: list[str]
    ignore: list[str]

    @property
    def has_python_tests(self) -> bool:
        return any(path.endswith(".py") for path in self.tests)


def read_fix(url: str, revision: str, test_paths: list[str]) -> Fix:
    """`test_paths` stand in for the usual places of tests."""
    local = Path(url).expanduser()
    url = str(local.resolve()) if local.exists() else url
    with tempfile.TemporaryDirectory() as scratch:
        try:
            git(Path(scratch), "clone", "--bare", "--quiet", "--template=", "--", url, ".")
            return _take_apart(Path(scratch), url, _resolve(Path(scratch), url, revision), test_paths)
        except InfrastructureError as error:
            raise BadInput(f"cannot read {revision} of {url}: {error}") from None


def _resolve(clone: Path, url: str, revision: str) -> str:
    try:
        found = _ask(clone, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except InfrastructureError:  # No branch leads to a pull request's commits.
        _ask(clone, "fetch", "--no-tags", "--", url, f"{revision}:refs/fix")
        found = _ask(clone, "rev-parse", "refs/fix^{commit}")
    return found.decode().strip()


def _ask(clone: Path, *arguments: str) -> bytes:
    return git(clone, "--git-dir=.", "--literal-pathspecs", *arguments)


def _take_apart(clone: Path, url: str, commit: str, test_paths: list[str]) -> Fix:
    if not (parents := _ask(clone, "rev-parse", f"{commit}^@").decode().split()):
        raise BadInput(f"{commit[:12]} has no parent to start from. If the clone is shallow, deepen it.")
    parent = parents[0]
    fields = os.fsdecode(_ask(clone, "diff-tree", "-r", "-z", "--no-renames", parent, commit)).split("\0")
    modes = {path: facts.split()[1] for facts, path in zip(fields[:-1:2], fields[1::2], strict=True)}
    test_paths = test_paths or TEST_PATHS
    held_out = paths.matching(test_paths, modes)
    changed = [path for path in modes if path not in held_out and modes[path] != SUBMODULE]
    tests = [path for path in held_out if modes[path] not in (ABSENT, SUBMODULE, LINK)]
    if not (tests and changed):
        raise BadInput(
            f"{commit[:12]} changes {'nothing but tests' if tests else 'no test file'}: "
            f"{', '.join(list(modes)[:10])}. If its tests are not where tests usually are, give --tests GLOB."
        )
    at_start = os.fsdecode(_ask(clone, "ls-tree", "-r", "-z", "--name-only", parent)).split("\0")
    present = [one for one in [*test_paths, *RUNNER_SETTINGS] if paths.matching([one], at_start)]
    if any(path.endswith(".py") for path in tests):
        # `python -m pytest` would take a module of that name from the workdir.
        present += [*paths.PYTEST_HOOKS, *paths.PYTHON_PROJECT, "**/pytest{,.py}"]
    installed = []
    if "package.json" in at_start:
        present += paths.JAVASCRIPT_HOOKS
        # `setup` puts the runner there, and the runner its caches, which are no edit to be flagged.
        installed.append("**/node_modules")
    # A merge's own message seldom says what was done.
    log = _ask(
        clone, "log", "--reverse", "--no-merges", "--format=%B", "--no-show-signature", f"{parent}..{commit}"
    )
    return Fix(
        url=url,
        commit=commit,
        parent=parent,
        message=TRAILER.sub("", log.decode(errors="replace").replace("\r\n", "\n")).strip(),
        tests={path: _ask(clone, "cat-file", "blob", f"{commit}:{path}") for path in tests},
        executable=[path for path in tests if modes[path].endswith("755")],
        deleted_tests=[path for path in held_out if modes[path] == ABSENT],
        solution=_ask(clone, "diff-tree", "-p", "--binary", "--no-renames", parent, commit, "--", *changed),
        protect=paths.sparing(dict.fromkeys(present), changed),
        ignore=paths.sparing(installed, changed),
    )
