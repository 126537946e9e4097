"""From a Dockerfile and its context to an image, once per content."""

import asyncio
import itertools
import logging
import posixpath
import tempfile
from functools import partial
from typing import Any

from docker.utils.build import Pattern
from docker.utils.fnmatch import fnmatchcase

from harness.locations import exclusively
from harness.sandbox.docker import registry
from harness.sandbox.docker.dockerfile import IGNORE_FILE, ORIGINAL, OURS, Recipe, adapt
from harness.sandbox.docker.engine import Engine
from harness.snapshots.archive import write_tar
from harness.snapshots.tree import FOLDER, Tree, read, text_file
from harness.tasks.build import BuildSettings

DOCKERFILE = f"{OURS}/Dockerfile"
FIRST_API_WITH_HEREDOCS = (1, 42)  # Engine 23

log = logging.getLogger(__name__)


def recipe_for(engine: Engine, text: str, settings: BuildSettings, **choices: Any) -> Recipe:
    return adapt(text, settings, modern=engine.api_version >= FIRST_API_WITH_HEREDOCS, **choices)


def whole_context(recipe: Recipe, files: Tree, name: str = "Dockerfile") -> Tree:
    """It is for the client to apply .dockerignore, or the one that bears the Dockerfile's `name`."""
    listed = files.get(name + IGNORE_FILE) or files.get(IGNORE_FILE)
    rules = b"".join(read(listed)).decode("utf-8-sig", "replace") if listed else ""
    patterns = [Pattern(line.strip()) for line in rules.splitlines() if not line.startswith("#")]
    kept = {path: entry for path, entry in files.items() if not _is_ignored(path, patterns)}
    ours = recipe.files | {DOCKERFILE: text_file(recipe.text.encode())}
    ours[""] = (
        FOLDER  # BuildKit knows an archive by its first header, which a fraction of a second would hide.
    )
    if ORIGINAL in recipe.text:
        ours |= {f"{ORIGINAL}/{path}".rstrip("/"): entry for path, entry in kept.items()}
    return {path: entry for path, entry in kept.items() if path != IGNORE_FILE} | ours


def _is_ignored(path: str, patterns: list[Pattern]) -> bool:
    """The last pattern that fits it, or a folder above it, decides."""
    lineage = list(itertools.accumulate(path.split("/"), posixpath.join)) if path else []
    for pattern in reversed(patterns):
        if pattern.dirs and any(fnmatchcase(one, pattern.cleaned_pattern) for one in lineage):
            return not pattern.exclusion
    return False


async def build_if_missing(
    engine: Engine,
    tag: str,
    recipe: Recipe,
    context: Tree,
    *,
    name: str,
    platform: str | None,
    network: str | None,
    timeout_s: float | None = None,
    buildkit: bool = True,
) -> None:
    async with exclusively(f"build-{tag}"):
        if await registry.has_image(engine, tag):
            return
        for image in recipe.images:  # BuildKit can log in to a registry only through Docker's own client.
            wanted = recipe.platforms.get(image, platform)
            await engine.once(("pull", image, wanted), partial(registry.pull, engine, image, wanted))
        log.info("Building %s", name)
        with tempfile.TemporaryFile() as archive:
            await asyncio.to_thread(write_tar, context, archive)
            options = registry.BuildOptions(
                DOCKERFILE, network, recipe.arguments, recipe.target, buildkit, platform
            )
            await registry.build(engine, tag, archive, options, timeout_s)
