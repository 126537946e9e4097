"""The adapters in images whose Python is old or absent, or whose tools are in root's home."""

import ast
import os
import subprocess

import pytest
from support import REPOSITORY, write_files, write_task

VERIFIERS = REPOSITORY / "verifiers"
ENTRIES = ["case_runner", "junit_adapter", "pytest_adapter"]
IN_THE_IMAGES_PYTHON = ["program", "clock", "unprivileged", "submission_account", "pytest_support/*"]
BLACK_BOX = "def test_it(submission): assert submission.run('greet').stdout == 'hello\\n'"


@pytest.mark.parametrize("name", ENTRIES + IN_THE_IMAGES_PYTHON)
def test_what_an_images_python_reads_has_the_syntax_of_3_6(name):
    assert [ast.parse(path.read_text(), feature_version=(3, 6)) for path in VERIFIERS.glob(f"{name}.py")]


def test_an_image_with_no_python_and_its_tools_in_roots_home(harness, tmp_path):
    dockerfile = """\
        FROM harness-base
        RUN rm -r /usr/bin/python* /usr/lib/python* && mkdir -p /root/kit && echo secret > /root/notes \\
         && printf '#!/bin/sh\\ntest ! -r /root/notes && cat greeting' > /root/kit/greet \\
         && chmod 755 /root/kit/greet && chmod 700 /root
        ENV PATH=/root/kit:$PATH
        """
    start = "/harness/python /harness/verifiers"
    xml = """greet && echo '<a><testcase name="a"/></a>' > r.xml"""
    files = {"Dockerfile": dockerfile, "heldout/test_it.py": BLACK_BOX, "verifier/expected": "a"}
    files |= {"solution/solve.sh": "echo hello > greeting", "workspace/run.sh": xml}
    gate = f"{start}/junit_adapter.py --run 'sh run.sh' --xml r.xml --expect /verifier/expected"
    grade = {"command": f"{start}/pytest_adapter.py --black-box /heldout"}
    write_task(tmp_path / "task", files, gates=[{"command": gate, "private": True}], grade=grade)
    sweep = harness("run", "tasks=task", "agent=oracle")
    assert sweep.result == ("passed", "gates_passed", 1), sweep.table("gates")


@pytest.mark.skipif("OLD_PYTHON" not in os.environ, reason="set OLD_PYTHON to a Python 3.6 that has pytest")
@pytest.mark.parametrize("options", [[], ["--black-box"]])
def test_the_tests_run_under_an_old_python_and_pytest(tmp_path, options):
    first = "def test_a(submission): submission.run('true')" if options else "def test_a(): import calc"
    tests = f"{first}\nclass TestB:\n    def test_b(self): assert 0  # a remark for nobody\n"
    write_files(tmp_path, {"private/deep/test_it.py": tests, "work/calc.py": ""})
    command = [VERIFIERS / "pytest_adapter.py", tmp_path / "private", "--same-user", *options]
    done = subprocess.run(
        ["python3", "-I", *command, "--python", os.environ["OLD_PYTHON"]],
        cwd=tmp_path / "work",
        capture_output=True,
        text=True,
    )
    assert "1 of 2 tests pass" in done.stdout and "FAILED deep/test_it.py::TestB::test_b" in done.stdout, done
    assert "remark" not in done.stdout
