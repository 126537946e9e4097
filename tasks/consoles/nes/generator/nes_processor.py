"""The CPU alone: results, cycles and bus accesses, and the pads."""

import random
from functools import partial

from console import Maker
from kit import ask_memory, edgy, run
from nes_assembler import ALIASES, CHANGES, HIGH_BYTE_STORES, OPCODES
from nes_program import LOG, Program

GROUPS = {
    "loads and stores": "lda ldx ldy sta stx sty",
    "arithmetic": "adc sbc cmp cpx cpy",
    "logic and shifts": "and ora eor bit asl lsr rol ror inc dec",
    "registers and flags": "tax tay txa tya tsx inx iny dex dey clc sec clv cld sed",
    "unofficial changes": "slo rla sre rra dcp isc",
    "other unofficial opcodes": "lax sax anc alr arr axs las nop",
}


def emit(p: Program, name: str, mode: str, operand: int) -> None:
    """One instruction, sometimes by another of its opcodes."""
    at = p.pc
    text = (
        f"#{operand}" if mode == "#" else mode.replace("zp", f"{operand}").replace("abs", f"${operand:04x}")
    )
    p(f"{name} {text}")
    p.memory[at] = p.rng.choice([p.memory[at], *ALIASES.get(p.memory[at], b"")])


def aim(p: Program, mode: str, target: int, x: int, y: int) -> int:
    """Sets up the pointer that the mode needs to reach the target, and returns the operand."""
    base = target - (x if mode.endswith(",x") else y if mode.endswith(",y") else 0)
    if "(" not in mode:
        return base % (256 if "zp" in mode else 0x10000)
    pointer = p.rng.choice((0xFF, p.rng.randrange(0x80, 0xFF)))
    p.poke(pointer, base & 255)
    p.poke((pointer + 1) & 255, base >> 8 & 255)
    return (pointer - x) & 255 if mode == "(zp,x)" else pointer


def results(names: str, rng: random.Random) -> str:
    p = Program(rng)
    forms = [form for form in OPCODES if form[0] in names.split()]
    for name, mode in rng.sample(forms * (200 // len(forms)), 200 // len(forms) * len(forms)):
        x, y, value = edgy(rng, 8), edgy(rng, 8), edgy(rng, 8)
        target = (
            rng.randrange(1, 0x80)
            if mode.startswith("zp")
            else rng.randrange(0x200, 0x300) + 0x800 * rng.randrange(4)
        )
        operand = value if mode == "#" else aim(p, mode, target, x, y)
        p.poke(target, value)
        p(f"lda #{rng.randrange(256) | 4}; pha; lda #{edgy(rng, 8)}; ldx #{x}; ldy #{y}; plp")
        emit(p, name, mode, operand)
        p(f"php; sta {p.cell()}; stx {p.cell()}; sty {p.cell()}")
        p.log("pla")
        p.log(f"lda ${target & 0x7FF:x}")
    return p.finish()


def control_flow(rng: random.Random) -> str:
    p = Program(rng)
    p("jmp start; irq: php; pla; sta $10; tsx; lda $101,x; sta $11; lda $102,x; sta $12; rti")
    p("return: tsx; lda $101,x; ldy $102,x; rts; start:")
    for number in range(40):
        stack = rng.choice((0, 1, 255, rng.randrange(3, 250)))
        p(f"ldx #{stack}; txs; lda #{rng.randrange(256) | 4}; pha; plp")
        branch = rng.choice([name for name, mode in OPCODES if mode == "rel"])
        p(f"{branch} +; inc {p.cell()}; +:")
        p.log("jsr return")
        p(f"sty {p.cell()}; ldx #$80; txs; brk; inx")
        for address in 0x10, 0x11, 0x12:
            p.log(f"lda {address}")
        low = rng.choice((0xFF, rng.randrange(255)))
        p(f"lda #<to{number}; sta ${0x200 + low:x}; lda #>to{number}; sta ${0x200 + (low + 1) % 256:x}")
        p(f"jmp (${0x200 + low:x}); inc {p.cell()}; to{number}:")
    return p.finish()


def high_byte_stores(rng: random.Random) -> str:
    p = Program(rng)
    for name, mode in rng.choices([form for form in OPCODES if form[0] in HIGH_BYTE_STORES], k=80):
        x, y = rng.randrange(256) | 4, rng.randrange(256) | 4
        operand = aim(p, mode, rng.randrange(0x500, 0x800) + 0x800 * rng.randrange(4), x, y)
        p(f"ldx #{x}; ldy #{y}")
        emit(p, name, mode, operand)
    p.logged = 0x800
    return p.finish()


def dummy_reads(rng: random.Random) -> str:
    """A read of $2007 moves the PPU's address on, so a marked nametable counts them."""
    p = Program(rng)
    p.warm_up()
    p.upload(0x2000, bytes(rng.sample(range(256), 256)))
    for name, mode in rng.choices(
        [form for form in OPCODES if form[1] in ("abs,x", "abs,y", "(zp),y")], k=120
    ):
        if name in HIGH_BYTE_STORES or name == "las":
            continue
        # The index carries $3fxx, where $2007 is mirrored, into $40xx, where nothing is.
        target = 0x4027 + 8 * rng.randrange(20) + rng.choice((0, 0, 0, -1, 0x100))
        index = rng.choice((rng.randrange(target % 256 + 1, 256), rng.randrange(256)))
        p.set_address(0x2000 + rng.randrange(240))
        p("lda $2007")
        operand = aim(p, mode, target, index, index)
        p(f"ldx #{index}; ldy #{index}")
        emit(p, name, mode, operand)
        p.log("bit $2002; lda $2007")
    return p.finish()


def dummy_writes(rng: random.Random) -> str:
    """Both writes of a change land in OAM."""
    p = Program(rng)
    p.warm_up()
    p.copy_oam(p.table(rng.randbytes(256)) >> 8)
    for name, mode in rng.choices(
        [form for form in OPCODES if form[0] in CHANGES and form[1][:2] not in ("", "zp")], k=128
    ):
        x, y = rng.randrange(4), rng.randrange(4)
        operand = aim(p, mode, 0x2004 + 8 * rng.randrange(1024), x, y)
        p(f"ldx #{x}; ldy #{y}; lda #{rng.randrange(256)}")
        emit(p, name, mode, operand)
    read_oam(p)
    return p.finish()


def read_oam(p: Program) -> None:
    """Logs all of OAM from the current address, by writing each byte back to move on."""
    with p.loop(256):
        p(f"lda $2004; sta $2004; sta ${p.logged:x},x")
    p.logged += 256


def open_bus(rng: random.Random) -> str:
    p = Program(rng)
    p.poke(0x4017, 0x40)
    forms = [form for form in OPCODES if form[0] in ("lda", "eor", "lax") and form[1][:2] not in ("#", "zp")]
    for name, mode in rng.choices(forms, k=150):
        target = rng.choice(
            (rng.randrange(0x4200, 0x6000), rng.randrange(0x4100, 0x4118), rng.randrange(0x4000, 0x4018))
        )
        x, y = rng.randrange(256), rng.randrange(256)
        if target < 0x4100:  # the extra read of a crossed page would reach the PPU
            x, y = x % (target % 256 + 1), y % (target % 256 + 1)
        operand = aim(p, mode, target, x, y)
        p(f"ldx #{x}; ldy #{y}")
        emit(p, name, mode, operand)
        p.log("")
    return p.finish()


def pads(close_accesses: bool, rng: random.Random) -> str:
    p, words = Program(rng), []
    for _ in range(12):
        p.seek(20, range(341))
        p("lda #1; sta $4016")
        p.log(f"lda ${rng.choice((0x4016, 0x4017)):x}")
        p("lda #0; sta $4016")
        for _ in range(30):
            port, choice = rng.choice(("$4016", "$4017")), rng.random()
            p.wait(rng.randrange(2, 6))
            if choice < 0.06:
                p(f"lda #{rng.randrange(256)}; sta $4016; lda #{rng.randrange(0, 256, 2)}; sta $4016")
            elif close_accesses and choice < 0.2:  # two reads in a row
                p.log("ldx #0; lsr $4017,x; php; pla")
            elif close_accesses and choice < 0.3:  # a strobe of one cycle, once the pad has run out
                p("bit $4016;" * 8 + "dec $4016")
            else:
                p.log(f"lda {port}")
        words.append(f"pad1={rng.randrange(256):x} pad2={rng.randrange(256):x} {run(1)}")
    p.stop()
    return " ".join([p.words(), *words, ask_memory(LOG, p.logged - LOG)])


TESTS: dict[str, Maker] = {
    **{name: partial(results, names) for name, names in GROUPS.items()},
    "jumps, calls and BRK": control_flow,
    "stores of the high byte": high_byte_stores,
    "dummy reads": dummy_reads,
    "dummy writes": dummy_writes,
    "open bus": open_bus,
    "pads": partial(pads, False),
    "pads in consecutive cycles": partial(pads, True),
}
