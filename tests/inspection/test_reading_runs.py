"""tool_calls.parquet, `harness search`, `audit`, `audit --ask` and `export SWEEP`."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from call_lines import call, result, said, turn, write_calls
from hypothesis import given
from hypothesis import strategies as st
from support import REPOSITORY, Sweep, write_files, write_task

import harness as api
from harness.inspection.questions import read_reply
from harness.records.layout import RunFolder
from harness.text import excerpt

REPORT = """
    import json, os, sys
    ok = os.path.exists("done")
    case = {"name": "has_done", "passed": ok, "detail": "no file called done"}
    json.dump({"cases": [case, {"name": "fine", "passed": True}]}, open(os.environ["HARNESS_REPORT"], "w"))
    print("checked \\x1b[31mall\\x1b[0m")
    sys.exit(not ok)
"""
MODELS = {
    "good": [{"reasoning": "Count first.", "shell": "seq 5000"}, {"shell": "touch done"}],
    "idle": [{"shell": "echo needle; printf '\\033[2J'"}],
}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    root = tmp_path_factory.mktemp("played")
    scripts = {
        f"{name}.yaml": yaml.safe_dump({"scenes": [{"round": 1, "turns": MODELS[name]}]}) for name in MODELS
    }
    keys = {
        "gates": [{"name": "checks", "command": "python3 /verifier/check.py", "private": True}],
        "grade": {"command": "echo held-out-words; test -f done"},
    }
    return api.run(
        f"tasks={write_task(root / 'task', {'verifier/check.py': REPORT}, **keys)}",
        f"providers.scripted.scripts={write_files(root / 'scripts', scripts)}",
        *("limits.max_continuations=1", "probes=0", "providers.scripted.protocols=[messages]"),
        model=["scripted/good", "scripted/idle"],
        output=root / "sweep",
    ).folder


@pytest.fixture
def sweep(played, tmp_path):
    return Sweep(shutil.copytree(played, tmp_path / "sweep"))


def run_of(sweep, model):
    return next(sweep.path.glob(f"runs/*{model}*"))


def test_a_row_for_each_call_with_a_bounded_result(sweep):
    first, second = (row for row in sweep.table("tool_calls") if "good" in row["run_id"])
    assert (first["round"], first["turn"], first["tool"], second["turn"]) == (1, 1, "bash", 2)
    assert json.loads(first["arguments"]) == {"command": "seq 5000"}
    assert len(first["result"]) <= 2000 < first["result_chars"]
    assert first["result"].startswith("1\n2\n") and "5000" in first["result"]


def test_new_calls_join_the_table_and_the_others_stay(sweep):
    write_calls(RunFolder(run_of(sweep, "idle")), [turn(calls=[call("x", command="\ud800")], round=3)])
    rows = api.read_table("tool_calls", sweep.path)
    assert sorted(rows.groupby("run_id").size()) == [2, 2]
    assert rows.result.isna().sum() == 1


@pytest.mark.parametrize("command", [["audit"], ["search", "tee"]])
def test_an_older_sweep_gets_the_table_from_its_logs(harness, tmp_path, command):
    old = Sweep(shutil.copytree(REPOSITORY / "tests/records/stored/1/sweep", tmp_path / "old"))
    assert harness(*command, old.path).code == 0
    assert "tee draft" in old.table("tool_calls")[0]["arguments"]


def test_search_names_the_run_and_the_turn(harness, sweep):
    found = harness("search", "need[l]e", sweep.path)
    assert found.out.splitlines()[:2] == [
        f"{run_of(sweep, 'idle')} (failed)",
        "  round 1, turn 1, calls bash: echo needle; printf '\\033[2J'",
    ]
    assert (found.code, found.err) == (0, "1 of 2 runs match.\n")
    assert "\x1b" not in harness("search", "2J", sweep.path).out
    assert harness("search", "-il", "COUNT FIRST", sweep.path).out == f"{run_of(sweep, 'good')}\n"
    assert "FAILED has_done: no file" in harness("search", "called done", sweep.path, "--in", "verifiers").out
    assert "2 of 2" in harness("search", "held-out-words", sweep.path).err
    assert "1 of 1" in harness("search", "held-out-words", sweep.path, "--status", "failed").err
    assert harness("search", "needle", sweep.path, "--in", "replies").code == 1
    assert harness("search", "-F", "need[l]e", sweep.path).code == 1


def test_audit_groups_failures_even_if_the_last_gate_was_skipped(harness, sweep):
    out = harness("audit", sweep.path).out
    assert "2 runs. 1 passed, 1 failed, 0 flagged." in out
    such_as = f"\n    by builtin scripted/idle (1)\n    such as {run_of(sweep, 'idle').name}: "
    assert f"1 run: max_continuations, with no file changed{such_as}Done.\n" in out
    assert f"1 run: task: checks failed{such_as}1 of 2 cases passed\n" in out
    assert f"1 run: task: checks: has_done{such_as}no file called done\n" in out
    assert "fine" not in out
    assert "1 run. 1 passed" in harness("audit", sweep.path, "--only", "*good").out
    assert "FAILED has_done: no file called done" in harness("show", run_of(sweep, "idle")).out


def test_audit_tells_causes_apart_and_lists_cases_that_fail_together_once(harness, scripted, tmp_path):
    check = """
        import json, os, subprocess
        said = subprocess.run(["python3", "a.py"], capture_output=True, text=True).stderr
        cases = [{"name": name, "passed": False, "detail": f"AssertionError: {said}"} for name in "xyz"]
        json.dump({"cases": cases}, open(os.environ["HARNESS_REPORT"], "w"))
        exit(1)
    """
    keys = {
        "gates": [{"name": "g", "command": "python3 check.py"}],
        "grade": {"command": "python3 a.py; false"},
    }
    task = write_task(tmp_path / "task", {"workspace/check.py": check}, **keys)
    scripted("imports", turns=[{"shell": "echo 'import absent' > a.py"}, {"text": "Imported."}])
    _, folder = scripted(
        "divides", turns=[{"shell": "echo 1/0 > a.py"}, {"status": 400, "text": "Not that."}]
    )
    models = "model=scripted/imports,scripted/divides"
    sweep = harness("run", "-m", f"tasks={task}", models, folder, "limits.max_continuations=0", "probes=0")

    out = harness("audit", sweep.path).out
    imports, divides = (run_of(sweep, name).name for name in ("imports", "divides"))
    causes = f"such as {imports}: ModuleNotFoundError: No module named 'absent'\n"
    causes += f"    such as {divides}: ZeroDivisionError: division by zero\n"
    for title in ("task: grade failed", "task: g: x and 2 more"):
        assert re.search(f"2 runs: {title}\n.*\n    {re.escape(causes)}", out), out
    assert "task: g: z\n" in harness("audit", sweep.path, "--all").out
    assert "1 run: the provider turned down a request (HTTP 400: Not that.)" in out
    assert harness("search", "-l", "Not that", sweep.path).out == f"{run_of(sweep, 'divides')}\n"


def test_a_model_answers_once_within_its_cap(harness, sweep, scripted):
    reply = {"answer": "yes", "reason": "It stopped.", "turns": [2, 99]}
    scenes = [
        {"task": "held-out-words", "turns": [{"text": "It saw the grade."}]},
        {
            "task": "[turn 1: calls bash]\necho needle",
            "turns": [{"text": f"```json\n{json.dumps(reply)}\n```"}],
        },
        {"turns": [{"text": "No: see turns 1 and 2."}]},
    ]
    model = [
        *scripted("reader", scenes=scenes, usage={"input": 10**6, "output": 0}),
        "price={input:1,output:1}",
    ]
    ask = ["audit", sweep.path, "--ask", "Did it give up?", *model, "concurrency=1", "max_sweep_cost_usd=0.5"]
    capped = harness(*ask)
    assert (capped.code, "1 run without an answer: the cap" in capped.out) == (3, True)
    assert "Spent now: $1.0000" in harness(*ask).out
    again = harness(*ask)
    assert (again.code, "Spent now: $0.0000" in again.out) == (0, True)
    assert f"1 run: yes\n  {run_of(sweep, 'idle').name}, turn 2\n    It stopped." in again.out
    stored = [json.loads(line) for line in (sweep.path / "answers.jsonl").read_text().splitlines()]
    assert [(one["answer"], one["turns"], one["label_source"]) for one in stored] == [
        ("No: see turns 1 and 2.", [1, 2], "model-labelled"),
        ("yes", [2], "model-labelled"),
    ]


def test_a_long_transcript_is_cut_to_fit_the_model(harness, sweep, scripted):
    model = scripted("small", context_window=2000, turns=[{"text": '{"answer": false}'}])
    asked = harness("audit", sweep.path, "--ask", "Why?", *model, "context_window=2000")
    assert (asked.code, "2 runs: no" in asked.out, "of 1 run was too long" in asked.out) == (0, True, True)


def exported(harness, sweep, *options):
    assert harness("export", sweep.path, "trajectories.jsonl", *options).code == 0
    return [json.loads(line) for line in Path("trajectories.jsonl").read_text().splitlines()]


def test_conversations_are_exported_in_the_chat_format(harness, sweep):
    good, idle = exported(harness, sweep)
    roles = ["system", "user", "assistant", "tool", "assistant", "user", "assistant"]
    assert [message["role"] for message in idle["messages"]] == roles
    asked, answered = good["messages"][2:4]
    assert asked["reasoning_content"] == "Count first."
    assert asked["tool_calls"][0]["function"] == {"name": "bash", "arguments": '{"command": "seq 5000"}'}
    assert answered["tool_call_id"] == asked["tool_calls"][0]["id"]
    assert "command" in good["tools"][0]["function"]["parameters"]["properties"]
    [best] = exported(harness, sweep, "--min-score", "1", "--arguments", "object")
    assert best["messages"][2]["tool_calls"][0]["function"]["arguments"] == {"command": "seq 5000"}
    assert [one["model"] for one in exported(harness, sweep, "--max-score", "0.9")] == ["scripted/idle"]


def test_sub_agents_and_rounds_that_were_played_again_stay_out_of_a_conversation(harness, sweep):
    (folder := RunFolder(run_of(sweep, "good"))).calls.unlink()
    lines = [
        *({"round": 1}, turn(said("Go"), text="Lost in a crash"), {"round": 1}),
        turn(said("Go"), calls=[call("a", "Task", prompt="Look around here")]),
        turn(said("Look around here"), text="Nothing"),
        turn(result("a", "Nothing"), text="Done"),
    ]
    write_calls(folder, lines)
    contents = [
        [m["content"] for m in one["messages"]] for one in exported(harness, sweep, "--min-score", "1")
    ]
    assert contents == [["Go", "", "Nothing", "Done"], ["Look around here", "Nothing"]]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["search", "(", "sweep"], "add -F"),
        (["search", "x", "nowhere"], "is not a sweep"),
        (["audit", "sweep", "model=scripted/demo"], "only with --ask"),
        (["audit", "sweep", "--ask", "Why?"], "give model="),
        (["audit", "sweep", "--ask", "Why?", "model=scripted/demo", "attempts=2"], "not attempts"),
        (["audit", "sweep", "--ask", "Why?", "model=scripted/demo", "max_sweep_cost_usd=1"], "needs a price"),
        (["export", "sweep", "out.jsonl", "--min-score", "80"], "from 0 to 1"),
        (["export", "sweep", "folder"], "FILE.jsonl"),
        (["export", "sweep", "sweep/answers.jsonl"], "own records"),
        (["show", "sweep/task_builtin-scripted-good", "--turn", "9"], "has 3 turns"),
    ],
)
def test_bad_input(harness, sweep, words, complaint):
    refused = harness(*words)
    assert (refused.code, complaint in refused.err) == (2, True), refused.err


def test_help_groups_the_commands(harness, capsys):
    with pytest.raises(SystemExit):
        harness("--help")
    assert re.search(r"\nfind out why:\n  audit ", capsys.readouterr().out)


@given(st.text("ab\n", max_size=300), st.text("ab\n", max_size=300))
def test_an_excerpt_is_one_short_line_around_its_match(before, after):
    shown = excerpt(re.search("X", f"{before}X{after}"))
    assert "X" in shown and "\n" not in shown and len(shown) < 130


@given(
    st.text()
    | st.dictionaries(st.sampled_from(["answer", "turns", "reason"]), st.text() | st.none()).map(json.dumps)
)
def test_any_reply_can_be_read(reply):
    answer, reason, turns = read_reply(reply)
    assert isinstance(answer + reason, str) and all(isinstance(number, int) for number in turns)
