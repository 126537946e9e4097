"""Puts a history in the one order that every provider and chat template takes.

After the system prompt comes a user's message. Each reply is followed by one result for each of its calls,
and then by at most one user's message. The last message is not a reply.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, takewhile

from harness.wire.conversation import Media, Message, ToolCall
from harness.wire.translation.tools import as_function_call

CALL_ID = re.compile(r"[\w-]{1,40}", re.ASCII)  # what every provider and agent takes
_READABLE = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")
# Claude Code's note to Anthropic. It can change with each request, which would defeat any other cache.
_BILLING_NOTE = re.compile(r"\Ax-anthropic-billing-header:.*\n?")


def tidy(history: list[Message], *, media: bool) -> tuple[str, list[Message]]:
    """The system prompt and the messages, which are new objects. Calls keep the ids that they had."""
    opening = list(takewhile(lambda message: message.role == "system", history))
    system = _BILLING_NOTE.sub("", "\n\n".join(message.text for message in opening))
    messages: list[Message] = []
    heard: list[Message] = []
    reply = Message("assistant")  # stands before the first prompt, and is dropped at the end
    for is_reply, group in groupby(history[len(opening) :], lambda message: message.role == "assistant"):
        if not is_reply:
            heard += group
        elif (joined := _joined(group)).tool_calls or joined.text.strip():
            messages += _exchange(reply, heard, media)
            reply, heard = joined, []
    return system, [*messages, *_exchange(reply, heard, media)][1:]


def _joined(pieces: Iterable[Message]) -> Message:
    reply = Message("assistant")
    for piece in pieces:
        reply.text += f"\n{piece.text}" if reply.text and piece.text else piece.text
        reply.reasoning += piece.reasoning
        reply.tool_calls += piece.tool_calls
    return reply


def _exchange(reply: Message, heard: list[Message], media: bool) -> Iterator[Message]:
    """The reply, the results of its calls, and whatever else the model was told before it spoke again."""
    calls, reply.tool_calls = reply.tool_calls, list(map(as_function_call, reply.tool_calls))
    yield reply
    for call in calls:
        found = _take_result(call, heard)
        if found.parts or not found.text.strip():
            result = Message.of("tool", _readable(found, media) or ["(no output)"])
        else:
            result = Message("tool", found.text)
        result.answers, result.failed = call.id, found.failed
        yield result
    parts = [part for message in heard for part in _as_user(message, media)]
    if parts or not calls:
        yield Message.of("user", parts or ["Continue."], "\n\n")


def _take_result(call: ToolCall, heard: list[Message]) -> Message:
    for key in (call.id, call.name):  # Gemini's clients may answer by name, in the order of the calls.
        for index, message in enumerate(heard):
            if message.role == "tool" and message.answers == key:
                return heard.pop(index)
    return Message("tool", "The call has no result.")


def _as_user(message: Message, media: bool) -> list[str | Media]:
    if message.role == "system" and message.text.strip():  # many templates take one only at the start
        return [f"<system-reminder>\n{message.text}\n</system-reminder>"]
    label = [f"Output of tool call {message.answers}:"] if message.role == "tool" else []
    return [*label, *_readable(message, media)]


def _readable(message: Message, media: bool) -> list[str | Media]:
    return [
        part
        if isinstance(part, str) or (media and part.type in _READABLE)
        else f"[A file of type {part.type} is left out here, since this model cannot take it.]"
        for part in message.content
    ]
