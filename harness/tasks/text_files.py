"""Reads the text that people write, with errors that name the file."""

import codecs
from pathlib import Path

from harness.errors import BadInput

MAX_BYTES = 8 << 20


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise BadInput(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(f"{path}: not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None


def is_from_windows(path: Path) -> bool:
    saved = path.read_bytes()
    return b"\r\n" in saved or saved.startswith(codecs.BOM_UTF8)
