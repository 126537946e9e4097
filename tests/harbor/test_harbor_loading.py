import json

import pytest
from harbor_tasks import SEALED, write_harbor_task
from hypothesis import given
from hypothesis import strategies as st
from support import write_files, write_task

from harness.errors import BadInput
from harness.sweep.checks.task_support import host_gpus
from harness.tasks.discovery import load_tasks
from harness.tasks.harbor.keys import EnvironmentKeys
from harness.tasks.identity import content_digest
from harness.tasks.task import Task


@pytest.fixture
def load(tmp_path):
    def one(toml="", **parts):
        [(_, task)] = load_tasks([write_harbor_task(tmp_path / "task", toml=toml, **parts)])
        assert Task.model_validate_json(task.model_dump_json()) == task
        return task

    return one


def test_the_defaults_are_one_round_with_hidden_tests(load):
    task = load()
    [tests] = task.gates
    assert (task.limits.max_continuations, task.limits.max_turns, task.limits.timeout_s) == (0, None, None)
    assert (task.isolation, task.network, task.workdir, task.user) == ("filesystem", "public", None, None)
    assert (tests.timeout_s, tests.feedback, tests.network, tests.private) == (600, "status", "public", True)


def test_older_keys(load):
    task = load("""
        version = "1.0"
        [agent]
        timeout_sec = 90
        user = 1000
        [environment]
        memory = "1.5G"
        storage = "20G"
        allow_internet = false
        gpus = 0
        mcp_servers = []
    """)
    assert (task.resources.memory_mb, task.resources.disk_mb, task.resources.gpus) == (1536, 20480, 0)
    assert (task.network, task.user, task.limits.timeout_s) == ("none", "1000", 90)


@given(st.integers(1, 999), st.sampled_from(["G", "g", " G"]))
def test_a_size_means_the_same_in_either_spelling(number, unit):
    assert EnvironmentKeys(memory=f"{number}{unit}") == EnvironmentKeys(memory_mb=number * 1024)


@pytest.mark.parametrize(
    ("toml", "agent", "verifier"),
    [
        ('[agent]\nnetwork_mode = "no-network"', "none", "public"),
        ('[verifier]\nnetwork_mode = "no-network"', "public", "none"),
        ('[verifier]\nnetwork_mode = "public"\n' + SEALED, "none", "public"),
        ('[environment]\nallow_internet = false\nnetwork_mode = "public"', "public", "public"),
        ('[verifier]\nenvironment_mode = "separate"\n' + SEALED, "none", "none"),
        ("[verifier.environment]\ncpus = 1\n" + SEALED, "none", "public"),
        ('[agent]\nnetwork_mode = "allowlist"\nallowed_hosts = ["B.org.", "localhost"]', ["b.org"], "public"),
        ('[environment]\nnetwork_mode = "allowlist"\nallowed_hosts = ["*.a.org"]', ["*.a.org"], ["*.a.org"]),
        ('[verifier]\nnetwork_mode = "allowlist"', "public", "none"),
    ],
)
def test_the_network_goes_by_phase(load, toml, agent, verifier):
    task = load(toml)
    assert (task.network, task.gates[0].network) == (agent, verifier)


def test_only_leading_canaries_are_cut(load):
    text = "<!-- CANARY 1 -->\n# harbor-canary GUID\n\nFeed the canary.\n# canary\n"
    assert load(files={"instruction.md": text}).instruction == "Feed the canary.\n# canary"


def test_a_prebuilt_image_beats_a_dockerfile(load):
    task = load('[environment]\ndocker_image = "some/image:1"')
    assert (task.image, task.workspace) == ("some/image:1", None)


@pytest.mark.parametrize(
    ("toml", "files", "message"),
    [
        ("[agent", {}, "not valid TOML"),
        ('[environment]\nnetwork_mod = "no-network"', {}, "did you mean 'network_mode'"),
        ("[environment]\nnetwork = false", {}, "did you mean 'network_mode'"),
        ("[environment]\nallow_internt = false", {}, "did you mean 'allow_internet'"),
        ("[enviroment]\ncpus = 1", {}, "did you mean 'environment'"),
        ('[agent]\nnetwork_mode = "none"', {}, "'no-network'"),
        ('[environment]\nmemory = "2G"\nmemory_mb = 1', {}, "disagree"),
        ('[environment]\nmemory = "lots"', {}, "needs a unit"),
        ("[agent]\ntimeout_sec = nan", {}, "agent.timeout_sec"),
        ('[agent]\nnetwork_mode = "allowlist"\nallowed_hosts = ["a.org:80"]', {}, "is not a host"),
        ('artifacts = [{source = "/a", service = "db"}]', {}, "names the service 'db'"),
        ("agent = 3", {}, "expected a mapping"),
        ("", {"tests/test.sh": None}, "no tests/test.sh"),
        ("", {"instruction.md": None}, "instruction.md"),
        ("", {"environment/Dockerfile": None}, "environment/Dockerfile"),
    ],
)
def test_mistakes_are_explained(load, toml, files, message):
    with pytest.raises(BadInput, match=message):
        load(toml, files=files)


def test_all_broken_tasks_are_named_before_anything_runs(harness, tmp_path):
    write_harbor_task(tmp_path / "suite/sound")
    write_harbor_task(tmp_path / "suite/malformed", toml="[environment")
    write_harbor_task(tmp_path / "suite/misspelt", toml='[environment]\nnetwrok_mode = "no-network"')
    sweep = harness("run", "tasks=suite", "agent=nop")
    assert sweep.code == 2
    assert "malformed/task.toml" in sweep.err
    assert "misspelt/task.toml: unknown key 'environment.netwrok_mode'" in sweep.err
    assert not sweep.path.exists()
    assert "skip_unsupported=true" in sweep.err
    rest = harness("run", "tasks=suite", "agent=nop", "skip_unsupported=true")
    skipped = json.loads((rest.path / "plan.json").read_text())["skipped"]
    assert (rest.outcome["task"], list(skipped)) == ("sound", ["suite/malformed", "suite/misspelt"])
    assert "not valid TOML" in skipped["suite/malformed"]
    assert harness("run", "tasks=suite/malformed", "agent=nop", "skip_unsupported=true").code == 2


def test_tasks_are_found_at_any_depth_and_namesakes_keep_their_paths(tmp_path):
    for place in ("top", "a/b/c/deep", "a/twin", "b/twin", "top/tests/fixture", ".git/x", "a/node_modules/x"):
        write_harbor_task(tmp_path / "set" / place)
    (tmp_path / "set/a/b/loop").symlink_to(tmp_path / "set")
    keys = [task.key for _, task in load_tasks([tmp_path / "set"])]
    assert keys == ["set/deep", "set/a/twin", "set/b/twin", "set/top"]
    assert len(load_tasks([tmp_path / "set"], only=["b/twin"])) == 1


def test_terminal_bench_1_is_named_once_with_the_way_to_convert_it(harness, tmp_path):
    for name in ("a", "b"):
        write_files(tmp_path / "old" / name, {"task.yaml": "instruction: x\nparser_name: pytest\n"})
    for source in ("old", "old/a"):
        refused = harness("run", f"tasks={source}", "agent=nop")
        assert (refused.code, refused.err.count("Convert it with `harbor task migrate`")) == (2, 1)


def test_a_key_of_the_authors_own_is_named_once_and_ignored(harness, tmp_path, caplog):
    for name in ("a", "b"):
        write_harbor_task(tmp_path / "suite" / name, toml=SEALED + "colour = 1")
    sweep = harness("run", "tasks=suite", "agent=nop", "dry_run=true")
    assert sweep.code == 0
    assert caplog.text.count("a, b: the unknown key 'environment.colour' is ignored") == 1


def test_what_cannot_be_honoured_is_named_and_can_be_skipped(harness, tmp_path, caplog):
    privileged = "services: {main: {privileged: true}}"
    unsupported = {
        "windows": ('[environment]\nos = "Windows"', {}, "Windows"),
        "compose": ("", {"environment/docker-compose.yaml": privileged}, "a privileged container"),
        "gpus": (f"{SEALED}gpus = {host_gpus() + 1}", {}, f"{host_gpus() + 1} GPU"),
    }
    for name, (toml, files, _) in unsupported.items():
        write_harbor_task(tmp_path / "suite" / name, toml=toml, files=files)
    write_harbor_task(tmp_path / "suite/plain")
    write_task(tmp_path / "suite/native")

    refused = harness("run", "tasks=suite", "agent=nop")
    assert (refused.code, refused.path.exists()) == (2, False)
    assert "skip_unsupported=true" in refused.err
    rest = harness("run", "tasks=suite", "agent=nop", "skip_unsupported=true")
    assert [row["task"] for row in rest.outcomes] == ["native", "plain"]
    skipped = json.loads((rest.path / "plan.json").read_text())["skipped"]
    for name, (_, _, reason) in unsupported.items():
        assert f"suite/{name} needs {reason}" in refused.err
        assert f"Skipped: suite/{name} needs {reason}" in caplog.text
        assert reason in skipped[f"suite/{name}"]
    assert harness("run", "tasks=suite/gpus", "agent=oracle", "resources.gpus=0").outcome["score"] == 1
    assert harness("run", "tasks=suite/windows", "agent=nop", "skip_unsupported=true").code == 2


def test_the_multiplier_scales_a_tasks_own_limits_and_no_override(harness, tmp_path):
    toml = "[agent]\ntimeout_sec = 10\n[verifier]\ntimeout_sec = 0.1\n" + SEALED + "build_timeout_sec = 0.3"
    write_harbor_task(tmp_path / "task", "sleep 0.5", toml=toml)
    settings = ["tasks=task", "agent=nop", "timeout_multiplier=1000"]
    sweep = harness("run", "-m", *settings, "limits.timeout_s=null,7")
    assert {(row["score"], row["timeout_s"]) for row in sweep.outcomes} == {(1, 10_000), (1, 7)}
    assert json.loads(sweep.outcomes[0]["entry_settings"])["timeout_multiplier"] == 1000
    assert harness("run", *settings[:2], "timeout_multiplier=0").code == 2


def test_the_digest_follows_the_files_and_not_their_place(tmp_path):
    def digest(name, **parts):
        return content_digest(load_tasks([write_harbor_task(tmp_path / name / "task", **parts)])[0][1])

    assert digest("here") == digest("there") != digest("edited", check="true")
