"""A cartridge in the making.

Consoles and emulators wake at different places in a frame, so every cartridge clears the machine and then
waits for Start. What follows begins on a known line of a known frame. It keeps the video chip's data port in
a5 and its control port in a6, and may log words through a4.
"""

import random

from assembler import assemble
from console import load
from kit import ask_memory, run
from m68k_assembler import Assembler
from z80_opcodes import OPCODES

BOOT_FRAMES, START_LINE, START = 10, 8, 0x80
LINE, FRAME, SAMPLE = 3420, 3420 * 262, 1008  # in master clocks
LOG, STACK, DATA, ROM_SIZE = 0xFF8000, 0xFFFE00, 0x10000, 0x80000
Z80_RAM, Z80_REQUEST, Z80_RESET = 0xA00000, 0xA11100, 0xA11200
LINE_COUNTER = "4(a6)"
VRAM_READ, VRAM, CRAM, VSRAM_READ, VSRAM, CRAM_READ, COPY, DMA = 0, 1, 3, 4, 5, 8, 0x10, 0x20
LINE_VECTOR, FRAME_VECTOR = 28, 30


def command(code: int, address: int) -> int:
    """The two words for the control port."""
    return (code & 3) << 30 | (address & 0x3FFF) << 16 | code >> 2 << 4 | address >> 14 & 3


def words(values: list[int]) -> bytes:
    return b"".join((value & 0xFFFF).to_bytes(2, "big") for value in values)


def first_sample(frame: int) -> int:
    """The first that can be heard in this frame after Start, rounded to suit a digest."""
    return (BOOT_FRAMES + frame) * FRAME // SAMPLE // 8 * 8


class Program(Assembler):
    def __init__(self, rng: random.Random) -> None:
        super().__init__(ROM_SIZE, 0x200)
        self.rng, self.logged, self.next_data = rng, 0, DATA
        self.vectors = {0: str(STACK), 1: "boot"}
        self.rom[0x100:0x200] = b"SEGA GENESIS".ljust(0x90) + b"J6".ljust(0x60) + b"U".ljust(16)
        self.rom[0x1A0:0x1B0] = words([0, 0, ROM_SIZE - 1 >> 16, 0xFFFF, 0xFF, 0, 0xFF, 0xFFFF])
        self(f"""ignore: rte
            boot: move.b $a10001,d0; and.b #15,d0; beq.s +; move.l #$53454741,$a14000
            +: lea $c00000,a5; lea $c00004,a6; lea {LOG},a4; tst.w (a6)""")
        self.set_registers(dict.fromkeys(range(19), 0) | {0: 4, 1: 0x14, 10: 255, 12: 0x81, 15: 1})
        self.fill(0, 0, 0)
        self("lea $ff0000,a0; moveq #0,d0; move #$1fff,d1; -: move.l d0,(a0)+; move.l d0,(a0)+; dbf d1,-")
        self.set_registers({15: 2})
        self.transfer(0xFF0000, CRAM, 0, 64)
        self.transfer(0xFF0000, VSRAM, 0, 40)
        self(f"move #$100,{Z80_REQUEST}; move #$100,{Z80_RESET}")
        self.take_z80_bus()
        self.reset_z80()
        self("moveq #$40,d0; move.b d0,$a10003; move.b d0,$a10005; move.b d0,$a10009; move.b d0,$a1000b")

    def wait_for_start(self) -> None:
        self("await_start:")
        self.wait_for_line(START_LINE - 2)
        self("move.b #0,$a10003; nop; nop; move.b $a10003,d0; move.b #$40,$a10003")
        self.wait_for_line(START_LINE)
        self("btst #5,d0; bne await_start")

    def wait_for_line(self, line: int) -> None:
        self(f"-: cmpi.b #{line},{LINE_COUNTER}; bne.s -")

    def pause(self, cycles: int) -> None:
        """Spends about so long, and changes d0."""
        self(f"move #{cycles // 10},d0; -: dbf d0,-")

    def data(self, content: bytes, align: int = 2) -> int:
        """Puts bytes in ROM, and returns their address."""
        address = -(-self.next_data // align) * align
        self.rom[address : address + len(content)] = content
        self.next_data = address + len(content)
        return address

    def log(self, source: str) -> None:
        self(f"move {source},(a4)+")
        self.logged += 2

    # The video chip

    def set_registers(self, values: dict[int, int]) -> None:
        for number, value in values.items():
            self(f"move #{0x8000 | number << 8 | value & 255},(a6)")

    def aim(self, code: int, address: int) -> None:
        self(f"move.l #{command(code, address)},(a6)")

    def _set_dma(self, length: int, source: int) -> None:
        self.set_registers({19: length, 20: length >> 8, 21: source, 22: source >> 8, 23: source >> 16})

    def transfer(self, source: int, code: int, address: int, count: int) -> None:
        self._set_dma(count, source >> 1)
        self.aim(code | DMA, address)

    def upload(self, code: int, address: int, content: bytes) -> None:
        """By DMA, which cannot cross a border of 128 KiB."""
        crosses = (self.next_data ^ self.next_data + len(content) + 1) >> 17
        self.transfer(self.data(content, 1 << 17 if crosses else 2), code, address, len(content) // 2)

    def fill(self, address: int, count: int, value: int) -> None:
        self._set_dma(count, 0x800000)
        self.aim(VRAM | DMA, address)
        self(f"move #{value},(a5)")
        self.wait_for_dma()

    def copy(self, source: int, address: int, count: int) -> None:
        self._set_dma(count, 0xC00000 | source)
        self.aim(COPY | DMA, address)
        self.wait_for_dma()

    def wait_for_dma(self) -> None:
        self("-: btst #1,1(a6); bne.s -")

    def wait_between_lines(self) -> None:
        """Returns early in the next gap between two lines, where one or two writes fit."""
        self("-: btst #2,1(a6); bne.s -; -: btst #2,1(a6); beq.s -")

    # The Z80

    def take_z80_bus(self) -> None:
        self(f"move #$100,{Z80_REQUEST}; -: btst #0,{Z80_REQUEST}; bne.s -")

    def give_z80_bus(self) -> None:
        self(f"move #0,{Z80_REQUEST}")

    def load_z80(self, content: bytes | str, address: int = 0) -> None:
        """The 68000 must have the Z80's bus."""
        content = z80(content, address) if isinstance(content, str) else content
        self(f"lea {self.data(content)},a0; lea {Z80_RAM + address},a1; move #{len(content) - 1},d0")
        self("-: move.b (a0)+,(a1)+; dbf d0,-")

    def reset_z80(self) -> None:
        self(f"move #0,{Z80_RESET}")
        self.pause(200)
        self(f"move #$100,{Z80_RESET}")

    def log_z80_ram(self, address: int, count: int) -> None:
        self(f"lea {Z80_RAM + address},a0; move #{count - 1},d0; -: move.b (a0)+,(a4)+; dbf d0,-")
        self.logged += count

    # The case

    def started(self) -> str:
        """The words that load the cartridge and play the frame in which it sees Start."""
        assert self.pc <= DATA
        self.pc = 0
        self("dc.l " + ",".join(self.vectors.get(number, "ignore") for number in range(64)))
        self.link()
        return f"{load(bytes(self.rom).rstrip(bytes(1)))} {run(BOOT_FRAMES)} pad1={START:x} {run(1)} pad1=0"

    def finish(self, frames: int) -> str:
        """Ends the program, which needs fewer frames than these, and returns a case that asks for its log."""
        self("move #$2700,sr; -: bra.s -")
        return f"{self.started()} {run(frames)} {ask_memory(LOG, self.logged)}"


def z80(source: str, origin: int = 0) -> bytes:
    return assemble(OPCODES, source, origin)


def z80_bank(address: int) -> str:
    """Z80 code that moves its window to the 32 KiB that hold this address. It changes A."""
    return "".join(f"LD A,{address >> bit & 1}; LD ($6000),A;" for bit in range(15, 24))


def in_window(address: int) -> int:
    return 0x8000 | address & 0x7FFF
