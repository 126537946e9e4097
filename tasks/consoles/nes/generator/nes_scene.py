"""Random things to look at: tiles, nametables, palettes and sprites."""

import random

from kit import run
from nes_program import AXROM, NROM, UXROM, Program

BLANK, SOLID = 0, 1  # tiles that every 1 KiB of patterns begins with


def patterns(rng: random.Random, kib: int) -> bytes:
    """Tiles that are a third transparent, and in no way symmetrical."""
    data = bytearray()
    for _ in range(kib):
        data += bytes(16) + b"\xff" * 8 + rng.randbytes(8)
        for _ in range(62):
            shape = rng.getrandbits(64) | rng.getrandbits(64) | rng.getrandbits(64)
            data += b"".join((rng.getrandbits(64) & shape).to_bytes(8) for _ in range(2))
    return bytes(data)


def nametable(rng: random.Random) -> bytes:
    """Mostly blank, with runs of tiles."""
    tiles = bytearray()
    while len(tiles) < 960:
        tiles += bytes(rng.randrange(12)) + rng.randbytes(rng.randrange(1, 9))
    return bytes(tiles[:960]) + rng.randbytes(64)


def palette(rng: random.Random) -> bytes:
    return bytes(rng.sample(range(64), 32))


def sprites(rng: random.Random, kind: str = "spread", flags: int = 0xFF) -> bytearray:
    """No sprite is low enough in memory and high enough on the screen to haunt line 0."""
    oam = bytearray()
    centres = [(rng.randrange(8, 225), rng.randrange(256)) for _ in range(4)]
    for number in range(64):
        y, x = rng.choice(centres)
        if kind == "sparse":  # at most 7 on a line, even when tall
            y, x = (number * 37 % 64) * 7 // 2 + rng.randrange(3) + 6, rng.randrange(256)
        elif kind == "crowded":
            y, x = y + rng.randrange(12), (x + rng.randrange(48)) % 256
        elif kind == "edges":
            y, x = (
                rng.choice((rng.randrange(256), rng.randrange(12), rng.randrange(226, 244))),
                rng.randrange(-9, 10) % 256,
            )
        else:
            y, x = rng.randrange(240), rng.randrange(256)
        oam += bytes([y, rng.randrange(256), rng.randrange(256) & flags, x])
    oam[252] = max(oam[252], 6)
    return oam


class Scene(Program):
    """A program that has filled the PPU's memories, and is in vertical blanking with rendering off."""

    def __init__(
        self, rng: random.Random, mapper: int = NROM, chr_kib: int = 8, oam: bytes | None = None
    ) -> None:
        super().__init__(rng, mapper, chr_kib=0 if mapper in (UXROM, AXROM) else chr_kib)
        self.control = self.mask = 0
        self.warm_up()
        if self.chr:
            self.chr[:] = patterns(rng, chr_kib)
        else:
            self._upload_patterns()
        self.upload(0x2000, nametable(rng))
        if mapper == AXROM:
            self.poke(0xFE10, 0x10)
        self.upload(0x2C00, nametable(rng))
        self.upload(0x3F00, palette(rng))
        self.set_address(0)
        self.seek(241, range(30, 60))
        self.copy_oam(self.table(oam or sprites(rng)) >> 8)

    def _upload_patterns(self) -> None:
        source = self.table(patterns(self.rng, 3))
        self.set_address(0)
        for page in range(32):
            with self.loop(256):
                self(f"lda ${source + page % 12 * 256:x},x; sta $2007")

    def set_control(self, value: int) -> None:
        self.control = value
        self.poke(0x2000, value)

    def show(self, control: int, mask: int = 0x1E, x: int = 0, y: int = 0) -> None:
        self.mask = mask
        self.set_control(control)
        self("bit $2002")
        self.poke(0x2005, x)
        self.poke(0x2005, y)
        self.set_mask(mask)

    def show_anywhere(self, control: int, mask: int = 0x1E) -> None:
        self.show(control | self.rng.randrange(4), mask, self.rng.randrange(256), self.rng.randrange(240))

    def screens(self, first: int, count: int) -> str:
        """Ends the program, and returns the case that asks for so many frames from that one."""
        self.stop()
        return f"{self.words()} {run(first)}" + " run=1 ?screen" * count
