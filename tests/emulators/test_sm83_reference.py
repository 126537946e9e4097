"""The sm83 reference against work that is not ours: the SingleStepTests vectors, and PyBoy's CPU."""

import gzip
import importlib.util
import json
import sys
import types
from pathlib import Path

import pytest
from emulators.emulator_box import VECTORS, same_box
from emulators.outside_machine import OutsideMachine, compare_cases

pytestmark = same_box("sm83")

REGISTERS = [*"afbcdehl", "sp", "pc"]
PYBOY_NAMES = {name: name.upper() for name in REGISTERS} | {
    "ime": "interrupt_master_enable",
    "cycles": "cycles",
}


def words(state):
    return [f"{name}={state[name]:x}" for name in REGISTERS] + [f"@{at:x}={v:02x}" for at, v in state["ram"]]


@pytest.mark.skipif(not VECTORS.exists(), reason="the public vectors are not here")
def test_sm83_agrees_with_the_public_vectors(task_box):
    with gzip.open(VECTORS / "sm83.jsonl.gz") as file:
        vectors = [vector for vector in map(json.loads, file) if vector["name"][:2] not in ("10", "76")]
    requests, expected = [], []
    for vector in vectors:
        questions = [f"?{name}" for name in REGISTERS] + [f"?@{at:x}:1" for at, _ in vector["final"]["ram"]]
        requests.append(" ".join([*words(vector["initial"]), "run=1", *questions, "?cycles"]))
        expected.append(" ".join([*words(vector["final"]), f"cycles={4 * len(vector['cycles']):x}"]))
    answers = task_box("sm83").answers(requests)
    assert len(vectors) == 9960
    assert [v["name"] for v, got, want in zip(vectors, answers, expected, strict=True) if got != want] == []


@pytest.fixture
def pyboy_cpu(monkeypatch):
    """PyBoy's CPU class, from the Python source in its wheel: the compiled one takes no other memory."""
    package = types.ModuleType("pyboy_source")
    monkeypatch.setitem(sys.modules, package.__name__, package)
    for name in "opcodes", "cpu":
        source = Path(importlib.util.find_spec("pyboy").origin).parent / f"core/{name}.py"
        spec = importlib.util.spec_from_file_location(f"{package.__name__}.{name}", source)
        setattr(package, name, importlib.util.module_from_spec(spec))
        spec.loader.exec_module(getattr(package, name))
    return package.cpu.CPU


class PyBoyOnFlatMemory(OutsideMachine):
    bootrom_enabled = True  # which keeps the CPU from reading a cartridge directly

    def __init__(self, cpu_class):
        self.cpu, self.memory = cpu_class(self), bytearray(0x10000)
        self.getitem = self.getitem_io_ports = self.memory.__getitem__
        self.setitem_io_ports = self.setitem

    def setitem(self, address, value):
        self.memory[address & 0xFFFF] = value

    def step(self):
        cpu, before = self.cpu, self.cpu.cycles
        cpu.interrupts_flag_register, cpu.interrupts_enabled_register = self.memory[0xFF0F::0xF0]
        cpu.interrupt_queued = False
        cpu.check_interrupts()
        self.memory[0xFF0F] = cpu.interrupts_flag_register
        if cpu.cycles == before:
            cpu.fetch_and_execute()

    def set(self, name, text):
        if name in ("h", "l"):
            self.cpu.HL |= int(text, 16) << 8 * (name == "h")
        else:
            setattr(self.cpu, PYBOY_NAMES[name], int(text, 16))

    def get(self, name):
        self.cpu.H, self.cpu.L = divmod(self.cpu.HL, 256)
        return f"{getattr(self.cpu, PYBOY_NAMES[name]):x}"


@pytest.mark.slow
def test_sm83_agrees_with_pyboy_on_every_case_with_interrupts_and_programs(task_box, pyboy_cpu):
    assert compare_cases(task_box("sm83"), lambda: PyBoyOnFlatMemory(pyboy_cpu)) == (48_968, {})
