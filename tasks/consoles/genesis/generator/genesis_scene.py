"""A random scene: patterns, planes, a window, sprites and colours, at random addresses."""

import random

from genesis_program import CRAM, VRAM, VSRAM, Program, words

PATTERNS = 128  # in each of two banks
MIRRORED = 0x800
DISPLAY_OFF, DISPLAY_ON, FRAME_INTERRUPTS = 0x14, 0x54, 0x20
PLANE_SIZES = {
    0x00: (32, 32),
    0x01: (64, 32),
    0x03: (128, 32),
    0x10: (32, 64),
    0x11: (64, 64),
    0x30: (32, 128),
}


def pattern(rng: random.Random, inks: range = range(1, 16)) -> bytes:
    """A few boxes, on nothing or on a colour."""
    pixels = [rng.choice(inks) * (rng.random() < 0.3)] * 64
    for _ in range(rng.randint(2, 5)):
        (left, right), (top, bottom) = (sorted(rng.sample(range(9), 2)) for _ in "xy")
        ink = rng.choice(inks)
        for y in range(top, bottom):
            pixels[8 * y + left : 8 * y + right] = [ink] * (right - left)
    return bytes(pixels[at] << 4 | pixels[at + 1] for at in range(0, 64, 2))


class Scene:
    """Its fields may be changed until `upload`."""

    def __init__(self, program: Program, wide: bool | None = None, size: int | None = None) -> None:
        self.program, self.rng = program, (rng := program.rng)
        self.wide = rng.random() < 0.7 if wide is None else wide
        self.width = 320 if self.wide else 256
        self.plane_a, self.plane_b, self.window, self.spare, *self.banks = rng.sample(
            range(0, 0x10000, 0x2000), 6
        )
        self.sprite_table, self.scroll_table = self.window + 0x1000, self.window + 0x1800
        size = rng.choice(list(PLANE_SIZES)) if size is None else size
        self.columns, self.rows = PLANE_SIZES[size]
        # Some bits of the tables' addresses do not count when the picture is wide.
        self.registers = {
            2: self.plane_a >> 10, 3: self.window >> 10 | 2 * self.wide, 4: self.plane_b >> 13,
            5: self.sprite_table >> 9 | self.wide, 7: rng.randrange(64), 11: 0, 12: 0x81 * self.wide,
            13: self.scroll_table >> 10, 16: size, 17: 0, 18: 0,
        }  # fmt: skip
        self.across = [rng.getrandbits(16) for _ in range(2 * 224)]
        self.down = [rng.getrandbits(10) for _ in range(40)]
        self.sprites: list[list[int]] = []

    def entry(self) -> int:
        """Leaves room for the largest sprite's patterns."""
        number = self.rng.choice(self.banks) // 32 + self.rng.randrange(PATTERNS - 16)
        return self.rng.getrandbits(5) << 11 | number

    def entries(self, count: int) -> bytes:
        return words([self.entry() for _ in range(count)])

    def add_sprites(self, count: int, top: int = -32, bottom: int = 232, sizes: range = range(16)) -> None:
        for _ in range(count):
            y, x = self.rng.randrange(top, bottom), self.rng.randrange(-32, self.width + 8)
            self.sprites.append([128 + y, self.rng.choice(sizes), self.entry(), 128 + x])

    def _avoid_disputes(self) -> None:
        """Emulators differ on a mirrored sprite that is cut short, and on some masks below a full line."""
        doubtful = False
        for line in range(128, 128 + 224):
            here = [each for each in self.sprites if 0 <= line - each[0] < 8 * (each[1] % 4 + 1)]
            if here and doubtful:
                here[0][3] = here[0][3] or 1
            cells, doubtful = self.width // 8, len(here) >= self.width // 16
            for sprite in here[: self.width // 16]:
                cells -= sprite[1] // 4 + 1
                if cells <= 0:
                    sprite[2] &= ~MIRRORED
                    doubtful = not sprite[3]
                    break

    def sprite_bytes(self, shuffled: bool = True) -> bytes:
        """The sprites in the order of their links. Bits that do not count are random."""
        rng, total = self.rng, self.width // 4
        self._avoid_disputes()
        sprites = self.sprites[:total]
        slots = [0, *(rng.sample(range(1, total), total - 1) if shuffled else range(1, total))][
            : len(sprites)
        ]
        table = [0] * 4 * total
        for (y, size, entry, x), slot, link in zip(sprites, slots, [*slots[1:], 0], strict=False):
            junk = rng.getrandbits(6) << 10
            table[4 * slot : 4 * slot + 4] = [y | junk, size << 8 | link | junk & 0xF000, entry, x | junk]
        return words(table)

    def upload(self, shuffled: bool = True) -> None:
        program, rng = self.program, self.rng
        program.set_registers(self.registers)
        if 0 < self.registers[17] < 0x80:
            # Emulators differ on the column of plane A that a window on the left half covers.
            self.across[::2] = [scroll & ~15 for scroll in self.across[::2]]
        for bank in self.banks:
            program.upload(VRAM, bank, b"".join(pattern(rng) for _ in range(PATTERNS)))
        # Overlapping parts of one run of entries keep the cartridge small. Its odd length hides the repeats.
        run = program.data(self.entries(1021) * 2)
        for table, size in (self.plane_a, 0x2000), (self.plane_b, 0x2000), (self.window, 0x1000):
            for at in range(table, table + size, 0x400):
                program.transfer(run + 2 * rng.randrange(1021), VRAM, at, 0x200)
        program.upload(VRAM, self.sprite_table, self.sprite_bytes(shuffled))
        program.upload(VRAM, self.scroll_table, words(self.across))
        program.upload(VSRAM, 0, words(self.down))
        program.upload(CRAM, 0, rng.randbytes(128))

    def scroll_by_columns(self) -> None:
        """Emulators differ on the column that is partly off the left edge, unless these words are 0."""
        self.registers[11] |= 4
        self.down[0:2] = self.down[38:40] = [0, 0]
