"""The Z80 alone, in its own RAM. The 68000 loads it, and later collects what it left."""

import random
import re
from functools import partial

from assembler import encode
from console import Maker
from genesis_program import Program, z80
from kit import edgy
from z80_opcodes import BITS, EXTENDED, INDEXED, INDEXED_BITS, MAIN, with_iy

TRIALS, STATES, SCRATCH, SCRATCH_SIZE, STATE_SIZE = 120, 0x1400, 0x1C00, 0x100, 12
FLAGS_GRADED = 0xD7

_NOT_STRAIGHT = r"J[PR]|DJNZ|CALL|RET|RST|HALT|IN |OUT|IN[ID]|OT|LD [AR],[RA]$|PUSH AF|EX AF|EXX|EI"


def _instructions(entries: list[tuple[str, str]], pattern: str = "") -> list[tuple[str, str]]:
    return [each for each in entries if re.search(pattern, each[0]) and not re.match(_NOT_STRAIGHT, each[0])]


def _collect(program: Program, code: bytes, address: int, content: bytes) -> str:
    program.load_z80(code)
    program.load_z80(content, address)
    program.wait_for_start()
    program.give_z80_bus()
    program.pause(250_000)
    program.take_z80_bus()
    program.log_z80_ram(address, len(content))
    return program.finish(4)


def trials(entries: list[tuple[str, str]], rng: random.Random) -> str:
    """Each instruction takes its registers from a record, and leaves them there."""
    code, states = z80("XOR A; LD I,A"), b""
    for number in range(TRIALS):
        name, encoding = rng.choice(entries)
        offset, state = rng.randrange(-128, 128), STATES + number * STATE_SIZE
        pairs = {pair: edgy(rng, 8) << 8 | edgy(rng, 8) for pair in ("AF", "BC", "DE", "HL", "IX", "IY")}
        block = re.fullmatch(r"(LD|CP)[ID]R?", name)
        for pair in pairs:
            if f"({pair}" in name or (pair in ("HL", "DE") and (block or name in ("RRD", "RLD"))):
                pairs[pair] = SCRATCH + rng.randrange(16, 240) - offset * (pair[0] == "I")
        if block:
            pairs["BC"] = rng.randint(1, 8)
        operands = {"n": edgy(rng, 8), "d": offset, "nn": SCRATCH + rng.randrange(250)}
        code += z80(f"LD SP,{state};" + "".join(f"POP {pair};" for pair in pairs))
        code += z80(f"LD SP,{SCRATCH + rng.randrange(2, 250)}") + encode(encoding, operands)
        code += z80(f"LD SP,{state + STATE_SIZE};" + "".join(f"PUSH {pair};" for pair in reversed(pairs)))
        states += b"".join(value.to_bytes(2, "little") for value in pairs.values())
    code += z80(
        f"""LD HL,{STATES}; LD DE,{STATE_SIZE}; LD B,{TRIALS}
        mask: LD A,(HL); AND {FLAGS_GRADED}; LD (HL),A; ADD HL,DE; DJNZ mask; HALT""",
        len(code),
    )
    return _collect(
        Program(rng), code, STATES, states.ljust(SCRATCH - STATES, b"\0") + rng.randbytes(SCRATCH_SIZE)
    )


def control_flow(rng: random.Random) -> str:
    """Each step adds to a sum in E, which is logged, as do the routines at the restart addresses."""
    source = "JP main;" + "NOP;" * 5
    source += "".join(f"INC E; RLC E; {rng.choice(('INC', 'DEC'))} E; RET; NOP; NOP; NOP;" for _ in range(7))
    source += f"""main: XOR A; EX AF,AF'; LD SP,$2000; LD IY,{SCRATCH}
        LD DE,1; LD HL,2; LD BC,3; EXX; LD DE,4; LD HL,5; LD BC,6\n"""
    for n in range(128):
        when = rng.choice(("NZ", "Z", "NC", "C", "PO", "PE", "P", "M"))
        step = rng.choice((
            f"JP {when},over{n}", f"JR {rng.choice(('NZ', 'Z', 'NC', 'C'))},over{n}", f"JR over{n}",
            f"CALL {when},{8 * rng.randint(1, 7)}", f"LD HL,over{n}; PUSH HL; RET {when}; POP HL",
            f"RST {8 * rng.randint(1, 7)}", f"LD B,{rng.randint(1, 2)}; DJNZ over{n}", "EXX",
            f"LD HL,over{n}; JP HL", f"LD IX,over{n}; JP IX",
            f"EX AF,AF'; ADC A,E; EX AF,AF'; JP {when},over{n}",
        ))  # fmt: skip
        source += f"LD BC,{rng.getrandbits(16)}; PUSH BC; POP AF; {step}; INC E; over{n}: LD (IY+{n}),E\n"
    return _collect(Program(rng), z80(f"{source} HALT"), SCRATCH, bytes(128))


_CALCULATING = r"^(AD|SUB|SBC|AND|X?OR|CP|INC|DEC|R[LR]|DAA|.CF)"
_INDEXED = [*INDEXED, *map(with_iy, INDEXED)]
TESTS: dict[str, Maker] = {
    "loads": partial(trials, _instructions(MAIN, r"^(LD|EX|PUSH|POP)")),
    "arithmetic": partial(trials, _instructions(MAIN, _CALCULATING) + _instructions(MAIN, "DAA") * 10),
    "control flow": control_flow,
    "bits": partial(trials, _instructions(BITS)),
    "extended": partial(trials, _instructions(EXTENDED)),
    "index registers": partial(trials, _instructions(_INDEXED)),
    "indexed bits": partial(trials, [*INDEXED_BITS, *map(with_iy, INDEXED_BITS)]),
}
