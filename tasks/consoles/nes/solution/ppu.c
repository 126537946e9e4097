#include "ppu.h"

struct Ppu ppu;
struct Video video;
uint64_t plane_pixels[2][256];

static Time now(void) { return ppu.line_began + ppu.dot; }
static bool fetching(void) { return ppu.rendering && (ppu.line < HEIGHT || ppu.line == PRE_RENDER_LINE); }
static void update_nmi(void) { video.nmi = ppu.status & VBLANK && ppu.control & NMI_ENABLED; }

void ppu_power_on(void) {
    ppu = (struct Ppu){.delayed_until = NEVER};
    video = (struct Video){0};
    for (int byte = 0; byte < 256; byte++)
        for (int bit = 0; bit < 8; bit++) {
            plane_pixels[0][byte] |= (uint64_t)(byte >> bit & 1) << 8 * (7 - bit);
            plane_pixels[1][byte] |= (uint64_t)(byte >> bit & 1) << 8 * bit;
        }
}

/* Grey is applied further down the pipeline than the other bits of the mask, so to pixels already drawn. */
static void apply_grey_until(int pixel) {
    if (ppu.mask & GREY)
        for (int i = ppu.grey_from; i < pixel; i++) video.screen[i] &= 0x30;
    ppu.grey_from = pixel;
}

#define REACHES(dot) (from <= (dot) && (dot) < to)
#define WITHIN(first, last, work, ...) \
    if (from <= (last) && to > (first)) work(from > (first) ? from : (first), earlier(to, (last) + 1), ##__VA_ARGS__)

static void render(int from, int to) {
    bool visible = ppu.line < HEIGHT;
    if (REACHES(0) && visible && (ppu.line > 0 || ppu.odd_frame)) put_address(ppu.control << 8, 0);
    WITHIN(1, 256, fetch_tiles, 2);
    if (visible) {
        WITHIN(1, 256, draw_pixels);
        WITHIN(1, 256, search_sprites);
    }
    if (REACHES(256)) ppu.v = next_row(ppu.v);
    if (REACHES(257)) ppu.v = (ppu.v & ~0x41f) | (ppu.t & 0x41f);
    if (!visible && from <= 304 && to > 280) ppu.v = (ppu.v & 0x41f) | (ppu.t & ~0x41f);
    WITHIN(257, 320, fetch_sprites);
    WITHIN(321, 336, fetch_tiles, -40);
    if (REACHES(337)) put_address(0x2000, 337);
}

static void run_span(int from, int to) {
    if (fetching()) render(from, to);
    else if (ppu.line < HEIGHT) WITHIN(1, 256, draw_pixels);
    if (ppu.line < HEIGHT || from > 1) return;
    if (ppu.line == HEIGHT && REACHES(0)) {
        put_address(ppu.v, 0);
        apply_grey_until(WIDTH * HEIGHT);
        ppu.grey_from = 0;
        video.frame_done = true;
    } else if (ppu.line == VBLANK_LINE && REACHES(1)) {
        if (!ppu.vblank_suppressed) ppu.status |= VBLANK;
        ppu.vblank_suppressed = false;
    } else if (ppu.line == PRE_RENDER_LINE) {
        if (REACHES(0)) ppu.status &= ~(HIT | OVERFLOW);
        if (REACHES(1)) ppu.status &= ~VBLANK;
    }
    update_nmi();
}

static bool skips_last_dot(void) {
    bool switches = ppu.delayed == SET_RENDERING && ppu.delayed_until < ppu.line_began + LINE_DOTS;
    return ppu.odd_frame && (switches ? ppu.mask & (BACKGROUND | SPRITES) : ppu.rendering);
}

static void advance(Time dots) {
    while (now() < dots) {
        int length = LINE_DOTS - (ppu.line == PRE_RENDER_LINE && skips_last_dot());
        int to = earlier(dots - ppu.line_began, length);
        run_span(ppu.dot, to);
        ppu.dot = to;
        if (to < length) return;
        ppu.line_began += length, ppu.dot = 0;
        if (++ppu.line > PRE_RENDER_LINE) ppu.line = 0, ppu.odd_frame = !ppu.odd_frame;
    }
}

static uint8_t *palette_entry(uint16_t address) { return &ppu.palette[address & (address & 3 ? 31 : 15)]; }
static uint8_t *nametable_byte(uint16_t address) { return &cartridge.nametables[address >> 10 & 3][address & 0x3ff]; }

static void access_data(bool write, uint8_t value) {
    if (fetching()) {
        ppu.v = next_row(next_column(ppu.v));
        return;
    }
    uint16_t address = ppu.v & 0x3fff;
    if (!write) ppu.buffer = address < 0x2000 ? read_pattern(address) : *nametable_byte(address);
    else if (address >= 0x3f00) *palette_entry(address) = value & 0x3f;
    else if (address >= 0x2000) *nametable_byte(address) = value;
    else if (cartridge.chr_is_ram) cartridge.patterns[address >> 10][address & 0x3ff] = value;
    ppu.v = (ppu.v + (ppu.control & STEP_32 ? 32 : 1)) & 0x7fff;
}

static void finish_delayed(void) {
    if (ppu.delayed == SET_RENDERING) ppu.rendering = ppu.mask & (BACKGROUND | SPRITES);
    else if (ppu.delayed == COPY_ADDRESS) ppu.v = ppu.t;
    else access_data(ppu.delayed == WRITE_DATA, ppu.delayed_value);
    if (!fetching()) put_address(ppu.v, ppu.dot - 1);
    ppu.delayed = NOTHING, ppu.delayed_until = NEVER;
}

static void delay(Delayed what, int dots, uint8_t value) {
    if (ppu.delayed) finish_delayed();
    ppu.delayed = what, ppu.delayed_until = now() + dots, ppu.delayed_value = value;
    video.due = earlier(video.due, ppu.delayed_until);
}

void ppu_run(Time dots) {
    if (dots >= ppu.delayed_until) advance(ppu.delayed_until), finish_delayed();
    advance(dots);
}

void ppu_catch_up(void) { ppu_run(3 * bus.cycle + 2); }

/* A lower bound. A12 rises on the fifth dot of a fetch, and passes the filter once a line, or with tall
 * sprites up to five times; the start of a frame can add two. */
static Time dots_until_mapper_irq(void) {
    int lines = (cartridge_clocks_until_irq() - (ppu.control & BACKGROUND_TABLE ? 4 : 2)) / (ppu.control & TALL_SPRITES ? 6 : 1);
    if (lines > 0) return lines * (LINE_DOTS - 1);
    if (!(ppu.control & BACKGROUND_TABLE) && ppu.dot < 261) return 262 - ppu.dot;
    return earlier(((5 - ppu.dot) & 7) + 1, ppu.dot ? LINE_DOTS - ppu.dot : 1);
}

void ppu_plan(void) {
    static const int EVENTS[] = {HEIGHT * LINE_DOTS, VBLANK_LINE * LINE_DOTS + 1, PRE_RENDER_LINE * LINE_DOTS + 1,
                                 (PRE_RENDER_LINE + 1) * LINE_DOTS};
    int position = ppu.line * LINE_DOTS + ppu.dot, next = 0;
    while (EVENTS[next] < position) next++;
    Time dots = EVENTS[next] + 1 - position;
    if (cartridge.irq_enabled && fetching()) dots = earlier(dots, dots_until_mapper_irq());
    video.due = earlier(now() + dots, ppu.delayed_until);
}

/* A program that polls the status need not drag the PPU through a line in which it cannot change. */
static uint8_t read_status(void) {
    if (3 * bus.cycle + 2 >= ppu.status_quiet_until) {
        ppu_catch_up();
        ppu.vblank_suppressed |= ppu.line == VBLANK_LINE && ppu.dot == 1;
        bool quiet = ppu.line < HEIGHT && !ppu.delayed && (ppu.status & HIT || !ppu.has_zero) && !may_overflow();
        if (quiet) ppu.status_quiet_until = ppu.line_began + LINE_DOTS;
    }
    ppu.latch = ppu.status | (ppu.latch & 0x1f);
    ppu.status &= ~VBLANK;
    ppu.second_write = video.nmi = false;
    return ppu.latch;
}

uint8_t ppu_read(int reg) {
    if (reg == 2) return read_status();
    ppu_catch_up();
    if (reg == 4) ppu.latch = fetching() ? read_oam_while_rendering() : ppu.oam[ppu.oam_address];
    if (reg == 7) {
        if ((ppu.v & 0x3f00) != 0x3f00 || fetching()) ppu.latch = ppu.buffer;
        else ppu.latch = (ppu.latch & 0xc0) | (*palette_entry(ppu.v) & (ppu.mask & GREY ? 0x30 : 0x3f));
        delay(READ_DATA, 6, 0);
    }
    return ppu.latch;
}

static void write_mask(uint8_t value) {
    int x = ppu.dot < 3 ? 0 : earlier(ppu.dot - 3, WIDTH);
    if (ppu.line < HEIGHT) apply_grey_until(ppu.line * WIDTH + x);
    else if (ppu.line == HEIGHT && !ppu.dot) apply_grey_until(WIDTH * HEIGHT);
    ppu.mask = value;
    delay(SET_RENDERING, 2, 0);
}

static void write_oam(uint8_t value) {
    if (fetching()) {
        ppu.oam_address = (ppu.oam_address + 4) & 0xfc;
        return;
    }
    ppu.oam[ppu.oam_address] = ppu.oam_address % 4 == 2 ? value & 0xe3 : value;
    ppu.oam_address++;
    ppu.sprites_on_valid = false;
}

void ppu_write(int reg, uint8_t value) {
    ppu_catch_up();
    ppu.latch = value;
    ppu.status_quiet_until = 0;
    switch (reg) {
    case 0:
        if ((ppu.control ^ value) & TALL_SPRITES) ppu.sprites_on_valid = false;
        ppu.control = value;
        ppu.t = (ppu.t & ~0xc00) | (value & 3) << 10;
        update_nmi();
        video.due = now();
        break;
    case 1: write_mask(value); break;
    case 3: ppu.oam_address = value; break;
    case 4: write_oam(value); break;
    case 5:
        if (ppu.second_write) ppu.t = (ppu.t & 0xc1f) | (value & 7) << 12 | (value >> 3) << 5;
        else ppu.t = (ppu.t & ~31) | value >> 3, ppu.fine_x = value & 7;
        ppu.second_write = !ppu.second_write;
        break;
    case 6:
        if (ppu.second_write) ppu.t = (ppu.t & 0xff00) | value, delay(COPY_ADDRESS, 3, 0);
        else ppu.t = (ppu.t & 0xff) | (value & 0x3f) << 8;
        ppu.second_write = !ppu.second_write;
        break;
    case 7: delay(WRITE_DATA, 6, value); break;
    }
}
