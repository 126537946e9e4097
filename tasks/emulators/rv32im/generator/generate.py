"""Cases for RV32IM: every instruction alone, then calls and faults, random code and compiled programs."""

import random
import re
from collections.abc import Callable, Iterator

from kit import Check, Reference, ask, ask_memory, edgy, run, set_fields, store, with_own_stage
from rv32im_encoding import EBREAK, ECALL, FENCE, INSTRUCTIONS, as_bytes, encode, random_immediate
from rv32im_programs import ENTRY, INPUTS, compiled

EXAMPLES_PER_STAGE = 8

RAM_BYTES, WORD = 1 << 20, 1 << 32
CODE, DATA = range(0x1000, 0x7F000, 4), range(0x80000, 0xFF000, 4)
READ, WRITE, EXIT = 63, 64, 93
ASK_STATE = ask(["pc", "retired", "stop"])
ASK_REGISTERS = ask(f"x{number}" for number in range(32))

LOADS, STORES = ("lb", "lh", "lw", "lbu", "lhu"), ("sb", "sh", "sw")
BRANCHES = ("beq", "bne", "blt", "bge", "bltu", "bgeu")
INSTRUCTION_STAGES = {
    "immediates": ("lui", "auipc", "addi", "slti", "sltiu", "xori", "ori", "andi", "slli", "srli", "srai"),
    "arithmetic": ("add", "sub", "sll", "slt", "sltu", "xor", "srl", "sra", "or", "and"),
    "loads and stores": LOADS + STORES,
    "control flow": (*BRANCHES, "jal", "jalr"),
    "multiply and divide": ("mul", "mulh", "mulhsu", "mulhu", "div", "divu", "rem", "remu"),
}

# Fixed bits that no RISC-V processor with the usual extensions accepts, and the bits that may vary.
ILLEGAL = [
    (0x00007003, 0xFFFF8F80),  # a load with funct3 7
    (0x00005023, 0xFFFF8F80),  # a store with funct3 5
    (0x00002063, 0xFFFF9F80),  # a branch with funct3 2 or 3
    (0x00001067, 0xFFFFEF80),  # jalr with an odd funct3
    (0x80000033, 0x01FFFF80),  # funct7 0x40
    (0x80001013, 0x01FFCF80),  # a shift with funct7 0x40
    (0x0000007F, 0xFFFFFF80),  # a longer instruction
    (0x00000000, 0x00000000),
]


def checks(rng: random.Random, reference: Reference) -> list[Check]:
    return with_own_stage(every_check(rng), "retired", most_cases=3)


def every_check(rng: random.Random) -> Iterator[Check]:
    for stage, names in INSTRUCTION_STAGES.items():
        for name in names:
            cases = [single_step(rng, name) for _ in range(150)]
            if re.fullmatch("s(ll|rl|ra)i?", name):
                cases += [shift(rng, name, distance) for distance in range(32)]
            yield Check(stage, name, cases)
    for name, scene in SYSTEM_SCENES.items():
        yield Check("system", name, [scene(rng) for _ in range(40)])
    for length in 8, 16, 32, 64, 128, 256:
        yield Check("random code", f"{length} instructions", [random_code(rng, length) for _ in range(6)])
    for name, level, image in compiled():
        cases = [program(rng, image, INPUTS[name](rng)) for _ in range(3)]
        yield Check("programs", f"{name} {level}", cases, timeout_s=10)


def load(rng: random.Random, registers: dict[int, int], words: list[int], pc: int | None = None) -> str:
    pc = rng.choice(CODE) if pc is None else pc
    fields = {f"x{number}": value % WORD for number, value in registers.items() if number}
    return f"{set_fields(fields | {'pc': pc})} {store(pc, as_bytes(words))}"


def single_step(rng: random.Random, name: str, address: int | None = None) -> str:
    """A load or a store goes to `address`, if there is one."""
    rd, rs1, rs2 = rng.choices(rng.choice((range(32), range(32), [0, *rng.sample(range(32), 2)])), k=3)
    immediate = random_immediate(rng, name)
    registers = {number: edgy(rng, 32) for number in (rd, rs1, rs2)}
    if rng.random() < 0.2:
        registers[rs2] = rng.choice((registers[rs1], immediate))
    if rng.random() < 0.15:
        registers |= {rs1: rng.choice((1 << 31, registers[rs1])), rs2: rng.choice((0, -1))}
    before, after = [], []
    if name in LOADS + STORES:
        rs1 = rs1 or rng.randrange(1, 32)
        address = rng.randrange(DATA.start, DATA.stop) if address is None else address
        registers[rs1] = address - immediate
        window = min(max(address - 4, 0), RAM_BYTES - 12)
        before, after = [store(window, rng.randbytes(12))], [ask_memory(window, 12)]
    if name == "jalr":
        immediate &= ~2 if rs1 == 0 else -1
        registers[rs1] = (edgy(rng, 32) & ~2) - immediate
    setup = load(rng, registers, [encode(name, rd, rs1, rs2, immediate)])
    return " ".join([setup, *before, run(1), ask(f"x{number}" for number in registers), ASK_STATE, *after])


def shift(rng: random.Random, name: str, distance: int) -> str:
    registers = {1: rng.getrandbits(32) | 0x80000001, 2: rng.getrandbits(27) << 5 | distance}
    return f"{load(rng, registers, [encode(name, 3, 1, 2, distance)])} {run(1)} ?x3"


def then_count(rng: random.Random, registers: dict[int, int], words: list[int]) -> str:
    """Runs these words between two that count in x5, to show whether the machine went on."""
    count = encode("addi", 5, 5, 0, 1)
    setup = load(rng, {5: rng.getrandbits(32), 10: edgy(rng, 32)} | registers, [count, *words, count])
    return f"{setup} {run(len(words) + 1)} ?x10 {run(1)} ?x5 {ASK_STATE}"


def transfer(rng: random.Random, call: int, buffer: int) -> str:
    """Makes the same call twice."""
    size, window = rng.randrange(0 if buffer in DATA else 9, 24), min(buffer, RAM_BYTES - 24)
    words = [f"input={rng.randbytes(rng.randrange(40)).hex()}", store(window, rng.randbytes(24))]
    words.append(then_count(rng, {17: call, 11: buffer, 12: size}, [ECALL, ECALL]))
    return " ".join([*words, "?x11 ?x12 ?output", ask_memory(window, 24)])


def illegal(rng: random.Random) -> str:
    fixed, free = rng.choice(ILLEGAL)
    return then_count(rng, {}, [fixed | rng.getrandbits(32) & free])


def outside(rng: random.Random) -> int:
    return rng.choice((RAM_BYTES, WORD - 4, rng.randrange(RAM_BYTES, WORD, 4)))


def edge_access(rng: random.Random, names: tuple[str, ...]) -> str:
    return single_step(rng, rng.choice(names), rng.choice((outside(rng), outside(rng), RAM_BYTES - 4, 0)))


SYSTEM_SCENES: dict[str, Callable[[random.Random], str]] = {
    "fence": lambda rng: then_count(rng, {}, [FENCE | rng.getrandbits(8) << 20]),
    "ebreak": lambda rng: then_count(rng, {}, [EBREAK]),
    "exit": lambda rng: then_count(rng, {17: EXIT}, [ECALL]),
    "read": lambda rng: transfer(rng, READ, rng.choice(DATA)),
    "write": lambda rng: transfer(rng, WRITE, rng.choice(DATA)),
    "a buffer that leaves memory": lambda rng: transfer(rng, rng.choice((READ, WRITE)), RAM_BYTES - 8),
    "an unknown call": lambda rng: then_count(rng, {17: rng.randrange(100, 1000)}, [ECALL]),
    "illegal instructions": illegal,
    "loads at and past the ends of memory": lambda rng: edge_access(rng, LOADS),
    "stores at and past the ends of memory": lambda rng: edge_access(rng, STORES),
    "a jump out of memory": lambda rng: then_count(rng, {6: outside(rng)}, [encode("jalr", 10, 6)]),
}


def random_code(rng: random.Random, length: int) -> str:
    """A loop in which x31 points at the data and every branch skips at most one instruction."""
    words, data = [], rng.choice(DATA)
    for name in rng.choices([name for name in INSTRUCTIONS if name != "jalr"], k=length):
        rd, rs1, rs2 = rng.randrange(31), rng.randrange(32), rng.randrange(32)
        immediate = 8 if name in (*BRANCHES, "jal") else random_immediate(rng, name)
        if name in LOADS + STORES:
            rs1, immediate = 31, rng.randrange(-32, 29)
        words.append(encode(name, rd, rs1, rs2, immediate))
    words += [encode("jal", immediate=-4 * length), encode("jal", immediate=-4 * length - 4)]
    setup = load(rng, {number: edgy(rng, 32) for number in range(31)} | {31: data}, words)
    looks = [f"{run(length)} {ASK_REGISTERS} {ASK_STATE} {ask_memory(data - 32, 64)}"] * 2
    return " ".join([setup, store(data - 32, rng.randbytes(64)), *looks])


def program(rng: random.Random, image: bytes, text: bytes) -> str:
    state = {"pc": ENTRY, "x2": rng.randrange(0x80000, RAM_BYTES, 16)}
    words = [set_fields(state), f"input={text.hex()}", store(ENTRY, image)]
    words += [run(rng.randrange(100, 1000)), ASK_STATE, ASK_REGISTERS]
    return " ".join([*words, run(2_000_000), ASK_STATE, "?output", ASK_REGISTERS])
