"""How an answer reaches the agent: whole, or not at all. Only this file writes to an agent."""

import asyncio
import json
import re
from collections.abc import Callable

from aiohttp import web

from harness.gateway.provider.attempt import Attempt
from harness.gateway.provider_error import NO_ANSWER, ProviderError
from harness.gateway.request import Request
from harness.gateway.session import Refused
from harness.wire.base import Format
from harness.wire.sse import json_object
from harness.wire.translation import DIALECTS

KEEP_ALIVE_S = 15.0
# Means nothing before a JSON body, and nothing in a stream. Gemini's clients would choke on a comment.
_KEEP_ALIVE = b"\n"
# As each format's maker words it. Agents read the numbers in these, so they pass unchanged.
_AT_OPENAI = re.compile("context_length_exceeded")
_KNOWN_OVERFLOW = {
    "chat": _AT_OPENAI,
    "responses": _AT_OPENAI,
    "messages": re.compile("prompt is too long|exceed context limit"),
    "gemini": re.compile("input token count"),
}
_ERROR_KINDS = {402: "billing_error", 404: "not_found_error", 413: "request_too_large"}


def provider_error_response(request: Request, error: ProviderError) -> web.Response:
    status, wire = 502 if error.status == NO_ANSWER else error.status, request.agent_wire
    if error.overflow:
        written = DIALECTS[wire.name].write_overflow(str(error))
        if request.stream and written.events:
            return web.Response(body=b"".join(written.chunks(stream=True)), content_type="text/event-stream")
        if request.translation or not (status == 413 or _KNOWN_OVERFLOW[wire.name].search(error.text)):
            return web.json_response(written.whole, status=400, headers={"x-should-retry": "false"})
    if request.translation:
        return error_response(wire, status, str(error))
    if json_object(error.text) is None:
        return error_response(wire, status, error.text)
    return web.json_response(text=error.text, status=status, headers={"x-should-retry": "false"})


def error_response(wire: Format, status: int, message: str) -> web.Response:
    body = wire.error(status, _ERROR_KINDS.get(status, "invalid_request_error"), message)
    return web.json_response(text=json.dumps(body), status=status, headers={"x-should-retry": "false"})


async def deliver(
    http: web.BaseRequest,
    request: Request,
    answer: asyncio.Task[Attempt],
    on_too_late: Callable[[ProviderError], None],
) -> web.StreamResponse:
    """Keeping a connection alive means sending a status, so after that no error can be sent as one.

    The connection is then cut, which makes a client ask again, and `on_too_late` is given the error.
    """
    headers = {"content-type": "text/event-stream" if request.stream else "application/json"}
    begun: web.StreamResponse | None = None
    try:
        while not (await asyncio.wait([answer], timeout=KEEP_ALIVE_S))[0]:
            if begun is None:
                await (begun := web.StreamResponse(headers=headers)).prepare(http)
            await begun.write(_KEEP_ALIVE)
        body = b"".join(answer.result().parts)
        if begun is None:
            return web.Response(body=body, headers=headers)
        await begun.write(body)
    except ConnectionError:
        return web.Response()
    except (ProviderError, Refused) as error:
        if begun is None:
            if isinstance(error, Refused):
                raise
            return provider_error_response(request, error)
        if isinstance(error, ProviderError):
            on_too_late(error)
        if http.transport:
            http.transport.close()
    finally:
        answer.cancel()
    return begun
