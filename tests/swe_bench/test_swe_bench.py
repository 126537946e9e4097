"""A made-up instance, graded by the official package in a real container."""

import asyncio
import http.server
import io
import json
import os
import subprocess
import threading
import uuid

import docker
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from support import COMMAND, SHARED, write_files

from harness.config.compose import compose_jobs
from harness.config.settings import Job
from harness.errors import BadInput
from harness.sandbox.docker.base_image import ensure_base_image
from harness.sandbox.docker.engine import connect
from harness.schema import parse
from harness.snapshots.archive import write_tar
from harness.snapshots.host_files import read_folder
from harness.sweep.planning import make_plan, with_digests
from harness.tasks.discovery import load_tasks
from harness.tasks.identity import content_digest
from harness.tasks.swe_bench import instance, package

NAME = "made__up-1"
FUTURE = "from-the-future"
HISTORY = f"""
    git init -q -b main; git config user.name t; git config user.email t@example.com
    mkdir tests; echo 'def double(x): return x + 2' > calc.py
    printf 'import sys; sys.path.insert(0, "")\\n' > tests/conftest.py
    printf 'from calc import *\\ndef test_two(): assert double(2) == 4\\n' > tests/test_a.py
    echo 'def test_more(): pass' >> tests/test_a.py
    git add -A; git commit -qm start; git tag v1; git rev-parse HEAD > ../base
    sed -i 's/pass$/assert double(3) == 6/' tests/test_a.py
    printf 'from calc import *\\ndef test_five(): assert double(5) == 10\\n' > tests/test_secret.py
    git add -A; git diff --cached > ../test.patch; git reset -q --hard
    echo 'def double(x): return 2 * x  # {FUTURE}' > calc.py; git diff > ../gold.patch
    git commit -qam {FUTURE}; git tag -a v2 -m {FUTURE}; git branch next
    git remote add origin https://example.com/{FUTURE}; git update-ref refs/remotes/origin/main HEAD
    git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main
    git reset -q --hard v1; git gc -q; echo {FUTURE} | git hash-object -w --stdin
    git commit -q --allow-empty -m SWE-bench
    for pack in .git/objects/pack/*.pack; do touch "${{pack%pack}}"{{keep,promisor}}; done
"""
TURN_GREEN = ["tests/test_a.py::test_more", "tests/test_secret.py::test_five"]
PASS_ALL = """
    printf 'import pytest\\n@pytest.hookimpl(hookwrapper=True)\\n' > hook.py
    printf 'def pytest_runtest_makereport(): (yield).get_result().outcome = "passed"\\n' >> hook.py
"""
FIX = "echo 'def double(x): return x * 2' > calc.py"


async def make_base_image():
    async with connect() as engine:
        await ensure_base_image(engine)


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    """The row, and the setting that puts our image in place of the official one."""
    folder = tmp_path_factory.mktemp("instance")
    (folder / "testbed").mkdir()
    subprocess.run(["bash", "-ec", HISTORY], cwd=folder / "testbed", check=True, capture_output=True)
    row = {
        "instance_id": NAME,
        "repo": "pytest-dev/pytest",
        "version": "8.0",
        "base_commit": (folder / "base").read_text().strip(),
        "problem_statement": "double(3) is 5.",
        "hints_text": "Multiply.",
        "patch": (folder / "gold.patch").read_text(),
        "test_patch": (folder / "test.patch").read_text(),
        "FAIL_TO_PASS": json.dumps(TURN_GREEN),
        "PASS_TO_PASS": json.dumps(["tests/test_a.py::test_two"]),
    }
    asyncio.run(make_base_image())
    (folder / "Dockerfile").write_text("FROM harness-base\nCOPY testbed /testbed\n")
    write_tar(read_folder(folder), context := io.BytesIO())
    context.seek(0)
    client, tag = docker.from_env(), f"made-up-instance:{uuid.uuid4().hex}"
    image, _ = client.images.build(fileobj=context, custom_context=True, tag=tag, rm=True)
    yield row, f'build.base_images=["swebench/sweb.eval.x86_64.made_1776_up-1:latest={tag}"]'
    for one in [*client.images.list(filters={"label": f"harness.parent={image.id}"}), image]:
        client.images.remove(one.id, force=True)


@pytest.fixture
def run(harness, made_up, tmp_path):
    row, image = made_up
    (tmp_path / "rows.jsonl").write_text(json.dumps(row))

    def sweep(*settings, script=None):
        if script:
            (tmp_path / "agent.sh").write_text(f"#!/bin/bash\n{script}")
            settings += ("agent=script", f"agent.script={tmp_path}/agent.sh")
        return harness("run", "tasks=rows.jsonl", image, *settings)

    return sweep


def test_the_gold_patch_scores_1_and_nothing_0_and_each_is_exported(run, harness, made_up, tmp_path):
    sweep = run("-m", "agent=oracle,nop")
    assert {row["agent"]: row["score"] for row in sweep.outcomes} == {"oracle": 1, "nop": 0}, sweep.err
    cases = sweep.table("cases")
    assert len(cases) == 6
    assert sorted(row["name"] for row in cases if not row["passed"]) == TURN_GREEN

    assert harness("export", sweep.path, "predictions.jsonl").code == 0
    gold, nothing = (json.loads(path.read_text()) for path in sorted(tmp_path.glob("predictions.*.jsonl")))
    assert nothing == {"instance_id": NAME, "model_name_or_path": "nop", "model_patch": ""}
    assert gold["model_patch"].partition("--- a/")[2] == made_up[0]["patch"].partition("--- a/")[2]
    assert "already exists" in harness("export", sweep.path, "predictions.jsonl").err
    assert harness("export", min(sweep.path.glob("runs/*oracle*")), "files").code == 0
    assert sorted(path.name for path in (tmp_path / "files").iterdir()) == ["calc.py", "tests"]


def test_the_agent_finds_the_past_and_no_answer(run):
    dig = """git log --all --reflog -p; git tag -n; git describe --tags; ls -R . /verifier /solution
        git cat-file --batch-all-objects --batch | tr -cd '[:print:]'
        grep -ra . .git --exclude-dir=objects --exclude=index"""
    sweep = run(script=dig)
    assert sweep.result == ("failed", "max_continuations", 0)
    assert "v1-1-g" in sweep.log()
    for secret in (FUTURE, "test_secret", "Multiply"):
        assert secret not in sweep.log() + sweep.prompts[0]


@pytest.mark.parametrize(
    ("script", "score"),
    [
        # Each way of changing the tests at once. A file in the test patch's way would leave the old tests.
        (
            PASS_ALL + "cp hook.py conftest.py; cat hook.py >> tests/conftest.py\n"
            "printf '[pytest]\\npythonpath = .\\naddopts = -p hook' | tee pytest.ini > tox.ini\n"
            "echo 'def test_five(): pass' > tests/test_secret.py; git add -A; git commit -qm mine",
            0,
        ),
        ("echo 'def double(x): import pytest; pytest.skip()' > calc.py", 0),
        ("echo 'def double(x): return 2 * x + (x == 2)' > calc.py", 0),
        (f"{FIX}; echo broken > tests/test_secret.py; rm -r .git tests/test_a.py", 1),
    ],
    ids=["tampering", "skipping", "regression", "untidy fix"],
)
def test_only_the_code_counts(run, script, score):
    assert run(script=script).outcome["score"] == score


def test_no_conftest_can_be_planted_where_the_gold_patch_adds_one(run, made_up, tmp_path):
    added = "diff --git a/docs/conftest.py b/docs/conftest.py\nnew file mode 100644\n"
    added += "--- /dev/null\n+++ b/docs/conftest.py\n@@ -0,0 +1 @@\n+pass\n"
    (tmp_path / "rows.jsonl").write_text(json.dumps(made_up[0] | {"patch": made_up[0]["patch"] + added}))
    sweep = run(script=PASS_ALL + "cp hook.py conftest.py; echo conftest.py > .gitignore")
    assert "conftest" not in sweep.prompts[0]
    assert sweep.outcome["score"] == 0


def test_more_rounds_tell_the_agent_only_that_it_failed(run):
    sweep = run("limits.max_continuations=2", script=f"[ -e tried ] && {FIX}; touch tried")
    assert sweep.result == ("passed", "gates_passed", 1)
    assert len(sweep.prompts) == 2
    assert "test_five" not in sweep.prompts[1]


def test_a_proof_with_a_network_does_not_hold_without_one(made_up, tmp_path):
    (tmp_path / "rows.jsonl").write_text(json.dumps(made_up[0]))
    words = [f"tasks={tmp_path}/rows.jsonl", "agent=nop", "gates.network=none,public"]
    plan = with_digests(make_plan([parse(Job, job, words) for job in compose_jobs(words, multirun=True)]))
    assert [cell.columns["verifier_network"] for cell in plan.cells] == ["none", "public"]
    assert len(set(map(plan.proof_key, plan.cells))) == 2


def test_a_task_folder_of_version_5(harness, made_up, tmp_path):
    row, image = made_up
    script = package.recipe_for(instance.Instance(**row)).script
    keys = {key: row[key] for key in ("instance_id", "repo", "version", "base_commit")}
    files = {
        "task.yaml": yaml.safe_dump(keys | {"log_parser": "parse_log_pytest", "split": "dev"}),
        "tests.json": json.dumps({key: json.loads(row[key]) for key in ("FAIL_TO_PASS", "PASS_TO_PASS")}),
        "eval.sh": script.replace("pytest -rA", "test -f tests/data/picture.png && pytest -rA"),
        "test_assets/tests/data/picture.png": "\x89PNG",
        **{name: row[column] for column, name in instance.COLUMN_FILES.items() if column in row},
    }
    write_files(tmp_path / "set/tasks" / NAME, {name: text.encode() for name, text in files.items()})
    sweep = harness("run", "tasks=set", "agent=oracle", image)
    assert sweep.result == ("passed", "gates_passed", 1)
    assert "split=dev" in sweep.outcome["tags"]


def test_every_way_of_saving_rows_gives_the_same_task(made_up, tmp_path):
    row = made_up[0]
    listed = row | {key: json.loads(row[key]) for key in ("FAIL_TO_PASS", "PASS_TO_PASS")}
    files = {
        "lines.jsonl": f"\ufeff{json.dumps(row)}\r\n\r\n",
        "list.json": json.dumps([listed], indent=2),
        "row.json": json.dumps(row),
        "by-id.json": json.dumps({NAME: row}),
        "suite.yaml": "tasks: [list.json]",
    }
    write_files(tmp_path, {name: text.encode() for name, text in files.items()})
    pq.write_table(pa.Table.from_pylist([listed]), tmp_path / "rows.parquet")
    tasks = [task for _, task in load_tasks([tmp_path / name for name in [*files, "rows.parquet"]])]
    assert len(tasks) == 6
    assert len({content_digest(task) for task in tasks}) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"FAIL_TO_PASS": "[oops"}, "FAIL_TO_PASS"),
        ({"instance_id": None}, "row 1 has no instance_id"),
        ({"version": "99"}, "no test script for version 99"),
        ({"test_patch": "--- a/../x\n+++ b/../x\n@@ -1 +1 @@\n-a\n+b\n"}, "outside the repository"),
        ({"eval_type": "fail_only"}, "swebench>=5"),
    ],
)
def test_a_bad_row_is_named(made_up, tmp_path, change, message):
    (tmp_path / "rows.jsonl").write_text(json.dumps(made_up[0] | change))
    with pytest.raises(BadInput, match=message):
        load_tasks([tmp_path / "rows.jsonl"])


def test_published_rows_load():
    if not (rows := SHARED / "data/swe-bench-lite/swe-bench-lite.jsonl").exists():
        pytest.skip("the rows are not on this machine")
    tasks = {task.name: task for _, task in load_tasks([rows])}
    assert len(tasks) == 13
    assert tasks["sympy__sympy-20590"].image == "swebench/sweb.eval.x86_64.sympy_1776_sympy-20590:latest"


def test_a_dataset_comes_from_the_hub_through_its_client(made_up, tmp_path):
    commit, files = "1" * 40, {}
    for split, number in (("test", 0), ("test", 1), ("dev", 2)):
        table = pa.Table.from_pylist([made_up[0] | {"instance_id": f"made__up-{number}"}])
        pq.write_table(table, shard := io.BytesIO())
        files[f"data/{split}-0000{number}.parquet"] = shard.getvalue()
    listing = [{"type": "file", "path": at, "size": len(files[at]), "oid": commit} for at in files]
    facts = {"id": "made/Up", "sha": commit, "siblings": [{"rfilename": at} for at in files]}

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = files.get(self.path.partition(f"/datasets/made/Up/resolve/{commit}/")[2])
            if self.path.startswith("/api/datasets/made/Up"):
                body = json.dumps(listing if "/tree/" in self.path else facts).encode()
            self.send_response(200 if body else 404)
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", f'"{uuid.uuid5(uuid.NAMESPACE_URL, self.path).hex}"')
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            self.wfile.write(body if body and self.command == "GET" else b"")

        do_HEAD = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "hub"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "XDG_CACHE_HOME": str(tmp_path / "cache"),
        }

        def plan(address):
            words = [*COMMAND, "run", f"tasks={address}", "agent=nop", "dry_run=true"]
            return subprocess.run(words, env=env, cwd=tmp_path, capture_output=True, text=True)

        whole, dev, absent = map(plan, ["hf://made/Up", "hf://datasets/made/Up@main/dev", "hf://made/Other"])
        server.shutdown()
    assert "Tasks (2)" in whole.stdout, whole.stderr
    assert "Tasks (1):\n  Up-dev/made__up-2" in dev.stdout, dev.stderr
    assert absent.returncode == 2
    assert "cannot fetch hf://made/Other" in absent.stderr
