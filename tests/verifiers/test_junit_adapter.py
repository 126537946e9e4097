"""The JUnit adapter: its parser, and the program as root in a confined container."""

from xml.sax.saxutils import quoteattr

import pytest
from emulators.emulator_box import Box
from expected_tests import read_expected
from hypothesis import given
from hypothesis import strategies as st
from junit_adapter import parse_junit

ADAPTER = "python3 -I /harness/verifiers/junit_adapter.py --expect /verifier/expected --xml 'out/**/*.xml'"
BOTH_PASS = (
    '<testsuite><testcase classname="t" name="test_a"/><testcase classname="t" name="test_b"/></testsuite>'
)
ENDINGS = {
    "/>": True,
    ' status="run"><system-out>failure</system-out></testcase>': True,
    ' status="notrun"/>': False,
    ' status="failed"/>': False,
    ' status="FAILURE"/>': False,
    ' status="untested"/>': False,
    ' status="run" result="suppressed"/>': False,
    ' status="Passed"><system-out>\x1b[32mok&#27;[0m&#x1B;\x08</system-out></testcase>': True,
    '><failure message="\x1b[31m"/></testcase>': False,
    "><failure/></testcase>": False,
    '><error message="boom">trace</error></testcase>': False,
    "><skipped/></testcase>": False,
}


@given(
    st.lists(st.tuples(st.text('ab<&"é[', min_size=1), st.sampled_from(list(ENDINGS)))),
    st.integers(0, 3),
    st.sampled_from(["", ' xmlns="urn:example"']),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["", '\n<?xml version="1.0" encoding="UTF-8"?>\r\n']),
)
def test_any_nesting_gives_every_case(cases, depth, namespace, encoding, head):
    body = "".join(f"<testcase name={quoteattr(name)}{ending}" for name, ending in cases)
    xml = f"{head}<testsuites{namespace}>{'<testsuite>' * depth}{body}{'</testsuite>' * depth}</testsuites>"
    parsed = [(name, not problem) for name, problem in parse_junit(xml.encode(encoding))]
    assert parsed == [(name, ENDINGS[ending]) for name, ending in cases]


@pytest.mark.parametrize("head", [b"", b'<?xml version="1.0" encoding="ISO-8859-1"?>'])
def test_a_byte_that_is_not_utf8_costs_no_result(head):
    assert list(parse_junit(head + b'<a><testcase name="t">\xe9</testcase></a>')) == [("t", "")]


def test_a_comment_among_the_expected_tests_needs_its_space(tmp_path):
    (tmp_path / "expected").write_text("# a comment\n## more\n#\n#add works\n\\# odd\n")
    assert read_expected(tmp_path / "expected") == ["#add works", "# odd"]


@pytest.fixture(scope="module")
def box():
    box = Box(memory_mb=256)
    box.write("/verifier/expected", "t::test_a\nt::test_b\n")
    box.write("/verifier/passing.xml", BOTH_PASS)
    yield box
    box.close()


def test_a_real_runners_report_and_added_tests_earn_nothing(box):
    box.submit(
        {"t.py": "import os\ndef test_a(): assert os.getuid()\ndef test_b(): 1 / 0\ndef test_c(): pass"}
    )
    verdict = box.verify(f"{ADAPTER} --run 'pytest t.py --junitxml out/deep/r.xml'")
    assert (verdict.exit_code, verdict.score, len(verdict.cases)) == (1, 0.5, 2)
    assert "ZeroDivisionError" in verdict.failed["t::test_b"]


@pytest.mark.parametrize(
    ("command", "score", "said"),
    [
        ("cp good out/r.xml", 1, "2 of 2"),
        ("true", 0, "wrote no out/"),
        ("cp good out/z.xml; cp bad out/a.xml", 0.5, "FAILED t::test_a"),
        ("head -c 70 good > out/r.xml", 0, "was not read"),
        ("cp bomb out/r.xml", 0, "DOCTYPE"),
        ("ln -s /verifier/passing.xml out/r.xml", 0, "not a plain file"),
        ("ln -s /verifier out/link", 0, "wrote no out/"),
        ("mkfifo out/r.xml", 0, "not a plain file"),
        ("truncate -s 1G out/r.xml", 0, "larger than"),
    ],
)
def test_only_what_the_command_wrote_counts(box, command, score, said):
    bad = '<testsuite><testcase classname="t" name="test_a"><failure/></testcase></testsuite>'
    bomb = f'<!DOCTYPE t [<!ENTITY a "aa">]>{BOTH_PASS}'
    box.submit({"good": BOTH_PASS, "bad": bad, "bomb": bomb, "out/planted.xml": BOTH_PASS})
    verdict = box.verify(f"{ADAPTER} --run '{command}'")
    assert (verdict.exit_code, verdict.score) == (score < 1, score) and said in verdict.output
