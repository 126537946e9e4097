"""A task's files, a config and the command line mean what was typed, or the line to correct is named."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import write_files

from harness.config.compose import compose_jobs
from harness.errors import BadInput
from harness.schema import unknown_key
from harness.tasks.discovery import load_tasks
from harness.tasks.harbor.keys import read_keys
from harness.tasks.native import TaskKeys
from harness.tasks.typed_yaml import YamlFile, read_yaml

GRADE = "grade: {command: make}\n"


def read(folder, text):
    file = YamlFile(write_files(folder, {"task.yaml": text.encode()}) / "task.yaml")
    return file.parse(TaskKeys, file.read(TaskKeys))


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("gates:\n- command: ! grep -q TODO a.py", "single quotes"),
        ("gates:\n- command: !grep x", "single quotes"),
        ("gates:\n- command: [ -f done ]", "single quotes"),
        ("gates:\n- command: { make; }", "single quotes"),
        ("gates:\n- command: echo a: b", "quote any value"),
        ("gates:\n- command: grep ' # x' a.py", "single quotes"),
        ('gates:\n- command: "grep \\bx a.py"', "backspace"),
        ("gates:\n- command:\xa0x\n  name: y", "Line 2 has a no-break space"),
        ("\n```yaml", "Remove the ```"),
        ("gates:\n- name: issue #12", "single quotes"),
        ("gates:\n\t- command: x", "spaces, not tabs"),
        ("gates:\n- {command: x, max_retries: true}", "valid integer"),
        ("gates:\n- {command: x, timeout: 1}", "did you mean 'timeout_s'"),
        ("\ninstruction: Fix issue #12 in a.py", "single quotes"),
        ("\ninstruction: Count the # signs", "single quotes"),
        ("\ninstruction: Fix issue\n  #12 in a.py", "single quotes"),
        ("\ninstruction: #12 is broken", "single quotes"),
        ("limits:\n  timeout_s:", "has no value"),
        ("limits:\n  timeout_s: 1:30", "valid number"),
        ("ignore:\n- *.o", "quote any value"),
        ("\nignore: build, target", r"write \[build, target\]"),
    ],
)
def test_what_yaml_would_misread_is_refused_with_its_line_and_the_fix(tmp_path, text, fix):
    with pytest.raises(BadInput, match=fix) as refusal:
        read(tmp_path, f"{text}\n{GRADE}")
    assert "task.yaml" in str(refusal.value) and "line 2" in str(refusal.value).lower()


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("limits: {max_tokens: 1e6, timeout_s: 0600}", {"limits": {"max_tokens": 10**6, "timeout_s": 600}}),
        ("limits: {max_tokens: 2_000, max_turns: null}", {"limits": {"max_tokens": 2000, "max_turns": None}}),
        ("protect: tests/\nignore:\nlimits:\ndescription:", {"protect": ["tests/"]}),
        ("ignore: [1.10, no, 2024-01-01]", {"ignore": ["1.10", "no", "2024-01-01"]}),
        ("instruction: Fix a#b  # a remark", {"instruction": "Fix a#b"}),
        ("instruction: |\n  ! Fix #12", {"instruction": "! Fix #12\n"}),
        ("gates: {command: true, private: yes}", {"gates": [{"command": "true", "private": True}]}),
        (
            "gates: [&a {command: x}, {<<: *a, name: 2}]",
            {"gates": [{"command": "x"}, {"command": "x", "name": "2"}]},
        ),
    ],
)
def test_a_value_is_read_as_its_key_wants(tmp_path, text, meant):
    assert read(tmp_path, f"{text}\n{GRADE}") == TaskKeys(**meant, grade={"command": "make"})


@given(st.lists(st.sampled_from([*"!#:[]{},*|-01.", " ", " ", "a", "no", "e6"]), min_size=1, max_size=6))
def test_an_instruction_arrives_whole_or_not_at_all(tmp_path_factory, pieces):
    typed = " ".join("".join(pieces).split())
    if not typed.startswith(("|", "#")):  # a block, or a comment and no instruction
        try:
            keys = read(tmp_path_factory.getbasetemp(), f"instruction: {typed}\n{GRADE}")
        except BadInput:
            return
        assert (keys.instruction or "") == typed


@given(st.recursive(st.none() | st.booleans() | st.integers() | st.text("ab 01#!:'\n"), st.lists))
def test_json_reads_as_json(tmp_path_factory, value):
    folder = write_files(tmp_path_factory.getbasetemp(), {"a.yaml": json.dumps({"key": value}).encode()})
    assert read_yaml(folder / "a.yaml") == {"key": value}


def test_a_suite_takes_numbers_as_names_and_names_the_line_of_a_slip(tmp_path):
    suite = f"name: 1.10\ntasks:\n- name: 2048\n  instruction: Go\n  {GRADE}- name: other\n  netwrok: none\n"
    path = write_files(tmp_path, {"suite.yaml": suite}) / "suite.yaml"
    assert [task.key for _, task in load_tasks([path], only=["2048"])] == ["1.10/2048"]
    with pytest.raises(BadInput, match=r"task 2: unknown key 'netwrok' .* line 7"):
        load_tasks([path])


def compose(folder, text, *arguments):
    write_files(folder, {"agent/mine.yaml": text})
    return compose_jobs(["agent=mine", *arguments], config_dir=folder)[0]["agent"]


def test_an_agents_file_and_overrides_keep_text_as_typed(tmp_path):
    text = (
        "version: 2\ncli:\n  env: {DEBUG: 1, V: 1.10, A: off, B: True}\n  files: {a.json: {p: 0.70, n: 1e6}}"
    )
    agent = compose(tmp_path, text, "agent.cli.env.W=2.50", "agent.cli.env.X=true", "agent.cli.env={Y:1.10}")
    typed = {"DEBUG": "1", "V": "1.10", "A": "off", "B": "True", "W": "2.50", "X": "true", "Y": "1.10"}
    assert (agent["version"], agent["cli"]["env"]) == ("2", typed)
    assert yaml.safe_dump(agent["cli"]["files"]) == "a.json:\n  n: 1000000\n  p: 0.7\n"


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("files: {a.json: {mode: off}}", "Write 'off' for the text, or false"),
        ("files: {a.json: {mode: 0600}}", "Write '0600'"),
        ("instal: x", "did you mean 'install'"),
    ],
)
def test_a_slip_in_an_agents_file_is_named(tmp_path, line, fix):
    with pytest.raises(BadInput, match=rf"mine\.yaml, line 2: .*{fix}"):
        compose(tmp_path, f"cli:\n  {line}")


@pytest.mark.parametrize("size", ["2GB", "2 GiB", "2Gi", "2048mb"])
def test_toml_keeps_text_as_typed(tmp_path, size):
    text = f'[environment]\nmemory = "{size}"\ncpus = 1.50\nenv = {{V = 1.10, D = 1, B = true}}'
    keys = read_keys(write_files(tmp_path, {"task.toml": text}) / "task.toml").environment
    assert (keys.memory_mb, keys.cpus, keys.env) == (2048, 1.5, {"V": "1.10", "D": "1", "B": "true"})


@pytest.mark.parametrize("line", ["timeout_secs = 1", 'timeout_sec = "soon"'])
def test_a_slip_in_toml_names_its_line(tmp_path, line):
    with pytest.raises(BadInput, match="on line 4"):
        read_keys(
            write_files(tmp_path, {"t.toml": f"[agent]\ntimeout_sec = 1\n[verifier]\n{line}"}) / "t.toml"
        )


@pytest.mark.parametrize(
    ("key", "known", "is_close"),
    [
        ("headers", "patience_s", False),
        ("tags", "image", False),
        ("disk", "disk_mb", True),
        ("CPU", "cpus", True),
    ],
)
def test_only_a_close_key_is_suggested(key, known, is_close):
    assert ("did you mean" in unknown_key(key, [known])) == is_close
