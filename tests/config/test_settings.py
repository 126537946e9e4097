"""The command line, through real Hydra."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support import start_harness, write_files, write_task

from harness.config.overrides import parse_override
from harness.errors import BadInput

SHELL_TEXT = "${HOME} ${X:-1} ${#a[@]} ${x:=y} ${model} \\${y} ??? {unknown}"


def config(harness, *arguments):
    printed = harness("run", "--cfg", "job", *arguments)
    assert printed.code == 0, printed.err
    return list(yaml.safe_load_all(printed.out))


@pytest.mark.parametrize(
    "name", ["org/model:tag", "a/k=v", "a/#x", "a/x[1m]", "a/f(x)", "a/é b", "a/it's", "1.10"]
)
def test_a_value_arrives_intact(harness, name):
    assert config(harness, f"model={name}")[0]["model"] == name


@settings(max_examples=150)
@given(st.text(st.sampled_from("ab/:=#é()[]{}'\" \\.1"), max_size=8))
def test_no_text_crashes_the_parser_or_starts_a_sweep(text):
    try:
        override = parse_override(f"model=p/{text}", multirun=False)
    except BadInput:
        return
    assert isinstance(override.value(), str) and not override.is_sweep_override()


def test_a_comma_sweeps_only_under_multirun(harness):
    refused = harness("run", "model=a/x,a/y")
    assert refused.code == 2 and "Add -m" in refused.err and "\"model='a/x,a/y'\"" in refused.err
    assert config(harness, "model='a/x,a/y'")[0]["model"] == "a/x,a/y"
    jobs = config(harness, "agent=nop,oracle", "-m", "model=a/é,a/y")
    assert [(job["agent"]["name"], job["model"]) for job in jobs] == [
        (agent, model) for agent in ("nop", "oracle") for model in ("a/é", "a/y")
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("suite=basics agent=nop atempts=2", "unknown key 'atempts' (did you mean 'attempts'?)"),
        ("suite=basics agent=nop limits.max_turn=2", "did you mean 'max_turns'?"),
        ("suite=basics agent=nop limits.max_turns=-1", "max_turns: Input should be greater than 0"),
        ("suite=basics agent=nop limits.max_turns=true", "expected a number"),
        ("suite=basics agent=nop limits=3", "limits"),
        ("suite=basics agent=nop prompts.first=Go", "never told its task"),
        ("suite=basic", "did you mean 'basics'?"),
        ("suite=basics agent=nope", "did you mean 'nop'?"),
        ("suite=basics", "needs model=PROVIDER/NAME"),
        ("suite=basics model=opnai/x", "did you mean 'openai'?"),
        ("suite=basics model=openai/x", "export OPENAI_API_KEY"),
        ("suite=basics agent=script", "needs agent.script=PATH"),
        ("suite=basics agent=script agent.script=absent.sh", "absent.sh is not a file"),
        ("suite=basics agent=nop only=nothing", "no task is called 'nothing'"),
        ("suite=basics agent=nop resources.cpus=999", "Set resources.cpus="),
        ("-m suite=basics agent=nop concurrency=1,2", "concurrency belongs to the whole sweep"),
        ("-m suite=basics agent=nop attempts=range(1,5000)", "more than 1000 combinations"),
        ("agent=nop", "nothing to run"),
        ("agent=nop tasks=absent", "absent"),
        ("basics", "Write KEY=VALUE"),
        ("suite=basics hydra.run.dir=x", "Use output="),
        ("suite=basics --config-dir absent", "absent is not a folder"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(harness, tmp_path, monkeypatch, arguments, message):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    refused = harness("run", *arguments.split())
    assert (refused.code, refused.out) == (2, "")
    assert message in refused.err and refused.err.count("harness: ") == 1
    assert list(tmp_path.iterdir()) == []


def test_no_engine_is_bad_input(harness, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    refused = harness("run", "suite=basics", "agent=nop")
    assert refused.code == 2 and "no Docker engine answers" in refused.err and not refused.path.exists()


def test_a_folder_that_holds_a_sweep_is_never_overwritten(play):
    first = play("true", "limits.max_continuations=0", "output=kept")
    second = play("touch done", "output=kept")
    assert second.code == 2 and "harness resume" in second.err and first.outcome["score"] == 0


def test_shell_text_is_literal_in_a_users_suite_and_prompts_also_when_read_back(harness, tmp_path):
    gate = f"echo '{SHELL_TEXT}' ${{HOME}}; false"
    suite = {"tasks": [{"name": "inline", "instruction": SHELL_TEXT, "gates": [{"command": gate}]}]}
    experiment = {
        "defaults": ["harness", {"override suite": "mine"}, {"override agent": "script"}, "_self_"],
        "agent": {"script": "agent.sh"},
        "prompts": {"first": f"{SHELL_TEXT} | {{instruction}}"},
    }
    files = {
        "conf/suite/mine.yaml": yaml.safe_dump(suite),
        "conf/experiment.yaml": yaml.safe_dump(experiment),
    }
    write_files(tmp_path, files | {"agent.sh": "date +%N > n"})
    sweep = harness(
        "run",
        "--config-dir",
        "conf",
        "-cn",
        "experiment",
        "limits.max_continuations=0",
        "prompts.output='${#a[@]} {output}'",
    )
    assert harness("resume", sweep.path, "limits.max_continuations=1").code == 0
    assert sweep.prompts[0] == f"{SHELL_TEXT} | {SHELL_TEXT}"
    assert sweep.prompts[1].endswith(f"${{#a[@]}} {SHELL_TEXT} /root")
    assert [row["output"] for row in sweep.table("gates")] == [f"{SHELL_TEXT} /root\n"] * 2
    assert yaml.safe_load((sweep.path / "config.yaml").read_text())["prompts"]["first"].startswith(SHELL_TEXT)


def test_a_multirun_is_one_interleaved_sweep_with_a_flat_folder_per_run(harness, tmp_path):
    for name in "ab":
        write_task(tmp_path / "suite" / name)
    write_files(tmp_path, {"agent.sh": "touch done"})
    models = ["local/org/a", "local/org_a", f"local/{'x' * 300}"]
    unused = "providers.local.base_url=http://127.0.0.1:9/v1"  # The script makes no call.
    sweep = harness(
        "run",
        "-m",
        "tasks=suite",
        "agent=script",
        "agent.script=agent.sh",
        f"model={','.join(models)}",
        unused,
        "attempts=2",
    )
    rows = [(row["attempt"], row["task"], row["model"]) for row in sweep.outcomes]
    assert rows == [(attempt, task, model) for attempt in (1, 2) for task in "ab" for model in models]
    assert len(list(sweep.path.glob("runs/*/journal.jsonl"))) == 12


def test_baselines_are_not_repeated_per_model_and_swept_settings_name_their_entries(harness):
    printed = harness(
        "run",
        "-m",
        "suite=basics",
        "agent=nop,builtin",
        "model=scripted/demo",
        "temperature=0,1",
        "dry_run=true",
    ).out
    entries = [line.strip().partition(":")[0] for line in printed.partition("Entries")[2].splitlines()[1:-1]]
    assert entries == [
        "nop",
        "builtin scripted/demo temperature=0.0",
        "builtin scripted/demo temperature=1.0",
    ]


def test_a_dry_run_gives_the_most_that_it_can_cost_without_a_key(harness, tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    write_task(tmp_path / "task")
    plan = [
        "tasks=task",
        "model=openai/x",
        "price={input:10,output:10}",
        "context_window=1000",
        "attempts=3",
        "dry_run=true",
    ]
    assert "uncapped" in harness("run", *plan).out
    assert "can cost is $6.0" in harness("run", *plan, "limits.max_cost_usd=2").out
    assert "can cost is $4.00" in harness("run", *plan, "max_sweep_cost_usd=4").out
    assert [path.name for path in tmp_path.iterdir()] == ["task"]


def test_a_dry_run_says_why_a_run_can_cost_more_than_its_limit_and_what_narrows_that(harness, tmp_path):
    plan = [
        f"tasks={write_task(tmp_path / 'task')}",
        "model=openai/x",
        "price={input:3,output:15}",
        "dry_run=true",
    ]

    def printed(*settings):
        return " ".join(harness("run", *plan, *settings).out.split())

    loose = printed("limits.max_cost_usd=1")
    assert "at most $31.00" in loose and "limit of $1.00" in loose and "that call costs $30.00" in loose
    assert "2,000,000 tokens (a guess" in loose and "set context_window= and max_output_tokens=." in loose
    close = printed("limits.max_cost_usd=1", "context_window=200000", "max_output_tokens=10000")
    assert "at most $1.72" in close and "that call costs $0.72" in close and "closer" not in close
    assert "cached input" in printed("limits.max_tokens=1000")


def test_an_entry_is_the_same_across_sweeps_exactly_when_its_settings_are(play):
    def entry(*arguments, script="touch done"):
        outcome = play(script, *arguments).outcome
        return outcome["entry_id"], json.loads(outcome["entry_settings"])

    plain, limited = entry(), entry("limits.max_turns=5")
    assert plain == entry("concurrency=1") and limited[1]["limits.max_turns"] == 5
    reworded = entry("prompts.keep_working=Go")
    assert len({plain[0], limited[0], entry(script="touch  done")[0], reworded[0]}) == 4


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path):
    write_task(tmp_path / "zoë")
    process = start_harness(
        "run", "tasks=.", "agent=nop", "dry_run=true", cwd=tmp_path, env={"PYTHONIOENCODING": "ascii"}
    )
    assert "zo\\xeb" in process.communicate()[0] and process.returncode == 0
