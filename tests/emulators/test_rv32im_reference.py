"""The rv32im reference against work that is not ours: the riscv-arch-test operands, Unicorn, and Python."""

import gzip
import hashlib
import json
import math
import struct
import sys
import zlib

import pytest
import unicorn
from emulators.emulator_box import EMULATORS, VECTORS
from emulators.outside_machine import OutsideMachine, compare_cases
from unicorn.riscv_const import UC_RISCV_REG_PC, UC_RISCV_REG_X0

sys.path.append(str(EMULATORS / "rv32im/generator"))

from emulators.emulator_box import same_box
from rv32im_encoding import as_bytes, encode

pytestmark = same_box("rv32im")

RAM_BYTES = 1 << 20
ILLEGAL_INSTRUCTION, ECALL = 2, 8  # Causes of exceptions, in RISC-V's numbering.


class Unicorn(OutsideMachine):
    """Unicorn decodes, executes and finds the faults. The system calls are ours."""

    def __init__(self):
        self.uc = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        self.uc.mem_map(0, RAM_BYTES)
        self.uc.hook_add(unicorn.UC_HOOK_CODE, self.on_instruction)
        self.uc.hook_add(unicorn.UC_HOOK_INTR, self.on_exception)
        self.store, self.load = self.uc.mem_write, self.uc.mem_read
        self.pc, self.retired, self.stop, self.input, self.output = 0, 0, 0, bytearray(), bytearray()

    def x(self, number):
        return self.uc.reg_read(UC_RISCV_REG_X0 + number)

    def set(self, name, text):
        if name[0] == "x":
            self.uc.reg_write(UC_RISCV_REG_X0 + int(name[1:]), int(text, 16))
        else:
            super().set(name, text)

    def get(self, name):
        return f"{self.x(int(name[1:])):x}" if name[0] == "x" else super().get(name)

    def on_instruction(self, uc, address, size, _):
        self.pc = address
        self.retired += 1
        if self.retired > self.limit:
            uc.emu_stop()

    def on_exception(self, uc, cause, _):
        self.stop = self.system_call() if cause == ECALL else {ILLEGAL_INSTRUCTION: 3}[cause]
        if self.stop:
            uc.emu_stop()

    def system_call(self):
        call, buffer, size = self.x(17), self.x(11), self.x(12)
        if call == 93:
            return 1
        if call in (63, 64) and buffer + size > RAM_BYTES:
            return 4
        if call == 63:
            data, self.input = bytes(self.input[:size]), self.input[size:]
            self.store(buffer, data)
        elif call == 64:
            self.output += (data := self.load(buffer, size))
        self.uc.reg_write(UC_RISCV_REG_X0 + 10, len(data) if call in (63, 64) else 2**32 - 38)
        return 0

    def run(self, count):
        if self.stop:
            return
        self.limit = self.retired + count
        try:
            self.uc.emu_start(self.pc, 1)
        except unicorn.UcError as error:
            if error.errno == unicorn.UC_ERR_FETCH_UNMAPPED:
                self.pc, self.stop = self.uc.reg_read(UC_RISCV_REG_PC), 4 * (self.retired < self.limit)
                return
            self.stop = 2 if error.errno == unicorn.UC_ERR_INSN_INVALID else 4
        self.retired -= 1  # The last instruction was seen, but not completed.


@pytest.mark.slow
def test_rv32im_cases_agree_with_unicorn(task_box):
    assert compare_cases(task_box("rv32im"), Unicorn) == (15400, {})


@pytest.mark.skipif(not VECTORS.exists(), reason="the public vectors are not here")
def test_rv32im_agrees_with_the_public_vectors(task_box):
    with gzip.open(VECTORS / "rv32im-alu.jsonl.gz") as file:
        vectors = [json.loads(line) for line in file]
    requests = [
        f"x1={v['a']:x} x2={v['b']:x} @0={as_bytes([encode(v['op'], 3, 1, 2, v['b'])]).hex()} run=1 ?x3"
        for v in vectors
    ]
    assert len(vectors) == 2356
    assert task_box("rv32im").answers(requests) == [f"x3={vector['result']:x}" for vector in vectors]


def in_order(data, kind):
    layout = f"<{len(data) // 2}{kind}"
    return struct.pack(layout, *sorted(struct.unpack(layout, data)))


EXPECTED_OUTPUT = {
    "crc32": lambda data: b"%08x" % zlib.crc32(data),
    "sha1": lambda data: hashlib.sha1(data).hexdigest().encode(),
    "product": lambda data: b"%d" % math.prod(struct.unpack(f"<{len(data) // 4}I", data)),
    "quicksort": lambda data: in_order(data, "h") + in_order(data, "H"),
}


def test_the_compiled_programs_exit_and_compute_what_their_sources_say(task_box):
    programs = [test for test in task_box("rv32im").case_file().tests if test.stage == "programs"]
    sources = (EMULATORS / "rv32im/generator/programs").glob("*.c")
    assert {test.name.split()[0] for test in programs} == {source.stem for source in sources}
    for test in programs:
        for case in test.cases:
            fields = dict(word.split("=") for word in " ".join(case).split() if "=" in word)
            assert fields["stop"] == "1", test.name
            if expected := EXPECTED_OUTPUT.get(test.name.split()[0]):
                assert bytes.fromhex(fields["output"]) == expected(bytes.fromhex(fields["input"])), test.name
