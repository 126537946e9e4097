import asyncio
import codecs
import http.server
import os
import ssl
import subprocess
import threading
import uuid

import pytest
from harbor_tasks import DOCKERFILE, SEALED, assert_full_marks, script, write_harbor_task
from hypothesis import given
from hypothesis import strategies as st
from support import write_task

from harness.errors import InfrastructureError
from harness.sandbox.docker import registry
from harness.sandbox.docker.dockerfile import adapt
from harness.sandbox.docker.engine import connect
from harness.tasks.build import BuildSettings
from harness.tasks.discovery import load_tasks
from harness.tasks.identity import content_digest

MODERN = r"""# syntax=docker/dockerfile:1
FROM harness-base AS tools
RUN --mount=type=cache,target=/cache --mount=type=bind,source=given,target=/given cp /given /made
FROM harness-base
ARG TARGETARCH
WORKDIR /app
COPY --link --from=tools --chmod=640 /made made
RUN <<EOF
# FROM is just a word here
echo "$TARGETARCH" > arch
EOF
RUN cat > quoted <<'END' && \
    echo "1 <<two" > shifted
$HOME \n

END
COPY <<-"EOT" notes/
	indented $X
	EOT
RUN <<PY
#!/usr/bin/env python3
open("python", "w").write("ran")
PY
"""


def test_a_plain_dockerfile_is_built_by_buildkit_too(attempt):
    recipe = """
        FROM no-such.invalid/image AS unused
        RUN false
        FROM harness-base
        RUN useradd dev
        USER dev
        WORKDIR /app
        COPY given nothing-* ./
    """
    check = 'test "$(stat -c %U .) $(ls)" = "dev given"'
    assert_full_marks(attempt("", check, dockerfile=recipe, files={"environment/given": ""}))


@pytest.mark.parametrize(
    "way",
    [
        {"environment/Dockerfile": DOCKERFILE + "COPY . ."},
        {"environment/Dockerfile": None, "task.toml": SEALED + 'docker_image = "harness-base"'},
        {"environment/docker-compose.yaml": "services: {main: {volumes: ['./open:/app/open']}}"},
    ],
    ids=["copied", "uploaded", "mounted"],
)
def test_files_keep_their_modes_and_times_which_are_no_part_of_the_digest(harness, tmp_path, way):
    check = 'test "$(stat -c "%a %Y" open open/file | xargs)" = "777 1000000000 664 1000000000"'
    files = {"environment/open/file": f"{uuid.uuid4()}"}  # BuildKit's own cache does not look at times.
    task = write_harbor_task(tmp_path / "task", check, files=files | way)
    before = content_digest(load_tasks([task])[0][1])
    for name, mode in (("open/file", 0o664), ("open", 0o777)):
        (task / "environment" / name).chmod(mode)
        os.utime(task / "environment" / name, (10**9, 10**9))
    sweep = harness("run", "tasks=task", "agent=oracle")
    assert_full_marks(sweep)
    assert sweep.outcome["task_digest"] == before


def test_no_way_of_copying_the_whole_context_brings_in_what_is_ignored_or_ours(attempt):
    recipe = """
        FROM harness-base
        ARG ALL=.
        COPY . /1
        COPY ["./", "/2/"]
        ADD * /3/
        COPY $ALL /4
        RUN --mount=type=bind,target=/context cp -r /context /5
        RUN --mount=source=.,target=/context cp -r /context /6
        WORKDIR /app
    """
    files = {
        "environment/.dockerignore": ".dockerignore\nDockerfile\n**/secret\n*.TXT\n",
        "environment/kept.txt": "",
        "environment/a/b/secret/key": "",
    }
    check = 'test "$(find /[1-6] -type f | xargs)" = "$(echo /{1..6}/kept.txt)"'
    assert_full_marks(attempt("", check, dockerfile=recipe, files=files))


@pytest.mark.parametrize(("answer", "tries"), [(503, 5), (404, 1)])
def test_a_pull_is_tried_again_unless_the_image_is_not_there(monkeypatch, answer, tries):
    """A registry on the loopback has no images, and may be unwell too."""
    asked = []

    class Registry(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = b"{}" if self.path == "/v2/" else b'{"errors": [{"code": "MANIFEST_UNKNOWN"}]}'
            body = b"" if answer == 503 else body
            self.send_response(200 if self.path == "/v2/" else answer)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body)

        do_HEAD = do_GET

    async def pull(name):
        async with connect() as engine:
            real = engine.api.pull
            monkeypatch.setattr(engine.api, "pull", lambda *a, **k: asked.append(a) or real(*a, **k))
            await registry.pull(engine, name)

    monkeypatch.setattr(registry, "PULL_PAUSES_S", [0] * 4)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with pytest.raises(InfrastructureError, match="cannot pull") as failure:
            asyncio.run(pull(f"127.0.0.1:{server.server_port}/made-up:1"))
        server.shutdown()
    assert (len(asked), failure.value.retry) == (tries, answer == 503), failure.value


def test_a_dockerfile_with_the_newer_syntax(attempt):
    check = r"""
        test "$(stat -c %a made) $(cat made python shifted notes/EOT)" = $'640 hereran1 <<two\nindented $X'
        test "$(cat quoted) $(wc -l < quoted)" = '$HOME \n 2'
        grep -E 'amd64|arm64' arch
    """
    files = {"environment/given": "here", "environment/Dockerfile": MODERN.encode()}
    assert_full_marks(attempt("", check, files=files))


def test_a_modern_engine_gets_heredocs_as_they_were_typed():
    recipe = adapt(MODERN, BuildSettings(), modern=True)
    assert 'COPY <<-"EOT" notes/\n\tindented $X\n\tEOT' in recipe.lines
    assert (recipe.files, recipe.images) == ({}, ["harness-base"])


@given(st.lists(st.text("ab #\\$'\"<FROM\t", max_size=12), max_size=5), st.booleans())
def test_a_heredoc_is_data_whatever_it_holds(lines, modern):
    body = "".join(f"{line}\n" for line in lines)
    recipe = adapt(
        f"FROM a\nCOPY <<'EOF' /f\n{body}EOF\nFROM b\nCOPY --from=0 f f", BuildSettings(), modern=modern
    )
    assert recipe.images == ["b", "a"]
    assert (
        body in recipe.lines[1]
        if modern
        else [body.encode()] == [one.stored for one in recipe.files.values()]
    )


def test_overrides_reach_every_image_and_no_stage():
    text = """
        ARG VERSION=3.12
        FROM --platform=linux/amd64 python:${VERSION}-slim as build
        FROM unused:1 AS spare
        FROM ubuntu@sha256:abc AS second
        COPY --from=build /a /a
        COPY --from=org/tool:1 /b /b
        FROM scratch
        COPY --from=2 /b /b
    """
    settings = BuildSettings(base_images=["ubuntu@*=local", "*=mirror/*"])
    recipe = adapt(text, settings, modern=True)
    assert recipe.images == ["local", "mirror/python:3.12-slim", "mirror/org/tool:1"]
    assert adapt(text, settings, modern=True, target="spare").images == ["mirror/unused:1"]
    chosen = adapt(text, settings, modern=True, target="build", arguments={"VERSION": "3.9"})
    assert chosen.images == ["mirror/python:3.9-slim"]
    assert "FROM --platform=linux/amd64 mirror/python:3.12-slim as build" in recipe.lines
    assert recipe.platforms == {"mirror/python:3.12-slim": "linux/amd64"}
    assert "COPY --from=mirror/org/tool:1 /b /b" in recipe.lines


def test_a_build_behind_a_proxy_with_its_own_authority(attempt, tmp_path):
    """An HTTPS server on the host's loopback stands in for the mirror."""
    names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
    make = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-keyout",
        "key.pem",
        "-out",
        "ca.pem",
    ]
    subprocess.run(make + names, cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        fetch = f"import urllib.request as r; r.urlopen('https://127.0.0.1:{server.server_port}/')"
        recipe = f'FROM made-up/image:1\nWORKDIR /app\nRUN python3 -c "{fetch}" && touch done'
        settings = ["build.network=host", 'build.base_images=["made-up/*=harness-base"]']
        untrusting = attempt("", "test -f done", *settings, dockerfile=recipe)
        trusting = attempt("", "test -f done", *settings, "build.ca_certificates=ca.pem", dockerfile=recipe)
        server.shutdown()
    assert "CERTIFICATE_VERIFY_FAILED" in untrusting.outcome["error"]
    assert_full_marks(trusting)


def test_a_failed_build_shows_the_end_of_its_log_once(harness, tmp_path):
    for name in ("a", "b"):
        recipe = f"{DOCKERFILE}RUN seq 2000; echo the $((6 * 7))nd line; false"
        write_harbor_task(tmp_path / "suite" / name, dockerfile=recipe)
    sweep = harness("run", "tasks=suite", "agent=nop", "attempts=2")
    assert (sweep.code, [row["score"] for row in sweep.outcomes]) == (3, [None] * 4)
    assert (sweep.out + sweep.err).count("the 42nd line") == 1


def test_a_build_has_the_tasks_time_limit(attempt):
    slow = f"{DOCKERFILE}RUN sleep 5; false {uuid.uuid4()}"
    sweep = attempt("", dockerfile=slow, toml=SEALED + "build_timeout_sec = 0.5")
    assert sweep.outcome["error"] == "the build took more than 0.5 s"


def test_a_broken_script_in_the_context_stays_the_puzzle(attempt):
    files = {
        "environment/puzzle.sh": b"#!/bin/bash\r\necho solved\r\n",
        "environment/setup.sh": b"#!/bin/bash\r\ntouch /set-up\r\n",
        "environment/private.key": "",
        "environment/.dockerignore": "*.key\n",
    }
    recipe = DOCKERFILE + "COPY . .\nRUN chown 1 puzzle.sh && ./setup.sh"
    check = """
        test -f /set-up
        test ! -x puzzle.sh
        grep -c $'\\r' puzzle.sh
        test "$(ls -A | xargs)" = ".dockerignore Dockerfile puzzle.sh setup.sh"
    """
    assert_full_marks(attempt("", check, dockerfile=recipe, files=files))


@pytest.mark.parametrize("start", [b"", codecs.BOM_UTF8], ids=["crlf", "bom"])
def test_tasks_saved_on_windows_score_the_same_in_both_formats(harness, tmp_path, start):
    suite = tmp_path / "mes tâches"
    solution = script('"/opt/outil é.sh" > done')
    recipe = DOCKERFILE + 'COPY ["outil é.sh", \\\n "/opt/"]\n'
    tool = script("echo fine")
    harbor = {
        "environment/outil é.sh": tool,
        "solution/solve.sh": solution,
        "tests/aide é.sh": script("grep -x fine done"),
    }
    write_harbor_task(suite / "café un", '"/tests/aide é.sh"', dockerfile=recipe, files=harbor)
    native = {"Dockerfile": recipe, "outil é.sh": tool, "solution/solve.sh": solution}
    gate = {"command": '"/verifier/aide é.sh"', "private": True}
    write_task(
        suite / "café deux", native | {"verifier/aide é.sh": script("grep -x fine done")}, gates=[gate]
    )
    for path in filter(lambda path: path.is_file(), suite.rglob("*")):
        path.write_bytes(start + path.read_bytes().replace(b"\n", b"\r\n"))
    sweep = harness("run", "-m", f"tasks='{suite}'", "agent=oracle,nop")
    scores = {(row["task"], row["agent"]): row["score"] for row in sweep.outcomes}
    assert scores == {
        (name, agent): agent == "oracle" for name in ("café un", "café deux") for agent in ("oracle", "nop")
    }
