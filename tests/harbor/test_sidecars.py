"""Services beside the agent's container, from a Compose file or a native task's `services`."""

import asyncio
import signal
from contextlib import AsyncExitStack

import docker
import pytest
import yaml
from harbor_tasks import DOCKERFILE, GET, NO_MARKS, SEALED, assert_full_marks, script, write_harbor_task
from support import Sweep, start_harness, wait_for, write_files, write_task

from harness.sandbox.docker.engine import connect
from harness.sandbox.docker.networks import private_network

# Remembers the paths that it was asked for, and answers with them.
MEMORY = """
    import http.server
    asked = []
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(" ".join(asked).encode())
    http.server.HTTPServer(("", 80), Handler).serve_forever()
"""
NOTES = {"image": "harness-base", "command": "python3 /memory.py", "volumes": ["./memory.py:/memory.py"]}
COMPOSE = """
    x-plain: &plain {image: harness-base}
    services:
      main:
        command: sh -c "python3 -m http.server 9000 -d /data & sleep infinity"
        working_dir: /tmp
        environment: [MODE=$UNSET_HERE, "PRICE=$$${CPUS}"]
        extra_hosts: ["made-up.test:127.0.0.9"]
        tmpfs: /scratch:size=1m
        volumes: ["data:/data", "./given:/given:ro"]
        networks: [front]
        depends_on: {web: {condition: service_healthy}}
      seed:
        <<: *plain
        command: sh -c "sleep 0.3; grep here /data/private && echo $$WORD > /data/seeded"
        environment: {WORD: no}
        volumes: [data:/data, ./given/file:/data/private]
        networks: [back]
      web:
        build: {context: web, args: {PORT: 8080}}
        container_name: site
        ports: ["18080:8080"]
        volumes: [data:/srv]
        networks: {front: {aliases: [www]}, back: }
        depends_on: {seed: {condition: service_completed_successfully}}
        healthcheck: {test: [CMD, test, -f, /ready], interval: 10s}
      hidden:
        <<: *plain
        command: python3 -m http.server 80
        networks: [back]
    networks: {front: , back: }
    volumes: {data: }
"""
WEB = """
    FROM harness-base
    ARG PORT
    ENV PORT=$PORT
    CMD python3 -m http.server $PORT -d /srv & \\
        until bash -c ": > /dev/tcp/localhost/$PORT"; do sleep 0.1; done; cp /srv/seeded /ready; wait
"""


def compose(**services):
    return {
        "environment/docker-compose.yaml": yaml.safe_dump({"services": services}),
        "environment/memory.py": MEMORY,
    }


def leftovers(sweep):
    api, ours = docker.from_env().api, {"label": f"harness.sweep={sweep.path}"}
    return [*sweep.containers(), *api.networks(filters=ours), *(api.volumes(filters=ours)["Volumes"] or [])]


def test_a_compose_file_with_most_of_what_compose_offers(harness, tmp_path):
    solution = f"""
        {GET}
        echo mine > /data/note
        for name in web site www; do get http://$name:8080/note; done | xargs > seen
        get http://hidden/ || echo apart >> seen
        touch /given/more || echo read-only >> seen
    """
    check = f"""
        {GET}
        test "$(xargs < /tmp/seen)" = "mine mine mine apart read-only"
        test "$(get http://web:8080/seeded) $(get http://main:9000/note) $(cat /given/file)" = "no mine here"
        test "$PWD [$MODE] $PRICE $(stat -fc %T /scratch)" = '/tmp [] $1 tmpfs'
        test ! -s /data/private
        getent hosts made-up.test
    """
    files = {
        "environment/docker-compose.yaml": COMPOSE,
        "environment/web/Dockerfile": WEB,
        "environment/given/file": "here",
        "solution/solve.sh": script(solution),
    }
    write_harbor_task(tmp_path / "task", check, files=files)
    sweep = harness("run", "tasks=task", "agent=oracle")
    assert_full_marks(sweep)
    assert not leftovers(sweep)


@pytest.mark.parametrize(
    ("mains", "webs", "written", "served"),
    [
        ("./site/in/page:/page", "./site/in/page:/srv/page:ro", "/page", "page"),
        ("./site/in:/in", "./site:/srv:ro", "/in/page", "in/page"),
        ("./site:/site", "./site/in/page:/srv/page", "/site/in/page", "page"),
        ("./site/new:/new", "./site:/srv", "/new/page", "new/page"),
    ],
    ids=["one file", "a part of its folder", "a file of the agent's folder", "a part that is not there yet"],
)
def test_mounts_that_overlap_on_the_host_share_their_changes(attempt, mains, webs, written, served):
    web = {"image": "harness-base", "command": "python3 -m http.server 80 -d /srv", "volumes": [webs]}
    files = compose(main={"volumes": [mains]}, web=web) | {"environment/site/in/page": "old"}
    check = f"{GET}; get http://web/{served} | grep -x new"
    assert_full_marks(attempt(f"echo new > {written}", check, files=files))


@pytest.mark.parametrize("mode", ["rw", "ro"])
def test_a_folder_that_is_mounted_leaves_the_mounts_inside_it_alone(attempt, mode):
    """As in the usual `.:/app` with `/app/node_modules`."""
    main = {"volumes": [f"./site:/site:{mode}", "/site/modules"], "tmpfs": ["/site/tmp"]}
    files = compose(main=main) | {f"environment/site/{name}": "" for name in ("a", "modules/b", "tmp/c")}
    dockerfile = DOCKERFILE + "RUN mkdir -p /site/modules && touch /site/hidden /site/modules/installed"
    check = 'test "$(find /site -type f | sort | xargs)" = "/site/a /site/modules/installed"'
    assert_full_marks(attempt("", check, files=files, dockerfile=dockerfile))


def test_a_native_tasks_sidecar_outlives_rounds_and_is_graded_once(play):
    sweep = play(
        f"{GET}; get http://notes/$HARNESS_ROUND",
        files={"memory.py": MEMORY},
        services={"notes": NOTES},
        gates=[{"command": f"{GET}; get http://notes/gate | grep /2"}],
        grade={"command": f'{GET}; test "$(get http://notes/grade)" = "/1 /gate /2 /gate /grade"'},
    )
    assert_full_marks(sweep)
    assert sweep.outcome["rounds"] == 2


def test_tests_run_once_against_a_sidecar_and_cannot_be_run_again(attempt, harness):
    files = compose(notes=NOTES) | {"solution/solve.sh": None}
    check = f'{GET}; test "$(get http://notes/tests)" = "/agent /tests"'
    sweep = attempt(f"{GET}; get http://notes/agent; sleep 60 &", check, files=files)
    assert_full_marks(sweep)
    assert attempt("", check, files=files).result == NO_MARKS
    assert "sidecars" in harness("regrade", sweep.path).outcome["error"]


def test_a_separate_verifier_gets_what_is_collected_from_a_sidecar(attempt):
    toml = """
        artifacts = [{source = "/dump", service = "notes"}]
        [verifier]
        environment_mode = "separate"
        collect = [{service = "notes", command = "hostname > /dump"}]
    """
    files = compose(notes=NOTES | {"hostname": "own-name"})
    assert_full_marks(
        attempt("echo forged > /dump", "grep -x own-name /dump", toml=toml + SEALED, files=files)
    )


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"command": "sh -c 'echo out of luck; exit 3'"}, "'broken' ended with exit code 3:\nout of luck"),
        (
            {"command": "sleep 99", "healthcheck": {"test": "false", "interval": "50ms", "retries": 1}},
            "in the service 'broken', the health check never passed",
        ),
    ],
    ids=["ends", "unhealthy"],
)
def test_a_sidecar_that_does_not_come_up_is_an_error_and_no_zero(play, keys, error):
    sweep = play("true", services={"broken": {"image": "harness-base", **keys}})
    assert (sweep.outcome["score"], error in sweep.outcome["error"]) == (None, True), sweep.result
    assert not leftovers(sweep)


def test_sidecars_publish_nothing_and_a_kill_leaves_nothing_and_costs_no_zero(harness, tmp_path):
    services = {"notes": NOTES | {"ports": ["18081:80"], "volumes": [*NOTES["volumes"], "kept:/kept:ro"]}}
    gate = {"command": f"{GET}; get http://notes/ | grep /1 | grep /2"}
    write_task(tmp_path / "task", {"memory.py": MEMORY}, services=services, gates=[gate])
    agent = f"{GET}; ! get http://notes/$HARNESS_ROUND | grep '/1.*/2' || sleep 600"
    write_files(tmp_path, {"agent.sh": script(agent)})
    arguments = "run tasks=task agent=script agent.script=agent.sh limits.max_continuations=1 output=out"
    sweep, api = Sweep(tmp_path / "out"), docker.from_env().api
    with start_harness(*arguments.split(), cwd=tmp_path) as process:
        try:
            wait_for(lambda: len(sweep.events("round_started")) == 2)
            assert not any(port.get("PublicPort") for one in sweep.containers() for port in one["Ports"])
            [network] = api.networks(filters={"label": f"harness.sweep={sweep.path}"})
            assert network["Internal"]
        finally:
            process.send_signal(signal.SIGKILL)
    wait_for(lambda: all(one["State"] != "running" for one in sweep.containers()))
    resumed = harness("resume", sweep.path)
    assert (resumed.outcome["score"], "sidecars" in resumed.outcome["error"]) == (None, True), resumed.result
    assert not leftovers(sweep)


def test_forty_runs_at_once_each_get_a_network():
    async def hold():
        async with connect() as engine, AsyncExitStack() as stack:
            [owner] = engine.owner.labels.values()
            for number in range(40):
                await stack.enter_async_context(private_network(engine, f"harness-{owner}-{number}", {}))
            return engine.api.networks(filters={"label": f"harness.owner={owner}"})

    assert len({network["IPAM"]["Config"][0]["Subnet"] for network in asyncio.run(hold())}) == 40
