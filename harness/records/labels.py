"""Tells apart entries that would go by the same label."""

from collections import defaultdict
from collections.abc import Mapping, Sequence


def distinctions(labels: Sequence[str], settings: Sequence[Mapping[str, object]]) -> list[str]:
    """For each entry, those of its settings that a namesake lacks or has otherwise, as `key=value ...`."""
    namesakes = defaultdict(list)
    for label, own in zip(labels, settings, strict=True):
        namesakes[label].append(own)
    return [
        " ".join(
            _shown(key, value)
            for key, value in own.items()
            if any(other.get(key, ...) != value for other in namesakes[label])
        )
        for label, own in zip(labels, settings, strict=True)
    ]


def _shown(key: str, value: object) -> str:
    return f"{key}={'unlimited' if value is None else value}"
