"""A sound driver for the Z80, as a game would have.

At each frame interrupt it reports to the 68000 and takes its order. It then plays a frame of the music and
of an effect, bends a tone, and mixes two drums into the DAC. All its data is in ROM, behind its window.
"""

import math
import random
from typing import NamedTuple

from genesis_music import PSG, Score, Style
from genesis_program import Program, in_window, z80_bank

ORDER, REPORT = 0x1F00, 0x1F01  # an effect from 1 to EFFECTS, or 0; a sum of all that the driver played
EFFECTS, EFFECT_CHANNEL, MUSIC_FRAMES = 4, 4, 160
MUSIC, EFFECT, DRUMS, WAVE, SUM, TICK = 0x1F10, 0x1F12, 0x1F14, 0x1F18, 0x1F1A, 0x1F1B
EFFECT_TABLE, VOLUMES, SINES = 0x1C00, 0x1A00, 0x1B00
MUSIC_BANK, DRUM_BANK = 0x40000, 0x58000


class Sound(NamedTuple):
    style: Style
    drums: str = ""  # paced by a "timer" or by a "loop"
    psg: bool = True


def _effect(rng: random.Random, style: Style) -> bytes:
    score = Score(rng, rng.randrange(4, 20))
    score.keys(0, EFFECT_CHANNEL, 0)
    for register, value in score.voice(style):
        score.write(1, EFFECT_CHANNEL, register, value)
    for frame in range(2, score.length):
        score.pitch(frame, EFFECT_CHANNEL)
    score.keys(2, EFFECT_CHANNEL, 15)
    score.keys(score.length - 1, EFFECT_CHANNEL, 0)
    return score.stream()


def _music(rng: random.Random, sound: Sound) -> bytes:
    score = Score(rng, MUSIC_FRAMES)
    score.add_lfo(2 * sound.style.restless)
    score.write(0, 0, 0x2B, 0x80 * bool(sound.drums))
    for channel in (0, 1, 2, 3) if sound.drums else (0, 1, 2, 3, 5):
        score.add_fm(channel, sound.style)
    for channel in (1, 2, 3) * sound.psg:
        score.add_psg(channel)
    return score.stream()


def _drums(rng: random.Random, pacing: str) -> str:
    """So few samples that they end well before the next interrupt, even after a busy frame of music."""
    wait = {
        "timer": """wait: BIT 0,(IX+0); JR Z,wait; LD (IX+0),$27; LD (IX+1),$15""",
        "loop": f"LD A,{rng.randint(2, 4)}; wait: DEC A; JR NZ,wait",
    }[pacing]
    timer = """LD (IX+0),$24; LD (IX+1),$fe; CALL ready; LD (IX+0),$25
        LD (IX+1),3; CALL ready; LD (IX+0),$27; LD (IX+1),$15"""
    return f"""
        {z80_bank(DRUM_BANK)} CALL ready; {timer if pacing == "timer" else ""}
        LD DE,({DRUMS}); LD IY,({DRUMS + 2}); LD H,{VOLUMES >> 8}; LD B,{48 if pacing == "timer" else 96}
        sample: LD A,(DE); INC DE; LD L,A; LD C,(HL); LD L,(IY+0); INC IY; {wait}
        LD A,C; ADD A,(HL); LD (IX+0),$2a; LD ($4001),A; DJNZ sample
        LD HL,{SUM}; XOR (HL); RRCA; LD (HL),A
        LD A,D; AND $8f; LD D,A; LD ({DRUMS}),DE; PUSH IY; POP DE; LD A,D
        AND $8f; LD D,A; LD ({DRUMS + 2}),DE"""


def load_driver(program: Program, sound: Sound) -> None:
    """The driver starts when it is given its bus, and plays from its first interrupt."""
    rng, at = program.rng, MUSIC_BANK
    starts = []
    for stream in _music(rng, sound), *(_effect(rng, sound.style) for _ in range(EFFECTS)):
        starts.append(in_window(at))
        program.rom[at : at + len(stream)] = stream
        at += len(stream)
    assert at <= MUSIC_BANK + 0x8000
    if sound.drums:
        program.rom[DRUM_BANK : DRUM_BANK + 0x1100] = rng.randbytes(0x1100)
    bend = f"""
        LD HL,({WAVE}); LD DE,{rng.randrange(300, 2000)}; ADD HL,DE; LD ({WAVE}),HL; LD L,H; LD H,{SINES >> 8}
        LD A,(HL); AND 15; OR $80; LD ($7f11),A; LD A,(HL); RRA; RRA
        RRA; RRA; AND 15; ADD A,{rng.randrange(4, 30)}
        LD ($7f11),A; LD A,L; AND 15; OR $90; LD ($7f11),A"""
    idle = rng.choice(("HALT", f"LD A,({TICK}); OR A; JR Z,idle"))
    program.load_z80(f"LD SP,$1e00; LD IX,$4000; LD HL,{starts[0]}; LD ({MUSIC}),HL; IM 1; JP $80")
    program.load_z80(f"PUSH AF; LD A,1; LD ({TICK}),A; POP AF; RET", 0x38)
    program.load_z80(
        f"""
        LD HL,0; LD ({EFFECT}),HL; LD ({WAVE}),HL; LD ({SUM}),HL; LD H,$80
        LD ({DRUMS}),HL; LD ({DRUMS + 2}),HL
        frame: XOR A; LD ({TICK}),A; EI
        idle: {idle}
        LD A,({SUM}); LD ({REPORT}),A; LD HL,{ORDER}; LD A,(HL); LD (HL),0; OR A; JR Z,music
        ADD A,A; LD L,A; LD H,{EFFECT_TABLE >> 8}; LD E,(HL); INC L; LD D,(HL); LD ({EFFECT}),DE
        OR $80; LD ({DRUMS + 3}),A
        music: {z80_bank(MUSIC_BANK)} LD HL,({MUSIC}); CALL play; JR NZ,onward; LD HL,{starts[0]}
        onward: LD ({MUSIC}),HL; LD HL,({EFFECT}); BIT 7,H; JR Z,rest; CALL play; JR NZ,kept; LD H,0
        kept: LD ({EFFECT}),HL
        rest: {bend * sound.psg}; {_drums(rng, sound.drums) if sound.drums else ""}; JP frame
        ready: LD A,($4000); RLA; JR C,ready; RET
        play: LD D,$40
        next: LD E,(HL); INC HL; BIT 7,E; JR NZ,played; LD B,(HL); INC HL; LD C,(HL); INC HL
        LD A,({SUM}); ADD A,C; LD ({SUM}),A; LD A,E; CP {PSG}; JR Z,square
        CALL ready; LD A,B; LD (DE),A; INC E; LD A,C; LD (DE),A; JR next
        square: LD A,C; LD ($7f11),A; JR next
        played: LD A,(HL); INC A; RET""",
        0x80,
    )
    program.load_z80(b"".join(start.to_bytes(2, "little") for start in starts), EFFECT_TABLE)
    loudness = rng.uniform(0.3, 0.5)
    program.load_z80(bytes(int(n * loudness) for n in range(256)), VOLUMES)
    program.load_z80(bytes(int(128 + 127 * math.sin(n * math.pi / 128)) for n in range(256)), SINES)
    program.load_z80(bytes(2), ORDER)
