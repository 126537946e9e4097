"""The video chip's memories through its ports and its DMA, with the display off, and the pads."""

import random
from functools import partial

from console import Maker
from genesis_program import (
    CRAM,
    CRAM_READ,
    DMA,
    LOG,
    VRAM,
    VRAM_READ,
    VSRAM,
    VSRAM_READ,
    Program,
    command,
)  # fmt: skip
from kit import ask_memory, run

AREA = 0x200
SMALL_MEMORIES = {CRAM: (CRAM_READ, 64, 0xEEE), VSRAM: (VSRAM_READ, 40, 0x3FF)}


def _log_memory(program: Program, code: int, address: int, count: int, mask: int = 0xFFFF) -> None:
    program.set_registers({15: 2})
    program.aim(code, address)
    program(f"move #{count - 1},d1; -: move (a5),d0; and #{mask},d0; move d0,(a4)+; dbf d1,-")
    program.logged += 2 * count


def _with_area(rng: random.Random) -> tuple[Program, int]:
    """Random bytes somewhere in VRAM, which may run over a border of 16 KiB."""
    program, area = (
        Program(rng),
        rng.choice((rng.randrange(0, 0xFE00, 2), 0x4000 * rng.randint(1, 3) - AREA // 2)),
    )
    program.upload(VRAM, area, rng.randbytes(AREA))
    program.wait_for_start()
    return program, area


def _finish(program: Program, area: int) -> str:
    _log_memory(program, VRAM_READ, area, AREA // 2)
    return program.finish(2)


def vram(rng: random.Random) -> str:
    program, area = _with_area(rng)
    for _ in range(50):
        program.set_registers({15: rng.choice((0, 1, 2, 2, 3, 4, 16))})
        address = area + rng.randrange(AREA - 128)
        if rng.random() < 0.3:
            program.aim(VRAM_READ, address & ~1)
            program("move.l (a5),(a4)+")
            program.logged += 4
            continue
        program.aim(VRAM, address)
        for size in rng.choices("bwwl", k=rng.randint(1, 3)):
            program(f"move.{size} #{rng.getrandbits(32)},{rng.choice((0, 2)) * (size != 'l')}(a5)")
    return _finish(program, area)


def half_commands(rng: random.Random) -> str:
    """A first word moves the address by itself, and other accesses end the wait for a second."""
    program, area = _with_area(rng)
    for _ in range(40):
        program.aim(VRAM, area + rng.randrange(0, AREA, 2))
        program(f"move #{command(VRAM, area + rng.randrange(0, AREA - 8, 2)) >> 16},{rng.choice((0, 2))}(a6)")
        program(rng.choice(("tst (a6)", f"move #{rng.getrandbits(16)},(a5)")))
        program(f"move #{command(VRAM, area + rng.randrange(0, AREA - 8, 2)) >> 16},(a6)")
        program(f"move.l #{rng.getrandbits(32)},(a5)")
    return _finish(program, area)


def small_memory(code: int, rng: random.Random) -> str:
    program, (reading, count, mask) = Program(rng), SMALL_MEMORIES[code]
    program.wait_for_start()
    for _ in range(4):
        for _ in range(8):
            program.set_registers({15: rng.choice((2, 2, 4))})
            address, content = (
                rng.randrange(2 * count - 32 * (code == VSRAM)),
                rng.randbytes(2 * rng.randint(1, 8)),
            )
            address += 128 * rng.randrange(4)
            if rng.random() < 0.5:
                program.upload(code, address, content)
            else:
                program.aim(code, address)
                program(f"move.l #{rng.getrandbits(32)},(a5)")
        _log_memory(program, reading, 0, count, mask)
    return program.finish(2)


def transfers(rng: random.Random) -> str:
    """From ROM and RAM, over a border of 128 KiB, and going on from where the last one ended."""
    program, area = _with_area(rng)
    for start in 0x20000, 0x3FFC0, 0x40000:
        program.rom[start : start + 64] = rng.randbytes(64)
    program("".join(f"move.l #{rng.getrandbits(32)},{0xFF1000 + at};" for at in range(0, 64, 4)))
    for _ in range(20):
        program.set_registers({15: rng.choice((2, 2, 2, 4, 1))})
        source = rng.choice((0x20000, 0x3FFE0, 0x3FFF0, 0xFF1000)) + 2 * rng.randrange(8)
        program.transfer(source, VRAM, area + rng.randrange(AREA - 64), rng.randint(1, 14))
        if rng.random() < 0.4:
            program.set_registers({19: rng.randint(1, 8)})
            program.aim(VRAM | DMA, area + rng.randrange(0, AREA - 64, 2))
        program(f"move #{rng.getrandbits(16)},(a5)")
    return _finish(program, area)


def fills(rng: random.Random) -> str:
    program, area = _with_area(rng)
    for _ in range(20):
        program.set_registers({15: rng.choice((1, 1, 2, 3, 4))})
        program.fill(area + rng.randrange(AREA - 100), rng.randint(1, 20), rng.getrandbits(16))
    return _finish(program, area)


def copies(rng: random.Random) -> str:
    program, area = _with_area(rng)
    for _ in range(20):
        program.set_registers({15: rng.choice((1, 1, 2, 4))})
        source = rng.randrange(8, AREA - 100)
        to = rng.choice((source + rng.randint(-8, 8), rng.randrange(AREA - 100)))
        program.copy(area + source & 0xFFFF, area + to, rng.randint(1, 20))
    return _finish(program, area)


def pads(reads: int, rng: random.Random) -> str:
    """Lowers and raises the select line so many times a frame, and reads after each change."""
    program, frames = Program(rng), 24
    program.wait_for_start()
    program(f"moveq #{frames - 1},d1; frame:")
    program.wait_for_line(2)
    for port in 0xA10003, 0xA10005:
        for step, level in enumerate((0, 0x40) * reads):
            program(f"move.b #{level | rng.getrandbits(8) & 0xBF},{port}; nop; nop; move.b {port},(a4)")
            # Emulators differ on whether bits 4 and 5 still show buttons after the extra ones are announced.
            program(f"and.b #{0xCF if step in (5, 6) else 0xFF},(a4)+")
    program.wait_for_line(100)
    program("dbf d1,frame; -: bra.s -")
    # A real pad cannot press opposite directions.
    buttons = [rng.getrandbits(12) & ~rng.choice((1, 2)) & ~rng.choice((4, 8)) for _ in range(2 * frames)]
    moves = " ".join(f"pad1={buttons.pop():x} pad2={buttons.pop():x} {run(1)}" for _ in range(frames))
    return f"{program.started()} {moves} {ask_memory(LOG, frames * 4 * reads)}"


TESTS: dict[str, Maker] = {
    "VRAM": vram,
    "half commands": half_commands,
    "CRAM": partial(small_memory, CRAM),
    "VSRAM": partial(small_memory, VSRAM),
    "transfers": transfers,
    "fills": fills,
    "copies": copies,
    "three buttons": partial(pads, 1),
    "six buttons": partial(pads, 4),
}
