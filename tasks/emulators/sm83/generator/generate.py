"""Cases for the SM83: every opcode alone, then interrupts, then whole programs."""

import random
import re
from collections.abc import Iterator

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
from sm83_opcodes import OPCODES, assemble, operand_size
from sm83_programs import DATA, PROGRAMS

IF, IE = 0xFF0F, 0xFFFF
ASK_STATE = ask([*"afbcdehl", "sp", "pc", "ime", "cycles"])

# An opcode belongs to the first stage whose pattern matches its name, and has that many cases.
OPCODE_STAGES = {
    "loads": (r"LD(?! HL,SP)|PUSH|POP|NOP", 12),
    "arithmetic": (r"(ADD|ADC|SUB|SBC|AND|XOR|OR|INC|DEC) (?!SP,)", 36),
    "flags": (r"CP|DAA|SCF|CCF|R[LR]C?A|ADD SP|LD HL,SP", 64),
    "bits": (r"(R[LR]C?|SLA|SRA|SWAP|SRL|BIT|RES|SET) ", 12),
    "control flow": (r"J[PR]|CALL|RET\b|RST", 24),
    "interrupts": (r"[DE]I|RETI", 16),
}

# These have so few inputs that every one is tried.
ON_A_ALONE = r"DAA|CPL|R[LR]C?A|(INC|DEC|R[LR]C?|SLA|SRA|SWAP|SRL) A"
FLAGS_READ = {"DAA": 0x70} | dict.fromkeys(("RLA", "RRA", "RL", "RR"), 0x10)

# Name: IME, the interrupts both requested and enabled (None: any), and the code, which may use {pending}.
INTERRUPT_SCENES = {
    **{f"dispatch of bit {bit}": (1, 1 << bit, "INC A") for bit in range(5)},
    "priority among several": (1, None, "INC A"),
    "requested but not enabled": (1, 0, "INC A"),
    "ignored while IME is 0": (0, None, "INC A"),
    "EI waits one instruction": (0, None, "EI; INC A; INC B"),
    "EI then DI": (0, None, "EI; DI; INC A"),
    "EI twice": (0, None, "EI; EI; INC A"),
    "RETI enables at once": (0, None, "LD HL,back; PUSH HL; RETI; back: INC A"),
    "requested by a write to IF": (1, 0, "LD A,$1f; LDH ($ff),A; LD A,{pending}; LDH ($0f),A; INC B"),
    "enabled by a write to IE": (1, 0, "XOR A; LDH ($ff),A; CPL; LDH ($0f),A; LD A,{pending}; LDH ($ff),A"),
}


def checks(rng: random.Random, reference: Reference) -> list[Check]:
    return with_own_stage(every_check(rng), "cycles", most_cases=24)


def every_check(rng: random.Random) -> Iterator[Check]:
    for stage, (pattern, count) in OPCODE_STAGES.items():
        for name, opcode in OPCODES.items():
            if re.match(pattern, name):
                cases = [single_step(rng, name) for _ in range(count)]
                if re.fullmatch(ON_A_ALONE, name):
                    read = FLAGS_READ.get(name.split()[0], 0)
                    cases += every_input(rng, opcode, "f", read, free=0xF0)
                yield Check(stage, f"{opcode.hex()} {name}", cases)
    for name, scene in INTERRUPT_SCENES.items():
        yield Check("interrupts", name, [interrupt(rng, *scene) for _ in range(12)])
    for name, write in PROGRAMS.items():
        yield Check("programs", name, [program(rng, write(rng)) for _ in range(3)])


def registers(rng: random.Random) -> dict[str, int]:
    return {name: edgy(rng, 8) for name in "abcdehl"} | {"f": rng.getrandbits(4) << 4}


def single_step(rng: random.Random, name: str) -> str:
    state = registers(rng) | {"sp": edgy(rng, 16), "pc": edgy(rng, 16), "ime": rng.getrandbits(1)}
    if name[-1] in "BCDEHL" and rng.random() < 0.25:
        state[name[-1].lower()] = state["a"]  # Equal operands give zero results and lone borrows.
    operand = edgy(rng, 16).to_bytes(2, "little") if "nn" in name else bytes([edgy(rng, 8)])
    word, sp = int.from_bytes(operand, "little"), state["sp"]
    reached = {
        r"\(BC": [state["b"] << 8 | state["c"]],
        r"\(DE": [state["d"] << 8 | state["e"]],
        r"HL": [state["h"] << 8 | state["l"]],
        r"\(C": [0xFF00 + state["c"]],
        r"\(n\)": [0xFF00 + word],
        r"\(nn": [word, word + 1],
        r"PUSH|POP|CALL|RET|RST": range(sp - 2, sp + 2),
    }
    watched = [
        at & 0xFFFF for pattern, places in reached.items() if re.search(pattern, name) for at in places
    ]
    code = OPCODES[name] + operand[: operand_size(name)]
    code_memory = {state["pc"] + offset & 0xFFFF: byte for offset, byte in enumerate(code)}
    memory = {at: edgy(rng, 8) for at in watched} | code_memory
    if memory.get(IF, 0) & memory.get(IE, 0):
        state["ime"] = 0
    return f"{set_fields(state)} {store_sparse(memory)} {run(1)} {ASK_STATE} {ask_sparse(watched)}".strip()


def interrupt(rng: random.Random, ime: int, pending: int | None, source: str) -> str:
    state = registers(rng) | {"sp": rng.randrange(0xC100, 0xE000), "pc": rng.randrange(0x100, 0x8000)}
    pending = rng.randrange(1, 32) if pending is None else pending
    requested = pending | rng.getrandbits(5)
    enabled = pending | rng.getrandbits(8) & ~requested
    code = assemble(source.format(pending=rng.randrange(1, 32)), state["pc"])
    handlers = b"".join(assemble(f"INC {name}; RETI", 0).ljust(8, b"\0") for name in "CDEHL")
    memory = [store(0x40, handlers), store(state["pc"], code), store_sparse({IF: requested, IE: enabled})]
    step = f"{run(1)} ?pc ?ime {ask_memory(IF, 1)}"
    ending = [ASK_STATE, ask_memory(state["sp"] - 2, 2)]
    return " ".join([set_fields(state | {"ime": ime}), *memory, *[step] * 8, *ending])


def program(rng: random.Random, subroutine: str) -> str:
    state = registers(rng) | {"sp": rng.randrange(0xD000, 0xE000), "pc": rng.randrange(0x100, 0x7000)}
    code = assemble(f"CALL main; done: JR done; main:\n{subroutine}", state["pc"])
    words = [set_fields(state), store(state["pc"], code), store(DATA, rng.randbytes(256))]
    for steps in 20, 200, 4000:
        words += [run(steps), ASK_STATE]
    return " ".join([*words, ask_memory(DATA, 256)])
