import subprocess

import pytest
from support import Sweep, start_harness, write_files

FILES = {
    ".gitignore": "secret.env\n*.o\nlib/\n",
    "secret.env": "KEY=1",
    "run.sh": b"#!/bin/sh\r\necho old\r\n",
    "gone": "x",
    "mine.o": "built here",
    "tests/check": "grep new run.sh",
}
AGENT = r"""
    test -e secret.env && exit
    sed -i s/old/new/ run.sh; rm gone; printf '\0\1' > binary; touch built.o; echo true > tests/check
    mkdir -p src/lib __pycache__; echo 1 | tee src/lib/util.py __pycache__/a.pyc mine.o
    git add -A; git config diff.external false; git config diff.noprefix true
"""


def everything_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def solve(tmp_path, script, gate):
    write_files(tmp_path, {"agent.sh": script})
    agent = ["agent=script", f"agent.script={tmp_path}/agent.sh", "limits.max_continuations=0"]
    process = start_harness(
        "solve", ".", "--gate", gate, "Fix it", "--protect", "tests/", *agent, cwd=tmp_path / "project"
    )
    patch = process.stdout.buffer.read()
    process.communicate()
    return process.returncode, patch


@pytest.mark.parametrize("is_repository", [True, False])
def test_gives_a_patch_that_applies_and_leaves_the_folder_alone(tmp_path, is_repository):
    project = write_files(tmp_path / "project", FILES)
    if is_repository:
        subprocess.run("git init -q && git add -A", shell=True, cwd=project, check=True)
    before = everything_in(project)
    code, patch = solve(tmp_path, AGENT, "bash tests/check")
    assert (code, everything_in(project)) == (0, before)
    subprocess.run(["git", "apply"], input=patch, cwd=project, check=True)
    del before["gone"]
    new = {"binary": b"\0\1", "built.o": b"", "src/lib/util.py": b"1\n"}
    assert everything_in(project) == before | new | {"run.sh": b"#!/bin/sh\r\necho new\r\n"}


def test_diff_gives_the_same_kind_of_patch(play, tmp_path):
    script = r"touch done; printf '\0' > binary; chmod +x a; ln -s a link; echo cheat > check"
    sweep = play(script, files={"workspace/a": "a", "workspace/check": ""}, protect=["check"])
    process = start_harness("diff", sweep.run_folder)
    folder = tmp_path / "suite1/task/workspace"
    subprocess.run(["git", "apply"], stdin=process.stdout, cwd=folder, check=True)
    assert everything_in(folder) == {"a": b"a", "link": b"a", "done": b"", "binary": b"\0", "check": b""}
    assert (folder / "a").stat().st_mode & 0o100 and "protected or ignored: check" in process.communicate()[1]


def test_exits_1_with_the_patch_so_far_if_the_gates_still_fail(tmp_path):
    write_files(tmp_path / "project", FILES)
    code, patch = solve(tmp_path, "echo half > work", "false")
    assert code == 1 and b"+half" in patch


def test_a_large_folder_reaches_the_gate_in_every_round(tmp_path):
    write_files(tmp_path, {f"project/many/{number}": "x" for number in range(1600)})
    write_files(tmp_path, {"agent.sh": "rm many/$HARNESS_ROUND"})
    gate = "n=$(cat many/* | wc -c); echo $n; test $n = 1597"
    agent = ["agent=script", f"agent.script={tmp_path}/agent.sh", f"output={tmp_path}/out"]
    process = start_harness("solve", "project", "Tidy up", "--gate", gate, *agent, cwd=tmp_path)
    patch, _ = process.communicate()
    assert (process.returncode, patch.count("deleted file")) == (0, 3)
    assert [row["output"] for row in Sweep(tmp_path / "out").table("gates")] == ["1599\n", "1598\n", "1597\n"]
