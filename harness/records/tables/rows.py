"""The rows that one run adds to each table."""

import json
from collections.abc import Iterator
from typing import Any

from harness.records.events import Graded, Judged, Probed
from harness.records.flags.reading import flags_of
from harness.records.history import History, total
from harness.records.journal import read_events
from harness.records.layout import RunFolder
from harness.records.planned_runs import Cell
from harness.records.tables.columns import TOKEN_COUNTS
from harness.records.tables.times import Times

Row = dict[str, Any]


def rows_of(folder: RunFolder, cell: Cell, attempt: int) -> Iterator[tuple[str, Row]]:
    run_id, history = cell.run_id(attempt), History()
    times = Times(is_regraded=folder.original_journal.exists())
    for event in read_events(folder):
        history.add(event)
        if not history.damage:
            times.add(event)
        if history.damage or not isinstance(event, Judged | Graded):
            continue
        for check in event.checks:
            place = {"run_id": run_id, "round": event.round, "gate": check.name}
            for name, passed in check.cases:
                yield "cases", place | {"name": name, "passed": passed, "detail": check.details.get(name)}
    priced = all(start.priced for start in history.starts)
    used_rounds = 1
    for round in history.rounds:
        scorings: list[Judged | Probed | None] = [*round.probes, round.judged]
        for scoring in filter(None, scorings):
            for row in _gate_rows(scoring, priced):
                yield "gates", row | {"run_id": run_id, "used_rounds": used_rounds}
        used_rounds += not history.was_carried_on(round)
    calls = [(call, False) for round in history.rounds for call in round.calls]
    calls += [(call, True) for call in history.interrupted_calls]
    for call, interrupted in sorted(calls, key=lambda pair: pair[0].at):
        known = {"run_id": run_id, "model": cell.columns["model"], "interrupted": interrupted}
        yield "usage", dict(call) | known | {"at": _milliseconds(call.at)}
    is_own_proof = cell.columns["agent"] == "oracle" and history.graded and history.own_proof
    proved = bool(is_own_proof or (history.starts and history.starts[-1].proof))
    flags = " ".join(flag.name for flag in flags_of(folder, history))
    known = {"run_id": run_id, "attempt": attempt, "proved": proved, "flags": flags or None}
    yield "outcomes", cell.columns | _outcome(history, priced) | times.columns | known


def _gate_rows(scoring: Judged | Probed, priced: bool) -> Iterator[Row]:
    used = scoring.used
    attempts = scoring.attempts if isinstance(scoring, Judged) else []
    for check in scoring.checks:
        counted = isinstance(scoring, Judged) and not check.is_grade
        yield dict(check) | {
            "round": scoring.round,
            "gate": check.name,
            "refused_hosts": " ".join(sorted(check.refused_hosts)) or None,
            "probe": isinstance(scoring, Probed),
            "gate_attempt": attempts[check.position] if counted else None,
            "run_score": scoring.score,
            "used_turns": used.turns,
            "used_tokens": used.tokens,
            "used_cost_usd": used.cost_usd if priced else None,
            "used_agent_s": used.agent_s,
        }


def _outcome(history: History, priced: bool) -> Row:
    finished, used = history.finished, history.used
    calls = [call for round in history.rounds for call in round.calls]
    worked = [round.worked for round in history.rounds if round.worked]
    counted = [round.worked for round in history.rounds if round.worked and not history.was_carried_on(round)]
    judged = [round.judged for round in history.rounds if round.judged]
    incidents = dict.fromkeys(incident for work in worked for incident in work.incidents + work.refused_calls)
    incidents |= dict.fromkeys(incident for judgement in judged for incident in judgement.incidents)
    translations = {f"{call.translated_from} to {call.protocol}" for call in calls if call.translated_from}
    charged = "charged_usd" if priced else "cost_usd"
    row: Row = {
        "status": finished.status if finished else "cancelled",
        "stop_reason": finished and finished.stop_reason,
        "error": finished and finished.error,
        "finished_at": finished and _milliseconds(finished.at),
        "rounds": sum(not work.parked for work in counted),
        "parked": sum(bool(work.parked) for work in worked),
        "turns": used.turns,
        **{count: total(calls, count) for count in (*TOKEN_COUNTS, "cost_usd")},
        "budget_tokens": used.tokens,
        "budget_cost_usd": total(calls, charged),
        "interrupted_cost_usd": total(history.interrupted_calls, charged),
        "queued_s": sum(start.queued_s for start in history.starts),
        "retries": sum(not fault.passed_on for fault in history.faults),
        "empty_replies": sum(fault.empty for fault in history.faults),
        "refusals": sum(fault.passed_on and not fault.empty for fault in history.faults),
        "translation": "; ".join(sorted(translations)) or None,
        "incidents": "; ".join(incidents) or None,
        "refused_hosts": " ".join(sorted({host for work in worked for host in work.refused_hosts})) or None,
        "helped": history.helped,
        "unscaled": False,
    }
    if history.starts:
        first, latest = history.starts[0], history.starts[-1]
        row |= latest.model_dump(
            include={"harness_version", "image_id", "host", "host_load", "host_memory_used"}
        )
        row["started_at"] = _milliseconds(first.at - first.setup_s)
    if history.graded:
        verdicts = [round.judged for round in history.rounds_with_a_verdict if round.judged]
        row |= _scores(verdicts[0], verdicts[-1])
    return row


def _scores(first: Judged, last: Judged) -> Row:
    scorer = last.checks[-1]
    replaced = sorted({program for check in last.checks for program in check.replaced_programs})
    row: Row = {
        "score": last.score,
        "first_round_score": first.score,
        "gate_score": last.gate_score,
        "grade_score": scorer.score if scorer.is_grade else None,
        "rewards": scorer.rewards and json.dumps(scorer.rewards),
        "reward": scorer.reward,
        "verified_in": "place" if any(check.used_live_service for check in last.checks) else "copy",
        "unscaled": last.score is None,
        "replaced_programs": " ".join(replaced) or None,
    }
    if totals := last.steps:
        row |= {
            "first_round_score": totals.first_round_score,
            "reward": totals.reward,
            "rewards": json.dumps(totals.rewards),
        }
    return row


def _milliseconds(at: float) -> int:
    return int(at * 1000)
