"""Podman's Docker-compatible socket as the engine. The service and its storage are the tests' own."""

import asyncio
import hashlib
import os
import random
import resource
import shutil
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import docker
import pytest
from harbor_tasks import DOCKERFILE, assert_full_marks
from support import wait_for

from harness.sandbox.docker.base_image import BASE_IMAGE, ensure_base_image
from harness.sandbox.docker.engine import connect

pytestmark = pytest.mark.xdist_group("podman")


@pytest.fixture(scope="module")
def podman_socket():
    assert shutil.which("podman"), "these tests need Podman: apt-get install podman"
    asyncio.run(_ensure_base_image())
    with tempfile.TemporaryDirectory(prefix="podman") as folder:  # A socket's path must be short.
        own = [f"--{name}={folder}/{name}" for name in ("root", "runroot", "tmpdir")]
        command = ["podman", *own, "--events-backend=file", "--cgroup-manager=cgroupfs"]
        address = f"unix://{folder}/socket"
        # By default Podman asks for higher limits than a confined host may grant.
        files, processes = (
            min(resource.getrlimit(kind)[1] % 2**63, 4096)
            for kind in (resource.RLIMIT_NOFILE, resource.RLIMIT_NPROC)
        )
        config = Path(folder, "containers.conf")
        config.write_text(
            f'[containers]\ndefault_ulimits = ["nofile={files}:{files}", "nproc={processes}:{processes}"]'
        )
        env = os.environ | {"CONTAINERS_CONF": str(config)}
        with subprocess.Popen(
            [*command, "system", "service", "--time=0", address], env=env, cwd=folder
        ) as service:
            try:
                wait_for(Path(folder, "socket").exists)
                docker.APIClient(address, timeout=600).load_image(docker.from_env().api.get_image(BASE_IMAGE))
                yield address
            finally:
                subprocess.run([*command, "rm", "--all", "--force", "--time=0"], capture_output=True)
                service.terminate()
        subprocess.run(["umount", f"{folder}/root/overlay"], capture_output=True)


async def _ensure_base_image():
    async with connect() as engine:
        await ensure_base_image(engine)


@pytest.fixture(autouse=True)
def podman(podman_socket, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", podman_socket)
    api = docker.from_env().api
    assert "Podman" in api.version()["Components"][0]["Name"]
    yield api
    assert not api.containers(all=True)


def test_every_byte_gets_in_and_out(play):
    # Ctrl-P, Ctrl-Q detaches from a container's input by default.
    data = random.Random(0).randbytes(1 << 20) + b"\x10\x11" * 99
    gate = {"command": f"sha256sum copy | grep {hashlib.sha256(data).hexdigest()}"}
    assert play("cp data copy", files={"workspace/data": data}, gates=[gate]).outcome["score"] == 1


def test_a_harbor_task_is_built_and_continued(attempt):
    recipe = DOCKERFILE + "RUN --mount=type=tmpfs,target=/t <<END\necho built > /built\nEND\nVOLUME /data"
    agent = "sleep 600 & touch /data/$HARNESS_ROUND; rm -f /usr/bin/tac"
    check = """
        grep built /built
        test -f /data/1 -a -f /data/2 -a ! -e /usr/bin/tac
        test $(ls /sys/class/net) = lo
    """
    sweep = attempt(agent, check, "limits.max_continuations=1", "build.network=host", dockerfile=recipe)
    assert_full_marks(sweep)
    assert sweep.outcome["rounds"] == 2


def test_a_live_service_is_reached(attempt):
    reach = "echo > /dev/tcp/localhost/8000"
    assert_full_marks(
        attempt(f"python3 -m http.server &>/dev/null & until {reach}; do sleep 0.1; done", reach)
    )


def test_limits_hold(play):
    agent = "python3 -c 'bytearray(500 << 20)[:] + b\"x\"' || touch done"
    sweep = play(agent, resources={"memory_mb": 128})
    assert sweep.outcome["score"] == 1
    assert "memory" in sweep.outcome["incidents"]


def test_a_failed_build_says_why(attempt):
    sweep = attempt("", "", "build.network=host", dockerfile=DOCKERFILE + "RUN echo $((6 * 7))nd; false")
    assert "42nd" in sweep.outcome["error"]


def test_a_container_that_the_engine_kills_is_no_fault_of_the_agent(play, podman):
    """Each try is killed, so the run ends as an error."""
    done = threading.Event()

    def kill_working_containers():
        while not done.wait(0.3):
            for container in podman.containers():
                with suppress(docker.errors.APIError):
                    if "sleep 77" in str(podman.top(container["Id"])):
                        podman.kill(container["Id"])

    with ThreadPoolExecutor() as threads:
        threads.submit(kill_working_containers)
        sweep = play("sleep 77", "limits.max_continuations=0")
        done.set()
    assert (sweep.outcome["status"], sweep.outcome["score"]) == ("error", None)


def test_a_container_brought_down_from_inside_is_still_graded(play):
    offer_process_1 = "echo 1000 > /proc/1/oom_score_adj; echo 0 > /proc/self/oom_score_adj"
    agent = f"touch done; {offer_process_1}; tail /dev/zero; sleep 9"
    sweep = play(agent, "limits.max_continuations=0", resources={"memory_mb": 128})
    assert sweep.outcome["score"] == 1, sweep.result
    assert "started again" in sweep.outcome["incidents"]
