"""client.py list|call|stop COMMAND TIMEOUT_S: an MCP client for the stdio server that COMMAND starts.

`list` prints its tools. `call` reads a call's name and arguments, and prints the result. Servers keep state
between calls, so the first one leaves a process behind that holds the session until `stop`.
"""

import json
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

Json = dict[str, Any]
INFO = {"name": "harness", "version": "1"}
WITHOUT_SESSION = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": INFO,
    "io.modelcontextprotocol/clientCapabilities": {},
}


class Refused(Exception):
    pass


class Session:
    def __init__(self, command: str, timeout_s: float) -> None:
        self._timeout_s, self._number = timeout_s, 0
        self._log = os.memfd_create("stderr")
        self._lines: queue.Queue[bytes] = queue.Queue()
        self._meta: Json = {}
        self._refusal: Refused | None = None
        self._has_tools = True
        pipe = subprocess.PIPE
        self.server = subprocess.Popen([command], stdin=pipe, stdout=pipe, stderr=self._log, process_group=0)
        threading.Thread(target=self._read, daemon=True).start()

    def begin(self) -> None:
        try:
            offer = self.ask(
                "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": INFO}
            )
        except Refused as refusal:  # The newest servers may have no handshake.
            self._meta, self._refusal = {"_meta": WITHOUT_SESSION}, refusal
        else:
            self._has_tools = "tools" in offer.get("capabilities", {})
            self._send({"method": "notifications/initialized"})

    def tools(self) -> list[Json]:
        try:
            page = self.ask("tools/list", {})
        except Refused as refusal:
            if self._has_tools:
                raise self._refusal or refusal from None
            return []
        tools: list[Json] = page["tools"]
        while cursor := page.get("nextCursor"):
            tools += (page := self.ask("tools/list", {"cursor": cursor}))["tools"]
        return tools

    def ask(self, method: str, params: Json) -> Json:
        self._number += 1
        self._send({"id": self._number, "method": method, "params": params | self._meta})
        deadline = time.monotonic() + self._timeout_s
        with suppress(queue.Empty):
            while line := self._lines.get(timeout=max(deadline - time.monotonic(), 0)):
                with suppress(ValueError, TypeError, KeyError):  # Servers also print what is no message.
                    if (result := self._hear(json.loads(line))) is not None:
                        return result
            log = os.pread(self._log, 1500, max(os.fstat(self._log).st_size - 1500, 0))
            raise ConnectionError(f"the server ended: {log.decode(errors='replace').strip()}")
        raise TimeoutError(f"no answer within {self._timeout_s:g} s")

    def _hear(self, message: Json) -> Json | None:
        if "method" in message:
            unknown = {"error": {"code": -32601, "message": "Method not found"}}
            self._send({"id": message["id"], **({"result": {}} if message["method"] == "ping" else unknown)})
        elif message["id"] == self._number:
            if error := message.get("error"):
                raise Refused(error["message"])
            return dict(message["result"])
        return None

    def _send(self, message: Json) -> None:
        assert self.server.stdin
        with suppress(BrokenPipeError):  # Its output ends too, and its log says why.
            self.server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self.server.stdin.flush()

    def _read(self) -> None:
        for line in self.server.stdout or []:
            self._lines.put(line)
        self._lines.put(b"")

    def close(self) -> None:
        assert self.server.stdin
        with suppress(OSError, subprocess.TimeoutExpired):
            self.server.stdin.close()
            self.server.wait(1)
        with suppress(ProcessLookupError):
            os.killpg(self.server.pid, signal.SIGKILL)


def as_text(result: Json) -> str:
    parts = [
        part.get("text") or part.get("resource", {}).get("text") or part.get("uri") or f"[{part.get('type')}]"
        for part in result.get("content") or []
    ]
    text = "\n".join(parts) or json.dumps(result.get("structuredContent") or {})
    return f"[error] {text}" if result.get("isError") else text


def hold(listener: socket.socket, command: str, timeout_s: float) -> None:
    session = None
    while True:
        with listener.accept()[0] as caller:
            if not (call := caller.makefile("rb").read()):
                return session.close() if session else None
            try:
                if not session or session.server.poll() is not None:
                    (session := Session(command, timeout_s)).begin()
                text = as_text(session.ask("tools/call", json.loads(call)))
            except (Refused, OSError) as error:
                text = f"[error] {error}"
            with suppress(OSError):
                caller.sendall(text.encode(errors="replace"))


def ask_holder(call: bytes, command: str, timeout_s: float) -> bytes:
    """No call at all tells it to stop."""
    address = f"\0{command}"
    with socket.socket(socket.AF_UNIX) as listener, suppress(OSError):  # The address is taken while one runs.
        listener.bind(address)
        listener.listen()
        if os.fork() == 0:
            try:
                os.setsid()
                for descriptor in range(3):
                    os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
                hold(listener, command, timeout_s)
            finally:
                os._exit(0)
    with socket.socket(socket.AF_UNIX) as holder:
        holder.connect(address)
        holder.sendall(call)
        holder.shutdown(socket.SHUT_WR)
        return holder.makefile("rb").read()


def main(action: str, command: str, timeout_s: str) -> None:
    if action != "list":
        call = sys.stdin.buffer.read() if action == "call" else b""
        sys.stdout.buffer.write(ask_holder(call, command, float(timeout_s)))
        return
    session = Session(command, float(timeout_s))
    try:
        session.begin()
        print(json.dumps(session.tools()))
    finally:
        session.close()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (Refused, OSError) as failure:
        sys.exit(str(failure))
