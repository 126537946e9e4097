#include "nes.h"

enum { NROM = 0, MMC1 = 1, UXROM = 2, CNROM = 3, MMC3 = 4, AXROM = 7, MMC2 = 9 };
enum { ONLY_FIRST, ONLY_SECOND, VERTICAL, HORIZONTAL }; /* in the MMC1's order */
enum { A12_FILTER_DOTS = 9 };

struct Cartridge cartridge;

static struct Board {
    int mapper, prg_kib, chr_kib;
    uint8_t *prg, *chr;
    uint8_t chr_ram[0x2000], nametable_ram[0x800];
    bool ram_writable;
    uint8_t registers[8], select;
    int shifted, shifted_bits; /* MMC1 */
    Time written_at;
    bool latch[2];       /* MMC2: whether each table shows its $FE bank */
    uint8_t count, load; /* MMC3 */
    bool a12;
    Time a12_fell_at;
} board;

/* Negative banks count from the end. */
static void map_prg(uint16_t address, int kib, int bank) {
    for (int at = 0; at < kib; at += 2)
        bus.pages[(address >> 11) + at / 2] = board.prg + ((bank * kib + at) & (board.prg_kib - 1)) * 1024;
}

static void map_chr(uint16_t address, int kib, int bank) {
    for (int at = 0; at < kib; at++)
        cartridge.patterns[(address >> 10) + at] = board.chr + ((bank * kib + at) & (board.chr_kib - 1)) * 1024;
}

static void map_ram(bool readable, bool writable) {
    for (int page = 0; page < 4; page++) bus.pages[12 + page] = readable ? cartridge.ram + page * 0x800 : NULL;
    board.ram_writable = readable && writable;
}

static void mirror(int kind) {
    static const uint8_t halves[4][4] = {{0, 0, 0, 0}, {1, 1, 1, 1}, {0, 1, 0, 1}, {0, 0, 1, 1}};
    for (int i = 0; i < 4; i++) cartridge.nametables[i] = board.nametable_ram + 0x400 * halves[kind][i];
}

void cartridge_power_on(uint8_t *ines) {
    cartridge = (struct Cartridge){.chr_is_ram = !ines[5]};
    board = (struct Board){.mapper = ines[6] >> 4, .prg = ines + 16, .prg_kib = ines[4] * 16, .written_at = -NEVER};
    board.chr = ines[5] ? board.prg + board.prg_kib * 1024 : board.chr_ram;
    board.chr_kib = ines[5] ? ines[5] * 8 : 8;
    cartridge.watches_a12 = board.mapper == MMC3;
    cartridge.watches_patterns = board.mapper == MMC2;
    map_prg(0x8000, 16, 0), map_prg(0xc000, 16, -1), map_chr(0, 8, 0), map_ram(true, true);
    mirror(ines[6] & 1 ? VERTICAL : HORIZONTAL);
    if (board.mapper == MMC1) board.registers[0] = 0x0c;
    if (board.mapper == AXROM) map_prg(0x8000, 32, 0), mirror(ONLY_FIRST);
    if (board.mapper == MMC2) map_prg(0xa000, 8, -3);
}

static void write_mmc1(uint16_t address, uint8_t value) {
    bool follows_a_write = board.written_at == bus.cycle - 1;
    board.written_at = bus.cycle;
    if (value & 0x80) {
        board.registers[0] |= 0x0c;
    } else {
        if (follows_a_write) return;
        board.shifted |= (value & 1) << board.shifted_bits;
        if (++board.shifted_bits < 5) return;
        board.registers[address >> 13 & 3] = board.shifted;
    }
    board.shifted = board.shifted_bits = 0;
    int control = board.registers[0], prg = board.registers[3] & 15;
    mirror(control & 3);
    map_ram(!(board.registers[3] & 0x10), true);
    if (!(control & 8)) map_prg(0x8000, 32, prg >> 1);
    else if (control & 4) map_prg(0x8000, 16, prg), map_prg(0xc000, 16, -1);
    else map_prg(0x8000, 16, 0), map_prg(0xc000, 16, prg);
    if (control & 0x10) map_chr(0, 4, board.registers[1]), map_chr(0x1000, 4, board.registers[2]);
    else map_chr(0, 8, board.registers[1] >> 1);
}

static void map_mmc2_chr(void) {
    for (int table = 0; table < 2; table++) map_chr(table << 12, 4, board.registers[2 * table + board.latch[table]]);
}

static void write_mmc2(uint16_t address, uint8_t value) {
    if (address >= 0xf000) mirror(value & 1 ? HORIZONTAL : VERTICAL);
    else if (address >= 0xb000) board.registers[(address >> 12) - 0xb] = value & 31, map_mmc2_chr();
    else if (address >= 0xa000) map_prg(0x8000, 8, value & 15);
}

void cartridge_see_pattern_read(uint16_t address) {
    int table = address >> 12, within = address & (table ? 0xff8 : 0xfff);
    if (within == 0xfd8 || within == 0xfe8) board.latch[table] = within == 0xfe8, map_mmc2_chr();
}

static void map_mmc3(void) {
    int swap_prg = board.select & 0x40 ? 0x4000 : 0, swap_chr = board.select & 0x80 ? 0x1000 : 0;
    map_prg(0x8000 ^ swap_prg, 8, board.registers[6]);
    map_prg(0xa000, 8, board.registers[7]);
    map_prg(0xc000 ^ swap_prg, 8, -2);
    for (int i = 0; i < 2; i++) map_chr(0x800 * i ^ swap_chr, 2, board.registers[i] >> 1);
    for (int i = 0; i < 4; i++) map_chr((0x1000 + 0x400 * i) ^ swap_chr, 1, board.registers[2 + i]);
}

static void write_mmc3(uint16_t address, uint8_t value) {
    switch (address & 0xe001) {
    case 0x8000: board.select = value, map_mmc3(); break;
    case 0x8001: board.registers[board.select & 7] = value, map_mmc3(); break;
    case 0xa000: mirror(value & 1 ? HORIZONTAL : VERTICAL); break;
    case 0xa001: map_ram(value & 0x80, !(value & 0x40)); break;
    case 0xc000: board.load = value; break;
    case 0xc001: board.count = 0; break;
    case 0xe000: cartridge.irq_enabled = cartridge.irq = false; break;
    case 0xe001: cartridge.irq_enabled = true; break;
    }
}

void cartridge_see_address(uint16_t address, Time dot) {
    bool a12 = address & 0x1000;
    if (board.a12 && !a12) board.a12_fell_at = dot;
    if (!board.a12 && a12 && dot - board.a12_fell_at >= A12_FILTER_DOTS) {
        board.count = board.count ? board.count - 1 : board.load;
        cartridge.irq |= cartridge.irq_enabled && !board.count;
    }
    board.a12 = a12;
}

int cartridge_clocks_until_irq(void) { return board.count ? board.count : board.load + 1; }

void cartridge_write(uint16_t address, uint8_t value) {
    if (address < 0x8000) {
        if (board.ram_writable) cartridge.ram[address & 0x1fff] = value;
        return;
    }
    ppu_catch_up();
    switch (board.mapper) {
    case MMC1: write_mmc1(address, value); break;
    case UXROM: map_prg(0x8000, 16, value); break;
    case CNROM: map_chr(0, 8, value); break;
    case MMC3: write_mmc3(address, value); break;
    case AXROM: map_prg(0x8000, 32, value & 7), mirror(value & 0x10 ? ONLY_SECOND : ONLY_FIRST); break;
    case MMC2: write_mmc2(address, value); break;
    }
    ppu_plan();
}
