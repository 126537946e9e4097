"""A provider's headers, its query and a proxy's login reach those they are for, and nobody else."""

import asyncio
import base64
import socket

import pytest
from aiohttp import web
from gateway.gateway_rig import serving

from harness.config.credentials import move_credentials_to_variables
from harness.errors import BadInput
from harness.gateway.preflight import check_model
from harness.gateway.provider.redaction import Redaction
from harness.models import Model

SECRET = "s3cr3t/+=&made up"
ANSWER = {"choices": [{"message": {"content": "hi"}, "finish_reason": "stop"}]}


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("MADE_UP_SECRET", SECRET)


async def test_headers_and_a_query_are_sent_and_their_variables_are_secret(rig):
    heard = []

    async def echo(request):
        heard.append(request)
        if "bad" in await request.text():
            return web.json_response({"error": f"{request.raw_path} {request.headers['x-team']}"}, status=400)
        return web.json_response(ANSWER)

    async with serving(echo) as provider:
        provider["base_url"] += "/?api-version=1&code=$MADE_UP_SECRET"
        provider["headers"] = {"X-Team": "team ${MADE_UP_SECRET}", "X-Project": 7, "Authorization": "Own"}
        run = rig.open(provider=provider)
        assert (await run.post())[0] == 200
        status, text = await run.post(say="bad")
    request = heard[0]
    assert (request.path, dict(request.query)) == (
        "/v1/chat/completions",
        {"api-version": "1", "code": SECRET},
    )
    assert [request.headers.getall(name) for name in ("x-team", "x-project", "authorization")] == [
        [f"team {SECRET}"],
        ["7"],
        ["Own"],
    ]
    assert (status, "team [key]" in text) == (400, True)
    assert "s3cr3t" not in f"{text} {run.events} {run.session.incidents}"


@pytest.mark.parametrize("scheme", ["http://", ""])
@pytest.mark.parametrize("answer", [b"407 Who", b"502 Bad", b"nonsense", None])
@pytest.mark.parametrize("target", ["http", "https"])
async def test_a_proxys_password_is_used_and_never_shown(rig, monkeypatch, scheme, answer, target):
    password, heard = "pa55/w#o@rd", []
    login = base64.b64encode(f"me:{password}".encode())

    async def proxy(reader, writer):
        heard.append(head := await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 %b\r\ncontent-length: %d\r\n\r\n%b" % (answer, len(head), head))
        writer.close()

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        async with await asyncio.start_server(proxy, "127.0.0.1", 0) as server:
            port = (server.sockets[0] if answer else closed).getsockname()[1]
            monkeypatch.setenv(f"{target}_proxy", f"{scheme}me:{password}@127.0.0.1:{port}")
            monkeypatch.setenv("no_proxy", "127.0.0.1")
            url = f"{target}://provider.invalid/v1?key=$MADE_UP_SECRET"
            run = rig.open(provider={"base_url": url, "patience_s": 0.05})
            shown = f"{await run.post()} {run.session.failure} {run.events}"
    assert run.session.failure
    assert not answer or login in heard[0]
    assert not [part for part in ("pa55", login.decode(), "s3cr3t") if part in shown]


def test_the_login_and_the_query_of_any_address_in_an_error_are_dropped():
    text = "url='https://me:hunter2@host/v1?sig=abc' and http://host/a"
    assert Redaction().of_error(text) == "url='https://host/v1' and http://host/a"


def test_a_credential_that_is_written_out_becomes_a_variable(monkeypatch):
    monkeypatch.setattr("os.environ", environment := {})
    headers = {"X-Api-Key": "abc", "Authorization": "Bearer $TOKEN", "X-Title": "mine"}
    config = {
        "providers": {"my-own": {"base_url": "http://h/v1?api-version=1&sig=a%2Fb", "headers": headers}}
    }
    move_credentials_to_variables(config)
    assert config["providers"]["my-own"] == {
        "base_url": "http://h/v1?api-version=1&sig=$HARNESS_MY_OWN_SIG",
        "headers": headers | {"X-Api-Key": "$HARNESS_MY_OWN_X_API_KEY"},
    }
    assert environment == {"HARNESS_MY_OWN_SIG": "a/b", "HARNESS_MY_OWN_X_API_KEY": "abc"}


@pytest.mark.parametrize(
    ("provider", "named"),
    [
        ({"headers": {"X-Team": "$NOT_SET_ANYWHERE"}}, "export NOT_SET_ANYWHERE"),
        ({"base_url": "http://127.0.0.1/v1?key=$NOT_SET_ANYWHERE"}, "export NOT_SET_ANYWHERE"),
        ({"headers": {"X-Team: s3cr3t": ""}}, "not a header's name"),
        ({"headers": {"X-Team": "s3cr3t\nmore"}}, "line break"),
        ({"headers": {"Content-Length": "1"}}, "cannot set"),
        ({"base_url": "http://[s3cr3t/v1"}, "not a plain"),
    ],
)
def test_what_is_wrong_with_them_is_named_without_their_values(provider, named):
    model = Model(id="mine/m", provider={"base_url": "http://127.0.0.1/v1", "protocols": ["chat"]} | provider)
    with pytest.raises(BadInput, match=named) as refusal:
        check_model(model, needs_price=False)
    assert "s3cr3t" not in str(refusal.value)
