"""Bank switching, seen from a program in RAM that reads the marks in each bank."""

import random
from collections.abc import Callable
from functools import partial

from console import Maker
from nes_program import AXROM, CNROM, MMC1, MMC2, MMC3, SAME_BYTES, UXROM, Program
from nes_scene import Scene

Switch = Callable[[Program], None]
IN_RAM, RAM_LOG, MARK = 0x200, 0x700, 0x3F0


def latch(values: list[int]) -> Switch:
    def switch(p: Program) -> None:
        value = p.rng.choice(values)
        p.poke(SAME_BYTES + value, value)

    return switch


def mmc1(p: Program) -> None:
    register = p.rng.choice((0, 0, 1, 2, 3, 3))
    if p.rng.random() < 0.2:
        p(f"lda #{p.rng.randrange(2)}; sta $a000")
        p.poke(p.rng.randrange(0x8000, 0x10000), p.rng.randrange(128, 256))
    else:
        p.set_mmc1(
            0x8000 + register * 0x2000 + p.rng.randrange(0x2000), p.rng.randrange(16 if register == 3 else 32)
        )


def mmc1_by_a_change(p: Program) -> None:
    """INC of a ROM's $ff writes that, which resets the MMC1, and then a 0, which it must ignore."""
    p(f"inc ${p.rng.randrange(0x9E20, 0x10000, 0x2000):x}")


def mmc3(p: Program) -> None:
    rng = p.rng
    if rng.random() < 0.15:
        p.poke(0xA000 + 2 * rng.randrange(0x1000), rng.randrange(256))
        return
    p.poke(0x8000 + 2 * rng.randrange(0x1000), rng.choice((6, 7, rng.randrange(8))) | rng.randrange(4) << 6)
    p.poke(0x8001 + 2 * rng.randrange(0x1000), rng.randrange(64))


def mmc2(p: Program) -> None:
    if p.rng.random() < 0.5:
        p.poke(p.rng.randrange(0xA000, 0x10000), p.rng.randrange(32))
    else:
        touch_latch(p, p.rng.choice((0x0FD8, 0x0FE8, 0x1FD8, 0x1FE8)) + p.rng.choice((0, 0, 3)))


def touch_latch(p: Program, address: int) -> None:
    p.set_address(address)
    p("lda $2007")


def settle_latches(p: Program) -> None:
    touch_latch(p, 0x0FD8)
    touch_latch(p, 0x1FE8)


def banks(mapper: int, prg_kib: int, chr_kib: int, switches: list[Switch], rng: random.Random) -> str:
    p = Program(rng, mapper, prg_kib, chr_kib)
    for memory, size in (p.prg, 0x2000), (p.chr, 0x400):
        memory[MARK + size - 0x400 :: size] = rng.sample(range(256), len(memory) // size)
    for bank in range(0x1E00, len(p.prg), 0x2000):
        p.prg[bank : bank + 33] = [*range(32), 0xFF]
    p.warm_up()
    p.upload(0x2000, rng.randbytes(64))
    if mapper == AXROM:
        p.poke(SAME_BYTES + 16, 16)
    p.upload(0x2C00, rng.randbytes(64))
    if mapper == MMC2:
        settle_latches(p)
    source = p.table(bytes(RAM_LOG - IN_RAM))
    for page in range(0, RAM_LOG - IN_RAM, 256):
        with p.loop(256):
            p(f"lda ${source + page:x},x; sta ${IN_RAM + page:x},x")
    p(f"jmp ${IN_RAM:x}")
    resume, p.pc = p.pc, IN_RAM
    p("jmp start; look:")
    for address in range(0x9C00 + MARK, 0x10000, 0x2000):
        p(f"lda ${address:x}; jsr note")
    p(f"txa; sta $2006; lda #{MARK & 255}; sta $2006; lda $2007; lda $2007; jsr note")
    p("txa; and #$0c; ora #$20; sta $2006; sta $2006; lda $2007; lda $2007; jsr note")
    p("txa; lsr; and #$0c; ora #$20; sta $2006; and #$f3; sta $2006; sty $2007; rts")
    p(f"note: sta ${RAM_LOG:x},y; iny; rts; start: ldy #0")
    for _ in range(40):
        rng.choice(switches)(p)
        p(f"ldx #{rng.randrange(8) * 4 + 3}; jsr look")
    frames = p.stop() + 1
    assert p.pc <= RAM_LOG
    p.link()
    p.memory[source : source + p.pc - IN_RAM] = p.memory[IN_RAM : p.pc]
    p.pc = resume
    return f"{p.words()} run={frames:x} ?@{RAM_LOG:x}:f0"


def cartridge_ram(mapper: int, rng: random.Random) -> str:
    p = Program(rng, mapper)
    spots = rng.sample(range(0x6000, 0x8000), 6)
    for _ in range(60):
        p.poke(rng.choice(spots), rng.randrange(256))
        if mapper == MMC3:
            p.poke(0xA001, rng.choice((0x80, 0x80, 0xC0, 0, 0x40)))
        else:
            p.set_mmc1(0xE000, rng.choice((0, 0, 0x10)))
        p.log(f"lda ${rng.choice(spots):x}")
    return p.finish()


def mmc2_picture(rng: random.Random) -> str:
    oam = bytearray(rng.randbytes(256))
    oam[1::4] = rng.choices((0xFD, 0xFE, 0xFC, rng.randrange(256), rng.randrange(256)), k=64)
    oam[252] = 0xFF
    p = Scene(rng, MMC2, 16, oam)
    for _ in range(80):
        p.set_address(rng.choice((0x2000, 0x2C00)) + rng.randrange(960))
        p.poke(0x2007, rng.choice((0xFD, 0xFE)))
    for register, bank in enumerate(rng.sample(range(4), 4)):
        p.poke(0xB000 + 0x1000 * register, bank)
    settle_latches(p)
    p.seek(241, range(30, 60))
    p.show_anywhere(rng.randrange(8) << 3)
    return p.screens(p.frame + 1, 2)


TESTS: dict[str, Maker] = {
    "UxROM": partial(banks, UXROM, 128, 0, [latch(list(range(8)))]),
    "CNROM": partial(banks, CNROM, 32, 32, [latch(list(range(4)))]),
    "AxROM": partial(banks, AXROM, 256, 0, [latch([*range(8), *range(16, 24)])]),
    "MMC1": partial(banks, MMC1, 256, 128, [mmc1]),
    "MMC1 with small ROMs": partial(banks, MMC1, 64, 32, [mmc1]),
    "MMC1 and double writes": partial(banks, MMC1, 256, 128, [mmc1, mmc1, mmc1_by_a_change]),
    "MMC1 RAM": partial(cartridge_ram, MMC1),
    "MMC2": partial(banks, MMC2, 128, 128, [mmc2]),
    "MMC3": partial(banks, MMC3, 256, 64, [mmc3]),
    "MMC3 RAM": partial(cartridge_ram, MMC3),
}
