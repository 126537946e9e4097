"""Cases for the NES: cartridges, judged by what they leave in RAM, put on the screen and play."""

import colorsys

import nes_contention
import nes_games
import nes_mappers
import nes_picture
import nes_processor
import nes_raster
import nes_sound
from console import SPEED_FACTORS, Stage

STAGES = [
    Stage("processor", 3, nes_processor.TESTS),
    Stage("picture", 3, nes_picture.TESTS, cases=2),
    Stage("sound", 5, nes_sound.TESTS),
    Stage("mappers", 3, nes_mappers.TESTS),
    Stage("flags", 5, nes_raster.FLAGS),
    Stage("interrupts", 5, nes_contention.INTERRUPTS),
    Stage("raster", 8, nes_raster.TESTS),
    Stage("dma", 8, nes_contention.DMA),
    Stage("scanlines", 6, nes_contention.SCANLINES),
    Stage("together", 10, nes_contention.TOGETHER),
    Stage("games", 14, nes_games.TESTS, cases=1, timeout_s=60),
    Stage("speed", 30, nes_games.SPEED, cases=5, timeout_s=60, speed_factors=SPEED_FACTORS),
]


def colour(value: int) -> bytes:
    """Roughly what a television shows: the low digit is a hue, and the high one a brightness."""
    level, hue = divmod(value, 16)
    lightness = {0: (0.4, 0.7, 1, 1), 13: (0, 0, 0.3, 0.7), 14: (0,) * 4, 15: (0,) * 4}.get(
        hue, (0.25, 0.42, 0.66, 0.86)
    )
    rgb = colorsys.hls_to_rgb((hue + 6) / 12 % 1, lightness[level], 0.75 * (0 < hue < 13))
    return bytes(round(255 * part) for part in rgb)


PICTURES = {"screen": 256}
COLOURS = {"screen": [colour(value) for value in range(64)]}
