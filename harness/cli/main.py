"""Parses the command line, and turns every expected failure into one message."""

import argparse
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from harness import __version__
from harness.cli import exit_codes
from harness.cli.commands import analysis, authoring, inspection, machine, runs, sweeps
from harness.errors import BadInput, InfrastructureError

COMMAND_GROUPS = {
    "run agents": sweeps,
    "watch, steer and read runs": runs,
    "see the results": analysis,
    "find out why": inspection,
    "write tasks": authoring,
    "look after this machine": machine,
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="harness",
        usage="%(prog)s [-h] [--version] COMMAND ...",
        description="Evaluate autonomous coding agents.",
        epilog="`harness COMMAND --help` says more about each.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(prog="harness", metavar="COMMAND", required=True, help=argparse.SUPPRESS)
    for title, group in COMMAND_GROUPS.items():
        group.register(commands)
        # argparse has no headings for commands, so their lines of help move to groups of their own.
        parser.add_argument_group(title)._group_actions += commands._choices_actions
        commands._choices_actions = []
    return parser


def main(argv: list[str] | None = None) -> int:
    parser = build_parser()
    args, rest = parser.parse_known_args(argv)
    # argparse stops gathering settings at the first option, and users put them on both sides of it.
    if rest and (not hasattr(args, "settings") or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    args.settings = getattr(args, "settings", []) + rest
    logging.basicConfig(format="%(message)s", handlers=[_Stderr()])
    logging.getLogger("harness").setLevel(logging.INFO)
    try:
        with _signals_interrupt():
            code: int = args.handler(args)
        sys.stdout.flush()
    except (BadInput, InfrastructureError) as error:
        print(f"harness: {error}", file=sys.stderr)
        return exit_codes.BAD_INPUT if isinstance(error, BadInput) else exit_codes.UNGRADED
    except KeyboardInterrupt:
        return exit_codes.INTERRUPTED
    except BrokenPipeError:  # `| head` has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return exit_codes.OK
    except OSError as error:
        print(f"harness: {error.filename or 'a file'}: {error.strerror or error}", file=sys.stderr)
        return exit_codes.BAD_INPUT
    return code


@contextmanager
def _signals_interrupt() -> Iterator[None]:
    """SIGTERM and a closed terminal end a command as cleanly as Ctrl-C does."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Respects nohup.
        numbers.append(signal.SIGHUP)

    def interrupt(*_: object) -> None:
        for number in numbers:  # A second one must not cut the clean-up short.
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class _Stderr(logging.Handler):
    """Looks `sys.stderr` up each time, since the live display replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)
