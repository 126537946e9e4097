"""Cases that are compared frame by frame. Each turns on one feature, so that a failure names its cause."""

import random
from collections.abc import Callable, Iterable, Mapping

from kit import run
from rom import TABLE, Io, add_to, copy, press, put, read_keys, rom
from sm83_opcodes import assemble

# Bits of LCDC, and of a sprite's flags.
BACKGROUND, SPRITES, TALL, HIGH_MAP, LOW_TILES, WINDOW, HIGH_WINDOW_MAP, ON = (1 << bit for bit in range(8))
PALETTE_1, FLIP_X, FLIP_Y, BEHIND = 0x10, 0x20, 0x40, 0x80
PLAIN = ON | BACKGROUND | LOW_TILES

SHADOW_OAM, DMA_ROUTINE = 0xC100, 0xFF80

# Setting up takes six and a half steps, so steps end in mid-frame, far from VBlank. Hardware does not show
# the first frame after the LCD is turned on.
STEPS_TO_SECOND_FRAME = 9

Sprite = tuple[int, int, int, int]


def scene(
    rng: random.Random,
    control: int = PLAIN,
    registers: Mapping[int, int] | None = None,
    sprites: Iterable[Sprite] = (),
    each_frame: str = "",
    on_stat: str = "",
    keys: bool = False,
) -> str:
    """Fill video RAM with noise, then show it. The ROM makes the noise, to stay short enough to read."""
    oam = bytes(byte for sprite in sprites for byte in sprite)
    main = f"""
        LD HL,$8000; LD BC,{rng.getrandbits(16)}
        noise: LD A,B; RLCA; ADD A,C; LD B,A; XOR L; ADD A,C; LD C,A; LD (HL+),A; BIT 5,H; JR Z,noise
        """
    table = oam
    if uses_dma := f"CALL {DMA_ROUTINE}" in each_frame:
        table += assemble(
            f"{put({Io.DMA: SHADOW_OAM >> 8})} LD A,44; wait: DEC A; JR NZ,wait; RET", DMA_ROUTINE
        )
        main += copy(TABLE + len(oam), DMA_ROUTINE, len(table) - len(oam))
    if oam:
        main += copy(TABLE, SHADOW_OAM if uses_dma else 0xFE00, len(oam))
    handlers = {
        bit: source for bit, source in ((Io.VBLANK_BIT, each_frame), (Io.STAT_BIT, on_stat)) if source
    }
    main += put({Io.BGP: 0xE4, **({Io.OBP0: 0x1B} if oam else {}), **(registers or {}), Io.LCDC: control})
    if handlers:
        main += f"{put({Io.IF: 0, Io.IE: sum(1 << bit for bit in handlers)})} EI; sleep: HALT; JR sleep"
    words = [rom(main, handlers, table), run(STEPS_TO_SECOND_FRAME), "?screen"]
    for _ in range(2 if each_frame else 0):
        words += [*[press(rng)] * keys, run(1), "?screen"]
    return " ".join(words)


def scrolled(rng: random.Random) -> dict[int, int]:
    return {Io.SCX: rng.randrange(97, 256), Io.SCY: rng.randrange(113, 256)}


def window(rng: random.Random) -> dict[int, int]:
    return {Io.WX: rng.randrange(20, 140), Io.WY: rng.randrange(20, 60)}


def palette(rng: random.Random) -> int:
    return sum(shade << 2 * colour for colour, shade in enumerate(rng.sample(range(4), 4)))


def spaced(rng: random.Random, flags: int = 0) -> list[Sprite]:
    """Whole sprites that never touch, with any of these flags."""
    cells = rng.sample([(y, x) for y in range(16, 140, 20) for x in range(8, 150, 20)], 16)
    return [
        (y + rng.randrange(4), x + rng.randrange(10), rng.getrandbits(8), rng.getrandbits(8) & flags)
        for y, x in cells
    ]


def placed(rng: random.Random, count: int, ys: Iterable[int], xs: Iterable[int]) -> list[Sprite]:
    return [(rng.choice(list(ys)), rng.choice(list(xs)), rng.getrandbits(8), 0) for _ in range(count)]


def with_sprites(rng: random.Random, sprites: list[Sprite], control: int = 0) -> str:
    return scene(
        rng, PLAIN | SPRITES | control, {Io.OBP0: palette(rng), Io.OBP1: palette(rng) ^ 0x54}, sprites
    )


def rewrite(rng: random.Random, start: int, size: int) -> str:
    loop = f"change{start}: LD A,(HL); ADD A,B; LD (HL+),A; DEC B; JR NZ,change{start}"
    return f"LD HL,{start + rng.randrange(size)}; LD B,40; {loop}\n"


def move_sprites(rng: random.Random) -> str:
    loop = f"move: INC (HL); INC L; LD A,(HL); ADD A,{rng.randrange(1, 4)}; LD (HL+),A; INC L; INC L"
    return f"LD HL,{SHADOW_OAM}; LD B,16; {loop}; DEC B; JR NZ,move; CALL {DMA_ROUTINE}\n"


def split(rng: random.Random, control: int, register: int, change: int) -> str:
    """Flip bits of a register in the HBlank of every so many lines, starting below the window's top."""
    first = rng.randrange(62, 80)
    on_stat = f"""
        blank: LDH A,({Io.STAT}); AND 3; JR NZ,blank
        LDH A,({register}); XOR {change}; LDH ({register}),A
        LDH A,({Io.LYC}); ADD A,{rng.randrange(9, 20)}; CP 143; JR NC,last; LDH ({Io.LYC}),A; last:"""
    restore = put({register: {Io.BGP: 0xE4, Io.LCDC: control}[register], Io.LYC: first})
    registers = window(rng) | {Io.STAT: 0x40, Io.LYC: first}
    if registers[Io.WX] % 8 == 7:  # Hardware shifts the background where a hidden window meets a tile's edge.
        registers[Io.WX] -= 1
    return scene(rng, control, registers, each_frame=restore, on_stat=on_stat)


def wave(rng: random.Random, register: int) -> str:
    on_stat = f"LDH A,({Io.LY}); ADD A,C; AND {rng.choice((7, 15, 31))}; LDH ({register}),A"
    return scene(rng, registers={Io.STAT: 0x08}, each_frame="INC C", on_stat=on_stat)


def game(rng: random.Random) -> str:
    steer = f"{read_keys()} LDH A,({Io.SCX}); ADD A,B; LDH ({Io.SCX}),A\n"
    registers = scrolled(rng) | {
        Io.WX: 7,
        Io.WY: rng.randrange(110, 130),
        Io.OBP0: palette(rng),
        Io.OBP1: palette(rng),
    }
    control = ON | BACKGROUND | SPRITES | TALL | WINDOW | HIGH_WINDOW_MAP
    return scene(rng, control, registers, spaced(rng, 0xF0), steer + move_sprites(rng), keys=True)


STAGES: dict[str, dict[str, Callable[[random.Random], str]]] = {
    "background": {
        "tiles at 8000, map at 9800": scene,
        "BGP": lambda rng: scene(rng, registers={Io.BGP: palette(rng) ^ rng.getrandbits(2)}),
        "map at 9c00": lambda rng: scene(rng, PLAIN | HIGH_MAP),
        "signed tile numbers": lambda rng: scene(rng, PLAIN & ~LOW_TILES),
        "SCX": lambda rng: scene(rng, registers={Io.SCX: rng.randrange(1, 96)}),
        "SCY": lambda rng: scene(rng, registers={Io.SCY: rng.randrange(1, 112)}),
        "scrolling wraps": lambda rng: scene(rng, registers=scrolled(rng)),
        "scrolling each frame": lambda rng: scene(rng, each_frame=add_to(Io.SCX, 3) + add_to(Io.SCY, -5)),
        "video RAM changes each frame": lambda rng: scene(
            rng, each_frame=rewrite(rng, 0x8000, 0xF00) + rewrite(rng, 0x9800, 0x200)
        ),
    },
    "window": {
        "position": lambda rng: scene(rng, PLAIN | WINDOW, window(rng)),
        "map at 9c00": lambda rng: scene(rng, PLAIN | WINDOW | HIGH_WINDOW_MAP, window(rng)),
        "signed tile numbers": lambda rng: scene(rng, ON | BACKGROUND | WINDOW | HIGH_MAP, window(rng)),
        "does not scroll": lambda rng: scene(rng, PLAIN | WINDOW, window(rng) | scrolled(rng)),
        "whole screen": lambda rng: scene(rng, PLAIN | WINDOW | HIGH_WINDOW_MAP, {Io.WX: 7, Io.WY: 0}),
        "slides off the right": lambda rng: scene(
            rng, PLAIN | WINDOW, window(rng) | {Io.WX: rng.randrange(130, 135)}, each_frame=add_to(Io.WX, 13)
        ),
        "slides off the bottom": lambda rng: scene(
            rng, PLAIN | WINDOW, window(rng) | {Io.WY: rng.randrange(110, 115)}, each_frame=add_to(Io.WY, 13)
        ),
    },
    "sprites": {
        "position": lambda rng: with_sprites(rng, spaced(rng)),
        "OBP1": lambda rng: with_sprites(rng, spaced(rng, PALETTE_1)),
        "flips": lambda rng: with_sprites(rng, spaced(rng, FLIP_X | FLIP_Y)),
        "8x16": lambda rng: with_sprites(rng, spaced(rng), TALL),
        "8x16 flips": lambda rng: with_sprites(rng, spaced(rng, FLIP_X | FLIP_Y), TALL),
        "behind the background": lambda rng: scene(
            rng, PLAIN | SPRITES, {Io.BGP: palette(rng)}, spaced(rng, BEHIND)
        ),
        "behind the window": lambda rng: scene(
            rng, PLAIN | SPRITES | WINDOW, window(rng), spaced(rng, BEHIND)
        ),
        "background off": lambda rng: scene(rng, ON | SPRITES, sprites=spaced(rng)),
        "turned on and off": lambda rng: scene(
            rng, sprites=spaced(rng), each_frame=f"LDH A,({Io.LCDC}); XOR {SPRITES}; LDH ({Io.LCDC}),A"
        ),
        "at the edges": lambda rng: with_sprites(
            rng,
            placed(rng, 8, [*range(7, 16), *range(153, 162)], range(8, 160))
            + placed(rng, 8, range(16, 150), [*range(8), *range(161, 170)]),
        ),
        "smaller X in front": lambda rng: with_sprites(rng, placed(rng, 9, range(60, 68), range(70, 90))),
        "equal X: first in OAM in front": lambda rng: with_sprites(rng, placed(rng, 9, range(60, 80), [70])),
        "ten on a line": lambda rng: with_sprites(rng, placed(rng, 20, range(60, 68), range(0, 180, 9))),
        "DMA each frame": lambda rng: scene(
            rng, PLAIN | SPRITES, sprites=spaced(rng), each_frame=move_sprites(rng)
        ),
    },
    "raster effects": {
        "SCX on every line": lambda rng: wave(rng, Io.SCX),
        "SCY on every line": lambda rng: wave(rng, Io.SCY),
        "BGP in mid-frame": lambda rng: split(rng, PLAIN, Io.BGP, rng.randrange(1, 256)),
        "tiles and map in mid-frame": lambda rng: split(rng, PLAIN, Io.LCDC, LOW_TILES | HIGH_MAP),
        "the window keeps its line while off": lambda rng: split(rng, PLAIN | WINDOW, Io.LCDC, WINDOW),
        "everything, steered by the keys": game,
    },
}
