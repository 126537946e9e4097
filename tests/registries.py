"""An image registry on the loopback, from which the real engine pulls, and certificates for servers there."""

import base64
import functools
import gzip
import hashlib
import http.server
import io
import json
import re
import ssl
import subprocess
import tarfile
import threading
import uuid
from contextlib import contextmanager, suppress

import docker

MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"
INDEX = "application/vnd.docker.distribution.manifest.list.v2+json"


def make_certificates(folder):
    """Named as Docker wants them: ca.pem, and a cert.pem and key.pem that suit a server and a client."""
    folder.mkdir(exist_ok=True)
    new = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    for options in (
        "-subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=loopback -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{new} {options}".split(), cwd=folder, check=True, capture_output=True)
    return folder


def sha(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


@functools.cache
def only_bash():
    """With what the base image's recipe runs, as programs that do nothing."""
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", "/bin/bash"], text=True))
    files = {"/bin/sh": "/bin/bash", "/bin/apt-get": "/bin/true", "/bin/rm": "/bin/true"}
    with tarfile.open(fileobj=(layer := io.BytesIO()), mode="w", dereference=True) as tar:
        for name, path in (files | {path: path for path in ["/bin/bash", *libraries]}).items():
            tar.add(path, name)
    return layer.getvalue(), gzip.compress(layer.getvalue(), 1)


class Registry(http.server.ThreadingHTTPServer):
    def __init__(self, login):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.token = login and base64.b64encode(login.encode()).decode()
        self.contents, self.ids = {}, {}

    def publish(self, name, architectures=()):
        """A small image of this machine's programs, or an index of some that claim those architectures."""
        if architectures:
            listed = [
                self._manifest(f"{name} {one}", one) | {"platform": {"os": "linux", "architecture": one}}
                for one in architectures
            ]
            top = self._add_json({"schemaVersion": 2, "mediaType": INDEX, "manifests": listed}, INDEX)
        else:
            top = self._manifest(name, docker.from_env().version()["Arch"])
        self.contents[name] = self.contents[top["digest"]]
        return self.image(name)

    def _manifest(self, name, architecture):
        layer, packed = only_bash()
        config = {
            "os": "linux",
            "architecture": architecture,
            "config": {"Labels": {"made-up": uuid.uuid4().hex}, "Env": [f"MADE_FOR={architecture}"]},
            "rootfs": {"type": "layers", "diff_ids": [sha(layer)]},
        }
        described = self._add_json(config, "application/vnd.docker.container.image.v1+json")
        self.ids[name] = described["digest"]
        layers = [self._add(packed, "application/vnd.docker.image.rootfs.diff.tar.gzip")]
        manifest = {"schemaVersion": 2, "mediaType": MANIFEST, "config": described, "layers": layers}
        return self._add_json(manifest, MANIFEST)

    def _add_json(self, value, kind):
        return self._add(json.dumps(value).encode(), kind)

    def _add(self, data, kind):
        self.contents[sha(data)] = data
        return {"mediaType": kind, "size": len(data), "digest": sha(data)}

    def image(self, name):
        return f"{self.address}/{name}:{name}"

    def present(self):
        held = docker.from_env().api.images(quiet=True, all=True)
        return [name for name, image in self.ids.items() if image in held]

    def remove_images(self):
        """With all that was made from them, which inherits their label."""
        api = docker.from_env().api
        for image in self.ids.values():
            label = json.loads(self.contents[image])["config"]["Labels"]["made-up"]
            for one in api.images(quiet=True, filters={"label": f"made-up={label}"}):  # The newest is first.
                with suppress(docker.errors.NotFound):
                    api.remove_image(one, force=True)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body, status = self.server.contents.get(self.path.rpartition("/")[2], b"{}"), 200
        if self.server.token and self.headers["Authorization"] != f"Basic {self.server.token}":
            body, status = (
                b'{"errors": [{"code": "UNAUTHORIZED", "message": "authentication required"}]}',
                401,
            )
        self.send_response(status)
        self.send_header("WWW-Authenticate", 'Basic realm="registry"')
        self.send_header("Content-Type", INDEX if INDEX.encode() in body[:200] else MANIFEST)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Docker-Content-Digest", sha(body))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET


@contextmanager
def loopback_registry(login=None, certificates=None):
    """`login` is USER:PASSWORD. With `certificates` it speaks only TLS."""
    with Registry(login) as server:
        if certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates / "cert.pem", certificates / "key.pem")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
            server.remove_images()
