"""`pytest --quick`, for `make test-quick`: the tests that stay inside one process, and a few whole runs.

No list of tests is kept. One that gives whole commands or opens a browser is left out, and any other is
skipped as soon as it reaches for the engine or starts a program other than git. The marks `smoke` and `heavy`
overrule that, each in its direction.
"""

import subprocess
from pathlib import Path

import docker
import hypothesis
import pytest

COSTLY_FIXTURES = {"harness", "browser"}
EXAMPLES = 5  # of each property


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only in-process tests, and those marked smoke")


def pytest_configure(config):
    if config.getoption("--quick"):
        config.pluginmanager.register(Quick())


class Quick:
    def pytest_collection_modifyitems(self, items):
        items[:] = [one for one in items if _is_smoke(one) or _is_light(one)]
        items.sort(key=lambda one: not _is_smoke(one))  # The longest go first.
        for item in items:  # A profile would not overrule a test's own number.
            if own := getattr(item.function, "_hypothesis_internal_use_settings", None):
                item.function._hypothesis_internal_use_settings = hypothesis.settings(
                    own, max_examples=EXAMPLES
                )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        popen = subprocess.Popen.__init__

        def only_git(process, args, *rest, **keywords):
            if isinstance(args, str) or Path(args[0]).name != "git":
                pytest.skip("it starts a program")
            popen(process, args, *rest, **keywords)

        with pytest.MonkeyPatch.context() as patch:
            if not _is_smoke(item):
                patch.setattr(subprocess.Popen, "__init__", only_git)
                patch.setattr(
                    docker.APIClient, "__init__", lambda *_, **__: pytest.skip("it needs the engine")
                )
            return (yield)


def _is_light(item):
    return COSTLY_FIXTURES.isdisjoint(item.fixturenames) and not item.get_closest_marker("heavy")


def _is_smoke(item):
    return item.get_closest_marker("smoke") is not None
