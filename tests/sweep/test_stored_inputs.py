"""A sweep runs on what it planned, from its own copies."""

import os
import shutil
import subprocess
import uuid

import docker
import pytest
from support import Sweep, write_files, write_task

from harness.sweep.running.runner import SweepRunner

ONE_SHOT = "limits.max_continuations=0"
PASSED = ("passed", "gates_passed", 1)


@pytest.fixture
def once_planned(monkeypatch):
    """Does something after the sweep has begun, and before its first run."""

    def arrange(action):
        play_all = SweepRunner._play_all

        async def after(*arguments):
            action()
            await play_all(*arguments)

        monkeypatch.setattr(SweepRunner, "_play_all", after)

    return arrange


def size_of(folder):
    return int(subprocess.check_output(["du", "-sk", folder]).split()[0]) * 1024


def test_edits_after_the_start_change_nothing(play, tmp_path, once_planned):
    edits = {"task/heldout/answer": "wrong", "task/workspace/input": "right and more", "agent.sh": "exit"}
    once_planned(lambda: write_files(tmp_path / "suite1", edits))
    files = {"heldout/answer": "right", "workspace/input": "right"}
    sweep = play("cp input output", ONE_SHOT, files=files, grade={"command": "cmp output /heldout/answer"})
    assert sweep.outcome["score"] == 1


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        ("task/workspace/a", "the task suite1/task"),
        ("task/task.yaml", "the task suite1/task"),
        ("agent.sh", "the agent agent.sh"),
    ],
)
def test_an_edit_only_earns_a_notice(harness, play, tmp_path, caplog, edit, named):
    sweep = play("[ $HARNESS_ROUND = 2 -a ! -s a ] && touch done", ONE_SHOT, files={"workspace/a": ""})
    digest = sweep.outcome["task_digest"]
    assert harness("resume", sweep.path).code == 0 and not caplog.text
    write_files(tmp_path / "suite1", {edit: "exit: 1"})
    harness("resume", sweep.path, "limits.max_continuations=1")
    assert f"Changed since the sweep began: {named}." in caplog.text
    assert (sweep.result, sweep.outcome["task_digest"]) == (PASSED, digest)


def test_a_copied_sweep_resumes_and_regrades_with_all_else_gone(harness, tmp_path, monkeypatch, caplog):
    source = write_files(tmp_path / "source", {"repository/tracked": str(uuid.uuid4())})
    git = ["git", "-C", source / "repository", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for command in ("init -q", "add .", "commit -qm start"):
        subprocess.run([*git, *command.split()], check=True)
    repository = {
        "url": "../repository",
        "commit": subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip(),
    }
    files = {
        "Dockerfile": "FROM harness-base\nCOPY baked /\n",
        "baked": "",
        "heldout/check.sh": "ls /baked tracked done",
    }
    write_task(source / "task", files, repository=repository, grade={"command": "bash /heldout/check.sh"})
    write_files(source, {"scripts/m.yaml": "scenes: [{round: 2, turns: [{shell: touch done}]}]"})
    old = harness(
        "run", "tasks=source/task", "model=scripted/m", "providers.scripted.scripts=source/scripts", ONE_SHOT
    )
    copy = Sweep(shutil.copytree(old.path, tmp_path / "elsewhere", symlinks=True))
    for gone in (source, old.path):
        shutil.rmtree(gone)
    monkeypatch.setattr("harness.tasks.repository.cache", lambda _: tmp_path)
    assert harness("resume", copy.path, "limits.max_continuations=1").code == 0 and copy.outcome["score"] == 1
    regraded = harness("regrade", copy.path)
    assert regraded.outcome["score"] == 1 and "from the sweep's own copies" in caplog.text
    assert harness("export", copy.run_folder, "exported").code == 0
    assert subprocess.run(["git", "-C", "exported", "fsck"]).returncode == 0


def test_a_damaged_copy_is_refused(harness, play):
    sweep = play("true", ONE_SHOT, files={"workspace/a": "a"})
    next(sweep.path.glob("inputs/*/workspace/a")).unlink()
    refused = harness("resume", sweep.path, "attempts=2")
    assert refused.code == 2 and "own copy of the task suite1/task is damaged" in refused.err


def test_what_tasks_share_is_stored_once(harness, tmp_path):
    shared = os.urandom(4 << 20)
    for name in "abcd":
        write_task(tmp_path / "suite" / name, {"workspace/large": shared, "workspace/own": name})
    sweep = harness("run", "tasks=suite", "agent=nop")
    assert sweep.code == 0 and size_of(sweep.path) < 1.5 * len(shared)
    assert harness("export", next((sweep.path / "runs").iterdir()), "exported").code == 0
    assert (tmp_path / "exported/large").read_bytes() == shared


def test_a_refused_sweep_leaves_no_folder(harness, tmp_path):
    write_task(tmp_path / "task", resources={"cpus": 10_000})
    assert harness("run", "tasks=task", "agent=nop", "output=new/sweep").code == 2
    assert not (tmp_path / "new").exists()


def test_a_moved_tag_changes_nothing(harness, tmp_path, once_planned):
    client, name = docker.from_env(), f"harness-test-{uuid.uuid4().hex}"
    harness("setup")
    base = client.images.get("harness-base")
    scratch = client.containers.create(base.id, ["true"])
    other = scratch.commit(changes="ENV MOVED=1")
    scratch.remove()
    base.tag(name)
    try:
        once_planned(lambda: other.tag(name))
        write_task(tmp_path / "task", image=name, gates=[{"command": 'test -z "$MOVED"'}])
        sweep = harness("run", "tasks=task", "agent=nop")
        harness("resume", sweep.path, "attempts=2")
        assert [(row["score"], row["image_id"]) for row in sweep.outcomes] == [(1, base.id)] * 2
    finally:
        client.images.remove(name)
