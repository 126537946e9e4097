#include "digest.h"
#include "genesis.h"
#include "protocol.h"

enum { CHANNELS = FM_CHANNELS + PSG_CHANNELS, FRAME_INTERRUPT_AT = 788 };

static const char *const CHANNEL_NAMES[CHANNELS] = {"fm1", "fm2",   "fm3",   "fm4",   "fm5",
                                                    "fm6", "tone1", "tone2", "tone3", "noise"};

static uint32_t rom_used;
static Time now;

static void reset_machine(void) {
    memset(memory + RAM_SIZE, 0, rom_used);
    rom_used = film = now = 0;
    pads_power_on();
}

static void store_byte(uint32_t address, uint8_t value) {
    memory[RAM_SIZE + address] = value;
    if (address >= rom_used) rom_used = address + 1;
}

static uint8_t load_byte(uint32_t address) { return memory[address & 0xffff]; }

static void set_field(const char *name, const char *value) {
    if (!strcmp(name, "film")) film = parse_number(value);
    else pads_press(!strcmp(name, "pad2"), parse_number(value));
}

static void print_sound(const char *name) {
    char kind[16];
    unsigned first, count;
    sscanf(name, "%15[^:]:%x:%x", kind, &first, &count);
    bool all = !strcmp(kind, "sound");
    uint64_t sound = 0;
    for (int channel = 0; channel < CHANNELS; channel++) {
        if (!all && strcmp(kind, CHANNEL_NAMES[channel])) continue;
        for (unsigned at = first, length; at < first + count; at += length) {
            bool fm = channel < FM_CHANNELS;
            const void *piece = fm ? (const void *)(fm_chunk(channel, at / CHUNK) + at % CHUNK)
                                   : psg_chunk(channel - FM_CHANNELS, at / CHUNK) + at % CHUNK;
            length = MIN(CHUNK - at % CHUNK, first + count - at);
            if (all) sound = digest(sound, piece, length << fm);
            else print_bytes(piece, length << fm);
        }
    }
    if (all) print_number(sound);
}

static void print_field(const char *name) {
    if (!strcmp(name, "film")) print_number(film);
    else if (!strcmp(name, "screen")) print_bytes((const uint8_t *)screen, sizeof screen);
    else print_sound(name);
}

static void run_line(int line) {
    if (line == HEIGHT) m68k_run(now + FRAME_INTERRUPT_AT), vdp_raise_frame_interrupt();
    now += LINE;
    m68k_run(now), z80_catch_up(now);
    vdp_start_line((line + 1) % LINES, now);
}

static void run_steps(uint32_t count) {
    if (!now) bus_power_on(), vdp_power_on(), fm_power_on(), psg_power_on(), m68k_power_on(), vdp_start_line(HEIGHT, 0);
    for (uint32_t line = 0; line < count * LINES; line++) run_line((HEIGHT + line) % LINES);
}
