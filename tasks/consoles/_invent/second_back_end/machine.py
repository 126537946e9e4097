"""The machine once more, to check the reference. It follows SPEC.md, with coroutines for state machines."""

import functools
from collections import deque
from types import SimpleNamespace

from case_builder import Port
from description import HIDDEN, Description
from second_back_end import units

FUNCTIONS = {
    "pick": lambda c, a, b: a if c else b,
    "at": lambda text, i: int(text[i], 16),
    "ones": int.bit_count,
}


def signed(value, bits):
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def hex_words(words):
    return "".join(f"{word & 0xFFFF:04x}" for word in words)


def compile_rules(description: Description) -> SimpleNamespace:
    """rules.cache.set(line=7) evaluates that rule."""
    names = FUNCTIONS | {name: opcode for opcode, name in enumerate(description.opcodes)}
    rules = SimpleNamespace()
    for key, text in description.rules.items():
        mechanism, _, name = key.partition("_")
        evaluate = functools.partial(
            lambda code, /, **seen: eval(code, names, seen), compile(text, key, "eval")
        )
        setattr(
            vars(rules).setdefault(mechanism, SimpleNamespace(opcodes=description.opcodes)), name, evaluate
        )
    return rules


class Channel:
    """`request` is set until the transfer's last cycle, and `arrived` in the cycle after."""

    def __init__(self, machine):
        self.machine, self.request, self.arrived = machine, None, None

    def ask(self, address, word=None):
        self.request = (address % 0x1000, word, self.machine.cycle)

    def transfer(self, address, word=None):
        self.ask(address, word)
        while self.request:
            yield
        return self.arrived


class Machine:
    def __init__(self, rules):
        self.rules, self.units, self.cycle, self.count = rules, {}, 0, 0
        self.ram, self.registers, self.ports, self.screen = [0] * 0x1000, [0] * 8, [0] * 16, [0] * 96
        self.bus, self.sound, self.blits, self.ahead = [], [], [], []
        self.channels = [Channel(self) for _ in range(6)]
        self.jump(0)
        devices = [self.timer, self.voice, self.display, self.coprocessor, self.blitter, self.fetcher]
        self.turns = [device() for device in (*devices, self.processor, self.transfers)]

    def answer(self, request: str) -> str:
        answer = []
        for word in request.split():
            name, _, value = word.partition("=")
            if word[0] == "?":
                answer.append(f"{word[1:]}={self.get(word[1:])}")
            elif word[0] == "@":
                for at, byte in enumerate(bytes.fromhex(value), int(name[1:], 16)):
                    pair = bytearray(self.ram[at // 2].to_bytes(2))
                    pair[at % 2] = byte
                    self.ram[at // 2] = int.from_bytes(pair)
            else:
                self.set(name, int(value, 16))
        return " ".join(answer)

    def set(self, name, value):
        if name == "run":
            self.run(value)
        elif name == "noise":
            self.ram = [(value := (value * 1664525 + 1013904223) % 2**32) >> 16 for _ in self.ram]
        elif name == "units":
            on = [unit for bit, unit in enumerate(HIDDEN) if value >> bit & 1]
            self.units = {unit: getattr(units, unit)(getattr(self.rules, unit)) for unit in on}
            for unit in self.units.values():
                next(unit)
        elif name == "pc":
            self.jump(value)
        elif name.startswith("port"):
            self.write_port(int(name[4:], 16), value)
        else:
            self.registers[int(name[1:])] = value

    def get(self, name):
        if name == "sum":
            return f"{functools.reduce(lambda total, word: (total * 31 + word) % 2**32, self.ram, 0):x}"
        if name == "bus":
            return "".join(f"{digit:x}" for digit in self.bus)
        return (
            f"{self.pc:x}"
            if name == "pc"
            else hex_words(self.ports[:14] if name == "ports" else getattr(self, name))
        )

    def run(self, cycles):
        line_cycles, lines = self.rules.beam.cycles(), self.rules.beam.lines()
        for _ in range(cycles):
            self.y, self.x = divmod(self.cycle % (line_cycles * lines), line_cycles)
            self.bus.append(0)
            for turn in self.turns:
                next(turn)
            self.cycle += 1

    def ask(self, unit, seen, otherwise):
        return self.units[unit].send(seen) if unit in self.units else otherwise

    def write_port(self, port, value):
        self.ports[port] = self.ports[port] & ~value if port == Port.PENDING else value
        self.count *= port != Port.TIMER

    def advance(self, port, by):
        self.ports[port] = (self.ports[port] + by) % 0x10000

    def count_down(self, port, interrupt):
        if self.ports[port] == 1:
            self.ports[Port.PENDING] |= 1 << interrupt
        self.ports[port] = max(self.ports[port] - 1, 0)

    def jump(self, address):
        self.pc = self.fetch_address = address % 0x1000
        self.queue = deque()

    def timer(self):
        rate = self.rules.timer.rate()
        while True:
            if self.ports[Port.TIMER] and self.cycle % rate == 0:
                self.count += 1
                if self.count >= self.ports[Port.TIMER]:
                    self.count = 0
                    self.ports[Port.PENDING] |= 1
            yield

    def voice(self):
        played_at = None
        while True:
            while not self.ports[Port.LENGTH]:
                yield
            address = self.ports[Port.SOUND]
            self.advance(Port.SOUND, 1)
            self.count_down(Port.LENGTH, 2)
            word = yield from self.channels[5].transfer(address)
            for code in (int(digit, 16) for digit in f"{word:04x}"):
                while (
                    not (period := self.ports[Port.PERIOD]) or self.cycle % period or played_at == self.cycle
                ):
                    yield
                played_at = self.cycle
                self.sound.append(self.ask("decoder", code, self.rules.sound.sample(code=code)))

    def display(self):
        channel, start, wanted, asked = self.channels[4], self.rules.video.start(), [], None
        while True:
            if channel.arrived is not None:
                self.screen[asked] = self.rules.video.word(word=channel.arrived, tint=self.ports[Port.TINT])
            if self.x == start:
                wanted = [8 * self.y + i for i in range(8) if self.y < 12 and self.ports[Port.VIDEO]]
            if (self.x, self.y) == (0, 12):
                self.ports[Port.PENDING] |= 8
            if wanted and not channel.request:
                asked = wanted.pop(0)
                channel.ask(self.ports[Port.VIDEO] + asked)
            yield

    def coprocessor(self):
        channel, held, due, address = self.channels[3], [], False, None
        while True:
            if channel.arrived is not None:
                held.append(channel.arrived)
            due = due or self.x == self.y == 0
            if not channel.request:
                if due:
                    held, due, address = [], False, self.ports[Port.RASTER] or None
                if len(held) == 2 and (self.y, self.x) >= (held[0] >> 11, held[0] >> 4 & 127):
                    self.write_port(held[0] & 15, held[1])
                    held = []
                if address and len(held) < 2:
                    channel.ask(address)
                    address += 1
            yield

    def blitter(self):
        channel, rule = self.channels[2], self.rules.blitter
        while True:
            while not self.ports[Port.COUNT]:
                yield
            source = yield from channel.transfer(self.ports[Port.SOURCE])
            target = yield from channel.transfer(self.ports[Port.TARGET])
            plain = rule.word(source=source, target=target, pattern=self.ports[Port.PATTERN]) % 0x10000
            self.blits.append(self.ask("mixer", (source, target), plain))
            yield from channel.transfer(self.ports[Port.TARGET], self.blits[-1])
            self.advance(Port.SOURCE, 1)
            self.advance(Port.TARGET, rule.stride())
            self.count_down(Port.COUNT, 1)
            yield from range(1 + rule.rest())

    def fetcher(self):
        size = self.rules.processor.queue()
        while True:
            while len(self.queue) == size:
                yield
            queue, self.fetch_address = self.queue, self.fetch_address + 1  # A jump makes a new queue.
            queue.append((yield from self.channels[0].transfer(self.fetch_address - 1)))

    def processor(self):
        rule, word, self.saved, self.in_handler = self.rules.processor, 0, 0, False
        while True:
            while not self.queue:
                yield
            due = 0 if self.in_handler else self.ports[Port.PENDING] & self.ports[Port.MASK]
            if due and self.ask("sampler", (due, word >> 12, self.queue[0] >> 12, self.cycle), True):
                self.saved, self.in_handler = self.pc, True
                self.jump(self.ports[Port.VECTOR])
                yield from range(rule.entry())
                continue
            word, here, self.pc = self.queue.popleft(), self.pc, (self.pc + 1) % 0x1000
            self.bus[-1] += 8
            yield from range(self.ask("interlock", word, 0))
            rest = yield from self.execute(word, here)
            yield from range(1 + rest)

    def execute(self, word, here):
        """Returns how long to rest."""
        rule, d, n, k = self.rules.processor, word >> 9 & 7, signed(word, 9), signed(word, 6)
        name, result, rest = rule.opcodes[word >> 12], None, 0
        left, right = self.registers[d], self.registers[word >> 6 & 7]
        match name:
            case "SET" | "EXT" | "ADDI" | "ADD" | "AND":
                results = {"SET": n, "EXT": left * 256 + n % 256, "ADDI": right + k, "ADD": left + right}
                result = results.get(name, left & right)
            case "MIX":
                result = rule.mix(D=left, S=right, k=k)
            case "ROT":
                result = right * 0x10001 >> 16 - k % 16
            case "MUL":
                result, rest = (
                    rule.product(D=left, S=right),
                    self.ask("multiplier", (left, right), rule.multiply()) - 1,
                )
            case "LD" | "ST":
                result = yield from self.access(here, (right + k) % 0x1000, left if name == "ST" else None)
            case "BNZ" | "BMI":
                taken = int(left > (0 if name == "BNZ" else 0x7FFF))
                rest = rule.wrong_guess() * (self.ask("predictor", (here, n < 0, taken), 0) != taken)
                if taken:
                    self.jump(self.pc + n)
            case "JUMP":
                self.jump(word)
            case "IN":
                result = [*self.ports[:14], self.y * 256 + self.x, self.cycle][k % 16]
            case "OUT":
                self.write_port(k % 16, left)
            case "RTI":
                self.jump(self.saved)
                self.in_handler = False
        if result is not None:
            self.registers[d] = result % 0x10000
        return rest

    def access(self, here, address, stored):
        channel = self.channels[1]
        while channel.request:
            yield
        hit = self.ask("cache", (address, stored is not None), False) or address in self.ahead[-4:]
        if stored is not None:
            return channel.ask(address, stored)
        word = self.ram[address] if hit else (yield from channel.transfer(address))
        if (target := self.ask("ahead", (here, address), None)) is not None:
            self.ahead.append(target)
            channel.ask(target)
        return word

    def transfers(self):
        ranks = self.rules.bus.rank()
        while True:
            waits = {c: self.cycle - each.request[2] for c, each in enumerate(self.channels) if each.request}
            if not waits:
                yield
                continue
            owner = self.ask("arbiter", (waits, self.cycle), max(waits, key=ranks.__getitem__))
            channel = self.channels[owner]
            address, word, _ = channel.request
            self.bus[-1] += 1 + owner
            for _ in range(self.ask("memory", (address, word is not None, self.cycle), 1) - 1):
                yield
                self.bus[-1] += 7
            if word is not None:
                self.ram[address] = word
            channel.request, channel.arrived = None, self.ram[address]
            yield
            channel.arrived = None
