#include "digest.h"
#include "nes.h"
#include "protocol.h"

static const char *const CHANNEL_NAMES[CHANNELS] = {"pulse1", "pulse2", "triangle", "noise", "dmc"};

static uint8_t ines[16 + (1 << 20)];
static uint32_t ines_used;
static uint64_t film;
static bool powered;

static void reset_machine(void) {
    memset(ines, 0, ines_used);
    ines_used = film = powered = 0;
    pads_power_on();
}

static void store_byte(uint32_t address, uint8_t value) {
    ines[address] = value;
    if (address >= ines_used) ines_used = address + 1;
}

static uint8_t load_byte(uint32_t address) {
    return address < 0x6000 ? bus.ram[address & 0x7ff] : cartridge.ram[address & 0x1fff];
}

static void set_field(const char *name, const char *value) {
    if (!strcmp(name, "film")) film = parse_number(value);
    else pads_press(!strcmp(name, "pad2"), parse_number(value));
}

static void print_sound(const char *name) {
    char kind[16];
    unsigned first, count;
    sscanf(name, "%15[^:]:%x:%x", kind, &first, &count);
    apu_run(bus.cycle - 1);
    dmc_run(bus.cycle - 1);
    uint64_t sound = 0;
    for (int channel = 0; channel < CHANNELS; channel++) {
        if (!strcmp(kind, CHANNEL_NAMES[channel])) return print_bytes(samples[channel] + first, count);
        sound = digest(sound, samples[channel] + first, count);
    }
    print_number(sound);
}

static void print_field(const char *name) {
    if (!strcmp(name, "film")) print_number(film);
    else if (!strcmp(name, "screen")) print_bytes(video.screen, WIDTH * HEIGHT);
    else print_sound(name);
}

static void run_steps(uint32_t count) {
    if (!powered) {
        bus_power_on();
        cartridge_power_on(ines);
        ppu_power_on();
        apu_power_on();
        dmc_power_on();
        cpu_power_on();
        powered = true;
    }
    while (count--) {
        cpu_run_frame();
        film = digest(film, video.screen, WIDTH * HEIGHT);
    }
}
