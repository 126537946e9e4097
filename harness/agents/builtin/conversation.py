"""One round: ask the model, run its commands, and repeat until it calls no tool."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Protocol

from harness.agents.builtin.clients import TOOL_NAME, Broken, Client
from harness.agents.builtin.compaction import compact
from harness.agents.builtin.history import HistoryItem, Turn, context_tokens, has_replies, kept_prompts, user
from harness.agents.builtin.settings import BuiltinSettings
from harness.gateway.prices import context_window
from harness.gateway.provider_error import ProviderError
from harness.models import Model
from harness.text import storable
from harness.wire.base import ToolCall
from harness.wire.sse import json_object

_MISHAPS_IN_A_ROW = 3  # broken or cut-off replies
_NOT_RUN = "This command was not run: the round ended first."
_INTERRUPTED = "The round ended while this command was running, and it was killed."
_USAGE = f'Nothing was run. Call the tool `{TOOL_NAME}` with JSON such as {{"command": "ls"}}.'


class ShellResult(Protocol):
    @property
    def output(self) -> str: ...
    @property
    def exit_code(self) -> int | None: ...
    @property
    def timed_out(self) -> bool: ...


Shell = Callable[[str, float], Awaitable[ShellResult]]


async def play_round(
    settings: BuiltinSettings,
    model: Model,
    base_url: str,
    prompt: str,
    history: list[HistoryItem],
    shell: Shell,
) -> None:
    """At every await, `history` is a valid conversation, so the caller may cancel this and save it."""
    history.append(user(prompt, is_prompt=True))
    window = await asyncio.to_thread(context_window, model)
    asker = _Asker(Client(settings, model, base_url), settings, window)
    mishaps = 0
    while mishaps < _MISHAPS_IN_A_ROW:
        try:
            turn = await asker.next_turn(history)
        except ProviderError:
            return  # the gateway knows why, and whose fault it is
        except Broken:
            mishaps += 1
            continue
        results = [{"role": "tool", "id": call.id, "text": _NOT_RUN} for call in turn.calls]
        if turn.text.strip() or turn.calls:  # providers refuse an empty message
            history += [turn.entry(), *results]
        for call, result in zip(turn.calls, results, strict=True):
            if turn.cut_off and call is turn.calls[-1]:
                result["text"] = f"Nothing was run. {settings.cut_off_prompt}"
            else:
                result["text"] = _INTERRUPTED
                result["text"] = await _run(call, shell, settings)
        if not turn.calls:
            if not turn.cut_off:
                return
            history.append(user(settings.cut_off_prompt))
        mishaps = mishaps + 1 if turn.cut_off else 0


class _Asker:
    def __init__(self, client: Client, settings: BuiltinSettings, window: int | None) -> None:
        self._client = client
        self._settings = settings
        self._window = window
        self._has_started_afresh = False

    async def next_turn(self, history: list[HistoryItem]) -> Turn:
        if self._is_nearly_full(history):
            await compact(self._client, self._settings, history, fits=True)
        while True:
            try:
                return await self._client.ask(history)
            except ProviderError as trouble:
                if trouble.status == 402 or not await self._make_acceptable(history, trouble):
                    raise

    def _is_nearly_full(self, history: list[HistoryItem]) -> bool:
        # With one reply only, the prompts are what fills the window, and compacting would never end.
        replies = sum(entry["role"] == "assistant" for entry in history)
        full = self._window and context_tokens(history) >= self._window * self._settings.compact_at
        return bool(full) and replies > 1

    async def _make_acceptable(self, history: list[HistoryItem], trouble: ProviderError) -> bool:
        if not has_replies(history):
            prompts = kept_prompts(history)
            shorter = trouble.overflow and len(prompts) < len(history)
            if shorter:
                history[:] = prompts
            return shorter
        if not trouble.overflow:
            # Something in the history may be what the provider objects to. One fresh start will tell.
            if self._has_started_afresh:
                return False
            self._has_started_afresh = True
        await compact(self._client, self._settings, history, fits=False)
        return True


async def _run(call: ToolCall, shell: Shell, settings: BuiltinSettings) -> str:
    arguments = json_object(call.arguments) or {}
    command, wanted_s = arguments.get("command"), arguments.get("timeout_s")
    if call.name != TOOL_NAME or not isinstance(command, str) or "\0" in command:
        return _USAGE
    timeout_s = settings.command_timeout_s
    if isinstance(wanted_s, int | float) and wanted_s > 0:
        timeout_s = min(wanted_s, settings.max_command_timeout_s)
    result = await shell(storable(command), timeout_s)
    if result.timed_out:
        ending = f"killed after {timeout_s:g} s"
    else:
        ending = "killed" if result.exit_code is None else f"exit code {result.exit_code}"
    return f"{result.output.rstrip()}\n[{ending}]".lstrip("\n")
