"""The experiments that cases are made of. Each part adds to a program, so any of them can run together.

No unit can be switched off, so a part keeps clear of the units that it is not about. Most have no branch.
"""

from collections.abc import Callable, Sequence
from functools import partial

from case_builder import BASE, CACHED, END, HANDLER, SCRATCH, SLOW, SPARE, STREAMED, Port, Program
from kit import edgy

Part = Callable[[Program], None]

ARITHMETIC = ("SET", "EXT", "ADDI", "ADD", "AND", "MIX", "ROT")
# Those whose time the specification gives.
TIMED = (*ARITHMETIC, "LD", "ST", "IN", "OUT")


def bits(p: Program, count: int, among: Sequence[int]) -> int:
    return sum(1 << bit for bit in p.rng.sample(among, count))


def instructions(p: Program, names: Sequence[str] = TIMED, count: int = 30, window: int = 0) -> None:
    rng = p.rng
    p.constant(BASE, window | rng.randrange(SCRATCH + 32, END - 32))
    for name in rng.choices(names, k=count):
        d, s, k = rng.choice((0, 1, 2, 3, SPARE)), rng.randrange(8), edgy(rng, 6)
        if name in ("BNZ", "BMI"):
            with p.skipped_by(name, d):
                p.add("ADDI", rng.randrange(4), k, s=s)
        elif name == "JUMP":
            p.code += [p.word(name) | p.here + 2, rng.getrandbits(16)]
        elif name in ("IN", "OUT"):
            ports = set(Port) - {Port.LEVEL} if name == "IN" else {Port.TINT, Port.CLOCK}
            p.add(name, d, k & 0x30 | rng.choice(sorted(ports)), s=s)
        else:
            p.add(name, d, k, s=BASE if name in ("LD", "ST") else s)


def halt(p: Program) -> None:
    """Ends in an empty loop, so that the answer does not depend on how long anything took."""
    p.top = p.here


def slow_code(p: Program) -> None:
    p.code_window = SLOW


def slow_devices(p: Program) -> None:
    p.device_window = SLOW


def own_code(p: Program) -> None:
    """Overwrites instructions just ahead, which may already be in the queue."""
    for _ in range(6):
        p.constant(0, p.word("ADDI", 2, p.rng.randint(1, 31), s=2))
        p.constant(1, p.here + 4)
        p.add("LD", 3, s=1)
        p.add("ST", 0, p.rng.randrange(6), s=1)
        p.code += [p.word("ROT", 2, 1, s=2)] * 6


def chosen_products(p: Program, operand: Callable[[Program], int]) -> None:
    for _ in range(6):
        p.constant(0, operand(p))
        p.constant(1, operand(p))
        p.add("MUL", 0, s=1)
        p.send()


def products(p: Program, mask: Callable[[Program], int], together: int = 1) -> None:
    """Operands that vary in the bits of a mask, and half the time have other bits set."""
    for registers in range(together), range(2, 2 + together):
        varying = mask(p)
        p.draw(registers, varying, p.rng.choice((0, p.rng.getrandbits(16) & ~varying)))
    for register in range(together):
        p.add("MUL", register, s=2 + register)
    p.send()


def low_bits(p: Program) -> int:
    return (1 << p.rng.randint(2, 12)) - 1


def some_bits(p: Program) -> int:
    return p.rng.choice((0xF, 0xFF, 0xFF00, 0xFFFF, 0xFFFF, p.rng.getrandbits(16)))


def branches(p: Program, count: int, patterned: bool = False) -> None:
    """Branches on a rotating pattern, or on noise that may favour one way."""
    for register in range(count):
        if patterned:
            p.add("ROT", register, 1, s=register)
        else:
            p.draw([register], 0x8000 | bits(p, p.rng.randrange(3), range(15)))
        p.pause(p.rng.randrange(3))
        with p.skipped_by("BMI" if patterned else p.rng.choice(("BMI", "BNZ")), register):
            p.pause(1)
    p.send()


def loop(p: Program, inside: Part = Program.send) -> None:
    with p.repeat(p.rng.randint(2, 6), counter=3):
        inside(p)


def uneven_loop(p: Program) -> None:
    p.draw([3], 3, p.rng.randint(1, 2))
    p.add("ADDI", 3, -1, s=3)
    p.add("BNZ", 3, -2)
    p.send()


def accesses(
    p: Program, window: int, varying: Callable[[Program], int], together: int = 1, stores: float = 0
) -> None:
    """Loads and stores in bursts, at addresses that differ at random in the `varying` bits."""
    mask = varying(p)
    base = p.rng.randrange(END) & ~mask
    for _ in range(3 if stores else 1):
        names = ["ST" if p.rng.random() < stores else "LD" for _ in range(together)]
        scratch = SCRATCH if stores else 0
        p.draw(range(together), mask & ~scratch, window | base | scratch)
        p.code += [p.word(name, SPARE, s=register) for register, name in enumerate(names)]
        p.send()


def close_loads(p: Program, window: int, spread: int) -> None:
    """A fixed round of loads, each timed, with little time between them."""
    p.constant(BASE, window | p.rng.randrange(32, END - 32))
    for _ in range(p.rng.randint(4, 8)):
        p.add("LD", SPARE, p.rng.randrange(-spread, spread), s=BASE)
        p.send()
        p.pause(p.rng.choice((0, 0, 3, 12)))


def streams(p: Program, count: int, stumble: bool = False) -> None:
    """Loads that walk through memory. One that stumbles sometimes stands still, or takes another step."""
    rng = p.rng
    for _ in range(count):
        slip = rng.choice((4, 8, 16))
        stride = rng.choice((-slip, rng.randint(2, 9), rng.randint(4, 24), rng.randint(-24, -2)))
        p.constant(3, p.table([STREAMED | 0x2000 | rng.randrange(END)]))
        p.add("LD", 0, s=3)
        p.add("LD", SPARE, s=0)
        p.add("ADDI", 0, stride, s=0)
        if stumble:
            p.draw([1, 2], slip)
            p.add("AND", 1, s=2)
            p.add("ADD", 0, s=1)
        p.add("ST", 0, s=3)
        p.pause(rng.randrange(4))
    p.send()


def digits(p: Program, words: int, kinds: int, stay: float) -> list[int]:
    """Words of a few kinds of pixel or code. Each repeats the one before with the chance `stay`."""
    usable = p.rng.sample(range(16), kinds)
    text = [p.rng.choice(usable)]
    while len(text) < 4 * words:
        text.append(text[-1] if p.rng.random() < stay else p.rng.choice(usable))
    return [int("".join(f"{digit:x}" for digit in text[at : at + 4]), 16) for at in range(0, len(text), 4)]


def blitter(p: Program) -> None:
    p.ports.setdefault(Port.PATTERN, p.rng.randrange(1, 0x10000))
    p.ports[Port.SOURCE] = p.device_window | p.rng.randrange(END)
    p.out(Port.TARGET, p.device_window | p.rng.randrange(SCRATCH, END - 0x100))
    p.out(Port.COUNT, p.rng.randint(2, 20))


def blend(p: Program, words: int, source: Sequence[int] = (), background: int | None = None) -> None:
    """Mixes ever new words into the same few, and sends what they become."""
    start = p.table(source) if source else p.rng.randrange(END)
    target = p.table([p.rng.getrandbits(16) if background is None else background] * words)
    p.ports |= {Port.PATTERN: 0, Port.SOURCE: p.device_window | start}
    p.out(Port.TARGET, p.device_window | target)
    p.out(Port.COUNT, words)
    p.pause(8 * words)
    p.constant(BASE, target)
    for offset in range(words):
        p.add("LD", SPARE, offset, s=BASE)
        p.add("OUT", SPARE, Port.CLOCK)


def picture(p: Program, words: int, frames: int, kinds: int, stay: float) -> None:
    blend(p, words, digits(p, words * frames, kinds, stay), 0x1111 * p.rng.randrange(16))


def voice(p: Program) -> None:
    p.ports |= {Port.PERIOD: p.rng.randint(1, 6), Port.SOUND: p.device_window | p.rng.randrange(END)}
    p.out(Port.LENGTH, p.rng.randint(1, 12))


def tune(
    p: Program, period: int, words: int = 0, kinds: int = 16, stay: float = 0, silence: float = 0
) -> None:
    """The level is sent about every five cycles, so with a short period it has summed several samples."""
    codes = [0 if p.rng.random() < silence else word for word in digits(p, words, kinds, stay)[:words]]
    start = p.table(codes) if words else p.rng.randrange(END)
    p.ports |= {Port.SOUND: p.device_window | start, Port.LENGTH: words or 0x1000, Port.PERIOD: period}
    p.send(Port.LEVEL)


def display(p: Program) -> None:
    p.ports[Port.VIDEO] = p.device_window | p.table(digits(p, 96, 2, 0.97))
    p.ports[Port.TINT] = p.rng.getrandbits(16)


def coprocessor(p: Program) -> None:
    rng, commands = p.rng, []
    for place in sorted(rng.randrange(13) << 7 | rng.randrange(76) for _ in range(rng.randint(4, 12))):
        port, value = rng.choice(
            [(Port.TINT, rng.getrandbits(16)), (Port.CLOCK, rng.getrandbits(16))] * 2
            + [(Port.TIMER, rng.randint(20, 60)), (Port.PERIOD, rng.randint(1, 6))]
        )
        commands += [place << 4 | port, value]
    p.ports[Port.RASTER] = p.device_window | p.table([*commands, 0xFFFF, 0])


def some_devices(p: Program, count: int) -> None:
    for add_to in p.rng.sample(DEVICES, count):
        add_to(p)


def status(p: Program) -> None:
    """Sends which interrupts are pending, and clears them."""
    p.send(Port.PENDING, HANDLER)
    p.add("OUT", HANDLER, Port.PENDING)


def interrupts(p: Program, periods: range = range(15, 60), mask: int = 1) -> None:
    steps = ("IN", Port.CLOCK), ("OUT", Port.CLOCK), ("IN", Port.PENDING), ("OUT", Port.PENDING), ("RTI", 0)
    handler = p.table(p.word(name, HANDLER, port) for name, port in steps)
    p.ports |= {Port.VECTOR: handler, Port.TIMER: p.rng.choice(periods), Port.MASK: mask}


def as_handler(p: Program) -> None:
    """Makes the code so far a handler, over a loop of jumps, before which interrupts need no sampler."""
    p.send()
    status(p)
    p.add("RTI")
    p.ports |= {
        Port.VECTOR: p.origin,
        Port.TIMER: p.rng.randint(40, 120),
        Port.MASK: p.rng.randrange(1, 16, 2),
    }
    p.start = p.top = p.here


def port_writes(p: Program) -> None:
    """Disturbs the devices while they work."""
    for port in p.rng.choices(
        [Port.TIMER, Port.COUNT, Port.LENGTH, Port.PERIOD, Port.VIDEO, Port.RASTER], k=8
    ):
        usual = p.ports.get(port, p.rng.randint(1, 9))
        p.out(port, p.rng.choice((0, usual, usual)))
        status(p)
        p.pause(p.rng.randrange(8))


def any_of(count: int, lowest: int = 0, highest: int = 11) -> Callable[[Program], int]:
    return partial(bits, count=count, among=range(lowest, highest + 1))


def timed_code(p: Program) -> None:
    instructions(p, ARITHMETIC, p.rng.randint(2, 12))
    p.send()


slow_load = partial(accesses, window=SLOW, varying=any_of(4))
slow_accesses = partial(slow_load, together=3, stores=0.4)
cached = partial(accesses, window=CACHED)
DEVICES = [blitter, voice, display, coprocessor]

# An experiment is the cycles that it runs for, and its parts. These need no unit to be right.
DOCUMENTED: dict[str, tuple[int, list[Part]]] = {
    **{
        name: (40, [partial(instructions, names=[name, name, "ADDI"], count=12)]) for name in (*TIMED, "JUMP")
    },
    **{
        name: (1000, [partial(instructions, names=[name, name, "SET"], count=12), halt])
        for name in ("MUL", "BNZ", "BMI")
    },
    "data in a slow window": (1000, [partial(instructions, names=["LD", "ST"], window=STREAMED), halt]),
    "code in a slow window": (1000, [slow_code, partial(instructions, names=[*ARITHMETIC, "ST"]), halt]),
    "code that overwrites itself": (200, [own_code]),
    "timer": (600, [as_handler]),
    "blitter": (400, [blitter, status, instructions]),
    "voice": (400, [voice, status, instructions]),
    "display": (1200, [display, status, instructions]),
    "coprocessor": (2400, [display, coprocessor, instructions]),
    "every device": (2400, [*DEVICES, instructions, as_handler]),
    "devices disturbed": (2400, [*DEVICES, port_writes]),
}

# For each unit: two first steps, then harder experiments. The last is the one that runs beside other units'.
# Most units are timed one decision at a time for only a dozen or so. What comes later shows only in sums.
UNITS: dict[str, dict[str, tuple[int, list[Part]]]] = {
    "multiplier": {
        "small operands": (60, [partial(chosen_products, operand=lambda p: p.rng.randrange(16))]),
        "single bits": (60, [partial(chosen_products, operand=partial(bits, count=1, among=range(16)))]),
        "a few of any size": (160, [partial(products, mask=some_bits)]),
        "short operands": (1200, [partial(products, mask=low_bits, together=2)]),
        "any operands": (1500, [partial(products, mask=some_bits, together=2)]),
    },
    "mixer": {
        "one word": (30, [partial(picture, words=1, frames=1, kinds=16, stay=0.5)]),
        "flat colours": (45, [partial(picture, words=2, frames=1, kinds=1, stay=1)]),
        "stripes": (300, [partial(picture, words=4, frames=5, kinds=16, stay=0.75)]),
        "few colours": (300, [partial(picture, words=4, frames=5, kinds=3, stay=0.4)]),
        "noise": (400, [partial(blend, words=3)]),
    },
    "decoder": {
        "one word": (40, [partial(tune, period=6, words=1)]),
        "one code": (60, [partial(tune, period=6, words=2, kinds=1)]),
        "bursts and silence": (200, [partial(tune, period=5, words=10, stay=0.3, silence=0.5)]),
        "few codes": (200, [partial(tune, period=2, words=25, kinds=3, stay=0.6)]),
        "noise": (200, [partial(tune, period=2)]),
    },
    "sampler": {
        "a slow timer": (
            500,
            [partial(interrupts, periods=range(70, 110)), partial(Program.pause, instructions=200)],
        ),
        "a fast timer": (
            150,
            [partial(interrupts, periods=range(20, 30)), partial(Program.pause, instructions=200)],
        ),
        "one kind of instruction": (
            1500,
            [interrupts, lambda p: instructions(p, [p.rng.choice(TIMED[:-1]), "ADD"])],
        ),
        "any code": (2000, [partial(interrupts, periods=range(10, 50)), instructions]),
        "every source": (2000, [partial(interrupts, mask=15), blitter, voice, instructions]),
    },
    "predictor": {
        "one pattern": (80, [partial(branches, count=1, patterned=True)]),
        "one loop": (70, [loop]),
        "one branch on noise": (180, [partial(branches, count=1)]),
        "two branches on noise": (1200, [partial(branches, count=2)]),
        "three patterns": (1200, [partial(branches, count=3, patterned=True)]),
        "an uneven loop": (1200, [uneven_loop]),
        "branches in a loop": (1800, [partial(loop, inside=partial(branches, count=2))]),
    },
    "memory": {
        "neighbours": (70, [partial(close_loads, window=SLOW, spread=8)]),
        "distant words": (110, [slow_load]),
        "a dozen close loads": (110, [partial(close_loads, window=SLOW, spread=32)]),
        "two at a time": (1200, [partial(slow_load, together=2, stores=0.3)]),
        "code": (600, [slow_code, timed_code]),
        "loads and stores": (1500, [slow_accesses]),
    },
    "cache": {
        "neighbours": (70, [partial(close_loads, window=CACHED, spread=6)]),
        "four distant words": (130, [partial(cached, varying=any_of(2, 8))]),
        "a dozen loads": (220, [partial(cached, varying=any_of(3, 8))]),
        "two at a time": (1200, [partial(cached, varying=any_of(4, 2, 9), together=2)]),
        "eight distant words": (1500, [partial(cached, varying=any_of(3, 8), together=3)]),
        "many words": (2000, [partial(cached, varying=any_of(5), together=4)]),
        "loads and stores": (2000, [partial(cached, varying=any_of(4, 3, 9), together=4, stores=0.3)]),
    },
    "ahead": {
        "a short stream": (110, [partial(streams, count=1)]),
        "two short streams": (180, [partial(streams, count=2)]),
        "one that stumbles": (400, [partial(streams, count=1, stumble=True)]),
        "two that stumble": (1500, [partial(streams, count=2, stumble=True)]),
        "three streams": (1200, [partial(streams, count=3)]),
        "three that stumble": (2400, [partial(streams, count=3, stumble=True)]),
    },
    "arbiter": {
        "the blitter": (70, [slow_devices, blitter, partial(close_loads, window=SLOW, spread=2)]),
        "the display": (70, [slow_devices, display, partial(close_loads, window=SLOW, spread=2)]),
        "code and loads": (500, [slow_code, partial(close_loads, window=SLOW, spread=2)]),
        "code and a device": (600, [slow_code, slow_devices, partial(some_devices, count=1), Program.send]),
        "two devices": (
            1000,
            [slow_devices, partial(some_devices, count=2), partial(close_loads, window=SLOW, spread=2)],
        ),
        "every channel": (2500, [slow_code, slow_devices, *DEVICES, slow_load]),
        "every device": (1500, [slow_devices, *DEVICES, slow_load]),
    },
}
