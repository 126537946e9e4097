"""`harness fork`: a fork starts where its parent's round ended, pays only for itself, and is never pooled."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from support import DONE_GATE, REPOSITORY, Sweep, write_files, write_task

import harness as api
from harness.records.conversation import read_conversation
from harness.records.layout import RunFolder
from harness.scripted.server import ScriptedProvider

STEP = "echo {0} >> notes; echo {0} > /opt/step"
FINISH = "cat notes /opt/step > done"
WEAK = [
    {"prompt": "say please, ${now}", "turns": [{"shell": FINISH}]},
    {"round": 1, "turns": [{"reasoning": "Private thoughts.", "text": "One.", "shell": STEP.format(1)}]},
    {"round": 2, "turns": [{"shell": STEP.format(2)}]},
]
STRONG = [{"round": 2, "turns": [{"shell": FINISH}]}]  # It acts only if it was given round 1.


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    root = tmp_path_factory.mktemp("parent")
    scripts = {
        "weak.yaml": yaml.safe_dump({"scenes": WEAK}),
        "strong.yaml": yaml.safe_dump({"scenes": STRONG}),
    }
    grade = {"command": "test $(tr -d '\\n' < done) = 11"}
    files = {"solution/solve.sh": "test ! -e notes && echo 11 > done"}
    return api.run(
        f"tasks={write_task(root / 'task', files, gates=DONE_GATE, grade=grade)}",
        f"providers.scripted.scripts={write_files(root / 'scripts', scripts)}",
        *("model=scripted/weak", "limits.max_continuations=1", "probes=0", "price={input:1,output:1}"),
        "providers.scripted.protocols=[messages]",
        output=root / "parent",
    ).folder


@pytest.fixture
def parent(played, tmp_path):
    return Sweep(shutil.copytree(played, tmp_path / "parent"))


def test_a_hint_from_round_1_with_two_attempts(harness, parent, tmp_path):
    assert parent.result == ("failed", "max_continuations", 0)
    fork = harness("fork", parent.run_folder, "--round", 1, "message=say please, ${now}", "attempts=2")
    assert fork.code == 0, fork.err
    for row in fork.outcomes:
        assert (row["score"], row["rounds"], row["turns"], row["input_tokens"]) == (1, 1, 2, 200)
        assert (row["max_continuations"], row["helped"], row["cost_usd"]) == (1, False, pytest.approx(240e-6))
        settings = json.loads(row["entry_settings"])
        assert (settings["fork.parent"], settings["fork.round"]) == (f"parent/{parent.run_folder.name}", 1)
        assert "please" not in row["entry_settings"] and row["planned_at"] == parent.outcome["planned_at"]
    assert (
        "The gate 'done' failed (attempt 1)" in fork.prompts[0] and "Create the file" not in fork.prompts[0]
    )
    board = api.leaderboard(parent.path, fork.path)
    assert sorted(board.planned) == [1, 2] and "A fork plays only" in str(board.attrs["notes"])

    run = next((fork.path / "runs").iterdir())
    assert [turn.round for turn in read_conversation(RunFolder(run))] == [0, 0, 1, 1]
    assert json.loads((run / "trajectory.json").read_text())["final_metrics"]["total_prompt_tokens"] == 200
    assert "+++ b/done" in (diff := harness("diff", run).out) and "notes" not in diff
    harness("export", fork.path, "lines.jsonl")
    messages = json.loads(Path("lines.jsonl").read_text().splitlines()[0])["messages"]
    assert [message["role"] for message in messages].count("user") == 2

    shutil.rmtree(parent.path)
    moved = Sweep(fork.path.rename(tmp_path / "moved"))
    assert harness("resume", moved.path, "attempts=3").code == 0
    assert [row["score"] for row in harness("regrade", moved.path).outcomes] == [1, 1, 1]
    assert harness("report", moved.path, "--private").code == 0


@pytest.mark.parametrize("protocol", ["chat", "responses", "messages"])
def test_another_model_carries_the_conversation_on(harness, parent, played, protocol):
    with ScriptedProvider(played.parent / "scripts").in_thread() as server:
        provider = [f"providers.local.base_url={server.base_url}", f"providers.local.protocols=[{protocol}]"]
        fork = harness("fork", parent.run_folder, "--round", 1, "model=local/strong", *provider)
    assert fork.result == ("passed", "gates_passed", 1)
    sent = json.dumps(server.requests[-1].body)
    assert "echo 1 >> notes" in sent and "One." in sent
    assert "echo 2" not in sent and "Private thoughts" not in sent
    assert fork.outcome["cost_usd"] is None  # The parent's price was another model's.


def test_another_agent_begins_a_new_conversation_and_can_be_forked_in_turn(harness, parent):
    Path("agent.sh").write_text("echo round $HARNESS_ROUND; cat notes /opt/step; echo 3 >> notes")
    script = ["agent=script", "agent.script=agent.sh", "limits.max_continuations=0"]
    fork = harness("fork", parent.run_folder, *script)
    assert fork.log() == "round 1\n1\n2\n2\n"
    [prompt] = fork.prompts
    assert prompt.startswith("Create the file") and "already begun" in prompt and "'done' failed (" in prompt
    again = harness("fork", fork.run_folder)
    assert again.log() == "round 2\n1\n2\n3\n2\n" and "Create the file" not in again.prompts[0]
    assert "Fork that" in harness("fork", fork.run_folder, "--round", 0).err


def test_round_0_is_the_start_and_forks_can_sweep(harness, parent):
    fork = harness("fork", parent.run_folder, "--round", 0, "-m", "model=scripted/weak,scripted/strong")
    assert [(row["model"], row["gate_score"]) for row in fork.outcomes] == [
        ("scripted/weak", 0),
        ("scripted/strong", 1),
    ]
    assert fork.outcomes[0]["entry_id"] != parent.outcome["entry_id"]
    assert fork.prompts[0] == parent.prompts[0]


def test_a_sweep_of_format_1_can_be_forked(harness, tmp_path):
    root = shutil.copytree(REPOSITORY / "tests/records/stored/1", tmp_path / "stored")
    plan, run = root / "sweep/plan.json", Sweep(root / "sweep").run_folder
    plan.write_text(plan.read_text().replace('"/stored/', f'"{root}/'))
    assert harness("fork", run).result == ("passed", "gates_passed", 1)
    (root / "task/heldout/more").write_text("")
    assert "has changed since" in harness("fork", run).err


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--round", "3"], "has finished 2 rounds"),
        (["tasks=other"], "takes no tasks="),
        (["agent=oracle"], "cannot fork"),
        (["message= "], "is empty"),
        (["atempts=2"], "attempts"),
        (["model=scripted/none"], "no script none.yaml"),
    ],
)
def test_bad_input(harness, parent, words, complaint):
    refused = harness("fork", parent.run_folder, *words)
    assert (refused.code, complaint in refused.err, refused.path.exists()) == (2, True, False), refused.err


@pytest.mark.parametrize("agent", ["codex", pytest.param("claude_code", marks=pytest.mark.all_agents)])
def test_a_command_line_agent_carries_on_with_its_own_model_only(harness, scripted, tmp_path, agent):
    scenes = [
        {"prompt": "already begun", "turns": [{"shell": "echo new > done"}]},
        {"prompt": "say please", "turns": [{"shell": "echo old > done"}]},
        {"turns": [{"shell": "echo marker-$((6 * 7)) | tee notes"}]},
    ]
    scripted("other", scenes=scenes)
    settings = [f"tasks={write_task(tmp_path / 'task')}", f"agent={agent}", "limits.max_continuations=0"]
    parent = harness("run", *settings, *scripted("m", scenes=scenes), "probes=0")
    for change, kept in (("message=say please", True), ("model=scripted/other", False)):
        fork = harness("fork", parent.run_folder, change)
        assert fork.result == ("passed", "gates_passed", 1), fork.log()
        assert ("+old" in harness("diff", fork.run_folder).out) == kept
        harness("export", fork.path, "lines.jsonl")
        [line] = map(json.loads, Path("lines.jsonl").read_text().splitlines())
        assert ("marker-42" in str(line["messages"])) == kept
        assert str(line["messages"]).count("Create the file `done`") == 1
        names = {tool["function"]["name"] for tool in line["tools"]}
        assert {row["tool"] for row in fork.table("tool_calls")} <= names
        assert fork.outcome["flags"] is None
