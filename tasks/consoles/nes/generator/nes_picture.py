"""The PPU alone: still pictures, and its memories through its registers."""

import random
from functools import partial

from console import Maker
from nes_processor import read_oam
from nes_program import NROM, UXROM, Program
from nes_scene import Scene, patterns, sprites


def still(
    rng: random.Random,
    mask: int,
    control: int = 0,
    kind: str = "spread",
    flags: int = 0xFF,
    rows: range | None = None,
) -> str:
    p = Scene(rng, oam=sprites(rng, kind, flags))
    control |= rng.randrange(4) << 3
    if rows:
        p.show(control | rng.randrange(4), mask, rng.randrange(256), rng.choice(rows))
    else:
        p.show(control, mask)
    return p.screens(p.frame + 1, 1)


def masks(rng: random.Random) -> str:
    p = Scene(rng, rng.choice((NROM, UXROM)), oam=sprites(rng, "edges"))
    first = p.frame + 1
    for mask in 0x1A, 0x1C, rng.choice((0x18, 0x0C, 0x12)), 0x1F:
        p.show_anywhere(rng.randrange(8) << 3, mask | rng.randrange(8) << 5)
        p.seek(241, range(30, 60))
    return p.screens(first, 4)


def backdrop(rng: random.Random) -> str:
    p = Scene(rng)
    first = p.frame + 1
    for address in 0x3F00 + rng.randrange(256), 0x3F10 + 4 * rng.randrange(4), rng.randrange(0x3F00):
        p.set_address(address)
        p.seek(241, range(30, 60))
    return p.screens(first, 3)


def data_port(areas: list[range], rng: random.Random) -> str:
    p = Program(rng, chr_kib=rng.choice((0, 8)))
    p.chr[:] = patterns(rng, len(p.chr) // 1024)
    p.warm_up()
    spots = [rng.choice(rng.choice(areas)) for _ in range(5)]
    for round in range(90):
        spot = rng.choice(spots)
        mirror = (
            rng.choice((0, 0x10, 0x20, 0xE0)) if spot >= 0x3F00 else rng.choice((0, 0x400, 0x800, 0x1000))
        )
        p.poke(0x2000, rng.choice((0, 0, 4)))
        p.poke(0x2001, rng.random() < 0.2)
        p.set_address(spot ^ mirror | rng.choice((0, 0x4000, 0x8000)))
        for _ in range(rng.randrange(1, 8)):
            register = 0x2007 + 8 * rng.randrange(1024)
            if round < 20 or rng.random() < 0.25:
                p.poke(register, rng.randrange(256))
            else:
                p.log(f"lda ${register:x}")
    return p.finish()


def shared_latches(rng: random.Random) -> str:
    """$2000, $2005 and $2006 build one address between them, and every register drives one latch."""
    p = Program(rng, chr_kib=8)
    p.chr[:] = rng.randbytes(0x2000)
    p.warm_up()
    p.upload(0x2000, rng.randbytes(0x400))
    for _ in range(100):
        for register in rng.choices((0x2000, 0x2002, 0x2005, 0x2005, 0x2006, 0x2006), k=rng.randrange(1, 5)):
            p.poke(register, rng.randrange(256) & (3 if register == 0x2000 else 255))
            if rng.random() < 0.3:
                read = rng.choice((0x2000, 0x2001, 0x2002, 0x2003, 0x2005, 0x2006))
                p.log(f"lda ${read:x}; and #{0x1F if read == 0x2002 else 255}")
        p.poke(0x2006, rng.randrange(256))
        p.log("nop; lda $2007; nop; lda $2007")
        p.log("lda $2000")
    return p.finish()


def oam_port(rng: random.Random) -> str:
    p = Program(rng)
    p.warm_up()
    for _ in range(3):
        for _ in range(rng.randrange(1, 90)):
            p.poke(0x2004, rng.randrange(256))
        p.log("lda $2004")
        p.copy_oam(p.table(rng.randbytes(256)) >> 8)
        p.poke(0x2003, rng.randrange(256))
        read_oam(p)
    return p.finish()


TESTS: dict[str, Maker] = {
    "background": partial(still, mask=0x0A),
    "scrolling": partial(still, mask=0x0A, rows=range(240)),
    "scrolling into the attributes": partial(still, mask=0x0A, rows=range(240, 256)),
    "sprites": partial(still, mask=0x14, flags=3),
    "flips and priority": partial(still, mask=0x1E, rows=range(240)),
    "tall sprites": partial(still, mask=0x1E, control=0x20),
    "more than eight on a line": partial(still, mask=0x1E, kind="crowded"),
    "edges and masks": masks,
    "backdrop": backdrop,
    "patterns and nametables through $2007": partial(data_port, [range(0x2000), range(0x2000, 0x2E00)]),
    "palette through $2007": partial(
        data_port, [range(0x3F00, 0x4000), range(0x3F00, 0x4000, 4), range(0x2F00, 0x3000)]
    ),
    "shared latches": shared_latches,
    "OAM": oam_port,
}
