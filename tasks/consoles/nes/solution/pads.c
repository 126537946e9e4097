#include "nes.h"

static struct Pad {
    uint8_t buttons, shifter, bit;
    Time read_at;
} pads[2];
static bool strobe, written;
static Time written_takes_effect;

void pads_power_on(void) {
    pads[0] = pads[1] = (struct Pad){.read_at = -NEVER};
    strobe = written = false;
}

void pads_press(int port, uint8_t buttons) { pads[port].buttons = buttons; }

static void settle(void) {
    bool was = strobe;
    if (bus.cycle >= written_takes_effect) strobe = written;
    if (was || strobe)
        for (int port = 0; port < 2; port++) pads[port].shifter = pads[port].buttons;
}

void pads_write(uint8_t value) {
    settle();
    written = value & 1;
    written_takes_effect = (bus.cycle + 1) | 1;
}

uint8_t pads_read(int port) {
    settle();
    struct Pad *pad = &pads[port];
    if (pad->read_at != bus.cycle - 1) {
        pad->bit = pad->shifter & 1;
        pad->shifter = pad->shifter >> 1 | 0x80;
    }
    pad->read_at = bus.cycle;
    return pad->bit;
}
