"""The Genesis: its 68000 on public vectors, and the margins that its cartridges leave for timing."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from consoles.native_console import CONSOLES, EMULATORS, ROOT, Console, failures_of

VECTORS = ROOT.parent / "shared/data/m68000/v1"

# Ways in which a console, or a fair reading of the specification, differs from the reference.
HARMLESS_CHANGES = {
    "memory is refreshed": ("m68k_decode.c", "cycles * M68K_CYCLE,", "cycles * M68K_CYCLE * 104 / 100,"),
    "reads come early": ("bus.c", "(address, size, m68k_now())", "(address, size, m68k_now() - 84)"),
    "writes come early": ("bus.c", "value, size, m68k_now())", "value, size, m68k_now() - 84)"),
    "interrupts are slower": ("m68k.c", "44 * M68K_CYCLE", "58 * M68K_CYCLE"),
    "divisions take their longest": ("m68k_decode.c", "124 : 142", "140 : 158"),
    "DMA is slower": ("vdp.c", "wide() ? 204 : 166", "wide() ? 198 : 161"),
    "the Z80 never delays the 68000": ("bus.c", "M68K_DELAY = 10 *", "M68K_DELAY = 0 *"),
    "the Z80 delays the 68000 more": ("bus.c", "M68K_DELAY = 10 *", "M68K_DELAY = 14 *"),
    "the FM chip is busy": ("fm.c", "return port.flags;", "static int n; return port.flags | ++n % 2 << 7;"),
}


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    return Console("genesis", tmp_path_factory.mktemp("genesis"))


def test_its_z80_is_that_of_the_z80_task():
    ours, theirs = CONSOLES / "genesis/workspace/Z80.md", EMULATORS / "z80/workspace/INSTRUCTIONS.md"
    assert ours.read_text() == theirs.read_text()


@pytest.mark.slow
@pytest.mark.skipif(not VECTORS.is_dir(), reason=f"needs {VECTORS}")
def test_the_68000_on_public_vectors(console):
    """The console drops the write of a TAS, and no case times a division or a CHK exactly."""
    built, program = console.scratch / "reference", console.scratch / "vectors"
    sources = [Path(__file__).with_name("m68000_vectors.c"), *built.glob("build/m68k*.o")]
    subprocess.run(["cc", "-O1", "-no-pie", "-I", built, *sources, "-o", program], check=True)
    output = subprocess.run(
        [program, *VECTORS.glob("*.bin")], capture_output=True, text=True, check=True
    ).stdout
    wrong = Counter(re.findall(r"^(\w+) \d+ (\S+)", output, re.MULTILINE))
    assert set(wrong) == {("memory", "TAS"), ("cycles", "CHK"), ("cycles", "DIVS"), ("cycles", "DIVU")}
    assert int(output.split()[-1]) > 250_000


@pytest.fixture(scope="module")
def both_sets(console):
    return [test for folder in ("verifier", "heldout") for test in console.cases(console.seed(folder)).tests]


@pytest.mark.slow
@pytest.mark.parametrize("change", HARMLESS_CHANGES)
def test_no_answer_depends_on_fine_timing(console, both_sets, change):
    failures = failures_of([console.with_change(*HARMLESS_CHANGES[change])], both_sets)
    assert [test.full_name for test in failures] == []
