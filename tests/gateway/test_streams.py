import json
from itertools import pairwise

import pytest
from anthropic.types import Message as AnthropicMessage
from anthropic.types import RawMessageStreamEvent
from google.genai.types import GenerateContentResponse
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from harness.wire import FORMATS
from harness.wire.conversation import Answer, Message, Tokens, ToolCall
from harness.wire.sse import EventSplitter, payload
from harness.wire.translation import DIALECTS

USAGE = Tokens(input=200, output=50, cache_read=800, reasoning=30)
every_format = pytest.mark.parametrize("wire", FORMATS, ids=lambda wire: wire.name)


def render(protocol, text, arguments):
    message = Message("assistant", text, "thought", [ToolCall("a", "bash", json.dumps(arguments))])
    answer = Answer("1", "m", message, USAGE, signature="c2ln")
    written = DIALECTS[protocol].write_reply(answer, lambda text: list(filter(None, [text[:2], text[2:]])))
    return written.whole, written.events


def read(wire, events):
    reply = wire.reply()
    for event in events:
        reply.read(event)
    return reply


@every_format
@settings(derandomize=True, max_examples=60, deadline=None)
@given(text=st.text(), command=st.text(), newline=st.sampled_from(["\n", "\r\n", "\r"]), data=st.data())
def test_a_stream_cut_anywhere_reads_as_the_whole_reply(wire, text, command, newline, data):
    whole, events = render(wire.name, text, {"c": command})
    blocks = [f": ping\nevent: e\ndata: {json.dumps(event, ensure_ascii=False)}\n\n" for event in events]
    stream = "".join(blocks).replace("\n", newline).encode()
    anywhere = st.sets(st.integers(0, len(stream)), max_size=30)
    cuts = sorted({0, len(stream), *data.draw(anywhere | st.just(range(len(stream))))})
    splitter = EventSplitter()
    chunks = [*(stream[start:end] for start, end in pairwise(cuts)), b""]
    pieces = [piece for chunk in chunks for piece in splitter.feed(chunk)]
    assert b"".join(pieces) == stream
    assert [event for event in map(payload, pieces) if event] == events
    for reply in (read(wire, events), read(wire, [whole])):
        assert reply.tokens() == Tokens(input=200, output=50, cache_read=800, reasoning=30)
        assert (reply.message.text, reply.message.reasoning) == (text, "thought")
        assert [(call.name, json.loads(call.arguments)) for call in reply.message.tool_calls] == [
            ("bash", {"c": command})
        ]


@every_format
def test_no_part_of_a_stream_passes_for_a_finished_reply_with_other_counts(wire):
    _, events = render(wire.name, "text", {})
    for length in range(len(events)):
        reply = read(wire, events[:length])
        assert not reply.finish_reason or reply.tokens() in (None, read(wire, events).tokens())


@pytest.mark.parametrize(
    ("protocol", "whole_type", "event_type"),
    [
        ("chat", ChatCompletion, ChatCompletionChunk),
        ("responses", Response, ResponseStreamEvent),
        ("messages", AnthropicMessage, RawMessageStreamEvent),
        ("gemini", GenerateContentResponse, GenerateContentResponse),
    ],
)
def test_scripted_replies_are_valid_by_the_providers_own_types(protocol, whole_type, event_type):
    whole, events = render(protocol, "text", {"c": "ls"})
    assert whole_type.model_validate(whole)
    assert len(TypeAdapter(list[event_type]).validate_python(events)) > 1


def test_tool_calls_that_share_an_index_stay_apart():
    calls = [{"index": 0, "id": name, "function": {"name": "bash", "arguments": "{}"}} for name in "ab"]
    for shape in ("message", "delta"):
        reply = read(FORMATS[0], [{"choices": [{shape: {"tool_calls": calls}}]}])
        assert [(call.id, call.arguments) for call in reply.message.tool_calls] == [("a", "{}"), ("b", "{}")]


def test_anthropics_own_compaction_and_long_cache_writes_are_counted():
    start = {"input_tokens": 10, "output_tokens": 1, "cache_creation_input_tokens": 70}
    start["cache_creation"] = {"ephemeral_1h_input_tokens": 60, "ephemeral_5m_input_tokens": 10}
    iterations = [
        {"type": "compaction", "input_tokens": 1000, "output_tokens": 200},
        {"type": "message", "input_tokens": 10, "output_tokens": 5},
    ]
    end = {"input_tokens": None, "output_tokens": 5, "iterations": iterations}
    events = [{"type": "message_start", "message": {"usage": start}}, {"type": "message_delta", "usage": end}]
    assert read(FORMATS[2], events).tokens() == Tokens(1010, 205, cache_write=70, cache_write_1h=60)


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}, Tokens(10, 105)),
        ({"prompt_tokens": 10, "completion_tokens": 5, "prompt_cache_hit_tokens": 8}, Tokens(2, 5, 8)),
        ({"prompt_tokens": 0, "completion_tokens": 0}, None),
        ({"prompt_tokens": -1, "completion_tokens": "5"}, None),
    ],
)
def test_compatible_servers_ways_of_counting(usage, expected):
    assert read(FORMATS[0], [{"usage": usage}]).tokens() == expected
