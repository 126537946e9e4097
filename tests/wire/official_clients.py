"""One conversation with tools, held through each maker's own client the way that its manual shows."""

import base64
import json
from dataclasses import dataclass

from google.genai import types as gemini

SYSTEM = "Answer with a <tool_call> until you have its result."  # which a very small model needs to hear
DESCRIPTION = "Runs a shell command."
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
PNG = bytes(range(240, 256)) * 3  # whose base64 has the characters in which the two alphabets differ
PNG_BASE64 = base64.b64encode(PNG).decode()
PNG_URL = f"data:image/png;base64,{PNG_BASE64}"


@dataclass
class Heard:
    text: str
    reasoning: str
    commands: list
    ending: str
    usage: tuple  # the whole prompt, its cached part, and the output


class Talk:
    def __init__(self, client, stream, **options):
        self.client, self.stream, self.options, self.history, self.calls = client, stream, options, [], []


class ChatTalk(Talk):
    def say(self, text, image=False):
        parts = [{"type": "text", "text": text}, {"type": "image_url", "image_url": {"url": PNG_URL}}]
        self.history.append({"role": "user", "content": parts if image else text})

    def give(self, results):
        for call, text in zip(self.calls, results, strict=True):
            self.history.append({"role": "tool", "tool_call_id": call.id, "content": text})

    async def ask(self):
        tool = {"name": "bash", "description": DESCRIPTION, "parameters": SCHEMA}
        request = {"model": "asked", "messages": [{"role": "system", "content": SYSTEM}, *self.history]}
        request |= {"tools": [{"type": "function", "function": tool}]} | self.options
        completions = self.client.chat.completions
        if self.stream:
            async with completions.stream(**request, stream_options={"include_usage": True}) as events:
                await events.until_done()
                reply = events.current_completion_snapshot
        else:
            reply = await completions.create(**request)
        message, usage = reply.choices[0].message, reply.usage
        self.calls = message.tool_calls or []
        # Without the reasoning, for which the format has no field.
        self.history.append({"role": "assistant", "content": message.content})
        self.history[-1]["tool_calls"] = [call.model_dump() for call in self.calls]
        return Heard(
            message.content or "",
            getattr(message, "reasoning_content", ""),
            [json.loads(call.function.arguments) for call in self.calls],
            reply.choices[0].finish_reason,
            (usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens, usage.completion_tokens),
        )


class ResponsesTalk(Talk):
    def say(self, text, image=False):
        parts = [{"type": "input_text", "text": text}, {"type": "input_image", "image_url": PNG_URL}]
        self.history.append({"role": "user", "content": parts if image else text})

    def give(self, results):
        for call, text in zip(self.calls, results, strict=True):
            self.history.append({"type": "function_call_output", "call_id": call.call_id, "output": text})

    async def ask(self):
        tool = {"type": "function", "name": "bash", "description": DESCRIPTION, "parameters": SCHEMA}
        request = {"model": "asked", "instructions": SYSTEM, "input": self.history, "tools": [tool]}
        if self.stream:
            async with self.client.responses.stream(**request, **self.options) as events:
                reply = [event async for event in events][-1].response
        else:
            reply = await self.client.responses.create(**request, **self.options)
        self.id, self.calls = reply.id, [item for item in reply.output if item.type == "function_call"]
        self.history += reply.output
        return Heard(
            reply.output_text,
            "".join(item.summary[0].text for item in reply.output if item.type == "reasoning"),
            [json.loads(call.arguments) for call in self.calls],
            reply.incomplete_details.reason if reply.incomplete_details else reply.status,
            (
                reply.usage.input_tokens,
                reply.usage.input_tokens_details.cached_tokens,
                reply.usage.output_tokens,
            ),
        )


class MessagesTalk(Talk):
    def say(self, text, image=False):
        source = {"type": "base64", "media_type": "image/png", "data": PNG_BASE64}
        parts = [{"type": "text", "text": text}, {"type": "image", "source": source}]
        self.history.append({"role": "user", "content": parts if image else text})

    def give(self, results):
        blocks = [
            {"type": "tool_result", "tool_use_id": call.id, "content": text}
            for call, text in zip(self.calls, results, strict=True)
        ]
        self.history.append({"role": "user", "content": blocks})

    async def ask(self):
        tool = {"name": "bash", "description": DESCRIPTION, "input_schema": SCHEMA}
        request = {"model": "asked", "system": SYSTEM, "messages": self.history, "tools": [tool]}
        request |= {"max_tokens": 16000} | self.options
        if self.stream:
            async with self.client.messages.stream(**request) as events:
                reply = await events.get_final_message()
        else:
            reply = await self.client.messages.create(**request)
        self.calls, usage = [block for block in reply.content if block.type == "tool_use"], reply.usage
        self.history.append({"role": "assistant", "content": reply.content})
        prompt = usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens
        return Heard(
            "".join(block.text for block in reply.content if block.type == "text"),
            "".join(block.thinking for block in reply.content if block.type == "thinking"),
            [call.input for call in self.calls],
            reply.stop_reason,
            (prompt, usage.cache_read_input_tokens, usage.output_tokens),
        )


class GeminiTalk(Talk):
    def say(self, text, image=False):
        images = [gemini.Part.from_bytes(data=PNG, mime_type="image/png")] if image else []
        self.history.append(gemini.Content(role="user", parts=[gemini.Part(text=text), *images]))

    def give(self, results):
        parts = [  # These carry no id.
            gemini.Part.from_function_response(name=call.name, response={"output": text})
            for call, text in zip(self.calls, results, strict=True)
        ]
        self.history.append(gemini.Content(role="user", parts=parts))

    async def ask(self):
        tool = gemini.FunctionDeclaration(name="bash", description=DESCRIPTION, parameters=SCHEMA)
        config = {"system_instruction": SYSTEM, "tools": [{"function_declarations": [tool]}]} | self.options
        request = {"model": "asked", "contents": self.history, "config": config}
        if self.stream:
            chunks = [chunk async for chunk in await self.client.models.generate_content_stream(**request)]
        else:
            chunks = [await self.client.models.generate_content(**request)]
        self.history += (contents := [chunk.candidates[0].content for chunk in chunks])
        parts, usage = [part for content in contents for part in content.parts], chunks[-1].usage_metadata
        self.calls = [part.function_call for part in parts if part.function_call]
        output = usage.candidates_token_count + usage.thoughts_token_count
        return Heard(
            "".join(part.text or "" for part in parts if not part.thought),
            "".join(part.text for part in parts if part.thought),
            [call.args for call in self.calls],
            chunks[-1].candidates[0].finish_reason.value,
            (usage.prompt_token_count, usage.cached_content_token_count, output),
        )


TALKS = {"chat": ChatTalk, "responses": ResponsesTalk, "messages": MessagesTalk, "gemini": GeminiTalk}


async def begin(run, protocol, *, stream=False, **options):
    return TALKS[protocol](await run.client(protocol), stream, **options)
