"""Sweeps on two real Ray nodes, each with its own engine and cache. The driver has no engine."""

import json
import os
import random
import re
import shlex
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import docker
import pytest
from engines import private_engine
from gpu_suite import assert_packed, write_gpu_suite
from ray_nodes import finish, ray_cluster
from support import COMMAND, REPOSITORY, Sweep, start_harness, wait_for, write_files, write_task

from harness import __version__
from harness.scripted.server import ScriptedProvider

pytestmark = pytest.mark.xdist_group("ray")

SAME = "run_id status stop_reason score first_round_score rounds turns input_tokens output_tokens task_digest"
SMALL = {"resources": {"cpus": 1, "memory_mb": 512}}
# Each round adds a line. Round 2 waits to be interrupted, unless it has heard that it was.
COUNTING_AGENT = """\
    #!/bin/bash
    prompt=$(cat)
    if [ $HARNESS_ROUND -gt 1 ] && [ ! -f ~/first ]; then exit 1; fi
    if [ $HARNESS_ROUND = 1 ]; then touch ~/first; head -c 5000000 /dev/urandom | tee large | cksum > sum; fi
    if [ $HARNESS_ROUND = 2 ] && [[ $prompt != *restart* ]]; then sleep 600; fi
    echo $HARNESS_ROUND >> rounds
"""
THREE_ROUNDS = [{"name": "three", "command": 'test "$(xargs < rounds)" = "1 2 3" && cksum < large | cmp sum'}]


@dataclass
class Node:
    env: dict
    engine: docker.APIClient
    ray: object = None

    def containers(self, sweep):
        return self.engine.containers(all=True, filters={"label": f"harness.sweep={sweep}"})

    def scratch(self):
        return list(Path(self.env["XDG_CACHE_HOME"]).glob("*/scratch/*"))


@pytest.fixture(scope="module")
def cluster():
    with private_engine() as first, private_engine() as second, ray_cluster() as cluster:
        cluster.nodes = [Node(engine.env, engine.client()) for engine in (first, second)]
        for node in cluster.nodes:
            node.ray = cluster.add_node(node.env)
        yield cluster


@pytest.fixture(autouse=True)
def keep_to_loopback(cluster, monkeypatch):
    """A sweep remembers its executor, so a command in this process could reach for Ray too."""
    for name, value in cluster.env.items():
        if name.startswith("RAY_"):
            monkeypatch.setenv(name, value)


def counting_task(folder, **keys):
    write_task(folder / "task", {"workspace/notes": "as it began\n"}, gates=THREE_ROUNDS, **SMALL, **keys)
    write_files(folder, {"agent.sh": COUNTING_AGENT})
    return [f"tasks={folder}/task", "agent=script", f"agent.script={folder}/agent.sh"]


def reach_round(number, process, sweep, runs=1):
    def reached():
        assert process.poll() is None, process.communicate()
        return sum(event["round"] == number for event in Sweep(sweep).events("round_started")) >= runs

    wait_for(reached)


def is_clear(cluster, sweep):
    return not any(node.containers(sweep) or node.scratch() for node in cluster.nodes)


def same(sweep):
    assert sweep.code == 0, sweep.err
    return sorted([row[name] for name in SAME.split()] for row in sweep.outcomes)


def test_a_sweep_its_extension_and_its_regrade_come_out_as_they_do_locally(cluster, harness, tmp_path):
    inputs = tmp_path / "inputs"
    turns = [{"shell": "echo step >> steps"}, {"text": "Done."}]
    write_files(inputs / "scripts", {"steps.yaml": json.dumps({"turns": turns})})
    count = "test $(wc -l < steps) -ge $(cat {})"
    write_task(inputs / "tasks/never", **SMALL | {"limits": {"max_continuations": 1}})
    write_task(
        inputs / "tasks/private",
        {"verifier/wanted": "2", "heldout/wanted": "5"},
        gates=[{"name": "steps", "command": count.format("/verifier/wanted"), "private": True}],
        grade={"command": count.format("/heldout/wanted")},
        **SMALL,
    )
    write_task(
        inputs / "tasks/seeded",
        {"Dockerfile": "FROM harness-base\nCOPY wanted /wanted\n", "wanted": "3", "workspace/steps": "one\n"},
        gates=[{"name": "steps", "command": count.format("/wanted")}],
        **SMALL,
    )
    settings = [
        f"tasks={inputs}/tasks",
        "model=scripted/steps",
        f"providers.scripted.scripts={inputs}/scripts",
    ]
    local = harness("run", *settings)

    process = cluster.start("run", path := tmp_path / "ray", *settings)
    wait_for(lambda: (path / "plan.json").exists() or process.poll() is not None)
    inputs.rename(tmp_path / "hidden")  # The nodes must play from their own copies.
    for node in cluster.nodes:
        wait_for(lambda node=node: node.containers(path) or process.poll() is not None)
    used_both = process.poll() is None
    sweep = finish(process, path)
    (tmp_path / "hidden").rename(inputs)

    assert same(sweep) == same(local)
    assert [(row["task"], row["status"], row["rounds"]) for row in sweep.outcomes] == [
        ("never", "failed", 2),
        ("private", "failed", 2),
        ("seeded", "passed", 2),
    ]
    assert used_both and is_clear(cluster, path)
    for run in (local.path / "runs").iterdir():
        copy = path / "runs" / run.name
        assert {file.relative_to(copy) for file in copy.rglob("*")} == {
            file.relative_to(run) for file in run.rglob("*")
        }
        assert (copy / "calls.jsonl").read_text().count("\n") == (run / "calls.jsonl").read_text().count("\n")
        assert harness("diff", copy).out == harness("diff", run).out != ""

    assert same(cluster.run("resume", local.path, "limits.max_continuations=3")) == same(
        harness("resume", path, "limits.max_continuations=3", "executor=local")
    )
    assert [row["rounds"] for row in local.outcomes] == [4, 2, 2]

    (inputs / "tasks/private/heldout/wanted").write_text("2")
    regraded = cluster.run("regrade", tmp_path / "regraded", path)
    assert same(regraded) == same(harness("regrade", local.path, "executor=local"))
    assert [row["status"] for row in regraded.outcomes] == ["failed", "passed", "passed"]


def test_the_cost_cap_holds_across_nodes_and_the_key_reaches_no_disk(cluster, tmp_path):
    key = "made-up-" + random.Random(1).randbytes(12).hex()
    script = {
        "usage": {"input": 1000, "output": 0},
        "turns": [{"shell": "env", "repeat": True, "delay_s": 0.6}],
    }
    write_files(tmp_path, {"scripts/endless.yaml": json.dumps(script)})
    with ScriptedProvider(tmp_path / "scripts", key=key).in_thread() as provider:
        process = cluster.start(
            "run",
            path := tmp_path / "sweep",
            f"tasks={write_task(tmp_path / 'task', **SMALL)}",
            *("model=openai/endless", f"providers.openai.base_url={provider.base_url}"),
            *("price={input:1000,output:0}", "max_sweep_cost_usd=10", "attempts=3"),
            env={"OPENAI_API_KEY": key},
        )
        wait_for(lambda: Sweep(path).events("called") or process.poll() is not None)
        # A node's own copies are deleted at the end, so look now as well.
        caches = [Path(node.env["XDG_CACHE_HOME"]) for node in cluster.nodes]
        assert files_holding(key, *caches) == []
        sweep = finish(process, path)
    assert sweep.code == 3, sweep.err
    calls = [seen for seen in provider.requests if not seen.is_control]
    assert len(calls) in (10, 11, 12)  # Each node may begin one before it hears of the other's.
    assert sum(row["cost_usd"] for row in sweep.table("usage")) == pytest.approx(len(calls))
    assert "max_sweep_cost_usd=MORE" in sweep.err
    assert key not in sweep.out + sweep.err
    assert files_holding(key, cluster.folder, tmp_path, *caches) == []
    assert files_holding("Node", cluster.folder / "ray")  # The search does reach Ray's logs.


def files_holding(text, *folders):
    command = ["grep", "-rlFs", "--devices=skip", text, *folders]
    return subprocess.run(command, capture_output=True, text=True).stdout.splitlines()


@pytest.mark.slow
def test_status_say_show_and_stop_reach_a_run_on_a_node(cluster, harness, tmp_path):
    settings = counting_task(tmp_path)
    agent = '#!/bin/bash\necho round >> rounds\nif grep -q "try blue"; then sleep 600; fi\n'
    write_files(tmp_path, {"agent.sh": agent})
    process = cluster.start("run", path := tmp_path / "sweep", *settings, "limits.max_continuations=1000")
    reach_round(2, process, path)
    run = Sweep(path).run_folder
    following = start_harness("show", run, "--follow")
    harness("say", run, "try blue")
    wait_for(lambda: "try blue" in Sweep(path).prompts[-1])
    assert "1 working" in harness("status", path).out
    harness("stop", run)
    sweep = finish(process, path)
    assert sweep.result == ("failed", "stopped", 0)
    shown = following.communicate()[0]
    assert "try blue" in shown and "failed: stopped" in shown


def test_a_sweep_goes_on_after_ctrl_c_and_sigkill_here_or_there(cluster, harness, tmp_path):
    settings = counting_task(tmp_path)
    # Every round but the first after a restart waits to be interrupted.
    write_files(tmp_path, {"agent.sh": COUNTING_AGENT.replace("= 2 ]", "-gt 1 ]")})
    process = cluster.start("run", path := tmp_path / "sweep", *settings, "attempts=2")
    reach_round(2, process, path, runs=2)
    assert all(node.containers(path) for node in cluster.nodes)
    process.send_signal(signal.SIGINT)
    sweep = finish(process, path)
    assert sweep.code == 130 and "Traceback" not in sweep.err, sweep.err
    assert [(row["status"], row["rounds"]) for row in sweep.outcomes] == [("cancelled", 1)] * 2
    assert is_clear(cluster, path)

    process = cluster.start("resume", path)
    reach_round(3, process, path, runs=2)
    process.kill()
    finish(process, path)
    wait_for(lambda: is_clear(cluster, path))

    sweep = harness("resume", path, "executor=local")
    assert [(row["status"], row["rounds"]) for row in sweep.outcomes] == [("passed", 3)] * 2
    assert [event["round"] for event in sweep.events("worked")] == [1, 2, 3] * 2


def test_killing_a_node_loses_no_finished_round(cluster, tmp_path):
    doomed = cluster.nodes[1]
    settings = counting_task(tmp_path)
    # The run on the other node has to end by itself, so it waits for a file that the test puts there.
    waiting = COUNTING_AGENT.replace("sleep 600", "until [ -f /tmp/go ]; do sleep 0.1; done")
    write_files(tmp_path, {"agent.sh": waiting})
    process = cluster.start("run", path := tmp_path / "sweep", *settings, "attempts=2")
    reach_round(2, process, path, runs=2)
    assert doomed.containers(path)
    doomed.ray.kill()
    try:
        engine = cluster.nodes[0].engine
        for container in cluster.nodes[0].containers(path):
            with suppress(docker.errors.APIError):  # The last gate's may be on its way out.
                engine.exec_start(engine.exec_create(container, "touch /tmp/go"))
        sweep = finish(process, path)
        assert [(row["status"], row["rounds"]) for row in sweep.outcomes] == [("passed", 3)] * 2, sweep.err
        assert [event["round"] for event in sweep.events("worked")] == [1, 2, 3] * 2
        assert len(sweep.events("started")) == 3
        assert doomed.ray.id[:8] in sweep.err
        wait_for(lambda: is_clear(cluster, path))
    finally:
        doomed.ray = cluster.add_node(doomed.env)


def test_unusable_nodes_and_a_task_that_fits_none_are_named(cluster, tmp_path):
    older = tmp_path / "older"
    shutil.copytree(REPOSITORY / "harness", older / "harness")
    shutil.copytree(REPOSITORY / "verifiers", older / "verifiers")
    (changed := older / "harness/loop/decision.py").write_text(changed.read_text() + "# Another commit.\n")
    cache = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    outdated = cluster.add_node(cache | {"PYTHONPATH": str(older)}, memory_mb=8192)
    bare = cluster.add_node(cache | {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}, memory_mb=8192)
    try:
        task = write_task(tmp_path / "large", resources={"memory_mb": 4096})
        refused = cluster.run("run", tmp_path / "refused", f"tasks={task}", "agent=nop")
        assert refused.code == 2 and not refused.path.exists()
        versions = rf"it has harness {__version__}\+\w+, not {__version__}\+\w+"
        assert re.search(rf"{outdated.id[:8]}\): {versions}", refused.err)
        assert f"{bare.id[:8]}): no Docker engine answers" in refused.err
        assert "large asks for cpus=1, memory_mb=4096, and no node has that" in refused.err

        smaller = ["agent=nop", "resources.memory_mb=512", "attempts=4"]
        sweep = cluster.run("run", tmp_path / "sweep", f"tasks={task}", *smaller)
        assert [row["status"] for row in sweep.outcomes] == ["failed"] * 4, sweep.err
    finally:
        outdated.kill()
        bare.kill()


def test_runs_are_packed_and_get_the_gpus_that_ray_reserved(cluster, tmp_path):
    node = cluster.add_node(cluster.nodes[0].env | {"CUDA_VISIBLE_DEVICES": "5,7"}, cpus=4, gpus=2)
    try:
        sweep = cluster.run("run", tmp_path / "sweep", *write_gpu_suite(tmp_path), "concurrency=4")
        assert_packed(sweep, {"5", "7"})
    finally:
        node.kill()


@pytest.mark.slow
def test_a_waiting_run_is_shown_to_an_autoscaler_and_takes_a_node_that_joins(cluster, tmp_path):
    settings = counting_task(tmp_path)
    write_files(tmp_path, {"agent.sh": "#!/bin/bash\nsleep 600\n"})
    process = cluster.start("run", path := tmp_path / "sweep", *settings, "attempts=4", "concurrency=3")
    reach_round(1, process, path, runs=2)
    assert cluster.reservations() == ["CREATED", "CREATED", "PENDING"]
    node = cluster.add_node(cluster.nodes[0].env, cpus=2)
    try:
        reach_round(1, process, path, runs=3)
        assert cluster.reservations() == ["CREATED"] * 3
    finally:
        process.terminate()
        finish(process, path)
        node.kill()


def test_under_uv_run_the_working_folder_stays_here(cluster, tmp_path):
    """Ray knows `uv run` by a parent process's command line."""
    settings = [f"tasks={write_task(tmp_path / 'task', **SMALL)}", "agent=nop", "limits.max_continuations=0"]
    command = [
        *COMMAND,
        "run",
        *settings,
        "executor=ray",
        f"executor.address={cluster.address}",
        "output=out",
    ]
    write_files(tmp_path, {"run": f"{shlex.join(command)}\nexit $?\n", "private-notes": "mine"})
    env = {name: value for name, value in os.environ.items() if "UV_RUN" not in name} | cluster.env
    subprocess.run(["uv", "run"], executable="bash", cwd=tmp_path, env=env, check=True, timeout=200)
    assert Sweep(tmp_path / "out").outcome["status"] == "failed"
    assert list(cluster.folder.rglob("private-notes")) == []


@pytest.mark.parametrize("address", ["local", "ray://127.0.0.1:10001", "closed"])
def test_no_cluster_is_ever_started(cluster, tmp_path, address):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}" if address == "closed" else address
        settings = [f"tasks={write_task(tmp_path / 'task')}", "agent=nop", f"executor.address={address}"]
        sweep = cluster.run("run", tmp_path / "sweep", *settings)
    assert sweep.code == 2 and address in sweep.err and "Traceback" not in sweep.err


@pytest.mark.slow
def test_a_local_run_is_forked_onto_the_nodes(cluster, harness, tmp_path):
    parent = harness("run", *counting_task(tmp_path), "limits.max_continuations=0")
    process = cluster.start(
        "fork", path := tmp_path / "fork", parent.run_folder, "limits.max_continuations=1"
    )
    fork = finish(process, path)
    assert (fork.result, fork.outcome["rounds"]) == (("passed", "gates_passed", 1), 2)
    assert "+2\n+3\n" in harness("diff", fork.run_folder).out
