"""What an agent can and cannot do with its model, through the command."""

import hashlib
import json
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import docker
import psutil
import pyarrow.parquet as pq
import pytest
from support import write_files, write_task

# `ask FIELDS` makes one call, prints the status and the answer, and fails unless it is 200.
ASK = """
ask() { python3 - "$@" <<'END'
import json, os, sys, urllib.error, urllib.request
body = {"model": os.environ["HARNESS_MODEL"], "input": "Hello"} | json.loads("".join(sys.argv[1:]) or "{}")
try:
    answer = urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/responses", json.dumps(body).encode())
except urllib.error.HTTPError as error:
    answer = error
print(answer.status, answer.read().decode())
sys.exit(answer.status != 200)
END
}
"""
# No C library that the harness could borrow, no Python, and a user with no account.
BUSYBOX = """
    FROM harness-base AS packages
    RUN apt-get update && apt-get download busybox-static bash-static \\
        && for package in *.deb; do dpkg -x $package /root/tree; done \\
        && cd /root/tree/bin && mv bash-static bash && rm -r ../usr \\
        && for name in $(./busybox --list); do test -e $name || ln -s busybox $name; done
    FROM scratch
    COPY --from=packages /root/tree /
    USER 4321
"""


@pytest.fixture
def busybox(tmp_path):
    return write_task(tmp_path / "busybox", {"Dockerfile": BUSYBOX})


@pytest.fixture
def solutions():
    """A server on the host's loopback, as the gateway is."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.visits += 1
            self.send_error(404)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.visits = 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def with_ask(script):
    return ASK + textwrap.dedent(script)


def test_only_the_gateway_is_reachable_whatever_the_image_and_user(
    harness, hosted, busybox, solutions, tmp_path
):
    script = f"""\
        #!/bin/sh
        id -u
        ls /sys/class/net
        wget -qO- --post-data '{{"model":"m","input":"Hello"}}' "$OPENAI_BASE_URL/responses" > done
        for port in {solutions.server_port} {hosted.server.port}; do
          wget -q http://127.0.0.1:$port/ 2>&1 | grep -o 'Connection refused'
          http_proxy=$OPENAI_BASE_URL wget -q http://127.0.0.1:$port/ 2>&1 | grep -o '404 Not Found'
        done
    """
    write_files(tmp_path, {"agent.sh": script})
    settings = ["agent=script", "agent.script=agent.sh", "build.network=host", *hosted.model()]
    sweep = harness("run", f"tasks={busybox}", *settings)
    assert sweep.result == ("passed", "gates_passed", 1)
    assert sweep.log().splitlines() == ["4321", "lo", *["Connection refused", "404 Not Found"] * 2]
    assert (sweep.outcome["network"], sweep.outcome["turns"]) == ("none", 1)
    assert (solutions.visits, len(hosted.server.requests)) == (0, 1)


def test_without_glibc_a_static_agent_works_and_another_is_refused(harness, hosted, busybox):
    settings = [f"tasks={busybox}", "build.network=host", *hosted.model(turns=[{"shell": "touch done"}])]
    refused = harness("run", "-m", "agent=codex,claude_code", *settings)
    assert refused.code == 2
    assert "claude_code cannot run in the image of busybox" in refused.err
    assert "codex cannot" not in refused.err
    assert not hosted.calls
    assert harness("run", "agent=codex", *settings).result == ("passed", "gates_passed", 1)


@pytest.mark.parametrize(("network", "tools"), [("none", None), ("public", [{"type": "web_search"}])])
def test_a_hosted_search_reaches_the_provider_only_with_a_network(play, hosted, network, tools):
    script = with_ask("""ask '{"tools": [{"type": "web_search"}]}' && touch done""")
    assert play(script, *hosted.model(), network=network).result == ("passed", "gates_passed", 1)
    assert [call.body.get("tools") for call in hosted.calls] == [tools]


def test_a_prompt_of_a_megabyte_arrives_intact(play):
    instruction = "--flag 'a' \"b\" $(exit) `exit` ${HOME} {notes} \\ é\n" * 22_000 + "End."
    sweep = play("sha256sum; touch done", instruction=instruction)
    assert len(instruction) > 1_000_000
    assert sweep.prompts[0].startswith(instruction)
    assert sweep.log().split()[0] == hashlib.sha256(sweep.prompts[0].encode()).hexdigest()


def test_sub_agents_count_whatever_the_agent_claims(play, hosted):
    script = with_ask("""
        ask; ask '{"model": "small"}' & ask '{"model": "small"}' & wait
        echo 'tokens used: 0'; ask
    """)
    sweep = play(script, *hosted.model(usage={"input": 80, "output": 20}), "limits.max_tokens=250")
    assert sweep.result == ("failed", "max_tokens", 0)
    assert sweep.outcome["input_tokens"] + sweep.outcome["output_tokens"] == 300
    assert sweep.log().splitlines()[-1].startswith("402")
    assert [call.body["model"] for call in hosted.calls] == ["m"] * 3


def test_an_agent_that_ignores_a_spent_budget_is_killed(play, hosted):
    sweep = play(with_ask("ask; ask; sleep 500; touch done"), *hosted.model(), "limits.max_turns=1")
    assert sweep.result == ("failed", "max_turns", 0)


def assert_nowhere(key, sweep):
    assert key not in sweep.out + sweep.err
    files = [path for path in sweep.path.rglob("*") if path.is_file()]
    assert {"config.yaml", "plan.json", "usage.parquet", "trajectory.json"} <= {path.name for path in files}
    for path in files:
        content = (
            repr(pq.read_table(path).to_pylist()).encode() if path.suffix == ".parquet" else path.read_bytes()
        )
        assert key.encode() not in content, path


def test_the_key_is_nowhere(harness, hosted, tmp_path, monkeypatch):
    # A pattern that matches the key without holding it.
    pattern = f"{hosted.key[:16]}[{hosted.key[16]}]{hosted.key[17:]}"
    search = f"""
        env; cat /proc/*/environ /proc/*/cmdline | tr '\\0' '\\n' | grep -c '{pattern}' | sed s/^/hits=/
        echo "files=$(grep -rls '{pattern}' /.agent-state /etc /home /root /run /tmp /var /workspace)."
    """
    outside = []

    def look_from_the_host(name, seen, choose=hosted.server.choose):
        api = docker.from_env().api
        for container in api.containers(filters={"label": f"harness.sweep={tmp_path / 'sweep1'}"}):
            outside.append(json.dumps(api.inspect_container(container["Id"])))
        outside.append(repr([process.info for process in psutil.process_iter(["cmdline"])]))
        return choose(name, seen)

    monkeypatch.setattr(hosted.server, "choose", look_from_the_host)
    model = hosted.model(turns=[{"shell": search}, {"status": 400, "text": "Not like that"}])
    task = write_task(tmp_path / "task")
    sweep = harness("run", f"tasks={task}", "agent=codex", *model, "limits.max_continuations=0")
    assert hosted.calls[0].headers["authorization"] == f"Bearer {hosted.key}"
    for expected in ("HARNESS_KEY=not-a-key", "hits=0", "files=.", "Not like that (key: Bearer [key])"):
        assert expected in sweep.log()
    assert any("HostConfig" in text for text in outside)
    assert hosted.key not in "".join(outside)
    assert_nowhere(hosted.key, sweep)


def test_a_credential_in_a_header_or_a_query_is_sent_and_is_nowhere_else(play, harness, hosted, monkeypatch):
    secret = "made-up-0123456789"
    for name in ("HARNESS_MOCK_X_TOKEN", "HARNESS_MOCK_SIG"):
        monkeypatch.setenv(name, "")  # so that they are gone after the test
    settings = [
        f"providers.mock.headers.X-Token={secret}",
        f"providers.mock.base_url={hosted.server.base_url}?sig={secret}",
    ]
    model = hosted.model(turns=[{"status": 400, "text": f"Who is {secret}?"}])
    sweep = play(
        with_ask("ask"), *model, *settings, "providers.mock.patience_s=1", "limits.max_continuations=0"
    )
    assert hosted.calls[0].headers["x-token"] == secret
    assert "Who is [key]?" in sweep.log()
    assert_nowhere(secret, sweep)


def test_a_refused_key_stops_that_models_runs_at_once_and_no_others(harness, hosted, tmp_path, monkeypatch):
    monkeypatch.setenv("WRONG_KEY", wrong := "made-up-and-wrong-0123456789")
    bad, good = hosted.model(provider="bad")[1:], hosted.model()[1:]
    write_files(tmp_path, {"agent.sh": with_ask("ask && touch done")})
    sweep = harness(
        *("run", "-m", f"tasks={write_task(tmp_path / 'task')}", "agent=script", "agent.script=agent.sh"),
        *(
            "model=bad/m,mock/m",
            *bad,
            *good,
            "providers.bad.api_key_env=WRONG_KEY",
            "attempts=4",
            "concurrency=1",
        ),
    )
    assert sweep.code == 3
    results = sorted((row["model"], row["status"], row["score"]) for row in sweep.outcomes)
    assert results == [("bad/m", "error", None)] * 4 + [("mock/m", "passed", 1)] * 4
    assert sum(call.status == 401 for call in hosted.calls) == 1
    assert_nowhere(wrong, sweep)


def test_rate_limits_are_waited_out_and_the_wait_is_recorded(play, hosted):
    model = hosted.model(turns=[{"errors": [429] * 3, "retry_after_s": 0.3}])
    sweep = play(with_ask("ask && touch done"), *model)
    assert sweep.result == ("passed", "gates_passed", 1)
    assert [call.status for call in hosted.calls] == [429, 429, 429, 200]
    assert sweep.outcome["turns"] == 1
    assert sweep.outcome["backoff_s"] >= 0.9


def test_running_out_of_credit_is_the_providers_error(play, hosted):
    sweep = play(with_ask("while ask; do :; done"), *hosted.model(outage={"after": 4, "status": 402}))
    status, error, score = sweep.result
    assert (sweep.code, status, score) == (3, "error", None)
    assert "402" in error
    assert len(sweep.table("usage")) == 4


def test_the_users_own_price_makes_a_cost_cap_possible(play, hosted):
    script, model = with_ask("while ask; do :; done"), hosted.model(usage={"input": 1000, "output": 100})
    refused = play(script, *model, "limits.max_cost_usd=0.01")
    assert refused.code == 2
    assert "a cost cap needs a price" in refused.err
    sweep = play(script, *model, "limits.max_cost_usd=0.01", "price={input:3,output:15}")
    assert sweep.result == ("failed", "max_cost", 0)
    assert [row["cost_usd"] for row in sweep.table("usage")] == pytest.approx([0.0045] * 3)


def test_a_call_without_usage_leaves_the_cost_null_beside_what_was_charged(play, hosted):
    model = hosted.model(turns=[{"text": "Uncounted", "usage": None}])
    sweep = play(with_ask("ask && touch done"), *model, "price={input:3,output:15}")
    [outcome], [call] = sweep.table("outcomes"), sweep.table("usage")
    assert outcome["cost_usd"] is None
    assert 3e-6 * call["charged_tokens"] < outcome["budget_cost_usd"] < 15e-6 * call["charged_tokens"]


def test_the_sweeps_cost_cap_leaves_runs_ungraded_until_it_is_raised(play, harness, hosted):
    model = [*hosted.model(usage={"input": 1_000_000, "output": 0}), "price={input:1,output:1}"]
    settings = ["attempts=3", "concurrency=1", "max_sweep_cost_usd=2.5"]
    sweep = play(with_ask("ask && ask && touch done"), *model, *settings)
    assert (sweep.code, hosted.server.served["calls"]) == (3, 3)
    assert sorted((row["status"], row["score"]) for row in sweep.outcomes) == [("cancelled", None)] * 2 + [
        ("passed", 1)
    ]
    sweep = harness("resume", sweep.path, "max_sweep_cost_usd=10")
    assert [row["status"] for row in sweep.outcomes] == ["passed"] * 3
    assert len(sweep.table("usage")) == hosted.server.served["calls"] == 7


def test_a_hang_before_the_first_call_is_an_error(play, hosted):
    status, error, score = play("sleep 60", *hosted.model(), "limits.timeout_s=0.5").result
    assert (status, score) == ("error", None) and "before its model had answered" in error
