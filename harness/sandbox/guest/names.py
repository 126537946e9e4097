"""Under an allow-list, gives a tool that ignores the proxy variables a way to the proxy.

A name that the proxy allows resolves to a loopback address of its own, and a connection to that address
becomes a tunnel to the name. Redirecting every port would take NET_ADMIN, so the usual ones are listened on.
No server can bind 0.0.0.0 on a port that we hold, so each is held only while a client is likely to come.
"""

import socket
import struct
import time
from contextlib import suppress

from . import link, relay

RESOLVER_FILE, OUR_LINE = "/etc/resolv.conf", "nameserver 127.0.0.1"
FIRST_ADDRESS = 127 << 24 | 77 << 16 | 1
MAX_NAMES, MAX_DOORS = 10_000, 256
HTTPS = 443
AFTER_A_LOOKUP_S, IN_USE_S = 2, 35  # The JVM remembers an address for 30 s.
A, AAAA = 1, 28
NO_ERROR, REFUSED = 0, 5
HEADER_BYTES = 12


class NameServer:
    def __init__(self, proxy_port: int, ports: list[int]) -> None:
        self._proxy_port, self._ports = proxy_port, ports
        self._addresses: dict[bytes, bytes] = {}
        self._doors: dict[tuple[bytes, int], socket.socket] = {}
        self._closing_times: dict[tuple[bytes, int], float] = {}
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # The task may run a name server.
        with suppress(OSError):
            self._socket.bind(("127.0.0.1", 53))
            link.watch(self._socket.fileno(), self._take_query)
            _tell_resolvers()

    def _take_query(self) -> None:
        try:
            query, asker = self._socket.recvfrom(512)
            name, kind, end = _question(query)
        except (OSError, ValueError, IndexError):
            return

        def answer(is_allowed: bool) -> None:
            address = self._open_doors(name) if is_allowed and kind == A else None
            with suppress(OSError):
                self._socket.sendto(_reply(query[:end], NO_ERROR if is_allowed else REFUSED, address), asker)

        if kind in (A, AAAA):
            relay.ask(self._proxy_port, b"RESOLVE %s HTTP/1.1\r\n\r\n" % name, answer)
        else:
            answer(False)

    def _open_doors(self, name: bytes) -> bytes | None:
        """Returns its address."""
        if name not in self._addresses:
            if len(self._addresses) == MAX_NAMES:
                return None
            self._addresses[name] = (FIRST_ADDRESS + len(self._addresses)).to_bytes(4)
        for port in self._ports:
            with suppress(OSError):  # A server of the task's has that port.
                if (name, port) not in self._doors:
                    self._open(name, port)
                self._keep(name, port, IN_USE_S if port == HTTPS else AFTER_A_LOOKUP_S)
        return self._addresses[name]

    def _open(self, name: bytes, port: int) -> None:
        def carry(client: socket.socket) -> None:
            self._keep(name, port, IN_USE_S)
            relay.Connection(client, self._proxy_port, b"CONNECT %s:%d HTTP/1.1\r\n\r\n" % (name, port))

        if len(self._doors) >= MAX_DOORS:
            self._close(min(self._doors, key=self._closing_times.__getitem__))
        self._doors[name, port] = relay.accept(socket.inet_ntoa(self._addresses[name]), port, carry)

    def _keep(self, name: bytes, port: int, seconds: float) -> None:
        self._closing_times[name, port] = max(
            self._closing_times.get((name, port), 0), time.monotonic() + seconds
        )

    def _close(self, door: tuple[bytes, int]) -> None:
        link.forget(self._doors[door].fileno())
        self._doors.pop(door).close()
        del self._closing_times[door]

    def close_unused(self) -> None:
        for door in [door for door, at in self._closing_times.items() if at < time.monotonic()]:
            self._close(door)


def _tell_resolvers() -> None:
    """They try three servers in turn. The others stay first, for sidecars and for a later public network."""
    with open(RESOLVER_FILE, "a+", errors="surrogateescape") as file:
        file.seek(0)
        lines = file.read().splitlines()
        if OUR_LINE not in lines:
            servers = [number for number, line in enumerate(lines) if line.startswith("nameserver")]
            lines.insert(servers[2] if len(servers) > 2 else len(lines), OUR_LINE)
            file.truncate(0)
            file.write("\n".join(lines) + "\n")


def _question(query: bytes) -> tuple[bytes, int, int]:
    """The name, the kind of record, and where the question ends."""
    labels, at = [], HEADER_BYTES
    while length := query[at]:
        labels.append(query[at + 1 : (at := at + 1 + length)])
    if len(query) < at + 5 or not b"".join(labels).translate(None, b"-_").isalnum():
        raise ValueError("not a question about a host")
    return b".".join(labels).lower(), int.from_bytes(query[at + 1 : at + 3]), at + 5


def _reply(query: bytes, code: int, address: bytes | None) -> bytes:
    """With no time to live, since it is the look-up that opens the ports."""
    header = query[:2] + struct.pack("!5H", 0x8180 | code, 1, bool(address), 0, 0)
    record = struct.pack("!3HIH", 0xC000 | HEADER_BYTES, A, 1, 0, 4) + address if address else b""
    return header + query[HEADER_BYTES:] + record
