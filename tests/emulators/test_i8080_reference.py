"""The i8080 reference against work that is not ours: the 8080 of the `z80` package."""

import pytest
from emulators.emulator_box import same_box
from emulators.intel_zilog_machines import I8080
from emulators.outside_machine import compare_cases

pytestmark = same_box("i8080")


@pytest.mark.slow
def test_i8080_cases_agree_with_the_z80_package(task_box):
    # The package has no way to interrupt its 8080.
    assert compare_cases(task_box("i8080"), I8080, leave_out=lambda request: "irq=" in request) == (30704, {})


def test_i8080_cases_cover_every_opcode(task_box):
    names = {test.name[:2] for test in task_box("i8080").case_file().tests}
    assert {f"{opcode:02x}" for opcode in range(256)} <= names
