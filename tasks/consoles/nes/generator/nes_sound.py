"""The APU alone: writes at random moments, and the samples that they lead to."""

import random
from collections.abc import Callable, Sequence
from functools import partial

from console import Maker
from kit import run
from nes_program import DMC_SAMPLES, FRAME_CYCLES, SAMPLES_PER_FRAME, Program

Write = Callable[[random.Random], tuple[int, int]]
FRAMES = 40
SHORT_LENGTHS = (0, 3, 5, 7, 9, 11, 16)


def write(address: int, values: Sequence[int] = range(256)) -> Write:
    return lambda rng: (address, rng.choice(values))


def notes(lengths: Sequence[int] = range(32), high_periods: Sequence[int] = (0, 0, 0, 1, 2, 7)) -> list[int]:
    return [length << 3 | high for length in lengths for high in high_periods]


def having(mask: int, bits: int) -> list[int]:
    return [value for value in range(256) if value & mask == bits]


def ask_samples(channel: str, frames: int) -> str:
    return f"?{channel}:0:{(frames - 1) * SAMPLES_PER_FRAME:x}"


def write_register(p: Program, address: int, value: int) -> None:
    if address in (0x4010, 0x4011):
        # Emulators differ on such a write as the DMC's timer fires. After OAM DMA, it falls in a put cycle.
        p.copy_oam(0)
    p.poke(address, value)


def listen(
    channels: str, writes: list[Write], rng: random.Random, gap: int = 16000, frames: int = FRAMES
) -> str:
    p = Program(rng)
    if "dmc" in channels or "sound" in channels:
        p.add_dmc_samples()
    p.poke(0x4015, 0x0F)
    for address, value in (pick(rng) for pick in writes):
        write_register(p, address, value)
    while p.cycle < frames * FRAME_CYCLES:
        p.wait(rng.randrange(2, rng.choice((gap // 20, gap, 2 * gap))))
        write_register(p, *rng.choice(writes)(rng))
    p.stop()
    return " ".join([p.words(), run(frames), *(ask_samples(channel, frames) for channel in channels.split())])


def pulses(
    control: Sequence[int], sweep: Sequence[int], note: Sequence[int], low: Sequence[int] = range(256)
) -> list[Write]:
    return [
        write(base + register, values)
        for base in (0x4000, 0x4004)
        for register, values in enumerate((control, sweep, low, note))
    ]


def lengths(rng: random.Random) -> str:
    """Runs every length out, with a half-frame clock for each write of $4017, and logs how long that took."""
    p = Program(rng)
    for index in rng.sample(range(32), 32):
        channel = rng.randrange(4)
        p.poke(0x4015, 0x0F)
        p(f"lda #{index << 3}; sta ${0x4003 + 4 * channel:x}; ldx #0; ldy #$c0")
        p(f"-: inx; sty $4017; nop; nop; lda $4015; and #{1 << channel}; bne -; stx {p.cell()}")
    p.cycle += FRAME_CYCLES
    return p.finish()


def writes_at_a_clock(rng: random.Random) -> str:
    p = Program(rng)
    p.poke(0x4015, 0x0F)
    for _ in range(48):
        channel = rng.randrange(4)
        control, halt = 0x4000 + 4 * channel, 0x80 if channel == 2 else 0x20
        changes_halt, halted = rng.random() < 0.5, rng.random() < 0.5
        p.poke(0x4015, 0)
        p.poke(0x4015, 0x0F)
        p.poke(control, halt * (changes_halt and halted))
        p.poke(0x4017, 0x40)
        clock = (p.cycle + 3 & ~1) + 14913
        if changes_halt or halted:
            p.poke(control + 3, rng.choice((5, 7, 9)) << 3)
        p.wait(clock + rng.choice((-2, -1, -1, 0)) - 5 - p.cycle)
        p.poke(*((control, halt * (not halted)) if changes_halt else (control + 3, rng.choice((0, 11)) << 3)))
        p.poke(control, 0)
        p("ldy #0; lda #$c0; sta $10")
        for _ in range(11):
            p(f"lda #$c0; sta $4017; nop; nop; lda $4015; and #{1 << channel}; cmp #1; tya; adc #0; tay")
        p.log("tya")
    return p.finish()


def sample_wraps(rng: random.Random) -> str:
    p = Program(rng)
    p.memory[0xFFC0:0xFFE0] = rng.randbytes(32)
    for address, value in (
        (0x4011, 64),
        (0x4010, rng.randrange(12, 16) | 0x40),
        (0x4012, 255),
        (0x4013, rng.randrange(5, 8)),
    ):
        p.poke(address, value)
    p.poke(0x4015, 0x10)
    p.stop()
    p.emit(rng.randbytes(64))
    return f"{p.words()} {run(8)} {ask_samples('dmc', 8)}"


STEADY, DECAYING = having(0x30, 0x30), having(0x1C, 0) + having(0x18, 0)
TRIANGLE = [write(0x4008, [*having(0x60, 0), 0x80, 0xFF]), write(0x400A), write(0x400B, notes(SHORT_LENGTHS))]
NOISE = [write(0x400C, DECAYING + STEADY[:16]), write(0x400E), write(0x400F, notes(SHORT_LENGTHS))]
FIRST_SAMPLE = (DMC_SAMPLES - 0xC000) // 64
DMC = [
    write(0x4010, having(0x80, 0)),
    write(0x4011),
    write(0x4012, range(FIRST_SAMPLE, FIRST_SAMPLE + 48)),
    write(0x4013, range(6)),
    write(0x4015, [0x1F]),
    write(0x4015, [0x0F, 0x1F]),
]
SWEEPS = pulses(STEADY, having(0xC0, 0x80) + having(0x40, 0), notes(high_periods=range(8)))
ENVELOPES = pulses(DECAYING, [8], notes())
ENABLES = write(0x4015, [15] * 8 + list(range(16)))
SEQUENCER = write(0x4017, (0x40, 0xC0))
EVERYTHING = [*pulses(range(256), range(256), notes()), *TRIANGLE, *NOISE, *DMC, SEQUENCER]

TESTS: dict[str, Maker] = {
    "pulse waves": partial(
        listen,
        "pulse1 pulse2",
        pulses(STEADY, [8], notes(), [*range(256), *[7, 8] * 20]),
        gap=4000,
        frames=16,
    ),
    "envelopes": partial(listen, "pulse1 pulse2", ENVELOPES, gap=40000, frames=90),
    "sweeps": partial(listen, "pulse1 pulse2", SWEEPS),
    "length table": lengths,
    "lengths and enables": partial(
        listen, "pulse1 pulse2", [*pulses(having(0x10, 0x10), [8], notes(SHORT_LENGTHS)), ENABLES]
    ),
    "triangle": partial(listen, "triangle", [*TRIANGLE, ENABLES], gap=30000, frames=60),
    "noise": partial(listen, "noise", [*NOISE, NOISE[1], ENABLES], gap=10000),
    "samples": partial(listen, "dmc", DMC, gap=8000),
    "a sample that wraps": sample_wraps,
    "sequencer modes": partial(
        listen, "pulse1 triangle", [*ENVELOPES[:4], *TRIANGLE, SEQUENCER], gap=24000, frames=60
    ),
    "writes at a clock": writes_at_a_clock,
    "all five channels": partial(listen, "sound", EVERYTHING, gap=6000, frames=90),
}
