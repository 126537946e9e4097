"""From a Dockerfile and its context to an image, once per content."""

import asyncio
import logging
import tempfile
from functools import partial
from typing import Any

from docker.utils.build import PatternMatcher

from harness.locations import exclusively
from harness.sandbox.docker import registry
from harness.sandbox.docker.dockerfile import OURS, Recipe, adapt
from harness.sandbox.docker.engine import Engine
from harness.snapshots.archive import write_tar
from harness.snapshots.tree import Tree, read, text_file
from harness.tasks.build import BuildSettings

DOCKERFILE, IGNORE_FILE = f"{OURS}.Dockerfile", ".dockerignore"
FIRST_API_WITH_HEREDOCS = (1, 42)  # Engine 23

log = logging.getLogger(__name__)


def recipe_for(engine: Engine, text: str, settings: BuildSettings) -> Recipe:
    return adapt(text, settings, modern=engine.api_version >= FIRST_API_WITH_HEREDOCS)


def whole_context(recipe: Recipe, files: Tree) -> Tree:
    """It is for the client to apply .dockerignore. The engine reads it only to hide the recipe from COPY."""
    rules = b"".join(read(files[IGNORE_FILE])).decode("utf-8-sig", "replace") if IGNORE_FILE in files else ""
    ignored: Any = PatternMatcher([line.strip() for line in rules.splitlines() if not line.startswith("#")])
    kept = {path: entry for path, entry in files.items() if not (rules and path and ignored.matches(path))}
    ours = {
        DOCKERFILE: text_file("\n".join(recipe.lines).encode()),
        IGNORE_FILE: text_file(f"{DOCKERFILE}\n{IGNORE_FILE}\n".encode()),
    }
    return kept | recipe.files | ours


async def build_if_missing(
    engine: Engine,
    tag: str,
    recipe: Recipe,
    context: Tree,
    *,
    name: object,
    network: str | None,
    timeout_s: float | None = None,
) -> None:
    async with exclusively(f"build-{tag}"):
        if await registry.has_image(engine, tag):
            return
        for image in recipe.images:  # BuildKit can log in to a registry only through Docker's own client.
            await engine.once(
                ("pull", image), partial(registry.pull, engine, image, recipe.platforms.get(image))
            )
        log.info("Building %s", name)
        with tempfile.TemporaryFile() as archive:
            await asyncio.to_thread(write_tar, context, archive)
            await registry.build(
                engine,
                tag,
                archive,
                DOCKERFILE,
                network=network,
                buildkit=recipe.needs_buildkit,
                timeout_s=timeout_s,
            )
