/* The search for the next line's sprites, and the fetching of their patterns. */
#include "ppu.h"

static int height(void) { return ppu.control & TALL_SPRITES ? 16 : 8; }
static bool in_range(uint8_t y) { return ppu.line >= y && ppu.line < y + height(); }

static uint64_t sprites_in_range(void) {
    if (!ppu.sprites_on_valid) {
        memset(ppu.sprites_on, 0, sizeof ppu.sprites_on);
        for (int n = 0; n < 64; n++)
            for (int line = ppu.oam[4 * n], end = earlier(line + height(), HEIGHT); line < end; line++)
                ppu.sprites_on[line] |= 1ull << n;
        ppu.sprites_on_valid = true;
    }
    return ppu.sprites_on[ppu.line];
}

static bool search_is_simple(void) { return !ppu.oam_address && __builtin_popcountll(sprites_in_range()) < 8; }

bool may_overflow(void) {
    return !(ppu.status & OVERFLOW) && ppu.dot <= 256 && (ppu.dot > 65 || !search_is_simple());
}

static void search_at_once(void) {
    uint64_t sprites = sprites_in_range();
    ppu.found_zero = sprites & 1;
    for (uint64_t rest = sprites; rest; rest &= rest - 1, ppu.found_bytes += 4)
        memcpy(ppu.found + ppu.found_bytes, ppu.oam + 4 * __builtin_ctzll(rest), 4);
    if (!(sprites >> 63)) ppu.found[ppu.found_bytes] = ppu.oam[252];
}

/* An even dot: deals with the byte that the odd dot before it read. */
INLINE void consider_byte(int dot) {
    uint8_t byte = ppu.oam_latch;
    int address = ppu.oam_address, next_sprite = (address + 4) & ~3;
    if (ppu.search_over || ppu.found_bytes == 32) ppu.oam_latch = ppu.found[ppu.found_bytes & 31];
    if (ppu.search_over) {
        address = next_sprite;
    } else if (ppu.found_bytes < 32) {
        ppu.found[ppu.found_bytes] = byte;
        if (ppu.found_bytes % 4 == 0 && !in_range(byte)) {
            address = next_sprite;
        } else {
            ppu.found_zero |= dot == 66;
            address++;
            if (++ppu.found_bytes % 4 == 0 && !in_range(byte)) address &= ~3;
        }
    } else if (ppu.overflow_bytes) {
        address++;
        if (!--ppu.overflow_bytes) ppu.search_over = true, address &= ~3;
    } else if (in_range(byte)) {
        ppu.status |= OVERFLOW;
        ppu.overflow_bytes = 3;
        address++;
    } else {
        address = next_sprite | ((address + 1) & 3);
    }
    ppu.search_over |= address > 255;
    ppu.oam_address = address;
}

void search_sprites(int from, int to) {
    if (from <= 64) memset(ppu.found, ppu.oam_latch = 0xff, sizeof ppu.found);
    if (to <= 65) return;
    if (from <= 65) {
        from = 65;
        ppu.found_bytes = ppu.overflow_bytes = ppu.search_over = ppu.found_zero = 0;
        if (to == 257 && search_is_simple()) return search_at_once();
    }
    for (int dot = from; dot < to; dot++) {
        if (dot & 1) ppu.oam_latch = ppu.oam[ppu.oam_address];
        else consider_byte(dot);
        if (ppu.search_over && to == 257) return; /* nobody will see the rest */
    }
}

uint8_t read_oam_while_rendering(void) {
    int dot = ppu.dot - 1;
    if (dot < 1 || dot > 320) return ppu.found[0];
    return dot <= 256 ? ppu.oam_latch : ppu.found[(dot - 257) / 8 * 4 + earlier((dot - 257) % 8, 3)];
}

static void fetch_sprite(int slot, int dot) {
    const uint8_t *sprite = ppu.found + 4 * slot;
    int y = sprite[0], tile = sprite[1], flags = sprite[2], x = sprite[3];
    int row = ((ppu.line - y) ^ (flags & 0x80 ? 15 : 0)) & (height() - 1);
    uint16_t address = ppu.control & TALL_SPRITES ? (tile & 1) << 12 | (tile & 0xfe) << 4 | (row & 8) << 1 | (row & 7)
                                                  : (ppu.control & SPRITE_TABLE) << 9 | tile << 4 | row;
    put_address(address, dot);
    uint8_t low = read_pattern(address), high = read_pattern(address + 8);
    if (!in_range(y) || ppu.line == PRE_RENDER_LINE) return;

    bool is_zero = slot == 0 && ppu.found_zero;
    if (is_zero) ppu.has_zero = true, ppu.zero_x = x;
    const uint64_t *plane = plane_pixels[flags >> 6 & 1];
    uint64_t drawn, pixels = plane[low] + 2 * plane[high];
    pixels += ((flags & 3) << 2 | (flags & BEHIND) | (is_zero ? SPRITE_ZERO : 0)) * EACH_BYTE;
    memcpy(&drawn, ppu.sprites + x, 8);
    drawn |= pixels & (plane[low | high] & ~(drawn | drawn >> 1)) * 0xff;
    memcpy(ppu.sprites + x, &drawn, 8);
    ppu.has_sprites = true;
}

void fetch_sprites(int from, int to) {
    ppu.oam_address = 0;
    if (from == 257 && ppu.has_sprites) {
        memset(ppu.sprites, 0, sizeof ppu.sprites);
        ppu.has_sprites = ppu.has_zero = false;
    }
    for (int slot = (from - 257) / 8, dot; (dot = 257 + 8 * slot) < to; slot++) {
        if (dot >= from) put_address(0x2000, dot);
        if (dot + 4 >= from && dot + 4 < to) fetch_sprite(slot, dot + 4);
        /* The slots after an empty one fetch the same, too soon after it for A12 to count. */
        if (dot >= from && to == 321 && 4 * slot >= ppu.found_bytes && ppu.found[4 * slot + 1] == 0xff) return;
    }
}
