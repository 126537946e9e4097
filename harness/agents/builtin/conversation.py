"""One round: ask the model, run its commands, and repeat until it calls no tool."""

import asyncio
from collections.abc import Sequence

from harness.agents.builtin.clients import Broken, Client
from harness.agents.builtin.compaction import compact
from harness.agents.builtin.history import HistoryItem, Turn, context_tokens, has_replies, kept_prompts, user
from harness.agents.builtin.settings import BuiltinSettings
from harness.agents.builtin.tools import USAGE, Shell, Tool, bash_tool, holds_a_call, read_arguments
from harness.gateway.prices import context_window
from harness.gateway.provider_error import ProviderError
from harness.models import Model
from harness.wire.conversation import ToolCall

_MISHAPS_IN_A_ROW = 3  # broken, cut-off or unparsed replies
_NOT_RUN = "This command was not run: the round ended first."
_INTERRUPTED = "The round ended while this command was running, and it was killed."
_NOT_A_CALL = "Nothing was run: that arrived as plain text. If you meant to call a tool, call it again."


async def play_round(
    settings: BuiltinSettings,
    model: Model,
    base_url: str,
    prompt: str,
    history: list[HistoryItem],
    shell: Shell,
    more_tools: Sequence[Tool] = (),
) -> None:
    """At every await, `history` is a valid conversation, so the caller may cancel this and save it."""
    history.append(user(prompt, is_prompt=True))
    window = await asyncio.to_thread(context_window, model)
    tools = [bash_tool(settings, shell), *more_tools]
    asker = _Asker(Client(settings, model, base_url, tools), settings, window)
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
                result["text"] = await _run(call, tools)
        if not turn.calls:
            if not turn.cut_off and not holds_a_call(turn.text):
                return
            history.append(user(settings.cut_off_prompt if turn.cut_off else _NOT_A_CALL))
        mishaps = mishaps + 1 if turn.cut_off or not turn.calls else 0
        if turn.cut_off and mishaps == _MISHAPS_IN_A_ROW and asker.plan_fresh_start(history):
            mishaps = 0  # Some servers cut a reply at the end of the window, and never report an overflow.


class _Asker:
    def __init__(self, client: Client, settings: BuiltinSettings, window: int | None) -> None:
        self._client = client
        self._settings = settings
        self._window = window
        self._has_started_afresh = False  # and no history has been answered in full since
        self._must_compact = False

    def plan_fresh_start(self, history: list[HistoryItem]) -> bool:
        """Something in the history may be the trouble. One fresh start will tell."""
        self._must_compact = has_replies(history) and not self._has_started_afresh
        self._has_started_afresh = True
        return self._must_compact

    async def next_turn(self, history: list[HistoryItem]) -> Turn:
        if self._is_nearly_full(history) and not self._must_compact:
            await compact(self._client, self._settings, history, fits=True)
        while True:
            if self._must_compact:
                self._must_compact = False
                await compact(self._client, self._settings, history, fits=False)
            try:
                turn = await self._client.ask(history)
            except ProviderError as trouble:
                if trouble.status == 402 or not self._make_acceptable(history, trouble):
                    raise
            else:
                self._has_started_afresh &= turn.cut_off or not has_replies(history)
                return turn

    def _is_nearly_full(self, history: list[HistoryItem]) -> bool:
        # With one reply only, the prompts are what fills the window, and compacting would never end.
        replies = sum(entry["role"] == "assistant" for entry in history)
        full = self._window and context_tokens(history) >= self._window * self._settings.compact_at
        return bool(full) and replies > 1

    def _make_acceptable(self, history: list[HistoryItem], trouble: ProviderError) -> bool:
        if not has_replies(history):
            prompts = kept_prompts(history)
            shorter = trouble.overflow and len(prompts) < len(history)
            if shorter:
                history[:] = prompts
            return shorter
        if trouble.overflow:
            self._must_compact = True
            return True
        return self._client.adapt(history, trouble) or self.plan_fresh_start(history)


async def _run(call: ToolCall, tools: list[Tool]) -> str:
    tool = next((tool for tool in tools if tool.name == call.name), None)
    arguments = read_arguments(call.arguments)
    return await tool.run(arguments) if tool and arguments is not None else USAGE
