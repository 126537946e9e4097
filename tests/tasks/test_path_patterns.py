"""The globs of `protect` and `ignore`."""

import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import write_files

from harness.snapshots.patterns import to_regex

FILES = ["a.sh", "b.py", ".a", "t/a.sh", "t/B.sh", "t/b.py", "t/.b.py", "t/u/a.sh", "u/t/b.py"]
NAMES = ["t", "u", "*", "?", "{t,u}", "*.{sh,py}", "[a-z]*.sh", "[!a]*", "[[:upper:]]*", "@(a|b).*"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("tree"), dict.fromkeys(FILES, ""))


@settings(max_examples=60)
@given(st.lists(st.sampled_from([*NAMES, "**"]), min_size=1, max_size=2), st.sampled_from(NAMES))
def test_a_pattern_covers_what_bash_expands_it_to(folder, above, name):
    pattern = "/".join([*above, name])
    bash = ["env", "LC_ALL=C", "bash", "-O", "globstar", "-O", "dotglob", "-O", "extglob", "-c"]
    named = subprocess.check_output([*bash, f"echo {pattern}"], cwd=folder, text=True).split()
    covered = [file for file in FILES if any(f"{file}/".startswith(f"{one}/") for one in named)]
    assert list(filter(re.compile(to_regex([pattern])).match, FILES)) == covered


def test_a_name_with_brackets_is_also_itself():
    assert re.match(to_regex(["app/[id]"]), "app/[id]/page.tsx")


def test_the_supervisor_takes_the_same_globs(play):
    files = {"workspace/tests/a.sh": "test -f done", "workspace/tests/b.py": ""}
    gates = [{"command": "test ! -f tests/b.py || sh tests/a.sh"}]
    keys = {"gates": gates, "protect": ["tests/*.{sh,py}"], "limits": {"max_continuations": 0}}
    assert play("echo true > tests/a.sh; rm tests/b.py", files=files, **keys).result[::2] == ("failed", 0)
