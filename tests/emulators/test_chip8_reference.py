"""The chip8 reference against work that is not ours: chip8-py, with its quirks set as the specification's."""

import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from emulators.emulator_box import same_box
from emulators.outside_machine import OutsideMachine, compare_cases

pytestmark = same_box("chip8")

# The package opens a window and a sound device through pyray. Its processor and memory need neither.
with mock.patch.dict(sys.modules, pyray=mock.MagicMock()):
    from chip8py import cpu
    from chip8py.display import Display
    from chip8py.keypad import Keypad
    from chip8py.memory import Memory
    from chip8py.timers import Timers


class WindowlessDisplay(Display):
    def __init__(self):
        self.grid = np.zeros((32, 64), np.uint8)


class SilentTimers(Timers):
    def __init__(self):
        self.delay, self.sound, self.playing = 0, 0, False

    def play_beep(self):
        pass


class Chip8Py(OutsideMachine):
    """When timers tick, when keys are sampled and what the random numbers are is our own choice."""

    def __init__(self):
        self.cpu = cpu.Processor(Memory(), WindowlessDisplay(), Keypad(), SilentTimers())
        self.cpu.cosmac_shift = self.cpu.cosmac_jump = self.cpu.cosmac_i_add = self.cpu.cosmac_ls = True
        self.memory, self.steps, self.seed = memoryview(self.cpu.ram.mem), 0, 0
        cpu.random = SimpleNamespace(randint=self.random_byte)

    def random_byte(self, *_):
        self.seed = (self.seed * 1664525 + 1013904223) % 2**32
        return self.seed >> 24

    def place(self, name):
        timers = {"dt": (self.cpu.tm, "delay"), "st": (self.cpu.tm, "sound")}
        return timers.get(name, (self if name == "seed" else self.cpu, name))

    def set(self, name, text):
        value = int(text, 16)
        if name == "keys":
            self.cpu.kp.keys[:] = [value >> key & 1 for key in range(16)]
        elif name[0] == "v":
            self.cpu.v[int(name[1], 16)] = value
        else:
            setattr(*self.place(name), value)

    def get(self, name):
        if name == "screen":
            return (self.cpu.disp.grid + ord("0")).tobytes().decode()
        if name == "depth":
            return f"{len(self.cpu.stack):x}"
        return f"{self.cpu.v[int(name[1], 16)] if name[0] == 'v' else getattr(*self.place(name)):x}"

    def step(self):
        self.cpu.i = np.uint16(self.cpu.i)  # FX29 leaves it eight bits wide.
        self.cpu.cycle()
        self.cpu.pkeys = self.cpu.kp.keys.copy()
        self.steps += 1
        if self.steps % 10 == 0:
            self.cpu.tm.update()


@pytest.mark.slow
def test_chip8_cases_agree_with_chip8_py(task_box):
    with np.errstate(over="ignore"):
        assert compare_cases(task_box("chip8"), Chip8Py) == (9378, {})
