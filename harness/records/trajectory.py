"""A run's trajectory.json, in the Agent Trajectory Interchange Format (ATIF)."""

import json
import threading
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

from harness.files import replacing
from harness.records.conversation import ConversationReader, Turn
from harness.records.events import Called
from harness.records.history import Round, total
from harness.records.layout import RunFolder
from harness.wire.base import Json

_METRICS = {
    "prompt_tokens": ("input_tokens", "cache_read_tokens", "cache_write_tokens"),
    "completion_tokens": ("output_tokens",),
    "cached_tokens": ("cache_read_tokens",),
    "cost_usd": ("cost_usd",),
}


class Trajectory:
    """Asked for by a Harbor task's tests and at the run's end, and written only if it would differ."""

    def __init__(
        self,
        folder: RunFolder,
        *,
        run_id: str,
        agent: str,
        agent_version: str,
        model: str | None,
        instruction: str,
    ) -> None:
        self._folder, self._instruction = folder, instruction
        self._write = partial(
            write_trajectory, folder, run_id=run_id, agent=agent, agent_version=agent_version, model=model
        )
        self._written_from: object = None
        self._writing = threading.Lock()

    def save(self, rounds: list[Round]) -> None:
        prompts, calls = [round.prompt for round in rounds] or [self._instruction], self._folder.calls
        with self._writing:
            source = prompts, calls.stat().st_size if calls.exists() else 0  # That file only ever grows.
            if source != self._written_from:
                self._write(prompts=prompts)
                self._written_from = source


def write_trajectory(
    folder: RunFolder, *, run_id: str, agent: str, agent_version: str, model: str | None, prompts: list[str]
) -> None:
    """`prompts` has one for each round. It stands in for a round in which no call was answered."""
    reader = ConversationReader(folder)
    by_round: dict[int, list[Turn]] = {number: [] for number in range(1, len(prompts) + 1)}
    for turn in reader.read():
        by_round.setdefault(turn.round, []).append(turn)
    steps: list[Json] = []
    for number, turns in sorted(by_round.items()):
        steps += (step for turn in turns for step in _steps(turn))
        if number <= len(prompts) and all(turn.interrupted for turn in turns):
            steps.append({"source": "user", "message": prompts[number - 1], "extra": {"round": number}})
    steps = steps or [{"source": "system", "message": "The run ended before its first round.", "extra": {}}]
    calls = [turn.called for turns in by_round.values() for turn in turns]
    tools = list(reader.tools.values()) or None
    trajectory = {
        "schema_version": "ATIF-v1.8",
        "session_id": run_id,
        "agent": _known(name=agent, version=agent_version, model_name=model, tool_definitions=tools),
        "steps": [{"step_id": number} | step for number, step in enumerate(steps, 1)],
        "final_metrics": {"total_steps": len(steps)} | _usage(calls, "total_"),
    }
    with replacing(folder.trajectory, durable=False) as file:
        # Half a surrogate pair is valid JSON when escaped, but strict readers refuse it.
        file.write(json.dumps(trajectory, indent=1, ensure_ascii=False).encode(errors="replace"))


def _steps(turn: Turn) -> Iterator[Json]:
    called, uses = turn.called, turn.tool_calls
    extra = _known(round=turn.round, interrupted=turn.interrupted or None, sub_agent=turn.sub_agent or None)
    for said in turn.unpaired:
        if said.role == "tool":
            observation = {"results": [{"content": said.text}]}
            yield {"source": "system", "message": "", "observation": observation, "extra": extra}
        else:
            yield {"source": said.role, "message": said.text, "extra": extra}
    calls = [{"tool_call_id": use.id, "function_name": use.name, "arguments": use.arguments} for use in uses]
    # ATIF keeps a tool's result in the step that called it.
    results = [{"source_call_id": use.id, "content": use.result.text} for use in uses if use.result]
    yield _known(
        source="agent",
        message=turn.text,
        timestamp=datetime.fromtimestamp(called.at, UTC).isoformat(),
        model_name=called.served_model,
        reasoning_content=turn.reasoning or None,
        tool_calls=calls or None,
        observation={"results": results} if results else None,
        metrics=_metrics(called),
        extra=extra | {"requested_model": called.requested_model, "finish_reason": called.finish_reason},
    )


def _metrics(called: Called) -> Json:
    extra = called.model_dump(include={"cache_write_tokens", "reasoning_tokens", "latency_s"})
    return _usage([called]) | {"extra": extra}


def _usage(calls: list[Called], prefix: str = "") -> Json:
    return _known(**{prefix + name: total(calls, *fields) for name, fields in _METRICS.items() if calls})


def _known(**fields: object) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
