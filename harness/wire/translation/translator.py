"""One run's translator, and the translation of one call."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from harness.models import Model
from harness.wire import FORMATS
from harness.wire.base import Access, Format, Json, Reply, mapping, string
from harness.wire.conversation import Answer, Conversation, Media, Message, Options, Tokens, Tool
from harness.wire.translation import DIALECTS, fallbacks
from harness.wire.translation.dialect import Untranslatable, Written, known, whole
from harness.wire.translation.fallbacks import EARLIER_REASONING, MEDIA
from harness.wire.translation.replies import KeptReply, last_key, reply_key, restore
from harness.wire.translation.tidy import CALL_ID, tidy
from harness.wire.translation.tools import as_function, as_offered, function_name

_SIGNATURE = "a2VwdCBieSB0aGUgZ2F0ZXdheQ=="  # "kept by the gateway": agents drop reasoning that has none
_STORED_RESPONSES = 16


class Translator:
    """Remembers what the agent's format cannot carry, and what the provider has refused."""

    def __init__(self, model: Model, kept: Iterable[KeptReply] = ()) -> None:
        self.model = model
        self.target = next(wire for wire in FORMATS if wire.name == model.provider.protocols[0])
        self.needs_cap = DIALECTS[self.target.name].default_output_tokens is not None
        self.kept = {reply.key: reply for reply in kept}
        self.call_ids = {call_id for reply in self.kept.values() for call_id in reply.call_ids}
        self.doubted_options: list[tuple[str, Any]] = []  # One refusal may be chance.
        self.refused_options: list[tuple[str, Any]] = []
        self.refused_reasoning: dict[int, set[str]] = {}  # by system prompt and tools, which signatures cover
        self.stored: dict[str, list[Message]] = {}  # the latest conversations, for `previous_response_id`

    def read(self, source: Format, body: Json, access: Access) -> "Translation":
        """Raises Forbidden, as the request would without translation."""
        body = mapping(body.get("generateContentRequest")) or body
        previous = string(body.pop("previous_response_id", None))
        if previous and previous not in self.stored:
            raise Untranslatable("previous_response_id names no recent response: send the whole conversation")
        source.restrict(body, access)
        history = list(source.history(body))
        instructions = int(bool(string(body.get("instructions"))))  # which a stored response does not keep
        history[instructions:instructions] = self.stored.get(previous, [])
        if any(isinstance(part, Media) and part.url for message in history for part in message.parts):
            self._check_urls(history, access)
        dialect = DIALECTS[source.name]
        tools = dialect.read_tools(body, access)
        options = self._options(dialect.read_options(body), tools)
        is_stored = source.name == "responses" and body.get("store") is not False
        to_store = history[instructions:] if is_stored else None
        translation = Translation(self, source, history, tools, options, to_store)
        for name, value in self.refused_options:
            if getattr(translation.options, name) == value:
                translation = translation.without(name) or translation
        return translation

    def _check_urls(self, history: list[Message], access: Access) -> None:
        """An address can mean more to the provider than in the agent's format, such as a stored file."""
        system, messages = tidy(history, media=True)
        restore(messages, {}, ())
        conversation = Conversation(messages, [], Options(), system)
        self.target.restrict(DIALECTS[self.target.name].write_request(conversation, self.model), access)

    def _options(self, options: Options, tools: list[Tool]) -> Options:
        model, choice = self.model, options.tool_choice if tools else None
        # Models that reason take no sampling settings, and Claude takes one at most, and only up to 1.
        is_free = model.temperature is None and (model.reasoning or options.reasoning or "none") == "none"
        temperature = options.temperature
        if self.target.name == "messages" and temperature and temperature >= 1:
            temperature = None
        cap = options.max_output_tokens or DIALECTS[self.target.name].default_output_tokens
        return replace(
            options,
            temperature=temperature if is_free else None,
            top_p=options.top_p if is_free and options.temperature is None else None,
            reasoning=None if model.reasoning else options.reasoning,
            max_output_tokens=None if model.max_output_tokens else cap,
            tool_choice=Tool(function_name(choice)) if isinstance(choice, Tool) else choice,
            parallel_tool_calls=options.parallel_tool_calls if tools else None,
        )


@dataclass
class Translation:
    translator: Translator
    source: Format
    history: list[Message]  # as the agent has it
    tools: list[Tool]
    options: Options
    to_store: list[Message] | None
    left_out: tuple[str, ...] = ()  # after refusals
    lessons: tuple[tuple[str, Any], ...] = ()  # options that refusals named, to remember if this is answered
    # Set by `request`:
    _setting: int = field(default=0, init=False)
    _restored: set[str] = field(default_factory=set, init=False)
    _previous_key: str = field(default="", init=False)

    def request(self, *, stream: bool) -> Json:
        """The body for the provider, with the agent's options but not yet the user's."""
        translator, options = self.translator, self.options
        system, messages = tidy(self.history, media=MEDIA not in self.left_out)
        functions = {function.name: function for function in map(as_function, self.tools)}
        self._setting, self._previous_key = hash((system, *functions)), last_key(messages)
        refused = translator.refused_reasoning.get(self._setting, set())
        self._restored = restore(messages, translator.kept, refused)
        if EARLIER_REASONING in self.left_out:
            for message in messages:
                message.native, message.reasoning = [], ""
        conversation = Conversation(messages, list(functions.values()), options, system)
        body = DIALECTS[translator.target.name].write_request(conversation, translator.model)
        if stream and translator.target.name != "gemini":  # which has a path for that
            body["stream"] = True
        own = {name: getattr(options, name) for name in ("temperature", "reasoning", "max_output_tokens")}
        translator.target.configure(body, translator.model.model_copy(update=known(**own)))
        return body

    def after_refusal(self, status: int, words: str, *, overflow: bool) -> "Translation | None":
        """The same without the first thing that the provider's words name, if they name one."""
        for name in fallbacks.named_in(words):
            if overflow:  # Some servers count the output cap against the window.
                may_help = name == "max_output_tokens"
            else:  # A server without eyes may say so with any status.
                may_help = status in (400, 422) or (name == MEDIA and status in (404, 415, 500))
            if may_help and (less := self.without(name)):
                if not overflow and name in (given := fallbacks.given(self.options)):
                    less.lessons += ((name, given[name]),)
                return less
        return None

    def bare(self) -> "Translation | None":
        """The last try before a refusal counts as the agent's: the conversation's words and nothing else."""
        less = self
        for name in (*fallbacks.given(self.options), MEDIA, EARLIER_REASONING):
            if name not in self.left_out:
                less = less.without(name) or less
        return None if less is self else replace(less, lessons=())

    def without(self, name: str) -> "Translation | None":
        options = self.options
        if name == MEDIA:
            changes = name not in self.left_out and any(message.parts for message in self.history)
        elif name == EARLIER_REASONING:
            changes = name not in self.left_out and bool(self._restored)
        else:
            options = fallbacks.without(options, name, needs_cap=self.translator.needs_cap)
            changes = options != self.options
        if not changes:
            return None
        less = replace(self, options=options, left_out=(*self.left_out, name))
        less._restored = self._restored
        return less

    def answer(self, reply: Reply, tokens: Tokens) -> tuple[Message, KeptReply, Written]:
        """The provider's reply as the agent will know it, as it must be kept, and in the agent's format."""
        translator, said = self.translator, reply.message
        calls = [as_offered(call, self.tools) for call in said.tool_calls]
        for call in calls:
            if call.id in translator.call_ids or not CALL_ID.fullmatch(call.id):
                call.id = f"call_{secrets.token_hex(12)}"
            translator.call_ids.add(call.id)
        message = Message("assistant", said.text, said.reasoning, calls)
        key = reply_key(message, self._previous_key)
        kept = KeptReply(key, said.text, [call.id for call in said.tool_calls], said.native)
        translator.kept[key] = kept
        for lesson in self.lessons:
            is_repeated = lesson in translator.doubted_options
            (translator.refused_options if is_repeated else translator.doubted_options).append(lesson)
        if EARLIER_REASONING in self.left_out:
            translator.refused_reasoning.setdefault(self._setting, set()).update(self._restored)
        model = reply.model or translator.model.name
        answer = Answer(secrets.token_hex(12), model, message, tokens, reply.ending or "stop", _SIGNATURE)
        written = DIALECTS[self.source.name].write_reply(answer, whole)
        if self.to_store is not None:
            translator.stored[written.whole["id"]] = [*self.to_store, message]
            if len(translator.stored) > _STORED_RESPONSES:
                del translator.stored[next(iter(translator.stored))]
        return message, kept, written
