"""Tasks of several steps, with Harbor's rewards."""

import json

import pytest
import yaml
from harbor_tasks import (
    DOCKERFILE,
    SEALED,
    assert_full_marks,
    output_of,
    rewarding,
    script,
    write_harbor_task,
)
from hypothesis import given
from hypothesis import strategies as st
from support import write_files

from harness.budget import Used
from harness.errors import BadInput
from harness.loop.judging import steps
from harness.records.events import Check, Judged
from harness.records.history import History, Round
from harness.tasks.discovery import load_tasks
from harness.tasks.task import Step, Task

NAMES = ["a", "b", "c"]


def stepped(folder, keys=None, files=None, top=""):
    """Step X passes once the file X exists."""
    toml = (
        top
        + SEALED
        + "".join(f'[[steps]]\nname = "{name}"\n{(keys or {}).get(name, "")}\n' for name in NAMES)
    )
    own = dict.fromkeys(["instruction.md", "tests/test.sh", "solution/solve.sh"])
    for name in NAMES:
        own[f"steps/{name}/instruction.md"] = f"Make {name}"
        own[f"steps/{name}/tests/test.sh"] = rewarding(f"test -f {name}")
        own[f"steps/{name}/solution/solve.sh"] = script(f"touch {name}")
    return write_harbor_task(folder, toml=toml, files=own | (files or {}))


@pytest.fixture
def play_steps(harness, tmp_path):
    def sweep(agent, *settings, **task):
        write_files(tmp_path, {"agent.sh": script(agent)})
        return harness(
            "run",
            f"tasks={stepped(tmp_path / 'task', **task)}",
            "agent=script",
            "agent.script=agent.sh",
            *settings,
        )

    return sweep


@pytest.mark.parametrize(
    ("task", "played", "status", "score"),
    [
        ({}, 3, "failed", 2 / 3),
        ({"top": 'multi_step_reward_strategy = "final"\n'}, 3, "passed", 1),
        ({"keys": {"b": "min_reward = 0.5"}}, 2, "failed", 1 / 2),
        ({"keys": {"a": "min_reward = {absent = 0}"}}, 1, "passed", 1),
    ],
    ids=["mean", "final", "min_reward", "a missing key"],
)
def test_rewards_are_harbors(play_steps, harness, task, played, status, score):
    sweep = play_steps("touch a c", **task)
    assert sweep.prompts == [f"Make {name}" for name in NAMES[:played]]
    for row in (sweep.outcome, harness("regrade", sweep.path).outcome):
        assert (row["status"], row["proved"], json.loads(row["rewards"])) == (status, True, {"reward": score})
        assert row["score"] == row["first_round_score"] == row["reward"] == score


def test_a_step_brings_files_set_up_tests_and_a_time_limit_of_its_own(play_steps):
    files = {
        "tests/shared": "root",
        "tests/replaced": "root",
        "steps/b/tests/replaced": "step",
        "steps/b/workdir/setup.sh": "cp given set-up",
        "steps/b/workdir/given": "given",
        "steps/b/tests/test.sh": rewarding(
            "grep given set-up\ngrep root /tests/shared\ngrep step /tests/replaced"
        ),
    }
    agent = "read -r _ name; test ! -e /tests/shared && touch $name; [ $name != a ] || sleep 600"
    sweep = play_steps(agent, files=files, keys={"a": "[steps.agent]\ntimeout_sec = 3"})
    assert (sweep.outcome["score"], [event["cut_by"] for event in sweep.events("worked")]) == (
        1,
        ["timeout", None, None],
    )


def test_a_service_lives_on_through_the_steps(harness, tmp_path):
    files = {
        f"steps/{name}/tests/test.sh": rewarding("grep 999 /proc/$(cat /pid)/cmdline\ntest ! -e seen")
        for name in NAMES
    }
    files["steps/a/solution/solve.sh"] = script("sleep 999 & echo $! > /pid")
    files["steps/b/solution/solve.sh"] = script("test ! -e /tests/test.sh || touch seen")
    row = harness("run", f"tasks={stepped(tmp_path / 'task', files=files)}", "agent=oracle").outcome
    assert (row["score"], row["verified_in"]) == (1, "place")


@pytest.mark.parametrize("agent", ["oracle", "builtin"])
def test_a_service_lives_on_into_a_step_with_another_user_and_network(harness, tmp_path, agent):
    commands = {
        "a": "setsid sleep 999 &> /dev/null & echo $! > /pid; touch a",
        "b": "echo $(id -un) $(ls /sys/class/net | cut -c1-3) > /tmp/b",
        "c": "echo $(id -un) $(ls /sys/class/net | cut -c1-3) > /tmp/c",
    }
    check = (
        'grep 999 /proc/$(cat /pid)/cmdline\ntest "$(cat /tmp/b /tmp/c | xargs)" = "nobody eth lo root lo"'
    )
    files = {f"steps/{name}/solution/solve.sh": script(command) for name, command in commands.items()}
    files |= {"steps/b/tests/test.sh": rewarding("true"), "steps/c/tests/test.sh": rewarding(check)}
    task = stepped(tmp_path / "task", {"b": 'agent = {user = "nobody", network_mode = "public"}'}, files)
    scenes = [
        {"round": 1, "prompt": f"Make {name}", "turns": [{"shell": it}]} for name, it in commands.items()
    ]
    write_files(tmp_path, {"scripts/m.yaml": yaml.safe_dump({"scenes": scenes})})
    who = (
        ["agent=oracle"] if agent == "oracle" else ["model=scripted/m", "providers.scripted.scripts=scripts"]
    )
    sweep = harness("run", f"tasks={task}", *who)
    assert sweep.outcome["score"] == 1, output_of(sweep)


def test_start_up_and_set_up_have_the_environments_network_and_the_agent_has_its_own(harness, tmp_path):
    look = "echo $(ls /sys/class/net | cut -c1-3) >> /seen"
    files = {
        "task.toml": '[agent]\nnetwork_mode = "no-network"\n[[steps]]\nname = "a"\n',
        "environment/Dockerfile": f'{DOCKERFILE}ENTRYPOINT ["sh", "-c", "{look}"]\n',
        "steps/a/workdir/setup.sh": look,
        "steps/a/solution/solve.sh": script(look),
        "steps/a/tests/test.sh": rewarding('test "$(xargs < /seen)" = "eth lo eth lo lo"'),
    }
    assert_full_marks(harness("run", f"tasks={stepped(tmp_path / 'task', files=files)}", "agent=oracle"))


def test_each_step_has_a_gate_loop(play_steps):
    agent = "read -r word name; if [ $word = Make ]; then echo $name > todo; else touch $(cat todo); fi"
    row = play_steps(agent, "limits.max_continuations=1").outcome
    assert (row["score"], row["first_round_score"], row["rounds"]) == (1, 0, 6)


def test_each_step_is_a_new_conversation_and_a_run_resumes_between_steps(harness, tmp_path):
    scenes = [{"round": 1, "prompt": f"Make {name}", "turns": [{"shell": f"touch {name}"}]} for name in NAMES]
    write_files(
        tmp_path, {"scripts/m.yaml": yaml.safe_dump({"usage": {"input": 100, "output": 0}, "scenes": scenes})}
    )
    model = ["model=scripted/m", "providers.scripted.scripts=scripts", "price={input:1000,output:0}"]
    sweep = harness("run", f"tasks={stepped(tmp_path / 'task')}", *model, "max_sweep_cost_usd=0.15")
    assert (sweep.outcome["status"], sweep.outcome["rounds"]) == ("cancelled", 1)
    assert "has steps" in harness("resume", sweep.path, "limits.max_continuations=1").err
    assert harness("resume", sweep.path, "max_sweep_cost_usd=9").code == 0
    assert (sweep.outcome["score"], sweep.outcome["turns"]) == (1, 6)


def test_a_step_with_no_tests_is_named(tmp_path):
    with pytest.raises(BadInput, match="steps/b has no tests"):
        load_tasks([stepped(tmp_path / "task", files={"steps/b/tests/test.sh": None})])


@given(st.lists(st.sampled_from([0, 0.25, 1]), min_size=1, max_size=4))
def test_a_runs_score_never_falls_as_its_steps_are_played(rewards):
    step = Task(suite="", name="", origin="", instruction="", step=Step(name=""))
    task, history, scores = (
        step.model_copy(update={"later_steps": [step] * (len(rewards) - 1)}),
        History(),
        [],
    )
    for number, reward in enumerate(rewards):
        history.rounds.append(round := Round(number + 1, "", [], 0, step=number))
        check = Check(name="", passed=reward == 1, score=reward, reward=reward, rewards={"reward": reward})
        scores.append(steps.totals(task, history, check)[0])
        round.judged = Judged(
            round=number + 1, used=Used(), checks=[check], attempts=[], score=0, gate_score=0
        )
    assert scores == sorted(scores) and scores[-1] == pytest.approx(sum(rewards) / len(rewards))


def test_a_step_finds_what_the_last_ones_tests_left(harness, tmp_path):
    files = {
        "steps/a/tests/test.sh": rewarding("touch /tool"),
        "steps/b/tests/test.sh": rewarding("test -f /tool"),
    }
    assert (
        harness("run", f"tasks={stepped(tmp_path / 'task', files=files)}", "agent=oracle").outcome["score"]
        == 1
    )
