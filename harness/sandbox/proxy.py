"""Enforces a host allow-list: an HTTP proxy, which a container with no network reaches through the relay."""

import asyncio
import base64
import ipaddress
import re
import socket
import ssl
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from urllib.parse import SplitResult, unquote, urlsplit

from harness.sandbox.guest.frames import CHUNK
from harness.sandbox.relay import PORT, PROXY_PORT, Route, Streams
from harness.tasks.network import Address, Network, has_name, ranges
from harness.text import proxy_url

# On these, a tool that ignores the proxy variables reaches a listed name too: SSH, HTTP, HTTPS and git's own.
DIRECT_PORTS = [22, 80, 443, 9418]
MAX_REFUSED = 50  # hosts that are remembered
CONNECT_S = 30
MAX_LOOKUPS = 4  # at once. Each takes one of the threads that all runs share.
TLS_HANDSHAKE = b"\x16"
REQUEST = re.compile(r"([A-Z-]+) ([!-~]+) (HTTP/1\.[01])")
RESOLVE = re.compile(r"RESOLVE ([!-~]+) HTTP/1\.1")  # from the supervisor's name server
OUR_HEADERS = ("host:", "connection:", "proxy-connection:", "proxy-authorization:")


class _Refused(Exception):
    """Its text is the host."""


def proxy_env(direct: Iterable[str]) -> dict[str, str]:
    """Points tools at the proxy, for all but the container itself and the `direct` hosts."""
    address = f"http://127.0.0.1:{PROXY_PORT}"
    env = {"http_proxy": address, "https_proxy": address}
    env["no_proxy"] = ",".join(["localhost", "127.0.0.1", "::1", "0.0.0.0", *direct])
    return env | {name.upper(): value for name, value in env.items()} | {"NODE_USE_ENV_PROXY": "1"}


class Proxy:
    """One container's. What the container sends is not trusted."""

    def __init__(self, routes: Mapping[int, Route]) -> None:
        """`routes` are the relay's, for an agent that sends even its calls to the gateway this way."""
        self._routes, self._lookups = routes, asyncio.Semaphore(MAX_LOOKUPS)
        self._network: Network = "none"
        self._refused: dict[str, None] = {}
        self._serving: set[asyncio.Task[None]] = set()

    def allow(self, network: Network) -> None:
        """A connection does not outlast the list that allowed it."""
        if network != self._network:
            self._network = network
            for serving in self._serving:
                serving.cancel()

    def take_refused(self) -> list[str]:
        refused, self._refused = self._refused, {}
        return list(refused)

    async def connect(self) -> Streams:
        """Over a pair of sockets, so that it has no port for anyone else on the host to use."""
        ours, theirs = socket.socketpair()
        serving = asyncio.create_task(self._serve(await asyncio.open_connection(sock=ours)))
        self._serving.add(serving)
        serving.add_done_callback(self._serving.discard)
        return await asyncio.open_connection(sock=theirs)

    async def _serve(self, client: Streams) -> None:
        with closing(client[1]):
            try:
                head = (await client[0].readuntil(b"\r\n\r\n")).decode("latin-1").strip()
                if asked := RESOLVE.fullmatch(head):
                    await self._require_listed(asked[1])
                    return client[1].write(_answer("200 OK", ""))
                server, is_tunnel = await self._open(head, client)
            except _Refused as host:
                return client[1].write(_answer("403 Forbidden", f"{host} is not on this task's allow-list."))
            except (ValueError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
                return client[1].write(_answer("400 Bad Request", "This is an HTTP proxy."))
            except OSError as error:
                return client[1].write(_answer("502 Bad Gateway", f"The host does not answer: {error!r}"))
            with closing(server[1]):
                uploading = asyncio.create_task(self._upload(client[0], server[1], is_tunnel))
                try:
                    await _copy(server[0], client[1])
                finally:
                    uploading.cancel()

    async def _require_listed(self, host: str) -> None:
        """Without a list, a container has the engine's name servers or is to have none."""
        if not isinstance(self._network, list):
            raise _Refused(host)
        if not (self._has_name(host) and _parent_proxy("https", host)):  # It may be the only one that knows.
            await self._addresses(host)

    async def _open(self, head: str, client: Streams) -> tuple[Streams, bool]:
        """Connects to the host that the request names. Also says whether it asked for a tunnel."""
        first, *headers = head.split("\r\n")
        if not (request := REQUEST.fullmatch(first)):
            raise ValueError(first)
        method, target, version = request.groups()
        is_tunnel = method == "CONNECT"
        url = urlsplit(f"https://{target}" if is_tunnel else target)
        if not url.hostname or not (is_tunnel or url.scheme == "http"):
            raise ValueError(target)
        host, port = url.hostname.removesuffix("."), url.port or (443 if is_tunnel else 80)
        authority = url.netloc.rpartition("@")[2]
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        # The server is to close after one answer: the client's next request may be for another host.
        headers = [line for line in headers if not line.lower().startswith(OUR_HEADERS)]
        headers += [f"Host: {authority}", *([] if is_tunnel else ["Connection: close"])]
        async with asyncio.timeout(CONNECT_S):
            if host != "127.0.0.1" and self._has_name(host) and (parent := _parent_proxy(url.scheme, host)):
                server = await asyncio.open_connection(
                    parent.hostname, parent.port or 80, ssl=parent.scheme == "https" or None
                )
                target = authority if is_tunnel else f"http://{authority}{path}"
                server[1].write(_head(f"{method} {target} {version}", *headers, *_login(parent)))
                return server, is_tunnel
            if (host, port) == ("127.0.0.1", PORT) and PORT in self._routes:
                server = await self._routes[PORT]()
            else:
                server = await _connect_to_any(await self._addresses(host), port)
        if is_tunnel:
            client[1].write(_head("HTTP/1.1 200 Connection established"))
        else:
            server[1].write(_head(f"{method} {path} {version}", *headers))
        return server, is_tunnel

    def _has_name(self, host: str) -> bool:
        return has_name(self._network, host) if isinstance(self._network, list) else self._network == "public"

    async def _addresses(self, host: str) -> list[Address]:
        """Those of `host` that may be reached. Looking a name up is itself a message to the outside."""
        hosts = self._network if isinstance(self._network, list) else []
        by_name, by_range = self._has_name(host), ranges(hosts)
        found: list[Address] = []
        try:
            if by_name or by_range:
                async with self._lookups:
                    rows = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
                found = [ipaddress.ip_address(row[4][0]) for row in rows]
        except OSError:
            if by_name:
                raise

        def is_allowed(address: Address) -> bool:
            address = getattr(address, "ipv4_mapped", None) or address
            # The harness's own machine and a cloud's metadata are reached only if the list spells them out.
            if address.is_loopback or address.is_link_local or address.is_unspecified:
                return str(address) in hosts
            return by_name or any(address in one for one in by_range)

        if not (allowed := list(filter(is_allowed, found))):
            self._note(host)
            raise _Refused(f"{host}, at {found[0]}," if by_name and found else host)
        return allowed

    def _note(self, host: str) -> None:
        if len(self._refused) < MAX_REFUSED:
            self._refused[re.sub(r"[^\w.:-]", "?", host[:253], flags=re.ASCII)] = None

    async def _upload(
        self, client: asyncio.StreamReader, server: asyncio.StreamWriter, is_tunnel: bool
    ) -> None:
        with closing(server), suppress(OSError, ValueError, asyncio.IncompleteReadError, _Refused):
            start = await client.readexactly(1)
            if is_tunnel and start == TLS_HANDSHAKE:
                # Many sites share one address, and it is the name in the handshake that picks among them.
                start += await client.readexactly(4)
                start += await client.readexactly(int.from_bytes(start[3:]))
                if (name := _server_name(start)) and not self._has_name(name):
                    await self._addresses(name)
            server.write(start)
            await _copy(client, server)


def _server_name(hello: bytes) -> str | None:
    names: list[str | None] = [None]
    context, incoming = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO()
    context.sni_callback = lambda _, name, __: names.append(name and name.lower().removesuffix("."))
    incoming.write(hello)
    with suppress(ssl.SSLError):  # It has no certificate to go on with.
        context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True).do_handshake()
    return names[-1]


def _parent_proxy(scheme: str, host: str) -> SplitResult | None:
    """The one through which this machine itself goes out."""
    from urllib.request import getproxies, proxy_bypass

    if not (address := getproxies().get(scheme)) or proxy_bypass(host):
        return None
    return urlsplit(proxy_url(address))


def _login(parent: SplitResult) -> list[str]:
    secret = base64.b64encode(unquote(f"{parent.username}:{parent.password or ''}").encode()).decode()
    return [f"Proxy-Authorization: Basic {secret}"] if parent.username else []


async def _connect_to_any(addresses: list[Address], port: int) -> Streams:
    for address in addresses[:-1]:
        with suppress(OSError):
            return await asyncio.wait_for(asyncio.open_connection(str(address), port), CONNECT_S / 6)
    return await asyncio.open_connection(str(addresses[-1]), port)


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await source.read(CHUNK):
            sink.write(data)
            await sink.drain()


def _head(*lines: str) -> bytes:
    return "\r\n".join([*lines, "", ""]).encode("latin-1")


def _answer(status: str, text: str) -> bytes:
    body = f"{text}\n".encode()
    return _head(f"HTTP/1.1 {status}", f"Content-Length: {len(body)}", "Connection: close") + body
