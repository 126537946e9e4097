"""Where projects keep their tests, and the files with which a test runner can be told to pass them."""

import re
from collections.abc import Collection, Iterable

from harness.snapshots.patterns import to_regex

PYTEST_HOOKS = ["**/conftest.py", "**/{,.}pytest.{ini,toml}", "**/{site,user}customize.py"]
# pytest reads these too, for options and plugins.
PYTHON_PROJECT = ["**/tox.ini", "**/setup.cfg", "**/pyproject.toml", "**/*.{egg,dist}-info/entry_points.txt"]
JAVASCRIPT_HOOKS = ["**/{jest,vite,vitest}.config.*", "**/.mocharc.*", "**/karma.conf.*"]


def matching(patterns: Iterable[str], paths: Iterable[str]) -> list[str]:
    regex = to_regex(patterns)
    return list(filter(re.compile(regex).match, paths)) if regex else []


def sparing(patterns: Iterable[str], changed: Collection[str]) -> list[str]:
    """Those that can be protected without undoing a solution which changes these paths."""
    return [pattern for pattern in patterns if not matching([pattern], changed)]
