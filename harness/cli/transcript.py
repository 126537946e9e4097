"""`harness show`: a run's journal and conversation, in the order in which they happened."""

import textwrap
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.records.events import Event, Finished, Judged, Probed, RoundStarted, Started, Worked
from harness.records.journal import parse_event
from harness.records.layout import RunFolder
from harness.records.lock import is_running
from harness.text import head_and_tail, visible_lines
from harness.wire.sse import json_object

MAX_CHARS = 2000  # of one tool result or log; the files have the rest
POLL_S = 0.3


class _Tail:
    """The whole lines that a file has gained since the last look."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0

    def __iter__(self) -> Iterator[bytes]:
        if self._path.exists():
            with self._path.open("rb") as file:
                file.seek(self._offset)
                for line in file:
                    if line.endswith(b"\n"):
                        self._offset += len(line)
                        yield line


def print_transcript(folder: RunFolder, *, follow: bool) -> None:
    print(folder.path)
    journal, calls, ended = _Tail(folder.journal), _Tail(folder.calls), False
    while True:
        running = is_running(folder.sweep)
        passages = []
        for event in map(parse_event, journal):
            ended = isinstance(event, Finished)
            passages.append((event.at, list(_describe(event, folder))))
        for line in filter(None, map(json_object, calls)):
            if "called" in line:
                passages.append((line["called"]["at"], list(_exchange(line))))
        for _, texts in sorted(passages, key=lambda passage: passage[0]):
            for text in texts:
                print(visible_lines(text), flush=True)
        if not (follow and running) or ended:
            return
        time.sleep(POLL_S)


def _describe(event: Event, folder: RunFolder) -> Iterator[str]:
    match event:
        case Started():
            yield f"started {time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(event.at))} on {event.host}"
        case RoundStarted():
            yield f"\n=== round {event.round} ==="
            yield _block("prompt", event.prompt)
        case Probed():
            yield f"probe after {event.used.turns} turns: score {event.score}"
        case Worked():
            log = folder.agent_log(event.round)
            if log.exists() and (text := log.read_text(encoding="utf-8").strip()):
                yield _block("agent's output", head_and_tail(text, MAX_CHARS))
            yield f"worked for {event.agent_s:.1f} s" + (
                f", cut short by {event.cut_by}" if event.cut_by else ""
            )
            yield from event.incidents + event.refused_calls
        case Judged():
            for check in event.checks:
                verdict = "passed" if check.passed else "timed out" if check.timed_out else "failed"
                title = (
                    f"{check.name}: {verdict}, score {check.score}"
                    + " (unchanged, so not run)" * check.skipped
                )
                yield (
                    title
                    if check.passed or check.skipped
                    else _block(title, head_and_tail(check.output, MAX_CHARS))
                )
        case Finished():
            yield f"\n{event.status}: {event.error or event.stop_reason}"


def _exchange(line: dict[str, Any]) -> Iterator[str]:
    for message in line["new"].values():
        if message["role"] == "tool":
            yield _block("result", head_and_tail(message["text"], MAX_CHARS))
    if line["reply"]["text"].strip():
        yield _block("model", line["reply"]["text"])
    for call in line["reply"]["tool_calls"]:
        command = (json_object(call["arguments"]) or {}).get("command")
        yield _block(
            f"calls {call['name']}",
            head_and_tail(command if isinstance(command, str) else call["arguments"], MAX_CHARS),
        )


def _block(title: str, text: str) -> str:
    return f"{title}:\n{textwrap.indent(text.strip(), '    ')}" if text.strip() else title
