"""The gateway's HTTP side: which paths exist, and whose run a request belongs to."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import Self

import aiohttp
from aiohttp import web

from harness.budget import Limits
from harness.gateway.delivery import deliver, error_response
from harness.gateway.prices import Tariff, tariff_of
from harness.gateway.provider.upstream import Pace, Upstream
from harness.gateway.request import Request, prepare
from harness.gateway.session import Refused, Session
from harness.models import Model
from harness.records.events import Called, Faulted
from harness.scripted.server import ScriptedProvider
from harness.wire import FORMATS, find_route
from harness.wire.base import Forbidden, Format
from harness.wire.listener import Listener
from harness.wire.sse import json_object

MAX_REQUEST_BYTES = 32 * 2**20
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=15)  # A call keeps its own watch on silence.


class Gateway:
    def __init__(self, may_spend: Callable[[], bool] = lambda: True) -> None:
        self.port = 0
        self.scripted: dict[str, ScriptedProvider] = {}  # by folder
        self._may_spend = may_spend
        self._sessions: dict[str, Session] = {}
        self._upstreams: dict[tuple[str, str], Upstream] = {}
        self._paces: dict[str, Pace] = {}
        self._tariffs: dict[str, asyncio.Task[Tariff | None]] = {}
        self._exits = AsyncExitStack()

    async def __aenter__(self) -> Self:
        connector = aiohttp.TCPConnector(limit=0, socket_factory=_keepalive_socket)
        self._http = await self._exits.enter_async_context(
            aiohttp.ClientSession(connector=connector, timeout=_TIMEOUT, cookie_jar=aiohttp.DummyCookieJar())
        )
        self.port = (await self._exits.enter_async_context(Listener(self._handle, MAX_REQUEST_BYTES))).port
        return self

    async def __aexit__(self, *_: object) -> None:
        for session in list(self._sessions.values()):
            session.close()
        for upstream in self._upstreams.values():
            upstream.close()
        await self._exits.aclose()

    def open(
        self,
        model: Model,
        limits: Limits,
        *,
        allow_web: bool,
        calls_file: Path,
        record: Callable[[Called | Faulted], None],
    ) -> Session:
        if (priced_as := model.model_dump_json()) not in self._tariffs:
            self._tariffs[priced_as] = asyncio.create_task(asyncio.to_thread(tariff_of, model))
        session = Session(
            model,
            limits,
            allow_web=allow_web,
            calls_file=calls_file,
            record=record,
            upstream=self._upstream(model),
            tariff=self._tariffs[priced_as],
            may_spend=self._may_spend,
            on_close=self._forget,
        )
        self._sessions[session.path] = session
        return session

    def _forget(self, session: Session) -> None:
        self._sessions.pop(session.path, None)

    def _upstream(self, model: Model) -> Upstream:
        provider = model.provider.model_dump_json()
        if (provider, model.id) not in self._upstreams:
            folder = model.provider.scripts
            base_url = self._scripted(folder).base_url if folder else model.provider.base_url or ""
            pace = self._paces.setdefault(provider, Pace())
            self._upstreams[provider, model.id] = Upstream(self._http, model, base_url, pace)
        return self._upstreams[provider, model.id]

    def _scripted(self, folder: str) -> ScriptedProvider:
        if folder not in self.scripted:
            self.scripted[folder] = ScriptedProvider(Path(folder), keep_requests=False)
            self.scripted[folder].start()
            self._exits.push_async_exit(self.scripted[folder])
        return self.scripted[folder]

    async def _handle(self, http: web.BaseRequest) -> web.StreamResponse:
        token, _, path = http.path[1:].partition("/")
        session, route = self._sessions.get(f"/{token}"), find_route(f"/{path}")
        if session is None or route is None:
            return error_response(FORMATS[0], 404, "the gateway serves no such path")
        wire, groups = route
        if http.method != "POST":  # 426 makes clients that try a WebSocket first fall back at once
            return error_response(
                wire, 426 if "upgrade" in http.headers else 405, "the gateway takes POST only"
            )
        try:
            async with session.slots:
                session.check_open()
                request = await _read(http, session, wire, groups)
                answer = asyncio.create_task(session.answer(request))
                return await deliver(http, request, answer, partial(session.owe, request))
        except Refused as refusal:
            return error_response(wire, 402, str(refusal))
        except Forbidden as forbidden:
            session.turn_down(forbidden)
            return error_response(wire, forbidden.status, str(forbidden))


async def _read(http: web.BaseRequest, session: Session, wire: Format, route: dict[str, str]) -> Request:
    too_large = Forbidden(f"request too large: the limit is {MAX_REQUEST_BYTES // 2**20} MiB", 413)
    if (http.content_length or 0) > MAX_REQUEST_BYTES:
        raise too_large
    try:
        if (body := json_object(await http.read())) is None:
            raise Forbidden("the request is not a JSON object")
        return prepare(wire, route, body, http.headers, session.model, session.access(), session.translator)
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except (ValueError, RecursionError, web.RequestPayloadError):
        raise Forbidden("the request is not valid JSON") from None


def _keepalive_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Without keep-alive probes, a router may forget a connection while the model thinks."""
    connection = socket.socket(*address[:3])
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if idle := getattr(socket, "TCP_KEEPIDLE", None) or getattr(socket, "TCP_KEEPALIVE", None):
        connection.setsockopt(socket.IPPROTO_TCP, idle, 60)
    return connection
