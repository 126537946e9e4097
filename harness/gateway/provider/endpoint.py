"""Where a model's calls go, and with what credentials. Only this folder's code touches a key."""

import asyncio
import base64
import os
import urllib.request
from collections.abc import Callable
from urllib.parse import quote, unquote, urlsplit

from harness.gateway.provider.platforms import platform_of
from harness.gateway.provider.redaction import Redaction
from harness.gateway.provider.sign_in import Post
from harness.gateway.provider_error import NO_ANSWER, ProviderError
from harness.gateway.request import Request
from harness.models import VARIABLE, Model
from harness.text import proxy_url

_HEADERS = {"content-type": "application/json", "accept-encoding": "identity"}
_QUERY_CHARACTERS = "%&=+,/:;@?"


class Endpoint:
    def __init__(self, model: Model, base_url: str | None) -> None:
        self.redaction = Redaction()
        self.platform = platform_of(model, base_url)
        self.proxy = self._find_proxy(self.platform.base_url)
        self._key = self._read(model.provider.api_key_env or "")
        self._headers = {name.lower(): self._filled(value) for name, value in model.provider.headers.items()}
        query = self._filled(self.platform.query, lambda secret: quote(secret, safe=""))
        self._query = quote(query, safe=_QUERY_CHARACTERS)
        self.has_own_login = not self._headers.keys().isdisjoint({"authorization", "api-key", "x-api-key"})
        self.sign_in = None if self._key or self.has_own_login else self.platform.sign_in(self.redaction)

    async def post(self, request: Request) -> Post:
        post = self.platform.post(request, self._key)
        if self._query:
            post.url += ("&" if "?" in post.url else "?") + self._query
        if betas := self._headers.get("anthropic-beta") and post.headers.get("anthropic-beta"):
            betas = f"{betas},{self._headers['anthropic-beta']}"  # The agent's request may need its own.
        post.headers |= _HEADERS | self._headers | ({"anthropic-beta": betas} if betas else {})
        if self.sign_in:
            try:
                await asyncio.to_thread(self.sign_in.authorize, post)
            except Exception as error:  # The libraries' errors have no base in common.
                status = NO_ANSWER if self.sign_in.has_worked else 401
                raise ProviderError(status, f"signing in failed: {error}") from None
        return post

    def _read(self, variable: str) -> str:
        secret = os.environ.get(variable, "").strip()
        for part in (secret, secret.partition(" ")[2]):  # The variable may hold "Bearer TOKEN".
            self.redaction.add(part)
        return secret

    def _filled(self, text: str, escape: Callable[[str], str] = str) -> str:
        return VARIABLE.sub(lambda match: escape(self._read(match[1] or match[2])), text)

    def _find_proxy(self, url: str) -> str | None:
        parts = urlsplit(url)
        if parts.hostname in ("127.0.0.1", "localhost", "::1") or urllib.request.proxy_bypass(parts.netloc):
            return None
        if not (proxy := urllib.request.getproxies().get(parts.scheme)):
            return None
        parts = urlsplit(proxy := proxy_url(proxy))
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        for secret in (password or user, base64.b64encode(f"{user}:{password}".encode()).decode()):
            self.redaction.add(secret if user or password else "", in_replies=False)
        return proxy
