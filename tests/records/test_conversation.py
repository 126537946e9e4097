import json

import pytest
from call_lines import call, result, said, turn, write_calls
from hypothesis import given, settings
from hypothesis import strategies as st
from support import REPOSITORY

from harness.records.conversation import ConversationReader, passages, read_conversation
from harness.records.layout import RunFolder

BRIEF = "Find where the parser reads numbers."


@pytest.fixture
def read(tmp_path):
    def read(*lines):
        write_calls(RunFolder(tmp_path), lines)
        return read_conversation(RunFolder(tmp_path))

    return read


def test_a_sweep_of_the_first_release_is_read():
    [path] = (REPOSITORY / "tests/records/stored/1/sweep/runs").iterdir()
    first, second = read_conversation(RunFolder(path))
    assert [(each.round, each.number, each.called.output_tokens) for each in (first, second)] == [
        (1, 1, 20),
        (1, 2, 20),
    ]
    [use] = first.tool_calls
    assert (use.name, use.result.text) == ("bash", "42\n[exit code 0]")
    assert use.summary == "echo $(($(cat start) + 1)) | tee draft ~/note"
    kinds = [passage.kind for each in (first, second) for passage in passages(each)]
    assert kinds == ["system", "user", "call", "result", "agent"]


def test_results_find_their_calls_in_any_order_and_without_ids(read):
    first, second, third = read(
        turn(said("Go"), calls=[call("a"), call("b"), call("never")]),
        turn(result("b", "B"), result("a", "A\n[image]"), calls=[call("", "read"), call("", "read")]),
        turn(result("read_1", "one"), result("read", "two"), result("a", "[cleared]")),
    )
    assert [use.result and (use.result.text[0], use.result.images) for use in first.tool_calls] == [
        ("A", 1),
        ("B", 0),
        None,
    ]
    assert [use.result.text for use in second.tool_calls] == ["one", "two"]
    assert [each.text for each in third.unpaired] == ["[cleared]"]


def test_arguments_are_shown_as_text(read):
    free_form = {"id": "c", "name": "apply_patch", "arguments": "*** Begin Patch"}
    [only] = read(turn(calls=[call("a", command="ls\npwd"), call("b", path="é", lines=[1, 2]), free_form]))
    assert [use.summary for use in only.tool_calls] == [
        "ls\npwd",
        "path: é\nlines: [1, 2]",
        "*** Begin Patch",
    ]


def test_sub_agents_are_told_apart_while_they_work_side_by_side(read):
    turns = read(
        turn(
            said("Go"),
            calls=[call("a", "Agent", prompt=BRIEF), call("b", code="await rlm('Count the files')")],
        ),
        turn(said(f"<note>Today is Monday.</note>\n{BRIEF}"), calls=[call("c")]),
        turn(result("b", "started"), calls=[call("d", "investigate", objective="why")]),
        turn(said("Count the files"), calls=[call("e")]),
        turn(result("c"), text="In lexer.py."),
        turn(said("You investigate.", "system"), said("Objective: why"), text="Because."),
        turn(result("e"), text="Nine."),
        turn(result("a"), result("d"), text="Done."),
    )
    assert [each.sub_agent for each in turns] == [0, 1, 0, 2, 1, 3, 2, 0]
    assert [passage.title for passage in passages(turns[4])] == ["sub-agent 1: result", "sub-agent 1: model"]


def test_feedback_and_compaction_that_quote_a_command_are_no_sub_agents(read):
    turns = read(
        turn(said("Go"), calls=[call("a", command="make test-all")]),
        turn(result("a"), said("Sum up."), text="I ran make test-all."),
        turn(said("Your notes: I ran make test-all."), calls=[call("b", command="make test-all")]),
        {"round": 2},
        turn(said("It is Tuesday.", "system"), said("This failed:\nmake test-all"), round=2),
    )
    assert [each.sub_agent for each in turns] == [0] * 4


@settings(derandomize=True, max_examples=30, deadline=None)
@given(data=st.data())
def test_following_a_file_as_it_grows_reads_the_same(tmp_path_factory, data):
    lines = [
        {"round": 1},
        turn(said("é"), calls=[call("a")]),
        turn(result("a")),
        {"round": 1},
        turn(said("é")),
    ]
    lines = [line | {"called": line["called"] | {"at": 0}} if "called" in line else line for line in lines]
    whole = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines).encode()
    folder = RunFolder(tmp_path_factory.mktemp("run"))
    reader, turns = ConversationReader(folder), []
    for cut in [*sorted(data.draw(st.sets(st.integers(0, len(whole))))), len(whole)]:
        folder.calls.write_bytes(whole[:cut])
        turns += reader.read()
    assert turns == read_conversation(folder)
    assert [each.interrupted for each in turns] == [True, True, False]
