"""The verdict of a verifier that leaves a reward in a folder, whatever its exit code."""

import functools
import json
import logging
import math
from statistics import fmean

from harness.sandbox.container import Container
from harness.tasks.task import Verifier
from harness.text import storable
from harness.verification.verdict import MAX_REPORT_BYTES, Case, NoVerdict, Verdict, rounded

USUAL_KEY = "reward"
MAX_REWARD_BYTES = 1 << 20
NOT_RUN = ("skipped", "pending")

log = logging.getLogger(__name__)


async def read_verdict(container: Container, verifier: Verifier) -> Verdict:
    try:
        rewards = await _read_rewards(container, str(verifier.reward_folder))
        counted = [rounded(value) for value in counted_rewards(rewards, verifier.reward_key)]
    except ValueError as error:
        raise NoVerdict(f"The verifier left no reward that can be used: {error}") from None
    reward = fmean(counted) if len(counted) > 1 else counted[0]
    try:
        report = await container.read_text(f"{verifier.reward_folder}/ctrf.json", MAX_REPORT_BYTES)
    except ValueError:
        report = None
    return Verdict(
        passed=all(value == 1 for value in counted),
        score=reward if all(0 <= value <= 1 for value in counted) else None,
        cases=parse_ctrf(report or ""),
        reward=reward,
        rewards=rewards,
    )


async def _read_rewards(container: Container, folder: str) -> dict[str, float]:
    for name, parse in (("reward.json", parse_json), ("reward.txt", parse_text)):
        try:
            if (text := await container.read_text(f"{folder}/{name}", MAX_REWARD_BYTES)) is not None:
                return parse(text)
        except ValueError as error:
            raise ValueError(f"{name} is unusable: {error}") from None
    raise ValueError(f"there is neither reward.txt nor reward.json in {folder}")


def parse_text(text: str) -> dict[str, float]:
    try:
        return {USUAL_KEY: _finite(float(text))}
    except ValueError:
        raise ValueError(f"{text.strip()[:80]!r} is not a finite number") from None


def parse_json(text: str) -> dict[str, float]:
    try:
        rewards = json.loads(text, parse_int=float)
    except RecursionError:
        rewards = None
    if not rewards or not isinstance(rewards, dict):
        raise ValueError("it must be an object of names and numbers")
    return {storable(name): _finite(value) for name, value in rewards.items()}


def _finite(value: object) -> float:
    if not isinstance(value, float | bool) or not math.isfinite(value):
        raise ValueError(f"{repr(value)[:80]} is not a finite number")
    return float(value)


def counted_rewards(rewards: dict[str, float], key: str | None) -> list[float]:
    """One, unless there are several and nothing says which."""
    if len(rewards) == 1:
        return list(rewards.values())
    if (key or USUAL_KEY) in rewards:
        return [rewards[key or USUAL_KEY]]
    names = ", ".join(rewards)[:200]
    if key:
        raise ValueError(f"reward_key={key} is not among its rewards: {names}")
    _warn_once(f"The rewards {names} are averaged. Set reward_key to choose one.")
    return list(rewards.values())


_warn_once = functools.cache(log.warning)


def parse_ctrf(text: str) -> list[Case]:
    """The Common Test Report Format. It only explains the reward, so a damaged one costs only its cases."""
    try:
        return [
            Case(
                name=storable(test["name"]),
                passed=test["status"] == "passed",
                detail=storable(test.get("trace") or test.get("message") or "") or None,
            )
            for test in json.loads(text)["results"]["tests"]
            if test["status"] not in NOT_RUN
        ]
    except (ValueError, LookupError, TypeError, RecursionError):
        return []
