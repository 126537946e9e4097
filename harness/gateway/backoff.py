"""How much of a round the agent lost to its provider."""

from dataclasses import dataclass, field

from harness import clock


@dataclass
class Span:
    """A call's life: held up from `began` to `sent`, then being answered until `ended`. None is now."""

    began: float = field(default_factory=clock.now)
    sent: float | None = None
    ended: float | None = None

    def disown(self) -> None:
        """The wait was the agent's own doing."""
        self.sent = self.began


def held_up_s(spans: list[Span], now: float) -> float:
    """The time during which some call was held up and none was being answered."""
    changes = []
    for span in spans:
        ended = now if span.ended is None else span.ended
        sent = ended if span.sent is None else span.sent
        changes += [(span.began, 1, 0), (sent, -1, 1), (ended, 0, -1)]
    total, previous, waiting, answering = 0.0, 0.0, 0, 0
    for moment, more_waiting, more_answering in sorted(changes):
        if waiting > 0 and not answering:
            total += min(moment, now) - min(previous, now)
        previous, waiting, answering = moment, waiting + more_waiting, answering + more_answering
    return total
