"""Under random faults of verifier, host and disk, a score is right or there is none."""

import errno
import random

import pytest
from harbor.harbor_tasks import GET, script, write_harbor_task
from support import write_files, write_task

from harness.sandbox.container import Container
from harness.sandbox.docker.engine import EngineRefused
from harness.sandbox.link import Link, SupervisorError

AGENTS = {"solves.sh": "echo 42 > answer", "fails.sh": "echo 41 > answer"}
BROKEN_COMMANDS = ["kill -9 $$", "echo '{' > $HARNESS_REPORT", """echo '{"error": "no"}' > $HARNESS_REPORT"""]


def break_the_machinery(patch, dice):
    run, create, ask = Container.run, Container.create, Link.ask

    async def faulty_run(self, command, **options):
        if options.get("role") == "verifier" and dice.random() < 0.15:
            command = dice.choice(BROKEN_COMMANDS)
        elif dice.random() < 0.08:
            dice.choice([self.link.close, lambda: self.engine.api.kill(self.id)])()
        return await run(self, command, **options)

    async def faulty_create(self):
        if dice.random() < 0.04:
            raise EngineRefused("the engine refused: out of luck")
        await create(self)

    async def faulty_ask(self, op, **arguments):
        if op in ("put", "scan", "send_files", "read_text") and dice.random() < 0.02:
            raise SupervisorError("the disk failed", dice.choice([errno.ENOSPC, errno.EIO, errno.EMFILE]))
        return await ask(self, op, **arguments)

    patch.setattr(Container, "run", faulty_run)
    patch.setattr(Container, "create", faulty_create)
    patch.setattr(Link, "ask", faulty_ask)


def damage_the_disk(sweep, dice):
    for run in sorted((sweep.path / "runs").iterdir()):
        path = dice.choice(sorted([*run.glob("rounds/*/*.layer"), run / "journal.jsonl"]))
        data = path.read_bytes()
        cut = dice.randrange(len(data))
        swapped = data.replace(b"41\n", b"42\n") if b"41\n" in data else data.replace(b"42\n", b"41\n")
        path.write_bytes(dice.choice([data, b"", data[:cut], data[:cut] + b"\0" + data[cut + 1 :], swapped]))


def assert_earned(sweep):
    for row in sweep.outcomes:
        assert row["score"] in (None, 1 if row["entry"] == "solves.sh" else 0), row
    return sum(row["score"] is not None for row in sweep.outcomes)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 4))])
def test_a_score_is_right_or_there_is_none(harness, tmp_path, monkeypatch, seed):
    files = {"heldout/answer": "42\n", "solution/solve.sh": AGENTS["solves.sh"]}
    verifiers = {"gates": [{"command": "grep 42 answer"}], "grade": {"command": "cmp answer /heldout/answer"}}
    write_task(tmp_path / "suite/proved", files, **verifiers)
    write_task(tmp_path / "suite/unproved", {"heldout/answer": "42\n"}, **verifiers)
    write_files(tmp_path, AGENTS)
    dice = random.Random(seed)
    with monkeypatch.context() as patch:
        break_the_machinery(patch, dice)
        agents = ["agent=script", f"agent.script={','.join(AGENTS)}", "limits.max_continuations=1"]
        sweep = harness("run", "-m", "tasks=suite", *agents, "attempts=3", "concurrency=1")
    assert assert_earned(sweep) and len(sweep.events("started")) > len(sweep.outcomes)
    assert harness("resume", sweep.path).code == 0 and assert_earned(sweep) == 12
    damage_the_disk(sweep, dice)
    assert 0 < assert_earned(harness("regrade", sweep.path)) < 12


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, 8])
def test_so_it_is_where_the_tests_need_the_agents_service(harness, tmp_path, monkeypatch, seed):
    serve = (
        "python3 -m http.server 8000 &>/dev/null & until echo > /dev/tcp/127.0.0.1/8000; do sleep 0.1; done"
    )
    agents = {name: script(f"{work}\n{serve}") for name, work in AGENTS.items()}
    check = f"{GET}\nget http://localhost:8000/answer | grep 42"
    for name, solution in [("proved", agents["solves.sh"]), ("unproved", None)]:
        write_harbor_task(tmp_path / "suite" / name, check, files={"solution/solve.sh": solution})
    write_files(tmp_path, agents)
    with monkeypatch.context() as patch:
        break_the_machinery(patch, random.Random(seed))
        settings = ["agent=script", f"agent.script={','.join(AGENTS)}", "attempts=3", "concurrency=1"]
        sweep = harness("run", "-m", "tasks=suite", *settings)
    assert_earned(sweep)
    assert assert_earned(harness("resume", sweep.path))
