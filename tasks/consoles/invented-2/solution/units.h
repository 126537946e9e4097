/* The nine units that the specification leaves out. Each sees only its arguments and its own state. */
#include <stdbool.h>

typedef long long num;
typedef struct { num mode, count; } Governor;

enum { AND, RTI, MIX, ADD, ST, SET, BNZ, BMI, LD, OUT, EXT, JUMP, IN, ROT, MUL, ADDI };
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
    num x = (pick(mode, min(a, b), pick(a & 1, b, a)));
    u.multiplier.last = x;
    u.multiplier.product = a * b & 0xffff;
    x = (pick((x >> 8) == (last >> 8), x & 255, x));
    num work = (ones(x ^ (x << 1))), event = (a * b > 0xffff);
    govern(&u.multiplier.governor, mode ? event : event, 1, 9);
    return (1 + ((3 * work) >> 2)) + (((a * b) & 0xffff) < product);
}

/* Blends four pixels in quarters, and carries the remainder on. */
static num mixer(num source, num target) {
    num word = 0;
    for (num i = 0; i < 4; i++) {
        num mode = u.mixer.governor.mode, left = u.mixer.left, last_s = u.mixer.last_s, carry = u.mixer.carry;
        num shift = (4 * i), s = source >> shift & 15, d = target >> shift & 15;
        num total = carry + (3 * (15 - s) + d);
        num pixel = (s == left) ? d : total >> 2, event = (s > d);
        u.mixer.carry = (pick(mode, total & 3, ((total & 3) + carry) >> 1)), u.mixer.left = pixel, u.mixer.last_s = s;
        govern(&u.mixer.governor, mode ? (event == 0) : event, 1, 9);
        word |= pixel << shift;
    }
    return word;
}

/* Adaptive differences: the size of a step doubles every four. */
static num decoder(num code) {
    num mode = u.decoder.governor.mode, level = u.decoder.level, before = u.decoder.before;
    num step = u.decoder.step, last_code = u.decoder.last_code, size = (4 + step % 4) << step / 4;
    num total = (pick(mode, level - (level >> 3), level + ((level - before) >> 1) - (level >> 2))) + (pick(code & 8, -1, 1) * (((2 * (code & 7) + 1) * size) >> 2));
    before = u.decoder.before = level;
    level = u.decoder.level = (max(-2048, min(2047, total)));
    u.decoder.step = clamp(step + (at("01112235", code & 7)) - 2 + (2 * (code == last_code)), 23);
    u.decoder.last_code = code;
    num event = (level > before);
    govern(&u.decoder.governor, mode ? (event == 0) : event, 0, 9);
    return level;
}

/* Lets an interrupt in after a delay, except between certain instructions, or when it has refused too often. */
static num sampler(num due, num last, num next, num cycle) {
    if (!u.sampler.refusals) u.sampler.since = cycle;
    num mode = u.sampler.governor.mode, refusals = u.sampler.refusals++, since = u.sampler.since;
    num backoff = u.sampler.backoff, gap = cycle - u.sampler.taken_at, last_due = u.sampler.last_due;
    num ready = cycle - since >= (2 + 3 * (due & 1)) + backoff;
    if ((!ready || (pick(mode, (last == LD) | (next == ST), (next == IN) | (next == MIX) | (last == ADDI)))) && refusals < 5) return 0;
    u.sampler.backoff = clamp((pick(refusals & 1, backoff + 1, backoff - 1)), 3);
    u.sampler.refusals = 0, u.sampler.taken_at = cycle, u.sampler.last_due = due;
    num event = (gap < 56);
    govern(&u.sampler.governor, mode ? event : event, 0, 13);
    return 1;
}

/* A table of small automata. */
static num predictor(num pc, num backward, num taken) {
    num mode = u.predictor.governor.mode, history = u.predictor.history, last_slot = u.predictor.last_slot;
    num slot = ((pc >> 1) ^ (history & 7)) & 15;
    const char *state = "002 003 114 124 134" + 4 * u.predictor.states[slot];
    num guess = at(state, 0), event = taken;
    if ((pick(mode, slot != last_slot, (backward == 0) | (guess != taken)))) u.predictor.states[slot] = at(state, 1 + taken);
    u.predictor.history = (2 * history + (taken ^ (pc & 1))) & 7;
    u.predictor.last_slot = slot;
    govern(&u.predictor.governor, mode ? event : event, 1, 9);
    return guess;
}

/* Four banks, each of which may keep one row open. They are refreshed in turn. */
static num memory(num address, num write, num cycle) {
    num mode = u.memory.governor.mode, last_write = u.memory.write, last_bank = u.memory.bank;
    num bank = (address >> 4) & 3, row = address >> 9, refreshes = cycle / 125;
    num cycles = (write & (bank != last_bank));
    if (refreshes != u.memory.refreshes) cycles += 3, u.memory.banks[refreshes & 3].open = 0;
    __auto_type b = &u.memory.banks[bank];
    num open = b->open && cycle - b->used <= (pick(mode, 16, 28)), same = row == b->row, event = (open == 0);
    b->open = (write == 0), b->row = row, b->used = cycle;
    u.memory.refreshes = refreshes, u.memory.write = write, u.memory.bank = bank;
    govern(&u.memory.governor, mode ? (event == 0) : event, 0, 9);
    return cycles + (!open ? 3 : same ? 2 : 5);
}

/* Lines age from 0 to 3. An empty way, or else a line of age 3, is replaced: the first from the hand on. */
static num cache(num address, num store) {
    num mode = u.cache.governor.mode, line = address >> 2, ways = 4, way = 0;
    __auto_type set = &u.cache.sets[(line ^ (line >> 2) ^ (line >> 4)) & 3];
    while (way < ways && !(set->full[way] && set->lines[way] == line)) way++;
    num hit = way < ways, last_hit = u.cache.hit, hand = set->hand, evicted = set->evicted;
    if (hit) {
        num age = set->ages[way];
        set->ages[way] = store ? age : (age >> 1);
    } else if (!store) {
        for (way = hand; set->full[way] && set->ages[way] < 3;) {
            way = (way + 1) % ways;
            if (way == hand) for (num each = ways; each--;) set->ages[each]++;
        }
        set->evicted = set->lines[way];
        set->full[way] = true, set->lines[way] = line, set->ages[way] = (pick(mode, pick(last_hit, 1, 2), 3));
        set->hand = 0 % ways;
    }
    if (store) return hit;
    num event = hit;
    govern(&u.cache.governor, mode ? event : event, 0, 13);
    return u.cache.hit = hit;
}

/* Learns strides. Returns whether to read u.ahead.target. */
static num ahead(num pc, num address) {
    __auto_type entry = &u.ahead.entries[pc & 3];
    num mode = u.ahead.governor.mode, last_target = u.ahead.target, trust = entry->trust;
    num step = address - entry->address, last_step = entry->step, same = step == entry->stride;
    trust = entry->trust = clamp((pick(same, trust + 1, trust - 2)), 5);
    if ((step == last_step)) entry->stride = step;
    entry->address = address, entry->step = step;
    num stride = entry->stride, target = (address + stride * (pick(mode, 1 + (trust > 3), 2))) & 0xfff, event = (same == 0);
    govern(&u.ahead.governor, mode ? event : event, 1, 6);
    if (trust < 2 || !((target >> 6) == (address >> 6))) return false;
    u.ahead.target = target;
    return true;
}

/* The best score wins. A channel runs up a debt by winning. `contending` has a bit for each that waits. */
static num arbiter(num contending, const num *waits) {
    num mode = u.arbiter.governor.mode, last = u.arbiter.last, contenders = ones(contending), scores[6];
    num winner = __builtin_ctz(contending);
    for (num channel = 0; contending >> channel; channel++) {
        num waited = waits[channel], score = (pick(mode, at("204635", channel), at("340561", channel))) + (min(waited, 6)) - u.arbiter.debts[channel];
        scores[channel] = 6 * score + (5 - channel);
        if (contending >> channel & 1 && scores[channel] > scores[winner]) winner = channel;
    }
    for (num channel = 0; channel != 6; channel++) {
        num waiting = contending >> channel & 1, debt = u.arbiter.debts[channel];
        u.arbiter.debts[channel] = clamp(channel == winner ? debt + 1 : (debt >> 1), 4);
    }
    num event = (contenders > 2);
    govern(&u.arbiter.governor, mode ? (event == 0) : event, ALL, 13);
    return u.arbiter.last = winner;
}
