"""How long things take, to within the margin in which consoles and emulators agree.

Each trial starts on a known line, does some work, and logs whether a chosen line has begun. That line lies
just outside the margin, on a random side of when the work should end.
"""

import random
from collections.abc import Callable
from functools import partial

from console import Maker
from genesis_program import (
    CRAM,
    LINE,
    LINE_COUNTER,
    SAMPLE,
    VRAM,
    VSRAM,
    Z80_RAM,
    Program,
    in_window,
    z80_bank,
)  # fmt: skip
from genesis_scene import DISPLAY_OFF, DISPLAY_ON

TRIALS, FIRST_LINE = 32, 2
M68K_LINE, Z80_LINE = LINE / 7, LINE / 15  # cycles in a line
SOONEST, LATEST = 0.96, 1.07  # the real console is slower than its data sheets, by its memory's refreshes

# Sets up work of about so many lines, calls `start`, does the work, and returns how many lines it takes.
Work = Callable[[Program, Callable[[], None], int], float]

# With d1 = 5, d2 = $1234, d3 = 0, and a0 and a1 in RAM.
M68K_CYCLES = {
    "registers": {
        "moveq #1,d0": 4, "move.l d1,d0": 4, "add d1,d0": 4, "add.l d1,d0": 8, "cmp.l d1,d0": 6,
        "addq.l #1,d0": 8, "addq #2,a2": 8, "add d1,a2": 8, "clr.l d0": 6, "neg.l d0": 6, "exg d0,d4": 6,
        "addx.l d1,d0": 8, "abcd d1,d0": 6, "swap d0": 4, "ext.l d0": 4, "addi #1,d0": 8, "addi.l #1,d0": 16,
        "cmpi.l #1,d0": 14, "st d0": 6, "sf d0": 4, "btst d1,d0": 6, "bclr d1,d0": 8, "bset #20,d0": 12,
        "move sr,d0": 6, "move d1,ccr": 12, "lea 2(a0,d1),a2": 12,
    },
    "memory": {
        "move (a0),d0": 8, "move.l (a0),d0": 12, "move d0,2(a0)": 12, "move.l (a0),4(a1)": 24,
        "move 2(a0,d3),d0": 14, "move $ff9000,d0": 12, "move.l $ff1000,d0": 20, "add.l (a0),d0": 14,
        "add d0,(a0)": 12, "addq.l #1,(a0)": 20, "clr (a0)": 12, "tst.l 4(a0)": 16, "cmpi #1,(a0)": 12,
        "move d0,-(sp); move (sp)+,d0": 16, "move -(a0),d0; move d0,(a0)+": 18, "asl (a0)": 12,
        "bset d1,(a0)": 12, "movem.l d4-d6,(a0)": 32, "movem (a0),d4-d6": 24, "movep.l d0,0(a0)": 24,
    },
    "shifts and products": {
        "lsl #1,d0": 8, "lsr #8,d0": 22, "asr.l #3,d0": 14, "rol.l d1,d0": 18, "roxr.b d3,d0": 6,
        "lsl.l d2,d0": 112, "mulu d1,d0": 42, "mulu d2,d0": 48, "mulu #$ffff,d0": 74, "muls d2,d0": 54,
        "muls #$ffff,d0": 44, "muls #$5555,d0": 74,
    },
    "jumps": {
        "bra +; +:": 10, "tst d1; beq.s done": 12, "tst d1; beq done": 16, "tst d1; bne +; +:": 14,
        "bsr return": 34, "jsr return": 36, "jsr return(pc)": 34, "jmp +; +:": 12, "dbt d0,done": 12,
        "moveq #0,d0; dbf d0,done": 18, "link a2,#0; unlk a2": 28, "trap #0": 54, "pea (a0); addq #4,sp": 20,
    },
}  # fmt: skip
Z80_CYCLES = {
    "LD A,B": 4, "ADD A,5": 7, "LD A,(HL)": 7, "INC (HL)": 11, "INC DE": 6, "ADD IY,DE": 15,
    "LD A,(IX+1)": 19,
    "INC (IX+1)": 23, "RLC E": 8, "BIT 1,(HL)": 12, "SET 1,(IX+2)": 23, "PUSH DE; POP DE": 21, "NEG": 8,
    "LD DE,($1f00)": 20, "LD ($1f00),HL": 16, "LD ($1f00),A": 13, "RLD": 18, "RST 8": 21, "CALL 8": 27,
    "EX (SP),IY": 23, "LD (IX+1),3": 19, "XOR A; RET NZ": 9, "XOR A; CALL NZ,8": 14,
}  # fmt: skip


def instructions(table: dict[str, int], program: Program, start: Callable[[], None], lines: int) -> float:
    statement, cycles = program.rng.choice(list(table.items()))
    count = round(lines * M68K_LINE / (8 * cycles + 10))
    if "return" not in program.names:
        program("bra.s +; return: rts; +:")
    label = f"loop{program.pc}"
    program(f"moveq #5,d1; move #$1234,d2; moveq #0,d3; lea $ff1000,a0; lea $ff2000,a1; move #{count - 1},d7")
    start()
    program(f"{label}: {(statement.replace('done', label + 'end') + ';') * 8} dbf d7,{label}; {label}end:")
    return count * (8 * cycles + 10) / M68K_LINE


def _slots_in_a_line(program: Program, displaying: bool) -> int:
    wide = program.rng.random() < 0.5
    program.set_registers({1: DISPLAY_ON if displaying else DISPLAY_OFF, 12: 0x81 * wide})
    return ((166, 204), (16, 18))[displaying][wide]


def transfer(program: Program, start: Callable[[], None], lines: int) -> float:
    displaying = program.rng.random() < 0.5
    slots, code = (
        _slots_in_a_line(program, displaying),
        program.rng.choice((VRAM, VRAM, CRAM) if displaying else (VRAM,)),
    )
    start()
    program.transfer(0x20000, code, 0x1000, lines * slots // (2 if code == VRAM else 1))
    return lines


def fill_or_copy(program: Program, start: Callable[[], None], lines: int) -> float:
    slots = _slots_in_a_line(program, program.rng.random() < 0.5)
    program.set_registers({15: 1})
    start()
    if program.rng.random() < 0.5:
        program.fill(0x1000, lines * slots, 0)
    else:
        program.copy(0x8000, 0x1000, lines * slots // 2)
    return lines


def queued_writes(program: Program, start: Callable[[], None], lines: int) -> float:
    displaying, code = program.rng.random() < 0.75, program.rng.choice((VRAM, VRAM, VSRAM))
    slots = _slots_in_a_line(program, displaying)
    per_line = slots / (2 if code == VRAM else 1) if displaying else M68K_LINE * 16 / 106
    program.set_registers({15: 0})
    program.aim(code, 0)
    program(f"move #{round(lines * per_line / 16) - 1},d7")
    start()
    program(f"-: {'move.l d0,(a5);' * 8} dbf d7,-")
    return lines


def _time_z80(program: Program, start: Callable[[], None], setup: str, work: str) -> None:
    """The 68000 watches a word of its own RAM, which the Z80 sets when it is done."""
    program.take_z80_bus()
    program.load_z80(f"""JR main; NOP; NOP; NOP; NOP; NOP; NOP; RET
        main: LD SP,$1e00; LD HL,$1f00; LD IX,$1f00; {setup}; {work}
        {z80_bank(0xFF0000)} LD A,1; LD ({in_window(0xFF0100)}),A; HALT""")
    program.reset_z80()
    program("clr.b $ff0100")
    start()
    program.give_z80_bus()
    program("-: tst.b $ff0100; beq.s -")


def _z80_loop(body: str, count: int) -> str:
    return f"LD BC,{count}; again: {body}; DEC BC; LD A,B; OR C; JP NZ,again"


def z80_instructions(program: Program, start: Callable[[], None], lines: int) -> float:
    statement, cycles = program.rng.choice(list(Z80_CYCLES.items()))
    count = round((lines - 1) * Z80_LINE / (12 * cycles + 24))
    _time_z80(program, start, "", _z80_loop(f"{statement};" * 12, count))
    return count * (12 * cycles + 24) / Z80_LINE + 1


def z80_through_its_window(program: Program, start: Callable[[], None], lines: int) -> float:
    each = 8 * (7 + 3 + 4) + 24
    setup = f"{z80_bank(0)} LD DE,$8000"
    _time_z80(program, start, setup, _z80_loop("LD A,(DE); NOP;" * 8, round((lines - 2) * Z80_LINE / each)))
    return lines


def fm_timers(program: Program, start: Callable[[], None], lines: int) -> float:
    rng = program.rng
    which, rounds = rng.randrange(2), rng.randint(1, 4)
    # Timer B's first count may come at any time, so it must be a small part of the whole.
    samples = round(lines * LINE / SAMPLE / rounds / 16**which) * 16**which
    values = {0x27: 0x30, 0x24: -samples >> 2, 0x25: -samples & 3, 0x26: -samples >> 4}

    def write(register: int, value: int) -> None:
        program(f"-: tst.b (a0); bmi.s -; move.b #{register},(a0); nop; move.b #{value & 255},1(a0)")

    program(f"lea {Z80_RAM + 0x4000},a0")
    for register, value in values.items():
        write(register, value)
    start()
    for _ in range(rounds):
        write(0x27, 0x15 << which)
        program(f"-: btst #{which},(a0); beq.s -")
    return rounds * samples * SAMPLE / LINE - 2 * which


def trials(work: Work, rng: random.Random) -> str:
    program = Program(rng)
    program.wait_for_start()
    for _ in range(TRIALS):
        lines = work(program, partial(program.wait_for_line, FIRST_LINE), rng.randrange(150, 196))
        line = FIRST_LINE + (int(lines * SOONEST) - 1 if rng.random() < 0.5 else int(lines * LATEST) + 2)
        program(f"cmpi.b #{line},{LINE_COUNTER}; scc (a4)+")
    program.logged = TRIALS
    return program.finish(TRIALS + 2)


TESTS: dict[str, Maker] = {
    **{f"68000 {name}": partial(trials, partial(instructions, table)) for name, table in M68K_CYCLES.items()},
    "transfers": partial(trials, transfer),
    "fills and copies": partial(trials, fill_or_copy),
    "the write queue": partial(trials, queued_writes),
    "Z80 instructions": partial(trials, z80_instructions),
    "the Z80's window": partial(trials, z80_through_its_window),
    "FM timers": partial(trials, fm_timers),
}
