"""Cartridges that are built like games, and are played with recorded input.

The frame interrupt sends the last frame's work to the video chip. The main loop then moves objects, scrolls,
does two heavy jobs, reads the pads and talks to the sound driver. It ends with a copy of its state, which is
the RAM that cases ask for, and it always ends some lines before the next interrupt.
"""

import math
import random
from functools import partial
from typing import NamedTuple

from console import Maker, play
from genesis_driver import EFFECTS, ORDER, REPORT, Sound, load_driver
from genesis_interrupts import LINE_INTERRUPTS
from genesis_music import Style
from genesis_program import (
    CRAM,
    DMA,
    FRAME_VECTOR,
    LINE_COUNTER,
    LINE_VECTOR,
    LOG,
    VRAM,
    VSRAM,
    Z80_RAM,
    Z80_REQUEST,
    Program,
    command,
    words,
)  # fmt: skip
from genesis_scene import DISPLAY_ON, FRAME_INTERRUPTS, MIRRORED, PATTERNS, Scene, pattern
from genesis_sound import ask_sound
from kit import ask_memory, run

OBJECTS, OBJECT_SIZE, POINTS, CANVAS_PATTERNS = 20, 16, 24, 16
X, Y, DX, DY, KIND, AGE = 0, 4, 8, 10, 12, 14  # an object's fields; X and Y have 16 bits of fraction
STATE, STATE_SIZE = 0xFFA000, 0x180
SEED, SCORE, FRAME, CAMERA_X, CAMERA_Y, PAD, LAST_PAD, EFFECT, ANGLE, MIX = (
    STATE + at for at in (0, 4, 8, 10, 12, 14, 16, 18, 20, 22)
)
OBJECT_TABLE, ORDERING = STATE + 0x40, STATE + 0x2C
DUE, SPRITES, ACROSS, DOWN, COLOURS, COLUMN, CANVAS, ROUTINE = (
    0xFFB000, 0xFFC000, 0xFFC400, 0xFFC800, 0xFFC880, 0xFFC900, 0xFFD000, 0xFF4000,
)  # fmt: skip
UNPACKED = CANVAS + 32 * CANVAS_PATTERNS

# Each changes the speed of the object at a0, and may use d0 and d1.
BEHAVIOURS = (
    f"addq #{{small}},{DY}(a0); cmpi #{{floor}},{Y}(a0); blt.s +; move #-{{jump}},{DY}(a0); +:",
    f"move {OBJECT_TABLE + X},d0; sub {X}(a0),d0; asl #1,d0; move d0,{DX}(a0)"
    f"; move {OBJECT_TABLE + Y},d0; sub {Y}(a0),d0; move d0,{DY}(a0)",
    f"move {AGE}(a0),d0; lsl #{{small}},d0; bsr sine; move d0,{DY}(a0)",
    f"""move {AGE}(a0),d0; and #{{mask}},d0; bne.s +; bsr random; asr #6,d0
        move d0,{DX}(a0); neg {DY}(a0); +:""",
    f"movem {DX}(a0),d0/d1; asr #4,d0; asr #4,d1; sub d1,{DX}(a0); add d0,{DY}(a0); andi #$fbff,{DX}(a0)",
    f"move {DX}(a0),d0; muls #{{jump}},d0; asr.l #8,d0; addq #{{small}},d0; move d0,{DX}(a0)",
)


class Design(NamedTuple):
    job: str  # the method of Game that does heavy work, beside unpacking patterns
    raster: str = ""  # "ripple" or "sky"
    wide: bool = True
    shading: bool = False
    columns: bool = False
    sound: Sound = Sound(Style(tremolo=True, vibrato=True, longest_note=24), "loop")


class Game(Program):
    def __init__(self, rng: random.Random, design: Design) -> None:
        super().__init__(rng)
        self.design, self.scene = design, Scene(self, design.wide, rng.choice((0x01, 0x11)))
        self.sines = self.data(words([round(256 * math.sin(n * math.pi / 128)) for n in range(512)]))
        self.vectors |= {LINE_VECTOR: "on_line", FRAME_VECTOR: "on_frame"}
        self._boot()
        self("""frame: bsr move_objects; bsr collide; bsr draw_objects
            bsr job; bsr unpack; bsr scroll; bsr mix; bsr talk""")
        self(f"lea {STATE},a0; lea {LOG},a1; moveq #{STATE_SIZE // 32 - 1},d7")
        self("-: movem.l (a0)+,d0-d6/a2; movem.l d0-d6/a2,(a1); lea 32(a1),a1; dbf d7,-")
        stop = rng.choice(("", "", "stop #$2300"))
        self(f"clr.b {DUE}; -: {stop}; tst.b {DUE}; beq.s -; bra frame")
        self(f"""random: move.l {SEED},d0; move.l d0,d1; lsl.l #5,d1; add.l d1,d0; swap d0
            add.l #{rng.getrandbits(32) | 1},d0; move.l d0,{SEED}; rts
            sine: and #255,d0; add d0,d0; lea {self.sines},a2; move (a2,d0),d0; rts""")
        for part in (
            self._interrupts,
            self._objects,
            self._draw,
            self._scroll,
            self._mix,
            self._talk,
            self._unpack,
        ):
            part()
        self("job:")
        getattr(self, design.job)()

    def _boot(self) -> None:
        rng, scene, design = self.rng, self.scene, self.design
        scene.registers |= {
            11: rng.choice((2, 3, 3)),
            18: rng.choice((0, 3, 0x99)),
            17: rng.choice((0, 0, 0x8E)),
        }
        scene.registers |= {10: {"ripple": 1, "sky": 31, "": 255}[design.raster]}
        scene.registers[12] |= 8 * design.shading
        if design.columns:
            scene.scroll_by_columns()
        scene.upload()
        load_driver(self, design.sound)
        objects = [
            [rng.randrange(256), 0, rng.randrange(200), 0, *rng.sample(range(-400, 400), 2), 2 * (n % 4), n]
            for n in range(OBJECTS)
        ]
        self._copy(self.data(b"".join(map(words, objects))), OBJECT_TABLE, OBJECTS * OBJECT_SIZE)
        self._copy(self.data(bytes(range(OBJECTS))), ORDERING, OBJECTS)
        self._copy(self.data(rng.randbytes(128)), COLOURS, 128)
        self._copy("routine", ROUTINE, 64)
        self(f"move.l #{rng.getrandbits(32)},{SEED}; lea {self.sines},a3")
        self.wait_for_start()
        self.give_z80_bus()
        # Interrupts have waited since power-on, and these two must find nothing to do.
        self.set_registers({0: LINE_INTERRUPTS, 10: scene.registers[10]})
        self.wait_for_line(226)
        self.set_registers({1: DISPLAY_ON | FRAME_INTERRUPTS})
        self("move #$2300,sr")

    def _copy(self, source: int | str, to: int, count: int) -> None:
        self(f"lea {source},a0; lea {to},a1; move #{count // 2 - 1},d0; -: move (a0)+,(a1)+; dbf d0,-")

    def _aim_by(self, register: str, code: int) -> None:
        """Sends the command for the address in the low word of a data register."""
        self(f"""and.l #$ffff,{register}; lsl.l #2,{register}; lsr #2,{register}; swap {register}
            or.l #{command(code, 0)},{register}; move.l {register},(a6)""")

    def _interrupts(self) -> None:
        """Line handlers keep a3 to themselves, and the main loop leaves the video chip's ports alone."""
        rng, scene = self.rng, self.scene
        self("on_frame: movem.l d0-d1,-(sp)")
        self.transfer(SPRITES, VRAM, scene.sprite_table, scene.width)
        self.transfer(ACROSS, VRAM, scene.scroll_table, 448)
        self.transfer(DOWN, VSRAM, 0, 40)
        self.transfer(COLOURS, CRAM, 0, 64)
        self.transfer(CANVAS, VRAM, scene.banks[1], 2 * CANVAS_PATTERNS * 16)
        self.set_registers({15: 128, 19: 32, 20: 0, 21: COLUMN >> 1, 22: COLUMN >> 9, 23: 0x7F})
        self(f"move {CAMERA_X},d0; lsr #2,d0; add #84,d0; and #126,d0; add #{scene.plane_a},d0")
        self._aim_by("d0", VRAM | DMA)
        self.set_registers({15: 1})
        self(f"btst #0,{FRAME + 1}; beq copying")
        self.fill(scene.banks[0] + 32 * rng.randrange(PATTERNS - 2), 40, rng.getrandbits(16))
        self("bra copied; copying:")
        self.copy(scene.banks[1] + 32 * rng.randrange(8) + rng.randrange(4), scene.banks[0] + 32 * 40, 128)
        self("copied:")
        self.set_registers({15: 2})
        self(f"move {FRAME},d0; and #63,d0; add d0,d0; lea {self.sines},a3; add d0,a3")
        self(f"st {DUE}; movem.l (sp)+,d0-d1; rte; on_line:")
        if self.design.raster == "ripple":
            self.aim(VSRAM, 2)
            self("move (a3)+,(a5)")
        elif self.design.raster == "sky":
            # The Z80 is stopped, and the write is two lines on, so that nothing can delay it past its gap.
            self(f"cmpi.b #222,{LINE_COUNTER}; bcc ignore; move #$100,{Z80_REQUEST}")
            self.aim(CRAM, 2 * scene.registers[7])
            self(f"-: btst #1,{LINE_COUNTER}; bne.s -; -: btst #0,{LINE_COUNTER}; beq.s -")
            self("-: btst #2,1(a6); beq.s -; move (a3)+,(a5)")
            self.give_z80_bus()
        self("rte")

    def _objects(self) -> None:
        """Object 0 is the player."""
        rng = self.rng
        self(f"""move_objects: addq #1,{FRAME}; lea {OBJECT_TABLE},a0; move {PAD},d2; clr.l {DX}(a0)""")
        for bit, (field, speed) in enumerate(((DY, -300), (DY, 300), (DX, -400), (DX, 400))):
            self(f"btst #{bit},d2; beq.s +; move #{speed},{field}(a0); +:")
        self(f"""move {LAST_PAD},d0; not d0; and d2,d0; and #$70,d0; beq.s +; lsr #4,d0; and #{EFFECTS - 1},d0
            addq #1,d0; move d0,{EFFECT}; move.l {X}(a0),{OBJECT_SIZE + X}(a0)
            +: moveq #{OBJECTS - 1},d7; bra.s fly
            each: addq #1,{AGE}(a0); move {KIND}(a0),d0; move kinds(pc,d0),d0; jsr kinds(pc,d0)
            fly:""")
        for position, speed, limit in (X, DX, self.scene.width), (Y, DY, 224):
            self(f"""move {speed}(a0),d0; ext.l d0; asl.l #8,d0
                add.l {position}(a0),d0; move.l d0,d1; swap d1
                cmp #{limit},d1; bcs.s +; neg {speed}(a0)
                move.l {position}(a0),d0; +: move.l d0,{position}(a0)""")
            if position == X:
                self("bra.s +; kinds: dc.w kind0-kinds,kind1-kinds,kind2-kinds,kind3-kinds; +:")
        self(f"lea {OBJECT_SIZE}(a0),a0; dbf d7,each; rts")
        for number, behaviour in enumerate(rng.sample(BEHAVIOURS, 4)):
            numbers = {
                "small": rng.randint(2, 7),
                "floor": rng.randrange(160, 220),
                "jump": rng.randrange(180, 250),
            }
            self(f"kind{number}: {behaviour.format(mask=rng.choice((7, 15, 31)), **numbers)}; rts")
        self(f"""collide: lea {OBJECT_TABLE},a0; moveq #{OBJECTS - 2},d7
            first: move {X}(a0),d2; subq #7,d2; move {Y}(a0),d3; subq #7,d3; move.l a0,a1; move d7,d6
            second: lea {OBJECT_SIZE}(a1),a1; move (a1),d0; sub d2,d0; cmp #15,d0; bcc.s apart
            move {Y}(a1),d0; sub d3,d0; cmp #15,d0; bcs.s hit
            apart: dbf d6,second
            struck: lea {OBJECT_SIZE}(a0),a0; dbf d7,first; rts
            hit: move.l {DX}(a0),d0; move.l {DX}(a1),{DX}(a0)
            move.l d0,{DX}(a1); cmp #{OBJECTS - 2},d7; bne struck
            bsr random; and #127,d0; move d0,{Y}(a1); swap d0; and #255,d0
            move d0,(a1); and #6,d0; move d0,{KIND}(a1)
            lea {SCORE + 4},a1; lea points+4(pc),a2; andi #0,ccr; {"abcd -(a2),-(a1);" * 4} bra struck
            points: dc.l {int(str(rng.randrange(10, 9999)), 16)}""")

    def _draw(self) -> None:
        """One pass of a sort by depth, then two sprites that mask a band, and one for each object.

        None is wider than two cells, so a line never runs out of pixels: emulators differ by a cell on that.
        """
        shapes, top = [], 128 + self.rng.randrange(200)
        for _ in range(4):
            shapes += [self.rng.choice((5, 6, 7)) << 8, self.scene.entry() & ~MIRRORED & ~0x48, MIRRORED, 0]
        self(f"""draw_objects: lea {ORDERING},a0; lea {OBJECT_TABLE},a1
            moveq #{OBJECTS - 2},d7; moveq #0,d0; moveq #0,d1
            -: move.b (a0)+,d0; move.b (a0),d1; move d0,d2; move d1,d3
            lsl #4,d2; lsl #4,d3; move {Y}(a1,d2),d2
            cmp {Y}(a1,d3),d2; bge.s +; move.b d0,(a0); move.b d1,-1(a0); +: dbf d7,-
            lea {ORDERING},a0; lea {SPRITES},a4; moveq #2,d6
            move.l #{top << 16 | 0x501},(a4)+; move.l #1,(a4)+
            move.l #{top << 16 | 0x502},(a4)+; clr.l (a4)+
            -: moveq #0,d0; move.b (a0)+,d0; lsl #4,d0; lea (a1,d0),a2
            move {Y}(a2),d0; add #116,d0; move d0,(a4)+
            move {KIND}(a2),d0; lsl #2,d0; movem shapes(pc,d0),d1-d3; addq #1,d6; or d6,d1; move d1,(a4)+
            move {AGE}(a2),d0; and #8,d0; add d0,d2; tst {DX}(a2); bpl.s +; or d3,d2; +: move d2,(a4)+
            move (a2),d0; add #120,d0; move d0,(a4)+; cmp #{OBJECTS + 2},d6; bne.s -; rts
            shapes: dc.w {",".join(map(str, shapes))}""")

    def _scroll(self) -> None:
        rng, scene = self.rng, self.scene
        level = self.data(scene.entries(32 * 64))
        self(f"""scroll: clr.b -5(a4); move {PAD},d0; lsr #2,d0; and #3,d0; addq #1,d0; add d0,{CAMERA_X}
            move {OBJECT_TABLE + DY},d0; asr #8,d0; add d0,{CAMERA_Y}
            move {CAMERA_X},d0; and #$1f8,d0; lsl #3,d0; lea {level},a0; add d0,a0; lea {COLUMN},a1
            {"move.l (a0)+,(a1)+;" * 16}
            lea {ACROSS},a1; move {CAMERA_X},d1; neg d1; move d1,d2
            swap d2; clr d2; asr.l #2,d2; move.l d2,d3
            asr.l #7,d3; move {FRAME},d0; and #127,d0; add d0,d0
            lea {self.sines},a0; add d0,a0; moveq #111,d7
            -: move (a0)+,d0; asr #{rng.randint(4, 6)},d0; add d1,d0; move d0,(a1)+; swap d2; move d2,(a1)+
            move d0,(a1)+; move d2,(a1)+; swap d2; add.l d3,d2; dbf d7,-""")
        first, count = (DOWN + 4, 18) if self.design.columns else (DOWN, 1)
        self(f"""lea {first},a1; moveq #{count - 1},d7; move {CAMERA_Y},d1
            -: move d1,(a1)+; move (a0)+,d0; asr #3,d0; move d0,(a1)+; addq #{rng.randint(1, 3)},d1; dbf d7,-
            move {FRAME},d0; and #7,d0; bne.s +; lea {COLOURS + 2 * rng.randrange(56)},a0; move (a0),d0
            {"move 2(a0),(a0)+;" * 6} move d0,(a0); +: rts""")

    def _mix(self) -> None:
        """Random arithmetic on the state, by a routine in RAM that is patched before each call."""
        steps = (
            "add.l d0,d1", "eor d1,d0", "rol.l #3,d1", "roxr #1,d0", "addx.l d1,d0", "not.b d1", "swap d0",
            "sub.b d0,d1", "bchg d0,d1", "neg d0", "exg d0,d1", "asl #2,d1", "ext d0", "subx d0,d1",
            "sbcd d0,d1", "abcd d1,d0; svs d2; add.b d2,d1",
        )  # fmt: skip
        self(f"""mix: move {OBJECT_TABLE + 3 * OBJECT_SIZE},{ROUTINE + 2}; movem.l {MIX},d0/d1; jsr {ROUTINE}
            movem.l d0/d1,{MIX}; rts
            routine: addi #0,d0; {";".join(self.rng.choices(steps, k=12))}; rts""")

    def _talk(self) -> None:
        """Waits for the picture to begin: consoles and emulators agree on whose frame it then is."""
        self(
            f"""talk: -: btst #3,1(a6); bne.s -; move {PAD},{LAST_PAD}
                lea $a10003,a0; move.b (a0),d0; and #$3f,d0"""
        )
        self("move.b #0,(a0); nop; nop; move.b (a0),d1; move.b #$40,(a0); and #$30,d1; lsl #2,d1; or d1,d0")
        self(f"not.b d0; move d0,{PAD}; move #$2500,sr")
        self.take_z80_bus()
        self(f"move.b {EFFECT + 1},{Z80_RAM + ORDER}; move.b {Z80_RAM + REPORT},d0")
        self.give_z80_bus()
        self(f"move #$2300,sr; clr {EFFECT}; add.b d0,{MIX + 3}; rts")

    # The heavy jobs. a4 and d6 are the next sprite's place and number.

    def spin_points(self) -> None:
        """Turns points about an axis, and shows each as a small sprite, in perspective."""
        points = self.data(words([self.rng.randrange(-90, 90) for _ in range(3 * POINTS)]))
        self(f"""addq #1,{ANGLE}; move {ANGLE},d0; bsr sine; move d0,d4; move {ANGLE},d0; add #64,d0; bsr sine
            move d0,d5; lea {points},a0; moveq #{POINTS - 1},d7
            -: move (a0),d0; muls d5,d0; move 2(a0),d1; muls d4,d1; sub.l d1,d0
            move (a0)+,d1; muls d4,d1; move (a0)+,d2; muls d5,d2; add.l d2,d1; asr.l #8,d1; add #400,d1
            divs d1,d0; move (a0)+,d2; ext.l d2; asl.l #8,d2; divs d1,d2; add #236,d2; move d2,(a4)+
            addq #1,d6; move d6,(a4)+; lsr #5,d1; add #{self.scene.entry() & ~0x60},d1; move d1,(a4)+
            add #{124 + self.scene.width // 2},d0; move d0,(a4)+; dbf d7,-; rts""")

    def _unpack(self) -> None:
        """Each frame's patterns are literal runs and copies of what came before."""
        rng, packs = self.rng, []
        for _ in range(8):
            pack, size = bytes([31]) + pattern(rng), 32
            while size < CANVAS_PATTERNS * 32:
                count = min(rng.randint(2, 6), CANVAS_PATTERNS * 32 - size)
                literal = bytes([count - 1]) + pattern(rng)[:count]
                pack += rng.choice(
                    (literal, bytes([0x80 | count - 1, -rng.randint(1, min(size, 255)) & 255]))
                )
                size += count
            packs.append(self.data(pack))
        self(f"""unpack: move {FRAME},d0; and #28,d0; move.l packs(pc,d0),a0; lea {UNPACKED},a1; moveq #-1,d1
            token: moveq #0,d0; move.b (a0)+,d0; bclr #7,d0; bne.s repeat
            -: move.b (a0)+,(a1)+; dbf d0,-; bra.s more
            repeat: move.b (a0)+,d1; lea (a1,d1),a2; -: move.b (a2)+,(a1)+; dbf d0,-
            more: cmp #{UNPACKED + CANVAS_PATTERNS * 32 & 0xFFFF},a1; bne token; rts
            packs: dc.l {",".join(map(str, packs))}""")

    def draw_lines(self) -> None:
        """Clears a canvas of 32 by 32 pixels, and draws from its left edge to its right, as objects steer."""
        self(f"""lea {CANVAS},a1; moveq #31,d7; moveq #0,d0; -: {"move.l d0,(a1)+;" * 4} dbf d7,-
            lea {OBJECT_TABLE},a0; lea {CANVAS},a1; moveq #3,d7
            stroke: moveq #31,d2; and (a0),d2; moveq #31,d3; and {Y}(a0),d3
            sub d2,d3; lsl #8,d2; lsl #3,d3; moveq #0,d1
            dot: move d1,d0; and #24,d0; lsl #4,d0; move d2,d4; lsr #8,d4; lsl #2,d4; add d4,d0
            move d1,d4; lsr #1,d4; and #3,d4; add d4,d0; moveq #{self.rng.randint(1, 11)},d4; add d7,d4
            btst #0,d1; bne.s +; lsl.b #4,d4; +: or.b d4,(a1,d0); add d3,d2; addq #1,d1; cmp #32,d1; bne dot
            lea {OBJECT_SIZE}(a0),a0; dbf d7,stroke; rts""")


def game(design: Design, asks: str, rng: random.Random, frames: int = 2000) -> str:
    """`asks` names what is compared: any of screen, film, ram and sound."""

    def ask(start: int, end: int) -> str:
        questions = {
            "screen": "?screen",
            "film": "?film",
            "ram": ask_memory(LOG, STATE_SIZE),
            "sound": ask_sound("sound", start, end),
        }
        return " ".join(questions[name] for name in asks.split())

    def press() -> str:
        return f"pad1={rng.choice((0, 1, 2)) | rng.choice((0, 4, 8, 8)) | rng.getrandbits(3) << 4:x}"

    cartridge = Game(rng, design).started()
    return f"{cartridge} {run(3)} film=0 {play(frames, press, partial(rng.randrange, 2, 40), ask)}"


_TIMED_DRUMS = Sound(Style(vibrato=True, longest_note=24), "timer")
_NO_DRUMS = Sound(Style(shapes=True, restless=True, longest_note=24))
DESIGNS = {
    "a platform game": Design("draw_lines"),
    "a narrow game": Design("draw_lines", wide=False, sound=_NO_DRUMS),
    "a game under water": Design("draw_lines", "ripple", sound=_TIMED_DRUMS),
    "a game at sunset": Design("draw_lines", "sky", shading=True),
    "a game in space": Design("spin_points", columns=True, sound=_TIMED_DRUMS),
    "a game in a cave": Design("spin_points", "sky", wide=False, shading=True, columns=True, sound=_NO_DRUMS),
}
TESTS: dict[str, Maker] = {
    **{
        f"{name}: picture and RAM": partial(game, design, "screen film ram")
        for name, design in DESIGNS.items()
    },
    **{f"{name}: with sound": partial(game, design, "film ram sound") for name, design in DESIGNS.items()},
}
SPEED: dict[str, Maker] = {
    "a platform game": partial(game, DESIGNS["a platform game"], "film ram", frames=3000),
    **{
        f"{name}, with sound": partial(game, DESIGNS[name], "film ram sound", frames=3000)
        for name in ("a game under water", "a game in space")
    },
}
