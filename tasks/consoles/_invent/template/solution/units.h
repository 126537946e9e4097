/* The nine units that the specification leaves out. Each sees only its arguments and its own state. */
#include <stdbool.h>

typedef long long num;
typedef struct { num mode, count; } Governor;

enum { $opcodes };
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
    num x = $multiplier_operand;
    u.multiplier.last = x;
    u.multiplier.product = a * b & 0xffff;
    x = $multiplier_reuse;
    num work = $multiplier_work, event = $multiplier_event;
    govern(&u.multiplier.governor, mode ? $multiplier_back : event, $multiplier_leak, $multiplier_limit);
    return $multiplier_cycles + $multiplier_extra;
}

/* Blends four pixels in quarters, and carries the remainder on. */
static num mixer(num source, num target) {
    num word = 0;
    for (num i = 0; i < 4; i++) {
        num mode = u.mixer.governor.mode, left = u.mixer.left, last_s = u.mixer.last_s, carry = u.mixer.carry;
        num shift = $mixer_shift, s = source >> shift & 15, d = target >> shift & 15;
        num total = carry + $mixer_blend;
        num pixel = $mixer_skip ? d : total >> 2, event = $mixer_event;
        u.mixer.carry = $mixer_carry, u.mixer.left = pixel, u.mixer.last_s = s;
        govern(&u.mixer.governor, mode ? $mixer_back : event, $mixer_leak, $mixer_limit);
        word |= pixel << shift;
    }
    return word;
}

/* Adaptive differences: the size of a step doubles every four. */
static num decoder(num code) {
    num mode = u.decoder.governor.mode, level = u.decoder.level, before = u.decoder.before;
    num step = u.decoder.step, last_code = u.decoder.last_code, size = (4 + step % 4) << step / 4;
    num total = $decoder_predict + $decoder_delta;
    before = u.decoder.before = level;
    level = u.decoder.level = $decoder_clip;
    u.decoder.step = clamp(step + $decoder_adapt - 2 + $decoder_surprise, 23);
    u.decoder.last_code = code;
    num event = $decoder_event;
    govern(&u.decoder.governor, mode ? $decoder_back : event, $decoder_leak, $decoder_limit);
    return level;
}

/* Lets an interrupt in after a delay, except between certain instructions, or when it has refused too often. */
static num sampler(num due, num last, num next, num cycle) {
    if (!u.sampler.refusals) u.sampler.since = cycle;
    num mode = u.sampler.governor.mode, refusals = u.sampler.refusals++, since = u.sampler.since;
    num backoff = u.sampler.backoff, gap = cycle - u.sampler.taken_at, last_due = u.sampler.last_due;
    num ready = cycle - since >= $sampler_delay + backoff;
    if ((!ready || $sampler_shadow) && refusals < $sampler_patience) return 0;
    u.sampler.backoff = clamp($sampler_backoff, 3);
    u.sampler.refusals = 0, u.sampler.taken_at = cycle, u.sampler.last_due = due;
    num event = $sampler_event;
    govern(&u.sampler.governor, mode ? $sampler_back : event, $sampler_leak, $sampler_limit);
    return 1;
}

/* A table of small automata. */
static num predictor(num pc, num backward, num taken) {
    num mode = u.predictor.governor.mode, history = u.predictor.history, last_slot = u.predictor.last_slot;
    num slot = $predictor_slot & 15;
    const char *state = $predictor_automaton + 4 * u.predictor.states[slot];
    num guess = at(state, 0), event = $predictor_event;
    if ($predictor_learn) u.predictor.states[slot] = at(state, 1 + taken);
    u.predictor.history = (2 * history + $predictor_history) & 7;
    u.predictor.last_slot = slot;
    govern(&u.predictor.governor, mode ? $predictor_back : event, $predictor_leak, $predictor_limit);
    return guess;
}

/* Four banks, each of which may keep one row open. They are refreshed in turn. */
static num memory(num address, num write, num cycle) {
    num mode = u.memory.governor.mode, last_write = u.memory.write, last_bank = u.memory.bank;
    num bank = $memory_bank & 3, row = address >> $memory_row, refreshes = cycle / $memory_refresh;
    num cycles = $memory_turn;
    if (refreshes != u.memory.refreshes) cycles += 3, u.memory.banks[refreshes & 3].open = 0;
    __auto_type b = &u.memory.banks[bank];
    num open = b->open && cycle - b->used <= $memory_timeout, same = row == b->row, event = $memory_event;
    b->open = $memory_keep, b->row = row, b->used = cycle;
    u.memory.refreshes = refreshes, u.memory.write = write, u.memory.bank = bank;
    govern(&u.memory.governor, mode ? $memory_back : event, $memory_leak, $memory_limit);
    return cycles + (!open ? 3 : same ? 2 : 5);
}

/* Lines age from 0 to 3. An empty way, or else a line of age 3, is replaced: the first from the hand on. */
static num cache(num address, num store) {
    num mode = u.cache.governor.mode, line = address >> $cache_line, ways = $cache_ways, way = 0;
    __auto_type set = &u.cache.sets[$cache_set & 3];
    while (way < ways && !(set->full[way] && set->lines[way] == line)) way++;
    num hit = way < ways, last_hit = u.cache.hit, hand = set->hand, evicted = set->evicted;
    if (hit) {
        num age = set->ages[way];
        set->ages[way] = store ? $cache_store : $cache_hit;
    } else if (!store) {
        for (way = hand; set->full[way] && set->ages[way] < 3;) {
            way = (way + 1) % ways;
            if (way == hand) for (num each = ways; each--;) set->ages[each]++;
        }
        set->evicted = set->lines[way];
        set->full[way] = true, set->lines[way] = line, set->ages[way] = $cache_insert;
        set->hand = $cache_hand % ways;
    }
    if (store) return hit;
    num event = $cache_event;
    govern(&u.cache.governor, mode ? $cache_back : event, $cache_leak, $cache_limit);
    return u.cache.hit = hit;
}

/* Learns strides. Returns whether to read u.ahead.target. */
static num ahead(num pc, num address) {
    __auto_type entry = &u.ahead.entries[$ahead_entry & 3];
    num mode = u.ahead.governor.mode, last_target = u.ahead.target, trust = entry->trust;
    num step = address - entry->address, last_step = entry->step, same = step == entry->stride;
    trust = entry->trust = clamp($ahead_trust, 5);
    if ($ahead_retrain) entry->stride = step;
    entry->address = address, entry->step = step;
    num stride = entry->stride, target = (address + stride * $ahead_distance) & 0xfff, event = $ahead_event;
    govern(&u.ahead.governor, mode ? $ahead_back : event, $ahead_leak, $ahead_limit);
    if (trust < 2 || !$ahead_allow) return false;
    u.ahead.target = target;
    return true;
}

/* The best score wins. A channel runs up a debt by winning. `contending` has a bit for each that waits. */
static num arbiter(num contending, const num *waits) {
    num mode = u.arbiter.governor.mode, last = u.arbiter.last, contenders = ones(contending), scores[6];
    num winner = __builtin_ctz(contending);
    for (num channel = 0; contending >> channel; channel++) {
        num waited = waits[channel], score = $arbiter_base + $arbiter_age - u.arbiter.debts[channel];
        scores[channel] = 6 * score + $arbiter_tie;
        if (contending >> channel & 1 && scores[channel] > scores[winner]) winner = channel;
    }
    for (num channel = 0; channel != 6; channel++) {
        num waiting = contending >> channel & 1, debt = u.arbiter.debts[channel];
        u.arbiter.debts[channel] = clamp(channel == winner ? debt + $arbiter_charge : $arbiter_repay, 4);
    }
    num event = $arbiter_event;
    govern(&u.arbiter.governor, mode ? $arbiter_back : event, $arbiter_leak, $arbiter_limit);
    return u.arbiter.last = winner;
}
