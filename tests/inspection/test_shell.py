"""`harness shell`, as a process of its own, since it takes over the standard streams."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios

import docker
import pytest
from support import COMMAND, DONE_GATE, write_files, write_task

import harness as api

AGENT = "echo $HARNESS_ROUND > notes; echo kept-$HARNESS_ROUND > /opt/tool; rm -f given\n"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = write_files(tmp_path_factory.mktemp("shell"), {"agent.sh": AGENT})
    files = {"workspace/given": "start\n", "heldout/expected": "2\n"}
    task = write_task(root / "task", files, gates=DONE_GATE, grade={"command": "cmp notes /heldout/expected"})
    agent = ["agent=script", f"agent.script={root}/agent.sh", "limits.max_continuations=1"]
    return next((api.run(f"tasks={task}", *agent, output=root / "sweep").folder / "runs").iterdir())


def shell(*arguments, stdin=""):
    done = subprocess.run(
        [*COMMAND, "shell", *map(str, arguments)], input=stdin, capture_output=True, text=True
    )
    return done.returncode, done.stdout, done.stderr


def test_a_round_is_restored_with_its_whole_system_and_nothing_is_kept(run):
    def files():
        return {path: path.stat().st_mtime_ns for path in run.parent.parent.rglob("*")}

    before = files()
    command = "cat notes /opt/tool -; ls . /heldout 2> /dev/null; echo oops >&2; rm notes; exit 7"
    assert shell(run, "--round", 1, "--command", command, stdin="piped\n") == (
        7,
        "1\nkept-1\npiped\n.:\nnotes\n",
        "oops\n",
    )
    assert files() == before
    assert not docker.from_env().containers.list(all=True, filters={"label": f"harness.sweep={run}"})


def test_a_verifier_can_be_run_by_hand_on_the_last_round(run):
    code, out, err = shell(run, "--verifier", "grade", "-c", 'cat /heldout/*; eval "$HARNESS_VERIFIER"')
    assert (code, out, "cmp notes /heldout/expected" in err) == (0, "2\n", True)


def test_a_task_opens_at_its_start_in_a_terminal(run):
    ours, its = pty.openpty()
    fcntl.ioctl(its, termios.TIOCSWINSZ, struct.pack("4H", 33, 111, 0, 0))
    before, seen = termios.tcgetattr(its), bytearray()
    process = subprocess.Popen(
        [*COMMAND, "shell", run.parents[2] / "task"], stdin=its, stdout=its, stderr=its
    )

    def expect(text):
        while text not in seen:
            assert select.select([ours], [], [], 120)[0], seen
            seen.extend(os.read(ours, 4096))

    expect(b"# ")
    os.write(
        ours, b"until [ $(stty size | tr -d ' ') = 33111 ]; do sleep 0.1; done; (cat given; exec sleep 600)\n"
    )
    expect(b"start\r\n")
    seen.clear()
    os.write(ours, b"\x03")  # Ctrl-C is for the command, and does not end the shell.
    expect(b"# ")
    os.write(ours, b"exit 5\n")
    assert process.wait(120) == 5
    assert termios.tcgetattr(its) == before
    os.close(ours), os.close(its)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["RUN", "--round", "3"], "has finished 2 rounds"),
        (["RUN", "--verifier", "tests"], "has done, grade"),
        (["RUN", "build.network=host"], "takes no build.network"),
        (["SWEEP"], "Give one of its runs"),
        (["basics/ledger", "--round", "1"], "only a run has rounds"),
        (["basics/ledger", "--verifier", "none"], "basics/ledger has"),
        (["no-such-run"], "no recent sweep has a run"),
    ],
)
def test_bad_input(harness, run, words, complaint):
    refused = harness("shell", *({"RUN": run, "SWEEP": run.parent.parent}.get(word, word) for word in words))
    assert (refused.code, complaint in refused.err) == (2, True), refused.err


@pytest.mark.slow
def test_sidecars_start_afresh_so_a_round_can_be_opened_but_not_forked(play, harness):
    services = {"web": {"image": "harness-base", "command": "python3 -m http.server 80"}}
    sweep = play("touch done", services=services)
    code, out, err = shell(sweep.run_folder, "-c", "ls; : < /dev/tcp/web/80")
    assert (code, out, "started afresh" in err) == (0, "done\n", True)
    assert "only --round 0" in harness("fork", sweep.run_folder).err
    assert harness("fork", sweep.run_folder, "--round", 0).result == ("passed", "gates_passed", 1)
