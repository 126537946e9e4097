"""The experiments that cases are made of. Each adds to a program, so any of them can run together."""

from collections.abc import Callable, Sequence
from functools import partial

from case_builder import END, SCRATCH, Port, Program
from kit import edgy

Part = Callable[[Program], None]

ARITHMETIC = ("SET", "EXT", "ADDI", "ADD", "AND", "MIX", "ROT")
ANY = (*ARITHMETIC, "MUL", "LD", "ST", "BNZ", "BMI", "IN", "OUT")
BASE = 6  # the register that random code stores through


def instructions(
    p: Program, names: Sequence[str] = ANY, count: int = 40, registers: int = 7, run: int = 1
) -> None:
    """Random instructions on a few registers, each `run` times over."""
    rng = p.rng
    usable = rng.sample([number for number in range(8) if number != BASE], registers)
    if "ST" in names:
        p.constant(BASE, rng.randrange(SCRATCH + 32, END - 32))
    for name in rng.choices(names, k=count):
        d, s, k = rng.choice(usable), rng.choice([*usable, BASE]), edgy(rng, 6)
        if name in ("BNZ", "BMI"):
            with p.skipped_by(name, d):
                p.add("ADDI", rng.choice(usable), k, s=s)
        elif name == "JUMP":
            p.code += [p.word(name) | p.origin + len(p.code) + 2, rng.getrandbits(16)]
        else:
            p.code += [
                p.word(name, d, Port.TINT if name == "OUT" else k, s=BASE if name == "ST" else s)
            ] * run


def products(p: Program, count: int, operand: Callable[[Program, int], int]) -> None:
    """`operand` makes each operand from the one in the same place of the multiplication before."""
    operands = [operand(p, p.rng.getrandbits(16)) for _ in range(2)]
    for _ in range(2 * count - 2):
        operands.append(operand(p, operands[-2]))
    p.constant(2, p.table(operands))
    with p.repeat(count):
        p.add("LD", 0, 0, s=2)
        p.add("LD", 1, 1, s=2)
        p.add("MUL", 0, s=1)
        p.add("ADDI", 2, 2, s=2)


def short(p: Program, before: int) -> int:
    return p.rng.getrandbits(p.rng.randint(1, 12))


def similar(p: Program, before: int) -> int:
    return before ^ p.rng.getrandbits(16) & p.rng.choice((0, 0xF, 0xFF, 0xFF00, 0xFFFF))


def branches(p: Program, count: int, patterned: float, loops: int = 0) -> None:
    """Branches on a rotating pattern or on noise, and loops whose trips are fixed or change now and then."""
    rng = p.rng
    for number, is_loop in enumerate(rng.sample([False] * count + [True] * loops, count + loops)):
        register = number % 3
        p.code += [p.word("ADD", 7, s=7)] * rng.randrange(4)
        if is_loop:
            with p.repeat(rng.randint(2, 7)):
                if count and rng.random() < 0.4:
                    branches(p, 1, patterned)
        elif rng.random() < patterned:
            p.add("ROT", register, 1, s=register)
            with p.skipped_by("BMI", register):
                p.add("ADD", 7, s=7)
        else:
            p.add("ADDI", 4, 1, s=4)
            p.add("LD", 3, s=4)
            with p.skipped_by("BMI", 3):
                p.add("ADD", 7, s=7)


def nested_loops(p: Program) -> None:
    with p.repeat(p.rng.randint(4, 9), counter=6):
        branches(p, p.rng.randrange(3), 0.5, loops=1)


def uneven_loop(p: Program) -> None:
    """One loop, whose trips come from a table."""
    trips = [p.rng.randint(2, 6)]
    for _ in range(15):
        trips.append(trips[-1] if p.rng.random() < 0.7 else p.rng.randint(1, 6))
    p.add("ADDI", 4, 1, s=4)
    p.add("SET", 3, 15)
    p.add("AND", 3, s=4)
    p.constant(2, p.table(trips))
    p.add("ADD", 3, s=2)
    p.add("LD", 3, s=3)
    p.add("ADDI", 3, -1, s=3)
    p.add("BNZ", 3, -2)


def accesses(
    p: Program, count: int, bases: int, spread: int, stores: float = 0, aligned: bool = False
) -> None:
    """Loads and stores among `spread` addresses near each base. Aligned bases are multiples of 256 apart."""
    rng = p.rng
    low, pages = rng.randrange(32, 224), range((SCRATCH if stores else 0) >> 8, END >> 8)
    for register, page in enumerate(rng.sample(pages, bases)):
        p.constant(register, page << 8 | (low if aligned else rng.randrange(32, 224)))
    offsets = [0] if spread == 1 else rng.sample(range(-32, 32) if bases > 1 else range(-12, 12), spread)
    for _ in range(count):
        p.add("ST" if rng.random() < stores else "LD", 7, rng.choice(offsets), s=rng.randrange(bases))


def streams(p: Program, count: int, trips: int, stumble: bool = False, loops: int = 1) -> None:
    """Loads that walk through memory. One that stumbles sometimes misses a step, or takes a longer one."""
    rng = p.rng
    for _ in range(loops):
        for register in range(count):
            p.constant(register, rng.randrange(END))
        p.constant(4, ~(1 << rng.randrange(16) | 1 << rng.randrange(16) | 1 << rng.randrange(16)) & 0xFFFF)
        with p.repeat(trips):
            for register in range(count):
                stride = rng.choice((1, 2, 3, -1, -2, rng.randint(-20, 20), rng.randint(4, 16)))
                p.add("LD", 7, s=register)
                p.add("ADDI", register, stride, s=register)
                if stumble and rng.random() < 0.8:
                    p.add("ROT", 4, 1, s=4)
                    with p.skipped_by("BMI", 4):
                        p.add("ADDI", register, rng.choice((-stride, rng.randint(1, 9))), s=register)


def digits(p: Program, words: int, kinds: int, stay: float) -> list[int]:
    """Words of a few kinds of pixel or code. Each repeats the one before with the chance `stay`."""
    usable = p.rng.sample(range(16), kinds)
    text = [p.rng.choice(usable)]
    while len(text) < 4 * words:
        text.append(text[-1] if p.rng.random() < stay else p.rng.choice(usable))
    return [int("".join(f"{digit:x}" for digit in text[at : at + 4]), 16) for at in range(0, len(text), 4)]


def restarted(p: Program, counter: Port, ports: dict[Port, int]) -> None:
    """Starts a device with these ports, and again whenever the program finds that it has finished."""
    p.ports |= ports
    p.add("IN", 0, counter)
    with p.skipped_by("BNZ", 0):
        for port, value in ports.items():
            p.out(port, value)


def blitter(p: Program, words: int = 0) -> None:
    p.ports[Port.PATTERN] = p.rng.getrandbits(16)
    places = {Port.SOURCE: p.rng.randrange(END), Port.TARGET: p.rng.randrange(SCRATCH, END - 0x200)}
    restarted(p, Port.COUNT, places | {Port.COUNT: words or p.rng.randint(4, 30)})


def picture(p: Program, words: int, kinds: int, stay: float, backgrounds: int) -> None:
    """One blit of a drawn source over a drawn target, which is long enough for any stride."""
    source, target = p.table(digits(p, words, kinds, stay)), p.table(digits(p, 3 * words, backgrounds, stay))
    p.ports |= {Port.SOURCE: source, Port.TARGET: target, Port.COUNT: words}


def voice(p: Program) -> None:
    p.ports[Port.PERIOD] = p.rng.randint(1, 6)
    restarted(p, Port.LENGTH, {Port.SOUND: p.rng.randrange(END), Port.LENGTH: p.rng.randint(3, 20)})


def tune(p: Program, words: int, kinds: int, stay: float, silence: float = 0) -> None:
    codes = [
        0 if at and p.rng.random() < silence else word
        for at, word in enumerate(digits(p, words, kinds, stay))
    ]
    p.ports |= {Port.SOUND: p.table(codes), Port.LENGTH: words, Port.PERIOD: p.rng.randint(1, 2)}


def display(p: Program) -> None:
    p.ports |= {Port.VIDEO: p.rng.randrange(SCRATCH, END - 96), Port.TINT: p.rng.getrandbits(16)}


def coprocessor(p: Program) -> None:
    rng, commands = p.rng, []
    for place in sorted(rng.randrange(13) << 7 | rng.randrange(76) for _ in range(rng.randint(8, 24))):
        port, value = rng.choice(
            [(Port.TINT, rng.getrandbits(16)), (Port.PATTERN, rng.getrandbits(16))] * 2
            + [
                (Port.VIDEO, rng.randrange(END)),
                (Port.TIMER, rng.randint(20, 60)),
                (Port.PERIOD, rng.randint(1, 6)),
            ]
        )
        commands += [place << 4 | port, value]
    p.ports[Port.RASTER] = p.table([*commands, 0xFFFF, 0])


def interrupts(p: Program, periods: range = range(15, 60), mask: int = 1) -> None:
    handler = [p.word("IN", 7, Port.PENDING), p.word("OUT", 7, Port.PENDING), p.word("RTI")]
    p.ports |= {Port.VECTOR: p.table(handler), Port.TIMER: p.rng.choice(periods), Port.MASK: mask}


def two_devices(p: Program) -> None:
    for add_to in p.rng.sample(DEVICES, 2):
        add_to(p)


def own_code(p: Program) -> None:
    """Overwrites instructions just ahead, which may already be in the queue."""
    for _ in range(6):
        p.constant(0, p.word("ADDI", 2, p.rng.randint(1, 31), s=2))
        p.constant(1, p.origin + len(p.code) + 4)
        p.add("MUL", 3, s=4)
        p.add("ST", 0, p.rng.randrange(6), s=1)
        p.code += [p.word("ROT", 2, 1, s=2)] * 6


def port_writes(p: Program) -> None:
    """Disturbs the devices while they work."""
    for port in p.rng.choices(
        [Port.TIMER, Port.COUNT, Port.LENGTH, Port.PERIOD, Port.VIDEO, Port.RASTER], k=8
    ):
        p.out(port, p.rng.choice((0, p.ports.get(port, 0), p.ports.get(port, 0))))
        instructions(p, ("IN", "MUL", "ADD"), 6)


def noise(p: Program) -> None:
    """Instructions with any operands, except that branches go only a little way forward."""
    for name in p.rng.choices(ANY, k=80):
        p.code.append(p.word(name) | p.rng.getrandbits(12) & (0xE07 if name in ("BNZ", "BMI") else 0xFFF))


plain = partial(instructions, names=ARITHMETIC, count=20)
sums = partial(instructions, names=["ADD", "AND"])
loads = partial(accesses, count=30, bases=3, spread=6, stores=0.3)
DEVICES = [blitter, voice, display, coprocessor]
EVERY_SOURCE = partial(interrupts, mask=15)

# An experiment is the cycles that it needs, and its parts.
DOCUMENTED: dict[str, tuple[int, list[Part]]] = {
    **{name: (40, [partial(instructions, names=[name, name, "ADDI"], count=12)]) for name in (*ANY, "JUMP")},
    "code that overwrites itself": (200, [own_code]),
    "timer": (400, [interrupts, instructions]),
    "blitter": (400, [blitter, plain]),
    "voice": (400, [voice, plain]),
    "display": (1200, [display, instructions]),
    "coprocessor": (2400, [display, coprocessor, plain]),
    "every device": (2400, [*DEVICES, EVERY_SOURCE, instructions]),
    "devices disturbed": (2400, [*DEVICES, EVERY_SOURCE, port_writes]),
    "random words": (1200, [noise]),
}

# For each unit: two first steps, then longer experiments. The last is the one that runs beside other units'.
UNITS: dict[str, dict[str, tuple[int, list[Part]]]] = {
    "multiplier": {
        "small operands": (60, [partial(products, count=4, operand=lambda p, _: p.rng.randrange(16))]),
        "single bits": (60, [partial(products, count=4, operand=lambda p, _: 1 << p.rng.randrange(12))]),
        "short operands": (700, [partial(products, count=40, operand=short)]),
        "any operands": (800, [partial(products, count=40, operand=lambda p, _: edgy(p.rng, 16))]),
        "similar operands": (600, [partial(products, count=30, operand=similar)]),
    },
    "interlock": {
        "a few instructions": (12, [partial(instructions, names=ARITHMETIC, count=8, registers=2)]),
        "one instruction": (120, [partial(instructions, names=ARITHMETIC, count=1, registers=2, run=100)]),
        "runs": (400, [partial(instructions, count=20, run=8)]),
        "few registers": (400, [partial(instructions, count=100, registers=3)]),
        "any code": (400, [partial(instructions, count=100)]),
    },
    "predictor": {
        "one pattern": (300, [partial(branches, count=1, patterned=1)]),
        "one loop": (300, [partial(branches, count=0, patterned=1, loops=1)]),
        "one branch on noise": (1500, [partial(branches, count=1, patterned=0)]),
        "an uneven loop": (1500, [uneven_loop]),
        "two or three branches": (1500, [lambda p: branches(p, p.rng.randint(2, 3), 0.5)]),
        "loops and branches": (1200, [lambda p: branches(p, 3, 0.5, p.rng.randint(1, 2))]),
        "a loop in a loop": (1200, [nested_loops]),
    },
    "cache": {
        "neighbours": (40, [partial(accesses, count=20, bases=1, spread=6)]),
        "a few distant words": (50, [partial(accesses, count=16, bases=5, spread=1, aligned=True)]),
        "six distant words": (300, [partial(accesses, count=150, bases=6, spread=1, aligned=True)]),
        "six with stores": (
            300,
            [partial(accesses, count=150, bases=6, spread=1, stores=0.25, aligned=True)],
        ),
        "scattered words": (400, [partial(accesses, count=150, bases=3, spread=3)]),
        "many words": (400, [partial(accesses, count=100, bases=5, spread=4, stores=0.2)]),
    },
    "memory": {
        "a small loop": (70, [partial(instructions, names=ARITHMETIC, count=4)]),
        "straight code": (300, [partial(instructions, names=ARITHMETIC, count=1, run=250)]),
        "two words": (500, [partial(accesses, count=12, bases=2, spread=1)]),
        "loads and stores": (800, [loads, instructions]),
        "devices": (800, [blitter, display, loads]),
    },
    "arbiter": {
        "the blitter": (60, [partial(blitter, words=30), plain]),
        "the display": (150, [display, plain]),
        "loads and stores": (300, [loads, instructions]),
        "two devices": (600, [two_devices, plain]),
        "every channel": (800, [*DEVICES, loads]),
    },
    "ahead": {
        "a short stream": (45, [partial(streams, count=1, trips=5)]),
        "a long stream": (200, [partial(streams, count=1, trips=30)]),
        "one that stumbles": (800, [partial(streams, count=1, trips=30, stumble=True, loops=3)]),
        "several streams": (800, [partial(streams, count=3, trips=12, loops=4)]),
        "several that stumble": (800, [partial(streams, count=2, trips=16, stumble=True, loops=3)]),
    },
    "mixer": {
        "one word": (20, [partial(picture, words=1, kinds=1, stay=1, backgrounds=1)]),
        "flat colours": (50, [partial(picture, words=4, kinds=1, stay=1, backgrounds=1)]),
        "stripes on flat colour": (200, [partial(picture, words=20, kinds=16, stay=0.75, backgrounds=1)]),
        "few colours": (200, [partial(picture, words=20, kinds=3, stay=0.4, backgrounds=2)]),
        "noise": (400, [blitter]),
    },
    "decoder": {
        "one word": (20, [partial(tune, words=1, kinds=16, stay=0)]),
        "one code": (60, [partial(tune, words=5, kinds=1, stay=1)]),
        "bursts and silence": (300, [partial(tune, words=30, kinds=16, stay=0.3, silence=0.7)]),
        "few codes": (300, [partial(tune, words=30, kinds=3, stay=0.6)]),
        "noise": (400, [voice]),
    },
    "sampler": {
        "a slow timer": (500, [partial(interrupts, periods=range(90, 140)), sums]),
        "a fast timer": (300, [partial(interrupts, periods=range(15, 30)), sums]),
        "a slow timer and any code": (2000, [partial(interrupts, periods=range(65, 90)), instructions]),
        "any timer and any code": (1500, [partial(interrupts, periods=range(10, 50)), instructions]),
        "every source": (1500, [EVERY_SOURCE, blitter, voice, instructions]),
    },
}
