"""Neither our plumbing nor the host decides a score."""

import signal
import subprocess
import sys
import textwrap
import time
from dataclasses import replace
from pathlib import Path

import docker
import pytest
from support import Sweep, start_harness, wait_for, write_files, write_task

from harness.sandbox.container import Blueprint, started
from harness.sandbox.docker.engine import connect
from harness.sandbox.docker.images import ensure_image
from harness.tasks.build import BuildSettings
from harness.tasks.task import Resources

ONE_SHOT = "limits.max_continuations=0"
PASSED = ("passed", "gates_passed", 1)
FAILED = ("failed", "max_continuations", 0)


@pytest.mark.parametrize("name", [".wh.tests", ".wh..wh..opq"])
def test_a_name_that_images_take_for_a_deletion_deletes_nothing(play, name):
    script = f"head -c 50M /dev/urandom > big$HARNESS_ROUND; [ $HARNESS_ROUND = 2 ] && touch {name}"
    gates = [{"command": 'for test in tests/*; do [ ! -e "$test" ] || bash "$test" || exit 1; done'}]
    sweep = play(
        script,
        "limits.max_continuations=2",
        files={"workspace/tests/a.sh": "false"},
        protect=["tests/"],
        gates=gates,
    )
    assert (sweep.result, sweep.outcome["rounds"]) == (FAILED, 3)


def test_the_agent_never_waits_for_the_grade(play):
    grade = {"command": """sleep $(cat wait); echo '{"score": 0.'$(cat round)'}' > $HARNESS_REPORT"""}
    script = "echo $HARNESS_ROUND > round; echo $((HARNESS_ROUND == 1 ? 8 : 0)) > wait"
    sweep = play(script, "limits.max_continuations=1", grade=grade)
    assert sweep.events("round_started")[1]["at"] < sweep.events("graded")[0]["at"]
    assert (sweep.outcome["first_round_score"], sweep.outcome["score"]) == (0.1, 0.2)


def test_a_grade_that_lags_sees_its_own_round(play):
    script = (
        "head -c 50M /dev/urandom > big; echo $HARNESS_ROUND > n; [ $HARNESS_ROUND = 3 ] && echo new > old"
    )
    keys = {"gates": [{"command": "false"}], "grade": {"command": "cat n old; [ $(cat n) != 1 ] || sleep 6"}}
    sweep = play(script, "limits.max_continuations=2", files={"workspace/old": "old\n"}, **keys)
    assert [row["output"] for row in sweep.table("gates") if row["is_grade"]] == [
        "1\nold\n",
        "2\nold\n",
        "3\nnew\n",
    ]


def test_starting_files_are_newer_than_what_the_image_built(play):
    files = {
        "Dockerfile": "FROM harness-base\nRUN mkdir /workspace && echo right > /workspace/out\n",
        "workspace/in": "wrong\n",
        "workspace/Makefile": "out: in\n\tcp in out\n",
    }
    assert play("true", ONE_SHOT, files=files, gates=[{"command": "make && grep right out"}]).result == FAILED


def test_a_protected_path_that_the_image_lacks_is_refused_before_the_agent_plays(play):
    sweep = play(
        "touch done",
        files={"Dockerfile": "FROM harness-base\nRUN mkdir -p /workspace/tests\n"},
        protect=["test/"],
    )
    assert (sweep.outcome["status"], sweep.prompts) == ("error", []) and "no 'test'" in sweep.outcome["error"]


def test_tools_that_count_cores_follow_the_limit(play):
    assert play("nproc > n", ONE_SHOT, gates=[{"command": "test $(cat n)$(nproc) = 11"}]).result == PASSED


@pytest.mark.parametrize(
    ("steps", "result"), [(10, PASSED), (180, ("failed", "timeout", 0))], ids=["quick", "slow"]
)
def test_a_suspended_harness_neither_takes_nor_gives_time(tmp_path, steps, result):
    """The slow agent needs 18 s, and has 10 s on its clock and at most 3 s more before it is frozen."""
    write_task(tmp_path / "task", limits={"timeout_s": 10})
    write_files(tmp_path, {"agent.sh": f"for _ in $(seq {steps}); do sleep 0.1; done; touch done"})
    process = start_harness(
        "run", "tasks=task", "agent=script", "agent.script=agent.sh", "output=out", cwd=tmp_path
    )
    sweep = Sweep(tmp_path / "out")
    wait_for(lambda: sweep.prompts)
    time.sleep(0.3)
    process.send_signal(signal.SIGSTOP)
    time.sleep(14)
    process.send_signal(signal.SIGCONT)
    process.communicate()
    assert sweep.result == result


@pytest.mark.parametrize(("until_s", "timed_out"), [(1.0, False), (600, True)])
async def test_a_verifiers_clock_stops_while_it_is_starved(until_s, timed_out):
    """The container is told that it has a core, and gets a quarter of one."""
    async with connect() as engine:
        image = await ensure_image(engine, None, BuildSettings())
        async with started(engine, Blueprint(image, "/", resources=Resources(cpus=0.25))) as container:
            container.blueprint = replace(container.blueprint, resources=Resources(cpus=1))
            work = ["python3", "-c", f"import time\nwhile time.process_time() < {until_s}: pass"]
            result = await container.run(work, timeout_s=2, role="verifier")
    assert (result.timed_out, result.exit_code == 0) == (timed_out, not timed_out)


def test_a_wait_outlasts_a_suspension_and_not_its_own_time():
    program = """
        import asyncio, os, subprocess
        from harness import clock

        async def work():
            subprocess.Popen(f"kill -STOP {os.getpid()}; sleep 5; kill -CONT {os.getpid()}", shell=True)
            for _ in range(10):
                await asyncio.sleep(0.1)
            return "done"

        print(asyncio.run(clock.wait_for(work(), 4)))
        asyncio.run(clock.wait_for(asyncio.sleep(60), 0.1))
    """
    ended = subprocess.run([sys.executable, "-c", textwrap.dedent(program)], capture_output=True, text=True)
    assert (ended.stdout, ended.stderr.splitlines()[-1]) == ("done\n", "TimeoutError")


@pytest.mark.parametrize(("path", "status"), [("etc/passwd", "passed"), ("etc/paswd", "error")])
def test_protected_paths_are_checked_in_a_workdir_too_large_to_save(play, path, status):
    files = {"Dockerfile": "FROM harness-base"}
    assert play("touch done", files=files, workdir="/", protect=[path]).outcome["status"] == status


@pytest.mark.skipif(not Path("/sys/fs/cgroup/memory").is_dir(), reason="only cgroups v1 nests containers")
@pytest.mark.parametrize("where", ["agent", "gate"])
def test_a_kill_for_the_hosts_memory_is_no_zero(play, monkeypatch, where):
    """The host is played by a container that the run's own are inside."""
    client, create = docker.from_env(), docker.APIClient.create_container_from_config
    assert play("touch done").outcome["score"] == 1
    small = {"mem_limit": "200m", "memswap_limit": "200m", "network_mode": "none"}
    host = client.containers.run("harness-base", "sleep 600", detach=True, **small)

    def create_inside(api, config, *more, **options):
        config["HostConfig"]["CgroupParent"] = f"/docker/{host.id}"
        return create(api, config, *more, **options)

    monkeypatch.setattr(docker.APIClient, "create_container_from_config", create_inside)
    hungry = """python3 -c 'b"x" * (400 << 20)' || exit 1"""
    try:
        script, gate = (hungry, "test -f done") if where == "agent" else ("true", hungry)
        status, error, score = play(f"{script}; touch done", gates=[{"command": gate}]).result
    finally:
        host.remove(force=True)
        client.close()
    assert (status, score) == ("error", None) and "host ran out of memory" in error


def test_a_process_that_wakes_itself_does_no_work_while_a_dropped_call_is_read(play, tmp_path):
    write_files(tmp_path, {"scripts/m.yaml": "turns: [{text: Slow., delay_s: 12}]"})
    worker = """
        import ctypes, os, signal, threading, time, urllib.request
        body = b'{"messages": [{"role": "user", "content": "Go"}]}'
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        threading.Thread(target=urllib.request.urlopen, args=(url, body)).start()
        signal.signal(signal.SIGCONT, lambda *_: None)  # A timer stops if its signal is ignored.
        libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
        libc.timer_create(1, (ctypes.c_int * 16)(0, 0, 18), ctypes.byref(timer))  # SIGCONT
        libc.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 10**8, 0, 10**8), None)
        time.sleep(1)
        open("begun", "w")
        for _ in range(70):
            time.sleep(0.1)
        open("done", "w")
    """
    script = "python3 worker.py & until [ -e begun ]; do sleep 0.1; done"
    model = ["model=scripted/m", "providers.scripted.scripts=scripts", "limits.max_continuations=0"]
    sweep = play(script, *model, files={"workspace/worker.py": worker})
    assert (sweep.outcome["turns"], sweep.outcome["score"]) == (1, 0)
