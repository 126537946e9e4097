/* The video chip's ports, DMA, counters and interrupts. */
#include "vdp.h"

enum { DATA_PORT = 0, CONTROL_PORT = 4, COUNTER_PORT = 8 };
enum {
    VRAM_READ = 0,
    VRAM_WRITE = 1,
    CRAM_WRITE = 3,
    VSRAM_READ = 4,
    VSRAM_WRITE = 5,
    CRAM_READ = 8,
    STARTS_DMA = 0x20
};
enum { BLANK_STARTS = 250, PAINTED_AT = 860 };

Vdp vdp;

static struct {
    uint16_t address;
    uint8_t code, line_counter, queued;
    bool half_written, fill_is_next, line_interrupt, frame_interrupt;
    int line;
    Time line_start, busy_until, queue[4]; /* when each of the last four writes leaves the queue */
} port;

void vdp_power_on(void) {
    memset(&vdp, 0, sizeof vdp), memset(&port, 0, sizeof port);
    vdp.lines_drawn = vdp.sprites_moved = vdp.colours_changed = 1;
    picture_power_on();
}

void vdp_start_line(int line, Time now) {
    picture_paint();
    port.line = line, port.line_start = now;
    if (line < HEIGHT) picture_fetch(line);
    if (line > HEIGHT) port.line_counter = vdp.reg[10];
    else if (port.line_counter-- == 0) port.line_counter = vdp.reg[10], port.line_interrupt = true;
}

void vdp_raise_frame_interrupt(void) { port.frame_interrupt = true; }

int vdp_interrupt_level(void) {
    return port.frame_interrupt && vdp.reg[1] & 0x20 ? 6 : port.line_interrupt && vdp.reg[0] & 0x10 ? 4 : 0;
}

void vdp_acknowledge(int level) { *(level == 6 ? &port.frame_interrupt : &port.line_interrupt) = false; }

static int line_at(Time now) { return (now / LINE + HEIGHT) % LINES; }

static bool is_blank(int line) { return !displaying() || (line >= HEIGHT && line != LINES - 1); }

/* When so many of the slots that the picture leaves free have passed. */
static Time after_slots(Time now, int slots) {
    for (int line = line_at(now);; line = (line + 1) % LINES) {
        int per_line = is_blank(line) ? (wide() ? 204 : 166) : wide() ? 18 : 16;
        int rest = LINE - now % LINE, fitting = (rest * per_line + LINE / 2) / LINE;
        if (slots <= fitting) return now + slots * LINE / per_line;
        slots -= fitting, now += rest;
    }
}

static void before_changing_colours(Time now) {
    if (now - port.line_start > PAINTED_AT) picture_paint();
    vdp.colours_changed = true;
}

INLINE void write_vram(uint16_t address, uint8_t value) {
    vdp.vram[address] = value;
    vdp.written[address / 32] = vdp.last_written = vdp.lines_drawn;
    uint16_t in_table = address - sprite_table();
    if (in_table < width() * 2 && !(in_table & 4))
        vdp.sprite_cache[in_table / 8][in_table & 3] = value, vdp.sprites_moved = true;
}

INLINE void write_data(uint16_t value, Time now) {
    switch (port.code & 15) {
    case VRAM_WRITE: write_vram(port.address, value >> 8), write_vram(port.address ^ 1, value); break;
    case CRAM_WRITE: before_changing_colours(now), vdp.cram[port.address >> 1 & 63] = value & 0xeee; break;
    case VSRAM_WRITE: vdp.vsram[port.address >> 1 & 63] = value & 0x7ff; break;
    }
    port.address += vdp.reg[15];
}

static uint16_t read_data(void) {
    uint16_t address = port.address;
    port.address += vdp.reg[15];
    switch (port.code & 15) {
    case VRAM_READ: return word_at(vdp.vram + (address & ~1));
    case CRAM_READ: return vdp.cram[address >> 1 & 63];
    case VSRAM_READ: return vdp.vsram[address >> 1 & 63];
    default: return 0;
    }
}

static int slots_per_word(void) { return (port.code & 15) == VRAM_WRITE ? 2 : 1; }

/* Returns a DMA's length and source, and leaves the registers as its end would. */
static int begin_dma(uint16_t *source) {
    int length = (vdp.reg[20] << 8 | vdp.reg[19]) ?: 0x10000;
    *source = vdp.reg[22] << 8 | vdp.reg[21];
    vdp.reg[19] = vdp.reg[20] = 0, vdp.reg[21] = *source + length, vdp.reg[22] = (*source + length) >> 8;
    return length;
}

/* Moves whole patterns' worth at once, while nothing unusual is in the way. Returns the words that it moved. */
static int transfer_plainly(uint32_t from, int words) {
    uint32_t at = memory_index(from), table = sprite_table(), first = port.address;
    if ((port.code & 15) != VRAM_WRITE || vdp.reg[15] != 2 || first & 1 || at >= sizeof memory) return 0;
    if (first - table < 2u * width()) return 0;
    uint32_t room = MIN((first < table ? table : 0x10000) - first, 0x10000 - (from & 0xffff)),
             bytes = MIN(2u * words, room);
    memcpy(vdp.vram + first, memory + at, bytes);
    for (uint32_t block = first / 32; block <= (first + bytes - 1) / 32; block++)
        vdp.written[block] = vdp.last_written = vdp.lines_drawn;
    port.address += bytes;
    return bytes / 2;
}

static Time transfer(Time now) {
    uint16_t source;
    int length = begin_dma(&source);
    for (int left = length, moved; left; left -= moved, source += moved) {
        uint32_t from = (vdp.reg[23] & 0x7f) << 17 | source << 1, at = memory_index(from);
        if ((moved = transfer_plainly(from, left))) continue;
        write_data(at < sizeof memory ? word_at(memory + at) : bus_read(from, 2), now), moved = 1;
    }
    return after_slots(now, length * slots_per_word());
}

static void fill(uint8_t value, Time now) {
    uint16_t source;
    int length = begin_dma(&source);
    port.busy_until = after_slots(now, length);
    for (; length--; port.address += vdp.reg[15]) write_vram(port.address ^ 1, value);
}

static void copy(Time now) {
    uint16_t source;
    int length = begin_dma(&source);
    port.busy_until = after_slots(now, 2 * length);
    for (; length--; port.address += vdp.reg[15]) write_vram(port.address ^ 1, vdp.vram[source++ ^ 1]);
}

static void set_register(int number, uint8_t value, Time now) {
    if (number > 23 || vdp.reg[number] == value) return;
    if (number <= 1 || number == 7 || number == 12) before_changing_colours(now);
    if (number <= 1) m68k_notice_interrupts();
    if (number == 12) vdp.sprites_moved = true;
    vdp.reg[number] = value;
}

static Time write_control(uint16_t value, Time now) {
    if (!port.half_written) {
        port.address = (port.address & 0xc000) | (value & 0x3fff), port.code = (port.code & 0x3c) | value >> 14;
        if (value >> 14 == 2) set_register(value >> 8 & 31, value, now);
        else port.half_written = true;
        return now;
    }
    port.half_written = false;
    port.address = (port.address & 0x3fff) | value << 14, port.code = (port.code & 3) | (value >> 2 & 0x3c);
    if (!(port.code & STARTS_DMA && vdp.reg[1] & 0x10)) return now;
    if (vdp.reg[23] < 0x80) return transfer(now);
    if (vdp.reg[23] < 0xc0) port.fill_is_next = true;
    else copy(now);
    return now;
}

/* Returns when the queue had room for the word. */
static Time enqueue(Time now) {
    if (is_blank(port.line)) return now;
    Time *oldest = &port.queue[port.queued % 4], newest = port.queue[(port.queued + 3) % 4], room = MAX(now, *oldest);
    port.queued++;
    *oldest = MAX(now, newest) + slots_per_word() * (wide() ? LINE / 18 : LINE / 16);
    return room;
}

Time vdp_write(int which, uint16_t value, Time now) {
    if (which == CONTROL_PORT) return write_control(value, now);
    if (which != DATA_PORT) return now;
    port.half_written = false;
    write_data(value, now);
    if (port.fill_is_next) port.fill_is_next = false, fill(value >> 8, now);
    return enqueue(now);
}

static uint16_t read_status(Time now) {
    int in_line = now % LINE;
    bool empty = now >= port.queue[(port.queued + 3) % 4], full = now < port.queue[port.queued % 4];
    bool busy = port.fill_is_next || now < port.busy_until,
         between_lines = in_line >= BLANK_STARTS && in_line < PAINTED_AT;
    uint16_t status = empty << 9 | full << 8 | port.frame_interrupt << 7 | vdp.sprite_flags;
    vdp.sprite_flags = 0;
    return status | is_blank(line_at(now)) << 3 | between_lines << 2 | busy << 1;
}

uint16_t vdp_read(int which, Time now) {
    if (which >= COUNTER_PORT) return (line_at(now) > 0xea ? line_at(now) - 6 : line_at(now)) << 8;
    port.half_written = false;
    return which == DATA_PORT ? read_data() : read_status(now);
}
