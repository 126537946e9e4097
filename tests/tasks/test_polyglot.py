"""Made-up exercises in the layout of Aider's polyglot benchmark."""

import json

import pytest
from support import write_files

from harness.tasks.discovery import load_tasks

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


@pytest.mark.parametrize(("second_try", "score"), [(RIGHT, 1), ("import os; os._exit(0)", 0)])
def test_there_are_two_tries_with_the_tests_output_between(harness, checkout, tmp_path, second_try, score):
    first_try = "ls -A; echo 'def double(x): return x' > double.py; touch tried"
    (tmp_path / "agent.sh").write_text(
        f"if [ -e tried ]; then echo '{second_try}' > double.py; else {first_try}; fi"
    )
    sweep = harness("run", f"tasks={checkout}", "only=python/*", "agent=script", "agent.script=agent.sh")
    assert sweep.outcome["score"] == score, sweep.err
    assert sweep.log().split() == ["double.py"]
    assert len(sweep.prompts) == 2
    assert "assert 21 == 42" in sweep.prompts[1]
