"""An agent of the user's own, in one YAML file: its install, its values and its rounds."""

import json
import subprocess

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import REPOSITORY, write_files, write_task

from harness.agents.cli import registries
from harness.agents.cli.placeholders import fill

CALL = """\
import json, os, sys, urllib.request
path = os.environ["HARNESS_STATE"] + "/said"
print(sys.stdin.read(), file=open(path, "a"))
body = {"model": "any", "messages": [{"role": "user", "content": open(path).read()}]}
url = json.load(open(os.environ["HARNESS_STATE"] + "/etc/config.json"))["url"]
urllib.request.urlopen(url + "/chat/completions", json.dumps(body).encode()).read()
"""
CLI = {
    "install": "date +%s%N > stamp",
    "protocols": {"messages": {"WORD": "second"}, "chat": {"WORD": "first"}},
    "reasoning": {"high": "deep"},
    "files": {"call.py": CALL, "etc/config.json": {"url": "${HARNESS_URL}/v1"}},
    "setup": 'call() { python3 "$HARNESS_STATE/call.py"; }',
    "check": "python3 --version",
    "first": 'call; cat "$HARNESS_INSTALL/stamp"; touch done',
    "resumable": 'test -f "$HARNESS_STATE/said"',
    "resume": "call; touch done",
}


@pytest.fixture
def run(harness, hosted, tmp_path, caplog):
    """Plays the agent above, with changes to its `cli` section."""
    write_task(tmp_path / "task")

    def sweep(*arguments, tasks="task", model=None, **changes):
        agent = {"name": "mine", "version": "1", "kind": "cli", "cli": CLI | changes}
        write_files(tmp_path, {"configs/agent/mine.yaml": yaml.safe_dump(agent).encode()})
        settings = [f"tasks={tasks}", "agent=mine", *(model or hosted.model()), *arguments]
        caplog.clear()
        played = harness("run", "--config-dir", tmp_path / "configs", *settings)
        played.err += caplog.text  # pytest takes the log that a user would see there
        return played

    return sweep


def test_ten_runs_share_one_install_and_so_does_the_next_sweep(run):
    ten, one = run("attempts=10"), run()
    assert [row["status"] for row in ten.outcomes] == ["passed"] * 10
    assert {log.read_text() for log in ten.path.glob("runs/*/rounds/1/agent.log")} == {one.log()}
    assert ten.err.count("Installing") <= 1
    assert "Installing" not in one.err
    assert run("agent.version=v2").log() != one.log()


def test_a_broken_installer_is_one_error_and_no_scores(run, hosted):
    for _ in range(2):  # What it left behind is not taken for an install.
        sweep = run("attempts=10", install="touch stamp; echo no such package; false | cat; echo went on")
        assert sweep.code == 2
        assert sweep.err.count("mine 1 could not be installed") == 1
        assert "no such package" in sweep.err
        assert "went on" not in sweep.err
        assert not sweep.path.exists()
    assert not hosted.calls


def test_an_install_has_this_machines_mirror_and_certificates_but_keeps_no_password(
    run, monkeypatch, tmp_path
):
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:made-up-password@mirror.invalid/simple")
    pem = "-----BEGIN CERTIFICATE-----\nTWFkZVVw\n-----END CERTIFICATE-----\n"
    write_files(
        tmp_path, {"ca.pem": pem + "-----BEGIN PRIVATE KEY-----\nU2VjcmV0\n-----END PRIVATE KEY-----\n"}
    )
    report = 'echo "$PIP_INDEX_URL key=$MADE_UP_KEY."; grep -e TWFkZVVw -e U2VjcmV0 "$SSL_CERT_FILE"; exit 1'
    shown = run("build.ca_certificates=ca.pem", install=report).err
    assert "https://[hidden]mirror.invalid/simple key=.\nTWFkZVVw" in shown
    assert "U2VjcmV0" not in shown
    careless = run(install='echo "$PIP_INDEX_URL" > lock-file')
    assert careless.code == 2
    assert "left a registry's password" in careless.err
    assert "lock-file" in careless.err


def test_tokens_and_logins_are_secrets():
    passed = {
        "npm_config_//mirror.invalid/:_authToken": "abc",
        "https_proxy": "http://u:p@ss@proxy.invalid:1",
    }
    assert registries.secrets(passed | {"no_proxy": "a,b"}) == ["abc", "u:p@ss@"]


def test_an_image_that_cannot_run_it_is_named_before_the_sweep(run, hosted, tmp_path):
    write_task(tmp_path / "suite/fit")
    for name in ("bare1", "bare2"):
        write_task(tmp_path / "suite" / name, {"Dockerfile": "FROM harness-base\nRUN rm /usr/bin/python3"})
    sweep = run(tasks="suite")
    assert sweep.code == 2
    assert "mine cannot run in the image of bare1,bare2: its check exited 127" in sweep.err
    assert "'exclude=[bare1,bare2]'" in sweep.err
    assert not hosted.calls
    assert run("exclude=[bare1,bare2]", tasks="suite").result == ("passed", "gates_passed", 1)


def test_in_a_later_image_it_is_that_tasks_error(run, tmp_path, monkeypatch):
    monkeypatch.setattr("harness.sweep.checks.agents_start.IMAGES_TRIED", 1)
    write_task(tmp_path / "suite/fit")
    write_task(tmp_path / "suite/later", {"Dockerfile": "FROM harness-base\nRUN rm /usr/bin/python3"})
    fit, later = sorted(run(tasks="suite").outcomes, key=lambda row: row["task"])
    assert (fit["score"], later["status"], later["score"]) == (1, "error", None)
    assert "mine cannot run in the image of later" in later["error"]


def test_an_image_that_does_not_build_is_only_that_tasks_error(run, tmp_path):
    write_task(tmp_path / "suite/fit")
    write_task(tmp_path / "suite/broken", {"Dockerfile": "FROM harness-base\nRUN exit 7"})
    sweep = run(tasks="suite")
    assert sweep.code == 3
    assert {row["task"]: row["status"] for row in sweep.outcomes} == {"fit": "passed", "broken": "error"}


def test_values_arrive_as_they_are(run, hosted):
    name = """a"b'c $(touch oops) `x` \\ {y}"""
    model = [*hosted.model(name)[1:], "model='mock/" + name.replace("'", "\\'") + "'"]
    config = {
        "url": "${HARNESS_URL}/v1",
        "${HARNESS_MODEL}": ["${HARNESS_CONTEXT_WINDOW}", "${HARNESS_THINKS}", "${HARNESS_WORD}", "${HOME}"],
        "unset": "${HARNESS_MAX_OUTPUT_TOKENS}",
    }
    sweep = run(
        *("reasoning=high", "context_window=5000"),
        model=model,
        files=CLI["files"] | {"etc/config.json": config},
        env={"MINE": "${HARNESS_REASONING}:${HARNESS_MODEL}", "UNSET": "${HARNESS_PROVIDER}"},
        first='call; touch done; printf "%s\\n" "$MINE" "${UNSET-unset}" *; cat $HARNESS_STATE/etc/*',
    )
    *lines, written = sweep.log().splitlines()
    assert lines == [f"deep:{name}", "unset", "done"]
    assert list(json.loads(written).items())[:-1] == [(name, [5000, True, "first", "${HOME}"])]


@given(st.text(), st.text(alphabet=st.characters(exclude_characters="$")))
def test_a_value_is_never_read_as_a_template(value, around):
    value += "${HARNESS_KEY}"
    template = {"${HARNESS_MODEL}": [around + "${HARNESS_MODEL}", "${HARNESS_CONTEXT_CAP:-0}"]}
    assert fill(template, {"MODEL": value, "KEY": "k"}) == {value: [around + value, 0]}


def test_its_state_is_no_change_to_the_workspace(run, tmp_path):
    write_task(tmp_path / "home", workdir="/root")
    sweep = run(tasks="home", first="call", resume="call")
    assert sweep.result == ("failed", "stalled", 0)


def test_with_no_saved_conversation_it_is_given_the_task_again(run, hosted):
    forgets = 'call; if [ "$HARNESS_ROUND" = 1 ]; then rm -r "$HARNESS_STATE"; else touch done; fi'
    sweep = run(first=forgets, resume="exit 1")
    assert sweep.result == ("passed", "gates_passed", 1)
    assert hosted.calls[-1].history[0].text == "\n\n".join(sweep.prompts) + "\n"


def test_a_resume_command_that_fails_is_pointed_out(run):
    sweep = run("limits.max_continuations=1", first="call", resume="exit 1")
    assert sweep.result == ("failed", "max_continuations", 0)
    assert "mine failed to resume" in sweep.err


def test_the_folder_that_it_comes_from_is_part_of_the_entry(run, harness, tmp_path):
    def play_from(folder, text):
        write_files(tmp_path / folder, {"stamp": text, "node_modules/x": folder})
        return run(f"agent.from={folder}", install='cp "$HARNESS_FROM/stamp" .')

    first, moved, edited = play_from("a", "one"), play_from("b", "one"), play_from("a", "two")
    assert [sweep.log() for sweep in (first, moved, edited)] == ["one", "one", "two"]
    assert first.outcome["entry_id"] == moved.outcome["entry_id"] != edited.outcome["entry_id"]
    harness("resume", first.path, "attempts=2")
    assert [log.read_text() for log in first.path.glob("runs/*/rounds/*/agent.log")] == ["one", "one"]


@pytest.mark.parametrize(
    ("arguments", "changes", "message"),
    [
        (["reasoning=low"], {}, "mine has no reasoning=low. Choose from: high, null"),
        (["agent.from=task"], {}, "mine cannot be installed from a folder"),
        (["agent.from=nowhere"], {"install": "ls $HARNESS_FROM"}, "nowhere is not a folder"),
        ([], {"first": "go $HARNESS_MODLE"}, "did you mean HARNESS_MODEL?"),
        ([], {"files": {"../x": ""}}, "must be a path inside"),
        ([], {"resum": ""}, "did you mean 'resume'?"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_installed(run, arguments, changes, message):
    sweep = run(*arguments, **changes)
    assert sweep.code == 2
    assert message in sweep.err
    assert "Installing" not in sweep.err


def test_a_context_window_that_is_unknown_or_unused_is_pointed_out(run):
    assert "context_window= has no effect" in run("dry_run=true", "context_window=9000").err
    told = {"env": {"WINDOW": "${HARNESS_CONTEXT_WINDOW}"}}
    assert "No context window is listed for mock/m" in run("dry_run=true", **told).err
    assert "window" not in run("dry_run=true", "context_window=9000", **told).err


BUNDLED = [
    path for path in sorted(REPOSITORY.glob("configs/agent/*.yaml")) if "kind: cli" in path.read_text()
]


@pytest.mark.parametrize("path", BUNDLED, ids=lambda path: path.stem)
def test_a_bundled_agents_file_is_sound(path, harness, tmp_path):
    task = write_task(tmp_path / "task")
    assert (
        harness("run", f"tasks={task}", f"agent={path.stem}", "model=scripted/demo", "dry_run=true").code == 0
    )
    cli = yaml.safe_load(path.read_text())["cli"]
    for key in ("install", "setup", "check", "first", "resumable", "resume"):
        subprocess.run(["bash" if key == "install" else "sh", "-nc", cli.get(key, "")], check=True)
