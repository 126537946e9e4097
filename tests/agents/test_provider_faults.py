"""Random faults of a provider, through whole runs: a model that always solves its task never scores 0."""

import pytest
import yaml
from gateway.faulty_provider import Fault, FaultyProvider, random_faults
from support import write_files, write_task

# The built-in agent speaks the other three formats. This one gives up at the first thing that is amiss.
GEMINI_AGENT = """\
    #!/usr/bin/env python3
    import json, os, urllib.request
    url = os.environ["GOOGLE_GEMINI_BASE_URL"] + "/v1beta/models/m:streamGenerateContent?alt=sse"
    for words in ("One", "Two", "Three"):
        body = json.dumps({"contents": [{"role": "user", "parts": [{"text": words}]}]}).encode()
        events = [json.loads(line[5:]) for line in urllib.request.urlopen(url, body) if line.strip()]
        parts = [part for event in events for part in event["candidates"][0]["content"]["parts"]]
        assert "".join(part["text"] for part in parts) == "SOLVED"
    open("done", "w")
"""
ASKS_TWICE_AND_NEVER_AGAIN = """\
    #!/usr/bin/env python3
    import json, os, urllib.request
    os.mkdir("asked")
    for words in ("Go", "Go on"):
        body = json.dumps({"messages": [{"role": "user", "content": words}]}).encode()
        urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
"""
LIMITS = {"max_turns": 9, "max_tokens": 1080, "max_cost_usd": 100, "timeout_s": 120, "max_continuations": 0}


@pytest.fixture
def faulty(tmp_path):
    (folder := tmp_path / "scripts").mkdir()
    with FaultyProvider(folder).in_thread() as server:

        def model(name, faults, **script):
            (folder / f"{name}.yaml").write_text(yaml.safe_dump(script))
            server.faults[name].extend(faults)
            return f"local/{name}"

        server.model = model
        yield server


@pytest.mark.parametrize("seeds", [range(1), pytest.param(range(1, 12), marks=pytest.mark.slow)])
@pytest.mark.parametrize("protocol", ["chat", "responses", "messages", "gemini"])
def test_a_solving_model_passes_within_its_limits(harness, faulty, tmp_path, protocol, seeds):
    # It takes three good replies, so that a fault in mid-run can cost the score.
    commands = [{"shell": command} for command in ("true", "true", "touch done")]
    turns = [{"text": "SOLVED"}] if protocol == "gemini" else commands
    faults = {seed: random_faults(f"{protocol}{seed}", 3, longest_refusal=7) for seed in seeds}
    models = [faulty.model(f"m{seed}", faults[seed], turns=turns) for seed in seeds]
    write_files(tmp_path, {"agent.py": GEMINI_AGENT})
    agent = ["agent=script", "agent.script=agent.py"] if protocol == "gemini" else ["agent=builtin"]
    provider = {
        "base_url": faulty.base_url,
        "protocols": [protocol],
        "patience_s": 0.5,
        "outage_patience_s": 600,
    }
    sweep = harness(
        *("run", "-m", f"tasks={write_task(tmp_path / 'task')}", *agent, f"model={','.join(models)}"),
        *(f"providers.local.{key}={value}" for key, value in provider.items()),
        *(f"limits.{key}={value}" for key, value in LIMITS.items()),
        *("price={input:1,output:1}", "concurrency=4"),
    )
    rows = sweep.outcomes
    assert [row for row in rows if row["status"] not in ("passed", "error")] == []
    assert sum(row["status"] == "passed" for row in rows) >= 0.8 * len(seeds), [row["error"] for row in rows]
    assert all(row["turns"] <= 9 and row["budget_tokens"] <= 1080 for row in rows)
    unseen = [fault for fault in sweep.events("faulted") if not fault["passed_on"]]
    assert sum(row["retries"] for row in rows) == len(unseen) > 0


@pytest.mark.parametrize("kind", ["empty", "refusal"])
@pytest.mark.parametrize(("burst", "result"), [(7, ("passed", 1)), (500, ("error", None))])
def test_a_burst_at_the_first_call_is_never_a_zero(harness, faulty, tmp_path, kind, burst, result):
    model = faulty.model("m", [Fault(kind, 400)] * burst, turns=[{"shell": "touch done"}])
    settings = [f"providers.local.base_url={faulty.base_url}", "providers.local.patience_s=1"]
    task = write_task(tmp_path / "task")
    row = harness("run", f"tasks={task}", f"model={model}", *settings, "limits.max_continuations=0").outcome
    assert (row["status"], row["score"]) == result


def test_nor_is_one_at_the_first_call_after_a_resume(harness, faulty, tmp_path):
    model = faulty.model("m", [None, *[Fault("empty")] * 500], turns=[{"text": "Not yet."}])
    settings = [f"providers.local.base_url={faulty.base_url}", "providers.local.patience_s=1"]
    task = write_task(tmp_path / "task")
    sweep = harness("run", f"tasks={task}", f"model={model}", *settings, "limits.max_continuations=0")
    status, error, score = harness("resume", sweep.path, "limits.max_continuations=1").result
    assert (status, score) == ("error", None) and "no earlier one" in error


def test_a_failure_that_was_not_earned_is_no_zero_in_a_regrade(harness, faulty, tmp_path):
    model = faulty.model("m", [None, *[Fault("empty")] * 500], turns=[{"text": "Not yet."}])
    settings = [f"providers.local.base_url={faulty.base_url}", "providers.local.patience_s=1"]
    task = write_task(tmp_path / "task")
    sweep = harness("run", f"tasks={task}", f"model={model}", *settings, "limits.max_continuations=0")
    assert harness("resume", sweep.path, "limits.max_continuations=1").outcome["status"] == "error"
    status, error, score = harness("regrade", sweep.path).result
    assert (status, score) == ("error", None) and "no earlier one" in error

    write_task(tmp_path / "task", gates=[{"command": "true"}])
    assert harness("regrade", sweep.path).result == ("passed", "gates_passed", 1)


def test_an_agent_that_stays_silent_after_being_parked_is_not_scored(harness, faulty, tmp_path):
    faults = [None, Fault("throttle", 429, retry_after_s=1.5, spares_control=False)]
    model = faulty.model("m", faults, turns=[{"text": "Hm."}])
    write_files(tmp_path, {"agent.py": ASKS_TWICE_AND_NEVER_AGAIN})
    status, error, score = harness(
        *("run", f"tasks={write_task(tmp_path / 'task')}", "agent=script", "agent.script=agent.py"),
        *(f"model={model}", f"providers.local.base_url={faulty.base_url}", "providers.local.patience_s=1"),
        "limits.max_continuations=0",
    ).result
    assert (status, score) == ("error", None) and "never called its model again" in error


def test_faults_are_counted_and_their_words_are_kept(harness, faulty, tmp_path):
    faults = [Fault("empty"), Fault("status", 503, "Gremlins"), None]
    model = faulty.model("m", faults, turns=[{"shell": "touch done"}])
    settings = [f"model={model}", f"providers.local.base_url={faulty.base_url}", "price={input:1,output:1}"]
    sweep = harness("run", f"tasks={write_task(tmp_path / 'task')}", *settings)
    row = sweep.outcome
    assert [row[name] for name in ("score", "turns", "retries", "empty_replies", "refusals")] == [
        1,
        2,
        2,
        1,
        0,
    ]
    assert sweep.events("faulted")[1]["words"] == "HTTP 503: Gremlins"
    assert (row["cost_usd"], row["interrupted_cost_usd"]) == pytest.approx((240e-6, 120e-6))


@pytest.mark.parametrize("agent", ["builtin", pytest.param("codex", marks=pytest.mark.slow)])
def test_a_long_wait_parks_the_run_and_what_it_spent_still_counts(harness, faulty, tmp_path, agent):
    faults = [None, None, Fault("throttle", 429, retry_after_s=1.5, spares_control=False)]
    model = faulty.model("m", faults, turns=[{"shell": "echo more >> steps", "repeat": True}])
    sweep = harness(
        *("run", f"tasks={write_task(tmp_path / 'task')}", f"agent={agent}", f"model={model}"),
        *(f"providers.local.base_url={faulty.base_url}", "providers.local.patience_s=1"),
        *("price={input:1000,output:0}", "limits.max_cost_usd=0.35"),
    )
    assert sweep.result == ("failed", "max_cost", 0)
    assert (sweep.outcome["turns"], sweep.outcome["retries"], faulty.served["calls"]) == (4, 1, 4)


@pytest.mark.slow
def test_a_stall_that_outlasts_the_time_limit_is_no_timeout(harness, faulty, tmp_path):
    model = faulty.model("m", [Fault("no_first_byte")], turns=[{"shell": "touch done"}])
    sweep = harness(
        *("run", f"tasks={write_task(tmp_path / 'task')}", f"model={model}", "limits.timeout_s=6"),
        *(f"providers.local.base_url={faulty.base_url}", "providers.local.silence_s=7"),
    )
    assert sweep.result == ("passed", "gates_passed", 1)
    assert sweep.outcome["agent_s"] < 6
