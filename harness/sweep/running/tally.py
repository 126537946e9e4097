"""A live sweep's running totals, for the cost cap and the progress display."""

import math
import time
from collections import Counter
from dataclasses import dataclass, field

from harness.budget import Limits, Used
from harness.records.events import Called, Event, Finished, Graded, Judged, RoundStarted, Status, Worked


@dataclass
class LiveRun:
    task: str
    entry: str
    limits: Limits
    priced: bool
    used: Used = field(default_factory=Used)  # in saved rounds
    in_round: Used = field(default_factory=Used)
    round: int = 0
    working_since: float | None = None
    score: float | None = None


@dataclass
class Tally:
    planned: int
    cap_usd: float | None
    spent_usd: float = 0.0
    tokens: int = 0
    ended: Counter[Status] = field(default_factory=Counter)
    live: dict[str, LiveRun] = field(default_factory=dict)
    events: int = 0

    @property
    def left_usd(self) -> float:
        return math.inf if self.cap_usd is None else self.cap_usd - self.spent_usd

    def may_spend(self) -> bool:
        return self.left_usd > 0

    def add(self, run_id: str, event: Event) -> None:
        run = self.live[run_id]
        self.events += 1
        match event:
            case RoundStarted():
                run.round, run.in_round, run.working_since = event.round, Used(), time.monotonic()
            case Called():
                run.in_round += event.charge
                self.spent_usd += event.charged_usd
                self.tokens += event.charged_tokens
            case Worked():
                run.used += run.in_round + Used(agent_s=event.agent_s)
                run.in_round, run.working_since = Used(), None
            case Judged(grade_follows=False):
                run.score = event.score
            case Graded():
                run.score = event.check.score
            case Finished():
                self.ended[event.status] += 1
