/* The sprites of a line. Which those are is worked out for all lines at once, whenever the chip's cache changes. */
#include "vdp.h"

enum { MARGIN = 32, ORIGIN = 128 };

static uint8_t counts[HEIGHT], lists[HEIGHT][SPRITES];

static int top_of(const uint8_t *cached) { return (word_at(cached) & 511) - ORIGIN; }

static void list_sprites(void) {
    int total = width() / 4, number = 0;
    memset(counts, 0, sizeof counts);
    for (int seen = 0; seen < total; seen++) {
        const uint8_t *cached = vdp.sprite_cache[number];
        int top = top_of(cached), bottom = MIN(top + 8 * (cached[2] & 3) + 8, HEIGHT);
        for (int line = MAX(top, 0); line < bottom; line++) lists[line][counts[line]++] = number;
        number = cached[3] & 127;
        if (!number || number >= total) break;
    }
    vdp.sprites_moved = false;
}

/* Draws the first `shown` cells under what is there. Returns where opaque pixels met. */
INLINE Pixels draw_sprite(uint8_t *to, const uint8_t *cached, uint16_t entry, int line, int shown) {
    typedef uint64_t Halves __attribute__((vector_size(16)));
    int columns = (cached[2] >> 2 & 3) + 1, rows = (cached[2] & 3) + 1, y = line - top_of(cached);
    bool mirrored = entry & 0x800;
    if (entry & 0x1000) y = 8 * rows - 1 - y;
    int pattern = entry + y / 8 + (mirrored ? (columns - 1) * rows : 0);
    Pixels met = {0}, attributes = met + (int8_t)attributes_of(entry);
    for (; shown--; to += 8, pattern += mirrored ? -rows : rows) {
        uint64_t there;
        memcpy(&there, to, 8);
        Pixels old = (Pixels)(Halves){there}, new = pattern_row(pattern & 0x7ff, y & 7, mirrored), opaque = new > 0;
        met |= old & opaque;
        old |= (new | attributes) & opaque & (old == 0);
        memcpy(to, &old, 8);
    }
    return met;
}

const uint8_t *sprites_line(int line) {
    static uint8_t pixels[MARGIN + WIDTH + MARGIN], none[WIDTH];
    static bool ran_out;
    if (vdp.sprites_moved) list_sprites();
    bool may_mask = ran_out && line, masked = false;
    int count = MIN(counts[line], width() / 16), cells_left = width() / 8;
    ran_out = false;
    if (!count) return none;
    if (counts[line] > count) vdp.sprite_flags |= OVERFLOW;
#pragma GCC unroll 20
    for (int x = 0; x < WIDTH; x += 16) *(Pixels *)(pixels + MARGIN + x) = (Pixels){0};
    Pixels met = {0};
    const uint8_t *table = vdp.vram + sprite_table();
    for (int n = 0; n < count && cells_left > 0; n++) {
        const uint8_t *cached = vdp.sprite_cache[lists[line][n]], *stored = table + 8 * lists[line][n];
        int x = (word_at(stored + 6) & 511) - ORIGIN, columns = (cached[2] >> 2 & 3) + 1;
        if (x != -ORIGIN) may_mask = true;
        else if (may_mask) masked = true;
        if (!masked && x > -MARGIN && x < width()) {
            Pixels here = draw_sprite(pixels + MARGIN + x, cached, word_at(stored + 4), line, MIN(columns, cells_left));
            if (x >= 0 && x + MARGIN <= width()) met |= here;
        }
        cells_left -= columns;
    }
    ran_out = cells_left <= 0;
    if (memcmp(&met, none, 8)) vdp.sprite_flags |= COLLISION;
    return pixels + MARGIN;
}
