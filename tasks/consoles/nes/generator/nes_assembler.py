"""A 6502 assembler that also counts cycles, so that a program can be timed to the dot as it is written.

Statements end at a newline or `;`. An operand is a sum of numbers and names, and `<` or `>` before it takes
its low or high byte. Four hexadecimal digits force an absolute address. The label `-` may be used again and
means the last one; `+` means the next.
"""

import functools
import re
from typing import NamedTuple

_FOUR = {"zp": 0x04, "abs": 0x0C, "zp,x": 0x14, "abs,x": 0x1C}
_SEVEN = {**_FOUR, "(zp,x)": 0x00, "(zp),y": 0x10, "abs,y": 0x18}
_IMPLIED = """brk 00 php 08 clc 18 plp 28 sec 38 rti 40 pha 48 cli 58 rts 60 pla 68 sei 78 dey 88 txa 8a
tya 98 txs 9a tay a8 tax aa clv b8 tsx ba iny c8 dex ca cld d8 inx e8 nop ea sed f8 asl 0a rol 2a lsr 4a
ror 6a"""
_OTHERS = {
    "": _IMPLIED,
    "rel": "bpl 10 bmi 30 bvc 50 bvs 70 bcc 90 bcs b0 bne d0 beq f0",
    "#": "ldy a0 ldx a2 cpy c0 cpx e0 anc 0b alr 4b arr 6b axs cb nop 80",
    "zp": "bit 24 sty 84 stx 86 sax 87 ldy a4 ldx a6 lax a7 cpy c4 cpx e4 nop 04",
    "abs": "bit 2c sty 8c stx 8e sax 8f ldy ac ldx ae lax af cpy cc cpx ec nop 0c jmp 4c jsr 20",
    "zp,x": "sty 94 ldy b4 nop 14",
    "zp,y": "stx 96 sax 97 ldx b6 lax b7",
    "abs,x": "ldy bc nop 1c shy 9c",
    "abs,y": "ldx be lax bf las bb shx 9e",
    "(zp,x)": "sax 83 lax a3",
    "(zp),y": "lax b3",
    "(abs)": "jmp 6c",
}
CHANGES = ["asl", "rol", "lsr", "ror", "dec", "inc", "slo", "rla", "sre", "rra", "dcp", "isc"]
HIGH_BYTE_STORES = ["shx", "shy"]
STORES = ["sta", "stx", "sty", "sax", *HIGH_BYTE_STORES]
ALIASES = {  # opcodes that do what another does
    0xEA: b"\x1a\x3a\x5a\x7a\xda\xfa",
    0x80: b"\x82\x89\xc2\xe2",
    0x04: b"\x44\x64",
    0x14: b"\x34\x54\x74\xd4\xf4",
    0x1C: b"\x3c\x5c\x7c\xdc\xfc",
    0x0B: b"\x2b",
    0xE9: b"\xeb",
}


def _opcodes() -> dict[tuple[str, str], int]:
    table = {}
    for row, name in enumerate(["ora", "and", "eor", "adc", "sta", "lda", "cmp", "sbc"]):
        modes = _SEVEN if name == "sta" else {**_SEVEN, "#": 8}
        table |= {(name, mode): row * 32 + 1 + offset for mode, offset in modes.items()}
    for row, official, combined in zip((0, 1, 2, 3, 6, 7), CHANGES[:6], CHANGES[6:], strict=True):
        table |= {(official, mode): row * 32 + 2 + offset for mode, offset in _FOUR.items()}
        table |= {(combined, mode): row * 32 + 3 + offset for mode, offset in _SEVEN.items()}
    for mode, text in _OTHERS.items():
        table |= {(name, mode): int(code, 16) for name, code in re.findall(r"(\w+) (\w+)", text)}
    return table


OPCODES = _opcodes()
_MODE_CYCLES = {"zp": 3, "abs": 4, "zp,x": 4, "zp,y": 4, "abs,x": 4, "abs,y": 4, "(zp,x)": 6, "(zp),y": 5}
_OWN_CYCLES = {"brk": 7, "php": 3, "pha": 3, "plp": 4, "pla": 4, "rti": 6, "rts": 6, "jsr": 6, "jmp": 3}


def cycles_of(name: str, mode: str) -> int:
    """With no page crossed and no branch taken."""
    if name in _OWN_CYCLES:
        return 5 if mode == "(abs)" else _OWN_CYCLES[name]
    if mode not in _MODE_CYCLES:
        return 2
    indexed_write = mode in ("abs,x", "abs,y", "(zp),y") and name in STORES + CHANGES
    return _MODE_CYCLES[mode] + indexed_write + 2 * (name in CHANGES)


class _Reference(NamedTuple):
    at: int
    mode: str
    expression: str


@functools.cache
def _parse(statement: str) -> tuple[str, str, str]:
    """The mnemonic, the operand's shape with `abs` for any address, and its expression."""
    name, _, operand = statement.partition(" ")
    expression = re.sub(r"[#()]|,[xy]", "", operand)
    shape = "#" if operand.startswith("#") else operand.replace(expression, "abs", 1) if operand else ""
    return name, "rel" if (name, "rel") in OPCODES else shape, expression


class Assembler:
    def __init__(self, origin: int) -> None:
        self.memory = bytearray(0x10000)
        self.pc, self.cycle = origin, 0
        self.names: dict[str, int] = {}
        self._references: list[_Reference] = []
        self._forward: list[_Reference] = []

    def __call__(self, source: str) -> None:
        for line in re.split(r"[;\n]", source):
            *labels, statement = (part.strip() for part in line.split(":"))
            for label in labels:
                self._define(label)
            if statement:
                self._instruction(*_parse(statement))

    def emit(self, data: bytes) -> None:
        self.memory[self.pc : self.pc + len(data)] = data
        self.pc += len(data)

    def link(self) -> None:
        assert not self._forward
        for reference in self._references:
            self._patch(reference)

    def _define(self, label: str) -> None:
        assert label in "+-" or label not in self.names, label
        self.names[label] = self.pc
        while label == "+" and self._forward:
            self._patch(self._forward.pop())

    def _instruction(self, name: str, mode: str, expression: str) -> None:
        value = None if expression == "+" else self._value(expression)
        short = mode.replace("abs", "zp")
        if (
            (name, short) in OPCODES
            and value is not None
            and value < 256
            and not re.match(r"\$\w{4}", expression)
        ):
            mode = short
        reference = _Reference(self.pc + 1, mode, expression)
        self.emit(bytes([OPCODES[name, mode]]) + bytes(2 if "abs" in mode else bool(mode)))
        self.cycle += cycles_of(name, mode)
        if value is not None:
            self._patch(reference)
        elif mode:
            (self._forward if expression == "+" else self._references).append(reference)

    def _value(self, expression: str) -> int | None:
        if expression in self.names:
            return self.names[expression]
        total = 0
        for term in expression.lstrip("<>").split("+"):
            if term.startswith("$") or term.isdigit():
                total += int(term[1:], 16) if term[0] == "$" else int(term)
            elif term in self.names:
                total += self.names[term]
            else:
                return None
        return {"<": total & 255, ">": total >> 8}.get(expression[0], total)

    def _patch(self, reference: _Reference) -> None:
        at, mode, expression = reference
        value = self._value(expression)
        assert value is not None, expression
        if mode == "rel":
            data = (value - at - 1).to_bytes(1, "little", signed=True)
        else:
            data = value.to_bytes(2 if "abs" in mode else 1, "little")
        self.memory[at : at + len(data)] = data
