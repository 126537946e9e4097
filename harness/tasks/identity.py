"""A task's digest: equal exactly when the task and its files are, wherever they lie."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from harness.schema import digest
from harness.snapshots.host_files import read_file, read_folder
from harness.snapshots.tree import fingerprint
from harness.tasks.build import Dockerfile
from harness.tasks.task import Repository, Resources

NOT_CONTENT = {"suite", "origin", "caveats", "description", "tags"}


def content_digest(*values: Any) -> str:
    """Fields at their defaults do not count, so a release that adds one leaves digests as they were."""
    folders: dict[Path, str] = {}

    def content(value: Any) -> Any:
        match value:
            case Path() if value.is_file():
                return read_file(value).content
            case Path():
                return folders.get(value) or folders.setdefault(value, fingerprint(read_folder(value)))
            case Dockerfile():
                choices = [value.arguments, value.target] if value.arguments or value.target else []
                return [value.text(), fingerprint(value.read_context()), *choices]
            case Repository():
                return value.commit
            case BaseModel():
                changed = value.model_dump(exclude_defaults=True, exclude=NOT_CONTENT)
                if isinstance(value, Resources):  # Digests of format 1 cannot tell no limit from the usual.
                    changed = {name: limit for name, limit in changed.items() if limit is not None}
                fields = type(value).model_fields
                return {fields[name].alias or name: content(getattr(value, name)) for name in changed}
            case dict():
                return {key: content(item) for key, item in value.items()}
            case list() | tuple():
                return [content(item) for item in value]
        return value

    return digest(content(values))
