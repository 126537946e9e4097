"""Reading Compose files, and naming what cannot be honoured."""

import pytest
from harbor_tasks import write_harbor_task
from hypothesis import given
from hypothesis import strategies as st
from support import write_task

from harness.errors import BadInput
from harness.tasks.compose.variables import Variables
from harness.tasks.discovery import load_tasks
from harness.tasks.host_variables import wanted_by
from harness.tasks.identity import content_digest
from harness.tasks.task import HostVariable, Task


@pytest.fixture
def load(tmp_path):
    def one(services, toml="", name="task", **files):
        files = {f"environment/{name}": text for name, text in files.items()}
        files["environment/docker-compose.yaml"] = f"services: {{{services}}}"
        [(_, task)] = load_tasks([write_harbor_task(tmp_path / name / "task", toml=toml, files=files)])
        assert Task.model_validate_json(task.model_dump_json()) == task
        return task

    return one


@pytest.mark.parametrize(
    ("keys", "need"),
    [
        ("privileged: true", "a privileged container (service db)"),
        ("network_mode: host", "host networking (service db)"),
        ("extra_hosts: [a=host-gateway]", "host networking (service db)"),
        ("volumes: ['/srv/made-up:/a']", "a mount of the host's /srv/made-up, outside the task (service db)"),
        ("volumes: ['../../x:/a']", "a mount of the host's ../../x, outside the task (service db)"),
        ("volumes: ['~/x:/a']", "a mount of the host's ~/x, outside the task (service db)"),
        ("volumes: [{type: bind, source: link, target: /a}]", "a mount of the host's link, outside the task"),
        ("env_file: ../../x", "the file ../../x, outside the task (service db)"),
        ("build: ../..", "a build from ../.., outside the task (service db)"),
        ("cap_add: [SYS_ADMIN]", "the capability SYS_ADMIN (service db)"),
        ("pid: host", "the Compose key 'services.db.pid'"),
        ("networks: {a: {ipv4_address: 10.0.0.2}}", "the Compose key 'services.db.networks.a.ipv4_address'"),
    ],
)
def test_what_would_reach_beyond_the_task_is_refused_by_name(load, tmp_path, keys, need):
    (tmp_path / "task/task/environment").mkdir(parents=True)
    (tmp_path / "task/task/environment/link").symlink_to(tmp_path)
    [unsupported] = load(f"db: {{image: a, {keys}}}").unsupported
    assert unsupported.startswith(need)


@pytest.mark.parametrize(
    ("services", "message"),
    [
        ("db: {}", "needs `image` or `build`"),
        ("db: {build: nowhere}", "which does not exist"),
        ("redis: {image: a}, main: {depends_on: [rediss]}", "did you mean 'redis'"),
        ("a: {image: a, depends_on: [b]}, b: {image: a, links: [a]}", "in a circle"),
        ("a: {image: a, healthcheck: {interval: 5}}", "not a duration"),
        ("a: {image: '${A'}", "broken"),
        ("a: {image: '${A:?}'}", "needs the variable A"),
        ("a: [", "not valid YAML"),
    ],
)
def test_mistakes_are_explained(load, services, message):
    with pytest.raises(BadInput, match=f"docker-compose.yaml.*{message}"):
        load(services)


def test_main_is_as_harbor_would_merge_it(load):
    main = """main: {
        build: {context: '${CONTEXT_DIR}'}, image: '${MAIN_IMAGE_NAME}', ports: [22:22],
        environment: {A: compose, B: on, C: 1.10, KEY: '${KEY}', D: $FROM_FILE},
        deploy: {resources: {limits: {cpus: '${CPUS}', memory: 1g}}}}"""
    task = load(main, '[environment]\nenv = {A = "toml"}', **{".env": 'FROM_FILE="a b" # c'})
    assert task.env == {
        "A": "toml",
        "B": "on",
        "C": "1.10",
        "KEY": HostVariable(name="KEY", default=""),
        "D": "a b",
    }
    assert (task.image.path.name, task.resources.cpus, task.resources.memory_mb) == ("Dockerfile", None, 1024)
    assert (task.sidecars, task.network) == ({}, "public")
    assert load("main: {network_mode: none}").network == "none"


def test_a_sidecars_files_and_variables_count(load):
    sidecar = "db: {image: a, volumes: ['./init:/init'], environment: [TOKEN]}"
    here, there, edited = (load(sidecar, name=name, init=text) for name, text in ("ax", "bx", "cy"))
    assert content_digest(here) == content_digest(there) != content_digest(edited)
    assert [variable.name for variable in wanted_by(here)] == ["TOKEN"]


@pytest.mark.parametrize(
    ("services", "message"),
    [
        ({"db": {"image": "a", "privileged": True}}, "a privileged container"),
        ({"db": {"image": "a", "enviroment": {"A": 1}}}, "did you mean 'environment'"),
        ({"main": {"image": "a"}}, "takes no `image`"),
        ({"main": {"volumes": ["v:/workspace:ro"]}}, "cannot hold the workdir"),
        ({"db": {"image": "a", "volumes": [".:/all"]}}, "heldout"),
    ],
)
def test_a_native_task_is_refused_likewise(tmp_path, services, message):
    with pytest.raises(BadInput, match=message):
        load_tasks([write_task(tmp_path / "task", {"heldout/answer": ""}, services=services)])


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *[("$A ${A} $$A $ 5$", "a a $A $ 5$"), ("${B:-x}${EMPTY:-y}${EMPTY-z}", "xy")],
        *[("${A:+x}${B+y}${EMPTY+z}", "xz"), ("${B:-${C:-${A}}}!", "a!")],
    ],
)
def test_variables_are_filled_in_as_compose_does(typed, meant):
    assert Variables({"A": "a", "EMPTY": ""}).text(typed) == meant


@given(st.text("$A{}:-", max_size=10))
def test_doubled_dollars_keep_any_text(text):
    assert Variables({"A": "a"}).value(text.replace("$", "$$")) == text
