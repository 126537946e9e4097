"""The Z80's instruction names and encodings, the undocumented ones included."""

import re

REGISTERS = ("B", "C", "D", "E", "H", "L", "(HL)", "A")
PAIRS = ("BC", "DE", "HL", "SP")
CONDITIONS = ("NZ", "Z", "NC", "C", "PO", "PE", "P", "M")

_IRREGULAR = {
    0x00: "NOP", 0x02: "LD (BC),A", 0x08: "EX AF,AF'", 0x0A: "LD A,(BC)", 0x10: "DJNZ e", 0x12: "LD (DE),A",
    0x18: "JR e", 0x1A: "LD A,(DE)", 0x22: "LD (nn),HL", 0x2A: "LD HL,(nn)", 0x32: "LD (nn),A",
    0x3A: "LD A,(nn)", 0x76: "HALT", 0xC3: "JP nn", 0xC9: "RET", 0xCD: "CALL nn", 0xD3: "OUT (n),A",
    0xD9: "EXX", 0xDB: "IN A,(n)", 0xE3: "EX (SP),HL", 0xE9: "JP HL", 0xEB: "EX DE,HL", 0xF3: "DI",
    0xF9: "LD SP,HL", 0xFB: "EI",
}  # fmt: skip
_BLOCK = (
    ("LDI", "CPI", "INI", "OUTI"),
    ("LDD", "CPD", "IND", "OUTD"),
    ("LDIR", "CPIR", "INIR", "OTIR"),
    ("LDDR", "CPDR", "INDR", "OTDR"),
)


def _unprefixed() -> dict[int, str]:
    names = {}
    for p, pair in enumerate(PAIRS):
        stacked = pair.replace("SP", "AF")
        names |= {0x01 + 16 * p: f"LD {pair},nn", 0x09 + 16 * p: f"ADD HL,{pair}"}
        names |= {0x03 + 16 * p: f"INC {pair}", 0x0B + 16 * p: f"DEC {pair}"}
        names |= {0xC1 + 16 * p: f"POP {stacked}", 0xC5 + 16 * p: f"PUSH {stacked}"}
        names[0x20 + 8 * p] = f"JR {CONDITIONS[p]},e"
    for y, (target, when) in enumerate(zip(REGISTERS, CONDITIONS, strict=True)):
        operation = ("ADD A,", "ADC A,", "SUB ", "SBC A,", "AND ", "XOR ", "OR ", "CP ")[y]
        row = {0x04: f"INC {target}", 0x05: f"DEC {target}", 0x06: f"LD {target},n", 0xC6: f"{operation}n"}
        row |= {0xC0: f"RET {when}", 0xC2: f"JP {when},nn", 0xC4: f"CALL {when},nn", 0xC7: f"RST {8 * y}"}
        row[0x07] = ("RLCA", "RRCA", "RLA", "RRA", "DAA", "CPL", "SCF", "CCF")[y]
        row |= {0x40 + z: f"LD {target},{source}" for z, source in enumerate(REGISTERS)}
        row |= {0x80 + z: operation + source for z, source in enumerate(REGISTERS)}
        names |= {base + 8 * y: name for base, name in row.items()}
    return dict(sorted((names | _IRREGULAR).items()))


def _extended() -> dict[int, str]:
    names = {0xA0 + 8 * y + z: name for y, row in enumerate(_BLOCK) for z, name in enumerate(row)}
    for y, register in enumerate(REGISTERS):
        pair = PAIRS[y // 2]
        row = [f"IN {register.replace('(HL)', 'F')},(C)", f"OUT (C),{register.replace('(HL)', '0')}"]
        row += [f"ADC HL,{pair}", f"LD {pair},(nn)"] if y % 2 else [f"SBC HL,{pair}", f"LD (nn),{pair}"]
        row += ["NEG", "RETI" if y == 1 else "RETN", f"IM {(0, 0, 1, 2)[y % 4]}"]
        row.append(("LD I,A", "LD R,A", "LD A,I", "LD A,R", "RRD", "RLD", "NOP", "NOP")[y])
        names |= dict(enumerate(row, 0x40 + 8 * y))
    return dict(sorted(names.items()))


def _bit_operation(opcode: int) -> str:
    x, y = opcode >> 6, opcode >> 3 & 7
    shifts = ("RLC", "RRC", "RL", "RR", "SLA", "SRA", "SLL", "SRL")
    return f"{('BIT', 'RES', 'SET')[x - 1]} {y}," if x else f"{shifts[y]} "


def _with_ix(name: str) -> str:
    if "(HL)" in name:
        return name.replace("(HL)", "(IX+d)")
    return name if name == "EX DE,HL" else re.sub(r"\b([HL])\b", r"IX\1", name).replace("HL", "IX")


def _entry(prefix: str, opcode: int, name: str) -> tuple[str, str]:
    return name, " ".join([*prefix.split(), f"{opcode:02x}", *re.findall("[a-z]+", name)])


def _indexed_bit_entry(opcode: int) -> tuple[str, str]:
    copy = "" if opcode % 8 == 6 or opcode >> 6 == 1 else f",{REGISTERS[opcode % 8]}"
    return f"{_bit_operation(opcode)}(IX+d){copy}", f"dd cb d {opcode:02x}"


def with_iy(entry: tuple[str, str]) -> tuple[str, str]:
    return entry[0].replace("IX", "IY"), f"fd{entry[1][2:]}"


# Lists of (name, encoding). Some names have several encodings.
MAIN = [_entry("", opcode, name) for opcode, name in _unprefixed().items()]
BITS = [_entry("cb", opcode, _bit_operation(opcode) + REGISTERS[opcode % 8]) for opcode in range(256)]
EXTENDED = [_entry("ed", opcode, name) for opcode, name in _extended().items()]
UNASSIGNED = [_entry("ed", opcode, "NOP") for opcode in range(256) if opcode not in _extended()]
PREFIXED = [_entry("dd", opcode, _with_ix(name)) for opcode, name in _unprefixed().items()]
INDEXED = [entry for entry in PREFIXED if "IX" in entry[0]]
INDEXED_BITS = [_indexed_bit_entry(opcode) for opcode in range(256)]

_ALL = MAIN + BITS + EXTENDED + INDEXED + INDEXED_BITS + [*map(with_iy, INDEXED + INDEXED_BITS)]
OPCODES = dict(reversed(_ALL))
