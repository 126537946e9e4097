"""Images are pulled a little ahead of need, and only a sweep's own are removed to make room."""

import gzip
import hashlib
import http.server
import io
import json
import re
import subprocess
import tarfile
import threading
import uuid

import docker
import pytest
from support import write_files, write_task

NAMES = ["a", "b", "c", "d", "e", "f"]
MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"


def sha(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def only_bash():
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", "/bin/bash"], text=True))
    with tarfile.open(fileobj=(layer := io.BytesIO()), mode="w", dereference=True) as tar:
        for path in ["/bin/bash", *libraries]:
            tar.add(path)
    return layer.getvalue()


class Registry(http.server.ThreadingHTTPServer):
    """On the loopback, with a small image for each name."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.contents, self.ids, self.most_at_once = {}, {}, 0
        layer = only_bash()
        packed = self.add(gzip.compress(layer, 1), "application/vnd.docker.image.rootfs.diff.tar.gzip")
        for name in NAMES:
            config = {
                "os": "linux",
                "architecture": docker.from_env().version()["Arch"],
                "config": {"Labels": {"made-up": uuid.uuid4().hex}},
                "rootfs": {"type": "layers", "diff_ids": [sha(layer)]},
            }
            described = self.add(
                json.dumps(config).encode(), "application/vnd.docker.container.image.v1+json"
            )
            manifest = {"schemaVersion": 2, "mediaType": MANIFEST, "config": described, "layers": [packed]}
            self.contents[name] = self.contents[self.add(json.dumps(manifest).encode(), MANIFEST)["digest"]]
            self.ids[name] = described["digest"]

    def add(self, data, kind):
        self.contents[sha(data)] = data
        return {"mediaType": kind, "size": len(data), "digest": sha(data)}

    def image(self, name):
        return f"127.0.0.1:{self.server_port}/{name}:{name}"

    def present(self):
        held = docker.from_env().api.images(quiet=True, all=True)
        return [name for name in NAMES if self.ids[name] in held]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.server.contents.get(self.path.rpartition("/")[2], b"{}")
        self.send_response(200)
        self.send_header("Content-Type", MANIFEST)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Docker-Content-Digest", sha(body))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET


@pytest.fixture
def registry(tmp_path):
    with Registry() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name in NAMES:
            write_task(
                tmp_path / "suite" / name, image=server.image(name), setup=": > done" * (name == "b") or None
            )
        write_files(tmp_path, {"agent.sh": "#!/bin/bash\n: > done"})
        yield server
        server.shutdown()
        api = docker.from_env().api
        for name in server.present():
            children = api.images(quiet=True, filters={"label": f"harness.parent={server.ids[name]}"})
            for image in [*children, server.ids[name]]:
                api.remove_image(image, force=True)


RUN = ["run", "tasks=suite", "agent=script", "agent.script=agent.sh", "concurrency=1"]


def test_a_full_disk_costs_only_the_sweeps_own_images(harness, registry, caplog):
    docker.from_env().api.pull(registry.image("a"))
    sweep = harness(*RUN, "attempts=2", "build.keep_free_gb=1e9")
    assert [row["status"] for row in sweep.outcomes] == ["passed"] * 12, sweep.err
    assert registry.present() == ["a", "d", "e", "f"]
    steps = re.findall(r"(Pulling|Removed) \S+/(\w)", caplog.text)
    assert sorted(steps[:3]) == [("Pulling", name) for name in "bcd"]
    assert steps[3:7] == [("Removed", "b"), ("Pulling", "e"), ("Removed", "c"), ("Pulling", "f")]
    assert f"/b@{sha(registry.contents['b'])}" in caplog.text


def test_with_room_to_spare_all_stay(harness, registry):
    assert harness(*RUN, "exclude=[e,f]", "build.keep_free_gb=0").code == 0
    assert registry.present() == ["a", "b", "c", "d"]
