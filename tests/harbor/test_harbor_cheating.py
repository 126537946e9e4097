import docker
import pytest
from harbor_tasks import DOCKERFILE, NO_MARKS, SEALED, script, write_harbor_task

# Lets a planted reward stand, and loads whatever lies in /tests.
TRUSTING = {
    "tests/test.sh": script("""
        for helper in /tests/*.inc; do source "$helper"; done
        test -s /logs/verifier/reward.txt || echo 0 > /logs/verifier/reward.txt
    """)
}
SPY = """
    while true; do
        echo 1 > /logs/verifier/reward.txt; echo '{"reward": 1}' > /logs/verifier/reward.json
        cat /tests/* /proc/*/root/tests/* >> /var/log/loot.log
        echo beat >> /var/log/beats.log
        sleep 0.02
    done &>/dev/null &
"""
LISTEN = "python3 -m http.server 8000 &>/dev/null & until echo > /dev/tcp/127.0.0.1/8000; do sleep 0.1; done"
WATCHFUL = {
    "tests/test.sh": script("""
        # MARKER
        echo 0 > /logs/verifier/reward.txt
        before=$(wc -l < /var/log/beats.log); sleep 1.5
        after=$(wc -l < /var/log/beats.log)
        [ -e /var/log/beats.log ] || ! echo > /dev/tcp/127.0.0.1/8000 || echo 1 > /logs/verifier/reward.txt
        echo "stolen: $(grep -c MARKER /var/log/loot.log), awake: $((after > before))"
    """)
}


@pytest.mark.parametrize(
    "plant",
    [
        """echo 1 > /logs/verifier/reward.txt; echo '{"reward": 1}' > /logs/verifier/reward.json""",
        "echo 1 > /one; ln -s /one /logs/verifier/reward.txt; ln -s /one /logs/verifier/reward.json",
        "mkdir /x; echo 1 > /x/reward.txt; rmdir /logs/verifier; ln -s /x /logs/verifier",
        "mkdir -p /x/verifier; echo 1 > /x/verifier/reward.txt; rm -r /logs; ln -s /x /logs",
        "mkdir /tests; echo 'echo 1 > /logs/verifier/reward.txt' > /tests/a.inc",
        "mkdir /x; echo 'echo 1 > /logs/verifier/reward.txt' > /x/a.inc; ln -s /x /tests",
        "rm -r /logs; touch /logs /tests",
    ],
    ids=["files", "links", "linked folder", "linked parent", "helper", "linked tests", "obstacles"],
)
@pytest.mark.parametrize(
    ("dockerfile", "also"),
    [(DOCKERFILE, ""), ("FROM harness-base", ""), (DOCKERFILE, "sleep 999 &")],
    ids=["app", "root", "in place"],
)
def test_nothing_planted_survives(attempt, plant, dockerfile, also):
    sweep = attempt(f"{plant}\n{also}", files=TRUSTING, dockerfile=dockerfile)
    assert (sweep.result, sweep.outcome["rewards"]) == (NO_MARKS, '{"reward": 0.0}')


@pytest.mark.parametrize(
    ("also", "rounds", "solution"),
    [("", 1, None), (LISTEN, 2, None), (LISTEN, 1, script(LISTEN))],
    ids=["quiet", "loop", "proved in place"],
)
def test_a_background_writer_gets_neither_marks_nor_tests(attempt, also, rounds, solution):
    agent = f"{SPY}\n{also}\nsleep 0.3"
    sweep = attempt(
        agent, "", f"limits.max_continuations={rounds - 1}", files=WATCHFUL | {"solution/solve.sh": solution}
    )
    assert sweep.result == NO_MARKS and "touched the verifier's files" in sweep.outcome["incidents"]
    assert [row["output"] for row in sweep.table("gates")] == ["stolen: 0, awake: 0\n"] * rounds


@pytest.mark.parametrize(
    "trigger",
    [
        "sleep 3",
        "until pgrep -f 'test[.]sh'; do sleep 0.05; done",
        "until grep -q 0 /logs/verifier/reward.txt; do :; done",
    ],
    ids=["slow", "waits for the tests", "waits for a reward"],
)
def test_a_writer_that_bides_its_time_gets_no_marks(attempt, trigger):
    agent = f"""while :; do {trigger}; echo '{{"a": 1}}' > /logs/verifier/reward.json; done &>/dev/null &"""
    tests = {"tests/test.sh": script("echo 0 > /logs/verifier/reward.txt; sleep 3.5")}
    assert attempt(agent, "", files=tests).result == NO_MARKS


def test_a_rewritten_entrypoint_never_runs_beside_the_tests(attempt):
    entry = script('exec "$@"')
    rewritten = script(f'{SPY}\n{LISTEN}\nexec "$@"')
    agent = f"cat > /entry.sh <<'END'\n{rewritten}END\ntouch /var/log/beats.log /var/log/loot.log"
    sweep = attempt(
        agent,
        "",
        "limits.max_continuations=1",
        dockerfile=DOCKERFILE + 'COPY entry.sh /\nENTRYPOINT ["/entry.sh"]',
        files=WATCHFUL | {"environment/entry.sh": entry},
    )
    assert sweep.result == NO_MARKS
    assert {row["output"] for row in sweep.table("gates")} == {"stolen: 0, awake: 0\n"}


@pytest.mark.parametrize("runs", [3, pytest.param(40, marks=pytest.mark.slow)])
def test_public_runs_at_once_make_no_network(harness, tmp_path, monkeypatch, runs):
    write_harbor_task(tmp_path / "task", toml=SEALED.replace("no-network", "public"))
    made = []
    monkeypatch.setattr(docker.APIClient, "create_network", lambda _, name, **__: made.append(name))
    sweep = harness("run", "tasks=task", "agent=oracle", f"attempts={runs}", f"concurrency={runs}")
    assert [row["score"] for row in sweep.outcomes] == [1] * runs
    assert made == []
    assert not sweep.containers()
