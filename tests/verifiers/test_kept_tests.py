"""Scoring in which only the tests that failed at the start earn credit, and the plain command adapter."""

import json
import os
import subprocess
import sys

import pytest
from emulators.emulator_box import ROOT
from expected_tests import conclude
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import write_files


def adapter(name, folder, *options):
    report = folder.parent / "report.json"
    done = subprocess.run(
        [sys.executable, "-I", ROOT / f"verifiers/{name}_adapter.py", "--same-user", *options],
        cwd=folder,
        env=os.environ | {"HARNESS_REPORT": str(report)},
        capture_output=True,
    )
    return done.returncode, json.loads(report.read_text()).get("score")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.booleans(), min_size=1), st.lists(st.sampled_from(["", "failed", None])))
def test_only_new_passes_earn_and_a_regression_loses_all(tmp_path, monkeypatch, new, old):
    monkeypatch.setenv("HARNESS_REPORT", str(tmp_path / "report"))
    expected = {f"new{number}": "" if passes else "failed" for number, passes in enumerate(new)}
    kept = {f"old{number}": problem for number, problem in enumerate(old)}
    problems = {name: problem for name, problem in (expected | kept).items() if problem is not None}
    is_intact = set(old) <= {""}
    assert conclude(expected, problems, "", list(kept)) == (is_intact and all(new))
    report = json.loads((tmp_path / "report").read_text())
    assert report["score"] == (sum(new) / len(new) if is_intact else 0)
    assert len(report["cases"]) == len(new) + len(old)


@pytest.mark.parametrize(("passing", "score"), [("c", 0), ("ac", 0.5), ("ab", 0), ("abc", 1)])
def test_pytest_takes_a_list_of_tests_to_keep(tmp_path, passing, score):
    tests = "".join(f"def test_{name}(): assert {name in passing}\n" for name in "abc")
    files = {"work/test_it.py": tests, "keep": "test_it.py::test_c\n"}
    write_files(tmp_path, files)
    assert adapter("pytest", tmp_path / "work", ".", "--keep", "../keep") == (int(score < 1), score)


@pytest.mark.parametrize(
    ("command", "verdict"),
    [("echo 3 passed", (0, 1)), ("echo 3 passed; false", (1, 0)), ("true", (1, 0)), ("sleep 60", (1, 0))],
)
def test_a_command_passes_only_if_it_reaches_its_end(tmp_path, command, verdict):
    (tmp_path / "work").mkdir()
    options = ["--run", command, "--shows", r"\d passed", "--timeout", "1"]
    assert adapter("command", tmp_path / "work", *options) == verdict
