"""The mos6502 reference against work that is not ours: py65."""

import itertools

import pytest
from emulators.emulator_box import same_box
from emulators.outside_machine import OutsideMachine, compare_cases
from py65.devices.mpu6502 import MPU

pytestmark = same_box("mos6502")


class Py65Cpu(MPU):
    def ByteAt(self, address):
        return self.memory[address & 0xFFFF]  # py65 reads past the end of memory instead of wrapping.


class Py65(OutsideMachine):
    RENAMED = {"s": "sp", "cycles": "processorCycles"}  # noqa: RUF012

    def __init__(self):
        self.memory, self.irq, self.nmi = bytearray(0x10000), 0, 0
        self.cpu = Py65Cpu(self.memory)

    def set(self, name, text):
        setattr(self if name in ("irq", "nmi") else self.cpu, self.RENAMED.get(name, name), int(text, 16))

    def get(self, name):
        if name == "p":  # py65 keeps a B bit in P, which the chip has only on the stack.
            return f"{self.cpu.p & ~MPU.BREAK:x}"
        return f"{self.nmi if name == 'nmi' else getattr(self.cpu, self.RENAMED.get(name, name)):x}"

    def step(self):
        if self.nmi:
            self.nmi = 0
            self.cpu.nmi()
        elif self.irq and not self.cpu.p & MPU.INTERRUPT:
            self.cpu.irq()
        else:
            self.cpu.step()


@pytest.mark.slow
def test_mos6502_cases_agree_with_py65(task_box):
    assert compare_cases(task_box("mos6502"), Py65) == (38604, {})


@pytest.mark.slow
def test_decimal_mode_agrees_with_py65_on_every_pair_of_bytes(task_box):
    requests = [
        " ".join(f"pc=0 a={a:x} p={p:x} @0={opcode:02x}{value:02x} run=1 ?a ?p" for value in range(256))
        for opcode, p, a in itertools.product((0x69, 0xE9), (0x28, 0x29), range(256))
    ]
    assert task_box("mos6502").answers(requests) == [Py65().answer(request) for request in requests]


def test_mos6502_cases_cover_every_opcode_that_py65_knows(task_box):
    tests = task_box("mos6502").case_file().tests
    known = {f"{opcode:02x} {name}" for opcode, (name, _) in enumerate(MPU.disassemble) if name != "???"}
    assert len(known) == 151
    assert known <= {test.name[:6] for test in tests}
