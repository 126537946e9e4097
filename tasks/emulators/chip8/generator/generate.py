"""Cases for CHIP-8: each instruction alone, then the display, keys, timers and whole programs."""

import random
from collections.abc import Callable, Iterator

from assembler import assemble, with_operands
from chip8_opcodes import FORMS, OPCODES, choices_of_register, with_registers
from chip8_programs import DATA, PROGRAMS
from kit import Check, Reference, ask, ask_memory, edgy, run, set_fields, store, without_questions

PICTURES = {"screen": 64}
EXAMPLES_PER_STAGE = 4

REGISTERS = [f"v{number:x}" for number in range(16)]
ASK_STATE = ask([*REGISTERS, "i", "pc", "depth", "dt", "st"])

OPERATIONS = ("OR", "AND", "XOR", "ADD", "SUB", "SHR", "SUBN", "SHL")
FORM_STAGES = {
    "loads": ["LD VX,n", "LD VX,VY", "LD I,nnn", "ADD I,VX", "LD B,VX", "LD [I],VX", "LD VX,[I]"],
    "arithmetic": ["ADD VX,n", *(f"{name} VX,VY" for name in OPERATIONS), "RND VX,n"],
    "control flow": ["JP nnn", "JP V0,nnn", "CALL nnn", "SE VX,n", "SNE VX,n", "SE VX,VY", "SNE VX,VY"],
    "display": ["LD F,VX"],
    "keys": ["SKP VX", "SKNP VX"],
    "timers": ["LD VX,DT", "LD DT,VX", "LD ST,VX"],
}
# These have so few inputs that every one is tried. Form: how many.
ON_ONE_VALUE = {"LD B,VX": 256, "SHR VX,VY": 256, "SHL VX,VY": 256, "LD F,VX": 16}


def checks(rng: random.Random, reference: Reference) -> Iterator[Check]:
    for check in every_check(rng):
        # Timers that tick at the wrong rate must not fail every other stage.
        yield check if check.stage == "timers" else without_questions(check, "dt", "st")


def every_check(rng: random.Random) -> Iterator[Check]:
    for stage, forms in FORM_STAGES.items():
        for form in forms:
            pattern = FORMS[form].replace(" ", "").upper().ljust(4, "N")
            cases = [single_step(rng, form) for _ in range(120)]
            cases += [on_value(form, value) for value in range(ON_ONE_VALUE.get(form, 0))]
            yield Check(stage, f"{pattern} {form}", cases)
        for name, scene in SCENES.get(stage, {}).items():
            yield Check(stage, name, [scene(rng) for _ in range(16)])
    for name, write in PROGRAMS.items():
        yield Check("programs", name, [program(rng, write(rng)) for _ in range(3)])


def registers(rng: random.Random) -> dict[str, int]:
    state = {name: edgy(rng, 8) for name in [*REGISTERS, "dt", "st"]}
    return state | {"i": rng.randrange(DATA, DATA + 0x300), "pc": rng.randrange(0x200, 0x800)}


def load(state: dict[str, int], source: str) -> str:
    return f"{set_fields(state)} {store(state['pc'], assemble(OPCODES, source, state['pc']))}"


def single_step(rng: random.Random, form: str) -> str:
    state, top = registers(rng), choices_of_register(form) - 1
    x, y = (top if rng.random() < 0.1 else rng.randint(0, top) for _ in range(2))
    operands = {"n": edgy(rng, 8), "nnn": rng.randrange(0xEFF)}
    if rng.random() < 0.25:
        state[REGISTERS[x]] = operands["n"] if "VY" not in form else state[REGISTERS[y]]
    if form.startswith("SK"):
        state |= {REGISTERS[x]: rng.randrange(16), "keys": rng.getrandbits(16)}
    if form.startswith("RND"):
        state["seed"] = rng.getrandbits(32)
    words = [load(state, with_operands(with_registers(form, x, y), operands)), run(1), ASK_STATE]
    if "[I]" in form or form == "LD B,VX":
        words = [store(state["i"], rng.randbytes(17)), *words, ask_memory(state["i"], 17)]
    return " ".join(words)


def on_value(form: str, value: int) -> str:
    setup = load({"v1": value, "v2": value, "i": DATA, "pc": 0x200}, with_registers(form, 1, 2))
    return f"{setup} {run(1)} ?v1 ?vf ?i {ask_memory(DATA, 3)}"


def nested_calls(rng: random.Random) -> str:
    depth = rng.choice((16, rng.randint(1, 16)))
    levels = "; ".join(f"level{i}: CALL level{i + 1}; ADD V{i:X},1; RET" for i in range(1, depth))
    source = f"CALL level1; done: JP done; {levels}; level{depth}: RET"
    return " ".join([load(registers(rng), source), *[f"{run(1)} ?pc ?depth"] * (3 * depth), ASK_STATE])


def sprites(rng: random.Random, xs: range, ys: range, count: int = 1, clear: bool = False) -> str:
    """Draws at places in these ranges, with a different sprite and different registers each time."""
    state, statements = registers(rng), []
    for _ in range(count):
        x, y = rng.sample(range(16), 2)
        statements.append(f"LD V{x:X},{rng.choice(xs)}; LD V{y:X},{rng.choice(ys)}")
        statements.append(f"LD I,{DATA + rng.randrange(16)}; DRW V{x:X},V{y:X},{rng.randrange(16)}")
    words = [load(state, "; ".join([*statements, "CLS"])), store(DATA, rng.randbytes(32))]
    words += [f"{run(4)} ?vf"] * count + [f"?screen {run(1)}"] * clear
    return " ".join([*words, ASK_STATE, "?screen"])


def drawn_twice(rng: random.Random) -> str:
    state = registers(rng)
    words = [load(state, f"DRW V0,V1,{rng.randrange(1, 16)}; " * 2), store(state["i"], rng.randbytes(15))]
    return " ".join([*words, *[f"{run(1)} ?vf ?i ?screen"] * 2])


def font(rng: random.Random) -> str:
    digits = rng.sample(range(16), 8)
    source = "; ".join(f"LD V2,{digit}; LD F,V2; DRW V0,V1,5; ADD V0,5" for digit in digits)
    return f"{load(registers(rng), source)} {run(32)} ?i ?screen {ask_memory(0, 80)}"


def key_wait(rng: random.Random, masks: list[int]) -> str:
    """Waits for a key while these masks, and then no key, are held for a few steps each."""
    state = registers(rng)
    words = [load(state, f"LD V{rng.randrange(16):X},K; done: JP done")]
    words += [f"keys={mask:x} {run(rng.randint(1, 15))} ?pc" for mask in [*masks, 0]]
    return " ".join([*words, ASK_STATE])


def key_released_early(rng: random.Random) -> str:
    """The key goes up one step too soon to count, or just in time."""
    steps, mask = rng.randint(1, 2), 1 << rng.randrange(16)
    words = [load(registers(rng), f"ADD V0,1; ADD V0,1; LD V{rng.randrange(16):X},K; done: JP done")]
    return " ".join([*words, f"keys={mask:x} {run(steps)} keys=0 {run(5)}", ASK_STATE])


def countdown(rng: random.Random, source: str) -> str:
    state = registers(rng) | {name: rng.randrange(3, 30) for name in ("dt", "st", "v1")}
    words = [f"{run(rng.randint(1, 25))} ?dt ?st ?v0" for _ in range(24)]
    return " ".join([load(state, source), *words, ASK_STATE])


SCENES: dict[str, dict[str, Callable[[random.Random], str]]] = {
    "control flow": {"00EE RET from nested calls": nested_calls},
    "display": {
        "DXYN one sprite": lambda rng: sprites(rng, range(57), range(18)),
        "DXYN collisions": lambda rng: sprites(rng, range(20, 36), range(17), count=5),
        "DXYN drawn twice": drawn_twice,
        "DXYN over the right edge": lambda rng: sprites(rng, range(57, 64), range(18)),
        "DXYN over the bottom edge": lambda rng: sprites(rng, range(57), range(26, 32)),
        "DXYN from off the screen": lambda rng: sprites(rng, range(64, 256), range(32, 256), count=2),
        "00E0 CLS": lambda rng: sprites(rng, range(57), range(18), count=3, clear=True),
        "the font": font,
    },
    "keys": {
        "FX0A one key": lambda rng: key_wait(rng, [0, 1 << rng.randrange(16)]),
        "FX0A several keys let go at once": lambda rng: key_wait(rng, [rng.getrandbits(16)]),
        "FX0A while other keys stay down": lambda rng: key_wait(rng, [rng.getrandbits(16) for _ in range(2)]),
        "FX0A after an earlier release": key_released_early,
    },
    "timers": {
        "counting down to 0": lambda rng: countdown(rng, "done: JP done"),
        "read in a loop": lambda rng: countdown(rng, "again: LD V0,DT; ADD V2,V0; JP again"),
        "set again at 0": lambda rng: countdown(
            rng, "go: LD V0,DT; SE V0,0; JP go; LD DT,V1; LD ST,V1; JP go"
        ),
        "running during FX0A": lambda rng: countdown(rng, "LD V0,K"),
    },
}


def program(rng: random.Random, source: str) -> str:
    words = [load({"pc": 0x200, "seed": rng.getrandbits(32)}, source), store(DATA, rng.randbytes(256))]
    for steps in 4, 20, 200:
        for _ in range(12):
            keys = rng.getrandbits(16) & rng.getrandbits(16)
            words.append(f"keys={keys:x} {run(rng.randint(1, 2 * steps))}")
        words += [ASK_STATE, "?screen"]
    return " ".join([*words, ask_memory(DATA, 256)])
