"""Freezes the agent while the host is silent, since a suspended harness has stopped the agent's clock."""

import time

from . import jobs


class Lease:
    def __init__(self) -> None:
        self.ends_at = float("inf")
        self.lapsed = False

    def renew(self, seconds: float) -> None:
        now = time.monotonic()
        if self.lapsed:
            for job in jobs.running.values():
                job.began += now - self.ends_at
            jobs.thaw()
        self.ends_at, self.lapsed = now + seconds, False

    def enforce(self) -> None:
        if not self.lapsed and time.monotonic() > self.ends_at:
            self.lapsed = True
            jobs.freeze()
