"""A provider's answer that is not a model's reply, and what it may mean."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from harness.text import storable
from harness.wire.base import Json, mapping, number
from harness.wire.sse import json_object

NO_ANSWER = 599  # stands for an answer that has no status of its own: none at all, or a broken one

_OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input) is too long|maximum prompt length"
    r"|input token count.{0,40}exceeds|request[ _]too[ _]large|request exceeds the maximum",
    re.IGNORECASE,
)
# Enough for a request that is known to be refused, but a throttle can sound like this too.
_LIKE_AN_OVERFLOW = re.compile(
    r"token limit|too many (input )?tokens|(model|sequence|input|prompt|message)s?[ _](len|length|size)"
    r"|reduce the (length|size|number of tokens)|exceed\w*.{0,60}(tokens|context)",
    re.IGNORECASE,
)
_BEYOND_QUOTA = re.compile(r"tokens per min.{0,40}Requested (\d{1,12})")
_NO_CREDIT = re.compile(
    r"insufficient_quota|credit balance|billing_(error|hard_limit|not_active)|usage limits"
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (not valid|expired)")
# Errors inside a stream have a name in place of a status.
_STATUS_BY_NAME = (
    ("rate_limit|insufficient_quota|throttling", 429),
    ("overloaded|slow_down", 503),
    ("invalid|context|policy|validation", 400),
)


def is_overflow(status: int, text: str) -> bool:
    """The conversation is too long for the model. Providers share no code for this."""
    return status == 413 or (status in (400, 422, 429, 500) and bool(_OVERFLOW.search(text)))


class ProviderError(Exception):
    def __init__(self, status: int, text: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(status)
        self.status = status
        self.text = text
        self.retry_after_s = _retry_after_s(headers or {}, text)
        self.overflow = is_overflow(status, text)  # Evidence can show it later, whatever the words.

    @staticmethod
    def status_of(error: Json) -> int:
        if 400 <= (code := number(error.get("code")) or 0) < NO_ANSWER:
            return code
        name = f"{error.get('code')} {error.get('type')}"
        return next((status for pattern, status in _STATUS_BY_NAME if re.search(pattern, name)), 502)

    def __str__(self) -> str:
        body = json_object(self.text) or {}
        error = body.get("error") or body.get("message")
        message = " ".join(str(mapping(error).get("message") or error or self.text).split())[:400]
        message = storable(message)
        return message if self.status in (200, NO_ANSWER) else f"HTTP {self.status}: {message}"

    @property
    def sounds_like_overflow(self) -> bool:
        return self.overflow or bool(_LIKE_AN_OVERFLOW.search(self.text))

    @property
    def beyond_quota(self) -> int | None:
        """The tokens in a request that is larger than the account may send in a whole minute."""
        match = _BEYOND_QUOTA.search(self.text)
        return int(match[1]) if match and self.overflow and self.status in (413, 429) else None

    @property
    def out_of_credit(self) -> bool:
        return self.status == 402 or bool(_NO_CREDIT.search(self.text))

    @property
    def bad_key(self) -> bool:
        return self.status == 401 or bool(_BAD_KEY.search(self.text))

    @property
    def may_pass(self) -> bool:
        """It says nothing about the request, so a small request that gets through proves nothing."""
        by_status = self.status in (408, 409, 425, 429, 498, 499) or self.status >= 500
        return (by_status or self.retry_after_s > 0) and not self.overflow


class NoConnection(ProviderError):
    """Nothing answers at the address, or something that is not a model's server."""

    def __init__(self, text: str) -> None:
        super().__init__(NO_ANSWER, text)


class Silence(ProviderError):
    def __init__(self, text: str) -> None:
        super().__init__(NO_ANSWER, text)


class Unhelpful(ProviderError):
    """A whole reply that is empty or was stopped by a filter. It is the model's own only if it recurs."""

    def __init__(self, text: str, *, empty: bool) -> None:
        super().__init__(200, text)
        self.empty = empty


def _retry_after_s(headers: Mapping[str, str], text: str) -> float:
    after = headers.get("retry-after", "")
    for pattern, source, unit in (
        (r"^([\d.]+)$", headers.get("retry-after-ms", ""), 0.001),
        (r"^([\d.]+)$", after, 1),
        (r'"retryDelay":\s*"([\d.]+)s"', text, 1),  # Gemini says it in the body
    ):
        if (match := re.search(pattern, source)) and match[1].replace(".", "", 1).isdigit():
            return float(match[1]) * unit
    try:
        return max(0.0, parsedate_to_datetime(after).timestamp() - time.time())
    except ValueError:
        return 0.0
