"""Joins this process's standard streams to a command in a container, as `docker exec` does."""

import asyncio
import os
import socket
import termios
import threading
import tty
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from docker.utils.socket import STDERR, frames_iter

from harness.errors import InfrastructureError
from harness.sandbox.container import ROOT, Container

STDIN_FD, STDOUT_FD, STDERR_FD = 0, 1, 2
LOOK_EVERY_S = 0.2  # at the terminal's size, since only the main thread can take a signal


async def run_attached(
    container: Container,
    argv: Sequence[str],
    *,
    cwd: str,
    user: str | None = None,
    env: Mapping[str, str] | None = None,
) -> int:
    """Returns its exit code. It gets a terminal if this process has one. `user` is as in `Container.run`."""
    engine, blueprint = container.engine, container.blueprint
    is_terminal = os.isatty(STDIN_FD) and os.isatty(STDOUT_FD)
    kind = {"TERM": os.environ.get("TERM", "xterm")} if is_terminal else {}
    made = await engine.call(
        engine.api.exec_create,
        container.id,
        list(argv),
        stdin=True,
        tty=is_terminal,
        user=(blueprint.user if user is None else user) or blueprint.image.user or ROOT,
        environment=kind | await container.env_for(user) | dict(env or {}),
        workdir=cwd,
    )
    stream = await engine.call_once(lambda: engine.api.exec_start(made["Id"], tty=is_terminal, socket=True))
    connection: Any = getattr(stream, "_sock", stream)
    connection.settimeout(None)
    with ExitStack() as stack:
        stack.callback(getattr(stream, "_response", stream).close)
        if is_terminal:
            stack.enter_context(_raw_terminal())
            stack.callback(asyncio.create_task(_follow_size(container, made["Id"])).cancel)
        threading.Thread(target=_send_input, args=[connection], daemon=True).start()
        await engine.call_detached(lambda: _show_output(stream, is_terminal))
    while (state := await engine.call(engine.api.exec_inspect, made["Id"]))["Running"]:
        await asyncio.sleep(LOOK_EVERY_S)
    return int(state["ExitCode"])


@contextmanager
def _raw_terminal() -> Iterator[None]:
    """Keys such as Ctrl-C then go to the container."""
    before = termios.tcgetattr(STDIN_FD)
    tty.setraw(STDIN_FD, termios.TCSANOW)  # What was typed ahead is kept.
    try:
        yield
    finally:
        termios.tcsetattr(STDIN_FD, termios.TCSADRAIN, before)


async def _follow_size(container: Container, exec_id: str) -> None:
    told, engine = None, container.engine
    while True:
        with suppress(InfrastructureError, OSError):  # It has not started yet, or has just ended.
            if (size := os.get_terminal_size(STDOUT_FD)) != told:
                await engine.call(engine.api.exec_resize, exec_id, height=size.lines, width=size.columns)
                told = size
        await asyncio.sleep(LOOK_EVERY_S)


def _send_input(connection: Any) -> None:
    with suppress(OSError):
        while data := os.read(STDIN_FD, 1 << 16):
            connection.sendall(data)
    with suppress(OSError):  # A TLS socket's own method would also stop decrypting what is still to come.
        socket.socket.shutdown(connection, socket.SHUT_WR)


def _show_output(stream: Any, is_terminal: bool) -> None:
    with suppress(ConnectionResetError):  # It ended with input still unread.
        for source, data in frames_iter(stream, is_terminal):
            with open(STDERR_FD if source == STDERR else STDOUT_FD, "wb", closefd=False) as file:
                file.write(data)
