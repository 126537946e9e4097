"""Pictures that change while they are drawn. Line interrupts run a chain of handlers, one for each band.

A handler makes its change where consoles and emulators agree on the result: colours in a gap between two
lines, scrolling in the middle of a line, and anything else out of the beam's way.
"""

import random
from collections.abc import Callable
from functools import partial

from console import Maker
from genesis_interrupts import LINE_INTERRUPTS
from genesis_picture import Feature, row_scrolling, shading, sprites
from genesis_program import CRAM, FRAME_VECTOR, LINE_VECTOR, VRAM, VSRAM, Program
from genesis_scene import DISPLAY_OFF, DISPLAY_ON, FRAME_INTERRUPTS, MIRRORED, Scene
from kit import run

JUMP = 0xFFF000  # a JMP in RAM, whose address each handler rewrites
FRAMES = 40

# Writes a handler for the band that begins on this line. d7 counts frames, and d0 and a0 are free.
Change = Callable[[Scene, int], None]


def _varying(scene: Scene) -> None:
    """Leaves a number in d0 that changes from frame to frame."""
    scene.program(f"move d7,d0; lsl #{scene.rng.randint(1, 3)},d0; add #{scene.rng.getrandbits(16)},d0")


def colour(scene: Scene, _: int) -> None:
    _varying(scene)
    scene.program.aim(CRAM, 2 * scene.rng.choice((scene.registers[7], scene.rng.randrange(64))))
    scene.program.wait_between_lines()
    scene.program("move d0,(a5)")


def backdrop(scene: Scene, _: int) -> None:
    _varying(scene)
    scene.program("and #63,d0; or #$8700,d0")
    scene.program.wait_between_lines()
    scene.program("move d0,(a6)")


def vertical(scene: Scene, _: int) -> None:
    _varying(scene)
    scene.program.aim(VSRAM, scene.rng.choice((0, 2)))
    scene.program("move d0,(a5)")


def horizontal(scene: Scene, _: int) -> None:
    _varying(scene)
    scene.program.aim(VRAM, scene.scroll_table + scene.rng.choice((0, 2)))
    scene.program("move d0,(a5)")


def scrolling_mode(scene: Scene, _: int) -> None:
    scene.program.pause(60)
    scene.program.set_registers({11: scene.rng.choice((0, 2, 3))})


def reused_sprites(scene: Scene, line: int) -> None:
    """Two sets of sprites take turns: the one that has just been drawn moves to the band after this."""
    rng, program = scene.rng, scene.program
    for number in range(4 * (line // 32 % 2), 4 * (line // 32 % 2) + 4):
        program.aim(VRAM, scene.sprite_table + 8 * number)
        program(
            f"""move #{128 + line + 8 + rng.randrange(28)},(a5)
                move #{rng.randrange(8) * 2 << 8 | number + 1 & 7},(a5)"""
        )
        _varying(scene)
        program(f"move #{scene.entry() & ~MIRRORED},(a5); and #255,d0; add #128,d0; move d0,(a5)")


def racing_the_beam(scene: Scene, line: int) -> None:
    """A transfer into plane B, which does not scroll, at a row that is well above or below."""
    rng, program = scene.rng, scene.program
    row = rng.choice([row for row in range(28) if not line - 16 < 8 * row < line + 16])
    program.upload(VRAM, scene.plane_b + 2 * scene.columns * row, scene.entries(32))
    _varying(scene)
    program(f"and #63,d0; add #{scene.banks[0] // 32},d0; move d0,(a5)")


def early_end(scene: Scene, _: int) -> None:
    """The display goes off, which leaves time for a long transfer of patterns and for other settings."""
    rng, program = scene.rng, scene.program
    program.wait_between_lines()
    program.set_registers({1: DISPLAY_OFF | FRAME_INTERRUPTS})
    _varying(scene)
    program.transfer(program.data(rng.randbytes(1024)), VRAM, rng.choice(scene.banks), 512)
    program("move d0,(a5); and #$f,d0; or #$9180,d0; move d0,(a6)")


def hidden_plane(scene: Scene, _: int) -> None:
    """Plane A changes its table, and a fill runs through the one that it left, while the window covers it."""
    program = scene.program
    program(f"move d7,d0; and #{scene.rng.choice((1, 2, 4))},d0; beq +")
    program.set_registers({2: scene.plane_b >> 10})
    program.fill(scene.plane_a + scene.rng.randrange(0x1000), 60, 0x0101 * (scene.banks[0] >> 13))
    program("bra changed; +:")
    program.set_registers({2: scene.plane_a >> 10})
    program("changed:")


def _status_bar(scene: Scene) -> None:
    scene.registers[18] = 20


def _fixed_plane_b(scene: Scene) -> None:
    scene.down[1] = 0


def _eight_sprites(scene: Scene) -> None:
    scene.sprites = [[0, 0, 0, 1] for _ in range(8)]


def bands(
    changes: tuple[Change, ...], heights: range, features: tuple[Feature, ...], rng: random.Random
) -> str:
    scene, height = Scene(program := Program(rng)), rng.choice(heights)
    for feature in features:
        feature(scene)
    scene.upload(shuffled=reused_sprites not in changes)
    lines = range(height - 1, 216, height)
    program.vectors |= {LINE_VECTOR: str(JUMP), FRAME_VECTOR: "on_frame"}
    program(f"move #$4ef9,{JUMP}; move.l #ignore,{JUMP + 2}; moveq #0,d7")
    program.set_registers({10: height - 1})
    program.wait_for_start()
    program.set_registers({0: LINE_INTERRUPTS, 1: DISPLAY_OFF | FRAME_INTERRUPTS})
    # The interrupts that have waited since power-on come first, and must find nothing to do.
    program("moveq #-1,d6; move #$2300,sr; nop; nop; moveq #0,d6; -: stop #$2300; bra.s -")
    program(f"on_frame: tst d6; bne ignore; addq #1,d7; move.l #band{lines[0]},{JUMP + 2}")
    program.set_registers({1: DISPLAY_ON | FRAME_INTERRUPTS})
    program("rte")
    for line in lines:
        program(f"band{line}:")
        rng.choice(changes)(scene, line)
        program(f"move.l #{f'band{line + height}' if line + height in lines else 'ignore'},{JUMP + 2}; rte")
    return f"{program.started()} {run(1)} film=0 {run(2)} ?screen {run(FRAMES)} ?film"


TESTS: dict[str, Maker] = {
    "colours": partial(bands, (colour,), range(3, 9), (sprites,)),
    "the backdrop": partial(bands, (backdrop,), range(3, 9), (shading,)),
    "vertical scrolling": partial(bands, (vertical,), range(1, 4), (row_scrolling,)),
    "horizontal scrolling": partial(bands, (horizontal, horizontal, scrolling_mode), range(2, 9), ()),
    "a picture that ends early": partial(bands, (early_end,), range(140, 200), ()),
    "reused sprites": partial(bands, (reused_sprites,), range(32, 33), (_eight_sprites,)),
    "racing the beam": partial(bands, (racing_the_beam,), range(10, 24), (_fixed_plane_b,)),
    "behind the window": partial(bands, (hidden_plane,), range(110, 140), (_status_bar,)),
    "all at once": partial(
        bands, (colour, backdrop, vertical, horizontal, scrolling_mode), range(3, 6), (sprites, shading)
    ),
}
