"""A run's earlier replies as their provider sent them.

A provider wants its reasoning back, signed and unchanged. Other formats have no sure place for that, and
agents drop what they do not know. So the gateway keeps each reply, and knows it again in the agent's history.
"""

from collections.abc import Container, Iterator
from dataclasses import dataclass

from harness.schema import digest
from harness.wire.base import Json
from harness.wire.conversation import Message
from harness.wire.translation.tidy import CALL_ID


@dataclass(frozen=True)
class KeptReply:
    key: str
    text: str
    call_ids: list[str]  # the provider's, which the agent may know by others
    native: list[Json]


def reply_key(reply: Message, previous_key: str) -> str:
    """A reply with no call is known by its words and by the reply before it."""
    return reply.tool_calls[0].id if reply.tool_calls else digest(previous_key, reply.text.strip())


def keyed(messages: list[Message]) -> Iterator[tuple[str, int, Message]]:
    key = digest(messages[0].text)
    for index, message in enumerate(messages):
        if message.role == "assistant":
            key = reply_key(message, key)
            yield key, index, message


def last_key(messages: list[Message]) -> str:
    return [digest(messages[0].text), *(key for key, _, _ in keyed(messages))][-1]


def restore(messages: list[Message], kept: dict[str, KeptReply], refused: Container[str]) -> set[str]:
    """Gives the replies of a tidy history their provider's reasoning and ids. Returns which got reasoning."""
    restored: set[str] = set()
    used_ids: set[str] = set()
    for key, index, reply in keyed(messages):
        known = kept.get(key)
        if known and (key in restored or len(known.call_ids) != len(reply.tool_calls)):
            known = None
        if key in refused:
            reply.reasoning = ""
        elif known and known.text.strip() == reply.text.strip():
            reply.native = known.native
            restored.add(key)
        for place, call in enumerate(reply.tool_calls):
            if known and (own := known.call_ids[place]) and own not in used_ids:
                call.id = own
            elif call.id in used_ids or not CALL_ID.fullmatch(call.id):
                call.id = f"call_{index}_{place}"
            messages[index + 1 + place].answers = call.id
            used_ids.add(call.id)
    return restored
