/* Planes A and B and the window. Each is kept drawn, and a row of cells is brought up to date when a line needs it. */
#include "vdp.h"

enum { MOST_CELLS = 4096, MARGIN = 16 };

typedef struct {
    uint32_t shape, checked[128]; /* for each row of cells, the first line whose writes it has not seen */
    uint16_t entries[MOST_CELLS];
    uint8_t pixels[MOST_CELLS * 64 + 16], line[MARGIN + WIDTH + MARGIN];
} Plane;

static Plane a, b, window;

void planes_power_on(void) { a.shape = b.shape = window.shape = 0; }

static void draw_cell(uint8_t *to, int stride, uint16_t entry) {
    int8_t attributes = attributes_of(entry);
    for (int row = 0; row < 8; row++, to += stride) {
        Pixels pixels = pattern_row(entry & 0x7ff, entry & 0x1000 ? 7 - row : row, entry & 0x800) | attributes;
        memcpy(to, &pixels, 8);
    }
}

static void update_cells(Plane *plane, int row) {
    int columns = plane->shape & 255;
    uint32_t checked = plane->checked[row];
    const uint8_t *names = vdp.vram + (plane->shape >> 8) + 2 * row * columns;
    uint16_t *entries = plane->entries + row * columns;
    for (int column = 0; column < columns; column++) {
        uint16_t entry = word_at(names + 2 * column);
        if (LIKELY(entry == entries[column] && vdp.written[entry & 0x7ff] < checked)) continue;
        draw_cell(plane->pixels + 64 * row * columns + 8 * column, 8 * columns, entries[column] = entry);
    }
    plane->checked[row] = vdp.lines_drawn + 1;
}

INLINE void set_shape(Plane *plane, uint32_t table, int columns) {
    if (plane->shape != (table << 8 | columns))
        plane->shape = table << 8 | columns, memset(plane->checked, 0, sizeof plane->checked);
}

INLINE const uint8_t *pixel_row(Plane *plane, int y, int columns) {
    if (plane->checked[y / 8] <= vdp.last_written) update_cells(plane, y / 8);
    return plane->pixels + 8 * columns * y;
}

INLINE int cells(int size) { return size & 2 ? 128 : 32 << (size & 1); }

INLINE int horizontal_scroll(int which, int line) {
    int rows = (int[]){0, 7, ~7, ~0}[vdp.reg[11] & 3];
    return word_at(vdp.vram + ((vdp.reg[13] & 0x3f) << 10) + 4 * (line & rows) + 2 * which);
}

/* Returns a line of a plane, in its own buffer if `must_copy`. It is fetched 16 pixels at a time, as by the chip. */
INLINE const uint8_t *scrolled_line(Plane *plane, int which, uint32_t table, int line, bool must_copy) {
    int columns = cells(vdp.reg[16]), x_mask = 8 * columns - 1,
        y_mask = MIN(cells(vdp.reg[16] >> 4), MOST_CELLS / columns) * 8 - 1;
    int scroll = horizontal_scroll(which, line), x = (-(scroll & ~15) - 16) & x_mask, count = width() / 16;
    Pixels *to = (Pixels *)(plane->line + (scroll & 15));
    set_shape(plane, table, columns);
    if (vdp.reg[11] & 4) {
        for (int column = -1; column < count; column++, x = (x + 16) & x_mask) {
            int offset = column >= 0 ? vdp.vsram[2 * column + which] : 0;
            *to++ = *(Pixels *)(pixel_row(plane, (line + offset) & y_mask, columns) + x);
        }
        return plane->line + MARGIN;
    }
    const uint8_t *row = pixel_row(plane, (line + vdp.vsram[which]) & y_mask, columns);
    if (!must_copy && (-scroll & x_mask) + width() <= x_mask + 1) return row + (-scroll & x_mask);
#pragma GCC unroll 21
    for (int column = 0; column <= WIDTH / 16; column++) to[column] = *(Pixels *)(row + ((x + 16 * column) & x_mask));
    return plane->line + MARGIN;
}

const uint8_t *plane_b_line(int line) { return scrolled_line(&b, 1, (vdp.reg[4] & 7) << 13, line, false); }

static const uint8_t *window_line(int line) {
    int columns = wide() ? 64 : 32;
    set_shape(&window, (vdp.reg[3] & (wide() ? 0x3c : 0x3e)) << 10, columns);
    return pixel_row(&window, line, columns);
}

const uint8_t *plane_a_line(int line) {
    if ((line >= 8 * (vdp.reg[18] & 31)) == vdp.reg[18] >> 7) return window_line(line);
    int edge = MIN(16 * (vdp.reg[17] & 31), width()), from = vdp.reg[17] & 0x80 ? edge : 0,
        to = vdp.reg[17] & 0x80 ? width() : edge;
    const uint8_t *plain = scrolled_line(&a, 0, (vdp.reg[2] & 0x38) << 10, line, from < to);
    if (from == to) return plain;
    uint8_t *pixels = a.line + MARGIN;
    memcpy(pixels + from, window_line(line) + from, to - from);
    return pixels;
}
