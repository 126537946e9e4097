"""Whose containers are whose, so that a dead process's can be removed and nobody else's ever are.

Each process labels what it makes with its own name, and holds a lock on a file of that name.
A file whose lock is free belongs to a process that died without clearing up.
"""

import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import docker.errors
import requests

from harness.locations import cache, try_lock
from harness.sandbox.docker.connection.client import Client
from harness.schema import digest

OWNER_LABEL = "harness.owner"
SWEEP_LABEL = "harness.sweep"
PARENT_LABEL = "harness.parent"  # the image on which a starting workspace was committed
CACHE_LABEL = "harness.cache"  # task images, agent installs and the toolkit, which outlive sweeps


class Owner:
    def __init__(self, api: Client) -> None:
        self.labels = {OWNER_LABEL: uuid.uuid4().hex}
        self._path = _owners(api) / self.labels[OWNER_LABEL]
        draft = self._path.with_suffix(".draft")  # Locked before it is seen, or it would look dead.
        self._lock = draft.open("w")
        try_lock(self._lock)
        draft.rename(self._path)

    def leave(self, api: Client) -> None:
        with self._lock, suppress(requests.RequestException):  # If this fails, the next command does it.
            _remove_belongings(api, self._path)


def clear(api: Client) -> int:
    """Removes what dead processes left, and counts it."""
    removed = 0
    for path in _owners(api).iterdir():
        with suppress(FileNotFoundError, docker.errors.APIError), path.open() as lock:
            if not path.suffix and try_lock(lock):
                removed += _remove_belongings(api, path)
    return removed


def clear_caches(api: Client) -> int:
    """The engine itself refuses to remove what a container is using."""
    filters: dict[str, Any] = {"label": CACHE_LABEL}
    newest_first = sorted(api.images(filters=filters), key=lambda image: -image["Created"])
    images = [tag for image in newest_first for tag in image["RepoTags"] or []]
    volumes = [volume["Name"] for volume in api.volumes(filters=filters)["Volumes"] or []]
    # A user's own image inherits the label from one of ours, so the name has to say so too.
    ours = [tag for tag in images if tag.rpartition("/")[2].startswith(("harness-task:", "harness-base:"))]
    return _remove_each(api.remove_image, ours) + _remove_each(api.remove_volume, volumes)


def others_are_live(api: Client, me: Owner) -> bool:
    return any(path.name != me.labels[OWNER_LABEL] and not path.suffix for path in _owners(api).iterdir())


def _owners(api: Client) -> Path:
    return cache(f"owners/{digest(api.address)}")


def _remove_belongings(api: Client, owner: Path) -> int:
    filters: dict[str, Any] = {"label": f"{OWNER_LABEL}={owner.name}"}
    containers = [container["Id"] for container in api.containers(all=True, filters=filters)]
    removed = _remove_each(lambda name: api.remove_container(name, v=True, force=True), containers)
    networks = [network["Id"] for network in api.networks(filters=filters)]
    volumes = [volume["Name"] for volume in api.volumes(filters=filters)["Volumes"] or []]
    removed += _remove_each(api.remove_network, networks) + _remove_each(api.remove_volume, volumes)
    images = sorted(api.images(filters=filters, all=True), key=lambda image: -image["Created"])
    removed += _remove_each(
        lambda name: api.remove_image(name, force=True), [image["Id"] for image in images]
    )
    if not (containers and api.containers(all=True, filters=filters)):
        owner.unlink(missing_ok=True)
    return removed


def _remove_each(remove: Callable[[str], object], names: list[str]) -> int:
    removed = 0
    for name in names:
        with suppress(docker.errors.APIError):  # Gone already, on its way out, or in use.
            remove(name)
            removed += 1
    return removed
