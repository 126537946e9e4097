"""A task's tags, by which results are chosen and grouped. Each is a word, or `key=value`."""

from typing import Annotated, Any

from pydantic import BeforeValidator

LONGEST_FROM_METADATA = 60


def _spelled_out(given: Any) -> Any:
    """One tag, a list of them, or a mapping such as `{difficulty: hard}`."""
    tags = []
    for item in _several(given):
        if isinstance(item, dict):
            tags += [f"{key}={_word(value)}" for key, values in item.items() for value in _several(values)]
        else:
            tags.append(_word(item))
    return list(dict.fromkeys(tags))


def _several(given: Any) -> list[Any]:
    return [item for item in (given if isinstance(given, list) else [given]) if item not in (None, "")]


def _word(value: Any) -> str:
    if isinstance(value, dict | list):
        raise ValueError("a tag is a word, or `key: value`")
    return str(value).lower() if isinstance(value, bool) else str(value).strip()


# What may be written. It is a list of words by the time that it is validated.
Tags = Annotated[list[str | dict[str, Any]] | dict[str, Any], BeforeValidator(_spelled_out)]


def tags_from_metadata(metadata: dict[str, Any], keywords: Any) -> list[str]:
    """Free-form metadata also holds authors, tables and prose, none of which is a tag."""
    pairs = [(key, value) for key, values in metadata.items() for value in _several(values)]
    pairs += [("tags", keyword) for keyword in _several(keywords)]
    tags: list[str] = _spelled_out(
        [
            value if key == "tags" else {key: value}
            for key, value in pairs
            if not key.startswith("author")
            and not isinstance(value, dict | list)
            and len(str(value)) <= LONGEST_FROM_METADATA
        ]
    )
    return tags
