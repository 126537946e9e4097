"""What one execution of a verifier amounts to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict

from harness.records.events import Check
from harness.text import head_and_tail

MAX_REPORT_BYTES = 16 << 20
DETAILS_KEPT, MAX_DETAIL_CHARS = 50, 2000
FRAMES_KEPT, _FRAME = 4, re.compile("data:image/png;base64,[A-Za-z0-9+/=]{1,100000}")
ROUNDING = 1e-9


class NoVerdict(Exception):
    """The verifier gave nothing that can be used. `blame.py` settles whose fault that is."""


class MalformedReport(NoVerdict):
    pass


def rounded(score: float) -> float:
    """Weights that add up to 1 seldom do so exactly in floating point."""
    return next((whole for whole in (0.0, 1.0) if abs(score - whole) < ROUNDING), score)


class Reported(BaseModel):
    """Part of a file that a verifier wrote."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)


class Case(Reported):
    name: str
    passed: bool
    detail: str | None = None
    frames: Any = None  # the right picture and the wrong one. Only for people, so a bad pair costs no score.

    @property
    def has_frames(self) -> bool:
        pair = self.frames if isinstance(self.frames, list) and len(self.frames) == 2 else [None]
        return all(isinstance(frame, str) and _FRAME.fullmatch(frame) for frame in pair)


@dataclass(frozen=True)
class Verdict:
    passed: bool = False
    score: float | None = 0.0  # None only for a reward outside 0..1
    cases: Sequence[Case] = ()
    reward: float | None = None
    rewards: dict[str, float] | None = None
    exit_code: int | None = None
    output: str = ""
    truncated: bool = False
    timed_out: bool = False
    refused_hosts: Sequence[str] = ()
    ended_ns: int = 0  # by its container's clock

    def as_check(self, name: str, **circumstances: Any) -> Check:
        """As the journal keeps it."""
        explained = [case for case in self.cases if not case.passed and case.detail][:DETAILS_KEPT]
        pictured = [case for case in self.cases if not case.passed and case.has_frames][:FRAMES_KEPT]
        return Check(
            name=name,
            **circumstances,
            **vars(self) | {"cases": [(case.name, case.passed) for case in self.cases]},
            details={case.name: head_and_tail(case.detail or "", MAX_DETAIL_CHARS) for case in explained},
            frames={case.name: case.frames for case in pictured},
        )
