"""A cartridge in the making, whose straight-line code knows at which dot it runs."""

import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from console import load
from kit import ask_memory, run
from nes_assembler import Assembler

NROM, MMC1, UXROM, CNROM, MMC3, AXROM, MMC2 = 0, 1, 2, 3, 4, 7, 9
LINE_DOTS, FRAME_DOTS, FRAME_CYCLES = 341, 341 * 262, 29781
SAMPLES_PER_FRAME = 744  # rounded down, and a multiple of 8
LOG, LOG_END = 0x300, 0x800
TABLES, DMC_SAMPLES, SAME_BYTES, BOOT = 0xD000, 0xF000, 0xFE00, 0xFF00


class Program(Assembler):
    """Code goes from $8000, tables from TABLES and the sample channel's bytes from DMC_SAMPLES."""

    def __init__(
        self,
        rng: random.Random,
        mapper: int = NROM,
        prg_kib: int = 32,
        chr_kib: int = 0,
        origin: int = 0x8000,
    ) -> None:
        super().__init__(BOOT)
        self.rng, self.mapper, self.vertical = rng, mapper, rng.random() < 0.5
        self.prg, self.chr = bytearray(prg_kib * 1024), bytearray(chr_kib * 1024)
        self.logged, self.next_table = LOG, TABLES
        self._rendering = [(0, False)]  # from which dot it is on or off
        self("reset: sei; cld; ldx #$ff; txs")
        self._boot_mapper()
        self(f"jmp ${origin:x}; ignore: rti")
        booted = self.cycle - 6
        self.pc = BOOT + 0xE0
        self("pause: sty $ff; ldy #201; -: dey; bne -; ldy $ff; rts")  # 1,024 cycles with its call
        self.pc = self.origin = origin
        self.cycle = booted

    def _boot_mapper(self) -> None:
        if self.mapper == MMC3:
            for register, bank in enumerate((0, 2, 4, 5, 6, 7, 0, 1)):
                self.set_mmc3(register, bank)
            self.poke(0xA000, not self.vertical)
            self.poke(0xA001, 0x80)
            self("sta $e000")
        elif self.mapper == MMC1:
            self.poke(0x8000, 0x80)
            for address, value in (0x8000, 0x1F - self.vertical), (0xA000, 0), (0xC000, 1), (0xE000, 0):
                self.set_mmc1(address, value)
        elif self.mapper == MMC2:
            for address in range(0xA000, 0xF000, 0x1000):
                self.poke(address, address >= 0xD000)
            self.poke(0xF000, not self.vertical)
        elif self.mapper != NROM:
            # These boards' ROM drives the bus during a write, so a write goes to a byte that agrees.
            self.memory[SAME_BYTES : SAME_BYTES + 32] = range(32)
            self.poke(SAME_BYTES, 0)

    def poke(self, address: int, value: int) -> None:
        self(f"lda #{value:d}; sta ${address:x}")

    def set_mmc1(self, address: int, value: int) -> None:
        self(f"lda #{value}")
        self.shift_into_mmc1(address)

    def shift_into_mmc1(self, address: int) -> None:
        self("; lsr; ".join([f"sta ${address:x}"] * 5))

    def set_mmc3(self, select: int, bank: int) -> None:
        self.poke(0x8000, select)
        self.poke(0x8001, bank)

    def set_address(self, address: int) -> None:
        self.poke(0x2006, address >> 8)
        self.poke(0x2006, address & 255)

    def set_mask(self, value: int, address: int = 0x2001) -> None:
        self.poke(address, value)
        self.mask_written(value)

    def mask_written(self, value: int) -> None:
        """Notes a write to $2001 in the last cycle, since odd frames are shorter while rendering."""
        self._rendering.append((3 * self.cycle, bool(value & 0x18)))

    def copy_oam(self, page: int) -> None:
        self.poke(0x4014, page)
        self.cycle += 513 + (self.cycle + 1) % 2

    def cell(self) -> str:
        """A new byte of the log."""
        self.logged += 1
        assert self.logged <= LOG_END
        return f"${self.logged - 1:x}"

    def log(self, source: str) -> None:
        self(f"{source}; sta {self.cell()}")

    def table(self, data: bytes) -> int:
        """Puts the bytes at the start of a page of ROM."""
        address = self.next_table
        self.memory[address : address + len(data)] = data
        self.next_table += -(-len(data) // 256) * 256
        assert self.next_table <= DMC_SAMPLES
        return address

    def add_dmc_samples(self) -> None:
        """Emulators differ on a byte whose fetch clashes with a pad's register, unless its bit 0 is set."""
        for address, byte in enumerate(self.rng.randbytes(SAME_BYTES - DMC_SAMPLES), DMC_SAMPLES):
            self.memory[address] = byte | (address & 0x1E == 0x16)

    @contextmanager
    def loop(self, count: int) -> Iterator[None]:
        """Repeats a short body with X from 256 - count up to 255."""
        self(f"ldx #{256 - count}")
        if self.pc & 255 > 0xE0:
            self(f"jmp ${(self.pc + 3 | 255) + 1:x}")
            self.pc = (self.pc | 255) + 1
        start, began = self.pc, self.cycle
        yield
        self(f"inx; bne ${start:x}")
        assert self.pc >> 8 == start >> 8
        self.cycle = began + (self.cycle - began + 1) * count - 1

    def upload(self, address: int, data: bytes) -> None:
        """Copies bytes to the PPU's memory."""
        self.set_address(address)
        for start in range(0, len(data), 256):
            piece = data[start : start + 256]
            source = self.table(piece.rjust(256, b"\0"))
            with self.loop(len(piece)):
                self(f"lda ${source:x},x; sta $2007")

    def wait(self, cycles: int) -> None:
        """Spends exactly so many cycles, and not 1. A long wait changes X and the flags."""
        end = self.cycle + cycles
        assert cycles >= 0 and cycles != 1, cycles
        for body, cost in ("jsr pause", 1024), ("", 0):
            while (count := min(256, (end - self.cycle - 8) // (5 + cost))) > 1:
                with self.loop(count):
                    self(body)
                    self.cycle += cost and cost - 6
        if (end - self.cycle) % 2:
            self("nop 0")
        self("nop;" * ((end - self.cycle) // 2))

    def _frame_starts(self) -> Iterator[int]:
        start, odd = 0, False
        while True:
            yield start
            last = start + FRAME_DOTS - 1
            start += FRAME_DOTS - (odd and [on for since, on in self._rendering if since < last][-1])
            odd = not odd

    @property
    def frame(self) -> int:
        return next(n for n, start in enumerate(self._frame_starts()) if start > 3 * self.cycle) - 1

    @property
    def line(self) -> int:
        return (
            3 * self.cycle - [*zip(range(self.frame + 1), self._frame_starts(), strict=False)][-1][1]
        ) // LINE_DOTS

    def seek(self, line: int, dots: Iterable[int], lead: int = 5) -> None:
        """Waits until the access `lead` cycles on comes just after one of these dots, at its next chance.

        A dot may lie outside 0 to 340, and so on a line before or after.
        """
        offsets = [line * LINE_DOTS + dot for dot in dots]
        for _, start in zip(range(self.frame + 8), self._frame_starts(), strict=False):
            waits = [
                (start + offset) // 3 - lead - self.cycle for offset in offsets if (start + offset) % 3 == 1
            ]
            if waits := [cycles for cycles in waits if cycles == 0 or cycles > 1]:
                return self.wait(self.rng.choice(waits))
        raise ValueError(f"no access can follow these dots of line {line}")

    def warm_up(self) -> None:
        """A real PPU ignores writes for a frame."""
        self.poke(0x4017, 0x40)
        self.wait(FRAME_CYCLES)

    def stop(self) -> int:
        """Ends the program, and returns a number of frames by which it has."""
        self("-: jmp -")
        return self.frame + 2

    def finish(self) -> str:
        """Ends the program, and returns the case that asks for its log."""
        frames = self.stop()
        return f"{self.words()} {run(frames)} {ask_memory(LOG, self.logged - LOG)}"

    def words(self) -> str:
        """The words that load the cartridge."""
        assert self.origin <= self.pc <= TABLES or self.origin > TABLES
        self.link()
        self.pc = 0xFFFA
        for name in "nmi", "reset", "irq":
            self.emit(self.names.get(name, self.names["ignore"]).to_bytes(2, "little"))
        self._place_in_banks()
        header = [len(self.prg) >> 14, len(self.chr) >> 13, self.mapper << 4 | self.vertical]
        return load(b"NES\x1a" + bytes(header).ljust(12, b"\0") + self.prg + self.chr)

    def _place_in_banks(self) -> None:
        """Puts what was assembled in the banks that are mapped after the boot."""
        fixed_from = {AXROM: 0x10000, MMC2: 0xA000}.get(self.mapper, 0xC000)
        for address in range(0x8000, 0x10000, 256):
            if any(page := self.memory[address : address + 256]):
                offset = address - 0x8000 if address < fixed_from else len(self.prg) + address - 0x10000
                self.prg[offset : offset + 256] = page
