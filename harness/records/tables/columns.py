"""The Arrow schemas of the tables. An unknown count or price is null, never 0."""

import pyarrow as pa

from harness.records.layout import FORMAT_VERSION

TEXT, COUNT, NUMBER, FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()
TIME = pa.timestamp("ms", tz="UTC")
TOKEN_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


def _schema(**columns: pa.DataType) -> pa.Schema:
    return pa.schema(columns, metadata={"harness_format": str(FORMAT_VERSION)})


# One row per planned run: a run that has not started or not ended is `cancelled`.
OUTCOMES = _schema(
    run_id=TEXT,  # unique within its sweep
    suite=TEXT,
    task=TEXT,  # unique within its suite
    entry=TEXT,  # a readable label
    agent=TEXT,
    model=TEXT,
    attempt=COUNT,
    status=TEXT,
    stop_reason=TEXT,
    score=NUMBER,  # null when ungraded or `unscaled`
    first_round_score=NUMBER,
    gate_score=NUMBER,  # the last gate's, 0 if it was not reached; null without gates
    grade_score=NUMBER,  # null without a grade
    rewards=TEXT,  # a Harbor verifier's raw rewards, as JSON
    reward=NUMBER,  # the one of them that counts
    unscaled=FLAG,  # that reward lies outside 0..1, so the run is graded but has no score
    proved=FLAG,  # the task's own solution has passed here
    verified_in=TEXT,  # `copy`, or `place` for the agent's own container
    rounds=COUNT,  # that ended with a verdict
    parked=COUNT,  # times that it was saved in mid-round, for an outage or the sweep's cost cap
    turns=COUNT,
    **dict.fromkeys(TOKEN_COUNTS, COUNT),
    budget_tokens=COUNT,  # charged against max_tokens, estimates included
    cost_usd=NUMBER,  # of finished rounds, like the counts above
    budget_cost_usd=NUMBER,  # charged against max_cost_usd, estimates included; null without a price
    interrupted_cost_usd=NUMBER,  # the same, of rounds that never finished
    agent_s=NUMBER,
    setup_s=NUMBER,
    snapshot_s=NUMBER,
    verify_s=NUMBER,  # that the run waited for, which a grade or a probe beside the agent's work is not
    queued_s=NUMBER,
    backoff_s=NUMBER,
    retries=COUNT,  # attempts at a model call that failed, and that the agent never saw
    empty_replies=COUNT,  # whether they were asked for again or passed on
    refusals=COUNT,  # of the agent's requests, by the provider or its filter, that were passed on
    started_at=TIME,
    finished_at=TIME,
    error=TEXT,
    translation=TEXT,  # such as "messages to chat"; null if agent and provider shared a format
    incidents=TEXT,
    replaced_programs=TEXT,
    flags=TEXT,  # their names, separated by spaces
    refused_hosts=TEXT,  # that the agent or a sidecar asked for, against the allow-list
    helped=FLAG,  # a person sent a message or stopped the run
    entry_id=TEXT,  # equal across sweeps exactly when `entry_settings` is
    entry_settings=TEXT,  # a flat JSON object of all that defines the entry
    label=TEXT,  # what `label=` gave, if anything
    agent_version=TEXT,
    harness_version=TEXT,
    image_id=TEXT,
    task_digest=TEXT,
    planned_at=TIME,  # when the sweep read the task, which says which of its versions is the newest
    outdated=FLAG,  # only in tables from `--data`: its task had a newer version by then
    tags=TEXT,  # the task's, as a JSON list
    max_continuations=COUNT,
    max_turns=COUNT,
    max_tokens=COUNT,
    timeout_s=NUMBER,
    max_cost_usd=NUMBER,
    cpus=NUMBER,
    memory_mb=COUNT,
    isolation=TEXT,
    network=TEXT,
    verifier_network=TEXT,
    host=TEXT,
    host_load=NUMBER,
    host_memory_used=NUMBER,
)

# In time order within a run.
GATES = _schema(
    run_id=TEXT,
    round=COUNT,
    gate=TEXT,
    is_grade=FLAG,
    probe=FLAG,  # taken inside the round, unseen by the agent
    gate_attempt=COUNT,
    passed=FLAG,
    skipped=FLAG,
    timed_out=FLAG,
    exit_code=COUNT,
    score=NUMBER,
    duration_s=NUMBER,
    output=TEXT,
    truncated=FLAG,
    refused_hosts=TEXT,
    run_score=NUMBER,  # the run's score had it ended here; the same on every row of one round or probe
    used_rounds=COUNT,  # `round`, less the earlier ones that were cut short and carried on
    used_turns=COUNT,
    used_tokens=COUNT,
    used_cost_usd=NUMBER,  # null if the model has no price
    used_agent_s=NUMBER,
)

USAGE = _schema(
    run_id=TEXT,
    round=COUNT,
    model=TEXT,
    **dict.fromkeys(TOKEN_COUNTS, COUNT),
    reasoning_tokens=COUNT,
    cost_usd=NUMBER,
    charged_tokens=COUNT,
    latency_s=NUMBER,
    backoff_s=NUMBER,
    protocol=TEXT,
    translated_from=TEXT,
    requested_model=TEXT,
    served_model=TEXT,
    finish_reason=TEXT,
    interrupted=FLAG,  # its round never finished: spend, but not against the run's limits
    at=TIME,
)

CASES = _schema(run_id=TEXT, round=COUNT, gate=TEXT, name=TEXT, passed=FLAG, detail=TEXT)

# In time order within a run. It is no part of SCHEMAS, from which results are computed and published.
TOOL_CALLS = _schema(
    run_id=TEXT,
    round=COUNT,
    turn=COUNT,
    sub_agent=COUNT,  # 0 is the agent itself
    tool=TEXT,
    arguments=TEXT,  # a JSON object
    result=TEXT,  # its head and tail; null if the model was never sent one
    result_chars=COUNT,  # before it was cut
    interrupted=FLAG,
    at=TIME,
)

SCHEMAS = {"outcomes": OUTCOMES, "gates": GATES, "usage": USAGE, "cases": CASES}
