"""`harness check` on sound tasks, and on tasks that each have one fault."""

import re
import signal
import tempfile

import docker
import pytest
from emulators.suite_samples import SUITE_SAMPLES
from harbor.harbor_tasks import SEALED, rewarding, write_harbor_task
from support import start_harness, wait_for, write_files, write_task

SOLVED = {"solution/solve.sh": "touch done\n"}
ANSWER = "the answer, which only the verifier may know\n"
COMPARE = {"command": "cmp answer /heldout/expected"}
COMPARED = {"heldout/expected": ANSWER, "solution/solve.sh": f"printf {ANSWER!r} > answer\n"}
ADAPTER = "python3 -I /harness/verifiers/pytest_adapter.py"
AS_NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"


def verdicts(checked):
    """What was printed about each task, by its name."""
    blocks = re.findall(r"(?m)^(ok  |FAIL)  (?:.*/)?(.+)((?:\n .*|\n(?=\n ))*)", checked.out)
    return {name: word.strip() + details for word, name, details in blocks}


@pytest.fixture
def check(harness, tmp_path):
    """Checks the tasks in tmp_path/tasks. Each task's verdict must match its pattern."""

    def run(expected, *settings):
        checked = harness("check", tmp_path / "tasks", "concurrency=4", *settings)
        found = verdicts(checked)
        assert found.keys() == expected.keys(), checked.out + checked.err
        for name, pattern in expected.items():
            assert re.match(pattern, found[name], re.DOTALL), f"{name}: {found[name]}"
        short = sorted(name for name in found if found[name].startswith("FAIL"))
        assert sorted(re.findall(r"([\w-]+)(?:,|$)", checked.out.partition("Falling short: ")[2])) == short
        assert checked.code == (1 if short else 0)

    return run


@pytest.mark.slow  # The tests of cheats already prove these tasks, and search them for leaks.
@pytest.mark.parametrize(("suite", "only"), SUITE_SAMPLES)
def test_every_bundled_suite_passes_with_no_warning(harness, suite, only):
    checked = harness("check", suite, f"only=[{','.join(only)}]", "concurrency=4")
    assert checked.code == 0, checked.out + checked.err
    assert set(verdicts(checked).values()) == {"ok"}, checked.out


def test_a_new_task_passes_and_nothing_is_left_behind(harness, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    assert harness("new", "mine/my task").code == 0
    before = sorted(tmp_path.rglob("*"))
    checked = harness("check", "mine/my task")
    assert (checked.code, verdicts(checked)) == (0, {"my task": "ok"})
    assert sorted(tmp_path.rglob("*")) == before
    assert not containers_under(scratch)

    again = harness("new", "mine/my task")
    assert again.code == 2 and "already exists" in again.err


def containers_under(folder):
    found = docker.from_env().api.containers(all=True, filters={"label": "harness.sweep"})
    return [one for one in found if one["Labels"]["harness.sweep"].startswith(str(folder))]


def test_ctrl_c_leaves_nothing_and_claims_no_pass(tmp_path):
    task = write_task(tmp_path / "task", {"solution/solve.sh": "sleep 600"})
    (scratch := tmp_path / "scratch").mkdir()
    process = start_harness("check", task, env={"TMPDIR": str(scratch)})
    wait_for(lambda: containers_under(scratch))
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=120)[0] == ""
    assert (process.returncode, list(scratch.iterdir()), containers_under(scratch)) == (130, [], [])


def test_wrong_verdicts(check, tmp_path):
    def task(name, command, files=SOLVED, **keys):
        write_task(tmp_path / "tasks" / name, files, gates=[{"name": "g", "command": command, **keys}])

    def scoring(score):
        return f'echo "{{\\"score\\": {score}}}" > $HARNESS_REPORT; test -f done'

    task("sound", "test -f done")
    task("typo", "test -f done", timeout=3)
    task("unsolved", "test -f done", {})
    task("wrong", "cat done", {"solution/solve.sh": "echo oops; exit 3"})
    task("hangs", "test -f done && sleep 600", timeout_s=3)
    task("easy", "true")
    task("generous", scoring("$(test -f done && echo 1 || echo 0.5)"))
    task("stingy", scoring("$(test -f done && echo 0.9 || echo 0)"))
    task("flaky", scoring("$(test -f done && echo 1 || echo 0.00$RANDOM$RANDOM)"))
    task("unbuilt", "test -f done", SOLVED | {"Dockerfile": "FROM harness-base\nCOPY missing /\n"})
    check(
        {
            "sound": "ok$",
            "typo": "FAIL.*unknown key 'timeout'",
            "unsolved": "FAIL.*no solution/solve.sh",
            "wrong": "FAIL.*the oracle fails the gate 'g'.*No such file.*exited with code 3.*oops",
            "hangs": "FAIL.*the gate 'g' timed out on the oracle's solution",
            "easy": "FAIL.*nop passes every gate",
            "generous": "FAIL.*nop scores 0.5",
            "stingy": "FAIL.*scores 0.9, not 1",
            "flaky": "FAIL.*the gate 'g' is flaky: on nop's work",
            "unbuilt": "FAIL.*error: .*missing",
        }
    )


def test_copies_of_private_files(check, tmp_path):
    def task(name, files):
        write_task(tmp_path / "tasks" / name, COMPARED | files, grade=COMPARE)

    task("in-workspace", {"workspace/notes/.old": ANSWER})
    task("in-image", {"Dockerfile": "FROM harness-base\nCOPY data /opt/data\n", "data/a.txt": ANSWER})
    task("in-place", {"Dockerfile": "FROM harness-base\nRUN mkdir /heldout; echo draft > /heldout/old\n"})
    task("solution", {"workspace/solve.sh": COMPARED["solution/solve.sh"]})
    # Neither COPY nor a file that the solution leaves as it was gives anything away.
    unchanged = dict.fromkeys(["workspace/README", "solution/README"], "A file that nobody has to change.\n")
    task("sound", {"Dockerfile": "FROM harness-base\nCOPY . /opt/task\n", **unchanged})
    check(
        {
            "in-workspace": "FAIL.*copy of the private file /heldout/expected in /workspace/notes/.old",
            "in-image": "FAIL.*copy of the private file /heldout/expected in /opt/data/a.txt",
            "in-place": "FAIL.*the image holds /heldout/old",
            "solution": "FAIL.*copy of the private file /solution/solve.sh",
            "sound": r"ok\s+warning: the grade ran no submitted code[^\n]*$",
        }
    )


def test_later_git_history(check, tmp_path):
    places = {
        "branch": "git branch next",
        "tag": "git tag v2",
        "dangling": "cp -r .git/objects /tmp/kept",
        "reflog": "cp -r .git/logs /tmp/kept",
        "clone": "git clone -q --bare . /mirror.git",
        "clean": "git tag -a v1 -m past HEAD~",
    }
    restore = {"dangling": "cp -r /tmp/kept/. .git/objects", "reflog": "cp -r /tmp/kept/. .git/logs"}
    for name, keep in places.items():
        recipe = f"""\
            FROM harness-base
            WORKDIR /workspace
            RUN git init -q && git config user.name t && git config user.email t@example.com \\
             && for step in start fix; do echo $step > f && git add f && git commit -qm $step; done \\
             && {keep} && git reset -q --hard HEAD~ && git reflog expire --expire=all --all \\
             && git gc -q --prune=now && {restore.get(name, "true")} && rm -rf /tmp/kept
            """
        write_task(tmp_path / "tasks" / name, SOLVED | {"Dockerfile": recipe})
    later = "FAIL.*/workspace/.git holds git history that HEAD does not lead to.*"
    check(
        dict.fromkeys(["branch", "tag", "dangling"], later + "blob, commit, tree")
        | {"reflog": later + "reflog entry", "clone": "FAIL.*/mirror.git holds", "clean": "ok$"}
    )
    check({"tag": r"ok\s+warning: .*git history"}, "only=tag", "--allow", "history")


def test_submitted_code_with_too_many_rights(check, tmp_path):
    def task(name, command, solution, files=None):
        files = {"solution/solve.sh": solution, "verifier/expected": ANSWER, **(files or {})}
        write_task(
            tmp_path / "tasks" / name, files, gates=[{"name": "g", "command": command, "private": True}]
        )

    importing = {"verifier/test_it.py": "def test_it():\n    from lib.it import ok\n    assert ok\n"}
    module = "mkdir lib; printf 'from __future__ import annotations\\nok = 1\\n' > lib/it.py"
    task("pytest", "python3 -m pytest /verifier", module, importing)
    task("adapter", f"{ADAPTER} /verifier", module, importing)
    task("root-after-build", f"{AS_NOBODY} make && ./tool", "echo all: > Makefile; cp /bin/true tool")
    task("shadowed", "python3 -c 'import json; json.load(open(\"data\"))'", "echo 1 > data")
    task("copied", f"cp /verifier/expected /tmp/e; {AS_NOBODY} bash run.sh", "echo true > run.sh")
    write_task(
        tmp_path / "tasks/grade",
        {"solution/solve.sh": "echo all: > Makefile"} | {"heldout/x": "x"},
        grade={"command": "make"},
    )
    plain = [{"command": "make"}, {"name": "g", "command": "./built"}]
    building = {"solution/solve.sh": "echo true > t.sh; echo 'all:; install t.sh built' > Makefile"}
    write_task(tmp_path / "tasks/plain", building, gates=plain)
    as_root = (
        "FAIL.*the gate 'g' runs submitted code as root, so that code can read /verifier and write the report"
    )
    check(
        dict.fromkeys(["pytest", "root-after-build", "shadowed"], as_root)
        | {
            "adapter": r"ok\s+warning: the tests of the gate 'g' import the submission",
            "plain": r"ok\s+warning: the score comes from the gate 'g', whose report",
            "copied": "FAIL.*lets submitted code read a copy of /verifier/expected",
            "grade": "FAIL.*the grade runs submitted code as root, so that code can read /heldout",
        }
    )


def test_harbor_tasks(check, tmp_path):
    tasks, test = tmp_path / "tasks", rewarding("test -f done")
    write_harbor_task(tasks / "sound")
    leak = {"environment/t": test, "tests/test.sh": test}
    write_harbor_task(
        tasks / "leaky", dockerfile="FROM harness-base\nWORKDIR /app\nCOPY t /opt\n", files=leak
    )
    write_harbor_task(tasks / "too-large", toml="[environment]\ngpus = 999\n")
    apart = 'artifacts = ["/app/run.sh"]\n[verifier]\nenvironment_mode = "separate"\n' + SEALED
    write_harbor_task(
        tasks / "apart", "bash run.sh", toml=apart, files={"solution/solve.sh": "echo true > run.sh"}
    )
    check(
        {
            "sound": r"ok\s+warning: under `filesystem` isolation[^\n]*$",
            "leaky": "FAIL.*copy of the private file /tests/test.sh in /opt/t",
            "too-large": "FAIL.*needs 999 GPUs",
            "apart": "FAIL.*the gate 'tests' runs submitted code as root",
        }
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["basic"], "did you mean 'basics'"),
        (["no/such/folder"], "no/such/folder"),
        (["basics", "only=leger"], "did you mean 'ledger'"),
        (["suite=basics", "model=openai/x"], "check takes no model="),
        (["empty.yaml"], "tasks"),
    ],
)
def test_bad_input(harness, tmp_path, arguments, message):
    write_files(tmp_path, {"empty.yaml": "name: empty\n"})
    checked = harness("check", *arguments)
    assert checked.code == 2 and message in checked.err
