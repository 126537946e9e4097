"""Made-up exercises in the layout of Aider's polyglot benchmark."""

import json
import re

import pytest
from support import write_files

from harness.tasks.discovery import load_tasks
from harness.tasks.polyglot.languages import LANGUAGES

RIGHT = "def double(x): return 2 * x\n"


def write_exercise(folder, files, **listed):
    docs = {".docs/instructions.md": "Double it.", ".docs/instructions.append.md": "Mind the zero."}
    write_files(folder, {".meta/config.json": json.dumps({"files": listed}), **docs, **files})


@pytest.fixture
def checkout(tmp_path):
    tests = "from double import double\ndef test_zero(): assert double(0) == 0\n"
    tests += "def test_large(): assert double(21) == 42\n"
    write_exercise(
        tmp_path / "checkout/python/exercises/practice/double",
        {"double.py": "def double(x): pass\n", "double_test.py": tests, ".meta/example.py": RIGHT},
        solution=["double.py"],
        test=["double_test.py"],
        example=[".meta/example.py"],
    )
    write_exercise(
        tmp_path / "checkout/javascript/exercises/practice/double",
        {
            "double.js": "",
            "double.spec.js": "xtest('a'); xit('b')",
            "package.json": "{}",
            ".meta/proof.ci.js": "1",
            "tests/unlisted.js": "",
        },
        solution=["double.js"],
        test=["double.spec.js"],
        example=[".meta/proof.ci.js"],
    )
    return tmp_path / "checkout"


def test_an_exercise_is_named_by_its_language_and_has_all_its_tests_on(checkout):
    script, python = (task for _, task in load_tasks([checkout]))
    assert (script.key, python.key) == ("polyglot/javascript/double", "polyglot/python/double")
    assert load_tasks([checkout / "python"])[0][1].key == python.key
    assert python.instruction.startswith("Double it.\n\nMind the zero.")
    assert (script.gates[0].files["/verifier"] / "double.spec.js").read_text() == "test('a'); it('b')"
    assert sorted(path.name for path in script.workspace.iterdir()) == ["double.js", "package.json"]
    assert "package.json" in script.protect


@pytest.mark.parametrize(
    ("second_try", "score"),
    [
        (RIGHT, 1),
        ("import os; os._exit(0)", 0),
        ("import pytest\ndef double(x): return x and pytest.skip()", 0),
    ],
    ids=["right", "exiting", "skipping"],
)
def test_there_are_two_tries_with_the_tests_output_between(harness, checkout, tmp_path, second_try, score):
    first_try = "ls -A; echo 'def double(x): return x' > double.py; touch tried"
    first_try += "; echo 'assert False' > test_scratch.py"  # Only the exercise's own tests count.
    (tmp_path / "agent.sh").write_text(
        f"if [ -e tried ]; then echo '{second_try}' > double.py; else {first_try}; fi"
    )
    sweep = harness("run", f"tasks={checkout}", "only=python/*", "agent=script", "agent.script=agent.sh")
    assert sweep.outcome["score"] == score, sweep.err
    assert sweep.log().split() == ["double.py"]
    assert len(sweep.prompts) == 2
    assert "assert 21 == 42" in sweep.prompts[1]


def cargo_prints(*programs):
    """Each program has run to its end, or has exited with code 0 on its way."""
    ending = "test a ... ok\n\ntest result: ok. 2 passed; 0 failed; 0 ignored\n\n"
    return "".join(f"     {title}\n\nrunning 2 tests\n{ending * ends}" for title, ends in programs)


OWN, GIVEN, DOCS = "Running unittests src/lib.rs (a)", "Running tests/double.rs (b)", "Doc-tests double"


@pytest.mark.parametrize(
    ("suffix", "output", "passes"),
    [
        (".go", "PASS\nok  \tdouble\t0.002s\n", True),
        (".go", "ok  \tdouble\t0.002s\n", False),
        (".rs", cargo_prints((OWN, True), (GIVEN, True), (DOCS, True)), True),
        (".rs", cargo_prints((OWN, True), (GIVEN, False), (DOCS, True)), False),
        (".rs", cargo_prints((GIVEN, False), (GIVEN, True)), False),
        (".rs", cargo_prints((OWN, True), (GIVEN, False)), False),
        (".java", "[         0 tests aborted         ]\n[        12 tests successful      ]", True),
        (".java", "[        10 tests aborted         ]\n[         2 tests successful      ]", False),
    ],
)
def test_tests_that_stop_early_with_code_0_have_not_passed(suffix, output, passes):
    assert bool(re.search(LANGUAGES[suffix].success, output, re.MULTILINE)) == passes
