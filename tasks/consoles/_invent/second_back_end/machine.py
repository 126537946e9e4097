"""The machine once more, to check the reference. It follows SPEC.md, with coroutines for state machines."""

import functools
import math
from collections import deque
from types import SimpleNamespace

from case_builder import Port
from description import HIDDEN, Description
from second_back_end import units

FUNCTIONS = {
    "pick": lambda c, a, b: a if c else b,
    "at": lambda text, i: int(text[i]),
    "ones": int.bit_count,
    "ALL": math.inf,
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
        self.request = (address % 0x10000, word, self.machine.cycle)

    def transfer(self, address, word=None):
        self.ask(address, word)
        while self.request:
            yield
        return self.arrived


class Machine:
    def __init__(self, rules):
        self.rules, self.cycle, self.count, self.serial = rules, 0, 0, []
        self.units = {unit: getattr(units, unit)(units.Governed(getattr(rules, unit))) for unit in HIDDEN}
        for unit in self.units.values():
            next(unit)
        self.ram, self.registers, self.ports, self.screen = [0] * 0x1000, [0] * 8, [0] * 16, [0] * 96
        self.channels = [Channel(self) for _ in range(6)]
        self.jump(0)
        devices = [self.timer, self.voice, self.display, self.coprocessor, self.blitter, self.fetcher]
        self.turns = [device() for device in (*devices, self.processor, self.fast_bus, self.slow_bus)]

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
        elif name == "pc":
            self.jump(value)
        elif name.startswith("port"):
            self.write_port(int(name[4:], 16), value)
        else:
            self.registers[int(name[1:])] = value

    def get(self, name):
        if name == "sum":
            return f"{functools.reduce(lambda total, word: (total * 31 + word) % 2**32, self.ram, 0):x}"
        return hex_words(self.ports[:14] if name == "ports" else getattr(self, name))

    def run(self, cycles):
        line_cycles, lines = self.rules.beam.cycles(), self.rules.beam.lines()
        for _ in range(cycles):
            self.y, self.x = divmod(self.cycle % (line_cycles * lines), line_cycles)
            for turn in self.turns:
                next(turn)
            self.cycle += 1

    def ask(self, unit, *seen):
        return self.units[unit].send(seen)

    def write_port(self, port, value):
        self.ports[port] = self.ports[port] & ~value if port == Port.PENDING else value
        self.count *= port != Port.TIMER
        self.serial += [value] * (port == Port.CLOCK)

    def advance(self, port, by):
        self.ports[port] = (self.ports[port] + by) % 0x10000

    def count_down(self, port, interrupt):
        if self.ports[port] == 1:
            self.ports[Port.PENDING] |= 1 << interrupt
        self.ports[port] = max(self.ports[port] - 1, 0)

    def jump(self, address):
        self.pc = self.fetch_address = address % 0x10000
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
                self.advance(Port.LEVEL, self.ask("decoder", code))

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
            if pattern := self.ports[Port.PATTERN]:
                word = rule.word(source=source, target=target, pattern=pattern) % 0x10000
            else:
                word = self.ask("mixer", source, target)
            yield from channel.transfer(self.ports[Port.TARGET], word)
            self.advance(Port.SOURCE, 1)
            self.advance(Port.TARGET, 1)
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
            following = self.queue[0] >> 12
            if due and (
                rule.opcodes[following] == "JUMP"
                or self.ask("sampler", due, word >> 12, following, self.cycle)
            ):
                self.saved, self.in_handler = self.pc, True
                self.jump(self.ports[Port.VECTOR])
                yield from range(rule.entry())
                continue
            word, here, self.pc = self.queue.popleft(), self.pc, (self.pc + 1) % 0x10000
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
                result, rest = rule.product(D=left, S=right), self.ask("multiplier", left, right) - 1
            case "LD" | "ST":
                result = yield from self.access(here, (right + k) % 0x10000, left if name == "ST" else None)
            case "BNZ" | "BMI":
                taken = int(left > (0 if name == "BNZ" else 0x7FFF))
                rest = 4 * (self.ask("predictor", here % 0x1000, n < 0, taken) != taken)
                if taken:
                    self.jump(self.pc + n)
            case "JUMP":
                self.jump(here & 0xC000 | word & 0xFFF)
            case "IN":
                result = [*self.ports[:15], self.cycle][k % 16]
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
        window, place = address // 0x4000, address % 0x1000
        hit = window > 1 and self.ask("cache", place, stored is not None)
        if stored is not None:
            return channel.ask(address, stored)
        word = self.ram[place] if hit else (yield from channel.transfer(address))
        target = self.ask("ahead", here % 0x1000, place) if window == 3 else None
        if target is not None and not self.ask("cache", target, False):
            channel.ask(0x4000 + target)
        return word

    def waiting(self, fast):
        """For how long each channel has waited for that bus."""
        asked = [(c, each.request) for c, each in enumerate(self.channels) if each.request]
        return {c: self.cycle - since for c, (address, _, since) in asked if (address < 0x4000) == fast}

    def move(self, channel):
        address, word, _ = channel.request
        if word is not None:
            self.ram[address % 0x1000] = word
        channel.request, channel.arrived = None, self.ram[address % 0x1000]

    def fast_bus(self):
        order = [int(digit) for digit in self.rules.bus.order()]
        while True:
            for channel in self.channels:
                channel.arrived = None
            if waits := self.waiting(fast=True):
                self.move(self.channels[min(waits, key=order.index)])
            yield

    def slow_bus(self):
        while True:
            if waits := self.waiting(fast=False):
                channel = self.channels[self.ask("arbiter", waits) if len(waits) > 1 else min(waits)]
                address, word, _ = channel.request
                yield from range(self.ask("memory", address % 0x1000, word is not None, self.cycle) - 1)
                self.move(channel)
            yield
