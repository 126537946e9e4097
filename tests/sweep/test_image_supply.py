"""Images are pulled a little ahead of need, and only a sweep's own are removed to make room."""

import re

import docker
import pytest
from registries import loopback_registry, sha
from support import write_files, write_task

NAMES = ["a", "b", "c", "d", "e", "f"]


@pytest.fixture
def registry(tmp_path):
    with loopback_registry() as server:
        for name in NAMES:
            write_task(
                tmp_path / "suite" / name,
                image=server.publish(name),
                setup=": > done" * (name == "b") or None,
            )
        write_files(tmp_path, {"agent.sh": "#!/bin/bash\n: > done"})
        yield server


RUN = ["run", "tasks=suite", "agent=script", "agent.script=agent.sh", "concurrency=1"]


def test_a_full_disk_costs_only_the_sweeps_own_images(harness, registry, caplog):
    docker.from_env().api.pull(registry.image("a"))
    sweep = harness(*RUN, "attempts=2", "build.keep_free_gb=1e9")
    assert [row["status"] for row in sweep.outcomes] == ["passed"] * 12, sweep.err
    # A fetch that lags behind the runs finds more that it may remove.
    assert {"a", "f"} <= set(registry.present()) <= {"a", "d", "e", "f"}
    steps = re.findall(r"(Pulling|Removed) \S+/(\w)", caplog.text)
    assert sorted(steps[:3]) == [("Pulling", name) for name in "bcd"]
    for removed, pulled in ("be", "cf"):
        assert steps.index(("Removed", removed)) < steps.index(("Pulling", pulled))
    assert f"/b@{sha(registry.contents['b'])}" in caplog.text


def test_with_room_to_spare_all_stay(harness, registry):
    assert harness(*RUN, "exclude=[e,f]", "build.keep_free_gb=0").code == 0
    assert registry.present() == ["a", "b", "c", "d"]
