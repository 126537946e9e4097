"""A container reaches the hosts on its list and no other. Every server here is a mock on the loopback."""

import asyncio
import http.server
import json
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager

import pytest
from harbor_tasks import GET, assert_full_marks, output_of
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from harness.sandbox.proxy import DIRECT_PORTS, Proxy
from harness.tasks.network import Network, has_name

# Not 127.0.0.1, which in a container is the container itself.
NAMES = {"index.test": "127.0.0.2", "a.files.test": "127.0.0.2", "other.test": "127.0.0.3"}
MOCK = "127.0.0.2"


class Echo(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.requestline, dict(self.headers)))
        self.send_response(200)
        self.end_headers()
        megabytes = int(self.path[1:]) if self.path[1:].isdecimal() else 0
        for piece in [bytes(1 << 20)] * megabytes or [f"hello {self.headers['Host']}".encode()]:
            self.wfile.write(piece)

    do_CONNECT = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serving(address, port=0, tls=None):
    with http.server.ThreadingHTTPServer((address, port), Echo) as server:
        server.seen = []
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    """Made-up names resolve, and no other is ever asked of a real name server."""
    asked, real = [], socket.getaddrinfo

    def resolve(host, *arguments, **options):
        asked.append(host)
        if not (host in NAMES or host.startswith("127.") or host == "localhost"):
            raise socket.gaierror(socket.EAI_NONAME, "no such name")
        return real(NAMES.get(host, host), *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return asked


@pytest.fixture
def port():
    with serving(MOCK) as one, serving("127.0.0.3", one.server_port):
        yield one.server_port


def through_proxy(hosts, request, server_name=None):
    """The answer, and the refused hosts. With `server_name`, the request opens a tunnel for TLS."""

    async def ask():
        proxy = Proxy({})
        proxy.allow(hosts)
        reader, writer = await proxy.connect()
        writer.write(f"{request}\r\n\r\n".encode())
        try:
            if server_name:
                await reader.readuntil(b"\r\n\r\n")
                await writer.start_tls(ssl._create_unverified_context(), server_hostname=server_name)
                writer.write(f"GET / HTTP/1.0\r\nHost: {server_name}\r\n\r\n".encode())
            return (await reader.read()).decode(), proxy.take_refused()
        except OSError:
            return "cut off", proxy.take_refused()
        finally:
            writer.close()

    return asyncio.run(ask())


def test_a_native_task_reaches_its_list_and_the_rest_is_recorded(play, port):
    agent = f"""
        {GET}
        get http://index.test:{port}/ > seen; get http://a.files.test:{port}/ >> seen
        get http://other.test:{port}/ || echo refused >> seen
        get https://files.test/ || echo refused >> seen
        no_proxy='*' get http://{MOCK}:{port}/ || echo no-way-round >> seen
    """
    seen = f"hello index.test:{port} hello a.files.test:{port} refused refused no-way-round"
    gate = {"command": f'{GET}; cat seen; test "$(xargs < seen)" = "{seen}" && get http://index.test:{port}/'}
    sweep = play(
        agent, "limits.max_continuations=0", network=["Index.test", "*.files.test", MOCK], gates=[gate]
    )
    assert_full_marks(sweep)
    assert (sweep.outcome["network"], sweep.outcome["refused_hosts"]) == (
        "allowlist",
        "files.test other.test",
    )


@pytest.mark.parametrize("in_place", [False, True], ids=["in a copy", "in place"])
def test_the_agent_and_the_tests_each_have_their_own_list(attempt, port, in_place):
    toml = f"""
        [agent]
        network_mode = "allowlist"
        allowed_hosts = ["{MOCK}"]
        [verifier]
        network_mode = "allowlist"
        allowed_hosts = ["127.0.0.3"]
    """
    look = (
        f"{GET}; reach() {{ for n in 2 3; do get http://127.0.0.$n:{port}/ &>/dev/null && echo $n; done; }}"
    )
    serve = "python3 -m http.server &>/dev/null & until get http://localhost:8000; do sleep 0.1; done"
    agent = f"{look}; reach > seen; {serve}"
    check = f'{look}; test "$(cat seen) $(reach)" = "2 3"' + "\nget http://localhost:8000" * in_place
    sweep = attempt(agent, check, toml=toml, files={"solution/solve.sh": None})
    assert_full_marks(sweep)
    assert sweep.outcome["refused_hosts"] == "127.0.0.3"
    assert [row["refused_hosts"] for row in sweep.table("gates")] == [MOCK], output_of(sweep)


@pytest.fixture
def usual_port(port):
    """The mocks cannot count on having port 80 of this machine."""
    DIRECT_PORTS.append(port)
    yield port
    DIRECT_PORTS.remove(port)


WAYS_TO_BE_WIRED = {
    "alone": {},
    "with a sidecar": {"services": {"web": {"image": "harness-base", "command": "python3 -m http.server"}}},
    "with the engine's name servers": {"services": {"main": {"extra_hosts": ["near.test:127.0.0.9"]}}},
}


@pytest.mark.parametrize("wiring", WAYS_TO_BE_WIRED)
def test_a_tool_that_ignores_the_proxy_reaches_the_list_and_nothing_else(play, usual_port, wiring):
    direct = f"{GET}; export no_proxy='*'"
    agent = f"""
        {direct}
        get http://index.test:{usual_port}/ > seen; get http://A.files.test:{usual_port}/3 | wc -c >> seen
        get http://other.test:{usual_port}/ || echo refused >> seen
        getent hosts gone.files.test || echo unknown >> seen
    """
    seen = f"hello index.test:{usual_port} {(3 << 20) + 1} refused unknown"
    check = f'{direct}; cat seen; test "$(xargs < seen)" = "{seen}" && get http://index.test:{usual_port}/'
    check += " && get http://web:8000" * ("sidecar" in wiring)
    sweep = play(
        agent,
        "limits.max_continuations=0",
        network=["index.test", "*.files.test", MOCK],
        gates=[{"command": check}],
        **WAYS_TO_BE_WIRED[wiring],
    )
    assert_full_marks(sweep)
    assert sweep.outcome["refused_hosts"].split()[0] == "other.test"


def test_a_look_up_keeps_no_port_from_the_agents_servers(attempt):
    toml = f'[environment]\nnetwork_mode = "allowlist"\nallowed_hosts = ["index.test", "{MOCK}"]\n'
    bind = "python3 -c 'import socket; socket.create_server((\"\", 80))'"
    agent = f"""
        getent hosts index.test || exit
        for _ in $(seq 100); do {bind} && touch done && exit; sleep 0.2; done
    """
    assert_full_marks(attempt(agent, toml=toml))


def test_a_download_larger_than_memory_waits_for_its_reader(play, port):
    read = f"""if True:
        import time, urllib.request
        answer = urllib.request.urlopen("http://{MOCK}:{port}/150")
        time.sleep(2)
        assert sum(map(len, iter(lambda: answer.read(1 << 20), b""))) == 150 << 20
    """
    sweep = play(f"python3 -c '{read}' && touch done", network=[MOCK], resources={"memory_mb": 64})
    assert (sweep.outcome["score"], sweep.outcome["rounds"], sweep.outcome["incidents"]) == (1, 1, None)


@pytest.mark.parametrize(
    ("hosts", "host", "status"),
    [
        (["index.test", MOCK], "INDEX.test.", "200"),
        (["index.test"], "index.test", "403"),  # It leads to this machine, which only its address allows.
        (["127.0.0.0/8"], MOCK, "403"),
        ("public", "localhost", "403"),
        ("none", MOCK, "403"),
        (["index.test", MOCK], "index.test@other.test", "403"),
        (["gone.test"], "gone.test", "502"),
        ([MOCK], f"{MOCK}:x", "400"),
    ],
)
def test_what_the_proxy_answers(port, hosts, host, status):
    answer, refused = through_proxy(hosts, f"GET http://{host}:{port}/ HTTP/1.1\r\nHost: other.test")
    assert (answer.split()[1], bool(refused)) == (status, status == "403")
    assert "hello other.test" not in answer


def test_a_name_that_is_not_listed_is_not_even_looked_up(lookups):
    assert through_proxy(["index.test"], "CONNECT secret.other.test:443 HTTP/1.1")[1] == ["secret.other.test"]
    assert not lookups


def test_a_tunnel_cannot_ask_a_listed_host_for_another_site(tmp_path):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x -keyout k -out c"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "c", tmp_path / "k")
    with serving(MOCK, tls=tls) as server:
        hosts, request = ["index.test", MOCK], f"CONNECT index.test:{server.server_port} HTTP/1.1"
        assert through_proxy(hosts, request, "index.test")[0].endswith("hello index.test")
        assert through_proxy(hosts, request, "other.test") == ("cut off", ["other.test"])


@pytest.mark.parametrize(
    "request_line", ["GET http://far.test/a?b HTTP/1.1", "CONNECT far.test:443 HTTP/1.1"]
)
def test_the_machines_own_proxy_is_used_for_listed_hosts_only(monkeypatch, request_line):
    with serving(MOCK) as parent:
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://me:pass%40word@{MOCK}:{parent.server_port}")
        assert "hello far.test" in through_proxy(["far.test"], request_line)[0]
        assert through_proxy(["near.test"], request_line)[1] == ["far.test"]
    [(line, headers)] = parent.seen
    assert (line, headers["Proxy-Authorization"]) == (request_line, "Basic bWU6cGFzc0B3b3Jk")


@pytest.mark.parametrize(
    "typed", ["pypi.org", ["https://pypi.org"], ["a.org:443"], ["*"], ["a.*.org"], ["public"]]
)
def test_a_list_holds_only_hosts(typed):
    with pytest.raises(ValueError, match=r"pypi\.org"):
        TypeAdapter(Network).validate_json(json.dumps(typed))


@given(st.text("ab.", max_size=6))
def test_a_suffix_matches_whole_labels_only(front):
    assert has_name(["*.b.org"], f"{front}b.org") == front.endswith(".")
    assert has_name(["b.org"], f"{front}b.org") == (not front)
