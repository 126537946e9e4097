"""The gameboy reference against PyBoy, on every case of the gate and of the grade."""

import functools
import io

import pytest
from emulators.emulator_box import same_box
from emulators.outside_machine import OutsideMachine, compare_cases

pytestmark = same_box("gameboy")

KEYS = ("right", "left", "up", "down", "a", "b", "select", "start")

# JP 00fc, and there LD A,1; LDH (50),A. It only unmaps itself, leaving the fresh machine that cases expect.
BOOT_ROM = bytes.fromhex("c3fc00").ljust(0xFC, b"\0") + bytes.fromhex("3e01e050")


class WholePyBoy(OutsideMachine):
    def __init__(self, boot_rom):
        self.boot_rom, self.memory = boot_rom, bytearray(2 << 20)

    @functools.cached_property
    def pyboy(self):
        """Made once the whole cartridge has been stored."""
        from pyboy import PyBoy

        cartridge = io.BytesIO(self.memory[: 0x8000 << self.memory[0x148]])
        shades = [0x010101 * shade for shade in range(4)]
        options = {"window": "null", "cgb": False, "sound_emulated": False, "log_level": "ERROR"}
        pyboy = PyBoy(cartridge, bootrom=str(self.boot_rom), color_palette=shades, **options)
        pyboy.set_emulation_speed(0)
        return pyboy

    def set(self, name, text):
        for bit, key in enumerate(KEYS):
            (self.pyboy.button_press if int(text, 16) >> bit & 1 else self.pyboy.button_release)(key)

    def get(self, name):
        return self.pyboy.screen.ndarray[:, :, 0].tobytes().hex()[1::2]

    def load(self, address, count):
        return bytes(self.pyboy.memory[address : address + count])

    def run(self, count):
        # PyBoy rewinds its window only in frames that it draws, so the one before the last is drawn too.
        for frames_left in range(count, 0, -1):
            self.pyboy.tick(render=frames_left <= 2, sound=False)

    def answer(self, request):
        answer = super().answer(request)
        self.pyboy.stop(save=False)
        return answer


@pytest.mark.slow
def test_gameboy_agrees_with_pyboy(task_box, tmp_path):
    (boot_rom := tmp_path / "boot.bin").write_bytes(BOOT_ROM)
    played, disagreements = compare_cases(task_box("gameboy"), lambda: WholePyBoy(boot_rom))
    assert (played, list(disagreements)) == (520, [])
