/* The PSG. Each channel is played from a log of its own writes, from one turn of its wave to the next. */
#include "genesis.h"

enum { NOISE = 3, PERIOD = 0, ATTENUATION = 1, WHITE = 4, SEED = 0x8000 };

typedef struct {
    uint16_t setting, shifter;
    uint8_t volume, chunk[CHUNK + 16];
    bool high;
    uint64_t next_turn; /* counting ticks from 1 */
    uint32_t played_writes, chunks, write_count;
} Channel;

static Channel channels[PSG_CHANNELS];
static SoundWrite logs[PSG_CHANNELS][MOST_WRITES];
static uint16_t registers[8];
static uint32_t chosen, beat;

static void restart(Channel *c) { *c = (Channel){.write_count = c->write_count, .shifter = SEED, .next_turn = 1}; }

void psg_power_on(void) {
    memset(registers, 0, sizeof registers), chosen = beat = 0;
    for (Channel *c = channels; c < channels + PSG_CHANNELS; c++) c->write_count = 0, restart(c);
}

void psg_write(uint8_t value, Time now) {
    if (value & 0x80) chosen = value >> 4 & 7;
    uint16_t *setting = &registers[chosen];
    *setting = value & 0x80 ? (*setting & 0x3f0) | (value & 15) : (value & 63) << 4 | (*setting & 15);
    beat = beat_of_write(now, beat);
    Channel *c = &channels[chosen / 2];
    if (c->write_count < MOST_WRITES) logs[chosen / 2][c->write_count++] = (SoundWrite){beat, chosen % 2, *setting};
}

static void turn(Channel *c, bool noise) {
    c->next_turn += noise ? 16 << (c->setting & 3) : c->setting ?: 1;
    if ((c->high = !c->high) && noise)
        c->shifter = c->shifter >> 1 | ((c->setting & WHITE ? c->shifter ^ c->shifter >> 3 : c->shifter) & 1) << 15;
}

/* There are 21 ticks to 5 samples. */
static uint32_t sample_after(uint64_t tick) { return (5 * tick + 20) / 21; }

static void play(Channel *c, bool noise, uint8_t *out, uint32_t now, uint32_t to) {
    for (uint32_t until; now < to; out += until - now, now = until) {
        while ((until = sample_after(c->next_turn)) <= now) turn(c, noise);
        until = MIN(until, to);
        uint8_t level = (noise ? c->shifter & 1 : c->high) * c->volume;
        for (uint32_t n = 0; n < until - now; n += 16) memset(out + n, level, 16);
    }
}

static void play_chunk(Channel *c, const SoundWrite *log, bool noise) {
    for (uint32_t start = c->chunks++ * CHUNK, now = start, until; now < start + CHUNK; now = until) {
        const SoundWrite *next = log + c->played_writes;
        if (c->played_writes < c->write_count && 3 * next->beat == now) {
            if (next->address == ATTENUATION) c->volume = 15 - (next->value & 15);
            else c->setting = next->value, c->shifter = SEED;
            c->played_writes++, next++;
        }
        until = c->played_writes < c->write_count ? MIN(start + CHUNK, 3 * next->beat) : start + CHUNK;
        play(c, noise, c->chunk + (now - start), now, until);
    }
}

const uint8_t *psg_chunk(int channel, uint32_t number) {
    Channel *c = &channels[channel];
    if (number + 1 < c->chunks) restart(c);
    while (c->chunks <= number) play_chunk(c, logs[channel], channel == NOISE);
    return c->chunk;
}
