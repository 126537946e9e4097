"""When the context fills, the model writes notes, and the conversation starts again from them."""

from contextlib import suppress

from harness.agents.builtin.clients import Broken, Client
from harness.agents.builtin.history import HistoryItem, kept_prompts, transcript, user
from harness.agents.builtin.settings import BuiltinSettings
from harness.gateway.provider_error import ProviderError
from harness.text import head_and_tail

_SHORTEST_EXCERPT = 500


async def compact(
    client: Client, settings: BuiltinSettings, history: list[HistoryItem], *, fits: bool
) -> None:
    """`fits`: the provider still takes the conversation, and so most of it will be read from its cache."""
    notes = await _notes(client, [*history, user(settings.compaction_prompt)], tools=True) if fits else None
    whole = transcript(history)
    length = len(whole)
    while notes is None and (length := length // 2) >= _SHORTEST_EXCERPT:
        excerpt = f"{whole[: length // 4]}\n[...]\n{whole[-length * 3 // 4 :]}"
        notes = await _notes(client, [user(f"{excerpt}\n\n{settings.compaction_prompt}")], tools=False)
    notes = notes or head_and_tail(whole, 2 * _SHORTEST_EXCERPT)
    history[:] = [*kept_prompts(history), user(f"{settings.compacted_prompt}\n\n{notes}")]


async def _notes(client: Client, request: list[HistoryItem], *, tools: bool) -> str | None:
    """None if a shorter request might do better."""
    with suppress(Broken):
        try:
            turn = await client.ask(request, tools=tools)
        except ProviderError as trouble:
            if trouble.status == 402:
                raise
        else:
            return None if tools and turn.calls else turn.text
    return None
