"""The z80 reference against work that is not ours: the SingleStepTests vectors, and the `z80` package."""

import gzip
import json
import re

import pytest
from emulators.emulator_box import VECTORS, same_box
from emulators.intel_zilog_machines import Z80
from emulators.outside_machine import compare_cases, differences

pytestmark = same_box("z80")

SAME_NAMES = ("a", "f", "i", "r", "ix", "iy", "sp", "pc", "wz", "im", "iff1", "iff2")


def words(state):
    fields = {name: state[name] for name in SAME_NAMES}
    fields |= {pair: state[pair[0]] << 8 | state[pair[1]] for pair in ("bc", "de", "hl")}
    fields |= {f"{pair}2": state[f"{pair}_"] for pair in ("af", "bc", "de", "hl")}
    memory = [f"@{at:x}={value:02x}" for at, value in state["ram"]]
    return [f"{name}={value:x}" for name, value in fields.items()] + memory


def as_case(vector):
    ports = vector.get("ports", [])
    io = "".join(f"{'rw'.index(kind):02x}{port:04x}{value:02x}" for port, value, kind in ports)
    answer = [*words(vector["final"]), f"cycles={len(vector['cycles']):x}", f"io={io}"]
    questions = [f"?{word.partition('=')[0]}{':1' * word.startswith('@')}" for word in answer]
    incoming = bytes(value for _, value, kind in ports if kind == "r")
    request = [*words(vector["initial"]), f"input={incoming.hex()}", "run=1", *questions]
    return " ".join(request), " ".join(answer)


def is_graded(vector):
    """False where the specification says that the flags are not graded."""
    before = vector["initial"]
    if re.match(r"([DF]D )?3[7F] ", vector["name"]):
        return not before["f"] & ~before["a"] & 0x28
    return not (re.match(r"ED B[0-389AB] ", vector["name"]) and vector["final"]["pc"] == before["pc"])


@pytest.mark.skipif(not VECTORS.exists(), reason="the public vectors are not here")
def test_z80_agrees_with_the_public_vectors(task_box):
    with gzip.open(VECTORS / "z80.jsonl.gz") as file:
        vectors = [json.loads(line) for line in file]
    requests, expected = zip(*map(as_case, vectors), strict=True)
    answers = task_box("z80").answers(requests)
    wrong = [(v, d) for v, d in zip(vectors, map(differences, answers, expected), strict=True) if d]
    assert [(vector["name"], found) for vector, found in wrong if is_graded(vector)] == []
    assert {ours.partition("=")[0] for _, found in wrong for ours, _ in found} == {"f"}
    assert (len(vectors), len(wrong)) == (12832, 61)


@pytest.mark.slow
def test_z80_cases_agree_with_the_z80_package(task_box):
    # The package has no NMI.
    assert compare_cases(task_box("z80"), Z80, leave_out=lambda request: "nmi=" in request) == (64248, {})
