"""The scripted provider's server. The format of its scripts is in `harness.scripted.script`.

async with ScriptedProvider(folder, key="made-up") as provider:     # in async code
with ScriptedProvider(folder).in_thread() as provider:              # beside a blocking command
    provider.base_url       # for providers.local.base_url; model=local/NAME plays NAME.yaml
    provider.requests       # everything that it was sent
    provider.served         # a Counter: calls, input, output, cache_read, cache_write, reasoning
"""

import asyncio
import random
import secrets
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from aiohttp import web

from harness.errors import BadInput
from harness.schema import digest
from harness.scripted.script import Script, Turn, load_script
from harness.scripted.shell_tools import shell_call, tool_call
from harness.wire import find_route
from harness.wire.base import CONTROL_PROMPT, Format, Json, string
from harness.wire.conversation import Answer, Message, Tokens
from harness.wire.listener import Listener
from harness.wire.sse import json_object
from harness.wire.translation import DIALECTS

# mini-swe-agent takes no plain text for an answer, and says in its prompt that this command ends its work.
_SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
_ERROR_KINDS = {401: "authentication_error", 402: "billing_error", 429: "rate_limit_error"}


@dataclass
class Seen:
    protocol: str
    path: str
    headers: dict[str, str]
    body: Json
    history: list[Message]
    status: int = 200
    at: float = field(default_factory=time.monotonic)

    @property
    def is_control(self) -> bool:
        """The gateway's own request, after a failure."""
        return [message.text for message in self.history] == [CONTROL_PROMPT]


class Failure(Exception):
    def __init__(self, status: int, message: str = "", retry_after_s: float | None = None) -> None:
        super().__init__(message or "scripted failure")
        self.status = status
        self.headers = {} if retry_after_s is None else {"retry-after": f"{retry_after_s:g}"}


class ScriptedProvider(Listener):
    def __init__(self, folder: Path, *, key: str | None = None, keep_requests: bool = True) -> None:
        """Given a key, it refuses any other. Its errors echo the key that they were sent, as some do."""
        super().__init__(self._answer, max_bytes=2**26)
        self.base_url = f"http://127.0.0.1:{self.port}/v1"
        self.requests: list[Seen] = []
        self.served: Counter[str] = Counter()
        self._folder = folder
        self._key = key
        self._keep_requests = keep_requests
        self._scripts: dict[str, tuple[Script, random.Random]] = {}
        self._answered: Counter[str] = Counter()
        self._attempts: Counter[str] = Counter()

    @contextmanager
    def in_thread(self) -> Iterator[Self]:
        loop = asyncio.new_event_loop()
        loop.run_until_complete(self.__aenter__())
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield self
        finally:
            asyncio.run_coroutine_threadsafe(self.__aexit__(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    async def _answer(self, http: web.BaseRequest) -> web.StreamResponse:
        route, body = find_route(http.path), json_object(await http.read())
        if route is None or body is None:
            return web.Response(status=404, text="Not found")
        wire, groups = route
        headers = {name.lower(): value for name, value in http.headers.items()}
        seen = Seen(wire.name, http.path, headers, body, list(wire.history(body)))
        if self._keep_requests:
            self.requests.append(seen)
        name = groups.get("model") or string(body.get("model"))
        key = headers.get("x-api-key") or headers.get("x-goog-api-key") or headers.get("authorization", "")
        try:
            if self._key not in (None, key.removeprefix("Bearer ")):
                raise Failure(401, "Incorrect API key")
            if groups.get("count"):
                return web.json_response(DIALECTS[wire.name].write_count(_size(seen.history)))
            turn = self.choose(name, seen)
        except Failure as failure:
            seen.status = failure.status
            kind = _ERROR_KINDS.get(
                seen.status, "api_error" if seen.status >= 500 else "invalid_request_error"
            )
            error = wire.error(seen.status, kind, f"{failure} (key: {key})" if key else str(failure))
            return web.json_response(error, status=seen.status, headers=failure.headers)
        await asyncio.sleep(turn.delay_s or 0)
        stream = bool(groups.get("stream") or body.get("stream"))
        written = DIALECTS[wire.name].write_reply(self.compose(turn, name, wire, seen), _halves)
        chunks = written.chunks(stream=stream, unasked=wire.unasked(body))
        return await self._send(http, turn, chunks, "text/event-stream" if stream else "application/json")

    def choose(self, name: str, seen: Seen) -> Turn:
        if name not in self._scripts:
            try:
                script = load_script(self._folder, name)
            except BadInput as error:
                raise Failure(404, str(error)) from None
            self._scripts[name] = script, random.Random(script.faults.seed if script.faults else 0)
        script, dice = self._scripts[name]
        if (outage := script.outage) and self._answered[name] >= outage.after:
            raise Failure(outage.status, retry_after_s=outage.retry_after_s)
        if (faults := script.faults) and dice.random() < faults.share:
            raise Failure(faults.status, retry_after_s=faults.retry_after_s)
        if seen.is_control:
            return Turn(text="OK", usage=None)
        if script.context_window and (size := _size(seen.history)) > script.context_window:
            raise Failure(400, f"prompt is too long: {size} tokens > {script.context_window} maximum")
        turn = script.next_turn(seen.history)
        if turn.status:
            raise Failure(turn.status, turn.text, turn.retry_after_s)
        if turn.errors:
            self._attempts[asked := digest(name, repr(seen.history))] += 1
            if self._attempts[asked] <= len(turn.errors):
                raise Failure(turn.errors[self._attempts[asked] - 1], retry_after_s=turn.retry_after_s)
        self._answered[name] += 1
        self.served.update({"calls": 1} | (turn.usage.model_dump() if turn.usage else {}))
        return turn

    def compose(self, turn: Turn, name: str, wire: Format, seen: Seen) -> Answer:
        commands = [turn.shell] if isinstance(turn.shell, str) else turn.shell or []
        if not (commands or turn.calls) and any(_SUBMIT in message.text for message in seen.history[:2]):
            commands = [_SUBMIT]
        tools = wire.tools(seen.body)
        calls = list(filter(None, (shell_call(tools, command) for command in commands)))
        calls += [tool_call(tools, call.name, call.arguments) for call in turn.calls if tools]
        for call in calls:
            call.id = f"{'toolu' if wire.name == 'messages' else 'call'}_{secrets.token_hex(8)}"
        message = Message("assistant", turn.text or ("" if calls else "Done."), turn.reasoning, calls)
        tokens = Tokens(**turn.usage.model_dump()) if turn.usage else None
        return Answer(secrets.token_hex(8), name, message, tokens, signature=signature_of(turn.reasoning))

    async def _send(
        self, http: web.BaseRequest, turn: Turn, chunks: list[bytes], content_type: str
    ) -> web.StreamResponse:
        response = web.StreamResponse(headers={"content-type": content_type})
        await response.prepare(http)
        for chunk in chunks[: len(chunks) // 2] if turn.drop else chunks:
            await response.write(chunk)
            await asyncio.sleep(turn.chunk_delay_s)
        if turn.drop and http.transport:
            http.transport.close()
        return response


def signature_of(reasoning: str) -> str:
    return digest("signed", reasoning)


def _halves(text: str) -> list[str]:
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _size(history: list[Message]) -> int:
    return sum(len(each.text) + sum(len(call.arguments) for call in each.tool_calls) for each in history) // 4
