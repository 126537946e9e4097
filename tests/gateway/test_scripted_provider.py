import json

import openai
import pytest

from harness.scripted.script import Script
from harness.scripted.server import ScriptedProvider
from harness.scripted.shell_tools import shell_call
from harness.wire.conversation import Message, ToolCall

SCRIPT = Script(
    scenes=[
        {"task": "parser", "prompt": "failed", "turns": [{"text": "repair"}]},
        {"task": "parser", "round": 1, "turns": [{"text": "first"}, {"text": "second"}]},
        {"task": "loop", "turns": [{"text": "once"}, {"text": "again", "repeat": True}]},
    ]
)
REPLY = [Message("assistant"), Message("assistant"), Message("tool")]


def prompt(text):
    return [Message("user", text)]


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ([Message("system", "loop"), *prompt("context"), *prompt("the parser")], "first"),
        (prompt("parser") + REPLY, "second"),
        (prompt("parser") + REPLY + prompt("<system-reminder>\nfailed</system-reminder>"), "second"),
        (prompt("parser") + REPLY * 2, "Done."),
        (prompt("parser") + REPLY + prompt("a gate failed"), "repair"),
        (prompt("parser") + REPLY + prompt("keep going"), "Done."),
        (prompt("loop"), "once"),
        (prompt("loop") + REPLY * 9, "again"),
        ([], "Done."),
    ],
)
def test_the_turn_follows_from_the_history_alone(history, expected):
    assert SCRIPT.next_turn(history).text == expected


def function(name, arguments):
    return ToolCall("", name, json.dumps(arguments))


def schema(**types):
    return {"properties": {name: {"type": kind} for name, kind in types.items()}, "required": list(types)}


@pytest.mark.parametrize(
    ("tool", "expected"),
    [
        ({"name": "Bash", "input_schema": schema(command="string")}, function("Bash", {"command": "ls"})),
        (
            {"name": "exec_command", "parameters": schema(cmd="string")},
            function("exec_command", {"cmd": "ls"}),
        ),
        ({"function": {"name": "ipython"}}, function("ipython", {"code": "%%bash\nls"})),
        (
            {"name": "run_shell_command", "parametersJsonSchema": schema(command="string", why="string")},
            function("run_shell_command", {"command": "ls", "why": "Run the command"}),
        ),
        (
            {"type": "namespace", "name": "functions", "tools": [{"type": "custom", "name": "exec"}]},
            ToolCall("", "exec", 'text(await tools.exec_command({"cmd": "ls"}))', "functions", "free_text"),
        ),
        ({"name": "read"}, None),
    ],
)
def test_a_command_is_sent_as_the_shell_tool_on_offer(tool, expected):
    assert shell_call([{"name": "edit"}, tool], "ls") == expected


def test_it_serves_blocking_code_from_a_thread(tmp_path):
    (tmp_path / "m.yaml").write_text("turns: [{text: hello, usage: {input: 7, output: 3}}]")
    with (
        ScriptedProvider(tmp_path).in_thread() as provider,
        openai.OpenAI(base_url=provider.base_url, api_key="any") as client,
    ):
        assert client.responses.create(model="m", input="hi").output_text == "hello"
    assert (provider.served["calls"], provider.served["input"], provider.served["output"]) == (1, 7, 3)
    assert [seen.body["input"] for seen in provider.requests] == ["hi"]
