"""The read-only volume at /harness in every container: the supervisor, and the bundled verifiers.

The supervisor's Python comes from the base image with its own loader and C library, so it runs in an
image that has no Python, another C library, or an agent that has replaced everything in it.
"""

import io
from pathlib import Path

from harness.errors import InfrastructureError
from harness.locations import BUNDLED
from harness.sandbox.docker import volumes
from harness.sandbox.docker.base_image import ensure_base_image
from harness.sandbox.docker.engine import Engine
from harness.schema import digest
from harness.snapshots.archive import write_tar
from harness.snapshots.host_files import read_folder
from harness.snapshots.tree import fingerprint

MOUNT = "/harness"
RUNTIME = f"{MOUNT}/runtime"
PYTHON = [
    *(f"{RUNTIME}/lib/supervisor", "--inhibit-cache", "--library-path", f"{RUNTIME}/lib"),
    *(f"{RUNTIME}/bin/interpreter", "-ISB", "-Xutf8"),
]
SUPERVISOR = [*PYTHON, "-c", "from guest.main import main; main()"]

FILL = f"""
set -e
library=$(python3 -c 'import os; print(os.path.dirname(os.__file__))')
mkdir -p {RUNTIME}/bin {RUNTIME}/lib
cp -L /usr/bin/python3 {RUNTIME}/bin/interpreter
cp -aL $library {RUNTIME}/lib/
cp -a /incoming/guest {RUNTIME}/lib/${{library##*/}}/
cp -a /incoming/verifiers {MOUNT}/
cp -aL /usr/lib/python3/dist-packages {RUNTIME}/pytest  # for black-box tests in an image that has none
printf '#!/bin/sh\\nexec %s "$@"\\n' '{" ".join(PYTHON)}' > {MOUNT}/python
chmod 755 {MOUNT}/python
python3 -m compileall -q {RUNTIME}/lib/${{library##*/}} {MOUNT}/verifiers
linked=$(ldd /usr/bin/python3; ldd $library/lib-dynload/_ssl.*)  # An MCP server may need TLS.
cp -L $(grep -o '/[^ ]*' <<< "$linked" | sort -u) {RUNTIME}/lib/
# The loader obeys the container's /etc/ld.so.preload, which the agent can write. Ours looks elsewhere.
sed 's|/etc/ld.so.preload|/harness/nopreload|' {RUNTIME}/lib/ld-linux* > {RUNTIME}/lib/supervisor
chmod 755 {RUNTIME}/lib/supervisor
"""


async def ensure_toolkit(engine: Engine) -> str:
    """Returns the volume's name."""
    return await engine.once("toolkit", lambda: _ensure(engine))


async def _ensure(engine: Engine) -> str:
    sources = {"guest": Path(__file__).with_name("guest"), "verifiers": BUNDLED / "verifiers"}
    files = {
        f"incoming/{name}/{path}": entry
        for name, folder in sources.items()
        for path, entry in read_folder(folder).items()
    }

    async def fill(volume: str) -> None:
        image = await ensure_base_image(engine)
        write_tar(files, archive := io.BytesIO())
        await engine.call(_run_fill, engine, image, volume, archive.getvalue())

    return await volumes.ensure(engine, f"harness-toolkit-{digest(FILL, fingerprint(files))}", fill)


def _run_fill(engine: Engine, image: str, volume: str, archive: bytes) -> None:
    api = engine.api
    host = api.create_host_config(binds=[f"{volume}:{MOUNT}"], network_mode="none")
    made = api.create_container(image, ["bash", "-c", FILL], host_config=host, labels=engine.owner.labels)
    container = made["Id"]
    try:
        api.put_archive(container, "/", archive)
        api.start(container)
        if api.wait(container)["StatusCode"]:
            log = api.logs(container, tail=20).decode(errors="replace")
            raise InfrastructureError(f"the toolkit could not be made from {image}:\n{log}", retry=False)
    finally:
        api.remove_container(container, force=True)
