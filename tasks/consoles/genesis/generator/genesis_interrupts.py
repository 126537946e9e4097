"""The video chip's interrupts and flags, as both processors see them."""

import random

from console import Maker
from genesis_program import FRAME_VECTOR, LINE_COUNTER, LINE_VECTOR, VRAM, Program
from genesis_scene import DISPLAY_ON, FRAME_INTERRUPTS, Scene

LINE_INTERRUPTS = 0x14  # register 0
LOG_SIZE = 0x300


def _with_handlers(rng: random.Random, line_handler: str = "", frame_handler: str = "") -> Program:
    """Each handler logs its line and its level, and the level that it interrupted."""
    program = Program(rng)
    program.vectors |= {LINE_VECTOR: "on_line", FRAME_VECTOR: "on_frame"}
    entry = (
        f"move.b {LINE_COUNTER},(a4)+; move sr,d6; lsr #4,d6; and.b #$70,d6; or.b (sp),d6; move.b d6,(a4)+"
    )
    program(
        f"bra main; on_line: {entry}; {line_handler}; rte; on_frame: {entry}; {frame_handler}; rte; main:"
    )
    program.set_registers({1: DISPLAY_ON})
    program.wait_for_start()
    program.logged = LOG_SIZE
    return program


def _forget_requests(program: Program) -> None:
    """Takes the interrupts that have waited since power-on, and drops what they logged."""
    program("move.l a4,a3")
    program.set_registers({0: LINE_INTERRUPTS, 1: DISPLAY_ON | FRAME_INTERRUPTS})
    program("move #$2300,sr; nop; nop; move #$2700,sr; move.l a3,a4; clr.l (a4); clr.l 4(a4)")


def line_counter(rng: random.Random) -> str:
    """A new count takes effect when the counter is next loaded."""
    program = _with_handlers(rng)
    _forget_requests(program)
    program.set_registers({1: DISPLAY_ON})
    program("move #$2300,sr")
    for _ in range(10):
        for line in sorted(rng.sample(range(12, 220, 4), 2)):
            program.wait_for_line(line)
            program.set_registers({10: rng.choice((rng.randrange(7, 40), rng.randrange(40, 240), 223, 224))})
        program.wait_for_line(4)
    return program.finish(12)


def counts_set_by_the_handler(rng: random.Random) -> str:
    program = _with_handlers(rng, "move #$8a00,d6; move.b (a2)+,d6; move d6,(a6)")
    _forget_requests(program)
    program(f"lea {program.data(bytes(rng.randrange(20) for _ in range(400)))},a2")
    program.set_registers({1: DISPLAY_ON, 10: rng.randrange(20)})
    program("moveq #120,d1; -: stop #$2300; dbf d1,-")
    return program.finish(12)


def waiting_requests(rng: random.Random) -> str:
    """Requests wait while the chip or the processor keeps them out."""
    program = _with_handlers(rng)
    _forget_requests(program)
    program.set_registers({10: 31})
    for _ in range(12):
        for line in sorted(rng.sample([n for n in range(12, 220, 4) if 4 < n % 32 < 28], 6)):
            program.wait_for_line(line)
            mask = f"move #{0x2000 | rng.choice((0, 3, 3, 4, 5, 6, 7)) << 8},sr"
            lines = f"move #{0x8000 | rng.choice((4, LINE_INTERRUPTS))},(a6)"
            frames = f"move #{0x8100 | DISPLAY_ON | rng.choice((0, FRAME_INTERRUPTS))},(a6)"
            program(f"{rng.choice((mask, mask, lines, frames))}; nop; nop")
        program.wait_for_line(4)
    return program.finish(14)


def nesting(rng: random.Random) -> str:
    """A slow line handler is interrupted by the frame's, and another line interrupt waits for both."""
    program = _with_handlers(rng, "move d5,d4; -: dbf d4,-; move #-1,(a4)+", "move #-2,(a4)+")
    _forget_requests(program)
    program.set_registers({10: 255})
    for _ in range(12):
        program.wait_for_line(10)
        program.set_registers({10: (line := rng.randrange(200, 222))})
        program(f"move #{int(49 * (224 - line + rng.choice((-1.8, 2.5, 6))))},d5")
        program.wait_for_line(4)
        program(f"stop #$2300; move #{rng.getrandbits(16)},(a4)+")
        program.wait_for_line(4)
    return program.finish(27)


def status(rng: random.Random) -> str:
    """The flags of the blanking and of a frame interrupt that waits, and the counter of lines."""
    program = _with_handlers(rng)
    _forget_requests(program)
    for _ in range(16):
        program.set_registers({1: DISPLAY_ON | FRAME_INTERRUPTS if rng.random() < 0.7 else 0x34})
        for line in sorted(rng.sample(range(12, 222, 3), 2)) + sorted(
            rng.sample((226, 228, 240, 250, 254), 2)
        ):
            program.wait_for_line(line)
            program("move (a6),d0; and #$8a,d0; move d0,(a4)+")
            program("move #$2500,sr; nop; move #$2700,sr" * (rng.random() < 0.2))
        program.wait_for_line(4)
    program.wait_for_line(222)
    program(
        f"""moveq #44,d1; -: move.b {LINE_COUNTER},d0; cmp.b d0,d2
            beq.s -; move.b d0,(a4)+; move.b d0,d2; dbf d1,-"""
    )
    return program.finish(20)


def sprite_flags(rng: random.Random) -> str:
    """Bands in which sprites may meet or be too many. The flags are read below each."""
    scene = Scene(program := Program(rng))
    solid = scene.spare // 32
    program.upload(VRAM, scene.spare, b"\x11" * 32 + b"\x10\0\0\0" * 8)
    for top in range(8, 216, 16):
        x = 128 + rng.randrange(32, 180)
        scene.sprites += [[128 + top, 0, solid + rng.randrange(2), x + rng.randrange(10)] for _ in range(2)]
    for top in rng.sample(range(8, 216, 16), 2):
        # Some emulators count sprites and others pixels, so a band has too many of both or of neither.
        more, size = rng.choice(((-3, 0), (1, 8), (1, 8)))
        scene.sprites += [[128 + top, size, solid + 2, 140 + 8 * n] for n in range(scene.width // 16 + more)]
    scene.upload()
    program.set_registers({1: DISPLAY_ON})
    program.wait_for_start()
    program.wait_for_line(2)
    program("tst (a6)")
    for line in range(19, 227, 16):
        program.wait_for_line(line)
        program("move (a6),d0; and #$60,d0")
        program.log("d0")
        program.log(f"#{rng.getrandbits(16)}")
    return program.finish(3)


def z80_interrupts(rng: random.Random) -> str:
    """The request lasts for part of one line, so a Z80 that has interrupts off then misses it."""
    program = Program(rng)
    program.load_z80("LD SP,$1e00; LD IX,$1f00; LD A,$1c; LD I,A; LD HL,$40; LD ($1cff),HL; JP $80")
    program.load_z80("INC E; JP $40", 0x38)
    steps = ""
    for n in range(24):
        wait = f"line{n}: LD A,($7f08); CP {rng.randrange(230, 250)}; JR NZ,line{n}"
        steps += f"IM {rng.choice((0, 1, 2, 2))};"
        steps += rng.choice(("EI; HALT", f"EI; {wait}", f"DI; {wait}; EI; NOP; NOP"))
        steps += f"; DI; LD (IX+{n}),E; early{n}: LD A,($7f08); CP 100; JR NZ,early{n}\n"
    program.load_z80(f"LD A,E; RLCA; ADD A,{rng.getrandbits(8) | 1}; LD E,A; RETI", 0x40)
    program.load_z80(f"LD E,{rng.getrandbits(8)}; {steps} HALT", 0x80)
    program.wait_for_start()
    program.give_z80_bus()
    for _ in range(25):
        program.wait_for_line(120)
        program.wait_for_line(110)
    program.take_z80_bus()
    program.log_z80_ram(0x1F00, 24)
    return program.finish(28)


TESTS: dict[str, Maker] = {
    "the line counter": line_counter,
    "counts set by the handler": counts_set_by_the_handler,
    "waiting requests": waiting_requests,
    "nesting": nesting,
    "status and lines": status,
    "sprite flags": sprite_flags,
    "the Z80's interrupt": z80_interrupts,
}
