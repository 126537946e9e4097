"""Cases for the Z80: every opcode alone, then WZ, interrupts and whole programs."""

import random
import re
from collections.abc import Iterator

from assembler import assemble, encode
from kit import (
    Check,
    Reference,
    ask,
    ask_memory,
    every_input,
    run,
    set_fields,
    store,
    tests_of_field,
    without_questions,
)
from z80_opcodes import BITS, EXTENDED, INDEXED, INDEXED_BITS, MAIN, OPCODES, PREFIXED, UNASSIGNED, with_iy
from z80_programs import DATA, PROGRAMS
from z80_steps import ALTERNATES, X_AND_Y, registers, single_step

# Neither `pc` nor `f` is here: the first is not asked for in a HALT, nor the second while a block repeats.
ASK_STATE = ask(["a", "bc", "de", "hl", "ix", "iy", "sp", "r", "iff1", "iff2", "cycles"])

# Stage: the instructions to choose from, the pattern that their names match, and the cases for each.
OPCODE_STAGES = {
    "loads": (MAIN, r"LD|PUSH|POP|EX|NOP|IN |OUT", 8),
    "arithmetic": (MAIN, r"ADD|ADC|SUB|SBC|AND|XOR|OR|CP|INC|DEC|DAA|[SC]CF|R[LR]C?A", 24),
    "control flow": (MAIN, r"J[PR]|DJNZ|CALL|RET|RST", 16),
    "bits": (BITS, r"", 8),
    "extended": (EXTENDED, r"(?!RET|IM)", 24),
    "index registers": (INDEXED, r"", 16),
    "indexed bits": (INDEXED_BITS, r"", 6),
    "interrupts": (MAIN + EXTENDED, r"[DE]I|HALT|IM|RET[IN]", 12),
}
CHANGES_WZ = r"J[PR]|DJNZ|CALL|RET|RST|.*\((BC|DE|SP|n|C|IX)|(ADD|ADC|SBC) (HL|IX)|R[LR]D|(LD|CP|IN|OU?T)[ID]"
DISPUTED_WZ = r"IN[ID]|OT[ID]R"

# Patterns for the names of tests.
USES_R = r"LD A,R$|LD R,A$"
VARIES_IN_TIME = r"J[PR] \w+,|DJNZ|CALL \w+,|RET \w|[ID]R$|^(?![0-9a-f]+ [A-Z])"
CHANGES_FLAGS = (
    r"[0-9a-f]+ (AD[DC]|SUB|SBC|AND|X?OR|CP|(INC|DEC) (?!(BC|DE|HL|SP|IX)$)|DAA|[SC]CF|R[LR]|S[LR]|BIT|NEG"
    r"|IN .,\(C|(LD|IN|OU?T)[ID]|LD A,I$|POP AF|EX AF)"
)

# These have so few inputs that every one is tried.
ON_A_ALONE = r"DAA|CPL|NEG|R[LR]C?A|(INC|DEC|R[LR]C?|S[LR][AL]) A"
FLAGS_READ = {"DAA": 0x13} | dict.fromkeys(("RLA", "RRA", "RL", "RR"), 1)

# Name: IFF1 and IFF2, the mode (None: any), the code, and the lines to set before each step.
INTERRUPT_SCENES = {
    **{f"mode {mode}": (1, mode, "INC A; INC B", ["", "irq=1", "irq=0"]) for mode in range(3)},
    "ignored while IFF1 is 0": (0, None, "INC A; INC B", ["irq=1"]),
    "ignored after DI": (1, None, "DI; INC A", ["", "irq=1"]),
    "EI waits one instruction": (0, None, "EI; INC IX; INC B", ["irq=1", "", "", "irq=0"]),
    "EI three times": (0, None, "EI; EI; EI; INC A", ["irq=1"]),
    "EI then DI": (0, None, "EI; DI; INC A", ["irq=1"]),
    "a held line interrupts again": (1, None, "INC A", ["irq=1"]),
    "wakes HALT": (1, None, "HALT; INC A", ["", "", "", "irq=1", "irq=0"]),
    "HALT lasts while IFF1 is 0": (0, None, "HALT; INC A", ["", "irq=1"]),
    "between the rounds of LDIR": (1, None, "LD DE,$9000; LD BC,3; LDIR", ["", "", "", "irq=1", "irq=0"]),
    "NMI": (1, None, "INC A; INC B", ["", "nmi=1"]),
    "NMI while IFF1 is 0": (0, None, "INC A; INC B", ["nmi=1"]),
    "NMI wakes HALT": (0, None, "HALT; INC A", ["", "", "nmi=1"]),
    "NMI before a maskable interrupt": (1, None, "INC A", ["irq=1 nmi=1", "", "irq=0"]),
}


def checks(rng: random.Random, reference: Reference) -> Iterator[Check]:
    """Cycles, R and the flags X and Y would each fail nearly every test, so each has a stage to itself."""
    whole = list(every_check(rng, reference))
    masked = [check._replace(ignored_bits={"f": X_AND_Y, "af2": X_AND_Y}) for check in whole]
    for check in masked:
        if not re.search(USES_R, check.name):
            yield without_questions(check, "cycles", "r")
    masked = [check for check in masked if check.stage != "WZ"]
    for check in masked:
        count = len(check.requests) if re.search(VARIES_IN_TIME, check.name) else 2
        if not re.search(USES_R, check.name):
            yield from tests_of_field([without_questions(check, "r")], "cycles", "cycles", count)
    for check in masked:
        count = len(check.requests) if re.search(f"{USES_R}|prefix", check.name) else 2
        yield from tests_of_field([without_questions(check, "cycles")], "r", "refresh", count)
    yield from x_and_y_checks([check for check in whole if check.stage != "WZ"])


def x_and_y_checks(whole: list[Check]) -> Iterator[Check]:
    steps = [without_questions(check, "cycles", "r") for check in whole if not re.search(USES_R, check.name)]
    changing = [check for check in steps if re.match(CHANGES_FLAGS, check.name)]
    yield from tests_of_field(changing, "f", "X and Y", most_cases=24)
    others = [check for check in steps if check.stage in OPCODE_STAGES and check not in changing]
    cases = [check.requests[0] for check in others if re.match(r"[0-9a-f]+ [A-Z]", check.name)]
    yield Check("X and Y", "left alone by the rest", cases)


def every_check(rng: random.Random, reference: Reference) -> Iterator[Check]:
    for stage, (entries, pattern, count) in OPCODE_STAGES.items():
        for entry in entries:
            if re.match(pattern, entry[0]):
                yield opcode_check(rng, stage, entry, count)
        if stage == "extended":
            yield Check(stage, "unassigned ed opcodes", [single_step(rng, *entry) for entry in UNASSIGNED])
        if stage == "index registers":
            yield from prefix_checks(rng, stage)
    for name, scene in INTERRUPT_SCENES.items():
        yield Check("interrupts", name, [interrupt(rng, *scene) for _ in range(12)])
    yield Check("interrupts", "a program under a timer", [timed_program(rng) for _ in range(4)])
    yield from wz_checks(rng)
    for name in PROGRAMS:
        yield Check("programs", name, [program(rng, reference, name) for _ in range(3)])


def opcode_check(rng: random.Random, stage: str, entry: tuple[str, str], count: int) -> Check:
    name, encoding = entry
    forms = [entry, with_iy(entry)] if "IX" in name else [entry]
    with_wz = stage == "WZ" or bool(re.match(r"BIT.*HL", name))
    cases = [single_step(rng, *forms[i % len(forms)], with_wz) for i in range(count)]
    if re.fullmatch(ON_A_ALONE, name) and encoding == OPCODES[name]:
        cases += every_input(rng, encode(encoding, {}), "f", FLAGS_READ.get(name.split()[0], 0), free=0xFF)
    return Check(stage, f"{''.join(re.findall('[0-9a-f]{2}', encoding))} {name}", cases)


def prefix_checks(rng: random.Random, stage: str) -> Iterator[Check]:
    unaffected = [entry for entry in PREFIXED if entry not in INDEXED]
    families = {
        "a prefix on an opcode without HL": [*unaffected, *map(with_iy, unaffected)],
        "the last of several prefixes counts": [(name, f"dd fd {code}") for name, code in INDEXED[::4]]
        + [(name, f"dd {code}") for name, code in map(with_iy, INDEXED[1::4])],
        "a prefix before ed": [
            (name, f"{rng.choice(('dd', 'fd'))} {code}")
            for name, code in EXTENDED
            if not re.match(USES_R, name)
        ],
    }
    for title, entries in families.items():
        yield Check(stage, title, [single_step(rng, *entry) for entry in entries])


def wz_checks(rng: random.Random) -> Iterator[Check]:
    entries = MAIN + EXTENDED + INDEXED + BITS[6::32] + INDEXED_BITS[6::32]
    for entry in entries:
        if re.match(CHANGES_WZ, entry[0]) and not re.match(DISPUTED_WZ, entry[0]):
            yield opcode_check(rng, "WZ", entry, 8)
    others = [entry for entry in entries if not re.match(f"{CHANGES_WZ}|{USES_R}", entry[0])]
    yield Check("WZ", "left alone by the rest", [single_step(rng, *entry, True) for entry in others])


def load(rng: random.Random, source: str) -> tuple[str, dict[str, int], bytes]:
    """Words that put this code and a stack somewhere; the registers that they set; the code."""
    state = registers(rng) | {"sp": rng.randrange(0xE000, 0x10000), "pc": rng.randrange(0x100, 0x7000)}
    state["i"] = rng.randrange(0xB0, 0xD0)
    code = assemble(OPCODES, source, state["pc"])
    return f"{set_fields(state)} {store(state['pc'], code)}", state, code


def handlers(rng: random.Random, mode: int, page: int, maskable: str) -> str:
    bus = 0xFF if mode == 0 else rng.getrandbits(8)
    entry = rng.randrange(0xA000, 0xAF00) if mode == 2 else 0x38
    words = [set_fields({"im": mode, "bus": bus}), store(page << 8 | bus, entry.to_bytes(2, "little"))]
    words += [store(entry, assemble(OPCODES, maskable, 0)), store(0x66, assemble(OPCODES, "INC IY; RETN", 0))]
    return " ".join(words)


def interrupt(rng: random.Random, enabled: int, mode: int | None, source: str, lines: list[str]) -> str:
    setup, state, _ = load(rng, source)
    mode = rng.randrange(3) if mode is None else mode
    words = [setup, f"iff1={enabled} iff2={enabled}", handlers(rng, mode, state["i"], "INC IX; EI; RETI")]
    watch = "?halted" if "HALT" in source else "?pc"
    for line in lines + [""] * (10 - len(lines)):
        words.append(f"{line} {run(1)} {watch} ?iff1 ?iff2 ?cycles".strip())
    return " ".join([*words, ASK_STATE, "?f ?nmi", ask_memory(state["sp"] - 2, 2)])


def timed_program(rng: random.Random) -> str:
    setup, state, _ = load(rng, f"EI; CALL main; done: JR done; main:\n{PROGRAMS['multiplication'](rng)}")
    handler = "EX AF,AF'; ADD A,L; OUT (1),A; EX AF,AF'; EI; RETI"
    words = [setup, handlers(rng, rng.randrange(3), state["i"], handler), store(DATA, rng.randbytes(4))]
    words += [f"irq=1 {run(rng.randrange(1, 12))} irq=0 {run(rng.randrange(150))} ?pc" for _ in range(40)]
    return " ".join([*words, ASK_STATE, "?f ?af2 ?io", ask_memory(DATA, 4)])


def program(rng: random.Random, reference: Reference, name: str) -> str:
    for _ in range(20):
        setup, state, code = load(rng, f"CALL main; done: JR done; main:\n{PROGRAMS[name](rng)}")
        words = [setup, store(DATA, rng.randbytes(256)), f"input={rng.randbytes(64).hex()}"]
        for steps in 20, 60, 150, 5000:
            words += [run(steps), "?pc", ASK_STATE]
        request = " ".join([*words, ask(["f", *ALTERNATES, "io"]), ask_memory(DATA, 256)])
        # Code that has overwritten itself, or is still running, may show what is not graded.
        (after,) = reference.answers([f"{request} ?pc {ask_memory(state['pc'], len(code))}"])
        if after.endswith(f"pc={state['pc'] + 3:x} {store(state['pc'], code)}"):
            return request
    raise RuntimeError(f"the program '{name}' never finishes")
