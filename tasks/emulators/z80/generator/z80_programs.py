"""Z80 subroutines. Each works on the 256 bytes at DATA, which is the start of a page, then returns."""

import random
import re
from collections.abc import Callable

from assembler import with_operands
from z80_opcodes import CONDITIONS, OPCODES

DATA = 0x8000


def sort_words(rng: random.Random) -> str:
    """A bubble sort of signed words."""
    return f"""
        again: LD IX,{DATA}; LD B,{rng.randrange(10, 17)}; RES 0,C
        pair: LD E,(IX+0); LD D,(IX+1); LD L,(IX+2); LD H,(IX+3); OR A; SBC HL,DE; LD A,H; JP PO,signed; CPL
        signed: RLA; JR NC,next; ADD HL,DE; LD (IX+0),L; LD (IX+1),H; LD (IX+2),E; LD (IX+3),D; SET 0,C
        next: INC IX; INC IX; DJNZ pair; BIT 0,C; JR NZ,again; RET"""


def crc32(rng: random.Random) -> str:
    return f"""
        LD HL,{DATA}; LD B,{rng.randrange(20, 32)}
        byte: LD A,(HL); EXX; XOR L; LD L,A; LD B,8
        bit: SRL D; RR E; RR H; RR L; JR NC,skip
        LD A,D; XOR $ed; LD D,A; LD A,E; XOR $b8; LD E,A; LD A,H; XOR $83; LD H,A; LD A,L; XOR $20; LD L,A
        skip: DJNZ bit; LD A,L; EXX; LD (HL),A; INC HL; DJNZ byte; RET"""


def multiply(rng: random.Random) -> str:
    """Sixteen by sixteen bits, with the products fed back in."""
    return f"""
        LD IYL,{rng.randrange(16, 32)}
        item: LD BC,({DATA}); LD DE,({DATA + 2}); SET 0,C; SET 7,D; LD HL,0; LD A,16
        bit: ADD HL,HL; EX DE,HL; ADC HL,HL; EX DE,HL; JR NC,skip; ADD HL,BC; JR NC,skip; INC DE
        skip: DEC A; JR NZ,bit; LD ({DATA}),DE; LD ({DATA + 2}),HL; DEC IYL; JR NZ,item; RET"""


def delete_matches(rng: random.Random) -> str:
    """Finds a byte with CPIR and closes the gap with LDIR, then opens one with LDDR."""
    return f"""
        LD IX,{DATA + 128}; LD IYH,{rng.randrange(4, 9)}
        again: LD A,(IX+{rng.randrange(192, 256)}); LD HL,{DATA}; LD BC,256; CPIR; RET PO
        LD D,H; LD E,L; DEC DE; LDIR; LD HL,{DATA + 254}; LD BC,{rng.randrange(130, 255)}; LDDR
        NEG; LD (DE),A; DEC IYH; JR NZ,again; RET"""


def decimal_digits(rng: random.Random) -> str:
    """Shifts a long decimal number by a digit, and takes another from it."""
    return f"""
        LD C,{rng.randrange(12, 24)}
        again: LD HL,{DATA}; LD B,10; up: RLD; INC HL; DJNZ up; LD B,10; down: RRD; INC HL; DJNZ down
        LD IY,{DATA + 10}; LD B,10; AND A
        less: LD A,(IY+$f6); SBC A,(IY+0); DAA; LD (IY+$f6),A; INC IY; DJNZ less; DEC C; JR NZ,again; RET"""


def stack_frames(rng: random.Random) -> str:
    """Fibonacci, called as compiled code would call it."""
    return f"""
        LD HL,{rng.randrange(8, 12)}; PUSH HL; CALL fib; POP DE; LD ({DATA}),HL; RET
        fib: PUSH IX; LD IX,0; ADD IX,SP; LD L,(IX+4); LD H,0; LD A,L; CP 2; JR C,out
        DEC L; PUSH HL; CALL fib; EX (SP),HL; DEC L; PUSH HL; CALL fib; POP DE; POP DE; ADD HL,DE
        out: LD SP,IX; POP IX; RET"""


def port_copy(rng: random.Random) -> str:
    count = rng.randrange(20, 60)
    return f"""
        LD HL,{DATA}; LD B,{count}; LD C,{rng.getrandbits(8)}; INIR; LD B,{count}
        mix: DEC HL; LD A,B; XOR (HL); LD (HL),A; RLC (HL); DJNZ mix; LD B,{count}; OTIR; IN E,(C); RET"""


# INI and IND leave a disputed value in WZ, which BIT would show. R, X and Y have stages of their own.
_LEFT_OUT = r"J[PR]|DJNZ|CALL|RET|RST|HALT|IN[ID]|..[ID]R$|LD A,R|PUSH AF"
_STRAIGHT = [name for name in OPCODES if not re.match(_LEFT_OUT, name)]
_BIT_OPERATIONS = [name for name in _STRAIGHT if "cb" in OPCODES[name]]
_OTHERS = [name for name in _STRAIGHT if "cb" not in OPCODES[name]]


def random_code(rng: random.Random) -> str:
    """Ends by jumping to `done`, as it leaves no stack to return by."""
    lines = []
    for i in range(250):
        operands = {"n": rng.getrandbits(8), "d": rng.getrandbits(8), "nn": DATA + rng.getrandbits(8)}
        statement = with_operands(rng.choice(_OTHERS if i % 5 else _BIT_OPERATIONS), operands)
        if statement in ("SCF", "CCF"):  # With X and Y already those of A, every Z80 leaves them so.
            statement = f"ADD A,B; {statement}"
        lines.append(statement if i % 7 else f"JP {rng.choice(CONDITIONS)},over{i}; {statement}; over{i}:")
    return "\n".join([*lines, "JP done"])


PROGRAMS: dict[str, Callable[[random.Random], str]] = {
    "sorting signed words": sort_words,
    "CRC-32": crc32,
    "multiplication": multiply,
    "search and move": delete_matches,
    "decimal digits": decimal_digits,
    "stack frames": stack_frames,
    "port copy": port_copy,
    **{f"random code {i}": random_code for i in range(1, 6)},
}
