"""The NES reference on public test ROMs, whose authors checked them on real consoles."""

import re

import pytest
from consoles.native_console import ROOT, Console

ROMS = ROOT.parent / "shared/data/nes-test-roms"
# The older ROMs leave 1 at one of these addresses when they pass; the others write a status to $6000.
RESULT_AT = {
    "blargg_apu_2005.07.30": 0xF0,
    "blargg_ppu_tests_2005.09.15b": 0xF0,
    "branch_timing_tests": 0xF8,
    "mmc3_irq_tests": 0xF8,
    "sprite_hit_tests_2005.10.05": 0xF8,
    "sprite_overflow_tests": 0xF8,
    "vbl_nmi_timing": 0xF8,
}
# What the specification leaves out: another revision of the MMC3, the state at power-on, a fading latch.
FAILING_ROMS = {"6-MMC3_alt", "5.MMC3_rev_A", "09.reset_timing", "power_up_palette", "ppu_open_bus"}
FAILING_COIN_TESTS = {
    "PPU Register Open Bus",
    "OAM Corruption",
    "Stale BG Shift Registers",
    "Stale Sprite Shift Regs",
    "BG Serial In",
    "Sprites On Scanline 0",
    "$2007 Stress Test",
    "ALE + Read",
    "Internal Data Bus",
}

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not ROMS.is_dir(), reason=f"needs {ROMS}")]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    reference = Console("nes", tmp_path_factory.mktemp("nes")).reference

    def play_and_read(rom, words, address, count):
        [fields] = reference.fields([f"@0={rom.read_bytes().hex()} {words} ?@{address:x}:{count:x}"])
        return bytes.fromhex(fields[f"@{address:x}"])

    return play_and_read


def test_the_single_test_roms(read):
    def passes(rom):
        if address := RESULT_AT.get(rom.parent.name):
            return read(rom, "run=400", address, 1) == b"\x01"
        return read(rom, "run=900", 0x6000, 4) == b"\0\xde\xb0\x61"

    roms = [rom for rom in ROMS.glob("*/*.nes") if rom.stem != "AccuracyCoin"]
    assert (len(roms), {rom.stem for rom in roms if not passes(rom)}) == (109, FAILING_ROMS)


def test_accuracy_coin(read):
    """Its source gives the address of each test's result, which ends in 1 for a pass and 2 for a failure."""
    source = (ROMS / "AccuracyCoin/AccuracyCoin.asm").read_text(errors="replace")
    addresses = dict(re.findall(r"^(result_\w+)\s*=\s*\$0?4(\w\w)\b", source, re.MULTILINE))
    page = read(ROMS / "AccuracyCoin/AccuracyCoin.nes", "run=40 pad1=8 run=4 pad1=0 run=1500", 0x400, 256)
    tests = re.findall(r'^\s*table "([^"]+)",\s*\$FF,\s*(result_\w+)', source, re.MULTILINE)
    results = {name: page[int(addresses[result], 16)] & 3 for name, result in tests if result in addresses}
    assert (len(results), {name for name, result in results.items() if result != 1}) == (
        141,
        FAILING_COIN_TESTS,
    )
