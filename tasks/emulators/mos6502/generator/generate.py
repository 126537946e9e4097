"""Cases for the 6502: every documented opcode alone, then decimal mode, interrupts and whole programs."""

import itertools
import random
import re
from collections.abc import Callable, Iterator

from assembler import assemble, encode
from kit import (
    Check,
    Reference,
    ask,
    ask_memory,
    ask_sparse,
    edgy,
    every_input,
    run,
    set_fields,
    store,
    store_sparse,
    with_own_stage,
)
from mos6502_opcodes import OPCODES
from mos6502_programs import DATA, PROGRAMS

MASK, DECIMAL = 0x04, 0x08
ASK_REGISTERS = ask([*"axysp", "pc"])
ASK_STATE = f"{ASK_REGISTERS} ?cycles"

# An opcode belongs to the stage whose pattern matches its name, and has that many cases.
OPCODE_STAGES = {
    "loads": (r"LD|ST|T|P[HL]|NOP", 32),
    "arithmetic": (r"ADC|SBC|AND|ORA|EOR|IN|DE", 48),
    "flags": (r"CMP|CP|BIT|ASL|LSR|RO|CL|SE", 48),
    "control flow": (r"B.. e|J|RTS", 64),
    "decimal mode": (r"ADC|SBC", 96),
    "interrupts": (r"BRK|RTI", 32),
}

# These have so few inputs that every one is tried. Name: the flags that it reads.
ON_A_ALONE = {"ASL A": 0, "LSR A": 0, "ROL A": 1, "ROR A": 1}

# Name: the I flag, the code, and the lines to set before each step. IRQ is never high in the step after
# CLI or SEI, where the real chip still goes by the old flag.
INTERRUPT_SCENES = {
    "IRQ": (0, "INY; INY", ["", "irq=1", "irq=0"]),
    "IRQ while I is set": (1, "INY; INY", ["irq=1"]),
    "IRQ after CLI": (1, "CLI; INY; INY", ["", "", "irq=1", "irq=0"]),
    "IRQ after SEI": (0, "SEI; INY; INY", ["", "", "irq=1"]),
    "IRQ held through RTI": (0, "INY", ["irq=1"]),
    "IRQ withdrawn in time": (1, "INY; CLI; INY", ["irq=1", "irq=0"]),
    "NMI": (0, "INY; INY", ["", "nmi=1"]),
    "NMI while I is set": (1, "INY; INY", ["nmi=1"]),
    "NMI before IRQ": (0, "INY", ["irq=1 nmi=1"]),
    "NMI inside a handler": (0, "INY", ["irq=1", "irq=0", "nmi=1"]),
    "BRK and back": (0, "BRK; INY; DEY", []),
}


def checks(rng: random.Random, reference: Reference) -> list[Check]:
    return with_own_stage(every_check(rng), "cycles", most_cases=32)


def every_check(rng: random.Random) -> Iterator[Check]:
    for stage, (pattern, count) in OPCODE_STAGES.items():
        for name, code in OPCODES.items():
            if re.match(pattern, name):
                cases = [single_step(rng, name, stage == "decimal mode") for _ in range(count)]
                if name in ON_A_ALONE:
                    cases += every_input(rng, encode(code, {}), "p", ON_A_ALONE[name], free=0xCF, fixed=0x20)
                if stage == "decimal mode" and "#" in name:
                    cases += every_digit_sum(rng, name)
                yield Check(stage, f"{code[:2]} {name}", cases)
    for name, scene in INTERRUPT_SCENES.items():
        yield Check("interrupts", name, [interrupt(rng, *scene) for _ in range(12)])
    yield Check("interrupts", "a program under a timer", [timed_program(rng) for _ in range(4)])
    for name, write in PROGRAMS.items():
        yield Check("programs", name, [program(rng, write(rng)) for _ in range(3)])


def registers(rng: random.Random) -> dict[str, int]:
    return {name: edgy(rng, 8) for name in "axys"} | {"p": rng.getrandbits(8) & 0xCF | 0x20}


def operand_address(mode: str, state: dict[str, int], operand: int, byte_at: Callable[[int], int]) -> int:
    """Where a correct emulator goes for the operand. `byte_at` fills in the pointers on the way."""
    index = state["x"] if "X" in mode else state["y"] if "Y" in mode else 0
    if mode == "(n,X)":
        operand, index = operand + index, 0
    if mode.startswith("(n"):
        return (byte_at(operand % 256) + 256 * byte_at((operand + 1) % 256) + index) % 0x10000
    return (operand + index) % (0x10000 if "nn" in mode else 256)


def single_step(rng: random.Random, name: str, decimal: bool) -> str:
    def value() -> int:
        if decimal and rng.random() < 0.8:
            return int(str(rng.randrange(100)), 16)
        return state[rng.choice("axy")] if rng.random() < 0.2 else edgy(rng, 8)

    operation, _, mode = name.partition(" ")
    state = registers(rng) | {"pc": edgy(rng, 16)}
    state["a"] = value()
    if operation in ("ADC", "SBC"):
        state["p"] = state["p"] & ~DECIMAL | DECIMAL * decimal
    if operation == "JSR":  # Off the stack page: the chip reads JSR's last byte after it has pushed.
        state["pc"] = rng.randrange(0x200, 0xFFFE)
    byte = value() if mode == "#n" else edgy(rng, 8)
    word = edgy(rng, 8) << 8 | byte
    instruction = encode(OPCODES[name], {"n": byte, "e": byte, "nn": word})
    memory = {at % 0x10000: code for at, code in enumerate(instruction, state["pc"])}
    watched = []
    if mode == "(nn)":
        watched = [word, (word + 1) % 0x10000, word & 0xFF00]
    elif re.match("P[HL]|RT|JSR|BRK", name):
        watched = [0x100 + (state["s"] + i) % 256 for i in range(-2, 4)] + [0xFFFE, 0xFFFF] * (name == "BRK")
    elif re.match(r"\(?n", mode) and operation != "JMP":
        operand = word if "nn" in mode else byte
        watched = [operand_address(mode, state, operand, lambda at: memory.setdefault(at, edgy(rng, 8)))]
    memory = {at: value() for at in watched} | memory
    questions = ASK_REGISTERS if name == "DEC nn" else ASK_STATE
    return f"{set_fields(state)} {store_sparse(memory)} {run(1)} {questions} {ask_sparse(watched)}".strip()


def every_digit_sum(rng: random.Random, name: str) -> Iterator[str]:
    """Decimal corrections turn on the sums, or differences, of the low digits and of the high digits."""
    for high, low, carry in itertools.product(range(31), range(31), range(2)):
        digits = [rng.randint(max(0, total - 15), min(15, total)) for total in (high, low)]
        a = 16 * digits[0] + digits[1]
        operand = 16 * high + low - a ^ (0xFF if name.startswith("SBC") else 0)
        state = set_fields({"a": a, "p": 0x20 | DECIMAL | carry})
        yield f"{state} {store(0, encode(OPCODES[name], {'n': operand}))} {run(1)} ?a ?p"


def load(rng: random.Random, source: str, flags: int) -> str:
    """Words that put this code somewhere. Of the I and D flags, only those in `flags` are set."""
    state = registers(rng) | {"pc": rng.randrange(0x400, 0x7000)}
    state["p"] = state["p"] & ~(MASK | DECIMAL) | flags
    return f"{set_fields(state)} {store(state['pc'], assemble(OPCODES, source, state['pc']))}"


def handlers(rng: random.Random, nmi: str, irq: str) -> str:
    nmi_at, irq_at = rng.randrange(0x8000, 0xB000), rng.randrange(0xC000, 0xF000)
    words = [store(at, assemble(OPCODES, source, at)) for at, source in ((nmi_at, nmi), (irq_at, irq))]
    vectors = nmi_at.to_bytes(2, "little") + rng.randbytes(2) + irq_at.to_bytes(2, "little")
    return " ".join([*words, store(0xFFFA, vectors)])


def interrupt(rng: random.Random, masked: int, source: str, lines: list[str]) -> str:
    words = [load(rng, source + "; NOP" * 8, MASK * masked | rng.choice((0, DECIMAL)))]
    words.append(handlers(rng, "TSX; LDA $101,X; RTI", "TSX; LDY $101,X; RTI"))
    for line in lines + [""] * (8 - len(lines)):
        words.append(f"{line} {run(1)} ?pc ?p ?s".strip())
    return " ".join([*words, ASK_STATE, "?nmi", ask_memory(0x100, 256)])


def timed_program(rng: random.Random) -> str:
    words = [load(rng, f"JSR main; done: JMP done; main:\n{PROGRAMS['CRC-32'](rng)}", 0)]
    words.append(handlers(rng, "INC 4; RTI", "PHA; LDA 0; ADC 5; STA 5; PLA; RTI"))
    words.append(store(DATA, rng.randbytes(32)))
    for _ in range(50):
        pulse = rng.choice(("nmi=1", f"irq=1 {run(rng.randrange(1, 12))} irq=0"))
        words.append(f"{pulse} {run(rng.randrange(1, 150))} ?pc")
    return " ".join([*words, ASK_STATE, ask_memory(0, 6)])


def program(rng: random.Random, subroutine: str) -> str:
    words = [load(rng, f"JSR main; done: JMP done; main:\n{subroutine}", MASK)]
    words += [store(0, rng.randbytes(256)), store(DATA, rng.randbytes(256))]
    for steps in 20, 200, 5000:
        words += [run(steps), ASK_STATE]
    return " ".join([*words, ask_memory(0, 256), ask_memory(DATA, 256)])
