"""The two processors together: each one's way into the other's memory, and the Z80 at the other chips."""

import random
from functools import partial

from console import Maker
from genesis_driver import EFFECTS, ORDER, REPORT, Sound, load_driver
from genesis_music import Style
from genesis_program import (
    CRAM,
    LOG,
    VRAM,
    VRAM_READ,
    Z80_RAM,
    Z80_REQUEST,
    Program,
    command,
    in_window,
    z80_bank,
)  # fmt: skip
from genesis_scene import DISPLAY_ON, Scene
from genesis_sound import ask_sound
from kit import ask_memory, run

RESULTS = 0x1800


def _run_z80(program: Program, source: str, cycles: int = 200_000) -> None:
    program.load_z80(f"LD SP,$1e00; {source}; HALT")
    program.wait_for_start()
    program.give_z80_bus()
    program.pause(cycles)
    program.take_z80_bus()


def z80_ram(rng: random.Random) -> str:
    """The Z80's bus is a byte wide, and its RAM is there twice."""
    program = Program(rng)
    program.load_z80(rng.randbytes(64), RESULTS)
    program.wait_for_start()
    for _ in range(100):
        size = rng.choice("bwl")
        address = Z80_RAM + rng.choice((0, 0x2000)) + RESULTS + rng.randrange(0, 60, 1 if size == "b" else 2)
        if rng.random() < 0.5:
            program(f"move.{size} #{rng.getrandbits(32)},{address}")
        else:
            program(f"moveq #0,d0; move.{size} {address},d0; move.l d0,(a4)+")
            program.logged += 4
    program.log_z80_ram(RESULTS, 64)
    return program.finish(2)


def reading_rom(rng: random.Random) -> str:
    """The bank is a shift register, so fewer than nine writes move it too."""
    program, source, bank = Program(rng), f"{z80_bank(0)} LD DE,{RESULTS};", 0
    for _ in range(30):
        bits = [rng.getrandbits(1) for _ in range(rng.choice((0, 3, 4, 4)))]
        for bit in bits + [0] * (5 if bits else 1):
            source += f"LD A,{rng.getrandbits(7) << 1 | bit}; LD (${0x6000 + rng.randrange(256):x}),A;"
            bank = bank >> 1 | bit << 8
        address = bank << 15 | rng.randrange(0x7000, 0x7FF0)
        program.rom[address : address + 8] = rng.randbytes(8)
        source += f"LD HL,{in_window(address)}; LD BC,8; LDIR;"
    program.next_data = 0x18000
    _run_z80(program, source)
    program.log_z80_ram(RESULTS, 240)
    return program.finish(4)


def writing_ram(rng: random.Random) -> str:
    program = Program(rng)
    program.load_z80(rng.randbytes(256), RESULTS)
    source = z80_bank(LOG - 0x10000 * rng.randrange(4))
    for _ in range(30):
        source += f"""LD HL,{RESULTS + rng.randrange(200)}
            LD DE,{in_window(LOG + rng.randrange(200))}; LD BC,12; LDIR;"""
        source += f"LD HL,{rng.getrandbits(16)}; LD ({in_window(LOG + rng.randrange(250))}),HL;"
    _run_z80(program, source)
    program.logged = 256
    return program.finish(4)


def taking_turns(rng: random.Random) -> str:
    """The Z80 answers numbers in its RAM. It stands still without its bus, and starts again after a reset."""
    program, box = Program(rng), Z80_RAM + RESULTS
    program.load_z80(bytes(4), RESULTS)
    program.load_z80(f"""LD IX,{RESULTS}; LD E,{rng.getrandbits(8)}; INC (IX+2)
        again: LD A,(IX+0); OR A; JR Z,again; LD B,A
        mix: LD A,E; RLCA; ADD A,B; LD E,A; DJNZ mix; LD (IX+1),E; LD (IX+0),0; JR again""")
    program.wait_for_start()
    for _ in range(40):
        program(f"move.b #{rng.randint(1, 60)},{box}")
        program.pause(rng.randrange(2000))
        program(f"move.b {box},(a4)+; move.b {Z80_REQUEST},d0; and.b #1,d0; move.b d0,(a4)+")
        if rng.random() < 0.25:
            program.reset_z80()
        program(label := f"ask{program.pc}:")
        program.give_z80_bus()
        program.pause(rng.randrange(100, 600))
        program.take_z80_bus()
        program(f"tst.b {box}; bne {label[:-1]}; move.b {box + 1},(a4)+; move.b {box + 2},(a4)+")
        program.logged += 4
    return program.finish(8)


def writing_to_the_video_chip(rng: random.Random) -> str:
    """A byte at a port counts as a word with that byte twice, which limits what the Z80 can say."""
    scene = Scene(program := Program(rng))
    scene.upload()
    program.aim(VRAM, scene.plane_a)
    source = "".join(f"LD A,{rng.getrandbits(8)}; LD (${0x7F00 + rng.randrange(4):x}),A;" for _ in range(64))
    source += f"LD A,{command(CRAM, 0) >> 24}; LD ($7f04),A; XOR A; LD ($7f05),A;"
    source += "".join(f"LD A,{rng.getrandbits(8)}; LD ($7f00),A;" for _ in range(16))
    _run_z80(program, source, 50_000)
    program.aim(VRAM_READ, scene.plane_a)
    for _ in range(64):
        program.log("(a5)")
    program.set_registers({1: DISPLAY_ON})
    words, _, question = program.finish(3).rpartition(" ")
    return f"{words} ?screen {question}"


def driver(sound: Sound, rng: random.Random) -> str:
    """The 68000 orders effects and logs the driver's reports, while its transfers keep the Z80 from ROM."""
    program, frames = Program(rng), 200
    load_driver(program, sound)
    orders = program.data(bytes(rng.randint(1, EFFECTS) * (rng.random() < 0.1) for _ in range(frames)))
    program.wait_for_start()
    program(f"lea {orders},a2; move #{frames - 1},d7; frame:")
    program(f"move.b (a2)+,{Z80_RAM + ORDER}; move.b {Z80_RAM + REPORT},(a4)+")
    program.give_z80_bus()
    program.wait_for_line(226)
    program.transfer(0x20000, VRAM, 0, rng.randrange(500, 2000))
    program.wait_for_line(rng.randrange(10, 150))
    program.take_z80_bus()
    program("dbf d7,frame; -: bra.s -")
    questions = f"{ask_sound('fm6', 2, 4)} {ask_sound('sound', 0, frames - 2)} {ask_memory(LOG, frames)}"
    return f"{program.started()} {run(frames + 2)} {questions}"


TESTS: dict[str, Maker] = {
    "the Z80's RAM": z80_ram,
    "reading ROM": reading_rom,
    "writing RAM": writing_ram,
    "taking turns": taking_turns,
    "writing to the video chip": writing_to_the_video_chip,
    "a sound driver": partial(driver, Sound(Style(rates=range(0), plain=True))),
    "drums by a loop": partial(driver, Sound(Style(rates=range(0)), "loop")),
    "drums by a timer": partial(driver, Sound(Style(), "timer")),
}
