"""Where a run's time went. Each stretch between two lines of its journal goes to one column."""

from harness.records.events import Event, Finished, Graded, Judged, RoundStarted, Started, Worked


class Times:
    """They add up to the run's length, unless it was interrupted or regraded."""

    def __init__(self, *, is_regraded: bool) -> None:
        self.columns = dict.fromkeys(["setup_s", "agent_s", "backoff_s", "snapshot_s", "verify_s"], 0.0)
        self._is_regraded = is_regraded  # Then its verdicts came long after its rounds.
        self._last: Event | None = None  # that ended a stretch

    def add(self, event: Event) -> None:
        last, spent = self._last, self.columns
        stretch_s = max(event.at - last.at, 0.0) if last and not isinstance(last, Finished) else 0.0
        match event:
            case Started():
                spent["setup_s"] += event.setup_s
            case RoundStarted():
                spent["backoff_s" if isinstance(last, Worked) and last.parked else "setup_s"] += stretch_s
            case Worked():
                spent["agent_s"] += event.agent_s
                spent["backoff_s"] += event.backoff_s
                spent["snapshot_s"] += max(stretch_s - event.agent_s - event.backoff_s, 0.0)
            case Judged():
                spent["verify_s"] += event.verify_s if self._is_regraded else stretch_s
            case Graded() if not isinstance(last, RoundStarted):
                spent["verify_s"] += stretch_s
            case Finished():
                spent["verify_s"] += stretch_s if isinstance(last, Judged | Graded) else 0.0
            case _:
                return
        self._last = event
