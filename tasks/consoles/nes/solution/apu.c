/* The frame sequencer, and the four channels that it drives. */
#include "nes.h"

static const uint8_t LENGTHS[32] = {10, 254, 20, 2,  40, 4,  80, 6,  160, 8,  60, 10, 14, 12, 26, 14,
                                    12, 16,  24, 18, 48, 20, 96, 22, 192, 24, 72, 26, 16, 28, 32, 30};
static const uint16_t NOISE_PERIODS[16] = {4, 8, 16, 32, 64, 96, 128, 160, 202, 254, 380, 508, 762, 1016, 2034, 4068};
static const uint8_t DUTIES[4] = {0x02, 0x06, 0x1e, 0xf9}; /* bit n is step n */

enum { QUARTER = 1, HALF = 2, FLAG = 4, WRAP = 8 };
static const struct Step { int count, what; } STEPS[2][6] = {
    {{7457, QUARTER}, {14913, QUARTER | HALF}, {22371, QUARTER}, {29828, FLAG}, {29829, QUARTER | HALF | FLAG}, {29830, FLAG | WRAP}},
    {{7457, QUARTER}, {14913, QUARTER | HALF}, {22371, QUARTER}, {37281, QUARTER | HALF}, {37282, WRAP}},
};

typedef struct {
    uint8_t control, sweep, mode; /* as written */
    unsigned period, step;        /* the noise channel's step is its shift register */
    Time tick_at;
    bool enabled, restart, sweep_reload;
    int length, decay, divider, sweep_divider, linear;
    /* A clock does not see what was written in the cycle before it. */
    Time control_at, length_at;
    uint8_t control_before, length_before;
} Channel;

uint8_t samples[CHANNELS][MAX_SAMPLES];
struct Sequencer sequencer;
static Channel channels[4];
static Time done;

static Time next_step_at(void) { return sequencer.origin + STEPS[sequencer.five_steps][sequencer.step].count; }

static void plan(void) { sequencer.due = earlier(next_step_at(), earlier(sequencer.restart_at, sequencer.clear_at)); }

void apu_power_on(void) {
    sequencer = (struct Sequencer){.restart_at = NEVER, .clear_at = NEVER};
    for (int i = 0; i < 4; i++) channels[i] = (Channel){.step = i == NOISE};
    done = -1;
    plan();
}

static int sweep_target(int index) {
    Channel *c = &channels[index];
    int change = c->period >> (c->sweep & 7);
    return c->sweep & 8 ? c->period - change - (index == PULSE1) : c->period + change;
}

static bool muted(int index) { return channels[index].period < 8 || sweep_target(index) > 0x7ff; }

static int volume(Channel *c) { return !c->length ? 0 : c->control & 0x10 ? c->control & 15 : c->decay; }

INLINE void run_timer(int index, Channel *c, unsigned period, bool moving, Time cycle) {
    if (cycle < c->tick_at) return;
    uint32_t late = cycle - c->tick_at, ticks = late < period ? 1 : late / period + 1;
    c->tick_at += ticks * period;
    if (index != NOISE) c->step += moving ? ticks : 0;
    else
        for (int tap = c->mode & 0x80 ? 6 : 1; ticks;) {
            int now = earlier(ticks, 15 - tap); /* this many feedback bits are known already */
            c->step = (c->step >> now | (c->step ^ c->step >> tap) << (15 - now)) & 0x7fff;
            ticks -= now;
        }
}

/* Between two writes or clocks, nothing in a channel changes but its step. */
INLINE void run_channel(int index, Time cycle) {
    Channel c = channels[index];
    unsigned period = index == NOISE ? NOISE_PERIODS[c.mode & 15] : (c.period + 1) * (index == TRIANGLE ? 1 : 2);
    bool moving = index != TRIANGLE || (c.length && c.linear);
    int level = index <= PULSE2 && muted(index) ? 0 : volume(&c), duty = DUTIES[c.control >> 6];
    for (Time i = first_sample_after(done); i * SAMPLE_CYCLES <= cycle; i++) {
        run_timer(index, &c, period, moving, i * SAMPLE_CYCLES);
        samples[index][i] = index == TRIANGLE ? (c.step & 16 ? c.step : ~c.step) & 15
                            : index == NOISE  ? (~c.step & 1) * level
                                              : (duty >> (c.step & 7) & 1) * level;
    }
    run_timer(index, &c, period, moving, cycle);
    channels[index].step = c.step, channels[index].tick_at = c.tick_at;
}

static void run_channels(Time cycle) {
    if (cycle <= done) return;
    run_channel(PULSE1, cycle), run_channel(PULSE2, cycle), run_channel(TRIANGLE, cycle), run_channel(NOISE, cycle);
    done = cycle;
}

static void clock_envelope(Channel *c) {
    if (c->restart) c->restart = false, c->decay = 15, c->divider = c->control & 15;
    else if (c->divider) c->divider--;
    else c->divider = c->control & 15, c->decay = c->decay ? c->decay - 1 : c->control & 0x20 ? 15 : 0;
}

static void clock_linear_counter(Channel *c) {
    c->linear = c->restart ? c->control & 0x7f : c->linear - (c->linear > 0);
    if (!(c->control & 0x80)) c->restart = false;
}

static void clock_length(int index, Time cycle) {
    Channel *c = &channels[index];
    bool halted = (c->control_at == cycle - 1 ? c->control_before : c->control) & (index == TRIANGLE ? 0x80 : 0x20);
    if (c->length_at == cycle - 1) {
        if (!c->length_before) return;
        c->length = c->length_before;
    }
    if (c->length && !halted) c->length--;
}

static void clock_sweep(int index) {
    Channel *c = &channels[index];
    if (!c->sweep_divider && c->sweep & 0x80 && c->sweep & 7 && !muted(index)) c->period = sweep_target(index);
    if (!c->sweep_divider || c->sweep_reload) c->sweep_divider = c->sweep >> 4 & 7, c->sweep_reload = false;
    else c->sweep_divider--;
}

static void clock_channels(int what, Time cycle) {
    if (!(what & QUARTER) || sequencer.clocked_at == cycle - 1) return;
    sequencer.clocked_at = cycle;
    run_channels(cycle - 1);
    for (int i = 0; i < 4; i++) {
        (i == TRIANGLE ? clock_linear_counter : clock_envelope)(&channels[i]);
        if (what & HALF) clock_length(i, cycle);
        if (what & HALF && i <= PULSE2) clock_sweep(i);
    }
}

void apu_run(Time cycle) {
    for (Time now; (now = sequencer.due) <= cycle; plan()) {
        if (now == sequencer.clear_at) sequencer.flag = false, sequencer.clear_at = NEVER;
        if (now == next_step_at()) {
            int what = STEPS[sequencer.five_steps][sequencer.step++].what;
            clock_channels(what, now);
            if (what & FLAG) sequencer.flag = !(what & WRAP && sequencer.inhibit);
            if (what & WRAP) sequencer.origin = now, sequencer.step = 0;
        }
        if (now == sequencer.restart_at) {
            sequencer.origin = now, sequencer.step = 0, sequencer.restart_at = NEVER;
            sequencer.five_steps = sequencer.next_five_steps;
            if (sequencer.five_steps) clock_channels(QUARTER | HALF, now);
        }
    }
    run_channels(cycle);
}

uint8_t apu_read_status(void) {
    uint8_t status = dmc.irq << 7 | sequencer.flag << 6 | (dmc.remaining > 0) << 4;
    for (int i = 0; i < 4; i++) status |= (channels[i].length > 0) << i;
    if (sequencer.flag) sequencer.clear_at = (bus.cycle + 2) & ~1, plan();
    return status;
}

static void write_channel(int index, int reg, uint8_t value) {
    Channel *c = &channels[index];
    if (reg == 0) c->control_before = c->control, c->control_at = bus.cycle, c->control = value;
    if (reg == 1) c->sweep = value, c->sweep_reload = true;
    if (reg == 2) c->period = (c->period & 0x700) | value, c->mode = value;
    if (reg != 3) return;
    c->period = (c->period & 0xff) | (value & 7) << 8;
    c->restart = true;
    if (index <= PULSE2) c->step = 0;
    if (c->enabled) c->length_before = c->length, c->length_at = bus.cycle, c->length = LENGTHS[value >> 3];
}

void apu_write(int reg, uint8_t value) {
    if (reg >= 0x10 && reg < 0x14) return dmc_write(reg & 3, value);
    run_channels(bus.cycle);
    if (reg < 0x10) {
        write_channel(reg >> 2, reg & 3, value);
    } else if (reg == 0x15) {
        for (int i = 0; i < 4; i++)
            if (!(channels[i].enabled = value >> i & 1)) channels[i].length = 0;
        dmc_enable(value & 0x10);
    } else {
        sequencer.next_five_steps = value & 0x80;
        sequencer.inhibit = value & 0x40;
        if (sequencer.inhibit) sequencer.flag = false;
        sequencer.restart_at = (bus.cycle + 4) & ~1;
        plan();
    }
}
