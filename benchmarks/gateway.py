"""What the gateway adds to a call, whether it meters 64 streams at once, and a built-in agent's memory.

python benchmarks/gateway.py
"""

import asyncio
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import aiohttp
import psutil
import yaml

from harness.agents.builtin.conversation import play_round
from harness.agents.builtin.settings import BuiltinSettings
from harness.budget import Limits, Used
from harness.gateway.server import Gateway
from harness.models import Model, Provider
from harness.scripted.server import ScriptedProvider

CALLS = 300
STREAMS = 64
AGENTS = 200
PATHS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "messages": "/v1/messages",
    "gemini": "/v1beta/models/{}:streamGenerateContent?alt=sse",
}


class Bench:
    def __init__(self, folder, provider, gateway, http):
        self.folder, self.provider, self.gateway, self.http = folder, provider, gateway, http

    def script(self, name, script):
        (self.folder / f"{name}.yaml").write_text(yaml.safe_dump(script))

    def open(self, name, protocols=tuple(PATHS)):
        provider = Provider(base_url=self.provider.base_url, protocols=list(protocols))
        model, calls = Model(id=f"local/{name}", provider=provider, price={"input": 1, "output": 5}), []
        calls_file = Path(tempfile.mkdtemp(dir=self.folder)) / "calls.jsonl"
        session = self.gateway.open(
            model, Limits(max_turns=None), allow_web=False, calls_file=calls_file, record=calls.append
        )
        session.begin_round(1, Used())
        return SimpleNamespace(
            session=session, url=f"http://127.0.0.1:{self.gateway.port}{session.path}", calls=calls
        )

    async def timed(self, url, body):
        """Milliseconds on the clock, and of processor time, which a busy machine disturbs less."""
        began, worked = time.perf_counter(), time.process_time()
        async with self.http.post(url, data=body, raise_for_status=True) as response:
            await response.read()
        return (time.perf_counter() - began) * 1000, (time.process_time() - worked) * 1000

    async def latency(self, turns, stream):
        """Calls alternate between the two routes, so that both meet the same load."""
        self.script("quick", {})
        messages = [{"role": "user", "content": "The task"}]
        for turn in range(turns):
            call = {"id": str(turn), "type": "function", "function": {"name": "bash", "arguments": "{}"}}
            messages.append({"role": "assistant", "content": "Next.", "tool_calls": [call]})
            messages.append(
                {"role": "tool", "tool_call_id": str(turn), "content": "a line of output\n" * 120}
            )
        body = json.dumps({"model": "quick", "messages": messages, "stream": stream}).encode()
        urls = self.provider.base_url + "/chat/completions", self.open("quick").url + PATHS["chat"]
        pairs = [[await self.timed(url, body) for url in urls] for _ in range(CALLS)]
        (direct, direct_cpu), (through, through_cpu) = (
            map(statistics.median, zip(*route, strict=True)) for route in zip(*pairs, strict=True)
        )
        print(
            f"{len(body) / 1000:4.0f} kB request, {'streamed' if stream else 'whole':8}: "
            f"direct {direct:.2f} ms, through {through:.2f} ms, added {through - direct:.2f} ms "
            f"({through_cpu - direct_cpu:.2f} ms of processor time; goal: 5)"
        )

    async def streams(self):
        async def one(index):
            name, protocol = f"stream{index}", list(PATHS)[index % len(PATHS)]
            usage = {"input": 1000 + index, "cache_read": 500 + index, "output": 10 + index}
            self.script(name, {"usage": usage, "turns": [{"text": "word " * 200, "chunk_delay_s": 0.2}]})
            run = self.open(name)
            await self.timed(run.url + PATHS[protocol].format(name), b'{"stream": true}')
            await run.session.end_round()
            metered = [(call.input_tokens, call.cache_read_tokens, call.output_tokens) for call in run.calls]
            return metered == [tuple(usage.values())]

        exact = sum(await asyncio.gather(*map(one, range(STREAMS))))
        print(f"{STREAMS} streams at once, in four formats: {exact} metered exactly")
        return exact == STREAMS

    async def memory(self, protocol):
        """Every agent is held at its fifth command, with the gateway and the provider in this process too."""
        config = yaml.safe_load((Path(__file__).parents[1] / "configs/agent/builtin.yaml").read_text())
        settings, process, sizes = BuiltinSettings(**config["builtin"]), psutil.Process(), []
        self.script("agent", {"turns": [{"shell": "cat"}] * 4 + [{"shell": "hold"}]})

        async def play(barrier):
            async def shell(command, _):
                if command == "hold" and await barrier.wait() == 0:
                    sizes.append(process.memory_info().rss)
                return SimpleNamespace(output="x" * 16_000, exit_code=0, timed_out=False)

            run = self.open("agent", [protocol])
            await play_round(settings, run.session.model, run.url, "The task", [], shell)

        for count in (1, AGENTS):
            barrier = asyncio.Barrier(count)
            await asyncio.gather(*(play(barrier) for _ in range(count)))
        each_mb = (sizes[1] - sizes[0]) / AGENTS / 1e6
        print(f"{AGENTS} built-in agents at once over {protocol}: {each_mb:.2f} MB each (goal: under 2)")


async def main():
    with tempfile.TemporaryDirectory() as folder:
        async with (
            ScriptedProvider(Path(folder), keep_requests=False) as provider,
            Gateway() as gateway,
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http,
        ):
            bench = Bench(Path(folder), provider, gateway, http)
            await bench.memory("messages")  # first, while there is no freed memory to reuse
            for turns in (5, 50, 215):
                for stream in (False, True):
                    await bench.latency(turns, stream)
            return 0 if await bench.streams() else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
