"""A real engine that is reached over TCP, and that checks its clients' certificates."""

import hashlib
import random
import shutil
import subprocess

import certifi
import pytest
from registries import make_certificates
from support import COMMAND, write_task

pytestmark = [pytest.mark.xdist_group("tls"), pytest.mark.usefixtures("tls_engine")]


def test_every_byte_gets_in_and_out_whatever_else_python_is_told_to_trust(play, monkeypatch, caplog):
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.setenv(name, certifi.where())
    data = random.Random(0).randbytes(3 << 20)
    gates = [{"command": f"sha256sum copy | grep {hashlib.sha256(data).hexdigest()}"}]
    sweep = play("cp data copy", "attempts=2", files={"workspace/data": data}, gates=gates)
    assert [row["status"] for row in sweep.outcomes] == ["passed"] * 2, sweep.err
    assert [record for record in caplog.records if record.levelname != "INFO"] == []


def test_a_shell_hears_the_end_of_its_input_and_still_answers(tmp_path):
    command = [*COMMAND, "shell", write_task(tmp_path / "task"), "--command", "sort"]
    assert subprocess.run(command, input=b"b\na\n", capture_output=True, timeout=120).stdout == b"a\nb\n"


def test_an_engine_that_another_authority_signed_is_refused(harness, tls_engine, tmp_path, monkeypatch):
    keys = shutil.copytree(tls_engine.certificates, tmp_path / "keys")
    shutil.copy(make_certificates(tmp_path / "others") / "ca.pem", keys)
    monkeypatch.setenv("DOCKER_CERT_PATH", str(keys))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tls_engine.certificates / "ca.pem"))
    refused = harness("clean")
    assert refused.code == 2 and "TLS failed" in refused.err

    (keys / "key.pem").unlink()
    refused = harness("clean")
    assert refused.code == 2 and "key files" in refused.err
