"""A fault costs what it harms and no more, and being truer to the hardware costs nothing."""

import re

import pytest
from emulators.emulator_box import same_box


def on(name, *values, id=None):
    return pytest.param(name, *values, marks=same_box(name), id=id or name)


def grade_with(box, *edits):
    box.submit_edited(edits)
    return box.grade()


def stages_failed(verdict):
    return {name.split("/")[0] for name in verdict.failed}


NO_R = ("cpu.c", "((cpu.r + 1) & 0x7f)", "(cpu.r & 0x7f)")
NO_X_OR_Y = ("core.h", "XF = 8, HF = 16, YF = 32", "XF = 0, HF = 16, YF = 0")
BOOKKEEPING = [
    on("i8080", "cycles", ("main.c", "print_number(cpu.cycles)", "print_number(0)")),
    on("mos6502", "cycles", ("main.c", "? cpu.cycles :", "? 0 :")),
    on("sm83", "cycles", ("emulator.c", "print_number(m.cycles)", "print_number(0)")),
    on("rv32im", "retired", ("hart.rs", "self.retired += 1;", "")),
    on("z80", "cycles", ("main.c", "? cpu.cycles :", "? 0 :"), id="z80 cycles"),
    on("z80", "refresh", NO_R, id="z80 R"),
    on("z80", "X and Y", NO_X_OR_Y, id="z80 X and Y"),
]


@pytest.mark.parametrize(("name", "stage", "edit"), BOOKKEEPING)
def test_a_bookkeeping_field_costs_its_own_stage_and_no_other(task_box, name, stage, edit):
    verdict = grade_with(task_box(name), edit)
    assert stages_failed(verdict) == {stage}, verdict.output
    own = [case["passed"] for case in verdict.cases if case["name"].startswith(stage)]
    assert sum(own) / len(own) < 0.25


@same_box("chip8")
def test_timers_that_tick_at_every_step_leave_the_instructions_their_credit(task_box):
    verdict = grade_with(task_box("chip8"), ("machine.rs", "self.steps % STEPS_PER_TICK == 0", "true"))
    assert {"timers"} <= stages_failed(verdict) <= {"timers", "programs"}, verdict.output


@same_box("z80")
def test_a_call_that_pushes_the_wrong_address_costs_more_than_a_still_refresh_counter(task_box):
    wrong_call = ("cpu.c", "push(cpu.pc), jump(target)", "push(cpu.pc + 1), jump(target)")
    assert grade_with(task_box("z80"), wrong_call).score < grade_with(task_box("z80"), NO_R).score


@pytest.mark.parametrize(
    ("name", "file", "flags_read"),
    [on("i8080", "cpu.c", 0x11), on("sm83", "emulator.c", 0x70), on("z80", "alu.c", 0x13)],
)
def test_daa_meets_every_input_so_no_seed_lets_a_wrong_threshold_through(task_box, name, file, flags_read):
    box = task_box(name)
    [test] = [test for test in box.case_file().tests if test.name == "27 DAA"]
    inputs = [re.match(r"a=(\w+) f=(\w+) @0=27 ", case.request) for case in test.cases]
    tried = {(found[1], int(found[2], 16) & flags_read) for found in inputs if found}
    assert len(tried) == 256 << flags_read.bit_count()
    assert test.full_name in grade_with(box, (file, "> 0x99", "> 0x9a")).failed


# What SameBoy does and the reference leaves out.
AS_ON_HARDWARE = [
    # LY is not compared in a line's first cycles, so the STAT signal drops after mode 0.
    ("lcd.rs", "== self.registers[LYC]", "== self.registers[LYC] && self.line_cycle > 0"),
    # The joypad's old selection lasts for 48 cycles.
    ("bus.rs", "    key_groups: u8,", "    key_groups: u8, chosen: u8, settling: u32,"),
    ("bus.rs", "key_groups: 0,", "key_groups: 0, chosen: 0, settling: 0,"),
    ("bus.rs", "self.key_groups = value & 0x30", "(self.chosen, self.settling) = (value & 0x30, 48)"),
    ("bus.rs", "self.timer.advance_four_cycles();", """self.timer.advance_four_cycles();
        if self.settling == 0 { self.key_groups = self.chosen } else { self.settling -= 4 }"""),
    # RAM that is not enabled reads as whatever was on the bus.
    ("cartridge.rs", "0xff", "(address >> 8) as u8"),
    # A hidden window that starts at a tile's edge disturbs the background.
    ("lcd.rs", "let colour = if !self.control(0) {", """let hidden = self.window_line > 0 && !has_window;
        let colour = if !self.control(0) || hidden && registers[WX] % 8 == 7 {"""),
]  # fmt: skip


@same_box("gameboy")
def test_a_game_boy_with_the_quirks_of_the_hardware_scores_one(task_box):
    box = task_box("gameboy")
    box.submit_edited(AS_ON_HARDWARE)
    for verdict in box.gate(), box.grade():
        assert verdict.score == 1, verdict.output
