/* The background's tiles, and the pixels. */
#include "ppu.h"

typedef int8_t Pixels __attribute__((vector_size(16), aligned(1), may_alias));

uint16_t next_row(uint16_t v) {
    if (v < 0x7000) return v + 0x1000;
    int row = v >> 5 & 31;
    v &= 0xc1f;
    return row == 29 ? v ^ 0x800 : v | ((row + 1) & 31) << 5;
}

INLINE uint8_t tile_at(uint16_t v) { return cartridge.nametables[v >> 10 & 3][v & 0x3ff]; }

INLINE uint8_t attribute_at(uint16_t v) {
    uint8_t byte = cartridge.nametables[v >> 10 & 3][0x3c0 | (v >> 4 & 0x38) | (v >> 2 & 7)];
    return byte >> ((v >> 4 & 4) | (v & 2)) & 3;
}

INLINE uint16_t row_of_tile_0(void) { return (ppu.control & BACKGROUND_TABLE) << 8 | ppu.v >> 12; }

INLINE void queue_tile(int slot, uint8_t attribute, uint8_t low, uint8_t high) {
    ppu.background[slot] = plane_pixels[0][low] + 2 * plane_pixels[0][high] + attribute * 4 * EACH_BYTE;
}

static void fetch_for_one_dot(int dot, int slot) {
    uint16_t pattern = row_of_tile_0() | ppu.tile << 4;
    switch (dot & 7) {
    case 1: put_address(0x2000, dot), ppu.tile = tile_at(ppu.v); break;
    case 3: ppu.attribute = attribute_at(ppu.v); break;
    case 5: put_address(pattern, dot), ppu.low = read_pattern(pattern); break;
    case 7: put_address(pattern, dot), ppu.high = read_pattern(pattern + 8); break;
    case 0: queue_tile(slot, ppu.attribute, ppu.low, ppu.high), ppu.v = next_column(ppu.v); break;
    }
}

/* Whole tiles, up to the right edge of a nametable, when nothing watches which are read. */
static void fetch_run(int slot, int count) {
    int v = ppu.v, column = v & 31, fine_y = v >> 12;
    const uint8_t *nametable = cartridge.nametables[v >> 10 & 3], *tiles = nametable + (v & 0x3e0);
    const uint8_t *banks[4];
    for (int i = 0; i < 4; i++) banks[i] = cartridge.patterns[(ppu.control & BACKGROUND_TABLE ? 4 : 0) + i] + fine_y - 0x400 * i;
    uint64_t palettes[16], attributes, *pixels = ppu.background + slot - column;
    memcpy(&attributes, nametable + 0x3c0 + (v >> 4 & 0x38), 8);
    attributes >>= v >> 4 & 4;
    attributes >>= column / 4 * 8;
    for (int i = column / 4 * 2; 2 * i < column + count; i += 2, attributes >>= 8)
        palettes[i] = (attributes & 3) * 4 * EACH_BYTE, palettes[i + 1] = (attributes & 12) * EACH_BYTE;
#pragma GCC unroll 2
    for (size_t x = column; x < column + count; x++) {
        const uint8_t *row = banks[tiles[x] >> 6] + 16 * tiles[x];
        pixels[x] = plane_pixels[0][row[0]] + 2 * plane_pixels[0][row[8]] + palettes[x / 2];
    }
    ppu.v = next_column(v + count - 1);
}

void fetch_tiles(int from, int to, int slot_of_dot_1) {
    int dot = from;
    for (; dot < to && (dot % 8 != 1 || cartridge.watches_patterns); dot++)
        fetch_for_one_dot(dot, slot_of_dot_1 + (dot - 1) / 8);
    /* After the first tile, A12 is never low for long enough to matter. */
    if (dot + 8 <= to) put_address(0x2000, dot), put_address(row_of_tile_0(), dot + 4);
    for (int count; (count = earlier((to - dot) / 8, 32 - (ppu.v & 31))); dot += 8 * count)
        fetch_run(slot_of_dot_1 + dot / 8, count);
    for (; dot < to; dot++) fetch_for_one_dot(dot, slot_of_dot_1 + (dot - 1) / 8);
}

static void draw_layers(int left, int right, bool show_background, bool show_sprites) {
    const uint8_t *background = (uint8_t *)ppu.background + ppu.fine_x;
    uint8_t *line = video.screen + ppu.line * WIDTH;
    Pixels background_colours = *(Pixels *)ppu.palette, sprite_colours = *(Pixels *)(ppu.palette + 16);
    Pixels shown = (Pixels){0} - (int8_t)show_background;
    show_sprites &= ppu.has_sprites;
    for (int x = left; x < right; x += 16) {
        Pixels index = *(Pixels *)(background + x), opaque = ((index & 3) != 0) & shown;
        Pixels colour = __builtin_shuffle(background_colours, index & opaque);
        if (show_sprites) {
            Pixels sprite = *(Pixels *)(ppu.sprites + x), wins = (sprite != 0) & ~(opaque & ((sprite & BEHIND) != 0));
            colour = (colour & ~wins) | (__builtin_shuffle(sprite_colours, sprite) & wins);
        }
        *(Pixels *)(line + x) = colour;
    }
    if (show_background && show_sprites && ppu.has_zero)
        for (int x = left > ppu.zero_x ? left : ppu.zero_x; x < earlier(earlier(right, 255), ppu.zero_x + 8); x++)
            if (ppu.sprites[x] & SPRITE_ZERO && background[x] & 3) ppu.status |= HIT;
}

void draw_pixels(int from, int to) {
    int left = from - 1, right = to - 1, mask = ppu.mask;
    if (!ppu.rendering) {
        int entry = (ppu.v & 0x3f00) == 0x3f00 ? ppu.v & (ppu.v & 3 ? 31 : 15) : 0;
        memset(video.screen + ppu.line * WIDTH + left, ppu.palette[entry], right - left);
        return;
    }
    int edge = mask & BACKGROUND_LEFT && mask & SPRITES_LEFT ? 0 : earlier(right, 8);
    if (left < edge) {
        draw_layers(left, edge, mask & BACKGROUND && mask & BACKGROUND_LEFT, mask & SPRITES && mask & SPRITES_LEFT);
        left = edge;
    }
    draw_layers(left, right, mask & BACKGROUND, mask & SPRITES);
}
