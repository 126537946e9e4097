/* The ten units that the specification leaves out. Each sees only its arguments and its own state. */
#include <string.h>

typedef long long num;

enum { RTI, BMI, ROT, JUMP, MUL, OUT, LD, BNZ, ADD, EXT, AND, ADDI, IN, ST, SET, MIX };

static num min(num a, num b) { return a < b ? a : b; }
static num max(num a, num b) { return a > b ? a : b; }
static num clamp(num value, num top) { return max(0, min(value, top)); }
static num pick(num condition, num a, num b) { return condition ? a : b; }
static num ones(num value) { return __builtin_popcountll(value); }
static num at(const char *digits, num i) { return digits[i] - (digits[i] > '9' ? 'a' - 10 : '0'); }

static struct {
    struct { num last, product; } multiplier;
    struct { num busy[8], heat, last_word; } interlock;
    struct { num states[16], history, last_slot, loop, run, trips, sure; } predictor;
    struct { struct { num lines[4], youth[4], hand, evicted; } sets[4]; num misses, last_hit; } cache;
    struct { struct { num open, row, used, doubt; } banks[4]; num refreshes, last_write, last_bank; } memory;
    struct { num debts[6], last, streak, grants, last_cycle; } arbiter;
    struct { struct { num address, step, stride, trust; } entries[4]; num target, wasted, loads; } ahead;
    struct { num inside, carry, left, last_s; } mixer;
    struct { num level, before, step, last_code; } decoder;
    struct { num refusals, since, backoff, taken_at, last_due; } sampler;
} u;

static num multiplier(num a, num b) {
    num last = u.multiplier.last, product = u.multiplier.product;
    num x = (pick(a & 1, b, a));
    u.multiplier.last = x;
    u.multiplier.product = a * b & 0xffff;
    x = (pick((x >> 8) == (last >> 8), x & 255, x));
    num work = (ones((3 * x) ^ x));
    return (1 + ((3 * work) >> 2)) + ((a * b) >> 24 > 0);
}

static num interlock(num word) {
    num op = word >> 12, d = word >> 9 & 7, s = word >> 6 & 7;
    num last_word = u.interlock.last_word, last_op = last_word >> 12, last_d = last_word >> 9 & 7;
    num both = op == ADD || op == AND || op == MIX || op == MUL;
    num reads_d = both || op == EXT || op == ST || op == BNZ || op == BMI || op == OUT;
    num reads_s = both || op == ADDI || op == ROT || op == LD || op == ST;
    num writes = both || op == SET || op == EXT || op == ADDI || op == ROT || op == LD || op == IN;
    num busy = u.interlock.busy[d];
    num stall = max(reads_d * (max(busy - 1, 0)), reads_s * u.interlock.busy[s]);
    if (reads_d && reads_s && (d % 3 == s % 3)) stall += 1;
    num heat = u.interlock.heat + (ones(word));
    if (heat >= 100) heat = 0, stall += 2;
    for (int r = 0; r < 8; r++) u.interlock.busy[r] = max(u.interlock.busy[r] - 1 - stall, 0);
    if (writes) u.interlock.busy[d] = (pick((op == ADD) | (op == ADDI), 2, pick(op == IN, 3, op != EXT)));
    u.interlock.heat = heat;
    u.interlock.last_word = word;
    return stall;
}

/* A table of small automata, which a counter of one loop's trips may overrule. */
static num predictor(num pc, num backward, num taken) {
    num history = u.predictor.history, last_slot = u.predictor.last_slot;
    num slot = (pc ^ ((history & 3) << 2)) & 15;
    const char *state = "002 003 114 124 134" + 4 * u.predictor.states[slot];
    num guess = at(state, 0);
    if (backward && pc + 1 == u.predictor.loop) {
        num at_end = u.predictor.run == u.predictor.trips;
        if (u.predictor.sure >= 1 && u.predictor.trips > 0) guess = !at_end;
        if (!taken) u.predictor.sure = at_end ? u.predictor.sure + 1 : 0, u.predictor.trips = u.predictor.run;
        u.predictor.run = taken ? u.predictor.run + 1 : 0;
    } else if (backward && (taken == 0)) {
        u.predictor.loop = pc + 1;
        u.predictor.run = taken;
        u.predictor.trips = u.predictor.sure = 0;
    }
    if ((slot != last_slot)) u.predictor.states[slot] = at(state, 1 + taken);
    u.predictor.history = (2 * history + (taken ^ (pc & 1))) & 255;
    u.predictor.last_slot = slot;
    return guess;
}

/* Lines age from 0 to 3, and one of age 3 is replaced. They are kept plus 1, and ages as 3 - age: empty is 0. */
static num cache(num address, num store) {
    num line = address >> 2, ways = 4, way = 0;
    __auto_type set = &u.cache.sets[(line ^ (line >> 2) ^ (line >> 4)) & 3];
    while (way < ways && set->lines[way] != line + 1) way++;
    num hit = way < ways, age = hit ? 3 - set->youth[way] : 0;
    if (store) {
        if (hit) set->youth[way] = 3 - age;
        return hit;
    }
    if (hit) {
        set->youth[way] = 3 - at("0000", age);
    } else {
        num least = 3, hand = set->hand, evicted = set->evicted - 1, last_hit = u.cache.last_hit;
        num misses = ++u.cache.misses;
        for (way = 0; way < ways; way++) least = min(least, set->youth[way]);
        for (way = 0; way < ways; way++) set->youth[way] -= least;
        for (way = hand; set->youth[way];) way = (way + 1) % ways;
        set->evicted = set->lines[way];
        set->lines[way] = line + 1;
        set->youth[way] = 3 - 2;
        set->hand = 0 % ways;
    }
    return u.cache.last_hit = hit;
}

/* Four banks, each with an open row. A bank that doubts that its row will be used again closes it at once. */
static num memory(num address, num write, num cycle) {
    num bank = ((address >> 3) ^ (address >> 6)) & 3, row = address >> 9, cycles = 0;
    num last_write = u.memory.last_write, last_bank = u.memory.last_bank, refreshes = cycle / 78;
    __auto_type b = &u.memory.banks[bank];
    if (refreshes != u.memory.refreshes) cycles += 3, u.memory.banks[refreshes & 3].open = 0;
    if (cycle - b->used > 32) b->open = 0;
    num same = row == b->row, doubt = b->doubt;
    cycles += !b->open ? 2 : same ? 1 : 4;
    b->doubt = clamp((pick(same, doubt - 1, doubt + 2)), 3);
    b->open = b->doubt < 2;
    b->row = row, b->used = cycle;
    u.memory.refreshes = refreshes, u.memory.last_write = write, u.memory.last_bank = bank;
    return cycles + (pick(last_write, bank == last_bank, 0) * 2);
}

/* The best score wins. A channel runs up a debt by winning. `waits` is -1 for one that is not waiting. */
static num arbiter(const num *waits, num cycle) {
    num last = u.arbiter.last, streak = u.arbiter.streak, last_cycle = u.arbiter.last_cycle;
    num grants = ++u.arbiter.grants, contenders = 0, winner = 0, best = 0;
    for (num channel = 0; channel < 6; channel++) {
        num waited = waits[channel], waiting = waited >= 0, debt = u.arbiter.debts[channel];
        if (waiting) {
            num score = at("062413", channel) + (6 * (waited > 3)) - debt;
            if (channel == last) score += (-streak);
            score = 8 * score + channel;
            if (!contenders++ || score > best) best = score, winner = channel;
        }
    }
    for (num channel = 0; channel < 6; channel++) {
        num waiting = waits[channel] >= 0, debt = u.arbiter.debts[channel];
        u.arbiter.debts[channel] = clamp(channel == winner ? debt + 2 : (pick(waiting, debt, debt - 1)), 4);
    }
    u.arbiter.streak = winner == last ? min(streak + 1, 3) : 1;
    u.arbiter.last_cycle = cycle;
    return u.arbiter.last = winner;
}

/* Learns strides. Returns the address to read, or -1. */
static num ahead(num pc, num address) {
    __auto_type entry = &u.ahead.entries[(pc >> 1) & 3];
    num step = address - entry->address, last_step = entry->step, same = step == entry->stride;
    num last_target = u.ahead.target, loads = ++u.ahead.loads, trust = entry->trust;
    num wasted = u.ahead.wasted = same ? max(u.ahead.wasted - 1, 0) : min(u.ahead.wasted + 2, 7);
    trust = entry->trust = clamp((pick(same, trust + 2, trust >> 1)), 5);
    if ((step != 0)) entry->stride = step;
    entry->address = address, entry->step = step;
    num stride = entry->stride, target = (address + stride * (1 + (trust > 3))) & 0xfff;
    if (trust < 2 || !stride || !((wasted < 3) | (loads % 4 == 0))) return -1;
    return u.ahead.target = target;
}

/* Blends four pixels in quarters, and carries the remainder on. Some pixels switch between two blends. */
static num mixer(num source, num target) {
    num word = 0;
    for (num i = 0; i < 4; i++) {
        num shift = (4 * i), s = source >> shift & 15, d = target >> shift & 15;
        num left = u.mixer.left, last_s = u.mixer.last_s, carry = u.mixer.carry;
        u.mixer.inside ^= (s == 15);
        num total = carry + (u.mixer.inside ? (3 * max(s, d) + left) : (2 * s + d + left));
        u.mixer.carry = (total & 3);
        u.mixer.left = (d > s + 9) ? d : min(total >> 2, 15);
        u.mixer.last_s = s;
        word |= u.mixer.left << shift;
    }
    return word;
}

/* Adaptive differences: the size of a step doubles every four. */
static num decoder(num code) {
    num level = u.decoder.level, before = u.decoder.before, step = u.decoder.step;
    num last_code = u.decoder.last_code, size = (4 + step % 4) << step / 4;
    num total = (level - (before >> 2)) + (pick(code & 8, -1, 1) * ((at("012358bf", code & 7) * size) >> 2));
    before = u.decoder.before = level;
    level = u.decoder.level = (pick(total > 1023, 1023 + ((total - 1023) >> 2), max(total, -2048)));
    u.decoder.step = clamp(step + at("11113579", code & 7) - 2 + (-((code ^ last_code) >> 3)), 23);
    u.decoder.last_code = code;
    return level >> 1 & 0xffff;
}

/* Lets an interrupt in after a delay, except between certain instructions, or when it has refused too often. */
static num sampler(num due, num last, num next, num cycle) {
    if (!u.sampler.refusals) u.sampler.since = cycle;
    num refusals = u.sampler.refusals++, since = u.sampler.since, backoff = u.sampler.backoff;
    num gap = cycle - u.sampler.taken_at, last_due = u.sampler.last_due;
    num ready = cycle - since >= (2 + 3 * (due & 1)) + backoff;
    if ((!ready || ((last == next) | (last == OUT) | (last == ROT))) && refusals < 9) return 0;
    u.sampler.backoff = clamp((pick(gap < 48, backoff + 1, 0)), 6);
    u.sampler.refusals = 0, u.sampler.taken_at = cycle, u.sampler.last_due = due;
    return 1;
}
