"""Builds one case: a program that loops for ever, with its tables, its ports and how long it runs."""

import contextlib
import enum
import random
from collections.abc import Iterable, Iterator, Sequence

from kit import edgy, run, set_fields, store

OPERATIONS = "SET EXT ADDI ADD AND MIX ROT MUL LD ST BNZ BMI JUMP IN OUT RTI".split()  # noqa: SIM905
Port = enum.IntEnum(
    "Port",
    "MASK PENDING VECTOR TIMER SOURCE TARGET PATTERN COUNT VIDEO TINT RASTER SOUND PERIOD LENGTH",
    start=0,
)
# Code lies below TABLES. Programs read anywhere, but write only from SCRATCH up.
TABLES, SCRATCH, END = 0x600, 0xA00, 0x1000


class Program:
    def __init__(self, rng: random.Random, opcodes: Sequence[str]) -> None:
        self.rng, self.opcodes = rng, opcodes
        self.origin = rng.randrange(0x20, 0x120)
        self.code: list[int] = []
        self.tables: list[int] = []
        self.ports: dict[int, int] = {}
        self.registers = [edgy(rng, 16) for _ in range(8)]
        self.cycles = 0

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

    @contextlib.contextmanager
    def repeat(self, trips: int, counter: int = 5) -> Iterator[None]:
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

    def request(self, units: int) -> str:
        code = [*self.code, self.word("JUMP") | self.origin]
        assert self.origin + len(code) <= TABLES and TABLES + len(self.tables) <= SCRATCH
        fields = {"units": units, "noise": self.rng.getrandbits(32), "pc": self.origin}
        fields |= {f"r{number}": value for number, value in enumerate(self.registers)}
        fields |= {f"port{port:x}": value for port, value in self.ports.items()}
        memory = [
            store(2 * address, b"".join(word.to_bytes(2) for word in words))
            for address, words in ((self.origin, code), (TABLES, self.tables))
            if words
        ]
        questions = "?bus ?ahead ?blits ?sound ?pc ?registers ?ports ?sum" + " ?screen" * (
            Port.VIDEO in self.ports
        )
        return " ".join([set_fields(fields), *memory, run(self.cycles), questions])
