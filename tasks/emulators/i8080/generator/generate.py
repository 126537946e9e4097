"""Cases for the 8080: every opcode alone, then interrupts, then whole programs."""

import random
import re
from collections.abc import Iterator

from assembler import assemble, encode
from i8080_opcodes import ALIASES, OPCODES, encoding
from i8080_programs import DATA, PROGRAMS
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

ASK_REGISTERS = ask([*"afbcdehl", "sp", "pc", "inte", "halted"])
ASK_STATE = f"{ASK_REGISTERS} ?cycles"

# Emulators disagree on the cycles of these, so no case that may run one asks for them.
DISPUTED_TIMING = r"MOV.*M|XCHG"
CONTROL_FLOW = r"J|C\w+ nn|R(ET|ST|N?[ZC]$|P|M)|PCHL"

# An opcode belongs to the stage whose pattern matches its name, and has that many cases.
OPCODE_STAGES = {
    "loads": (r"MOV|MVI|LXI|LDA|STA|.HLD|XCHG|NOP", 12),
    "arithmetic": (r"A[DCN]|S[UB]|[XO]R|IN[RX]|DC[RX]|DAD", 40),
    "flags": (r"CMP|CPI|DAA|CM[AC]|STC|R[LR]C|RA[LR]", 64),
    "stack and ports": (r"PUSH|POP|XTHL|SPHL|IN |OUT", 24),
    "control flow": (CONTROL_FLOW, 24),
    "interrupts": (r"[DE]I|HLT", 16),
}

# These have so few inputs that every one is tried. Name: the flags that it reads.
ON_A_ALONE = {"DAA": 0x11, "RAL": 1, "RAR": 1} | dict.fromkeys(("RLC", "RRC", "CMA", "INR A", "DCR A"), 0)

# Name: INTE, the step before which the request arrives, and the code.
INTERRUPT_SCENES = {
    "accepted": (1, 1, "INR A; INR B"),
    "ignored while INTE is 0": (0, 0, "INR A; INR B"),
    "ignored after DI": (1, 1, "DI; INR A"),
    "EI waits one instruction": (0, 0, "EI; INR A; INR B"),
    "EI then DI": (0, 0, "EI; DI; INR A"),
    "EI then RET": (0, 0, "LXI H,back; PUSH H; EI; RET; back: INR A"),
    "wakes HLT": (1, 3, "HLT; INR A"),
    "EI then HLT": (0, 0, "EI; HLT; INR A"),
    "HLT lasts while INTE is 0": (0, 2, "HLT; INR A"),
}


def checks(rng: random.Random, reference: Reference) -> list[Check]:
    return with_own_stage(every_check(rng), "cycles", most_cases=24)


def every_check(rng: random.Random) -> Iterator[Check]:
    aliases = [(name, encoding(opcode, name)) for name, opcodes in ALIASES.items() for opcode in opcodes]
    for stage, (pattern, count) in OPCODE_STAGES.items():
        for name, code in [*OPCODES.items(), *aliases]:
            if re.match(pattern, name):
                cases = [single_step(rng, name, code) for _ in range(count)]
                if name in ON_A_ALONE:
                    cases += every_input(rng, encode(code, {}), "f", ON_A_ALONE[name], free=0xD5, fixed=2)
                yield Check(stage, f"{code[:2]} {name}", cases)
    for name, scene in INTERRUPT_SCENES.items():
        yield Check("interrupts", name, [interrupt(rng, *scene) for _ in range(16)])
    yield Check("interrupts", "a program under a timer", [timed_program(rng) for _ in range(4)])
    for name, write in PROGRAMS.items():
        yield Check("programs", name, [program(rng, write(rng)) for _ in range(3)])


def registers(rng: random.Random) -> dict[str, int]:
    return {name: edgy(rng, 8) for name in "abcdehl"} | {"f": rng.getrandbits(8) & 0xD5 | 2}


def single_step(rng: random.Random, name: str, code: str) -> str:
    state = registers(rng) | {"sp": edgy(rng, 16), "pc": edgy(rng, 16), "inte": rng.getrandbits(1)}
    for high, low in "bc", "de", "hl":
        if rng.random() < 0.3:
            state[high], state[low] = divmod(edgy(rng, 16), 256)
    if name[-1] in "BCDEHL" and rng.random() < 0.1:
        state[name[-1].lower()] = state["a"]
    word = edgy(rng, 16)
    reached = {
        "AX B": [state["b"] << 8 | state["c"]],
        "AX D": [state["d"] << 8 | state["e"]],
        r"[ ,]M\b": [state["h"] << 8 | state["l"]],
        "(LDA|STA|HLD) ": [word, word + 1],
        f"^(PUSH|POP|XTHL|{CONTROL_FLOW})": range(state["sp"] - 2, state["sp"] + 2),
    }
    watched = [at % 0x10000 for pattern, found in reached.items() if re.search(pattern, name) for at in found]
    memory = {at: edgy(rng, 8) for at in watched}
    instruction = encode(code, {"n": edgy(rng, 8), "nn": word})
    memory |= {at % 0x10000: byte for at, byte in enumerate(instruction, state["pc"])}
    questions = ASK_REGISTERS if re.match(DISPUTED_TIMING, name) else ASK_STATE
    words = [set_fields(state), store_sparse(memory), run(1), questions, ask_sparse(watched)]
    if name in ("IN n", "OUT n"):
        words = [f"input={rng.randbytes(rng.randrange(3)).hex()}", *words, "?io"]
    return " ".join(filter(None, words))


def load(rng: random.Random, source: str) -> tuple[str, int]:
    """Words that put this code and a stack somewhere, and where the stack is."""
    state = registers(rng) | {"sp": rng.randrange(0xC000, 0x10000), "pc": rng.randrange(0x100, 0x7000)}
    return f"{set_fields(state)} {store(state['pc'], assemble(OPCODES, source, state['pc']))}", state["sp"]


def request(rng: random.Random) -> str:
    return set_fields({"bus": 0xC7 + 8 * rng.randrange(8), "irq": 1})


def interrupt(rng: random.Random, inte: int, arrival: int, source: str) -> str:
    setup, sp = load(rng, source)
    vector = rng.randrange(8)
    steps = [f"{run(1)} ?pc ?inte ?irq ?halted"] * 8
    steps.insert(arrival, set_fields({"bus": 0xC7 + 8 * vector, "irq": 1}))
    handler = store(8 * vector, assemble(OPCODES, "INR C; EI; RET", 0))
    return " ".join([setup, f"inte={inte}", handler, *steps, ASK_STATE, ask_memory(sp - 2, 2)])


def timed_program(rng: random.Random) -> str:
    setup, sp = load(rng, f"EI; CALL main; done: HLT; JMP done; main:\n{PROGRAMS['CRC-8'](rng)}")
    handlers = [assemble(OPCODES, f"OUT {i}; EI; RET", 0).ljust(8, b"\0") for i in range(8)]
    words = [setup, store(0, b"".join(handlers)), store(DATA, rng.randbytes(100))]
    words += [f"{request(rng)} {run(rng.randrange(1, 200))} ?pc" for _ in range(50)]
    return " ".join([*words, ASK_STATE, "?io", ask_memory(DATA, 100), ask_memory(sp - 4, 4)])


def program(rng: random.Random, subroutine: str) -> str:
    setup, _ = load(rng, f"CALL main; HLT; main:\n{subroutine}")
    words = [setup, store(DATA, rng.randbytes(256)), f"input={rng.randbytes(64).hex()}"]
    for steps in 20, 200, 5000:
        words += [run(steps), ASK_REGISTERS]
    return " ".join([*words, ask_memory(DATA, 256), "?io"])
