"""A scripted provider that goes wrong in every way that real ones do, and in invented ones."""

import asyncio
import json
import random
import re
from collections import defaultdict, deque
from dataclasses import dataclass

from aiohttp import web

from harness.scripted.server import ScriptedProvider
from harness.wire import find_route
from harness.wire.base import CONTROL_PROMPT
from harness.wire.conversation import Answer, Message, Tokens
from harness.wire.translation import DIALECTS

# These are the provider's however long they last.
OUTAGES = ["status", "throttle", "reset", "drop", "cut", "torn", "stream_error", "odd_ending", "page"]
SILENCES = ["no_first_byte", "stall", "pings"]
# These are the agent's or the model's, if they recur while a control request is answered.
REFUSALS = ["refusal", "empty", "reasoning_only", "filtered"]
WORDS = [
    "insufficient_quota: You exceeded your current quota, please check your plan and billing details",
    "Provider returned error",
    "too many tokens, please wait",
    "invalid upstream state",
    "",
]
_ENDING = re.compile(rb'("(?:finish_reason|stop_reason|finishReason|status)": ?")(?!in_progress)\w+')
_FILTERS = {"messages": b"refusal", "gemini": b"SAFETY"}


@dataclass(frozen=True)
class Fault:
    kind: str
    status: int = 500
    words: str = "Zorp"
    retry_after_s: float | None = None
    spares_control: bool = True


def random_faults(seed, turns, longest_refusal=2):
    """For each turn a few bursts of faults, and then None for the good reply."""
    dice, faults = random.Random(seed), []
    for _ in range(turns):
        for kind in dice.sample(OUTAGES + SILENCES + REFUSALS, dice.randint(0, 2)):
            invented = "".join(dice.choices("abcdefghijklmnopqrstuvwxyz_", k=9))
            status = {
                "status": dice.choice([408, 409, 429, 500, 502, 503, 504, 520, 529]),
                "throttle": dice.choice([402, 403, 429, 503]),
            }.get(kind, dice.choice([400, 401, 404, 418, 422]))
            fault = Fault(
                kind,
                status,
                invented if kind == "odd_ending" else dice.choice([*WORDS, invented, invented]),
                dice.choice([0.01, 0.4]) if kind == "throttle" else None,
                spares_control=kind in REFUSALS + SILENCES or dice.random() < 0.7,
            )
            usual = 2 if kind in ("throttle", "filtered") else 3 if kind in SILENCES else 12
            longest = longest_refusal if kind in REFUSALS and kind != "filtered" else usual
            faults += [fault] * dice.randint(1, longest)
        faults.append(None)
    return faults


class FaultyProvider(ScriptedProvider):
    def __init__(self, folder):
        super().__init__(folder)
        self.faults = defaultdict(deque)  # by model: what happens to each of its next requests
        self.asked = defaultdict(list)  # by model: whether each request was a control request

    async def _answer(self, http):
        (wire, route), body = find_route(http.path), await http.json()
        name, is_control = route.get("model") or body["model"], CONTROL_PROMPT in await http.text()
        self.asked[name].append(is_control)
        coming = self.faults[name]
        is_spared = not coming or (is_control and (coming[0] is None or coming[0].spares_control))
        if is_spared or (fault := coming.popleft()) is None:
            return await super()._answer(http)
        if fault.kind in ("status", "throttle", "refusal"):
            headers = {"retry-after": str(fault.retry_after_s)} if fault.retry_after_s else {}
            error = wire.error(fault.status, "odd_error", fault.words)
            return web.json_response(error, status=fault.status, headers=headers)
        if fault.kind == "no_first_byte":
            await asyncio.Event().wait()
        response = web.StreamResponse()
        if fault.kind != "reset":
            await response.prepare(http)
            await response.write(_damaged(fault, wire, bool(route.get("stream") or body.get("stream"))))
        while fault.kind in SILENCES:
            await asyncio.sleep(0.1)
            if fault.kind == "pings":
                await response.write(b': ping\n\nevent: ping\ndata: {"type": "ping"}\n\n')
        if fault.kind in ("reset", "drop"):
            http.transport.close()
        return response


def _damaged(fault, wire, stream):
    is_empty = fault.kind in ("empty", "reasoning_only")
    message = Message("assistant", "" if is_empty else "NEVER SEEN", "Hm." * (fault.kind != "empty"))
    written = DIALECTS[wire.name].write_reply(Answer("1", "m", message, Tokens(100, 20)), str.split)
    chunks = written.chunks(stream=stream)
    whole = b"".join(chunks)
    start = b"".join(chunks[: len(chunks) // 2]) if stream else whole[: len(whole) // 2]
    error = {"type": "error", "error": {"type": "api_error", "message": fault.words}}
    if wire.name == "responses" and stream:
        error = {"type": "response.failed", "response": {"status": "failed", "error": error["error"]}}
    ending = _FILTERS.get(wire.name, b"content_filter") if fault.kind == "filtered" else fault.words.encode()
    return {
        **dict.fromkeys(["drop", "cut", "stall"], start),
        **dict.fromkeys(["odd_ending", "filtered"], _ENDING.sub(lambda match: match[1] + ending, whole)),
        "torn": start + b'data: {"lost\n\n' + whole[len(start) :],
        "stream_error": start + b"data: %b\n\n" % json.dumps(error).encode()
        if stream
        else json.dumps(error).encode(),
        "page": b"<html>Back soon</html>",
        "pings": b"",
    }.get(fault.kind, whole)
