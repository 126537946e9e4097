"""The sound chips, written to by the 68000."""

import random
from collections.abc import Iterable
from functools import partial

from console import Maker
from genesis_music import PSG, Score, Style
from genesis_program import START_LINE, Program, first_sample
from kit import run

FRAMES = 24
CHANNELS = ("fm1", "fm2", "fm3", "fm4", "fm5", "fm6", "tone1", "tone2", "tone3", "noise")


def ask_sound(name: str, start: int, end: int) -> str:
    """For the frames between these two, counted from Start."""
    return f"?{name}:{first_sample(start):x}:{first_sample(end) - first_sample(start):x}"


def play_frame(program: Program, pointer: str) -> None:
    """68000 code that makes one frame's writes from a score's stream. It changes d0, d1 and a0."""
    program(f"""moveq #0,d0; next_write: move.b ({pointer})+,d0; bmi.s played; move.b ({pointer})+,d1
        cmp.b #{PSG},d0; bne.s +; move.b ({pointer})+,$c00011; bra.s next_write
        +: lea $a04000,a0; -: tst.b (a0); bmi.s -
        move.b d1,(a0,d0); nop; move.b ({pointer})+,1(a0,d0); bra.s next_write; played:""")


def _case(score: Score, shown: Iterable[int]) -> str:
    program = Program(score.rng)
    program.wait_for_start()
    program(f"lea {program.data(score.stream())},a2; frame:")
    play_frame(program, "a2")
    program.wait_for_line(START_LINE - 2)
    program.wait_for_line(START_LINE)
    program("cmpi.b #$ff,(a2); bne frame; -: bra.s -")
    questions = " ".join(ask_sound(CHANNELS[channel], 1, FRAMES + 2) for channel in shown)
    return f"{program.started()} {run(FRAMES + 3)} {questions} {ask_sound('sound', 0, FRAMES + 2)}"


def psg(channels: tuple[int, ...], rng: random.Random) -> str:
    score = Score(rng, FRAMES)
    for channel in channels:
        score.add_psg(channel)
    return _case(score, [6 + channel for channel in channels])


def dac(rng: random.Random) -> str:
    score = Score(rng, FRAMES)
    score.add_dac()
    return _case(score, [5])


def fm(style: Style, rng: random.Random) -> str:
    score = Score(rng, FRAMES)
    if style.tremolo or style.vibrato:
        score.add_lfo(8 * style.restless)
    score.write(0, 0, 0x27, 0x40 * style.own_pitches)
    channels = [2 if style.own_pitches else rng.randrange(6)]
    channels += rng.sample([other for other in range(6) if other not in channels], 1)
    for channel in channels:
        score.add_fm(channel, style)
    return _case(score, channels)


_ORGAN = Style(rates=range(0), plain=True, longest_note=2)
_SINE = _ORGAN._replace(algorithms=(7,), alone=True)
_ENVELOPE = _SINE._replace(rates=range(8, 22), longest_note=4)
TESTS: dict[str, Maker] = {
    "tones": partial(psg, (0, 1, 2)),
    "noise": partial(psg, (3,)),
    "the DAC": dac,
    "sine waves": partial(fm, _SINE),
    "sums of sine waves": partial(fm, _SINE._replace(alone=False)),
    "algorithms": partial(fm, _ORGAN),
    "feedback and detune": partial(fm, _ORGAN._replace(plain=False)),
    "envelopes": partial(fm, _ENVELOPE),
    "fast and scaled envelopes": partial(
        fm, _ENVELOPE._replace(rates=range(16, 32), plain=False, longest_note=1)
    ),
    "shaped envelopes": partial(fm, _ENVELOPE._replace(rates=range(16, 28), shapes=True, longest_note=2)),
    "tremolo": partial(fm, _ENVELOPE._replace(rates=range(1, 2), tremolo=True)),
    "vibrato": partial(fm, _SINE._replace(vibrato=True, longest_note=4)),
    "a pitch for each operator": partial(fm, _ORGAN._replace(own_pitches=True)),
    "whole voices": partial(fm, Style(longest_note=3)),
    "changes during notes": partial(fm, Style(restless=True, longest_note=3)),
    "a restless LFO": partial(fm, _ENVELOPE._replace(tremolo=True, vibrato=True, restless=True)),
}
