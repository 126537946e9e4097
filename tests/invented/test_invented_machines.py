"""Invented machines, built natively. The cheats and `harness check` play them in containers."""

import functools
import gzip
import itertools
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
from case_file import Case, CaseFile, CaseGroup  # noqa: E402
from description import HIDDEN, RULES, TEMPLATE, Description, rules_of  # noqa: E402
from experiments import UNITS  # noqa: E402

pytestmark = pytest.mark.xdist_group("invented")


@functools.cache
def machine(name):
    """A bundled task's description and requests. Its seed is its name."""
    description = Description(**json.loads((CONSOLES / name / "solution/description.json").read_text()))
    return description, invent.requests_for(description, name)


@pytest.fixture
def description():
    return machine(BUNDLED[0])[0]


@pytest.fixture
def requests():
    return machine(BUNDLED[0])[1]


@pytest.fixture(scope="module")
def rivals(tmp_path_factory):
    return vetting.Rivals(machine(BUNDLED[0])[0], tmp_path_factory.mktemp("rivals"))


def contents(folder):
    files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    own = {
        name: data for name, data in files.items() if name.split("/")[0] not in [*invent.SHARED, "task.yaml"]
    }
    return {name: gzip.decompress(data) if name.endswith(".gz") else data for name, data in own.items()}


@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_task_is_what_the_template_and_the_generator_give(tmp_path_factory, tmp_path, name):
    description, requests = machine(name)
    reference = vetting.reference(description, tmp_path_factory.mktemp(name))
    invent.write_task(tmp_path, name, description, invent.answered(requests.traces, reference))
    assert contents(tmp_path) == contents(CONSOLES / name), f"run: harness new {name} --invent {name}"


@pytest.mark.slow
@pytest.mark.parametrize("name", BUNDLED)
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


def test_what_the_agent_reads_does_not_depend_on_the_hidden_rules(description):
    other = description.redrawn(random.Random(0), HIDDEN)
    assert other != description
    for file in TEMPLATE / "instruction.md", *(TEMPLATE / "workspace").iterdir():
        assert description.render(file, description.rules) == other.render(file, other.rules)


def answered(rivals, description, checks):
    answers = iter(rivals.answers(description, [request for check in checks for request in check.requests]))
    return [
        CaseGroup(check.stage, check.name, cases=[Case(each, next(answers)) for each in check.requests])
        for check in checks
    ]


def first_cases(checks, stage, count):
    return [check._replace(requests=check.requests[:count]) for check in checks if check.stage == stage]


def test_no_answer_of_the_grade_is_in_the_traces_or_the_gate(rivals, description, requests):
    traces, gate, grade = (
        {case.answer for test in answered(rivals, description, checks) for case in test.cases}
        for checks in requests
    )
    assert not grade & (traces | gate)


def test_the_build_that_is_vetted_answers_as_the_reference_does(rivals, description, requests, tmp_path):
    other = description.redrawn(random.Random(0), [*invent.DOCUMENTED, *HIDDEN])
    asked = [request for check in requests.grade for request in check.requests]
    assert rivals.answers(other, asked) == vetting.reference(other, tmp_path).answers(asked)


@pytest.mark.parametrize("option", range(max(map(len, RULES.values()))))
def test_the_back_ends_agree_on_every_option_in_the_library(rivals, description, requests, option):
    other = description.changed({rule: option % len(options) for rule, options in RULES.items()})
    checks = first_cases(requests.gate, "alone", 1) + first_cases(requests.gate, "documented", option < 4)
    vetting.compare_back_ends(other, answered(rivals, other, checks))


def failed_tests(rivals, description, checks, unsolved):
    """The names of those that an emulator fails which has every rule of these units wrong."""
    rules = [rule for unit in unsolved for rule in rules_of(unit)]
    wrong = description.changed({rule: (description.choices[rule] + 1) % len(RULES[rule]) for rule in rules})
    pairs = zip(answered(rivals, description, checks), answered(rivals, wrong, checks), strict=True)
    return {right.name for right, got in pairs if right.cases != got.cases}


def test_the_specification_alone_earns_the_documented_stage(rivals, description, requests):
    failed = failed_tests(rivals, description, requests.grade, HIDDEN)
    stages = {check.stage for check in requests.grade if check.name not in failed}
    assert not failed & {check.name for check in requests.grade if check.stage == "documented"}
    assert stages <= {"documented", "first steps"}


@pytest.mark.parametrize("unit", HIDDEN)
def test_a_wrong_unit_loses_only_the_tests_that_depend_on_it(rivals, description, requests, unit):
    assert list(UNITS) == HIDDEN
    above = [unit, *{"memory": ["cache", "ahead", "arbiter"], "cache": ["ahead"]}.get(unit, [])]
    failed = failed_tests(rivals, description, requests.grade, [unit])
    assert all(name.startswith("program") or any(each in name for each in above) for name in failed)
    tests = answered(rivals, description, requests.grade)
    lost = dict.fromkeys(test for test in tests if test.name in failed)
    assert 0.3 < score(CaseFile(tests, weights=invent.generate.WEIGHTS), lost) < 0.7


def test_vetting_finds_a_rule_that_the_grade_does_not_try(rivals, description, requests):
    lacking = requests._replace(grade=[check for check in requests.grade if check.name == "SET"])
    assert not vetting.flaw(rivals, description, requests, "blitter")
    assert "would lose no credit" in vetting.flaw(rivals, description, lacking, "blitter")


def test_vetting_finds_traces_that_leave_a_unit_open(rivals, description, requests):
    thin = requests._replace(traces=first_cases(requests.traces, "first steps", 30))
    assert not vetting.flaw(rivals, description, requests, "mixer")
    assert "traces contradict" in vetting.flaw(rivals, description, thin, "sampler")


@pytest.mark.parametrize("unit", ["multiplier", "predictor", "cache"])
def test_the_search_for_rivals_finds_one_just_when_trying_them_all_does(rivals, description, requests, unit):
    free = [rules_of(unit)[0], f"{unit}_limit", f"{unit}_switch"]
    asked = random.Random(0).sample(vetting.own_requests(requests.traces, unit), 24)

    def serials(machine):
        return rivals.traces(machine, asked).splitlines()[1::2]

    truth, every = serials(description), itertools.product(*(range(len(RULES[rule])) for rule in free))
    machines = [description.changed(dict(zip(free, options, strict=True))) for options in every]
    least = min(sum(map(str.__ne__, serials(each), truth)) for each in machines if each != description)
    traces = rivals.traces(description, asked)
    assert not least or not rivals.survivor(description, free, traces, least)
    found = description.changed(rivals.survivor(description, free, traces, least + 1))
    assert found != description
    assert sum(map(str.__ne__, serials(found), truth)) == least


def test_vetting_finds_back_ends_that_disagree(rivals, description, requests):
    [test] = answered(rivals, description, requests.gate[:1])
    test.cases[0] = Case(test.cases[0].request, test.cases[0].answer + "0")
    with pytest.raises(vetting.BackEndsDisagree):
        vetting.compare_back_ends(description, [test])
