"""Interrupts and DMA that land anywhere in a busy program.

The program is a loop of random snippets. Each interrupt logs where it struck, so one cycle gained or lost
anywhere shows in all that follow.
"""

import random
from collections.abc import Callable, Sequence
from functools import partial

from console import Maker
from kit import ask_memory, run
from nes_assembler import CHANGES, HIGH_BYTE_STORES, OPCODES, STORES
from nes_processor import aim, emit
from nes_program import LOG, MMC3, NROM, SAMPLES_PER_FRAME, Program
from nes_scene import Scene, sprites
from nes_sound import EVERYTHING, FIRST_SAMPLE

Snippet = Callable[[Program], None]
NEEDS_CARE = [*HIGH_BYTE_STORES, "brk", "rti", "rts", "jsr", "jmp", "cli", "sei"]
NEEDS_CARE += ["pha", "php", "pla", "plp", "txs", "tsx", "las"]
PLAIN_FORMS = [(name, mode) for name, mode in OPCODES if name not in NEEDS_CARE and mode != "rel"]
COUNT, NEXT_ENTRY, STRUCK_AT, FLAGS_THEN = 0x7E, 0x7F, 0x600, 0x700


def tally(p: Program, source: str) -> None:
    cell = f"${LOG + p.rng.randrange(256):x}"
    p(f"{source}; adc {cell}; sta {cell}")


def plain(p: Program) -> None:
    rng = p.rng
    name, mode = rng.choice(PLAIN_FORMS)
    x, y = rng.randrange(256), rng.randrange(256)
    target = rng.randrange(0x10, 0x70) if mode.startswith("zp") else rng.randrange(0x400, 0x600)
    operand = rng.randrange(256) if mode == "#" else aim(p, mode, target, x, y)
    p(f"ldx #{x}" if ",x" in mode else f"ldy #{y}" if ",y" in mode else "")
    emit(p, name, mode, operand)


def stack(p: Program) -> None:
    p(p.rng.choice(("pha; pla", "php; plp", "jsr leaf", "jmp +; +:")))


def branch(p: Program) -> None:
    """Now and then the branch crosses a page."""
    name = p.rng.choice([name for name, mode in OPCODES if mode == "rel"])
    p(f"{name} +; nop")
    if p.pc & 255 > 0x90:
        p(f"{name} +; jmp +")
        p.pc = (p.pc | 255) + 1
    p("+:")


def masking(p: Program) -> None:
    p(
        p.rng.choice(
            (
                "cli",
                "cli",
                "sei; nop; cli",
                "cli; sei",
                "php; sei; plp",
                "php; cli; plp",
                "sei; php; cli; plp; cli",
            )
        )
    )


def brief_masking(p: Program) -> None:
    p(p.rng.choice(("sei; nop; cli", "sei; cli; sei; cli", "php; sei; plp", "php; sei; inc $10; plp")))


def window(p: Program) -> None:
    """Lets IRQs in for a few instructions that end in a write. The handler returns with I set.

    Emulators differ on whether the DMC's IRQ can follow an instruction whose last cycle its DMA halted.
    """
    p("cli")
    for _ in range(p.rng.randrange(2, 30)):
        p(p.rng.choice(("sta $10", "inc $11", "stx $412", "rol $400,x")))
    p("brk; nop")


def software_interrupt(p: Program) -> None:
    p("brk; nop")


def writes_in_a_row(p: Program) -> None:
    name = p.rng.choice(CHANGES + STORES[:4])
    p(f"{name} {p.rng.randrange(0x10, 0x70)}; jsr leaf")


def oam_dma(p: Program) -> None:
    p.poke(0x4014, p.rng.choice((4, 5, 0x80)))
    p(p.rng.choice(("", "", "inc $10", "jsr leaf")))


def dmc_registers(p: Program) -> None:
    p.poke(0x4012, FIRST_SAMPLE + p.rng.randrange(48))
    p.poke(0x4013, p.rng.randrange(1, 6))
    p.poke(0x4010, 0x4F)


def dmc_stop_and_start(p: Program) -> None:
    """It waits for the buffer to drain: emulators differ on whether a stopped DMA fills it."""
    p.poke(0x4015, 0x0F)
    p(p.rng.choice(("", "nop", "nop 0", "inc $10")) + "; jsr long_leaf" * 5)
    p.poke(0x4015, 0x1F)
    p(p.rng.choice(("", "inc $10")))


def dmc_one_byte(p: Program) -> None:
    """It waits for the byte to be played: chips differ on one that arrives just as the last runs out."""
    p("lda #15; sta $4010; lda #0; sta $4013; lda #$1f; sta $4015; nop; nop; nop")
    p("jsr long_leaf;" * p.rng.randrange(6, 11))
    p.poke(0x4013, 1)


def read_pads(p: Program) -> None:
    p("lda #1; sta $4016; lsr; sta $4016")
    for port in p.rng.choices(("$4016", "$4017"), k=7):
        p(f"lda {port}; lsr; rol $70")
    tally(p, "lda $70")


def read_open_bus(p: Program) -> None:
    tally(p, f"lda ${p.rng.choice((p.rng.randrange(0x4020, 0x6000), p.rng.randrange(0x4000, 0x4014))):x}")


def read_sound_status(p: Program) -> None:
    tally(p, "lda $4015; and #$df")


def read_vblank(p: Program) -> None:
    tally(p, "lda $2002; and #$80")


def high_byte_store(p: Program) -> None:
    name, index = p.rng.choice((("shx", "y"), ("shy", "x")))
    p(f"ldx #$7b; ldy #$7b; {name} $0400,{index}")
    tally(p, "lda $47b")


def sound(p: Program) -> None:
    p.poke(*p.rng.choice(EVERYTHING[:14])(p.rng))


def restart_sequencer(p: Program) -> None:
    p.poke(0x4017, p.rng.choice((0x40, 0xC0)))


def flash_grey(p: Program) -> None:
    p("lda #$1f; sta $2001; lda #$1e; sta $2101")


def _handlers(p: Program, sources: str, frames: int, control: int) -> None:
    """The NMI counts the frames where there is one, and the frame IRQ elsewhere."""
    p(f"""
        note: txa; pha; tsx; lda $106,x; pha; lda $105,x; sta $71; ldx {NEXT_ENTRY}; inc {NEXT_ENTRY}
        adc ${FLAGS_THEN:x},x; sta ${FLAGS_THEN:x},x; pla; adc ${STRUCK_AT:x},x; sta ${STRUCK_AT:x},x
        pla; tax; leaf: rts
        long_leaf: {"nop 0; inc $11; jsr leaf;" * 4} rts
        tick: inc {COUNT}; lda {COUNT}; cmp #{frames}; beq done; rts
        done: sei; lda #0; sta $2000; -: jmp -
        nmi: pha; jsr note; jsr tick""")
    if "scanline" in sources:
        p.set_address(0)
        p("sta $2005; sta $2005")
        p(f"lda {COUNT}; and #15; ora #{16 if control & 0x20 else 4}" if not control & 0x10 else "lda #1")
        p("sta $c000; sta $c001")
    if "picture" in sources:
        p(f"lda #{p.table(sprites(p.rng)) >> 8}; sta $4014; lda {COUNT}; sta $2005; and #$7e; sta $2005")
    p("jmp leave; irq: pha; jsr note; lda #0")
    if "frame" in sources or "dmc" in sources:
        p("lda $4015")
    if "scanline" in sources:
        # Emulators differ on a write to the MMC3 in the dot of a clock, so only its own IRQ writes to it.
        # The others send the writes to $6000, without a branch.
        p("pha; sta $72; asl; ora $72; sta $72; lda $71; asl; asl; asl; ora $72; and #$80; eor #$e0; sta $75")
        p("sty $72; ldy #0; sta ($74),y; iny; sta ($74),y; ldy $72")
        if control & 0x10:  # They differ too on one clock at the start of line 0, which this undoes.
            p(f"lda {NEXT_ENTRY}; and #7; ora #2; sta $c000; sta $c001")
        p("pla")
    if "frame" in sources and "nmi" not in sources:
        p("and #$40; beq +; jsr tick; +:")
    if "dmc" in sources:
        p.poke(0x4015, 0x1F)
    p("leave:")
    if "dmc" in sources:
        p("stx $73; tsx; lda $102,x; ora #4; sta $102,x; ldx $73")
    p("pla; rti")


def busy(
    sources: str, snippets: Sequence[Snippet], rng: random.Random, frames: int = 60, control: int = 0x08
) -> str:
    """`sources` names the interrupts (nmi, frame, dmc, scanline) and the rest (samples, picture, sound)."""
    if "scanline" in sources or "picture" in sources:
        oam = sprites(rng)
        p: Program = Scene(rng, MMC3 if "scanline" in sources else NROM, oam=oam)
        p.show(control)
    else:
        p = Program(rng)
        p.warm_up()
    if "dmc" in sources or "samples" in sources:
        p.add_dmc_samples()
        rate = 15 if dmc_registers in snippets or dmc_one_byte in snippets else rng.randrange(13, 16)
        p.wait(2 + p.cycle % 2)  # for a write in a put cycle, in which the DMC's timer cannot fire
        p.poke(0x4010, (0x80 if "dmc" in sources else 0x40) | rate)
        p.poke(0x4012, FIRST_SAMPLE + rng.randrange(48))
        p.poke(0x4013, 1 if "dmc" in sources else rng.randrange(2, 20))
    p.seek(20, range(341))
    first = p.frame
    p.poke(0x4017, 0 if "frame" in sources else 0x40)
    p.poke(0x4015, 0x1F if "dmc" in sources or "samples" in sources else 0x0F)
    if "scanline" in sources:
        p.poke(0xC000, rng.randrange(12, 20) if control & 0x20 else rng.randrange(4, 9))
        p("sta $c001; sta $e001")
    p.poke(0x2000, control | 0x80 * ("nmi" in sources))
    unmask = "" if "dmc" in sources else "cli"
    p(f"{unmask}; again:")
    for _ in range(300):
        rng.choice(snippets)(p)
    p(f"{unmask}; jmp again")
    _handlers(p, sources, frames, control)
    words = [p.words(), f"pad1={rng.randrange(256):x} pad2={rng.randrange(256):x}", run(first + 1), "film=0"]
    words += [
        run(frames - 2),
        "?film ?screen" * ("picture" in sources),
        run(frames // 50 + 6),
        ask_memory(LOG, 0x500),
    ]
    words.append(f"?sound:0:{frames * SAMPLES_PER_FRAME:x}" * ("sound" in sources))
    return " ".join(filter(None, words))


def frame_flag(rng: random.Random) -> str:
    p = Program(rng)
    for _ in range(50):
        p("lda $4015")
        p.wait(rng.randrange(2, 4))
        p.poke(0x4017, rng.choice((0, 0, 0, 0x40, 0x80)))
        twice = rng.random() < 0.3
        p.wait((p.cycle + 3 & ~1) + 29828 + rng.randrange(-2, 6) - 5 - p.cycle)
        p.log("ldx #0; asl $4015,x; php; pla" if twice else "nop; lda $4015")
        p.log("lda $4015")
    return p.finish()


def clocked_by_hand(rng: random.Random) -> str:
    """With rendering off, A12 follows the address that the CPU sets."""
    p = Program(rng, MMC3)
    p.warm_up()
    p("jmp start; irq: inc $10; sta $e000; rti; start: sta $c000; sta $c001; cli")
    for _ in range(250):
        choice = rng.random()
        if choice < 0.25:
            p.poke(rng.choice((0xC000, 0xC000, 0xC001, 0xE000)), rng.choice((0, 1, 2, 3, 5)))
        elif choice < 0.5:
            p.set_address(0x0FFF)
            p(rng.choice(("bit $2007", "sta $2007")))
        else:
            p("sta $e001")
            p.set_address(rng.choice((0, 0x2000, 0x1000)))
            p.set_address(rng.choice((0x1000, 0x3000)))
        p.log("nop; nop; nop; lda $10")
    p.cycle += 250 * 25
    return p.finish()


PLAIN = [plain] * 6 + [stack]
# Emulators differ on whether a taken branch delays an NMI, so programs with an NMI have none.
BRANCHES = [plain, branch, branch]
DMC_CONTROL = [dmc_registers, dmc_stop_and_start]
READS = [read_pads, read_open_bus, read_vblank, high_byte_store]

INTERRUPTS: dict[str, Maker] = {
    "frame flag": frame_flag,
    "NMI in any instruction": partial(busy, "nmi", PLAIN),
    "IRQ in any instruction": partial(busy, "frame", PLAIN),
    "IRQ and branches": partial(busy, "frame", BRANCHES, frames=100),
    "IRQ and the I flag": partial(busy, "frame", [plain, masking, masking]),
    "NMI and BRK": partial(busy, "nmi", [plain, software_interrupt], frames=200),
    "NMI and the status": partial(busy, "nmi frame", [plain, read_sound_status, masking], frames=100),
}
DMA: dict[str, Maker] = {
    "OAM DMA": partial(busy, "frame", [*PLAIN, oam_dma]),
    "OAM DMA and the NMI": partial(busy, "nmi", [*PLAIN, oam_dma]),
    "sample DMA": partial(busy, "frame samples", [*PLAIN, writes_in_a_row], frames=30),
    "sample IRQ": partial(busy, "nmi dmc", [*PLAIN, window], frames=30),
    "stopping a sample": partial(busy, "nmi samples", [plain, plain, *DMC_CONTROL]),
    "samples of one byte": partial(busy, "nmi samples", [plain, dmc_one_byte]),
    "both at once": partial(busy, "nmi samples", [plain, plain, oam_dma]),
    "sample DMA and the pads": partial(busy, "nmi samples", [plain, read_pads], frames=30),
    "sample DMA and open bus": partial(busy, "nmi samples", [plain, read_open_bus, read_open_bus], frames=30),
    "sample DMA and the status": partial(busy, "nmi frame samples sound", [plain, read_sound_status]),
    "sample DMA and stores of the high byte": partial(
        busy, "nmi samples", [plain, high_byte_store], frames=30
    ),
}
SCANLINES: dict[str, Maker] = {
    "clocked through $2006 and $2007": clocked_by_hand,
    "sprites at $1000": partial(busy, "nmi scanline", PLAIN, frames=20),
    "background at $1000": partial(busy, "nmi scanline", PLAIN, frames=20, control=0x10),
    "tall sprites": partial(busy, "nmi scanline", PLAIN, frames=20, control=0x20),
    "with the I flag and BRK": partial(
        busy, "nmi scanline", [*PLAIN, brief_masking, software_interrupt], frames=40
    ),
    "with sample DMA": partial(busy, "nmi scanline samples", [*PLAIN, writes_in_a_row], frames=40),
    "with the frame IRQ and branches": partial(busy, "frame scanline", BRANCHES, frames=40),
}
CPU_AND_SOUND = [*PLAIN, window, sound, sound, restart_sequencer]
TOGETHER: dict[str, Maker] = {
    "sound and interrupts": partial(busy, "nmi dmc sound", CPU_AND_SOUND, frames=150),
    "three IRQs": partial(busy, "nmi frame dmc scanline", [plain, plain, window], frames=150),
    "both DMAs and every read": partial(
        busy,
        "nmi frame samples",
        [*PLAIN, *READS, *DMC_CONTROL, oam_dma, read_sound_status],
        frames=150,
    ),
    "both DMAs and short samples": partial(
        busy, "nmi samples", [*PLAIN, dmc_one_byte, *DMC_CONTROL, oam_dma], frames=150
    ),
    "picture and sound": partial(
        busy, "nmi dmc picture sound", [*CPU_AND_SOUND, flash_grey, read_pads], frames=150
    ),
    "picture and scanline IRQ": partial(
        busy,
        "nmi scanline picture samples",
        [*PLAIN, flash_grey, read_pads, brief_masking],
        frames=150,
        control=0x20,
    ),
    "everything": partial(
        busy,
        "nmi frame scanline picture samples sound",
        [*PLAIN, *READS[:2], dmc_registers, brief_masking, sound, flash_grey, high_byte_store],
        frames=200,
    ),
}
