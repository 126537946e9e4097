"""Fields that are pictures, and the PNGs with which a report shows a wrong frame beside the right one."""

import base64
import itertools
import re
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from case_file import CaseFile, CaseGroup
from case_session import Failure

MAX_TESTS_WITH_FRAMES = 4
_NO_SUCH_COLOUR = b"\xff\x00\xff"


class Picture(NamedTuple):
    width: int
    colours: Sequence[bytes] = ()

    @property
    def digits(self) -> int:
        return 2 if len(self.colours) > 16 else 1

    def pixels(self, text: str) -> bytes:
        """What is not a digit counts as f."""
        text = re.sub("[^0-9a-f]", "f", text)
        return bytes(int(text[at : at + self.digits], 16) for at in range(0, len(text), self.digits))


def pictures_of(file: CaseFile) -> dict[str, Picture]:
    return {name: Picture(width, file.colours.get(name, ())) for name, width in file.picture_widths.items()}


def wrong_frames(file: CaseFile, failures: Mapping[CaseGroup, Failure]) -> dict[CaseGroup, tuple[str, str]]:
    """For the first few tests with a wrong picture, the first such and what it should be, as data URLs."""
    pictures = pictures_of(file)
    found = (
        (test, pair)
        for test in file.tests
        if test in failures
        for pair in itertools.islice(_wrong_pictures(failures[test], pictures), 1)
    )
    return dict(itertools.islice(found, MAX_TESTS_WITH_FRAMES))


def _wrong_pictures(failure: Failure, pictures: Mapping[str, Picture]) -> Iterator[tuple[str, str]]:
    for right, word in zip(failure.case.answer.lower().split(), failure.answer.split(), strict=False):
        name, _, expected = right.partition("=")
        if name in pictures and word != right and word.startswith(f"{name}=") and expected:
            picture, got = pictures[name], word[len(name) + 1 :]
            pixels = picture.pixels(expected)
            # Without colours, the values that occur run from white to black.
            darkest = max(*pixels, 1)
            colours = picture.colours or [bytes([255 - 255 * n // darkest]) * 3 for n in range(darkest + 1)]
            wrong = picture.pixels(got[: len(expected)]).ljust(len(pixels), b"\xff")
            yield _png(pixels, picture.width, colours), _png(wrong, picture.width, colours)


def _png(pixels: bytes, width: int, colours: Sequence[bytes]) -> str:
    rows = [b"\0" + pixels[at : at + width].ljust(width, b"\xff") for at in range(0, len(pixels), width)]
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, len(rows), 8, 3, 0, 0, 0),
        b"PLTE" + b"".join(colours) + _NO_SUCH_COLOUR * (256 - len(colours)),
        b"IDAT" + zlib.compress(b"".join(rows)),
        b"IEND",
    ]
    body = b"".join(struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n" + body).decode()
