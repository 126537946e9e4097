"""A run's trajectory.json, in the Agent Trajectory Interchange Format (ATIF)."""

import json
from datetime import UTC, datetime

from harness.records.calls import read_calls
from harness.records.layout import RunFolder
from harness.wire.base import Json
from harness.wire.sse import json_object


def write_trajectory(
    folder: RunFolder, *, run_id: str, agent: str, agent_version: str, model: str | None, prompts: list[str]
) -> None:
    """`prompts` has one for each round. It stands in for a round in which no call was answered."""
    steps = _Steps()
    tools: Json = {}
    by_round: dict[int, list[Json]] = {number: [] for number in range(1, len(prompts) + 1)}
    for line in read_calls(folder.calls):
        if "called" in line:
            by_round.setdefault(line["called"]["round"], []).append(line)
            tools |= line["tools"]
        else:
            for earlier in by_round.get(line["round"], []):
                earlier["interrupted"] = True  # paid for, but the round was then played again
    for number, lines in sorted(by_round.items()):
        for line in lines:
            steps.add_call(line)
        if number <= len(prompts) and all("interrupted" in line for line in lines):
            steps.add("user", prompts[number - 1], {"round": number})
    if not steps.all:
        steps.add("system", "The run ended before its first round.", {})
    trajectory = {
        "schema_version": "ATIF-v1.8",
        "session_id": run_id,
        "agent": _known(
            name=agent, version=agent_version, model_name=model, tool_definitions=list(tools.values()) or None
        ),
        "steps": steps.all,
        "final_metrics": _totals(steps.all),
    }
    draft = folder.trajectory.with_suffix(".draft")
    # Half a surrogate pair is valid JSON when escaped, but strict readers refuse it.
    draft.write_text(json.dumps(trajectory, indent=1, ensure_ascii=False), "utf-8", errors="replace")
    draft.replace(folder.trajectory)


class _Steps:
    def __init__(self) -> None:
        self.all: list[Json] = []
        self._unanswered: list[tuple[Json, Json]] = []  # tool calls, each with its step

    def add(self, source: str, message: str, extra: Json, **more: object) -> Json:
        step = _known(step_id=len(self.all) + 1, source=source, message=message, **more, extra=extra)
        self.all.append(step)
        return step

    def add_call(self, line: Json) -> None:
        called, reply = line["called"], line["reply"]
        extra = _known(round=called["round"], interrupted=line.get("interrupted"))
        for message in line["new"].values():
            if message["role"] != "tool":
                self.add("system" if message["role"] == "system" else "user", message["text"], extra)
            elif not self._attach(message):
                self.add("system", "", extra, observation={"results": [{"content": message["text"]}]})
        calls = [
            {
                "tool_call_id": call["id"] or f"call_{len(self.all) + 1}_{index}",
                "function_name": call["name"],
                "arguments": _arguments(call["arguments"]),
            }
            for index, call in enumerate(reply["tool_calls"])
        ]
        step = self.add(
            "agent",
            reply["text"],
            extra | {key: called[key] for key in ("requested_model", "finish_reason")},
            timestamp=datetime.fromtimestamp(called["at"], UTC).isoformat(),
            model_name=called["served_model"],
            reasoning_content=reply["reasoning"] or None,
            tool_calls=calls or None,
            metrics=_metrics(called),
        )
        self._unanswered[:0] = [(call, step) for call in calls]

    def _attach(self, result: Json) -> bool:
        """ATIF keeps a tool's result in the step that called it."""
        for field in ("tool_call_id", "function_name"):
            for index, (call, step) in enumerate(self._unanswered):
                # Where Gemini gives a call no id, clients use its name, or an id that begins with it.
                answers, known = result["answers"], call[field]
                if answers == known or (field == "function_name" and answers.startswith(known)):
                    results = step.setdefault("observation", {"results": []})["results"]
                    results.append({"source_call_id": call["tool_call_id"], "content": result["text"]})
                    del self._unanswered[index]
                    return True
        return False


def _arguments(text: str) -> Json:
    parsed = json_object(text or "{}")
    return {"input": text} if parsed is None else parsed


def _metrics(called: Json) -> Json:
    parts = [called[f"{kind}_tokens"] for kind in ("input", "cache_read", "cache_write")]
    return _known(
        prompt_tokens=None if None in parts else sum(parts),
        completion_tokens=called["output_tokens"],
        cached_tokens=called["cache_read_tokens"],
        cost_usd=called["cost_usd"],
        extra={key: called[key] for key in ("cache_write_tokens", "reasoning_tokens", "latency_s")},
    )


def _totals(steps: list[Json]) -> Json:
    metrics = [step["metrics"] for step in steps if "metrics" in step]
    return {"total_steps": len(steps)} | {
        f"total_{key}": sum(each[key] for each in metrics)
        for key in ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd")
        if metrics and all(key in each for each in metrics)
    }


def _known(**fields: object) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
