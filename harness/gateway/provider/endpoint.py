"""Where a model's calls go, and with what credentials. The only code that touches a key."""

import json
import os
import re
import urllib.request
from urllib.parse import quote, urlsplit

from harness.gateway.request import Request
from harness.models import Model

# A shorter key is a placeholder such as "EMPTY", and hiding it would corrupt what the model wrote.
_SHORTEST_REAL_KEY = 12


class Endpoint:
    def __init__(self, model: Model, base_url: str) -> None:
        self.proxy = _proxy_for(base_url)
        self._model = model
        self._base_url = base_url.rstrip("/")
        self._key = os.environ.get(model.provider.api_key_env or "", "").strip()
        escaped = json.dumps(self._key)[1:-1]
        spellings = {self._key, escaped, escaped.replace("/", r"\/"), quote(self._key, safe="")}
        self._key_spellings = [spelling.encode() for spelling in spellings if spelling]

    async def address(self, request: Request) -> tuple[str, dict[str, str], bytes]:
        wire = request.wire
        url = wire.url(self._base_url, self._model, stream=request.stream, count=request.count_only)
        headers = {"content-type": "application/json", "accept-encoding": "identity"}
        return url, request.headers | headers | wire.headers(self._key, self._model), request.body

    def hide(self, data: bytes, shortest: int = _SHORTEST_REAL_KEY) -> bytes:
        if len(self._key) >= shortest:
            for spelling in self._key_spellings:
                data = data.replace(spelling, b"[key]")
        return data

    def hide_in_error(self, text: str) -> str:
        text = self.hide(text.encode(errors="replace"), shortest=4).decode()
        return re.sub(r"(?<![\w*-])[\w-]+\*{3,}[\w-]*", "[key]", text)  # a masked key still shows its ends


def _proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    if parts.hostname in ("127.0.0.1", "localhost", "::1") or urllib.request.proxy_bypass(parts.netloc):
        return None
    return urllib.request.getproxies().get(parts.scheme)
