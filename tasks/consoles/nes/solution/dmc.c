/* The sample channel. bus.c runs the DMA that it asks for. */
#include "nes.h"

static const uint16_t PERIODS[16] = {428, 380, 340, 320, 286, 254, 226, 214, 190, 160, 142, 128, 106, 84, 72, 54};

struct Dmc dmc;

static Time byte_ends_at(void) { return dmc.tick_at + (dmc.bits - 1) * dmc.period; }

static void plan(void) {
    dmc.due = earlier(earlier(dmc.start_at, dmc.stop_at), dmc.remaining || dmc.phantom ? byte_ends_at() : NEVER);
}

void dmc_power_on(void) {
    dmc = (struct Dmc){.done = -1, .tick_at = 428, .period = 428, .bits = 8, .silent = true, .length = 1,
                       .first_address = 0xc000, .start_at = NEVER, .stop_at = NEVER, .stopped_at = NEVER};
    plan();
}

static void record_until(Time cycle) {
    for (Time i = first_sample_after(dmc.done); i * SAMPLE_CYCLES <= cycle; i++) samples[DMC][i] = dmc.level;
    dmc.done = cycle;
}

static void play_bit(void) {
    int level = dmc.level + (dmc.shifter & 1 ? 2 : -2);
    if (!dmc.silent && level >= 0 && level <= 127) dmc.level = level;
    dmc.shifter >>= 1;
    if (--dmc.bits) return;
    dmc.bits = 8;
    dmc.silent = !dmc.buffer_full;
    dmc.shifter = dmc.buffer;
    dmc.wants_dma |= dmc.buffer_full && (dmc.remaining || dmc.phantom) && dmc.start_at == NEVER;
    dmc.buffer_full = false;
}

void dmc_run(Time cycle) {
    for (; dmc.tick_at <= cycle; dmc.tick_at += dmc.period) {
        record_until(dmc.tick_at - 1);
        play_bit();
    }
    record_until(cycle);
    if (cycle == dmc.stop_at) dmc.remaining = 0, dmc.phantom = false, dmc.stopped_at = cycle, dmc.stop_at = NEVER;
    if (cycle == dmc.start_at) dmc.wants_dma |= !dmc.buffer_full && dmc.remaining, dmc.start_at = NEVER;
    plan();
}

static void rewind_sample(void) { dmc.address = dmc.first_address, dmc.remaining = dmc.length; }

void dmc_take_byte(uint8_t value) {
    dmc_run(bus.cycle);
    dmc.wants_dma = false;
    if (!dmc.remaining) return;
    dmc.buffer = value, dmc.buffer_full = true;
    dmc.address = (dmc.address + 1) | 0x8000;
    if (!--dmc.remaining) {
        if (dmc.loop) rewind_sample();
        else dmc.irq |= dmc.irq_enabled;
    }
    /* The sample's end takes three cycles to reach the DMA unit, which may have asked for more by then. */
    if (!dmc.remaining && byte_ends_at() == bus.cycle + 2) dmc.phantom = true, dmc.stop_at = bus.cycle + 3;
    plan();
}

void dmc_write(int reg, uint8_t value) {
    dmc_run(bus.cycle);
    if (reg == 0) {
        dmc.irq_enabled = value & 0x80, dmc.loop = value & 0x40, dmc.period = PERIODS[value & 15];
        dmc.irq &= dmc.irq_enabled;
    }
    if (reg == 1) dmc.level = value & 0x7f;
    if (reg == 2) dmc.first_address = 0xc000 + value * 64;
    if (reg == 3) dmc.length = value * 16 + 1;
    plan();
}

void dmc_enable(bool enable) {
    dmc_run(bus.cycle);
    dmc.irq = false;
    Time takes_effect = (bus.cycle + 2) | 1;
    if (!enable) dmc.stop_at = earlier(dmc.stop_at, takes_effect);
    else if (!dmc.remaining) rewind_sample(), dmc.start_at = takes_effect;
    plan();
}
