"""Cases for the Genesis: cartridges, judged by what they leave in RAM, put on the screen and play."""

import genesis_bus
import genesis_games
import genesis_interrupts
import genesis_m68000
import genesis_picture
import genesis_ports
import genesis_raster
import genesis_sound
import genesis_timing
import genesis_z80
from console import SPEED_FACTORS, Stage

STAGES = [
    Stage("m68000", 3, genesis_m68000.TESTS, worked=2),
    Stage("z80", 2, genesis_z80.TESTS, worked=1),
    Stage("ports", 3, genesis_ports.TESTS, worked=2),
    Stage("picture", 4, genesis_picture.TESTS, cases=2, worked=2),
    Stage("sound", 6, genesis_sound.TESTS, cases=2, worked=4),
    Stage("timing", 5, genesis_timing.TESTS, cases=2, worked=1),
    Stage("interrupts", 5, genesis_interrupts.TESTS, worked=2),
    Stage("bus", 7, genesis_bus.TESTS, cases=2, worked=1),
    Stage("raster", 8, genesis_raster.TESTS, cases=2, worked=1),
    Stage("games", 17, genesis_games.TESTS, cases=1, timeout_s=60),
    Stage("speed", 40, genesis_games.SPEED, cases=5, timeout_s=60, speed_factors=SPEED_FACTORS, worked=1),
]

PICTURES = {"screen": 320}
COLOURS = {
    "screen": [bytes([(n & 7) * 255 // 7, (n >> 3 & 7) * 255 // 7, (n >> 6) * 85]) for n in range(256)]
}
