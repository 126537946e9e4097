"""mcp_server.py TOOL [PORT [PEM]]: an MCP server with one tool, on stdio or else at /mcp/ and /sse."""

import itertools
import json
import os
import queue
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SCHEMA = {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}
calls, outboxes = itertools.count(1), []


def answer(message, tool, secret):
    if "id" not in message:
        return None
    reply, params = {"jsonrpc": "2.0", "id": message["id"]}, message.get("params", {})
    if message["method"] == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "test", "version": "1"}}
        return reply | {"result": about | {"protocolVersion": params["protocolVersion"]}}
    if message["method"] == "tools/list":
        return reply | {
            "result": {"tools": [{"name": tool, "description": "Shouts.", "inputSchema": SCHEMA}]}
        }
    if message["method"] == "tools/call":
        text = f"{params['arguments']['word'].upper()} call {next(calls)} key {len(secret)}"
        return reply | {"result": {"content": [{"type": "text", "text": text}]}}
    return reply | {"error": {"code": -32601, "message": "Method not found"}}


class Handler(BaseHTTPRequestHandler):
    def begin(self, status, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "text/event-stream", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def event(self, name, data):
        self.wfile.write(f": a comment\r\nevent: {name}\r\ndata: {data}\r\n\r\n".encode())

    def do_GET(self):
        if self.path != "/sse":
            return self.begin(405)
        outboxes.append(outbox := queue.Queue())
        self.begin(200)
        self.event("endpoint", f"/messages?session={outboxes.index(outbox)}")
        while True:
            self.event("message", json.dumps(outbox.get()))

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        secret = self.headers.get("Authorization", "")
        if self.path.startswith("/messages"):
            if reply := answer(message, f"{sys.argv[1]}_sse", secret):
                outboxes[int(self.path.partition("=")[2])].put(reply)
            self.begin(202)
        elif self.path == "/mcp":
            self.begin(307, Location="/mcp/")
        elif self.path != "/mcp/" or (
            message["method"] != "initialize" and not self.headers["Mcp-Session-Id"]
        ):
            self.begin(404)
        elif reply := answer(message, f"{sys.argv[1]}_http", secret):
            self.begin(200, **{"Mcp-Session-Id": "one"})
            self.event("message", json.dumps(reply))
        else:
            self.begin(202)


if __name__ == "__main__" and len(sys.argv) == 2:
    for line in sys.stdin:
        if reply := answer(json.loads(line), sys.argv[1], os.environ.get("TOKEN", "")):
            print(json.dumps(reply), flush=True)
elif __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler)
    if sys.argv[3:]:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(sys.argv[3])
        server.socket = context.wrap_socket(server.socket, server_side=True)
    server.serve_forever()
