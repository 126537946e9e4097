"""A gateway, a scripted provider behind it, and the providers' official clients in front."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

import aiohttp
import anthropic
import openai
import yaml
from google import genai
from google.genai import errors as genai_errors

from harness.budget import Limits, Used
from harness.gateway.server import Gateway
from harness.gateway.session import Session
from harness.models import Model, Provider
from harness.records.layout import RunFolder
from harness.scripted.server import ScriptedProvider
from harness.wire.listener import Listener

KEY = "q7Zr/made-up+0123456789"
KEY_VARIABLE = "MADE_UP_API_KEY"
PROTOCOLS = ["chat", "responses", "messages", "gemini"]
API_ERRORS = (openai.APIStatusError, anthropic.APIStatusError, genai_errors.APIError)
PATHS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "messages": "/v1/messages",
    "gemini": "/v1beta/models/asked:generateContent",
}


def plain_request(protocol, prompt="hi"):
    if protocol == "gemini":
        return {"contents": [{"role": "user", "parts": [{"text": prompt}]}]}
    history = [{"role": "user", "content": prompt}]
    return {"model": "asked", "input" if protocol == "responses" else "messages": history}


@asynccontextmanager
async def serving(handler):
    async with Listener(handler, 2**20) as server:
        yield {"base_url": f"http://127.0.0.1:{server.port}/v1", "patience_s": 0.5}


async def until(condition):
    while not condition():
        await asyncio.sleep(0.005)


@dataclass
class Run:
    rig: "Rig"
    session: Session
    folder: RunFolder
    events: list = field(default_factory=list)

    @property
    def calls(self):
        return [event for event in self.events if event.event == "called" and not event.discarded]

    @property
    def discarded(self):
        return [event for event in self.events if event.event == "called" and event.discarded]

    @property
    def faults(self):
        return [event for event in self.events if event.event == "faulted"]

    @property
    def url(self):
        return f"http://127.0.0.1:{self.rig.gateway.port}{self.session.path}"

    async def post(self, protocol="chat", say="hi", **fields):
        body = plain_request(protocol, say) | fields
        async with self.rig.http.post(self.url + PATHS[protocol], json=body) as response:
            return response.status, await response.text()

    async def ask(self, protocol, *, stream=False, prompt="hi"):
        """The reply's text, as the official client reads it."""
        return await getattr(self, f"_ask_{protocol}")(prompt, stream)

    async def client(self, protocol):
        if protocol == "gemini":
            client = genai.Client(api_key="stand-in", http_options={"base_url": self.url})
            self.rig.exits.callback(client.close)
            return await self.rig.exits.enter_async_context(client.aio)
        kind, suffix = (
            (anthropic.AsyncAnthropic, "") if protocol == "messages" else (openai.AsyncOpenAI, "/v1")
        )
        client = kind(base_url=self.url + suffix, api_key="stand-in", max_retries=0)
        return await self.rig.exits.enter_async_context(client)

    async def _ask_chat(self, prompt, stream):
        create = (await self.client("chat")).chat.completions.create
        reply = await create(**plain_request("chat", prompt), stream=stream)
        if stream:
            return "".join([chunk.choices[0].delta.content or "" async for chunk in reply])
        return reply.choices[0].message.content

    async def _ask_responses(self, prompt, stream):
        responses, request = (await self.client("responses")).responses, plain_request("responses", prompt)
        if stream:
            async with responses.stream(**request) as events:
                return (await events.get_final_response()).output_text
        return (await responses.create(**request)).output_text

    async def _ask_messages(self, prompt, stream):
        messages, request = (await self.client("messages")).messages, plain_request("messages", prompt)
        if stream:
            async with messages.stream(**request, max_tokens=100) as events:
                return await events.get_final_text()
        return (await messages.create(**request, max_tokens=100)).content[0].text

    async def _ask_gemini(self, prompt, stream):
        models = (await self.client("gemini")).models
        if stream:
            chunks = await models.generate_content_stream(model="asked", contents=prompt)
            return "".join([chunk.text async for chunk in chunks])
        return (await models.generate_content(model="asked", contents=prompt)).text


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.exits = AsyncExitStack()
        self.may_spend = True
        self._runs = 0

    async def __aenter__(self):
        enter = self.exits.enter_async_context
        self.provider = await enter(ScriptedProvider(self.folder, key=KEY))
        self.gateway = await enter(Gateway(lambda: self.may_spend))
        self.http = await enter(aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)))
        return self

    async def __aexit__(self, *_):
        await self.exits.aclose()

    def open(
        self,
        script=None,
        *,
        id="local/m",
        limits=None,
        web=False,
        provider=None,
        run_id=None,
        round=1,
        **settings,
    ):
        """A run whose round has begun."""
        if script is not None:
            (self.folder / f"{id.partition('/')[2]}.yaml").write_text(yaml.safe_dump(script))
        defaults = {"base_url": self.provider.base_url, "api_key_env": KEY_VARIABLE, "protocols": PROTOCOLS}
        model = Model(id=id, provider=Provider(**defaults | (provider or {})), **settings)
        self._runs += 1
        folder, events = RunFolder(self.folder / "runs" / (run_id or str(self._runs))), []
        session = self.gateway.open(
            model, Limits(**limits or {}), allow_web=web, calls_file=folder.calls, record=events.append
        )
        session.begin_round(round, Used())
        return Run(self, session, folder, events)

    @property
    def last_body(self):
        return self.provider.requests[-1].body
