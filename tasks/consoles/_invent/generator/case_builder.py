"""Builds one case: a program that loops for ever, with its tables, its ports and how long it runs."""

import contextlib
import enum
import random
from collections.abc import Iterable, Iterator, Sequence

from kit import edgy, run, set_fields, store

OPERATIONS = "SET EXT ADDI ADD AND MIX ROT MUL LD ST BNZ BMI JUMP IN OUT RTI".split()  # noqa: SIM905
Port = enum.IntEnum(
    "Port",
    "MASK PENDING VECTOR TIMER SOURCE TARGET PATTERN COUNT VIDEO TINT RASTER SOUND PERIOD LENGTH LEVEL CLOCK",
    start=0,
)
# Code lies below TABLES. Stores and blits at random places stay between SCRATCH and END.
TABLES, SCRATCH, END = 0x600, 0xC00, 0x1000
FAST, SLOW, CACHED, STREAMED = range(0, 0x10000, 0x4000)
# Registers 0 to 3 are for any part's use, but keep nothing from one part to the next.
BASE, CURSOR, HANDLER, SPARE = range(4, 8)


class Program:
    def __init__(self, rng: random.Random, opcodes: Sequence[str]) -> None:
        self.rng, self.opcodes = rng, opcodes
        self.origin = self.start = self.top = rng.randrange(0x20, 0x120)
        self.code_window = self.device_window = FAST
        self.code: list[int] = []
        self.tables: list[int] = []
        self.ports: dict[int, int] = {}
        self.registers = [edgy(rng, 16) for _ in range(8)]
        self.registers[CURSOR] = rng.randrange(0x800, SCRATCH)

    @property
    def here(self) -> int:
        return self.origin + len(self.code)

    def word(self, name: str, d: int = 0, n: int = 0, s: int | None = None) -> int:
        """With `s`, the number `n` is the six-bit k."""
        return self.opcodes.index(name) << 12 | d << 9 | (n & 0x1FF if s is None else s << 6 | n & 0x3F)

    def add(self, name: str, d: int = 0, n: int = 0, s: int | None = None) -> None:
        self.code.append(self.word(name, d, n, s))

    def constant(self, register: int, value: int) -> None:
        self.add("SET", register, value >> 8)
        self.add("EXT", register, value & 0xFF)

    def out(self, port: int, value: int) -> None:
        self.constant(0, value)
        self.add("OUT", 0, port)

    def send(self, port: int = Port.CLOCK, register: int = SPARE) -> None:
        """Puts what the port reads as on the serial line. This is all that a case learns of time."""
        self.add("IN", register, port)
        self.add("OUT", register, Port.CLOCK)

    def draw(self, registers: Sequence[int], mask: int = 0xFFFF, base: int = 0) -> None:
        """Gives each register `base + (noise & mask)`, with new noise each time round the loop."""
        for offset, register in enumerate(registers):
            self.add("LD", register, offset, s=CURSOR)
        self.add("ADDI", CURSOR, len(registers), s=CURSOR)
        for name, value, neutral in ("AND", mask, 0xFFFF), ("ADD", base, 0):
            if value != neutral:
                self.constant(BASE, value)
                self.code += [self.word(name, register, s=BASE) for register in registers]

    def pause(self, instructions: int) -> None:
        self.code += [self.word("ADD", SPARE, s=SPARE)] * instructions

    @contextlib.contextmanager
    def repeat(self, trips: int, counter: int) -> Iterator[None]:
        self.add("SET", counter, trips)
        top = len(self.code)
        yield
        self.add("ADDI", counter, -1, s=counter)
        self.add("BNZ", counter, top - len(self.code) - 1)

    @contextlib.contextmanager
    def skipped_by(self, branch: str, register: int) -> Iterator[None]:
        at = len(self.code)
        self.add(branch, register)
        yield
        self.code[at] |= len(self.code) - at - 1

    def table(self, words: Iterable[int]) -> int:
        address = TABLES + len(self.tables)
        self.tables += words
        return address

    def request(self, cycles: int) -> str:
        code = [*self.code, self.word("JUMP") | self.top]
        assert self.origin + len(code) <= TABLES and TABLES + len(self.tables) <= SCRATCH
        fields = {"noise": self.rng.getrandbits(32), "pc": self.code_window | self.start}
        fields |= {f"r{number}": value for number, value in enumerate(self.registers)}
        fields |= {f"port{port:x}": value for port, value in self.ports.items()}
        memory = [
            store(2 * address, b"".join(word.to_bytes(2) for word in words))
            for address, words in ((self.origin, code), (TABLES, self.tables))
            if words
        ]
        questions = "?serial ?registers ?ports ?sum" + " ?screen" * (Port.VIDEO in self.ports)
        return " ".join([set_fields(fields), *memory, run(cycles), questions])
