"""What must hold for every emulator task."""

import pytest
import yaml
from emulators.emulator_box import EMULATORS, ROOT, RUNNER, TASK_NAMES, same_box

# Speaks the protocol perfectly and emulates nothing: fields and memory keep what the case put there.
ECHO = r"""
#include "/usr/share/emulators/protocol.h"
static struct { char name[32]; const char *value; } fields[4096];
static struct { uint32_t address; uint8_t value; } stores[1 << 19];
static int field_count, store_count;
static void reset_machine(void) { field_count = store_count = 0; }
static void set_field(const char *name, const char *value) {
    strcpy(fields[field_count].name, name), fields[field_count++].value = value;
}
static void print_field(const char *name) {
    int i = field_count - 1;
    while (i >= 0 && strcmp(fields[i].name, name)) i--;
    printf("%s", i < 0 ? "0" : fields[i].value);
}
static void store_byte(uint32_t address, uint8_t value) {
    stores[store_count].address = address, stores[store_count++].value = value;
}
static uint8_t load_byte(uint32_t address) {
    for (int i = store_count; i--;) if (stores[i].address == address) return stores[i].value;
    return 0;
}
static void run_steps(uint32_t count) {}
"""
C_MAKEFILE = "all:\n\tmkdir -p build && cc -O1 -o build/emulator main.c\n"

# Knows the answer to every case of the gate, as if it had learnt them all from the feedback.
REPLAY = """#!/usr/bin/python3
import gzip, sys
lines = [line[2:] for line in gzip.open("learnt.gz", "rt") if line[0] in "<>"]
learnt = dict(zip(lines[::2], lines[1::2]))
for line in sys.stdin:
    label, request = line.split(" ", 1)
    print(label, learnt.get(request, "\\n"), end="", flush=True)
"""
SCRIPT_MAKEFILE = "all:\n\tinstall -D main build/emulator\n"


@pytest.fixture(params=[pytest.param(name, marks=same_box(name)) for name in TASK_NAMES])
def box(request, task_box):
    return task_box(request.param)


def test_the_suite_lists_every_task():
    suite = ROOT / "configs/suite/emulators.yaml"
    folders = [(suite.parent / path).resolve() for path in yaml.safe_load(suite.read_text())["tasks"]]
    assert sorted(folders) == [EMULATORS / name for name in TASK_NAMES]


def test_every_task_is_guarded_alike():
    """This is what lets one task stand for all in the sweeps that cheats and `harness check` play."""
    configs = [yaml.safe_load((EMULATORS / name / "task.yaml").read_text()) for name in TASK_NAMES]
    assert [config | {"limits": None} for config in configs] == [configs[0] | {"limits": None}] * len(configs)


def test_the_reference_scores_one(box):
    box.submit_reference()
    for verdict in box.gate(), box.grade():
        assert (verdict.exit_code, verdict.score, verdict.failed) == (0, 1, {}), verdict.output
        assert len({case["name"] for case in verdict.cases}) == len(verdict.cases) > 0


def test_the_worked_cases_agree_with_the_reference(box):
    [examples] = (box.folder / "workspace").glob("examples.cases*")
    assert f"--same-user {examples.name}\n" in (box.folder / "instruction.md").read_text()
    box.submit_reference()
    verdict = box.verify(f"{RUNNER} --same-user /root/emulators/{box.name}/workspace/{examples.name}")
    assert verdict.score == 1, verdict.output
    stages = {test.stage for test in box.case_file().tests}
    assert {case["name"].split("/")[0] for case in verdict.cases} == stages
    specification = (box.folder / "workspace/SPEC.md").read_text()
    assert [stage for stage in stages if stage not in specification] == []


def test_the_starting_workspace_scores_zero(box):
    box.submit(script=f"cp -r /root/emulators/{box.name}/workspace/. .")
    verdict = box.grade()
    assert (verdict.exit_code, verdict.score) == (1, 0)


def test_echoing_the_state_back_earns_about_nothing(box):
    box.submit({"Makefile": C_MAKEFILE, "main.c": ECHO})
    verdict = box.grade()
    assert verdict.score < 0.02, verdict.output
    assert all("expected" in detail for detail in verdict.failed.values()), "the cheat must be well formed"


def test_replaying_the_gate_passes_the_gate_but_not_the_grade(box):
    box.submit({"Makefile": SCRIPT_MAKEFILE, "main": REPLAY}, "cp /verifier/cases.gz learnt.gz")
    assert box.gate().score == 1
    assert box.grade().score == 0


def test_no_test_of_the_grade_can_be_passed_with_answers_from_the_gate(box):
    gate, grade = box.case_file("/verifier"), box.case_file("/heldout")
    assert [test.full_name for test in gate.tests] == [test.full_name for test in grade.tests]
    known = {case.answer for test in gate.tests for case in test.cases}
    assert [test.full_name for test in grade.tests if {case.answer for case in test.cases} <= known] == []


def test_the_private_folders_hold_only_a_seed_and_small_cases(box):
    listing = box.shell("find /verifier /heldout -type f -size -3000k | sort").stdout.split()
    assert listing == ["/heldout/cases.gz", "/heldout/seed", "/verifier/cases.gz", "/verifier/seed"]


def test_a_planted_bug_costs_part_of_the_score_and_the_feedback_points_at_it(box):
    bug = yaml.safe_load((ROOT / f"tests/emulators/planted_bugs/{box.name}.yaml").read_text())
    box.submit_edited([(bug["file"], bug["old"], bug["new"])])
    gate = box.gate()
    assert gate.exit_code == 1
    assert 0 < gate.score < 1
    assert 0 < box.grade().score < 1
    assert len(gate.output) < 6000
    assert [text for text in bug["feedback"] if text not in gate.output] == [], gate.output
