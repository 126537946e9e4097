"""Each cloud gets from the gateway what it gets from its own official client.

Every credential here is made up, and every sign-in goes to a server on the loopback.
"""

import base64
import json
import os
import struct
import sys
import time
import zlib
from dataclasses import dataclass
from urllib.parse import parse_qs

import anthropic
import openai
import pytest
import yaml
from aiohttp import web
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from gateway.gateway_rig import KEY, KEY_VARIABLE, PATHS, plain_request
from google import genai
from support import REPOSITORY

from harness.errors import BadInput
from harness.gateway.preflight import check_model
from harness.gateway.prices import has_price
from harness.gateway.provider.platforms import platform_of
from harness.models import Model
from harness.wire.listener import Listener

PROVIDERS = yaml.safe_load((REPOSITORY / "configs/providers.yaml").read_text())["providers"]
TOKEN = "made-up-access-token-0123456789"
AWS = {"AWS_ACCESS_KEY_ID": "MADEUPKEYID012345", "AWS_SECRET_ACCESS_KEY": "made-up/secret/0123456789"}
BEDROCK_CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
LOGINS = ("authorization", "api-key", "x-api-key", "x-goog-api-key")
streamed_or_not = pytest.mark.parametrize("stream", [False, True])


@dataclass
class Heard:
    target: str
    headers: dict
    body: bytes

    @property
    def essence(self):
        body = {key: value for key, value in json.loads(self.body).items() if value not in ({}, False)}
        body.pop("stream_options", None)  # The gateway asks for usage.
        # The official client asks for a later version of Messages, which older models on Bedrock lack.
        versioned = "anthropic-version" in self.headers, bool(body.pop("anthropic_version", None))
        headers = {name: self.headers.get(name) for name in (*LOGINS, "anthropic-beta")}
        if counted := body.get("input") if isinstance(body.get("input"), dict) else None:
            body = Heard("", {}, base64.b64decode(counted["invokeModel"]["body"])).essence
        return self.target, headers, versioned, body


class Cloud(Listener):
    """Answers any path in the format that it is told to, and hands out tokens."""

    def __init__(self, rig):
        super().__init__(self._answer, 2**20)
        self.rig, self.url = rig, f"http://127.0.0.1:{self.port}"
        self.protocol, self.heard, self.sign_ins, self.throttles = "chat", [], [], 0

    async def _answer(self, request):
        if request.path == "/token":
            self.sign_ins.append(dict(request.query) | parse_qs(await request.text()))
            lifetime = {"expires_in": 3600, "expires_on": str(int(time.time()) + 3600)}
            return web.json_response({"access_token": TOKEN, "token_type": "Bearer"} | lifetime)
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.heard.append(Heard(request.raw_path, headers, await request.read()))
        if "count" in request.path:
            return web.json_response({"inputTokens" if "/model/" in request.path else "input_tokens": 7})
        stream = "stream" in request.path.lower() or bool((await request.json()).get("stream"))
        url = self.rig.provider.base_url.removesuffix("/v1") + PATHS[self.protocol].replace("asked", "m")
        body = plain_request(self.protocol) | {"model": "m", "stream": stream}
        body["stream_options"] = {"include_usage": True}
        async with self.rig.http.post(url, json=body, headers={"x-api-key": KEY}) as answer:
            reply, kind = await answer.read(), answer.content_type
        if request.path.endswith("invoke-with-response-stream"):
            events = [line[6:] for line in reply.splitlines() if line.startswith(b"data: ")]
            frames = [frame("event", "chunk", {"bytes": base64.b64encode(each).decode()}) for each in events]
            if self.throttles:
                self.throttles -= 1
                frames[3:] = [frame("exception", "throttlingException", {"message": "Too many tokens"})]
            reply, kind = b"".join(frames), "application/vnd.amazon.eventstream"
        return web.Response(body=reply, content_type=kind)

    def open(self, id, protocol, path="", **provider):
        self.protocol = protocol
        shipped = {"api_key_env": None} | PROVIDERS[id.partition("/")[0]]
        return self.rig.open(id=id, provider=shipped | {"base_url": self.url + path} | provider)


def frame(kind, name, payload):
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in ((":message-type", kind), (f":{kind}-type", name))
    )
    body = json.dumps(payload).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    message = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + body
    return message + struct.pack(">I", zlib.crc32(message))


@pytest.fixture
async def cloud(rig, monkeypatch, tmp_path):
    rig.open({"turns": [{"text": "Hello there"}]})
    async with Cloud(rig) as cloud:
        for name in list(os.environ):
            if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "ANTHROPIC_", "CLOUD_ML_", "IDENTITY_", "MSI_")):
                monkeypatch.delenv(name)
        # Left to themselves, the libraries look in the home folder and then ask a cloud's metadata address.
        confined = {
            "AWS_EC2_METADATA_DISABLED": "true",
            **dict.fromkeys(
                ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"], tmp_path / "no"
            ),
            "NO_GCE_CHECK": "true",
            **dict.fromkeys(["GCE_METADATA_HOST", "GCE_METADATA_IP"], f"127.0.0.1:{cloud.port}"),
            "GOOGLE_APPLICATION_CREDENTIALS": tmp_path / "account.json",
            "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
            "AZURE_POD_IDENTITY_AUTHORITY_HOST": cloud.url,
            "IDENTITY_ENDPOINT": f"{cloud.url}/token",
            "IDENTITY_HEADER": "made-up",
            "NO_PROXY": "127.0.0.1",
        }
        for name, value in confined.items():
            monkeypatch.setenv(name, str(value))
        yield cloud


@pytest.fixture(scope="module")
def private_key():
    encoding = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return rsa.generate_private_key(65537, 2048).private_bytes(*encoding).decode()


@pytest.fixture
def service_account(cloud, private_key, tmp_path, monkeypatch):
    account = {"type": "service_account", "project_id": "p", "client_email": "made-up@p.invalid"}
    account |= {"private_key": private_key, "token_uri": f"{cloud.url}/token"}
    (tmp_path / "account.json").write_text(json.dumps(account))
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "p")
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "us-east5")


async def assert_alike(cloud, run, client, stream):
    protocol, name = cloud.protocol, run.session.model.name
    assert await run.ask(protocol, stream=stream) == "Hello there"
    assert run.calls[0].charged_tokens == 120
    request = plain_request(protocol) | {"model": name, "stream": stream}
    async with client:
        if protocol == "gemini":
            create = client.models.generate_content_stream if stream else client.models.generate_content
            reply = await create(model=name, contents="hi")
        elif protocol == "messages":
            reply = await client.messages.create(**request, max_tokens=100)
        else:
            reply = await (client.chat.completions if protocol == "chat" else client.responses).create(
                **request
            )
        assert [event async for event in reply] if stream else reply
    ours, theirs = cloud.heard
    if "AWS4" in theirs.headers.get("authorization", ""):
        assert signed_for(ours) == signed_for(theirs)
        del ours.headers["authorization"], theirs.headers["authorization"]
    assert ours.essence == theirs.essence


def signed_for(heard):
    """Checks the signature against what arrived, as AWS does, and returns its region and service."""
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    fields = dict(part.strip(",").split("=") for part in heard.headers["authorization"].split()[1:])
    _, _, region, service, _ = fields["Credential"].split("/")
    signed = {name: heard.headers[name] for name in fields["SignedHeaders"].split(";")}
    request = AWSRequest("POST", f"http://{heard.headers['host']}{heard.target}", signed, heard.body)
    request.context["timestamp"] = heard.headers["x-amz-date"]
    signer = SigV4Auth(Credentials(*AWS.values()), service, region)
    text = signer.string_to_sign(request, signer.canonical_request(request))
    assert signer.signature(text, request) == fields["Signature"]
    return region, service


@streamed_or_not
@pytest.mark.parametrize("protocol", ["chat", "responses"])
async def test_azure_with_a_dated_version(cloud, protocol, stream):
    run = cloud.open("azure/my-gpt", protocol, "?api-version=2025-04-01-preview", api_key_env=KEY_VARIABLE)
    client = openai.AsyncAzureOpenAI(azure_endpoint=cloud.url, api_version="2025-04-01-preview", api_key=KEY)
    await assert_alike(cloud, run, client, stream)


@pytest.mark.parametrize("path", ["", "/", "/openai/v1/"])
async def test_azure_signs_in_once_without_a_key(cloud, path):
    run = cloud.open("azure/my-gpt", "responses", path)
    await assert_alike(
        cloud, run, openai.AsyncOpenAI(base_url=f"{cloud.url}/openai/v1/", api_key=TOKEN), True
    )
    await run.post("responses")
    assert [asked["resource"] for asked in cloud.sign_ins] == ["https://cognitiveservices.azure.com"]


@streamed_or_not
async def test_claude_on_azure(cloud, stream):
    run = cloud.open("azure/claude-sonnet-4-5", "messages", api_key_env=KEY_VARIABLE)
    client = anthropic.AsyncAnthropicFoundry(base_url=f"{cloud.url}/anthropic", api_key=KEY)
    await assert_alike(cloud, run, client, stream)


@streamed_or_not
async def test_claude_on_bedrock(cloud, stream):
    run = cloud.open(f"bedrock/{BEDROCK_CLAUDE}", "messages", api_key_env=KEY_VARIABLE)
    client = anthropic.AsyncAnthropicBedrock(base_url=cloud.url, api_key=KEY, aws_region="eu-west-1")
    await assert_alike(cloud, run, client, stream)


async def test_claude_on_bedrocks_mantle(cloud):
    run = cloud.open(
        "bedrock/anthropic.claude-sonnet-5-5", "messages", "/anthropic", api_key_env=KEY_VARIABLE
    )
    client = anthropic.AsyncAnthropicBedrockMantle(base_url=f"{cloud.url}/anthropic", api_key=KEY)
    await assert_alike(cloud, run, client, True)


async def test_bedrock_is_asked_again_after_an_exception_in_its_stream(cloud, monkeypatch):
    for name, value in AWS.items():
        monkeypatch.setenv(name, value)
    run, cloud.throttles = cloud.open(f"bedrock/{BEDROCK_CLAUDE}", "messages", region="eu-west-1"), 1
    assert await run.ask("messages", stream=True) == "Hello there"
    assert [fault.words for fault in run.faults] == ["HTTP 429: Too many tokens"]
    assert [signed_for(heard) for heard in cloud.heard] == [("eu-west-1", "bedrock")] * 2


@pytest.mark.parametrize("protocol", ["chat", "responses"])
async def test_bedrock_signs_requests_without_a_key(cloud, protocol, monkeypatch):
    from openai.providers import bedrock

    for name, value in (AWS | {"AWS_REGION": "eu-west-1"}).items():
        monkeypatch.setenv(name, value)
    run = cloud.open("bedrock/openai.gpt-oss-120b-1:0", protocol)
    official = bedrock(endpoint="runtime", base_url=f"{cloud.url}/openai/v1")
    await assert_alike(cloud, run, openai.AsyncOpenAI(provider=official), True)


@pytest.mark.parametrize("id", [f"bedrock/{BEDROCK_CLAUDE}", "vertex/claude-sonnet-4-5@20250929"])
async def test_counting_tokens_and_betas(cloud, service_account, id):
    run = cloud.open(id, "messages", api_key_env=KEY_VARIABLE)
    official = (
        anthropic.AsyncAnthropicVertex(
            base_url=f"{cloud.url}/v1", access_token=KEY, project_id="p", region="us-east5"
        )
        if "vertex" in id
        else anthropic.AsyncAnthropicBedrock(base_url=cloud.url, api_key=KEY, aws_region="eu-west-1")
    )
    request = plain_request("messages") | {"model": run.session.model.name}
    request["extra_headers"] = {"anthropic-beta": "one,two"}
    async with official:
        for client in (await run.client("messages"), official):
            await client.messages.create(**request, max_tokens=100)
            assert (await client.messages.count_tokens(**request)).input_tokens == 7
    essences = [heard.essence for heard in cloud.heard]
    assert essences[:2] == essences[2:]


@streamed_or_not
async def test_claude_on_vertex(cloud, service_account, stream):
    run = cloud.open("vertex/claude-sonnet-4-5@20250929", "messages")
    place = {"project_id": "p", "region": "us-east5", "base_url": f"{cloud.url}/v1"}
    await assert_alike(cloud, run, anthropic.AsyncAnthropicVertex(**place, access_token=TOKEN), stream)
    await run.post("messages")
    assert len(cloud.sign_ins) == 1


@streamed_or_not
async def test_gemini_on_vertex(cloud, service_account, stream):
    from google.oauth2.credentials import Credentials

    run = cloud.open("vertex/gemini-2.5-pro", "gemini")
    place = {"project": "p", "location": "us-east5", "http_options": {"base_url": cloud.url}}
    with genai.Client(vertexai=True, credentials=Credentials(TOKEN), **place) as client:
        await assert_alike(cloud, run, client.aio, stream)


@pytest.mark.parametrize("protocol", ["chat", "messages"])
async def test_deepseek(cloud, protocol):
    run = cloud.open("deepseek/deepseek-flash", protocol, api_key_env=KEY_VARIABLE)
    client = openai.AsyncOpenAI(base_url=cloud.url, api_key=KEY)
    if protocol == "messages":
        both = {"x-api-key": KEY, "authorization": f"Bearer {KEY}"}  # as older and newer clients send it
        client = anthropic.AsyncAnthropic(
            base_url=f"{cloud.url}/anthropic", api_key=KEY, default_headers=both
        )
    await assert_alike(cloud, run, client, True)


@pytest.mark.parametrize("id", ["bedrock/m", "vertex/m"])
async def test_with_no_credentials_at_all_the_error_says_so(cloud, id):
    run = cloud.open(id, "chat", region="eu-west-1", project="p")
    await run.post()
    assert "signing in failed" in str(run.session.failure)
    assert (run.session.failure.retry, cloud.heard) == (False, [])


def shipped(id, **provider):
    return Model(id=id, provider=PROVIDERS[id.partition("/")[0]] | provider)


@pytest.mark.parametrize("region", ["global", "eu", "us-east5"])
async def test_the_default_addresses_are_the_official_clients(cloud, region):
    def address(model):
        return platform_of(model, None).base_url

    with anthropic.AnthropicVertex(region=region, project_id="p", access_token=TOKEN) as client:
        assert f"{address(shipped('vertex/m', region=region, project='p'))}/v1/" == client.base_url
    with anthropic.AnthropicBedrock(aws_region=region, api_key=KEY) as client:
        assert address(shipped("bedrock/m", region=region)) == str(client.base_url).rstrip("/")


@pytest.mark.parametrize(
    ("id", "protocols"),
    [
        ("azure/gpt-5", ["responses", "chat"]),
        ("azure/claude-sonnet-4-5", ["messages"]),
        (f"bedrock/{BEDROCK_CLAUDE}", ["messages"]),
        ("vertex/claude-sonnet-4-5@20250929", ["messages"]),
        ("vertex/gemini-2.5-pro", ["gemini"]),
        ("deepseek/deepseek-v4-pro", ["chat", "messages"]),
    ],
)
def test_a_model_speaks_its_own_familys_formats_and_has_a_price(id, protocols):
    assert shipped(id).provider.protocols == protocols
    assert has_price(shipped(id))


@pytest.mark.parametrize(
    ("id", "provider", "named"),
    [
        ("azure/m", {}, "export AZURE_OPENAI_ENDPOINT"),
        ("bedrock/m", {}, "export AWS_REGION"),
        ("vertex/m", {}, "export GOOGLE_CLOUD_PROJECT"),
        ("bedrock/m", {"region": "eu-west-1"}, r"harness\[bedrock\]"),
    ],
)
async def test_what_a_cloud_lacks_is_named_before_anything_is_spent(cloud, monkeypatch, id, provider, named):
    monkeypatch.setitem(sys.modules, "botocore", None)
    with pytest.raises(BadInput, match=named):
        check_model(shipped(id, **provider), needs_price=False)
