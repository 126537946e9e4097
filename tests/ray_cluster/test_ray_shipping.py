"""What reaches a node is the task that the driver has."""

import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from support import write_files, write_task

from harness.config.compose import compose_jobs
from harness.config.settings import Job
from harness.records.layout import SweepFolder
from harness.sweep.executors.ray import shipping
from harness.sweep.inputs import relocated, with_own_copies
from harness.sweep.planning import make_plan
from harness.tasks.identity import content_digest


def plan_of(*arguments):
    [config] = compose_jobs(list(arguments), multirun=False, config_dir=None, config_name=None)
    return make_plan([Job.model_validate(config)])


def shipped(plan, node):
    node.mkdir()
    plan = with_own_copies(plan, SweepFolder(node.with_name("sweep")))
    with (node / "archive").open("w+b") as archive:
        shipping.pack(shipping.inputs_of(plan), archive)
    shipping.unpack(node / "archive", node)
    return relocated(plan, lambda path: node / shipping.slot(path))


names = st.text("aé -*", min_size=1, max_size=60)
files = st.tuples(st.sampled_from([b"", b"\0\xff", b"#!/bin/sh\r\n"]), st.sampled_from([0o444, 0o644, 0o777]))
links = st.sampled_from(["/etc/passwd", "missing", "."])


@settings(max_examples=15)
@given(st.dictionaries(names, files | links, max_size=6))
def test_a_task_has_the_same_digest_on_a_node(workspace):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        recipe = {"Dockerfile": "FROM harness-base\nCOPY data /data\n", "data": "1", "verifier/check": "x"}
        gates = [{"command": "cat /verifier/check", "private": True}]
        folder = write_task(root / "driver" / "task", recipe, gates=gates)
        (folder / "workspace" / "empty").mkdir(parents=True)
        for name, content in workspace.items():
            path = folder / "workspace" / name
            if isinstance(content, str):
                path.symlink_to(content)
            else:
                path.write_bytes(content[0])
                path.chmod(content[1])
        plan = plan_of(f"tasks={folder}", "agent=nop")
        before = content_digest(plan.task_of(plan.cells[0]))
        moved = shipped(plan, root / "node")
        (root / "driver").rename(root / "gone")
        assert content_digest(moved.task_of(moved.cells[0])) == before


def test_an_agents_folder_goes_without_what_is_never_installed(tmp_path):
    source = write_files(tmp_path / "agent", {"a.js": "", ".git/HEAD": "", "node_modules/b": "", "lib/c": ""})
    task = write_task(tmp_path / "task")
    plan = plan_of(f"tasks={task}", "agent=prime_agent", f"agent.from={source}", "model=scripted/demo")
    [entry] = shipped(plan, node := tmp_path / "node").entries
    assert entry.agent.source.is_relative_to(node)
    assert sorted(path.name for path in entry.agent.source.iterdir()) == ["a.js", "lib"]
    assert (scripts := Path(entry.model.provider.scripts)).is_relative_to(node)
    assert (scripts / "demo.yaml").is_file()
