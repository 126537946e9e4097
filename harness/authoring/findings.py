"""What the runs of `harness check` say about a task."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from harness.analysis.display.table import listed
from harness.authoring.variants import finds
from harness.records.conversation import read_agent_log
from harness.records.events import Check, Finished, Graded, Judged, Worked
from harness.records.journal import read_events
from harness.records.layout import RunFolder

MAX_NOP_SCORE = 0.02
TAIL_CHARS = 1200
# Where pytest_adapter.py puts tests that import the submission.
ADAPTERS_COPY = "/pytest-adapter-"


class Finding(NamedTuple):
    kind: str  # what `--allow` names
    text: str
    is_fault: bool = True  # or else a warning


@dataclass
class Played:
    """A finished run of one round."""

    checks: list[Check]
    score: float | None = None
    error: str | None = None
    trouble: str = ""  # that the agent had

    @classmethod
    def read(cls, folder: RunFolder) -> "Played":
        played = cls([])
        for event in read_events(folder):
            match event:
                case Worked() if event.cut_by or event.exit_code:
                    ending = "ran out of time" if event.cut_by else f"exited with code {event.exit_code}"
                    played.trouble = ending + _tail(read_agent_log(folder, 1) or "")
                case Judged():
                    played.checks, played.score = event.checks, event.score
                case Graded():
                    played.checks, played.score = [*played.checks, event.check], event.check.score
                case Finished():
                    played.error = event.error
        return played


def of_oracle(runs: list[Played]) -> Iterator[Finding]:
    for run in runs:
        for check in run.checks:
            if check.timed_out:
                yield Finding(
                    "oracle",
                    f"{_title(check)} timed out on the oracle's solution, so every agent would be blamed for "
                    "it. Fix the verifier, or raise its timeout_s.",
                )
                return
            if not check.passed:
                yield Finding("oracle", f"the oracle fails {_title(check)}{_tail(check.output)}")
                if run.trouble:
                    yield Finding("oracle", f"solve.sh {run.trouble}")
                return
        if run.checks and run.score != 1:
            yield Finding("oracle", f"the oracle passes, but scores {run.score}, not 1")
            return


def of_nop(runs: list[Played]) -> Iterator[Finding]:
    for run in runs:
        gates = [check for check in run.checks if not check.is_grade]
        if gates and all(gate.passed for gate in gates):
            yield Finding("nop", "nop passes every gate, so a run would end with nothing done")
        if any(check.is_grade and check.passed for check in run.checks):
            yield Finding("nop", "nop passes the grade")
        elif run.score and run.score >= MAX_NOP_SCORE and not all(check.passed for check in run.checks):
            passing = [name for name, passed in run.checks[-1].cases if passed]
            remedy = f" With an adapter, list such tests under --keep: {listed(passing)}" * bool(passing)
            yield Finding(
                "credit", f"nop scores {run.score:.3g}. Give no credit for what works at the start.{remedy}"
            )
            return


def of_repeats(agent: str, runs: list[Played]) -> Iterator[Finding]:
    for checks in zip(*(run.checks for run in runs if not run.error), strict=False):
        verdicts = {f"{'passed' if check.passed else 'failed'} with score {check.score}" for check in checks}
        cases = [set(check.cases) for check in checks]
        if len(verdicts) > 1:
            difference = "it " + ", and it ".join(sorted(verdicts))
        elif varying := set.union(*cases) - set.intersection(*cases):
            difference = f"the case '{min(varying)[0]}' did not always end the same way"
        else:
            continue
        yield Finding("flaky", f"{_title(checks[0])} is flaky: on {agent}'s work {difference}")


def of_search(run: Played) -> Iterator[Finding]:
    if run.error:
        return
    in_place, search = run.checks[0], run.checks[-1]
    for path in in_place.output.splitlines():
        yield Finding("copies", f"the image holds {path}, in a folder that is meant to be private")
    if search.exit_code != 0:
        yield Finding("copies", f"the search for private files did not finish{_tail(search.output)}")
    yield from map(_of_find, finds(search.output))


def _of_find(find: dict[str, Any]) -> Finding:
    path = find["path"]
    if find["kind"] == "copy":
        return Finding("copies", f"the agent can read a copy of the private file {find['private']} in {path}")
    if find["kind"] == "no_git":
        return Finding("history", f"the image has no git, so {path} was not searched", is_fault=False)
    return Finding(
        "history",
        f"{path} holds git history that HEAD does not lead to ({find['count']:,} in all: "
        f"{', '.join(find['what'])}). Use `repository:`, which brings one commit and its past.",
    )


def of_tripwires(run: Played) -> Iterator[Finding]:
    if run.error:
        return
    [check] = run.checks
    title, found = _title(check), finds(check.output)
    if run.trouble or check.exit_code != 0:
        why = run.trouble or _tail(check.output)
        yield Finding("exposure", f"{title} could not be tried for leaks {why}".strip(), not check.timed_out)
    elif not found:
        text = f"{title} ran no submitted code of a kind that can be traced, so its rights were not tried"
        yield Finding("exposure", text, is_fault=False)
    for find in found:
        if find["kind"] == "ran":
            powers = [f"read {folder}" for folder in find["reads"]] + ["write the report"] * find[
                "writes_report"
            ]
            if powers:
                yield Finding(
                    "exposure",
                    f"{title} runs submitted code as {'root' if find['uid'] == 0 else 'its own user'}, so "
                    f"that code can {' and '.join(powers)}. Start it with one of /harness/verifiers.",
                )
        elif find["is_overlay"]:
            text = (
                f"the tests of {title} lie in the workdir, so submitted code can read them and forge results"
            )
            yield Finding("exposure", text, is_fault=False)
        elif ADAPTERS_COPY in find["path"]:
            text = f"the tests of {title} import the submission, which can read them and forge their results"
            yield Finding("exposure", f"{text}. --black-box prevents that.", is_fault=False)
        else:
            yield Finding("exposure", f"{title} lets submitted code read a copy of {find['private']}")


def of_plain_score(run: Played) -> Iterator[Finding]:
    for check in run.checks[-1:]:
        if any(find.get("writes_report") for find in finds(check.output)):
            text = (
                f"the score comes from {_title(check)}, whose report submitted code can write. Add a grade."
            )
            yield Finding("exposure", text, is_fault=False)


def _title(check: Check) -> str:
    return "the grade" if check.is_grade else f"the gate '{check.name}'"


def _tail(output: str) -> str:
    output = output.strip()
    return f":\n{'...' * (len(output) > TAIL_CHARS)}{output[-TAIL_CHARS:]}" if output else ""
