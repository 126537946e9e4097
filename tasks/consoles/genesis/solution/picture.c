/* Lays a line's three layers over each other, and looks up their colours, 16 pixels at a time. */
#include "digest.h"
#include "vdp.h"

enum { NORMAL, SHADOWED, HIGHLIGHTED, NO_LINE = -1 };

uint8_t screen[HEIGHT][WIDTH];
uint64_t film;

static const uint8_t *plane_a, *plane_b, *sprites;
static int fetched;
static union {
    uint8_t bytes[64];
    Pixels palettes[4];
} colours[3];

void picture_power_on(void) { fetched = NO_LINE, planes_power_on(); }

void picture_fetch(int line) {
    static const uint8_t none[WIDTH];
    plane_a = plane_a_line(line), plane_b = plane_b_line(line), sprites = displaying() ? sprites_line(line) : none;
    fetched = line, vdp.lines_drawn++;
}

INLINE uint8_t screen_byte(uint16_t colour, int shade) {
    int scale = shade == NORMAL ? 2 : 1, lift = shade == HIGHLIGHTED ? 7 : 0;
    int red = (colour >> 1 & 7) * scale + lift, green = (colour >> 5 & 7) * scale + lift,
        blue = (colour >> 9 & 7) * scale + lift;
    return red >> 1 | green >> 1 << 3 | blue >> 2 << 6;
}

/* Entry 0 holds the backdrop, since a pixel that shows nothing is 0. */
static void update_colours(void) {
    static uint16_t known[64] = {[0 ... 63] = 0xffff};
    for (int n = 0; n < 64; n++) {
        uint16_t colour = vdp.cram[n ?: vdp.reg[7] & 63];
        if (LIKELY(colour == known[n])) continue;
        known[n] = colour;
        for (int shade = NORMAL; shade <= HIGHLIGHTED; shade++) colours[shade].bytes[n] = screen_byte(colour, shade);
    }
    vdp.colours_changed = false;
}

INLINE Pixels choose(Pixels where, Pixels yes, Pixels no) { return no ^ ((yes ^ no) & where); }

INLINE Pixels transparent(Pixels layer) { return (layer & 15) == 0; }

/* Where `upper` does not show over `lower`, which is 0 where it is transparent. */
INLINE Pixels hidden(Pixels upper, Pixels lower) { return transparent(upper) | ((lower & ~upper) < 0); }

INLINE Pixels look_up(const Pixels palettes[4], Pixels pixels) {
    Pixels colour = pixels & 15, odd = (pixels & 16) == 16;
    Pixels low = choose(odd, __builtin_shuffle(palettes[1], colour), __builtin_shuffle(palettes[0], colour));
    Pixels high = choose(odd, __builtin_shuffle(palettes[3], colour), __builtin_shuffle(palettes[2], colour));
    return choose((pixels & 32) == 32, high, low);
}

INLINE Pixels mix(Pixels a, Pixels b, Pixels sprite, const Pixels normal[4], bool shading) {
    Pixels back = b & ~transparent(b), planes = choose(hidden(a, back), back, a), no_sprite = hidden(sprite, planes);
    if (!shading) return look_up(normal, choose(no_sprite, planes, sprite));
    sprite &= ~no_sprite;
    Pixels brightens = (sprite & 63) == 62, darkens = (sprite & 63) == 63, lit = (a | b) < 0;
    Pixels pixels = choose(no_sprite | brightens | darkens, planes, sprite);
    Pixels shadowed = darkens | ~(lit | (sprite < 0) | ((sprite & 15) == 14));
    Pixels result = choose(shadowed, look_up(colours[SHADOWED].palettes, pixels), look_up(normal, pixels));
    return choose(brightens & lit, look_up(colours[HIGHLIGHTED].palettes, pixels), result);
}

/* The digest is a chain of multiplications, whose waits the mixing fills when the two share a loop. */
INLINE void paint(uint8_t *to, int shown, bool shading) {
    const uint8_t *a = plane_a, *b = plane_b, *over = sprites;
    const Pixels *table = colours[NORMAL].palettes, normal[4] = {table[0], table[1], table[2], table[3]};
    uint64_t state = film;
    for (int x = 0; x < shown; x += 16) {
        *(Pixels *)(to + x) = mix(*(Pixels *)(a + x), *(Pixels *)(b + x), *(Pixels *)(over + x), normal, shading);
        state = digest(state, to + x, 16);
    }
    if (shown < WIDTH) memset(to + shown, 0, WIDTH - shown);
    film = digest(state, to + shown, WIDTH - shown);
}

void picture_paint(void) {
    if (fetched == NO_LINE) return;
    uint8_t *to = screen[fetched];
    uint64_t before = film;
    fetched = NO_LINE;
    if (vdp.colours_changed) update_colours();
    if (vdp.reg[12] & 8) paint(to, width(), true);
    else paint(to, width(), false);
    int blanked = !displaying() ? width() : vdp.reg[0] & 0x20 ? 8 : 0;
    if (blanked) memset(to, colours[NORMAL].bytes[0], blanked), film = digest(before, to, WIDTH);
}
