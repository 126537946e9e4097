import codecs
import shutil

import pytest
from support import DONE_GATE, write_files, write_task

from harness.errors import BadInput
from harness.tasks.discovery import load_tasks
from harness.tasks.identity import content_digest


def load(path, **selection):
    return [task for _, task in load_tasks([path], **selection)]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"netwrok": "none"}, r"task.yaml: unknown key 'netwrok' \(did you mean 'network'\?\)"),
        (
            {"gates": [{"command": "true", "timeout": 3}]},
            r"gates.0: unknown key 'timeout' \(did you mean 'timeout_s'",
        ),
        ({"gates": []}, "needs `gates` or `grade`"),
        ({"gates": [{"command": "python3 /verifier/x.py"}]}, "Add `private: true`"),
        ({"gates": [{"command": "ls /heldout", "private": True}]}, "a gate cannot read /heldout"),
        ({"grade": {"command": "sh /heldout/x"}}, "names /heldout, but .* has no heldout/ folder"),
        ({"gates": [{"command": "ls", "cwd": "/verifier", "private": True}]}, "has no verifier/ folder"),
        ({"gates": [{"name": "gate-2", "command": "a"}, {"command": "b"}]}, "a name of its own"),
        ({"workdir": "/proc/x"}, "workdir cannot be in /proc"),
        ({"workdir": "//heldout/"}, "workdir cannot be in /heldout"),
        ({"files": {"workspace": ""}}, "workspace must be a folder"),
        ({"gates": DONE_GATE * 2}, "a name of its own"),
        ({"gates": [{"command": " "}]}, "gates.0.command"),
        ({"protect": ["../x"]}, "inside the workdir"),
        ({"protect": ["test/"], "files": {"workspace/tests/a": ""}}, r"has no 'test' \(did you mean 'tests'"),
        ({"protect": ["test/*.py"]}, "has no 'test'"),
        ({"protect": ["{a,b}"], "files": {"workspace/a": ""}}, "has no 'b'"),
        ({"protect": ["conftest.py"]}, r"protect '\*\*/conftest.py'"),
        ({"ignore": ["build", "!build/keep"]}, "cannot take a path back out"),
        ({"ignore": ["."]}, "inside the workdir"),
        ({"limits": {"timeout_s": float("nan")}}, "limits.timeout_s"),
        ({"instruction": " "}, "is empty"),
        ({"dockerfile": "absent"}, "absent does not exist"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, keys, message):
    with pytest.raises(BadInput, match=message):
        load(write_task(tmp_path, **keys))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"gates: [", "line 2: not valid YAML"),
        (b"gates: []\ngates: []", "line 2.*'gates' appears twice"),
        (b"", "expected a mapping"),
        (b"\xe9", "not UTF-8"),
    ],
)
def test_an_unreadable_file_is_named(tmp_path, text, message):
    with pytest.raises(BadInput, match=message):
        load(write_files(tmp_path, {"task.yaml": text}))


def test_every_broken_task_of_a_suite_is_named_and_can_be_excluded(tmp_path):
    write_task(tmp_path / "good")
    write_task(tmp_path / "typo", netwrok="none")
    write_files(
        tmp_path,
        {"cut/task.yaml": "gates: [", "misnamed/task.yml": "", "notes/README": "", "_kit/task.yaml": ""},
    )
    with pytest.raises(BadInput) as refusal:
        load(tmp_path)
    assert [name in str(refusal.value) for name in ("typo", "cut", "misnamed", "notes", "_kit")] == [
        1,
        1,
        1,
        0,
        0,
    ]
    assert [task.name for task in load(tmp_path, exclude=["typo", "cut", "mis*"])] == ["good"]


def test_the_bundled_verifiers_are_not_mistaken_for_private_files(tmp_path):
    assert load(write_task(tmp_path, gates=[{"command": "python3 /harness/verifiers/x.py ./verifier"}]))


def test_a_path_that_the_image_may_bring_or_a_wildcard_is_not_refused(tmp_path):
    assert load(write_task(tmp_path / "a", image="python:3", protect=["tests/"]))
    assert load(write_task(tmp_path / "b", protect=["**/conftest.py", "*.ini"], ignore=["build/"]))


def test_the_conftest_files_that_a_verifier_loads_are_protected(tmp_path):
    command = "python3 -I /harness/verifiers/pytest_adapter.py tests --conftest"
    direct = write_task(tmp_path / "a", gates=[{"command": command}])
    scripted = write_task(tmp_path / "b", {"heldout/run.sh": command}, grade={"command": "/heldout/run.sh"})
    assert [load(folder)[0].protect for folder in (direct, scripted)] == [["**/conftest.py"]] * 2


def test_private_files_never_enter_a_build(tmp_path):
    files = dict.fromkeys(["verifier/a", "heldout/a", "solution/a", "data/a"], "x")
    [task] = load(write_task(tmp_path, files | {"Dockerfile": "FROM harness-base\nCOPY . /all"}))
    assert set(task.image.read_context()) == {"", "Dockerfile", "data", "data/a"}


def test_the_digest_follows_content_not_place(tmp_path):
    def digest(folder):
        return content_digest(*load(folder))

    original = write_task(
        tmp_path / "one/task", {"workspace/a": "a", "verifier/v": "v"}, grade={"command": "true"}
    )
    copy = shutil.copytree(original, tmp_path / "two/task")
    write_files(copy, {"workspace/__pycache__/a.pyc": "litter"})
    assert digest(copy) == digest(original)
    assert digest(write_files(copy, {"verifier/v": "w"})) != digest(original)


def test_a_task_saved_on_windows_works_like_a_clean_one(harness, tmp_path):
    files = {
        "task.yaml": "gates:\n  - command: |\n      ./run.sh &&\n      /verifier/check\n    private: true\n",
        "instruction.md": "Créez `done`.\nMerci.\n",
        "workspace/run.sh": "test -f done\n",
        "verifier/check": "#!/usr/bin/env python3\nopen('done')\n",
        "solution/solve.sh": "#!/bin/bash\ntouch done\n",
    }
    saved = {name: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode() for name, text in files.items()}
    windows, clean = (
        write_files(tmp_path / "mes tâches/été 1", saved),
        write_files(tmp_path / "clean/été 1", files),
    )
    assert content_digest(*load(windows)) == content_digest(*load(clean))
    assert harness("run", "tasks=mes tâches", "agent=oracle").result == ("passed", "gates_passed", 1)


def test_a_link_out_of_a_tasks_folder_is_refused(tmp_path):
    write_task(tmp_path / "task", {"workspace/a": ""})
    (tmp_path / "task/workspace/key").symlink_to("../../private")
    with pytest.raises(BadInput, match="outside its folder"):
        content_digest(*load(tmp_path / "task"))
