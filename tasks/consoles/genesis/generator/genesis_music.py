"""Random music, as the writes that each frame makes to the sound chips."""

import random
from typing import NamedTuple

PSG = 4  # the other ports are 0 and 2, the YM2612's two halves
CARRIERS = ((3,), (3,), (3,), (3,), (2, 3), (1, 2, 3), (1, 2, 3), (0, 1, 2, 3))  # in the registers' order


class Write(NamedTuple):
    port: int
    register: int
    value: int


class Style(NamedTuple):
    """What a piece uses of the YM2612."""

    algorithms: tuple[int, ...] = tuple(range(8))
    alone: bool = False  # one operator sounds at a time
    rates: range = range(24)  # none, and a note is as loud as can be at once, and stays so
    plain: bool = False  # no feedback, no detune and no scaling of rates
    tremolo: bool = False
    vibrato: bool = False
    own_pitches: bool = False
    shapes: bool = False  # but not those that alternate, on which emulators differ
    restless: bool = False  # voices change during notes
    longest_note: int = 6


class Score:
    def __init__(self, rng: random.Random, length: int) -> None:
        self.rng, self.length = rng, length
        self.frames: list[list[Write]] = [[] for _ in range(length)]

    def write(self, frame: int, channel: int, register: int, value: int) -> None:
        self.frames[frame].append(Write(channel // 3 * 2, register + channel % 3, value))

    def keys(self, frame: int, channel: int, operators: int) -> None:
        self.write(frame, 0, 0x28, operators << 4 | channel // 3 * 4 | channel % 3)

    def add_lfo(self, changes: int) -> None:
        for frame in 0, *self.rng.sample(range(1, self.length), changes):
            self.write(frame, 0, 0x22, 8 * (not frame or self.rng.random() < 0.8) | self.rng.randrange(8))

    def voice(self, style: Style) -> list[tuple[int, int]]:
        """Registers and their values."""
        rng, algorithm = self.rng, self.rng.choice(style.algorithms)
        settings = [
            (0xB0, (0 if style.plain else rng.randrange(8)) << 3 | algorithm),
            (0xB4, 0xC0 | rng.randint(1, 3) * style.tremolo << 4 | rng.randint(1, 7) * style.vibrato),
        ]
        for slot in range(4):
            values = [
                rng.getrandbits(4 if style.plain else 7),
                rng.randrange(12) if slot in CARRIERS[algorithm] else rng.randrange(8, 56),
                *self._envelope(style),
            ]
            values += [rng.choice((0, 8, 8)) | rng.choice((0, 1, 4, 5))] * style.shapes
            settings += [(0x30 + 16 * n + 4 * slot, value) for n, value in enumerate(values)]
        return settings

    def _envelope(self, style: Style) -> tuple[int, int, int, int]:
        rng, rates = self.rng, style.rates
        if not rates:
            return 31, 0, 0, 15
        scaling = 0 if style.plain else rng.choice((0, 0, 1, 1, 2, 3))
        attack, decay = rng.choice((31, max(*rng.choices(rates, k=3), 10))), max(rng.choices(rates, k=2))
        sustain, release = min(rng.choices(rates, k=2)), rng.choice(rates) // 2
        level = rng.choice((rng.randrange(4), rng.randrange(16)))
        return (
            scaling << 6 | attack,
            rng.getrandbits(1) * style.tremolo << 7 | decay,
            sustain,
            level << 4 | release,
        )

    def pitch(self, frame: int, channel: int, register: int = 0xA0) -> None:
        number = self.rng.choice((self.rng.randrange(600, 1300), self.rng.randrange(2048)))
        self.write(
            frame, channel, register + 4, self.rng.choice((3, 4, self.rng.randrange(8))) << 3 | number >> 8
        )
        self.write(frame, channel, register, number & 255)

    def add_fm(self, channel: int, style: Style) -> None:
        """Phrases of a few notes, each with a voice of its own."""
        rng, frame, last = self.rng, self.rng.randrange(2), self.length - 1
        while frame < last:
            for register, value in self.voice(style):
                self.write(frame, channel, register, value)
            operator = 1 << rng.randrange(4)
            for _ in range(rng.randint(1, 4)):
                self.pitch(frame, channel)
                for which in range(3 * (style.own_pitches and channel == 2)):
                    self.pitch(frame, which, 0xA8)
                self.keys(
                    frame, channel, operator if style.alone else rng.choice((15, 15, 15, rng.getrandbits(4)))
                )
                start, frame = frame, min(last, frame + rng.randint(1, style.longest_note))
                for _ in range(4 * style.restless):
                    self.write(rng.randint(start, frame), channel, *rng.choice(self.voice(style)))
                self.keys(frame, channel, 0)
                frame = min(last, frame + rng.choice((0, 1, 1, 2)))
            frame = min(last, frame + 1)

    def add_dac(self) -> None:
        for frame in range(self.length):
            self.write(frame, 0, 0x2B, 0x80 * (self.rng.random() < 0.8))
            for value in self.rng.randbytes(self.rng.randrange(40)):
                self.write(frame, 0, 0x2A, value)

    def add_psg(self, channel: int) -> None:
        rng = self.rng
        for writes in self.frames:
            period = rng.choice((rng.randrange(60, 1024),) * 6 + (rng.randrange(60), rng.randrange(2)))
            setting = [0x80 | channel << 5 | period & 15, period >> 4][: rng.choice((1, 2, 2, 2))]
            values = ([0xE0 | rng.choice((0, 1, 2, 4, 5, 6))] if channel == 3 else setting) * (
                rng.random() < 0.3
            )
            values += [0x90 | channel << 5 | rng.randrange(16)] * (rng.random() < 0.5)
            writes += [Write(PSG, 0, value) for value in values]

    def stream(self) -> bytes:
        """Three bytes for a write, $80 at the end of a frame, and $ff at the end of all."""
        return b"".join(b"".join(map(bytes, writes)) + b"\x80" for writes in self.frames) + b"\xff"
