"""Carries connections to loopback ports over the link: a container's only way to the gateway or a proxy."""

import itertools
import socket

from . import link
from .frames import CHUNK, CLOSE, DATA, DRAINED, OPEN

MAX_CONNECTIONS = 256
_numbers = itertools.count(1)
_connections: "dict[int, Connection]" = {}


class Connection:
    def __init__(self, client: socket.socket, port: int) -> None:
        self.client, self.number = client, next(_numbers)
        self.unsent, self.closing, self.taken = bytearray(), False, 0
        client.setblocking(False)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        _connections[self.number] = self
        link.send(OPEN, self.number, b"%d" % port)
        link.watch(client.fileno(), self.pump)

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
        del _connections[self.number]
        link.send(CLOSE, self.number)


def listen(port: int) -> None:
    server = socket.create_server(("127.0.0.1", port), backlog=MAX_CONNECTIONS)
    server.setblocking(False)

    def accept() -> None:
        try:
            client, _ = server.accept()
        except OSError:
            return
        if len(_connections) < MAX_CONNECTIONS:
            Connection(client, port)
        else:
            client.close()

    link.watch(server.fileno(), accept)


def deliver(kind: int, number: int, payload: bytes) -> None:
    if connection := _connections.get(number):
        connection.unsent += payload
        connection.closing = kind == CLOSE
        connection.pump()
