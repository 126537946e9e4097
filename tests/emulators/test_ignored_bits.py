"""The `ignore` line of a file of cases."""

import subprocess
import sys

import pytest
from emulators.emulator_box import ROOT, parse_case_file

FILE = "ignore f=28\ntest masked\n> {0}\n< a=1 f=44\nignore\ntest exact\n> {0}\n< a=1 f=44\n"


def test_it_holds_for_the_tests_below_and_is_written_back():
    from case_file import format_case_file

    file = parse_case_file(format_case_file(parse_case_file(FILE.format("?f"))))
    assert [test.ignored_bits for test in file.tests] == [{"f": 0x28}, {}]


@pytest.mark.parametrize(
    ("answer", "passed"),
    [("a=1 f=44", 2), ("a=1 f=6c", 1), ("a=1 f=6d", 0), ("a=9 f=6c", 0), ("a=1 f=06c", 0), ("a=1 f=", 0)],
)
def test_only_those_bits_of_that_field_may_differ(tmp_path, answer, passed):
    (tmp_path / "cases").write_text(FILE.format(answer))
    runner = [sys.executable, ROOT / "verifiers/case_runner.py", "--same-user", "--build=true", "--run=cat"]
    output = subprocess.run([*runner, "cases"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert f"{passed} of 2 tests pass" in output
    assert ("ignores the bits 28 of f" in output) == (not passed and answer.startswith("a=1"))
