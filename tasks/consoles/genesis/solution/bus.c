/* Both processors' memory maps, and who may use whose bus. */
#include "genesis.h"

enum { Z80_DELAY = 3 * Z80_CYCLE, M68K_DELAY = 10 * M68K_CYCLE, Z80_INTERRUPT_STARTS = 788, Z80_INTERRUPT_ENDS = LINE };

uint8_t memory[RAM_SIZE + ROM_SIZE];
static bool requested, in_reset, z80_is_running;
static uint32_t bank;
static Time z80_time, m68k_bus_free;

void bus_power_on(void) {
    memset(memory, 0, RAM_SIZE), memset(z80_ram, 0, sizeof z80_ram);
    in_reset = true, requested = false, bank = z80_time = m68k_bus_free = 0;
    z80_reset();
}

void z80_catch_up(Time now) {
    if (z80_is_running) return;
    if (requested || in_reset) z80_time = MAX(z80_time, now);
    z80_is_running = true;
    while (z80_time < now) {
        Time in_frame = z80_time % FRAME;
        Time change = in_frame < Z80_INTERRUPT_STARTS ? Z80_INTERRUPT_STARTS
                      : in_frame < Z80_INTERRUPT_ENDS ? Z80_INTERRUPT_ENDS
                                                      : FRAME;
        z80_time = z80_run(z80_time, MIN(now, z80_time - in_frame + change), change == Z80_INTERRUPT_ENDS);
    }
    z80_is_running = false;
}

static bool is_vdp(uint32_t address) { return (address & 0xffffe0) == 0xc00000; }

static uint16_t part_of(uint16_t word, uint32_t address, int size) {
    return size == 2 ? word : address & 1 ? word & 255 : word >> 8;
}

static uint16_t read_at(uint32_t address, int size, Time now) {
    if (address < ROM_SIZE || address >= 0xe00000)
        return part_of(word_at(memory + (address < ROM_SIZE ? RAM_SIZE + (address & ~1) : address & 0xfffe)), address,
                       size);
    if (is_vdp(address)) return part_of(vdp_read(address & 0x1c, now), address, size);
    if ((address & 0xffffe0) == 0xa10000) return part_of(pads_read(address >> 1 & 15, now) * 0x101, address, size);
    bool granted = requested && !in_reset;
    if ((address & ~1) == 0xa11100) return part_of(!granted << 8, address, size);
    if (address >> 16 == 0xa0 && granted) return part_of(z80_bus_read(address & 0x7fff, &now) * 0x101, address, size);
    return 0;
}

static void write_at(uint32_t address, uint16_t value, int size, Time now) {
    uint8_t first_byte = size == 2 ? value >> 8 : value;
    if (address >= 0xe00000) {
        memory[address & 0xffff] = first_byte;
        if (size == 2) memory[(address | 1) & 0xffff] = value;
    } else if (is_vdp(address) && address & 0x10) {
        z80_catch_up(now);
        if (size == 2 || address & 1) psg_write(value, now);
    } else if (is_vdp(address)) {
        Time done = vdp_write(address & 0x1c, size == 2 ? value : (value & 255) * 0x101, now);
        if (done > now) z80_catch_up(now), m68k_wait(done - now), m68k_bus_free = done;
    } else if ((address & 0xffffe0) == 0xa10000) pads_write(address >> 1 & 15, value, now);
    else if (address == 0xa11100) z80_catch_up(now), requested = first_byte & 1;
    else if (address == 0xa11200) {
        z80_catch_up(now);
        if ((in_reset = !(first_byte & 1))) z80_reset();
    } else if (address >> 16 == 0xa0 && requested && !in_reset) z80_bus_write(address & 0x7fff, first_byte, &now);
}

uint16_t bus_read(uint32_t address, int size) { return read_at(address, size, m68k_now()); }

void bus_write(uint32_t address, uint16_t value, int size) { write_at(address, value, size, m68k_now()); }

/* The Z80 takes the 68000's bus for one byte. Returns the address there. */
static uint32_t borrow_bus(uint16_t address, Time *now) {
    *now = MAX(*now, m68k_bus_free) + Z80_DELAY;
    m68k_wait(M68K_DELAY);
    return address >= 0x8000 ? bank << 15 | (address & 0x7fff) : 0xc00000 | (address & 0x1f);
}

uint8_t z80_bus_read(uint16_t address, Time *now) {
    if (address < 0x4000) return z80_ram[address & 0x1fff];
    if (address < 0x6000) return fm_status(*now);
    if (address < 0x7f00) return 0xff;
    uint32_t there = borrow_bus(address, now);
    return read_at(there, 1, *now);
}

void z80_bus_write(uint16_t address, uint8_t value, Time *now) {
    if (address < 0x4000) z80_ram[address & 0x1fff] = value;
    else if (address < 0x6000) fm_write(address & 3, value, *now);
    else if (address < 0x6100) bank = bank >> 1 | (value & 1) << 8;
    else if (address >= 0x7f00) {
        uint32_t there = borrow_bus(address, now);
        write_at(there, value, 1, *now);
    }
}
