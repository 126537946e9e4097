"""The hidden units once more. Each is a generator that is sent what it sees, and yields its decision."""

import functools
from collections import defaultdict
from types import SimpleNamespace


def clamp(value, top):
    return max(0, min(value, top))


class Governed:
    """A unit's rules, each in the mode that its governor is in."""

    def __init__(self, rules):
        self.rules, self.mode, self.count = rules, 0, 0

    def __getattr__(self, name):
        return functools.partial(getattr(self.rules, name), mode=self.mode)

    def observe(self, **seen):
        event = self.event(**seen)
        counted = self.back(event=event) if self.mode else event
        self.count = self.count + 1 if counted else max(self.count - self.leak(), 0)
        if self.count >= self.limit():
            self.mode, self.count = 1 - self.mode, 0


def multiplier(rule):
    last, product, cycles = 0, 0, None
    while True:
        a, b = yield cycles
        x = rule.operand(a=a, b=b)
        work = rule.work(x=rule.reuse(x=x, last=last))
        cycles = rule.cycles(work=work) + rule.extra(a=a, b=b, product=product)
        last, product = x, a * b % 0x10000
        rule.observe(a=a, b=b, work=work)


def mixer(rule):
    carry, left, last_s, word = 0, 0, 0, None
    while True:
        source, target = yield word
        word = 0
        for i in range(4):
            place = 1 << rule.shift(i=i)
            seen = {"s": source // place % 16, "d": target // place % 16, "left": left, "last_s": last_s}
            total = carry + rule.blend(**seen)
            left = seen["d"] if rule.skip(**seen) else total // 4
            carry, last_s, word = rule.carry(total=total, carry=carry, i=i), seen["s"], word + left * place
            rule.observe(pixel=left, **seen)


def decoder(rule):
    level, before, step, last_code = 0, 0, 0, 0
    while True:
        [code] = yield level
        delta = rule.delta(code=code, size=(4, 5, 6, 7)[step % 4] * 2 ** (step // 4))
        level, before = rule.clip(total=rule.predict(level=level, before=before) + delta), level
        seen = {"code": code, "last_code": last_code, "level": level, "before": before}
        step, last_code = clamp(step + rule.adapt(code=code) - 2 + rule.surprise(**seen), 23), code
        rule.observe(**seen)


def sampler(rule):
    backoff, taken_at, last_due = 0, 0, 0
    due, last, following, cycle = yield
    while True:
        since, refusals = cycle, 0
        while refusals < rule.patience() and (
            cycle < since + rule.delay(due=due, since=since) + backoff
            or rule.shadow(last=last, next=following)
        ):
            refusals += 1
            due, last, following, cycle = yield False
        seen = {"gap": cycle - taken_at, "due": due, "last_due": last_due, "refusals": refusals}
        backoff, taken_at, last_due = clamp(rule.backoff(backoff=backoff, **seen), 3), cycle, due
        rule.observe(cycle=cycle, **seen)
        due, last, following, cycle = yield True


def predictor(rule):
    automaton = [[int(digit) for digit in state] for state in rule.automaton().split()]
    states, history, last_slot, guess = defaultdict(int), 0, 0, None
    while True:
        pc, backward, taken = yield guess
        slot = rule.slot(pc=pc, history=history) % 16
        guess, *following = automaton[states[slot]]
        seen = {"pc": pc, "backward": backward, "guess": guess, "taken": taken}
        if rule.learn(slot=slot, last_slot=last_slot, **seen):
            states[slot] = following[taken]
        history, last_slot = history % 4 * 2 + rule.history(**seen), slot
        rule.observe(**seen)


def memory(rule):
    rows, open_since = [0] * 4, {}
    refreshed, last_write, last_bank, cycles = 0, 0, 0, None
    while True:
        address, write, cycle = yield cycles
        bank, row = rule.bank(address=address) % 4, address >> rule.row()
        seen = {"write": write, "last_write": last_write, "bank": bank, "last_bank": last_bank}
        cycles = rule.turn(**seen)
        if cycle // rule.refresh() > refreshed:
            refreshed, cycles = cycle // rule.refresh(), cycles + 3
            open_since.pop(refreshed % 4, None)
        seen["same"] = rows[bank] == row
        seen["open"] = bank in open_since and cycle <= open_since.pop(bank) + rule.timeout()
        cycles += (2 if seen["same"] else 5) if seen["open"] else 3
        if rule.keep(**seen):
            open_since[bank] = cycle
        rows[bank], last_write, last_bank = row, write, bank
        rule.observe(**seen)


def cache(rule):
    ways, last_hit, hit = rule.ways(), False, None
    sets = defaultdict(lambda: SimpleNamespace(lines=[None] * ways, ages=[3] * ways, hand=0, evicted=0))
    while True:
        address, store = yield hit
        line = address >> rule.line()
        s = sets[rule.set(line=line) % 4]
        if hit := line in s.lines:
            way = s.lines.index(line)
            s.ages[way] = (rule.store if store else rule.hit)(age=s.ages[way])
        elif not store:
            while 3 not in s.ages:
                s.ages = [age + 1 for age in s.ages]
            way = (s.hand + (s.ages[s.hand :] + s.ages).index(3)) % ways
            s.ages[way] = rule.insert(line=line, evicted=s.evicted, last_hit=last_hit)
            s.evicted, s.lines[way], s.hand = s.lines[way] or 0, line, rule.hand(way=way, hand=s.hand) % ways
        if not store:
            rule.observe(hit=hit, last_hit=last_hit)
            last_hit = hit


def ahead(rule):
    entries, last_target, target = defaultdict(lambda: (0, 0, 0, 0)), 0, None
    while True:
        pc, address = yield target
        entry = rule.entry(pc=pc, address=address) % 4
        before, last_step, stride, trust = entries[entry]
        step = address - before
        same = step == stride
        trust = clamp(rule.trust(trust=trust, same=same, step=step), 5)
        if rule.retrain(step=step, last_step=last_step):
            stride = step
        entries[entry] = address, step, stride, trust
        target = (address + stride * rule.distance(stride=stride, trust=trust)) % 0x1000
        if trust >= 2 and rule.allow(target=target, last_target=last_target, address=address, stride=stride):
            last_target = target
        else:
            target = None
        rule.observe(same=same, step=step)


def arbiter(rule):
    debts, last, winner = [0] * 6, 0, None
    while True:
        [waits] = yield winner
        scores = {c: rule.base(channel=c) + rule.age(waited=waited) - debts[c] for c, waited in waits.items()}
        _, _, winner = max((score, rule.tie(channel=c, last=last), c) for c, score in scores.items())
        for c, debt in enumerate(debts):
            if c == winner:
                debts[c] = clamp(debt + rule.charge(contenders=len(waits)), 4)
            else:
                debts[c] = clamp(rule.repay(debt=debt, waiting=c in waits), 4)
        rule.observe(contenders=len(waits), winner=winner, last=last)
        last = winner
