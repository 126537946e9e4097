"""A run's journal, gathered into rounds."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from harness.budget import StopReason, Used
from harness.records.events import (
    Called,
    Check,
    Damaged,
    Event,
    Faulted,
    Finished,
    Graded,
    Judged,
    Probed,
    Proof,
    RoundStarted,
    Started,
    Worked,
)
from harness.records.journal import read_events
from harness.records.layout import RunFolder


def total(calls: Iterable[Called], *fields: str) -> float | None:
    """Of these counts or costs. If one is unknown, so is the total."""
    values = [getattr(call, name) for call in calls for name in fields]
    return None if None in values else sum(values)


def failed_gate(checks: list[Check]) -> Check | None:
    return next((check for check in checks if not check.passed and not check.is_grade), None)


@dataclass
class Round:
    number: int
    prompt: str
    messages: list[str]
    began_at: float
    step: int = 0
    calls: list[Called] = field(default_factory=list)
    probes: list[Probed] = field(default_factory=list)
    worked: Worked | None = None
    judged: Judged | None = None

    @property
    def was_cut(self) -> bool:
        """Before the agent had finished, by a limit or by being parked."""
        return bool(self.worked and (self.worked.cut_by or self.worked.parked))

    @property
    def content(self) -> str | None:
        return self.worked.content if self.worked else None

    @property
    def checks(self) -> list[Check]:
        return self.judged.checks if self.judged else []

    @property
    def failure(self) -> Check | None:
        return failed_gate(self.checks)

    @property
    def grade(self) -> Check | None:
        return next((check for check in self.checks if check.is_grade), None)

    @property
    def awaits_grade(self) -> bool:
        return bool(self.judged and self.judged.grade_follows and not self.grade)

    @property
    def used(self) -> Used:
        return sum(
            (call.charge for call in self.calls), Used(agent_s=self.worked.agent_s if self.worked else 0)
        )


@dataclass
class History:
    starts: list[Started] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)  # those in which the agent's work was saved
    current: Round | None = None  # being played, or the last thing before a crash
    abandoned: list[Called] = field(default_factory=list)
    faults: list[Faulted] = field(default_factory=list)
    finished: Finished | None = None
    damage: str | None = None  # If its journal cannot be trusted, the run is an error for good.
    was_judged_after_a_break: bool = False  # Some verdict came after it was taken up again with work saved.
    _had_a_break: bool = False

    def add(self, event: Event) -> None:
        if not self.damage and not self._may_come_next(event):
            self.damage = event.problem if isinstance(event, Damaged) else "a line of its journal is missing"
            self._abandon_round()
            self.finished = Finished(at=event.at, status="error", error=self.damage)
        if self.damage:
            self.abandoned += [event] if isinstance(event, Called) else []  # What was spent stays on record.
            return
        self.finished = event if isinstance(event, Finished) else None
        self.was_judged_after_a_break |= self._had_a_break and isinstance(event, Judged | Graded)
        match event:
            case Started():
                self._had_a_break |= bool(self.rounds)
                self._abandon_round()
                self.starts.append(event)
            case RoundStarted():
                self._abandon_round()
                self.current = Round(event.round, event.prompt, event.messages, event.at, event.step)
            case Faulted():
                self.faults.append(event)
            case Called(discarded=True):
                self.abandoned.append(event)
            case Called():
                (self.current.calls if self.current else self.abandoned).append(event)
            case Probed():
                self._begun[event.round - 1].probes.append(event)
            case Worked() if self.current:
                self.current.worked = event
                self.rounds.append(self.current)
                self.current = None
            case Judged():
                # Cases are most of a journal, and only the cases table wants them.
                checks = [check.model_copy(update={"cases": []}) for check in event.checks]
                self.rounds[-1].judged = event.model_copy(update={"checks": checks})
            case Graded() if judged := self.rounds[event.round - 1].judged:
                graded = {
                    "checks": [*judged.checks, event.check.model_copy(update={"cases": []})],
                    "score": event.check.score,
                    "incidents": judged.incidents + event.incidents,
                }
                self.rounds[event.round - 1].judged = judged.model_copy(update=graded)
            case Finished():
                self._abandon_round()

    @property
    def _begun(self) -> list[Round]:
        return [*self.rounds, self.current] if self.current else self.rounds

    def _may_come_next(self, event: Event) -> bool:
        last = self.rounds[-1] if self.rounds else None
        match event:
            case RoundStarted():
                is_over = not last or last.judged is not None or last.was_cut
                return is_over and event.round == len(self.rounds) + 1
            case Worked():
                return self.current is not None and event.round == self.current.number
            case Judged():
                return last is not None and event.round == last.number
            case Probed():
                return 0 < event.round <= len(self._begun)
            case Graded():
                return 0 < event.round <= len(self.rounds) and self.rounds[event.round - 1].judged is not None
            case Finished(status="passed" | "failed"):
                return bool(last and last.judged and not last.awaits_grade)
        return not isinstance(event, Damaged)

    def _abandon_round(self) -> None:
        self.abandoned += self.current.calls if self.current else []
        self.current = None

    @property
    def step_rounds(self) -> list[Round]:
        """The saved rounds of the latest step that has any."""
        return [round for round in self.rounds if round.step == self.rounds[-1].step]

    @property
    def last_of_each_step(self) -> list[Round]:
        return list({round.step: round for round in self.rounds if round.judged}.values())

    def used_in(self, step: int) -> Used:
        """Each step has a time limit of its own. The other limits are the whole run's."""
        return replace(
            self.used, agent_s=sum(round.used.agent_s for round in self.rounds if round.step == step)
        )

    def was_carried_on(self, round: Round) -> bool:
        """Then it and the next are two parts of one round, which counts once, when it ends."""
        following = self.rounds[round.number : round.number + 1]
        return round.was_cut and any(one.step == round.step for one in following)

    @property
    def counted_rounds(self) -> list[Round]:
        """Of the latest step."""
        return [round for round in self.step_rounds if not self.was_carried_on(round)]

    @property
    def rounds_with_a_verdict(self) -> list[Round]:
        return [round for round in self.rounds if round.judged and not self.was_carried_on(round)]

    @property
    def used(self) -> Used:
        """Against the run's limits, which an interrupted round never is."""
        return sum((round.used for round in self.rounds), Used())

    @property
    def interrupted_calls(self) -> list[Called]:
        return self.abandoned + (self.current.calls if self.current else [])

    @property
    def spent_usd(self) -> float:
        return self.used.cost_usd + sum(call.charged_usd for call in self.interrupted_calls)

    @property
    def graded(self) -> bool:
        return self.finished is not None and self.finished.status in ("passed", "failed")

    @property
    def own_proof(self) -> Proof | None:
        """What this run proves, if it is the oracle's. Part of a reward is enough."""
        checks = [check for round in self.last_of_each_step for check in round.checks]
        if checks and not self.unearned_check:
            return Proof(in_place=any(check.used_live_service for check in checks))
        return None

    @property
    def unearned_check(self) -> tuple[Round, Check] | None:
        """The first that failed and earned nothing, or that set a step's score and made it 0."""
        for round in self.last_of_each_step:
            for check in round.checks:
                if check.passed and check is not round.checks[-1]:
                    continue
                counts = check.passed or check.reward is not None
                if not (counts and (check.reward or check.score or 0) > 0):
                    return round, check
        return None

    @property
    def stopped(self) -> bool:
        return self.finished is not None and self.finished.stop_reason is StopReason.STOPPED

    @property
    def helped(self) -> bool:
        cut = any(round.worked and round.worked.cut_by is StopReason.STOPPED for round in self.rounds)
        return self.stopped or cut or any(round.messages for round in self.rounds)


def read_history(folder: RunFolder) -> History:
    return gather(read_events(folder))


def gather(events: Iterable[Event]) -> History:
    history = History()
    for event in events:
        history.add(event)
    return history
