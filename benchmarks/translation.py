"""What the gateway adds to a streamed call with a 500 kB history, for each translation.

python benchmarks/translation.py

The history is played, about 200 turns, each with reasoning that the gateway must put back. Calls through
the gateway alternate with the translated request sent straight to the provider. All three parties are in this
process, so its processor time stays meaningful on a busy machine.
"""

import asyncio
import statistics
import sys
import tempfile
from itertools import permutations
from pathlib import Path

import aiohttp
from gateway import PATHS, Bench

from harness.gateway.server import Gateway
from harness.scripted.server import ScriptedProvider
from harness.wire import FORMATS
from harness.wire.conversation import Conversation, Message, Options, Tool
from harness.wire.sse import json_bytes
from harness.wire.translation import DIALECTS

CALLS = 40
GOAL_MS = 15
HISTORY_BYTES = 500_000
WIRES = {wire.name: wire for wire in FORMATS}
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
TOOLS = [Tool(name, "What it does. " * 70, SCHEMA) for name in ("bash", *map("tool{}".format, range(19)))]
TURN = {"reasoning": "What next? " * 20, "text": "Next.", "shell": "grep -rn 'a word' src", "repeat": True}


async def added_ms(bench, agent, provider):
    run = bench.open("long", [provider])
    history, body = [Message("user", "The task")], b""
    url = run.url + PATHS[agent].format("long")
    while len(body) < HISTORY_BYTES:
        request = DIALECTS[agent].write_request(Conversation(history, TOOLS, Options()), run.session.model)
        body, reply = json_bytes(request), WIRES[agent].reply()
        whole_url = url.replace("streamGenerateContent?alt=sse", "generateContent")
        async with bench.http.post(whole_url, data=body, raise_for_status=True) as response:
            reply.read(await response.json())
        bench.provider.requests.clear()
        result = Message("tool", "a line of output\n" * 110, answers=reply.message.tool_calls[0].id)
        history += [reply.message, result]
    body = json_bytes(request | ({} if agent == "gemini" else {"stream": True}))
    await bench.timed(url, body)
    seen = bench.provider.requests.pop()
    routes = [(bench.provider.base_url.removesuffix("/v1") + seen.path, json_bytes(seen.body)), (url, body)]

    async def timed(route):
        times = await bench.timed(*route)
        bench.provider.requests.clear()
        return times

    pairs = [[await timed(route) for route in routes] for _ in range(CALLS)]
    return [statistics.median(through[kind] - direct[kind] for direct, through in pairs) for kind in (0, 1)]


async def main():
    with tempfile.TemporaryDirectory() as folder:
        async with (
            ScriptedProvider(Path(folder)) as provider,
            Gateway() as gateway,
            aiohttp.ClientSession() as http,
        ):
            bench, worst_ms = Bench(Path(folder), provider, gateway, http), 0.0
            bench.script("long", {"turns": [TURN]})
            for pair in permutations(PATHS, 2):
                wall_ms, processor_ms = await added_ms(bench, *pair)
                worst_ms = max(worst_ms, processor_ms)
                print(
                    f"{' to '.join(pair):21}: added {wall_ms:.1f} ms, {processor_ms:.1f} ms of processor time"
                )
            print(f"At most {worst_ms:.1f} ms of processor time (goal: {GOAL_MS})")
            return 0 if worst_ms < GOAL_MS else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
