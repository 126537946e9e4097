"""Serves a viewer on loopback. It holds private material, so every request needs the token."""

import hashlib
import secrets
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from harness.analysis.report.page import html
from harness.analysis.report.viewer import Viewer
from harness.errors import BadInput

# Any other name is another site's, which its DNS has pointed here. A tunnel may change the port.
_OWN_NAMES = ("127.0.0.1", "localhost")
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "frame-ancestors 'none'",
}


class ViewerServer(ThreadingHTTPServer):
    def __init__(self, viewer: Viewer, port: int = 0) -> None:
        self.viewer, self.token = viewer, secrets.token_urlsafe(24)
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise BadInput(f"Cannot listen on port {port}: {error}. Choose another with --port.") from error

    @property
    def link(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/?token={self.token}"


class _Handler(BaseHTTPRequestHandler):
    server: ViewerServer

    def do_GET(self) -> None:
        with suppress(ConnectionError):  # The reader has moved on.
            try:
                self._answer()
            except BadInput as error:
                self._refuse(HTTPStatus.CONFLICT, str(error))

    def _answer(self) -> None:
        address, viewer = urlsplit(self.path), self.server.viewer
        query = dict(parse_qsl(address.query))
        if self.headers.get("Host", "").partition(":")[0] not in _OWN_NAMES:
            self._refuse(HTTPStatus.FORBIDDEN, "The viewer answers only as 127.0.0.1 or localhost.")
        elif not secrets.compare_digest(query.get("token", "").encode(), self.server.token.encode()):
            self._refuse(HTTPStatus.FORBIDDEN, "Open the whole link that `harness view` printed.")
        elif address.path == "/":
            self._send(HTTPStatus.OK, html(None).encode(), "text/html")
        elif address.path == "/overview":
            body = viewer.overview()
            self._send_if_changed(hashlib.sha256(body).hexdigest(), lambda: body)
        elif address.path == "/run" and (version := viewer.run_version(query.get("key", ""))):
            self._send_if_changed(version, lambda: viewer.run(query["key"]))
        elif address.path == "/search" and "text" in query:
            self._send(HTTPStatus.OK, viewer.search(query["text"]))
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page or run.")

    def _send_if_changed(self, version: str, make_body: Callable[[], bytes]) -> None:
        if self.headers.get("If-None-Match") == f'"{version}"':
            self._send(HTTPStatus.NOT_MODIFIED, b"")
        else:
            self._send(HTTPStatus.OK, make_body(), ETag=f'"{version}"')

    def _refuse(self, status: HTTPStatus, why: str) -> None:
        self._send(status, why.encode(), "text/plain")

    def _send(self, status: HTTPStatus, body: bytes, kind: str = "application/json", **more: str) -> None:
        self.send_response(status)
        about = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (_HEADERS | about | more).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Every line would hold the token."""
