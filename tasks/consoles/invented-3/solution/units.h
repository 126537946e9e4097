/* The nine units that the specification leaves out. Each sees only its arguments and its own state. */
#include <stdbool.h>

typedef long long num;
typedef struct { num mode, count; } Governor;

enum { RTI, BMI, ROT, JUMP, MUL, OUT, LD, BNZ, ADD, EXT, AND, ADDI, IN, ST, SET, MIX };
enum { ALL = 1000 }; /* a leak that empties any count */

static num min(num a, num b) { return a < b ? a : b; }
static num max(num a, num b) { return a > b ? a : b; }
static num clamp(num value, num top) { return max(0, min(value, top)); }
static num pick(num condition, num a, num b) { return condition ? a : b; }
static num ones(num value) { return __builtin_popcountll(value); }
static num at(const char *digits, num i) { return digits[i] - '0'; }

static struct {
    struct { Governor governor; num last, product; } multiplier;
    struct { Governor governor; num carry, left, last_s; } mixer;
    struct { Governor governor; num level, before, step, last_code; } decoder;
    struct { Governor governor; num refusals, since, backoff, taken_at, last_due; } sampler;
    struct { Governor governor; num states[16], history, last_slot; } predictor;
    struct { Governor governor; struct { num open, row, used; } banks[4]; num refreshes, write, bank; } memory;
    struct { Governor governor; struct { num full[4], lines[4], ages[4], hand, evicted; } sets[4]; num hit; } cache;
    struct { Governor governor; struct { num address, step, stride, trust; } entries[4]; num target; } ahead;
    struct { Governor governor; num debts[6], last; } arbiter;
} u;

static void govern(Governor *governor, num counted, num leak, num limit) {
    governor->count = counted ? governor->count + 1 : max(governor->count - leak, 0);
    if (governor->count == limit) *governor = (Governor){.mode = !governor->mode};
}

static num multiplier(num a, num b) {
    num mode = u.multiplier.governor.mode, last = u.multiplier.last, product = u.multiplier.product;
    num x = b;
    u.multiplier.last = x;
    u.multiplier.product = a * b & 0xffff;
    x = (pick(mode, min(x, max(x - last, last - x)), pick(ones(x ^ last) < ones(x), x ^ last, x)));
    num work = (ones(x & 0x5555) + 2 * ones(x & (x >> 1) & 0x5555)), event = (work > 4);
    govern(&u.multiplier.governor, mode ? event : event, ALL, 6);
    return (2 + (work >> 1)) + (((a * b) & 0xffff) < product);
}

/* Blends four pixels in quarters, and carries the remainder on. */
static num mixer(num source, num target) {
    num word = 0;
    for (num i = 0; i < 4; i++) {
        num mode = u.mixer.governor.mode, left = u.mixer.left, last_s = u.mixer.last_s, carry = u.mixer.carry;
        num shift = (12 - 4 * i), s = source >> shift & 15, d = target >> shift & 15;
        num total = carry + (pick(mode, 2 * (s + max(d, left)), 2 * s + d + left));
        num pixel = ((s == last_s) & (d > 7)) ? d : total >> 2, event = (pixel < left);
        u.mixer.carry = (total & 3), u.mixer.left = pixel, u.mixer.last_s = s;
        govern(&u.mixer.governor, mode ? 1 : event, 0, 6);
        word |= pixel << shift;
    }
    return word;
}

/* Adaptive differences: the size of a step doubles every four. */
static num decoder(num code) {
    num mode = u.decoder.governor.mode, level = u.decoder.level, before = u.decoder.before;
    num step = u.decoder.step, last_code = u.decoder.last_code, size = (4 + step % 4) << step / 4;
    num total = (level - (before >> 2)) + ((((code ^ 8) - 8) * size) >> 1);
    before = u.decoder.before = level;
    level = u.decoder.level = (pick(total > 1023, 1023 + ((total - 1023) >> 2), max(total, -2048)));
    u.decoder.step = clamp(step + (at("01112235", code & 7)) - 2 + (pick(mode, (level < 0) != (before < 0), pick(code + last_code == 0, -3, 0))), 23);
    u.decoder.last_code = code;
    num event = (level < 0);
    govern(&u.decoder.governor, mode ? event : event, ALL, 9);
    return level;
}

/* Lets an interrupt in after a delay, except between certain instructions, or when it has refused too often. */
static num sampler(num due, num last, num next, num cycle) {
    if (!u.sampler.refusals) u.sampler.since = cycle;
    num mode = u.sampler.governor.mode, refusals = u.sampler.refusals++, since = u.sampler.since;
    num backoff = u.sampler.backoff, gap = cycle - u.sampler.taken_at, last_due = u.sampler.last_due;
    num ready = cycle - since >= (pick(mode, 2 + 3 * (due & 1), 6 - ones(due) - ones(due & 9))) + backoff;
    if ((!ready || ((next == IN) | (next == MIX) | (last == ADDI))) && refusals < 5) return 0;
    u.sampler.backoff = clamp((pick(gap < 64, backoff + 2, backoff >> 1)), 3);
    u.sampler.refusals = 0, u.sampler.taken_at = cycle, u.sampler.last_due = due;
    num event = (gap < 56);
    govern(&u.sampler.governor, mode ? (event == 0) : event, 0, 6);
    return 1;
}

/* A table of small automata. */
static num predictor(num pc, num backward, num taken) {
    num mode = u.predictor.governor.mode, history = u.predictor.history, last_slot = u.predictor.last_slot;
    num slot = ((pc ^ (pc >> 3)) * 2 + (history & 1)) & 15;
    const char *state = "002 003 114 124 134" + 4 * u.predictor.states[slot];
    num guess = at(state, 0), event = (guess == taken);
    if ((pick(mode, 1, (backward == 0) | (guess != taken)))) u.predictor.states[slot] = at(state, 1 + taken);
    u.predictor.history = (2 * history + (taken ^ backward)) & 7;
    u.predictor.last_slot = slot;
    govern(&u.predictor.governor, mode ? (event == 0) : event, 0, 13);
    return guess;
}

/* Four banks, each of which may keep one row open. They are refreshed in turn. */
static num memory(num address, num write, num cycle) {
    num mode = u.memory.governor.mode, last_write = u.memory.write, last_bank = u.memory.bank;
    num bank = (address >> 4) & 3, row = address >> 7, refreshes = cycle / 78;
    num cycles = ((last_write != write) & (bank == last_bank));
    if (refreshes != u.memory.refreshes) cycles += 3, u.memory.banks[refreshes & 3].open = 0;
    __auto_type b = &u.memory.banks[bank];
    num open = b->open && cycle - b->used <= (pick(mode, 16, 44)), same = row == b->row, event = (bank == last_bank);
    b->open = 1, b->row = row, b->used = cycle;
    u.memory.refreshes = refreshes, u.memory.write = write, u.memory.bank = bank;
    govern(&u.memory.governor, mode ? 1 : event, 0, 9);
    return cycles + (!open ? 3 : same ? 2 : 5);
}

/* Lines age from 0 to 3. An empty way, or else a line of age 3, is replaced: the first from the hand on. */
static num cache(num address, num store) {
    num mode = u.cache.governor.mode, line = address >> 1, ways = 3, way = 0;
    __auto_type set = &u.cache.sets[(line ^ (line >> 2) ^ (line >> 4)) & 3];
    while (way < ways && !(set->full[way] && set->lines[way] == line)) way++;
    num hit = way < ways, last_hit = u.cache.hit, hand = set->hand, evicted = set->evicted;
    if (hit) {
        num age = set->ages[way];
        set->ages[way] = store ? 3 : (age >> 1);
    } else if (!store) {
        for (way = hand; set->full[way] && set->ages[way] < 3;) {
            way = (way + 1) % ways;
            if (way == hand) for (num each = ways; each--;) set->ages[each]++;
        }
        set->evicted = set->lines[way];
        set->full[way] = true, set->lines[way] = line, set->ages[way] = (pick(mode, 2, pick(line == evicted, 0, 2)));
        set->hand = (hand + 1) % ways;
    }
    if (store) return hit;
    num event = (hit == 0);
    govern(&u.cache.governor, mode ? (event == 0) : event, 0, 13);
    return u.cache.hit = hit;
}

/* Learns strides. Returns whether to read u.ahead.target. */
static num ahead(num pc, num address) {
    __auto_type entry = &u.ahead.entries[(pc >> 1) & 3];
    num mode = u.ahead.governor.mode, last_target = u.ahead.target, trust = entry->trust;
    num step = address - entry->address, last_step = entry->step, same = step == entry->stride;
    trust = entry->trust = clamp((pick(same, trust + 2, trust >> 1)), 5);
    if ((step != 0)) entry->stride = step;
    entry->address = address, entry->step = step;
    num stride = entry->stride, target = (address + stride * (pick(mode, 2, 1 + (trust > 3)))) & 0xfff, event = (step > 0);
    govern(&u.ahead.governor, mode ? (event == 0) : event, 0, 9);
    if (trust < 2 || !((stride > -6) & (stride < 12))) return false;
    u.ahead.target = target;
    return true;
}

/* The best score wins. A channel runs up a debt by winning. `contending` has a bit for each that waits. */
static num arbiter(num contending, const num *waits) {
    num mode = u.arbiter.governor.mode, last = u.arbiter.last, contenders = ones(contending), scores[6];
    num winner = __builtin_ctz(contending);
    for (num channel = 0; contending >> channel; channel++) {
        num waited = waits[channel], score = (at("062413", channel)) + (pick(mode, waited >> 1, waited >> 2)) - u.arbiter.debts[channel];
        scores[channel] = 6 * score + (5 - channel);
        if (contending >> channel & 1 && scores[channel] > scores[winner]) winner = channel;
    }
    for (num channel = 0; channel != 6; channel++) {
        num waiting = contending >> channel & 1, debt = u.arbiter.debts[channel];
        u.arbiter.debts[channel] = clamp(channel == winner ? debt + 2 : (debt >> 1), 4);
    }
    num event = (winner < 2);
    govern(&u.arbiter.governor, mode ? event : event, 0, 9);
    return u.arbiter.last = winner;
}
