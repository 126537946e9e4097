"""The lines of a run's journal.

A round writes, in order: RoundStarted, any number of Called, Faulted and Probed, Worked, Judged.
Worked is the point after which a round is never played again. Graded, and any Probed, can come later still,
since the agent does not wait for them.
"""

import time
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from harness.budget import Limits, StopReason, Used

Status = Literal["passed", "failed", "error", "cancelled"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Stamped(Record):
    at: float = Field(default_factory=time.time)


class Check(Record):
    """One execution of a gate or of the grade."""

    name: str
    position: int = 0  # among the task's gates
    is_grade: bool = False
    passed: bool
    score: float | None  # None only for a reward outside 0..1
    skipped: bool = False
    timed_out: bool = False
    exit_code: int | None = None
    duration_s: float = 0.0
    output: str = ""
    truncated: bool = False
    cases: list[tuple[str, bool]] = Field(default_factory=list)
    details: dict[str, str] = Field(default_factory=dict)  # of the first failed cases
    frames: dict[str, tuple[str, str]] = Field(default_factory=dict)  # of a few: the right and the wrong PNG
    rewards: dict[str, float] | None = None
    reward: float | None = None
    replaced_programs: list[str] = Field(default_factory=list)
    refused_hosts: list[str] = Field(default_factory=list)  # by its allow-list
    used_live_service: bool = False  # It ran in place, beside the agent's processes, and not in a copy.

    def carried_over(self) -> Self:
        """For later work with the same content, on which it is not run again."""
        return self.model_copy(update={"skipped": True, "duration_s": 0.0})


class Proof(Record):
    """The task's own solution has passed here."""

    in_place: bool  # and only in its own container


class ImagePin(Record):
    id: str
    reference: str | None = None  # by which a registry gives this very image
    pulled_by: str | None = None  # the engine that lacked it, from which the sweep may remove it again


class Started(Stamped):
    """The run began or was taken up again."""

    event: Literal["started"] = "started"
    harness_version: str
    limits: Limits
    image_id: str
    images: dict[str, ImagePin] = Field(default_factory=dict)  # those that no earlier run has recorded
    proof: Proof | None = None
    start: str  # the key of the starting workspace's layer
    priced: bool  # False if the model has no price, so that its cost is unknown
    host: str
    host_load: float  # the one-minute load average per core
    host_memory_used: float  # 0..1
    queued_s: float = 0.0
    setup_s: float = 0.0


class RoundStarted(Stamped):
    event: Literal["round_started"] = "round_started"
    round: int
    step: int = 0  # of the task, from 0
    prompt: str
    messages: list[str] = Field(default_factory=list)  # the inbox files whose text the prompt carries


class Called(Stamped):
    """One answered model call. A count or price that is unknown is None, never 0."""

    event: Literal["called"] = "called"
    round: int
    protocol: str  # in which the provider was asked
    translated_from: str | None = None  # the agent's format, if that is another
    requested_model: str | None = None
    served_model: str | None = None
    input_tokens: int | None = None  # fresh input only
    output_tokens: int | None = None  # reasoning included
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost_usd: float | None = None
    charged_tokens: int  # against the budget: the counts above, or an estimate where they are unknown
    charged_usd: float
    latency_s: float
    backoff_s: float = 0.0
    finish_reason: str | None = None
    discarded: bool = False  # broken or empty, so the agent never saw it: spend, but not against the limits

    @property
    def charge(self) -> Used:
        return Used() if self.discarded else Used(1, self.charged_tokens, self.charged_usd)


class Faulted(Stamped):
    """One attempt at a model call that did not give a whole, good reply."""

    event: Literal["faulted"] = "faulted"
    round: int
    words: str  # the provider's own, where it said anything
    empty: bool = False  # a reply with neither text nor a tool call
    passed_on: bool = False  # found to be the agent's or the model's own, so the agent was given it


class Probed(Stamped):
    """A score taken between model calls, which the agent never hears of."""

    event: Literal["probed"] = "probed"
    round: int
    used: Used
    checks: list[Check]
    score: float | None


class Worked(Stamped):
    """The agent's part of a round is over, and its files are on disk."""

    event: Literal["worked"] = "worked"
    round: int
    agent_s: float
    backoff_s: float = 0.0
    exit_code: int | None = None
    cut_by: StopReason | None = None
    parked: str | None = None  # why it ended through no doing of the agent's. It gets no verdict.
    doubt: str | None = None  # what may have held it back, through no doing of the agent's
    content: str | None  # a digest of the workspace; None if it could not be taken
    refusal: str | None = None  # why the verifiers cannot be given it
    left_service: bool = False  # processes that the verifiers may need. No checkpoint holds them.
    checkpointed: bool = True  # Nothing was too large or too broken to save.
    layers: list[str] | None = None  # the files that it was saved in; format 1 does not say
    incidents: list[str] = Field(default_factory=list)  # out of memory, a full disk and the like
    refused_calls: list[str] = Field(default_factory=list)  # by the gateway or the provider
    protected_edits: list[str] = Field(default_factory=list)  # the first of them, since the run began
    private_links: list[str] = Field(default_factory=list)  # the same
    replaced_programs: list[str] = Field(default_factory=list)  # the same, where no check will meet them
    refused_hosts: list[str] = Field(default_factory=list)  # by the allow-list


class StepTotals(Record):
    """Of a task with steps: what its steps so far come to. `score` is in the event itself."""

    passed: bool
    first_round_score: float | None  # from each step's first round
    reward: float
    rewards: dict[str, float]


class Judged(Stamped):
    event: Literal["judged"] = "judged"
    round: int
    used: Used
    checks: list[Check]
    attempts: list[int]  # each gate's failures in a row
    score: float | None
    gate_score: float | None
    verify_s: float = 0.0
    steps: StepTotals | None = None
    grade_follows: bool = False  # Then a history takes the grade's check and score from Graded.
    incidents: list[str] = Field(default_factory=list)  # which the agent is not told of


class Graded(Stamped):
    event: Literal["graded"] = "graded"
    round: int
    check: Check
    incidents: list[str] = Field(default_factory=list)

    @property
    def checks(self) -> list[Check]:
        """So that it can be read like a Judged."""
        return [self.check]


class Damaged(Stamped):
    """Never written: it stands for a line that cannot be read."""

    event: Literal["damaged"] = "damaged"
    problem: str


class Finished(Stamped):
    event: Literal["finished"] = "finished"
    status: Status
    stop_reason: StopReason | None = None
    error: str | None = None


Event = Annotated[
    Started | RoundStarted | Called | Faulted | Probed | Worked | Judged | Graded | Damaged | Finished,
    Field(discriminator="event"),
]
