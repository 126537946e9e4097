"""Pulls from a registry that wants a password over TLS, and images that are made for another processor."""

import base64
import json

import docker
import pytest
from registries import loopback_registry, make_certificates
from support import write_files, write_task

FOREIGN = "s390x"
NOP = ["agent=nop", "limits.max_continuations=0"]


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "TLS"])
def test_the_password_of_docker_login_serves_pulls_and_builds(harness, tmp_path, monkeypatch, caplog, tls):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker"))
    with loopback_registry("me:right", tls and make_certificates(tmp_path / "keys")) as registry:
        gates = [{"command": "test $MADE_FOR"}]
        write_task(tmp_path / "suite/pulled", image=registry.publish("a"), gates=gates)
        recipe = f"FROM {registry.publish('b')}\nRUN : > /built\n"
        write_task(tmp_path / "suite/built", {"Dockerfile": recipe}, gates=[{"command": "test -f /built"}])

        def play_as(login):
            auths = {registry.address: {"auth": base64.b64encode(login).decode()}} if login else {}
            write_files(tmp_path, {"docker/config.json": json.dumps({"auths": auths})})
            return harness("run", "tasks=suite", *NOP)

        # On the loopback the engine follows a refusal with a try without TLS, and reports only that one.
        for login in [] if tls else [None, b"me:wrong"]:
            for row in play_as(login).outcomes:
                assert (row["status"], row["score"]) == ("error", None)
                assert "docker login" in row["error"]
        sweep = play_as(b"me:right")
        assert [row["status"] for row in sweep.outcomes] == ["passed"] * 2, sweep.err
        stored = b"".join(path.read_bytes() for path in sweep.path.rglob("*") if path.is_file())
        assert registry.token.encode() not in stored
    assert "Building an image for suite/built" in caplog.messages


def test_the_default_platform_chooses_what_is_pulled_and_built(harness, tmp_path, monkeypatch):
    own = docker.from_env().version()["Arch"]
    with loopback_registry() as registry:
        only, both = registry.publish("only", [FOREIGN]), registry.publish("both", [own, FOREIGN])
        gates = [{"command": "echo $MADE_FOR"}]
        write_task(tmp_path / "suite/only", image=only, gates=gates)
        write_task(tmp_path / "suite/both", image=both, gates=gates)
        write_task(tmp_path / "suite/built", {"Dockerfile": f"FROM {both}\nRUN :\n"}, gates=gates)
        write_task(tmp_path / "suite/plain", gates=gates)
        write_task(tmp_path / "suite/on-base", {"Dockerfile": "FROM harness-base\nRUN :\n"}, gates=gates)

        def made_for(*settings):
            sweep = harness("run", "tasks=suite", *NOP, *settings)
            outputs = {row["run_id"]: row["output"].strip() for row in sweep.table("gates")}
            return {row["task"]: row["error"] or outputs[row["run_id"]] for row in sweep.outcomes}

        before = made_for()
        assert "Set DOCKER_DEFAULT_PLATFORM" in before.pop("only")
        assert before == {"both": own, "built": own, "plain": "", "on-base": ""}

        monkeypatch.setenv("DOCKER_DEFAULT_PLATFORM", f"linux/{FOREIGN}")
        after = made_for(f'build.base_images=["debian:*={both}"]')
        assert after == dict.fromkeys(["only", *before], FOREIGN)
        assert f"as linux/{FOREIGN}, which is not the engine's own" in harness("doctor").out
        assert docker.from_env().api.inspect_image("harness-base")["Architecture"] == own


@pytest.mark.parametrize("platform", ["windows/amd64", "linux/amd64,linux/arm64"])
def test_a_platform_that_cannot_be_used_is_refused(harness, tmp_path, monkeypatch, platform):
    monkeypatch.setenv("DOCKER_DEFAULT_PLATFORM", platform)
    sweep = harness("run", f"tasks={write_task(tmp_path / 'task')}", *NOP)
    assert sweep.code == 2 and f"DOCKER_DEFAULT_PLATFORM={platform}" in sweep.err
