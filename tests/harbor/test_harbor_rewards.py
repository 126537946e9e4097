import json

import pytest
from harbor_tasks import FULL_MARKS, NO_MARKS, SEALED, output_of, script, write_harbor_task
from hypothesis import given
from hypothesis import strategies as st

from harness.verification import rewards

FINITE = st.floats(allow_nan=False, allow_infinity=False)


def giving(command):
    return {"tests/test.sh": script(f"cd /logs/verifier\n{command}")}


@given(FINITE, st.sampled_from(["", "\n", "\r\n", " "]))
def test_any_finite_number_is_kept_exactly(number, ending):
    assert rewards.parse_text(f"{number!r}{ending}") == rewards.parse_json(json.dumps({"reward": number}))


@pytest.mark.parametrize("text", ["", "\n", "nan", "inf", "1e400", "true", "1\n1", "1,0"])
def test_unusable_text(text):
    with pytest.raises(ValueError, match="not a finite number"):
        rewards.parse_text(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "1",
        "{}",
        "[1]",
        '{"reward": 1',
        '{"reward": NaN}',
        '{"reward": "1"}',
        '{"a": {"b": 1}}',
        "[" * 9999,
    ],
    ids=lambda text: text[:20],
)
def test_unusable_json(text):
    with pytest.raises(ValueError):
        rewards.parse_json(text)


@given(
    st.recursive(
        st.none() | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["name", "status"]), inner),
        max_leaves=6,
    )
)
def test_no_report_breaks_a_verdict(tests):
    cases = rewards.parse_ctrf(json.dumps({"results": {"tests": tests}}))
    assert len(cases) <= len(tests or [])


def test_the_reward_decides_and_the_exit_code_does_not(harness, tmp_path):
    expected = {
        "one": ("echo 1 > reward.txt; exit 137", "passed", 1, 1),
        "zero": ("echo 0 > reward.txt", "failed", 0, 0),
        "part": ("echo 0.25 > reward.txt", "failed", 0.25, 0.25),
        "both": ("""echo 1 > reward.txt; echo '{"accuracy": 0.5}' > reward.json""", "failed", 0.5, 0.5),
        "ten": ("echo 10 > reward.txt", "failed", None, 10),
        "minus": ("echo -1 > reward.txt", "failed", None, -1),
        "over": (f"echo {0.2 + 0.4 + 0.3 + 0.1} > reward.txt", "passed", 1, 1),
        "under": (f"echo {0.7 + 0.2 + 0.1} > reward.txt", "passed", 1, 1),
    }
    for name, (command, *_) in expected.items():
        write_harbor_task(tmp_path / "suite" / name, files=giving(command))
    sweep = harness("run", "tasks=suite", "agent=nop", "prove=false")
    assert sweep.code == 0
    found = {row["task"]: (row["status"], row["score"], row["reward"]) for row in sweep.outcomes}
    assert found == {name: row[1:] for name, row in expected.items()}
    assert {row["task"] for row in sweep.outcomes if row["unscaled"]} == {"ten", "minus"}
    assert "62.5%" in sweep.out  # the mean of the other six


def test_a_solution_that_earns_part_of_a_reward_proves_its_task(harness, tmp_path):
    for name, reward in (("nothing", 0), ("part", 0.8)):
        write_harbor_task(
            tmp_path / "suite" / name,
            files=giving(f"test -f /app/done && echo {reward} > reward.txt || echo 0 > reward.txt"),
        )
    assert [row["status"] for row in harness("run", "tasks=suite", "agent=nop").outcomes] == [
        "error",
        "failed",
    ]


def test_reward_key_chooses_and_makes_an_entry(harness, tmp_path):
    write_harbor_task(tmp_path / "task", files=giving("""echo '{"right": 1, "fast": 0.5}' > reward.json"""))
    sweep = harness("run", "-m", "tasks=task", "agent=nop", "reward_key=right,fast,null")
    assert [(row["status"], row["score"]) for row in sweep.outcomes] == [
        ("passed", 1),
        ("failed", 0.5),
        ("failed", 0.75),
    ]
    assert len({row["entry_id"] for row in sweep.outcomes}) == 3
    assert json.loads(sweep.outcomes[0]["rewards"]) == {"right": 1, "fast": 0.5}
    with pytest.raises(ValueError, match="not among its rewards: a, b"):
        rewards.counted_rewards({"a": 1, "b": 1}, "c")


def test_cases_come_from_the_report(attempt):
    tests = [
        {"name": "adds", "status": "passed"},
        {"name": "divides", "status": "failed", "message": "by zero"},
        {"name": "later", "status": "skipped"},
    ]
    report = json.dumps({"results": {"tests": tests}})
    sweep = attempt("", files=giving(f"echo '{report}' > ctrf.json; echo 0 > reward.txt"))
    cases = [(row["name"], row["passed"], row["detail"]) for row in sweep.table("cases")]
    assert cases == [("adds", True, None), ("divides", False, "by zero")]


def test_a_missing_reward_is_the_fault_of_whoever_caused_it(attempt):
    fragile = giving("test -f /app/bomb || echo 0 > reward.txt")
    assert attempt("touch bomb", files=fragile).result == NO_MARKS
    status, error, score = attempt("", files=giving("true")).result
    assert (status, score) == ("error", None)
    assert "neither reward.txt nor reward.json" in error


def test_the_tasks_own_timeouts_hold(attempt):
    late = attempt("touch done; sleep 60", toml=SEALED + "[agent]\ntimeout_sec = 2")
    assert late.result == FULL_MARKS
    slow = attempt("", "sleep 60", toml=SEALED + "[verifier]\ntimeout_sec = 1")
    assert (slow.result, slow.table("gates")[0]["timed_out"]) == (NO_MARKS, True)


def test_a_script_can_read_its_own_output_back(attempt):
    sweep = attempt("", files=giving("echo fine; grep -c fine test-stdout.txt > reward.txt"))
    assert (sweep.result, output_of(sweep)) == (FULL_MARKS, "fine\n")


@pytest.mark.parametrize("feedback", [[], ["gates.feedback=output"]])
def test_the_gate_loop_withholds_output_unless_asked(attempt, feedback):
    check = "echo HIDDEN; test ! -e ran-before; touch ran-before; test -f /etc/first; test -f done"
    agent = "if [ $HARNESS_ROUND = 1 ]; then touch /etc/first; else touch done; fi"
    sweep = attempt(agent, check.replace("; ", "\n"), "limits.max_continuations=2", *feedback)
    assert (sweep.result, sweep.outcome["first_round_score"], sweep.outcome["rounds"]) == (FULL_MARKS, 0, 2)
    assert sweep.prompts[0] == "Create the file `done`."
    assert ("HIDDEN" in sweep.prompts[1]) == bool(feedback)
