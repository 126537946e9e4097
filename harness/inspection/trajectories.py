"""`harness export SWEEP trajectories.jsonl`: conversations in the chat format of training libraries."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness.errors import BadInput
from harness.files import replacing
from harness.inspection.runs import Run, runs_of
from harness.records.conversation import Turn, read_conversation
from harness.records.flags.reading import flags_of
from harness.wire.base import Json, mapping, mappings

_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
WRITTEN = "written"


def write_trajectories(
    sweep: Path,
    target: Path,
    *,
    min_score: float | None = None,
    max_score: float | None = None,
    as_text: bool = True,
) -> Counter[str]:
    """Counts the runs: those that are WRITTEN, and the others by why they are not."""
    for option, bound in (("--min-score", min_score), ("--max-score", max_score)):
        if bound is not None and not 0 <= bound <= 1:
            raise BadInput(f"{option} {bound:g}: scores go from 0 to 1")
    runs, counts = runs_of(sweep), Counter[str]()
    with replacing(target) as file:
        for run in runs:
            score = run.score
            if not run.history.graded:
                counts["not graded"] += 1
            elif min_score is not None and (score is None or score < min_score):
                counts["below --min-score"] += 1
            elif max_score is not None and (score is None or score > max_score):
                counts["above --max-score"] += 1
            else:
                lines = [json.dumps(record, ensure_ascii=False) + "\n" for record in _records(run, as_text)]
                file.write("".join(lines).encode(errors="replace"))
                counts[WRITTEN if lines else "without a conversation"] += 1
    return counts


def _records(run: Run, as_text: bool) -> Iterator[Json]:
    """One for the agent, and one for each of its sub-agents."""
    rounds = len(run.history.rounds)  # A regrade can end a run before its last.
    turns = [turn for turn in read_conversation(run.folder) if not turn.interrupted and turn.round <= rounds]
    offered = [tool for turn in turns for one in turn.offered for tool in _functions(one)]
    facts = {
        "tools": list({tool["function"]["name"]: tool for tool in offered}.values()),
        "run_id": run.id,
        **{name: run.cell.columns[name] for name in ("suite", "task", "entry", "agent", "model")},
        "attempt": run.attempt,
        "status": run.status,
        "score": run.score,
        "helped": run.history.helped,
        "flags": " ".join(flag.name for flag in flags_of(run.folder, run.history)),
    }
    for speaker in sorted({turn.sub_agent for turn in turns}):
        messages = _messages([turn for turn in turns if turn.sub_agent == speaker], as_text)
        yield {"messages": messages, **facts, "sub_agent": speaker}


def _messages(turns: list[Turn], as_text: bool) -> list[Json]:
    # A call for a title or the like comes before any tool is offered.
    start = next((place for place, turn in enumerate(turns) if turn.offered), 0)
    if any(turn.tool_calls for turn in turns[:start]):
        start = 0
    system = [said.text for said in turns[start].unpaired if said.role == "system"]
    messages: list[Json] = [{"role": "system", "content": "\n\n".join(system)}] if system else []
    for turn in turns[start:]:
        # Chat templates take one system prompt, and no result without its call.
        if heard := [said.text for said in turn.unpaired if said.role != "system"]:
            messages.append({"role": "user", "content": "\n\n".join(heard)})
        calls = [
            {
                "id": use.id,
                "type": "function",
                "function": {
                    "name": use.name,
                    "arguments": json.dumps(use.arguments, ensure_ascii=False) if as_text else use.arguments,
                },
            }
            for use in turn.tool_calls
        ]
        optional = {"reasoning_content": turn.reasoning, "tool_calls": calls}
        messages.append(
            {"role": "assistant", "content": turn.text} | {k: v for k, v in optional.items() if v}
        )
        messages += (
            {"role": "tool", "tool_call_id": use.id, "name": use.name, "content": use.result.text}
            for use in turn.tool_calls
            if use.result
        )
    return messages


def _functions(tool: Json) -> Iterator[Json]:
    """A definition in any provider's format, as Chat Completions writes it."""
    for one in mappings(tool.get("tools")) or [mapping(tool.get("function") or tool.get("custom")) or tool]:
        if isinstance(name := one.get("name"), str):
            schema = one.get("parameters") or one.get("input_schema") or one.get("parametersJsonSchema")
            is_free_text = "custom" in (one.get("type"), tool.get("type"))
            parameters = schema or (_FREE_TEXT if is_free_text else {"type": "object", "properties": {}})
            function = {"name": name, "description": one.get("description") or "", "parameters": parameters}
            yield {"type": "function", "function": function}
