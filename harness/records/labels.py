"""What may be shown of an entry's settings, and how entries that share a label are told apart.

Any setting can hold a secret. Text is shown only if its key is named here, and is otherwise a digest.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from harness.schema import digest

_PUBLIC_TEXT = {
    *("agent", "agent.version", "model", "reasoning", "instructions", "skills", "mcp_servers"),
    *("isolation", "reward_key", "gates.feedback", "gates.network"),
    *("prompts", "agent.files", "fork.moment", "fork.message"),  # which are digests already
}
_SECRET_EVEN_AS_A_NUMBER = re.compile(r"(env|headers|files)\.|(key|token|secret|password)$", re.IGNORECASE)
_DIGEST = re.compile(r"#[0-9a-f]{8}")
_SETTINGS_IN_A_RUN_ID = re.compile(r"-(agent|extra-request)\.[A-Za-z0-9.-]*(?=_[0-9a-f]{8})")


def public_settings(settings: Mapping[str, object]) -> dict[str, object]:
    """A second pass changes nothing, so published tables give the same labels as their sweeps."""
    return {key: _public(key, value) for key, value in settings.items()}


def public_label(label: str, settings: Mapping[str, object]) -> str:
    """A stored label may spell out any of its entry's settings."""
    hidden = {_shown(key, value): _shown(key, _public(key, value)) for key, value in settings.items()}
    if spelt_out := sorted((text for text in hidden if text in label), key=len, reverse=True):
        pattern = f"(?<=[ (])({'|'.join(map(re.escape, spelt_out))})"
        label = re.sub(pattern, lambda match: hidden[match[0]], label)
    return public_run_id(label)  # A fork's label names its parent.


def public_run_id(run_id: str) -> str:
    """A run's id holds the start of its stored label. It stays unique without the settings there."""
    return _SETTINGS_IN_A_RUN_ID.sub("", run_id)


def distinctions(labels: Sequence[str], settings: Sequence[Mapping[str, object]]) -> list[str]:
    """For each entry, those of its settings that a namesake lacks or has otherwise, as `key=value ...`."""
    namesakes = defaultdict(list)
    for label, own in zip(labels, settings, strict=True):
        namesakes[label].append(own)
    return [
        " ".join(
            _shown(key, _public(key, value))
            for key, value in own.items()
            if any(other.get(key, ...) != value for other in namesakes[label])
        )
        for label, own in zip(labels, settings, strict=True)
    ]


def _public(key: str, value: object) -> object:
    if key == "fork.parent":
        return public_run_id(str(value))
    if key in _PUBLIC_TEXT or value is None or _DIGEST.fullmatch(str(value)):
        return value
    if isinstance(value, int | float) and not _SECRET_EVEN_AS_A_NUMBER.search(key):
        return value
    return f"#{digest(value)[:8]}"


def _shown(key: str, value: object) -> str:
    return f"{key}={'unlimited' if value is None else value}"
