"""The CPU against the PPU: reads and writes that are timed to the dot.

Each effect keeps to the dots at which outside emulators agree on what it does.
"""

import random
from collections.abc import Callable
from functools import partial

from console import Maker
from nes_mappers import mmc2_picture
from nes_program import AXROM, CNROM, MMC1, MMC3, NROM, SAME_BYTES
from nes_scene import SOLID, Scene, sprites

Effect = Callable[[Scene, int], None]
FETCHING = [*range(1, 255), *range(322, 336)]
AWAY_FROM_257 = [*range(255), *range(259, 341)]
SPRITE_FETCH = range(258, 317)


def on_phases(*phases: int) -> list[int]:
    """The dots of the background's fetches that leave these remainders by 8."""
    return [dot for dot in FETCHING if dot % 8 in phases]


def scroll(p: Scene, line: int) -> None:
    p.seek(line, AWAY_FROM_257 if p.rng.random() < 0.7 else (252, 253, 254, 255, 256, 258, 259, 260))
    p.poke(0x2005, p.rng.randrange(256))
    p.poke(0x2005, p.rng.randrange(240))


def other_nametable(p: Scene, line: int) -> None:
    p.seek(line, AWAY_FROM_257)
    p.set_control(p.control ^ p.rng.randrange(1, 4))


def jump(p: Scene, line: int) -> None:
    rng = p.rng
    p.seek(line, range(20, 200))
    p.poke(0x2006, rng.randrange(256))
    if rng.random() < 0.5:
        p.poke(0x2005, rng.randrange(240))
        p.poke(0x2005, rng.randrange(256))
    p.seek(line + 1, rng.choice((on_phases(5), [dot for dot in range(256, 317) if dot % 8 not in (2, 4)])))
    p.poke(0x2006, rng.randrange(256))


def background_table(p: Scene, line: int) -> None:
    p.seek(line, on_phases(7, 0))
    p.set_control(p.control ^ 0x10)


def sprite_table(p: Scene, line: int) -> None:
    p.seek(line, p.rng.choice((range(250), range(264, 320, 8), range(321, 341))))
    p.set_control(p.control ^ 0x08)


def sprite_size(p: Scene, line: int) -> None:
    p.seek(line, p.rng.choice((range(60), range(246, 255), range(67, 190, 2))))
    p.set_control(p.control ^ 0x20)


def layers(p: Scene, line: int) -> None:
    p.seek(line, range(257, 339))
    p.mask = p.mask & 1 | p.rng.choice((0x08, 0x10, 0x18, 0x18)) | p.rng.randrange(4) << 1
    p.set_mask(p.mask, 0x2001 | p.mask << 8 & 0x100)


def grey(p: Scene, line: int) -> None:
    """For a moment the PPU sees the address's high byte in place of the value, so that has the old bit."""
    p.seek(line, range(341))
    p.set_mask(p.mask ^ 1, 0x2001 | p.mask << 8 & 0x100)
    p.mask ^= 1


def read_data(p: Scene, line: int) -> None:
    p.seek(line, range(243, 249), lead=3)
    p("bit $2007")


def oam_address(p: Scene, line: int) -> None:
    p.seek(line, range(-18, 60))
    p.poke(0x2003, p.rng.randrange(256) & p.rng.choice((0xFC, 0xFF)))


def blank(p: Scene, line: int) -> None:
    """Rendering stops for a few lines, which show a palette entry and leave time to change one."""
    rng = p.rng
    if line > 228:
        scroll(p, line)
        return
    p.seek(line, range(322, 334))
    p.set_mask(0)
    p.seek(line + 1, range(20, 250), lead=11)
    p.set_address(0x3F00 + rng.randrange(32))
    p.seek(line + 2, range(258, 266), lead=11)
    p.set_address(0x3F00 + rng.randrange(32))
    p.poke(0x2007, rng.randrange(64))
    p.seek(line + 3, range(258, 300), lead=11)
    p.set_address(rng.randrange(0x3000))
    p.seek(line + 4, range(306, 316))
    p.set_mask(0x0A)
    p.seek(line + 6, range(257, 339))
    p.mask &= ~1
    p.set_mask(p.mask)


def pattern_bank(p: Scene, line: int) -> None:
    rng = p.rng
    dots = rng.choice((on_phases(0, 1, 2, 3, 4, 6), [dot for dot in SPRITE_FETCH if dot % 8 < 5]))
    if p.mapper == MMC3:
        p.seek(line, dots, lead=11)
        p.set_mmc3(rng.randrange(6), rng.randrange(16))
    elif p.mapper == MMC1:
        p.seek(line, dots, lead=29)
        p.set_mmc1(rng.choice((0xA000, 0xC000)), rng.randrange(4))
    else:
        p.seek(line, dots)
        p.poke(SAME_BYTES + (bank := rng.randrange(2)), bank)


def mirroring(p: Scene, line: int) -> None:
    p.seek(line, on_phases(0, 2, 4, 5, 6, 7))
    value = p.rng.randrange(2)
    p.poke(*((0xA000, value) if p.mapper == MMC3 else (SAME_BYTES + 16 * value, 16 * value)))


def raster(
    effects: list[Effect], rng: random.Random, mappers: tuple[int, ...] = (NROM,), kind: str = "sparse"
) -> str:
    mapper = rng.choice(mappers)
    p = Scene(rng, mapper, 8 if mapper == NROM else 16, sprites(rng, kind))
    first = p.frame + 1
    for _ in range(2):
        p.show_anywhere(rng.randrange(8) << 3)
        line = rng.randrange(2, 6)
        while line < 236:
            rng.choice(effects)(p, line)
            line = p.line + rng.randrange(2, 6)
        p.seek(241, range(30, 60))
    return p.screens(first, 2)


def _with_oam_in_ram(rng: random.Random, oam: bytearray) -> Scene:
    p = Scene(rng, oam=oam)
    source = p.table(oam)
    with p.loop(256):
        p(f"lda ${source:x},x; sta $200,x")
    p.seek(241, range(30, 60))
    return p


def sprite_zero(at_edges: bool, rng: random.Random) -> str:
    p = _with_oam_in_ram(rng, sprites(rng, "sparse"))
    for _ in range(40):
        x = rng.choice((0, 1, 5, 7, 8, 248, 253, 254, 255, 255)) if at_edges else rng.randrange(256)
        y = rng.choice((0, 237, 238, 239, *rng.sample(range(230), 6))) if at_edges else rng.randrange(230)
        for offset, value in enumerate((y, rng.choice((SOLID, rng.randrange(256))), rng.randrange(256), x)):
            p.poke(0x200 + offset, value)
        p.copy_oam(2)
        p.show_anywhere(
            rng.randrange(8) << 3, rng.choice((0x1E, 0x1E, 0x1A, 0x1C, 0x18, 0x16)) if at_edges else 0x1E
        )
        for line in range(y + 1, min(y + 9, 240)):
            p.seek(line, range(x - 1, x + 7), lead=3)
            p.log("lda $2002; and #$40")
        p.seek(241, range(30, 60))
        p.log("lda $2002; and #$40")
    return p.finish()


def overflow(rng: random.Random) -> str:
    """Eight sprites on some lines, and then bytes that the faulty search may take for a ninth, or miss."""
    p = Scene(rng)
    for _ in range(18):
        y = rng.randrange(10, 220)
        oam = bytearray(
            rng.choice((y - rng.randrange(8), 0xF0, 0xF0, 0xF0, 0xF0, 0xF0, 0xF0)) for _ in range(256)
        )
        oam[::4] = b"\xf0" * 64
        for number in rng.sample(range(rng.choice((12, 30, 63))), rng.choice((7, 8, 8, 9, 9, 10))):
            oam[4 * number] = y
        p.copy_oam(p.table(oam) >> 8)
        p.show(rng.choice((0, 0x20)), rng.choice((0x08, 0x10, 0x18)))
        p.seek(y, range(120, 144, 2), lead=3)
        for _ in range(6):  # every read follows an even dot
            p(f"lda $2002; sta {p.cell()}")
        p.seek(241, range(30, 60))
        p.log("lda $2002")
    return p.finish()


def oam_reads(rng: random.Random) -> str:
    p = Scene(rng, oam=sprites(rng, "sparse"))
    p.show(rng.choice((0, 0x20)))
    steady = [
        *range(2, 63),
        *range(65, 190, 2),
        *(dot for dot in range(257, 320) if dot % 8 in (4, 5, 6, 7)),
        *range(322, 340),
    ]
    for line in [*range(1, 239)] * 2:
        p.seek(line, steady, lead=3)
        p.log("lda $2004")
        if p.line > line:
            p.wait(2)
    return p.finish()


def vblank_flag(rng: random.Random) -> str:
    p = Scene(rng)
    p.set_mask(rng.choice((0, 8)))
    for _ in range(40):
        p.seek(rng.choice((241, 241, 261)), range(-1, 3), lead=3)
        p.log("lda $2002; and #$80")
        p.log("lda $2002; and #$80")
    return p.finish()


def odd_frames(rng: random.Random) -> str:
    p = Scene(rng)
    for _ in range(50):
        p.seek(261, rng.choice(((335, 336, 337), (339, 340, 341), range(100, 103))))
        p.set_mask(rng.choice((0, 8, 16)))
        p.seek(241, range(-1, 2), lead=3)
        p.log("lda $2002; and #$80")
        p.log("lda $2002; and #$80")
    return p.finish()


def nmi_edges(rng: random.Random) -> str:
    """Races against the vertical blank flag. A trial takes as long whether or not its NMI comes."""
    p = Scene(rng)
    p("jmp start; nmi: sty $10; rti; start:")
    for _ in range(60):
        race = rng.choice(("read", "disable", "enable", "enable late"))
        p.seek(238, range(341))
        p("bit $2002; ldy #0; sty $10")
        p.poke(0x2000, 0x80 * (race in ("read", "disable")))
        p.seek(261 if race == "enable late" else 241, range(-2, 5), lead=25)
        p("iny;" * 10)
        p({"read": "nop; lda $2002", "disable": "lda #0; sta $2000"}.get(race, "lda #$80; sta $2000"))
        p("iny; iny; iny; iny; lda #0; sta $2000")
        if p.pc & 255 > 0xE0:
            p("nop;" * 32)
        p.log("lda $10")
        p("bne +; nop 0;" + "nop;" * 7 + "+:")
    return p.finish()


SCROLLS = [scroll, other_nametable, jump, read_data]
ALL = [*SCROLLS, sprite_table, oam_address, background_table, layers, grey, blank, pattern_bank]

FLAGS: dict[str, Maker] = {
    "vertical blank flag": vblank_flag,
    "odd frames": odd_frames,
    "races with the NMI": nmi_edges,
    "sprite 0": partial(sprite_zero, False),
    "sprite 0 at the edges": partial(sprite_zero, True),
    "sprite overflow": overflow,
    "$2004 while rendering": oam_reads,
}
TESTS: dict[str, Maker] = {
    "$2005 and $2000": partial(raster, [scroll, other_nametable]),
    "$2006": partial(raster, [jump]),
    "$2007": partial(raster, [read_data]),
    "pattern tables": partial(raster, [background_table, sprite_table]),
    "sprite size": partial(raster, [sprite_size]),
    "$2003": partial(raster, [oam_address], kind="spread"),
    "layers and grey": partial(raster, [layers, grey]),
    "forced blanking": partial(raster, [blank]),
    "pattern banks": partial(raster, [pattern_bank], mappers=(CNROM, MMC1, MMC3)),
    "mirroring": partial(raster, [mirroring], mappers=(MMC3, AXROM)),
    "MMC2 latches": mmc2_picture,
    "all effects": partial(raster, ALL, mappers=(CNROM, MMC1)),
    "all effects on a crowded screen": partial(raster, [*ALL, mirroring], mappers=(MMC3,), kind="crowded"),
}
