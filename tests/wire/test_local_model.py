"""The makers' own clients on a real model, through translation to `chat`.

Runs when LOCAL_MODEL_URL names a server whose model can call tools, such as llama.cpp's with `--jinja`.
"""

import os

import pytest
from wire.official_clients import begin

from harness.records.conversation import read_conversation

URL = os.environ.get("LOCAL_MODEL_URL")


@pytest.mark.skipif(not URL, reason="LOCAL_MODEL_URL is not set")
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("agent", ["messages", "responses", "gemini"])
async def test_a_conversation_with_a_tool_call(rig, agent, stream):
    provider = {"base_url": URL, "api_key_env": None, "protocols": ["chat"]}
    run = rig.open(provider=provider, temperature=0, max_output_tokens=60)
    talk = await begin(run, agent, stream=stream)
    talk.say('Call the bash function with the command "cat secret.txt".')
    first = await talk.ask()
    assert first.commands == [{"command": "cat secret.txt"}]
    talk.give(["pineapple"])
    talk.say("Now tell me the word that the command printed.")  # Unasked, a small model may just call again.
    second = await talk.ask()
    assert "pineapple" in second.text

    assert read_conversation(run.folder)[0].tool_calls[0].result.text == "pineapple"
    for heard, call in zip((first, second), run.calls, strict=True):
        prompt = call.input_tokens + call.cache_read_tokens
        assert (call.protocol, *heard.usage) == ("chat", prompt, call.cache_read_tokens, call.output_tokens)
    # The server found the first call's prompt in its cache, so the history was sent again unchanged.
    assert second.usage[0] > second.usage[1] >= first.usage[0]
