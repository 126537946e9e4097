"""Builds a cartridge around some assembly, as the words that store it."""

import random
from collections.abc import Mapping
from typing import NamedTuple

from kit import store
from sm83_opcodes import assemble

LOG = 0xC000  # where programs leave their results, through HL
TABLE = 0x2000  # where a ROM keeps its data
_MAIN, _HANDLERS = 0x150, 0x1000


class Io:
    """Registers, as offsets from ff00, and the bits of IF and IE."""

    P1, DIV, TIMA, TMA, TAC, IF, IE = 0x00, 0x04, 0x05, 0x06, 0x07, 0x0F, 0xFF
    LCDC, STAT, SCY, SCX, LY, LYC, DMA, BGP, OBP0, OBP1, WY, WX = range(0x40, 0x4C)
    VBLANK_BIT, STAT_BIT, TIMER_BIT = range(3)


class Header(NamedTuple):
    """The bytes at 147, 148 and 149."""

    mapper: int = 0
    rom_size: int = 0
    ram_size: int = 0


def rom(
    main: str, handlers: Mapping[int, str] | None = None, table: bytes = b"", header: Header | None = None
) -> str:
    """`main` starts with a stack and with HL at the log. `handlers` are by interrupt bit, less the RETI."""
    # The 01 stands where the logo would: a cartridge whose banks all repeat it is taken for a multi-game one.
    fields = bytes(header or Header())
    checksum = -sum(fields) - 25 & 0xFF
    words = [
        store(0x100, assemble(f"NOP; JP {_MAIN}", 0x100) + b"\x01"),
        store(0x147, [*fields, 0, 0, 0, checksum]),
        store(_MAIN, assemble(f"LD SP,$e000; LD HL,{LOG}\n{main}\nthe_end: JR the_end", _MAIN)),
    ]
    for bit, source in (handlers or {}).items():
        address = _HANDLERS + 0x100 * bit
        words.append(store(0x40 + 8 * bit, assemble(f"JP {address}", 0)))
        words.append(store(address, assemble(f"{source}\nRETI", address)))
    return " ".join([*words, store(TABLE, table)] if table else words)


def put(registers: Mapping[int, int]) -> str:
    """Write to registers in the last page, in order."""
    return "".join(f"LD A,{value}; LDH ({register}),A\n" for register, value in registers.items())


def log(register: int) -> str:
    return f"LDH A,({register}); LD (HL+),A\n"


def add_to(register: int, amount: int) -> str:
    return f"LDH A,({register}); ADD A,{amount & 0xFF}; LDH ({register}),A\n"


def copy(source: int, target: int, count: int) -> str:
    """Copy up to 256 bytes. Uses every register but C."""
    return f"""
        LD HL,{source}; LD DE,{target}; LD B,{count & 0xFF}
        copy{target}: LD A,(HL+); LD (DE),A; INC DE; DEC B; JR NZ,copy{target}
        """


def read_keys() -> str:
    """B = the directions in the low four bits and the buttons in the high four, 0 where held."""
    read = f"LDH A,({Io.P1}); " * 6  # On hardware, the lines take some 50 cycles to settle.
    directions = f"{put({Io.P1: 0x20})} {read} AND 15; LD B,A"
    return f"{directions}\n{put({Io.P1: 0x10})} {read} AND 15; SWAP A; OR B; LD B,A\n"


def press(rng: random.Random) -> str:
    """A new state of the keys, never with opposite directions."""
    return f"keys={rng.getrandbits(4) << 4 | rng.choice((0, 1, 2)) | rng.choice((0, 4, 8)):x}"
