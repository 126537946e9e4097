"""How each cloud departs from the plain form of a wire format: its addresses, its bodies and its sign-in."""

import base64
import os
import re
from collections.abc import Callable
from urllib.parse import quote

from harness.errors import BadInput
from harness.gateway.provider.redaction import Redaction
from harness.gateway.provider.sign_in import AwsSignIn, AzureSignIn, GoogleSignIn, Post, SignIn
from harness.gateway.request import Request
from harness.models import Model
from harness.wire.base import Json, mapping, number, string
from harness.wire.sse import json_bytes, json_object

Decoder = Callable[[bytes], bytes]  # from the chunks of a provider's answer to those of its wire format


class Platform:
    """A server that speaks the formats as their makers do. Raises BadInput if it has no address."""

    def __init__(self, model: Model, base_url: str | None) -> None:
        self._model, self._settings = model, f"providers.{model.provider_name}"
        address, _, self.query = (base_url or self._default_url()).partition("?")
        self.base_url = address.rstrip("/")

    def post(self, request: Request, key: str) -> Post:
        url = request.wire.url(
            self._base_for(request), self._model, stream=request.stream, count=request.count_only
        )
        return Post(url, request.headers | request.wire.headers(key, self._model), request.body)

    def decoder(self, request: Request) -> Decoder | None:
        return None

    def sign_in(self, redaction: Redaction) -> SignIn | None:
        """For when there is no key."""
        return None

    def _default_url(self) -> str:
        raise BadInput(
            f"{self._settings}.base_url is not set: add {self._settings}.base_url=http://HOST:PORT/v1"
        )

    def _base_for(self, request: Request) -> str:
        return self.base_url

    def _required(self, setting: str, *variables: str) -> str:
        given = [getattr(self._model.provider, setting), *map(os.environ.get, variables)]
        if value := next((value.strip() for value in given if value and value.strip()), None):
            return value
        raise BadInput(f"{self._model.id} needs {self._settings}.{setting}: set it, or export {variables[0]}")


class DeepSeek(Platform):
    def _base_for(self, request: Request) -> str:
        if request.wire.name != "messages":
            return self.base_url
        return re.sub(r"(/anthropic)?(/v1)?$", "", self.base_url, count=1) + "/anthropic"


class Azure(Platform):
    """The model's name is that of a deployment. With `api-version` in the query, the older paths are used."""

    def post(self, request: Request, key: str) -> Post:
        post = super().post(request, "")
        if key:
            post.headers |= {"api-key": key} | ({"x-api-key": key} if request.wire.name == "messages" else {})
        return post

    def sign_in(self, redaction: Redaction) -> SignIn:
        return AzureSignIn(redaction)

    def _default_url(self) -> str:
        return self._required("base_url", "AZURE_OPENAI_ENDPOINT")

    def _base_for(self, request: Request) -> str:
        root = re.sub(r"(?<!/)/(openai|anthropic)(/.*)?$", "", self.base_url)
        if request.wire.name == "messages":
            return root.replace(".openai.azure.com", ".services.ai.azure.com") + "/anthropic"
        is_dated = re.search(r"api-version=\d", self.query) and not self.base_url.endswith("/v1")
        if request.wire.name == "chat" and "/deployments/" in self.base_url:
            return self.base_url
        if request.wire.name == "chat" and is_dated:
            return f"{root}/openai/deployments/{quote(self._model.name, safe='')}"
        return f"{root}/openai" if is_dated else f"{root}/openai/v1"


class Vertex(Platform):
    def __init__(self, model: Model, base_url: str | None) -> None:
        self._region = (
            model.provider.region
            or os.environ.get("GOOGLE_CLOUD_LOCATION")
            or os.environ.get("CLOUD_ML_REGION")
            or "global"
        )
        super().__init__(model, base_url)
        self._root, place = re.findall(
            r"^(.*?)(?:/v1(?:beta1)?)?(/projects/[^/]+/locations/[^/]+.*)?$", self.base_url
        )[0]
        if not place:
            project = self._required("project", "GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID")
            place = f"/projects/{quote(project, safe=':')}/locations/{quote(self._region)}"
        self._place = "/".join(place.split("/")[:5])

    def post(self, request: Request, key: str) -> Post:
        post, name = super().post(request, ""), quote(self._model.name, safe="@")
        base_url = f"{self._root}/v1{self._place}"
        if request.wire.name == "messages":
            body = _with_version(post, "vertex-2023-10-16")
            if request.count_only:
                action = "count-tokens:rawPredict"
            else:
                action = f"{name}:{'streamRawPredict' if request.stream else 'rawPredict'}"
                del body["model"]
            post.url, post.body = f"{base_url}/publishers/anthropic/models/{action}", json_bytes(body)
        elif request.wire.name == "gemini":
            action = post.url.rpartition(":")[2]
            post.url = f"{self._root}/v1beta1{self._place}/publishers/google/models/{name}:{action}"
        elif request.wire.name == "chat":
            post.url = f"{base_url}/endpoints/openapi/chat/completions"
        else:
            post.url = f"{base_url}/publishers/openai/v1" + post.url.removeprefix(self.base_url)
        if key:  # an access token
            post.headers["authorization"] = f"Bearer {key}"
        return post

    def sign_in(self, redaction: Redaction) -> SignIn:
        return GoogleSignIn(redaction)

    def _default_url(self) -> str:
        if self._region in ("us", "eu"):
            return f"https://aiplatform.{self._region}.rep.googleapis.com"
        return f"https://{'' if self._region == 'global' else f'{self._region}-'}aiplatform.googleapis.com"


class Bedrock(Platform):
    """Its runtime endpoint has its own form of Messages. Its Mantle endpoint has the plain one."""

    def post(self, request: Request, key: str) -> Post:
        post = super().post(request, "")
        if key:
            post.headers["authorization"] = f"Bearer {key}"
        if not self._invokes(request):
            return post
        body = _with_version(post, "bedrock-2023-05-31")
        del body["model"]
        body.pop("stream", None)
        if betas := re.findall(r"[^,\s]+", post.headers.pop("anthropic-beta", "")):
            body["anthropic_beta"] = list(dict.fromkeys([*body.get("anthropic_beta", []), *betas]))
        action = "invoke-with-response-stream" if request.stream else "invoke"
        if request.count_only:
            action, body = "count-tokens", _count_request(body)
        post.url = f"{self.base_url}/model/{quote(self._model.name, safe=':')}/{action}"
        post.body = json_bytes(body)
        return post

    def decoder(self, request: Request) -> Decoder | None:
        if self._invokes(request) and request.count_only:
            return lambda chunk: chunk.replace(b'"inputTokens"', b'"input_tokens"')
        return _event_stream_decoder() if self._invokes(request) and request.stream else None

    def sign_in(self, redaction: Redaction) -> SignIn:
        in_url = re.search(r"//bedrock-[a-z-]+\.([a-z0-9-]+)\.", self.base_url)
        service = "bedrock-mantle" if self._is_mantle else "bedrock"
        return AwsSignIn(redaction, service, in_url[1] if in_url else self._region)

    @property
    def _region(self) -> str:
        return self._required("region", "AWS_REGION", "AWS_DEFAULT_REGION")

    @property
    def _is_mantle(self) -> bool:
        return "bedrock-mantle" in self.base_url or self.base_url.endswith("/anthropic")

    def _invokes(self, request: Request) -> bool:
        return request.wire.name == "messages" and not self._is_mantle

    def _default_url(self) -> str:
        return f"https://bedrock-runtime.{self._region}.amazonaws.com"

    def _base_for(self, request: Request) -> str:
        if request.wire.name == "messages":
            return re.sub(r"(/openai|/anthropic)?(/v1)?$", "", self.base_url, count=1) + "/anthropic"
        is_whole = self.base_url.endswith("/v1")
        return self.base_url if is_whole else self.base_url.removesuffix("/anthropic") + "/openai/v1"


def _with_version(post: Post, version: str) -> Json:
    """These two clouds take the version in the body. The first is the one that all their models have."""
    del post.headers["anthropic-version"]
    return {"anthropic_version": version} | (json_object(post.body) or {})


def _count_request(body: Json) -> Json:
    """Bedrock counts only a request that it could also answer."""
    budget = number(mapping(body.get("thinking")).get("budget_tokens")) or 0
    whole = json_bytes({"max_tokens": max(1024, budget + 1)} | body)
    return {"input": {"invokeModel": {"body": base64.b64encode(whole).decode()}}}


def _event_stream_decoder() -> Decoder:
    """From Amazon's binary frames to the server-sent events that they wrap."""
    from botocore.eventstream import EventStreamBuffer

    frames = EventStreamBuffer()

    def decode(chunk: bytes) -> bytes:
        frames.add_data(chunk)
        events = []
        for frame in frames:
            payload = json_object(frame.payload) or {}
            if frame.headers.get(":message-type") == "event":
                event = json_object(base64.b64decode(string(payload.get("bytes")))) or {}
            else:
                kind = frame.headers.get(":exception-type") or frame.headers.get(":error-code")
                message = payload.get("message") or frame.headers.get(":error-message")
                event = {"type": "error", "error": {"type": kind, "message": message}}
            events.append(
                b"event: %b\ndata: %b\n\n" % (string(event.get("type")).encode(), json_bytes(event))
            )
        return b"".join(events)

    return decode


def platform_of(model: Model, base_url: str | None) -> Platform:
    kinds = {"azure": Azure, "bedrock": Bedrock, "deepseek": DeepSeek, "vertex": Vertex}
    return kinds.get(model.provider.platform or "", Platform)(model, base_url)
