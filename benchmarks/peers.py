"""40 trivial tasks, 8 at a time: us, Inspect AI, Harbor and the bare Engine API, in turn, on one engine.

python benchmarks/peers.py [--repeats 3] [--peer-repeats 3] [--no-peers] [--sidecars]

With --sidecars: 10 tasks whose tests ask a web server in a second container, by us and by Harbor.

The peers are installed into the user's cache. They need Python 3.12 (PEER_PYTHON names it) and
`docker compose`, and Inspect AI needs Engine 24 or newer.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import docker
import psutil
from measure import HARNESS, children_processor_s, measure, require_passes, trivial_tasks, write

from harness.locations import cache

TASKS, WITH_SIDECARS, AT_ONCE, IMAGE = 40, 10, 8, "harness-base"
PEERS = {"inspect-ai": "0.3.299", "harbor": "0.26.0"}
# Each peer's fastest fair set-up: a prebuilt image, no network to create, and no wait when a container stops.
SERVICE = {"network_mode": "none", "stop_grace_period": "0s"}
INSPECT_TASK = f"""
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

@solver
def oracle():
    async def solve(state, generate):
        await sandbox().exec(["bash", "-c", f"echo {{state.input}} > answer"])
        return state
    return solve

@scorer(metrics=[mean()])
def gate():
    async def score(state, target):
        return Score(value=int((await sandbox().exec(["grep", "-x", state.input, "answer"])).success))
    return score

@task
def trivial():
    samples = [Sample(input=str(number)) for number in range({TASKS})]
    return Task(dataset=samples, solver=oracle(), scorer=gate(), sandbox=("docker", "compose.yaml"))
"""


def floor(_):
    """Two containers a task, each created, started, awaited and removed. No import or result is counted."""
    api = docker.from_env(max_pool_size=AT_ONCE).api

    def task(number):
        for command in (f"echo {number} > answer", "true"):
            host = api.create_host_config(network_mode="none")
            made = api.create_container(
                IMAGE, ["bash", "-c", command], network_disabled=True, host_config=host
            )
            api.start(made)
            api.wait(made)
            api.remove_container(made)

    began = time.perf_counter()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(task, range(TASKS)))
    return time.perf_counter() - began


def ours(folder, make_tasks=trivial_tasks, count=TASKS):
    make_tasks(folder / "tasks", count)
    timed = measure(
        HARNESS, "run", "tasks=tasks", "agent=oracle", f"concurrency={AT_ONCE}", "output=out", cwd=folder
    )
    require_passes(folder / "out", count)
    return timed.seconds


def harbor_tasks(folder, count, network=""):
    for number in range(count):
        task = folder / f"task-{number}"
        write(task / "task.toml", f'[environment]\ndocker_image = "{IMAGE}"\nworkdir = "/tmp"\n{network}')
        write(task / "instruction.md", f"Write {number} to `answer`.")
        write(task / "solution/solve.sh", f"#!/bin/bash\necho {number} > answer\n")
        write(task / "tests/test.sh", f"#!/bin/bash\ngrep -cx {number} answer > /logs/verifier/reward.txt\n")


def ours_on_harbor_tasks(folder):
    return ours(folder, lambda tasks, count: harbor_tasks(tasks, count, 'network_mode = "no-network"\n'))


def sealed_by_compose(folder, count):
    harbor_tasks(folder, count)  # Harbor's own no-network mode adds a sidecar, so Compose's is used.
    for task in folder.iterdir():
        write(task / "environment/docker-compose.yaml", {"services": {"main": SERVICE}})


def sidecar_tasks(folder, count):
    """The solution and the tests each fetch a file from the sidecar."""
    harbor_tasks(folder, count)
    fetch = (
        """python3 -c 'from urllib.request import *; print(urlopen("http://web:8000/n").read().decode())'"""
    )
    for number in range(count):
        task, serve = folder / f"task-{number}", f"cd /tmp; printf {number} > n; exec python3 -m http.server"
        check = {
            "test": ["CMD", "bash", "-c", ": < /dev/tcp/127.0.0.1/8000"],
            "interval": "200ms",
            "retries": 300,
        }
        services = {
            "main": {"depends_on": {"web": {"condition": "service_healthy"}}},
            "web": {"image": IMAGE, "command": ["bash", "-c", serve], "healthcheck": check},
        }
        quick = {name: service | {"stop_grace_period": "0s"} for name, service in services.items()}
        write(task / "environment/docker-compose.yaml", {"services": quick})
        write(task / "solution/solve.sh", f"#!/bin/bash\n{fetch} > answer\n")
        write(
            task / "tests/test.sh", f'#!/bin/bash\ngrep -cx "$({fetch})" answer > /logs/verifier/reward.txt\n'
        )


def harbor(folder, make_tasks=sealed_by_compose, count=TASKS):
    make_tasks(folder / "tasks", count)
    options = f"run -p tasks -a oracle -n {AT_ONCE} -o out --job-name job --no-delete --quiet --yes".split()
    env = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    timed = measure(install("harbor") / "harbor", *options, cwd=folder, env=env)
    rewards = [path.read_text().strip() for path in folder.glob("out/job/*/verifier/reward.txt")]
    if rewards != ["1"] * count:
        sys.exit(f"Harbor passed {rewards.count('1')} of {count}:\n{timed.output[-3000:]}")
    return timed.seconds


def inspect_ai(folder):
    service = SERVICE | {"image": IMAGE, "x-local": True, "command": "sleep infinity", "working_dir": "/tmp"}
    write(folder / "compose.yaml", {"services": {"default": service}})
    write(folder / "trivial.py", INSPECT_TASK)
    limits = [f"--max-{name}={AT_ONCE}" for name in ("samples", "sandboxes", "subprocesses")]
    options = ["--model=none", "--display=none", "--log-format=json", "--log-dir=out", *limits]
    timed = measure(install("inspect-ai") / "inspect", "eval", "trivial.py", *options, cwd=folder)
    # It exits 0 even when it refused to start.
    samples = [
        sample
        for log in folder.glob("out/*.json")
        for sample in json.loads(log.read_text()).get("samples", [])
    ]
    if [sample["scores"]["gate"]["value"] for sample in samples] != [1] * TASKS:
        sys.exit(f"Inspect AI did not pass its {TASKS} samples:\n{timed.output[-3000:]}")
    return timed.seconds


def install(name):
    home = cache("peers") / f"{name}-{PEERS[name]}"
    if not (home / "installed").exists():
        subprocess.run([peer_python(), "-m", "venv", "--clear", home], check=True)
        subprocess.run([home / "bin/pip", "install", "-q", f"{name}=={PEERS[name]}"], check=True)
        (home / "installed").touch()
    return home / "bin"


def peer_python():
    return os.environ.get("PEER_PYTHON") or (sys.executable if sys.version_info >= (3, 12) else "python3.12")


def available_peers(engine_version):
    needs = {
        "`docker compose`": shutil.which("docker")
        and subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0,
        "Python 3.12 (set PEER_PYTHON)": subprocess.run(
            f"{peer_python()} -V", shell=True, capture_output=True
        ).returncode
        == 0,
    }
    if missing := [name for name, present in needs.items() if not present]:
        print(f"The peers are not timed: they need {' and '.join(missing)}.")
        return {}
    if int(engine_version.split(".")[0]) < 24:
        print("Inspect AI is not timed: it needs Engine 24 or newer.")
        return {"Harbor": harbor}
    return {"Inspect AI": inspect_ai, "Harbor": harbor}


def processor_s():
    """So far: by this process and its children, and by the whole machine."""
    machine = psutil.cpu_times()
    busy = sum(getattr(machine, kind, 0) for kind in ("user", "nice", "system", "irq", "softirq"))
    return time.process_time() + children_processor_s(), busy


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer-repeats", type=int, help="fewer for the peers, which take most of the time")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--sidecars", action="store_true")
    args = parser.parse_args()
    subprocess.run([HARNESS, "setup"], check=True)
    version = docker.from_env().version()["Version"]
    contestants = {"Bare Engine API": floor, "harness": ours, "harness, Harbor format": ours_on_harbor_tasks}
    peers = {} if args.no_peers else available_peers(version)
    contestants |= peers
    if args.sidecars:
        contestants = {
            name: partial(contestants[name], make_tasks=sidecar_tasks, count=WITH_SIDECARS)
            for name in ("harness", "Harbor")
            if name in contestants
        }
    times, processor = ({name: [] for name in contestants} for _ in range(2))
    for repeat in range(args.repeats):
        for name, contestant in contestants.items():
            if name in peers and repeat >= (args.peer_repeats or args.repeats):
                continue
            with tempfile.TemporaryDirectory() as folder:
                before = processor_s()
                times[name].append(contestant(Path(folder)))
                processor[name].append([now - was for now, was in zip(processor_s(), before, strict=True)])
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    print(f"Engine {version}, {os.cpu_count()} cores, median of {args.repeats}")
    for name, median in medians.items():
        bases = {"the floor": "Bare Engine API", "ours": "harness"}
        ratios = ", ".join(
            f"{median / medians[one]:.2f}x {said}" for said, one in bases.items() if one in medians
        )
        print(f"{name:24}{median:6.2f} s ({min(times[name]):.2f} to {max(times[name]):.2f})  {ratios}")
    print("Processor seconds: in its own processes; in the engine, the containers and the kernel; idle")
    for name, median in medians.items():
        own, busy = map(statistics.median, zip(*processor[name], strict=True))
        print(f"{name:24}{own:6.1f}{busy - own:6.1f}{max(median * os.cpu_count() - busy, 0):6.1f}")


if __name__ == "__main__":
    main()
