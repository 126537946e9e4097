/* The YM2612: its ports and timers, which act at once, and its channels, each played from a log of its own writes. */
#include <math.h>

#include "genesis.h"

enum { LFO = 0x22, MODE = 0x27, KEYS = 0x28, DAC = 0x2a, DAC_ON = 0x2b };
enum { PITCH = 0xa0, OWN_PITCH = 0xa8, WIRING = 0xb0, DEPTHS = 0xb4 };
enum { HOLDS = 1, INVERTED = 4, SHAPED = 8, SHAPE_ENDS = 0x200, FADED = 0x3f0 };
enum { ATTACK, DECAY, SUSTAIN, RELEASE, SILENCE = 1023, NEVER = 0xfff, POWERS = 2 * (2200 + 4 * SILENCE) };

static const uint8_t DETUNE[4][32] = {
    {0},
    {0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 6, 6, 7, 8, 8, 8, 8},
    {1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 6, 6, 7, 8, 8, 9, 10, 11, 12, 13, 14, 16, 16, 16, 16},
    {2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 6, 6, 7, 8, 8, 9, 10, 11, 12, 13, 14, 16, 17, 19, 20, 22, 22, 22, 22},
};
/* In quarters. */
static const uint8_t VIBRATO[8][8] = {
    {0}, {0, 0, 0, 0, 1, 1, 1, 1}, {0, 0, 0, 1, 1, 1, 2, 2}, {0, 0, 1, 1, 2, 2, 3, 3},
    {0, 0, 1, 2, 2, 2, 3, 4}, {0, 0, 2, 3, 4, 4, 5, 6}, {0, 0, 2, 3, 4, 4, 5, 6}, {0, 0, 2, 3, 4, 4, 5, 6},
};
static const uint8_t LFO_PERIODS[] = {108, 77, 71, 67, 62, 44, 8, 5}, TREMOLO_SHIFTS[] = {8, 3, 1, 0};
static const uint8_t SLOW_STEPS[] = {0xaa, 0xba, 0xee, 0xfe}, DOUBLED_STEPS[] = {0, 1, 5, 7};

/* Each operator has its own copy of the channel's settings, since they do not all see a write in the same sample. */
typedef struct {
    uint8_t reg[7], wiring, depths, stage, key_code, rate; /* `reg` is $30 to $90 */
    bool key, was_keyed;
    uint16_t pitch, own_pitch;
    int level, wait;                   /* the envelope moves when the counter has none of the bits of `wait`, */
    unsigned calm_from, calm_span;     /* and only moves, while its level is in this range */
    uint32_t phase, step, attenuation; /* the phase's 20 bits are at the top */
} Operator;

typedef struct {
    Operator op[4];
    uint8_t wiring, lfo, lfo_count, lfo_divider, lfo_seen, dac;
    bool own_pitches, dac_on, calm;
    int ones[2], two, wait; /* operator 1's last two outputs, and operator 2's last */
    const SoundWrite *half_taken;
    uint32_t played_writes, chunks, write_count;
    int16_t chunk[CHUNK];
} Channel;

static Channel channels[FM_CHANNELS];
static SoundWrite logs[FM_CHANNELS][MOST_WRITES];
static uint16_t log_sine[1024]; /* twice the attenuation, plus 1 if negative */
static int16_t powers[POWERS];

static struct {
    uint16_t address;
    uint8_t timer[3], mode, flags, high_pitch[2];
    uint32_t beat;
    Time overflow[2];
} port;

static void restart(Channel *c) {
    uint32_t write_count = c->write_count;
    *c = (Channel){.write_count = write_count, .dac = 0x80};
    for (int n = 0; n < 4; n++) c->op[n] = (Operator){.stage = RELEASE, .level = SILENCE};
}

void fm_power_on(void) {
    memset(&port, 0, sizeof port);
    for (Channel *c = channels; c < channels + FM_CHANNELS; c++) c->write_count = 0, restart(c);
    for (int n = 0; n < 1024; n++) log_sine[n] = 2 * lround(-256 * log2(fabs(sin((n + 0.5) * M_PI / 512)))) + n / 512;
    for (int n = 0; n < 13 * 256; n++) {
        int size = n < 256 ? 4 * lround(1024 * exp2((255 - n) / 256.0)) : powers[2 * (n - 256)] >> 1;
        powers[2 * n] = size, powers[2 * n + 1] = -size;
    }
}

/* Ports and timers */

static Time timer_period(int which) {
    return SAMPLE * (which ? 16 * (256 - port.timer[2]) : 1024 - (port.timer[0] << 2 | (port.timer[1] & 3)));
}

uint8_t fm_status(Time now) {
    for (int which = 0; which < 2; which++)
        for (; port.mode >> which & 1 && port.overflow[which] <= now; port.overflow[which] += timer_period(which))
            port.flags |= port.mode >> 2 & 1 << which;
    return port.flags;
}

static void write_timers(uint8_t value, Time now) {
    fm_status(now);
    if (port.address != MODE) return (void)(port.timer[port.address - 0x24] = value);
    for (int which = 0; which < 2; which++)
        if (value & ~port.mode & 1 << which) port.overflow[which] = now + timer_period(which);
    port.flags &= ~(value >> 4), port.mode = value;
}

static void log_write(int channel, uint16_t value) {
    Channel *c = &channels[channel];
    if (c->write_count < MOST_WRITES)
        logs[channel][c->write_count++] = (SoundWrite){port.beat, port.address & 0xff, value};
}

void fm_write(int which, uint8_t value, Time now) {
    if (!(which & 1)) return (void)(port.address = which << 7 | value);
    int address = port.address, low = address & 3;
    bool changes_mode = (value ^ port.mode) & 0xc0;
    port.beat = beat_of_write(now, port.beat);
    if (address >= 0x24 && address <= MODE) write_timers(value, now);
    if (address == MODE && changes_mode) log_write(2, value);
    else if (address == LFO) for (int channel = 0; channel < FM_CHANNELS; channel++) log_write(channel, value);
    else if (address == DAC || address == DAC_ON) log_write(5, value);
    else if (address == KEYS && (value & 3) != 3) log_write((value & 3) + (value & 4 ? 3 : 0), value);
    else if ((address & 0xff) < 0x30 || low == 3) return;
    else if ((address & 0xf4) == 0xa4) port.high_pitch[address >> 3 & 1] = value & 63;
    else if ((address & 0xfc) != OWN_PITCH) log_write(low + (address >> 8) * 3, port.high_pitch[0] << 8 | value);
    else if (address < 0x100) log_write(2, port.high_pitch[1] << 8 | value);
}

/* Envelopes and pitches */

static int rate_of(const Operator *op, int stage) {
    int base = stage == RELEASE ? 2 * (op->reg[5] & 15) + 1 : op->reg[2 + stage] & 31;
    return base ? MIN(63, 2 * base + (op->key_code >> (3 - (op->reg[2] >> 6)))) : 0;
}

static int sustain_level(const Operator *op) { return op->reg[5] >= 0xf0 ? 992 : (op->reg[5] >> 4) * 32; }

INLINE int shape(const Operator *op) { return op->reg[6] & SHAPED ? op->reg[6] : 0; }

INLINE int heard_level(const Operator *op) {
    return shape(op) & INVERTED && op->was_keyed ? (SHAPE_ENDS - op->level) & SILENCE : op->level;
}

INLINE void update_attenuation(const Channel *c, Operator *op) {
    int wave = 2 * ((c->lfo_seen & 64 ? c->lfo_seen : ~c->lfo_seen) & 63);
    int tremolo = op->reg[3] & 0x80 ? wave >> TREMOLO_SHIFTS[op->depths >> 4 & 3] : 0;
    op->attenuation = 8 * MIN(SILENCE, heard_level(op) + 8 * (op->reg[1] & 127) + tremolo);
}

INLINE int counter_at(uint32_t sample) { return sample < 3 ? 0 : (sample / 3 - 1) % 4095 + 1; }

INLINE int step_size(int rate, int counter) {
    if (rate >= 48) return rate >= 60 ? 8 : 1 << (rate / 4 - 12 + (DOUBLED_STEPS[rate & 3] >> (counter & 3) & 1));
    int shift = 11 - rate / 4;
    return rate && !(counter & ((1 << shift) - 1)) ? SLOW_STEPS[rate & 3] >> (counter >> shift & 7) & 1 : 0;
}

INLINE int moved_level(const Operator *op, int step) {
    return op->level + (op->stage == ATTACK ? ~op->level * step >> 4 : shape(op) ? 4 * step : step);
}

static bool holds_loud(const Operator *op) { return op->key && shape(op) & HOLDS && shape(op) & INVERTED; }

/* All that an envelope can do in one sample. Returns whether the phase starts again. */
static bool run_envelope(const Channel *c, Operator *op, uint32_t sample) {
    int form = shape(op), stage = op->stage;
    bool repeats = form && !(form & HOLDS) && op->level & SHAPE_ENDS, pressed = op->key && !op->was_keyed;
    update_attenuation(c, op);
    if (op->was_keyed && !op->key) op->level = heard_level(op);
    bool starts = pressed || (op->was_keyed && repeats), faded = op->level >= (form ? SHAPE_ENDS : FADED);
    int rate = rate_of(op, starts ? ATTACK : stage), step = sample % 3 == 1 ? step_size(rate, counter_at(sample)) : 0;
    if (starts && rate >= 62) op->level = 0;
    else if (stage == ATTACK && !op->level && !starts) op->stage = DECAY;
    else if (stage == ATTACK) op->level = op->level && op->key && rate < 62 ? moved_level(op, step) : op->level;
    else if (stage == DECAY && !starts && op->level >> 4 == sustain_level(op) >> 4) op->stage = SUSTAIN;
    else if (!starts && !faded) op->level = moved_level(op, step);
    if (starts) op->stage = ATTACK;
    else if (stage != ATTACK && faded && !holds_loud(op)) op->stage = RELEASE, op->level = SILENCE;
    else if (!op->key) op->stage = RELEASE;
    op->was_keyed = op->key;
    return pressed || repeats;
}

/* Returns whether the envelope will do nothing but move, and prepares for that. */
static bool settle(const Channel *c, Operator *op) {
    int form = shape(op), from = op->stage == ATTACK, to = form ? SHAPE_ENDS : from ? SILENCE + 1 : FADED;
    if (op->stage == DECAY && op->level < sustain_level(op) + 16) to = MIN(to, sustain_level(op));
    bool repeats = form && op->key && !(form & HOLDS);
    bool rests = !repeats && op->stage == RELEASE && op->level == SILENCE;
    rests |= !repeats && op->stage == SUSTAIN && op->level >= to && holds_loud(op);
    op->rate = rests ? 0 : rate_of(op, op->stage), op->calm_from = from, op->calm_span = to - from;
    op->wait = !op->rate || (from && op->rate >= 62) ? NEVER : (1 << MAX(0, 11 - op->rate / 4)) - 1;
    update_attenuation(c, op);
    return (rests || op->level - op->calm_from < op->calm_span) && (op->key || op->stage == RELEASE);
}

static void update_pitch(const Channel *c, Operator *op) {
    int pitch = c->own_pitches && op < c->op + 3 ? op->own_pitch : op->pitch;
    int number = pitch & 0x7ff, block = pitch >> 11, top = number >> 7;
    op->key_code = 4 * block + (top < 7 ? 0 : MIN(top - 6, 3));
    int depth = op->depths & 7, place = c->lfo_seen >> 2, quarters = VIBRATO[depth][(place & 8 ? ~place : place) & 7];
    int swing = (number >> 4) * (quarters >> 2) + (quarters & 2 ? number >> 5 : 0) + (quarters & 1 ? number >> 6 : 0);
    swing = swing << MAX(depth - 5, 0) >> 2;
    int detune = DETUNE[op->reg[0] >> 4 & 3][op->key_code];
    uint32_t base =
        (((2 * number + (place & 16 ? -swing : swing)) & 0xfff) << block >> 2) + (op->reg[0] & 0x40 ? -detune : detune);
    op->step = (base & 0x1ffff) * (2 * (op->reg[0] & 15) ?: 1) >> 1 << 12;
}

/* A register is replaced as its slot comes round, which is too late for some operators until the next sample. */
static void take_write(Channel *c, const SoundWrite *write, bool late) {
    int address = write->address, value = write->value, kind = address < 0x30 ? address : address & 0xfc;
    if (kind == LFO) c->lfo = value;
    if (kind == MODE) c->own_pitches = value & 0xc0;
    if (kind == WIRING) c->wiring = value;
    for (int n = 0; n < 4; n++) {
        Operator *op = &c->op[n];
        bool too_soon = n == 0 || (n == 2 && (kind == WIRING || (kind >= 0x30 && kind < PITCH)));
        if (too_soon == late) switch (kind) {
            case KEYS: op->key = value & 16 << n; break;
            case WIRING: op->wiring = value; break;
            case DEPTHS: op->depths = value; break;
            case PITCH: op->pitch = value; break;
            case OWN_PITCH: if (n == (address + 2 - OWN_PITCH) % 3) op->own_pitch = value; break;
            case 0x30 ... 0x9c:
                if (n == ((address >> 1 & 2) | (address >> 3 & 1))) op->reg[(address >> 4) - 3] = value;
        }
        update_pitch(c, op);
    }
    c->calm = false, c->half_taken = late ? NULL : write;
}

/* Playing */

INLINE int operate(const Operator *op, uint32_t *phase, int modulation) {
    int output = powers[log_sine[((*phase >> 22) + modulation) & 1023] + op->attenuation];
    return *phase += op->step, output;
}

INLINE int add_carrier(int sum, int output) { return MAX(-256, MIN(255, sum + (output >> 5))); }

/* One sample. `third` is the algorithm as operator 3 knows it. */
INLINE int sound(const Operator *op, uint32_t phase[4], int ones[2], int *two, int feedback, int third, int algorithm) {
    int old_one = ones[1], old_two = *two;
    int one = operate(op, phase, feedback ? (ones[0] + old_one) >> (10 - feedback) : 0);
    int three = operate(op + 2, phase + 2, ((0x22 >> third & 1 ? old_one : 0) + (third < 3 ? old_two : 0)) >> 1);
    *two = operate(op + 1, phase + 1, 0x79 >> algorithm & 1 ? one >> 1 : 0);
    int into_four = (0x24 >> algorithm & 1 ? one : 0) + (algorithm == 3 ? old_two : 0) + (algorithm < 5 ? three : 0);
    int four = operate(op + 3, phase + 3, into_four >> 1);
    ones[0] = old_one, ones[1] = one;
    if (algorithm < 4) return four >> 5;
    int sum = algorithm == 7 ? add_carrier(one >> 5, three) : three >> 5;
    return add_carrier(algorithm == 4 ? *two >> 5 : add_carrier(sum, *two), four);
}

static void play_one(Channel *c, int16_t *out, uint32_t sample) {
    Operator *op = c->op;
    uint32_t phase[4];
    bool restarts[4];
    for (int n = 0; n < 4; n++) phase[n] = op[n].phase, restarts[n] = run_envelope(c, op + n, sample);
    *out = sound(op, phase, c->ones, &c->two, op[0].wiring >> 3 & 7, op[2].wiring & 7, c->wiring & 7);
    c->calm = true, c->wait = NEVER;
    for (int n = 0; n < 4; n++)
        op[n].phase = restarts[n] ? 0 : phase[n], c->calm &= settle(c, op + n), c->wait &= op[n].wait;
}

/* Plays while the envelopes only move. Returns the sample at which it stopped. */
INLINE uint32_t play_wired(Channel *c, int16_t *out, uint32_t now, uint32_t to, int algorithm) {
    Operator *op = c->op;
    uint32_t phase[4] = {op[0].phase, op[1].phase, op[2].phase, op[3].phase}, tick = now + 2 - (now + 1) % 3;
    int ones[2] = {c->ones[0], c->ones[1]}, two = c->two, feedback = c->wiring >> 3 & 7, counter = counter_at(tick);
    while (now < to) {
        *out++ = sound(op, phase, ones, &two, feedback, algorithm, algorithm);
        if (now++ != tick) continue;
        if (!(counter & c->wait))
#pragma GCC unroll 4
            for (Operator *each = op; each < op + 4; each++) {
                if (counter & each->wait) continue;
                each->level = moved_level(each, step_size(each->rate, counter));
                if (each->level - each->calm_from >= each->calm_span) c->calm = false, to = now;
                update_attenuation(c, each);
            }
        tick += 3, counter = counter == 4095 ? 1 : counter + 1;
    }
    for (int n = 0; n < 4; n++) op[n].phase = phase[n];
    c->ones[0] = ones[0], c->ones[1] = ones[1], c->two = two;
    return now;
}

static bool is_silent(const Channel *c) {
    for (int n = 0; n < 4; n++)
        if (c->op[n].level < SILENCE || c->op[n].key) return false;
    return !(c->ones[0] | c->ones[1] | c->two);
}

static uint32_t play(Channel *c, int16_t *out, uint32_t now, uint32_t to) {
    if (!c->calm) return play_one(c, out, now), now + 1;
    if (is_silent(c)) return memset(out, 0, 2 * (to - now)), to;
    switch (c->wiring & 7) {
#define ALGORITHM(n) case n: return play_wired(c, out, now, to, n);
        ALGORITHM(0) ALGORITHM(1) ALGORITHM(2) ALGORITHM(3) ALGORITHM(4) ALGORITHM(5) ALGORITHM(6) default: ALGORITHM(7)
    }
}

/* Runs the LFO for one sample. Returns for how many, with this one, the operators need hear no more of it. */
static int run_lfo(Channel *c) {
    int period = LFO_PERIODS[c->lfo & 7], changed = c->lfo_seen ^ c->lfo_count;
    c->lfo_seen = c->lfo_count;
    if (changed >> 2 && (c->op[0].depths | c->op[1].depths) & 7) for (int n = 0; n < 4; n++) update_pitch(c, c->op + n);
    if (changed && c->op[0].depths & 0x30) for (int n = 0; n < 4; n++) update_attenuation(c, c->op + n);
    if ((c->lfo_divider & period) == period) c->lfo_divider = 0, c->lfo_count++;
    c->lfo_count &= c->lfo & 8 ? 127 : 0;
    int match = MAX(c->lfo_divider + 1, period);
    while ((match & period) != period) match++;
    return c->lfo_count != c->lfo_seen ? 1 : match - c->lfo_divider;
}

static void play_chunk(Channel *c, const SoundWrite *log) {
    for (uint32_t start = c->chunks++ * CHUNK, now = start, until; now < start + CHUNK; now = until) {
        const SoundWrite *next = log + c->played_writes;
        if (c->half_taken) take_write(c, c->half_taken, true);
        else if (c->played_writes < c->write_count && 3 * next->beat == now) {
            if (next->address == DAC) c->dac = next->value;
            else if (next->address == DAC_ON) c->dac_on = next->value & 0x80;
            else take_write(c, next, false);
            c->played_writes++, next++;
        }
        int16_t *out = c->chunk + (now - start);
        until = now + run_lfo(c);
        until = play(c, out, now,
                     MIN(MIN(until, start + CHUNK), c->played_writes < c->write_count ? 3 * next->beat : until));
        c->lfo_divider += until - now;
        if (c->dac_on) for (uint32_t n = 0; n < until - now; n++) out[n] = 2 * (c->dac - 128);
    }
}

const int16_t *fm_chunk(int channel, uint32_t number) {
    Channel *c = &channels[channel];
    if (number + 1 < c->chunks) restart(c);
    while (c->chunks <= number) play_chunk(c, logs[channel]);
    return c->chunk;
}
