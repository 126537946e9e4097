"""`harness new --fix`, and the task keys that it writes."""

import os
import subprocess
from datetime import UTC, datetime

import pytest
import yaml
from support import write_files

from harness.authoring.from_commit.trials import Trial, sort_tests

BEFORE = {
    "calc.py": "def double(x): return 2 * x\n",
    "tests/helper.py": "NUMBERS = [1, 2, 3]  # which the commit moves, and does not change\n",
    "tests/test_calc.py": "from calc import double\ndef test_double(): assert double(2) == 4\n",
    "tests/test_gone.py": "def test_gone(): pass\n",
}
AFTER = {
    "calc.py": "def double(x): return 2 * x\ndef half(x): return x / 2\n",
    "tests/numbers_to_try.py": BEFORE["tests/helper.py"],
    "tests/test_calc.py": """
        from calc import double, half
        def test_double(): assert double(2) == 4
        def test_even(): assert half(4) == 2
        def test_odd(): assert half(3) == 1.5
        def test_never(): assert False
    """,
}
JAVASCRIPT_BEFORE = {
    "package.json": '{"type": "module"}',
    "calc.js": "export const double = (x) => 2 * x;\n",
    "test/calc.test.js": """
        import { equal } from "node:assert";
        import { test } from "node:test";
        import { double } from "../calc.js";
        test("#double", () => equal(double(2), 4));
    """,
}
JAVASCRIPT_AFTER = {
    "calc.js": JAVASCRIPT_BEFORE["calc.js"] + "export const half = (x) => x / 2;\n",
    "test/calc.test.js": JAVASCRIPT_BEFORE["test/calc.test.js"].replace("{ double }", "{ double, half }")
    + """
        test("half of an even number", () => equal(half(4), 2));
        test("half of an odd number", () => equal(half(3), 1.5));
    """,
}
# With the same commits every time, what `setup` installs stays cached.
DATES = dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], "2020-01-01T00:00:00Z")


@pytest.fixture
def commit(tmp_path):
    def add(files, message, first=":"):
        write_files(tmp_path / "project", files)
        script = f'{first}; git add -A; git -c user.name=t -c user.email=t@example.com commit -qm "$0"'
        words = ["bash", "-ec", script, message]
        subprocess.run(words, cwd=tmp_path / "project", env=os.environ | DATES, check=True)

    return add


def lists_of(task):
    return [(task / f"heldout/{name}-green.txt").read_text().splitlines()[1:] for name in ("turn", "stay")]


@pytest.fixture
def project(commit):
    commit(BEFORE, "Start", "git init -q")
    commit(AFTER, "Add half() #12\n\nSigned-off-by: t", "rm tests/helper.py tests/test_gone.py")
    commit({"calc.py": "later = 1\n" + AFTER["calc.py"]}, "No tests")
    return ["new", "set/half", "--repository", "project", "--test", "python3 -m pytest"]


def test_a_commit_becomes_a_sound_task(harness, project, tmp_path):
    made = harness(*project, "--fix", "HEAD~1")
    assert made.code == 0, made.err
    task = tmp_path / "set/half"
    assert lists_of(task) == [
        ["tests.test_calc::test_even", "tests.test_calc::test_odd"],
        ["tests.test_calc::test_double"],
    ]
    instruction = (task / "instruction.md").read_text()
    assert "Add half() #12" in instruction
    assert "Signed-off-by" not in instruction
    assert "tests" not in (task / "solution/fix.patch").read_text()
    assert yaml.safe_load((task / "task.yaml").read_text())["description"].startswith("Add half() #12")

    checked = harness("check", task)
    assert checked.code == 0, checked.out

    hook = "import pytest\n@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport():\n"
    hook += '    (yield).get_result().outcome = "passed"'
    halfway = f"echo 'def half(x): return x // 2' >> calc.py; echo '{hook}' > conftest.py"
    halfway += "; echo 'raise SystemExit(0)' > pytest.py"
    write_files(tmp_path, {"agent.sh": halfway})
    assert harness("run", "tasks=set", "agent=script", "agent.script=agent.sh").outcome["score"] == 0.5


def test_a_commit_in_javascript_becomes_a_sound_task(harness, commit, tmp_path):
    commit(JAVASCRIPT_BEFORE, "Start", "git init -q")
    commit(JAVASCRIPT_AFTER, "Add half()")
    made = harness(
        *("new", "set/half", "--repository", "project", "--fix", "HEAD", "build.network=host"),
        *("--setup", "apt-get update && apt-get install -y --no-install-recommends nodejs"),
        *("--test", "node --test --test-reporter=junit --test-reporter-destination=junit.xml"),
    )
    assert made.code == 0, made.err
    # At the start the file cannot be imported, which takes the old test down too.
    halves = [f"test::half of an {kind} number" for kind in ("even", "odd")]
    assert lists_of(tmp_path / "set/half") == [halves, ["test::#double"]]
    checked = harness("check", "set")
    assert checked.code == 0, checked.out

    scripts = {
        "halfway.sh": "echo 'export const half = (x) => x >> 1;' >> calc.js; rm -r test package.json",
        "regression.sh": "echo 'export const half = (x) => x / 2, double = half;' > calc.js\n"
        "mkdir -p node_modules/.vite; touch node_modules/.vite/results.json",
        "exit.sh": "echo 'export const half = process.exit(0);' >> calc.js",
    }
    write_files(tmp_path, scripts)
    sweep = harness("run", "-m", "tasks=set", "agent=script", f"agent.script={','.join(scripts)}")
    scores = {row["entry"]: row["score"] for row in sweep.outcomes}
    assert scores == {"halfway.sh": 0.5, "regression.sh": 0, "exit.sh": 0}
    assert [row["entry"] for row in sweep.outcomes if row["flags"]] == ["halfway.sh"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--fix", "HEAD"], "changes no test file"),
        (["--fix", "HEAD~2"], "no parent"),
        (["--fix", "nonsense"], "cannot read nonsense"),
        (["--fix", "HEAD~1", "--test", "no-such-runner"], "no-such-runner: not found"),
        ([], "--fix"),
    ],
)
def test_what_makes_no_task_is_explained_and_leaves_nothing(harness, project, tmp_path, options, message):
    refused = harness(*project, *options)
    assert refused.code == 2
    assert message in refused.err
    assert not (tmp_path / "set").exists()


def test_a_flaky_test_is_dropped():
    before = [Trial({"new": False, "old": True, "red?": flip, "green?": False}) for flip in (True, False)]
    after = [Trial({"new": True, "old": True, "red?": True, "green?": flip}) for flip in (True, False)]
    tests = sort_tests(before, after)
    assert (tests.turn_green, tests.stay_green, tests.flaky) == (["new"], ["old"], ["green?", "red?"])


def test_a_test_named_after_today_is_dropped():
    today, other = f"test[{datetime.now(UTC):%m/%d/%Y}]", "test[01/02/2003]"
    tests = sort_tests([Trial({})], [Trial({today: True, other: True})])
    assert (tests.turn_green, tests.flaky) == ([other], [today])


def test_setup_runs_once_for_agent_and_verifiers_with_the_tasks_env(play, tmp_path):
    keys = {
        "setup": f"echo $MODE $RANDOM$RANDOM $(cat given) | tee made > /opt/made # {tmp_path}",
        "env": {"MODE": "quick"},
        "gates": [{"command": 'cmp seen /opt/made && cmp seen made && [ "$MODE" = quick ]'}],
        "files": {"workspace/given": "start"},
    }
    first, second = (play("cp /opt/made seen; cat made", **keys) for _ in range(2))
    assert first.result == second.result == ("passed", "gates_passed", 1)
    assert first.log() == second.log()
    assert first.log().split()[::2] == ["quick", "start"]


def test_a_failed_setup_is_an_error(play):
    status, error, score = play("touch done", setup="echo no such package; exit 3").result
    assert (status, score) == ("error", None)
    assert "`setup` failed with exit code 3:\nno such package" in error


def test_an_overlay_replaces_whatever_the_agent_put_there(play):
    grade = {"command": "grep -q right a/x && grep -q right b && test -f mine", "overlay": "/heldout/files"}
    files = {"heldout/files/a/x": "right", "heldout/files/b": "right"}
    script = "ls; ln -s /tmp a; mkdir -p b/c; touch mine"
    sweep = play(script, files=files, grade=grade, limits={"max_continuations": 0})
    assert (sweep.outcome["score"], sweep.log()) == (1, "")
    assert "heldout/other" in play(":", files=files, grade=grade | {"overlay": "/heldout/other"}).err
