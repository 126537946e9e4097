"""The hidden units once more. Each is a generator that is sent what it sees, and yields its decision."""

from collections import defaultdict
from types import SimpleNamespace


def clamp(value, top):
    return max(0, min(value, top))


def multiplier(rule):
    last, product, cycles = 0, 0, None
    while True:
        a, b = yield cycles
        x = rule.operand(a=a, b=b)
        work = rule.work(x=rule.reuse(x=x, last=last))
        cycles = rule.cycles(work=work) + rule.extra(a=a, b=b, product=product)
        last, product = x, a * b % 0x10000


# Of each instruction: whether it reads D, reads S and writes D.
_USES = {"SET IN": (0, 0, 1), "EXT": (1, 0, 1), "ADDI ROT LD": (0, 1, 1), "ADD AND MIX MUL": (1, 1, 1)}
_USES |= {"ST": (1, 1, 0), "BNZ BMI OUT": (1, 0, 0), "JUMP RTI": (0, 0, 0)}


def interlock(rule):
    uses = {rule.opcodes.index(name): each for names, each in _USES.items() for name in names.split()}
    ready_at, now, heat, last_word, stall = [0] * 8, 0, 0, 0, None
    while True:
        word = yield stall
        op, d, s = word >> 12, word >> 9 & 7, word >> 6 & 7
        reads_d, reads_s, writes = uses[op]
        seen = {
            "word": word,
            "op": op,
            "d": d,
            "s": s,
            "reads_d": reads_d,
            "reads_s": reads_s,
            "writes": writes,
        }
        seen |= {"last_word": last_word, "last_op": last_word >> 12, "last_d": last_word >> 9 & 7}
        stall = rule.bypass(busy=max(ready_at[d] - now, 0), **seen) if reads_d else 0
        if reads_s:
            stall = max(stall, ready_at[s] - now) + (reads_d and rule.clash(**seen))
        heat += rule.heat(**seen)
        if heat >= rule.limit():
            heat, stall = rule.cooled(heat=heat), stall + 2
        now, last_word = now + 1 + stall, word
        if writes:
            ready_at[d] = now + rule.latency(op=op)


def predictor(rule):
    automaton = [[int(digit) for digit in state] for state in rule.automaton().split()]
    states, history, last_slot, loop, guess = defaultdict(int), 0, 0, None, None
    while True:
        pc, backward, taken = yield guess
        slot = rule.slot(pc=pc, history=history) % 16
        guess, *following = automaton[states[slot]]
        if backward and loop and loop.pc == pc:
            if loop.trips and loop.sure >= rule.trust():
                guess = int(loop.run != loop.trips)
            if taken:
                loop.run += 1
            else:
                loop.sure = loop.sure + 1 if loop.run == loop.trips else 0
                loop.trips, loop.run = loop.run, 0
        elif backward and rule.capture(guess=guess, taken=taken):
            loop = SimpleNamespace(pc=pc, run=taken, trips=0, sure=0)
        seen = {"pc": pc, "backward": backward, "guess": guess, "taken": taken}
        if rule.learn(slot=slot, last_slot=last_slot, **seen):
            states[slot] = following[taken]
        history, last_slot = rule.history(history=history, **seen) % 256, slot


def cache(rule):
    ways, misses, last_hit, hit = rule.ways(), 0, False, None
    sets = defaultdict(lambda: SimpleNamespace(lines=[None] * ways, ages=[3] * ways, hand=0, evicted=None))
    while True:
        address, store = yield hit
        line = address >> rule.line()
        s = sets[rule.set(line=line) % 4]
        if hit := line in s.lines:
            way = s.lines.index(line)
            s.ages[way] = rule.store(age=s.ages[way]) if store else int(rule.hit()[s.ages[way]])
        elif not store:
            misses += 1
            while 3 not in s.ages:
                s.ages = [age + 1 for age in s.ages]
            way = (s.hand + (s.ages[s.hand :] + s.ages).index(3)) % ways
            s.ages[way] = rule.insert(line=line, evicted=s.evicted, misses=misses, last_hit=last_hit)
            s.evicted, s.lines[way], s.hand = s.lines[way], line, rule.hand(way=way, hand=s.hand) % ways
        last_hit = last_hit if store else hit


def memory(rule):
    rows, doubts, open_until = [0] * 4, [0] * 4, {}
    refreshed, last_write, last_bank, cycles = 0, 0, 0, None
    while True:
        address, write, cycle = yield cycles
        bank, row = rule.bank(address=address) % 4, address >> rule.row()
        cycles = rule.turn(write=write, last_write=last_write, bank=bank, last_bank=last_bank)
        if cycle // rule.refresh() > refreshed:
            refreshed, cycles = cycle // rule.refresh(), cycles + 3
            open_until.pop(refreshed % 4, None)
        same = rows[bank] == row
        cycles += (1 if same else 4) if cycle <= open_until.pop(bank, -1) else 2
        doubts[bank] = clamp(rule.doubt(doubt=doubts[bank], same=same, write=write), 3)
        if doubts[bank] < 2:
            open_until[bank] = cycle + rule.timeout()
        rows[bank], last_write, last_bank = row, write, bank


def arbiter(rule):
    debts, last, streak, grants, last_cycle, winner = [0] * 6, 0, 0, 0, 0, None
    while True:
        waits, cycle = yield winner
        scores = {c: int(rule.base()[c]) + rule.age(waited=waited) - debts[c] for c, waited in waits.items()}
        if last in scores:
            scores[last] += rule.streak(streak=streak)
        _, _, winner = max((score, rule.tie(channel=c, last=last), c) for c, score in scores.items())
        grants += 1
        for c, debt in enumerate(debts):
            if c == winner:
                debt += rule.charge(contenders=len(waits))
            else:
                debt = rule.repay(
                    debt=debt, waiting=c in waits, grants=grants, cycle=cycle, last_cycle=last_cycle
                )
            debts[c] = clamp(debt, 4)
        streak, last, last_cycle = min(streak + 1, 3) if winner == last else 1, winner, cycle


def ahead(rule):
    entries, wasted, loads, last_target, target = defaultdict(lambda: (0, 0, 0, 0)), 0, 0, 0, None
    while True:
        pc, address = yield target
        entry = rule.entry(pc=pc, address=address) % 4
        before, last_step, stride, trust = entries[entry]
        step, loads = address - before, loads + 1
        wasted = clamp(wasted + (-1 if step == stride else 2), 7)
        trust = clamp(rule.trust(trust=trust, same=step == stride, step=step), 5)
        if rule.retrain(trust=trust, step=step, last_step=last_step):
            stride = step
        entries[entry] = address, step, stride, trust
        seen = {"address": address, "stride": stride, "trust": trust, "wasted": wasted, "loads": loads}
        target = (address + stride * rule.distance(**seen)) % 0x1000
        if trust >= 2 and stride and rule.allow(target=target, last_target=last_target, **seen):
            last_target = target
        else:
            target = None


def mixer(rule):
    inside, carry, left, last_s, word = False, 0, 0, 0, None
    while True:
        source, target = yield word
        word = 0
        for i in range(4):
            place = 1 << rule.shift(i=i)
            seen = {"s": source // place % 16, "d": target // place % 16, "left": left, "last_s": last_s}
            inside = inside != bool(rule.toggle(**seen))
            total = carry + (rule.inside if inside else rule.outside)(**seen)
            left = seen["d"] if rule.skip(**seen) else min(total // 4, 15)
            carry, last_s, word = rule.carry(total=total, carry=carry, i=i), seen["s"], word + left * place


def decoder(rule):
    level, before, step, last_code, sample = 0, 0, 0, 0, None
    while True:
        code = yield sample
        delta = rule.delta(code=code, size=(4, 5, 6, 7)[step % 4] * 2 ** (step // 4))
        level, before = rule.limit(total=rule.predict(level=level, before=before) + delta), level
        surprise = rule.surprise(code=code, last_code=last_code, level=level, before=before)
        step, last_code = clamp(step + int(rule.adapt()[code % 8]) - 2 + surprise, 23), code
        sample = level // 2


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
        backoff, taken_at, last_due = clamp(rule.backoff(backoff=backoff, **seen), 6), cycle, due
        due, last, following, cycle = yield True
