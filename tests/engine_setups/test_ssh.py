"""`DOCKER_HOST=ssh://`, through a real sshd on the loopback that allows one session for each login."""

import getpass
import hashlib
import json
import os
import random
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from support import COMMAND, Sweep, free_port, wait_for, write_files, write_task

# Its second round waits to be interrupted, unless it has heard that it was.
AGENT = """\
    #!/bin/bash
    prompt=$(cat)
    if [ $HARNESS_ROUND = 1 ]; then exec touch first; fi
    if [[ $prompt != *restart* ]]; then sleep 600; fi
    cp first done
"""


class Sshd:
    def __init__(self, folder, process, port):
        self.folder, self.process, self.port = folder, psutil.Process(process.pid), port

    @property
    def logins(self):
        return (self.folder / "log").read_text().count("Accepted publickey")

    def signal_sessions(self, number):
        for session in self.process.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                session.send_signal(number)


@contextmanager
def running_sshd(folder, monkeypatch, *settings):
    program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "these tests need sshd: make setup-tests"
    folder.mkdir()
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / name], check=True)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    port = free_port()
    engine = [f"SetEnv DOCKER_HOST={os.environ['DOCKER_HOST']}"] if "DOCKER_HOST" in os.environ else []
    server = [
        *(
            f"ListenAddress 127.0.0.1:{port}",
            f"HostKey {folder}/host",
            f"AuthorizedKeysFile {folder}/user.pub",
        ),
        *("AuthenticationMethods publickey", "StrictModes no", "PidFile none", "MaxSessions 1"),
    ]
    client = f"""
        Host server Big
            Port {port}
        Host *
            HostName 127.0.0.1
            IdentityFile {folder}/user
            IdentitiesOnly yes
            UserKnownHostsFile {folder}/known
            BatchMode yes
    """
    files = {
        "server": "\n".join([*settings, *engine, *server]),
        "client": client,
        "known": f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}",
        # It takes no notice of $HOME, and must not read the settings of whoever runs the tests.
        "bin/ssh": f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/client "$@"\n',
        "log": "",
    }
    (write_files(folder, files) / "bin/ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")
    with subprocess.Popen([program, "-D", "-f", folder / "server", "-E", folder / "log"]) as process:
        sshd = Sshd(folder, process, port)
        try:
            wait_for(lambda: "listening" in (folder / "log").read_text() or process.poll())
            yield sshd
        finally:
            sshd.signal_sessions(signal.SIGKILL)
            process.terminate()


@pytest.fixture
def sshd(tmp_path, monkeypatch):
    with running_sshd(tmp_path / "sshd", monkeypatch) as server:
        yield server


def start(*arguments, host="ssh://server", **env):
    """In a process group of its own, like a terminal's job. The test itself keeps the usual engine."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
    env = os.environ | {"DOCKER_HOST": host} | env
    return subprocess.Popen([*COMMAND, *map(str, arguments)], env=env, **pipes)


def finish(process):
    try:
        output = process.communicate(timeout=120)[0]
    finally:
        process.kill()
    assert "Traceback" not in output, output
    return process.returncode, output


def in_second_round(folder):
    write_files(folder, {"agent.sh": AGENT})
    settings = [f"tasks={write_task(folder / 'task')}", "agent=script", f"agent.script={folder}/agent.sh"]
    process, sweep = start("run", *settings, f"output={folder}/sweep"), Sweep(folder / "sweep")
    wait_for(lambda: len(sweep.events("round_started")) == 2 or process.poll() is not None)
    assert process.poll() is None, process.communicate()
    return process, sweep


def test_many_runs_and_large_files_share_one_login(sshd, tmp_path):
    data = random.Random(0).randbytes(3 << 20)
    gates = [{"command": f"sha256sum copy | grep {hashlib.sha256(data).hexdigest()}"}]
    task = write_task(
        tmp_path / "task", {"workspace/data": data, "solution/solve.sh": "cp data copy"}, gates=gates
    )
    settings = [f"tasks={task}", "agent=oracle", "attempts=6", "concurrency=6", f"output={tmp_path}/sweep"]
    code, output = finish(start("run", *settings, host=f"ssh://{getpass.getuser()}@elsewhere:{sshd.port}"))
    assert (code, [row["status"] for row in Sweep(tmp_path / "sweep").outcomes]) == (0, ["passed"] * 6), (
        output
    )
    assert sshd.logins == 1
    wait_for(lambda: not sshd.process.children())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_signal_to_the_whole_job_ends_it_cleanly(sshd, tmp_path, number):
    process, sweep = in_second_round(tmp_path)
    assert sweep.containers()
    os.killpg(process.pid, number)
    assert finish(process)[0] == 130
    assert (sweep.outcome["status"], sweep.outcome["rounds"]) == ("cancelled", 1)
    assert not sweep.containers() and sshd.logins == 1
    wait_for(lambda: not sshd.process.children())


def test_after_sigkill_the_login_ends_and_a_resume_clears_up(sshd, tmp_path):
    process, sweep = in_second_round(tmp_path)
    process.kill()
    finish(process)
    wait_for(lambda: not sshd.process.children())
    assert sweep.containers()
    assert finish(start("resume", sweep.path))[0] == 0
    assert sweep.outcome["status"] == "passed" and not sweep.containers()


@pytest.mark.parametrize(
    "number",
    [
        pytest.param(signal.SIGKILL, id="drops"),
        pytest.param(signal.SIGSTOP, id="falls silent", marks=pytest.mark.slow),
    ],
)
def test_a_run_goes_on_from_its_last_round_when_the_line_fails(sshd, tmp_path, number):
    process, sweep = in_second_round(tmp_path)
    sshd.signal_sessions(number)
    code, output = finish(process)
    assert (code, sweep.result, sweep.outcome["rounds"]) == (0, ("passed", "gates_passed", 1), 2), output
    assert sshd.logins == 2 and not sweep.containers()


def test_sigterm_ends_the_wait_for_a_server_that_says_nothing(sshd, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(120)
        settings = [f"tasks={write_task(tmp_path / 'task')}", "agent=nop", f"output={tmp_path}/sweep"]
        process = start("run", *settings, host=f"ssh://server:{silent.getsockname()[1]}")
        with silent.accept()[0]:
            [ssh] = psutil.Process(process.pid).children()
            process.terminate()
            assert finish(process)[0] == 130 and not ssh.is_running()


def test_a_context_names_the_server_too(sshd, tmp_path):
    context = {"Name": "big", "Metadata": {}, "Endpoints": {"docker": {"Host": "ssh://Big"}}}
    meta = f"contexts/meta/{hashlib.sha256(b'big').hexdigest()}/meta.json"
    write_files(tmp_path, {meta: json.dumps(context), "config.json": '{"currentContext": "big"}'})
    assert finish(start("clean", host="", DOCKER_CONFIG=str(tmp_path)))[0] == 0
    assert sshd.logins == 1
    plan = [
        "run",
        f"tasks={write_task(tmp_path / 'task', resources={'gpus': 99})}",
        "agent=nop",
        "dry_run=true",
    ]
    assert (
        finish(start(*plan, host="", DOCKER_CONFIG=str(tmp_path)))[0] == 0
    )  # This machine's GPUs do not count.


@pytest.mark.parametrize(
    ("setting", "host", "complaint"),
    [
        ("AuthorizedKeysFile none", "ssh://server", "Permission denied (publickey)"),
        ("DisableForwarding yes", "ssh://server", "sshd must allow forwarding"),
        ("", "ssh://server/no/such.sock", "no Docker engine answers at ssh://server/no/such.sock"),
        ("", "ssh://me:secret@server", "ssh://[USER@]HOST[:PORT][/SOCKET]"),
    ],
)
def test_what_is_wrong_is_named(harness, tmp_path, monkeypatch, setting, host, complaint):
    with running_sshd(tmp_path / "sshd", monkeypatch, setting):
        monkeypatch.setenv("DOCKER_HOST", host)
        refused = harness("clean")
    assert refused.code == 2 and complaint in refused.err and "secret" not in refused.err
