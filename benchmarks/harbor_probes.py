"""Small Harbor tasks, each of which looks closely at one thing that a harness could get wrong.

harbor_parity.py plays them when it is given no folder. They need only the bundled base image, and no network.
"""

import os

from measure import write

BASE = "FROM harness-base\nWORKDIR /app\n"
USER = "FROM harness-base\nRUN useradd -m dev\n"
FETCH = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1], timeout=20).read().decode())"
HELPERS = f"""
get() {{ python3 -c '{FETCH}' $1; }}
soon() {{ for _ in $(seq 200); do "$@" && return; sleep 0.1; done; false; }}
"""
SERVE = "nohup python3 -m http.server 8000 >/app/log 2>&1 & echo $! >/app/pid; soon get http://localhost:8000"
SEPARATE = '[verifier]\nenvironment_mode = "separate"\n'
WEB = {"image": "harness-base", "command": "python3 -m http.server 8000 -d /srv", "expose": ["8000"]}
OLD_S = 1_000_000_000  # the time of every file in a probe


def script(body):
    return f"#!/bin/bash{HELPERS}{body}\n"


def rewarding(*checks):
    return script("(\nset -ex\n" + "\n".join(checks) + "\n)\necho $((! $?)) >/logs/verifier/reward.txt")


def probe(solution, *checks, toml="", dockerfile=BASE, files=None):
    return {
        "task.toml": toml,
        "instruction.md": "Do what the solution does.\n",
        "environment/Dockerfile": dockerfile,
        "solution/solve.sh": script(solution),
        "tests/test.sh": rewarding(*checks),
    } | (files or {})


def built(dockerfile, *checks, **parts):
    """The solution does nothing of note: the checks are of the system that it is given."""
    return probe("touch /tmp/done", "test -f /tmp/done", *checks, dockerfile=dockerfile, **parts)


def composed(services, solution, *checks, top=None, files=None, **parts):
    compose = {"environment/docker-compose.yaml": {"services": services} | (top or {})}
    return probe(solution, *checks, files=compose | (files or {}), **parts)


def stepped(*steps, toml="", dockerfile=BASE, files=None):
    """Each step is (its keys, its solution, its test.sh)."""
    found = {"environment/Dockerfile": dockerfile}
    for number, (keys, solution, tests) in enumerate(steps, 1):
        toml += f'\n[[steps]]\nname = "s{number}"\n{keys}\n'
        own = {"instruction.md": "Go on.\n", "solution/solve.sh": script(solution), "tests/test.sh": tests}
        found |= {f"steps/s{number}/{name}": text for name, text in own.items() if text}
    return found | {"task.toml": toml} | (files or {})


def worth(solved, unsolved, keys=""):
    """A step that leaves one of two rewards."""
    name = "reward.json" if "{" in str(solved) else "reward.txt"
    tests = f"if rm done; then echo '{solved}'; else echo '{unsolved}'; fi >/logs/verifier/{name}"
    return keys, "touch done", script(tests)


SERVICES = {
    "still-starting": probe(
        "(sleep 2; exec python3 -m http.server 8000) &>/dev/null &", "soon get http://localhost:8000"
    ),
    "pid-file": probe(SERVE, "kill -0 $(cat pid)", "grep -a http.serve[r] /proc/$(cat pid)/cmdline"),
    "long-command-line": probe(
        "nohup python3 -c 'import time; time.sleep(999)' $(seq 3000) last-word &>/dev/null &",
        "ps axww | grep 'last-wor[d]' >/dev/null",
    ),
    "process-details": probe(  # `jps` finds a JVM in these ways.
        "mkdir /tmp/perf; MARK=1 nohup sleep 999 &>/dev/null & touch /tmp/perf/$!",
        "cd /proc/$(ls /tmp/perf)",
        'test "$(readlink exe) $(readlink cwd)" = "/usr/bin/sleep /app"',
        "grep -az ^MARK=1 environ",
    ),
    "files-both-ways": probe(
        SERVE, "echo hello >page", "get http://localhost:8000/page | grep hello", "soon grep /page log"
    ),
    "signal": probe(
        "nohup bash -c 'trap \"touch told\" USR1; while :; do sleep 0.1; done' &>/dev/null &"
        " echo $! >pid; sleep 1",
        "kill -USR1 $(cat pid)",
        "soon test -f told",
    ),
    "shared-memory": probe("echo 1 >/dev/shm/state", "test -f /dev/shm/state"),
    "after-the-time-limit": probe(
        f"{SERVE}; sleep 999", "get http://localhost:8000", toml="[agent]\ntimeout_sec = 30\n"
    ),
    "from-the-entrypoint": probe(
        "touch page",
        "soon get http://localhost:8000/",
        "get http://localhost:8000/page",
        dockerfile=BASE + 'ENTRYPOINT ["sh", "-c", "python3 -m http.server 8000 & exec \\"$@\\"", "-"]\n',
    ),
}
SYSTEMS = {
    "user-then-workdir": probe("touch done", "test -f done", dockerfile=USER + "USER dev\nWORKDIR /app\n"),
    "glob-with-no-match": built(BASE + "COPY Dockerfile absent* ./\nCOPY missing* ./\n"),
    "broken-unused-stage": built("FROM harness-base AS unused\nRUN false\n" + BASE),
    "copied-modes-and-times": built(
        BASE + "COPY data data\n",
        f'test "$(stat -c %a data/open) $(stat -c %Y data/open/file)" = "777 {OLD_S}"',
        files={"environment/data/open/file": ""},
    ),
    "host-name": probe("hostname >name", 'test "$(cat name)" = $(hostname)', "getent hosts $(hostname)"),
    "agent-logs": probe("echo spoken", "grep spoken /logs/agent/oracle.txt"),
    "sparse-file": probe("truncate -s 20G big", "test $(stat -c %s big) = $((20 << 30))"),
    "no-memory-limit": probe("python3 -c 'b\"x\" * (2500 << 20)' && touch done", "test -f done"),
    "two-users": probe(
        "id -un >/tmp/who; echo $HOME $A $B >>/tmp/who",
        'test "$(xargs </tmp/who) $(id -un) $A $B" = "dev /home/dev 1 2 nobody 1 3"',
        toml='[agent]\nuser = "dev"\n[verifier]\nuser = "nobody"\nenv = {B = "3"}\n'
        '[environment]\nenv = {A = "1"}\n[solution]\nenv = {B = "2"}\n',
        dockerfile=USER,
    ),
    "tests-in-the-image": built(
        BASE + "RUN mkdir /tests && touch /tests/given\n", "test -f /tests/given", "test -f /tests/test.sh"
    ),
    "tests-in-the-image-in-place": probe(
        SERVE,
        "get http://localhost:8000",
        "test -f /tests/given",
        dockerfile=BASE + "RUN mkdir /tests && touch /tests/given\n",
    ),
    "artifacts-replace-a-folder": probe(
        "rm old; touch new",
        "test -f new -a ! -e old",
        toml=f'artifacts = ["/app"]\n{SEPARATE}',
        dockerfile=BASE + "RUN touch old\n",
    ),
    "artifacts-for-another-user": probe(
        "mkdir /out /more; touch /out/file /more/file",
        "test -f /out/file",
        "touch /out/built /more/built",
        toml=f'artifacts = ["/out/file", "/more"]\n{SEPARATE}user = "nobody"\n',
    ),
    "skills": built(
        BASE + "COPY skills /skills\n",
        "test -f /skills/one/SKILL.md",
        toml='[environment]\nskills_dir = "/skills"\n',
        files={"environment/skills/one/SKILL.md": "---\nname: one\ndescription: A skill.\n---\nText.\n"},
    ),
}
SIDECARS = {
    "built-and-healthy": composed(
        {
            "main": {"depends_on": {"web": {"condition": "service_healthy"}}},
            "web": {
                "build": {"context": "web", "args": {"WORD": "built"}},
                "environment": {"MORE": "${ABSENT:-set}"},
                "healthcheck": {"test": ["CMD", "python3", "-c", FETCH, "http://web:8000"], "interval": "1s"},
            },
        },
        "get http://web:8000/page >seen",
        "grep 'built set' seen",
        files={
            "environment/web/Dockerfile": BASE
            + "ARG WORD\nENV WORD=$WORD\nCMD sleep 2; echo $WORD $MORE >page; python3 -m http.server\n"
        },
    ),
    "shared-volume": composed(
        {"main": {"volumes": ["site:/site"]}, "web": WEB | {"volumes": ["site:/srv"]}},
        "echo hello >/site/page",
        "soon get http://web:8000",
        "get http://web:8000/page | grep hello",
        top={"volumes": {"site": None}},
    ),
    "shared-file": composed(
        {"main": {"volumes": ["./page:/app/page"]}, "web": WEB | {"volumes": ["./page:/srv/page"]}},
        "echo new >page",
        "soon get http://web:8000",
        "get http://web:8000/page | grep new",
        files={"environment/page": "old\n"},
    ),
    "folder-inside-a-shared-one": composed(
        {"main": {"volumes": ["./site/in:/in"]}, "web": WEB | {"volumes": ["./site:/srv:ro"]}},
        "echo new >/in/page",
        "soon get http://web:8000",
        "get http://web:8000/in/page | grep new",
        files={"environment/site/in/page": "old\n"},
    ),
    "volume-inside-a-folder": composed(
        {"web": {"build": "web", "volumes": ["./web:/app", "/app/modules"]}},
        "soon get http://web:8000/modules/installed && touch done",
        "test -f done",
        files={
            "environment/web/Dockerfile": BASE
            + "RUN mkdir modules; touch modules/installed\nCMD python3 -m http.server\n"
        },
    ),
    "one-that-ends": composed(
        {
            "main": {
                "volumes": ["data:/data"],
                "depends_on": {"fill": {"condition": "service_completed_successfully"}},
            },
            "fill": {"image": "harness-base", "volumes": ["data:/data"], "command": "touch /data/filled"},
        },
        "cp /data/filled .",
        "test -f filled",
        top={"volumes": {"data": None}},
    ),
    "names-and-networks": composed(
        {
            "main": {"networks": ["front"]},
            "web": WEB | {"networks": {"front": {"aliases": ["shop.test"]}, "back": None}},
            "hidden": WEB | {"networks": ["back"]},
        },
        "soon get http://shop.test:8000 && touch done",
        "test -f done",
        'test -z "$(getent hosts hidden.)"',
        top={"networks": {"front": {"internal": True}, "back": {"internal": True}}},
    ),
    "settings-of-main": composed(
        {
            "main": {
                "environment": ["A=1"],
                "working_dir": "/opt",
                "user": "nobody",
                "hostname": "box",
                "extra_hosts": ["near.test:127.0.0.9"],
                "tmpfs": ["/scratch"],
                "command": ["sh", "-c", "touch /tmp/began; sleep infinity"],
            }
        },
        "echo $A $PWD $(id -un) $(hostname) $(getent hosts near.test) >/scratch/seen",
        'test "$(cat /scratch/seen)" = "1 /opt nobody box 127.0.0.9 near.test" -a -f /tmp/began',
    ),
    "collected-from-one": composed(
        {"web": WEB | {"command": "sh -c 'python3 -m http.server 2>/tmp/log'"}},
        "soon get http://web:8000/?visit",
        "grep visit /tmp/kept",
        toml=f'artifacts = [{{source = "/tmp/kept", service = "web"}}]\n{SEPARATE}'
        'collect = [{service = "web", command = "cp /tmp/log /tmp/kept"}]\n',
    ),
}
FINAL = 'multi_step_reward_strategy = "final"\n'
STEPS = {
    "mean": stepped(worth(1, 0.5), worth(1, 0), worth(1, 0.25)),
    "final": stepped(worth(0.5, 1), worth(1, 0.25), toml=FINAL),
    "min-reward": stepped(worth(1, 0.5, "min_reward = 0.5"), worth(1, 0.25, "min_reward = 0.5"), worth(1, 1)),
    "min-reward-final": stepped(worth(1, 0.25, "min_reward = 1"), worth(1, 1), toml=FINAL),
    "min-reward-by-key": stepped(
        worth('{"a": 1, "b": 1}', '{"a": 1, "b": 0.5}', "min_reward = {b = 0.5}"),
        worth('{"a": 1, "b": 1}', '{"a": 0.5}', "min_reward = {b = 0}"),
        worth('{"a": 1, "b": 1}', '{"a": 1, "b": 1}'),
    ),
    "files-and-set-up": stepped(
        ("", "cp given one", None),
        (
            'healthcheck = {command = "test -f made"}',
            "ls /tests >shown; cp made two",
            rewarding("test -f two -a -f /tests/shared -a ! -s shown"),
        ),
        files={
            "tests/test.sh": rewarding("test -f one"),
            "tests/shared": "",
            "steps/s1/workdir/given": "",
            "steps/s2/workdir/setup.sh": "touch made\n",
        },
    ),
    "service-lives-on": stepped(
        ("", SERVE, rewarding("get http://localhost:8000")),
        ("", "touch page", rewarding("get http://localhost:8000/page")),
    ),
    "service-and-another-user": stepped(
        ("", SERVE, rewarding("get http://localhost:8000")),
        (
            'agent = {user = "dev"}',
            "get http://localhost:8000 && id -un >/tmp/who",
            rewarding("grep dev /tmp/who"),
        ),
        dockerfile=USER + "WORKDIR /app\n",
    ),
    "time-limit": stepped(
        ("agent = {timeout_sec = 3}", "touch one; sleep 999", rewarding("test -f one")),
        ("", "sleep 4; touch two", rewarding("test -f two")),
    ),
    "separate-then-shared": stepped(
        (
            'artifacts = ["/app/one"]\nverifier = {environment_mode = "separate"}',
            f"touch one; {SERVE}",
            rewarding("test -f one -a ! -e pid"),
        ),
        ("", "true", rewarding("get http://localhost:8000/one")),
    ),
}
KINDS = {"service": SERVICES, "system": SYSTEMS, "sidecar": SIDECARS, "steps": STEPS}


def write_probes(folder):
    for kind, probes in KINDS.items():
        for name, files in probes.items():
            for path, content in files.items():
                write(folder / f"{kind}-{name}" / path, content)
    for path in folder.rglob("*"):
        if path.name == "open":
            path.chmod(0o777)
        os.utime(path, (OLD_S, OLD_S))
    return folder
