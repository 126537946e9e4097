"""One attempt at a call. The provider's answer is read to its end before anything is made of it."""

import asyncio
import json
import re
from collections.abc import Callable
from contextlib import suppress

import aiohttp

from harness import clock
from harness.gateway.provider.platforms import Decoder
from harness.gateway.provider_error import NO_ANSWER, NoConnection, ProviderError, Unhelpful
from harness.gateway.request import Request
from harness.wire import sse

MAX_REPLY_BYTES = 256 * 2**20
_MAX_ERROR_BYTES = 2**20
_CLOSING_S = 0.5

# Pings, comments and empty deltas show that a connection lives, but not that a model does.
_MODELS_WORDS = re.compile(rb'"(content|text|thinking|reasoning\w*|partial_json|arguments|delta)":\s*"[^"]')
_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete")
_ANNOUNCE_A_CALL = ("tool_calls", "tool_use")
_DONE = re.compile(rb"^data:\s*\[DONE\]", re.MULTILINE)
_DATA = re.compile(rb"^data:\s*[{\[]", re.MULTILINE)


class Attempt:
    def __init__(self, request: Request, hide: Callable[[bytes], bytes]) -> None:
        self.request = request
        self.reply = request.wire.reply()
        self.parts: list[bytes] = []  # the events of a stream, or else the one body, as they came
        self.error: ProviderError | None = None
        self.began = self.heard_at = clock.now()
        self.longest_silence_s = 0.0
        self._hide = hide
        self._saw_last_event = False

    async def read(self, response: aiohttp.ClientResponse, decode: Decoder | None) -> None:
        """Raises ProviderError unless the answer is a whole, good reply."""
        if response.status != 200:
            text = (await _read(response, _MAX_ERROR_BYTES)).decode(errors="replace")
            raise ProviderError(response.status if response.status >= 400 else 404, text, response.headers)
        decode = decode or bytes
        if self.request.stream:
            await self._read_stream(response, decode)
        else:
            self.parts = [self._hide(decode(await _read(response, MAX_REPLY_BYTES)))]
            self.reply.read(sse.json_object(self.parts[0]) or {})
        self._hear()
        self._check()

    async def _read_stream(self, response: aiohttp.ClientResponse, decode: Decoder) -> None:
        splitter, more = sse.EventSplitter(), True
        while more and not (self._saw_last_event or self.reply.error):
            if response.content.total_bytes > MAX_REPLY_BYTES:
                raise ProviderError(NO_ANSWER, "its reply has no end")
            more = bool(chunk := await response.content.readany())
            if more and not (chunk := decode(chunk)):
                continue
            for event in splitter.feed(chunk):
                self._read_event(self._hide(event))
            if _MODELS_WORDS.search(chunk):
                self._hear()
        if self._saw_last_event and not response.content.is_eof():
            with suppress(TimeoutError, aiohttp.ClientError):  # A connection read to its end is used again.
                await asyncio.wait_for(response.content.wait_eof(), _CLOSING_S)

    def _read_event(self, event: bytes) -> None:
        if data := sse.payload(event):
            self.reply.read(data)
            self._saw_last_event |= data.get("type") in _LAST_EVENTS
            if self.request.unasked and self.request.unasked(data):
                return
        elif _DONE.search(event):
            self._saw_last_event = True
        elif data is None and _DATA.search(event):
            raise ProviderError(NO_ANSWER, "its reply has a torn event")
        elif not self.parts and (whole := sse.json_object(event)) and whole.get("error"):
            self.reply.read(whole)
        self.parts.append(event)

    def _hear(self) -> None:
        earlier, self.heard_at = self.heard_at, clock.now()
        self.longest_silence_s = max(self.longest_silence_s, self.heard_at - earlier)

    def _check(self) -> None:
        reply = self.reply
        if reply.error:
            raise ProviderError(ProviderError.status_of(reply.error), json.dumps({"error": reply.error}))
        if self.request.count_only:
            return
        if not reply.begun:
            raise NoConnection("not a model's reply: " + b"".join(self.parts).decode(errors="replace")[:2000])
        lacks_end = self.request.stream and self.request.wire.name == "messages" and not self._saw_last_event
        if not reply.finish_reason or lacks_end:
            raise ProviderError(NO_ANSWER, "its reply broke off")
        if reply.ending == "refusal":
            raise Unhelpful(f"its reply ended with '{reply.finish_reason}'", empty=False)
        if reply.ending == "length":
            return
        if reply.ending is None:  # An unknown one is a fault, whatever it is called.
            raise ProviderError(NO_ANSWER, f"its reply ended with '{reply.finish_reason}'")
        if not (reply.message.text.strip() or reply.message.tool_calls):
            raise Unhelpful("its reply has neither text nor a tool call", empty=True)
        if reply.finish_reason in _ANNOUNCE_A_CALL and not reply.message.tool_calls:
            raise Unhelpful(f"its reply ended with '{reply.finish_reason}', but has no tool call", empty=True)


async def _read(response: aiohttp.ClientResponse, limit: int) -> bytes:
    body = bytearray()
    while len(body) < limit and (chunk := await response.content.readany()):
        body += chunk
    return bytes(body)
