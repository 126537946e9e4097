"""The 68000 alone: each kind of instruction, with every way to address its operands."""

import random
from collections.abc import Callable
from functools import partial

from console import Maker
from genesis_program import LOG, STACK, Program
from kit import edgy
from m68k_assembler import BITS, CONDITIONS, SHIFTS, SIZES

MEMORY = ("(an)", "(an)+", "-(an)", "d(an)", "d(an,x)", "short", "long")
ALTERABLE = ("dn", "dn", *MEMORY)
DATA = (*ALTERABLE, "d(pc)", "d(pc,x)", "#")
CONTROL = ("(an)", "d(an)", "d(an,x)", "short", "long")
TRIALS = 120


class Trial:
    """One instruction. Its operands in memory are cells of the log, and its registers are logged after it."""

    def __init__(self, program: Program) -> None:
        self.program, self.rng = program, program.rng
        self.free = {kind: self.rng.sample(range(8), 8) for kind in "da"}
        self.registers: list[str] = []

    def cell(self, size: int) -> int:
        self.program.logged += size
        return LOG + self.program.logged - size

    def register(self, kind: str, value: int) -> str:
        self.registers.append(f"{kind}{self.free[kind].pop()}")
        self.program(f"move.l #{value},{self.registers[-1]}")
        return self.registers[-1]

    def operand(self, modes: tuple[str, ...], size: str, value: int | None = None) -> str:
        rng, count = self.rng, SIZES[size]
        mode, value = rng.choice(modes), edgy(rng, 8 * count) if value is None else value
        if mode == "#":
            return f"#{value}"
        if mode in ("dn", "an"):
            return self.register(mode[0], rng.getrandbits(32) >> 8 * count << 8 * count | value)
        if "pc" in mode:
            index = rng.randrange(-20, 21, 2) if "x" in mode else 0
            suffix, at = f",{self._index(index)}" if "x" in mode else "", self.program.pc + 2
            self.program(f"bra.s +; dc.l {value << 32 - 8 * count}; +:")
            return f"{at - index}(pc{suffix})"
        address = self.cell(4) + rng.randrange(0, 4, count)
        self.program(f"move.{size} #{value},{address}")
        return self.addressing(mode, address, count)

    def addressing(self, mode: str, address: int, count: int) -> str:
        rng = self.rng
        if mode == "short":
            return str(address)
        address = rng.getrandbits(8) << 24 | address - (rng.randrange(1, 32) << 16) * (rng.random() < 0.2)
        if mode == "long":
            return str(address)
        if mode == "d(an)":
            offset = rng.randrange(-0x8000, 0x8000)
            return f"{offset}({self.register('a', address - offset)})"
        if mode == "d(an,x)":
            offset, index = rng.randrange(-128, 128), rng.randrange(-0x8000, 0x8000)
            return f"{offset}({self.register('a', address - offset - index)},{self._index(index)})"
        step = max(count, 2 if self.free["a"][-1] == 7 else 1) * (mode == "-(an)")
        if self.free["a"][-1] == 7 and address & 1:
            self.free["a"].pop()
            return self.addressing(mode, address & 0xFFFF | 0xFF0000, count)
        return mode.replace("an", self.register("a", address + step))

    def _index(self, value: int) -> str:
        kind, size = self.rng.choice("da"), self.rng.choice("wl")
        junk = self.rng.getrandbits(16) << 16 | value & 0xFFFF
        return f"{self.register(kind, value if size == 'l' else junk)}.{size}"

    def run(self, statement: str, flags: int = 31) -> None:
        """`flags` are those that are graded afterwards."""
        status = self.cell(2)
        self.program(f"move #{self.rng.getrandbits(5)},ccr; {statement}; move sr,{status}")
        if flags != 31:
            self.program(f"and #{0xFF00 | flags},{status}")
        for register in self.registers:
            self.program(f"move.l {register},{self.cell(4)}")

    def source(self, size: str) -> str:
        return self.operand(DATA if size == "b" else (*DATA, "an"), size)


def moves(t: Trial) -> None:
    size = t.rng.choice("bwl")
    t.run(f"move.{size} {t.source(size)},{t.operand(ALTERABLE + ('an',) * (size != 'b'), size)}")


def binary(names: tuple[str, ...], t: Trial) -> None:
    name, size, form = t.rng.choice(names), t.rng.choice("bwl"), t.rng.randrange(3)
    if form == 0:
        t.run(f"{name}i.{size} {t.operand(('#',), size)},{t.operand(ALTERABLE, size)}")
    elif name == "eor" or (form == 1 and name != "cmp"):
        t.run(f"{name}.{size} {t.operand(('dn',), size)},{t.operand(ALTERABLE, size)}")
    else:
        source = t.operand(DATA, size) if name in ("and", "or") else t.source(size)
        t.run(f"{name}.{size} {source},{t.operand(('dn',), size)}")


def quick_and_address(t: Trial) -> None:
    rng = t.rng
    size, name = rng.choice("wl"), rng.choice(("add", "sub", "cmp", "addq", "subq", "moveq"))
    if name == "moveq":
        t.run(f"moveq #{edgy(rng, 8)},{t.operand(('dn',), 'l')}")
    elif name[-1] == "q":
        size, modes = rng.choice(((size, ("an",)), (rng.choice("bwl"), ALTERABLE)))
        t.run(f"{name}.{size} #{rng.randint(1, 8)},{t.operand(modes, size)}")
    else:
        t.run(f"{name}.{size} {t.source(size)},{t.operand(('an',), 'l')}")


def unary(t: Trial) -> None:
    name, size = (
        t.rng.choice(("neg", "negx", "not", "clr", "tst", "ext", "swap", "tas", "exg")),
        t.rng.choice("bwl"),
    )
    if name == "exg":
        t.run("exg " + ",".join(t.operand((f"{kind}n",), "l") for kind in t.rng.choice(("dd", "aa", "da"))))
    elif name in ("ext", "swap"):
        t.run(f"{name}.{t.rng.choice('wl')} {t.operand(('dn',), size)}")
    else:
        size = "b" if name == "tas" else size
        t.run(f"{name}.{size} {t.operand(ALTERABLE, size)}")


def chained(t: Trial) -> None:
    name, size = t.rng.choice(("addx", "subx", "cmpm")), t.rng.choice("bwl")
    mode, value = (
        ("(an)+" if name == "cmpm" else t.rng.choice(("dn", "-(an)")),),
        edgy(t.rng, 8 * SIZES[size]),
    )
    t.run(
        f"{name}.{size} {t.operand(mode, size, value)},{t.operand(mode, size, t.rng.choice((None, value)))}"
    )


def decimal(t: Trial) -> None:
    name, mode = t.rng.choice(("abcd", "sbcd", "nbcd")), (t.rng.choice(("dn", "-(an)")),)
    a, b = (t.rng.choice((0, 0x99, int(str(t.rng.randrange(100)), 16), t.rng.getrandbits(8))) for _ in "ab")
    operands = (
        t.operand(ALTERABLE, "b", a)
        if name == "nbcd"
        else f"{t.operand(mode, 'b', a)},{t.operand(mode, 'b', b)}"
    )
    t.run(f"{name}.b {operands}")


def products(t: Trial) -> None:
    name, word = t.rng.choice(("mulu", "muls", "divu", "divs")), edgy(t.rng, 16) or 1
    value = t.rng.choice((1, -1 if name == "divs" else 1)) * (edgy(t.rng, 32) >> t.rng.randrange(1, 20))
    t.run(f"{name} {t.operand(DATA, 'w', word)},{t.register('d', value)}")


def shifts(names: tuple[str, ...], t: Trial) -> None:
    rng = t.rng
    name, size = rng.choice(names), rng.choice("bwl")
    count = rng.choice((0, 1, 8 * SIZES[size] + rng.randint(-1, 1), rng.getrandbits(3), rng.getrandbits(8)))
    if rng.random() < 0.2:
        t.run(f"{name} {t.operand(MEMORY, 'w')}")
    else:
        by = f"#{rng.randint(1, 8)}" if rng.random() < 0.4 else t.operand(("dn",), "b", count)
        t.run(f"{name}.{size} {by},{t.operand(('dn',), size)}")


def bits(t: Trial) -> None:
    name = t.rng.choice(BITS)
    t.run(
        f"{name} {t.operand(('dn', '#'), 'b')},{t.operand(DATA[:-1] if name == 'btst' else ALTERABLE, 'b')}"
    )


def many_registers(t: Trial) -> None:
    rng = t.rng
    size, storing = rng.choice("wl"), rng.random() < 0.5
    if rng.random() < 0.3:
        start, register = t.cell(8), t.operand(("dn",), "l")
        t.program(f"move.l #{rng.getrandbits(32)},{start}; move.l #{rng.getrandbits(32)},{start + 4}")
        place = t.addressing("d(an)", start + rng.randrange(2), 1)
        return t.run(f"movep.{size} {register},{place}" if storing else f"movep.{size} {place},{register}")
    start, mode = t.cell(12), rng.choice((*CONTROL, *("-(an)" if storing else "(an)+",) * 3))
    t.program("".join(f"move.l #{rng.getrandbits(32)},{start + at};" for at in (0, 4, 8)))
    place = t.addressing(mode, start + 8 * (mode == "-(an)"), 4)
    for kind in rng.choice(("dd", "da", "aa")):
        t.register(kind, rng.getrandbits(32))
    listed = "/".join(rng.sample(t.registers, rng.randint(1, min(3, len(t.registers)))))
    return t.run(f"movem.{size} {listed},{place}" if storing else f"movem.{size} {place},{listed}")


def conditions(t: Trial) -> None:
    rng = t.rng
    name, kind = rng.choice(CONDITIONS), rng.choice(("s", "b", "db"))
    if kind == "s":
        return t.run(f"s{name} {t.operand(ALTERABLE, 'b')}")
    counter, witness = t.operand(("dn",), "w", rng.randrange(3)), t.register("a", rng.getrandbits(32))
    jump = f"db{name} {counter}," if kind == "db" else f"b{name if name[1:] else 'ra'}.{rng.choice('sw')} "
    return t.run(f"{jump}+; addq #1,{witness}; +:")


def calls_and_frames(t: Trial) -> None:
    rng = t.rng
    t.free["a"].remove(7)
    t.program(f"lea {t.cell(8) + 8},sp")
    t.registers.append("a7")
    kind, frame = (
        rng.choice(("lea", "pea", "link", "jsr", "jmp", "bsr", "rtr")),
        t.register("a", edgy(rng, 32)),
    )
    if kind in ("lea", "pea"):
        place = t.operand((*CONTROL, "d(pc)", "d(pc,x)"), "w")
        t.run(f"lea {place},{frame}" if kind == "lea" else f"pea {place}")
    elif kind == "link":
        t.run(f"link {frame},#{rng.randrange(-200, 200, 2)}; {rng.choice(('', f'unlk {frame}'))}")
    elif kind == "rtr":
        t.run(f"pea +(pc); move #{rng.getrandbits(16)},-(sp); rtr; addq #1,{frame}; +:")
    else:
        routine = t.program.pc + 2
        t.program(f"bra.s +; addq #2,{frame}; rts; +:")
        offset = rng.randrange(-100, 100)
        place = rng.choice((str(routine), f"{routine}(pc)", f"{offset}({t.register('a', routine - offset)})"))
        calls = {"bsr": f"bsr.{rng.choice('sw')} {routine}", "jsr": f"jsr {place}"}
        t.run(calls.get(kind, f"pea +(pc); jmp {place}; +:"))


def trials(make: Callable[[Trial], None], rng: random.Random) -> str:
    program = Program(rng)
    program.wait_for_start()
    for _ in range(TRIALS):
        make(Trial(program))
    return program.finish(2)


def _with_handlers(rng: random.Random) -> Program:
    """Each handler logs its vector, its status and the stacked frame, then goes to the address in a3."""
    program = Program(rng)
    program("bra +")
    for vector in (4, 5, 6, 7, 8, 10, 11, *range(32, 48)):
        program.vectors[vector] = str(program.pc)
        program(f"move sr,(a4); and #$ff00,(a4); move.b #{vector},1(a4); addq #2,a4")
        program(f"move (sp),(a4); and #{0xFF10 if vector in (5, 6) else 0xFFFF},(a4)+; move.l 2(sp),(a4)+")
        program("move.l a3,2(sp); move #$2700,(sp); rte")
    program("+:")
    program.wait_for_start()
    return program


def exceptions(rng: random.Random) -> str:
    program = _with_handlers(rng)
    program(f"lea {STACK - 256},a0; move a0,usp")
    privileged = (
        "move d1,sr",
        "ori #$700,sr",
        "andi #$ff00,sr",
        "eori #$15,sr",
        "move usp,a1",
        "move a0,usp",
    )
    illegal = (0x4AFC, 0x4E74, 0x4E7A, 0x42C0, 0x1040, 0x7100, 0x00C0, 0x4A48, 0x4A3C, 0x0E00, 0x49C0, 0xE8D0)
    for _ in range(100):
        user, value = rng.random() < 0.5, rng.choice((0, 5, 100, -3))
        statement = rng.choice((
            f"trap #{rng.randrange(16)}", "trapv", "chk #50,d0", f"div{rng.choice('us')} d0,d2",
            f"dc.w {rng.choice((0xA000, 0xF000)) | rng.getrandbits(12)}", f"dc.w {rng.choice(illegal)}",
            rng.choice(privileged), rng.choice(("stop #$2700", "rte", "reset")) if user else "move d1,ccr",
        ))  # fmt: skip
        program(f"moveq #{value},d0; move #{rng.getrandbits(16) & 0x7FFF},d1; moveq #77,d2; lea +(pc),a3")
        program(f"move #{(not user) << 13 | rng.getrandbits(13)},sr; {statement}")
        program(
            f"move sr,(a4); and #{0xFF10 if 'chk' in statement else 0xFFFF},(a4)+; move sp,(a4)+; trap #0; +:"
        )
        program.logged += 12
    return program.finish(2)


def code_in_ram(rng: random.Random) -> str:
    """A routine that its caller rewrites, and that rewrites itself well ahead of where it is."""
    program, routine = Program(rng), 0xFF2000 + 2 * rng.randrange(4096)
    program(
        "bra +; first: addi #0,d0; move d0,(a2); nop; nop; nop; eori #0,d1; nop; add d1,d0; rts; last: +:"
    )
    program(f"lea first,a0; lea {routine},a1; moveq #15,d0; -: move (a0)+,(a1)+; dbf d0,-")
    program.wait_for_start()
    program(f"lea {routine + 14},a2; moveq #1,d0; moveq #2,d1")
    for _ in range(60):
        offset, value = rng.choice(
            ((2, rng.getrandbits(16)), (16, 0xE158 | rng.getrandbits(3) << 9), (16, 0x4641))
        )
        program(f"move #{value},{routine + offset}; jsr {routine}")
        program.log("d0")
    return program.finish(2)


_KINDS: dict[str, Callable[[Trial], None]] = {
    "moves": moves,
    "sums and comparisons": partial(binary, ("add", "sub", "cmp")),
    "logic": partial(binary, ("and", "or", "eor")),
    "quick and address arithmetic": quick_and_address,
    "one operand": unary,
    "chained arithmetic": chained,
    "decimal arithmetic": decimal,
    "multiplication and division": products,
    "shifts": partial(shifts, SHIFTS[:4]),
    "rotations": partial(shifts, SHIFTS[4:]),
    "bits": bits,
    "MOVEM and MOVEP": many_registers,
    "conditions": conditions,
    "calls and frames": calls_and_frames,
}
TESTS: dict[str, Maker] = {
    **{name: partial(trials, make) for name, make in _KINDS.items()},
    "exceptions": exceptions,
    "code in RAM": code_in_ram,
}
