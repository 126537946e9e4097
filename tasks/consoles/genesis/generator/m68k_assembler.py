"""An assembler for the 68000, in Motorola's syntax. Sizes default to words, and branches to 16 bits."""

import re
from typing import NamedTuple

CONDITIONS = ("t", "f", "hi", "ls", "cc", "cs", "ne", "eq", "vc", "vs", "pl", "mi", "ge", "lt", "gt", "le")
SHIFTS = ("asr", "asl", "lsr", "lsl", "roxr", "roxl", "ror", "rol")
BITS = ("btst", "bchg", "bclr", "bset")
SIZES = {"b": 1, "w": 2, "l": 4}

_PLAIN = {
    "reset": 0x4E70, "nop": 0x4E71, "rte": 0x4E73, "rts": 0x4E75, "trapv": 0x4E76, "rtr": 0x4E77,
    "illegal": 0x4AFC,
}  # fmt: skip
_SIZED = {"negx": 0x4000, "clr": 0x4200, "neg": 0x4400, "not": 0x4600, "tst": 0x4A00}
_UNSIZED = {
    "nbcd": 0x4800, "pea": 0x4840, "swap": 0x4840, "tas": 0x4AC0, "jsr": 0x4E80, "jmp": 0x4EC0,
    "unlk": 0x4E50, **{f"s{name}": 0x50C0 | n << 8 for n, name in enumerate(CONDITIONS)},
}  # fmt: skip
_TO_REGISTER = {"chk": 0x4180, "lea": 0x41C0, "divu": 0x80C0, "divs": 0x81C0, "mulu": 0xC0C0, "muls": 0xC1C0}
_BINARY = {"or": 0x8000, "sub": 0x9000, "cmp": 0xB000, "eor": 0xB000, "and": 0xC000, "add": 0xD000}
_IMMEDIATE = {"ori": 0, "andi": 0x200, "subi": 0x400, "addi": 0x600, "eori": 0xA00, "cmpi": 0xC00}
_PAIRS = {"sbcd": 0x8100, "subx": 0x9100, "cmpm": 0xB100, "abcd": 0xC100, "addx": 0xD100}
_BRANCHES = {f"b{name}": n for n, name in enumerate(("ra", "sr", *CONDITIONS[2:]))}
_REGISTERS = {f"{kind}{n}": 8 * (kind == "a") + n for kind in "da" for n in range(8)} | {"sp": 15}


class Operand(NamedTuple):
    field: int  # the mode and the register
    kind: str = ""  # of the extension: b, w, l, or "index"
    value: str = "0"
    relative: bool = False
    index: int = 0


class _Fixup(NamedTuple):
    at: int
    size: int
    value: str
    origin: int | None  # for a displacement


class Assembler:
    """Statements end at a newline or `;`. `-` and `+` name the nearest such label behind and ahead."""

    def __init__(self, size: int, pc: int) -> None:
        self.rom, self.pc = bytearray(size), pc
        self.names: dict[str, int] = {}
        self._fixups: list[_Fixup] = []
        self._nameless = {"-": 0, "+": 0}

    def __call__(self, source: str) -> None:
        for statement in re.split(r"[;\n]", source):
            *labels, text = (part.strip() for part in statement.split(":"))
            for label in labels:
                self._define(label)
            if text:
                mnemonic, _, operands = text.partition(" ")
                name, _, size = mnemonic.partition(".")
                self._statement(name, size or "w", re.findall(r"(?:\([^)]*\)|[^,\s])+", operands))

    def link(self) -> None:
        for at, size, text, origin in self._fixups:
            value = self._evaluate(text) - (origin or 0)
            if origin is not None and not -(1 << 8 * size - 1) <= value < 1 << 8 * size - 1:
                raise ValueError(f"{text} is too far away")
            self.rom[at : at + size] = (value % 256**size).to_bytes(size, "big")

    def _define(self, label: str) -> None:
        if label in self._nameless:
            self._nameless[label] += 1
            label = self._resolved(label, ahead=0)
        assert label not in self.names, label
        self.names[label] = self.pc

    def _resolved(self, text: str, ahead: int = 1) -> str:
        if text not in self._nameless:
            return text
        return f"ahead{self._nameless[text] + ahead}" if text == "+" else f"behind{self._nameless[text]}"

    def _evaluate(self, text: str) -> int:
        total = 0
        for sign, term in re.findall(r"([-+]?)([$\w]+)", text):
            value = self.names[term] if term[0].isalpha() else int(term.replace("$", "0x"), 0)
            total += -value if sign == "-" else value
        return total

    def _value(self, size: int, text: str, origin: int | None = None) -> None:
        self._fixups.append(_Fixup(self.pc, size, self._resolved(text), origin))
        self.pc += size

    def _emit(self, opcode: int, *operands: Operand) -> None:
        self.rom[self.pc : self.pc + 2] = opcode.to_bytes(2, "big")
        self.pc += 2
        for operand in operands:
            origin = self.pc if operand.relative else None
            if operand.kind in ("b", "index"):
                self.rom[self.pc] = operand.index
                self.pc += 1
            if operand.kind:
                self._value(SIZES.get(operand.kind, 1), operand.value, origin)

    def _operand(self, text: str, size: str) -> Operand:
        if text in _REGISTERS:
            return Operand(_REGISTERS[text])
        if text[0] == "#":
            return Operand(0o74, size, text[1:])
        if not (parts := re.fullmatch(r"(.*)\((\w+)(?:,(\w+)\.?([wl]?))?\)(\+?)", text)):
            short = not text[0].isalpha() and text not in "+-" and 0xFF8000 <= self._evaluate(text) < 1 << 24
            return Operand(0o70, "w", text) if short else Operand(0o71, "l", text)
        offset, base, index, index_size, increments = parts.groups()
        relative, number = base == "pc", _REGISTERS.get(base, 0) & 7
        if index:
            extension = _REGISTERS[index] << 4 | (index_size == "l") << 3
            return Operand(0o73 if relative else 0o60 | number, "index", offset or "0", relative, extension)
        if relative or offset not in ("", "-"):
            return Operand(0o72 if relative else 0o50 | number, "w", offset, relative)
        return Operand((0o30 if increments else 0o40 if offset else 0o20) | number)

    def _statement(self, name: str, size: str, texts: list[str]) -> None:
        if name == "dc":
            for text in texts:
                self._value(SIZES[size], text)
        elif name in _PLAIN:
            self._emit(_PLAIN[name])
        elif name in _BRANCHES and size == "s":
            self._emit(0x6000 | _BRANCHES[name] << 8)
            self.pc -= 1
            self._value(1, texts[0], self.pc + 1)
        elif name in _BRANCHES:
            self._emit(0x6000 | _BRANCHES[name] << 8, Operand(0, "w", texts[0], True))
        elif name[:2] == "db":
            opcode = 0x50C8 | CONDITIONS.index(name[2:]) << 8 | _REGISTERS[texts[0]]
            self._emit(opcode, Operand(0, "w", texts[1], True))
        elif name == "movem":
            self._move_multiple(size, *texts)
        elif {"sr", "ccr", "usp"} & set(texts):
            self._system(name, *texts)
        elif len(texts) == 1:
            self._with_one(name, size, self._operand(texts[0], size))
        else:
            self._with_two(name, size, *(self._operand(text, size) for text in texts))

    def _move_multiple(self, size: str, first: str, second: str) -> None:
        storing = re.fullmatch(r"([da]\d[-/]?)+", first)
        place, mask = self._operand(second if storing else first, size), 0
        for span in (first if storing else second).split("/"):
            for number in range(_REGISTERS[span[:2]], _REGISTERS[span[-2:]] + 1):
                mask |= 1 << (15 - number if place.field >> 3 == 4 else number)
        opcode = (0x4880 if storing else 0x4C80) | (size == "l") << 6 | place.field
        self._emit(opcode, Operand(0, "w", str(mask)), place)

    def _system(self, name: str, first: str, second: str) -> None:
        if "usp" in (first, second):
            return self._emit(0x4E60 | (_REGISTERS[second] if first == "usp" else _REGISTERS[first] & 7))
        other = self._operand(second if first == "sr" else first, "w")
        if name in _IMMEDIATE:
            return self._emit(_IMMEDIATE[name] | (0x7C if second == "sr" else 0x3C), other)
        return self._emit({"sr": 0x46C0, "ccr": 0x44C0}.get(second, 0x40C0) | other.field, other)

    def _with_one(self, name: str, size: str, only: Operand) -> None:
        if name == "trap":
            return self._emit(0x4E40 | self._evaluate(only.value))
        if name == "stop":
            return self._emit(0x4E72, only)
        if name == "ext":
            return self._emit(0x4880 | (size == "l") << 6 | only.field)
        if name in SHIFTS:
            return self._emit(0xE0C0 | SHIFTS.index(name) << 8 | only.field, only)
        opcode = _SIZED[name] | "bwl".index(size) << 6 if name in _SIZED else _UNSIZED[name]
        return self._emit(opcode | only.field, only)

    def _with_two(self, name: str, size: str, source: Operand, to: Operand) -> None:
        sized, constant = "bwl".index(size) << 6, source.field == 0o74
        from_register, to_register = (source.field & 7) << 9, (to.field & 7) << 9
        if name == "move":
            opcode = " blw".index(size) << 12 | to_register | to.field >> 3 << 6
            self._emit(opcode | source.field, source, to)
        elif name == "moveq":
            self._emit(0x7000 | to_register | self._evaluate(source.value) & 255)
        elif name in ("addq", "subq"):
            opcode = 0x5000 | (self._evaluate(source.value) & 7) << 9 | (name == "subq") << 8
            self._emit(opcode | sized | to.field, to)
        elif name in SHIFTS:
            kind, left = divmod(SHIFTS.index(name), 2)
            count = (self._evaluate(source.value) & 7) << 9 if constant else from_register | 0x20
            self._emit(0xE000 | count | left << 8 | sized | kind << 3 | to.field)
        elif name in BITS:
            opcode = (0x800 if constant else 0x100 | from_register) | BITS.index(name) << 6 | to.field
            self._emit(opcode, source._replace(kind="b" if constant else ""), to)
        elif name == "movep":
            register, place = (source, to) if source.field < 8 else (to, source)
            opcode = 0x108 | register.field << 9 | (place is to) << 7 | (size == "l") << 6
            self._emit(opcode | place.field & 7, place)
        elif name == "link":
            self._emit(0x4E50 | source.field & 7, to)
        elif name == "exg":
            self._emit((0xC140 if source.field >> 3 == to.field >> 3 else 0xC180) | from_register | to.field)
        elif name in _PAIRS:
            opcode = _PAIRS[name] | (0 if name.endswith("bcd") else sized) | to_register
            self._emit(opcode | (source.field > 7) << 3 | source.field & 7)
        elif name in _TO_REGISTER:
            self._emit(_TO_REGISTER[name] | to_register | source.field, source)
        elif to.field >> 3 == 1:
            self._emit(_BINARY[name] | 0xC0 | (size == "l") << 8 | to_register | source.field, source)
        elif name in _IMMEDIATE or (constant and (to.field > 7 or name == "eor")):
            self._emit(_IMMEDIATE[name.removesuffix("i") + "i"] | sized | to.field, source, to)
        elif to.field < 8 and name != "eor":
            self._emit(_BINARY[name] | to_register | sized | source.field, source)
        else:
            assert source.field < 8, name
            self._emit(_BINARY[name] | 0x100 | from_register | sized | to.field, to)
