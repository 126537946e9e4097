"""The case runner's pure parts: the case file, the score and the feedback."""

import emulators.emulator_box  # noqa: F401 (puts verifiers/ on the path)
import pytest
from case_feedback import MAX_FEEDBACK_CHARS, feedback, problems, score
from case_file import (
    BadCaseFile,
    Case,
    CaseFile,
    CaseGroup,
    format_case_file,
    parse_case_file,
    read_case_file,
)
from case_picture import Picture
from case_session import Failure
from hypothesis import given, settings
from hypothesis import strategies as st

words = st.text("abc019=@?#<>", min_size=1, max_size=6)
cases = st.lists(st.builds(Case, words, words), min_size=1, max_size=3)
groups = st.builds(CaseGroup, st.sampled_from("xyz"), words, st.sampled_from([0.5, 3.0]), cases)
files = st.builds(CaseFile, st.lists(groups, min_size=1), st.dictionaries(words, st.integers(1, 200)))
quick = settings(max_examples=60)


@quick
@given(files)
def test_a_case_file_reads_back(file):
    again = parse_case_file(format_case_file(file))
    assert list(map(vars, again.tests)) == list(map(vars, file.tests))
    assert again.picture_widths == file.picture_widths


def test_a_case_file_may_have_a_bom_and_crlf(tmp_path):
    (tmp_path / "cases").write_bytes(b"\xef\xbb\xbftest one\r\n\r\n> ?a\r\n< a=0\r\n")
    assert read_case_file(tmp_path / "cases").tests[0].cases == [Case("?a", "a=0")]


@pytest.mark.parametrize(
    "text", ["", "test a", "> ?a\n< a=0", "test a\n> ?a", "test a\n> ?a\n<", "timeout x"]
)
def test_a_case_file_that_checks_nothing_is_refused(tmp_path, text):
    (tmp_path / "cases").write_text(text)
    with pytest.raises(BadCaseFile):
        read_case_file(tmp_path / "cases")


def test_every_stage_weighs_the_same():
    file = CaseFile([CaseGroup(stage, "") for stage in "abbbb"])
    failure = Failure(Case("", ""))
    assert score(file, {file.tests[0]: failure}) == 0.5
    assert score(file, {file.tests[1]: failure}) == 0.875


@pytest.mark.parametrize(
    ("request_", "expected", "answer", "found"),
    [
        ("run=1 ?a ?b", "a=1 b=2", "a=1 b=02", ["b: expected 2, got 02"]),
        ("run=1 ?a ?b", "a=1 b=2", "a=1", ["b: expected b=2, got nothing"]),
        ("run=1 ?a", "a=1", "a=1 b=2", ["the answer goes on after its last field: b=2"]),
        ("run=1 ?a run=5 ?a", "a=1 a=2", "a=1 a=3", ["a after run 2 of 2: expected 2, got 3"]),
        ("?out", "out=", "out=41", ["out: expected nothing, got 41"]),
        (
            "?@c0:14",
            f"@c0={'00' * 18}1234",
            f"@c0={'00' * 18}1334",
            ["@c0: from address d2, expected 1234, got 1334"],
        ),
        (
            "?screen",
            "screen=000000000000",
            "screen=000000100300",
            [
                "screen: 2 pixels differ, within x=1..2 y=1..2 (decimal);"
                " from x=2 y=1 rightwards, expected 00, got 10"
            ],
        ),
    ],
)
def test_a_mismatch_is_located(request_, expected, answer, found):
    assert list(problems(Failure(Case(request_, expected), answer), {"screen": Picture(4)})) == found


@quick
@given(st.lists(st.sampled_from(["a=1", "a=", "@f=", "screen=", "=", " ", "0" * 900, "\ufffd"])).map("".join))
def test_any_wrong_answer_gets_feedback_of_bounded_size(answer):
    case = Case("x=0 " * 900 + "?a ?@f:20 ?screen", f"a=2 @f={'1' * 64} screen={'1' * 64}")
    file = CaseFile(
        [CaseGroup(f"stage {i % 8}", f"test {i}", cases=[case]) for i in range(200)], {"screen": 8}
    )
    text = feedback(file, dict.fromkeys(file.tests, Failure(case, answer)))
    assert "FAILED stage 0/test 0" in text
    assert len(text) <= MAX_FEEDBACK_CHARS
