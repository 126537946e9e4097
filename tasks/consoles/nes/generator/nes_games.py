"""Cartridges that are built like games, and played with recorded input.

The NMI does a frame's work: it updates the PPU, reads the pad, plays music, splits the screen and moves the
objects. It is over before the picture is, and then the main program stirs a random number. An `exact` game
uses that number, so that one cycle gained or lost changes all that follows. The others keep their splits in
horizontal blanking, and forgive small errors of timing.
"""

import random
from functools import partial

from console import Maker, play
from kit import ask_memory
from nes_mappers import settle_latches
from nes_program import AXROM, CNROM, MMC1, MMC2, MMC3, NROM, SAME_BYTES, SAMPLES_PER_FRAME, UXROM, Program
from nes_scene import SOLID, nametable, palette, patterns
from nes_sound import FIRST_SAMPLE, notes

VARIABLES = "frame pad last_pad seed seed_high camera camera_high camera_y column speed score effect slot"
VARIABLES += " turn a b pointer pointer_high band bank wave rate"
ARRAYS = ["x", "x_low", "y", "y_low", "dx", "dy", "kind", "age"]
OBJECTS, BANDS, SPLIT_LINE, BOOT_FRAMES = 15, 5, 30, 8
STIRRED = 0xF0  # and up: the main program's bytes, which no case asks for
LEVEL = 0x8000  # 4 KiB of every bank that can be switched in there
BANKS = {UXROM: 3, MMC1: 3, MMC2: 5, MMC3: 6}
CHR_KIB = {NROM: 8, CNROM: 32, MMC1: 32, MMC2: 16, MMC3: 32}

BEHAVIOURS = [
    # bounces off the sides, under gravity
    """lda dy,x; clc; adc #{small}; sta dy,x; lda y,x; cmp #{floor}; bcc +; lda #{jump}; sta dy,x
    +: lda x,x; cmp #248; bcc +; lda #0; sec; sbc dx,x; sta dx,x; +:""",
    # chases the player
    """lda x; cmp x,x; lda dx,x; bcs +; sbc #{small}; clc; +: adc #1; sta dx,x
    lda y; cmp y,x; lda dy,x; bcs +; sbc #{small}; clc; +: adc #1; sta dy,x""",
    # flies in waves
    """lda age,x; asl; asl; tay; lda sine,y; sta dy,x; tya; adc #{any}; tay; lda sine,y; cmp #128; ror
    sta dx,x""",
    # wanders
    "lda age,x; and #{mask}; bne +; jsr random; sta dx,x; jsr random; cmp #128; ror; sta dy,x; +:",
    # lines up with the player, which crowds the line
    "lda y; sec; sbc y,x; sta dy,x; lda #{any}; sta dx,x",
    # follows the ground, by multiplying
    """lda x,x; sta a; lda #0; ldy #8; -: lsr a; bcc +; adc #{any}; +: ror; dey; bne -
    tay; lda level,y; sta dy,x""",
]


class Game(Program):
    def __init__(self, rng: random.Random, mapper: int, exact: bool, drums: bool) -> None:
        prg_kib = {UXROM: 64, MMC1: 64, MMC2: 64, MMC3: 64}.get(mapper, 32)
        super().__init__(rng, mapper, prg_kib, CHR_KIB.get(mapper, 0), origin=0xC000)
        self.exact, self.drums, self.tall = exact, drums, rng.random() < 0.5
        self.vertical, self.zero_x = True, 100
        self.control = 0x88 | 0x20 * self.tall
        self.names |= {name: 0x10 + index for index, name in enumerate(VARIABLES.split())}
        self.names |= {name: 0x300 + 16 * index for index, name in enumerate(ARRAYS)}
        self.names |= {"level": LEVEL, "beat": 0x40, "note": 0x48, "bands": 0x50}
        self._data()
        self._boot()
        self._nmi()
        self._music()
        self._objects()
        self._draw()
        if mapper == MMC3:
            self._scanline_irq()

    def _data(self) -> None:
        rng = self.rng
        self.chr[:] = patterns(rng, len(self.chr) // 1024)
        for bank in range(BANKS.get(self.mapper, 1)):
            level = bytearray(b"".join(nametable(rng) for _ in range(4)))
            if self.mapper == MMC2:
                level[::29] = rng.choices((0xFD, 0xFE), k=len(level[::29]))
            start = bank * (0x2000 if self.mapper in (MMC2, MMC3) else 0x4000)
            self.prg[start : start + len(level)] = level
        rise = [*range(64), *range(64, -64, -1), *range(-64, 0)]
        self.names["sine"] = self.table(bytes(value % 256 for value in rise))
        self.add_dmc_samples()

    def _boot(self) -> None:
        rng = self.rng
        self.warm_up()
        if self.mapper == MMC1:
            self.set_mmc1(0x8000, 0x1E)
        elif self.mapper == MMC3:
            self.poke(0xA000, 0)
        elif self.mapper == MMC2:
            for register, value in enumerate([*rng.sample(range(4), 4), 0]):
                self.poke(0xB000 + 0x1000 * register, value)
            settle_latches(self)
        if not self.chr:
            self.names["tiles"] = self.table(patterns(rng, 2))
            self.set_address(0)
            for page in range(32):
                with self.loop(256):
                    self(f"lda tiles+{page % 8 * 256},x; sta $2007")
        for screen in 0, 1:
            status_bar = bytearray(nametable(rng))
            status_bar[96:128] = bytes([SOLID]) * 32
            if self.mapper == AXROM:
                self.poke(SAME_BYTES + 16 * screen, 16 * screen)
            self.upload(0x2000 + 0x400 * screen, status_bar)
        self.upload(0x3F00, palette(rng))
        self.set_address(0)
        self("ldx #0; lda #$ff; -: sta $200,x; inx; bne -")
        self(f"lda #{rng.randrange(1, 256)}; sta seed; ldx #{OBJECTS - 1}; -: jsr spawn; dex; bpl -")
        self(f"lda #15; sta $4015; lda #{rng.randrange(4)}; sta bank; ldx #4; -: inc beat,x; dex; bpl -")
        self.wait(2000)
        assert self.frame < BOOT_FRAMES - 1
        self.seek(100, range(341))
        self(f"bit $2002; lda #{self.control}; sta $2000; cli")
        self(f"""-: inc {STIRRED}; lda {STIRRED + 1}; asl; adc {STIRRED}; eor #{rng.randrange(256)}; tax
            sta {STIRRED + 1}; lda sine,x; adc {STIRRED + 2}; sta {STIRRED + 2}; jmp -""")

    def _nmi(self) -> None:
        rng = self.rng
        self("nmi: pha; txa; pha; tya; pha; lda #2; sta $4014")
        # Just after the DMA, this write falls in a put cycle, in which the DMC's timer cannot fire.
        self("lda $0000+rate; sta $4010; inc frame")
        self._update_screen()
        self._switch_banks()
        self(f"lda #0; sta $2005; sta $2005; lda #{self.control}; sta $2000")
        self.poke(0x2001, rng.choice((0x1E, 0x18)))
        if self.mapper == MMC3:
            self(f"lda #{SPLIT_LINE}; sta $c000; sta $c001; sta $e001; lda #0; sta band; cli")
            for band in range(BANDS):
                self(f"""lda frame; and #{rng.choice((0, 1, 3))}; sec; adc bands+{band}; sta bands+{band}
                    lda bands+{8 + band}; adc #0; and #1; sta bands+{8 + band}
                    lda wave; and #{rng.choice((2, 6, 30))}; sta bands+{16 + band}""")
        if self.exact:
            self(f"lda seed; eor {STIRRED + 1}; ora #1; sta seed")
        self("lda pad; sta last_pad; jsr read_pad")
        if not self.exact:  # a sample's DMA can steal a bit
            self("-: lda pad; pha; jsr read_pad; pla; cmp pad; bne -")
        self("jsr music")
        if self.mapper != MMC3:
            self._split_at_sprite_zero()
        self("jsr move; jsr draw; jsr decode; pla; tay; pla; tax; pla; rti")
        self("read_pad: lda #1; sta $4016; sta pad; lsr; sta $4016; -: lda $4016; lsr; rol pad; bcc -; rts")
        self("random: lda seed; asl; rol seed_high; bcc +; eor #$39; +: sta seed; eor seed_high; rts")

    def _update_screen(self) -> None:
        """A column of tiles, an attribute, a colour, the score, and where patterns are in RAM, a tile."""
        if self.mapper == AXROM:
            self.poke(SAME_BYTES + 16, 16)
        self(f"""
            bit $2002; lda #{self.control | 4}; sta $2000
            lda column; lsr; lsr; lsr; and #4; ora #$20; tax; sta $2006
            lda column; and #31; ora #$80; sta $2006
            ldy #0; -: lda $400,y; sta $2007; iny; cpy #26; bne -
            lda #{self.control}; sta $2000
            txa; ora #3; sta $2006; lda frame; ora #$c8; sta $2006; lda $41a; sta $2007
            lda #$3f; sta $2006; lda frame; lsr; lsr; ora #1; and #31; sta $2006; lda seed_high; sta $2007""")
        if self.mapper == AXROM:
            self.poke(SAME_BYTES, 0)
        self("lda #$20; sta $2006; lda #$44; sta $2006; lda score; sta $2007")
        if not self.chr:
            self("lda frame; and #31; sta $2006; lda #$a0; sta $2006")
            self("ldy #0; -: lda $420,y; sta $2007; iny; cpy #16; bne -")

    def _switch_banks(self) -> None:
        """`bank` picks the level's bank, and the frame number the animated patterns."""
        if self.mapper in BANKS:
            self(f"lda bank; cmp #{BANKS[self.mapper]}; bcc +; lda #0; sta bank; +:")
        if self.mapper == UXROM:
            self(f"tax; sta ${SAME_BYTES:x},x")
        elif self.mapper == CNROM:
            self(f"lda frame; lsr; lsr; lsr; lsr; and #3; tax; sta ${SAME_BYTES:x},x")
        elif self.mapper == MMC1:
            for value, register in ("", 0xE000), ("lda #0", 0xA000), ("lda wave; and #7", 0xC000):
                self(value)
                self.shift_into_mmc1(register)
        elif self.mapper == MMC2:
            self("sta $a000")
        elif self.mapper == MMC3:
            self("ldx #6; stx $8000; sta $8001; ldx #3; stx $8000; lda wave; sta $8001")
            self("ldx #0; stx $8000; stx $8001")

    def _split_at_sprite_zero(self) -> None:
        """The wait keeps the polling clear of the dot at which the last frame's hit is forgotten."""
        self.wait(1000)
        self("lda $200; bmi unsplit")  # the first frame has no sprites
        if self.mapper == AXROM:
            self("lda #0; sta $2006; lda camera_y; and #$bf; sta $2005; and #$38; asl; asl; sta a")
            self("lda camera; lsr; lsr; lsr; ora a; tay; ldx camera; lda #16")
            split, self.zero_x = f"stx $2005; sty $2006; sta ${SAME_BYTES + 16:x}", 234
        elif self.mapper == MMC1:
            self(f"lda camera_high; and #1; ora #{self.control}; tay; ldx camera")
            self("lda #1; sta $a000; sta $a000; lsr; sta $a000; sta $a000")
            split, self.zero_x = "stx $2005; sty $2000; sta $a000; sta $2005", 208
        else:
            self(f"lda camera_high; and #1; ora #{self.control}; tay; ldx camera")
            split, self.zero_x = "sty $2000; stx $2005; stx $2005", 245
        if self.exact and self.mapper not in (AXROM, MMC1):
            self.zero_x = self.rng.randrange(20, 150)
        self(f"-: bit $2002; bvc -; {split}; unsplit:")

    def _scanline_irq(self) -> None:
        """Each band of the screen has its own scroll and patterns, set in the next line's blanking."""
        self.names["heights"] = self.table(bytes(self.rng.randrange(12, 36) for _ in range(BANDS)))
        began = self.cycle
        self(f"""irq: pha; txa; pha; sta $e000; ldx band; lda heights,x; sta $c000; sta $c001; inc band
            lda bands+8,x; ora #{self.control}; sta $2000; lda #0; sta $8000
            lda bands+16,x; pha; lda bands,x; tax; pla""")
        rest = 103 - (self.cycle - began)
        self("nop 0;" * (rest % 2) + "nop;" * (rest // 2 - rest % 2))
        self(f"""stx $2005; sta $8001; sta $2005
            lda band; cmp #{BANDS}; beq +; sta $e001; +: pla; tax; pla; rti""")

    def _music(self) -> None:
        rng = self.rng
        self("music:")
        if rng.random() < 0.4:
            self.poke(0x4017, 0xC0)
        sweeps = [8] * 6 + list(range(0x80, 0x100, 5))
        for channel in range(4):
            base, tune = 0x4000 + 4 * channel, bytearray()
            for values in (
                range(256),
                sweeps,
                range(256),
                notes(high_periods=(0, 0, 1, 2)),
                (3, 4, 6, 8, 12, 16, 24),
            ):
                tune += bytes(rng.choices(values, k=32))
            start = self.table(tune)
            self(f"dec beat+{channel}; bne +; inc note+{channel}; lda note+{channel}; and #31; tay")
            for register in range(4):
                self(f"lda ${start + 32 * register:x},y; sta ${base + register:x}")
            self(f"lda ${start + 128:x},y; sta beat+{channel}; +:")
        self("lda frame; asl; asl; asl; tay; lda sine,y; eor #$80; sta $400a")
        self("lda effect; beq +; dec effect; ora #$b0; sta $4004; asl; asl; asl; sta $4006; +:")
        if self.drums:
            self(f"""dec beat+4; bne +; lda score; and #3; ora #12; sta rate
                lda frame; and #15; ora #{FIRST_SAMPLE}; sta $4012; lda #{rng.randrange(8, 30)}; sta $4013
                lda #31; sta $4015; lda #{rng.randrange(9, 20)}; sta beat+4; +:""")
        self("rts")

    def _objects(self) -> None:
        """Object 0 is the player."""
        rng = self.rng
        self(f"""
            move: lda pad; lsr; bcc +; inc speed; inc x; +: lsr; bcc +; dec speed; dec x
            +: lsr; bcc +; inc y; inc camera_y; +: lsr; bcc +; dec y; dec camera_y
            +: lda last_pad; eor #$ff; and pad; bpl +; ldx #{OBJECTS - 1}; jsr spawn; lda #15; sta effect
            +: lda pad; and #$30; cmp #$30; bne +; inc bank
            +: lda frame; and #7; bne +; inc wave
            +: lda speed; lsr; lsr; lsr; and #3; sec; adc camera; sta camera; bcc +; inc camera_high
            +: ldx #{OBJECTS - 1}
            each: inc age,x; jsr behave""")
        for position, velocity in ("x", "dx"), ("y", "dy"):
            self(f"""lda {velocity},x; asl; asl; asl; clc; adc {position}_low,x; sta {position}_low,x; php
                lda {velocity},x; {"cmp #128; ror;" * 5} plp; adc {position},x; sta {position},x""")
        self("""
            txa; tay; dey
            pair: lda x,x; sec; sbc x,y; adc #7; cmp #15; bcs apart
            lda y,x; sbc y,y; adc #7; cmp #15; bcs apart
            lda dx,x; pha; lda dx,y; sta dx,x; pla; sta dx,y; tya; bne apart
            inc score; lda #9; sta effect; jsr spawn; ldy #0
            apart: dey; bpl pair
            dex; beq +; jmp each; +: rts
            spawn: jsr random; sta x,x; jsr random; sta y,x; jsr random; sta dx,x; and #3; sta kind,x; rts
            behave: lda kind,x; asl; tay; lda kinds+1,y; pha; lda kinds,y; pha; rts""")
        starts = []
        for behaviour in rng.sample(BEHAVIOURS, 4):
            starts.append(self.pc - 1)
            self(
                behaviour.format(
                    small=rng.randrange(1, 4),
                    floor=rng.randrange(160, 220),
                    jump=rng.randrange(150, 220),
                    any=rng.randrange(256),
                    mask=rng.choice((7, 15, 31)),
                )
            )
            self("rts")
        self("kinds:")
        self.emit(b"".join(start.to_bytes(2, "little") for start in starts))
        self("""
            decode: lda camera_high; sta a; lda camera; lsr a; ror; lsr a; ror; lsr a; ror
            clc; adc #34; sta column; lsr; lsr; lsr; and #15; ora #>level; sta pointer_high
            lda column; asl; asl; asl; asl; asl; and #$c0; sta pointer
            ldy #47; -: lda (pointer),y; sta $400,y; dey; bpl -""")
        self(f"ldx #{rng.randrange(40, 64)}")
        self("-: lda $500,x; adc $400,x; eor $540,x; sta $540,x; ror; sta $4ff,x; dex; bne -")
        if self.mapper in (MMC1, MMC3):
            self("ldx frame; lda $6000,x; adc score; sta $6001,x; sta $7f00,x; sta $5ff")
        self("rts")

    def _draw(self) -> None:
        """Four sprites an object, in an order that turns from frame to frame, so that crowds flicker."""
        # Sprite 0 is upside down, which puts a tall one's solid half on the status bar.
        self(f"draw: lda #{SPLIT_LINE - 1}; sta $200; lda #{SOLID}; sta $201; lda #$a0; sta $202")
        self.poke(0x203, self.zero_x)
        self(f"""ldy #4; lda #{OBJECTS}; sta slot; ldx turn; inx; cpx #{OBJECTS}; bcc +; ldx #0; +: stx turn
            next: lda age,x; lsr; lsr; and #6; sta a
            lda kind,x; asl; asl; asl; asl; asl; asl; ora a; ora #9; sta a
            lda dx,x; and #$e0; ora kind,x; sta b""")
        # Emulators differ on a sprite whose fetch meets a write of $2006.
        below_split = "ora #32" if self.mapper == AXROM else ""
        for corner in range(4):
            self(f"""lda y,x; clc; adc #{corner // 2 * (16 if self.tall else 8)}; {below_split}; sta $200,y
                lda a; adc #0; ora #1; eor #{corner * 16}; sta $201,y; lda b; sta $202,y
                lda x,x; clc; adc #{corner % 2 * 8}; sta $203,y; iny; iny; iny; iny""")
        self(f"inx; cpx #{OBJECTS}; bcc +; ldx #0; +: dec slot; beq +; jmp next; +: rts")


def game(mapper: int, asks: str, rng: random.Random, exact: bool = False, frames: int = 2000) -> str:
    """`asks` names what is compared: any of screen, film, ram and sound."""

    def ask(start: int, end: int) -> str:
        questions = {
            "screen": "?screen",
            "film": "?film",
            "ram": f"{ask_memory(0x10, 0x70)} {ask_memory(0x200, 0x400)}",
            "sound": f"?sound:{start * SAMPLES_PER_FRAME:x}:{(end - start) * SAMPLES_PER_FRAME:x}",
        }
        return " ".join(questions[name] for name in asks.split())

    def press() -> str:
        buttons = rng.getrandbits(2) | rng.choice((0, 0x10, 0x20)) | rng.choice((0, 0x40, 0x80, 0x80))
        return f"pad1={buttons | 0x0C * (rng.random() < 0.1):x}"

    cartridge = Game(rng, mapper, exact, drums=exact or "sound" in asks).words()
    playing = play(frames, press, partial(rng.randrange, 2, 40), ask)
    return f"{cartridge} run={BOOT_FRAMES + 4:x} film=0 {playing}"


BOARDS = {
    "NROM": NROM,
    "UxROM": UXROM,
    "CNROM": CNROM,
    "AxROM": AXROM,
    "MMC1": MMC1,
    "MMC2": MMC2,
    "MMC3": MMC3,
}
TESTS: dict[str, Maker] = {
    **{
        f"{name}: picture and RAM": partial(game, BOARDS[name], "screen film ram")
        for name in ("NROM", "UxROM", "MMC1", "MMC3")
    },
    **{f"{name}: sound": partial(game, BOARDS[name], "sound") for name in ("NROM", "MMC3")},
    **{
        f"{name}: to the cycle": partial(game, board, "screen film ram sound", exact=True)
        for name, board in BOARDS.items()
    },
}
SPEED: dict[str, Maker] = {
    "a scrolling game": partial(game, UXROM, "film ram", frames=1500),
    "a game with sound, to the cycle": partial(game, MMC1, "film ram sound", exact=True, frames=1500),
    "a game with a scanline IRQ, to the cycle": partial(
        game, MMC3, "film ram sound", exact=True, frames=1500
    ),
}
