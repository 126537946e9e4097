"""The tests find the system as the agent left it."""

import pytest
from harbor_tasks import DOCKERFILE, NO_MARKS, SEALED, assert_full_marks, output_of, script, write_harbor_task

SECRET = "made-up-value-7f3a"
IMAGE = """
    FROM harness-base
    RUN useradd -m worker && mkdir -p /app/old/deep /data /opt/tree/sub && cd /app && echo a > old/deep/f \\
        && echo b > same && echo c > /data/seed && echo d > /data/gone \\
        && echo e > /opt/tree/sub/f && echo f > /opt/file
    VOLUME /data
"""
CHANGES = """
    mkdir -p /tmp/p/DEBIAN /tmp/p/usr/bin && cp /bin/true /tmp/p/usr/bin/greet
    printf 'Package: greet\\nVersion: 1\\nArchitecture: all\\nMaintainer: none\\nDescription: x\\n' \\
        > /tmp/p/DEBIAN/control
    dpkg-deb -b /tmp/p /tmp/greet.deb && dpkg -i /tmp/greet.deb
    useradd -m -G worker alice
    cd /app
    rm -r old /data/gone /opt/file && mkdir /opt/file && echo new > /data/new
    mv /opt/tree /opt/moved && ln -s moved /opt/tree
    touch -r same /tmp/time && echo x > same && touch -r /tmp/time same
    install -o alice -g worker -m 4750 /usr/bin/id /usr/local/bin/as-alice
    mkdir -m 3770 shared && touch .wh.same $'odd\\nname\\xff' && chmod 0 .wh.same && mkfifo -m 640 pipe
    echo linked > one && ln one two && ln one /opt/three
    python3 -c 'import os; os.setxattr("same", "user.note", b"kept")'
    touch -d '2001-02-03 04:05:06.789' dated
    echo '127.0.0.9 made-up.test' >> /etc/hosts
"""
DESCRIBE = """#!/bin/bash
    find /app /data /opt /home /usr/local/bin /usr/bin/greet -printf '%p %y %m %u %g %l' \\
        \\( -type f -printf ' %n %s %T@\\n' -o -printf '\\n' \\) | sort
    cat /app/same /data/new; dpkg -s greet; id alice; su worker -c /usr/local/bin/as-alice
    python3 -c 'import os; print(os.getxattr("/app/same", "user.note"))'; getent hosts made-up.test
"""


@pytest.mark.parametrize("workdir", ["/app", "/"])
def test_every_kind_of_change_reaches_the_tests(attempt, harness, workdir):
    agent = f"set -e\n{CHANGES}\ncat > /describe <<'END'\n{DESCRIBE}\nEND\nbash -e /describe > /seen 2>&1"
    check = "bash /describe 2>&1 | diff -a /seen -\ngrep -a 'euid=.*alice' /seen\ngrep -a made-up /seen"
    sweep = attempt(agent, f'{check}\ntest "$PWD" = {workdir}', dockerfile=f"{IMAGE}    WORKDIR {workdir}")
    assert_full_marks(sweep)
    assert sweep.outcome["replaced_programs"] is None
    assert_full_marks(harness("regrade", sweep.path))


def test_the_images_user_and_environment_and_each_phases_own(attempt):
    image = (
        "FROM harness-base\nRUN useradd -m ann && useradd -m bob\nENV A=image B=image\nUSER ann\nWORKDIR /tmp"
    )
    toml = SEALED + 'env = {B = "task"}\n[agent]\nuser = "bob"\n[verifier]\nenv = {C = "tests"}'
    agent = 'echo "$(whoami) $HOME $PWD $A $B $C" > /logs/agent/seen'
    check = """
        test "$(cat /logs/agent/seen)" = "bob /home/bob /tmp image task "
        test "$(whoami) $HOME $PWD $A $B $C" = "ann /home/ann /tmp image task tests"
    """
    assert_full_marks(attempt(agent, check, dockerfile=image, toml=toml))


def test_a_prebuilt_image_gets_the_environment_folder(attempt):
    toml = SEALED + 'docker_image = "harness-base"\nworkdir = "/work"'
    files = {"environment/Dockerfile": None, "environment/given.txt": "given"}
    assert_full_marks(attempt("cp given.txt copy", "grep given /work/copy", toml=toml, files=files))


def test_the_row_names_replaced_programs_but_not_reinstalled_ones(attempt):
    agent = (
        "cp /usr/bin/sort /tmp/sort; mv /tmp/sort /usr/bin/sort; cp /bin/true /usr/bin/cmp; rm /usr/bin/tac"
    )
    assert attempt(agent).outcome["replaced_programs"] == "/usr/bin/cmp /usr/bin/tac"


def test_isolation_can_be_narrowed_to_the_workdir(attempt):
    sweep = attempt("touch done /etc/extra", "test -f done\ntest ! -e /etc/extra", "isolation=workspace")
    assert_full_marks(sweep)
    assert sweep.outcome["isolation"] == "workspace"


@pytest.mark.parametrize(("agent", "tests"), [("no-network", "public"), ("public", "no-network")])
def test_each_phase_gets_its_own_network_even_around_a_live_service(attempt, agent, tests):
    toml = f'[agent]\nnetwork_mode = "{agent}"\n[verifier]\nnetwork_mode = "{tests}"'
    look = "grep -c eth /proc/net/dev"
    serve = (
        "python3 -m http.server 8000 &>/dev/null & until echo > /dev/tcp/127.0.0.1/8000; do sleep 0.1; done"
    )
    interfaces = "1 0" if agent == "public" else "0 1"
    check = f'echo > /dev/tcp/127.0.0.1/8000\ntest "$(cat seen) $({look})" = "{interfaces}"'
    sweep = attempt(f"{look} > seen; {serve}", check, toml=toml)
    assert_full_marks(sweep)
    recorded = sweep.outcome["network"], sweep.outcome["verifier_network"]
    assert recorded == tuple("public" if mode == "public" else "none" for mode in (agent, tests))


def test_host_variables_need_allowing_and_are_never_stored(attempt, monkeypatch, caplog):
    monkeypatch.setenv("JUDGE_TOKEN", SECRET)
    monkeypatch.setenv("PRIVATE_THING", "not for tasks")
    toml = SEALED + '[verifier.env]\nTOKEN = "${JUDGE_TOKEN}"\nOTHER = "${PRIVATE_THING:-usual}"'
    check = f'echo "$TOKEN"\ntest ${{#TOKEN}}-$OTHER = {len(SECRET)}-usual\ntest -f blind'
    agent = "env | grep -q made-up || touch blind"
    refused = attempt(agent, check, toml=toml)
    assert (refused.code, "allow_env=[JUDGE_TOKEN]" in refused.err) == (2, True)

    sweep = attempt(agent, check, "allow_env=[JUDGE_TOKEN]", toml=toml)
    assert_full_marks(sweep)
    assert "$PRIVATE_THING gets the task's default" in caplog.text
    assert "${JUDGE_TOKEN}" in output_of(sweep) and SECRET not in output_of(sweep)
    assert not [
        path for path in sweep.path.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()
    ]

    monkeypatch.delenv("JUDGE_TOKEN")
    assert "It is not set" in attempt(agent, check, "allow_env=[JUDGE_TOKEN]", toml=toml).err


SEPARATE = """
    artifacts = ["/app/answer", "/app/missing", {source = "/out", exclude = ["*.tmp"]}, "/logs/verifier"]
    [[verifier.collect]]
    command = "cp /etc/dump /logs/artifacts/dump"
    [verifier.environment]
    network_mode = "no-network"
    env = {WHERE = "station"}
"""


def test_a_separate_verifier_gets_only_the_artifacts(attempt, harness):
    agent = """
        echo 42 > answer; touch stray /etc/stray /out/new /out/sub/a.tmp /logs/artifacts/note
        echo dumped > /etc/dump
        ln -s /expected /out/link; cp /bin/true /usr/bin/cmp; echo 1 > /logs/verifier/reward.json
    """
    check = """
        cmp /app/answer /expected
        test "$(cd /out; echo * sub/*)" = "given new sub sub/*"
        test "$(echo /app/* /logs/artifacts/*)" = "/app/answer /logs/artifacts/dump /logs/artifacts/note"
        test ! -e /etc/stray
        test $WHERE$PWD = station/judge
    """
    own = """
        FROM harness-base
        COPY . /tests
        RUN echo 42 > /expected && mkdir /out && touch /out/old
        WORKDIR /judge
    """
    parts = {
        "toml": SEPARATE + SEALED,
        "dockerfile": DOCKERFILE + "RUN mkdir -p /out/sub && touch /out/given",
        "files": {"tests/Dockerfile": own},
    }
    assert_full_marks(attempt(agent, check, **parts))
    assert attempt(agent.replace("echo 42", "echo 41"), check, **parts).result == NO_MARKS


def test_a_separate_verifier_without_an_image_gets_a_fresh_one_of_the_tasks(attempt):
    toml = 'artifacts = ["/app/done"]\n[verifier]\nenvironment_mode = "separate"\n' + SEALED
    assert_full_marks(attempt("touch done other", 'test "$(ls)" = done', toml=toml))


def test_a_separate_verifiers_user_can_build_beside_the_artifacts(attempt):
    toml = 'artifacts = ["/out/file", "/more"]\n[verifier]\nenvironment_mode = "separate"\nuser = "nobody"\n'
    check = "cp /out/file /out/built\ncp /more/file /more/built"
    assert_full_marks(attempt("mkdir /out /more; touch /out/file /more/file", check, toml=toml + SEALED))


def test_the_oracle_gets_the_solutions_environment(harness, tmp_path):
    files = {"solution/solve.sh": script('touch "$NAME-$DEBIAN_FRONTEND"')}
    toml = SEALED + '[solution]\nenv = {NAME = "x"}'
    write_harbor_task(tmp_path / "task", "test -f x-noninteractive", toml=toml, files=files)
    assert_full_marks(harness("run", "tasks=task", "agent=oracle"))


def test_the_tests_find_the_agents_host_name_and_output(harness, tmp_path):
    files = {"solution/solve.sh": script("hostname | tee name; exit 3")}
    check = """
        test "$(cat name /logs/agent/oracle.txt /logs/agent/exit-code.txt | xargs)" = "$HOSTNAME $HOSTNAME 3"
        getent hosts $(hostname)
    """
    write_harbor_task(tmp_path / "task", check, files=files)
    sweep = harness("run", "tasks=task", "agent=oracle")
    assert_full_marks(sweep)
    assert sweep.outcome["verified_in"] == "copy"


def test_a_task_that_sets_no_limits_gets_none(attempt):
    check = """
        cd /sys/fs/cgroup
        cat memory.max memory/memory.limit_in_bytes 2>/dev/null | grep -E '^(max|[0-9]{18,})$'
        cat cpu.max cpu/cpu.cfs_quota_us 2>/dev/null | grep -E '^(max|-1)'
    """
    sweep = attempt("", check, toml="", files={"solution/solve.sh": None})
    assert_full_marks(sweep)
    assert (sweep.outcome["cpus"], sweep.outcome["memory_mb"]) == (None, None)
