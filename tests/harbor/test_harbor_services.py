import pytest
from harbor_tasks import DOCKERFILE, FULL_MARKS, NO_MARKS, SEALED, assert_full_marks, rewarding, script

from harness.sandbox.container import Container

FETCH = """python3 -c 'import urllib.request as r; print(r.urlopen("http://localhost:8000/page").read())'"""
SERVE = """
    python3 -m http.server 8000 2>> /var/log/served.log >/dev/null &
    until echo > /dev/tcp/127.0.0.1/8000; do sleep 0.1; done
"""
WHO_ASKS = """
    import os, socket, struct
    server = socket.socket(socket.AF_UNIX)
    server.bind("/run/who.sock")
    os.chmod("/run/who.sock", 0o666)
    server.listen()
    while client := server.accept()[0]:
        uid = struct.unpack("3i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1]
        client.sendall(b"%s %d" % (client.recv(99), uid))
        client.close()
"""
ASK = """
    import socket
    client = socket.socket(socket.AF_UNIX)
    client.connect("/run/who.sock")
    client.sendall(b"hello")
    print(client.makefile().read())
"""
WITH_ENTRYPOINT = {
    "dockerfile": DOCKERFILE + 'COPY entry.sh /\nENTRYPOINT ["/entry.sh"]\nCMD ["false"]',
    "files": {
        "environment/entry.sh": script(
            'echo start >> /starts; (sleep 0.5; exec python3 -m http.server 8000) &\nexec "$@"'
        )
    },
    "toml": SEALED + '[environment.healthcheck]\ncommand = "echo > /dev/tcp/127.0.0.1/8000"\nretries = 12',
}


def served_by(solution):
    return {"solution/solve.sh": script(solution)}


def test_tests_reach_a_service_and_read_its_log(attempt, harness):
    check = f"{FETCH} | grep served\ngrep -m1 /page <(timeout 20 tail -f /var/log/served.log)"
    agent = f"echo served > page\n{SERVE}"
    sweep = attempt(agent, check, files=served_by(agent))
    assert_full_marks(sweep)
    assert (sweep.outcome["proved"], sweep.outcome["verified_in"]) == (True, "place")
    assert "left running" in harness("regrade", sweep.path).outcome["error"]


def test_tests_reach_a_unix_socket_as_themselves(attempt):
    files = {"environment/who.py": WHO_ASKS, "tests/ask.py": ASK}
    agent = "python3 /who.py &>/dev/null & until test -S /run/who.sock; do sleep 0.1; done; sleep 0.2"
    check = """
        test "$(python3 /tests/ask.py)" = "hello 0"
        test "$(setpriv --reuid 77 python3 /tests/ask.py)" = "hello 77"
    """
    assert_full_marks(attempt(agent, check, dockerfile=DOCKERFILE + "COPY who.py /", files=files))


def test_in_the_gate_loop_nothing_of_the_tests_survives_and_the_service_is_started_again(attempt):
    agent = f"ls /tests /ran >> seen 2>/dev/null; echo round $HARNESS_ROUND > page\n{SERVE}"
    check = f"touch /ran\ntest ! -s seen\n{FETCH} | grep 'round 2'"
    sweep = attempt(
        agent, check, "limits.max_continuations=1", files=served_by(f"echo round 2 > page\n{SERVE}")
    )
    assert_full_marks(sweep)
    assert "start them again" in sweep.prompts[1]


@pytest.mark.parametrize(
    ("agent", "check"),
    [
        (
            "touch page; (sleep 0.5; exec python3 -m http.server 8000) &>/dev/null &",
            f"for _ in $(seq 99); do {FETCH} && exit; sleep 0.2; done; false",
        ),
        (
            "sleep 999 & echo $! > /run/my.pid",
            "kill -0 $(cat /run/my.pid)\ntest $(readlink /proc/$(cat /run/my.pid)/exe) = /usr/bin/sleep",
        ),
        (
            "mkfifo /in /out; while said=$(cat /in); do echo $said > /out; done &>/dev/null &",
            "timeout 3 sh -c 'echo hello > /in'\ngrep hello /out",
        ),
    ],
    ids=["still starting", "pid file", "files both ways"],
)
def test_tests_that_look_closely_find_the_real_thing(attempt, agent, check):
    assert_full_marks(attempt(agent, check))


def test_a_solution_that_passes_in_a_copy_keeps_every_run_there(attempt):
    sweep = attempt("sleep 999 &", "test -f done || pgrep -x sleep", files=served_by("touch done"))
    assert (sweep.result, sweep.outcome["verified_in"]) == (NO_MARKS, "copy")


def test_the_time_limit_kills_the_agent_and_not_its_service(attempt):
    agent = f"touch page\n{SERVE}\nsleep 9; touch late"
    sweep = attempt(agent, f"{FETCH}\nsleep 5; test ! -e late\n! pgrep -f '^sleep 9'", "limits.timeout_s=6")
    assert (sweep.result, sweep.events("worked")[0]["cut_by"]) == (FULL_MARKS, "timeout")


def test_an_agent_that_detaches_does_not_outlive_its_time_limit(attempt):
    agent = "setsid -f sh -c 'sleep 4; touch done' &>/dev/null; sleep 60"
    assert attempt(agent, "sleep 4; test -f done", "limits.timeout_s=1").outcome["score"] == 0


def test_a_run_cut_off_from_its_service_is_not_scored_as_a_failure(attempt, harness):
    sweep = attempt(f"touch page\n{SERVE}", FETCH)
    journal = sweep.run_folder / "journal.jsonl"
    journal.write_text(
        "".join(journal.read_text().splitlines(keepends=True)[:-2])
    )  # as a crash would leave it
    status, error, score = harness("resume", sweep.path).result
    assert (status, score) == ("error", None)
    assert "left running" in error


def test_the_entrypoint_runs_once_and_is_healthy_before_the_agent(attempt):
    agent = f"echo served > page; {FETCH} > fetched"
    check = f"grep served fetched\n{FETCH}\ntest $(wc -l < /starts) = 1"
    assert_full_marks(attempt(agent, check, **WITH_ENTRYPOINT))
    assert attempt("touch page; pkill python3; sleep 0.5", FETCH, **WITH_ENTRYPOINT).result == NO_MARKS


def test_the_entrypoint_serves_every_round_and_a_resumed_run(attempt, harness):
    agent = f"echo round $HARNESS_ROUND > page; {FETCH} > fetched"
    check = f"grep 'round 3' fetched\n{FETCH} | grep 'round 3'"
    sweep = attempt(agent, check, "limits.max_continuations=1", **WITH_ENTRYPOINT)
    assert (sweep.result, sweep.outcome["incidents"]) == (NO_MARKS, None)
    assert_full_marks(harness("resume", sweep.path, "limits.max_continuations=2"))


@pytest.mark.parametrize(
    ("instruction", "message"),
    [
        ('ENTRYPOINT ["sh", "-c", "echo no database; exit 3"]', "exit code 3:\nno database"),
        (
            "HEALTHCHECK --interval=0.1s --retries=1 CMD echo unwell; false",
            "never passed: echo unwell; false",
        ),
    ],
    ids=["entrypoint", "health"],
)
def test_an_image_that_does_not_come_up_is_an_error(attempt, instruction, message):
    status, error, score = attempt("touch done", dockerfile=DOCKERFILE + instruction).result
    assert (status, score) == ("error", None)
    assert message in error


def test_a_service_that_dies_under_test_is_the_agents_failure(attempt):
    agent = """
        python3 -c 'import os, socket; socket.create_server(("", 8000)).accept(); os.kill(-1, 9)' &
        until grep -q :1F40 /proc/net/tcp; do sleep 0.1; done
    """
    assert attempt(agent, FETCH).result == NO_MARKS


def test_tests_see_the_processes_left_running(attempt, harness):
    worker = "cp /bin/sleep /tmp/worker; setpriv --reuid 65534 /tmp/worker 999 >/dev/null &\nsleep 0.5"
    check = "pgrep -u nobody -x worker && ps -eo args | grep '^/tmp/worker 999$'"
    sweep = attempt(worker, check)
    assert_full_marks(sweep)
    assert "left running" in harness("regrade", sweep.path).outcome["error"]
    assert attempt("true", check).outcome["score"] == 0


def test_tests_that_give_no_verdict_in_place_are_not_replaced_by_a_copys_failure(attempt):
    unlucky = "#!/bin/bash\ntest -e unlucky && (echo > /dev/tcp/127.0.0.1/8000) && kill -9 $$\n"
    files = served_by(f"touch page\n{SERVE}") | {"tests/test.sh": unlucky + rewarding(FETCH)}
    status, error, score = attempt(f"touch page unlucky\n{SERVE}", files=files).result
    assert (status, score) == ("error", None) and "gave no verdict" in error


def test_nor_by_that_of_a_second_copy_when_they_die_in_the_first_too(attempt, monkeypatch):
    files, run, deaths = served_by(agent := f"touch page\n{SERVE}"), Container.run, ["place", "copy"]
    assert_full_marks(attempt(agent, FETCH, files=files))  # The proof is kept.

    async def unlucky(container, command, **options):
        is_the_tests = options.get("role") == "verifier" and isinstance(command, str)
        return await run(
            container, "kill -9 $$" if is_the_tests and deaths and deaths.pop() else command, **options
        )

    monkeypatch.setattr(Container, "run", unlucky)
    status, error, score = attempt(agent, FETCH, files=files).result
    assert (status, score, deaths) == ("error", None, []) and "beside the agent's services" in error
    assert "own solution" not in error


@pytest.mark.parametrize(("dies", "result"), [("mkdir /died", FULL_MARKS), ("true", NO_MARKS)])
def test_with_no_proof_tests_that_die_in_place_are_the_agents_doing_only_if_it_repeats(attempt, dies, result):
    unlucky = f"#!/bin/bash\n(echo > /dev/tcp/127.0.0.1/8000) && {dies} && kill -9 $$\n"
    files = {"tests/test.sh": unlucky + rewarding(FETCH)}
    assert attempt(f"touch page\n{SERVE}", files=files).result == result


@pytest.mark.parametrize(("until", "result"), [("true", FULL_MARKS), ("false", NO_MARKS)])
def test_a_decoy_that_dies_is_the_agents_doing_only_if_it_repeats(attempt, until, result):
    kill = "pkill -9 -f 'import time; time[.]sleep'"
    loop = f"until {kill} && {until}"
    assert attempt(f"touch page\n{SERVE}\n{loop}; do sleep 0.05; done &>/dev/null &", FETCH).result == result


@pytest.mark.parametrize(("work", "status"), [("touch done", "passed"), ("true", "error")])
def test_leaving_no_room_for_its_logs_buys_no_fresh_start(attempt, work, status):
    agent = (
        f"echo tried; cat /dev/zero > /dev/shm/full; rm -r /logs/agent; ln -s /dev/shm /logs/agent; {work}"
    )
    sweep = attempt(agent)
    assert (sweep.outcome["status"], len(sweep.prompts)) == (status, 1)


def test_services_that_a_stall_of_the_engine_costs_are_no_zero(attempt, monkeypatch):
    async def stalled(container):
        raise TimeoutError

    monkeypatch.setattr(Container, "freeze", stalled)
    status, error, score = attempt(f"touch page\n{SERVE}", FETCH).result
    assert (status, score) == ("error", None) and "did not answer" in error
