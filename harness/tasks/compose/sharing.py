"""Which mounts need a volume, so that containers see each other's changes as they would on the host."""

import itertools
from collections import defaultdict
from pathlib import PurePosixPath

from harness.tasks.task import Mount, Service


def with_sharing(services: dict[str, Service]) -> dict[str, Service]:
    """Each mount of the task's files comes with its place, such as ./data, as the name of its volume.

    What needs no volume becomes plain files of its container, which a checkpoint holds.
    """
    mounts = {name: [*one.mounts, *_parts_shared(name, services)] for name, one in services.items()}
    users: dict[str | None, list[Mount]] = defaultdict(list)
    for own in mounts.values():
        for mount in own:
            users[mount.volume].append(mount)

    def is_shared(mount: Mount) -> bool:
        uses = users[mount.volume] if mount.volume else []
        if mount.source and mount.source.is_file():
            return len(uses) > 1 and not all(use.read_only for use in uses)
        return len(uses) > 1 or any(use.read_only for use in uses)

    def settled(name: str, mount: Mount) -> Mount:
        if is_shared(mount):
            return mount
        # An empty volume inside a shared one is there to keep what is written in it from the others.
        around = [other for other in mounts[name] if mount.target.startswith(f"{other.target}/")]
        is_needed = not mount.source and any(map(is_shared, around))
        return mount.model_copy(update={"volume": f"{name}:{mount.target}" if is_needed else None})

    return {
        name: one.model_copy(update={"mounts": [settled(name, mount) for mount in mounts[name]]})
        for name, one in services.items()
    }


def _parts_shared(name: str, services: dict[str, Service]) -> list[Mount]:
    """Where another service mounts a part of one of this one's folders, this one mounts that part too.

    Binding a path within one volume would be simpler, but a container could swap it for a link to the host.
    """
    own = services[name].mounts
    theirs = [mount for other, service in services.items() if other != name for mount in service.mounts]
    parts: dict[str, Mount] = {}
    for (outer, whole), (inner, part) in itertools.product(_by_place(own), _by_place(theirs)):
        if outer in inner.parents and not (whole.read_only and (part.read_only or not part.source)):
            target = PurePosixPath(whole.target, inner.relative_to(outer))
            if max((one.target for one in own if target.is_relative_to(one.target)), key=len) == whole.target:
                parts[str(target)] = part.model_copy(
                    update={"target": str(target), "read_only": whole.read_only}
                )
    return list(parts.values())


def _by_place(mounts: list[Mount]) -> list[tuple[PurePosixPath, Mount]]:
    return [(PurePosixPath(one.volume), one) for one in mounts if one.volume and one.volume.startswith("./")]
