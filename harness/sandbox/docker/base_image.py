"""The bundled base image: Debian with bash, git, make, Python and pytest."""

import asyncio
import logging
import shutil
import tempfile
from pathlib import Path

from harness.errors import InfrastructureError
from harness.locations import exclusively
from harness.sandbox.docker.builds import build_if_missing, recipe_for, whole_context
from harness.sandbox.docker.engine import Engine, EngineRefused
from harness.sandbox.docker.leftovers import CACHE_LABEL
from harness.sandbox.docker.registry import has_image, own_build_network, pull
from harness.tasks.build import BuildSettings

BASE_IMAGE = "harness-base"
RELEASE = "bookworm"
PACKAGES = ["ca-certificates", "git", "make", "procps", "python3", "python3-pytest"]
SETTINGS = [
    "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "ENV LANG=C.UTF-8",
    f"LABEL {CACHE_LABEL}=base",
    'CMD ["bash"]',
]

log = logging.getLogger(__name__)


async def ensure_base_image(
    engine: Engine, settings: BuildSettings | None = None, platform: str | None = None
) -> str:
    """Returns its name. Each platform but the engine's own has a tag."""
    name = base_image_for(platform)
    await engine.once(name, lambda: _ensure(engine, settings or BuildSettings(), platform))
    return name


def base_image_for(platform: str | None) -> str:
    return f"{BASE_IMAGE}:{platform.replace('/', '-')}" if platform else BASE_IMAGE


async def _ensure(engine: Engine, settings: BuildSettings, foreign: str | None) -> None:
    name = base_image_for(foreign)
    # Where two platforms are in use, the parent's name may stand for the image of the other.
    platform = foreign or (engine.platform and engine.api.own_platform)
    async with exclusively(BASE_IMAGE):
        if await has_image(engine, name):
            return
        log.info("Making the base image %s. This happens once.", name)
        parent = f"debian:{RELEASE}-slim"
        try:
            await pull(engine, settings.image_for(parent), platform)
        except EngineRefused as refusal:
            if foreign:
                raise
            await _bootstrap(engine, refusal)
            return
        install = f"apt-get install -y --no-install-recommends {' '.join(PACKAGES)}"
        lines = [
            f"FROM {parent}",
            f"RUN apt-get update && {install} && rm -r /var/lib/apt/lists/*",
            *SETTINGS,
        ]
        recipe = recipe_for(engine, "\n".join(lines), settings)
        network = settings.network or own_build_network(engine)
        # Any builder makes the same of this, and the classic one never needs `docker buildx`.
        context = whole_context(recipe, {})
        await build_if_missing(
            engine, name, recipe, context, name=name, platform=platform, network=network, buildkit=False
        )


async def _bootstrap(engine: Engine, refusal: EngineRefused) -> None:
    """Where no registry answers, Debian's package archive is enough."""
    if not shutil.which("mmdebstrap"):
        raise InfrastructureError(
            f"cannot make the base image: {refusal}. Install mmdebstrap, which needs no registry.",
            retry=False,
        )
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder) / "base.tar"
        process = await asyncio.create_subprocess_exec(
            *("mmdebstrap", "--variant=apt", f"--include={','.join(PACKAGES)}", RELEASE, archive),
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        output, _ = await process.communicate()
        if process.returncode:
            tail = output[-2000:].decode(errors="replace")
            raise InfrastructureError(f"cannot bootstrap the base image:\n{tail}", retry=False)
        await engine.call(engine.api.import_image_from_file, str(archive), BASE_IMAGE, changes=SETTINGS)
