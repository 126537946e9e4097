"""Cases that leave their results in work RAM: programs, the cartridge, the timer and interrupts."""

import random
from collections.abc import Callable, Iterable
from functools import partial

from kit import ask_memory, run, store, store_sparse
from rom import LOG, TABLE, Header, Io, add_to, copy, log, press, put, read_keys, rom
from sm83_opcodes import assemble
from sm83_programs import DATA, PROGRAMS

Maker = Callable[[random.Random], str]


def logged(words: str, steps: int = 1) -> str:
    return f"{words} {run(steps)} {ask_memory(LOG, 32)}"


def program(write: Maker, rng: random.Random) -> str:
    registers = "".join(f"LD BC,{rng.getrandbits(16)}; PUSH BC; POP {pair}\n" for pair in ("AF", "DE", "HL"))
    results = f"LD SP,{DATA + 0x108}; PUSH AF; PUSH BC; PUSH DE; PUSH HL"
    main = f"{copy(TABLE, DATA, 256)} {registers} CALL work; {results}; stop: JR stop; work:\n{write(rng)}"
    return f"{rom(main, table=rng.randbytes(256))} {run(2)} {ask_memory(DATA, 0x108)}"


def poke(address: int, value: int) -> str:
    return f"LD A,{value}; LD ({address}),A\n"


def peek(address: int) -> str:
    return f"LD A,({address}); LD (HL+),A\n"


def memory_map(regions: Iterable[tuple[int, int, int]], rng: random.Random) -> str:
    """Each region is where to write, where to read it back, and a size."""
    places = [(written, read, rng.randrange(size)) for written, read, size in regions for _ in range(4)]
    writes = "".join(poke(written + offset, rng.getrandbits(8)) for written, _, offset in places)
    return logged(rom(writes + "".join(peek(read + offset) for _, read, offset in places)))


def banking(header: Header, controls: dict[int, Iterable[int]], rng: random.Random) -> str:
    """Write to the mapper's registers at random. After each write, look at both ROM windows and the RAM."""
    mark, cell = rng.randrange(0x3000, 0x4000), rng.randrange(0xA000, 0xC000)
    source = f"LD HL,{LOG}\n"
    if header.ram_size:
        source += poke(0, 10) + poke(0x6000, 1)
        source += "".join(poke(0x4000, bank) + poke(cell, rng.getrandbits(8)) for bank in (3, 2, 1, 0))
        source += poke(0x6000, 0)
    for _ in range(8):
        register = rng.choice(list(controls))
        source += poke(register + rng.randrange(0x2000), rng.choice(list(controls[register])))
        if register == 0:  # What disabled RAM reads as depends on the bus, so only the writes are judged.
            source += poke(cell, rng.getrandbits(8)) + poke(0, 10) + peek(cell) + poke(0, rng.choice((0, 10)))
        elif header.ram_size:
            source += peek(cell) + poke(cell, rng.getrandbits(8))
        else:
            source += peek(mark) + peek(0x4000 + mark)
    # From work RAM, since the bank at 0000 may be switched too.
    code = assemble(f"{source} stop: JR stop", 0xD000)
    values = rng.sample(range(256), 2 << header.rom_size)
    marks = store_sparse({0x4000 * bank + mark: value for bank, value in enumerate(values)})
    return logged(f"{rom(copy(TABLE, 0xD000, len(code)) + 'JP $d000', table=code, header=header)} {marks}")


def code_in_banks(rng: random.Random) -> str:
    banks = rng.sample(range(1, 16), 6)
    calls = "".join(f"{poke(0x2000, bank)} CALL $4000\n" for bank in banks)
    routines = [assemble(f"ADD A,{rng.getrandbits(8)}; LD (HL+),A; RET", 0x4000) for _ in banks]
    stores = [store(0x4000 * bank, code) for bank, code in zip(banks, routines, strict=True)]
    return logged(" ".join([rom(calls, header=Header(1, 3)), *stores]))


def timed(rng: random.Random, accesses: Iterable[int | tuple[int, int]], longest_wait: int = 255) -> str:
    """Log each register, or write each (register, value), after a random wait.

    Every access comes 8 cycles past a multiple of 16 after DIV was reset, which is as far as can be from
    the timer's edges. So it does not matter when in an instruction an emulator does its reads and writes.
    """
    source = ""
    for number, access in enumerate([(Io.DIV, 0), *accesses]):
        source += f"LD B,{rng.randint(1, longest_wait)}; wait{number}: DEC B; JR NZ,wait{number}; NOP; NOP\n"
        if isinstance(access, int):
            source += f"NOP; NOP; {log(access)} NOP; NOP\n"
        else:
            source += put(dict([access])) + "NOP; NOP\n" * (access[0] == Io.DIV)
    return logged(rom(source), 2)


def timer_rate(rate: int, rng: random.Random) -> str:
    accesses = [(Io.TAC, 4 + rate), (Io.TIMA, rng.randrange(64)), *[Io.TIMA] * 8, Io.TAC]
    return timed(rng, accesses, (255, 20, 80, 255)[rate])


def timer_overflow(register: int, rng: random.Random) -> str:
    start = [(Io.TMA, rng.randrange(0xD0, 0xE8)), (Io.TAC, 6), (Io.TIMA, rng.randrange(0xE0, 0x100))]
    return timed(rng, [*start, *[Io.TIMA, register, (Io.IF, 0)] * 6], 60)


def timer_disturbed(register: int, values: Iterable[int], rng: random.Random) -> str:
    writes = [[(register, rng.choice(list(values))), Io.TIMA, Io.DIV] for _ in range(8)]
    return timed(
        rng, [(Io.TAC, 7), (Io.TIMA, rng.randrange(64)), *(access for row in writes for access in row)], 99
    )


def timer_wakes(ime: bool, rng: random.Random) -> str:
    start = {
        Io.TAC: rng.choice((4, 7)),
        Io.DIV: 0,
        Io.TMA: rng.randrange(0xF8, 0xFE),
        Io.TIMA: rng.randrange(0xF0, 0xFE),
    }
    awake = "" if ime else log(Io.DIV) + log(Io.IF) + put({Io.IF: 0})
    main = put(start | {Io.IF: 0, Io.IE: 4}) + "EI\n" * ime
    main += f"LD B,8; sleep: HALT; {awake} DEC B; JR NZ,sleep; DI"
    return logged(rom(main, {Io.TIMER_BIT: log(Io.DIV)}), 2)


def requested_by_hand(between: str, inside: str, all_enabled: bool, rng: random.Random) -> str:
    """Each handler logs its own mark, plus B, so that the log shows which ran, in what order and when."""
    marks = rng.sample(range(256), 5)
    handlers = {bit: f"{inside}; LD A,{mark}; ADD A,B; LD (HL+),A" for bit, mark in enumerate(marks)}
    main = "LD B,0\n"
    for _ in range(4):
        request = put({Io.IE: 31 if all_enabled else rng.getrandbits(5), Io.IF: rng.randrange(1, 32)})
        main += f"{request} {between}; DI; {log(Io.IF)}"
    return logged(rom(main, handlers))


def lcd_interrupts(stat: int, bit: int, rng: random.Random) -> str:
    """From a random line of the second frame, log LY at each interrupt, and STAT in the long modes."""
    line, in_vblank = rng.randrange(2, 110), stat in (0, 0x10)
    handler = log(Io.LY) + log(Io.STAT) * (in_vblank or bool(stat & 0x08))
    if stat == 0x40:
        handler += await_mode(0) + add_to(Io.LYC, rng.randrange(3, 6))
    # On hardware the signal drops for a moment between one line's mode 0 and the next line's match with LYC.
    # So two sources overlap only on the first line, once that moment has passed.
    compared = line if stat == 0x48 else line + 3
    main = f"""
        {put({Io.LYC: compared, Io.STAT: stat, Io.LCDC: 0x80})} {log(Io.LYC)}
        {await_line(150)} {await_line(line)} {await_mode(3)} {put({Io.IF: 0, Io.IE: 1 << bit})}
        LD B,{2 if in_vblank else 6}; EI; sleep: HALT; DEC B; JR NZ,sleep; DI"""
    return logged(rom(main, {bit: handler}), 4)


def await_line(line: int) -> str:
    return f"line{line}: LDH A,({Io.LY}); CP {line}; JR NZ,line{line}\n"


def await_mode(mode: int) -> str:
    return f"mode{mode}: LDH A,({Io.STAT}); AND 3; CP {mode}; JR NZ,mode{mode}\n"


def line_timing(rng: random.Random) -> str:
    """Log STAT and LY after whole numbers of lines of 456 cycles, always in the middle of mode 3 or 0."""
    main = put({Io.LCDC: 0x80, Io.LYC: rng.randrange(1, 144)}) + await_line(150) + await_line(1)
    main += f"LD C,{rng.choice((7, 18))}; settle: DEC C; JR NZ,settle\n"
    for number in range(8):
        main += f"""
            LD B,{rng.randrange(1, 18)}; lines{number}: LD C,27; one{number}: DEC C; JR NZ,one{number}
            NOP; DEC B; JR NZ,lines{number}
            {log(Io.STAT)} {log(Io.LY)} LD C,25; rest{number}: DEC C; JR NZ,rest{number}; NOP; NOP
            """
    return logged(rom(main), 3)


def joypad(rng: random.Random) -> str:
    main = f"again: {read_keys()} LD (HL),B; JR again"
    return " ".join([rom(main), *(f"{press(rng)} {run(1)} {ask_memory(LOG, 1)}" for _ in range(6))])


_ANY, _NONZERO = range(256), range(1, 32)
_WAIT = "EI; INC B; INC B; INC B"

STAGES: dict[str, dict[str, Maker]] = {
    "programs": {name: partial(program, write) for name, write in PROGRAMS.items()},
    "memory": {
        "work RAM and high RAM": partial(memory_map, [(0xC100, 0xC100, 0x1E00), (0xFF80, 0xFF80, 0x7F)]),
        "echo RAM": partial(memory_map, [(0xC100, 0xE100, 0x1C00), (0xE100, 0xC100, 0x1C00)]),
        "video RAM and OAM": partial(memory_map, [(0x8000, 0x8000, 0x2000), (0xFE00, 0xFE00, 0xA0)]),
        "MBC1 ROM bank": partial(banking, Header(1, 4), {0x2000: _NONZERO}),
        "MBC1 code in banks": code_in_banks,
        "MBC1 bank 0 means 1": partial(banking, Header(1, 4), {0x2000: (0, 0, 2, 0x20, 0xE0)}),
        "MBC1 small ROM wraps": partial(banking, Header(1, 2), {0x2000: [*range(32), 8, 16, 24]}),
        "MBC1 high ROM bank bits": partial(banking, Header(1, 6), {0x2000: _ANY, 0x4000: _ANY}),
        "MBC1 mode 1 ROM": partial(banking, Header(1, 6), {0x4000: _ANY, 0x6000: (1, 1, 3, 2)}),
        "MBC1 RAM enable": partial(banking, Header(2, 1, 2), {0: (0, 0x0A, 0x0B, 0x5A, 0xA0, 0xFA)}),
        "MBC1 RAM banks": partial(banking, Header(3, 1, 3), {0x4000: _ANY, 0x6000: (1, 1, 0)}),
    },
    "timer": {
        "DIV counts": lambda rng: timed(rng, [Io.DIV] * 12),
        "a write resets DIV": lambda rng: timed(rng, [Io.DIV, Io.DIV, (Io.DIV, rng.getrandbits(8))] * 5),
        **{f"TIMA with TAC {4 + rate}": partial(timer_rate, rate) for rate in range(4)},
        "TIMA reloads from TMA": partial(timer_overflow, Io.TMA),
        "an overflow sets IF": partial(timer_overflow, Io.IF),
        "resetting DIV can count": partial(timer_disturbed, Io.DIV, [0]),
        "stopping and switching TAC": partial(timer_disturbed, Io.TAC, [0, 2, 3, 4, 6, 7]),
    },
    "interrupts": {
        "priority": partial(requested_by_hand, _WAIT, "", True),
        "IE masks": partial(requested_by_hand, _WAIT, "", False),
        "EI then DI": partial(requested_by_hand, f"EI; DI; INC B; {_WAIT}", "", True),
        "nesting": partial(requested_by_hand, _WAIT, "EI; INC B", True),
        "the timer ends HALT": partial(timer_wakes, True),
        "HALT ends without IME": partial(timer_wakes, False),
        "VBlank": partial(lcd_interrupts, 0, Io.VBLANK_BIT),
        "STAT on LYC": partial(lcd_interrupts, 0x40, Io.STAT_BIT),
        "STAT on mode 0": partial(lcd_interrupts, 0x08, Io.STAT_BIT),
        "STAT on mode 1": partial(lcd_interrupts, 0x10, Io.STAT_BIT),
        "STAT on mode 2": partial(lcd_interrupts, 0x20, Io.STAT_BIT),
        "STAT sources overlap": partial(lcd_interrupts, 0x48, Io.STAT_BIT),
        "LY and STAT keep time": line_timing,
        "joypad": joypad,
    },
}
