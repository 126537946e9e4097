"""Lets an agent talk to a provider whose format it does not speak.

agent's request -> Dialect.read_request -> Conversation -> tidy -> Dialect.write_request -> provider
provider's reply -> Reply -> Answer -> Dialect.write_reply -> agent
"""

from harness.wire.translation.chat import ChatDialect
from harness.wire.translation.dialect import Dialect
from harness.wire.translation.gemini import GeminiDialect
from harness.wire.translation.messages import MessagesDialect
from harness.wire.translation.responses import ResponsesDialect

DIALECTS: dict[str, Dialect] = {
    "chat": ChatDialect(),
    "responses": ResponsesDialect(),
    "messages": MessagesDialect(),
    "gemini": GeminiDialect(),
}
