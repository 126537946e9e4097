"""Carries connections to loopback ports over the link: a container's only way to the gateway or a proxy."""

import itertools
import socket

from . import link
from .frames import CHUNK, CLOSE, DATA, DRAINED, OPEN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

MAX_CONNECTIONS = 256
END_OF_HEAD = b"\r\n\r\n"
_numbers = itertools.count(1)
_receivers: "dict[int, Callable[[int, bytes], None]]" = {}


def _open(port: int, receiver: "Callable[[int, bytes], None]", request: bytes) -> int:
    _receivers[number := next(_numbers)] = receiver
    link.send(OPEN, number, b"%d" % port)
    if request:
        link.send(DATA, number, request)
    return number


def _close(number: int) -> None:
    del _receivers[number]
    link.send(CLOSE, number)


def _is_granted(answer: bytes | bytearray) -> bool:
    return answer[8:13] == b" 200 "


class Connection:
    """With a `request` to the proxy, the client is joined once that has been granted."""

    def __init__(self, client: socket.socket, port: int, request: bytes = b"") -> None:
        self.client, self.awaits_answer = client, bool(request)
        self.unsent, self.closing, self.taken = bytearray(), False, 0
        client.setblocking(False)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.number = _open(port, self.receive, request)
        if not request:
            link.watch(client.fileno(), self.pump)

    def receive(self, kind: int, payload: bytes) -> None:
        self.unsent += payload
        self.closing = kind == CLOSE
        if self.awaits_answer:
            head, is_whole, rest = self.unsent.partition(END_OF_HEAD)
            if not (is_whole or self.closing):
                return None
            link.watch(self.client.fileno(), self.pump)
            if not (is_whole and _is_granted(head)):
                return self.close()
            self.unsent, self.awaits_answer = rest, False
        return self.pump()

    def pump(self) -> None:
        try:
            if self.unsent:
                del self.unsent[: (count := self.client.send(self.unsent))]
                self.taken += count
            if self.taken >= CHUNK:
                link.send(DRAINED, self.number, b"%d" % self.taken)
                self.taken = 0
            if self.closing and not self.unsent:
                return self.close()
            if not (data := self.client.recv(CHUNK)):
                return self.close()
            link.send(DATA, self.number, data)
        except BlockingIOError:
            pass
        except OSError:
            return self.close()
        return link.watch(self.client.fileno(), self.pump, writing=bool(self.unsent))

    def close(self) -> None:
        link.forget(self.client.fileno())
        self.client.close()
        _close(self.number)


def ask(port: int, request: bytes, on_answer: "Callable[[bool], None]") -> None:
    """Says whether the proxy grants `request`. With too many under way, it is dropped."""

    def receive(_: int, payload: bytes) -> None:
        _close(number)
        on_answer(_is_granted(payload))

    if len(_receivers) < MAX_CONNECTIONS:
        number = _open(port, receive, request)


def accept(address: str, port: int, on_client: "Callable[[socket.socket], object]") -> socket.socket:
    server = socket.create_server((address, port), backlog=MAX_CONNECTIONS)
    server.setblocking(False)

    def take() -> None:
        try:
            client, _ = server.accept()
        except OSError:
            return
        if len(_receivers) < MAX_CONNECTIONS:
            on_client(client)
        else:
            client.close()

    link.watch(server.fileno(), take)
    return server


def listen(port: int) -> None:
    accept("127.0.0.1", port, lambda client: Connection(client, port))


def deliver(kind: int, number: int, payload: bytes) -> None:
    if receiver := _receivers.get(number):
        receiver(kind, payload)
