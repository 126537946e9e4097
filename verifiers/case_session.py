"""Feeds cases to a submission and judges its answers, restarting it after each crash or hang.

Cases are written ahead of the answers, so a sound submission never waits for the runner. Answers come in
order, so the first unanswered case is the one to blame for a fault.

Many hangs could use up the time of the tests that would pass. So after a few, a test that is slow to answer
goes to the back of the queue, and has its full time there.
"""

import os
import random
import select
import signal
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from case_file import Case, CaseGroup
from clock import Clock
from unprivileged import Process, SameUser, wait_for_exit

MAX_LINE_BYTES = 1 << 20
MAX_HANGS_BEFORE_AN_ANSWER = 8
HANGS_BEFORE_POSTPONING = 3
_PIPE_BYTES = 1 << 16
_STDERR_BYTES = 400


@dataclass
class Failure:
    """The first case of a test that went wrong: with a wrong `answer`, or with a `fault` and none."""

    case: Case
    answer: str = ""
    fault: str = ""
    stderr: str = ""
    count: int = 1


class _Queued(NamedTuple):
    test: CaseGroup
    case: Case


class _Fault(Exception):
    """The submission has to be restarted."""


class _Hang(_Fault):
    pass


class _Slow(Exception):
    """The test has to wait for the others."""


def run_tests(
    tests: Sequence[CaseGroup], command: Sequence[str], user: SameUser, timeout_s: float
) -> dict[CaseGroup, Failure]:
    """The failure of every test that did not pass."""
    return _Session(tests, command, user, timeout_s).run()


class _Session:
    def __init__(
        self, tests: Sequence[CaseGroup], command: Sequence[str], user: SameUser, timeout_s: float
    ) -> None:
        # Shuffled, so that running out of time costs every stage alike.
        shuffled = random.Random(0).sample(tests, len(tests))
        self.queue = [_Queued(test, case) for test in shuffled for case in test.cases]
        self.command, self.user = command, user
        self.clock, self.deadline = Clock(), timeout_s
        self.failures: dict[CaseGroup, Failure] = {}
        self.position = 0  # of the first case that is not settled
        self.longest_wait_s: float | None = None  # for an answer that came, start-up included
        self.hangs = 0
        self.postponed: set[CaseGroup] = set()
        self.stderr = b""

    def run(self) -> dict[CaseGroup, Failure]:
        reason = "the time for all the cases ran out"
        while self.position < len(self.queue) and self.clock.read() < self.deadline:
            if self.hangs >= MAX_HANGS_BEFORE_AN_ANSWER and self.longest_wait_s is None:
                reason = f"the submission timed out {self.hangs} times and never answered"
                break
            try:
                self._start_and_converse()
            except _Slow:
                rest = self._skip_test()
                self.postponed.add(rest[0].test)
                self.queue += rest
            except _Fault as fault:
                self.hangs += isinstance(fault, _Hang)
                test, case = self._skip_test()[0]
                stderr = self.stderr.decode(errors="replace")
                self.failures[test] = Failure(case, fault=str(fault), stderr=stderr)
        for test, case in self.queue[self.position :]:
            self.failures.setdefault(test, Failure(case, fault=f"not run: {reason}"))
        return self.failures

    def _skip_test(self) -> list[_Queued]:
        """Move past the unanswered cases of the current test, and return them."""
        start = self.position
        while self.position < len(self.queue) and self.queue[self.position].test is self.queue[start].test:
            self.position += 1
        return self.queue[start : self.position]

    def _start_and_converse(self) -> None:
        self.stderr, pipe = b"", subprocess.PIPE
        try:
            process = self.user.start(self.command, stdin=pipe, stdout=pipe, stderr=pipe)
        except OSError as error:
            raise _Fault(f"cannot start {self.command[0]}: {error.strerror}") from error
        try:
            self._converse(process)
        finally:
            self.user.kill(process)

    def _converse(self, process: Process) -> None:
        assert process.stdin and process.stdout and process.stderr
        stdin, stdout, stderr = process.stdin.fileno(), process.stdout.fileno(), process.stderr.fileno()
        os.set_blocking(stdin, False)
        readers, writers = [stdout, stderr], [stdin]
        requests = self._requests()
        unsent, partial_line = next(requests), b""
        waiting_since = self.clock.read()
        while self.position < len(self.queue) and self.clock.read() < self.deadline:
            readable, writable, _ = select.select(readers, writers, [], 0.02)
            if writable:
                try:
                    unsent = unsent[os.write(stdin, unsent) :] or next(requests, b"")
                except BrokenPipeError:
                    unsent = b""
                if not unsent:
                    writers.clear()
                    process.stdin.close()
            if stderr in readable and not self._read_stderr(stderr):
                readers.remove(stderr)
            position = self.position
            if stdout in readable:
                chunk = os.read(stdout, _PIPE_BYTES)
                *lines, partial_line = (partial_line + (chunk or b"\n")).split(b"\n")
                for line in lines:
                    self._judge(line.decode(errors="replace"))
                if self.position > position:
                    self.longest_wait_s = max(self.longest_wait_s or 0, self.clock.read() - waiting_since)
                    waiting_since = self.clock.read()
                if len(partial_line) > MAX_LINE_BYTES:
                    raise _Fault("printed a line of more than 1 MiB")
                if not chunk and self.position < len(self.queue):
                    raise self._exit_fault(process, stderr)
            if self.position == position:
                self._check_patience(self.queue[position].test, self.clock.read() - waiting_since)

    def _check_patience(self, test: CaseGroup, waited_s: float) -> None:
        if waited_s > test.timeout_s:
            raise _Hang(f"timed out: no answer in {test.timeout_s:g} s (is each answer flushed?)")
        if self.longest_wait_s is None or self.hangs < HANGS_BEFORE_POSTPONING or test in self.postponed:
            return
        if waited_s > max(test.timeout_s / 20, 2 * self.longest_wait_s):
            raise _Slow

    def _requests(self) -> Iterator[bytes]:
        # In small batches, so that a submission that crashes at once costs little.
        for start in range(self.position, len(self.queue), 64):
            batch = enumerate(self.queue[start : start + 64], start)
            yield "".join(f"case={number:x} {case.request}\n" for number, (_, case) in batch).encode()

    def _judge(self, line: str) -> None:
        label, _, answer = line.strip().partition(" ")
        if not label.startswith("case=") or self.position == len(self.queue):
            return
        if label != f"case={self.position:x}":
            raise _Fault(f"the answer starts with {label[:20]!a}, not 'case={self.position:x}'")
        test, case = self.queue[self.position]
        self.position += 1
        if answer != case.answer and test.ignored_bits:
            answer = test.forgiven(answer, case.answer)
        if answer != case.answer and answer.lower().split() != case.answer.lower().split():
            if test in self.failures:
                self.failures[test].count += 1
            else:
                # Room for every expected field, and no more: floods must not fill the runner's memory.
                self.failures[test] = Failure(case, answer=answer[: 2 * len(case.answer) + 100].lower())

    def _read_stderr(self, stderr: int) -> bool:
        chunk = os.read(stderr, _PIPE_BYTES)
        self.stderr = (self.stderr + chunk)[-_STDERR_BYTES:]
        return bool(chunk)

    def _exit_fault(self, process: Process, stderr: int) -> _Fault:
        code = wait_for_exit(process, 1)
        if select.select([stderr], [], [], 0)[0]:
            self._read_stderr(stderr)
        if code is None:
            return _Hang("closed its output without answering")
        if code < 0:
            return _Fault(f"crashed: signal {-code} ({signal.strsignal(-code)})")
        return _Fault(f"exited with code {code} without answering")
