/* The version register, and two pads of six buttons. */
#include "genesis.h"

enum { VERSION = 0xa0, SELECT = 0x40, PATIENCE = 80000 };

static struct Pad {
    unsigned buttons;
    uint8_t data, outputs, falls;
    Time last_fall;
} pads[2];

void pads_power_on(void) { memset(pads, 0, sizeof pads); }

void pads_press(int pad, unsigned buttons) { pads[pad].buttons = buttons; }

static bool selected(const struct Pad *pad) { return (pad->data | ~pad->outputs) & SELECT; }

static int falls(struct Pad *pad, Time now) { return now - pad->last_fall > PATIENCE ? 0 : pad->falls; }

static uint8_t lines_from(struct Pad *pad, Time now) {
    unsigned up = ~pad->buttons, count = falls(pad, now);
    if (selected(pad)) return SELECT | (up & 0x30) | ((count == 3 ? up >> 8 : up) & 15);
    return SELECT | (up >> 2 & 0x30) | (count == 3 ? 0 : count == 4 ? 15 : up & 3);
}

uint8_t pads_read(int port, Time now) {
    if (port == 4 || port == 5) return pads[port - 4].outputs;
    if (port != 1 && port != 2) return port ? 0 : VERSION;
    struct Pad *pad = &pads[port - 1];
    uint8_t driven = pad->outputs | 0x80;
    return (pad->data & driven) | (lines_from(pad, now) & ~driven);
}

void pads_write(int port, uint8_t value, Time now) {
    if (port % 3 == 0 || port > 5) return;
    struct Pad *pad = &pads[port % 3 - 1];
    bool before = selected(pad);
    *(port < 3 ? &pad->data : &pad->outputs) = value;
    if (before && !selected(pad)) pad->falls = falls(pad, now) + 1, pad->last_fall = now;
}
