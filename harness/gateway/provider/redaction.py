"""Keeps credentials out of whatever a provider, a proxy or a library says."""

import json
import re
from urllib.parse import quote

# A shorter key is a placeholder such as "EMPTY", and hiding it would corrupt what the model wrote.
_SHORTEST_IN_A_REPLY = 12
_SHORTEST_IN_AN_ERROR = 4
_LOGIN = re.compile(r"(?<=://)[^/\s'\"]*@")
_QUERY = re.compile(r"(://[^\s'\"?]{1,2000})\?[^\s'\"\\]+")
_MASKED_KEY = re.compile(r"(?<![\w*-])[\w-]+\*{3,}[\w-]*")  # It still shows its ends.


class Redaction:
    def __init__(self) -> None:
        self._spellings: list[bytes] = []  # the longest first, since one can hold another
        self._in_replies: list[bytes] = []

    def add(self, secret: str, *, in_replies: bool = True) -> None:
        if len(secret) < _SHORTEST_IN_AN_ERROR or secret.encode() in self._spellings:
            return
        escaped = json.dumps(secret)[1:-1]
        spellings = {secret, escaped, escaped.replace("/", r"\/"), quote(secret, safe=""), quote(secret)}
        encoded = [spelling.encode() for spelling in spellings]
        self._spellings = sorted(self._spellings + encoded, key=len, reverse=True)
        if in_replies and len(secret) >= _SHORTEST_IN_A_REPLY:
            self._in_replies = sorted(self._in_replies + encoded, key=len, reverse=True)

    def of_reply(self, data: bytes) -> bytes:
        return _without(self._in_replies, data)

    def of_error(self, text: str) -> str:
        text = _without(self._spellings, text.encode(errors="replace")).decode()
        return _MASKED_KEY.sub("[key]", _QUERY.sub(r"\1", _LOGIN.sub("", text)))


def _without(spellings: list[bytes], data: bytes) -> bytes:
    for spelling in spellings:
        data = data.replace(spelling, b"[key]")
    return data
