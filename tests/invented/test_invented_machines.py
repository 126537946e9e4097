"""Invented machines, built natively. The cheats and `harness check` play them in containers."""

import dataclasses
import functools
import gzip
import json
import random
import shutil
import sys

import pytest
from support import REPOSITORY

CONSOLES = REPOSITORY / "tasks/consoles"
BUNDLED = sorted(path.name for path in CONSOLES.glob("invented-*"))
sys.path.insert(0, str(CONSOLES / "_invent"))

import invent  # noqa: E402 (puts the modules below on the path)
import vetting  # noqa: E402
from case_feedback import score  # noqa: E402
from case_file import Case, CaseFile  # noqa: E402
from description import HIDDEN, RULES, TEMPLATE, Description  # noqa: E402
from experiments import UNITS  # noqa: E402

pytestmark = pytest.mark.xdist_group("invented")


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """machine("invented-1") is that task's description and cases. Its seed is its name."""

    @functools.cache
    def get(name):
        description = Description(**json.loads((CONSOLES / name / "solution/description.json").read_text()))
        return description, invent.cases_for(description, name, tmp_path_factory.mktemp(name))

    return get


@pytest.fixture(scope="module")
def rivals(machine, tmp_path_factory):
    return vetting.Rivals(machine(BUNDLED[0])[0], tmp_path_factory.mktemp("rivals"))


@pytest.fixture
def cases(machine):
    return machine(BUNDLED[0])[1]


def contents(folder):
    files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    own = {
        name: data for name, data in files.items() if name.split("/")[0] not in [*invent.SHARED, "task.yaml"]
    }
    return {name: gzip.decompress(data) if name.endswith(".gz") else data for name, data in own.items()}


@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_task_is_what_the_template_and_the_generator_give(machine, tmp_path, name):
    description, cases = machine(name)
    invent.write_task(tmp_path, name, description, cases.traces)
    assert contents(tmp_path) == contents(CONSOLES / name), f"run: harness new {name} --invent {name}"


@pytest.mark.parametrize(
    "name", [BUNDLED[0], *(pytest.param(n, marks=pytest.mark.slow) for n in BUNDLED[1:])]
)
def test_its_seed_invents_the_same_task_anywhere(harness, tmp_path, name):
    made = harness("new", "my machines/one", "--invent", name)
    assert made.code == 0, made.err
    assert contents(tmp_path / "my machines/one") == contents(CONSOLES / name)
    assert harness("run", "tasks=my machines", "agent=oracle").outcome["score"] == 1


def test_bad_requests_are_refused_before_any_work(harness, tmp_path, monkeypatch):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/notes").write_text("mine")
    assert "already exists" in harness("new", "taken", "--invent", "1").err
    assert "needs a seed" in harness("new", "fresh", "--invent", "").err
    monkeypatch.setattr(shutil, "which", lambda name: None)
    assert "gcc or clang" in harness("new", "fresh", "--invent", "1").err
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["notes", "taken"]


def test_what_the_agent_reads_does_not_depend_on_the_hidden_rules(machine):
    description, _ = machine(BUNDLED[0])
    other = description.redrawn(random.Random(0), HIDDEN)
    assert other != description
    for file in TEMPLATE / "instruction.md", *(TEMPLATE / "workspace").iterdir():
        assert description.render(file, description.rules) == other.render(file, other.rules)


def test_no_answer_of_the_grade_is_in_the_traces_or_the_gate(cases):
    known = {case.answer for test in [*cases.traces, *cases.gate] for case in test.cases}
    assert not known & {case.answer for test in cases.grade for case in test.cases}


@pytest.mark.parametrize("option", range(max(map(len, RULES.values()))))
def test_the_back_ends_agree_on_every_option_in_the_library(tmp_path, option):
    choices = {rule: option % len(options) for rule, options in RULES.items()}
    description = dataclasses.replace(Description.draw(random.Random(option)), choices=choices)
    counts = dict.fromkeys(invent.generate.CASES, 0) | {"documented": 1, "alone": 1}
    checks = invent.generate.checks_for(random.Random(option), description.opcodes, counts)
    reference = vetting.build(description, tmp_path, description.rules)
    vetting.compare_back_ends(description, invent.answered(checks, reference))


def failed_tests(rivals, tests, unsolved):
    """For an emulator that is right but for these units, which it leaves off."""

    def without_them(case):
        units, rest = case.request.removeprefix("units=").split(" ", 1)
        kept = int(units, 16) & ~sum(1 << HIDDEN.index(unit) for unit in unsolved)
        return case._replace(request=f"units={kept:x} {rest}")

    return {
        test for test in tests if not all(rivals.right([({}, without_them(case)) for case in test.cases]))
    }


def test_the_specification_alone_earns_one_stage(rivals, cases):
    failed = failed_tests(rivals, cases.grade, HIDDEN)
    assert {test.stage for test in cases.grade if test not in failed} == {"documented"}


@pytest.mark.parametrize("unit", HIDDEN)
def test_a_unit_left_out_loses_the_tests_that_have_it_on_and_no_others(rivals, cases, unit):
    assert list(UNITS) == HIDDEN
    with_it = {test for test in cases.grade if unit in test.name or test.stage == "everything"}
    with_it -= {test for test in with_it if test.stage == "documented"}
    failed = failed_tests(rivals, cases.grade, [unit])
    assert failed == with_it
    assert 0.65 < score(CaseFile(list(cases.grade)), dict.fromkeys(failed)) < 0.7


def first_cases(tests, stage, count):
    return [dataclasses.replace(test, cases=test.cases[:count]) for test in tests if test.stage == stage]


def test_vetting_finds_a_rule_that_the_grade_does_not_try(rivals, cases):
    lacking = cases._replace(grade=[test for test in cases.grade if test.name == "SET"])
    assert list(vetting.ungraded_rules(rivals, cases, "blitter")) == []
    assert "loses no credit" in next(vetting.ungraded_rules(rivals, lacking, "blitter")).reason


def test_vetting_finds_traces_that_leave_a_unit_open(rivals, cases):
    thin = cases._replace(traces=first_cases(cases.traces, "first steps", 1))
    assert "traces contradict" in next(vetting.faint_rules(rivals, thin, "sampler")).reason
    assert "fits the traces but not" in next(vetting.misleading_rivals(rivals, thin, "sampler")).reason
    assert list(vetting.misleading_rivals(rivals, cases, "sampler")) == []


def test_vetting_finds_back_ends_that_disagree(rivals, cases):
    [request, answer] = cases.gate[0].cases[0]
    wrong = dataclasses.replace(cases.gate[0], cases=[Case(request, answer + "0")])
    with pytest.raises(vetting.BackEndsDisagree):
        vetting.compare_back_ends(rivals.description, [wrong])
