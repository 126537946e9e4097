"""connect.py SERVER.json: offers one MCP server on standard input and output, whatever its own transport.

Every agent that knows MCP speaks stdio, but they differ in the other transports, in the environment that
they hand on, and in what they expand in their settings. Through this program all meet the same server.
"""

import json
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib import request as web
from urllib.error import HTTPError, URLError
from urllib.parse import urljoin, urlsplit

Json = dict[str, Any]
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
FAILURES = (OSError, HTTPException, ValueError)
_writing = threading.Lock()


def emit(message: Json) -> None:
    with _writing:
        print(json.dumps(message), flush=True)


def events(stream: HTTPResponse) -> Iterator[tuple[str, str]]:
    name, data = "message", []
    for raw in stream:
        key, _, value = raw.decode().rstrip("\r\n").partition(":")
        if key == "event":
            name = value.strip()
        elif key == "data":
            data.append(value.removeprefix(" "))
        elif not raw.strip():
            if any(data):
                yield name, "\n".join(data)
            name, data = "message", []


class Remote:
    def __init__(self, server: Json) -> None:
        self.url, self.headers = server["url"], server["headers"]
        self._give_up_at = time.monotonic() + server["patience_s"]
        is_local = urlsplit(self.url).hostname in ("localhost", "127.0.0.1", "::1")
        self._opener = (
            web.OpenerDirector()
        )  # with no handler for redirects, which would take the headers along
        for handler in (web.ProxyHandler({} if is_local else None), web.HTTPHandler(), web.HTTPSHandler()):
            self._opener.add_handler(handler)

    def open(self, method: str, url: str, message: Json | None = None, **more: str) -> HTTPResponse:
        headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        headers |= {"User-Agent": "harness", **self.headers, **more}
        body, redirects = json.dumps(message).encode() if message else None, 0
        while urlsplit(url)[:2] == urlsplit(self.url)[:2]:
            try:
                answer: HTTPResponse = self._opener.open(web.Request(url, body, headers, method=method))
            except URLError as error:  # It may still be starting.
                is_absent = isinstance(error.reason, ConnectionRefusedError | socket.gaierror)
                if not is_absent or time.monotonic() > self._give_up_at:
                    raise
                time.sleep(0.1)
                continue
            if answer.status in (301, 302, 307, 308) and (redirects := redirects + 1) < 5:
                url = urljoin(url, answer.headers["Location"])
            elif answer.status >= 300:
                raise HTTPError(
                    url, answer.status, answer.read(1000).decode(errors="replace"), answer.headers, None
                )
            else:
                return answer
        raise ValueError(f"it points to another address, at {urlsplit(url).hostname}")

    def send(self, message: Json) -> None:
        raise NotImplementedError

    def close(self) -> None:
        pass


class Streamable(Remote):
    """Each request is answered in its own response."""

    def send(self, message: Json) -> None:
        method, params = message.get("method"), message.get("params") or {}
        routing = {}
        if version := params.get("_meta", {}).get(VERSION_KEY):  # From 2026-07-28 there are no sessions.
            name = params.get("name") or params.get("uri")
            routing = {"MCP-Protocol-Version": version, "Mcp-Method": method} | (
                {"Mcp-Name": name} if name else {}
            )
        with self.open("POST", self.url, message, **routing) as answer:
            if method == "notifications/initialized":
                threading.Thread(target=self._listen, daemon=True).start()
            if not is_request(message):
                return
            is_stream = answer.headers.get_content_type() == "text/event-stream"
            for reply in map(
                json.loads, (data for _, data in events(answer)) if is_stream else [answer.read()]
            ):
                if method == "initialize" and "result" in reply:
                    self.headers["MCP-Protocol-Version"] = reply["result"].get("protocolVersion", "")
                    if session := answer.headers["Mcp-Session-Id"]:
                        self.headers["Mcp-Session-Id"] = session
                emit(reply)
                if "method" not in reply:
                    return
        raise ValueError("it hung up without an answer")

    def _listen(self) -> None:
        with suppress(*FAILURES):  # A server need not offer this.
            for _, data in events(self.open("GET", self.url)):
                emit(json.loads(data))

    def close(self) -> None:
        if "Mcp-Session-Id" in self.headers:
            self._give_up_at = 0
            with suppress(*FAILURES):
                self.open("DELETE", self.url)


class Sse(Remote):
    """The older transport: all answers come on one stream, whose first event says where to post."""

    def __init__(self, server: Json) -> None:
        super().__init__(server)
        self._events = events(self.open("GET", self.url))
        if not (endpoint := next((data for name, data in self._events if name == "endpoint"), None)):
            raise ValueError("it is not an SSE server")
        self._endpoint = urljoin(self.url, endpoint)
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with suppress(*FAILURES):
            for name, data in self._events:
                if name == "message":
                    emit(json.loads(data))
        os._exit(1)  # as a stdio server would, so that no request waits for ever

    def send(self, message: Json) -> None:
        self.open("POST", self._endpoint, message).close()


def is_request(message: Json) -> bool:
    return "method" in message and "id" in message


def forward(remote: Remote, message: Json) -> None:
    try:
        remote.send(message)
    except FAILURES as error:
        if is_request(message):
            emit({"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32603, "message": str(error)}})


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        server = json.load(file)
    os.environ.update(server["env"])
    if argv := server["argv"]:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the server would inherit that.
        os.chdir(server["cwd"])
        os.execvp(argv[0], argv)
    remote = Sse(server) if server["transport"] == "sse" else Streamable(server)
    for message in map(json.loads, filter(bytes.strip, sys.stdin.buffer)):
        if is_request(message):  # A slow call must not hold up the others.
            threading.Thread(target=forward, args=(remote, message), daemon=True).start()
        else:
            forward(remote, message)
    remote.close()
    os._exit(0)


if __name__ == "__main__":
    try:
        main()
    except FAILURES as failure:
        sys.exit(str(failure))
