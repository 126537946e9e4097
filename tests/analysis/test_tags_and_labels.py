"""Tags, descriptions and labels reach the tables, and change no identity."""

import json

import pytest
from support import write_files, write_task

from harness.errors import BadInput
from harness.tasks.discovery import load_tasks
from harness.tasks.identity import content_digest

METADATA = """
[task]
name = "org/x"
description = "Sorts things."
keywords = ["sorting"]
[metadata]
author_email = "someone@example.com"
difficulty = "hard"
tags = ["cli", "sorting"]
languages = ["c", "go"]
solution_explanation = "First read the whole file into memory, and then sort it by its second column."
[metadata.more]
x = 1
"""


def loaded(folder):
    [(_, task)] = load_tasks([folder])
    return task


@pytest.mark.parametrize(
    ("written", "tags"),
    [
        (None, []),
        ("cpu", ["cpu"]),
        (["cpu", 6502, "cpu", {"difficulty": "hard"}], ["cpu", "6502", "difficulty=hard"]),
        ({"language": ["c", "go"], "timed": True}, ["language=c", "language=go", "timed=true"]),
    ],
)
def test_tags_and_a_description_leave_the_digest_alone(tmp_path, written, tags):
    plain = loaded(write_task(tmp_path / "a/task"))
    tagged = loaded(write_task(tmp_path / "b/task", tags=written, description="Makes a file."))
    assert (tagged.tags, tagged.description) == (tags, "Makes a file.")
    assert content_digest(tagged) == content_digest(plain)


def test_nested_tags_are_refused(tmp_path):
    with pytest.raises(BadInput, match="tags: a tag is a word"):
        loaded(write_task(tmp_path, tags={"a": {"b": "c"}}))


def test_harbor_metadata_gives_tags_but_not_its_authors_or_prose(tmp_path):
    files = {"instruction.md": "Sort.", "environment/Dockerfile": "FROM x", "tests/test.sh": "true"}
    plain = loaded(write_files(tmp_path / "a/task", files | {"task.toml": 'version = "1.0"'}))
    tagged = loaded(write_files(tmp_path / "b/task", files | {"task.toml": METADATA}))
    assert tagged.tags == ["difficulty=hard", "cli", "sorting", "languages=c", "languages=go"]
    assert tagged.description == "Sorts things." and content_digest(tagged) == content_digest(plain)


def test_a_label_names_an_entry_and_keeps_its_id(play):
    plain, named = play("touch done").outcome, play("touch done", "label=Mine v2", tags=["x"]).outcome
    assert (named["entry"], named["label"], plain["label"]) == ("Mine v2", "Mine v2", None)
    assert (named["entry_id"], named["task_digest"]) == (plain["entry_id"], plain["task_digest"])
    assert json.loads(named["tags"]) == ["x"] and named["planned_at"] > plain["planned_at"]


def test_labels_in_a_sweep_of_several_entries(harness):
    plan = ["run", "-m", "suite=basics", "dry_run=true"]
    assert "new nop" in harness(*plan, "agent=oracle,nop", "label=new ${agent.name}").out
    assert "same agent=nop" in harness(*plan, "agent=oracle,nop", "label=same").out
    assert "only in their label" in harness(*plan, "agent=nop", "label=a,b").err
