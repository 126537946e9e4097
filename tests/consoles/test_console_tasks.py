"""What must hold for every whole console. `harness check` plays them in containers."""

import gzip
import re
import subprocess
import sys

import pytest
import yaml

from consoles.native_console import NAMES, ROOT, Console, failures_of, sampled_grade  # isort: skip

from case_feedback import score
from case_file import format_case_file, parse_case_file
from case_picture import wrong_frames
from console_cases import worked_cases

# Speaks the protocol, and says that everything is 0.
ZEROS = """
import sys
for line in sys.stdin:
    label, *words = line.split()
    for name, *numbers in (word[1:].split(":") for word in words if word[0] == "?"):
        size = 61440 if name == "screen" else int(numbers[-1], 16) if numbers and name != "sound" else 0
        label += f" {name if name[0] == '@' else ':'.join([name, *numbers])}={'00' * size or 0}"
    print(label, flush=True)
"""


@pytest.fixture(scope="module", params=[pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in NAMES])
def console(request, tmp_path_factory):
    return Console(request.param, tmp_path_factory.mktemp(request.param))


@pytest.fixture(scope="module")
def grade(console):
    """One case of every test."""
    return sampled_grade(console, cases=1, frames=100)


def examples(console):
    return gzip.decompress((console.folder / "workspace/examples.cases.gz").read_bytes()).decode()


def test_the_suite_lists_it(console):
    suite = ROOT / "configs/suite/consoles.yaml"
    assert console.folder in [
        (suite.parent / path).resolve() for path in yaml.safe_load(suite.read_text())["tasks"]
    ]


def test_the_worked_cases_are_what_the_generator_and_the_reference_give(console):
    same = examples(console) == format_case_file(worked_cases(console.generator, console.reference))
    assert same, "rewrite them as docs/consoles.md says"


def test_the_specification_gives_each_stages_weight(console):
    rows = re.findall(
        r"^\| `(\w+)` \| (\d+) \|", (console.folder / "workspace/SPEC.md").read_text(), re.MULTILINE
    )
    assert rows == [(stage.name, str(stage.weight)) for stage in console.generator.STAGES]


def test_answering_zero_earns_nothing(grade):
    failures = failures_of([sys.executable, "-c", ZEROS], grade.tests)
    assert score(grade, failures) == 0
    assert not any(failure.fault for failure in failures.values()), "the cheat must be well formed"


def test_no_answer_depends_on_where_the_last_frame_ends(console, grade):
    """A program that logs to RAM has stopped by then, so one more frame changes nothing."""
    tests = [test for test in grade.tests if test.cases[0].request.split()[-1].startswith("?@")]
    tests = [test for test in tests if test.stage not in ("games", "speed")]
    requests = [f"{test.cases[0].request} run=1 {test.cases[0].request.split()[-1]}" for test in tests]
    answers = [answer.split() for answer in console.reference.answers(requests)]
    assert len(answers) > 30
    assert [
        test.full_name for test, words in zip(tests, answers, strict=True) if words[-1] != words[-2]
    ] == []


def test_a_bug_in_the_picture_costs_part_of_the_score_and_shows_its_frame(console):
    file = parse_case_file(examples(console))
    file.tests = [test for test in file.tests if test.stage in ("picture", "sound")]
    failures = failures_of([console.with_bug("the last sprite wins")], file.tests)
    assert 0 < score(file, failures) < 1
    assert {right != wrong for right, wrong in wrong_frames(file, failures).values()} == {True}


def test_every_planted_bug_applies(console):
    sources = {path.name: path.read_text() for path in (console.folder / "solution").iterdir()}
    assert len(console.bugs) >= 50
    assert [name for name, (file, old, _) in console.bugs.items() if sources[file].count(old) != 1] == []


@pytest.mark.slow
def test_no_test_of_the_grade_can_be_passed_with_answers_from_the_gate_or_the_worked_cases(console):
    gate, grade = (console.cases(console.seed(folder)) for folder in ("verifier", "heldout"))
    seen = [*gate.tests, *parse_case_file(examples(console)).tests]
    known = {case.answer for test in seen for case in test.cases}
    assert [test.full_name for test in grade.tests if {case.answer for case in test.cases} <= known] == []


@pytest.mark.slow
def test_the_planted_bugs_lose_credit_but_never_all_of_it(console):
    command = [sys.executable, ROOT / "benchmarks/console_bugs.py", console.folder.name, "--frames=100"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    scores = [float(each) for each in re.findall(r"^(\d\.\d+) ", output, re.MULTILINE)]
    assert sum(each < 1 for each in scores) >= 0.95 * len(console.bugs), output
    assert min(scores) > 0.02, output
