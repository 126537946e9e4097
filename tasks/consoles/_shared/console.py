"""What the generators of all whole consoles share. CONSOLES.md, in the image, is the agent's side of it.

A console's generator/generate.py defines:

    STAGES = [Stage(...), ...]        each with its weight, and a function for each test that makes a case
    PICTURES = {"screen": 256}        fields that are pictures, and their widths
    COLOURS = {"screen": [...]}       red, green and blue bytes for each value of a pixel
"""

import random
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from kit import run, store

Maker = Callable[[random.Random], str]

# A speed test passes when its answers are right, within so many times the reference's processor time.
SPEED_FACTORS = (8.0, 5.0, 3.0, 2.0, 1.5)
CHECKPOINTS = 4


class Stage(NamedTuple):
    name: str
    weight: int
    tests: Mapping[str, Maker]
    cases: int = 3
    worked: int = 0  # of every test, for the agent. With 0 it gets one case of just two tests.
    timeout_s: float = 15
    speed_factors: tuple[float, ...] = ()


def load(image: bytes) -> str:
    """Words that store a cartridge's image, without its long runs of zeros."""
    pieces = re.finditer(rb"[^\0](?:\0{0,15}[^\0])*", image)
    return " ".join(store(piece.start(), piece[0]) for piece in pieces)


def play(
    frames: int, press: Callable[[], str], hold: Callable[[], int], ask: Callable[[int, int], str]
) -> str:
    """Words that play for so many frames, and at each checkpoint `ask` about the frames since the last."""
    words, now = [], 0
    for checkpoint in range(1, CHECKPOINTS + 1):
        start, end = now, frames * checkpoint**2 // CHECKPOINTS**2  # close together at first
        while now < end:
            held = min(hold(), end - now)
            words += [press(), run(held)]
            now += held
        words.append(ask(start, end))
    return " ".join(words)
