"""Still pictures. Each test adds its own features to two scrolled planes."""

import random
from collections.abc import Callable
from functools import partial

from console import Maker
from genesis_program import VRAM, Program
from genesis_scene import DISPLAY_ON, Scene
from kit import run

Feature = Callable[[Scene], None]


def row_scrolling(scene: Scene) -> None:
    scene.registers[11] |= scene.rng.choice((2, 3))


def first_rows_scrolling(scene: Scene) -> None:
    scene.registers[11] |= 1


def window(scene: Scene) -> None:
    rng = scene.rng
    scene.registers[17] = rng.choice((0, 0x80)) | rng.randrange(2, 14)
    scene.registers[18] = rng.choice((rng.randrange(8), 0x80 | rng.randrange(20, 32)))


def window_on_the_left(scene: Scene) -> None:
    scene.registers[17] = scene.rng.randrange(1, 14)


def sprites(scene: Scene) -> None:
    scene.add_sprites(40)


def crowds(scene: Scene) -> None:
    """One band has more sprites than a line can show, and another has more pixels."""
    first, second = scene.rng.sample(range(10, 200, 50), 2)
    scene.add_sprites(36, first, first + 10, range(8))
    scene.add_sprites(28, second, second + 16, range(8, 16))
    scene.rng.shuffle(scene.sprites)


def masks(scene: Scene) -> None:
    rng = scene.rng
    scene.add_sprites(48, 20, 140)
    scene.add_sprites(14, 180, 186, range(12, 16))
    for sprite in rng.sample(scene.sprites[:48], 8):
        sprite[3] = 0
    scene.sprites.insert(0, [128 + rng.randrange(184, 200), rng.randrange(2), scene.entry(), 0])


def shading(scene: Scene) -> None:
    scene.registers[12] |= 8


def blank_left_column(scene: Scene) -> None:
    scene.registers[0] = 0x24


def _show(program: Program) -> str:
    program.wait_for_start()
    program.set_registers({1: DISPLAY_ON})
    program("-: bra.s -")
    return f"{program.started()} {run(2)} ?screen"


def still(features: tuple[Feature, ...], rng: random.Random, wide: bool | None = None) -> str:
    scene = Scene(Program(rng), wide)
    for feature in features:
        feature(scene)
    scene.upload()
    return _show(scene.program)


def moved_sprite_table(rng: random.Random) -> str:
    """The chip's cache keeps half of each sprite from the old table."""
    scene = Scene(program := Program(rng))
    sprites(scene)
    scene.upload(shuffled=False)
    scene.sprites.clear()
    sprites(scene)
    program.upload(VRAM, scene.spare, scene.sprite_bytes(shuffled=False))
    program.set_registers({5: scene.spare >> 9})
    for number in rng.sample(range(40), 10):
        program.aim(VRAM, scene.spare + 8 * number)
        program(f"move #{128 + rng.randrange(224)},(a5)")
    return _show(program)


TESTS: dict[str, Maker] = {
    "sprites": partial(still, (sprites,)),
    "planes": partial(still, (), wide=True),
    "a narrow picture": partial(still, (sprites, window), wide=False),
    "scrolling by rows": partial(still, (row_scrolling,)),
    "scrolling by the first eight rows": partial(still, (first_rows_scrolling, blank_left_column)),
    "scrolling by columns": partial(still, (Scene.scroll_by_columns, row_scrolling)),
    "the window": partial(still, (window,)),
    "a window on the left": partial(still, (window_on_the_left, row_scrolling)),
    "crowds of sprites": partial(still, (crowds,)),
    "sprites that mask": partial(still, (masks,)),
    "a moved sprite table": moved_sprite_table,
    "shadow and highlight": partial(still, (shading, sprites)),
    "everything": partial(still, (shading, crowds, window, row_scrolling, Scene.scroll_by_columns)),
}
