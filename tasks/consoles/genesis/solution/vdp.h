/* The video chip's state, which its ports (vdp.c) change and its picture (planes.c, sprites.c, picture.c) shows. */
#pragma once
#include "genesis.h"

enum { COLLISION = 0x20, OVERFLOW = 0x40, SPRITES = 80 };

/* A layer's pixel is a colour (bits 0 to 3), a palette (4 and 5) and a priority (7). */
typedef int8_t Pixels __attribute__((vector_size(16), aligned(1), may_alias));

typedef struct {
    uint8_t vram[0x10000], reg[32], sprite_cache[SPRITES][4], sprite_flags;
    uint16_t cram[64], vsram[64];
    bool sprites_moved, colours_changed;
    /* Drawing is cached, so each 32 bytes of VRAM carry the number of the line before which they were last written. */
    uint32_t lines_drawn, last_written, written[2048];
} Vdp;

extern Vdp vdp;

INLINE bool wide(void) { return vdp.reg[12] & 1; }

INLINE int width(void) { return wide() ? 320 : 256; }

INLINE bool displaying(void) { return vdp.reg[1] & 0x40; }

INLINE uint16_t sprite_table(void) { return (vdp.reg[5] & (wide() ? 0x7e : 0x7f)) << 9; }

INLINE uint8_t attributes_of(uint16_t entry) { return (entry >> 8 & 0x80) | (entry >> 9 & 0x30); }

/* One row of a pattern, in the first eight pixels, from left to right or mirrored. */
INLINE Pixels pattern_row(int pattern, int row, bool mirrored) {
    typedef uint32_t Longs __attribute__((vector_size(16)));
    static const Pixels ORDER[2] = {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
                                    {7, 6, 5, 4, 3, 2, 1, 0, 8, 9, 10, 11, 12, 13, 14, 15}};
    uint32_t bytes;
    memcpy(&bytes, vdp.vram + 32 * pattern + 4 * row, 4);
    Longs low = {bytes}, high = low >> 4;
    Pixels both =
        __builtin_shuffle((Pixels)high, (Pixels)low, (Pixels){0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23});
    return __builtin_shuffle(both & 15, ORDER[mirrored]);
}

void planes_power_on(void);
const uint8_t *plane_a_line(int line); /* with the window */
const uint8_t *plane_b_line(int line);
const uint8_t *sprites_line(int line);
void picture_power_on(void);
void picture_fetch(int line);
void picture_paint(void); /* the line that was fetched, if it has not been painted */
